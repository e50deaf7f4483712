"""The default method for each kind of input."""

import math
from functools import partial
from typing import Any

import flax.linen as nn
import optax
import scipy.sparse

from pujax.features import ArrayEncoder, Encoder, TableEncoder
from pujax.methods import Bounded, Method, Tandem
from pujax.nets import MLP, WIDE, TableNet

# Adam gives a rare word as long a step as a common one, and so learns each labelled text by heart.
_MOMENTUM = partial(optax.sgd, momentum=0.9)


def default_method(encoder: Encoder, rows: Any, net: nn.Module | None) -> Method:
    """From the encoder and some rows that it encoded."""
    width = math.prod(rows.shape[1:])
    if scipy.sparse.issparse(rows) and net is None:
        return Bounded(net=MLP(()), optimizer=_MOMENTUM, learning_rate=1.0, weight_decay=1e-4)
    if isinstance(encoder, ArrayEncoder) and encoder.gain is not None and width >= WIDE:
        return Tandem(net=net or MLP((256, 128), input_dropout=0.4), horizon=0.2)
    numbers = len(encoder.numbers) if isinstance(encoder, TableEncoder) else width
    return Bounded(net=net or TableNet(numbers), learning_rate=2e-3, weight_decay=2e-3)
