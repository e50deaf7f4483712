"""The events with all that is known of each, and their counts on a lattice."""

import dataclasses
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import ndimage

from pujax.intensity import resolution
from pujax.intensity.effort import Exposure, effort_on, non_negative
from pujax.intensity.grids import Grid, repeated, summed
from pujax.intensity.rounding import Rounding, sampled_rows
from pujax.intensity.smoothing import FOLDS, Counts
from pujax.intensity.windows import Window

_CHUNK = 2**17  # events at a time, so that ten million need no copy and stay in cache
_WEIGHT_REACH = 1 / 12  # of the window, over which the events' typical weight is averaged


class Tally(NamedTuple):
    """Counts and effort on a lattice. Both are divided by `dispersion`, so that a count's variance is its mean."""

    grid: Grid
    coarsest: tuple[int, ...]  # cells of the lattice in one of the coarsest grid, along each axis
    sizes: np.ndarray
    points: np.ndarray  # one in each cell, and in the window if any is
    counts: np.ndarray
    effort: np.ndarray
    dispersion: Any  # a number, or one for each cell
    folds: np.ndarray | None

    def overdispersed(self, by: float) -> "Tally":
        folds = None if self.folds is None else self.folds / by
        return self._replace(
            counts=self.counts / by, effort=self.effort / by, dispersion=self.dispersion * by, folds=folds
        )

    def coarsened(self, by: tuple[int, ...], others: Any) -> Counts:
        """What the trend is fitted to, given the product of the other terms."""
        folds = None if self.folds is None else summed(self.folds, by)
        return Counts(summed(self.counts, by), summed(self.effort * others, by), self.grid.circular, folds)


@dataclasses.dataclass(frozen=True, eq=False)
class Events:
    window: Window
    columns: list[np.ndarray]
    roundings: list[Rounding]
    exposure: Exposure
    weights: np.ndarray | None = None
    piles: np.ndarray | None = None  # the weight of all that came with each event, itself included
    groups: np.ndarray | None = None  # numbered from 0

    def __len__(self) -> int:
        return len(self.columns[0])

    def chosen(self, rows: np.ndarray) -> Self:
        weights, piles, groups = (None if x is None else x[rows] for x in (self.weights, self.piles, self.groups))
        groups = None if groups is None else np.unique(groups, return_inverse=True)[1]
        columns = [column[rows] for column in self.columns]
        return dataclasses.replace(self, columns=columns, weights=weights, piles=piles, groups=groups)

    def unit(self, rows: Any = slice(None)) -> np.ndarray:
        """Points in the unit box, each moved inside the step that it was rounded from."""
        unit = self.window.to_unit([column[rows] for column in self.columns])
        for values, rounding in zip(unit, self.roundings, strict=True):
            if rounding.shift:
                values += rounding.shift
        return unit

    def lattice(self, cells: int, circular: tuple[bool, ...], bins: int | None = None) -> tuple[Grid, tuple[int, ...]]:
        sample = self.unit(sampled_rows(len(self)))
        return resolution.lattice(self.window, sample, self.roundings, cells, circular, bins)

    def count(self, grid: Grid, weights: np.ndarray | None) -> np.ndarray:
        total = np.zeros(np.prod(grid.shape))
        step = max(_CHUNK, 2 * len(total))
        for rows in (slice(start, start + step) for start in range(0, len(self), step)):
            total += np.bincount(grid.locate(self.unit(rows)), None if weights is None else weights[rows], len(total))
        return total.reshape(grid.shape)

    def tally(self, grid: Grid, coarsest: tuple[int, ...], rng: np.random.Generator) -> Tally:
        sizes, points = self.window.cells(grid)
        counts, effort = self.count(grid, self.weights), effort_on(grid, self.window, self.exposure, sizes, len(self))
        # An event may sit in a cell that the window only touches, or in a sliver of exposure that no reading met.
        if (unwatched := (counts > 0) & (effort == 0)).any():
            effort[unwatched] = (
                0.05 * np.min(effort[effort > 0] / grid.volumes()[effort > 0]) * grid.volumes()[unwatched]
            )
        dispersion, folds = self._typical_weight(grid, coarsest, counts), None
        if self.groups is not None and self.groups.max(initial=0) + 1 >= FOLDS:
            fold = rng.permutation(self.groups.max() + 1)[self.groups] % FOLDS
            folds = np.bincount(grid.locate(self.unit()) * FOLDS + fold, self.weights, counts.size * FOLDS)
            folds = folds.reshape(*grid.shape, FOLDS) / np.expand_dims(dispersion, -1)
        return Tally(grid, coarsest, sizes, points, counts / dispersion, effort / dispersion, dispersion, folds)

    def placed(self, tally: Tally) -> tuple[np.ndarray, np.ndarray]:
        """Each event's cell, and what it adds to the tally's count there."""
        cells = tally.grid.locate(self.unit())
        return cells, (1 if self.weights is None else self.weights) / np.broadcast_to(
            tally.dispersion, tally.grid.shape
        ).ravel()[cells]

    def _typical_weight(self, grid: Grid, coarsest: tuple[int, ...], counts: np.ndarray) -> Any:
        """Σw²/Σw near each cell, which is a weighted count's variance over its mean."""
        if self.piles is None or not counts.any():
            return 1.0
        squares = self.count(grid, self.piles * (1 if self.weights is None else self.weights))
        overall, coarse = squares.sum() / counts.sum(), [summed(x, coarsest) for x in (squares, counts)]
        reach = _WEIGHT_REACH * np.array(coarse[0].shape)
        squares, counts = (ndimage.gaussian_filter(x, reach) for x in coarse)
        prior = 10 * overall / counts.size  # ten typical events over the window steady the ratio where there are few
        return repeated((squares + prior * overall) / (counts + prior), coarsest, grid.shape)


def checked_weights(weights: Any, n: int) -> np.ndarray | None:
    return None if weights is None else non_negative("weights", for_each_event("weights", weights, n).astype(float))


def numbered(name: str, labels: Any, n: int) -> tuple[np.ndarray, list[Any]]:
    """Each event's label as a number from 0, and the labels in that order."""
    numbers, distinct = pd.factorize(for_each_event(name, labels, n), sort=True)
    if (numbers < 0).any():
        raise ValueError(f"{name} is missing for {np.sum(numbers < 0)} events, first in row {np.argmax(numbers < 0)}")
    return numbers, pd.Index(distinct).tolist()


def for_each_event(name: str, values: Any, n: int) -> np.ndarray:
    if np.shape(values) != (n,):
        raise ValueError(f"{name} must have one entry for each of the {n} events, not shape {np.shape(values)}")
    return np.asarray(values)
