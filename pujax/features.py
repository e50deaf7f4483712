"""From the user's rows to what a network reads. The fitted state is plain data."""

from typing import Any, Self

import numpy as np
from flax import struct

from pujax.data import Scaling

_SAMPLE_ROWS = 100_000  # enough to place and scale a column


def as_rows(name: str, x: Any) -> np.ndarray:
    """`x` as a finite numeric array with a row along its first axis, or an error that says why not."""
    try:
        rows = np.asarray(x)
        if rows.dtype.kind not in "biuf":
            rows = rows.astype(np.float64, casting="unsafe" if rows.dtype.kind in "OV" else "safe")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be numbers, in rows of one length: {error}") from None
    if rows.ndim < 2 and rows.size:
        raise ValueError(f"{name} must have shape (rows, features), not {rows.shape}; one feature is x[:, None]")
    if 0 in rows.shape[1:]:
        raise ValueError(f"{name} has no features: its shape is {rows.shape}")
    if rows.size and not np.isfinite([rows.min(), rows.max()]).all():
        bad = np.flatnonzero(~np.isfinite(rows.reshape(len(rows), -1)).all(1))
        raise ValueError(f"{name} has NaN or infinite values in {len(bad)} of its rows, first in row {bad[0]}")
    return rows


class Encoder(struct.PyTreeNode):
    """Brings features to about unit size.

    Features that share a unit, as pixels do, are divided by their largest value. Others are standardised one by
    one. uint8 rows are scaled on the device, a batch at a time, and all others on the host in float64.
    """

    shift: np.ndarray | None  # None leaves rows as they are, as token numbers must be
    scale: np.ndarray | None
    row_shape: tuple[int, ...] = struct.field(pytree_node=False)

    @classmethod
    def fit(cls, positive: np.ndarray, unlabeled: np.ndarray, scale: bool) -> Self:
        shape = positive.shape[1:]
        if unlabeled.shape[1:] != shape:
            raise ValueError(f"positive has rows of shape {shape}, but unlabeled has {unlabeled.shape[1:]}")
        if not scale:
            return cls(None, None, shape)
        rows = np.concatenate([x[:: 1 + len(x) // _SAMPLE_ROWS] for x in (positive, unlabeled)])
        low, high = rows.min(0).astype(np.float64), rows.max(0).astype(np.float64)
        if len(shape) > 1 or (low.max() == low.min() == 0 and np.median(high) == high.max()):
            return cls(np.zeros(()), np.asarray(1 / (max(high.max(), -low.min()) or 1.0)), shape)
        spread = np.where(high > low, rows.std(0, dtype=np.float64), np.inf)  # a constant column becomes zero
        return cls(rows.mean(0, dtype=np.float64), 1 / spread, shape)

    def encode(self, x: np.ndarray) -> tuple[np.ndarray, Scaling | None]:
        """The array to put on the device, and the scaling that is left to do there."""
        if self.shift is None or self.scale is None:
            return x, Scaling(0.0, 1.0) if x.dtype == np.uint8 else None
        if x.dtype == np.uint8:
            return x, Scaling(self.shift.astype(np.float32), self.scale.astype(np.float32))
        out = np.subtract(x, self.shift, out=np.empty(x.shape, np.float32), dtype=np.float64, casting="same_kind")
        return np.multiply(out, self.scale, out=out, casting="same_kind"), None
