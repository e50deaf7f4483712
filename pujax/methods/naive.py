"""The references: what PU learning must beat, and what it cannot."""

from jax import Array
from jax.nn import softplus
from jax.typing import ArrayLike

from pujax.methods.base import RiskMethod
from pujax.prior import population_mean


class Naive(RiskMethod):
    """Treat unlabelled as negative: the logistic loss, with P and U weighing the same."""

    def loss(self, pos: Array, unl: Array, labeled_share: ArrayLike) -> Array:
        return softplus(-pos).mean() + softplus(unl).mean()


class Supervised(RiskMethod):
    """The ordinary classifier. Given every positive as P and every negative as U, it is the ceiling."""

    def loss(self, pos: Array, unl: Array, labeled_share: ArrayLike) -> Array:
        return population_mean(softplus(-pos).mean(), softplus(unl).mean(), labeled_share)
