"""What held-out positive and unlabelled rows say about a classifier, with no negatives."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from pujax.classify.problem import Problem


class Estimates(NamedTuple):
    """Estimates for new rows of the population. They lean on the prior, and on how P is taken to have been drawn."""

    precision: float
    recall: float
    f_score: float
    auc: float


@dataclass(frozen=True)
class HeldOut:
    """The log-odds that each training row got from runs that did not train on it, or NaN if every run did.

    Attributes:
        hidden: for each row of U, the chance that it is positive.
        repeated: the rows of U that are rows of P again.
        stands_for: for each row of P and U, how many positives it stands for. None if those of P all do alike.
        population: the weight of each row of P, U and the negatives. None if `labeled_share` says it all.
        groups: the number of each row's group, for U, if there are any.
    """

    positive: np.ndarray
    unlabeled: np.ndarray
    labeled_share: float  # of the population, taken out of U to make P
    hidden: np.ndarray
    negative: np.ndarray
    repeated: np.ndarray
    stands_for: np.ndarray | None = None
    population: np.ndarray | None = None
    groups: np.ndarray | None = None

    @classmethod
    def of(cls, log_odds: np.ndarray, hidden: np.ndarray, is_random: bool, problem: Problem) -> Self:
        """From arrays with an entry for every row. Unless P `is_random`, the hidden positives must speak too."""
        observed, in_u, groups = problem.observed, problem.in_unlabeled, problem.grouping.groups
        positive, unlabeled, negative = np.split(log_odds.astype(np.float32), [in_u.start, in_u.stop])
        weighed, believed = observed.weight * observed.labeled, np.where(observed.labeled, 1, np.nan_to_num(hidden))
        stands_for = (weighed if is_random else observed.population * believed)[: in_u.stop].astype(np.float32)
        is_plain = observed.pooled.all() and not np.ptp(observed.weight)
        return cls(
            positive,
            unlabeled,
            observed.labeled_share,
            hidden[in_u].astype(np.float32),
            negative,
            np.flatnonzero(~observed.pooled[in_u]),
            None if is_random and not np.ptp(observed.weight) else stands_for,
            None if is_plain else observed.population.astype(np.float32),
            None if groups is None else groups[in_u].astype(np.int32),
        )

    @property
    def repeats_positive(self) -> np.ndarray:
        """For each row of U, whether it is a row of P again."""
        return np.isin(np.arange(len(self.unlabeled)), self.repeated)

    @property
    def known(self) -> tuple[np.ndarray, np.ndarray]:
        """The log-odds that there are for P and U, sorted."""
        return np.sort(self.positive[~np.isnan(self.positive)]), np.sort(self.unlabeled[~np.isnan(self.unlabeled)])

    def estimates(self, prior: float, cut: float) -> Estimates:
        (pos, pos_shares), (rows, shares) = self._positives(), self._population()
        recall, called = pos_shares @ (pos > cut), shares @ (rows > cut)
        hits, below = min(prior * recall, called), np.r_[0, shares.cumsum()]
        # A positive outranks half of the population's positives, and a share of its negatives that is the AUC.
        outranks = (
            pos_shares @ (below[np.searchsorted(rows, pos, "left")] + below[np.searchsorted(rows, pos, "right")]) / 2
        )
        auc = np.clip((outranks - prior / 2) / max(1 - prior, 1e-4), 0, 1)
        return Estimates(*map(float, (hits / max(called, 1e-12), min(recall, 1), 2 * hits / (called + prior), auc)))

    def best_f_score_cut(self) -> float:
        """With calibrated probabilities, the best threshold is half of the F-score that it reaches."""
        rows, shares = (each[::-1] for each in self._population())
        hits, called = np.cumsum(shares * expit(rows)), np.cumsum(shares)
        half = np.max(hits / (called + hits[-1]))
        return float(np.log(half / (1 - half)))

    def recall_cut(self, recall: float) -> float:
        """A cut that, on average, at least this share of new positives pass."""
        pos, shares = self._positives()
        # A new positive takes its place among the known ones, with a typical one's weight.
        missed = np.searchsorted(shares.cumsum(), (1 - recall) * (1 + shares @ shares) + 1e-12, "right")
        return float(np.nextafter(pos[missed - 1], -np.inf)) if missed else -np.inf

    def _positives(self) -> tuple[np.ndarray, np.ndarray]:
        if self.stands_for is None:
            return _sorted(self.positive, np.ones(len(self.positive)))
        return _sorted(np.concatenate([self.positive, self.unlabeled]), self.stands_for)

    def _population(self) -> tuple[np.ndarray, np.ndarray]:
        sets, weights = (self.positive, self.unlabeled, self.negative), self.population
        if weights is None:
            each = np.array([self.labeled_share, 1 - self.labeled_share]) / [np.sum(~np.isnan(own)) for own in sets[:2]]
            weights = np.repeat(each, [len(own) for own in sets[:2]])
        return _sorted(np.concatenate(sets), weights)


def _sorted(log_odds: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those that there are, in order, with weights that add up to 1."""
    order = np.argsort(log_odds)[: np.sum(~np.isnan(log_odds))]
    return log_odds[order], weights[order] / weights[order].sum(dtype=np.float64)
