"""Learn a Poisson intensity from a stream of realisations, one PMD step for each."""

import jax
import jax.numpy as jnp

from pujax import pmd

points, weight = (jnp.arange(64) + 0.5) / 64, 1 / 64
truth = 30 * jnp.exp(-2 * points) + 5
event_keys, draw_keys = jax.random.split(jax.random.key(0), (2, 3000))
index, mask = jax.vmap(lambda key: pmd.thin(key, truth, weight, capacity=80))(event_keys)


def pseudo_gradient(x, item):
    key, events, mask = item
    return pmd.poisson_gradient(key, x, events, mask=mask, kernel=pmd.sobolev(), points=points, weights=weight)


rate, _ = pmd.descend(jnp.ones(64), pseudo_gradient, lambda k: 3 / (k + 150), (draw_keys, points[index], mask))
error = jnp.abs(rate / truth - 1).mean()
print(f"mean relative error after 3,000 realisations: {error:.1%}")
assert error < 0.05
