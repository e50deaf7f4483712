"""Photographs as the amounts of common local patterns that they hold (Coates, Lee and Ng, AISTATS 2011).

The patterns are learned from all rows, so they need none of the scarce labels.
"""

import dataclasses
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pujax.features.base import Encoder, Source
from pujax.features.images import principal_directions
from pujax.features.photos import PhotoEncoder

_SIDE, _STRIDE = 6, 2  # of a patch, in pixels, as in that paper
_PATTERNS, _ROUNDS = 200, 8  # of spherical k-means
_FLAT_VARIANCE, _FAINT_VARIANCE = 10 / 255**2, 0.1  # floors, so that neither contrast nor whitening blows up noise
_LEAST_MATCH = 0.5  # in standard deviations; a weaker one counts as none
_COMPONENTS, _WHITENING = 256, 0.25  # see `principal_directions`
_PATTERN_IMAGES, _COMPONENT_IMAGES = 300, 4000  # from which each is learned
_BLOCK_IMAGES = 8  # whose matches stay in cache


@dataclass(frozen=True)
class PatchEncoder(Encoder):
    """Matches each patch with each pattern, averages over each quarter of the image, and keeps the leading components.

    An image and its mirror image get the same features.
    """

    kind = "patches"
    photos: PhotoEncoder
    patterns: np.ndarray  # (values in a patch, patterns), with the whitening folded in
    offsets: np.ndarray
    mean: np.ndarray
    directions: np.ndarray

    @classmethod
    def fit(cls, source: Source) -> Self | None:
        if (photos := source.once(PhotoEncoder.fit)) is None:
            return None
        images, _ = photos.encode("unlabeled", source.unlabeled[:: 1 + len(source.unlabeled) // _COMPONENT_IMAGES])
        patches = _patches(images[:: 1 + len(images) // _PATTERN_IMAGES] * photos.gain)
        encoder = cls(photos, *_common_patterns(patches.reshape(-1, patches.shape[-1])), np.zeros(0), np.zeros(0))
        amounts = np.vstack([encoder._amounts(block) for block in _blocks(images)])
        mean, spread = amounts.mean(0), amounts.std(0)
        spread = np.maximum(spread, 1e-3 * spread.max() or 1.0)  # a pattern that never matches is not blown up
        directions = principal_directions((amounts - mean) / spread, _COMPONENTS, _WHITENING)
        return dataclasses.replace(encoder, mean=mean, directions=directions / spread[:, None])

    def encode(self, name: str, x: Any) -> tuple[np.ndarray, None]:
        blocks = _blocks(self.photos.encode(name, x)[0])
        return np.vstack([(self._amounts(block) - self.mean) @ self.directions for block in blocks]), None

    def _amounts(self, images: np.ndarray) -> np.ndarray:
        patches = _patches(np.concatenate([images, images[:, :, ::-1]]) * self.photos.gain)
        count, height, width, values = patches.shape
        matches = (patches.reshape(-1, values) @ self.patterns).reshape(count, height * width, -1)
        quarters = np.kron(_halves(height), _halves(width))
        # The mean of max(±(match − offset) − least, 0), arranged to pass over the matches only twice.
        high, low = self.offsets + _LEAST_MATCH, self.offsets - _LEAST_MATCH
        both = np.dstack([quarters @ np.maximum(matches, high) - high, low - quarters @ np.minimum(matches, low)])
        return np.sqrt(np.maximum(both.reshape(2, len(images), -1).sum(0), 0))


def _blocks(images: np.ndarray) -> list[np.ndarray]:
    return np.array_split(images, -(-len(images) // _BLOCK_IMAGES))


def _halves(length: int) -> np.ndarray:
    """The weights of the means over the first and the second half."""
    inside = np.arange(length) * 2 // length == np.arange(2)[:, None]
    return (inside / inside.sum(1, keepdims=True)).astype(np.float32)


def _patches(images: np.ndarray) -> np.ndarray:
    """Shaped (n, down, across, values), each without its own brightness and contrast."""
    count, _, _, channels = images.shape
    lines = images.astype(np.float32, copy=False).reshape(*images.shape[:2], -1)
    windows = sliding_window_view(lines, (_SIDE, _SIDE * channels), (1, 2))[:, ::_STRIDE, :: _STRIDE * channels]
    patches = windows.copy().reshape(count, *windows.shape[1:3], -1)
    patches -= patches.mean(-1, keepdims=True)
    patches /= np.sqrt(np.vecdot(patches, patches) / patches.shape[-1] + _FLAT_VARIANCE)[..., None]
    return patches


def _common_patterns(patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Spherical k-means on whitened patches, where a pattern and its negative are one: the weights and the offsets."""
    mean = patches.mean(0)
    variances, axes = np.linalg.eigh(np.cov(patches.T))
    whitening = (axes / np.sqrt(variances + _FAINT_VARIANCE) @ axes.T).astype(np.float32)
    white = (patches - mean) @ whitening
    patterns = _unit(white[np.random.default_rng(0).choice(len(white), _PATTERNS)])
    for _ in range(_ROUNDS):
        matches = white @ patterns.T
        best = np.abs(matches).argmax(1)[:, None] == np.arange(_PATTERNS)
        patterns = _unit(patterns + (matches * best).T @ white)
    return whitening @ patterns.T, mean @ whitening @ patterns.T


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), np.finfo(np.float32).tiny)
