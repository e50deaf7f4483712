"""The reference that PU learning must beat."""

from jax import Array
from jax.nn import softplus
from jax.typing import ArrayLike

from pujax.methods.base import RiskMethod


class Naive(RiskMethod):
    """Treat unlabelled as negative: logistic loss, with P and U weighing the same."""

    def loss(self, pos: Array, unl: Array, labeled_share: ArrayLike) -> Array:
        return softplus(-pos).mean() + softplus(unl).mean()
