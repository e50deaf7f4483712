"""The rate of spontaneous events: a trend times cycles, each a broken line through positive values at fine knots."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse

from pujax.intensity.cycles import Period
from pujax.intensity.grids import Field
from pujax.intensity.windows import Window

_EVENTS_A_KNOT, _TREND_INTERVALS = 40, (4, 512)
_CYCLE_INTERVALS, _WEEK_INTERVALS = 96, 336  # a quarter of an hour in a day, and half an hour in a week
_SAMPLES_A_TURN, _SAMPLES = 256, (2**13, 2**21)  # for integrals
_CURVE_COST = 3.0  # nats for being anything but flat, since the best of several smoothnesses is taken
_SPLINE_COST = 1.5  # nats a weight. At Akaike's 1, splines took up the tails of power laws, since they see ahead
_KNOT_COST = 4.0  # nats for a knot whose place was chosen too
_RECENT = 1 / 8  # of the window, whose mean trend is carried beyond it


class Background(NamedTuple):
    """Over the window's unit interval."""

    trend: Field
    cycles: tuple[tuple[Period, Field], ...]  # each has a mean of 1

    @property
    def smooth(self) -> bool:
        return bool(np.ptp(self.trend.values) > 0)

    def at(self, window: Window, unit: np.ndarray) -> np.ndarray:
        rate = np.interp(unit, self.trend.nodes[0], self.trend.values)
        if self.smooth and (later := unit > 1 + 1e-9).any():
            rate[later] = self.trend([np.linspace(1 - _RECENT, 1, 257)]).mean()
        return rate * self.cyclic(window, unit)

    def cyclic(self, window: Window, unit: np.ndarray) -> np.ndarray:
        factors = (np.interp(period.phase(window, unit), f.nodes[0], f.values) for period, f in self.cycles)
        return functools.reduce(np.multiply, factors, np.ones(len(unit)))

    def cumulative(self, window: Window, first: float, last: float) -> tuple[np.ndarray, np.ndarray]:
        """Times from `first` to `last`, counted from the window's start, and the expected count up to each."""
        edges = lattice([period for period, _ in self.cycles], first, last)
        rates = self.at(window, (edges[1:] + edges[:-1]) / 2 / window.span[0])
        return edges, np.append(0, np.cumsum(rates * np.diff(edges)))


