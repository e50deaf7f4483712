"""Numbering the rows of P and U so that equal rows get equal numbers, in time linear in their size."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from pujax.features.kinds import named

_BLOCK_VALUES = 2**18  # hashed at a time, so that the working copies stay in cache


def equal_rows(positive: Any, unlabeled: Any, columns: Sequence[Any] | None = None) -> np.ndarray:
    """A number from 0 for each row of P and then of U. `columns` are a table's names, or a flat array's places."""
    if isinstance(positive, pd.DataFrame):
        tables = named("positive", positive), named("unlabeled", unlabeled)
        names = list(columns or tables[0])
        numeric = [set(table.select_dtypes(["number", "bool"], "timedelta")) for table in tables]
        numbers = [name for name in names if name in numeric[0] and name in numeric[1]]
        blocks = (block.to_numpy(np.float64, na_value=np.nan) for table in tables for block in _blocks(table[numbers]))
        hashes = np.concatenate([_hashed(block) for block in blocks])
        for seed, name in enumerate(sorted(set(names) - set(numbers)), 1):
            hashes += _hashed(pd.factorize(pd.concat([table[name] for table in tables]))[0][:, None], seed)
    elif scipy.sparse.issparse(positive) or scipy.sparse.issparse(unlabeled):
        hashes = np.concatenate([_hashed_sparse(scipy.sparse.csr_array(x)) for x in (positive, unlabeled)])
    else:
        common = np.result_type(positive, unlabeled, np.float32)
        blocks = (block for x in (positive, unlabeled) for block in _blocks(x.reshape(len(x), -1)))
        hashes = np.concatenate([_hashed(block[:, columns or slice(None)].astype(common)) for block in blocks])
    return pd.factorize(hashes)[0]


def _blocks(x: Any) -> Iterator[Any]:
    step = 1 + _BLOCK_VALUES // max(x.shape[1], 1)
    return (x[start : start + step] for start in range(0, len(x), step))


def _multipliers(count: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).integers(2**64, size=count, dtype=np.uint64)


def _hashed(x: np.ndarray, seed: int = 0) -> np.ndarray:
    """A random linear function of each row's 32-bit words. Two unequal rows collide with a chance under 2⁻³²."""
    words = np.ascontiguousarray(x).view(np.uint32)
    return words.astype(np.uint64) @ _multipliers(words.shape[1], seed)


def _hashed_sparse(x: scipy.sparse.csr_array) -> np.ndarray:
    terms = x.data.astype(np.float32).view(np.uint32) * pd.util.hash_array(x.indices.astype(np.int64) + 1)
    return np.diff(np.concatenate([np.zeros(1, np.uint64), terms.cumsum()])[x.indptr])
