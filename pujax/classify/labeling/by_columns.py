"""The labelling model in which a positive's chance of being labelled depends on a few columns, φ.

    P(labelled | z, φ) = σ(γ₀ + γ·φ) · σ(slope·z + δ₀ + δ·φ)

The score z is learned without those columns. At any one φ, the rate of labels levels off as z grows, and the level is
the chance of being labelled. This is the model of Bekker, Robberechts and Davis (ECML 2019), on held-out scores.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from pujax.classify.labeling import belief, rowwise
from pujax.classify.labeling.newton import maximise
from pujax.classify.labeling.observed import Observed

# Standard deviations before the labels are seen, in log-odds.
_LEVEL_SPREAD, _LABELING_EFFECT_SPREAD, _INTERCEPT_SPREAD, _EFFECT_SPREAD = 1.5, 0.7, 5.0, 0.9
_TYPICAL_LEVEL = -1.0  # about a quarter of the positives are labelled
_GIVEN_SPREAD = 0.003  # of logit α, if the prior is given
_ERRORS, _MISFIT_MARGIN = 2.5, 0.1  # the interval's half-width, in standard errors and then in log-odds


class ColumnFit(NamedTuple):
    positive_log_odds: np.ndarray  # g and h of `rowwise`, for each row
    labeling_log_odds: np.ndarray
    alphas: np.ndarray  # the estimate, and the ends of its interval


def fit(z: np.ndarray, observed: Observed, alpha: float | None) -> ColumnFit:
    """`alpha` is the fraction of U that is positive, if it is known."""
    assert observed.design is not None
    known, others = z[observed.labeled], z[observed.unlabeled]
    z = (z - known.mean()) / (np.sqrt((known.var() + others.var()) / 2) + np.finfo(np.float32).tiny)
    terms = np.c_[np.ones(len(z), np.float32), observed.design - observed.design[observed.labeled].mean(0)]
    rows, stands_for = observed.thinned()
    sample, count = observed.at(rows), terms.shape[1]
    own_z, own_terms, worth = z[rows], terms[rows].astype(np.float64), sample.worth * sample.pooled * stands_for
    in_u = worth * sample.unlabeled / (worth @ sample.unlabeled)
    centre = np.r_[np.log(belief.TYPICAL_SLOPE), np.zeros(count), _TYPICAL_LEVEL, np.zeros(count - 1)]
    spreads = belief.LOG_SLOPE_SPREAD, _INTERCEPT_SPREAD, _EFFECT_SPREAD, _LEVEL_SPREAD, _LABELING_EFFECT_SPREAD
    precision = np.repeat(spreads, [1, 1, count - 1, 1, count - 1]) ** -2.0

    def log_odds(parameters: np.ndarray, z: np.ndarray, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.exp(parameters[0]) * z + terms @ parameters[1 : 1 + count], terms @ parameters[1 + count :]

    def by_parameters(parameters: np.ndarray, by_g: np.ndarray, by_h: np.ndarray) -> np.ndarray:
        return np.c_[by_g * np.exp(parameters[0]) * own_z, by_g[:, None] * own_terms, by_h[:, None] * own_terms]

    def logit_alpha(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """And its gradient."""
        g, h = log_odds(parameters, own_z, own_terms)
        chances = expit(rowwise.hidden_log_odds(g, h))
        mean, spread = np.clip(in_u @ chances, 1e-9, 1 - 1e-9), chances * (1 - chances)
        return logit(mean), in_u @ by_parameters(parameters, spread, -spread * expit(h)) / (mean * (1 - mean))

    def objective(parameters: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        values, by_g, by_h = rowwise.log_likelihood(*log_odds(parameters, own_z, own_terms), sample)
        by_row, away = by_parameters(parameters, by_g, by_h), parameters - centre
        value, gradient = values @ worth - precision @ away**2 / 2, worth @ by_row - precision * away
        information = (by_row.T * worth) @ by_row + np.diag(precision)
        if alpha is None:
            return value, gradient, information
        found, slope = logit_alpha(parameters)
        miss, slope = (found - logit(alpha)) / _GIVEN_SPREAD, slope / _GIVEN_SPREAD
        return value - miss**2 / 2, gradient - miss * slope, information + np.outer(slope, slope)

    best, _, information = maximise(objective, centre)
    estimate, gradient = logit_alpha(best)
    reach = _ERRORS * np.sqrt(gradient @ np.linalg.solve(information, gradient)) + _MISFIT_MARGIN
    return ColumnFit(*log_odds(best, z, terms), expit(estimate + reach * np.array([0, -1, 1])))
