"""The input of `pujax intensity` and `pujax hawkes`: the events, their window and their covariates."""

import re
import zoneinfo
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pujax import checks
from pujax.cli.cells import opened
from pujax.cli.options import Source
from pujax.intensity import Raster
from pujax.intensity.effort import groups_watched
from pujax.intensity.windows import Window

_INSTANT = r":\d\d(?:\.\d+)?\s*(?:[AaPp][Mm]\s*)?(?:Z|[-+]\d|[A-Za-z]{3})|^\s*\d{9,}"  # with a zone, or since the epoch
_RASTER_FILES = (".tif", ".tiff", ".npz")
_MOST_PIXELS = 2**26


class Events(NamedTuple):
    """Where in a table the events are, and where they were watched for."""

    columns: list[str]
    windows: list[str]
    polygon: Path | None
    group: str | None
    weight: str | None
    by: str | None
    per: str | None
    zone: str | None
    geographic: bool | None
    drop_outside: bool
    drop_missing: bool


class Read(NamedTuple):
    table: pd.DataFrame
    arguments: dict[str, Any]  # of `fit_intensity`
    dates: list[str]
    outside: int
    missing: int


class Rows(NamedTuple):
    table: pd.DataFrame
    whole: pd.DataFrame  # with no blank cell
    window: Any
    dates: list[str]


def rows(source: Source, events: Events) -> Rows:
    """The columns in use, wherever the events fall."""
    columns, windows, polygon = events.columns, events.windows, events.polygon
    window = _polygon(polygon) if polygon and not windows else [ends(text, "--window") for text in windows]
    if (polygon and windows) or len(columns) != (2 if polygon else len(windows)):
        raise ValueError("give one --window LOW..HIGH for each --column, or two columns and a --polygon")
    dates = [name for name, origin in zip(columns, Window.parse(window).origins, strict=True) if origin]
    for option, value in ("--per", events.per), ("--zone", events.zone):
        if value and not dates:
            raise ValueError(
                f"{option} is for dates, but --window holds numbers; for Unix times, give it two ISO dates"
            )
    numbers = [name for name in (*columns, events.weight) if name and name not in dates]
    labels = [name for name in (events.group, events.by) if name]
    zoned = any(re.search(_INSTANT, text.partition("..")[0]) for text in windows if ":" in text)
    table = _typed(source, numbers, dates, labels, events.zone or ("UTC" if zoned else None))
    for name in labels:
        table[name] = table[name].astype("string").str.strip().replace("", None)

    blank = table.isna()
    for name in blank.columns[blank.any()] if not events.drop_missing else ():
        _refuse(blank[name], f"have no {name!r}", "--drop-missing")
    return Rows(table, table[~blank.any(axis=1)], window, dates)


def read(source: Source, events: Events) -> Read:
    (table, whole, window, dates), columns = rows(source, events), events.columns
    region = Window.around(whole[columns], window, events.per or "D", events.geographic)
    inside = pd.Series(region.contains(region.columns("events", whole[columns])), whole.index)
    if not events.drop_outside:
        _refuse(~inside, "are outside the window", "--drop-outside")
    kept = whole[inside]
    named = {"groups": events.group, "weights": events.weight, "by": events.by}
    arguments = {key: kept[name] for key, name in named.items() if name}
    arguments |= {"events": kept[columns], "window": region, "time_unit": region.time_unit}
    if events.group and len(kept) < len(table):
        arguments["exposure"] = _groups_before_dropping(table, events.group, events.by)
    return Read(kept, arguments, dates, len(whole) - len(kept), len(table) - len(whole))


