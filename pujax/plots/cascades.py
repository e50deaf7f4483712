"""Pictures of a Hawkes process."""

from typing import Any

import numpy as np
import pandas as pd

from pujax.intensity import Hawkes
from pujax.intensity.dates import TIME_UNITS, handy_unit
from pujax.intensity.grids import subdivided
from pujax.intensity.result import FitCheck
from pujax.plots.axes import legend, log_scale, new_axes, plain, swatch
from pujax.plots.places import label_axes

_EVENTS_A_BIN, _BINS = 25, (10, 300)
_READINGS = 1021  # of the background in each bin
_WIDE = 20  # the ratio of the ends of a range that needs a log scale
_MOST_NAMED_TYPES, _MOST_WRITTEN_TYPES, _LONGEST_NAME = 30, 10, 16
_KOLMOGOROV_95 = 1.358


def rates(process: Hawkes, *, label: str | None = None, names: Any = (), ax: Any = None) -> Any:
    """The events' rate in bins, and the background's mean in the same bins. Excitation is the difference."""
    ax, catalog, frame = new_axes(ax), process.catalog, process.frame
    width = frame.span / np.clip(process.events // _EVENTS_A_BIN, *_BINS)
    lengths = [period.length for background in process.backgrounds for period, _ in background.cycles]
    if turn := max((length for length in lengths if length < 4 * width), default=0):  # or bins would beat with a cycle
        width = turn * max(round(width / turn), 1)
    edges = np.append(np.arange(0, frame.span - width / 2, width), frame.span)
    fine = subdivided(edges, _READINGS)
    watched = np.diff(catalog.watched(edges))
    seen = np.histogram(catalog.times[catalog.counted], edges)[0] / np.where(watched > 0, watched, np.nan)
    background = process.background(frame.given((fine[1:] + fine[:-1]) / 2)).reshape(-1, _READINGS).mean(1)
    ax.fill_between(frame.given(edges), np.append(seen, seen[-1]), step="post", color="0.72", linewidth=0)
    name = "spontaneous events, as fitted" if label is None else plain(label)
    (line,) = ax.plot(frame.given((edges[1:] + edges[:-1]) / 2), background, label=name)
    legend(ax, [swatch("all events, as counted", color="0.72"), line])
    ax.margins(x=0)
    if np.nanmax(seen) > _WIDE / 2 * np.nanmedian(seen) > 0:
        ax.set_ylim(max(background.min(), np.nanmedian(seen) / _WIDE) / 2, 1.3 * np.nanmax(seen))
        log_scale(ax)
    else:
        ax.set_ylim(0, None)
    label_axes(ax, process.window, list(names[:1]) or ["date" if process.window.origins[0] else "time"])
    ax.set_ylabel(plain(f"events {_per(process, names)}") + " per sequence" * (len(catalog.starts) > 1))
    return ax


def kernel(
    process: Hawkes,
    source: Any = None,
    target: Any = None,
    *,
    mark: float | None = None,
    label: str | None = None,
    names: Any = (),
    ax: Any = None,
) -> Any:
    """What one event adds to the rate, by the time since. The arguments are those of `process.kernel`."""
    ax, window = new_axes(ax), process.window
    unit, count = f"units of {plain(names[0])}" if len(names) else "", 1.0
    if window.origins[0]:  # an earlier curve on these axes has settled the unit
        earlier = [name for name in TIME_UNITS if f"({TIME_UNITS[name]}" in ax.get_xlabel()]
        length = pd.Timedelta(3, earlier[0]) / pd.Timedelta(1, window.time_unit) if earlier else process.delay(0.9)
        unit, count = handy_unit(length if length > 0 else 2, window.time_unit)
    since = f" ({unit})" * bool(unit)
    ax.set(xlabel=f"time since an event{since}", ylabel=plain(f"events added {_per(process, names)}"))
    if not (offspring := process.offspring(source, target, mark=mark)):
        ax.text(0.5, 0.5, "no excitation was found", ha="center", transform=ax.transAxes)
        return ax
    early, median, late = (process.delay(share, source, target) for share in (0.02, 0.5, 0.98))
    wide = late > _WIDE * median or ax.get_xscale() == "log"
    lags = np.geomspace(early, late, 400) if wide else np.linspace(early / 2, 1.2 * late, 400)
    name = f"{'an average event' if mark is None else f'mark {mark:.3g}'} sets off {offspring:.3g}"
    values = process.kernel(lags, source, target, mark=mark)
    legend(ax, ax.plot(lags * count, np.where(wide & (values <= 0), np.nan, values), label=plain(label or name)))
    if wide:
        log_scale(ax, "x")
        log_scale(ax)
    else:
        ax.set(xlim=(0, ax.dataLim.x1), ylim=(0, 1.05 * ax.dataLim.y1))
    return ax


def matrix(process: Hawkes, *, ax: Any = None) -> Any:
    """Who excites whom."""
    ax, table = new_axes(ax), process.matrix
    values = table.to_numpy()
    image = ax.imshow(np.ma.masked_equal(values, 0), cmap="YlOrRd", vmin=0, vmax=1.5 * values.max() or 1)
    ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.04, 1)), label="events set off by each")
    ticks = range(0, len(table), 1 + (len(table) - 1) // _MOST_NAMED_TYPES)
    labels = [str(table.index[tick]) for tick in ticks]
    labels = [plain(text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…") for text in labels]
    size = "small" if len(ticks) <= _MOST_WRITTEN_TYPES else "xx-small"
    ax.set_xticks(ticks, labels, rotation=90 * (sum(map(len, labels)) > 30), fontsize=size)
    ax.set_yticks(ticks, labels, fontsize=size)
    ax.set(xlabel="the type that is set off", ylabel="the type that sets it off")
    for row, column in np.argwhere(values) if len(table) <= _MOST_WRITTEN_TYPES else ():
        ax.text(column, row, f"{values[row, column]:.2f}", ha="center", va="center", fontsize="x-small")
    return ax


def fit_check(check: FitCheck, *, label: str | None = None, ax: Any = None) -> Any:
    """From any result's `check`: how far the count of events runs ahead of the count that the fit expects."""
    ax, n = new_axes(ax), len(check.rescaled)
    shown = slice(None, None, 1 + n // 2000)
    name = f"p = {check.shape_pvalue:.2g}; for the gaps, p = {check.gaps_pvalue:.2g}" if label is None else plain(label)
    lines = ax.plot(100 * check.rescaled[shown], (np.arange(n) + 0.5 - n * check.rescaled)[shown], label=name)
    limit = _KOLMOGOROV_95 * np.sqrt(n)
    legend(ax, [*lines, ax.axhspan(-limit, limit, color="0.9", zorder=0, label="95% limits")])
    ax.axhline(0, color="0.5", linewidth=0.8)
    ax.set(xlim=(0, 100), xlabel="expected events so far (% of all)", ylabel="events seen, less those expected")
    return ax


def _per(process: Hawkes, names: Any) -> str:
    return process.window.unit(names[:1] or ["time"])
