"""What the learners that run on the host share: encoded rows, and each run's weighted sample of them."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from pujax.backend import hardware
from pujax.classify.learners.base import Task
from pujax.features.encoded import encoded

_BLOCK_ROWS = 2**13  # scored at a time by one thread
_ROWS_FOR_THREADS = 20_000  # with fewer, the nets that train meanwhile make better use of the other cores

Result = TypeVar("Result")


class HostRows(NamedTuple):
    """Rows are numbered through P and then through U."""

    positive: np.ndarray
    unlabeled: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, task: Task) -> Self:
        positive, unlabeled, _ = encoded(task.source, type(task.encoder))
        split = task.split
        targets = split.is_labeled(np.arange(split.n_rows)) if split.targets is None else split.targets
        weights = np.ones(split.n_rows) if split.weights is None else split.weights
        return cls(flat(positive), flat(unlabeled), targets, weights)

    def at(self, numbers: np.ndarray) -> np.ndarray:
        rows, in_p = np.empty((len(numbers), self.positive.shape[1]), np.float32), numbers < len(self.positive)
        rows[in_p], rows[~in_p] = self.positive[numbers[in_p]], self.unlabeled[numbers[~in_p] - len(self.positive)]
        return rows

    def sample(self, without: np.ndarray, most: tuple[int, int], random: np.random.Generator) -> np.ndarray:
        """In order, the numbers of at most so many positives and so many others."""
        usable = self.weights > 0
        usable[without] = False
        sides = np.flatnonzero(usable & self.targets), np.flatnonzero(usable & ~self.targets)
        drawn = [random.permutation(side)[:count] for side, count in zip(sides, most, strict=True)]
        return np.sort(np.concatenate(drawn))

    def balanced_weights(self, numbers: np.ndarray) -> np.ndarray:
        """Those of the other rows are scaled to add up to the positives'."""
        weights, targets = self.weights[numbers], self.targets[numbers]
        return np.where(targets, weights, weights * weights[targets].sum() / weights[~targets].sum())


def flat(rows: np.ndarray) -> np.ndarray:
    return rows.reshape(len(rows), -1)


def in_threads(function: Callable[[Any], Result], items: Iterable[Any], n_rows: int) -> list[Result]:
    """`map`, over the cores if the work covers many rows. LightGBM and NumPy let go of Python's lock."""
    if n_rows < _ROWS_FOR_THREADS:
        return list(map(function, items))
    with ThreadPoolExecutor(hardware.cores()) as pool:
        return list(pool.map(function, items))


def by_blocks(score: Callable[[np.ndarray], np.ndarray], rows: np.ndarray) -> np.ndarray:
    """`score`, whose last axis runs over the rows, on a block of them at a time."""
    blocks = [flat(rows[start : start + _BLOCK_ROWS]) for start in range(0, len(rows), _BLOCK_ROWS)]
    return np.concatenate(in_threads(score, blocks, len(rows)), -1)
