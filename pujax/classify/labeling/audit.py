"""The count from checked rows that are spread over all of U. It needs no assumption on how P came to be known.

    P(positive | unlabelled, ℓ) = σ(δ + β·ℓ)

ℓ is the log-odds that the labels alone gave. With δ free, the fit is right on average over a random sample whatever ℓ
is worth, and a good ℓ narrows the interval: it is a model-assisted estimate (Särndal, Swensson and Wretman, 1992).
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit, logit, softmax

from pujax.classify.labeling.likelihood import binomial

FEWEST_SPREAD = 100  # checked rows. Fewer say less than the labels do, and only add to their likelihood.
_DENSER = 10.0  # nats by which a stretch at the top must be shown to have been checked more closely than the rest
_COVERED = 0.5  # of U, that the evenly checked stretch must hold
_BINS = 64
_MOST_LOG_ODDS = 9.0
_SLOPES, _LOG_SLOPE_SPREAD = np.geomspace(0.1, 4, 25), 0.6  # β is about 1 if the labels were random
_LOGIT_ALPHAS = np.linspace(-10, 7, 341)


class Audit(NamedTuple):
    shift: float  # δ
    slope: float  # β
    alphas: np.ndarray  # the estimate, and the ends of its interval


def fit(log_odds: np.ndarray, outcome: np.ndarray, worth: np.ndarray) -> Audit | None:
    """For the rows of U. None unless enough of them were checked, down to the least likely."""
    checked = ~np.isnan(outcome)
    if checked.sum() < min(FEWEST_SPREAD, len(checked) / 2):
        return None
    order = np.argsort(-log_odds, kind="stable")
    strata = np.empty(len(order), int)
    strata[order] = _strata(checked[order])
    size, looked_up = np.bincount(strata), np.bincount(strata, checked)
    if looked_up[-1] < min(FEWEST_SPREAD, size[-1] / 2) or size[-1] < _COVERED * len(strata):
        return None
    # A closely checked stratum has few rows left to speak for, and should not set the curve for the others.
    speaks_for = (size - looked_up + 1) / np.maximum(looked_up, 1)
    weights = (worth * np.minimum(speaks_for / speaks_for[-1], 1)[strata])[checked]

    log_odds = np.clip(log_odds, -_MOST_LOG_ODDS, _MOST_LOG_ODDS)
    bins = ((log_odds - log_odds.min()) / (np.ptp(log_odds) + 1e-6) * _BINS).astype(int)
    rows = np.bincount(bins, worth, _BINS)
    centres = np.bincount(bins, worth * log_odds, _BINS) / np.maximum(rows, 1e-12)
    found, cleared = (np.bincount(bins[checked], weights * (outcome[checked] == y), _BINS) for y in (1, 0))
    shifts = _matching_shifts(centres, rows / rows.sum())
    curves = _SLOPES[:, None, None] * centres + shifts[..., None]
    # Jeffreys's prior on α, whose intervals cover as they claim to.
    belief = (log_expit(_LOGIT_ALPHAS) + log_expit(-_LOGIT_ALPHAS)) / 2 - (
        np.log(_SLOPES)[:, None] / _LOG_SLOPE_SPREAD
    ) ** 2 / 2
    posterior = softmax(log_expit(curves) @ found + log_expit(-curves) @ cleared + belief)

    left = np.bincount(bins, worth * ~checked, _BINS)
    chances, known = expit(curves), worth[checked] @ outcome[checked]
    counts, variances = (
        known + chances @ left,
        (chances * (1 - chances)) @ np.bincount(bins, worth**2 * ~checked, _BINS),
    )
    slope = np.argmax(posterior.sum(1))
    median, ends = (
        _quantile(counts, posterior, 0.5),
        np.array([_quantile(counts, posterior, q) for q in (0.025, 0.975)]),
    )
    # Even a known curve leaves the unchecked rows to chance.
    ends = median + np.array([-1, 1]) * np.sqrt((ends - median) ** 2 + 1.96**2 * np.sum(posterior * variances))
    shift = shifts[slope, np.argmin(np.abs(counts[slope] - median))]
    return Audit(shift, _SLOPES[slope], np.clip(np.r_[median, ends] / rows.sum(), 0, 1))


def _strata(checked: np.ndarray) -> np.ndarray:
    """For rows from the likeliest down: stretches, each checked at one rate, and more closely than the next."""
    strata, start = np.zeros(len(checked), int), 0
    while len(places := np.flatnonzero(checked[start:]) + 1):
        above, total, count = np.arange(1, len(places) + 1), len(places), len(checked) - start
        gain = binomial(above, places) + binomial(total - above, count - places) - binomial(total, count)
        best = np.argmax(gain := np.where(above * count > total * places, gain, 0))
        if gain[best] < _DENSER:
            break
        strata[(start := start + places[best]) :] += 1
    return strata


def _matching_shifts(centres: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """δ for each β and each α."""
    trials = np.linspace(-1, 1, 400) * (_SLOPES[:, None] * _MOST_LOG_ODDS + 12)
    reached = logit(np.clip(expit(_SLOPES[:, None, None] * centres + trials[..., None]) @ shares, 1e-12, 1 - 1e-12))
    return np.array([np.interp(_LOGIT_ALPHAS, *pair) for pair in zip(reached, trials, strict=True)])


def _quantile(values: np.ndarray, mass: np.ndarray, level: float) -> float:
    order = np.argsort(values, axis=None)
    return float(np.interp(level, mass.ravel()[order].cumsum(), values.ravel()[order]))
