"""The default on tables, beside LightGBM and a balanced forest in the same run, and its count of hidden positives.

    python -m benchmarks.classify.tables --data FOLDER [--settings plain few noise] [--draws 5]
    python -m benchmarks.classify.tables --million

Each table is cut to 10,000 rows, of which 30% are for testing. With --develop those are left alone, and a quarter of
the training rows stands in for them.
"""

import argparse
import time
import warnings
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.tree import DecisionTreeClassifier

import pujax

from benchmarks.classify.default import calibration_error
from benchmarks.reporting import machine, publish, seconds, shown

NEWER = "magic connect4 coil2000 musk pol houses wine_white pendigits page_blocks bank_campaign wilt sick".split()  # noqa: SIM905
TABLES = [*NEWER, "adult", "mammography", "phoneme"]
LIGHTGBM = {"objective": "binary", "learning_rate": 0.04, "num_leaves": 15, "lambda_l2": 5, "verbose": -1}
LIGHTGBM |= {"bagging_fraction": 0.7, "bagging_freq": 1, "feature_fraction": 0.6}


def split(folder, name, develop=False):
    table = pd.read_parquet(folder / "tables" / f"{name}.parquet").drop(columns="split", errors="ignore")
    table = table.iloc[np.random.default_rng(0).permutation(len(table))[:10_000]].reset_index(drop=True)
    y, tested = table.pop("label").to_numpy() == 1, int(0.3 * len(table))
    if develop:
        table, y = table[tested:].reset_index(drop=True), y[tested:]
        tested = len(y) // 4
    return table[tested:].reset_index(drop=True), y[tested:], table[:tested], y[:tested]


def known_at_random(y, count, rng):
    return np.isin(np.arange(len(y)), rng.choice(np.flatnonzero(y), count, replace=False))


def boosted(x, known, x_test):
    """Labelled against unlabelled: four folds, each stopped early on its held-out part, and averaged."""
    score = 0
    for train, held in StratifiedKFold(4, shuffle=True, random_state=0).split(x, known):
        sets = [lightgbm.Dataset(x.iloc[rows], known[rows]) for rows in (train, held)]
        stop = lightgbm.early_stopping(50, verbose=False)
        score += lightgbm.train(LIGHTGBM, sets[0], 2000, sets[1:], callbacks=[stop]).predict(x_test)
    return score


def balanced_forest(x, known, x_test):
    """200 trees, each on equally many resampled rows of P and U."""
    both = pd.get_dummies(pd.concat([x, x_test])).astype(np.float32)
    x, x_test = np.split(both.fillna(both.median()).fillna(0).to_numpy(), [len(x)])
    rng, score = np.random.default_rng(0), 0
    for number in range(200):
        rows = np.concatenate([rng.choice(np.flatnonzero(side), known.sum()) for side in (known, ~known)])
        tree = DecisionTreeClassifier(max_features="sqrt", random_state=number).fit(x[rows], known[rows])
        score += tree.predict_proba(x_test)[:, 1]
    return score


def trial(name, setting, draw, args):
    (x, y, x_test, y_test), rng = split(args.data, name, args.develop), np.random.default_rng(1000 + draw)
    known = known_at_random(y, 30 if setting == "few" else round(0.2 * y.sum()), rng)
    both = pd.concat([x, x_test], ignore_index=True)
    if setting == "noise":
        both = both.join(pd.DataFrame(rng.normal(size=(len(both), 500)), dtype=np.float32).add_prefix("noise"))
    start = time.process_time()
    model = pujax.fit(both[: len(x)][known], both[: len(x)][~known], key=draw)
    p, truth = pujax.predict_proba(model, both[len(x) :]), y[~known].sum()
    # Where no single count is given, the one that the probabilities rest on is judged.
    count, (low, high) = pujax.predict_unlabeled(model).sum(), model.hidden_interval
    row = {
        "table": name,
        "pujax": roc_auc_score(y_test, p),
        "F": f1_score(y_test, pujax.predict(model, both[len(x) :])),
        "ECE": calibration_error(p, y_test),
        "count error": abs(np.log(count / truth)),
        "covered": float(low <= truth <= high),
        "width": np.log(high / max(low, 1)),
        "range only": float(np.isnan(model.hidden)),
        "other guards": float(bool(set(model.prevalence.doubts) - {"overlapping"} or model.prevalence.notes)),
        "pujax s": time.process_time() - start,
    }
    if draw < args.peer_draws:
        both = both.astype(dict.fromkeys(both.select_dtypes(exclude=["number", "bool"]), "category"))
        for peer, function in {"LightGBM": boosted, "forest": balanced_forest}.items():
            start = time.process_time()
            row[peer] = roc_auc_score(y_test, function(both[: len(x)], known, both[len(x) :]))
            row[f"{peer} s"] = time.process_time() - start
    return row


def summary(trials):
    """AUCs and times are of the draws that the peers ran too. Errors and widths are factors."""
    shared = ["pujax", "LightGBM", "forest", "pujax s", "LightGBM s"]
    means = trials.dropna().groupby("table", sort=False)[shared].mean()
    means = means.join(trials.groupby("table", sort=False).mean().drop(columns=[*shared, "forest s"]))
    means.loc["the twelve newer"], means.loc["all"] = means.reindex(NEWER).mean(), means.mean()
    means[["count error", "width"]] = np.exp(means[["count error", "width"]])
    means[shared[:3]] = means[shared[:3]].map("{:.4f}".format)
    return means.reset_index().to_dict("records")


def million():
    """Twenty columns, of which six matter, with bends and an interaction."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1_100_000, 20)).astype(np.float32)
    odds = 2 * x[:, 0] + 2 * np.abs(x[:, 1]) + 2 * x[:, 2] * x[:, 3] + 2 * (x[:, 4] > 1) + np.sin(3 * x[:, 5]) - 5
    y, table = rng.logistic(size=len(x)) < odds, pd.DataFrame(x).add_prefix("x")
    known, train, found = (y & (rng.random(len(y)) < 0.2))[:1_000_000], table[:1_000_000], {}
    contenders = {
        "pujax": lambda: pujax.predict_proba(pujax.fit(train[known], train[~known]), table),
        "LightGBM": lambda: boosted(train, known, table),
    }
    for name, run in contenders.items():
        took = seconds(lambda name=name, run=run: found.update({name: run()}))
        yield shown({"method": name, "s": took, "AUC": f"{roc_auc_score(y[1_000_000:], found[name][1_000_000:]):.4f}"})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--settings", nargs="+", choices=["plain", "few", "noise"], default=["plain", "few", "noise"])
    parser.add_argument("--sets", nargs="+", default=TABLES)
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--peer-draws", type=int, default=5)
    parser.add_argument("--develop", action="store_true")
    parser.add_argument("--million", action="store_true", help="time fitting and predicting a million made-up rows")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    if args.million:
        return publish(list(million()), machine=machine("lightgbm"))
    for setting in args.settings:
        trials = [shown(trial(name, setting, draw, args)) for name in args.sets for draw in range(args.draws)]
        publish(summary(pd.DataFrame(trials)), setting=setting, draws=args.draws, machine=machine("lightgbm"))


if __name__ == "__main__":
    main()
