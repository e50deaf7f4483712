"""How many hidden positives to expect among the likeliest unlabelled rows."""

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, logit

from pujax.classify.model import Model, predict_unlabeled

_ROUNDS_TO_ONE = 15.0  # log-odds, near which a chance is 1 in float32 even though nobody checked the row
_WIDEST_SHIFT = 200.0  # of the log-odds, at which every chance is 0 or 1


def rows_to_check(model: Model) -> np.ndarray:
    """The numbers of the rows of U whose truth is not known, likeliest first."""
    chances = predict_unlabeled(model)
    order = np.lexsort((-model.held_out.unlabeled, -chances))
    was_checked = np.isin(chances, (0, 1)) & ((chances == 0) | (model.held_out.unlabeled < _ROUNDS_TO_ONE))
    return order[~(was_checked | model.held_out.repeats_positive)[order]]


def expected_finds(model: Model) -> pd.DataFrame:
    """By the number of rows checked, likeliest first: the positives that are `expected`, and found `at_random`.

    `low` and `high` are those expected if the count of hidden positives is at either end of its interval. The other two
    are NaN where the data only bound the count.
    """
    every, rows = predict_unlabeled(model).astype(np.float64), rows_to_check(model)
    log_odds, known = logit(every[rows]).clip(max=_ROUNDS_TO_ONE), np.delete(every, rows).sum()

    def finds(count: float) -> np.ndarray:
        """With all the odds scaled alike, so that the chances add up to this count."""
        if np.isnan(count) or not len(rows):
            return np.full(len(rows), np.nan)
        wanted = np.clip(count - known, 1e-6, len(rows) - 1e-6)
        shift = brentq(lambda shift: expit(log_odds + shift).sum() - wanted, -_WIDEST_SHIFT, _WIDEST_SHIFT)
        return expit(log_odds + shift).cumsum()

    expected, low, high = map(finds, (model.hidden, *model.hidden_interval))
    checked = pd.RangeIndex(1, len(rows) + 1, name="checked")
    at_random = checked * (model.hidden - known) / max(len(rows), 1)
    return pd.DataFrame({"expected": expected, "low": low, "high": high, "at_random": at_random.to_numpy()}, checked)
