"""Columns that give the label away, such as a date that is filled in only once a case is known."""

import numpy as np
import pandas as pd
import scipy.sparse

from pujax.features import Source
from pujax.features.kinds import KINDS, column_kinds

_MOST_OF_P = 0.5  # at least this share of P, and
_NEARLY_ONLY_P = 0.95  # at least this share of the rows that a column singles out are labelled
_FEWEST_OF_A_LEVEL = 3
_WIDEST_ARRAY = 1000


def giveaway(source: Source) -> list[str]:
    """A sentence that names each column which, alone, singles out most of P and hardly anything else."""
    x = source.positive
    if not isinstance(x, pd.DataFrame) and (scipy.sparse.issparse(x) or x.ndim != 2 or x.shape[1] > _WIDEST_ARRAY):
        return []
    sample, kinds = source.once(column_kinds)
    labeled = np.arange(len(sample.table)) < sample.n_positive
    # The samples of P and U are thinned by different steps.
    stands_for = np.where(labeled, len(x) / labeled.sum(), source.unlabeled.shape[0] / np.sum(~labeled))
    names = [
        name
        for name, kind in kinds.items()
        if kind in KINDS and _singled_out(sample.table[name], kind, labeled, stands_for) >= _MOST_OF_P * len(x)
    ]
    return [
        f"The column {name!r} gives the label away. If it was filled in because a case was known, leave it out."
        for name in names
    ]


def _singled_out(cells: pd.Series, kind: str, labeled: np.ndarray, stands_for: np.ndarray) -> float:
    """The most labelled rows that a nearly pure range of values, set of levels, or blank or filled cell holds."""
    ordered = kind in ("number", "date")
    codes = pd.factorize(cells, sort=ordered)[0] + 1  # 0 is blank
    known, rows = np.bincount(codes, stands_for * labeled), np.bincount(codes, stands_for)
    picks = [(known[:1], rows[:1]), (known[1:].sum(keepdims=True), rows[1:].sum(keepdims=True))]
    pure = (known >= _NEARLY_ONLY_P * rows) & (rows >= _FEWEST_OF_A_LEVEL)
    picks.append((known[pure].sum(keepdims=True), rows[pure].sum(keepdims=True)))
    if ordered:
        picks += [(known[1:][::way].cumsum(), rows[1:][::way].cumsum()) for way in (1, -1)]
    return max(float(np.max(found, where=found >= _NEARLY_ONLY_P * among, initial=0)) for found, among in picks)
