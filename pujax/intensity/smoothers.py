"""Pure functions from counts on a grid to a family of candidate rates, by PMD, and the choice among them.

The grid covers the unit box. A rate is per unit of `Counts.exposure`, which holds each cell's share of the effort.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from pujax import pmd

_TEMPERATURE = 3.0  # held-out scores are noisy, so candidates a few nats behind still deserve a say
_TINY = 1e-20


class Counts(NamedTuple):
    """Grids, on the host or the device."""

    total: Any  # the events' weights, summed in each cell
    squares: Any  # their squares, summed: the variance of `total`
    exposure: Any

    @property
    def mean_weight(self) -> Array:
        """What one event counts for, when variance is what matters."""
        return (self.squares.sum() + _TINY) / (self.total.sum() + _TINY)

    @property
    def flat_rate(self) -> Array:
        return jnp.full(self.total.shape, jnp.maximum(self.total.sum(), 1e-3) / (self.exposure.sum() + _TINY))


class Smoother(NamedTuple):
    # From counts and widths shaped (levels, d) to rates shaped (paths, stops, *grid), rougher along each path.
    paths: Callable[[Counts, Array], Array]
    plain_paths: int = 0  # this many at the start are preferred, until the events say otherwise


def narrowing_widths(bins: int, floor: np.ndarray) -> np.ndarray:
    """Kernel widths from half the window to under a cell, √2 apart, and for each axis at least its `floor`."""
    widths = 0.5 * 2 ** (-np.arange(int(2 * np.log2(bins / 1.4)) + 1) / 2)
    return np.maximum(widths[:, None], floor).astype(np.float32)


def blur(bins: int, widths: Array) -> tuple[Callable[[Array], Array], Array]:
    """A symmetric Gaussian smoother of norm 1, and the variance that it leaves of white noise in each cell."""
    centres = (jnp.arange(bins) + 0.5) / bins
    matrices, variance = [], jnp.ones(())
    for width in widths:
        k = pmd.gram(pmd.gaussian(width), centres, centres)
        root = jax.lax.rsqrt(k.sum(1))
        matrices.append(k * root * root[:, None])
        variance = variance[..., None] * jnp.square(matrices[-1]).sum(1) / matrices[-1].sum(1)

    def apply(x: Array) -> Array:
        for matrix in matrices:  # each product moves the first axis to the end
            x = jnp.tensordot(x, matrix, (0, 0), precision="highest")
        return x

    return apply, variance


def gated_gradient(counts: Counts, start: Array, widths: Array, threshold: Array) -> Callable[..., Array]:
    """The pseudo-gradient K·D·K(x − x*), where the diagonal D is a gate over the local mass.

    D ≥ 0 makes it a descent direction. Dividing by the mass makes steps up to 1 stable in any units. The gate opens
    where the squared z-score of the residual of `start` passes `threshold`, so detail goes only where it is shown.
    """
    smooth, variance = blur(len(start), widths)
    seen, expected = smooth(counts.total), smooth(start * counts.exposure)
    # A hundredth of an event under the kernel stops the rate from sinking for ever where there are none.
    floor = 0.01 * counts.mean_weight * variance
    noise = variance * ((smooth(counts.squares) + counts.mean_weight * expected) / 2 + floor)
    watched = counts.exposure > 0
    z2 = smooth(smooth(watched * (seen - expected) ** 2 / noise)) / (smooth(smooth(watched * 1.0)) + _TINY)
    gate = 1 / (1 + (threshold / (z2 + _TINY)) ** 3)

    def gradient(x: Array, _: Array) -> Array:
        expected = smooth(x * counts.exposure)
        return smooth(gate * (expected - seen) / ((expected + seen) / 2 + floor))

    return gradient


def pmd_paths(counts: Counts, widths: Array, only: tuple[int, ...] | None = None) -> Array:
    """From a flat rate, eight PMD steps at each width in turn. Where a path is stopped sets its smoothing."""

    def path(step_size: Any, threshold: Any, stretch: Any) -> Array:
        def level(x: Array, width: Array) -> tuple[Array, Array]:
            gradient = gated_gradient(counts, x, width * stretch, threshold)
            x, _ = pmd.descend(x, gradient, step_size, 8, momentum=0.6)
            x = jnp.clip(x, 1e-12 * flat, 1e12 * flat)
            return x, x

        return jax.lax.scan(level, flat, widths)[1]

    # Short steps act as a kernel estimate does, long ones as a kernel of high order, and gated ones adapt.
    flat, d = counts.flat_rate, counts.total.ndim
    even = [(0.12, 0), (1, 0), *([(1, 2), (1, 5)] if d == 1 else [(1, 4)]), (1, 14)]
    wider_on_one_axis = 1 + 2 * np.eye(d)[: d * (d > 1)]
    wanted = np.array([only is None or i in only for i in range(len(even) + len(wider_on_one_axis))])
    paths = []
    if wanted[: len(even)].any():  # these share their kernels, so they make one matrix product
        step_sizes, thresholds = np.array(even)[wanted[: len(even)]].T
        paths.append(jax.vmap(path, (0, 0, None))(step_sizes, thresholds, jnp.ones(d)))
    if wanted[len(even) :].any():
        paths.append(jax.vmap(path, (None, None, 0))(1.0, 1.5, wider_on_one_axis[wanted[len(even) :]]))
    return jnp.concatenate(paths)


def candidates(smoother: Smoother, counts: Counts, widths: Array) -> Array:
    """The smoother's rates with a flat one at the head of each path, all scaled to match the count.

    Half an event is spread evenly, so that no event anywhere is impossible.
    """
    rates, grid = smoother.paths(counts, widths), tuple(range(2, 2 + counts.total.ndim))
    rates = jnp.concatenate([jnp.ones_like(rates[:, :1]), jnp.nan_to_num(rates, posinf=0.0)], 1)
    shapes = rates / (jnp.sum(rates * counts.exposure, grid, keepdims=True) + _TINY)
    spread = counts.mean_weight / (2 * counts.total.sum() + counts.mean_weight)
    return (1 - spread) * counts.total.sum() * shapes + spread * counts.flat_rate


def held_out_scores(rates: Array, held: Counts) -> Array:
    """Each candidate's log-likelihood of where the held-out events fell, given how many there were."""
    grid = tuple(range(2, rates.ndim))
    mass = jnp.sum(rates * held.exposure, grid, keepdims=True) / (held.exposure.sum() + _TINY)
    # Measured from the mean over candidates, the terms are small, and millions of events sum well in float32.
    shapes = rates / (mass + _TINY) + _TINY
    return jnp.sum(held.total * jnp.log(shapes / shapes.mean((0, 1))), grid)


def mixture(smoother: Smoother, scores: Array, counts: Counts) -> Array:
    """Weights for the candidates. With a handful of events the scores say little, and a prior prefers smoothness."""
    events = counts.total.sum() / counts.mean_weight + _TINY
    path, stop = jnp.indices(scores.shape)
    log_prior = 2.0 * (path < smoother.plain_paths) - 3 * stop / jnp.maximum(events, 0.5) ** 1.5
    return jax.nn.softmax(scores / (_TEMPERATURE * counts.mean_weight) + log_prior, axis=None)


def blend(rates: Array, weights: Array) -> Array:
    """The weighted mean of the candidates, sharpened to undo the blur of binning and of linear interpolation."""
    rate = jnp.tensordot(weights, rates, 2, precision="highest")
    return rate * jnp.exp(-jnp.clip(curvature(rate) / (8 * rate + _TINY), -0.1, 0.1))


def curvature(rate: Array) -> Array:
    """Second differences, summed over the axes."""
    axes = range(rate.ndim)
    return jnp.stack([jnp.pad(jnp.diff(rate, 2, axis), [(int(a == axis),) * 2 for a in axes]) for axis in axes]).sum(0)
