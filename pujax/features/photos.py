"""Photographs: telling them from other arrays, and shrinking them for a convolutional net."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pujax.data import Scaling
from pujax.features.base import Encoder, Source
from pujax.features.images import PixelEncoder
from pujax.features.inputs import dense_rows

_CHANNELS = (1, 3, 4)  # grey, colour, and colour with opacity
_LEAST_SIDE = 24  # in pixels; a smaller picture shows no object to find at different places
_MOST_SIDE = 48  # of a square of the same area, after shrinking: a step's cost grows with the area
_JUDGED_VALUES = 2**20
_SMOOTH = 0.2  # the correlation of neighbouring pixels: about 0.9 in scenes, less in fine textures, and 0 in noise
_PLAIN = 0.5  # the share of pixels that equal their neighbour, above which pictures are drawings on a plain ground


def as_images(rows: np.ndarray) -> np.ndarray | None:
    """A view shaped (n, height, width, channels), or None if the rows have no image's shape."""
    if rows.ndim == 3:
        return rows[..., None]
    if rows.ndim == 4 and rows.shape[3] in _CHANNELS:
        return rows
    return np.moveaxis(rows, 1, 3) if rows.ndim == 4 and rows.shape[1] in _CHANNELS else None


@dataclass(frozen=True)
class PhotoEncoder(Encoder):
    """Puts channels last, averages blocks of `shrink` × `shrink` pixels, and divides by the largest value."""

    kind = "photos"
    gain: np.ndarray
    shrink: int
    row_shape: tuple[int, ...]

    @classmethod
    def fit(cls, source: Source) -> Self | None:
        images = as_images(source.unlabeled[:: 1 + source.unlabeled.size // _JUDGED_VALUES])
        if images is None or min(images.shape[1:3]) < _LEAST_SIDE or not _are_photographs(images):
            return None
        height, width = images.shape[1:3]
        shrink = min(math.ceil(math.sqrt(height * width) / _MOST_SIDE), min(height, width) // _LEAST_SIDE)
        return cls(source.once(PixelEncoder.fit).gain, shrink, source.unlabeled.shape[1:])

    def encode(self, name: str, x: Any) -> tuple[np.ndarray, Scaling]:
        images: Any = as_images(dense_rows(name, x, self.row_shape))
        if self.shrink == 1:
            return images, Scaling(self.gain)
        count, height, width, channels = images.shape
        height, width, size = height // self.shrink, width // self.shrink, self.shrink
        blocks = images[:, : height * size, : width * size].reshape(count, height, size, width, size, channels)
        means = blocks.sum(2, np.float32).sum(3) / size**2
        return means.round().astype(np.uint8) if images.dtype == np.uint8 else means, Scaling(self.gain)


def _are_photographs(images: np.ndarray) -> bool:
    grey = images.mean(3, np.float32)
    grey -= grey.mean((1, 2), keepdims=True)
    neighbours = (grey[:, 1:], grey[:, :-1]), (grey[:, :, 1:], grey[:, :, :-1])
    return all(np.sum(a * b) > _SMOOTH * np.sum(a * a) and np.mean(a == b) < _PLAIN for a, b in neighbours)
