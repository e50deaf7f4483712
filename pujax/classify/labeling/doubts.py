"""Signs that the labels are not what the model assumes, and what each does to the interval."""

import numpy as np

from pujax.classify.labeling.likelihood import Scores
from pujax.classify.labeling.summary import Calibration

_TOLD_APART = 5.0  # nats of log-likelihood; the best of many epochs gives up to about 4 by chance


def of_estimate(
    scores: Scores, fit: Calibration, alphas: np.ndarray, biased: bool
) -> tuple[np.ndarray, tuple[str, ...]]:
    if fit.log_likelihood <= _TOLD_APART:
        return np.array([alphas[0], 0, 1]), ("inseparable",)
    return alphas, ()


def of_given(free: Calibration, alpha: float, biased: bool) -> tuple[str, ...]:
    return ("inseparable",) if free.log_likelihood <= _TOLD_APART else ()
