"""A linear score for each set of sparse rows, such as texts.

    (Σ + ridge·I)·w_s = the mean of set s − the mean of the background

Σ is the background's covariance, so all the sets and folds share one system. It is the least-squares fit of the ratio
of the two densities (Kanamori, Hido and Sugiyama, JMLR 2009), and is solved by conjugate gradients.
"""

from typing import Any

import numpy as np

from pujax.classify.learners.linear import LinearScorer
from pujax.classify.many.pool import FOLDS, Pool
from pujax.classify.many.shared import Shared, held_out_scores

_RIDGE = 10.0  # in rows of typical length, added along every direction. On news, 3 and 30 rank a little worse.
_ITERATIONS = 8  # more do not change the ranking
_SETS_AT_A_TIME = 32  # which bounds the working memory
_TINY = 1e-30


def fit_linear(rows: Any, pool: Pool, random: np.random.Generator) -> Shared:
    weights = np.stack([_fit_fold(rows, pool, fold) for fold in range(FOLDS)])
    scorers: Any = [LinearScorer(own[None].copy()) for own in weights.mean(0).T]
    return Shared("Linear", scorers, held_out_scores(lambda fold, x: x @ weights[fold], rows, pool))


def _fit_fold(rows: Any, pool: Pool, fold: int) -> np.ndarray:
    """Shaped (columns, sets)."""
    background, members = rows[pool.training_background(fold)], pool.training_members(fold)
    count, centre = background.shape[0], background.mean(0).astype(np.float32)
    ridge = _RIDGE * np.sum(background.data**2) / count**2

    def times_covariance(w: np.ndarray) -> np.ndarray:
        return background.T @ (background @ w - centre @ w) / count + ridge * w

    def solved(own: Any) -> np.ndarray:
        residual = np.ascontiguousarray((own @ rows).toarray().T / np.maximum(own.sum(1), 1) - centre[:, None])
        w, direction, squares = np.zeros_like(residual), residual.copy(), np.sum(residual**2, 0)
        for _ in range(_ITERATIONS):
            product = times_covariance(direction)
            step = squares / (np.sum(direction * product, 0) + _TINY)
            w += step * direction
            residual -= step * product
            squares, before = np.sum(residual**2, 0), squares
            direction = residual + squares / (before + _TINY) * direction
        return w

    return np.hstack([solved(members[s : s + _SETS_AT_A_TIME]) for s in range(0, members.shape[0], _SETS_AT_A_TIME)])
