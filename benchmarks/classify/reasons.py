"""Whether the top reason names a known cause, what a copied column does, and the time to explain 200 rows.

    python -m benchmarks.classify.reasons [--data FOLDER]

Each case has up to 7,000 rows, in a new process, and 30% of its positives are known. Times are CPU seconds, first
with compiling and then warm.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd

import pujax
from pujax.classify.reasons import top_reasons

from benchmarks.reporting import in_new_process, machine, publish, shown

ROWS, EXPLAINED = 7000, 200
REAL = {"adult": "tables/adult", "musk": "tables/musk", "film reviews": "rt"}


def made_up(columns, rng):
    """A positive has one of four causes: a tail, a level, a middle range, or two columns together."""
    x = (
        pd.DataFrame(rng.normal(size=(ROWS, columns - 1)))
        .add_prefix("x")
        .assign(level=rng.choice(list("abcdefghijklmnop"), ROWS))
    )
    causes = {
        ("x0",): x.x0 > 1.5,
        ("level",): x.level == "a",
        ("x1",): x.x1.abs() < 0.08,
        ("x2", "x3"): (x.x2 > 0.7) & (x.x3 > 0.7),
    }
    return x, causes


def cpu_seconds(function):
    start = time.process_time()
    return function(), time.process_time() - start


def fitted(x, y, rng):
    known = y & (rng.random(len(y)) < 0.3)
    return lambda: pujax.fit(x[known], x[~known])


def measured(name, source):
    rng, causes = np.random.default_rng(0), None
    if isinstance(source, int):
        x, causes = made_up(source, rng)
        y = np.any(list(causes.values()), 0)
    else:
        x = pd.read_parquet(source).sample(frac=1, random_state=0)[:ROWS].drop(columns="split", errors="ignore")
        labels = x.pop("label")
        y = (labels == labels.max()).to_numpy()
    fit, row = fitted(x, y, rng), {"case": name, "columns": x.shape[1]}
    for run in ("first", "warm"):
        model, row[f"fit, {run}"] = cpu_seconds(fit)
        parts, row[f"explain, {run}"] = cpu_seconds(lambda: pujax.explain(model, x[:EXPLAINED]))  # noqa: B023
    missed = parts.sum(axis=1) + parts.attrs["constant"] - pujax.scores(model, x[:EXPLAINED]).mean(0)
    row["largest error of the sum"] = missed.abs().max()
    if causes:
        x, causes = made_up(source, rng)
        flagged = np.flatnonzero(np.any(list(causes.values()), 0) & pujax.predict(model, x))[:EXPLAINED]
        tops = [line.split(" = ")[0] for line in top_reasons(model, x.iloc[flagged])]
        hits = [
            any(top in names and holds[i] for names, holds in causes.items())
            for i, top in zip(flagged, tops, strict=True)
        ]
        row["top reason is a cause"] = f"{sum(hits)} of {len(hits)}"
    return row


def copied():
    """The importance of a cause, alone and then beside a noisy copy of itself that causes nothing."""
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(ROWS, 3)), columns=["cause", "copy", "noise"])
    y = (x.cause > 0.8).to_numpy()
    for correlation in (0.0, 0.9, 0.999):
        table = x.assign(copy=correlation * x.cause + np.sqrt(1 - correlation**2) * x["copy"])
        sizes = pujax.importance(fitted(table, y, np.random.default_rng(1))(), table)
        yield {"correlation": correlation, **sizes[x.columns]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with the real sets, as Parquet")
    data = parser.parse_args().data
    cases = [
        ("made up", 15),
        ("made up", 166),
        *((name, data / f"{file}.parquet") for name, file in REAL.items() if data),
    ]
    publish([shown(in_new_process(measured, *case)) for case in cases], **machine("lightgbm"))
    publish(list(copied()))


if __name__ == "__main__":
    main()
