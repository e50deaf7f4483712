"""Pseudo mirror descent on a grid of counts.

    x ← x·exp(−η·Aᵀ·D·A(x·effort − counts))

The rows of A are Gaussian kernels, so the direction is a pseudo-gradient of the Poisson loss for any diagonal D ≥ 0.
D divides by the local count, which makes steps up to 1 stable in any units, and it shuts where the residual is not
significant, so that detail goes only where the events show it. The kernels narrow as the descent goes on, and where it
is stopped sets the smoothing. These sums take milliseconds, far less than compiling them would, so they are in NumPy.
"""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from pujax.intensity.banded import along, compact

# (step size, gate threshold). Short steps act as a kernel estimate does, long ones as a kernel of high order.
PATHS = np.array([(0.25, 0), (1, 0), (1, 2.5), (1, 6), (1, 14)], np.float32)
STEPS = 5  # at each width
MOMENTUM = 0.6
_FLOOR = 0.01  # of an event under a kernel, which stops the rate from sinking for ever where there are none
_REACH = 4  # widths, beyond which a kernel is zero
_NODES_A_WIDTH, _FEWEST_NODES = 3, 1024  # that stand for the cells of a long line; the rate moves by about 0.1%


class _Kernels(NamedTuple):
    """Along one axis: kernels a width apart, the interpolation back from them, and the two in turn."""

    gather: Any
    scatter: Any
    neighbourhood: Any


def widths(cells: int) -> np.ndarray:
    """In cells, from a third of the longest axis to a third of one, √2 apart."""
    return cells / 3 * 2 ** (-np.arange(int(2 * np.log2(cells)) + 1) / 2)


def paths(counts: np.ndarray, effort: np.ndarray, circular: tuple[bool, ...]) -> Iterator[np.ndarray]:
    """The rates after each width, shaped (*grid, folds, paths), from a flat rate of 1.

    Args:
        counts: shaped (*grid, folds).
        effort: the counts that a rate of 1 would give, shaped likewise.
    """
    grid, shape = counts.shape[:-1], (*counts.shape, len(PATHS))
    counts, effort = (np.repeat(x.astype(np.float32), len(PATHS), -1) for x in (counts, effort))
    log_rate, rate = np.zeros_like(counts), np.ones_like(counts)
    for width in widths(max(grid)):
        nodes = max(_FEWEST_NODES, int(_NODES_A_WIDTH * grid[0] / width))
        if len(grid) == 1 and 2 * nodes <= grid[0]:  # wide kernels cannot see single cells of a long line
            spread = _interpolation(grid[0], nodes, circular[0])
            pooled = spread.T @ counts, spread.T @ (rate * effort)
            log_rate += spread @ _descend(*pooled, width * nodes / grid[0], circular)
        else:
            log_rate += _descend(counts, rate * effort, width, circular)
        yield np.exp(np.clip(log_rate, -30, 30, out=log_rate), out=rate).reshape(shape).copy()


def _descend(counts: np.ndarray, mean: np.ndarray, width: float, circular: tuple[bool, ...]) -> np.ndarray:
    """The change in the log rate from the steps at one width. `mean` is the counts that are expected so far."""
    grid, (step_size, threshold) = counts.shape[:-1], np.tile(PATHS, (counts.shape[-1] // len(PATHS), 1)).T
    gather, scatter, neighbourhood = zip(*map(_kernels, grid, [width] * len(grid), circular), strict=True)
    seen, expected = along(gather, counts), along(gather, mean)
    # A Gaussian of height 1 leaves 2^(−d/2) of a count's variance.
    z2 = (seen - expected) ** 2 / ((seen + expected) / 2 + _FLOOR) * 2 ** (len(grid) / 2)
    watched = (expected > 0).astype(np.float32)
    z2 = along(neighbourhood, z2) / (along(neighbourhood, watched) + 1e-9) + 1e-6
    gated_step = 2 * step_size / (1 + np.square(shut := threshold / z2) * shut)
    change, velocity = np.zeros_like(counts), np.zeros_like(seen)
    for step in range(STEPS):
        if step:
            expected = along(gather, np.exp(change) * mean)
        descent = gated_step * (seen - expected) / (seen + expected + 2 * _FLOOR)
        velocity = MOMENTUM * velocity + descent
        change += along(scatter, MOMENTUM * velocity + descent)
    return change


def _interpolation(cells: int, nodes: int, circular: bool) -> scipy.sparse.csr_array:
    """Linear, from evenly spaced nodes to the cells."""
    left, part = np.divmod(np.linspace(0, nodes if circular else nodes - 1, cells, endpoint=not circular), 1)
    columns, weights = np.c_[left, left + 1].astype(np.int32) % nodes, np.c_[1 - part, part].astype(np.float32)
    return scipy.sparse.csr_array((weights.ravel(), columns.ravel(), np.arange(0, 2 * cells + 1, 2)), (cells, nodes))


@functools.lru_cache(maxsize=256)
def _kernels(cells: int, width: float, circular: bool) -> _Kernels:
    count = min(cells, int(np.ceil(cells / width)) + 1)
    centres = np.arange(count) * cells / count if circular else np.linspace(0, cells - 1, count)
    reach = min(int(_REACH * width) + 1, cells)
    cell = np.rint(centres).astype(int)[:, None] + np.arange(-reach, reach + 1)
    height = np.exp(-(((cell - centres[:, None]) / width) ** 2) / 2) * (circular | (cell >= 0) & (cell < cells))
    kernel = np.repeat(np.arange(count, dtype=np.int32), cell.shape[1])
    gather = scipy.sparse.csr_array((height.ravel(), (kernel, np.int32(cell.ravel() % cells))), (count, cells))
    scatter = (gather / gather.sum(0)).T.tocsr()
    return _Kernels(*(compact(matrix.astype(np.float32)) for matrix in (gather, scatter, gather @ scatter)))
