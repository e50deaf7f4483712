"""The count of hidden positives when rows repeat, finds are fed back, or some positives are likelier known.

    python -m benchmarks.classify.counting --data FOLDER [--parts groups feedback bias] [--draws 10]

Each part takes `--draws` draws on adult, and as many more, one on each of the other tables in turn. An error is a
factor: the geometric mean of estimate/truth or its inverse. A width is high/low.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit
from scipy.stats import binomtest

import pujax

from benchmarks.classify.tables import TABLES, known_at_random, split
from benchmarks.reporting import machine, publish, shown

OTHERS = [name for name in TABLES if name not in ("adult", "connect4", "coil2000")]  # those two have only codes


def judged(case, model, truth, test=None):
    low, high = model.hidden_interval
    row = {
        "case": case,
        "error": abs(np.log(max(pujax.predict_unlabeled(model).sum(), 1) / max(truth, 1))),
        "covered": float(low - 0.5 <= truth <= high + 0.5),
        "width": np.log(high / max(low, 1)),
        "open above": float("collapsed" in model.prevalence.doubts),
    }
    if test is not None:
        row["recall, claimed less real"] = pujax.evaluate(model).recall - pujax.predict(model, test).mean()
    return row


def groups(x, y, positives, rng):
    x, y = x[:3000], y[:3000]
    known = known_at_random(y, round(0.3 * y.sum()), rng)
    yield judged("one row each", pujax.fit(x[known], x[~known]), y[~known].sum(), positives)
    yield judged("each known row twice", pujax.fit(pd.concat([x[known]] * 2), x[~known]), y[~known].sum(), positives)
    who = np.repeat(np.arange(len(x)), rng.geometric(1 / 3, len(x)))
    visits, positives = (rows.assign(amount=rng.lognormal(4, 1, len(rows))) for rows in (x.iloc[who], positives))
    sets, truth = (visits[known[who]], visits[~known[who]]), (y & ~known)[who].sum()
    yield judged("three rows a customer, unnamed", pujax.fit(*sets), truth, positives)
    yield judged(
        "the same, with groups=", pujax.fit(*sets, groups=(who[known[who]], who[~known[who]])), truth, positives
    )


def feedback(x, y, positives, rng):
    known = known_at_random(y, round(0.3 * y.sum()), rng)
    before = pujax.fit(x[known], x[~known])
    yield judged("before the audit", before, y[~known].sum(), positives)
    top = np.isin(np.arange(len(y)), np.flatnonzero(~known)[np.argsort(-pujax.predict_unlabeled(before))[:200]])
    model = pujax.fit(x[known], x[~known], checked=np.where(top, y, np.nan)[~known])
    yield judged("the top 200, with checked=", model, y[~known].sum(), positives)
    known = known | (top & y)
    yield judged("the same finds marked as known", pujax.fit(x[known], x[~known]), y[~known].sum())


def bias(x, y, positives, rng):
    """The odds of being known rise with the two numbers that, after the first, say most about the class."""
    ranks = x.select_dtypes("number").loc[:, lambda table: table.nunique() > 4].rank().fillna(len(x) / 2)
    telling = ranks.corrwith(pd.Series(y * 1.0)).sort_values(key=abs)[-3:-1]
    ranks = ranks[telling.index]
    lean = 0.8 * ((ranks - ranks[y].mean()) / ranks[y].std()).to_numpy() @ np.sign(telling.to_numpy())
    known = y & (rng.random(len(y)) < expit(lean + brentq(lambda level: expit(lean + level)[y].mean() - 0.3, -9, 9)))
    sets, truth = (x[known], x[~known]), y[~known]
    yield judged("biased labels", pujax.fit(*sets), truth.sum(), positives)
    yield judged("with bias=", pujax.fit(*sets, bias=list(telling.index)), truth.sum(), positives)
    sample = rng.permutation(len(truth)) < 200
    yield judged(
        "with 200 random rows checked",
        pujax.fit(*sets, checked=np.where(sample, truth, np.nan)),
        truth.sum(),
        positives,
    )
    alone = binomtest(int(truth[sample].sum()), 200).proportion_ci(method="wilson")
    low, high = np.multiply(alone, len(truth))
    yield {
        "case": "those 200 rows alone",
        "error": abs(np.log(max(truth[sample].mean() * len(truth), 1) / truth.sum())),
        "covered": float(low <= truth.sum() <= high),
        "width": np.log(high / max(low, 1)),
    }


def main():
    parts = {part.__name__: part for part in (groups, feedback, bias)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--draws", type=int, default=10)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in args.parts:
        rows = []
        for draw, name in enumerate(["adult"] * args.draws + list(np.resize(OTHERS, max(args.draws, len(OTHERS))))):
            x, y, x_test, y_test = split(args.data, name)
            found = parts[part](x, y, x_test[y_test], np.random.default_rng(2000 + draw))
            rows += [shown({"data": "adult" if name == "adult" else "others", "table": name} | row) for row in found]
        means = pd.DataFrame(rows).drop(columns="table").groupby(["data", "case"], sort=False).mean()
        means[["error", "width"]] = np.exp(means[["error", "width"]])
        publish(means.astype(object).fillna("").reset_index().to_dict("records"), draws=args.draws, machine=machine())


if __name__ == "__main__":
    main()
