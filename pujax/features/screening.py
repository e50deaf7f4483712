"""Leaving out columns of pure noise, where there are so many that they would drown the others."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import chdtri

from pujax.features.arrays import ColumnEncoder
from pujax.features.base import Encoder, Source, thinned
from pujax.features.encoded import encoded
from pujax.features.tables import NarrowTableEncoder, TableEncoder

_FEWEST_LEFT_OUT = 40  # fewer columns of noise cost a learner little
_EDGES = (-1.0, 0.0, 1.0)  # of the bins in which P and U are compared, on standardised columns
_FALSE_KEEPS = 0.2  # columns of noise that are expected to pass. Each flatters the held-out scores a little.
_MOST_ROWS = 10_000  # of each set
_SIGNIFICANT_CORRELATION = 5.5  # standard errors
_LIKE_NOISE = 3.0  # standard errors, by which the left-out columns may together differ between P and U


@dataclass(frozen=True)
class ScreenedEncoder(Encoder):
    """The columns that differ between P and U, and those that correlations link to one that does.

    It is offered only if the rest are many, and taken together differ no more than noise would.
    """

    kind = "columns"
    reads_tables = True
    inner: Encoder
    kept: np.ndarray

    @classmethod
    def fit(cls, source: Source) -> Self | None:
        is_table = isinstance(source.positive, pd.DataFrame)
        inner: Encoder | None = (
            (source.once(TableEncoder.fit) or source.once(NarrowTableEncoder.fit)) if is_table else None
        )
        if not is_table and isinstance(source.positive, np.ndarray) and source.positive.ndim == 2:
            inner = source.once(ColumnEncoder.fit)
        if inner is None or (sets := encoded(source, type(inner)))[0].shape[1] <= _FEWEST_LEFT_OUT:
            return None
        positive, unlabeled = (x[:: max(thinned(x).step, 1 + len(x) // _MOST_ROWS)] for x in sets[:2])
        statistic, freedom = _chi_square(positive, unlabeled)
        telling = statistic > chdtri(freedom, _FALSE_KEEPS / len(statistic))
        rest = ~_with_correlated(unlabeled, telling)
        excess = np.sum(statistic[rest] - freedom[rest]) / np.sqrt(2 * freedom[rest].sum() + 1)
        worthwhile = telling.any() and rest.sum() >= max(_FEWEST_LEFT_OUT, len(rest) / 2) and excess < _LIKE_NOISE
        return cls(inner, np.flatnonzero(~rest)) if worthwhile else None

    def encode(self, name: str, x: Any) -> tuple[np.ndarray, None]:
        return self.inner.encode(name, x)[0][:, self.kept], None

    def encode_source(self, source: Source) -> tuple[np.ndarray, np.ndarray, None]:
        positive, unlabeled, _ = encoded(source, type(self.inner))
        return positive[:, self.kept], unlabeled[:, self.kept], None

    def check(self, name: str, x: Any) -> None:
        self.inner.check(name, x)

    @property
    def n_numbers(self) -> int:
        return int(np.sum(self.kept < self.inner.n_numbers))

    @property
    def used(self) -> dict[str, str]:
        return self.inner.used


def _chi_square(positive: np.ndarray, unlabeled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column, the likelihood-ratio statistic of P and U against the bins, and its degrees of freedom."""
    counts = np.array(
        [-np.diff([(x > edge).sum(0) for edge in (-np.inf, *_EDGES, np.inf)], axis=0) for x in (positive, unlabeled)]
    )
    expected = counts.sum(0) * (counts.sum(1) / counts.sum((0, 1)))[:, None]
    terms = counts * np.log(np.maximum(counts, 1) / np.maximum(expected, 1e-9))
    return 2 * terms.sum((0, 1)), np.maximum(np.count_nonzero(counts.sum(0), 0) - 1, 1)


def _with_correlated(x: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The kept columns, those that are correlated with one of them, and so on."""
    standard, fresh = (x - x.mean(0)) / (x.std(0) + 1e-9), kept
    while fresh.any():
        errors = np.abs(standard.T @ standard[:, fresh]) / np.sqrt(len(x))
        fresh = (errors > _SIGNIFICANT_CORRELATION).any(1) & ~kept
        kept = kept | fresh
    return kept
