"""A weighted sum of encoded columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pujax.data import Scaling


@dataclass(frozen=True)
class LinearScorer:
    coefficients: np.ndarray  # shaped (seeds, columns)

    def __call__(self, rows: Any, scaling: Scaling | None) -> np.ndarray:
        return self.coefficients @ rows.T
