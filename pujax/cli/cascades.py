"""The fit and the output of `pujax hawkes`."""

import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import pujax
from pujax.cli import events
from pujax.cli.options import Source, Summary
from pujax.cli.rates import forecast_line
from pujax.cli.writing import save_figure, with_columns, write_csv
from pujax.intensity import Hawkes
from pujax.intensity.cycles import described
from pujax.intensity.dates import handy_unit

_MOST_LINKS = 10  # that are printed


class Outputs(NamedTuple):
    table: Path | None
    plot: Path | None
    fit: Path | None
    page: Path | None
    score: Any
    forecast: Any


def run(source: Source, chosen: events.Events, outputs: Outputs, options: dict[str, Any]) -> Summary:
    start = time.perf_counter()
    every, table, (window,), _ = events.rows(source, chosen)
    named = {"marks": chosen.weight, "types": chosen.by, "groups": chosen.group}
    times, known = table[chosen.columns[0]], {key: table[name] for key, name in named.items() if name}
    process = pujax.fit_hawkes(times, window, **known, **options)
    facts, lines = _summary(process, len(table), len(every) - len(table), chosen.columns)
    if outputs.score:
        total = process.score(times, outputs.score, **known, exposure=options["exposure"])
        marks, types, groups = map(known.get, named)
        count = int(process.frame.catalog(times, outputs.score, marks, types, groups, None).counted.sum())
        facts["score"] = {"log_likelihood": total, "events": count}
        each = f", or {total / count:.4f} for each of {count:,} events" if count else ", with no events"
        lines.append(f"Score     log-likelihood {total:,.2f} from {outputs.score[0]} up to {outputs.score[1]}{each}")
    if outputs.forecast:
        forecast = process.forecast(outputs.forecast, key=options["key"])
        facts["forecast"] = {name: value if np.isfinite(value) else None for name, value in forecast._asdict().items()}
        lines.append(forecast_line(forecast, outputs.forecast) + ", in a new sequence" * bool(chosen.group))

    if outputs.table:
        write_csv(outputs.table, [_causes(process, table)])
    if outputs.fit:
        pujax.save(outputs.fit, process)
    shown = table[[*chosen.columns, *filter(None, [chosen.weight])]]
    if outputs.plot:
        save_figure(pujax.plots.overview(process, shown), outputs.plot)
    if outputs.page:
        pujax.report(outputs.page, process, shown, forecast=outputs.forecast or None, key=options["key"])
    facts["seconds"] = round(time.perf_counter() - start, 1)
    written = ", ".join(str(path) for path in outputs[:4] if path)
    return facts, [*lines, *[f"Wrote     {written} in {facts['seconds']} s"] * bool(written)]


def _causes(process: Hawkes, table: pd.DataFrame) -> pd.DataFrame:
    """Rows are numbered as in the file's data, from 1. Events outside the window have blanks."""
    rows, parents = table.index.to_numpy() + 1, process.parents
    parent = pd.Series(rows[parents], table.index, "Int64").mask(parents < 0)
    return with_columns(
        table, row=rows, spontaneous=process.spontaneous, parent=parent, parent_chance=process.parent_chances
    )


def _summary(process: Hawkes, rows: int, missing: int, columns: list[str]) -> Summary:
    window, links, (low, high) = process.window, process.links, process.branching_interval
    history = len(process.catalog.times) - process.events
    facts: dict[str, Any] = {
        "events": process.events,
        "history": history,
        "later": rows - history - process.events,
        "missing": missing,
        "branching": process.branching,
        "branching_interval": [low, high],
        "reproduction": process.reproduction,
        "explosive": process.explosive,
        "links": links.to_dict("records"),
        "background": process.events * (1 - process.branching) / process.catalog.duration,
        "unit": window.unit(columns),
        "smooth": process.smooth,
        "periods": process.periods,
        "log_likelihood": process.log_likelihood,
        "notes": process.notes,
    }
    others = {"history": "earlier, as history", "later": "later, not fitted", "missing": "dropped for a blank cell"}
    changes = ["a trend"] * process.smooth + [f"a cycle ({described(name)})" for name in process.periods]
    lines = [
        f"Events    {process.events:,}" + "".join(f"; {facts[n]:,} {why}" for n, why in others.items() if facts[n]),
        f"Set off   {process.branching:.1%} of them, by earlier events (95%: {low:.1%} to {high:.1%})",
        f"The rest  {facts['background']:.4g} {facts['unit']}, "
        + (f"on average, with {' and '.join(changes)}" if changes else "steadily"),
    ]
    for source, target, offspring, delay, shape in links.head(_MOST_LINKS).itertuples(index=False):
        pair = f"{source} → {target}: " * bool(process.types)
        unit, count = handy_unit(delay, window.time_unit) if window.origins[0] else ("", 1)
        half = f"{delay * count:.3g} {unit}".strip()
        lines.append(f"Kernel    {pair}an event sets off {offspring:.3g} on average, half within {half} ({shape})")
    if len(links) > _MOST_LINKS:
        lines.append(f"          and {len(links) - _MOST_LINKS} weaker links, which --json lists")
    if process.events > 1:
        check = process.check()
        facts["check"] = {"shape_pvalue": check.shape_pvalue, "gaps_pvalue": check.gaps_pvalue}
        lines.append(f"Check     p = {check.gaps_pvalue:.2g} for the rescaled gaps; a small p counts against the fit")
    return facts, lines
