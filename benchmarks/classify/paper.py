"""Run the PAN paper's comparison. Each cell is saved as it finishes, and a second run goes on from there.

    python -m benchmarks.classify.paper --data FOLDER [--budget paper] [--only table/mnist sweep]
    python -m benchmarks.classify.paper_report

True test labels go only to the monitor, which draws the curves and steers nothing.
"""

import argparse
import functools
import json
import time
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

import pujax
from pujax import datasets, features, methods, nets, training
from pujax.data import Rows
from pujax.driver import train_many

CELLS = Path(__file__).parent / "results" / "paper"
BATCH_SIZE = 64
METHODS = ["pan", "nnpu", "upu", "nnpusb", "agan", "pmpu", "genpu", "naive", "supervised"]
DATASETS = ["mnist", "rt", "imdb", "20news", "cifar10", "yelp"]
LAMBDAS = [0.0, 1e-4, 2e-3, 0.05, 1.0]
SHARES = [0.01, 0.03, 0.3]
WRONG_PRIORS = {"0": [0.3, 0.4], "02": [0.4, 0.5]}  # by the classes that are positive
SMALL_EPOCHS = {"mnist": 20, "rt": 16, "imdb": 6, "20news": 20, "cifar10": 6, "yelp": 1}
# Chosen on a split of each set's training rows: fields for PAN, then for the other methods.
TUNED = {
    "rt": (
        {"learning_rate": 3e-4, "weight_decay": 0.02, "discriminator_weight_decay": 0.62},
        {"learning_rate": 3e-4, "weight_decay": 0.01},
    ),
    "20news": (
        {"learning_rate": 5e-4, "weight_decay": 3e-3, "discriminator_weight_decay": 0.22},
        {"learning_rate": 5e-4, "weight_decay": 1e-3},
    ),
    "imdb": ({"discriminator_weight_decay": 1e-2}, {}),
    "yelp": ({"discriminator_weight_decay": 1e-2}, {}),
    "cifar10": ({"learning_rate": 5e-4, "discriminator_weight_decay": 1e-2}, {}),
}
UNTUNED = ("agan", "supervised")  # these do better on their own defaults, and with no word dropout


class Cell(NamedTuple):
    name: str
    dataset: str
    method: str
    options: tuple = ()  # fields of the method, as pairs
    labeled: float | None = None
    classes: str | None = None  # the positions, in sorted order, of the classes that are positive


def cells():
    found = [
        Cell(f"table/{d}/{m}", d, m) for d in DATASETS for m in METHODS if m != "genpu" or d in ("mnist", "cifar10")
    ]
    for d in ("mnist", "cifar10"):
        found += [Cell(f"ablation/{d}/no-term-iii", d, "pan", (("term_iii", False),))]
        found += [Cell(f"ablation/{d}/printed", d, "pan", (("objective", "printed"), ("discriminator_steps", 1)))]
        for classes, priors in WRONG_PRIORS.items():
            found += [Cell(f"prior/{d}/{classes}/{m}", d, m, (), 0.1, classes) for m in ("pan", "nnpu")]
            found += [Cell(f"prior/{d}/{classes}/{p}", d, "nnpu", (("prior", p),), 0.1, classes) for p in priors]
        found += [Cell(f"sweep/{d}/lam/{lam}", d, "pan", (("lam", lam),)) for lam in LAMBDAS]
        found += [Cell(f"sweep/{d}/share/{s}/{m}", d, m, (), s) for s in SHARES for m in ("pan", "nnpu")]
    return found


def suits_a_cpu(cell):
    return cell.dataset != "cifar10" or (cell.name.startswith("table") and cell.method in ("pan", "nnpu"))


def small_budget(cell):
    """Seeds and epochs that two cores can afford."""
    if not cell.name.startswith("table"):
        return 2, 6
    seeds = {"mnist": 5 if cell.method == "pan" else 2, "rt": 2}.get(cell.dataset, 1)
    least = methods.AGAN.pretrain_epochs + 1 if cell.method == "agan" else 1  # until then its classifier stands still
    return seeds, max(SMALL_EPOCHS[cell.dataset], least)


