"""The class prior, estimated from held-out scores of positive and unlabelled rows."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


def bbe(pos: Array, unl: Array) -> Array:
    """The share of positives among the unlabelled rows, by best bin estimation (Garg et al., 2021).

    The scores must come from rows that the scorer did not train on. Where no range of scores is purely
    positive, the result is an upper bound.
    """
    cuts = jnp.sort(pos)
    share_pos = 1 - jnp.searchsorted(cuts, cuts) / pos.size
    # Counting by cut spares a sort of the far larger unlabelled set.
    passed = jnp.bincount(jnp.searchsorted(cuts, unl, side="right"), length=pos.size + 1)
    share_unl = jnp.cumsum(passed[:0:-1])[::-1] / unl.size
    slack = 1.01 * jnp.sqrt(jnp.log(40.0) / 2) * (unl.size**-0.5 + pos.size**-0.5)
    best = jnp.argmin((share_unl + slack) / share_pos)
    return jnp.minimum(share_unl[best] / share_pos[best], 1.0)


def population_mean(pos: ArrayLike, unl: ArrayLike, labeled_share: ArrayLike) -> Array:
    """A mean over the population from the means over P and U.

    `labeled_share` is the share of the population that was taken out of U to make P: zero under
    case-control sampling. With `pos=1` this turns U's share of positives into the prior.
    """
    return jnp.multiply(labeled_share, pos) + jnp.subtract(1, labeled_share) * unl


def cut_at_share(pos: Array, unl: Array, share: ArrayLike, labeled_share: ArrayLike) -> Array:
    """The score that `share` of the population exceeds."""
    cuts = jnp.sort(unl)
    pos_above, unl_above = (1 - jnp.searchsorted(jnp.sort(x), cuts, side="right") / x.size for x in (pos, unl))
    return cuts[jnp.argmin(jnp.abs(population_mean(pos_above, unl_above, labeled_share) - share))]


def unlabeled_share(prior: ArrayLike, labeled_share: ArrayLike) -> Array:
    """U's share of positives, from the population's."""
    return jnp.clip(jnp.subtract(prior, labeled_share) / jnp.subtract(1, labeled_share), 1e-4, 1 - 1e-4)
