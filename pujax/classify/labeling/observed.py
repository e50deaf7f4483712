"""What is known of each row apart from its features."""

from typing import Any, NamedTuple, Self

import numpy as np

_MOST_OF_A_KIND = 30_000  # rows that a regression reads; more would sharpen it by less than its form is wrong


class Observed(NamedTuple):
    """Each field has an entry for each row, through P, U and then the known negatives.

    Attributes:
        pooled: the rows of P and U that the likelihood covers. A row of U that repeats one of P is not among them.
        outcome: 1 or 0 for a row of U whose truth is known, or a known negative. NaN for the others, and for P.
        weight: the user's.
        worth: the row's weight in the likelihood, which is less if it has copies.
        population: its weight in the population that the prior describes.
        design: the terms on which a positive's chance of being labelled depends, if any.
    """

    labeled: np.ndarray
    pooled: np.ndarray
    outcome: np.ndarray
    weight: np.ndarray
    worth: np.ndarray
    population: np.ndarray
    design: np.ndarray | None = None

    @classmethod
    def plain(cls, n_positive: int, n_unlabeled: int, single: bool = True) -> Self:
        """Independent rows, of which nothing more is known."""
        labeled, ones = np.arange(count := n_positive + n_unlabeled) < n_positive, np.ones(count)
        return cls(labeled, np.ones(count, bool), np.full(count, np.nan), ones, ones, ones * (single | ~labeled))

    def at(self, rows: Any) -> Self:
        return self._replace(**{name: own[rows] for name, own in self._asdict().items() if own is not None})

    @property
    def unlabeled(self) -> np.ndarray:
        return self.pooled & ~self.labeled

    @property
    def checked(self) -> np.ndarray:
        return self.pooled & ~np.isnan(self.outcome)

    @property
    def labeled_share(self) -> float:
        """Of the population."""
        return float(np.average(self.labeled | (~self.pooled & (self.outcome == 1)), weights=self.population))

    def prior(self, alpha: Any) -> Any:
        """The population's share of positives, if the fraction `alpha` of the unlabelled rows is positive."""
        return self.labeled_share + alpha * np.average(self.unlabeled, weights=self.population)

    def thinned(self) -> tuple[np.ndarray, np.ndarray]:
        """An even sample of each kind of row, and how many rows each stands for. The rows must come in mixed order."""
        kinds = self.labeled, self.checked, self.unlabeled & ~self.checked, ~self.pooled
        rows = [np.flatnonzero(kind) for kind in kinds]
        samples = [own[:: 1 + len(own) // _MOST_OF_A_KIND] for own in rows]
        stands_for = [len(own) / max(len(sample), 1) for own, sample in zip(rows, samples, strict=True)]
        return np.concatenate(samples), np.repeat(stands_for, [len(sample) for sample in samples])
