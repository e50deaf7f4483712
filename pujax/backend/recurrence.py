"""The linear recurrence xᵢ = aᵢ·xᵢ₋₁ + bᵢ, from x = 0, along the first axis."""

import jax
import jax.numpy as jnp
from jax import Array


def linear_recurrence(a: Array, b: Array) -> Array:
    """Every xᵢ. `a` is broadcast against `b`. A CPU goes step by step, and an accelerator takes log₂ n rounds."""
    return jax.lax.platform_dependent(a, b, cpu=sequential, default=parallel)


def sequential(a: Array, b: Array) -> Array:
    def step(x: Array, item: tuple[Array, Array]) -> tuple[Array, Array]:
        x = item[0] * x + item[1]
        return x, x

    return jax.lax.scan(step, jnp.zeros(b.shape[1:], b.dtype), (a, b))[1]


def parallel(a: Array, b: Array) -> Array:
    def compose(first: tuple[Array, Array], second: tuple[Array, Array]) -> tuple[Array, Array]:
        return second[0] * first[0], second[0] * first[1] + second[1]

    return jax.lax.associative_scan(compose, (a, b))[1]
