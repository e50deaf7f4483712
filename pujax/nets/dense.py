"""Nets for flat rows."""

import math

import flax.linen as nn
from jax import Array

from pujax import checks
from pujax.backend.bits import random_words
from pujax.backend.sparse import SparseRows
from pujax.nets.layers import Dense, Dropout

WIDE = 50  # features; past this many, rows are taken to repeat themselves as pixels do


class MLP(nn.Module):
    """A multilayer perceptron. Rows of any shape are flattened. Sparse rows skip `input_dropout` and `input_noise`.

    `input_noise` is the standard deviation of noise that is added to each feature in training.
    """

    hidden: tuple[int, ...] = (512, 256)
    batch_norm: bool = False
    dropout: float = 0.0
    input_dropout: float = 0.0
    activation: str = "relu"
    input_noise: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "hidden", tuple(self.hidden))  # a list would not hash under jit
        if any(width < 1 for width in self.hidden):
            raise ValueError(f"hidden must hold positive widths, not {self.hidden}")
        for name in ("dropout", "input_dropout"):
            if not 0 <= getattr(self, name) < 1:
                raise ValueError(f"{name} must be in [0, 1), not {getattr(self, name)}")
        checks.choice("activation", self.activation, ("relu", "leaky_relu", "gelu", "silu", "elu", "tanh"))
        super().__post_init__()

    @nn.compact
    def __call__(self, x: Array, train: bool = False) -> Array:
        if not isinstance(x, SparseRows):
            x = Dropout(self.input_dropout)(x.reshape(len(x), -1), train)
            if train and self.input_noise:
                x += (
                    self.input_noise * math.sqrt(12) * (random_words(self.make_rng("dropout"), x.shape) / 2.0**32 - 0.5)
                )
        for width in self.hidden:
            x = Dense(width, use_bias=not self.batch_norm)(x)
            if self.batch_norm:
                x = nn.BatchNorm(use_running_average=not train, momentum=0.9)(x)
            x = Dropout(self.dropout)(getattr(nn, self.activation)(x), train)
        return Dense(1)(x)[:, 0]


class AutoMLP(nn.Module):
    """The default net: the paper's MLP for wide rows, a small one for a few columns, and linear if sparse.

    Input dropout suits the first, whose features repeat each other. It would blind the second.
    """

    @nn.compact
    def __call__(self, x: Array, train: bool = False) -> Array:
        if isinstance(x, SparseRows):
            return MLP(())(x, train)
        return (MLP(input_dropout=0.3) if x[0].size >= WIDE else MLP((128, 128)))(x, train)
