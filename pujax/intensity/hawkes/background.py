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
from pujax.intensity.hawkes import jumps
from pujax.intensity.windows import Window

_EVENTS_A_KNOT, _TREND_INTERVALS = 40, (4, 512)
_CYCLE_INTERVALS, _WEEK_INTERVALS = 96, 336  # a quarter of an hour in a day, and half an hour in a week
_SHORTEST_BURST, _SHORTEST_PHASE = 1e-4, 1 / 1440  # of the window; and of a turn, so that midnight may hold a pile
_SAMPLES_A_TURN, _SAMPLES = 256, (2**13, 2**21)  # to integrate cycles
_PLAIN_SAMPLES = 2**11
_CURVE_COST = 3.0  # nats for being anything but flat, since the best of several smoothnesses is taken
_SPLINE_COST = 1.5  # nats a weight. At Akaike's 1, splines took up the tails of power laws, since they see ahead
_KNOT_COST = 6.0  # nats for a knot whose place was chosen too
_BURST, _BRIEF = 1.5, 1 / 32  # a peak: how many times the trend on both sides, this share of the window away
_RECENT = 1 / 8  # of the window, whose mean trend is carried beyond it


class Background(NamedTuple):
    """Over the window's unit interval."""

    trend: Field
    cycles: tuple[tuple[Period, Field], ...]  # each has a mean of 1

    @property
    def smooth(self) -> bool:
        return bool(np.ptp(self.trend.values) > 0)

    @property
    def knots(self) -> dict[Period | None, np.ndarray]:
        return {None: self.trend.nodes[0], **{period: factor.nodes[0] for period, factor in self.cycles}}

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
        edges = lattice(window, self.knots, first, last)
        rates = self.at(window, (edges[1:] + edges[:-1]) / 2 / window.span[0])
        return edges, np.append(0, np.cumsum(rates * np.diff(edges)))


