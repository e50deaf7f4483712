"""One forest for all the sets: they choose its splits together, and each has its own value in every leaf.

    value = p/(p + u), where p and u are the shares of the set and of the background that fall in the leaf

Splits are the best of a few random ones (Geurts, Ernst and Wehenkel, Machine Learning 2006), judged on a random
projection of the sets, so that their number hardly costs time. A set's score is the logit of its mean value.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from pujax.classify.learners.host import by_blocks
from pujax.classify.many.pool import FOLDS, Pool
from pujax.classify.many.shared import Shared, even_draws, held_out_scores
from pujax.data import Scaling

_TREES = 16  # for each fold
_ROWS, _DRAWN_SHARE = (1536, 24_576), 1 / 16  # for a tree: this share of as many as the sets list, within limits
_ROWS_A_LEAF = 6  # of those, on average, which sets the depth. Deeper trees learn where species were recorded.
_FEWEST_IN_A_LEAF = 8  # on either side of a split
_FEWEST_TRIALS = 4  # splits tried at a node, or the square root of the number of columns if that is more
_PROJECTIONS = 8
_HALF_SAY = 50  # rows with which a set has half the say of a large one in the splits
_FLOOR = 0.02  # added to both sides of the odds, which are otherwise 0 wherever no tree saw the set


def fit_forest(rows: np.ndarray, pool: Pool, random: np.random.Generator) -> Shared:
    size = np.clip(sum(map(len, pool.members)) * _DRAWN_SHARE, *_ROWS)
    depth = round(np.log2(size / _ROWS_A_LEAF))
    grown = [_grow(rows, pool, fold, int(size), depth, random) for fold in range(FOLDS)]
    columns, cuts, values = (np.concatenate(part) for part in zip(*grown, strict=True))
    scorers: Any = [SharedForestScorer(columns, cuts, values[..., s].copy()) for s in range(len(pool.members))]
    return Shared("SharedForest", scorers, held_out_scores(lambda fold, x: _scores(*grown[fold], x), rows, pool))


def _grow(
    rows: np.ndarray, pool: Pool, fold: int, size: int, depth: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One fold's columns, cuts and values."""
    members, background = pool.training_members(fold), np.zeros(len(rows), np.float32)
    sizes, in_background = members.sum(1), pool.training_background(fold)
    background[in_background] = 1 / len(in_background)
    shares = scipy.sparse.csr_array((members / np.maximum(sizes, 1)[:, None]).T)
    chances = background + shares.mean(1)  # half of the draws are of the background, and half of the sets alike
    trained = np.flatnonzero(chances)
    trained_rows, trained_shares, trees = rows[trained], shares[trained], []
    for _ in range(_TREES):
        drawn = even_draws(chances, size, random)
        projection = random.normal(size=(len(sizes), _PROJECTIONS)) * np.sqrt(sizes / (sizes + _HALF_SAY))[:, None]
        targets = (shares[drawn] @ projection - np.outer(background[drawn], projection.sum(0))) / chances[drawn, None]
        columns, cuts = _splits(rows[drawn], targets.astype(np.float32), depth, random)
        leaves = _leaves(columns, cuts, trained_rows)
        in_leaf = scipy.sparse.csc_array(
            (np.ones(len(leaves), "f"), leaves, np.arange(len(leaves) + 1)), (2**depth, len(leaves))
        )
        p, u = (in_leaf @ trained_shares).toarray(), in_leaf @ background[trained]
        # One more row of the background, as heavy as one of the set's, keeps a lone member from filling its leaf.
        trees.append((columns, cuts, np.float32(p / (p + u[:, None] + 1 / np.maximum(sizes, 1)))))
    return tuple(map(np.stack, zip(*trees, strict=True)))  # type: ignore[return-value]


def _splits(x: np.ndarray, y: np.ndarray, depth: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Node n has the children 2n and 2n + 1, and the root is 1. One that is not split sends all its rows left."""
    columns, cuts = np.zeros(2**depth, np.int32), np.full(2**depth, np.inf, np.float32)
    node, trials = np.ones(len(x), int), max(_FEWEST_TRIALS, round(x.shape[1] ** 0.5))
    rows = np.arange(len(x))
    for _ in range(depth):
        order = np.argsort(node, kind="stable")
        rows, node = rows[order], node[order]
        nodes, starts, place, counts = np.unique(node, return_index=True, return_inverse=True, return_counts=True)
        tried = random.integers(x.shape[1], size=(len(nodes), trials))
        cells = x[rows[:, None], tried[place]]
        # A cut falls between two of the node's rows, and so where rows are dense.
        ends = cells[starts[:, None] + random.integers(counts[:, None], size=(2, *tried.shape)), np.arange(trials)]
        tried_cuts = ends[0] + (ends[1] - ends[0]) * random.random(tried.shape, np.float32)
        right = cells > tried_cuts[place]
        n_right, own = np.add.reduceat(right, starts, dtype=int), y[rows]
        n_left, centred = (
            counts[:, None] - n_right,
            own - (np.add.reduceat(own, starts) / np.float32(counts[:, None]))[place],
        )
        sums = np.add.reduceat(right[..., None] * centred[:, None], starts)
        allowed = np.minimum(n_left, n_right) >= _FEWEST_IN_A_LEAF
        best = (
            np.arange(len(nodes)),
            np.where(allowed, np.sum(sums**2, 2) / np.maximum(n_left * n_right, 1), -1).argmax(1),
        )
        columns[nodes], cuts[nodes] = tried[best], np.where(allowed[best], tried_cuts[best], np.inf)
        node = 2 * node + (x[rows, columns[node]] > cuts[node])
    return columns, cuts


def _leaves(columns: np.ndarray, cuts: np.ndarray, x: np.ndarray) -> np.ndarray:
    node, cells, starts = np.ones(len(x), np.intp), x.ravel(), np.arange(len(x)) * x.shape[1]
    columns = columns.astype(np.intp)
    for _ in range(len(cuts).bit_length() - 1):
        node += node + (cells.take(starts + columns.take(node)) > cuts.take(node))
    return node - len(cuts)


def _scores(columns: np.ndarray, cuts: np.ndarray, values: np.ndarray, x: np.ndarray) -> np.ndarray:
    x = np.ascontiguousarray(x)
    mean = sum(own[_leaves(*tree, x)] for *tree, own in zip(columns, cuts, values, strict=True)) / len(values)  # type: ignore[call-arg]
    return np.log((mean + _FLOOR) / (1 - mean + _FLOOR))


@dataclass(frozen=True)
class SharedForestScorer:
    """One set's values. Each array has a row for each tree of every fold."""

    columns: np.ndarray
    cuts: np.ndarray
    values: np.ndarray

    def __call__(self, rows: Any, scaling: Scaling | None) -> np.ndarray:
        return by_blocks(lambda block: _scores(self.columns, self.cuts, self.values, block), rows)[None]
