"""Hawkes processes with known answers, drawn without pujax."""

import numpy as np

DELAYS = {  # in mean gaps between events
    "exponential": lambda rng, n: rng.exponential(1, n),
    "power law": lambda rng, n: 0.1 * rng.pareto(0.5, n),  # density ∝ (lag + 0.1)^−1.5
    "hump": lambda rng, n: rng.gamma(6, 0.5, n),
    "narrow hump": lambda rng, n: np.abs(rng.normal(2, 0.25, n)),
    "dead time": lambda rng, n: 1 + rng.exponential(1, n),
    "two scales": lambda rng, n: np.where(rng.random(n) < 0.5, rng.exponential(0.05, n), rng.lognormal(1.5, 0.4, n)),
}
RATES = {  # over the unit interval, at most 2
    "constant": lambda u: np.ones_like(u),
    "ramp": lambda u: 0.2 + 1.6 * u,
    "slow wave": lambda u: 1 + 0.8 * np.sin(2 * np.pi * 2.5 * u),
    "cycle": lambda u: 1 + 0.8 * np.sin(2 * np.pi * 200 * u),
    "step": lambda u: np.where(u < 0.37, 0.4, 1.35),
    "outage": lambda u: 1.03 * ((u < 0.41) | (u > 0.44)),
    "bump": lambda u: 0.85 + 1.15 * np.exp(-(((u - 0.6) / 0.05) ** 2) / 2),
    "chirp": lambda u: 1 + 0.7 * np.sin(2 * np.pi * 12 * u**2),
}


def cascade(rng, spontaneous, matrix, delay, end):
    """Times and types in order. `spontaneous` has each type's times, and `matrix[source, target]` the offspring."""
    matrix = np.atleast_2d(matrix)
    times, types = np.concatenate(spontaneous), np.repeat(np.arange(len(matrix)), [len(x) for x in spontaneous])
    generations = []
    while len(times):
        generations.append((times, types))
        parents = np.repeat(np.arange(len(times)), rng.poisson(matrix.sum(1)[types]))
        shares = matrix.cumsum(1)[types[parents]]
        types = np.sum(shares < rng.random((len(parents), 1)) * shares[:, -1:], 1)
        times = times[parents] + delay(rng, len(parents))
        times, types = times[times < end], types[times < end]
    times, types = map(np.concatenate, zip(*generations, strict=True))
    order = np.argsort(times)
    return times[order], types[order]


def single(seed, events, branching, delay="exponential", rate="constant"):
    """About one event a unit of time, in (0, events)."""
    rng = np.random.default_rng(seed)
    proposed = rng.random(rng.poisson(2 * events * (1 - branching)))
    spontaneous = events * proposed[2 * rng.random(len(proposed)) < RATES[rate](proposed)]
    return cascade(rng, [spontaneous], branching, DELAYS[delay], events)[0]


def network(seed, events, types, delay="exponential"):
    """Times, types, the matrix and the window's end. Each type has two sources, and about one event a unit of time."""
    rng, matrix, end = np.random.default_rng(seed), np.zeros((types, types)), events / types
    for target in range(types):
        matrix[rng.choice(types, 2, replace=False), target] = rng.uniform(0.1, 0.4, 2)
    spontaneous = [rng.uniform(0, end, rng.poisson(end / 2)) for _ in range(types)]
    return *cascade(rng, spontaneous, matrix, DELAYS[delay], end), matrix, end