def lattice(window: Window, knots: dict[Period | None, np.ndarray], first: float, last: float) -> np.ndarray:
    """Edges of cells that are short enough to integrate over, given the knots of the trend (None) and of each cycle."""
    span, edges, cells = window.span[0], [], _PLAIN_SAMPLES
    for period, own in knots.items():
        if period is None:
            edges.append(span * own)
            continue
        turns = np.arange(first / period.length - 2, last / period.length + 2)
        cells = max(cells, int(np.clip(_SAMPLES_A_TURN * len(turns), *_SAMPLES)))
        sheer = own[:-1][np.diff(own) < 2 * jumps.WIDTH]
        if len(sheer) and len(sheer) * len(turns) < _SAMPLES[1]:  # a narrow spike would fall between even edges
            times, phases = np.repeat(period.length * turns, len(sheer) + 1), np.tile(np.append(0, sheer), len(turns))
            times += period.length * (phases - period.phase(window, np.array([first / span])))
            edges.append(times - period.length * ((period.phase(window, times / span) - phases + 0.5) % 1 - 0.5))
    # An odd number of cells cannot keep step with a cycle.
    return np.unique(np.concatenate([np.linspace(first, last, cells // 2 * 2 + 2), *edges]).clip(first, last))


class Curve(NamedTuple):
    """Positive functions at a term's knots, to be mixed with positive weights."""

    basis: np.ndarray
    cost: float


@dataclasses.dataclass(eq=False)
class Term:
    """The trend or a cycle, while it is fitted."""

    period: Period | None
    length: float
    knots: np.ndarray
    places: tuple[np.ndarray, ...]  # of the events and of the lattice's cells, from 0 to 1
    curve: Curve
    weights: np.ndarray
    optional: bool  # may it stay flat?

    @classmethod
    def flat(
        cls, period: Period | None, knots: np.ndarray, window: Window, units: tuple[np.ndarray, ...], optional: bool
    ) -> "Term":
        places = tuple(period.phase(window, unit) for unit in units) if period else units
        length = period.length if period else window.span[0]
        return cls(period, length, knots, places, Curve(np.ones((len(knots), 1)), 0.0), np.ones(1), optional)

    @property
    def values(self) -> np.ndarray:
        return self.curve.basis @ self.weights

    @property
    def is_flat(self) -> bool:
        return len(self.weights) == 1

    @functools.cached_property
    def interpolation(self) -> list[scipy.sparse.csr_array]:
        """From values at the knots to those at the events, and at the lattice's cells."""
        knots, matrices = len(self.knots), []
        for places in self.places:
            position = np.interp(places, self.knots, np.arange(knots))
            left = np.minimum(position, knots - 2).astype(np.int32)
            part = (position - left).astype(np.float32)
            entries = np.stack([1 - part, part], 1).ravel(), np.stack([left, left + 1], 1).ravel()
            rows = np.arange(0, 2 * len(left) + 1, 2, dtype=np.int32)
            matrices.append(scipy.sparse.csr_array((*entries, rows), (len(left), knots)))
        return matrices

    def factors(self) -> list[np.ndarray]:
        """At the events, and at the lattice's cells."""
        return [self.weights] * 2 if self.is_flat else [matrix @ self.values for matrix in self.interpolation]

    def curves(self) -> Iterator[Curve]:
        """Flat, straight, and cubic splines with ever more knots."""
        x = self.knots[:, None]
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

    def broken_line(self, values: np.ndarray, information: np.ndarray, integrals: np.ndarray) -> Curve:
        """Just the knots at which noisy `values` plainly bend or jump, by backward elimination."""
        # A knot that meets no event has no curvature, yet is known to be near zero. It is counted as meeting one.
        information = information + np.diag((integrals / (values * integrals + 1)) ** 2)
        steps, widths = np.diff(np.eye(len(values)), axis=0), np.diff(self.knots)
        sheer = widths < 2 * jumps.WIDTH
        contrasts = np.vstack([np.diff(steps[~sheer] / widths[~sheer, None], axis=0), steps[sheer]])
        whitened = scipy.linalg.solve_triangular(np.linalg.cholesky(information), contrasts.T, lower=True)
        sizes, spread = contrasts @ values, np.asfortranarray(whitened.T @ whitened)
        kept = np.ones(len(sizes), bool)
        while kept.any():
            losses = np.where(kept, sizes**2 / (2 * np.abs(np.diag(spread)) + 1e-300), np.inf)
            if losses[weakest := losses.argmin()] > _KNOT_COST:
                break
            along = spread[:, weakest].copy()
            sizes, kept[weakest] = sizes - along * (sizes[weakest] / along[weakest]), False
            spread = scipy.linalg.blas.dger(-1 / along[weakest], along, along, a=spread, overwrite_a=True)
        bent, jumped = np.split(kept, [len(kept) - sheer.sum()])
        feet = np.flatnonzero(sheer)[jumped]
        chosen = self.knots[np.unique([0, *np.flatnonzero(~sheer)[1:][bent], *feet, *feet + 1, len(values) - 1])]
        basis = np.transpose([np.interp(self.knots, chosen, row) for row in np.eye(len(chosen))])
        return Curve(basis, _CURVE_COST + 1 + _KNOT_COST * (len(chosen) - 2))

    def levelled(self, values: np.ndarray) -> np.ndarray | None:
        """Values at the knots with their brief peaks cut off, or None if they have none."""
        around = np.interp(self.knots + np.array([[-_BRIEF], [_BRIEF]]), self.knots, values, 0, 0).max(0)
        near = np.abs(self.knots[:, None] - self.knots[values > _BURST * around]).min(1, initial=1) < _BRIEF
        return np.where(near, np.minimum(values, around), values) if near.any() else None

    def finest(self) -> Curve:
        return Curve(np.eye(len(self.knots)), _KNOT_COST * len(self.knots))


def trend_knots(places: np.ndarray) -> np.ndarray:
    intervals = int(np.clip(2 ** np.floor(np.log2(len(places) / _EVENTS_A_KNOT)), *_TREND_INTERVALS))
    return _knots(intervals, jumps.jumps(places, _SHORTEST_BURST))


def cycle_knots(period: Period, phases: np.ndarray) -> np.ndarray:
    return _knots(_WEEK_INTERVALS if period.name == "W" else _CYCLE_INTERVALS, jumps.jumps(phases, _SHORTEST_PHASE))


def _knots(intervals: int, found: np.ndarray) -> np.ndarray:
    """Even ones, and a pair at each place where the rate may jump."""
    even = np.linspace(0, 1, intervals + 1)
    clear = np.abs(even[:, None] - found).min(1, initial=1) * intervals > 1 / 4
    clear[[0, -1]] = True
    return np.sort(np.concatenate([even[clear], found, found + jumps.WIDTH]))


def assembled(terms: list[Term], least: float) -> Background:
    """The trend is the last term. It is held at `least` or above, so that no event is ever impossible."""
    *cycles, trend = terms
    means = [np.trapezoid(term.values, term.knots) for term in cycles]
    kept = tuple(
        (term.period, _field(term.knots, np.maximum(term.values / mean, least / trend.values.max(initial=least))))
        for term, mean in zip(cycles, means, strict=True)
        if term.period and not term.is_flat and mean > 0
    )
    values = np.maximum(trend.values * np.prod(means), least)
    return constant(values[0])._replace(cycles=kept) if trend.is_flat else Background(_field(trend.knots, values), kept)


def constant(rate: float) -> Background:
    return Background(_field(np.array([0.0, 1.0]), np.full(2, rate)), ())


def _field(knots: np.ndarray, values: np.ndarray) -> Field:
    return Field((knots,), (False,), values)
