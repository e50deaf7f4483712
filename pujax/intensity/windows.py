"""The region that was watched, and the map from the user's coordinates onto the unit box."""

import dataclasses
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from pujax import checks

TIME_UNITS = ("W", "D", "h", "min", "s", "ms", "us", "ns")


@dataclasses.dataclass(frozen=True)
class Window:
    """A box, or a polygon within its bounding box. A date axis counts `time_unit`s from its entry in `origins`."""

    lo: tuple[float, ...]
    hi: tuple[float, ...]
    origins: tuple[str | None, ...]
    time_unit: str = "D"
    polygon: str | None = None  # as hexadecimal well-known binary

    @classmethod
    def parse(cls, window: Any, time_unit: str = "D") -> Self:
        checks.choice("time_unit", time_unit, TIME_UNITS)
        if hasattr(window, "geom_type"):
            if window.geom_type not in ("Polygon", "MultiPolygon") or not window.is_valid or window.area == 0:
                raise ValueError("window must be a valid polygon with some area; shapely.make_valid may mend it")
            return cls(window.bounds[:2], window.bounds[2:], (None, None), time_unit, window.wkb_hex)
        if np.iterable(window) and not any(np.ndim(end) for end in window):
            window = [window]
        pairs = list(window) if np.iterable(window) else []
        if not 1 <= len(pairs) <= 3 or any(np.shape(pair) != (2,) for pair in pairs):
            raise ValueError(
                f"window must be (lo, hi), one such pair for each of up to 3 axes, or a polygon: {window!r}"
            )
        lo, hi, origins = zip(*(_axis(i, lo, hi, time_unit) for i, (lo, hi) in enumerate(pairs)), strict=True)
        return cls(lo, hi, origins, time_unit)

    @property
    def d(self) -> int:
        return len(self.lo)

    @property
    def span(self) -> np.ndarray:
        return np.subtract(self.hi, self.lo)

    @property
    def shape(self) -> Any:
        return checks.extra("shapely", "polygons").from_wkb(self.polygon)

    def columns(self, name: str, points: Any) -> list[np.ndarray]:
        """One numeric array for each axis. Nothing is rounded to float32, and numbers are not copied."""
        if isinstance(points, pd.Series | pd.Index):
            points = pd.DataFrame(points)
        table = points if isinstance(points, pd.DataFrame) else np.asarray(points)
        if table.ndim < 2:
            table = table.reshape(-1, self.d if table.size in (0, self.d) else 1)
        if table.ndim != 2 or table.shape[1] != self.d:
            raise ValueError(f"{name} must have shape (n, {self.d}) to match the window, not {np.shape(points)}")
        cells = table.iloc if isinstance(table, pd.DataFrame) else table
        return [self._numbers(name, cells[:, axis], origin) for axis, origin in enumerate(self.origins)]

    def events(self, events: Any) -> list[np.ndarray]:
        """`columns`, or an error that says which events are not in the window."""
        columns = self.columns("events", events)
        if not len(columns[0]):
            return columns
        extremes = [np.array([column.min(), column.max()]) for column in columns]
        if not np.isfinite(extremes).all():
            _refuse("NaN, missing or infinite", ~np.isfinite(columns).all(0), events)
        if not self.contains(extremes if self.polygon is None else columns).all():
            _refuse("outside the window", ~self.contains(columns), events)
        return columns

    def contains(self, columns: list[np.ndarray]) -> np.ndarray:
        """The boundary counts, even where rounding has put a point a hair beyond it."""
        precision = max(np.finfo(c.dtype if c.dtype.kind == "f" else float).eps for c in columns)
        slack = 1e-12 * self.span + float(precision) * np.maximum(np.abs(self.lo), np.abs(self.hi))
        if self.polygon is not None:
            return checks.extra("shapely", "polygons").intersects_xy(self.shape.buffer(4 * slack.max()), *columns)
        bounds = zip(columns, self.lo - slack, self.hi + slack, strict=True)
        return np.all([(column >= lo) & (column <= hi) for column, lo, hi in bounds], 0)

    def to_unit(self, columns: list[np.ndarray]) -> np.ndarray:
        """Shaped (d, n), in float64."""
        unit = np.empty((self.d, len(columns[0])))
        for out, column, lo, span in zip(unit, columns, self.lo, self.span, strict=True):
            np.multiply(np.subtract(column, lo, out=out, dtype=np.float64), 1 / span, out=out)
        return unit

    def from_unit(self, unit: np.ndarray) -> Any:
        """Points as the user gives them: shaped (n,) or (n, d), or a DataFrame if dates are mixed with others."""
        columns: list[Any] = list(np.array(self.lo)[:, None] + self.span[:, None] * unit)
        for axis, origin in enumerate(self.origins):
            if origin is not None:
                dates = pd.Timestamp(origin) + pd.to_timedelta(columns[axis], self.time_unit)
                columns[axis] = dates if dates.tz else dates.to_numpy()
        if self.d == 1:
            return columns[0]
        return pd.DataFrame(dict(enumerate(columns))) if any(self.origins) else np.stack(columns, 1)

    def coverage(self, bins: int, part: "Window | None" = None) -> np.ndarray:
        """The share of each cell of this window's grid that lies in the window, or in `part`."""
        part = part or self
        edges = np.linspace(self.lo, self.hi, bins + 1).T
        if part.polygon is None:
            offsets = [
                0.0 if o is None else self._elapsed(o, mine) for o, mine in zip(part.origins, self.origins, strict=True)
            ]
            ends = self.to_unit(list(np.transpose([part.lo, part.hi]) + np.array(offsets)[:, None])) * bins
            return np.prod(np.meshgrid(*[np.diff(np.clip(np.arange(bins + 1), *e)) for e in ends], indexing="ij"), 0)
        shapely, shape = checks.extra("shapely", "polygons"), part.shape
        shapely.prepare(shape)
        cells = shapely.box(edges[0, :-1, None], edges[1, :-1], edges[0, 1:, None], edges[1, 1:])
        share = shapely.contains(shape, cells).astype(float)
        cut = shapely.intersects(shape, cells) & (share == 0)
        share[cut] = shapely.area(shapely.intersection(cells[cut], shape)) / shapely.area(cells[cut])
        return share

    def _elapsed(self, dates: Any, origin: str | None) -> Any:
        return (pd.to_datetime(dates, format="ISO8601") - pd.Timestamp(origin)) / pd.Timedelta(1, self.time_unit)

    def _numbers(self, name: str, column: Any, origin: str | None) -> np.ndarray:
        numeric = column.dtype.kind in "biuf"
        if len(column) and (numeric if origin else column.dtype.kind in "Mm"):
            raise ValueError(f"{name} and window must both be dates or both be numbers, on each axis")
        try:
            if origin and len(column):
                return np.asarray(self._elapsed(column, origin), float)
            return np.asarray(column, None if numeric and isinstance(column.dtype, np.dtype) else float)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name} must be {'dates' if origin else 'numbers'} like the window's: {error}") from None


