"""The options of `pujax intensity`. The work is in `events`, which is imported only when the command runs."""

import importlib.util
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from pujax.cli.classify_commands import Report
from pujax.cli.options import Json, Key, Source, check_outputs, check_plot, plain_errors, reads_table, report


def events_option(*names: str, help: str) -> Any:
    return Option(*names, help=help, rich_help_panel="The events")


def model_option(*names: str, help: str) -> Any:
    return Option(*names, help=help, rich_help_panel="The model")


@plain_errors
@reads_table
def intensity(
    source: Source,
    column: Annotated[list[str], Option(help="A column of coordinates or dates. Up to three.", show_default=False)],
    out: Annotated[Path, Option(help="The CSV of the rate and its 95% band to write.", show_default=False)],
    window: Annotated[
        list[str] | None, Option(help="What was watched, for each column: 0..40, or two ISO dates.")
    ] = None,
    polygon: Annotated[Path | None, Option(help="Or a WKT or GeoJSON file, for two columns.")] = None,
    group: Annotated[str | None, events_option(help="The column that names each event's game, trial or day.")] = None,
    exposure: Annotated[
        float | None, events_option(help="How many of those were watched, empty ones included.")
    ] = None,
    weight: Annotated[str | None, events_option(help="The column of what each row counts for.")] = None,
    per: Annotated[
        str | None, events_option(help="The unit of a rate over dates: W, D (the default), h, min or s.")
    ] = None,
    zone: Annotated[
        str | None, events_option(help="The time zone whose clock cycles follow, such as Europe/London.")
    ] = None,
    rounding: Annotated[
        list[str] | None, events_option(help="For each column: down, nearest, up or none; or down:0.5.")
    ] = None,
    geographic: Annotated[
        bool | None, events_option("--geographic/--planar", help="Longitude and latitude, per km².")
    ] = None,
    drop_outside: Annotated[bool, events_option("--drop-outside", help="Leave out events beyond the window.")] = False,
    drop_missing: Annotated[
        bool, events_option("--drop-missing", help="Leave out rows with a blank cell in use.")
    ] = False,
    covariate: Annotated[
        list[str] | None, model_option(help="NAME=FILE: a GeoTIFF, .npz or table. Repeatable.")
    ] = None,
    curved: Annotated[
        list[str] | None, model_option(help="A covariate whose effect is a smooth curve. Repeatable.")
    ] = None,
    categorical: Annotated[
        list[str] | None, model_option(help="A covariate whose numbers are codes. Repeatable.")
    ] = None,
    smooth: Annotated[bool, model_option(help="With no smooth trend, it is a plain Poisson regression.")] = True,
    period: Annotated[
        list[str] | None, model_option(help="A cycle: its length, or D, W or Y; or none. Repeatable.")
    ] = None,
    by: Annotated[str | None, model_option(help="The column whose levels each get a rate, and are compared.")] = None,
    versus: Annotated[
        str | None, model_option(help="The level that others are compared with. By default the commonest.")
    ] = None,
    blocks: Annotated[
        int | None, model_option(help="For events that cluster: blocks an axis, larger than a cluster.")
    ] = None,
    bins: Annotated[
        int | None, model_option(help="Cells an axis. By default the resolution follows the events.")
    ] = None,
    forecast: Annotated[str | None, Option(help="A stretch beyond the window, such as 40..50, to forecast.")] = None,
    plot: Annotated[Path | None, Option(help="The picture to write. By default, --out with .png.")] = None,
    save: Annotated[Path | None, Option(help="A file to keep the fit in, for pujax.load.")] = None,
    page: Report = None,
    resamples: Annotated[int | None, Option(hidden=True)] = None,  # accepted, though the band is in closed form
    key: Key = 0,
    as_json: Json = False,
) -> None:
    """Estimate the rate of the events in a table, with a band and a picture."""
    if plot is None and len(column) < 3:
        plot = picture_beside(out)
    if plot and len(column) > 2:
        raise ValueError("only one or two columns can be plotted")
    if versus and not by:
        raise ValueError("--versus names a level of --by, which was not given")
    files = dict(map(_named_file, covariate or []))
    check_outputs([source.path, polygon, *files.values()], [out, plot, save, page], out)
    check_plot(plot)
    from pujax.cli import events, rates

    columns = [name.strip() for name in column]
    chosen = events.Events(
        columns, window or [], polygon, group, weight, by, per, zone, geographic, drop_outside, drop_missing
    )
    options = {
        "exposure": exposure,
        "curved": curved or (),
        "categorical": categorical or (),
        "smooth": smooth,
        "period": events.periods(period),
        "rounding": events.roundings(rounding),
        "blocks": blocks,
        "bins": bins,
        "key": key,
    }
    outputs = rates.Outputs(out, plot, save, page, events.ends(forecast, "--forecast") if forecast else None, versus)
    report(*rates.run(source, chosen, files, outputs, options), as_json)


def picture_beside(out: Path) -> Path | None:
    if importlib.util.find_spec("matplotlib"):
        return out.with_suffix(".png")
    typer.echo('No picture, because matplotlib is missing: pip install ".[plots]"', err=True)
    return None


def _named_file(text: str) -> tuple[str, Path]:
    name, _, path = text.partition("=")
    return (name, Path(path)) if path else (Path(name).stem, Path(name))
