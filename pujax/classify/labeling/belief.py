"""What is believed of the curve before the labels are seen, as log-densities on the grid of slopes and α."""

import numpy as np
from scipy.special import log_expit

from pujax.classify.labeling.likelihood import Histogram

SLOPES = np.geomspace(0.1, 25, 22)  # log-odds for each unit of spread: from nearly flat to a step
TYPICAL_SLOPE = 3.0  # that of two Gaussians three standard deviations apart
LOG_SLOPE_SPREAD = 1.0  # so that slopes from 0.4 to 22 are all plausible
_ANCHOR_FRACTION = 0.1  # of P, those that score highest
# Where classes may overlap: the log-odds that a positive is hidden are logistic, so that from 2% to 75% are labelled.
_TYPICAL_HIDDEN, _HIDDEN_SCALE = 1.6, 0.7
WEAK_SIGNAL = 0.35  # nats for each labelled row, up to which nothing suggests that any positive is unmistakable
# As the labelled rows' mean chance crosses this range, the curve's shoulder goes from a logistic's to the sharpest.
_SURE_RANGE, _SHARPEST = (0.6, 0.9), 2.5


def sharpness(sureness: float) -> float:
    """Of the curve by which a table's positives are counted, from the labelled rows' mean chance of being positive.

    A learner that tells P from U has no cause to score one sure positive above another, so its scores stop rising
    where the chance reaches 1. A logistic curve takes that top for the middle of its rise, and counts too few. Where
    few positives are sure there is no such top, and the logistic is right.
    """
    return float(np.interp(sureness, _SURE_RANGE, (1, _SHARPEST)))


def log_prior(logit_alphas: np.ndarray) -> np.ndarray:
    """α ~ Uniform(0, 1) and log slope ~ Normal(log 3, 1)."""
    slope_distance = np.log(SLOPES[:, None] / TYPICAL_SLOPE) / LOG_SLOPE_SPREAD
    return log_expit(logit_alphas) + log_expit(-logit_alphas) - slope_distance**2 / 2


def log_prior_by_labels(logit_alphas: np.ndarray, histogram: Histogram) -> np.ndarray:
    """As `log_prior`, but with the belief put on how many positives are hidden for each that is labelled.

    A uniform α says that half of U is positive whenever the scores are weak, however few the labels.
    """
    rate = histogram.labeled_rate
    distance = (log_expit(logit_alphas) + np.log((1 - rate) / rate) - _TYPICAL_HIDDEN) / _HIDDEN_SCALE
    return log_prior(logit_alphas) - log_expit(logit_alphas) + log_expit(distance) + log_expit(-distance)


def anchor_penalty(histogram: Histogram, chances: np.ndarray, signal: float) -> np.ndarray:
    """−signal·doubt²/2, where doubt is 1 less the mean chance of the highest-scoring tenth of P.

    Where classes overlap, any lower α fits as well, with a lower curve. The usual way out is to assume that some
    positives are unmistakable (Scott, AISTATS 2015), which picks the highest α that fits. The penalty grows with the
    `signal`, the best log-likelihood, so that it keeps its say as rows are added and has none when scores say nothing.
    """
    from_the_top = np.cumsum(histogram.labeled[::-1])[::-1] / (_ANCHOR_FRACTION * histogram.labeled.sum())
    anchors = -np.diff(np.minimum(from_the_top, 1), append=0)
    return -max(signal, 0) * (1 - chances @ anchors) ** 2 / 2
