"""Weights for the learners' scores, by the held-out likelihood of their sum."""

import numpy as np

from pujax.classify.labeling import Observed, rowwise
from pujax.classify.labeling.newton import maximise

# A few hundred positives cannot tell close rivals apart, and an even mixture of those is hard to beat. So the weights
# are drawn towards evenness, with this standard deviation.
_WEIGHT_SPREAD = 0.2
_LEAST_WEIGHT = 0.08  # a learner with less is not worth its time at prediction
_WEAK = 1 / 3  # of the best learner's log-likelihood. One with less must earn its place.
_LEAST_GAIN = 2.0  # nats; chance gives a useless learner less than this 97 times in 100
_LABELING_SPREAD = 2.0  # of the log-odds of being labelled, which only keeps them finite


def blend_weights(scores: np.ndarray, observed: Observed) -> np.ndarray:
    """Weights that add up to 1, for scores shaped (learners, rows). A learner that adds nothing gets exactly 0."""
    if len(scores) == 1:
        return np.ones(1)
    rows, stands_for = observed.thinned()
    observed = observed.at(rows)
    worth, scores = observed.worth * observed.pooled * stands_for, scores[:, rows].astype(np.float64)
    labeled, others = scores[:, observed.labeled], scores[:, observed.unlabeled]
    units = np.sqrt((labeled.var(1) + others.var(1)) / 2) + np.finfo(np.float32).tiny
    z = (scores - labeled.mean(1, keepdims=True)) / units[:, None]

    def fitted(kept: np.ndarray) -> tuple[np.ndarray, float]:
        weights = np.zeros(len(z))
        weights[kept], merit = _fit(z[kept], observed, worth)
        return weights, merit

    baseline = _fit(np.zeros_like(z[:1]), observed, worth)[1]
    alone = np.array([fitted(only)[1] for only in np.eye(len(z), dtype=bool)]) - baseline
    kept = alone >= min(_WEAK * alone.max(), alone.max())
    weights, merit = fitted(kept)
    for weak in np.flatnonzero(~kept):
        if (trial := fitted(more := kept | (np.arange(len(z)) == weak)))[1] > merit + _LEAST_GAIN:
            kept, (weights, merit) = more, trial
    weights = np.where(weights >= min(_LEAST_WEIGHT, weights.max()), weights / units, 0)
    return weights / weights.sum()


def _fit(z: np.ndarray, observed: Observed, worth: np.ndarray) -> tuple[np.ndarray, float]:
    """Shares of the slope in P(labelled) = σ(h)·σ(b + Σ slope·z), and the penalised log-likelihood."""
    count = len(z)

    def objective(parameters: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        h, b, slopes = parameters[0], parameters[1], np.exp(np.minimum(parameters[2:], 4))
        values, by_g, by_h = rowwise.log_likelihood(b + slopes @ z, h, observed)
        by_row = np.vstack([by_h, by_g, by_g * z * slopes[:, None]])
        shares = slopes / slopes.sum()
        residuals = np.r_[h / _LABELING_SPREAD, (shares - 1 / count) / _WEIGHT_SPREAD]
        jacobian = np.zeros((count + 1, count + 2))
        jacobian[0, 0], jacobian[1:, 2:] = (
            1 / _LABELING_SPREAD,
            (np.diag(shares) - np.outer(shares, shares)) / _WEIGHT_SPREAD,
        )
        information = (by_row * worth) @ by_row.T + jacobian.T @ jacobian
        return values @ worth - residuals @ residuals / 2, by_row @ worth - residuals @ jacobian, information

    best, merit, _ = maximise(objective, np.r_[-1.0, 0.0, np.full(count, np.log(2 / count))])
    slopes = np.exp(np.minimum(best[2:], 4))
    return slopes / slopes.sum(), merit
