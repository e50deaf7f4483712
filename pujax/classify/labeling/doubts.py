"""Signs that the labels are not what the model assumes, and what each does to the interval."""

import numpy as np

from pujax.classify.labeling.at_random import AtRandom
from pujax.classify.labeling.likelihood import Scores, binomial
from pujax.classify.labeling.summary import Calibration

_TOLD_APART = 5.0  # nats of log-likelihood; the best of many epochs gives up to about 4 by chance
_TOP, _NEXT = 0.15, 0.5  # of P, by score: the plainest cases, and those down to the middling ones
_MISFIT = 4.0  # nats that the top must gain from a rate of its own
_NEARLY_ALL = 0.8  # of the positives are labelled, by the estimate
_MOST = 0.55  # of the top's rows are labelled
_RISING = 2.5  # nats by which the rate at the top differs from the next rows'
_WIDEST = 30.0  # an interval whose ends are in a larger ratio is no more than an upper bound
_FAR_ABOVE = 1.25  # times the top of the interval, a given α is no rough guess of it


def of_estimate(
    labeling: AtRandom, scores: Scores, fit: Calibration, alphas: np.ndarray, biased: bool
) -> tuple[np.ndarray, tuple[str, ...]]:
    """The estimate of α and its interval, widened as need be, and the doubts. `fit` is of random labels."""
    if fit.log_likelihood <= _TOLD_APART:
        return np.array([alphas[0], 0, 1]), ("inseparable",)
    estimate, low, high = alphas
    top, middle, whole = (_counts(scores, share) for share in (_TOP, _NEXT, None))
    # Under random labels the rate of labels levels off, at the chance that a positive is labelled. If it is high and
    # still rising, the plainest cases are all known, and nothing shows how often the others are.
    rising = binomial(*top) + binomial(*(middle - top)) - binomial(*middle) > _RISING
    unlevel = not biased and rising and top[0] / top[1] > max(_MOST, middle[0] / middle[1])
    if unlevel or whole[0] / (whole[0] + estimate * (whole[1] - whole[0])) > _NEARLY_ALL:
        return np.array([estimate, low, 1]), ("collapsed",)

    found = []
    if not biased and (rest := _without_top(scores)) is not None:
        # A few finds that were marked as known bend only the top of the curve, so the interval must hold without it.
        refit, below = labeling.calibrate(rest), whole - top
        widened = 1 - (1 - refit.high) * (below[1] - below[0]) / (whole[1] - whole[0])
        gain = refit.log_likelihood + binomial(*below) + binomial(*top) - fit.log_likelihood - binomial(*whole)
        found = ["misfit"] if gain > _MISFIT and widened > high else []
        high = max(high, widened)
    return np.array([estimate, low, high]), (*found, *(["overlapping"] if high > _WIDEST * low else []))


def of_given(fit: Calibration, alpha: float, biased: bool) -> tuple[str, ...]:
    """Random labels bound α from above. Far more positives than that can hide only among rows unlike P."""
    if fit.log_likelihood <= _TOLD_APART:
        return ("inseparable",)
    return ("contradicted",) if not biased and alpha > _FAR_ABOVE * fit.high else ()


def _above(scores: Scores, share: float | None) -> np.ndarray:
    """Which rows, through P and U, score as high as that share of P."""
    cut = -np.inf if share is None else np.quantile(scores.positive, 1 - share)
    return np.concatenate([scores.positive, scores.unlabeled]) >= cut


def _counts(scores: Scores, share: float | None) -> np.ndarray:
    """The worth of the labelled rows among those, and of all of them."""
    worth = _above(scores, share) * (1.0 if scores.worth is None else scores.worth)
    return np.array([worth[: len(scores.positive)].sum(), worth.sum()]) + np.finfo(np.float32).tiny


def _without_top(scores: Scores) -> Scores | None:
    """None if ties leave no rest."""
    in_p, in_u = np.split(kept := ~_above(scores, _TOP), [len(scores.positive)])
    if not (in_p.any() and in_u.any()):
        return None
    worth, outcome = (
        None if own is None else own[rows] for own, rows in ((scores.worth, kept), (scores.outcome, in_u))
    )
    return Scores(scores.positive[in_p], scores.unlabeled[in_u], worth, outcome)
