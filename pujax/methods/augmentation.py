"""Random changes to the rows that a method draws, which training composes with any method that has an `augment`."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from pujax.backend import bits
from pujax.data import Batches
from pujax.methods.base import Augment, static

_SHIFT_FRACTION = 8  # an image moves by up to its side over this: the customary 4 pixels in 32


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
