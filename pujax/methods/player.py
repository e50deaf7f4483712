"""A linen module in training: calling it, and moving its weights with optax."""

import inspect
from collections.abc import Callable
from typing import Any, Self, TypeAlias

import flax.linen as nn
import jax
import optax
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from pujax.backend import bits
from pujax.nets.layers import quick_convolutions

Variables = dict[str, Any]
Rate: TypeAlias = ArrayLike | optax.Schedule
Optimizer = Callable[[Any], optax.GradientTransformation]  # from a learning rate, as `optax.adam` is


class Player(struct.PyTreeNode):
    """One network's weights and optimiser state. The net and the optimiser are code, so each call is given them.

    `create` starts one, and `minimize` takes a step. For a loss of several passes or several players, call `forward`
    under `jax.grad`, and then `descend`.
    """

    params: Any
    statistics: Variables  # every other collection, such as batch norm's averages
    opt_state: optax.OptState

    @property
    def variables(self) -> Variables:
        """What `Method.score` and `net.apply` take."""
        return {"params": self.params, **self.statistics}

    @classmethod
    def create(cls, key: Array, net: nn.Module, x: Array, optimizer: optax.GradientTransformation) -> Self:
        """New weights for rows shaped like `x`."""
        statistics = dict(net.init(bits.quick(key), x, **_mode(net, train=False)))
        params = statistics.pop("params")
        return cls(params, statistics, optimizer.init(params))

    def forward(self, net: nn.Module, params: Any, x: Array, key: Array) -> tuple[Array, Variables]:
        """Training-mode logits at `params`, and the statistics after the batch."""
        variables, mutable = {"params": params, **self.statistics}, list(self.statistics)
        with quick_convolutions():
            out, statistics = net.apply(variables, x, rngs=_streams(key), mutable=mutable, **_mode(net, train=True))
        return _one_per_row(out, x), dict(statistics)

    def descend(self, optimizer: optax.GradientTransformation, grads: Any, statistics: Variables) -> Self:
        """The player after one update by `grads`, with the `statistics` that `forward` gave."""
        updates, opt_state = optimizer.update(grads, self.opt_state, self.params)
        return type(self)(optax.apply_updates(self.params, updates), statistics, opt_state)

    def minimize(
        self,
        net: nn.Module,
        optimizer: optax.GradientTransformation,
        loss: Callable[[Array], Array],
        x: Array,
        key: Array,
    ) -> tuple[Self, Array]:
        """One step down a loss of the logits on `x`, and that loss."""

        def objective(params: Any) -> tuple[Array, Variables]:
            out, statistics = self.forward(net, params, x, key)
            return loss(out), statistics

        (value, statistics), grads = jax.value_and_grad(objective, has_aux=True)(self.params)
        return self.descend(optimizer, grads, statistics), value


def logits(net: nn.Module, variables: Variables, x: Array) -> Array:
    """A net's logits outside training: no dropout, and a row's result depends on no other row."""
    with quick_convolutions():
        return _one_per_row(net.apply(variables, x, rngs=_streams(jax.random.key(0)), **_mode(net, train=False)), x)


def with_decay(optimizer: Optimizer, rate: Rate, decay: ArrayLike) -> optax.GradientTransformation:
    """`optimizer` with coupled weight decay, which is added to the gradient before the optimiser sees it."""
    update = optax.chain(optimizer(1.0), optax.scale_by_schedule(rate)) if callable(rate) else optimizer(rate)
    return optax.chain(optax.add_decayed_weights(decay), update)


def _streams(key: Array) -> dict[str, Array]:
    """Flax serves a stream of any other name from "params"."""
    return {"dropout": bits.quick(key), "params": jax.random.fold_in(bits.quick(key), 1)}


def _mode(net: nn.Module, train: bool) -> dict[str, Any]:
    flags = {"train": train, "training": train, "deterministic": not train}
    accepted = inspect.signature(type(net).__call__).parameters
    return {name: value for name, value in flags.items() if name in accepted}


def _one_per_row(out: Any, x: Array) -> Array:
    if getattr(out, "shape", None) not in ((len(x),), (len(x), 1)):
        found = getattr(out, "shape", type(out).__name__)
        raise ValueError(f"net must return one logit a row, shaped (n,) or (n, 1); n={len(x)} gave {found}")
    return out.reshape(len(x))
