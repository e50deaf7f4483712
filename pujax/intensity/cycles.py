"""Cyclic terms: a smooth factor of the phase, (local time − start) / period mod 1, whose mean is 1."""

import dataclasses
import functools
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pujax.intensity import resolution
from pujax.intensity.events import Tally
from pujax.intensity.grids import Factor, Field, Grid, subdivided, summed
from pujax.intensity.smoothing import Counts, smooth
from pujax.intensity.windows import Window

NAMED = {"D": pd.Timedelta(1, "D"), "W": pd.Timedelta(7, "D"), "Y": pd.Timedelta(31_556_952, "s")}
_NEW_YEAR_MONDAY = pd.Timestamp("2001-01-01").as_unit("s")  # at which each named cycle starts
_MOST_PHASES = 2048
_FEW_PHASES = 64  # up to which each step of rounding is a phase of its own
_SAMPLES = 2**18  # times at which cycles are read, to average them over cells


class Period(NamedTuple):
    name: str | float
    length: float  # in the units of the window's time axis
    start: float

    @classmethod
    def parse(cls, period: Any, window: Window) -> "Period":
        axis = window.time_axis
        if isinstance(period, Real) and not isinstance(period, bool) and 0 < float(period) < np.inf:
            return cls(float(period), float(period), window.lo[axis] - window.lo[axis] % float(period))
        if not isinstance(period, str) or period not in NAMED:
            raise ValueError(
                f"period must be a positive number, one of {list(NAMED)} or a list of those, not {period!r}"
            )
        if not window.origins[axis]:
            raise ValueError(f"period {period!r} needs dates; for numbers, give its length in their own units")
        unit = pd.Timedelta(1, window.time_unit)
        since = (window.start(axis).tz_localize(None).as_unit("us") - _NEW_YEAR_MONDAY) % NAMED[period]
        return cls(period, NAMED[period] / unit, -since / unit)

    @classmethod
    def given(cls, period: Any, window: Window) -> list["Period"]:
        """From one period, several, or False for none."""
        each = [] if period is False else list(period) if isinstance(period, list | tuple | np.ndarray) else [period]
        periods = list(dict.fromkeys(cls.parse(one, window) for one in each))
        span = window.span[window.time_axis]
        for one in periods:
            if span < 0.99 * one.length:
                raise ValueError(f"period {one.name!r} is longer than the window, which is {span:g} long")
        return periods

    def phase(self, window: Window, unit_times: Any, xp: Any = np) -> Any:
        axis = window.time_axis
        elapsed = window.span[axis] * unit_times + (window.lo[axis] - self.start)
        if window.zone:
            ends = (
                (0, 1)
                if xp is not np or not len(unit_times)
                else (np.floor(unit_times.min()), np.ceil(unit_times.max()))
            )
            elapsed = elapsed + _clock_changes(window, min(ends[0], 0), max(ends[1], 1))([unit_times], xp)
        return (elapsed / self.length + 1e-10) % 1  # midnight belongs to the day that it starts


class Cycle(NamedTuple):
    period: Period
    factor: Factor
    dispersion: float  # how much more than Poisson's the counts vary, at this frequency
    drift: Field | None = (
        None  # if the period was estimated: the log variance that adds, over (time − pivot)², by phase
    )
    pivot: float = 0.0

    def variance(self, window: Window, unit_times: np.ndarray) -> np.ndarray:
        """Of the factor's logarithm."""
        phase = [self.period.phase(window, unit_times)]
        return self.factor.variance(phase) + (self.drift(phase) * (unit_times - self.pivot) ** 2 if self.drift else 0)


def described(name: str | float) -> str:
    return {"D": "daily", "W": "weekly", "Y": "yearly"}[name] if isinstance(name, str) else f"period {name:.6g}"


