"""Draws of a Hawkes process, a generation at a time (Hawkes and Oakes, 1974), for many runs at once."""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pujax.intensity.hawkes.catalog import Catalog
from pujax.intensity.hawkes.kernel import Kernel


class Drawn(NamedTuple):
    times: np.ndarray
    types: np.ndarray
    runs: np.ndarray
    likes: np.ndarray  # the fit's event whose mark each has

    def only(self, kept: np.ndarray) -> "Drawn":
        return Drawn._make(field[kept] for field in self)


def joined(parts: list[Drawn]) -> Drawn:
    return Drawn._make(map(np.concatenate, zip(*parts, strict=True)))


@dataclasses.dataclass(eq=False)
class Cascade:
    kernel: Kernel
    catalog: Catalog  # the fit's events, from which marks are drawn, and which may be history
    strengths: np.ndarray  # what each run multiplies the kernel by
    ends: np.ndarray  # of each run; they may be brought forward between generations
    rng: np.random.Generator

    def __post_init__(self) -> None:
        self.sizes, counted = self.kernel.sizes(self.catalog), self.catalog.counted
        kinds = range(len(self.kernel.weights))
        pools = [np.flatnonzero(counted & (self.catalog.types == kind)) for kind in kinds]
        pools = [pool if len(pool) else np.flatnonzero(counted)[:1] for pool in pools]
        self.pool, self.pool_edges = np.concatenate(pools), np.cumsum([0, *map(len, pools)])

    def born(self, times: np.ndarray, types: np.ndarray, runs: np.ndarray) -> Drawn:
        likes = self.pool[self.rng.integers(self.pool_edges[types], self.pool_edges[types + 1])]
        return Drawn(times, types, runs, likes).only(times <= self.ends[runs])

    def pending(self, history: np.ndarray, start: float) -> list[Drawn]:
        """The children that the fit's events numbered `history` have after `start`."""
        bank, weights, parts = self.kernel.bank, self.kernel.weights, []
        ages = start - self.catalog.times[history]
        for atom in np.flatnonzero(weights.any((0, 1, 2))):
            recent = ages < bank.reaches[atom]
            parents, age = history[recent], ages[recent]
            kinds, sizes = self.catalog.types[parents], self.sizes[:, parents]
            now, then = bank.survival(atom, age), bank.survival(atom, age + self.ends.max() - start)
            masses = np.sum(weights[..., atom].sum(0)[kinds] * sizes.T, 1) * (now - then).clip(0)
            runs = np.repeat(np.arange(len(self.ends)), self.rng.poisson(masses.sum() * self.strengths))
            if len(runs):
                chosen = self.rng.choice(len(parents), len(runs), p=masses / masses.sum())
                shares = np.einsum("nda,an->nd", weights[:, kinds[chosen], :, atom], sizes[:, chosen]).cumsum(1)
                types = np.sum(shares < self.rng.random((len(runs), 1)) * shares[:, -1:], 1)
                left = then[chosen] + self.rng.random(len(runs)) * (now - then)[chosen]
                parts.append(self.born(start - age[chosen] + bank.lags_at(np.full(len(runs), atom), left), types, runs))
        return parts

    def generations(self, first: Drawn) -> Iterator[Drawn]:
        targets, sources, exponents, atoms = self.kernel.weights.shape
        table = self.kernel.weights.transpose(1, 2, 0, 3).reshape(sources * exponents, -1)
        totals, running = table.sum(1), table.ravel().cumsum()
        starts = np.append(0, running[table.shape[1] - 1 :: table.shape[1]])
        while len(first.times):
            yield first
            first = first.only(first.times <= self.ends[first.runs])
            rows = first.types[:, None] * exponents + np.arange(exponents)
            means = totals[rows] * self.sizes[:, first.likes].T * self.strengths[first.runs, None]
            births = np.repeat(np.arange(rows.size), self.rng.poisson(means).ravel())
            parents, rows = births // exponents, rows.ravel()[births]
            entry = np.searchsorted(running, starts[rows] + (1 - self.rng.random(len(rows))) * np.diff(starts)[rows])
            lags = self.kernel.bank.lags_at(entry % atoms, self.rng.random(len(rows)))
            first = self.born(first.times[parents] + lags, entry // atoms % targets, first.runs[parents])

    def earliest(self, first: Drawn, most: int) -> Drawn:
        """One run's events in order of time, or its first `most` and one more."""
        parts, held = [first.only(np.zeros(0, int))], 0
        for generation in self.generations(first):
            parts.append(generation)
            if (held := held + len(generation.times)) > 1.5 * most + 1:
                every = joined(parts)
                self.ends[0] = np.partition(every.times, most)[most]
                parts, held = [every.only(every.times <= self.ends[0])], most + 1
        every = joined(parts)
        return every.only(np.argsort(every.times)[: most + 1])

    def counts(self, first: Drawn, since: float, kind: int | None, most: int) -> np.ndarray:
        """Each run's events after `since`, of one type or all. A run with over `most` in all stops, as infinite."""
        counts, totals = np.zeros((2, len(self.ends)))
        for generation in self.generations(first):
            wanted = (generation.times > since) & (kind is None or generation.types == kind)
            counts += np.bincount(generation.runs, wanted, len(counts))
            totals += np.bincount(generation.runs, minlength=len(counts))
            self.ends[totals > most] = -np.inf
        return np.where(totals > most, np.inf, counts)
