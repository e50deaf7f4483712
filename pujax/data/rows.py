"""Rows on the device: dense, sparse or streamed."""

import math
from collections.abc import Sequence
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from pujax.backend import hardware
from pujax.backend.sparse import SparseRows

# Padding is nearly free up to here, so all smaller sets of one width share a compiled program.
_SMALL_ROWS, _SMALL_VALUES = 2**16, 2**22
_LARGE_VALUES = 2**26  # past this, padding is held to an eighth
_VALUES_PER_TOKEN = 32  # a token costs a net far more than a number does, because it is embedded
_LEAST_CHUNK, _NARROWEST = 32, 512  # a row costs a net at least what one of this many values does


class Scaling(struct.PyTreeNode):
    """A factor applied to each batch, so that uint8 rows stay uint8 in memory."""

    gain: ArrayLike


class Rows(struct.PyTreeNode):
    """An array, `SparseRows` or `StreamedRows`, with the scaling that is left to do."""

    x: Any
    scaling: Scaling | None

    @classmethod
    def create(cls, x: Any, scaling: Scaling | None = None) -> Self:
        """uint8 rows are divided by 255 unless given a `scaling`."""
        return cls.joined([x], scaling)

    @classmethod
    def joined(cls, parts: Sequence[Any], scaling: Scaling | None = None, capacity: int | None = None) -> Self:
        """Arrays or sparse matrices, one after another, and then blank rows up to `capacity`."""
        if scipy.sparse.issparse(parts[0]):
            return cls(SparseRows.from_scipy(scipy.sparse.vstack(parts, "csr"), capacity), None)
        dtype, count = device_dtype(*parts), sum(len(part) for part in parts)
        if isinstance(parts[0], Array) and capacity is None:
            x: Any = jnp.concatenate(parts, dtype=dtype)
        else:
            x = np.zeros((capacity or count, *parts[0].shape[1:]), dtype)
            np.concatenate(parts, out=x[:count], casting="unsafe")
        return cls.scaled(jax.device_put(x), scaling)

    @classmethod
    def scaled(cls, x: Any, scaling: Scaling | None) -> Self:
        if scaling is None and x.dtype != np.uint8:
            return cls(x, None)
        return cls(x, Scaling(np.asarray(scaling.gain if scaling else 1 / 255, np.float32)))

    def __len__(self) -> int:
        return len(self.x)

    def take(self, index: Array) -> Array:
        # Images are taken flat, because a CPU does not vectorise well over their short last axis.
        is_image = isinstance(self.x, Array) and self.x.ndim > 2
        rows = (self.x.reshape(len(self.x), -1) if is_image else self.x)[index]
        rows = rows if self.scaling is None else rows.astype(jnp.float32) * self.scaling.gain
        return rows.reshape(*index.shape, *self.x.shape[1:]) if is_image else rows

    @property
    def chunk(self) -> int:
        """How many rows to score at a time."""
        values = 1 if isinstance(self.x, SparseRows) else math.prod(self.x.shape[1:])
        tokens = self.scaling is None and jnp.issubdtype(self.x.dtype, jnp.integer)
        return max(
            _LEAST_CHUNK, hardware.chunk_values() // max(values * (_VALUES_PER_TOKEN if tokens else 1), _NARROWEST)
        )


def device_dtype(*parts: Any) -> np.dtype:
    """The parts' common type, in at most 32 bits whether or not JAX allows 64."""
    common = np.result_type(*(part.dtype for part in parts))
    return np.dtype(f"{common.kind}4") if common.itemsize > 4 else common


def capacity_for(count: int, row_values: int) -> int:
    """One of a few sizes that holds `count` rows. A program is compiled for each capacity, and not for each count."""
    power = 1 << (max(count, min(_SMALL_ROWS, _SMALL_VALUES // row_values)) - 1).bit_length()
    grain = power if power * row_values <= _LARGE_VALUES else max(power // 16, 1)
    return -(-count // grain) * grain