def fit_cycle(
    period: Period, window: Window, tally: Tally, others: np.ndarray, dispersion: float, rng: np.random.Generator
) -> Cycle:
    """Fold a one-dimensional tally by the phase, and smooth it, given the product of the other terms."""
    edges = tally.grid.edges[0] * window.span[0]
    width = np.diff(edges)[np.searchsorted(tally.counts.cumsum(), tally.counts.sum() / 2)]
    steps = period.length / width
    if steps < 2:
        raise ValueError(f"period {period.name!r} is too short for these events, which are placed only to {width:g}")
    exact = steps <= _FEW_PHASES and abs(steps - round(steps)) < 1e-6
    if exact:
        period = period._replace(
            start=period.start + (window.lo[0] + edges[1] - period.start + width / 2) % width - width / 2
        )
    phases = round(steps) if exact else min(2 ** int(np.log2(steps)), _MOST_PHASES)
    cell = (period.phase(window, tally.grid.centres[0]) * phases).astype(int)
    counts, effort = (np.bincount(cell, x / dispersion, phases) for x in (tally.counts, tally.effort * others))
    by, _ = resolution.resolving(
        counts, effort, (max(1, phases // resolution.COARSEST[1] // (1 + (period.name == "W"))),)
    )
    grid = Grid((np.linspace(0, 1, phases + 1),), (bool(exact),), (True,)).coarsened(by)
    fitted = smooth(Counts(summed(counts, by), summed(effort, by), (True,)), "pmd", rng)
    variance = (fitted.variance - 1 / max(counts.sum(), 0.5)).clip(0)  # the level's variance is the trend's
    return Cycle(period, grid.factor(fitted.rate / fitted.rate.mean(), variance), dispersion)


def retuned(cycle: Cycle, window: Window, tally: Tally, mean: np.ndarray) -> Cycle:
    """The cycle with its frequency moved by a step of Fisher scoring, and with the doubt that is left in it.

    One more turn over the window changes the log rate by slope(phase)·(t − pivot). The shape must then be refitted.
    """
    times, value = tally.points[0], cycle.factor.value
    slope = dataclasses.replace(value, values=np.gradient(np.log(value.values), value.nodes[0]))
    slopes = slope([cycle.period.phase(window, times)])
    pivot = float(np.average(times, weights=mean * slopes**2 + 1e-300))
    change = slopes * (times - pivot)
    information = mean @ change**2 / cycle.dispersion + 1  # a search places a line to within a turn at worst
    turns = window.span[0] / cycle.period.length + (tally.counts - mean) @ change / cycle.dispersion / information
    drift = dataclasses.replace(slope, values=slope.values**2 / information)
    return cycle._replace(period=Period.parse(window.span[0] / turns, window), drift=drift, pivot=pivot)


def product(cycles: tuple[Cycle, ...], window: Window, unit_times: Any, xp: Any = np) -> Any:
    factors = (cycle.factor.value([cycle.period.phase(window, unit_times, xp)], xp) for cycle in cycles)
    return functools.reduce(xp.multiply, factors, xp.ones_like(unit_times))


def mean_product(cycles: tuple[Cycle, ...], window: Window, grid: Grid) -> Any:
    """Over each cell of a grid, however long, shaped to broadcast against it."""
    if not cycles:
        return 1.0
    edges = grid.edges[window.time_axis]
    parts = max(1, _SAMPLES // len(edges)) | 1
    fine = subdivided(edges, parts)
    means = product(cycles, window, (fine[1:] + fine[:-1]) / 2).reshape(-1, parts).mean(1)
    return means.reshape([-1 if axis == window.time_axis else 1 for axis in range(window.d)])


def variance_of_mean(cycles: tuple[Cycle, ...], window: Window, unit_times: np.ndarray) -> float:
    """Of the cycles' log mean over a stretch. A whole turn has none, since a cycle's mean is 1."""
    length = np.ptp(unit_times) * window.span[window.time_axis]
    return sum(cycle.variance(window, unit_times).mean() * max(0, 1 - length / cycle.period.length) for cycle in cycles)


def harmonics(cycles: tuple[Cycle, ...], window: Window, unit_times: np.ndarray, count: int = 3) -> np.ndarray:
    """The directions in which the cycles could most easily change, as columns."""
    angles = [2 * np.pi * np.outer(cycle.period.phase(window, unit_times), np.arange(1, count + 1)) for cycle in cycles]
    return np.hstack([np.empty((len(unit_times), 0)), *map(np.sin, angles), *map(np.cos, angles)])


@functools.lru_cache(maxsize=16)
def _clock_changes(window: Window, first: float, last: float) -> Field:
    """How far local clocks have been put forward since the window began, by time in the unit box."""
    axis, hour = window.time_axis, pd.Timedelta(1, "h").as_unit("s")
    start, end = window.dates(axis, np.array([first, last]) * window.span[axis]).as_unit("us").tz_convert("UTC")
    moments = pd.date_range(start.floor("h"), end + hour, freq="30min").tz_convert(window.zone)
    ahead = (moments.tz_localize(None) - moments.tz_convert(None) - window.start(axis).utcoffset()) / pd.Timedelta(
        1, window.time_unit
    )
    changes = np.flatnonzero(np.diff(ahead, prepend=np.inf))
    nodes = np.asarray(window.elapsed(moments[changes], axis)) / window.span[axis]
    return Field((nodes,), (True,), np.asarray(ahead)[changes])
