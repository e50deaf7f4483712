"""The default learners for the columns of a table."""

from typing import Any

import numpy as np

from pujax.classify.labeling import AtRandom
from pujax.classify.learners import KernelLearner, TreeLearner
from pujax.classify.recipe import Recipe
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


def with_table_learners(recipe: Recipe, source: Source) -> Recipe:
    """Trees and a kernel join the net on a table's columns: each of the three errs where the others do not."""
    net: Any = next((one for one in recipe.learners if issubclass(one.encoder, _OF_TABLES)), None)
    if net is None or source.net is not None or is_streamed(source, columns := source.once(net.encoder.fit)):
        return recipe
    if columns.n_numbers > (_WIDEST if net is recipe.learners[0] else _WIDEST_IF_LIKE_IMAGES):
        return recipe
    if (screened := source.once(ScreenedEncoder.fit)) is None:
        return recipe.replace(learners=(*recipe.learners, TreeLearner(net.encoder), KernelLearner(net.encoder)))
    narrowed = net.replace(method=for_columns(source, screened), encoder=ScreenedEncoder)
    nets = (narrowed if one is net else one for one in recipe.learners)
    # Some trees still see every column, in case a few matter only together.
    others = TreeLearner(ScreenedEncoder), KernelLearner(ScreenedEncoder), TreeLearner(net.encoder, learning_rate=0.15)
    return recipe.replace(learners=(*nets, *others))


def with_labeling(recipe: Recipe) -> Recipe:
    """If it reads only a table's columns, the recipe without the assumption that some positives are unmistakable."""
    of_table = all(issubclass(learner.encoder, (*_OF_TABLES, ScreenedEncoder)) for learner in recipe.learners)
    pilot = recipe.pilot and with_labeling(recipe.pilot)
    return recipe.replace(labeling=AtRandom(unmistakable=not of_table), pilot=pilot)
