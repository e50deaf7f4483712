"""The PAN paper's direct adaptation of a GAN (its Eq. 2)."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.nn import log_sigmoid
from jax.typing import ArrayLike

from pujax.backend import bits
from pujax.data import Batches
from pujax.methods.base import Info, Method, Players
from pujax.methods.player import Player, Rate


class AGAN(Method):
    """C picks rows of U at random by its own probabilities, and D tells those rows from P.

    C follows the policy gradient. For the first `pretrain_epochs`, D sees all of U and C stands still.
    """

    learning_rate: Rate = 1e-4
    pretrain_epochs: ArrayLike = 3

    def init(self, key: Array, batches: Batches) -> Players:
        d, c = (Player.create(k, self.net, batches.example, self.classifier_update) for k in bits.split(key))
        return {"discriminator": d, "classifier": c, "epochs": jnp.float32(0)}

    def step(self, key: Array, players: Players, batches: Batches) -> tuple[Players, Info]:
        batch_key, pick_key, d_key, c_key = bits.split(key, 4)
        x = batches.draw(batch_key)
        d, c = players["discriminator"], players["classifier"]
        playing = players["epochs"] >= self.pretrain_epochs

        def losses(d_params: Array, c_params: Array) -> tuple[Array, tuple]:
            d_logits, d_statistics = d.forward(self.net, d_params, x, d_key)
            c_unl, c_statistics = c.forward(self.net, c_params, x[batches.size :], c_key)
            d_pos, d_unl = jnp.split(d_logits, 2)
            picked = jax.random.bernoulli(pick_key, jax.nn.sigmoid(c_unl)) | ~playing
            d_loss = -log_sigmoid(d_pos).mean() - (picked * log_sigmoid(-d_unl)).sum() / jnp.maximum(picked.sum(), 1)
            reward = jax.lax.stop_gradient(-log_sigmoid(-d_unl))
            # Without the baseline every reward is positive, and C learns to pick everything.
            c_loss = -(playing * picked * (reward - reward.mean()) * log_sigmoid(c_unl)).mean()
            info = {"discriminator_loss": d_loss, "classifier_loss": c_loss}
            return d_loss + c_loss, (info, d_statistics, c_statistics)

        (d_grads, c_grads), (info, d_statistics, c_statistics) = jax.grad(losses, (0, 1), True)(d.params, c.params)
        return players | {
            "discriminator": d.descend(self.classifier_update, d_grads, d_statistics),
            "classifier": c.descend(self.classifier_update, c_grads, c_statistics),
        }, info

    def end_epoch(self, players: Players) -> Players:
        return players | {"epochs": players["epochs"] + 1}
