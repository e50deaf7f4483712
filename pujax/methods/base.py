"""What every PU method provides."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import flax.linen as nn
import optax
from flax import struct
from jax import Array
from jax.tree_util import Partial
from jax.typing import ArrayLike

from pujax.backend import bits
from pujax.backend.adam import adam
from pujax.backend.precision import Precision
from pujax.data import Batches
from pujax.methods.player import Optimizer, Player, Rate, Variables, logits, with_decay
from pujax.nets import AutoMLP

Players = dict[str, Any]  # a method's state; its `Player` under "classifier" is what training returns
Info = dict[str, Array]  # scalars from one step, averaged into the history
Augment = Callable[[Array, Array], Array]  # from a key and a batch of rows to those rows, changed at random


def static(default: Any) -> Any:
    """A field that shapes the compiled program, so it must hash and cannot be swept."""
    return struct.field(pytree_node=False, default=default)


class Method(struct.PyTreeNode):
    """A way to train a classifier. Numeric fields are leaves, so a sweep over them is one `vmap`.

    Attributes:
        learning_rate: a number, or an optax schedule of the step.
        weight_decay: this multiple of the weights is added to their gradient.
        augment: `augment(key, batch)` changes every batch that a step draws. Rows are scored unchanged.
        horizon: if given, the result is a running average of the classifier over about this last fraction of its steps.
        precision: of the products in training. Weights stay float32.
    """

    needs_prior: ClassVar[bool] = False
    # If so, `pujax.fit` cross-fits and calibrates it unasked, and tells it the prior as it estimates it.
    follows_estimate: ClassVar[bool] = False

    net: nn.Module = static(AutoMLP())
    optimizer: Optimizer = static(adam)
    learning_rate: Rate = 1e-3
    weight_decay: ArrayLike = 0.0
    horizon: ArrayLike | None = None
    precision: Precision = static("default")
    augment: Augment | None = static(None)

    def __post_init__(self) -> None:
        if callable(self.learning_rate) and not isinstance(self.learning_rate, Partial):
            # A function cannot be a leaf. `Partial` is a pytree that keeps it static.
            object.__setattr__(self, "learning_rate", Partial(self.learning_rate))
        if self.augment is not None and not callable(self.augment):
            raise ValueError(f"augment must be a function of (key, batch), not {self.augment!r}")

    def init(self, key: Array, batches: Batches) -> Players:
        """The state before training."""
        raise NotImplementedError

    def step(self, key: Array, players: Players, batches: Batches) -> tuple[Players, Info]:
        """One update, on whatever it draws from `batches`."""
        raise NotImplementedError

    def score(self, variables: Variables, x: Array) -> Array:
        """The classifier's logits: above zero means positive."""
        return logits(self.net, variables, x)

    def end_epoch(self, players: Players) -> Players:
        """What changes between epochs, such as the stage of training."""
        return players

    def threshold(self, pos: Array, unl: Array, labeled_share: ArrayLike) -> ArrayLike:
        """What to take off the logits, given those of the held-out rows after an epoch."""
        return 0.0

    def with_prior(self, prior: ArrayLike | None) -> Self:
        """This method, told the prior if it has a use for one."""
        return self

    @property
    def own_prior(self) -> Any:
        """The prior that this method was given, if any."""
        return None

    @property
    def uses_neighbours(self) -> bool:
        """Whether its steps draw borrowed rows, for which the data needs `neighbours`."""
        return False

    @property
    def selection_prior(self) -> ArrayLike:
        """The prior at which epochs are compared. ½ compares their balanced accuracy."""
        return 0.5

    @property
    def classifier_update(self) -> optax.GradientTransformation:
        return with_decay(self.optimizer, self.learning_rate, self.weight_decay)


class PriorMethod(Method):
    """A method that needs the population's share of positives. `pujax.fit` fills it in if it is None."""

    needs_prior: ClassVar[bool] = True
    prior: ArrayLike | None = None

    def with_prior(self, prior: ArrayLike | None) -> Self:
        return self.replace(prior=prior)

    @property
    def own_prior(self) -> Any:
        return self.prior

    @property
    def selection_prior(self) -> ArrayLike:
        return self.pi

    @property
    def pi(self) -> Any:
        if self.prior is None:
            raise ValueError(f"{type(self).__name__} needs a prior: give it one, or let pujax.fit estimate it")
        return self.prior


class RiskMethod(Method):
    """A method with one network, which descends a loss of its logits on a batch of P and a batch of U."""

    def loss(self, pos: Array, unl: Array, labeled_share: ArrayLike) -> Array:
        raise NotImplementedError

    def init(self, key: Array, batches: Batches) -> Players:
        return {"classifier": Player.create(key, self.net, batches.example, self.classifier_update)}

    def step(self, key: Array, players: Players, batches: Batches) -> tuple[Players, Info]:
        batch_key, net_key = bits.split(key)
        x = batches.draw(batch_key)

        def loss(logits: Array) -> Array:
            return self.loss(logits[: batches.size], logits[batches.size :], batches.data.labeled_share)

        classifier, value = players["classifier"].minimize(self.net, self.classifier_update, loss, x, net_key)
        return players | {"classifier": classifier}, {"classifier_loss": value}
