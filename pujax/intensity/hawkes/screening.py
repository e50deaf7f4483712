"""Which types might excite a type. A few exponentials rule out most pairs, so that only the rest need every atom."""

import numpy as np
from scipy.special import ndtri

from pujax.intensity.hawkes.bank import Bank
from pujax.intensity.hawkes.catalog import Source
from pujax.intensity.hawkes.solver import Problem

OCTAVES = 3  # between the decays; one that is out by a factor of 3 keeps three quarters of the evidence
SLOWEST_GAPS = 100  # the longest time scale, in mean gaps
_TESTS_A_SOURCE = 3  # in effect, since the decays overlap. About one idle source is let through for each target
_A_ROUND, _MOST_ROUNDS = 3, 60  # sources that enter together; more would let in those that only follow a true one
_MOST_VALUES = 2**26


class Screen:
    def __init__(self, bank: Bank, sources: list[Source], duration: float) -> None:
        # With marks, the best exponent stands for those beside it.
        self.bank, self.duration = bank, duration
        self.sources = [source._replace(sizes=source.sizes[:2]) for source in sources]
        self.integrals = np.concatenate([source.masses(bank) for source in self.sources])

    def suspects(self, clock: np.ndarray, rng: np.random.Generator) -> list[int]:
        """Forward selection by the score test, for the events at `clock`."""
        share = min(1, _MOST_VALUES / len(self.integrals) / len(clock))
        clock, integrals = clock[rng.random(len(clock)) < share], share * self.integrals
        design = np.concatenate([self.bank.sums(source.clock, source.sizes, clock) for source in self.sources])
        squares, each = design**2, len(design) // len(self.sources)
        chosen, weights = np.zeros(0, int), np.array([len(clock) / self.duration / share])
        least_z = -ndtri(1 / (_TESTS_A_SOURCE * max(len(self.sources), 10)))
        for _ in range(_MOST_ROUNDS):
            rows = np.vstack([np.ones(len(clock), np.float32), design[chosen]])
            problem = Problem([rows], np.append(share * self.duration, integrals[chosen]))
            weights = problem.maximize(weights).weights
            inverse = 1 / problem.rates(weights)
            weighted = rows[weights > 0] * inverse**2
            cross, gram = np.float64(design @ weighted.T), np.float64(rows[weights > 0] @ weighted.T)
            total = squares @ inverse**2
            variance = total - np.sum(cross @ np.linalg.pinv(gram, 1e-10, hermitian=True) * cross, 1)
            z = (design @ inverse - integrals) / np.sqrt(np.maximum(variance, 1e-4 * total) + 1e-300)
            z[chosen] = 0
            best = z.reshape(-1, each).argmax(1) + each * np.arange(len(self.sources))
            entering = [atom for atom in best[np.argsort(-z[best])[:_A_ROUND]] if z[atom] > least_z]
            if not entering:
                break
            chosen, weights = np.append(chosen, entering), np.pad(weights, (0, len(entering)))
        return list(dict.fromkeys((chosen[weights[1:] > 0] // each).tolist()))
