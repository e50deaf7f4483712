"""A few named columns of a table as a design for an additive model."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pujax.features.base import Encoder, Source
from pujax.features.tables import TableEncoder

_RAMPS = 5  # for each number: enough for a step or a hump
_MOST_TERMS = 200


@dataclass(frozen=True)
class RampEncoder(Encoder):
    """Each number becomes ramps that rise from 0 to 1 between neighbouring knots, and each category its indicators.

    A weighted sum of a number's ramps is piecewise linear, and is flat beyond the values that were seen.
    """

    kind = "columns"
    reads_tables = True
    table: TableEncoder
    knots: tuple[np.ndarray, ...]

    @classmethod
    def fit(cls, source: Source) -> Self:
        table, _ = source.once(TableEncoder.survey)
        scaled = np.concatenate([table.encode("the table", x)[0] for x in (source.positive, source.unlabeled)])
        encoder = cls(table, tuple(_knots(column) for column in scaled.T[: table.n_numbers]))
        if (terms := len(encoder.columns_of_terms)) > _MOST_TERMS:
            raise ValueError(
                f"the bias columns need {terms} terms, and at most {_MOST_TERMS} can be fitted: merge rare levels"
            )
        return encoder

    def encode(self, name: str, x: Any) -> tuple[np.ndarray, None]:
        scaled = self.table.encode(name, x)[0]
        ramps = [
            np.clip((column[:, None] - knots[:-1]) / np.diff(knots), 0, 1)
            for column, knots in zip(scaled.T, self.knots, strict=False)
        ]
        return np.hstack([*ramps, scaled[:, len(self.knots) :]], dtype=np.float32), None

    def check(self, name: str, x: Any) -> None:
        self.table.check(name, x)

    @property
    def columns_of_terms(self) -> list[str]:
        """The column that each term comes from."""
        ramps = [name for name, knots in zip(self.table.numbers, self.knots, strict=True) for _ in knots[1:]]
        return [*ramps, *self.table.flagged, *(name for name, found in self.table.categories for _ in found.levels)]

    @property
    def n_numbers(self) -> int:
        return sum(len(knots) - 1 for knots in self.knots)

    @property
    def used(self) -> dict[str, str]:
        return self.table.used


def _knots(column: np.ndarray) -> np.ndarray:
    """Quantiles of the values off the median, so that a column that is mostly zeros still gets several."""
    median = np.median(column)
    away = np.append(column[column != median], median)
    inner = np.quantile(away, np.linspace(0.01, 0.99, _RAMPS + 1), method="nearest")
    return np.unique(np.concatenate([[min(inner[0], median)], inner[1:-1], [max(inner[-1], median)]]))