def covariate(name: str, path: Path, source: Source, events: Events, dates: list[str]) -> Any:
    """A raster's file, or a table with the events' columns and one named after the covariate."""
    if path.suffix.lower() in _RASTER_FILES:
        return path
    numbers = [column for column in events.columns if column not in dates]
    table = _typed(
        source._replace(path=path, sheet=None, header=None), numbers, dates, [name], events.zone, guessed=name
    )
    places, axes = zip(*(pd.factorize(table[column], sort=True) for column in events.columns), strict=True)
    shape = [len(axis) for axis in axes[::-1]]
    if (
        np.min(places) < 0
        or table.duplicated(events.columns).any()
        or np.prod(shape, dtype=float) > min(_MOST_PIXELS, 50 * len(table))
    ):
        raise ValueError(f"{path} must have one row for each point of a grid of {events.columns}")
    values = np.full(shape, np.nan, float if table[name].dtype.kind in "biuf" else object)
    values[places[::-1]] = table[name].replace("", None)
    return Raster(axes, values)


def ends(text: str, option: str) -> tuple[Any, Any]:
    pair = [end.strip() for end in text.split("..")]
    if len(pair) == 2 and all(re.fullmatch(r"\d{4}-\d\d-\d\d.*", end) for end in pair):
        return pair[0], pair[1]
    try:
        low, high = map(float, pair)
    except ValueError:
        raise ValueError(f"{option} must be like 0..40 or 2015-01-01..2020-01-01, not {text!r}") from None
    return low, high


def periods(words: list[str] | None) -> list[Any] | None:
    return None if words is None else [_number_or_word(word) for word in words if word != "none"]


def roundings(words: list[str] | None) -> Any:
    each = [
        (way, _number_or_word(step) if step else None) for way, _, step in (word.partition(":") for word in words or [])
    ]
    return each if len(each) > 1 else each[0] if each else None


def _number_or_word(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _typed(
    source: Source, numbers: list[str], dates: list[str], texts: list[str], zone: str | None, guessed: str | None = None
) -> pd.DataFrame:
    """Those columns alone, with dates in `zone`. The column `guessed` is read as numbers if it holds them."""
    wanted = list(dict.fromkeys([*dates, *numbers, *texts]))
    file, cells = opened(source, wanted)
    raw = file.whole()[wanted]
    table = cells.typed(raw, numbers + (cells.kinds(raw[[guessed]])[0] if guessed else []), dates)
    if zone and zone not in zoneinfo.available_timezones():
        raise ValueError(f"--zone must name a time zone, such as Europe/London, not {zone!r}")
    for name in dates:
        if local := zone or getattr(raw[name].dtype, "tz", None):
            instants = raw[name].dropna().head(1000).astype(str).str.contains(_INSTANT).any()
            clock = table[name].dt.tz_localize("UTC" if instants else local, np.ones(len(table), bool), "shift_forward")
            table[name] = clock.dt.tz_convert(local)
    return table


def _groups_before_dropping(table: pd.DataFrame, group: str, by: str | None) -> Any:
    """A realisation that is left with no events was still watched."""
    table = table.dropna(subset=group)
    if by is None:
        return groups_watched(table[group].to_numpy(str)).number
    return {
        level: groups_watched(own.to_numpy(str), table[group].nunique()).number
        for level, own in table.groupby(by)[group]
    }


def _refuse(bad: pd.Series, reason: str, option: str) -> None:
    if bad.any():
        first = ", ".join(str(row + 1) for row in bad.index[bad][:5]) + ", …" * int(bad.sum() > 5)
        raise ValueError(f"{bad.sum():,} of {len(bad):,} events {reason}: data rows {first}; {option} leaves them out")


def _polygon(path: Path) -> Any:
    """A collection of features is their union."""
    shapely = checks.extra("shapely", "polygons")
    text = path.read_text("utf-8-sig")
    try:
        shape = (shapely.from_geojson if text.lstrip().startswith("{") else shapely.from_wkt)(text)
    except shapely.errors.ShapelyError as error:
        raise ValueError(f"{path} is neither WKT nor GeoJSON: {error}") from None
    parts = shapely.get_parts(shapely.get_parts(shape))
    for number, part in enumerate(parts, 1):
        if part.geom_type != "Polygon" or not part.is_valid:
            fault = shapely.is_valid_reason(part) if part.geom_type == "Polygon" else f"it is a {part.geom_type}"
            raise ValueError(f"{path} must hold only valid polygons, but its shape {number} is not: {fault}")
    return shapely.union_all(parts)
