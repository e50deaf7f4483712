"""Training data on the device, and the folds and batches that runs take from it by index."""

from typing import Literal, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array
from jax.typing import ArrayLike

Sampling = Literal["single", "case-control"]


class Scaling(struct.PyTreeNode):
    """An affine map applied to each batch, so that uint8 rows stay uint8 in memory."""

    shift: ArrayLike
    scale: ArrayLike

    def __call__(self, x: Array) -> Array:
        return (x.astype(jnp.float32) - self.shift) * self.scale


class Rows(struct.PyTreeNode):
    """One set of rows. Fold k holds out the k-th stretch of `order`, wrapping round, and trains on the rest."""

    x: Array
    order: Array
    scaling: Scaling | None
    n_held: int = struct.field(pytree_node=False)

    @property
    def n_train(self) -> int:
        return len(self.order) - self.n_held

    def index(self, fold: ArrayLike, positions: Array) -> Array:
        """Row numbers at `positions` of a fold's order, in which the held-out rows come first."""
        return self.order[(fold * self.n_held + positions) % len(self.order)]

    def take(self, index: Array) -> Array:
        return self.x[index] if self.scaling is None else self.scaling(self.x[index])

    def held_out(self, fold: ArrayLike) -> Array:
        """The row numbers that a fold never trains on."""
        return self.index(fold, jnp.arange(self.n_held))


class Data(struct.PyTreeNode):
    """Positive and unlabelled rows, shared by every run. Build it with `Data.create`."""

    positive: Rows
    unlabeled: Rows
    labeled_share: ArrayLike  # of the population, taken out of U to make P

    @classmethod
    def create(
        cls,
        positive: ArrayLike,
        unlabeled: ArrayLike,
        *,
        sampling: Sampling = "single",
        scaling: tuple[Scaling | None, Scaling | None] = (None, None),
        shuffle_seed: int = 0,
    ) -> Self:
        """Put two arrays of rows on the device. uint8 rows are divided by 255 unless given a `scaling`."""
        if sampling not in ("single", "case-control"):
            raise ValueError(f"sampling must be 'single' or 'case-control', not {sampling!r}")
        shuffler = np.random.default_rng(shuffle_seed)

        def rows(array: ArrayLike, scaling: Scaling | None) -> Rows:
            x = jax.device_put(array)
            order = jax.device_put(shuffler.permutation(len(x)).astype(np.int32))
            pixels = Scaling(0.0, 1 / 255) if x.dtype == jnp.uint8 else None
            return Rows(x, order, scaling or pixels, _held_out_count(len(x)))

        pos, unl = rows(positive, scaling[0]), rows(unlabeled, scaling[1])
        return cls(pos, unl, len(pos.x) / (len(pos.x) + len(unl.x)) if sampling == "single" else 0.0)


def _held_out_count(n: int) -> int:
    """A tenth, but up to a fifth of a small set, and never more than a review can use."""
    return int(np.clip(n // 10, max(1, min(n // 5, 100)), 10_000))


class Batches(struct.PyTreeNode):
    """What a method's step draws from: `size` rows at a time, with replacement, from a fold's training rows."""

    data: Data
    fold: ArrayLike
    size: int = struct.field(pytree_node=False)

    def positive(self, key: Array) -> Array:
        return self._draw(key, self.data.positive)

    def unlabeled(self, key: Array) -> Array:
        return self._draw(key, self.data.unlabeled)

    def _draw(self, key: Array, rows: Rows) -> Array:
        # One word a row: `randint` would draw two and split the key, to remove a bias of n/2³².
        positions = jax.random.bits(key, (self.size,), jnp.uint32) % rows.n_train
        return rows.take(rows.index(self.fold, rows.n_held + positions.astype(jnp.int32)))
