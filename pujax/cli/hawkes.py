"""The options of `pujax hawkes`. The work is in `cascades`, which is imported only when the command runs."""

from pathlib import Path
from typing import Annotated

from typer import Option

from pujax.cli.classify_commands import Report
from pujax.cli.intensity import events_option, model_option, picture_beside
from pujax.cli.options import Json, Key, Source, check_outputs, check_plot, plain_errors, reads_table, report


@plain_errors
@reads_table
def hawkes(
    source: Source,
    column: Annotated[str, Option(help="The column of times or dates.", show_default=False)],
    window: Annotated[str, Option(help="0..40, or two ISO dates. Earlier events are history.", show_default=False)],
    out: Annotated[Path | None, Option(help="A CSV to write, of each event's likeliest cause.")] = None,
    mark: Annotated[str | None, events_option(help="The column, such as magnitude, that may scale an event.")] = None,
    kind: Annotated[str | None, events_option("--type", help="The column of each event's type.")] = None,
    group: Annotated[str | None, events_option(help="The column that names each event's separate sequence.")] = None,
    exposure: Annotated[int | None, events_option(help="How many sequences there were, empty ones included.")] = None,
    per: Annotated[str | None, events_option(help="The unit of time for dates: W, D (the default), h, min, s.")] = None,
    zone: Annotated[str | None, events_option(help="The time zone whose clock cycles follow.")] = None,
    rounding: Annotated[str | None, events_option(help="down, nearest, up or none; or down:0.5.")] = None,
    drop_missing: Annotated[
        bool, events_option("--drop-missing", help="Leave out rows with a blank cell in use.")
    ] = False,
    smooth: Annotated[
        bool | None, model_option("--smooth/--no-smooth", help="A trend in the background. By default, if it shows.")
    ] = None,
    period: Annotated[
        list[str] | None, model_option(help="A cycle: its length, or D, W or Y; or none. Repeatable.")
    ] = None,
    decay: Annotated[
        list[float] | None, model_option(help="Fix the kernel to exponentials with this rate. Repeatable.")
    ] = None,
    score: Annotated[str | None, Option(help="Another stretch, such as 40..50, whose events to score.")] = None,
    forecast: Annotated[str | None, Option(help="A stretch beyond the window, such as 40..50, to forecast.")] = None,
    plot: Annotated[Path | None, Option(help="The picture to write. By default, --out with .png.")] = None,
    save: Annotated[Path | None, Option(help="A file to keep the fit in, for pujax.load.")] = None,
    page: Report = None,
    key: Key = 0,
    as_json: Json = False,
) -> None:
    """Find how far the events in a table set each other off, how soon, and which did."""
    if plot is None and out:
        plot = picture_beside(out)
    check_outputs([source.path], [out, plot, save, page], out)
    check_plot(plot)
    from pujax.cli import cascades, events

    chosen = events.Events([column.strip()], [window], None, group, mark, kind, per, zone, False, False, drop_missing)
    options = {
        "smooth": smooth,
        "period": events.periods(period),
        "decays": decay or None,
        "exposure": exposure,
        "rounding": events.roundings([rounding] if rounding else None),
        "time_unit": per or "D",
        "key": key,
    }
    stretches = (text and events.ends(text, name) for name, text in (("--score", score), ("--forecast", forecast)))
    report(*cascades.run(source, chosen, cascades.Outputs(out, plot, save, page, *stretches), options), as_json)
