"""The fit and the output of `pujax intensity`."""

import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import pujax
from pujax.cli import events
from pujax.cli.options import Source, Summary
from pujax.cli.writing import save_figure, with_columns, write_csv
from pujax.intensity import Intensities, Intensity
from pujax.intensity.cycles import described
from pujax.intensity.dispersion import NOTABLE
from pujax.intensity.forecasting import Forecast


class Outputs(NamedTuple):
    table: Path
    plot: Path | None
    fit: Path | None
    page: Path | None
    forecast: tuple[Any, Any] | None
    versus: str | None


def run(
    source: Source, chosen: events.Events, files: dict[str, Path], outputs: Outputs, options: dict[str, Any]
) -> Summary:
    start = time.perf_counter()
    read = events.read(source, chosen)
    versus = outputs.versus
    if chosen.by:
        levels = read.table[chosen.by].value_counts().index.tolist()
        if versus not in (None, *levels):
            raise ValueError(f"--versus must be one of {levels[:20]}, not {versus!r}")
        versus = versus or next(iter(levels), None)
    covariates = {name: events.covariate(name, path, source, chosen, read.dates) for name, path in files.items()}
    given = {name: value for name, value in options.items() if value is not None}
    result = pujax.fit_intensity(**read.arguments | given, covariates=covariates)
    rates = dict(result) if chosen.by else {None: result}
    summaries = {
        level: _summary(rate, chosen.columns, outputs.forecast, options["key"]) for level, rate in rates.items()
    }

    write_csv(outputs.table, _tables(result, chosen, versus))
    if outputs.fit:
        pujax.save(outputs.fit, result)
    if outputs.plot:
        save_figure(pujax.plots.overview(result, read.table[chosen.columns], versus=versus), outputs.plot)
    if outputs.page:
        tested = read.table[chosen.columns][: 0 if chosen.weight else None]  # the test knows no weights
        groups, key = read.arguments.get("groups"), options["key"]
        pujax.report(outputs.page, result, tested, forecast=outputs.forecast, groups=groups, versus=versus, key=key)

    facts: dict[str, Any] = {"events": len(read.table), "dropped": read.outside + read.missing, "missing": read.missing}
    facts |= {"levels": {level: own for level, (own, _) in summaries.items()}} if chosen.by else summaries[None][0]
    facts["seconds"] = round(time.perf_counter() - start, 1)
    dropped = [
        f"{n:,} {why}" for n, why in ((read.outside, "outside the window"), (read.missing, "with a blank cell")) if n
    ]
    lines = [f"Events    {len(read.table):,}" + (f", after dropping {' and '.join(dropped)}" if dropped else "")]
    for level, (_, own) in summaries.items():
        lines += [f"{chosen.by} {level}", *(f"  {line}" for line in own)] if chosen.by else own
    written = ", ".join(str(path) for path in outputs[:4] if path)
    return facts, [*lines, f"Wrote     {written} in {facts['seconds']} s"]


def _tables(result: Intensity | Intensities, chosen: events.Events, versus: Any) -> list[pd.DataFrame]:
    """A row for each cell that reaches into the window, and with levels, for each level."""
    shown = result.finest if isinstance(result, Intensities) else result
    points = pd.DataFrame(shown.points).set_axis(chosen.columns, axis=1)[shown.cells[0].ravel() > 0]

    def columns(estimate: Any, name: str, prefix: str) -> dict[str, np.ndarray]:
        lower, upper = estimate.band(points)
        return {name: estimate(points), f"{prefix}lower": lower, f"{prefix}upper": upper}

    if isinstance(result, Intensity):
        return [with_columns(points, **columns(result, "rate", ""))]
    tables = []
    for level, rate in result.items():
        added = {"level": level, **columns(rate, "rate", "")}
        if len(result) > 1:
            added |= columns(result.share(level), "share", "share_")
        if level != versus:
            added |= columns(result.ratio(level, versus), "ratio", "ratio_")
            added |= columns(result.difference(level, versus), "difference", "difference_")
        tables.append(with_columns(points, **added))
    return [pd.concat(tables)]


def _summary(rate: Intensity, columns: list[str], stretch: tuple[Any, Any] | None, key: int) -> Summary:
    peak, place = rate.peak
    low, high = (float(end[0]) for end in rate.band(pd.DataFrame([place])))
    at = {name: _coordinate(x, span) for name, x, span in zip(columns, place, rate.window.span, strict=True)}
    facts: dict[str, Any] = {
        "exposure": rate.exposure,
        "integral": rate.integral(),
        "peak": peak,
        "peak_band": [low, high],
        "peak_at": at,
        "unit": rate.unit(columns),
        "per": rate.window.per,
        "grid": rate.grid.shape,
        "periods": rate.periods,
        "clustered": rate.clustered,
        "dispersion": rate.dispersion,
        "effects": rate.effects.to_dict("index"),
        "notes": rate.notes,
    }
    lines = [
        f"Rate      {facts['integral']:,.6g} events in the whole window"
        + f", in each of {rate.exposure:g} realisations" * (rate.exposure != 1),
        f"Peak      {peak:.4g} events {facts['unit']} (95%: {low:.4g} to {high:.4g}), at "
        + ", ".join(f"{name} {x}" for name, x in at.items()),
    ]
    for name in rate.periods:
        factor = rate.term(name).factor
        lines.append(f"Cycle     {described(name)}: {factor.min():.2f} to {factor.max():.2f} times the mean")
    lines += [
        f"Effect    {name}: {row.estimate:.4g} (95%: {row.low:.4g} to {row.high:.4g})"
        for name, row in rate.effects.iterrows()
    ]
    if rate.dispersion > NOTABLE:
        cause = "the events cluster, or the rate has bursts; " * rate.clustered
        lines.append(f"Variance  {rate.dispersion:,.1f} times Poisson's: {cause}the band allows for it")
    if stretch:
        forecast = rate.forecast(stretch, key=key)
        facts["forecast"] = forecast._asdict()
        lines.append(forecast_line(forecast, stretch))
    return facts, lines


def forecast_line(forecast: Forecast, stretch: tuple[Any, Any]) -> str:
    interval = f"95%: {forecast.low:,.0f} to {forecast.high:,.0f}"
    return f"Forecast  {forecast.mean:,.1f} events ({interval}) from {stretch[0]} up to {stretch[1]}"


def _coordinate(x: Any, span: float) -> str | float:
    """To the second, or to a ten-thousandth of the window."""
    if isinstance(x, pd.Timestamp):
        return x.isoformat(" ", "seconds")
    return round(float(x), 4 - int(np.floor(np.log10(span))))
