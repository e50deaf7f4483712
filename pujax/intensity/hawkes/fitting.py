"""`pujax.fit_hawkes`: check the input, fit each type of event, and make the result."""

import dataclasses
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from pujax.intensity import terms
from pujax.intensity.banded import one_thread
from pujax.intensity.covariates import Wanted
from pujax.intensity.cycles import Period
from pujax.intensity.events import Events
from pujax.intensity.hawkes import background, screening
from pujax.intensity.hawkes.background import Background, Term
from pujax.intensity.hawkes.bank import Bank
from pujax.intensity.hawkes.catalog import Catalog, Frame, Source
from pujax.intensity.hawkes.kernel import Kernel
from pujax.intensity.hawkes.marks import Scaling
from pujax.intensity.hawkes.options import Menu
from pujax.intensity.hawkes.result import Hawkes
from pujax.intensity.hawkes.selection import Search
from pujax.intensity.hawkes.shapes import Shape
from pujax.intensity.hawkes.solver import Problem
from pujax.intensity.rounding import Rounding

MAX_DECAYS = 64
_ENTRY_COST = 3.0  # nats for a kernel to exist, and half the log of the number of types that could be its source
_SHARED_COST = 0.5  # nats for a link with the shared shape, beyond its weight's and the log odds
_MOST_VALUES = 2**27  # of one type's design; with more, shapes are chosen on a random share of its events
_PILOT_TYPES = 6  # the commonest, whose kernels are averaged into the shape that all may share
_UNSETTLED = 0.3  # the width of an interval that earns a note
_NOTABLE_TIES = 1.1


def fit_hawkes(
    times: Any,
    window: Any,
    *,
    marks: Any = None,
    types: Any = None,
    groups: Any = None,
    exposure: int | None = None,
    smooth: bool | None = None,
    period: Any = None,
    decays: Any = None,
    rounding: Any = None,
    time_unit: str = "D",
    key: Any = 0,
) -> Hawkes:
    """Fit a process in which each event raises the rate of later ones. Excitation is in time only.

    rate = background(t) + Σ kernel(t − earlier event). The kernel's shape is learned, and may be nothing.

    Args:
        times: numbers or dates, in any order. Those up to the window's start are history: they excite, but are not
            explained. Those after its end are left out.
        window: (start, end), or a dict with one such pair for each group.
        marks: a number for each event that may scale its kernel, such as its magnitude.
        types: each event's type. Any type may excite any other.
        groups: each event's sequence. Sequences share the model, and do not excite each other.
        exposure: the number of sequences, if some were empty.
        smooth: whether the background has a trend. Left out, the events decide.
        period: the background's cycles, as for `fit_intensity`. They are looked for unless `smooth` is False.
        decays: a rate of decay, or several. The kernel is then a mixture of just those exponentials.
        rounding: "down", "nearest", "up" or "none", or such a word and its step. Left out, the times decide.
        time_unit: what rates and delays over dates are in: "W", "D", "h", "min", "s", "ms", "us" or "ns".
        key: an int or a JAX key, for spreading rounded times over their steps.

    >>> first = np.random.default_rng(0).uniform(0, 1000, 500)
    >>> process = fit_hawkes(np.append(first, first + 0.01), (0, 1001))
    >>> round(process.branching, 1)
    0.5
    """
    if not isinstance(smooth, bool | np.bool_ | None):
        raise ValueError(f"smooth must be True, False or None, not {smooth!r}")
    frame = Frame.around(times, window, marks is not None, types, rounding, time_unit, key)
    catalog = frame.catalog(times, window if isinstance(window, Mapping) else None, marks, types, groups, exposure)
    if not catalog.counted.any():
        raise ValueError(f"none of the {catalog.input_rows} events is in the window")
    with one_thread():
        process = _Fitter(frame, catalog, _checked_decays(decays), smooth, period).result()
    for note in process.notes:
        warnings.warn(note, stacklevel=2)
    return process


class _Fitted(NamedTuple):
    """One type's part of the model."""

    background: Background
    weights: np.ndarray  # shaped (sources, mark exponents × atoms)
    shapes: dict[int, str]
    margin: np.ndarray  # of the 95% interval for the count of excited events, below and above
    may_explode: bool = False


