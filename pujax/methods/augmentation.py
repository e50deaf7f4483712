"""Random changes to the rows that a method draws, which training composes with any method that has an `augment`."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from pujax.backend import bits
from pujax.data import Batches
from pujax.methods.base import Augment, static

_SHIFT_FRACTION = 8  # an image moves by up to its side over this: the customary 4 pixels in 32
_SATURATION, _CONTRAST, _BRIGHTNESS = 0.5, 0.3, 0.15  # the most that each changes: enough to pass for other lighting
_COVERED = 0.4  # of each side, by the grey square (DeVries and Taylor, "cutout", 2017)


class _AugmentedBatches(Batches):
    augment: Augment = static(None)

    def draw(self, key: Array, *args: Any, **kwargs: Any) -> Array:
        rows = super().draw(key, *args, **kwargs)
        if not isinstance(rows, Array):
            raise ValueError("augment needs dense rows or token numbers, but these are sparse, as TF-IDF is")
        changed = self.augment(bits.standard(jax.random.fold_in(bits.quick(key), 1)), rows)
        if (found := getattr(changed, "shape", type(changed).__name__)) != rows.shape:
            raise ValueError(f"augment must return a batch of the shape that it was given, {rows.shape}, not {found}")
        return changed


def augmented(batches: Batches, augment: Augment | None) -> Batches:
    return batches if augment is None else _AugmentedBatches(**vars(batches), augment=augment)


def mirror_and_shift(key: Array, images: Array) -> Array:
    """Mirror half of the images left to right, and move each by up to an eighth of its side, repeating its edge."""
    if images.ndim not in (3, 4):
        raise ValueError(f"mirror_and_shift needs images shaped (n, height, width[, channels]), not {images.shape}")
    count, height, width = images.shape[:3]
    down, across, mirrored = bits.random_words(key, (3, count, 1))

    def shifted(side: int, words: Array) -> Array:
        most = side // _SHIFT_FRACTION
        return jnp.clip(jnp.arange(side) + (words % (2 * most + 1)).astype(jnp.int32) - most, 0, side - 1)

    rows, columns = shifted(height, down), shifted(width, across)
    columns = jnp.where(mirrored % 2 == 1, width - 1 - columns, columns)
    return images[jnp.arange(count)[:, None, None], rows[:, :, None], columns[:, None, :]]


def vary_photos(key: Array, images: Array) -> Array:
    """`mirror_and_shift`, then other lighting and a grey square somewhere. Pixels are taken to lie in [0, 1]."""
    move_key, key = bits.split(key)
    x = mirror_and_shift(move_key, images).reshape(*images.shape[:3], -1)
    saturation, contrast, brightness, down, across = jax.random.uniform(key, (5, len(x), 1, 1, 1), x.dtype, -1, 1)
    x += _SATURATION * saturation * (x - x.mean(3, keepdims=True))
    x += _CONTRAST * contrast * (x - 0.5) + _BRIGHTNESS * brightness
    rows, columns = (jnp.linspace(-1, 1, side, dtype=x.dtype) for side in x.shape[1:3])
    covered = (abs(rows[:, None, None] - down) < _COVERED) & (abs(columns[:, None] - across) < _COVERED)
    return jnp.where(covered, 0.5, x).reshape(images.shape)
