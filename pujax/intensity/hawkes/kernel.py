"""A fitted kernel, and what it makes of a catalog of events."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pujax.intensity.hawkes.bank import Bank, latest_before
from pujax.intensity.hawkes.catalog import Catalog, Source
from pujax.intensity.hawkes.marks import Scaling

_TABLE = 4096  # lags at which a kernel is tabulated, to compare parents
_STRATUM = 0.5  # standard deviations of the mark, within which parents are about equally strong


class Kernel(NamedTuple):
    bank: Bank
    scaling: Scaling
    weights: np.ndarray  # shaped (target type, source type, mark exponent, atom)

    def sizes(self, catalog: Catalog) -> np.ndarray:
        return self.scaling.sizes(catalog.marks, len(catalog.times))

    def sources(self, catalog: Catalog) -> list[Source]:
        sizes = self.sizes(catalog)
        return [catalog.source(kind, sizes) for kind in range(len(self.weights))]

    def density(self, mixture: np.ndarray, lags: np.ndarray) -> np.ndarray:
        return sum((mixture[k] * self.bank.density(k, lags) for k in np.flatnonzero(mixture)), np.zeros(lags.shape))

    def survival(self, mixture: np.ndarray, lags: np.ndarray) -> np.ndarray:
        return sum((mixture[k] * self.bank.survival(k, lags) for k in np.flatnonzero(mixture)), np.zeros(lags.shape))

    def lags(self) -> np.ndarray:
        """From 0 to where every atom has ended, closely enough to interpolate between."""
        spread = np.geomspace(self.bank.delays.min() / 100, self.bank.reaches.max(), _TABLE)
        return np.unique(np.concatenate([[0], spread, self.bank.knots]))

    def excitation(self, sources: list[Source], target: int, clock: np.ndarray) -> np.ndarray:
        """What earlier events add to one type's rate, at sorted times."""
        return self._summed(sources, self.weights[target], clock)

    def offspring(self, sources: list[Source]) -> float:
        """The integral of all excitation over the window."""
        return float(np.vdot(self.weights.sum(0), [source.masses(self.bank) for source in sources]))

    def spent(self, sources: list[Source], target: int, clock: np.ndarray) -> np.ndarray:
        """The integral of `excitation` up to sorted times: all that earlier events set off, less what is to come."""
        weights, falling = self.weights[target], np.arange(len(self.bank)) < len(self.bank.decays)
        total = -self._summed(sources, weights * falling * self.bank.delays, clock)
        for source, own in zip(sources, weights, strict=True):
            if own.any():
                total += np.append(0, np.cumsum(own.sum(1) @ source.sizes))[np.searchsorted(source.clock, clock)]
            if (humps := own * ~falling).any():
                lags = self.lags()
                tables = [self.survival(mixture, lags) for mixture in humps]
                waiting = np.ones(len(clock), bool)
                for later, earlier, lag in _pairs(source.clock, clock, waiting):
                    total[later] -= _read(lags, tables, lag, source.sizes[:, earlier])
                    waiting[later] = lag < self.bank.reaches[humps.any(0)].max()
        return total

    def likeliest_parents(self, catalog: Catalog) -> tuple[np.ndarray, np.ndarray]:
        """For each event, the earlier one that adds most to its rate, or −1; and how much it adds."""
        n, lags, sizes = len(catalog.times), self.lags(), self.sizes(catalog)
        parents, best = np.full(n, -1), np.zeros(n)
        strata = np.zeros(n) if catalog.marks is None else self.scaling.standardised(catalog.marks) // _STRATUM
        for target, source in np.argwhere(self.weights.any((2, 3))):
            children, own = np.arange(n)[catalog.targets(target)], catalog.types == source
            tables = [self.density(mixture, lags) for mixture in self.weights[target, source]]
            ceilings = [np.maximum.accumulate(table[::-1])[::-1] for table in tables]
            for stratum in np.unique(strata[own])[::-1]:
                members, waiting = np.flatnonzero(own & (strata == stratum)), np.ones(len(children), bool)
                largest = sizes[:, members].max(1, keepdims=True)
                for later, earlier, lag in _pairs(catalog.clock[members], catalog.clock[children], waiting):
                    child, parent = children[later], members[earlier]
                    related = catalog.sequences[child] == catalog.sequences[parent]
                    added = _read(lags, tables, lag, sizes[:, parent]) * related
                    wins = added > best[child]
                    parents[child[wins]], best[child[wins]] = parent[wins], added[wins]
                    waiting[later] = related & (_read(lags, ceilings, lag, largest) > best[child])
        return parents, best

    def _summed(self, sources: list[Source], weights: np.ndarray, clock: np.ndarray) -> np.ndarray:
        total = np.zeros(len(clock))
        for source, own in zip(sources, weights, strict=True):
            if own.any():
                total += self.bank.sums(source.clock, source.sizes, clock, own[None], np.float64)[0]
        return total


def _pairs(sources: np.ndarray, at: np.ndarray, waiting: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
    """Each time with its latest source, then with the one before, until the caller clears its flag in `waiting`."""
    later, earlier = np.arange(len(at)), latest_before(sources, at)[0]
    while (kept := waiting[later] & (earlier >= 0)).any():
        later, earlier = later[kept], earlier[kept]
        yield later, earlier, at[later] - sources[earlier]
        earlier = earlier - 1


def _read(lags: np.ndarray, tables: list[np.ndarray], at: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """A kernel that is tabulated for each mark exponent."""
    terms = (
        size * np.interp(at, lags, table, right=0) for table, size in zip(tables, sizes, strict=True) if table.any()
    )
    return sum(terms, np.zeros(len(at)))
