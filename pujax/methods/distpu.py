"""PU learning from the distribution of the labels (Zhao, Xu, Jiang, Wen and Huang, CVPR 2022)."""

import jax.numpy as jnp
from jax import Array
from jax.lax import stop_gradient
from jax.nn import sigmoid
from jax.typing import ArrayLike
from optax import sigmoid_binary_cross_entropy as cross_entropy

from pujax.backend import bits
from pujax.data import Batches
from pujax.methods.base import Info, Players, PriorMethod, RiskMethod
from pujax.methods.mixup import beta_weights, can_mix, mix, with_mixtures
from pujax.methods.player import Rate
from pujax.prior import population_mean


class DistPU(PriorMethod, RiskMethod):
    """Descend 2π·|E_P[s] − 1| + |E[s] − π| + μ·E_U[H(s)], where s is the net's probability and H its entropy.

    After `warmup_epochs` it also learns mixtures of two rows: their cross-entropy with the mixture of their labels (1
    on P, and s on U), and their entropy. Rows that cannot be mixed go without these terms.

    Attributes:
        entropy_weight, mixup_weight, mixed_entropy_weight: the paper's μ, ν and γ.
        concentration: the weights of the mixtures are Beta with both parameters this.
    """

    learning_rate: Rate = 3e-4
    weight_decay: ArrayLike = 1e-3
    entropy_weight: ArrayLike = 4e-3
    mixup_weight: ArrayLike = 1.0
    mixed_entropy_weight: ArrayLike = 0.04
    concentration: ArrayLike = 6.0
    warmup_epochs: ArrayLike = 5

    def loss(self, pos: Array, unl: Array, labeled_share: ArrayLike) -> Array:
        on_pos = sigmoid(pos).mean()
        misfit = jnp.abs(population_mean(on_pos, sigmoid(unl).mean(), labeled_share) - self.pi)
        return 2 * self.pi * (1 - on_pos) + misfit + self.entropy_weight * _entropy(unl)

    def mixup_loss(self, mixed: Array, targets: Array) -> Array:
        return self.mixup_weight * cross_entropy(mixed, targets).mean() + self.mixed_entropy_weight * _entropy(mixed)

    def init(self, key: Array, batches: Batches) -> Players:
        return super().init(key, batches) | {"epochs": jnp.float32(0)}

    def step(self, key: Array, players: Players, batches: Batches) -> tuple[Players, Info]:
        if not can_mix(batches.example):
            return super().step(key, players, batches)
        batch_key, mix_key, net_key = bits.split(key, 3)
        x, m = batches.draw(batch_key), batches.size
        weight, warm = beta_weights(mix_key, self.concentration, m), players["epochs"] >= self.warmup_epochs

        def mixed(values: Array) -> Array:
            """Each row of U with the row before it, which for the first is one of P."""
            return mix(values[m:], values[m - 1 : -1], weight)

        def loss(logits: Array) -> Array:
            pos, unl, on_mixed = jnp.split(logits, 3)
            targets = mixed(jnp.r_[jnp.ones_like(pos), stop_gradient(sigmoid(unl))])
            return self.loss(pos, unl, batches.data.labeled_share) + warm * self.mixup_loss(on_mixed, targets)

        rows = with_mixtures(x, mixed)
        classifier, value = players["classifier"].minimize(self.net, self.classifier_update, loss, rows, net_key)
        return players | {"classifier": classifier}, {"classifier_loss": value}

    def end_epoch(self, players: Players) -> Players:
        return players | {"epochs": players["epochs"] + 1}


def _entropy(logits: Array) -> Array:
    return cross_entropy(logits, sigmoid(logits)).mean()
