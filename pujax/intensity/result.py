"""A fitted intensity, and what can be asked of it."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from flax import struct
from scipy import ndimage
from scipy.special import xlogy

from pujax import checks
from pujax.intensity.bootstrap import Evidence, resampled_rates
from pujax.intensity.effort import Exposure, checked_weights, effort_on_grid, exposure_at
from pujax.intensity.ties import Lattice
from pujax.intensity.windows import Window, cell_centres


class Band(NamedTuple):
    lower: np.ndarray
    upper: np.ndarray


class FitCheck(NamedTuple):
    """Kolmogorov-Smirnov tests after time rescaling. A small p-value counts against the fit."""

    rescaled: np.ndarray  # sorted, and uniform on [0, 1] if the rate is right
    shape_pvalue: float  # do events fall where the rate says?
    gaps_pvalue: float  # are the gaps between them exponential? Clustering or regularity makes this small.


class Intensity(struct.PyTreeNode):
    """What `pujax.fit_intensity` returns. Call it on points for events per unit of window and of exposure.

    Attributes:
        values: the rate at the centres of the grid's cells, which are `points`. Between them it is linear.
    """

    values: np.ndarray
    effort: np.ndarray  # each cell's exposure times its size
    evidence: Evidence
    window: Window = struct.field(pytree_node=False)

    @classmethod
    def matching(cls, shape: np.ndarray, count: float, effort: np.ndarray, window: Window, evidence: Evidence) -> Self:
        """The multiple of `shape` under which `count` events are expected."""
        return cls(np.float64(shape) * (count / np.sum(shape * effort)), effort, evidence, window)

    def __repr__(self) -> str:
        return f"Intensity(grid={self.values.shape}, integral={self.integral():.4g})"

    def __call__(self, points: Any) -> np.ndarray:
        """The rate at points shaped (n,) or (n, d). It is zero outside the window."""
        return self._interpolate(self.values, points)

    @property
    def points(self) -> Any:
        """The cells' centres, in the order of `values.ravel()`."""
        return self.window.from_unit(cell_centres(len(self.values), self.window.d))

    def integral(self, region: Any = None) -> float:
        """The count expected for one unit of exposure in the window, or in its overlap with `region`."""
        share = self.window.coverage(len(self.values))
        if region is not None:
            part = Window.parse(region, self.window.time_unit)
            if [origin is None for origin in part.origins] != [origin is None for origin in self.window.origins]:
                raise ValueError("region must have the same axes as the window")
            share = np.minimum(share, self.window.coverage(len(self.values), part))
        return float(np.mean(self.values * share) * self.window.span.prod())

    def score(self, events: Any, exposure: Exposure = 1, *, weights: Any = None) -> float:
        """The Poisson log-likelihood of other events, seen under `exposure`."""
        columns = self.window.events(events)
        weights = checked_weights(weights, len(columns[0]))
        expected = np.sum(self.values * effort_on_grid(self.window, exposure, len(self.values), columns))
        unit = self.window.to_unit(columns)
        rates = _at(self.values, unit) * (exposure_at(self.window, exposure, unit) if callable(exposure) else 1)
        return float(np.sum(xlogy(1 if weights is None else weights, rates)) - expected)

    def simulate(self, exposure: float = 1, *, key: Any = 0) -> Any:
        """Events drawn from this rate, pooled over `exposure` realisations."""
        rng, (bins, d) = np.random.default_rng(checks.seed(key)), (len(self.values), self.window.d)
        centres = cell_centres(bins, d)
        mass = self.values.ravel() * exposure_at(self.window, exposure, centres) * self.window.span.prod() / bins**d
        if self.window.polygon is not None:  # spare the cells that cannot reach it
            mass *= ndimage.maximum_filter(self.window.coverage(bins) > 0, 3).ravel()
        # A linear interpolant is a mixture of tents, one on each centre, folded back at the edges.
        unit = np.repeat(centres, rng.poisson(mass), 1)
        unit = 1 - np.abs(1 - np.abs(unit + rng.triangular(-1, 0, 1, unit.shape) / bins))
        inside = self.window.contains(list(np.array(self.window.lo)[:, None] + self.window.span[:, None] * unit))
        return self.window.from_unit(unit[:, inside][:, np.argsort(unit[0, inside])])

    def band(self, points: Any, level: float = 0.95, *, resamples: int = 200, key: Any = 0) -> Band:
        """A pointwise bootstrap band, which resamples the fit's groups or blocks if it had any, or else its events."""
        tail = (1 - checks.share("level", level)) / 2
        rng = np.random.default_rng(checks.seed(key))
        rates = (
            resampled_rates(self.evidence, self.values * self.effort, checks.count("resamples", resamples, 10), rng)
            / self.effort.sum()
        )
        lower, upper = np.quantile(rates, [tail, 1 - tail], 0)
        bounds = np.minimum(lower, self.values), np.maximum(upper, self.values)
        return Band(*(self._interpolate(bound, points) for bound in bounds))

    def check(self, events: Any, *, groups: Any = None) -> FitCheck:
        """Test events against the rate by time rescaling, along the first axis, under the fit's exposure.

        On the events that it was fitted to, `shape_pvalue` is too kind.
        """
        from scipy import stats  # half a second to import, which a fit should not wait for

        unit = self.window.to_unit(self.window.events(events))[:1]
        if unit.size < 2 or not self.values.any():
            raise ValueError("check needs at least 2 events, and a rate that is not zero")
        times = Lattice.detect(unit).spread(unit, np.random.default_rng(0))[0]
        mass = np.cumsum([0, *(self.values * self.effort).reshape(len(self.values), -1).sum(1)])
        rescaled = np.interp(times, np.linspace(0, 1, len(mass)), mass / mass[-1])
        # Independent realisations laid end to end make one Poisson process.
        joined = np.sort(rescaled + (0 if groups is None else pd.factorize(np.asarray(groups))[0]))
        gaps = np.diff(joined, prepend=0) * len(joined) / np.ceil(joined[-1])
        return FitCheck(np.sort(rescaled), stats.kstest(rescaled, "uniform").pvalue, stats.kstest(gaps, "expon").pvalue)

    def _interpolate(self, values: np.ndarray, points: Any) -> np.ndarray:
        columns = self.window.columns("points", points)
        if bad := np.isnan(columns).any(0).sum():
            raise ValueError(f"{bad} of the points are NaN or missing")
        inside, out = self.window.contains(columns), np.zeros(len(columns[0]))
        out[inside] = _at(values, self.window.to_unit([column[inside] for column in columns]))
        return out.reshape(()) if np.ndim(points) == 0 else out


def _at(values: np.ndarray, unit: np.ndarray) -> np.ndarray:
    return ndimage.map_coordinates(values, unit * len(values) - 0.5, order=1, mode="nearest")
