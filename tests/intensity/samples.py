"""Events with a known rate."""

import numpy as np
import pandas as pd

MONDAY = pd.Timestamp("2023-01-02")


def thinned(rate, top, window, seed=0):
    """A Poisson process of a rate that never passes `top`."""
    rng, (lo, hi) = np.random.default_rng(seed), np.reshape(window, (-1, 2)).T
    points = rng.uniform(lo, hi, (rng.poisson(top * np.prod(hi - lo)), len(lo)))
    points = points[:, 0] if len(lo) == 1 else points
    return points[rng.random(len(points)) * top < rate(points)]


def families(parents, size, spread, d=1, seed=0):
    """A Thomas process on the unit torus, whose rate is parents·size."""
    rng = np.random.default_rng(seed)
    centres = rng.random((rng.poisson(parents), d))
    events = np.repeat(centres, rng.poisson(size, len(centres)), 0)
    return (events + rng.normal(0, spread, events.shape)) % 1


def dates(days):
    return MONDAY + pd.to_timedelta(days, "D")


def relative_error(estimate, truth):
    return np.sqrt(np.mean((estimate - truth) ** 2)) / np.mean(truth)


def coverage(estimate, points, truth):
    lower, upper = estimate.band(points)
    return np.mean((lower <= truth) & (truth <= upper))


def cascade(first, offspring, delay, end, seed=0):
    """`first`, and all their descendants before `end`, in order. `delay(rng, n)` draws lags."""
    rng, generations = np.random.default_rng(seed), [np.asarray(first)]
    while len(generations[-1]):
        parents = np.repeat(generations[-1], rng.poisson(offspring, len(generations[-1])))
        children = parents + delay(rng, len(parents))
        generations.append(children[children < end])
    return np.sort(np.concatenate(generations))


DELAYS = {
    "exponential": lambda rng, n: rng.exponential(1, n),
    "power law": lambda rng, n: 0.1 * rng.pareto(0.5, n),
    "hump": lambda rng, n: rng.gamma(6, 0.5, n),
}


def excited(n, branching=0.5, delay="exponential", rate=np.ones_like, seed=0):
    """About n events in (0, n). `rate` is a function of the unit interval, with a mean of 1, that never passes 2."""
    first = thinned(lambda t: (1 - branching) * rate(t / n), 2, (0, n), seed + 10**6)
    return cascade(first, branching, DELAYS[delay], n, seed)
