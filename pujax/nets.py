"""Networks that map a batch of rows to one logit each.

Any linen module of that shape can stand in for them. If its `__call__` has a `train`, `training` or
`deterministic` argument, it is told whether it is training.
"""

from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array


class Dropout(nn.Module):
    """Dropout whose mask hashes a counter, because a threefry draw for each unit outweighs a small layer."""

    rate: float

    @nn.compact
    def __call__(self, x: Array, train: bool) -> Array:
        if not train or self.rate == 0:
            return x
        offset = jax.random.key_data(self.make_rng("dropout"))[-1]
        bits = jnp.arange(x.size, dtype=jnp.uint32).reshape(x.shape) + offset
        for shift, odd in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):  # MurmurHash3's mixing constants
            bits = (bits ^ (bits >> shift)) * jnp.uint32(odd)
        return jnp.where(bits >= jnp.uint32(self.rate * 2**32), x / (1 - self.rate), 0)


class MLP(nn.Module):
    """A multilayer perceptron. Rows of any shape are flattened."""

    hidden: tuple[int, ...] = (512, 256)
    batch_norm: bool = False
    dropout: float = 0.0
    input_dropout: float = 0.0
    activation: Callable[[Array], Array] = nn.relu

    def __post_init__(self) -> None:
        object.__setattr__(self, "hidden", tuple(self.hidden))  # a list would not hash under jit
        if any(width < 1 for width in self.hidden):
            raise ValueError(f"hidden must hold positive widths, not {self.hidden}")
        for name in ("dropout", "input_dropout"):
            if not 0 <= getattr(self, name) < 1:
                raise ValueError(f"{name} must be in [0, 1), not {getattr(self, name)}")
        super().__post_init__()

    @nn.compact
    def __call__(self, x: Array, train: bool = False) -> Array:
        x = Dropout(self.input_dropout)(x.reshape(len(x), -1), train)
        for width in self.hidden:
            x = nn.Dense(width, use_bias=not self.batch_norm)(x)
            if self.batch_norm:
                x = nn.BatchNorm(use_running_average=not train, momentum=0.9)(x)
            x = Dropout(self.dropout)(self.activation(x), train)
        return nn.Dense(1)(x)[:, 0]


class AutoMLP(nn.Module):
    """The default net: the paper's MLP for wide rows, and a small one for a few columns.

    Input dropout suits the first, whose features repeat each other. It would blind the second.
    """

    @nn.compact
    def __call__(self, x: Array, train: bool = False) -> Array:
        return (MLP(input_dropout=0.3) if x[0].size >= 50 else MLP((128, 128)))(x, train)