def net_for(dataset, tuned=True):
    text = nets.TextCNN(word_dropout=0.5 if tuned and dataset in ("rt", "20news") else 0.0)
    return {"mnist": nets.AutoMLP(), "cifar10": nets.ConvNet(dropout=0.6)}.get(dataset, text)


@functools.lru_cache(maxsize=1)
def encoded(dataset, folder):
    """The data set with its rows ready for the net."""
    raw = datasets.load(dataset, folder)
    if raw.x_train.dtype == np.uint8:
        return raw
    train, test = features.as_rows("train", raw.x_train), features.as_rows("test", raw.x_test)
    encoder = features.TokenEncoder.fit(features.Source(train, train[:0], net_for(dataset)))
    return raw._replace(x_train=encoder.encode("train", train)[0], x_test=encoder.encode("test", test)[0])


def run(cell, seeds, epochs, folder):
    x, y, x_test, y_test, classes, classes_test = encoded(cell.dataset, folder)
    if cell.classes:
        positive = np.unique(classes)[[int(position) for position in cell.classes]]
        y, y_test = np.isin(classes, positive), np.isin(classes_test, positive)
    setting = datasets.PAPER[cell.dataset]
    labeled, sampling = cell.labeled or setting.labeled, setting.sampling
    if cell.method == "supervised":
        labeled, sampling = int(y.sum()), "single"
    sample = datasets.hide_labels(y, labeled, sampling=sampling)
    data = pujax.Data.create(x[sample.positive], x[sample.unlabeled], sampling=sampling)
    tuned = cell.dataset in TUNED and cell.method not in UNTUNED
    method = methods.BY_NAME[cell.method](net=net_for(cell.dataset, tuned))
    if tuned:
        method = method.replace(**TUNED[cell.dataset][cell.method != "pan"])
    if isinstance(method, methods.PriorMethod):
        method = method.replace(prior=y.mean())  # the paper gives its baselines the true prior
    epoch_steps = len(x) // BATCH_SIZE
    start = time.perf_counter()
    result = train_many(
        jax.random.split(jax.random.key(0), seeds),
        method.replace(**dict(cell.options)),
        data,
        steps=epochs * epoch_steps,
        epoch_steps=epoch_steps,
        batch_size=BATCH_SIZE,
        monitor=training.LabeledSet(Rows.create(x_test), y_test),
    )
    curves = {name: (100 * result.history[name].astype(float)).round(2).tolist() for name in ("accuracy", "f_score")}
    outcome = {"chosen": result.chosen.epoch.tolist(), "diverged": result.diverged.tolist()}
    return curves | outcome | {"seconds": round(time.perf_counter() - start), "device": jax.devices()[0].device_kind}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", help="a folder of local copies; left out, the data sets are downloaded")
    parser.add_argument(
        "--budget", choices=["small", "paper"], default="small", help="paper: all cells, 5 × 200 epochs"
    )
    parser.add_argument("--only", nargs="+", help="run the cells whose names start with one of these")
    parser.add_argument("--out", type=Path, default=CELLS, help="the folder of finished cells")
    args = parser.parse_args()
    for cell in cells() if args.budget == "paper" or args.only else filter(suits_a_cpu, cells()):
        path = args.out / f"{cell.name.replace('/', '_')}.json"
        seeds, epochs = (5, 200) if args.budget == "paper" else small_budget(cell)
        done = np.shape(json.loads(path.read_text())["accuracy"]) if path.exists() else (0, 0)
        if (done[0] >= seeds and done[1] >= epochs) or not cell.name.startswith(tuple(args.only or [""])):
            continue
        result = run(cell, seeds, epochs, args.data)
        args.out.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".part").write_text(json.dumps(result) + "\n")
        path.with_suffix(".part").replace(path)
        print(
            cell.name, "last epoch:", [curve[-1] for curve in result["accuracy"]], f"{result['seconds']} s", flush=True
        )


if __name__ == "__main__":
    main()
