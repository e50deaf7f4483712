"""Positive-margin PU learning (Gong et al., IJCAI 2018), reconstructed from its abstract alone."""

import jax.numpy as jnp
from jax import Array
from jax.nn import relu
from jax.typing import ArrayLike

from pujax.backend import bits
from pujax.data import Batches
from pujax.methods.base import Info, Method, Players
from pujax.methods.player import Player, Rate


class PMPU(Method):
    """Self-training on the hinge loss, a round each epoch. A reconstruction, not a reproduction.

    The first rounds set P against all of U. In each later one, the classifier of the round before labels U:
    positive beyond the `margin_quantile` of its scores on P, negative below zero, and left out between.
    `net=MLP(())` makes it a linear SVM.
    """

    learning_rate: Rate = 3e-4
    weight_decay: ArrayLike = 1e-3
    margin_quantile: ArrayLike = 0.25
    warmup_epochs: ArrayLike = 3

    def init(self, key: Array, batches: Batches) -> Players:
        classifier = Player.create(key, self.net, batches.example, self.classifier_update)
        return {"classifier": classifier, "teacher": classifier.variables, "epochs": jnp.float32(0)}

    def labels(self, pos: Array, unl: Array) -> tuple[Array, Array]:
        """Which unlabelled rows count as positive and which as negative, from the teacher's scores."""
        return (unl >= jnp.quantile(pos, self.margin_quantile)) & (unl > 0), unl <= 0

    def step(self, key: Array, players: Players, batches: Batches) -> tuple[Players, Info]:
        batch_key, net_key = bits.split(key)
        x = batches.draw(batch_key)
        warm = players["epochs"] >= self.warmup_epochs
        positive, negative = self.labels(*jnp.split(self.score(players["teacher"], x), 2))
        positive, negative = positive & warm, negative | ~warm

        def loss(logits: Array) -> Array:
            pos, unl = jnp.split(logits, 2)
            on_positives = (relu(1 - pos).sum() + (positive * relu(1 - unl)).sum()) / (pos.size + positive.sum())
            return on_positives + (negative * relu(1 + unl)).sum() / jnp.maximum(negative.sum(), 1)

        classifier, value = players["classifier"].minimize(self.net, self.classifier_update, loss, x, net_key)
        return players | {"classifier": classifier}, {"classifier_loss": value}

    def end_epoch(self, players: Players) -> Players:
        return players | {"teacher": players["classifier"].variables, "epochs": players["epochs"] + 1}