def cell_centres(bins: int, d: int) -> np.ndarray:
    """In the unit box, shaped (d, bins**d)."""
    return (np.indices((bins,) * d).reshape(d, -1) + 0.5) / bins


def _axis(axis: int, lo: Any, hi: Any, time_unit: str) -> tuple[float, float, str | None]:
    try:
        if isinstance(lo, Real) or getattr(lo, "dtype", np.dtype("O")).kind in "iuf":
            bounds: tuple[float, float, str | None] = float(lo), float(hi), None
        else:
            start = pd.Timestamp(lo)
            bounds = 0.0, (pd.Timestamp(hi) - start) / pd.Timedelta(1, time_unit), start.isoformat()
    except (TypeError, ValueError) as error:
        raise ValueError(f"window must hold two numbers or two dates on axis {axis}: {error}") from None
    if not np.isfinite(bounds[:2]).all():
        raise ValueError(f"window must be finite, but axis {axis} is ({lo}, {hi})")
    if bounds[0] >= bounds[1]:
        raise ValueError(f"window is reversed or empty on axis {axis}: ({lo}, {hi})")
    return bounds


def _refuse(reason: str, bad: Any, events: Any) -> None:
    rows = np.flatnonzero(bad)
    first = np.asarray(events)[rows[0]] if len(bad) > 1 else events
    raise ValueError(
        f"{len(rows)} of {len(bad)} events are {reason}: rows {rows[:5].tolist()}, the first being {first}"
    )
