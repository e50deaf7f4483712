"""A fitted PU classifier, and prediction with it."""

from typing import Any

import jax
import numpy as np
from flax import struct
from jax import Array
from scipy.special import expit

from pujax.data import Scaling
from pujax.features import Encoder, as_rows
from pujax.methods.base import Method
from pujax.methods.player import Variables
from pujax.training import chunk_rows


class Model(struct.PyTreeNode):
    """What `pujax.fit` returns.

    Attributes:
        prior: the share of positives in the population, as given or estimated.
        history: arrays shaped (seeds, epochs), NaN after a seed stopped.
        diverged: which seeds diverged. They are in `history`, and left out of everything else.
        epoch: the epoch, counted from 1, that each kept seed's weights come from.
    """

    method: Method
    encoder: Encoder
    variables: Variables  # the kept seeds', stacked
    prior: float
    history: dict[str, Any]
    diverged: Any
    epoch: np.ndarray

    def __repr__(self) -> str:
        return f"Model({type(self.method).__name__}, seeds={len(self.epoch)}, prior={self.prior:.3f})"


def scores(model: Model, x: Any) -> np.ndarray:
    """Each seed's logits, shaped (seeds, n). Above zero means positive."""
    rows = as_rows("x", x)
    if len(rows) and rows.shape[1:] != model.encoder.row_shape:
        raise ValueError(f"x has rows of shape {rows.shape[1:]}, but the model was fitted on {model.encoder.row_shape}")
    out = np.empty((len(model.epoch), len(rows)), np.float32)
    size = chunk_rows(model.encoder.row_shape)
    for start in range(0, len(rows), size):
        part, scaling = model.encoder.encode(rows[start : start + size])
        # One chunk shape means one compilation, whatever the number of rows.
        padded = np.resize(part, (size, *part.shape[1:]))
        logits = np.asarray(_score_chunk(model.method, model.variables, padded, scaling))
        out[:, start : start + size] = logits[:, : len(part)]
    return out


def predict_proba(model: Model, x: Any) -> np.ndarray:
    """The chance that each row is positive, averaged over the seeds."""
    return expit(scores(model, x)).mean(0)


def predict(model: Model, x: Any) -> np.ndarray:
    """True for each row that is likelier positive than not."""
    return predict_proba(model, x) > 0.5


@jax.jit
def _score_chunk(method: Method, variables: Variables, x: Array, scaling: Scaling | None) -> Array:
    x = x if scaling is None else scaling(x)
    return jax.lax.map(lambda seed: method.score(seed, x), variables)
