"""How a mark scales an event's kernel: by a positive mixture of exp(α·z), z being the standardised mark."""

from typing import NamedTuple, Self

import numpy as np

# Earthquakes' usual exponents, 0.8 to 2.8 a magnitude, are 0.35 to 1.2 of these. The first must be 0.
_EXPONENTS = (0.0, -0.5, 0.5, 1.0, 1.5)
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
    def of(cls, marks: np.ndarray | None, counted: np.ndarray) -> Self:
        if marks is None or not np.ptp(marks[counted]):
            return cls(np.zeros(1), np.ones(1))
        seen = marks[counted]
        skewed = marks.min() >= 0 and np.mean((seen - seen.mean()) ** 3) > _SKEWED * seen.std() ** 3
        offset = float(marks[marks > 0].min()) if skewed else None
        values = _logged(marks, offset)
        centre, spread = float(values[counted].mean()), float(values[counted].std())
        lowest, highest = (float(x - centre) / spread for x in (values.min(), values.max()))
        raw = cls(np.array(_EXPONENTS), np.ones(len(_EXPONENTS)), offset, centre, spread, lowest, highest)
        return raw._replace(means=raw.sizes(seen, len(seen)).mean(1))

    def standardised(self, marks: np.ndarray) -> np.ndarray:
        return np.maximum((_logged(marks, self.offset) - self.centre) / self.spread, self.lowest)

    def sizes(self, marks: np.ndarray | None, n: int) -> np.ndarray:
        """Shaped (exponents, n). With no marks, those of an average event."""
        if marks is None or len(self.exponents) == 1:
            return np.ones((len(self.exponents), n))
        z = self.standardised(marks)
        within = np.minimum(z, self.highest)
        logs = np.outer(self.exponents, within) + np.outer(self.exponents.clip(0, _STEEPEST_BEYOND), z - within)
        return np.exp(logs.clip(-_LARGEST_LOG, _LARGEST_LOG)) / self.means[:, None]


def _logged(marks: np.ndarray, offset: float | None) -> np.ndarray:
    return marks if offset is None else np.log(np.maximum(marks, 0) + offset)
