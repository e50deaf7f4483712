"""The count in a stretch beyond the window.

    count ~ negative binomial(mean = ∫ exposure·cycles·covariates·exp(f)),    f = level + slope·t + two random walks

One walk moves the level and the other the slope. How fast they move, and how overdispersed the counts are, is averaged
over by each choice's marginal likelihood on the window's own history, under Laplace's approximation.
"""

import itertools
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, softmax

HISTORY_BLOCKS, FUTURE_BLOCKS = 48, 12
_DRAWS = 20_000
_LEVEL_SD = 3.0
# On the log scale, with the window as the unit of time. Each starts from none at all.
_LEVEL_WALKS = (0.0, 0.15, 0.3, 0.6, 1.2, 2.7)
_SLOPES = ((0.0, 0.0), (1.5, 0.0), (1.5, 1.5), (3.0, 6.0), (10.0, 25.0))  # the slope's standard deviation, and its walk
_EXCESS_DISPERSIONS = (1e-3, 0.4, 1.0, 2.5, 6.0, 15.0, 40.0, 150.0, 1e3, 1e4)
_TEMPERATURE = 2.0  # none of the choices is the truth, so those a few nats behind keep a say
_NEWTON_STEPS = 8
_TAIL = 0.99  # the quantile at which draws are capped for the mean, since a lognormal's far tail would swamp it


class Forecast(NamedTuple):
    """A count, and its prediction interval."""

    mean: float
    low: float
    high: float


class History(NamedTuple):
    """Equal blocks of time across the window."""

    counts: np.ndarray  # in multiples of `unit`
    expected: np.ndarray  # the count that a trend of 1 would give, likewise
    unit: float  # what one event typically weighs


def forecast(
    history: History, times: np.ndarray, expected: np.ndarray, variance: float, level: float, rng: np.random.Generator
) -> Forecast:
    """From draws of the posterior predictive distribution. The arguments are those of `drawn_means`."""
    mean, dispersed = drawn_means(history, times, expected, variance, rng)
    count = history.unit * rng.poisson(np.minimum(dispersed, 1e18))
    low, high = np.quantile(count, [(1 - level) / 2, (1 + level) / 2], method="inverted_cdf")
    return Forecast(float(history.unit * np.minimum(mean, np.quantile(mean, _TAIL)).mean()), float(low), float(high))


def drawn_means(
    history: History, times: np.ndarray, expected: np.ndarray, variance: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Draws of the count's mean, in multiples of the history's unit: without, and with, its overdispersion.

    Args:
        times: the middles of the stretch's blocks, in the unit box.
        expected: the count that a trend of 1 would put in each.
        variance: that of the logarithm of `expected`.
    """
    seen = history.expected > 0
    past = ((np.arange(len(seen)) + 0.5) / len(seen))[seen]
    flat = max(history.counts.sum(), 0.5) / history.expected.sum()
    counts, usual, n = history.counts[seen], flat * history.expected[seen], len(past)
    choices = list(itertools.product(*map(range, map(len, (_LEVEL_WALKS, _SLOPES, _EXCESS_DISPERSIONS)))))
    walk, slope, excess = np.array(choices).T
    # No slope, and Poisson counts, each have half the prior. A level that never moves has no such claim.
    log_prior = sum(np.log(index.max()) * (index == 0) for index in (slope, excess))
    covariance = _covariances(np.append(past, times) - 1, np.take(_LEVEL_WALKS, walk), np.take(_SLOPES, slope, 0))
    excess = np.take(_EXCESS_DISPERSIONS, excess)
    pull, gain, log_evidence = _posterior(covariance[:, :n, :n], counts, usual, usual / excess[:, None])

    means, future = [], flat * expected / history.unit
    drawn = rng.multinomial(_DRAWS, softmax(log_evidence / _TEMPERATURE + log_prior))
    for i in np.flatnonzero(drawn):
        cross = covariance[i, n:, :n]
        spread = covariance[i, n:, n:] - cross @ gain[i] @ cross.T + variance
        paths = rng.multivariate_normal(cross @ pull[i], spread, drawn[i], check_valid="ignore", method="eigh")
        means.append(np.exp(np.minimum(paths, 15)) @ future)
    mean, size = np.concatenate(means), np.repeat(future.sum() / excess, drawn) + 1e-12
    return mean, mean * rng.gamma(size, 1 / size)


def _covariances(t: np.ndarray, walks: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """Of f at times counted from the window's end, where both walks start, backwards and forwards."""
    near, far = np.minimum.outer(abs(t), abs(t)) * (np.outer(t, t) > 0), np.maximum.outer(abs(t), abs(t))
    kernels = np.stack([near, np.outer(t, t), near**2 * (3 * far - near) / 6])
    return _LEVEL_SD**2 + np.tensordot(np.column_stack([walks, slopes]) ** 2, kernels, 1)


def _posterior(
    covariance: np.ndarray, counts: np.ndarray, usual: np.ndarray, size: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each prior K: K⁻¹·(the mode of f), (K + W⁻¹)⁻¹ and the log evidence (Rasmussen and Williams, section 3.4)."""
    identity = np.eye(len(counts))
    f = np.broadcast_to(np.log((counts + 1) / (usual + 1)), size.shape)
    for _ in range(_NEWTON_STEPS):
        mean = usual * np.exp(f)
        chance = mean / (mean + size)
        weight = (counts + size) * chance * (1 - chance)
        system = identity + weight[..., None] * covariance
        pull = np.linalg.solve(system, (weight * f + counts - (counts + size) * chance)[..., None])[..., 0]
        f = f + np.clip(np.einsum("kij,kj->ki", covariance, pull) - f, -1.5, 1.5)
    mean = usual * np.exp(f)
    likelihood = gammaln(counts + size) - gammaln(size) - size * np.log1p(mean / size) - counts * np.log1p(size / mean)
    log_evidence = likelihood.sum(1) - np.sum(pull * f, 1) / 2 - np.linalg.slogdet(system)[1] / 2
    return pull, np.linalg.solve(system, weight[..., None] * identity), log_evidence
