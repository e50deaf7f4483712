"""How a mark scales an event's kernel: by a positive mixture of exp(α·z), z being the standardised mark."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from pujax.intensity.hawkes.bank import Bank
from pujax.intensity.hawkes.catalog import Catalog
from pujax.intensity.hawkes.solver import Problem

_EXPONENTS = (-2.0, 2.5)  # the range searched; earthquakes' usual 0.8 to 2.8 a magnitude are 0.35 to 1.2 here
_BESIDE = 0.5  # the best exponent, for kernels whose quick and slow parts scale differently
_PILOT_EVENTS = 2**15
_SKEWED = 4.0  # beyond which positive marks, such as amounts, are logged; magnitudes have a skewness near 2
_STEEPEST_BEYOND = 1.0  # exponent past the largest mark that was seen
_LARGEST_LOG = 30.0


class Scaling(NamedTuple):
    exponents: np.ndarray
    means: np.ndarray  # of each exp(α·z) over the fit's events, so that an average event has size 1
    offset: float | None = None  # if marks are logged, what is added first
    centre: float = 0.0
    spread: float = 1.0
    lowest: float = 0.0  # of z
    highest: float = 0.0

    @classmethod
    def of(cls, catalog: Catalog, bank: Bank) -> "Scaling":
        """The exponents are 0, the one that suits a rough kernel best, and one on each side of that."""
        marks = catalog.marks
        if marks is None or not np.ptp(seen := marks[catalog.counted]):
            return cls(np.zeros(1), np.ones(1))
        skewed = marks.min() >= 0 and np.mean((seen - seen.mean()) ** 3) > _SKEWED * seen.std() ** 3
        offset = float(marks[marks > 0].min()) if skewed else None
        values = _logged(marks, offset)
        centre, spread = float(values[catalog.counted].mean()), float(values[catalog.counted].std())
        lowest, highest = (float(x - centre) / spread for x in (values.min(), values.max()))

        def scaling(*exponents: float) -> Scaling:
            raw = cls(np.array(exponents), np.ones(len(exponents)), offset, centre, spread, lowest, highest)
            return raw._replace(means=raw.sizes(seen, len(seen)).mean(1))

        stride = 1 + len(seen) // _PILOT_EVENTS
        clock = catalog.clock[catalog.counted]
        clock = clock[np.random.default_rng(0).random(len(clock)) * stride < 1]

        def loss(exponent: float) -> float:
            source = catalog.source(None, scaling(exponent).sizes(marks, len(marks)))
            design = [np.ones((1, len(clock)), np.float32), bank.sums(source.clock, source.sizes, clock)]
            return -Problem(design, np.append(catalog.duration, source.masses(bank)) / stride).maximize().value

        grid = np.arange(_EXPONENTS[0], _EXPONENTS[1] + 0.1, 1.5 * _BESIDE)
        start = grid[np.argmin([loss(exponent) for exponent in grid])]
        bounds = np.clip([start - _BESIDE, start + _BESIDE], *_EXPONENTS)
        best = float(minimize_scalar(loss, bounds=bounds, options={"xatol": 0.03}).x)
        return scaling(0.0, best, best - _BESIDE, best + _BESIDE)

    def standardised(self, marks: np.ndarray) -> np.ndarray:
        return np.maximum((_logged(marks, self.offset) - self.centre) / self.spread, self.lowest)

    def sizes(self, marks: np.ndarray | None, n: int) -> np.ndarray:
        """Shaped (exponents, n). With no marks, those of an average event."""
        if marks is None or not self.exponents.any():
            return np.broadcast_to(1.0, (len(self.exponents), n))
        z = self.standardised(marks)
        within = np.minimum(z, self.highest)
        logs = np.outer(self.exponents, within) + np.outer(self.exponents.clip(0, _STEEPEST_BEYOND), z - within)
        return np.exp(logs.clip(-_LARGEST_LOG, _LARGEST_LOG)) / self.means[:, None]


def _logged(marks: np.ndarray, offset: float | None) -> np.ndarray:
    return marks if offset is None else np.log(np.maximum(marks, 0) + offset)
