"""`pujax.fit_intensity`: check the input, solve for the terms, and make the result."""

import dataclasses
import warnings
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from pujax import checks
from pujax.intensity import dispersion, effort, resolution, terms
from pujax.intensity.banded import one_thread
from pujax.intensity.comparisons import Intensities
from pujax.intensity.covariates import Wanted
from pujax.intensity.cycles import Period
from pujax.intensity.effort import Exposure
from pujax.intensity.events import Events, checked_weights, numbered
from pujax.intensity.forecasting import HISTORY_BLOCKS, History
from pujax.intensity.grids import Field, summed
from pujax.intensity.piles import pile_weights
from pujax.intensity.result import Intensity
from pujax.intensity.rounding import settle
from pujax.intensity.smoothing import FOLDS, METHODS
from pujax.intensity.terms import Terms, Wishes
from pujax.intensity.windows import Window

MAX_BINS = {1: 4096, 2: 384, 3: 72}
MAX_LEVELS = 100
_SHOWN_PHASES = 64  # cells of the result's grid in each turn of a cycle, at least
_COMPARED_CELLS = {1: 2**14, 2: 256, 3: 32}  # an axis, of the lattice that levels share


def fit_intensity(
    events: Any,
    window: Any,
    exposure: Exposure | Mapping[Any, Exposure] | None = None,
    *,
    covariates: Mapping[str, Any] | None = None,
    curved: Collection[str] = (),
    categorical: Collection[str] = (),
    smooth: bool = True,
    period: Any = None,
    by: Any = None,
    geographic: bool | None = None,
    rounding: Any = None,
    weights: Any = None,
    groups: Any = None,
    blocks: int | None = None,
    method: str = "pmd",
    bins: int | None = None,
    time_unit: str = "D",
    key: Any = 0,
) -> Any:
    """Estimate the rate of events, per unit of the window and per unit of exposure.

    log rate = trend + cycles + the covariates' effects. It returns an `Intensity`, or with `by`, `Intensities`.

    Args:
        events: shaped (n,) or (n, d), for d up to 3. An axis may hold dates.
        window: where events could have been seen: (lo, hi), one such pair for each axis, or a shapely polygon.
        exposure: how many independent realisations were watched, empty ones included, or a function of position.
            Left out, it is estimated from the groups, or is 1. With `by` it may be a dict by level.
        covariates: by name, a function of points shaped like `events`, or a raster.
        curved: the covariates whose effects are smooth curves, and not log-linear.
        categorical: the covariates whose numbers are only codes.
        smooth: if False there is no trend, but only a constant: a plain Poisson regression.
        period: a cycle's length, or "D", "W" or "Y" for dates; or a list of those. Left out, cycles are looked for.
            An axis exactly one period long is a circle.
        by: each event's level, such as its player.
        geographic: the events are (longitude, latitude), and the rate is per km². Left out, columns' names decide.
        rounding: "down", "nearest", "up" or "none", or such a word and its step, or a list with one for each axis.
        weights: what each event counts for.
        groups: each event's realisation, such as its game or trial. Differences between them then count as noise.
        blocks: for events that cluster: blocks an axis, each larger than a cluster. Clusters then count as noise.
        method: "pmd", or one of its rivals: "rkhs", "link" or "neural".
        bins: the trend's cells an axis. Left out, the resolution follows the events.
        time_unit: what a rate over dates is per: "W", "D", "h", "min", "s", "ms", "us" or "ns".
        key: an int or a JAX key, for the folds.

    >>> rate = fit_intensity(np.linspace(0, 50, 200), window=(0, 50), exposure=10)
    >>> round(rate.integral(), 3), rate([0.0, 25.0]).round(1).tolist()
    (20.0, [0.4, 0.4])
    """
    checks.choice("method", method, METHODS)
    if blocks is not None and groups is not None:
        raise ValueError("give groups or blocks, not both: each says which events belong together")
    seen = _events(events, Window.around(events, window, time_unit, geographic), rounding, weights, groups)
    _check_sizes(seen.window.d, bins, blocks)
    periods, circular = _periods(period, seen.window, smooth)
    wishes = Wishes(_wanted(covariates, curved, categorical), periods, circular, smooth, method, bins, blocks, 0)
    rng = np.random.default_rng(checks.seed(key))
    with one_thread():
        result = _fit(seen, exposure, wishes, rng)[0] if by is None else _fit_levels(seen, by, exposure, wishes, rng)
    for level, rate in result.items() if isinstance(result, Intensities) else [(None, result)]:
        for note in rate.notes:
            warnings.warn(note if level is None else f"{level}: {note}", stacklevel=2)
    return result