def lattice(periods: list[Period], first: float, last: float) -> np.ndarray:
    """Edges of cells that are short enough to integrate over. An odd number of them cannot keep step with a cycle."""
    turns = max([(last - first) / period.length for period in periods], default=0)
    return np.linspace(first, last, int(np.clip(_SAMPLES_A_TURN * turns, *_SAMPLES)) // 2 * 2 + 2)


class Curve(NamedTuple):
    """Positive functions at a term's knots, to be mixed with positive weights."""

    basis: np.ndarray
    cost: float


@dataclasses.dataclass(eq=False)
class Term:
    """The trend or a cycle, while it is fitted."""

    period: Period | None
    length: float
    places: tuple[np.ndarray, np.ndarray]  # of the events and of the lattice's cells, from 0 to 1
    curve: Curve
    weights: np.ndarray
    optional: bool  # may it stay flat?

    @classmethod
    def flat(
        cls, period: Period | None, window: Window, units: tuple[np.ndarray, np.ndarray], optional: bool
    ) -> "Term":
        if period is None:
            intervals = int(np.clip(2 ** np.floor(np.log2(len(units[0]) / _EVENTS_A_KNOT)), *_TREND_INTERVALS))
        else:
            intervals = _WEEK_INTERVALS if period.name == "W" else _CYCLE_INTERVALS
            units = period.phase(window, units[0]), period.phase(window, units[1])
        length = period.length if period else window.span[0]
        return cls(period, length, units, Curve(np.ones((intervals + 1, 1)), 0.0), np.ones(1), optional)

    @property
    def values(self) -> np.ndarray:
        return self.curve.basis @ self.weights

    @property
    def is_flat(self) -> bool:
        return len(self.weights) == 1

    @functools.cached_property
    def interpolation(self) -> list[scipy.sparse.csr_array]:
        """From values at the knots to those at the events, and at the lattice's cells."""
        knots, matrices = len(self.curve.basis), []
        for places in self.places:
            left = np.minimum(places * (knots - 1), knots - 2).astype(np.int32)
            part = np.float32(places * (knots - 1) - left).clip(0, 1)
            entries = np.stack([1 - part, part], 1).ravel(), np.stack([left, left + 1], 1).ravel()
            rows = np.arange(0, 2 * len(left) + 1, 2, dtype=np.int32)
            matrices.append(scipy.sparse.csr_array((*entries, rows), (len(left), knots)))
        return matrices

    def factors(self) -> list[np.ndarray]:
        """At the events, and at the lattice's cells."""
        return [self.weights] * 2 if self.is_flat else [matrix @ self.values for matrix in self.interpolation]

    def curves(self) -> Iterator[Curve]:
        """Flat, straight, and cubic splines with ever more knots."""
        x = np.linspace(0, 1, len(self.curve.basis))[:, None]
        if self.optional:
            yield Curve(np.ones_like(x), 0.0)
        if not self.period:
            yield Curve(np.hstack([1 - x, x]), _CURVE_COST + 1)
        for intervals in sorted(base * 2**power for base in (1, 3) for power in range(10)):
            if 4 * bool(self.period) <= intervals <= min(len(x) // 2, len(self.places[0]) // 8 + 4):
                distance = x * intervals - (np.arange(intervals) if self.period else np.arange(-1, intervals + 2))
                distance = np.abs((distance + intervals / 2) % intervals - intervals / 2 if self.period else distance)
                basis = ((2 - distance).clip(0) ** 3 - 4 * (1 - distance).clip(0) ** 3) / 6
                yield Curve(basis, _CURVE_COST + _SPLINE_COST * (basis.shape[1] - 1))


def broken_line(values: np.ndarray, information: np.ndarray) -> Curve:
    """Just the knots at which noisy `values` plainly bend, by backward elimination. It follows jumps and bursts."""
    scale = np.sqrt(np.diag(information))
    covariance = scipy.linalg.inv(information / scale / scale[:, None]) / scale / scale[:, None]
    bends, spread = np.diff(values, 2), np.diff(np.diff(covariance, 2, 0), 2, 1).copy(order="F")
    kept = np.ones(len(bends), bool)
    while kept.any():
        losses = np.where(kept, bends**2 / (2 * np.abs(np.diag(spread)) + 1e-300), np.inf)
        if losses[weakest := losses.argmin()] > _KNOT_COST:
            break
        along = spread[:, weakest].copy()
        bends, kept[weakest] = bends - along * (bends[weakest] / along[weakest]), False
        spread = scipy.linalg.blas.dger(-1 / along[weakest], along, along, a=spread, overwrite_a=True)
    knots = np.flatnonzero(np.r_[True, kept, True])
    basis = np.transpose([np.interp(np.arange(len(values)), knots, row) for row in np.eye(len(knots))])
    return Curve(basis, _CURVE_COST + 1 + _KNOT_COST * kept.sum())


def assembled(terms: list[Term], least: float) -> Background:
    """The trend is the last term. It is held at `least` or above, so that no event is ever impossible."""
    *cycles, trend = terms
    means = [np.trapezoid(term.values) / (len(term.values) - 1) for term in cycles]
    kept = tuple(
        (term.period, _field(np.maximum(term.values / mean, least / trend.values.max(initial=least))))
        for term, mean in zip(cycles, means, strict=True)
        if term.period and not term.is_flat and mean > 0
    )
    values = np.maximum(trend.values * np.prod(means), least)
    return Background(_field(values[:2] if trend.is_flat else values), kept)


def constant(rate: float) -> Background:
    return Background(_field(np.full(2, rate)), ())


def _field(values: np.ndarray) -> Field:
    return Field((np.linspace(0, 1, len(values)),), (False,), values)
