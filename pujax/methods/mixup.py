"""Mixtures of two rows (Zhang et al., "mixup: Beyond Empirical Risk Minimization", ICLR 2018)."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from pujax.backend import bits


def mix(first: Array, second: Array, weight: ArrayLike) -> Array:
    """(1 − w)·first + w·second, with a weight for each row."""
    return first + jnp.reshape(weight, (-1, *[1] * (first.ndim - 1))) * (second - first)


def with_mixtures(rows: Array, mixtures: Callable[[Array], Array]) -> Array:
    """`rows`, followed by `mixtures(rows)`. It is worked out on flat rows, which is far quicker on a CPU."""
    flat = rows.reshape(len(rows), -1)
    return jnp.concatenate([flat, mixtures(flat)]).reshape(-1, *rows.shape[1:])


def beta_weights(key: Array, concentration: ArrayLike, count: int) -> Array:
    """Draws from Beta(a, a), as (1 + t/√(2a + t²))/2 for Student's t on 2a degrees of freedom, by the polar method.

    `jax.random.beta` rejects in a loop of unknown length, for which an accelerator's host must wait on every step.
    """
    radial, turn = jax.random.uniform(bits.quick(key), (2, count), jnp.float32)
    tangent = jnp.sqrt(jnp.expm1(-jnp.log1p(-radial) / concentration)) * jnp.cos(2 * jnp.pi * turn)
    return (1 + jnp.sin(jnp.arctan(tangent))) / 2


def can_mix(rows: Any) -> bool:
    """Token numbers and sparse rows cannot be mixed."""
    return isinstance(rows, Array) and bool(jnp.issubdtype(rows.dtype, jnp.floating))
