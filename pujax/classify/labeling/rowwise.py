"""The likelihood of each row, if it is positive with chance p = σ(g), and then labelled with chance e = σ(h).

    labelled: p·e      checked, positive: p·(1 − e)      checked, negative: 1 − p      any other: 1 − p·e

Who was checked may depend on the rows in any way, so long as it does not depend on the outcome.
"""

import numpy as np
from scipy.special import expit, log_expit

from pujax.classify.labeling.observed import Observed


def hidden_log_odds(g: np.ndarray, h: np.ndarray) -> np.ndarray:
    """Of being positive, for a row that is not labelled: p·(1 − e) against 1 − p."""
    return g + log_expit(-h)


def log_likelihood(g: np.ndarray, h: np.ndarray, observed: Observed) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's, and its derivatives by g and by h."""
    hidden, labeled, checked = hidden_log_odds(g, h), observed.labeled, observed.checked
    positive = np.where(labeled, 1.0, np.where(checked, observed.outcome, expit(hidden)))
    unlabeled = np.where(checked, positive * hidden, -log_expit(-hidden))
    values = log_expit(-g) + np.where(labeled, g + log_expit(h), unlabeled)
    return values, positive - expit(g), labeled - positive * expit(h)
