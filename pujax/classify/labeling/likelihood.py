"""The likelihood of who was labelled, given held-out scores.

    P(labelled | z) = c · σ(slope·z + intercept)

Pool P and U. A row of score z is positive with chance σ(slope·z + intercept), and a positive is labelled with chance c
(Elkan and Noto, KDD 2008). Given the slope and α, the fraction of U that is positive, the pool's count of positives
fixes both the intercept and c. So there are two unknowns, and the whole likelihood is computed on a grid of them.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import xlogy

_BINS = 96
_TAIL = 4  # standard deviations; scores beyond are drawn in, so that a few wild ones do not squeeze the rest into a bin
_LEAST_SPREAD = 1e-3  # of the range, for scores that take only two values
_SURE_LOGIT = 12  # beyond this, a chance is 0 or 1 for all that a sample can tell
_TRIAL_INTERCEPTS, _NEWTON_STEPS = 48, 2
_ALMOST_ONE = 1 - 1e-6
_SLIP = 1e-3  # the least chance of either outcome, so that one surprise does not bend the whole curve


class Scores(NamedTuple):
    """Of rows that their scorer did not train on.

    Attributes:
        worth: each row's weight, through P and then U. Left out, it is 1.
        outcome: for each row of U, 1 or 0 if it was checked, and NaN if not.
    """

    positive: np.ndarray
    unlabeled: np.ndarray
    worth: np.ndarray | None = None
    outcome: np.ndarray | None = None


class Histogram(NamedTuple):
    """Scores in bins. z = (score − origin)/unit, where the unit is the spread within a set."""

    z: np.ndarray  # each bin's mean
    labeled: np.ndarray
    rows: np.ndarray
    found: np.ndarray  # rows that were checked, and are positive
    cleared: np.ndarray  # or negative
    origin: float
    unit: float

    @classmethod
    def of(cls, held_out: Scores) -> Self:
        pos, unl = np.asarray(held_out.positive, np.float64), np.asarray(held_out.unlabeled, np.float64)
        scores, first = np.concatenate([pos, unl]), len(pos)
        lowest = max(min(pos.min(), unl.mean() - _TAIL * unl.std()), scores.min())
        span = np.clip(pos.mean() + _TAIL * pos.std(), unl.mean(), scores.max()) - lowest or 1.0
        place = np.clip((scores - lowest) / span, 0, 1)
        bins = np.minimum(place * _BINS, _BINS - 1).astype(int)
        worth = np.ones(len(bins)) if held_out.worth is None else held_out.worth
        labeled, rows = np.bincount(bins[:first], worth[:first], _BINS), np.bincount(bins, worth, _BINS)
        found: np.ndarray = np.zeros(_BINS)
        cleared = found
        if held_out.outcome is not None:
            found, cleared = (np.bincount(bins[first:], worth[first:] * (held_out.outcome == y), _BINS) for y in (1, 0))
        spread = np.sqrt((place[:first].var() + place[first:].var()) / 2) + _LEAST_SPREAD
        used = rows > 0
        z = np.bincount(bins, place * worth, _BINS)[used] / rows[used] / spread
        counts = np.array([labeled, rows, found, cleared], np.float32)[:, used]
        return cls(z.astype(np.float32), counts[0], counts[1], counts[2], counts[3], lowest, spread * span)

    @property
    def labeled_rate(self) -> float:
        return float(self.labeled.sum() / self.rows.sum())


def positive_chances(
    histogram: Histogram, slopes: np.ndarray, intercepts: np.ndarray, sharpness: float = 1.0
) -> np.ndarray:
    """σ(k·u)^(1/k), where u = slope·z + intercept and k is the sharpness. As k grows, it nears min(exp u, 1).

    It is shaped (slopes, intercepts, bins), for intercepts shaped (slopes, intercepts).
    """
    logits = slopes.astype(np.float32)[:, None, None] * histogram.z + intercepts.astype(np.float32)[..., None]
    return (1 + np.exp(-np.maximum(sharpness * logits, -60))) ** (-1 / sharpness)  # the limit is for float32


def matching_intercepts(
    histogram: Histogram, slopes: np.ndarray, alphas: np.ndarray, sharpness: float = 1.0
) -> np.ndarray:
    """For each slope and each α, the intercept at which the pool's chances add up to |P| + α·|U|."""
    total, wanted = histogram.rows.sum(), histogram.labeled_rate + (1 - histogram.labeled_rate) * alphas
    trials = np.linspace(-slopes * histogram.z.max() - _SURE_LOGIT, _SURE_LOGIT, _TRIAL_INTERCEPTS, axis=1)
    reached = positive_chances(histogram, slopes, trials, sharpness) @ histogram.rows / total
    intercepts = np.array([np.interp(wanted, *pair) for pair in zip(reached, trials, strict=True)])
    limit = (trials[:, 1:2] - trials[:, :1]) / 2  # Newton's step is unbounded in a gap between scores
    for _ in range(_NEWTON_STEPS):
        p = positive_chances(histogram, slopes, intercepts, sharpness)
        error, derivative = p @ histogram.rows - wanted * total, (p * (1 - p**sharpness)) @ histogram.rows
        intercepts -= np.clip(error / (derivative + 1e-9), -limit, limit)
    return intercepts


def log_likelihood(histogram: Histogram, chances: np.ndarray) -> np.ndarray:
    """Σ log P(label | z), less that of a constant chance. The last axis of `chances` runs over the bins."""
    rate = histogram.labeled_rate
    lift = chances * (histogram.rows.sum() / (chances @ histogram.rows))[..., None]
    passed_over = np.log1p(-np.minimum(rate * lift, _ALMOST_ONE)) - np.float32(np.log1p(-rate))
    return np.log(lift) @ histogram.labeled + passed_over @ (histogram.rows - histogram.labeled)


def checked_log_likelihood(histogram: Histogram, chances: np.ndarray) -> np.ndarray | float:
    """Σ log P(outcome | z, not labelled), over the rows that were checked."""
    if not (histogram.found.any() or histogram.cleared.any()):
        return 0.0
    c = np.minimum(histogram.labeled.sum() / (chances @ histogram.rows), _ALMOST_ONE)[..., None]
    hidden = np.clip((1 - c) * chances / (1 - c * chances), _SLIP, 1 - _SLIP)
    return np.log(hidden) @ histogram.found + np.log1p(-hidden) @ histogram.cleared


def binomial(successes: Any, trials: Any) -> Any:
    """The log-likelihood of so many successes, at the rate that fits them best."""
    failures = np.maximum(trials - successes, 0)
    return xlogy(successes, successes) + xlogy(failures, failures) - xlogy(trials, trials)
