"""The default learners for the columns of a table."""

import numpy as np

from pujax.classify.learners import KernelLearner, Learner, NetLearner, TreeLearner
from pujax.features import ColumnEncoder, DenseColumnsEncoder, Encoder, Source, TableEncoder
from pujax.features.encoded import is_streamed
from pujax.features.screening import ScreenedEncoder
from pujax.methods import Bounded, Method
from pujax.nets import WIDE, TableNet

_RAMPS, _RAMPS_IN_ALL = 16, 256  # for each number, and for all: a step's cost grows with the second
_OF_TABLES = ColumnEncoder, TableEncoder, DenseColumnsEncoder
_WIDEST, _WIDEST_IF_LIKE_IMAGES = 4096, 256  # numbers, past which trees are slow and seldom help


def for_columns(source: Source, encoder: Encoder) -> Method:
    decay = min(0.8 / source.positive.shape[0], 0.03)
    ramps = min(_RAMPS, _RAMPS_IN_ALL // int(np.clip(encoder.n_numbers, 1, WIDE)))
    net = source.net or TableNet(encoder.n_numbers, ramps=ramps)
    return Bounded(net=net, learning_rate=2e-3, weight_decay=decay, crowded_decay=8e-3)


def other_learners(source: Source, encoders: list[Encoder]) -> tuple[Learner, ...]:
    """Trees and a kernel join the net on a table's columns: each of the three errs where the others do not."""
    columns = next((one for one in encoders if isinstance(one, _OF_TABLES)), None)
    if columns is None or source.net is not None or is_streamed(source, columns):
        return ()
    if columns.n_numbers > (_WIDEST if columns is encoders[0] else _WIDEST_IF_LIKE_IMAGES):
        return ()
    if source.once(ScreenedEncoder.fit) is None:
        return TreeLearner(type(columns)), KernelLearner(type(columns))
    # Trees still see every column, in case some matter only together.
    net = NetLearner(for_columns(source, source.once(ScreenedEncoder.fit)), ScreenedEncoder)
    return net, TreeLearner(ScreenedEncoder), KernelLearner(ScreenedEncoder), TreeLearner(type(columns))
