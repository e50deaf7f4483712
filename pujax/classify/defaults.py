"""The recipe for each kind of rows, and the one for a method that the user chose."""

from collections.abc import Callable
from functools import partial

import numpy as np
import optax

from pujax.classify import tabular
from pujax.classify.learners import NetLearner
from pujax.classify.recipe import Recipe
from pujax.features import (
    ColumnEncoder,
    ComponentEncoder,
    Encoder,
    Kind,
    PatchEncoder,
    PhotoEncoder,
    PixelEncoder,
    Source,
    SparseEncoder,
    SparseTableEncoder,
    TopicEncoder,
    encoders_for,
    offered,
)
from pujax.methods import Bounded, Method, Tandem, vary_photos
from pujax.nets import MLP, AutoMLP, PhotoNet
from pujax.stopping import Stopping

FOLDS = 4
_PUBLISHED_SEEDS = 4
_MANY_POSITIVES = 10_000  # past this, batches are four times as large
_STOPPING = Stopping(patience=200, relative_patience=0.5, min_gain=0.3, tolerance=0.3)
# On columns the ranking settles as soon, but the prior needs longer: stopping as early doubles its scatter.
_COLUMN_STOPPING = _STOPPING.replace(patience=500, min_gain=0.1)
# C trails D and gains slowly for long, so two players get a few passes over U, within limits, to show what they can do.
_TWO_PLAYER_STOPPING = _STOPPING.replace(relative_patience=1.0, min_gain=0.15)
_TWO_PLAYER_PASSES, _TWO_PLAYER_PATIENCE = 3, (600, 2500)
# A published method's few held-out positives cannot tell a lucky epoch from the next. So its weights are averaged,
# which makes every epoch near the best a good one, and it stops before it has long overfitted.
_PUBLISHED_HORIZON = 0.2
_PUBLISHED_PATIENCE_PASSES, _LEAST_PUBLISHED_PATIENCE = 5, 1000
_FEW_POSITIVES, _NOISE_FOR_FEW, _NOISE = 1000, 0.75, 0.5  # on components: few images are sooner learned by heart
_BORROWING = 0.7  # of the positives that U is thought to hold; the rest are too far from P to be trusted
_ENOUGH_TO_BORROW = 8000  # rows of U; among fewer, the nearest are often of the other class
# Adam gives a rare word as long a step as a common one, and so learns each labelled text by heart.
_MOMENTUM = partial(optax.sgd, momentum=0.9)
_SMALL_NET = MLP((64,), dropout=0.3, input_dropout=0.3)  # for features that already hold what matters
_MOST_PHOTO_STEPS = 4000  # a convolutional net goes on gaining a little for hours; this takes two cores minutes


# Weight decay stands for a prior belief, so it fades as 1/|P|, from a cap that still lets a handful of rows be learned.
# The rates and decays were chosen on splits of training rows; `benchmarks/classify/ablations.py` checks them.


def _for_sparse(source: Source, encoder: Encoder) -> Method:
    if source.net is not None:
        return tabular.for_columns(source, encoder)
    decay = min(0.2 / source.positive.shape[0], 3e-3)
    return Bounded(net=MLP(()), optimizer=_MOMENTUM, learning_rate=1.0, weight_decay=decay)


def _for_components(source: Source, encoder: Encoder) -> Method:
    borrowing = _BORROWING if source.unlabeled.shape[0] >= _ENOUGH_TO_BORROW else 0.0
    noise = _NOISE_FOR_FEW if source.positive.shape[0] < _FEW_POSITIVES else _NOISE
    return Tandem(net=source.net or MLP((256, 128), input_noise=noise), learning_rate=3e-3, borrowing=borrowing)


def _for_pixels(source: Source, encoder: Encoder) -> Method:
    """With no net of the user's, a linear one stands by for a small mark that the components miss."""
    if source.net is source.augment is None:
        return Bounded(net=MLP(()), learning_rate=3e-3)
    return Tandem(net=source.net or AutoMLP())


def _for_photos(source: Source, encoder: Encoder) -> Method:
    return Bounded(net=PhotoNet(), learning_rate=3e-3, weight_decay=3e-5, augment=vary_photos)


def _for_patches(source: Source, encoder: Encoder) -> Method:
    return Bounded(net=_SMALL_NET, weight_decay=0.01)


