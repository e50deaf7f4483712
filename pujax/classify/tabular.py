"""The default learners for the columns of a table."""

import numpy as np

from pujax.classify.learners import Learner
from pujax.features import Encoder, Source
from pujax.methods import Bounded, Method
from pujax.nets import WIDE, TableNet

_RAMPS, _RAMPS_IN_ALL = 16, 256  # for each number, and for all: a step's cost grows with the second


def for_columns(source: Source, encoder: Encoder) -> Method:
    decay = min(0.8 / source.positive.shape[0], 0.03)
    ramps = min(_RAMPS, _RAMPS_IN_ALL // int(np.clip(encoder.n_numbers, 1, WIDE)))
    net = source.net or TableNet(encoder.n_numbers, ramps=ramps)
    return Bounded(net=net, learning_rate=2e-3, weight_decay=decay, crowded_decay=8e-3)


def other_learners(source: Source, encoders: list[Encoder]) -> tuple[Learner, ...]:
    """Those that join the nets on these encoders' rows."""
    return ()
