"""Kernel logistic regression of P against an equally weighted U, with a length scale for each column.

    score(x) = Σ_j β_j·cos(ω_j·x + b_j)

The frequencies ω are drawn from Student's t with 3 degrees of freedom, which gives the Matérn 3/2 kernel (Rahimi and
Recht, NeurIPS 2007). A few small trees say how much each column matters, and so how fast the score may vary along it.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from flax import struct
from scipy.special import expit

from pujax.classify.learners.base import Learned, Task, Training
from pujax.classify.learners.host import HostRows, by_blocks, in_threads
from pujax.classify.learners.trees import SETTINGS
from pujax.data import Scaling
from pujax.features import Encoder

_FEWEST_OTHERS, _MOST_POSITIVES = 2000, 10_000  # rows that are fitted; past two others for a positive, little is gained
_RELEVANCE_TREES = 30
_RELEVANCE = SETTINGS | {"learning_rate": 0.1, "num_leaves": 6, "min_data_in_leaf": 5, "lambda_l2": 5}
_RELEVANCE |= {"feature_fraction": 0.5, "bagging_fraction": 0.7, "bagging_freq": 1}
_LEAST_RELEVANCE = 0.05  # of the mean, for a column that no tree used
_LEAST_SPREAD = 0.3  # added to a column's, so that a rare indicator does not become a huge distance
_NEWTON_STEPS = 3  # more do not change the ranking


class _Fold(NamedTuple):
    frequencies: np.ndarray  # (columns, features)
    phases: np.ndarray
    coefficients: np.ndarray
    intercept: np.ndarray

    def score(self, rows: np.ndarray) -> np.ndarray:
        return _waves(rows, self.frequencies, self.phases) @ self.coefficients + self.intercept


class KernelLearner(struct.PyTreeNode):
    """`ridge` is the inverse of the score's variance before any rows are seen."""

    on_host: ClassVar[bool] = True
    encoder: type[Encoder]
    features: int = 256
    ridge: float = 0.1

    def fit(self, task: Task) -> Learned:
        rows, split = HostRows.of(task), task.split
        positives = min(int(rows.targets.sum()), _MOST_POSITIVES)
        randoms = task.random.spawn(task.seeds * split.folds)

        def fit_run(run: int) -> tuple[_Fold, np.ndarray]:
            held = split.held_out(run)
            numbers = rows.sample(held, (positives, max(_FEWEST_OTHERS, 2 * positives)), randoms[run])
            fold = self._fit(rows.at(numbers), rows.targets[numbers], rows.balanced_weights(numbers), randoms[run])
            return fold, by_blocks(fold.score, rows.at(held))

        folds, held_out = zip(*in_threads(fit_run, range(len(randoms)), split.n_rows), strict=True)
        stacked = (np.reshape(part, (task.seeds, split.folds, *part[0].shape)) for part in zip(*folds, strict=True))
        by_seed = [np.concatenate(held_out[i : i + split.folds]) for i in range(0, len(folds), split.folds)]
        return Learned(KernelScorer(*stacked), by_seed, Training.in_one_go("Kernel", task.seeds))

    def _fit(self, x: np.ndarray, targets: np.ndarray, weights: np.ndarray, random: np.random.Generator) -> _Fold:
        spread = x.std(0)
        rates = np.sqrt(_relevance(x, targets, weights)) / (spread + _LEAST_SPREAD)
        rates /= np.sqrt(2 * np.sum((rates * spread) ** 2)) or 1.0  # two typical rows are then a length scale apart
        draws = random.normal(size=(len(rates), self.features)) / np.sqrt(random.chisquare(3, self.features) / 3)
        frequencies = (rates[:, None] * draws).astype(np.float32)
        phases = random.uniform(0, 2 * np.pi, self.features).astype(np.float32)
        waves = _waves(x, frequencies, phases)
        centre = waves[~targets].mean(0)  # so that every fold gives U a mean score of 0
        coefficients = _ridge_logistic(waves - centre, targets, weights, self.ridge * self.features / 2)
        return _Fold(frequencies, phases, coefficients, -centre @ coefficients)


def _relevance(x: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each column's part in what the trees gain, with a mean of about 1."""
    import lightgbm

    rows = lightgbm.Dataset(x, targets, weight=weights / weights.mean(), params={"feature_pre_filter": False})
    gains = lightgbm.train(_RELEVANCE, rows, _RELEVANCE_TREES).feature_importance("gain")
    return gains / (gains.mean() or 1.0) + _LEAST_RELEVANCE


def _waves(rows: np.ndarray, frequencies: np.ndarray, phases: np.ndarray) -> np.ndarray:
    angles = rows @ frequencies
    angles += phases
    return np.cos(angles, out=angles)


def _ridge_logistic(x: np.ndarray, targets: np.ndarray, weights: np.ndarray, ridge: float) -> np.ndarray:
    """The coefficients, without the intercept that is fitted beside them."""
    x, weights = np.c_[x, np.ones(len(x), np.float32)], weights.astype(np.float32)
    penalty, coefficients = np.append(np.full(x.shape[1] - 1, ridge), 1e-3), np.zeros(x.shape[1], np.float32)
    for _ in range(_NEWTON_STEPS):
        p = expit(x @ coefficients)
        rooted = x * np.sqrt(weights * p * (1 - p))[:, None]
        gradient = x.T @ (weights * (p - targets)) + penalty * coefficients
        coefficients -= np.linalg.solve(rooted.T @ rooted + np.diag(penalty), gradient)
    return coefficients[:-1]


@dataclass(frozen=True)
class KernelScorer:
    """Each array is shaped (seeds, folds, ...)."""

    frequencies: np.ndarray
    phases: np.ndarray
    coefficients: np.ndarray
    intercept: np.ndarray

    def __call__(self, rows: Any, scaling: Scaling | None) -> np.ndarray:
        seeds = zip(self.frequencies, self.phases, self.coefficients, self.intercept, strict=True)
        folds = [[_Fold(*parts) for parts in zip(*seed, strict=True)] for seed in seeds]
        return by_blocks(lambda block: np.mean([[fold.score(block) for fold in own] for own in folds], 1), rows)
