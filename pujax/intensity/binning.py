"""From events to counts on a grid, split into folds that are independent of each other."""

import functools
from typing import NamedTuple

import numpy as np

from pujax.intensity.ties import Lattice, Sites
from pujax.intensity.windows import Window

FOLDS = 5
_CHUNK = 2**16  # events at a time, so that ten million need no copy and stay in cache


class GroupCounts(NamedTuple):
    """Each group's counts, as the entries of a sparse matrix of groups by cells."""

    group: np.ndarray
    cell: np.ndarray
    total: np.ndarray


class Binned(NamedTuple):
    total: np.ndarray  # (FOLDS, *grid)
    squares: np.ndarray
    lattice: Lattice
    groups: GroupCounts | None


def bin_events(
    window: Window,
    columns: list[np.ndarray],
    bins: int,
    weights: np.ndarray | None,
    groups: np.ndarray | None,
    rng: np.random.Generator,
) -> Binned:
    """Events go to folds at random, but a group stays together if there are enough, and so does a pile of ties.

    Args:
        groups: each event's group, numbered from 0.
    """
    n, size = len(columns[0]), bins**window.d
    # Whole stretches keep the duplicates that sit side by side in a sorted file.
    sampled = np.arange(n) if n <= _CHUNK else (np.arange(64)[:, None] * (n // 64) + np.arange(_CHUNK // 64)).ravel()
    sample = window.to_unit([column[sampled] for column in columns])
    lattice = Lattice.detect(sample)
    # Sorted, the same events give the same result in any order. Among millions, the order changes next to nothing.
    order = np.lexsort([*([] if weights is None else [weights]), *columns]) if n <= _CHUNK else None

    fold_of, pile_weight = None, None
    if _has_piles(sample, lattice):
        sites = Sites.find(window.to_unit(columns), lattice)
        in_pile = sites.piled[sites.of_point]
        pile_weight = np.where(in_pile, np.bincount(sites.of_point, weights)[sites.of_point], np.nan)
        fold_of = np.where(in_pile, rng.integers(FOLDS, size=len(sites.size))[sites.of_point], -1)
    if groups is not None and n and groups.max() + 1 >= FOLDS:
        fold_of = rng.permutation(groups.max() + 1)[groups] % FOLDS

    at_random = size * (rng.permutation(min(n, _CHUNK)) % FOLDS)
    total, squares = np.zeros((2, FOLDS * size))
    cells = np.empty(n if groups is not None else 0, np.int64)
    step = max(_CHUNK, 4 * size)
    for start in range(0, n, step):
        rows = slice(start, start + step) if order is None else order
        cell = _cells(lattice.spread(window.to_unit([column[rows] for column in columns]), rng), bins)
        offset = at_random[: len(cell)] if len(cell) <= _CHUNK else np.resize(at_random, len(cell))
        if groups is not None:
            cells[rows] = cell
        cell += offset if fold_of is None else np.where(fold_of[rows] < 0, offset, size * fold_of[rows])
        weight = None if weights is None else weights[rows]
        total += (counted := np.bincount(cell, weight, len(total)))
        if weight is not None or pile_weight is not None:
            own = 1.0 if weight is None else weight
            whole = own if pile_weight is None else np.fmax(pile_weight[rows], own)
            counted = np.bincount(cell, own * whole, len(total))
        squares += counted
    grid = (FOLDS, *[bins] * window.d)
    by_group = None if groups is None else _group_counts(groups, cells, weights, size)
    return Binned(total.reshape(grid), squares.reshape(grid), lattice, by_group)


def coarsen(grids: np.ndarray, bins: int, d: int) -> np.ndarray:
    """Sum blocks of cells, so that each of the last d axes has `bins` of them."""
    blocks = grids.reshape(*grids.shape[:-d], *[bins, grids.shape[-1] // bins] * d)
    return blocks.sum(tuple(range(-1, -2 * d, -2)))


def block_numbers(bins: int, d: int, blocks: int) -> np.ndarray:
    """For each cell, which of blocks**d equal blocks it lies in."""
    return np.ravel_multi_index(tuple(np.indices((bins,) * d) * blocks // bins), (blocks,) * d)


def _has_piles(sample: np.ndarray, lattice: Lattice) -> bool:
    tied = np.mean(np.diff(np.sort(sample[0])) < 1e-9) > 0.001 if sample.shape[1] > 1 else False
    return bool(tied and Sites.find(sample, lattice).piled.any())


def _cells(points: np.ndarray, bins: int) -> np.ndarray:
    # The nudge keeps a point on a cell's edge in the same cell whatever the units.
    index = np.add(np.multiply(points, bins, out=points), 1e-4, out=points).astype(np.int64)
    return functools.reduce(lambda cell, axis: cell * bins + axis, index.clip(0, bins - 1, out=index))


def _group_counts(groups: np.ndarray, cells: np.ndarray, weights: np.ndarray | None, size: int) -> GroupCounts:
    pairs, index = np.unique(groups * size + cells, return_inverse=True)
    return GroupCounts(pairs // size, pairs % size, np.bincount(index, weights, len(pairs)).astype(float))
