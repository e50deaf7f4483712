"""Where the events' rate may jump, as at an outage or a new way of recording. A kernel would otherwise take that up."""

import numpy as np
from scipy.special import xlogy

WIDTH = 1e-9  # of the window, over which a jump is made
_EDGES = 128  # even in time, and as many again even in events
_LEAST_COST, _MOST_JUMPS = 8.0, 12  # nats for a jump; the cost is doubled until there are few enough


def jumps(places: np.ndarray, shortest: float) -> np.ndarray:
    """The edges of Bayesian blocks (Scargle and others, 2013) in the unit interval, each then moved to its event."""

    def log_likelihood(counts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        return xlogy(counts.clip(0), counts.clip(0) / lengths.clip(shortest))

    ordered = np.sort(places)
    edges = np.union1d(np.linspace(0, 1, _EDGES + 1), ordered[:: 1 + len(ordered) // _EDGES])
    before = np.append(np.searchsorted(ordered, edges[:-1]), len(ordered))
    fitness, cost = log_likelihood(before - before[:, None], edges - edges[:, None]), _LEAST_COST
    while len(kept := _best_blocks(fitness - cost)) > _MOST_JUMPS + 2:
        cost *= 2
    found = edges[kept]
    for i in range(1, len(found) - 1):
        start, end = found[i - 1], found[i + 1]
        inside = ordered[np.searchsorted(ordered, start, "right") : np.searchsorted(ordered, end)]
        counts = np.arange(len(inside)) + np.array([[0], [1]])  # with each event just after the jump, and just before
        if len(inside):
            gains = log_likelihood(counts, inside - start) + log_likelihood(len(inside) - counts, end - inside)
            side, event = np.unravel_index(gains.argmax(), gains.shape)
            found[i] = inside[event] + (2 * side - 1) * 2 * WIDTH
    found = np.append(0, found[1:-1].clip(shortest, 1 - shortest))
    for i in range(1, len(found)):  # tied events would otherwise have a block of no length
        found[i] = max(found[i], found[i - 1] + shortest)
    return found[(found > 0) & (found < 1 - shortest / 2)]


def _best_blocks(fitness: np.ndarray) -> list[int]:
    best, last = np.zeros(len(fitness)), np.zeros(len(fitness), int)
    for end in range(1, len(fitness)):
        totals = best[:end] + fitness[:end, end]
        last[end] = totals.argmax()
        best[end] = totals[last[end]]
    kept = [len(fitness) - 1]
    while kept[-1]:
        kept.append(last[kept[-1]])
    return kept[::-1]
