"""`pujax.fit(positive, unlabeled)`, with nothing else, on real data and beside its peers.

    python -m benchmarks.classify.default --data FOLDER [--parts paper pan tables priors] [--draws 3] [--develop]

With --develop the test rows are left alone, and the last fifth of the training rows stands in for them.
"""

import argparse
import collections
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.model_selection import train_test_split

import pujax
from pujax import datasets
from pujax.classify.model import probability_threshold
from pujax.methods import NNPU

from benchmarks.classify import peers
from benchmarks.reporting import machine, publish, shown

PAPER = {"mnist": 96.4, "imdb": 78.8, "20news": 81.0, "rt": 64.1}
TABLES = ["adult", "mammography", "phoneme"]
# nnPU is credited with the better of these on the test rows. With rare positives the first calls every row negative.
NNPUS = [NNPU(), NNPU(surrogate="logistic", learning_rate=3e-4, weight_decay=1e-4)]


def split(name, args, seed=0):
    """Training rows and labels, then test rows and labels."""
    if (path := args.data / "tables" / f"{name}.parquet").exists():
        table = pd.read_parquet(path).drop(columns="split", errors="ignore")
        y = table.pop("label").to_numpy() == 1
        x, x_test, y, y_test = train_test_split(table, y, test_size=0.3, stratify=y, random_state=seed)
    else:
        x, y, x_test, y_test, *_ = datasets.load(name, args.data)
    if args.develop:
        x, x_test, y, y_test = train_test_split(x, y, test_size=0.2, random_state=0)
    return x, y, x_test, y_test


def pu_sets(x, y, labeled, draw, args, sampling="single"):
    sample = datasets.hide_labels(y, labeled, sampling=sampling, seed=args.first_draw + draw + 100 * args.develop)
    return [x.iloc[rows] if isinstance(x, pd.DataFrame) else x[rows] for rows in sample]


def calibration_error(p, y):
    bins = np.minimum((p * 10).astype(int), 9)
    return np.abs(np.bincount(bins, p - y)).sum() / len(y)


def trial(pos, unl, x_test, y_test, share, **options):
    start = time.perf_counter()
    model = pujax.fit(pos, unl, **options)
    took, p = time.perf_counter() - start, pujax.predict_proba(model, x_test)
    return {
        "accuracy": 100 * np.mean((p > 0.5) == y_test),
        "AUC": roc_auc_score(y_test, p),
        "F": f1_score(y_test, p > probability_threshold(model)),
        'F at "f_score"': f1_score(y_test, p > probability_threshold(model, "f_score")),
        "ECE": calibration_error(p, y_test),
        "true prior": share,
        "estimate": model.prior,
        "prior error": abs(model.prior - share) / min(share, 1 - share),
        "covered": model.prior_interval[0] <= share <= model.prior_interval[1],
        "fit s": took,
    }


def mean(trials, *columns):
    return {name: float(np.mean([one[name] for one in trials])) for name in columns or trials[0]}


def paper(args):
    for name in args.sets or PAPER:
        (x, y, *test), (_, labeled, sampling) = split(name, args), datasets.PAPER[name]
        sets = (pu_sets(x, y, labeled, draw, args, sampling) for draw in range(args.draws))
        yield {
            "data": name,
            "paper's PAN": PAPER[name],
            **mean([shown(trial(*s, *test, y.mean(), sampling=sampling, precision=args.precision)) for s in sets]),
        }


def pan(args):
    """The paper's method, net and setting on MNIST, left to stop by itself."""
    x, y, *test = split("mnist", args)
    options = {"method": "pan", "net": pujax.nets.MLP((512, 256)), "sampling": "case-control"}
    sets = (pu_sets(x, y, 3000, draw, args, "case-control") for draw in range(args.draws))
    yield mean([shown(trial(*s, *test, y.mean(), **options)) for s in sets])


def tables(args):
    """Each draw has test rows of its own, because one split of mammography holds only 78 positives."""
    for name in args.sets or TABLES:
        trials = collections.defaultdict(list)
        for draw in range(args.draws):
            x, y, *test = split(name, args, draw)
            sets = pu_sets(x, y, 0.2, draw, args)
            trials["**pujax**"].append(trial(*sets, *test, y.mean()))
            for peer in [] if args.develop else peers.PEERS:
                trials[peer].append(peers.trial(peer, *sets, *test))
            trials["boosted trees, every label"].append(peers.trial("supervised", x[y], x[~y], *test))
        for method, own in trials.items():
            lead = pd.DataFrame(trials["**pujax**"]).AUC - pd.DataFrame(own).AUC
            yield {
                "data": name,
                "method": method,
                "pujax's lead": f"{lead.mean():+.3f} ± {lead.sem():.3f}",
                **mean(own),
            }


def priors(args):
    full = split("mnist", args)
    for prior in map(float, args.sets or (0.02, 0.1, 0.5, 0.9)):
        rng, recast = np.random.default_rng(0), []
        for x, y in (full[:2], full[2:]):
            odds = prior / (1 - prior) * (~y).sum() / y.sum()
            keep = rng.random(len(y)) < np.where(y, odds, 1 / odds)
            recast += [x[keep], y[keep]]
        x, y, *test = recast
        sets = [pu_sets(x, y, 300, draw, args) for draw in range(args.draws)]
        rivals = [
            mean([trial(*s, *test, y.mean(), method=form, prior=y.mean(), seeds=1) for s in sets]) for form in NNPUS
        ]
        best = {f"nnPU's {name}": max(rival[name] for rival in rivals) for name in ("accuracy", "F")}
        yield mean([trial(*s, *test, y.mean()) for s in sets]) | best


def main():
    parts = {part.__name__: part for part in (paper, pan, tables, priors)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--sets", nargs="+", help="only these data sets, or these priors")
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--first-draw", type=int, default=0)
    parser.add_argument("--precision", help="for the part named paper")
    parser.add_argument("--develop", action="store_true")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in args.parts:
        publish([shown(row) for row in parts[name](args)], draws=args.draws, machine=machine())


if __name__ == "__main__":
    main()
