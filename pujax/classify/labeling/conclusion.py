"""From one seed's held-out scores to its calibration and its count, by the weakest assumption that the data allow."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit, logit

from pujax.classify.labeling import audit, by_columns, doubts, rowwise
from pujax.classify.labeling.at_random import AtRandom
from pujax.classify.labeling.likelihood import Scores
from pujax.classify.labeling.newton import maximise
from pujax.classify.labeling.observed import Observed
from pujax.classify.labeling.prevalence import Basis

_TINY = 1e-6
_SIZE_TELLS = 3.0  # standard errors of the correlation between a group's size and its score


class Finding(NamedTuple):
    """Arrays have an entry for each row, apart from the first two."""

    coefficients: np.ndarray  # of 1, the score and any terms of the design, in a new row's log-odds
    alphas: np.ndarray  # the fraction of U's weight that is positive, and the ends of its interval
    hidden: np.ndarray  # the chance of being positive, given that it is not labelled
    basis: Basis
    doubts: tuple[str, ...]


def conclude(labeling: AtRandom, z: np.ndarray, observed: Observed, alpha: float | None) -> Finding:
    """`alpha` is the fraction of U that is positive, if it is known."""
    z = z.astype(np.float64)
    observed = _with_telling_sizes(z, observed)
    labeled, unlabeled = observed.labeled, observed.unlabeled
    worth = observed.worth[labeled], observed.worth[unlabeled]
    scores = Scores(z[labeled], z[unlabeled], np.concatenate(worth), observed.outcome[unlabeled])
    free = labeling.calibrate(scores)
    curve = free if alpha is None else labeling.calibrate(scores, alpha)
    basis: Basis = "random" if observed.design is None else "columns"
    if observed.design is None:
        g = curve.slope * z + curve.intercept
        h = np.full(len(z), np.log(worth[0].sum() / (curve.alpha * worth[1].sum())))
        alphas = np.array([curve.alpha, curve.low, curve.high])
    else:
        g, h, alphas = by_columns.fit(z, observed, alpha)
    log_odds = rowwise.hidden_log_odds(g, h)

    if alpha is not None:
        basis, found = "given", doubts.of_given(free, alpha, biased=observed.design is not None)
    elif audited := audit.fit(log_odds[unlabeled], observed.outcome[unlabeled], worth[1]):
        basis, alphas, found = "checked", audited.alphas, ()
        log_odds = audited.shift + audited.slope * log_odds
    else:
        alphas, found = doubts.of_estimate(labeling, scores, free, alphas, biased=observed.design is not None)
        alphas = _with_outcomes(alphas, expit(log_odds), observed)
    hidden = np.where(np.isnan(observed.outcome), expit(log_odds), observed.outcome)
    if basis == "given":
        alphas = np.full(3, alpha)
    else:
        alphas = reweighed(alphas, hidden[unlabeled], worth[1], observed.weight[unlabeled])

    if basis == "checked" or observed.design is not None or not observed.pooled.all():
        coefficients = _population_curve(z, np.where(labeled, 1.0, hidden), observed)
    else:  # the pool's curve, moved to the population's prior
        pool_prior = (worth[0].sum() + curve.alpha * worth[1].sum()) / scores.worth.sum()  # type: ignore[union-attr]
        coefficients = np.array([curve.intercept + _logit(observed.prior(alphas[0])) - _logit(pool_prior), curve.slope])
    return Finding(coefficients, alphas, hidden, basis, found)


def reweighed(alphas: np.ndarray, chances: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Fractions that are positive under one weighting of the rows, moved in log-odds to another."""
    shift = _logit(np.average(chances, weights=after)) - _logit(np.average(chances, weights=before))
    return expit(logit(alphas) + shift)


def _logit(chance: float) -> float:
    return logit(np.clip(chance, _TINY, 1 - _TINY))


def _with_telling_sizes(z: np.ndarray, observed: Observed) -> Observed:
    """Counting each group once is right only if positives and negatives come in groups of like size.

    If they do not, every row keeps its own weight, and all are scaled down alike to what the groups are worth.
    """
    rows, worth = observed.unlabeled, observed.worth
    if np.ptp(discount := observed.weight[rows] / np.maximum(worth[rows], _TINY)) < _TINY or not np.ptp(z[rows]):
        return observed
    (size_variance, covariance), (_, z_variance) = np.cov(discount, z[rows], aweights=worth[rows])
    if abs(covariance) * np.sqrt(worth[rows].sum() / (size_variance * z_variance + _TINY)) < _SIZE_TELLS:
        return observed
    weight, own = observed.weight[observed.labeled], worth[observed.labeled]
    return observed._replace(worth=observed.weight * weight.sum() / np.sum(weight**2 / np.maximum(own, _TINY)))


def _with_outcomes(alphas: np.ndarray, chances: np.ndarray, observed: Observed) -> np.ndarray:
    """The checked rows count as what they are, and not as what they were expected to be."""
    checked, total = observed.checked, observed.worth[observed.unlabeled].sum()
    worth, outcome = observed.worth[checked] / total, observed.outcome[checked]
    moved = np.where(alphas < 1, alphas + worth @ (outcome - chances[checked]), 1)
    return np.clip(moved, worth @ outcome, 1 - worth @ (1 - outcome))


def _population_curve(z: np.ndarray, positive: np.ndarray, observed: Observed) -> np.ndarray:
    """The logistic regression of each row's chance of being positive, over the population."""
    rows, stands_for = observed.thinned()
    centre, unit = z.mean(), z.std() or 1.0
    x = np.c_[np.ones(len(rows)), (z[rows] - centre) / unit]
    x = x if observed.design is None else np.c_[x, observed.design[rows]]
    weights, y, ridge = observed.population[rows] * stands_for, positive[rows], 0.01  # which only keeps it finite

    def objective(b: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        p, value = expit(x @ b), weights @ (y * (x @ b) + log_expit(-x @ b)) - ridge * b @ b / 2
        return value, (weights * (y - p)) @ x - ridge * b, (x.T * weights * p * (1 - p)) @ x + ridge * np.eye(len(b))

    best = maximise(objective, np.zeros(x.shape[1]))[0]
    return np.r_[best[0] - best[1] * centre / unit, best[1] / unit, best[2:]]
