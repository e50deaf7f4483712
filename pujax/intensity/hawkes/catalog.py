"""Events in order of time, with their types, marks and sequences, and when each sequence was watched."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from pujax import checks
from pujax.intensity import rounding
from pujax.intensity.events import for_each_event, numbered
from pujax.intensity.hawkes.bank import FORGOTTEN, Bank
from pujax.intensity.windows import Window

MAX_TYPES = 100
_ON_A_STEP = 1e-4  # of the step, within which a time is on it


class Frame(NamedTuple):
    """How a process reads events. Inside, a time is counted from the window's start."""

    window: Window
    types: tuple[Any, ...] | None
    marked: bool
    step: float  # of rounding, or 0
    place: float  # where a rounded time lies in its step: 0 if it was rounded down
    heaps: tuple[float, float] | None  # if only some times were rounded: one of those, and their step
    seed: tuple[int, ...]  # for spreading rounded times over their steps

    @classmethod
    def around(cls, times: Any, window: Any, marked: bool, types: Any, stated: Any, time_unit: str, key: Any) -> Self:
        line = _line(times, window, time_unit)
        values = line.columns("times", times)[0]
        sample = values[rounding.sampled_rows(len(values))]
        step, place = rounding.step_and_place(line, sample[(sample >= line.lo[0]) & (sample <= line.hi[0])], stated)
        labels = None if types is None else _plain(numbered("types", types, len(values))[1])
        if labels and len(labels) > MAX_TYPES:
            raise ValueError(f"types can have at most {MAX_TYPES} values, not {len(labels):,}; merge the rare ones")
        if (
            step and not place and abs(values.max() - line.hi[0]) < step * _ON_A_STEP
        ):  # they stand for the step after it
            line = line.ending(0, line.hi[0] + step)
        heaps = (
            None
            if step or stated
            else _heaps(np.sort(sample[np.isfinite(sample)].astype(float)) - line.lo[0], line.span[0])
        )
        return cls(line, labels, marked, step, place, heaps, tuple(checks.seed(key)))

    @property
    def span(self) -> float:
        return float(self.window.span[0])

    @property
    def type_count(self) -> int:
        return len(self.types or (None,))

    def elapsed(self, times: Any) -> np.ndarray:
        return np.subtract(_finite(self.window, times), self.window.lo[0], dtype=float)

    def given(self, elapsed: np.ndarray) -> Any:
        """The inverse of `elapsed`."""
        return self.window.from_unit(elapsed[None] / self.span)

    def ends(self, stretch: Any) -> tuple[float, float]:
        part = self.window.part(stretch)
        return part.lo[0] - self.window.lo[0], part.hi[0] - self.window.lo[0]

    def number(self, label: Any) -> int:
        if label not in (self.types or ()):
            raise ValueError(f"there is no type {label!r}; the types are {list(self.types or ())}")
        return (self.types or ()).index(label)

    def catalog(self, times: Any, window: Any, marks: Any, types: Any, groups: Any, exposure: Any) -> "Catalog":
        """`window` is a stretch, one for each group, or None for the frame's own. Later events are left out."""
        for name, value, needed in ("marks", marks, self.marked), ("types", types, self.types is not None):
            if (value is not None) != needed:
                raise ValueError(f"the process was fitted {'with' if needed else 'without'} {name}, and needs the same")
        elapsed = self.elapsed(times)
        n = len(elapsed)
        kinds = np.zeros(n, np.int8)
        if types is not None:
            kinds, labels = numbered("types", types, n)
            kinds = np.array([self.number(label) for label in _plain(labels)], np.int8)[kinds]
        sequences, names, starts, ends = self._sequences(window, groups, exposure, n)
        if self.step:
            elapsed = self._spread(elapsed, self.step, starts[sequences], ends[sequences])
        elif self.heaps:
            origin, step = self.heaps
            heaped = np.abs(((elapsed - origin) / step + 0.5) % 1 - 0.5) < _ON_A_STEP
            elapsed[heaped] = self._spread(elapsed[heaped], step, starts[sequences[heaped]], ends[sequences[heaped]])
        rows: Any = slice(None)
        if len(starts) > 1 or (elapsed[1:] < elapsed[:-1]).any() or elapsed.max(initial=-np.inf) > ends[0]:
            rows = np.argsort(elapsed, kind="stable")
            rows = rows[np.argsort(sequences[rows], kind="stable")]
            rows = rows[elapsed[rows] <= ends[sequences[rows]]]
        marks = None if marks is None else _checked_marks(marks, n)[rows]
        order = None if isinstance(rows, slice) else rows
        return Catalog(elapsed[rows], kinds[rows], marks, sequences[rows], names, starts, ends, order, n, self.span)

    def _sequences(self, window: Any, groups: Any, exposure: Any, n: int) -> tuple[Any, ...]:
        """Each event's sequence; and the sequences' names, starts and ends, the empty ones last."""
        numbers, names = (np.zeros(n, np.int8), [None]) if groups is None else numbered("groups", groups, n)
        if isinstance(window, Mapping):
            if groups is None or exposure is not None:
                raise ValueError("a dict of windows needs groups, and no exposure: its keys are the sequences")
            if missing := [name for name in names if name not in window]:
                raise ValueError(f"window has no entry for the groups {missing[:5]}")
            names = list(dict.fromkeys([*names, *window]))
            return numbers, _plain(names), *np.transpose([self.ends(window[name]) for name in names])
        if exposure is not None and groups is None:
            raise ValueError("exposure counts sequences, so it needs groups, to say which sequence each event is in")
        count = max(len(names), 1) if exposure is None else checks.count("exposure", exposure, max(len(names), 1))
        start, end = (0.0, self.span) if window is None else self.ends(window)
        return numbers, None if groups is None else _plain(names), np.full(count, start), np.full(count, end)

    def _spread(self, elapsed: np.ndarray, step: float, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Each time at random within its step. Left as they are, rounded times would look like a comb of delays."""
        slack = step * _ON_A_STEP
        inside = (elapsed >= starts + slack * np.sign(self.place - 0.75)) & (
            elapsed <= ends + slack * np.sign(self.place - 0.25)
        )
        low, high = elapsed - self.place * step, elapsed + (1 - self.place) * step
        low, high = (np.where(inside, x.clip(starts, ends), x) for x in (low, high))
        chance = np.empty(len(elapsed))  # drawn in order of time, so that the order of the rows changes nothing
        chance[np.argsort(elapsed, kind="stable")] = np.random.default_rng(self.seed).random(len(elapsed))
        return low + chance * (high - low)


class Source(NamedTuple):
    """The events of one type, as causes."""

    clock: np.ndarray
    sizes: np.ndarray  # shaped (mark exponents, events)
    to_start: np.ndarray  # of the window, for each event of the history
    to_end: np.ndarray
    counted: np.ndarray

    def masses(self, bank: Bank) -> np.ndarray:
        """The integral over the window of each of `bank.sums`."""
        earlier = self.sizes[:, np.flatnonzero(~self.counted)]
        opening = (self.sizes.sum(1) - earlier.sum(1))[:, None] + bank.remaining(self.to_start, earlier)
        return (opening - bank.remaining(self.to_end, self.sizes)).clip(0).ravel()


@dataclasses.dataclass(frozen=True, eq=False)
class Catalog:
    times: np.ndarray  # sorted within each sequence
    types: np.ndarray
    marks: np.ndarray | None
    sequences: np.ndarray
    names: tuple[Any, ...] | None  # of the sequences
    starts: np.ndarray  # of each sequence's window; events up to it are history
    ends: np.ndarray
    order: np.ndarray | None  # each event's row in the input, if that is not its own number
    input_rows: int
    slowest: float  # the longest time scale that a kernel can have

    @functools.cached_property
    def counted(self) -> np.ndarray:
        return self.times > self.each(self.starts)

    def counts(self, types: int) -> np.ndarray:
        """Of each type, in the window."""
        return np.array([np.count_nonzero(self.counted & (self.types == kind)) for kind in range(types)])

    @property
    def duration(self) -> float:
        return float(np.sum(self.ends - self.starts))

    @functools.cached_property
    def clock(self) -> np.ndarray:
        """The sequences end to end, so far apart that none excites the next."""
        return self.times if len(self.starts) == 1 else self.times + self.stride * self.sequences

    @functools.cached_property
    def stride(self) -> float:
        return float(self.ends.max() - self.times.min(initial=self.starts.min())) + FORGOTTEN * self.slowest

    @property
    def rows(self) -> np.ndarray:
        return np.arange(len(self.times)) if self.order is None else self.order

    def forgetting(self, slowest: float) -> Self:
        return self if len(self.starts) == 1 else dataclasses.replace(self, slowest=slowest)

    def alone(self, sequence: Any) -> Self:
        """One sequence's events."""
        if len(self.starts) == 1:
            return self
        own, marks = self.sequences == sequence, self.marks
        events = {name: getattr(self, name)[own] for name in ("times", "types", "sequences")}
        ends = {name: getattr(self, name)[[sequence]] for name in ("starts", "ends")}
        return dataclasses.replace(self, **events, **ends, marks=None if marks is None else marks[own])

    def each(self, by_sequence: np.ndarray, events: Any = slice(None)) -> Any:
        return by_sequence[0] if len(by_sequence) == 1 else by_sequence[self.sequences[events]]

    def targets(self, kind: int) -> Any:
        """The events of one type that are in the window."""
        chosen = self.counted & (self.types == kind)
        return slice(None) if chosen.all() else np.flatnonzero(chosen)

    def source(self, kind: int | None, sizes: np.ndarray) -> Source:
        """The events of one type, or of all."""
        own: Any = slice(None) if kind is None or (self.types == kind).all() else np.flatnonzero(self.types == kind)
        times, counted = self.times[own], self.counted[own]
        to_start = self.starts[self.sequences[own][~counted]] - times[~counted]
        return Source(self.clock[own], sizes[:, own], to_start, self.each(self.ends, own) - times, counted)

    def watched(self, times: np.ndarray) -> np.ndarray:
        """The time for which sequences were watched, all told, up to each of these."""
        ramps = []
        for edges in map(np.sort, (self.starts, self.ends)):
            passed = np.searchsorted(edges, times)
            ramps.append(passed * times - np.append(0, edges.cumsum())[passed])
        return ramps[0] - ramps[1]

    def by_row(self, values: np.ndarray, missing: Any) -> np.ndarray:
        """Values of the window's events, in the input's order."""
        out = np.full(self.input_rows, missing, values.dtype)
        out[self.rows[self.counted]] = values[self.counted]
        return out


def _line(times: Any, window: Any, time_unit: str) -> Window:
    if isinstance(window, Mapping):
        if not window or any(np.shape(pair) != (2,) for pair in window.values()):
            raise ValueError("a dict of windows must hold (start, end) for each group")
        first = _line(times, next(iter(window.values())), time_unit)
        parts = dict(zip(window, map(first.part, window.values()), strict=True))
        earliest, latest = min(parts, key=lambda name: parts[name].lo), max(parts, key=lambda name: parts[name].hi)
        window = window[earliest][0], window[latest][1]
    if np.ndim(times) > 1 and np.shape(times)[1] != 1:
        raise ValueError(f"excitation is in time only, so times must have shape (n,), not {np.shape(times)}")
    line = Window.around(times, window, time_unit, False)
    if line.d != 1:
        raise ValueError("excitation is in time only, so the window must be (start, end)")
    # If the events go on past a last day, the window's end is a cut through them, and does not take that day in.
    cut = line.origins[0] and (_finite(line, times) > line.hi[0]).any()
    return line.ending(0, line.part(window).hi[0]) if cut else line


def _heaps(ordered: np.ndarray, span: float) -> tuple[float, float] | None:
    """Times that are tied all fall on one step, if they were rounded and the rest were not."""
    tied = np.unique(ordered[1:][np.diff(ordered) == 0])
    step = rounding.common_step(tied, span)
    return (float(tied[0]), step) if step else None


def _finite(line: Window, times: Any) -> np.ndarray:
    values = line.columns("times", times)[0]
    if not np.isfinite(values).all():
        bad = ~np.isfinite(values)
        raise ValueError(f"{bad.sum()} of the times are NaN, missing or infinite, first in row {bad.argmax()}")
    return values


def _checked_marks(marks: Any, n: int) -> np.ndarray:
    values = for_each_event("marks", marks, n)
    values = np.asarray(pd.to_numeric(values, errors="coerce"), float)
    if (bad := ~np.isfinite(values)).any():
        raise ValueError(f"marks must be finite numbers, but {bad.sum()} are not, first in row {bad.argmax()}")
    return values


def _plain(labels: list[Any]) -> tuple[Any, ...]:
    """Labels that a file can hold."""
    return tuple(label if isinstance(label, str | int | float) else str(label) for label in labels)
