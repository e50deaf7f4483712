"""From the posterior on a grid to one curve, an estimate of α and its interval.

posterior(slope, α) ∝ likelihood · prior · anchor penalty, where α is the fraction of U that is positive.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, softmax

from pujax.classify.labeling import belief, likelihood
from pujax.classify.labeling.likelihood import Histogram, Scores

_WIDE_GRID = np.linspace(-9, 6, 46)  # of logit α: from 1 in 8,000 to 99.75%
_CLOSE_POINTS = 61
_CLOSE_MARGIN, _CLOSE_STRETCH = 0.4, 0.3  # the close grid passes the wide one's interval by this, and this part of it
_TAIL = 0.025  # outside each end of the interval
# The true curve is only roughly logistic. So the interval trusts the likelihood half as much as the estimate does, and
# gains a margin in log-odds that more rows do not shrink.
_TRUST, _MISFIT_MARGIN = 0.5, 0.06
_LOW_TRUST = 0.75  # the low end is cautious already, because it does without the anchors


class Calibration(NamedTuple):
    """`slope · score + intercept` is the log-odds that a row of the pool is positive."""

    slope: float
    intercept: float
    alpha: float  # the posterior's median
    lower_quartile: float
    low: float  # the ends of the 95% interval
    high: float
    log_likelihood: float  # nats by which the scores predict who is labelled better than a constant does


class _Posterior(NamedTuple):
    log_density: np.ndarray  # (slopes, alphas)
    log_likelihood: float
    quantiles: np.ndarray  # of logit α: the median, the lower quartile and the ends of the interval
    sureness: float  # the labelled rows' mean chance of being positive


def calibrate(scores: Scores, alpha: float | None = None, unmistakable: bool = True) -> Calibration:
    """Fit the curve to held-out scores. If `alpha` is given, only the slope is free. See `AtRandom`."""
    histogram, sharpness = Histogram.of(scores), 1.0
    if alpha is None:
        rough = _posterior(histogram, _WIDE_GRID, unmistakable)
        ends = rough.quantiles
        if not unmistakable and (sharpness := belief.sharpness(rough.sureness)) > 1:
            ends = np.r_[ends, _posterior(histogram, _WIDE_GRID, unmistakable, sharpness).quantiles]
        margin = _CLOSE_MARGIN + _CLOSE_STRETCH * np.ptp(ends)
        grid = np.linspace(ends.min() - margin, ends.max() + margin, _CLOSE_POINTS)
    else:
        grid = logit(np.array([alpha], np.float64))
    # The sharp curve only counts. The probabilities are logistic, and the interval holds under either.
    logistic = _posterior(histogram, grid, unmistakable)
    counted = _posterior(histogram, grid, unmistakable, sharpness) if sharpness > 1 else logistic
    (median, quartile), ends = counted.quantiles[:2], np.r_[logistic.quantiles, counted.quantiles]
    slope = np.exp(softmax(logistic.log_density[:, np.argmin(np.abs(grid - median))]) @ np.log(belief.SLOPES))
    intercept = likelihood.matching_intercepts(histogram, np.array([slope]), expit([median])).item()
    alphas = expit([median, quartile, ends.min() - _MISFIT_MARGIN, ends.max() + _MISFIT_MARGIN])
    slope = float(slope / histogram.unit)
    return Calibration(slope, intercept - slope * histogram.origin, *alphas.tolist(), logistic.log_likelihood)  # type: ignore[call-arg]


def _posterior(
    histogram: Histogram, logit_alphas: np.ndarray, unmistakable: bool, sharpness: float = 1.0
) -> _Posterior:
    intercepts = likelihood.matching_intercepts(histogram, belief.SLOPES, expit(logit_alphas), sharpness)
    chances = likelihood.positive_chances(histogram, belief.SLOPES, intercepts, sharpness)
    fit = likelihood.log_likelihood(histogram, chances)
    signal, fit = float(fit.max()), fit + likelihood.checked_log_likelihood(histogram, chances)
    prior = uniform = belief.log_prior(logit_alphas)
    strength = signal
    if not unmistakable:
        prior = belief.log_prior_by_labels(logit_alphas, histogram)
        strength -= belief.WEAK_SIGNAL * float(histogram.labeled.sum())
    anchors = belief.anchor_penalty(histogram, chances, strength)

    def quantile(log_density: np.ndarray, level: float) -> float:
        mass = softmax(log_density).sum(0)
        return float(np.interp(level, np.cumsum(mass) - mass / 2, logit_alphas))

    # The data bound α from above whatever one believes of the labels, and the high end keeps to that bound.
    low = quantile(_LOW_TRUST * fit + prior, _TAIL)
    high = quantile(_TRUST * (fit + anchors) + uniform, 1 - _TAIL)
    density = fit + anchors + prior
    quantiles = np.array([quantile(density, 0.5), quantile(density, 0.25), low, high])
    at_median = np.argmin(np.abs(logit_alphas - quantiles[0]))
    sureness = softmax(density[:, at_median]) @ chances[:, at_median] @ histogram.labeled / histogram.labeled.sum()
    return _Posterior(density, signal, quantiles, float(sureness))
