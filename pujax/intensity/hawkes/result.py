"""A fitted Hawkes process, and what can be asked of it."""

import dataclasses
import functools
import warnings
from typing import Any

import numpy as np
import pandas as pd

from pujax import checks
from pujax.intensity import forecasting
from pujax.intensity.bands import normal_quantile
from pujax.intensity.forecasting import FUTURE_BLOCKS, HISTORY_BLOCKS, Forecast, History
from pujax.intensity.hawkes.background import Background, lattice
from pujax.intensity.hawkes.catalog import Catalog, Frame
from pujax.intensity.hawkes.kernel import Kernel
from pujax.intensity.hawkes.simulation import Cascade, Drawn, joined
from pujax.intensity.result import FitCheck
from pujax.intensity.windows import Window

MAX_EVENTS = 10**6  # of a simulation, by default
_FORECAST_EVENTS, _FORECAST_RUNS = 2 * 10**6, (100, 4000)  # in all runs, usually; and the fewest and most runs
_RUNAWAY, _LEAST_RUNAWAY = 10, 10**4  # a forecast's run is stopped at this many times the usual count, or this count
_MOST_FORECAST = 5 * 10**5  # events in a usual run


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Hawkes:
    """What `pujax.fit_hawkes` returns. It holds the events too, since the rate depends on them.

    Attributes:
        branching: the share of the window's events that others set off. In a steady process of one type that is the
            branching ratio: the mean number of events that each sets off directly.
        branching_interval: its 95% interval, which allows for the choice of kernel and background.
        notes: what the events could not settle, in words.
    """

    frame: Frame
    catalog: Catalog
    backgrounds: tuple[Background, ...]  # by type
    excitation: Kernel
    forms: tuple[tuple[int, int, str], ...]  # a source, a target, and the name of their kernel's shape
    branching: float
    branching_interval: tuple[float, float]
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        low, high = self.branching_interval
        found = f", types={len(self.types)}" * bool(self.types) + ", smooth" * self.smooth
        found += f", periods={list(self.periods)}" * bool(self.periods) + ", explosive" * self.explosive
        return f"Hawkes(branching={self.branching:.3f} ({low:.3f} to {high:.3f}){found})"

    @property
    def window(self) -> Window:
        return self.frame.window

    @property
    def types(self) -> tuple[Any, ...]:
        return self.frame.types or ()

    @property
    def events(self) -> int:
        """How many are in the window."""
        return int(self.catalog.counted.sum())

    @property
    def smooth(self) -> bool:
        """Does the background have a trend?"""
        return any(background.smooth for background in self.backgrounds)

    @property
    def periods(self) -> tuple[str | float, ...]:
        return tuple(dict.fromkeys(period.name for background in self.backgrounds for period, _ in background.cycles))

    @property
    def matrix(self) -> pd.DataFrame:
        """How many events of each column's type are set off directly by an average event of each row's type."""
        labels = list(self.types or ("all",))
        return pd.DataFrame(self._average.sum(2).T, pd.Index(labels, name="source"), pd.Index(labels, name="target"))

    @property
    def links(self) -> pd.DataFrame:
        """A row for each entry of `matrix` that is not zero, largest first, with its shape and median delay."""
        labels, average = self.types or ("all",), self._average
        rows = [
            (
                labels[source],
                labels[target],
                average[target, source].sum(),
                self._quantile(average[target, source]),
                name,
            )
            for source, target, name in self.forms
        ]
        table = pd.DataFrame(rows, columns=["source", "target", "offspring", "delay", "shape"])
        return table.sort_values("offspring", ascending=False, ignore_index=True)

    @property
    def reproduction(self) -> float:
        """How many times larger each generation is than the last, in the long run: the spectral radius of `matrix`."""
        return float(np.abs(np.linalg.eigvals(self._average.sum(2))).max())

    @property
    def explosive(self) -> bool:
        return self.reproduction >= 1

    @functools.cached_property
    def log_likelihood(self) -> float:
        """Of the window's events."""
        return self._log_likelihood(self.catalog)

    @functools.cached_property
    def spontaneous(self) -> np.ndarray:
        """For each row of the input, the chance that no other event set it off. It is NaN outside the window."""
        return self.catalog.by_row(self._own_rates[0] / self._own_rates.sum(0), np.nan)

    @property
    def parents(self) -> np.ndarray:
        """For each row of the input, the row that is likeliest to have set it off, or −1 if none could have."""
        parents = self._parents[0]
        return self.catalog.by_row(np.where(parents < 0, -1, self.catalog.rows[parents]), -1)

    @property
    def parent_chances(self) -> np.ndarray:
        """The chance that each of `parents` did."""
        return self.catalog.by_row(np.minimum(self._parents[1] / self._own_rates.sum(0), 1), np.nan)

    def kernel(self, lags: Any, source: Any = None, target: Any = None, *, mark: float | None = None) -> np.ndarray:
        """What one event adds to the rate, `lags` later. By default it is an average event, and the rate is of all."""
        lags = np.asarray(lags, float)
        return self.excitation.density(self._mixture(source, target, mark), lags.clip(0)) * (lags >= 0)

    def offspring(self, source: Any = None, target: Any = None, *, mark: float | None = None) -> float:
        """The integral of `kernel`: how many events one sets off directly."""
        return float(self._mixture(source, target, mark).sum())

    def delay(self, share: float = 0.5, source: Any = None, target: Any = None) -> float:
        """The lag within which this share of an event's direct offspring come. It is NaN if there are none."""
        return self._quantile(self._mixture(source, target, None), checks.share("share", share))

    def background(self, times: Any, type: Any = None) -> np.ndarray:
        """The rate of spontaneous events, of one type or all. Beyond the window its trend stays at its recent mean."""
        unit = self.frame.elapsed(times) / self.frame.span
        return np.reshape(sum(self.backgrounds[k].at(self.window, unit) for k in self._kinds(type)), np.shape(times))

    def rate(self, times: Any, type: Any = None, *, group: Any = None) -> np.ndarray:
        """The rate of one type or all, given the fit's events before each time. With groups, say which."""
        if group is None and self.catalog.names is not None:
            raise ValueError("each group has its own rate, so give group=")
        elapsed, catalog = self.frame.elapsed(times), self.catalog.alone(self._sequence(group))
        order, sources = np.argsort(elapsed), self.excitation.sources(catalog)
        excited = np.empty(len(order))
        excited[order] = sum(self.excitation.excitation(sources, kind, elapsed[order]) for kind in self._kinds(type))
        return self.background(times, type) + excited.reshape(np.shape(times))

    def score(
        self, times: Any, window: Any, *, marks: Any = None, types: Any = None, groups: Any = None, exposure: Any = None
    ) -> float:
        """The log-likelihood of the events in `window`, given all of `times` that come before each."""
        return self._log_likelihood(self._catalog(times, window, marks, types, groups, exposure))

    def check(
        self, times: Any = None, window: Any = None, *, marks: Any = None, types: Any = None, groups: Any = None
    ) -> FitCheck:
        """Test events by time rescaling (Ogata, 1988). By default they are the fit's own, to which it is too kind."""
        catalog = self.catalog if times is None else self._catalog(times, window, marks, types, groups, None)
        if catalog.counted.sum() < 2:
            raise ValueError("check needs at least 2 events in the window")
        sources, rescaled, so_far = self.excitation.sources(catalog), [], 0.0
        offsets = catalog.stride * np.arange(len(catalog.starts))
        for kind, background in enumerate(self.backgrounds):  # end to end, all types and sequences are one process
            table = background.cumulative(self.window, catalog.starts.min(), catalog.ends.max())
            rows = catalog.targets(kind)
            opened, closed, reached = (
                np.interp(elapsed, *table) + self.excitation.spent(sources, kind, elapsed + shift)
                for elapsed, shift in (
                    (catalog.starts, offsets),
                    (catalog.ends, offsets),
                    (catalog.times[rows], catalog.each(offsets, rows)),
                )
            )
            totals = so_far + np.cumsum(closed - opened)
            rescaled.append(reached + catalog.each(totals - closed, rows))
            so_far = totals[-1]
        every = np.sort(np.concatenate(rescaled))
        return FitCheck.of(every / so_far, np.diff(every, prepend=0))

    def simulate(self, window: Any = None, *, group: Any = None, max_events: int = MAX_EVENTS, key: Any = 0) -> Any:
        """One sequence in `window`, by default the fit's, following on from the fit's events before its start.

        It returns the times, or with marks or types a DataFrame with the columns time, mark and type. Marks are drawn
        from the fit's. With groups, the sequence is a new one unless `group` is given. It stops at `max_events`.
        """
        start, end = (0.0, self.frame.span) if window is None else self.frame.ends(window)
        most, rng = checks.count("max_events", max_events), np.random.default_rng(checks.seed(key))
        tables = [background.cumulative(self.window, start, end) for background in self.backgrounds]
        ends = [np.interp(2 * most + 100, counts, times) for times, counts in tables]
        if min(ends) < end:  # the rest would never be reached
            end = float(min(ends))
            tables = [background.cumulative(self.window, start, end) for background in self.backgrounds]
        cascade = Cascade(self.excitation, self.catalog, np.ones(1), np.array([end]), rng)
        spontaneous = [rng.poisson(counts[-1:]) for _, counts in tables]
        drawn = cascade.earliest(self._first_generation(cascade, tables, spontaneous, start, group), most)
        times = self.frame.given(drawn.times[:most])
        if len(drawn.times) > most:
            cause = "the process is explosive, so " * self.explosive
            warnings.warn(f"{cause}the simulation stopped at max_events={most:,}, at {times[-1]}", stacklevel=2)
        table = {"time": times}
        if self.catalog.marks is not None:
            table["mark"] = self.catalog.marks[drawn.likes[:most]]
        if self.types:
            table["type"] = pd.Index(self.types)[drawn.types[:most]]
        return pd.DataFrame(table) if len(table) > 1 else times

    def forecast(
        self, stretch: Any, type: Any = None, *, group: Any = None, level: float = 0.95, key: Any = 0
    ) -> Forecast:
        """The count in a stretch beyond the window, of one type or all, with its prediction interval.

        It is simulated onward from the fit's events, allowing for doubt in the branching ratio and the background. With
        groups, it is for a new sequence, in any stretch, unless `group` is given. What runs away is infinite.
        """
        level, (since, end), sequence = checks.share("level", level), self.frame.ends(stretch), self._sequence(group)
        start = min(since, 0.0) if sequence is None else float(self.catalog.ends[sequence])
        if since < start - self.frame.step - 1e-9 * self.frame.span or end <= start:
            raise ValueError("a forecast's stretch must not start before the window ends; use simulate or score")
        rng = np.random.default_rng(checks.seed(key))
        tables = [background.cumulative(self.window, start, end) for background in self.backgrounds]
        usual = max(sum(counts[-1] for _, counts in tables), self.events * (end - start) / self.catalog.duration, 1)
        if usual > _MOST_FORECAST:
            raise ValueError(f"a forecast can hold about {_MOST_FORECAST:,} events, not {usual:,.0f}; shorten it")
        runs = int(np.clip(_FORECAST_EVENTS / usual / (_RUNAWAY if self.explosive else 1), *_FORECAST_RUNS))
        strengths, levels = self._doubts(runs, rng)
        cascade = Cascade(self.excitation, self.catalog, strengths, np.full(runs, end), rng)
        most = int(max(_RUNAWAY * usual, _LEAST_RUNAWAY))
        spontaneous = [
            rng.poisson(np.minimum(levels * self._expected(k, table, runs, rng), most + 1))
            for k, table in enumerate(tables)
        ]
        first = self._first_generation(cascade, tables, spontaneous, start, group)
        counts = cascade.counts(first, since, None if type is None else self.frame.number(type), most)
        if runaway := np.isinf(counts).mean():
            warnings.warn(f"{runaway:.1%} of the simulated futures ran away, past {most:,} events", stacklevel=2)
        low, high = np.quantile(counts, [(1 - level) / 2, (1 + level) / 2], method="inverted_cdf")
        return Forecast(float(np.minimum(counts, most).mean() if high < np.inf else np.inf), float(low), float(high))

    def _doubts(self, runs: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Factors for the kernel and the background. The count is known, so more of one is less of the other."""
        if not self.branching:
            return np.ones(runs), np.ones(runs)
        z = rng.normal(size=runs) / normal_quantile(0.95)
        reach = np.abs(np.subtract(self.branching_interval, self.branching))[(z > 0).astype(int)]
        shares, one = (self.branching + z * reach).clip(0, 1), 1 / self.events
        return shares / self.branching, (1 - shares + one) / (1 - self.branching + one)

    def _expected(self, kind: int, table: tuple[np.ndarray, np.ndarray], runs: int, rng: np.random.Generator) -> Any:
        """Draws of the background's integral over a table's stretch. A trend drifts on, as `Intensity`'s does."""
        background, catalog, span, (times, counts) = self.backgrounds[kind], self.catalog, self.frame.span, table
        rows = catalog.targets(kind)
        chances = (self._own_rates[0] / self._own_rates.sum(0))[rows]
        if not background.smooth or times[0] < span * (1 - 1e-9):
            return counts[-1] * rng.gamma(chances.sum() + 0.5, 1 / (chances.sum() + 0.5), runs)

        def by_block(first: float, last: float, blocks: int, watched: Any) -> np.ndarray:
            edges = lattice(self.window, background.knots, first, last)
            effort = background.cyclic(self.window, (edges[1:] + edges[:-1]) / 2 / span) * np.diff(watched(edges))
            return np.diff(np.interp(np.linspace(first, last, blocks + 1), edges, np.append(0, effort.cumsum())))

        seen = np.histogram(catalog.times[rows], HISTORY_BLOCKS, (0, span), weights=chances)[0]
        history = History(seen, by_block(0, span, HISTORY_BLOCKS, catalog.watched), 1.0)
        middles = np.linspace(times[0], times[-1], 2 * FUTURE_BLOCKS + 1)[1::2] / span
        future = by_block(times[0], times[-1], FUTURE_BLOCKS, lambda edges: edges)
        return rng.choice(forecasting.drawn_means(history, middles, future, 0.0, rng)[1], runs)

    def _first_generation(
        self, cascade: Cascade, tables: list[Any], counts: list[Any], start: float, group: Any
    ) -> Drawn:
        """So many spontaneous events in each run, by type; and the children of the fit's events."""
        parts = []
        for kind, ((times, expected), own) in enumerate(zip(tables, counts, strict=True)):
            runs = np.repeat(np.arange(len(own)), own)
            drawn = np.interp(cascade.rng.uniform(0, expected[-1], len(runs)), expected, times)
            parts.append(cascade.born(drawn, np.full(len(runs), kind), runs))
        history = np.flatnonzero((self.catalog.sequences == self._sequence(group)) & (self.catalog.times <= start))
        return joined(parts + cascade.pending(history, start))

    def _catalog(self, *arguments: Any) -> Catalog:
        return self.frame.catalog(*arguments).forgetting(self.catalog.slowest)

    def _log_likelihood(self, catalog: Catalog) -> float:
        rates = self._own_rates if catalog is self.catalog else self._rates(catalog)
        total = self.excitation.offspring(self.excitation.sources(catalog))
        for background in self.backgrounds:
            table = background.cumulative(self.window, catalog.starts.min(), catalog.ends.max())
            total += np.sum(np.interp(catalog.ends, *table) - np.interp(catalog.starts, *table))
        return float(np.log(rates.sum(0)[catalog.counted]).sum() - total)

    def _rates(self, catalog: Catalog) -> np.ndarray:
        """The background and the excitation of each event's own type, as two rows."""
        rates, sources = np.full((2, len(catalog.times)), np.nan), self.excitation.sources(catalog)
        for kind, background in enumerate(self.backgrounds):
            rows = catalog.targets(kind)
            rates[0, rows] = background.at(self.window, catalog.times[rows] / self.frame.span)
            rates[1, rows] = self.excitation.excitation(sources, kind, catalog.clock[rows])
        return rates

    @functools.cached_property
    def _own_rates(self) -> np.ndarray:
        return self._rates(self.catalog)

    @functools.cached_property
    def _parents(self) -> tuple[np.ndarray, np.ndarray]:
        return self.excitation.likeliest_parents(self.catalog)

    @functools.cached_property
    def _counts(self) -> np.ndarray:
        return self.catalog.counts(len(self.backgrounds))

    @functools.cached_property
    def _average(self) -> np.ndarray:
        """The weights for an average event of each source, shaped (target, source, atom)."""
        weights, counted = self.excitation.weights, self.catalog.counted
        if weights.shape[2] == 1:
            return weights[:, :, 0]
        kinds, sizes = self.catalog.types[counted], self.excitation.sizes(self.catalog)[:, counted]
        means = [(np.bincount(kinds, row, len(weights)) + 1e-9) / (self._counts + 1e-9) for row in sizes]
        return np.einsum("dsak,as->dsk", weights, means)

    def _mixture(self, source: Any, target: Any, mark: float | None) -> np.ndarray:
        weights = self._average
        if mark is not None:
            if not self.frame.marked or not np.isfinite(mark):
                raise ValueError("mark must be a finite number, and the process must have been fitted with marks")
            sizes = self.excitation.scaling.sizes(np.array([mark], float), 1)[:, 0]
            weights = np.tensordot(self.excitation.weights, sizes, (2, 0))
        shares = self._counts / self.events if source is None else np.eye(len(weights))[self.frame.number(source)]
        return shares @ weights[self._kinds(target)].sum(0)

    def _quantile(self, mixture: np.ndarray, share: float = 0.5) -> float:
        if not mixture.any():
            return np.nan
        lags = self.excitation.lags()
        return float(np.interp(share, 1 - self.excitation.survival(mixture, lags) / mixture.sum(), lags))

    def _kinds(self, label: Any) -> list[int]:
        return list(range(len(self.backgrounds))) if label is None else [self.frame.number(label)]

    def _sequence(self, group: Any) -> int | None:
        """None is a new sequence."""
        names = self.catalog.names
        if group is None:
            return 0 if names is None else None
        if group not in (names or ()):
            raise ValueError(f"there is no group {group!r}; the first are {list(names or ())[:5]}")
        return (names or ()).index(group)
