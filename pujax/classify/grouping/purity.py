"""Whether sets of rows were labelled as one, and how much a row of such a set is worth."""

import numpy as np
from scipy.special import bdtrc

# If each positive is labelled by itself with chance c, a pair of them that has a label has two with chance c/(2 − c).
# These bars are therefore passed by mistake only if c is over 0.57, or over 0.86.
COPIES, IDENTIFIER = 0.4, 0.75
_LEVEL = 0.02  # of the test; five pure sets out of five are the fewest that pass the lower bar


def labeled_as_one(sets: np.ndarray, n_positive: int, bar: float = COPIES, picked: int = 0) -> bool:
    """Among the sets of several rows that hold a labelled one, clearly more than `bar` hold nothing else.

    `sets` numbers the set of each row of P and then of U. Rows that are alike by nature, as in a table of a few coded
    columns, fail this, and so stay independent. `picked` sets are pure by the way they were sought, and prove nothing.
    """
    size = np.bincount(sets)
    labeled = np.bincount(sets[:n_positive], minlength=len(size))
    touched = (size > 1) & (labeled > 0)
    return exceeds(int(np.sum(touched & (labeled == size))) - picked, int(touched.sum()) - picked, bar)


def exceeds(successes: int, trials: int, bar: float) -> bool:
    return bool(successes > 0 and bdtrc(successes - 1, trials, bar) < _LEVEL)


def row_weights(groups: np.ndarray, n_positive: int) -> np.ndarray:
    """1/(1 + (m − 1)·ρ) for a row in a group of m, where ρ is the correlation of labels within groups.

    A group that is labelled as one then counts once, and one whose labels are unrelated counts row by row. These are
    the weights of least variance (Liang and Zeger, Biometrika 1986).
    """
    size = np.bincount(groups)[groups]
    labeled = np.bincount(groups[:n_positive])[groups[:n_positive]]
    if not (has_company := size[:n_positive] > 1).any():
        return np.ones(len(groups))
    partners_labeled = np.mean((labeled - 1)[has_company] / (size[:n_positive] - 1)[has_company])
    rate = n_positive / len(groups)
    return 1 / (1 + (size - 1) * np.clip((partners_labeled - rate) / (1 - rate), 0, 1))
