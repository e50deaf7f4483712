"""Nets for the columns of a table."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from pujax.nets.dense import MLP, WIDE

_KNOT_RANGE = (-1.5, 2.7)  # in the arcsinh of standard deviations; real columns have the longer tail above


class TableNet(nn.Module):
    """An MLP for standardised tables. Ramps over the first `numbers` columns let it bend sharply, as trees do."""

    numbers: int
    hidden: tuple[int, ...] = (128, 128)
    ramps: int = 16

    @nn.compact
    def __call__(self, x: Array, train: bool = False) -> Array:
        x = x.reshape(len(x), -1)
        if self.numbers < WIDE:
            # The barrier stops XLA from working out each arcsinh again for every ramp.
            shrunk = jax.lax.optimization_barrier(jnp.arcsinh(x[:, : self.numbers]))
            past_knots = shrunk[..., None] - np.linspace(*_KNOT_RANGE, self.ramps, dtype=np.float32)
            ramps = jnp.clip(past_knots * self.ramps / (_KNOT_RANGE[1] - _KNOT_RANGE[0]), -0.5, 0.5)
            x = jnp.concatenate([x, ramps.reshape(len(x), -1)], 1)
        return MLP(self.hidden, dropout=0.3, input_dropout=0.1)(x, train)
