"""Latent topics for sparse rows. They are learned from all rows, and so need none of the scarce labels."""

from typing import Any, Self

import numpy as np
import scipy.sparse
from flax import struct
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from pujax.features.arrays import thinned

_COLUMNS = 20_000


class TopicEncoder(struct.PyTreeNode):
    """Another encoder's sparse rows, each followed by its direction among the leading singular vectors."""

    inner: Any
    columns: np.ndarray  # the commonest
    topics: np.ndarray  # (columns, topics)
    length: float = 1.0  # of the direction; files in format 1 have no such field

    @classmethod
    def fit(cls, inner: Any, rows: scipy.sparse.csr_array) -> Self:
        """From rows that `inner` has encoded."""
        sample = rows[thinned(rows)]
        columns = np.sort(np.argsort(-np.bincount(sample.indices, minlength=rows.shape[1]), kind="stable")[:_COLUMNS])
        # Each topic adds an entry to every row, so a very long matrix gets few.
        count = min(256 if rows.shape[0] < 200_000 else 32, max(1, min(sample.shape) // 8))
        _, _, topics = randomized_svd(sample[:, columns], count, n_iter=2, random_state=0)
        return cls(inner, columns, np.ascontiguousarray(topics.T, np.float16), 0.5)

    def extend(self, rows: scipy.sparse.csr_array) -> scipy.sparse.csr_array:
        directions = self.length * normalize(rows[:, self.columns] @ self.topics.astype(np.float32), copy=False)
        return scipy.sparse.hstack([rows, scipy.sparse.csr_array(directions)], "csr")

    def encode(self, name: str, x: Any) -> tuple[scipy.sparse.csr_array, None]:
        return self.extend(self.inner.encode(name, x)[0]), None
