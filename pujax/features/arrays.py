"""Checking and scaling numeric arrays, dense and sparse."""

from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse
from flax import struct

from pujax.data import Scaling
from pujax.nets import WIDE

_SAMPLE_ROWS = 50_000  # enough to place and scale a column
_SAMPLE_VALUES = 2**25
_BLOCK_VALUES = 2**18  # scaled at a time, so that float64 working copies stay in cache


def as_array(name: str, x: Any) -> np.ndarray:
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
        _refuse_rows(name, np.flatnonzero(~np.isfinite(rows.reshape(len(rows), -1)).all(1)))
    return rows


def as_sparse(name: str, x: Any) -> scipy.sparse.csr_array:
    rows = scipy.sparse.csr_array(x, dtype=np.float32)
    if rows.ndim != 2 or rows.shape[1] == 0:
        raise ValueError(f"{name} must have shape (rows, features), not {rows.shape}")
    if not np.isfinite(rows.data).all():
        _refuse_rows(name, np.unique(rows.tocoo().row[~np.isfinite(rows.data)]))
    return rows


def _refuse_rows(name: str, bad: np.ndarray) -> None:
    raise ValueError(f"{name} has NaN or infinite values in {len(bad)} of its rows, first in row {bad[0]}")


def _check_shape(name: str, x: Any, row_shape: tuple[int, ...]) -> None:
    if x.shape[1:] != row_shape:
        raise ValueError(f"{name} has rows of shape {x.shape[1:]}, but the model was fitted on {row_shape}")


def thinned(x: Any) -> slice:
    """An even sample of the rows, of bounded size."""
    values = x.size if isinstance(x, np.ndarray) else 0
    return slice(None, None, 1 + max(x.shape[0] // _SAMPLE_ROWS, values // _SAMPLE_VALUES))


class ColumnScales(struct.PyTreeNode):
    """Standardises each column, after shrinking its tails logarithmically. Missing values become zero."""

    centre: np.ndarray
    width: np.ndarray
    mean: np.ndarray
    gain: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray) -> Self:
        x = np.where(np.isnan(x).all(0), 0.0, x)
        centre = np.nanmedian(x, 0)
        away = np.where(x == centre, np.nan, np.abs(x - centre))
        constant = np.isnan(away).all(0)
        # Values off the median set the width, so a column that is mostly zeros still gets one.
        width = 4 * np.nanmedian(np.where(constant, 1.0, away), 0)
        shrunk = np.arcsinh((x - centre) / width)
        return cls(centre, width, np.nanmean(shrunk, 0), 1 / np.where(constant, np.inf, np.nanstd(shrunk, 0)))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        out = np.empty(x.shape, np.float32)
        step = 1 + _BLOCK_VALUES // max(x.shape[1], 1)
        for start in range(0, len(x), step):
            near = np.clip((x[start : start + step] - self.centre) / self.width, -1e30, 1e30).astype(np.float32)
            out[start : start + step] = np.nan_to_num((np.arcsinh(near) - self.mean) * self.gain, copy=False)
        return out


class ArrayEncoder(struct.PyTreeNode):
    """Brings dense features to about unit size.

    Images, uint8 rows and other features that share a unit are divided by their largest value, on the device and
    a batch at a time. Anything else goes through `ColumnScales`. With neither, rows stay as they are.
    """

    gain: np.ndarray | None
    columns: ColumnScales | None
    row_shape: tuple[int, ...] = struct.field(pytree_node=False)

    @classmethod
    def fit(cls, positive: np.ndarray, unlabeled: np.ndarray, scale: bool) -> Self:
        shape = positive.shape[1:]
        if not scale:
            return cls(None, None, shape)
        rows = np.concatenate([x[thinned(x)] for x in (positive, unlabeled)])
        low, high = rows.min(0).astype(np.float64), rows.max(0).astype(np.float64)
        if len(shape) > 1 or (
            shape[0] >= WIDE and np.median(low) == low.min() == 0 and np.median(high) >= 0.9 * high.max()
        ):
            return cls(np.asarray(1 / (max(high.max(), -low.min()) or 1.0), np.float32), None, shape)
        if rows.dtype == np.uint8:
            return cls((1 / np.maximum(high, 1)).astype(np.float32), None, shape)
        return cls(None, ColumnScales.fit(rows.astype(np.float64)), shape)

    def encode(self, name: str, x: Any) -> tuple[np.ndarray, Scaling | None]:
        """The rows to put on the device, and the scaling that is left to do there."""
        _check_shape(name, x, self.row_shape)
        x = as_array(name, x.toarray() if scipy.sparse.issparse(x) else x)
        if self.columns is not None:
            return self.columns(x), None
        if self.gain is None:
            return x, Scaling(1.0) if x.dtype == np.uint8 else None
        return x, Scaling(self.gain)


class SparseEncoder(struct.PyTreeNode):
    """Leaves unit-sized entries, such as TF-IDF's, as they are. Counts become logarithms, in rows of typical norm 1."""

    gain: np.ndarray | None
    width: int = struct.field(pytree_node=False)
    used: np.ndarray | None = None  # the columns that are kept, if not all

    @classmethod
    def fit(cls, positive: Any, unlabeled: Any, scale: bool, narrow: bool) -> Self:
        """`narrow` drops columns that under two rows use: they teach nothing, and every step would pay for them."""
        sets, width = [as_sparse("rows", x) for x in (positive, unlabeled)], positive.shape[1]
        sample = scipy.sparse.vstack([x[thinned(x)] for x in sets])
        if not scale or not sample.data.any():
            return cls(None, width)
        gain = np.asarray(np.sqrt(sample.shape[0] / np.square(_damped(sample.data), dtype=float).sum()))
        uses = pd.Series(np.concatenate([x.indices for x in sets]) if narrow else []).value_counts(sort=False)
        used = np.sort(uses.index[uses > 1])
        return cls(gain, width, used if 0 < len(used) < width else None)

    def encode(self, name: str, x: Any) -> tuple[scipy.sparse.csr_array, None]:
        _check_shape(name, x, (self.width,))
        x = as_sparse(name, x)
        values = x.data if self.gain is None else _damped(x.data) * np.float32(self.gain)
        rows = scipy.sparse.csr_array((values, x.indices, x.indptr), x.shape)
        if self.used is not None:
            rows = moved(rows, pd.Index(self.used).get_indexer(x.indices), len(self.used))
        return rows, None


def moved(rows: scipy.sparse.csr_array, columns: np.ndarray, width: int) -> scipy.sparse.csr_array:
    """Each entry in its new column, or left out if that is -1."""
    kept = columns >= 0
    starts = np.r_[0, np.cumsum(kept)][rows.indptr].astype(rows.indptr.dtype)
    return scipy.sparse.csr_array((rows.data[kept], columns[kept].astype(starts.dtype), starts), (rows.shape[0], width))


def _damped(values: np.ndarray) -> np.ndarray:
    size = np.abs(values)
    return np.where(size > 1, np.sign(values) * (1 + np.log(np.maximum(size, 1))), values)
