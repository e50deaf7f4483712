"""A fitted intensity, and what can be asked of it."""

import dataclasses
import functools
import sys
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.special import xlogy

from pujax import checks
from pujax.intensity import cycles, forecasting
from pujax.intensity.bands import Band, gamma_band
from pujax.intensity.covariates import Effects
from pujax.intensity.cycles import Cycle
from pujax.intensity.dispersion import Clusters
from pujax.intensity.effort import Exposure, checked_number, effort_on, exposure_at, exposure_of_events
from pujax.intensity.events import checked_weights
from pujax.intensity.forecasting import Forecast, History
from pujax.intensity.grids import Factor, Field, Grid
from pujax.intensity.rounding import common_step
from pujax.intensity.windows import Window

_LEAST_CELLS = {1: 4096, 2: 64, 3: 16}  # an axis, for the integral over a region
_FUTURE_SAMPLES = 2**13  # in each block of a forecast's stretch


class FitCheck(NamedTuple):
    """Kolmogorov-Smirnov tests after time rescaling. A small p-value counts against the fit."""

    rescaled: np.ndarray  # sorted, and uniform on [0, 1] if the rate is right
    shape_pvalue: float  # do events fall where the rate says?
    gaps_pvalue: float  # are the gaps between them exponential? Clustering or regularity makes this small.

    @classmethod
    def of(cls, rescaled: np.ndarray, gaps: np.ndarray) -> "FitCheck":
        from scipy import stats  # half a second to import, which a fit should not wait for

        return cls(np.sort(rescaled), stats.kstest(rescaled, "uniform").pvalue, stats.kstest(gaps, "expon").pvalue)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Intensity:
    """What `pujax.fit_intensity` returns. Call it on points for events per unit of window and of exposure.

    Attributes:
        exposure: the number of realisations that the rate is for one of, or None if the exposure was a function.
        dispersion: how many times Poisson's the variance of the counts was found to be.
        notes: what the events could not settle, in words.
    """

    window: Window
    grid: Grid  # fine enough to show the rate, and to integrate it
    trend: Factor
    cycles: tuple[Cycle, ...]
    regression: Effects | None
    clusters: Clusters | None
    history: History
    rescaling: Field  # along the first axis, the share of the fit's events that are expected so far
    effort: float  # the count that a trend of 1 would give
    level_variance: float  # of the log rate as a whole, from differences between groups
    exposure: float | None
    dispersion: float
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        found = f", periods={list(self.periods)}" * bool(self.cycles) + ", clustered" * self.clustered
        return f"Intensity(grid={self.grid.shape}, integral={self.integral():.4g}{found})"

    def __call__(self, points: Any) -> Any:
        """The rate at points shaped (n,) or (n, d). It is zero outside the window.

        It can be traced by JAX. A date is then a number of `time_unit`s since the window's start.
        """
        if "jax" in sys.modules and isinstance(points, sys.modules["jax"].core.Tracer):
            from pujax.intensity.tracing import jnp, located

            unit, inside, shape = located(self.window, points)
            return jnp.where(inside, self.at(unit, jnp), 0).reshape(shape)
        return self.window.evaluate(self.at, points)

    @property
    def points(self) -> Any:
        """A point in each cell of `grid`: its centre, unless only another part of the cell is in the window."""
        return self.window.from_unit(self.cells[1])

    @functools.cached_property
    def values(self) -> np.ndarray:
        """The rate at `points`, shaped like the grid."""
        return self.at(self.cells[1]).reshape(self.grid.shape)

    @functools.cached_property
    def cells(self) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's size within the window, and `points` in the unit box."""
        return self.window.cells(self.grid)

    @property
    def peak(self) -> tuple[float, tuple[Any, ...]]:
        """The highest rate at `points`, and its place: a number or a date for each axis."""
        cell = np.where(self.cells[0] > 0, self.values, -1).argmax()
        place = pd.DataFrame(self.window.from_unit(self.cells[1][:, [cell]]))
        return float(self.values.flat[cell]), next(place.itertuples(index=False, name=None))

    def unit(self, names: Any = ()) -> str:
        """What the rate is in, such as "per day". `names` are those of the events' columns."""
        each = "" if self.exposure == 1 else " per unit of exposure" if self.exposure is None else " per realisation"
        return self.window.unit(names) + each

    @property
    def periods(self) -> tuple[str | float, ...]:
        return tuple(cycle.period.name for cycle in self.cycles)

    @property
    def clustered(self) -> bool:
        """Might the rate's peaks be only clusters of events? Then the band holds the trend beneath them too."""
        return self.clusters is not None

    @property
    def effects(self) -> pd.DataFrame:
        """Each covariate's change in the log rate, for one unit or from its commonest level, with a 95% interval."""
        return self.regression.table() if self.regression else pd.DataFrame(columns=["estimate", "se", "low", "high"])

    def term(self, name: str | float, level: float = 0.95) -> pd.DataFrame:
        """What a covariate multiplies the rate by at each of its values, or a cycle at each time since its start."""
        curves = {covariate.name: covariate for covariate in (self.regression.covariates if self.regression else ())}
        if self.regression and isinstance(name, str) and name in curves:
            log_factor = self.regression.curve(curves[name], level)
            return np.exp(log_factor[["estimate", "low", "high"]]).rename(columns={"estimate": "factor"})
        if name not in self.periods:
            raise ValueError(
                f"name must be one of the covariates and periods, {[*curves, *self.periods]}, not {name!r}"
            )
        period, (value, variance), *_ = self.cycles[self.periods.index(name)]
        low, high = gamma_band(value.values, variance.values, level)
        middles = value.nodes[0] + 0.5 * value.stepped[0] / len(value.values)
        return pd.DataFrame({"factor": value.values, "low": low, "high": high}, period.length * middles)

    def integral(self, region: Any = None) -> float:
        """The count expected for one unit of exposure in the window, or in its overlap with `region`."""
        if region is None:
            return float(np.vdot(self.cells[0], self.means(self.grid, self.cells[1])))
        part, axis = self.window.part(region), self.window.time_axis
        ends = self.window.to_unit(np.transpose([part.lo, part.hi]))
        advice = "; for a count beyond its end, use forecast((start, end))" * bool(ends[axis, 1] > 1 + 1e-9)
        if (ends[:, 0] >= 1 - 1e-12).any() or (ends[:, 1] <= 1e-12).any():
            raise ValueError(f"region lies outside the window{advice}")
        if advice and (self.window.d == 1 or self.window.origins[axis]):
            warnings.warn(f"only the part of the region that is in the window is counted{advice}", stacklevel=2)
        edges = tuple(np.unique(own.clip(*limits)) for own, limits in zip(self.grid.edges, ends, strict=True))
        grid = dataclasses.replace(self.grid, edges=edges)
        grid = grid.subdivided(tuple(max(1, _LEAST_CELLS[len(edges)] // size) for size in grid.shape))
        sizes, points = self.window.cells(grid, part)
        return float(np.vdot(sizes, self.means(grid, points)))

    def band(self, points: Any, level: float = 0.95, *, resamples: int | None = None, key: Any = None) -> Band:
        """A pointwise band. It is in closed form, so `resamples` and `key` change nothing."""
        return Band(*self.window.evaluate(lambda unit: np.array(self._band(unit, level)), points))

    def forecast(
        self,
        stretch: Any,
        exposure: Exposure = 1,
        *,
        level: float = 0.95,
        covariates: Mapping[str, Any] | None = None,
        key: Any = 0,
    ) -> Forecast:
        """The count from `stretch[0]` up to `stretch[1]`, beyond the window's end, with its prediction interval.

        Args:
            exposure: the number of realisations to count in, or a function of time.
            covariates: their future, as functions or series, where the fit's own do not reach.
        """
        axis = self.window.time_axis
        line = self.window.margin(axis)
        part = line.part(stretch)
        start, end = line.to_unit([np.array([*part.lo, *part.hi])])[0]
        if end <= 1 + 1e-12 or start < 0:
            raise ValueError("a forecast's stretch must end beyond the window, and not start before it; use integral")
        if self.grid.circular[axis]:
            raise ValueError("the window is one turn of a circle, so it has no future; use integral for another turn")
        count = forecasting.FUTURE_BLOCKS * _FUTURE_SAMPLES
        times = start + (end - start) * (np.arange(count) + np.random.default_rng(0).random(count)) / count
        expected = exposure_at(line, exposure, times[None]) * cycles.product(self.cycles, self.window, times)
        variance = self.level_variance + cycles.variance_of_mean(self.cycles, self.window, times)
        if self.regression and self.window.d == 1:
            factor, doubt = self.regression.ahead(line, times, covariates or {})
            expected, variance = expected * factor, variance + doubt
        blocks = (x.reshape(forecasting.FUTURE_BLOCKS, -1).mean(1) for x in (times, expected))
        middles, expected = blocks
        expected *= self.cells[0].sum() * (end - start) / len(middles)
        rng = np.random.default_rng(checks.seed(key))
        return forecasting.forecast(self.history, middles, expected, variance, checks.share("level", level), rng)

    def score(self, events: Any, exposure: Exposure = 1, *, weights: Any = None) -> float:
        """The Poisson log-likelihood of other events, seen under `exposure`."""
        columns = self.window.events(events)
        weights = checked_weights(weights, len(columns[0]))
        effort = effort_on(self.grid, self.window, exposure, self.cells[0], len(columns[0]))
        unit = self.window.to_unit(columns)
        rates = self.at(unit) * (exposure_of_events(self.window, exposure, unit) if callable(exposure) else 1)
        return float(
            np.sum(xlogy(1 if weights is None else weights, rates))
            - np.vdot(effort, self.means(self.grid, self.cells[1]))
        )

    def simulate(self, exposure: float = 1, *, key: Any = 0) -> Any:
        """Events drawn from this rate, pooled over `exposure` realisations, by thinning (Lewis and Shedler, 1979)."""
        rng, window, grid = np.random.default_rng(checks.seed(key)), self.window, self.grid
        sizes, points = self.cells
        steady = (
            self.values.ravel()
            / cycles.product(self.cycles, window, points[window.time_axis])
            * window.area_element(points)
        )
        # Twice the neighbours' largest value bounds what the rate does between the points.
        bound = 2 * ndimage.maximum_filter(steady.reshape(grid.shape), 3) * (sizes > 0)
        bound = bound * np.prod([cycle.factor.value.values.max() for cycle in self.cycles])
        proposed = rng.poisson(checked_number(exposure) * bound * grid.volumes() * window.span.prod())
        cell = np.unravel_index(np.repeat(np.arange(proposed.size), proposed.ravel()), grid.shape)
        unit = np.array([rng.uniform(edges[i], edges[i + 1]) for edges, i in zip(grid.edges, cell, strict=True)])
        kept = rng.random(unit.shape[1]) * bound[cell] < self.at(unit) * window.area_element(unit)
        unit = unit[:, kept & window.contains(window.coordinates(unit))]
        return window.from_unit(unit[:, np.argsort(unit[0])])

    def check(self, events: Any, *, groups: Any = None) -> FitCheck:
        """Test events against the rate by time rescaling, along the first axis, under the fit's exposure.

        On the events that it was fitted to, `shape_pvalue` is too kind. Peaks that may be clusters are left out of
        the rate, so that they show in `gaps_pvalue`.
        """
        times = self.window.to_unit(self.window.events(events))[0]
        if times.size < 2 or not self.trend.value.values.any():
            raise ValueError("check needs at least 2 events, and a rate that is not zero")
        within = np.random.default_rng(0).random(len(times)) - (0 if self.window.origins[0] else 0.5)
        times = 1 - np.abs(1 - np.abs(times + common_step(np.sort(times), 1) * within))
        rescaled = self.rescaling([times])
        # Independent realisations laid end to end make one Poisson process.
        joined = np.sort(rescaled + (0 if groups is None else pd.factorize(np.asarray(groups))[0]))
        gaps = np.diff(joined, prepend=0) * len(joined) / np.ceil(joined[-1])
        return FitCheck.of(rescaled, gaps)

    def at(self, unit: Any, xp: Any = np) -> Any:
        """The rate at points in the unit box."""
        return self.trend.value(unit, xp) * self.others(unit, xp)

    def others(self, unit: Any, xp: Any = np) -> Any:
        """The product of all terms but the trend."""
        cyclic = cycles.product(self.cycles, self.window, unit[self.window.time_axis], xp)
        return cyclic * self.regression.factor(unit, xp) if self.regression else cyclic

    def others_variance(self, unit: np.ndarray) -> Any:
        """Of the logarithm of `others`, and of the level."""
        times = unit[self.window.time_axis]
        cyclic = sum(cycle.variance(self.window, times) for cycle in self.cycles)
        return self.level_variance + cyclic + (self.regression.variance(unit) if self.regression else 0)

    def means(self, grid: Grid, points: np.ndarray) -> np.ndarray:
        """The rate over each cell. A cell may be longer than a cycle."""
        return self.trend.value(points).reshape(grid.shape) * self.other_means(grid, points)

    def other_means(self, grid: Grid, points: np.ndarray) -> Any:
        explained = self.regression.factor(points).reshape(grid.shape) if self.regression else 1.0
        return explained * cycles.mean_product(self.cycles, self.window, grid)

    def _band(self, unit: np.ndarray, level: float) -> Band:
        others, variance = self.others(unit), self.others_variance(unit)
        readings = [self.trend, *([self.clusters.trend] if self.clusters else [])]
        lower, upper = zip(
            *(gamma_band(r.value(unit) * others, r.variance(unit) + variance, level) for r in readings), strict=True
        )
        # However smooth the rate, nothing rules out one under which no event at all would be likely.
        unseen = -np.log((1 - level) / 2) / self.effort * others
        return Band(np.min(lower, 0), np.maximum(np.max(upper, 0), unseen))
