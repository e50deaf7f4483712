"""Near copies: rows far closer to each other than to any others, such as one measurement taken twice."""

from typing import Any

import numpy as np
import scipy.sparse

from pujax.classify.grouping import purity

_SKETCH_WIDTH = 32  # random directions keep distances to within about an eighth
_QUERIES = 128  # rows of P whose neighbours are examined
_GAP = 2.0  # a copy is at least this many times nearer than a stranger
_MOST_GROWTH = 1.5  # of the count of neighbours across that gap. Among strangers it at least doubles.
_MOST_COPIES = 30  # of a typical row. More are a cluster of positives, which a learner should find.
_TRUE_PAIRS = (0.95, 0.8, 0.5, 0.2)  # shares of the close pairs that may be copies, and not neighbours by chance
_ROUNDING = 1e-6
_TREE_WIDTH, _LINKS = 8, 8  # a k-d tree is quick only in few dimensions; a larger group is joined through its members
_BLOCK_ROWS = 2**13


def near_copies(positive: Any, unlabeled: Any) -> np.ndarray | None:
    """A set's number for each encoded row, or None if the labelled rows have no near copies among themselves."""
    p = _sketch(positive)
    queries = np.unique(np.linspace(0, len(p) - 1, _QUERIES).astype(int))
    to_p = _distances(p[queries], p)
    to_p[np.arange(len(queries)), queries] = np.inf
    # Most data end here, at the cost of a look at part of U.
    if _radius(to_p, _distances(p[queries], _sketch(unlabeled[:: 1 + unlabeled.shape[0] // _BLOCK_ROWS]))) is None:
        return None
    u = _sketch(unlabeled)
    blocks = (_distances(p[queries], u[start : start + _BLOCK_ROWS]) for start in range(0, len(u), _BLOCK_ROWS))
    radius = _radius(to_p, np.stack([block.min(1) for block in blocks], 1))
    return None if radius is None else _linked(np.concatenate([p, u]), radius)


def _radius(to_p: np.ndarray, to_u: np.ndarray) -> float | None:
    """A distance within which labelled rows have mostly labelled company, and past which there is a gap."""
    nearest_p, nearest_u = to_p.min(1), to_u.min(1)
    close = np.sort(nearest_p[_GAP * nearest_p < nearest_u])
    for last in close[(len(close) * np.array(_TRUE_PAIRS)).astype(int)] if len(close) else ():
        radius = _GAP**0.5 * last + _ROUNDING
        touched = np.minimum(nearest_p, nearest_u) <= radius
        pure = purity.exceeds(np.sum(touched & (nearest_u > radius)), touched.sum(), purity.COPIES)
        within, past = (np.sum(to_p[touched] <= r) + np.sum(to_u[touched] <= r) for r in (radius, _GAP**0.5 * radius))
        if pure and past < _MOST_GROWTH * within and np.sum(to_p[touched] <= radius) < _MOST_COPIES * touched.sum():
            return float(_GAP**0.5 * radius)  # the far side of the gap, which takes in the loosest copies
    return None


def _sketch(rows: Any) -> np.ndarray:
    flat = rows if scipy.sparse.issparse(rows) else rows.reshape(len(rows), -1)
    if flat.shape[1] <= _SKETCH_WIDTH and not scipy.sparse.issparse(rows):
        return np.asarray(flat, np.float32)
    directions = np.random.default_rng(0).integers(
        2, size=(flat.shape[1], _SKETCH_WIDTH), dtype=np.int8
    ) * 2 - np.float32(1)
    return np.concatenate(
        [flat[start : start + _BLOCK_ROWS] @ directions for start in range(0, flat.shape[0], _BLOCK_ROWS)]
    )


def _distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    a, b = a.astype(np.float64), b.astype(np.float64)  # float32 would lose the small differences that matter here
    return np.sqrt(np.maximum((a**2).sum(1)[:, None] + (b**2).sum(1) - 2 * a @ b.T, 0))


def _linked(points: np.ndarray, radius: float) -> np.ndarray:
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    # Distances along the principal axes are never the longer, so the search misses no link by dropping the rest.
    axes = np.linalg.eigh(np.atleast_2d(np.cov(points[:: 1 + len(points) // _BLOCK_ROWS].T)))[1][:, -_TREE_WIDTH:]
    count, thin = len(points), points @ axes
    found = KDTree(thin).query(thin, _LINKS, distance_upper_bound=radius, workers=-1)[1]
    rows, places = np.nonzero(found < count)
    others = found[rows, places]
    near = np.linalg.norm(points[rows] - points[others], axis=1) <= radius
    return connected_components(scipy.sparse.coo_array((near[near], (rows[near], others[near])), (count, count)))[1]
