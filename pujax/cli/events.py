"""`pujax intensity`."""

import re
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import pujax
from pujax import checks
from pujax.cli.cells import opened
from pujax.cli.options import Source, Summary
from pujax.cli.writing import new_figure, save_figure, with_columns, write_csv
from pujax.intensity.windows import Window


class Events(NamedTuple):
    """Where in a table the events are, and where they were watched for."""

    columns: list[str]
    windows: list[str]
    polygon: Path | None
    group: str | None
    weight: str | None
    drop_outside: bool


class Outputs(NamedTuple):
    table: Path
    plot: Path | None
    fit: Path | None


def run(source: Source, events: Events, outputs: Outputs, resamples: int, options: dict[str, Any]) -> Summary:
    (columns, windows, polygon, group, weight, drop_outside), (out, plot, save) = events, outputs
    start, columns = time.perf_counter(), [name.strip() for name in columns]
    window = _polygon(polygon) if polygon and not windows else [_ends(text) for text in windows]
    if (polygon and windows) or len(columns) != (2 if polygon else len(windows)):
        raise ValueError("give one --window LOW..HIGH for each --column, or two columns and a --polygon")
    region = Window.parse(window, options["time_unit"])
    dates = [name for name, origin in zip(columns, region.origins, strict=True) if origin]
    numbers = [name for name in (*columns, weight) if name and name not in dates]
    file, cells = opened(source, [*dates, *numbers, *([group] if group else [])])
    table = cells.typed(file.whole(), numbers, dates)
    if group:
        table[group] = table[group].astype("string").str.strip().replace("", None)
        # Counted before any row is dropped, since a realisation left with no events was still watched.
        options["exposure"] = table[group].nunique() if options["exposure"] is None else options["exposure"]
    rows = len(table)
    if drop_outside:
        table = table[region.contains(region.columns("events", table[columns])) | table[columns].isna().any(axis=1)]

    by_event: dict[str, Any] = {"groups": table[group] if group else None, "weights": table[weight] if weight else None}
    rate = pujax.fit_intensity(table[columns], window, **by_event, **options)
    band = rate.band(rate.points, resamples=resamples, key=options["key"])
    points = pd.DataFrame(rate.points).set_axis(columns, axis=1)
    grid = with_columns(points, rate=rate.values.ravel(), lower=band.lower, upper=band.upper)
    write_csv(out, [grid[region.contains(region.columns("points", points))]])
    if save:
        pujax.save(save, rate)
    if plot:
        figure, (ax,) = new_figure(1)
        pujax.plots.intensity(rate, table[columns], band=band, ax=ax)
        for setter, name in zip((ax.set_xlabel, ax.set_ylabel), columns, strict=False):
            setter(name, parse_math=False)
        save_figure(figure, plot)

    facts = {
        "events": len(table),
        "dropped": rows - len(table),
        "exposure": options["exposure"] or 1,
        "integral": rate.integral(),
        "peak": float(np.max(rate(rate.points))),
        "grid": rate.values.shape,
        "seconds": round(time.perf_counter() - start, 1),
    }
    per = f" per {options['time_unit']}" if dates else ""
    return facts, [
        f"Events  {len(table):,}"
        + (f", after dropping {facts['dropped']:,} outside the window" if drop_outside else ""),
        f"Rate    {facts['integral']:,.4g} in the whole window, at exposure {facts['exposure']:g}",
        f"Peak    {facts['peak']:.4g}{per}",
        f"Wrote   {', '.join(str(path) for path in (out, plot, save) if path)} in {facts['seconds']} s",
    ]


def _ends(text: str) -> tuple[Any, ...]:
    ends = [end.strip() for end in text.split("..")]
    if len(ends) == 2 and all(re.fullmatch(r"\d{4}-\d\d-\d\d.*", end) for end in ends):
        return tuple(pd.to_datetime(ends, utc=True, format="ISO8601").tz_localize(None))
    try:
        low, high = map(float, ends)
    except ValueError:
        raise ValueError(f"--window must be like 0..40 or 2015-01-01..2020-01-01, not {text!r}") from None
    return low, high


def _polygon(path: Path) -> Any:
    shapely = checks.extra("shapely", "polygons")
    try:
        return (shapely.from_geojson if path.suffix.lower().endswith("json") else shapely.from_wkt)(
            path.read_text("utf-8-sig")
        )
    except shapely.errors.ShapelyError as error:
        raise ValueError(f"{path} is neither WKT nor, with a .geojson name, GeoJSON: {error}") from None
