"""Learn a probability density. The simplex mirror keeps it positive and its integral at 1."""

import jax
import jax.numpy as jnp

from pujax import pmd

points, weight = (jnp.arange(200) + 0.5) / 200, 1 / 200
sample = jax.random.beta(jax.random.key(0), 2.0, 5.0, (5000,))
kernel = pmd.gaussian(0.08)
observed = pmd.embed(kernel, sample, jnp.ones(len(sample)), 1 / len(sample), at=points)


def pseudo_gradient(x, _):
    return pmd.embed(kernel, points, x, weight) - observed


density, _ = pmd.descend(jnp.ones(200), pseudo_gradient, 2.0, 300, mirror=pmd.simplex(weight))
distance = jnp.abs(density - jax.scipy.stats.beta.pdf(points, 2, 5)).mean() / 2
print(f"integral {density.mean():.4f}, total variation from the truth {distance:.3f}")
assert distance < 0.03
