"""Unbiased PU risk (du Plessis, Niu and Sugiyama, ICML 2015)."""

from collections.abc import Callable
from typing import Literal

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from pujax import checks
from pujax.methods.base import PriorMethod, RiskMethod, static
from pujax.methods.player import Rate
from pujax.prior import population_mean

Surrogate = Literal["sigmoid", "double_hinge", "logistic"]
SURROGATES: dict[str, Callable[[Array], Array]] = {
    "sigmoid": lambda margin: jax.nn.sigmoid(-margin),
    "double_hinge": lambda margin: jnp.maximum(-margin, jax.nn.relu((1 - margin) / 2)),
    "logistic": lambda margin: jax.nn.softplus(-margin),
}


class UPU(PriorMethod, RiskMethod):
    """The supervised risk, with the negatives' part rewritten as the population's less the positives'.

    A flexible net can drive that part below zero, and then overfits.
    """

    learning_rate: Rate = 1e-4
    weight_decay: ArrayLike = 1e-3
    surrogate: Surrogate = static("sigmoid")

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.choice("surrogate", self.surrogate, SURROGATES)

    def risks(self, pos: Array, unl: Array, labeled_share: ArrayLike) -> tuple[Array, Array]:
        """R⁺ and R⁻: the positives' and the negatives' parts of the risk."""
        loss = SURROGATES[self.surrogate]
        population = population_mean(loss(-pos).mean(), loss(-unl).mean(), labeled_share)
        return self.pi * loss(pos).mean(), population - self.pi * loss(-pos).mean()

    def loss(self, pos: Array, unl: Array, labeled_share: ArrayLike) -> Array:
        return jnp.add(*self.risks(pos, unl, labeled_share))
