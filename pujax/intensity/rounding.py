"""What a rounded coordinate stands for. Taken at face value, rounded coordinates would pass for spikes in the rate."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pujax import checks
from pujax.intensity.windows import Window

RESOLUTION = 1e-12  # points closer than this in the unit box are the same point
# Where in its step a value lies: rounded down it stands for [v, v + step), and so on.
_PLACE = {"down": 0.0, "nearest": 0.5, "up": 1.0}
_MOST_STEPS = 2**21  # a finer rounding is lost within any cell
_SAMPLE, _STRETCHES = 2**16, 64
_EXACT_GAPS, _SPARSEST = 8, 6  # gaps enough to show a step without ties, and the steps in the least of them
_ASIDE = 0.25  # of a step, which puts a value well inside its own step even where steps differ, as months do


class Rounding(NamedTuple):
    """One axis's steps, in the unit box."""

    edges: np.ndarray | None = None  # None if the axis was not rounded
    step: float = 0.0
    shift: float = 0.0  # moves a value inside the step that it stands for
    whole_days: bool = False


def sampled_rows(n: int) -> Any:
    """Whole stretches, which keep the duplicates that sit side by side in a sorted file."""
    starts = np.arange(_STRETCHES)[:, None] * (n // _STRETCHES)
    return slice(None) if n <= _SAMPLE else (starts + np.arange(_SAMPLE // _STRETCHES)).ravel()


def settle(window: Window, columns: list[np.ndarray], stated: Any) -> tuple[Window, list[Rounding]]:
    """Each axis's rounding, and the window, longer by a step where events were rounded down to its very end.

    Args:
        stated: None, a way of rounding, (way, step), or a list with one of those for each axis.
    """
    each = stated if isinstance(stated, list) else [stated] * window.d
    if len(each) != window.d:
        raise ValueError(f"rounding must have one entry for each of the {window.d} axes, not {len(each)}")
    roundings = []
    for axis, column in enumerate(columns):
        way, step = _checked(each[axis])
        values, (lo, hi) = np.sort(column[sampled_rows(len(column))]).astype(float), (window.lo[axis], window.hi[axis])
        steps = None if way == "none" or not len(values) else _steps(window, axis, values, way, step)
        if steps is None:
            roundings.append(Rounding())
            continue
        edges, place, whole_days = steps
        step = float(np.median(np.diff(edges)))
        if place == 0 and column.max() > hi - step / 1000:
            hi = edges[np.searchsorted(edges, hi + step / 1000)]
            window = window.ending(axis, hi)
        inner = edges[(edges > lo + step / 8) & (edges < hi - step / 8)]
        edges, step = np.concatenate([[0], (inner - lo) / (hi - lo), [1]]), step / (hi - lo)
        roundings.append(Rounding(edges, step, 2 * _ASIDE * (0.5 - place) * step, whole_days))
    return window, roundings


def step_and_place(line: Window, values: np.ndarray, stated: Any) -> tuple[float, float]:
    """A line's step of rounding, however fine, or 0; and where in its step a value lies, from 0 to 1."""
    way, step = _checked(stated)
    if way == "none" or not len(values):
        return 0.0, 0.0
    values = np.sort(values).astype(float)
    if steps := _steps(line, 0, values, way, step):
        return float(np.median(np.diff(steps[0]))), steps[1]
    return step or common_step(values, line.span[0]), _PLACE[way or "down"]


def common_step(ordered: np.ndarray, span: float) -> float:
    """The step that the gaps between values are multiples of, or 0."""
    sites = ordered[np.diff(ordered, prepend=-np.inf) > RESOLUTION * span]
    gaps = np.diff(sites)
    for parts in range(1, _SPARSEST + 1) if len(gaps) >= _EXACT_GAPS else ():
        multiples = gaps[:1000] * parts / gaps.min()
        if np.abs(multiples - multiples.round()).max() < 1e-3:
            return float((sites[-1] - sites[0]) / np.rint(gaps * parts / gaps.min()).sum())
    if len(gaps) < 2 or len(sites) == len(ordered):  # steps that are only about equal must show in ties too
        return 0.0
    step = gaps[gaps < 1.5 * gaps.min()].mean()  # the mean, because months differ in length
    near = gaps[gaps < 8.5 * step] / step
    if len(near) < min(len(gaps), 10) / 2 + 0.75 or np.mean(np.abs(near - near.round()) < 0.12) < 0.9:
        return 0.0
    return float((sites[-1] - sites[0]) / np.rint(gaps / step).sum())


def _checked(stated: Any) -> tuple[str | None, float]:
    way, step = stated if isinstance(stated, tuple) and len(stated) == 2 else (stated, None)
    if way is not None:
        checks.choice("rounding", way, [*_PLACE, "none"])
    if step is not None and not (isinstance(step, int | float | np.number) and 0 < step < np.inf):
        raise ValueError(f"the step of rounding must be a positive number, not {step!r}")
    return way, float(step or 0)


def _steps(
    window: Window, axis: int, values: np.ndarray, way: str | None, stated: float
) -> tuple[np.ndarray, float, bool] | None:
    """Edges that reach past both ends of the window, a value's place in its step, and whether steps are whole days."""
    lo, hi = window.lo[axis], window.hi[axis]
    step = stated or common_step(values, hi - lo)
    days = _calendar(window, axis, values) if window.origins[axis] and way in (None, "down") and not stated else None
    if days is not None and step < 1.5 * np.diff(days).max():
        return days, 0.0, True
    if way and not step:
        raise ValueError(f"the values on axis {axis} do not show their step of rounding; give it, as in ({way!r}, 1)")
    if not step or hi - lo > _MOST_STEPS * step:
        return None
    # Times are cut short, unless they sit in the middles of the window's steps.
    down = abs((values[0] - lo) / step % 1 - 0.5) > 0.1 if window.origins[axis] else _floored(values, step, lo, hi)
    place = _PLACE[way or ("down" if down else "nearest")]
    first = values[0] - place * step
    return first + step * np.arange((lo - first) // step - 1, (hi - first) // step + 4), place, days is not None


def _calendar(window: Window, axis: int, values: np.ndarray) -> np.ndarray | None:
    """The starts of days, or of months, if every value is one."""
    stamps = window.dates(axis, values[:: 1 + len(values) // 2000]).tz_localize(None).round("ms")
    start, end = window.dates(axis, np.array([window.lo[axis], window.hi[axis]])).round("us").as_unit("us")
    # A day that begins with a change of the clocks has no midnight, so a few stamps may be an hour late.
    if np.mean(stamps == stamps.normalize()) < 0.99 or (end - start).days < 1:
        return None
    monthly = (stamps.day == 1).all() and stamps.nunique() > 2
    month = pd.Timedelta(32, "D").as_unit("s")
    edges = pd.date_range(
        start.tz_localize(None).normalize() - month, end.tz_localize(None) + 2 * month, freq="MS" if monthly else "D"
    )
    return np.asarray(window.elapsed(edges, axis))


def _floored(values: np.ndarray, step: float, lo: float, hi: float) -> bool:
    """Rounding to the nearest gives each end of the window half a step's events. Flooring gives the low end all."""
    first, second, before_last, last = (np.sum(np.abs(values - x) < step / 8) for x in (lo, lo + step, hi - step, hi))
    if not last:  # an empty high end is telling, unless events are scarce there
        return bool(first > 0.75 * second or (first and before_last > 12))
    ends, beside = first + last, second + before_last
    return bool(first and 2 * ends - beside > 3 * np.sqrt(2 * (ends + beside)) and last > 0.75 * before_last)
