"""The PAN paper's data sets, with its class splits and counts."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from pujax.data import Sampling
from pujax.datasets import local, remote
from pujax.datasets.labeling import PUSample, hide_labels

__all__ = ["PAPER", "Dataset", "PUSample", "Setting", "hide_labels", "load"]


class Setting(NamedTuple):
    """How the paper turns a data set into a PU problem."""

    positive: tuple[str, ...]  # a class is positive if its name starts with one of these
    labeled: int | float  # a count of positives, or a share of them
    sampling: Sampling


PAPER = {
    "mnist": Setting(("0", "2", "4", "6", "8"), 3000, "case-control"),
    "cifar10": Setting(("airplane", "automobile", "ship", "truck"), 1000, "case-control"),
    "imdb": Setting(("pos",), 1250, "single"),
    "rt": Setting(("pos",), 426, "single"),
    "20news": Setting(("alt.", "comp.", "misc.", "rec."), 800, "single"),
    "yelp": Setting(("pos",), 0.1, "single"),
}
_RT_TRAINING_ROWS = 8529


class Dataset(NamedTuple):
    """uint8 images, or texts in an object array, with the paper's binary labels and the original classes."""

    x_train: np.ndarray
    y_train: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray
    classes_train: np.ndarray
    classes_test: np.ndarray


def load(name: str, folder: str | Path | None = None) -> Dataset:
    """One of `PAPER`, from `folder` if given (see the docs for its files), or else downloaded once."""
    if name not in PAPER:
        raise ValueError(f"name must be one of {list(PAPER)}, not {name!r}")
    x, classes, is_test = remote.fetch(name) if folder is None else local.read(name, Path(folder))
    if is_test is None:  # RT has no published split; sorting first makes ours the same from any source
        order = np.argsort([text.strip() for text in x], kind="stable")
        x, classes = x[order], classes[order]
        is_test = np.random.RandomState(0).permutation(len(x)) >= _RT_TRAINING_ROWS
    y = np.array([label.startswith(PAPER[name].positive) for label in classes])
    return Dataset(x[~is_test], y[~is_test], x[is_test], y[is_test], classes[~is_test], classes[is_test])