class _Fitter:
    def __init__(self, frame: Frame, catalog: Catalog, decays: Any, smooth: bool | None, period: Any) -> None:
        self.frame, self.catalog, self.smooth, self.rng = frame, catalog, smooth, np.random.default_rng(frame.seed)
        self.counts = catalog.counts(frame.type_count)
        usual_gap = catalog.duration / self.counts.mean()
        self.dispersion = _repetition(catalog.clock, catalog.types)
        longest = float(np.max(catalog.ends - catalog.starts))
        bank = (
            Bank.spanning(catalog.clock, longest, usual_gap, frame.step)
            if decays is None
            else Bank(decays, np.empty(0))
        )
        self.catalog = catalog = catalog.forgetting(float(bank.delays.max()))
        self.scaling = Scaling.of(catalog, bank.rough(1) if decays is None else bank)
        sizes = self.scaling.sizes(catalog.marks, len(catalog.times))
        self.sources: list[Source] = [catalog.source(kind, sizes) for kind in range(frame.type_count)]
        self.masses = [source.masses(bank) for source in self.sources]
        optional = decays is None or frame.type_count > 1
        self.menu = Menu(bank, len(sizes), decays is None, optional * (_ENTRY_COST + np.log(frame.type_count) / 2))
        self.periods, self.periods_optional = self._periods(period), period is None
        self.suspects = [[0]]
        if frame.type_count > 1:
            rough = bank.rough(screening.OCTAVES, screening.SLOWEST_GAPS * usual_gap) if decays is None else bank
            screen = screening.Screen(rough, self.sources, catalog.duration)
            self.suspects = [
                screen.suspects(catalog.clock[catalog.targets(kind)], self.rng) if count else []
                for kind, count in enumerate(self.counts)
            ]

    def result(self) -> Hawkes:
        bank, kinds = self.menu.bank, range(self.frame.type_count)
        if sum(map(len, self.suspects)) > 1 and len(bank) > 1:
            pilots = [self._fit(kind) for kind in np.argsort(-self.counts)[:_PILOT_TYPES]]
            pooled = sum(self.counts @ pilot.weights for pilot in pilots)
            if (found := sum(len(pilot.shapes) for pilot in pilots)) > 1:
                # With the shape known, a link has only to beat the odds that a pair has none.
                odds = max(len(pilots) * len(kinds) / found - 1, 1)
                overhead = np.log(odds) + _SHARED_COST - self.menu.entry_cost
                shared = Shape("shared", np.atleast_2d(pooled / np.sum(pooled)), np.zeros(1), np.ones(1), overhead)
                self.menu = self.menu._replace(shared=shared)
        fits = [self._fit(kind) for kind in kinds]
        weights = np.array([fit.weights for fit in fits])
        share = float(np.vdot(weights.sum(0), self.masses) / self.counts.sum())
        below, above = np.linalg.norm([fit.margin for fit in fits], axis=0) / self.counts.sum()
        process = Hawkes(
            frame=self.frame,
            catalog=self.catalog,
            backgrounds=tuple(fit.background for fit in fits),
            excitation=Kernel(bank, self.scaling, weights.reshape(len(kinds), len(kinds), -1, len(bank))),
            forms=tuple((source, target, name) for target in kinds for source, name in fits[target].shapes.items()),
            branching=min(share, 1.0),
            branching_interval=(float(max(share - below, 0)), float(min(share + above, 1))),
            notes=(),
        )
        return dataclasses.replace(process, notes=tuple(self._notes(process, any(fit.may_explode for fit in fits))))

    def _fit(self, kind: int) -> _Fitted:
        catalog, bank, suspects = self.catalog, self.menu.bank, self.suspects[kind]
        weights, least = np.zeros((len(self.sources), len(self.masses[0]))), 0.5 / catalog.duration
        if not self.counts[kind]:  # it was seen only outside the window
            return _Fitted(background.constant(least), weights, {}, np.zeros(2))
        every = rows = catalog.targets(kind)
        # Events kept at random have the same rate, times their share, given the whole history.
        share = min(1.0, _MOST_VALUES / self.counts[kind] / max(len(suspects), 1) / weights.shape[1])
        if share < 1:
            rows = np.arange(len(catalog.times))[every][self.rng.random(self.counts[kind]) < share]
        places, trending = catalog.times[rows] / self.frame.span, self.smooth is None or self.smooth
        window = self.frame.window
        knots: dict[Any, np.ndarray] = {
            one: background.cycle_knots(one, one.phase(window, places)) for one in self.periods
        }
        knots[None] = background.trend_knots(places) if trending else np.array([0.0, 1.0])
        cells, watched = self._lattice(knots)
        parts = [
            Term.flat(period, own, window, (places, cells), self.periods_optional if period else not self.smooth)
            for period, own in knots.items()
        ]
        atoms = {
            source: (bank.sums(*self.sources[source][:2], catalog.clock[rows]), share * self.masses[source])
            for source in suspects
        }
        menu = self.menu._replace(usual_gap=catalog.duration / self.counts[kind])
        search = Search(menu, parts, share * watched, atoms, self.dispersion, len(catalog.starts) == 1)
        search = search.best(bool(trending))
        for source, link in search.links.items():
            weights[source] = link.mixture
        fitted = _Fitted(
            background.assembled(search.terms, least),
            weights,
            {source: link.shape.name for source, link in search.links.items()},
            search.margin() / share,
            search.may_explode,
        )
        if share == 1:
            return fitted
        mixtures = {source: (link.shape.mixtures, link.weights) for source, link in search.links.items()}
        del search, atoms
        return self._refitted(fitted, mixtures, every)

    def _refitted(self, fitted: _Fitted, mixtures: dict[int, tuple[np.ndarray, np.ndarray]], rows: Any) -> _Fitted:
        """The chosen shapes' weights, from every event. The interval stays that of the events that chose them."""
        window, bank, weights = self.frame.window, self.menu.bank, fitted.weights.copy()
        designs = [fitted.background.at(window, self.catalog.times[rows] / self.frame.span).astype(np.float32)[None]]
        cells, watched = self._lattice(fitted.background.knots)
        integrals = [[watched @ fitted.background.at(window, cells)]]
        for source, (mix, _) in mixtures.items():
            clock, sizes = self.sources[source][:2]
            designs.append(bank.sums(clock, sizes, self.catalog.clock[rows], mix.reshape(len(mix), -1, len(bank))))
            integrals.append(mix @ self.masses[source])
        start = np.concatenate([[1], *(own for _, own in mixtures.values())])
        found = Problem(designs, np.concatenate(integrals)).maximize(start).weights
        level, *rest = np.split(found, np.cumsum(list(map(len, designs)))[:-1])
        for (source, (mix, _)), own in zip(mixtures.items(), rest, strict=True):
            weights[source] = own @ mix
        trend = fitted.background.trend
        trend = dataclasses.replace(trend, values=np.maximum(trend.values * level, 0.5 / self.catalog.duration))
        return fitted._replace(background=fitted.background._replace(trend=trend), weights=weights)

    def _lattice(self, knots: dict[Any, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Cells to integrate the background over: their middles in the unit interval, and the time watched in each."""
        edges = background.lattice(self.frame.window, knots, 0, self.frame.span)
        return (edges[1:] + edges[:-1]) / 2 / self.frame.span, np.diff(self.catalog.watched(edges)).clip(0)

    def _periods(self, period: Any) -> list[Period]:
        """Those that were given, or the lines that `fit_intensity` finds, for the likelihood to keep or drop."""
        window, catalog = self.frame.window, self.catalog
        if period is not None:
            return sorted(Period.given(period, window), key=lambda one: one.length)
        if self.smooth is not None and not self.smooth:
            return []

        def watching(times: Any) -> np.ndarray:
            elapsed = self.frame.elapsed(times)
            passed = [np.searchsorted(np.sort(edges), elapsed) for edges in (catalog.starts, catalog.ends)]
            return passed[0] - passed[1]

        exposure = watching if np.ptp(catalog.starts) or np.ptp(catalog.ends) else 1.0
        events = Events(window, [catalog.times[catalog.counted] + window.lo[0]], [Rounding()], exposure)
        wishes = terms.Wishes(Wanted({}, (), ()), None, (False,), False, "pmd", None, None, 0)
        return [cycle.period for cycle in terms.solve(events, wishes, self.rng).cycles]

    def _notes(self, process: Hawkes, may_explode: bool) -> list[str]:
        notes, (low, high) = [], process.branching_interval
        if process.explosive:
            notes.append(
                f"the fit is explosive: each event sets off {process.reproduction:.2f} others in the long run, so "
                "counts grow without bound, and simulations and forecasts are cut short"
            )
        elif may_explode:
            notes.append(
                "the growth was read as a trend in the background, but explosive excitation would look the same. The "
                "interval spans both; if you know that the background is steady, turn smooth off"
            )
        if high - low > _UNSETTLED:
            notes.append(f"the events do not settle the share that others set off: it may be {low:.2f} to {high:.2f}")
        if self.dispersion > _NOTABLE_TIES:
            notes.append(
                "many events share a time, more than rounding explains. They do not excite each other, and the "
                "interval allows for them. If they are repeated rows, remove them; if times are rounded, give rounding"
            )
        if self.frame.step and process.branching and process.delay() < self.frame.step:
            notes.append(
                f"most excitation is quicker than the times' step of {self.frame.step:g}, so its shape, and which "
                "event came first, cannot be seen"
            )
        return notes


def _repetition(clock: np.ndarray, types: np.ndarray) -> float:
    """How many events of its own type share an event's time, itself included, on average."""
    if (apart := clock[1:] > clock[:-1]).all():
        return 1.0
    piles = np.unique(np.append(0, np.cumsum(apart)) * (int(types.max()) + 1) + types, return_counts=True)[1]
    return float(piles @ piles / piles.sum())


def _checked_decays(decays: Any) -> np.ndarray | None:
    if decays is None:
        return None
    values = np.ravel(decays)
    if (
        values.dtype.kind not in "iuf"
        or not 1 <= len(values) <= MAX_DECAYS
        or not ((values > 0) & (values < np.inf)).all()
    ):
        raise ValueError(f"decays must be 1 to {MAX_DECAYS} positive numbers, not {decays!r}")
    return np.unique(values.astype(float))[::-1].copy()
