"""The log-likelihood of a Hawkes process with a sum of exponentials for its kernel, as a pure function.

    λ_d(t) = μ_d + Σ_{j: t_j < t} size_j · Σ_k w[d, type j, k] · β_k · exp(−β_k·(t − t_j))

It works under `jit`, `grad` and `vmap`. Time and memory are in proportion to events × types × decays.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from pujax.backend.recurrence import linear_recurrence
from pujax.intensity.windows import Window


class Parameters(NamedTuple):
    background: ArrayLike  # μ, shaped (types,); or a number
    weights: ArrayLike  # w, shaped (target type, source type, decays); or (decays,) for one type
    decays: ArrayLike  # β


class Sequence(NamedTuple):
    """Events in order of time. It holds only differences of times, which float32 keeps where it would lose a time."""

    gaps: Array  # since the event before
    to_start: Array  # until the window opens, or 0 if it has
    watched: Array  # how much of the window lies after the event
    first_tied: Array  # the first event with the same time
    types: Array
    rows: Array  # where the event was in the input
    counted: Array  # False for history and padding
    real: Array  # False for padding
    duration: Array


def prepare(times: Any, window: Any, types: Any = None, *, length: int | None = None) -> Sequence:
    """Sort the events, and take their differences in float64. Those up to the window's start are history.

    Args:
        types: each event's type, as a number from 0.
        length: to pad to, so that several sequences can be stacked for `vmap`.
    """
    line = Window.around(times, window)
    times, (lo,), (hi,) = line.columns("times", times)[0].astype(float), line.lo, line.hi
    kinds = np.zeros(len(times), int) if types is None else np.asarray(types)
    if not np.isfinite(times).all():
        raise ValueError("times must be finite")
    if kinds.shape != times.shape or kinds.dtype.kind not in "iu" or (kinds < 0).any():
        raise ValueError("types must hold a whole number, from 0, for each event")
    rows = np.argsort(times, kind="stable")[: np.sum(times <= hi)]
    times, padding = times[rows], (0 if length is None else length - len(rows))
    if padding < 0:
        raise ValueError(f"length must be at least the number of events, {len(rows)}, not {length}")
    fields = (
        np.diff(times, prepend=times[:1]),
        np.maximum(lo - times, 0),
        hi - np.maximum(times, lo),
        np.searchsorted(times, times),
        kinds[rows],
        rows,
        times > lo,
        np.ones(len(rows), bool),
    )
    return Sequence._make(map(jnp.asarray, (*(np.pad(field, (0, padding)) for field in fields), hi - lo)))


def log_likelihood(parameters: Parameters, events: Sequence, sizes: ArrayLike = 1.0) -> Array:
    """Σ log λ(tᵢ) − Σ_d ∫λ_d, over the window. Events at the same time do not excite each other.

    Args:
        sizes: what scales each event's kernel, in the input's order, such as exp(α·mark).

    >>> events = prepare([1.0, 2.0], (0, 2))
    >>> round(float(log_likelihood(Parameters(1.0, jnp.array([0.5]), jnp.array([1.0])), events)), 4)
    -2.1472
    """
    background, decays = jnp.atleast_1d(parameters.background), jnp.atleast_1d(parameters.decays)
    weights = jnp.reshape(parameters.weights, (len(background), len(background), len(decays)))
    sizes = jnp.asarray(sizes)[events.rows] if jnp.ndim(sizes) else sizes
    arrivals = jax.nn.one_hot(events.types, len(background)) * (sizes * events.real)[:, None]

    fading = jnp.exp(-events.gaps[:, None, None] * decays)
    earlier = linear_recurrence(fading, fading * jnp.roll(arrivals, 1, 0).at[:1].set(0)[..., None])
    excitation = jnp.sum(earlier[:, None] * (weights * decays), (2, 3))  # a matrix product's gradient loses digits
    rates = (background + excitation)[events.first_tied, events.types]

    in_window = -jnp.exp(-events.to_start[:, None] * decays) * jnp.expm1(-events.watched[:, None] * decays)
    offspring = jnp.sum(jnp.sum(arrivals[..., None] * in_window[:, None], 0) * weights)
    return jnp.sum(jnp.log(jnp.where(events.counted, rates, 1))) - background.sum() * events.duration - offspring
