"""The region that was watched, and the map from the user's coordinates onto the unit box."""

import dataclasses
import functools
from collections.abc import Callable
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from pujax import checks
from pujax.intensity import dates, geography
from pujax.intensity.grids import Grid

_NANOSECOND_YEARS = 100  # longer windows count in microseconds, since nanoseconds overflow after 292 years


@dataclasses.dataclass(frozen=True)
class Window:
    """A box, or a polygon within its bounding box. A date axis counts `time_unit`s from its entry in `origins`."""

    lo: tuple[float, ...]
    hi: tuple[float, ...]
    origins: tuple[str | None, ...]
    time_unit: str = "D"
    polygon: str | None = None  # as hexadecimal well-known binary
    zone: str | None = None  # whose clock is local time
    sphere: tuple[int, int] | None = None  # the axes of longitude and latitude

    @classmethod
    def parse(cls, window: Any, time_unit: str = "D", zone: Any = None) -> Self:
        checks.choice("time_unit", time_unit, dates.TIME_UNITS)
        if hasattr(window, "geom_type"):
            if window.geom_type not in ("Polygon", "MultiPolygon") or not window.is_valid or window.area == 0:
                raise ValueError("window must be a valid polygon with some area; shapely.make_valid may mend it")
            return cls(window.bounds[:2], window.bounds[2:], (None, None), time_unit, window.wkb_hex)
        lo, hi, starts = zip(
            *(_axis(i, pair[0], pair[1], time_unit, zone) for i, pair in enumerate(_pairs(window))), strict=True
        )
        zones = [dates.zone_name(start) for start in starts if start is not None]
        origins = tuple(None if start is None else start.isoformat() for start in starts)
        return cls(lo, hi, origins, time_unit, None, zones[0] if zones else None)

    @classmethod
    def around(cls, events: Any, window: Any, time_unit: str = "D", geographic: bool | None = None) -> Self:
        """The window as the events show that it was meant: in their zone, on the globe, and with its last day whole."""
        if isinstance(window, cls):
            return window
        table = pd.DataFrame(events) if isinstance(events, pd.Series | pd.Index) else events
        framed = isinstance(table, pd.DataFrame)
        zones = [kind.tz for kind in table.dtypes if isinstance(kind, pd.DatetimeTZDtype)] if framed else []
        result = cls.parse(window, time_unit, zones[0] if zones else None)
        result = result._on_sphere(geography.named_axes(list(table)) if framed else None, geographic)
        for axis, origin in enumerate(result.origins):
            if origin and dates.is_bare(_pairs(window)[axis][1]):
                last = result.dates(axis, np.array([result.hi[axis]]))[0]
                end, times = result.elapsed(last + pd.DateOffset(days=1), axis), result.columns("events", table)[axis]
                if ((times > result.hi[axis]) & (times < end)).any():
                    result = result.ending(axis, end)
        return result

    @property
    def d(self) -> int:
        return len(self.lo)

    @property
    def span(self) -> np.ndarray:
        return np.subtract(self.hi, self.lo)

    @property
    def time_axis(self) -> int:
        """Along which cycles and forecasts run: that of the dates, or else the first that is not on the globe."""
        order = [(origin is None, axis in (self.sphere or ())) for axis, origin in enumerate(self.origins)]
        return order.index(min(order))

    @property
    def per(self) -> str:
        """The rate's unit, as far as it is known."""
        units = ["km²"] * bool(self.sphere) + [dates.TIME_UNITS[self.time_unit] for origin in self.origins if origin]
        return " ".join(f"per {unit}" for unit in units)

    def unit(self, names: Any = ()) -> str:
        """The rate's whole unit. A lone axis of plain numbers is in units of its entry in `names`."""
        plain = [axis for axis, origin in enumerate(self.origins) if not origin and axis not in (self.sphere or ())]
        measure = ("", "unit", "unit area", "unit volume")[len(plain)]
        of = f" of {names[plain[0]]}" if len(plain) == 1 and len(names) == self.d else ""
        return f"{self.per} {f'per {measure}{of}' * bool(plain)}".strip()

    @functools.cached_property
    def shape(self) -> Any:
        shape = _shapely().from_wkb(self.polygon)
        _shapely().prepare(shape)
        return shape

    def margin(self, axis: int) -> "Window":
        return Window((self.lo[axis],), (self.hi[axis],), (self.origins[axis],), self.time_unit, None, self.zone)

    def ending(self, axis: int, end: float) -> Self:
        return dataclasses.replace(self, hi=(*self.hi[:axis], float(end), *self.hi[axis + 1 :]))

    def part(self, region: Any) -> "Window":
        """Another region, in this window's coordinates."""
        zones = [self.start(axis).tz for axis, origin in enumerate(self.origins) if origin]
        other = Window.parse(region, self.time_unit, zones[0] if zones else None)
        if [origin is None for origin in other.origins] != [origin is None for origin in self.origins]:
            raise ValueError("region must have the same axes as the window")
        shift = np.array(
            [self.elapsed(other.start(axis), axis) if origin else 0 for axis, origin in enumerate(self.origins)]
        )
        return dataclasses.replace(self, lo=tuple(other.lo + shift), hi=tuple(other.hi + shift), polygon=other.polygon)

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
        return self.unwrapped([self._numbers(name, cells[:, axis], axis) for axis in range(self.d)])

    def unwrapped(self, columns: list[Any]) -> list[Any]:
        """Longitudes turned to lie within 180° of the window's middle."""
        if self.sphere is not None:
            axis = self.sphere[0]
            columns[axis] = columns[axis] - 360 * ((columns[axis] - (self.lo[axis] + self.hi[axis]) / 2) / 360).round()
        return columns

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
            return _shapely().intersects_xy(self.shape.buffer(4 * slack.max()), *columns)
        bounds = zip(columns, self.lo - slack, self.hi + slack, strict=True)
        return np.all([(column >= lo) & (column <= hi) for column, lo, hi in bounds], 0)

    def to_unit(self, columns: Any) -> np.ndarray:
        """Shaped (d, n), in float64."""
        unit = np.empty((self.d, len(columns[0])))
        for out, column, lo, span in zip(unit, columns, self.lo, self.span, strict=True):
            np.multiply(np.subtract(column, lo, out=out, dtype=np.float64), 1 / span, out=out)
        return unit

    def coordinates(self, unit: Any) -> list[np.ndarray]:
        """The inverse of `to_unit`."""
        return [lo + span * x for lo, span, x in zip(self.lo, self.span, unit, strict=True)]

    def from_unit(self, unit: np.ndarray) -> Any:
        """Points as the user gives them: shaped (n,) or (n, d), or a DataFrame if dates are mixed with others."""
        columns: list[Any] = self.coordinates(unit)
        for axis, origin in enumerate(self.origins):
            if origin is not None:
                stamps = self.dates(axis, columns[axis])
                columns[axis] = stamps if stamps.tz else stamps.to_numpy()
        if self.d == 1:
            return columns[0]
        return pd.DataFrame(dict(enumerate(columns))) if any(self.origins) else np.stack(columns, 1)

    def evaluate(self, function: Callable[[np.ndarray], np.ndarray], points: Any, outside: float = 0.0) -> np.ndarray:
        """A function of points in the unit box, whose last axis is theirs, at the user's points."""
        columns = self.columns("points", points)
        if bad := np.isnan(columns).any(0).sum():
            raise ValueError(f"{bad} of the points are NaN or missing")
        inside = self.contains(columns)
        values = function(self.to_unit([column[inside] for column in columns]))
        out = np.full((*values.shape[:-1], len(inside)), outside)
        out[..., inside] = values
        return out[..., 0] if np.ndim(points) == 0 else out

    def start(self, axis: int) -> pd.Timestamp:
        start = pd.Timestamp(self.origins[axis])
        return start.tz_convert(self.zone) if self.zone else start

    def dates(self, axis: int, times: np.ndarray) -> pd.DatetimeIndex:
        unit = pd.Timedelta(1, self.time_unit)
        tick = "ns" if np.abs(times).max(initial=0) * (unit / pd.Timedelta(365, "D")) < _NANOSECOND_YEARS else "us"
        ticks = np.rint(times * (unit / pd.Timedelta(1, tick))).astype(f"m8[{tick}]")
        return self.start(axis).as_unit(tick) + pd.TimedeltaIndex(ticks)

    def elapsed(self, stamps: Any, axis: int) -> Any:
        stamps, start = pd.to_datetime(stamps, format="ISO8601"), self.start(axis)
        clock = getattr(stamps, "dt", stamps)
        if start.tz is not None and clock.tz is None:  # a time with no zone is local
            stamps = clock.tz_localize(
                start.tz,
                ambiguous=np.ones(np.shape(stamps), bool) if np.ndim(stamps) else True,
                nonexistent="shift_forward",
            )
        if start.tz is None and clock.tz is not None:
            raise ValueError("a time with a zone cannot be placed in a window that has none")
        return (stamps - start) / pd.Timedelta(1, self.time_unit)

    def area_element(self, unit: Any) -> Any:
        """The true size, at points in the unit box, of one unit of the coordinates."""
        return 1.0 if self.sphere is None else geography.area_element(self.coordinates(unit)[self.sphere[1]])

    def cells(self, grid: Grid, part: "Window | None" = None) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's true size within the window, and a point of it that is in the window if any is.

        Args:
            part: a region whose polygon, if it has one, cuts the cells too.
        """
        sizes, points = grid.volumes() * self.span.prod(), grid.points()
        shapes = [window.shape for window in (self, part) if window and window.polygon]
        if shapes:
            shapely, (x, y) = _shapely(), self.coordinates(grid.edges)
            shape = shapely.intersection_all(shapes)
            shapely.prepare(outline := shape.boundary)
            boxes = shapely.box(x[:-1, None], y[:-1], x[1:, None], y[1:]).ravel()
            inside, cut = shapely.contains_xy(shape, *self.coordinates(points)), shapely.intersects(outline, boxes)
            pieces = shapely.intersection(boxes[cut], shape)
            sizes = sizes.ravel() * inside
            sizes[cut] = shapely.area(pieces)
            astray = (sizes > 0) & ~inside
            points[:, astray] = self.to_unit(shapely.get_coordinates(shapely.point_on_surface(pieces[astray[cut]])).T)
        return (sizes.ravel() * self.area_element(points)).reshape(grid.shape), points

    def _on_sphere(self, named: tuple[int, int] | None, geographic: bool | None) -> Self:
        numeric = [axis for axis, origin in enumerate(self.origins) if origin is None]
        if not (named is not None if geographic is None else geographic):
            return self
        if len(numeric) < 2 or not set(named or ()) <= set(numeric):
            raise ValueError("geographic events need a longitude and a latitude, both as numbers")
        east, north = named or numeric[:2]
        if self.span[east] > 360 or max(-self.lo[north], self.hi[north]) > 90:
            raise ValueError(
                f"latitude (axis {north}) must lie within ±90, and longitude (axis {east}) span at most 360; "
                "if these are not degrees, say that the events are not geographic"
            )
        return dataclasses.replace(self, sphere=(east, north))

    def _numbers(self, name: str, column: Any, axis: int) -> np.ndarray:
        numeric, origin = column.dtype.kind in "biuf", self.origins[axis]
        if len(column) and (numeric if origin else column.dtype.kind in "Mm"):
            raise ValueError(f"{name} and window must both be dates or both be numbers, on each axis")
        try:
            if origin and len(column):
                return np.asarray(self.elapsed(column, axis), float)
            return np.asarray(column, None if numeric and isinstance(column.dtype, np.dtype) else float)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name} must be {'dates' if origin else 'numbers'} like the window's: {error}") from None


def _shapely() -> Any:
    return checks.extra("shapely", "polygons")


def _pairs(window: Any) -> list[Any]:
    if np.iterable(window) and not any(np.ndim(end) for end in window):
        window = [window]
    pairs = list(window) if np.iterable(window) else []
    if not 1 <= len(pairs) <= 3 or any(np.shape(pair) != (2,) for pair in pairs):
        raise ValueError(f"window must be (lo, hi), one such pair for each of up to 3 axes, or a polygon: {window!r}")
    return [tuple(pair) for pair in pairs]


def _axis(axis: int, lo: Any, hi: Any, time_unit: str, zone: Any) -> tuple[float, float, pd.Timestamp | None]:
    try:
        if isinstance(lo, Real) or getattr(lo, "dtype", np.dtype("O")).kind in "iuf":
            bounds = float(lo), float(hi), None
        else:
            start, end = dates.ends(lo, hi, zone)
            bounds = 0.0, (end - start) / pd.Timedelta(1, time_unit), start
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
