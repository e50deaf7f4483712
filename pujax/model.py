"""A fitted PU classifier, and prediction with it."""

import math
from typing import Any

import jax
import numpy as np
from flax import struct
from jax import Array
from scipy.special import expit

from pujax.data import Rows
from pujax.features import Encoder, as_rows, take
from pujax.methods.base import Method
from pujax.methods.player import Variables
from pujax.training import score_rows

_CHUNK_VALUES = 2**21  # of input, encoded and scored at a time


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
    threshold: Any
    prior: float
    history: dict[str, Any]
    diverged: Any
    epoch: np.ndarray

    def __repr__(self) -> str:
        return f"Model({type(self.method).__name__}, seeds={len(self.epoch)}, prior={self.prior:.3f})"


def scores(model: Model, x: Any) -> np.ndarray:
    """Each seed's logits, shaped (seeds, n). Above zero means positive."""
    rows = as_rows("x", x)
    out = np.empty((len(model.epoch), rows.shape[0]), np.float32)
    step = int(np.clip(_CHUNK_VALUES // max(math.prod(rows.shape[1:]), 1), 2048, 2**16))
    for start in range(0, rows.shape[0], step):
        part, scaling = model.encoder.encode("x", take(rows, slice(start, start + step)))
        n = part.shape[0]
        # Padding to a few sizes means a few compilations, whatever the number of rows.
        size = next((size for size in (64, 2048) if n <= 4 * size and size < step), step)
        for first in range(0, n, size):
            index = np.arange(first, first + size)
            logits = _score(model.method, model.variables, Rows.create(part[index % n], scaling))
            out[:, start + index[index < n]] = np.asarray(logits)[:, index < n]
    return out - model.threshold[:, None]


def predict_proba(model: Model, x: Any) -> np.ndarray:
    """The chance that each row is positive, averaged over the seeds."""
    return expit(scores(model, x)).mean(0)


def predict(model: Model, x: Any) -> np.ndarray:
    """True for each row that is likelier positive than not."""
    return predict_proba(model, x) > 0.5


@jax.jit
def _score(method: Method, variables: Variables, rows: Rows) -> Array:
    return jax.lax.map(lambda seed: score_rows(method, seed, rows), variables)
