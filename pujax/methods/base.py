"""What every PU method provides."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from pujax.data import Batches
from pujax.methods.player import Optimizer, Player, Variables, logits, with_decay
from pujax.nets import AutoMLP

Players = dict[str, Any]  # a method's state; its `Player` under "classifier" is what training returns
Info = dict[str, Array]  # scalars from one step, averaged into the history


def static(default: Any) -> Any:
    """A field that shapes the compiled program, so it must hash and cannot be swept."""
    return struct.field(pytree_node=False, default=default)


class Method(struct.PyTreeNode):
    """A way to train a classifier. Numeric fields are leaves, so a sweep over them is one `vmap`."""

    net: nn.Module = static(AutoMLP())
    optimizer: Optimizer = static(optax.adam)
    learning_rate: ArrayLike = 1e-3
    weight_decay: ArrayLike = 0.0

    def init(self, key: Array, x: Array) -> Players:
        """The state before training, from an example batch."""
        raise NotImplementedError

    def step(self, key: Array, players: Players, batches: Batches) -> tuple[Players, Info]:
        """One update, on whatever it draws from `batches`."""
        raise NotImplementedError

    def score(self, variables: Variables, x: Array) -> Array:
        """The classifier's logits: above zero means positive."""
        return logits(self.net, variables, x)

    @property
    def classifier_update(self) -> optax.GradientTransformation:
        return with_decay(self.optimizer, self.learning_rate, self.weight_decay)


class RiskMethod(Method):
    """A method with one network, which descends a loss of its logits on a batch of P and a batch of U."""

    def loss(self, pos: Array, unl: Array, labeled_share: ArrayLike) -> Array:
        raise NotImplementedError

    def init(self, key: Array, x: Array) -> Players:
        return {"classifier": Player.create(key, self.net, x, self.classifier_update)}

    def step(self, key: Array, players: Players, batches: Batches) -> tuple[Players, Info]:
        pos_key, unl_key, net_key = jax.random.split(key, 3)
        x = jnp.concatenate([batches.positive(pos_key), batches.unlabeled(unl_key)])

        def loss(logits: Array) -> Array:
            return self.loss(logits[: batches.size], logits[batches.size :], batches.data.labeled_share)

        classifier, value = players["classifier"].minimize(self.net, self.classifier_update, loss, x, net_key)
        return players | {"classifier": classifier}, {"classifier_loss": value}