def _events(events: Any, window: Window, stated: Any, weights: Any, groups: Any) -> Events:
    columns = window.events(events)
    weights = checked_weights(weights, len(columns[0]))
    numbers = None if groups is None else numbered("groups", groups, len(columns[0]))[0]
    window, roundings = settle(window, columns, stated)
    return Events(window, columns, roundings, 1.0, weights, None, numbers)


def _fit(
    events: Events, exposure: Any, wishes: Wishes, rng: np.random.Generator, known_groups: int | None = None
) -> tuple[Intensity, Events]:
    notes, doubt = [], 0.0
    if exposure is None and events.groups is not None:
        exposure, doubt = effort.groups_watched(events.groups, known_groups)
        if doubt:
            notes.append(
                f"events are so rare that some groups probably held none; the exposure is estimated as "
                f"{exposure:.1f} from the {events.groups.max() + 1} that did. Give the exposure if you know it"
            )
    exposure = 1.0 if exposure is None else exposure if callable(exposure) else effort.checked_number(exposure)
    if callable(exposure) and len(events):
        shifts, steps = np.transpose([(rounding.shift, rounding.step) for rounding in events.roundings])
        effort.exposure_of_events(events.window, exposure, events.unit() + shifts[:, None], steps)
    piles = pile_weights(events.window, events.columns, events.roundings, events.weights)
    events = dataclasses.replace(events, exposure=exposure, piles=piles)
    solved = terms.solve(events, wishes._replace(watched=0 if callable(exposure) else exposure), rng)
    solved.level_variance += doubt
    return _result(solved, wishes, notes), events


def _result(solved: Terms, wishes: Wishes, notes: list[str]) -> Intensity:
    events, tally, grid, window = solved.events, solved.tally, solved.grid, solved.events.window
    counts, raw_effort = tally.counts * tally.dispersion, tally.effort * tally.dispersion
    allowed_for = tally.folds is not None or wishes.blocks
    clusters = None if allowed_for else dispersion.clusters(tally, solved.others, grid, solved.trend)
    if clusters:
        notes.append(
            f"the counts vary {clusters.dispersion:,.1f} times as much as Poisson's, in many peaks that "
            "could be bursts of the rate or clusters of events. The rate follows them, and the band is widened "
            "to hold the trend beneath them too. If they are clusters, give groups or blocks"
        )
    if solved.unresolved and not allowed_for:
        notes.append("the events show detail finer than the finest grid, so the rate is its mean over each cell")
    effects, level_variance = solved.effects(bool(clusters)), solved.level_variance
    excess = clusters.dispersion if clusters else solved.dispersion
    if not wishes.smooth and not allowed_for and counts.any():
        mean = tally.effort * solved.others * solved.trend.rate
        pairs = dispersion.pair_variance(tally, mean, np.ones((mean.size, 1))).item()
        excess, level_variance = 1 + pairs / mean.sum(), level_variance + pairs / mean.sum() ** 2
        if excess > dispersion.NOTABLE:
            notes.append(
                f"the counts vary {excess:,.1f} times as much as Poisson's; the intervals and the band allow for it"
            )

    shown = _shown(solved, wishes)
    trend = grid.factor(solved.trend.rate, solved.trend.variance)
    mass = raw_effort * solved.others * (clusters.trend if clusters else trend).value.on(tally.grid)
    by = (1,) * window.d if callable(events.exposure) else shown
    so_far = np.append(0, summed(mass.reshape(len(mass), -1).sum(1), by[:1]).cumsum())
    rate = Intensity(
        window=window,
        grid=tally.grid.coarsened(shown),
        trend=trend,
        cycles=solved.cycles,
        regression=effects,
        clusters=clusters,
        history=_history(solved),
        rescaling=Field(tally.grid.coarsened(by).edges[:1], (False,), so_far / so_far[-1]),
        effort=float(np.sum(tally.effort * solved.others)),
        level_variance=level_variance,
        exposure=None if callable(events.exposure) else events.exposure,
        dispersion=excess,
        notes=tuple(notes),
    )
    # Interpolation moves the expected count a little, and it should be the count that was seen.
    expected = (
        rate.integral() * rate.exposure
        if rate.exposure
        else np.vdot(raw_effort * solved.others, trend.value.on(tally.grid))
    )
    return dataclasses.replace(rate, trend=trend.scaled(counts.sum() / expected))