def _for_embeddings(source: Source, encoder: Encoder) -> Method:
    return Bounded(net=source.net or _SMALL_NET, weight_decay=0.05)


def _more_on_embeddings(source: Source, encoders: list[Encoder], batch_size: int) -> tuple[NetLearner, ...]:
    """A linear score does best where the classes lie along one direction, as in sentiment.

    Where they are clusters, as topics are, two players that borrow P's neighbours do.
    """
    if source.net is not None or encoders[0].kind != "embeddings":
        return ()
    linear = Bounded(net=MLP(()), weight_decay=1.0)
    borrower = Tandem(net=MLP((128,), input_noise=_NOISE_FOR_FEW), learning_rate=3e-3, borrowing=_BORROWING)
    return tuple(NetLearner(method, type(encoders[0]), batch_size) for method in (linear, borrower))


METHOD_FOR: dict[Kind, Callable[[Source, Encoder], Method]] = {
    "columns": tabular.for_columns,
    "sparse": _for_sparse,
    "components": _for_components,
    "pixels": _for_pixels,
    "photos": _for_photos,
    "patches": _for_patches,
    "embeddings": _for_embeddings,
    "tokens": tabular.for_columns,
}


def default_recipe(source: Source, batch_size: int | None) -> Recipe:
    """A learner for each encoder that may suit the rows. A net of the user's expects just one form of them."""
    wanted = encoders_for(source)
    if source.scale:
        wanted = tuple(TopicEncoder if one in (SparseEncoder, SparseTableEncoder) else one for one in wanted)
    if source.net is None and PixelEncoder in wanted:
        if source.augment is None:
            wanted = ComponentEncoder, ColumnEncoder if ColumnEncoder in wanted else PixelEncoder
        if source.pretrained is None:  # beside a pretrained encoder, a net from scratch adds only time
            wanted = PhotoEncoder, PatchEncoder, *wanted
    encoders, size = offered(wanted, source), batch_size or _batch_size(source)
    learners = tuple(NetLearner(METHOD_FOR[one.kind](source, one), type(one), size) for one in encoders)
    learners += _more_on_embeddings(source, encoders, size)
    return Recipe(learners, _stopping(encoders[0], source, size), FOLDS)


def method_recipe(
    method: Method, source: Source, batch_size: int | None, folds: int | None, steps: int | None
) -> Recipe:
    """Unless it is cross-fitted, a published method keeps its own outputs, and counts its epochs in passes over U."""
    wanted = encoders_for(source)
    encoders = offered(wanted[:1] if PixelEncoder in wanted else wanted, source)
    size, folds = batch_size or _batch_size(source), folds or (FOLDS if method.follows_estimate else 1)
    if method.follows_estimate:
        learners = tuple(NetLearner(method, type(one), size) for one in encoders)
        return Recipe(learners, _stopping(encoders[0], source, size), folds)
    if steps is None and method.horizon is None:
        method = method.replace(horizon=_PUBLISHED_HORIZON)
    stopping = Stopping.by_passes(source.unlabeled.shape[0], size)
    patience = max(_PUBLISHED_PATIENCE_PASSES * (stopping.epoch_steps or 0), _LEAST_PUBLISHED_PATIENCE)
    stopping = stopping.replace(patience=patience, min_gain=_STOPPING.min_gain, tolerance=_STOPPING.tolerance)
    learners = tuple(NetLearner(method, type(one), size) for one in encoders)
    return Recipe(learners, stopping, folds, _PUBLISHED_SEEDS if folds == 1 else 1, calibrated=folds > 1)


def _stopping(first: Encoder, source: Source, batch_size: int) -> Stopping:
    if first.kind not in ("components", "pixels", "photos"):
        return _COLUMN_STOPPING if first.kind == "columns" else _STOPPING
    steps = _TWO_PLAYER_PASSES * source.unlabeled.shape[0] // batch_size
    stopping = _TWO_PLAYER_STOPPING.replace(patience=int(np.clip(steps, *_TWO_PLAYER_PATIENCE)))
    return stopping.replace(max_steps=_MOST_PHOTO_STEPS) if first.kind == "photos" else stopping


def _batch_size(source: Source) -> int:
    return 64 if source.positive.shape[0] <= _MANY_POSITIVES else 256
