"""Labelling bias estimation (Gong, Wang, Liu, Han, You, Yang and Tao, IEEE TPAMI 2022)."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.lax import stop_gradient
from jax.nn import log_sigmoid, sigmoid
from jax.typing import ArrayLike

from pujax.backend import bits
from pujax.data import Batches
from pujax.methods.base import Info, Method, Players, static
from pujax.methods.player import Player, with_decay
from pujax.nets import MLP


class LBE(Method):
    """P(labelled | x) = h(x)·η(x), fitted by expectation-maximisation, with one gradient step for each expectation.

    h, the classifier, is the chance of being positive. η, the propensity, is a positive's chance of being labelled.
    The data fix only their product, so the split rests on the two nets: η is simple, and held near a constant.

    Attributes:
        propensity: η's net. Left out, it is linear, or for token numbers the classifier's.
        propensity_weight_decay: on η's weights but not its biases, so that it draws η towards a constant.
    """

    weight_decay: ArrayLike = 1e-3
    propensity: nn.Module | None = static(None)
    propensity_weight_decay: ArrayLike = 10.0

    def loss(self, h: Array, eta: Array, labeled_fraction: Array) -> Array:
        """Minus the expected log-likelihood of a row, from both nets' logits on m rows of P and then m of U."""
        (h_pos, h_unl), (eta_pos, eta_unl) = jnp.split(h, 2), jnp.split(eta, 2)
        hidden = stop_gradient(sigmoid(h_unl + log_sigmoid(-eta_unl)))  # h·(1 − η)/(1 − h·η)
        on_pos = log_sigmoid(h_pos) + log_sigmoid(eta_pos)
        on_unl = hidden * (log_sigmoid(h_unl) + log_sigmoid(-eta_unl)) + (1 - hidden) * log_sigmoid(-h_unl)
        return -labeled_fraction * on_pos.mean() - (1 - labeled_fraction) * on_unl.mean()

    def init(self, key: Array, batches: Batches) -> Players:
        (h_key, eta_key), x, data = bits.split(key), batches.example, batches.data
        return {
            "classifier": Player.create(h_key, self.net, x, self.classifier_update),
            "propensity": Player.create(eta_key, self._propensity_net(x), x, self._propensity_update),
            "labeled_fraction": jnp.float32(data.positive.count / (data.positive.count + data.unlabeled.count)),
        }

    def step(self, key: Array, players: Players, batches: Batches) -> tuple[Players, Info]:
        batch_key, h_key, eta_key = bits.split(key, 3)
        x, h, eta = batches.draw(batch_key), players["classifier"], players["propensity"]
        fraction = players["labeled_fraction"]

        def loss(h_params: Any, eta_params: Any) -> tuple[Array, Any]:
            h_logits, h_statistics = h.forward(self.net, h_params, x, h_key)
            eta_logits, eta_statistics = eta.forward(self._propensity_net(x), eta_params, x, eta_key)
            # η starts where half of U would be positive.
            eta_logits += jnp.log(2 * fraction / (1 - fraction))
            return self.loss(h_logits, eta_logits, fraction) / fraction, (h_statistics, eta_statistics)

        (value, statistics), grads = jax.value_and_grad(loss, (0, 1), has_aux=True)(h.params, eta.params)
        return players | {
            "classifier": h.descend(self.classifier_update, grads[0], statistics[0]),
            "propensity": eta.descend(self._propensity_update, grads[1], statistics[1]),
        }, {"classifier_loss": value}

    def _propensity_net(self, x: Any) -> nn.Module:
        tokens = isinstance(x, Array) and jnp.issubdtype(x.dtype, jnp.integer)
        return self.propensity or (self.net if tokens else MLP(()))

    @property
    def _propensity_update(self) -> optax.GradientTransformation:
        def kernels(params: Any) -> Any:
            return jax.tree.map(lambda leaf: leaf.ndim > 1, params)

        decay = optax.add_decayed_weights(self.propensity_weight_decay, kernels)
        return optax.chain(decay, with_decay(self.optimizer, self.learning_rate, 0.0))
