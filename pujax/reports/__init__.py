"""One HTML file that says what a fit found. It has no script, and needs no network."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from pujax import checks
from pujax.files import replacing
from pujax.reports.page import page

if TYPE_CHECKING:
    import pandas as pd


def report(
    path: str | Path,
    result: Any,
    rows: Any = None,
    as_typed: "pd.DataFrame | None" = None,
    left_out: dict[str, str] | None = None,
    *,
    title: str | None = None,
    top: int = 25,
    forecast: tuple[Any, Any] | None = None,
    groups: Any = None,
    versus: Any = None,
    key: Any = 0,
) -> None:
    """Write a report on a classifier, an intensity or a Hawkes process. Without matplotlib it has no pictures.

    Args:
        rows: for a classifier, the unlabelled rows that it was fitted on, in order: the likeliest are then listed with
            their reasons, so the file holds some of their values. For an intensity, the events, which are drawn and
            tested against it. The columns of a DataFrame of events name the axes.
        as_typed: the same rows of a classifier as they were written, from which values are quoted.
        left_out: for each column that a classifier does not read, the reason.
        top: how many of the likeliest rows to list.
        forecast: the stretch whose events to forecast. Left out, it is a tenth of the window, for dates and for a
            Hawkes process.
        groups: the realisation that each event of an intensity came from, for its test.
        versus: the level that others are compared with. Left out, it is the first.
        key: the seed of the forecast.
    """
    from pujax.intensity import Hawkes, Intensities, Intensity

    top = checks.count("top", top, 0)
    with replacing(path) as scratch:  # first, so that a missing folder is refused before any work
        if isinstance(result, Hawkes | Intensity | Intensities):
            from pujax.reports import events

            heading, sections = events.contents(result, rows, forecast, groups, versus, key)
        else:
            from pujax.reports import classifiers  # needs JAX, which a report on events should not wait for

            heading, sections = classifiers.contents(result, rows, as_typed, left_out or {}, top)
        scratch.write_text(page(title or heading, sections), "utf-8", "replace")