def _shown(solved: Terms, wishes: Wishes) -> tuple[int, ...]:
    """The lattice's cells in one of the result's grid, which must show every term."""
    window, by = solved.events.window, np.minimum(solved.by, solved.tally.coarsest)
    if wishes.bins:
        return solved.tally.coarsest
    if window.d > 1:  # the coarsest grid would make a poor picture
        by = np.minimum(by, np.array(solved.tally.coarsest) // 2)
    for cycle in solved.cycles:
        axis = window.time_axis
        by[axis] = min(
            by[axis], solved.tally.grid.shape[axis] * cycle.period.length / window.span[axis] // _SHOWN_PHASES
        )
    return (1,) * window.d if solved.design else tuple(by.clip(1).tolist())


def _history(solved: Terms) -> History:
    tally, axis = solved.tally, solved.events.window.time_axis
    others = solved.others if tally.counts.ndim == 1 else solved.cyclic  # a map's effects are taken to stay as they are
    rest = tuple(other for other in range(tally.counts.ndim) if other != axis)
    counts, expected = (
        dispersion.rebinned(tally.grid.margin(axis), HISTORY_BLOCKS, np.sum(x * tally.dispersion, rest))
        for x in (tally.counts, tally.effort * others)
    )
    weights = solved.events.weights
    unit = 1.0 if weights is None or not weights.any() else float(weights @ weights / weights.sum())
    return History(counts / unit, expected / unit, unit)


def _fit_levels(events: Events, by: Any, exposure: Any, wishes: Wishes, rng: np.random.Generator) -> Intensities:
    numbers, levels = numbered("by", by, len(events))
    if not 1 <= len(levels) <= MAX_LEVELS:
        raise ValueError(f"by must have from 1 to {MAX_LEVELS} levels, not {len(levels)}")
    if isinstance(exposure, Mapping) and (missing := [level for level in levels if level not in exposure]):
        raise ValueError(f"exposure has no entry for {missing}")
    known = None if events.groups is None else int(events.groups.max()) + 1
    grid, coarsest = events.lattice(_COMPARED_CELLS[events.window.d], wishes.circular, wishes.bins)
    sizes, points = events.window.cells(grid)
    rates, counts, expected = [], [], []
    for number, level in enumerate(levels):
        own = exposure[level] if isinstance(exposure, Mapping) else exposure
        try:
            rate, chosen = _fit(events.chosen(numbers == number), own, wishes, rng, known)
        except ValueError as error:
            raise ValueError(f"level {level!r}: {error}") from None
        watched = effort.effort_on(grid, events.window, chosen.exposure, sizes, len(chosen))
        rates.append(rate)
        counts.append(chosen.count(grid, chosen.weights))
        expected.append(watched * rate.other_means(grid, points))
    unit = max(rate.history.unit for rate in rates)
    needs = [resolution.resolving(own / unit, np.sum(counts, 0), coarsest)[0] for own in counts]
    steps = resolution.affordable(tuple(np.min(needs, 0)), grid.shape)
    tables = (np.stack([summed(x, steps) for x in table]) / unit for table in (counts, expected))
    names = tuple(level if isinstance(level, str | int | float) else str(level) for level in levels)
    return Intensities(names, tuple(rates), grid.coarsened(steps), *tables)


def _periods(period: Any, window: Window, smooth: bool) -> tuple[tuple[Period, ...] | None, tuple[bool, ...]]:
    """The cycles to fit, or None to look for them; and which axes are circles."""
    circular = [
        bool(window.sphere) and axis == (window.sphere or (0,))[0] and window.span[axis] == 360
        for axis in range(window.d)
    ]
    if period is None:
        return None if smooth else (), tuple(circular)
    periods, axis = [], window.time_axis
    for one in Period.given(period, window):
        if window.span[axis] < 1.01 * one.length and smooth:
            circular[axis] = True
        else:
            periods.append(one)
    return tuple(periods), tuple(circular)


def _wanted(covariates: Mapping[str, Any] | None, curved: Collection[str], categorical: Collection[str]) -> Wanted:
    if not isinstance(covariates, Mapping | None):
        raise ValueError(
            f"covariates must be a dict from names to functions or rasters, not {type(covariates).__name__}"
        )
    lists = [[names] if isinstance(names, str) else list(names) for names in (curved, categorical)]
    for option, names in zip(("curved", "categorical"), lists, strict=True):
        for name in names:
            checks.choice(option, name, covariates or {})
    return Wanted(covariates or {}, *lists)


def _check_sizes(d: int, bins: int | None, blocks: int | None) -> None:
    if bins is not None and checks.count("bins", bins, 4) > MAX_BINS[d]:
        raise ValueError(f"bins can be at most {MAX_BINS[d]} in {d} dimensions, not {bins}")
    most = bins or MAX_BINS[d]
    if blocks is not None and not (checks.count("blocks", blocks) <= most and blocks**d >= FOLDS):
        raise ValueError(f"blocks must make at least {FOLDS} blocks in all, and be at most {most}, not {blocks}")
