"""What a learner of all the sets gives back."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pujax.classify.learners import Scorer
from pujax.classify.many.pool import FOLDS, Pool

_BLOCK_ROWS = 2**12  # scored at a time, so that the working arrays stay in cache


class Shared(NamedTuple):
    name: str
    scorers: list[Scorer]  # one for each set
    held_out: np.ndarray  # shaped (sets, rows of the pool)


def held_out_scores(score: Callable[[int, Any], np.ndarray], rows: Any, pool: Pool) -> np.ndarray:
    """`score(fold, block)`, shaped (rows, sets), for each row by the fold that did not train on it."""
    out = np.empty((len(pool.members), len(pool.folds)), np.float32)
    for fold in range(FOLDS):
        held = np.flatnonzero(pool.folds == fold)
        for numbers in np.split(held, range(_BLOCK_ROWS, len(held), _BLOCK_ROWS)):
            out[:, numbers] = score(fold, rows[numbers]).T
    return out


def even_draws(weights: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Indices in random order, each as often as its weight says, to within one."""
    ends = np.cumsum(weights, dtype=np.float64)
    return random.permutation(np.searchsorted(ends, (np.arange(count) + random.random()) * ends[-1] / count, "right"))
