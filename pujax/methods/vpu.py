"""Variational PU learning (Chen, Liu, Wang, Zhao and Wu, NeurIPS 2020)."""

from functools import partial

import jax.numpy as jnp
from jax import Array
from jax.nn import log_sigmoid, logsumexp
from jax.typing import ArrayLike

from pujax.backend import bits
from pujax.backend.adam import adam
from pujax.backend.namespace import namespace
from pujax.data import Batches
from pujax.methods.base import Info, Players, RiskMethod, static
from pujax.methods.mixup import beta_weights, can_mix, mix, with_mixtures
from pujax.methods.player import Optimizer, Rate


class VPU(RiskMethod):
    """Descend log E[Φ] − E_P[log Φ] + λ·E[(log Φ̃ − log Φ(x̃))²], where Φ is the net's probability. It needs no prior.

    x̃ mixes a row of U with one of P, and Φ̃ mixes that row's Φ with 1. Rows that cannot be mixed go without this term.

    Attributes:
        lam: λ.
        concentration: the weights of the mixtures are Beta with both parameters this.
    """

    optimizer: Optimizer = static(partial(adam, b1=0.5, b2=0.99))
    learning_rate: Rate = 3e-4
    lam: ArrayLike = 0.3
    concentration: ArrayLike = 0.3

    def loss(self, pos: Array, unl: Array, labeled_share: ArrayLike) -> Array:
        """The variational loss. E is over the population, so P is put back into U."""
        weights = jnp.r_[
            jnp.full(pos.size, labeled_share / pos.size), jnp.full(unl.size, (1 - labeled_share) / unl.size)
        ]
        return logsumexp(log_sigmoid(jnp.r_[pos, unl]), b=weights) - log_sigmoid(pos).mean()

    def consistency(self, unl: Array, mixed: Array, weight: Array) -> Array:
        """`weight` is the part of each mixture that comes from P."""
        log_target = logsumexp(jnp.stack([jnp.zeros_like(unl), log_sigmoid(unl)]), 0, jnp.stack([weight, 1 - weight]))
        return jnp.mean((log_target - log_sigmoid(mixed)) ** 2)

    def step(self, key: Array, players: Players, batches: Batches) -> tuple[Players, Info]:
        if not can_mix(batches.example):
            return super().step(key, players, batches)
        batch_key, mix_key, net_key = bits.split(key, 3)
        x, m = batches.draw(batch_key), batches.size
        weight = beta_weights(mix_key, self.concentration, m)

        def loss(logits: Array) -> Array:
            pos, unl, mixed = jnp.split(logits, 3)
            return self.loss(pos, unl, batches.data.labeled_share) + self.lam * self.consistency(unl, mixed, weight)

        rows = with_mixtures(x, lambda flat: mix(flat[m:], flat[:m], weight))
        classifier, value = players["classifier"].minimize(self.net, self.classifier_update, loss, rows, net_key)
        return {"classifier": classifier}, {"classifier_loss": value}

    def threshold(self, pos: Array, unl: Array, labeled_share: ArrayLike) -> ArrayLike:
        """The loss fixes Φ only up to a factor, so the cut is where Φ is half of its largest value."""
        xp = namespace(pos, unl)
        return -xp.logaddexp(0, xp.log(2) - xp.maximum(pos.max(), unl.max()))
