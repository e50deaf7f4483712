"""The training data on the device, and the batches that a method's step draws from it."""

import math
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from pujax.backend.bits import random_words
from pujax.data.folds import Folds, Sampling, Split
from pujax.data.rows import Rows, Scaling, capacity_for
from pujax.data.streaming import Encode, StreamedRows

_FETCHED_VALUES = 2**24  # the most that a run fetches from the host at a time, unless one batch is more


class Neighbours(struct.PyTreeNode):
    """For each positive row, the places of unlabelled rows in their `Folds.order`, nearest first."""

    places: Array
    count: ArrayLike  # of neighbours in each row of `places`; the rest is padding
    per_positive: ArrayLike  # how many unlabelled rows were searched, for each positive one
    n_positive: ArrayLike  # later rows that train as positives have no neighbours


class Data(struct.PyTreeNode):
    """The positive rows followed by the unlabelled ones, held once for every run."""

    rows: Rows
    positive: Folds
    unlabeled: Folds
    labeled_share: ArrayLike  # of the population, taken out of U to make P
    neighbours: Neighbours | None = None

    @classmethod
    def create(
        cls,
        positive: Any,
        unlabeled: Any,
        *,
        sampling: Sampling = "single",
        scaling: Scaling | None = None,
        folds: int | None = None,
        stream: Encode | None = None,
    ) -> Self:
        """Put two arrays or sparse matrices on the device.

        Each run holds out about a tenth of each set. With `folds`, that many runs hold out every row between them.
        With `stream`, arrays stay on the host, and rows pass through that function on their way to the device.
        """
        split = Split.create(positive.shape[0], unlabeled.shape[0], sampling, folds or 1)
        return cls.from_split(split, positive, unlabeled, scaling, stream)

    @classmethod
    def from_split(
        cls,
        split: Split,
        positive: Any,
        unlabeled: Any,
        scaling: Scaling | None = None,
        stream: Encode | None = None,
        *,
        padded: bool = False,
    ) -> Self:
        """Data that is `padded` to a capacity shares the driver's compiled programs with other data of like size."""
        capacity = positive.shape[0] + unlabeled.shape[0]
        if stream:
            rows = Rows.scaled(StreamedRows.create(positive, unlabeled, stream), scaling)
        elif padded:
            capacity = capacity_for(capacity, 1 if scipy.sparse.issparse(positive) else math.prod(positive.shape[1:]))
            rows = Rows.joined([positive, unlabeled], scaling, capacity)
        else:
            rows = Rows.joined([positive, unlabeled], scaling)
        folds = split.for_training(capacity)[:2]
        if padded and not stream:
            folds = folds[0].padded(capacity), folds[1].padded(capacity)
        return cls(rows, *jax.device_put(folds), np.float32(split.labeled_share))  # type: ignore[call-arg]

    @property
    def is_streamed(self) -> bool:
        return isinstance(self.rows.x, StreamedRows)


class Batches(struct.PyTreeNode):
    """What a method's step draws from: `size` rows of a set at a time, with replacement, from a fold's own rows."""

    data: Data
    fold: ArrayLike
    size: int = struct.field(pytree_node=False)

    @property
    def example(self) -> Array:
        """Two rows, to shape a net's weights."""
        return self.data.rows.take(jnp.arange(2))

    def draw(self, key: Array, borrowed: ArrayLike | None = None) -> Array:
        """Positive rows followed by as many unlabelled ones.

        If the data has neighbours, the `borrowed` fraction of U that lies nearest to P is drawn as if it were in P.
        """
        return self.data.rows.take(self.draw_numbers(key, borrowed))

    def draw_numbers(self, key: Array, borrowed: ArrayLike | None = None) -> Array:
        """The numbers of the rows that `draw` gives for the same key."""
        data, words = self.data, random_words(key, (3, self.size))
        pos, unl = data.positive.training(self.fold, words[0]), data.unlabeled.training(self.fold, words[1])
        if borrowed is not None and data.neighbours is not None:
            reach = jnp.minimum(borrowed * data.neighbours.per_positive, data.neighbours.count)
            rank = (words[2] / 2.0**32 * (1 + reach)).astype(jnp.int32)  # 0 is the row itself
            place = data.neighbours.places[pos, rank - 1]
            borrows = (rank > 0) & (pos < data.neighbours.n_positive) & data.unlabeled.trains_on(self.fold, place)
            pos = jnp.where(borrows, data.unlabeled.order[place], pos)
        return jnp.concatenate([pos, unl])

    def fetched(self, key: Array, steps: int) -> Self:
        """Batches that need no host. If the rows are streamed, enough for `steps` are fetched in one call."""
        if not self.data.is_streamed:
            return self
        x = self.data.rows.x
        count = max(self.size, min(steps * self.size, _FETCHED_VALUES // (2 * math.prod(x.shape[1:]))))
        rows = self.data.rows.replace(x=x[self.replace(size=count).draw_numbers(key)])
        none_held = jnp.zeros(1, jnp.int32)
        positive, unlabeled = (
            Folds(jnp.arange(first, first + count), jnp.int32(count), none_held, none_held, 0) for first in (0, count)
        )
        return self.replace(data=Data(rows, positive, unlabeled, self.data.labeled_share))
