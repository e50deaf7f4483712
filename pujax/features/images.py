"""Images, and other dense rows whose features share one unit."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pujax.data import Scaling
from pujax.features.arrays import sample_of
from pujax.features.base import Encoder, Source
from pujax.features.inputs import dense_rows

_COMPONENTS = 48  # more are too faint to learn from a few hundred positives, and fewer lose detail
_WHITENING = 0.5  # each component is divided by this power of its spread: at 1 the faint, noisy ones count for too much
_FITTED_VALUES, _LEAST_FITTED_ROWS = 2**23, 256  # the sample in which components are found
_BLOCK_VALUES = 2**21  # turned into floats at a time


@dataclass(frozen=True)
class PixelEncoder(Encoder):
    """Divides by the largest value. That is done on the device, a batch at a time, so uint8 stays uint8."""

    kind = "pixels"
    gain: np.ndarray
    row_shape: tuple[int, ...]

    @classmethod
    def fit(cls, source: Source) -> Self:
        rows = sample_of(source)
        return cls(np.asarray(1 / (max(float(rows.max()), -float(rows.min())) or 1.0), np.float32), rows.shape[1:])

    def encode(self, name: str, x: Any) -> tuple[np.ndarray, Scaling]:
        return dense_rows(name, x, self.row_shape), Scaling(self.gain)


@dataclass(frozen=True)
class ComponentEncoder(Encoder):
    """The leading principal components, partly whitened, with a mean square of 1.

    They are learned from all rows, so they need none of the scarce labels, and a net's step on them is far cheaper.
    """

    kind = "components"
    mean: np.ndarray
    directions: np.ndarray  # (pixels, components)
    row_shape: tuple[int, ...]

    @classmethod
    def fit(cls, source: Source) -> Self:
        rows = sample_of(source)
        sample = rows[:: math.ceil(len(rows) / max(_FITTED_VALUES // rows[0].size, _LEAST_FITTED_ROWS))]
        sample = sample.reshape(len(sample), -1).astype(np.float32)
        mean = sample.mean(0)
        return cls(mean, principal_directions(sample - mean, _COMPONENTS, _WHITENING), rows.shape[1:])

    def encode(self, name: str, x: Any) -> tuple[np.ndarray, None]:
        rows = dense_rows(name, x, self.row_shape)
        out, step = np.empty((len(rows), self.directions.shape[1]), np.float32), 1 + _BLOCK_VALUES // len(self.mean)
        for start in range(0, len(rows), step):
            block = rows[start : start + step].reshape(-1, len(self.mean))
            out[start : start + step] = (block - self.mean).astype(np.float32, copy=False) @ self.directions
        return out, None


def principal_directions(centred: np.ndarray, count: int, whitening: float) -> np.ndarray:
    """Shaped (features, count). Each is divided by a power of its spread, and the results have a mean square of 1."""
    from sklearn.utils.extmath import randomized_svd  # slow to import, and tables do not need it

    _, singular, directions = randomized_svd(centred, count, n_iter=3, random_state=0)
    spread = singular / math.sqrt(len(centred))
    spread = np.maximum(spread, 1e-3 * spread[0] or 1.0)  # directions that are only rounding are not blown up
    gain = spread**-whitening / np.sqrt(np.mean(spread ** (2 - 2 * whitening)))
    return np.ascontiguousarray(directions.T * gain, np.float32)
