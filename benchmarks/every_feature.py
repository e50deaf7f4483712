"""Every feature through every interface that it has, at a usual size and at ten times that.

    python -m benchmarks.every_feature [--only text cascades] [--rows 5000]

Each cell is a new process on made-up data: cold seconds / warm seconds / peak MB. In Python, cold is the first call,
with pujax's imports and compiling, and warm is the second. For the command line, both include starting Python and
reading the file, and cold has an empty cache.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

import pujax

from benchmarks import sweep
from benchmarks.reporting import in_new_process, machine, peak_mb, publish, seconds, shown

YEAR = "2024-01-01", "2025-01-01"


def cases(n):
    """Twelve numbers, two categories, and which rows are known."""
    (x, known), rng = sweep.table(n, 12), np.random.default_rng(1)
    table = pd.DataFrame(x).add_prefix("x").assign(known=known.astype(int))
    return table.assign(desk=rng.choice(list("abcde"), n), town=np.char.add("t", rng.integers(30, size=n).astype(str)))


def audited(n):
    table, rng = cases(n), np.random.default_rng(2)
    checked = (table.x0 + table.x1 > 1.5).where((table.known == 0) & (rng.random(n) < 200 / n)).astype("Int8")
    return table.assign(customer=rng.integers(n // 2, size=n), checked=checked)


def reviews(n):
    texts, known = sweep.texts(n)
    return pd.DataFrame({"text": texts, "known": known.astype(int)})


def species(n):
    rng = np.random.default_rng(0)
    kind = rng.integers(20, size=n)
    table = pd.DataFrame(rng.normal(size=(n, 12)) + rng.normal(size=(20, 12))[kind]).add_prefix("x")
    return table.assign(known=np.where(rng.random(n) < 0.3, np.char.add("s", kind.astype(str)), None))


def incidents(n):
    """A year with a daily cycle, in which each event sets off 0.4 more. Places and teams are apart from times."""
    rng = np.random.default_rng(0)
    days = [rng.integers(365, size=n * 3 // 5) + rng.beta(3, 3, n * 3 // 5)]
    while len(parents := np.repeat(days[-1], rng.poisson(0.4, len(days[-1])))):
        days.append(parents + rng.exponential(0.01, len(parents)))
    times = (pd.Timestamp(YEAR[0]) + pd.to_timedelta(np.concatenate(days), "D")).floor("ms")
    places = pd.DataFrame(rng.beta(2, 4, (len(times), 2)), columns=["east", "north"])
    return places.assign(time=times, size=rng.exponential(size=len(times)), team=rng.choice(list("abc"), len(times)))


def fitted(table, **options):
    x, known = table.drop(columns="known"), table.known == 1
    return pujax.fit(x[known], x[~known], **options)


def fit_and_predict(table, **options):
    pujax.save("model", fitted(table, **options))
    pujax.predict_proba(pujax.load("model"), table)


def estimator(table, routed=(), **options):
    from pujax.estimator import PUClassifier

    x = table.drop(columns=["known", *dict(routed).values()])
    given = {option: table[column].astype(float) for option, column in dict(routed).items()}
    PUClassifier(**options).fit(x, table.known, **given).predict_proba(x)


def reasons(table):
    model, rest = fitted(table), table[table.known == 0].drop(columns="known")
    pujax.explain(model, rest[:200])
    pujax.report("page.html", model, rest)


def many_sets(table):
    x = table.drop(columns="known")
    pujax.fit_many(dict(iter(x.groupby(table.known))), x[table.known.isna()])


def comparison(table):
    x, known = table.drop(columns="known"), table.known == 1
    pujax.compare(["pan", "nnpu"], x[known], x[~known], seeds=2, steps=500, prior=0.3)


def rate(table):
    pujax.report("page.html", pujax.fit_intensity(table.time, YEAR), table.time)


def maps(table):
    pujax.fit_intensity(table[["east", "north"]], [(0, 1), (0, 1)], by=table.team)


def cascades(table):
    pujax.report("page.html", pujax.fit_hawkes(table.time, YEAR, marks=table["size"]))


class Feature(NamedTuple):
    make: Callable
    functions: Callable
    estimator: Callable | None = None
    commands: str | None = None  # parted by semicolons


FIT, RANK = "fit in.csv --label known --out model", "rank in.csv --label known"
PREDICT, DATES = "predict model in.csv --out out.csv", "--column time --window {}..{} --report page.html".format(*YEAR)
FEATURES = {
    "fit and predict": Feature(cases, fit_and_predict, estimator, f"{FIT}; {PREDICT}"),
    "groups, checked and bias": Feature(
        audited,
        lambda table: fitted(table, groups="customer", checked="checked", bias=["x0"]),
        lambda table: estimator(table, {"groups": "customer", "checked": "checked"}, bias=["x0"]),
        f"{RANK} --groups customer --checked checked --bias x0",
    ),
    "reasons and report": Feature(cases, reasons, None, f"{RANK} --reasons --report page.html"),
    "text": Feature(reviews, fit_and_predict, estimator, f"{FIT}; {PREDICT}"),
    "PAN": Feature(
        cases,
        lambda table: fit_and_predict(table, method="pan"),
        lambda table: estimator(table, method="pan"),
        f"{FIT} --method pan; {PREDICT}",
    ),
    "20 sets": Feature(species, many_sets, None, RANK),
    "compare": Feature(cases, comparison),
    "rate and report": Feature(incidents, rate, None, f"intensity in.csv {DATES} --out out.csv"),
    "three maps": Feature(
        incidents,
        maps,
        None,
        "intensity in.csv --column east --column north --window 0..1 --window 0..1 --by team --out out.csv",
    ),
    "cascades and report": Feature(incidents, cascades, None, f"hawkes in.csv {DATES} --mark size"),
}


def measured(name, interface, rows):
    warnings.simplefilter("ignore")
    table, use = FEATURES[name].make(rows), getattr(FEATURES[name], interface)

    def run():
        if interface != "commands":
            return use(table)
        env = os.environ | {"JAX_COMPILATION_CACHE_DIR": "cache"}
        for line in use.split(";"):
            subprocess.run([sys.executable, "-m", "pujax", *line.split()], env=env, check=True, capture_output=True)

    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        table.to_csv("in.csv", index=False)
        cold, warm = seconds(run), seconds(run)
    memory = peak_mb(resource.RUSAGE_CHILDREN if interface == "commands" else resource.RUSAGE_SELF)
    return f"{cold:.1f} / {warm:.1f} / {memory:,.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", default=[""], help="the features whose names start with one of these")
    parser.add_argument("--rows", nargs="+", type=int, default=[5000, 50_000])
    args, table = parser.parse_args(), []
    for name in (name for name in FEATURES if name.startswith(tuple(args.only))):
        interfaces = [one for one in Feature._fields[1:] if getattr(FEATURES[name], one)]
        for rows in args.rows:
            cells = {interface: in_new_process(measured, name, interface, rows) for interface in interfaces}
            table.append(shown({"feature": name, "rows": f"{rows:,}", **cells}))
    publish(table, machine=in_new_process(machine))


if __name__ == "__main__":
    main()
