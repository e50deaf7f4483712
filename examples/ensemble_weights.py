"""Weigh three experts: once for all inputs, and then as functions of the input."""

import jax
import jax.numpy as jnp

from pujax import pmd

t = jnp.linspace(0, 1, 300)
target = jnp.sin(6 * t) + 0.05 * jax.random.normal(jax.random.key(0), t.shape)
experts = jnp.stack([jnp.sin(6 * t) + 2 * t**3, jnp.sin(6 * t) + 2 * (1 - t) ** 3, jnp.zeros_like(t)], 1)


def loss(weights):
    return jnp.mean(((weights * experts).sum(1) - target) ** 2)


def smoothed_gradient(weights, _):
    return pmd.embed(pmd.gaussian(0.1), t, jax.grad(loss)(weights), 1.0)


fixed, _ = pmd.descend(jnp.ones(3) / 3, lambda weights, _: jax.grad(loss)(weights), 0.5, 300, mirror=pmd.simplex())
varying, _ = pmd.descend(jnp.ones((300, 3)) / 3, smoothed_gradient, 2.0, 300, mirror=pmd.simplex())
print(f"fixed weights {fixed.round(2)}: squared error {loss(fixed):.3f}")
print(f"weights that vary with the input: squared error {loss(varying):.3f}")
assert loss(varying) < loss(fixed) / 4
