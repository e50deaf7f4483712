"""Rows of P that also stand in U, as when a list of cases is set beside the whole register."""

import numpy as np
import pandas as pd

_FEWEST = 5  # rows in both sets, below which chance explains them
_NEARLY_ALL = 0.95
# Where positives are alike by nature, pairs within U come with those across P and U: at least a quarter as many,
# unless over two thirds of the positives are labelled.
_ACROSS_FOR_EACH_WITHIN = 4


def twins_in_unlabeled(copies: np.ndarray, n_positive: int) -> np.ndarray:
    """For each row of U, the row of P that it repeats, or -1. `copies` numbers equal rows alike."""
    of_p, of_u = copies[:n_positive], copies[n_positive:]
    in_p, in_u = (np.bincount(own, minlength=copies.max() + 1) for own in (of_p, of_u))
    shared = (in_p > 0) & (in_u > 0)
    twins, count = np.full(len(of_u), -1), shared.sum()
    # Rows so common that all of P's turn up in U by chance would mostly turn up there many times.
    wholly = count >= _NEARLY_ALL * np.count_nonzero(in_p) and np.sum(shared & (in_u <= in_p)) > count / 2
    if count < _FEWEST or not (wholly or count >= _FEWEST + _ACROSS_FOR_EACH_WITHIN * np.sum(in_u > 1)):
        return twins
    rows = np.flatnonzero(shared[of_u])
    rows = rows[pd.Series(rows).groupby(of_u[rows]).cumcount().to_numpy() < in_p[of_u[rows]]]
    if len(of_u) - len(rows) < _FEWEST:  # the sets are the same, and there is nothing else to learn from
        return twins
    row_of_set = np.zeros(len(in_p), int)
    row_of_set[of_p] = np.arange(n_positive)
    twins[rows] = row_of_set[of_u[rows]]
    return twins
