"""Pictures of an intensity."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from pujax import checks
from pujax.intensity import Comparison, Intensities, Intensity
from pujax.intensity.bands import Band
from pujax.intensity.cycles import described
from pujax.plots.axes import new_axes, plain

if TYPE_CHECKING:  # a picture of a rate should not wait for JAX
    pass

_MOST_PANELS, _MOST_EVENTS = 12, 5000
_CALENDAR: dict[Any, tuple[Any, Any, Any]] = {  # for each named cycle: the length of its axis, and the ticks
    "D": (24, range(0, 25, 6), ["0:00", "6:00", "12:00", "18:00", "24:00"]),
    "W": (7, range(7), ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]),
    "Y": (12, range(0, 12, 2), ["Jan", "Mar", "May", "Jul", "Sep", "Nov"]),
}


def intensity(
    rate: Intensity | Intensities | Comparison, events: Any = None, *, band: Band | bool = True, ax: Any = None
) -> Any:
    """A line with its band and a rug of events, or in two dimensions a map. A `Band` must be at `rate.points`.

    On a comparison's map, lines enclose the places where its band leaves out its mean over the window.
    """
    like = rate.finest if isinstance(rate, Intensities) else rate.like if isinstance(rate, Comparison) else rate
    window, ax = like.window, new_axes(ax)
    if window.d > 2 or (window.d == 2 and isinstance(rate, Intensities)):
        raise ValueError("only intensities in one or two dimensions can be plotted, and maps only a level at a time")
    label = rate.name if isinstance(rate, Comparison) else f"rate {window.per}".strip()
    if isinstance(rate, Intensities):
        for level, own in rate.items():
            _line(own.points, own.values, own.band(own.points) if band else None, ax, plain(level))
        ax.legend(frameon=False)
    elif window.d == 1:
        _line(rate.points, rate(rate.points), rate.band(rate.points) if band is True else band or None, ax)
    else:
        _map(rate, like, plain(label), ax)
    if window.d == 1:
        ax.set(ylabel=plain(label))
        if isinstance(rate, Comparison):
            ax.axhline(rate.neutral, color="0.5", linewidth=0.8)
            if rate.neutral == 1:
                _ratio_scale(ax)
        else:
            ax.set_ylim(0, None)
    if window.origins[0]:
        dates = checks.extra("matplotlib.dates", "plots")
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ax.xaxis.get_major_locator(), window.start(0).tz))
    if events is not None:
        _events(like, events, ax)
    return ax


def effect(rate: Intensity, name: str | float, ax: Any = None) -> Any:
    """What a covariate or a cycle multiplies the rate by, with its 95% band."""
    term, ax = rate.term(name), new_axes(ax)
    if term.index.dtype.kind != "f":
        errors = [term.factor - term.low, term.high - term.factor]
        ax.errorbar([plain(level) for level in term.index], term.factor, errors, fmt="o")
        ax.tick_params("x", labelrotation=30)
    else:
        turn = term.index / rate.cycles[rate.periods.index(name)].period.length if name in rate.periods else None
        span, ticks, labels = _CALENDAR.get(name, (None, None, None)) if turn is not None else (None, None, None)
        _line(term.index if span is None or turn is None else span * turn, term.factor, Band(term.low, term.high), ax)
        if span is not None:
            ax.set_xticks(ticks, labels)
    ax.axhline(1, color="0.5", linewidth=0.8)
    ax.set(xlabel=f"{described(name)} cycle" if name in rate.periods else plain(name), ylabel="rate multiplied by")
    if name in rate.periods:
        ax.set_ylim(0, None)
    else:
        _ratio_scale(ax)
    return ax


def overview(result: Intensity | Intensities, events: Any = None, *, versus: Any = None) -> Any:
    """A figure of the rate and each of its terms; or of each level's rate, and its ratio to that of `versus`.

    It needs no screen. A DataFrame of events names the axes.
    """
    panels: list[Callable[..., Any]]
    if isinstance(result, Intensity):
        names = [*result.periods, *(c.name for c in (result.regression.covariates if result.regression else ()))]
        panels, places = [partial(intensity, result, events), *(partial(effect, result, name) for name in names)], 1
    else:
        versus = next(iter(result)) if versus is None else versus
        rates = [result] if result.finest.window.d == 1 else list(result.values())
        shown = [*rates, *(result.ratio(level, versus) for level in list(result)[:_MOST_PANELS] if level != versus)]
        panels, places = [partial(intensity, one) for one in shown], len(shown)
    panels = panels[:_MOST_PANELS]
    across = min(len(panels), 2 if len(panels) == 4 else 3)
    down = -(-len(panels) // across)
    figure = checks.extra("matplotlib.figure", "plots").Figure((2.5 + 4.5 * across, 4.2 * down), layout="constrained")
    for number, panel in enumerate(panels):
        ax = panel(ax=figure.add_subplot(down, across, number + 1))
        for setter, name in zip(
            (ax.set_xlabel, ax.set_ylabel), getattr(events, "columns", ()) if number < places else (), strict=False
        ):
            setter(plain(name))
        if isinstance(result, Intensities) and result.finest.window.d == 2 and number < len(result):
            ax.set_title(plain(result.levels[number]))
    return figure


def _line(x: Any, y: Any, band: Band | None, ax: Any, label: str | None = None) -> None:
    (line,) = ax.plot(x, y, label=label, linewidth=1.5 if len(y) < 5000 else 0.5)
    if band is not None:
        ax.fill_between(x, *band, color=line.get_color(), alpha=0.25, linewidth=0)
    ax.margins(x=0)


def _map(rate: Intensity | Comparison, like: Intensity, label: str, ax: Any) -> None:
    window, grid, colors = like.window, like.grid, checks.extra("matplotlib.colors", "plots")

    def along(unit: Any) -> list[Any]:
        return [window.margin(axis).from_unit(x[None]) for axis, x in enumerate(unit)]

    def image(values: np.ndarray) -> np.ndarray:
        return np.ma.masked_where(like.cells[0] == 0, values.reshape(grid.shape)).T

    values = image(rate(like.points))
    # A square-root scale lets faint structure show beside a hot spot.
    style = (
        {"norm": colors.PowerNorm(0.5, vmin=0), "cmap": "magma"} if isinstance(rate, Intensity) else {"cmap": "viridis"}
    )
    ax.figure.colorbar(ax.pcolormesh(*along(grid.edges), values, **style), ax=ax, label=label)
    if isinstance(rate, Comparison):
        lower, upper = map(image, rate.band(like.points))
        if (beyond := np.maximum(lower - values.mean(), values.mean() - upper)).max() > 0:
            ax.contour(*along(grid.centres), beyond, [0], colors="white", linewidths=1)
    if window.sphere == (0, 1):
        ax.set_aspect(1 / np.cos(np.radians(window.lo[1] + window.hi[1]) / 2))
    elif not any(window.origins) and window.span.max() < 3 * window.span.min():
        ax.set_aspect("equal")


def _events(like: Intensity, events: Any, ax: Any) -> None:
    window = like.window
    unit = window.to_unit(window.events(events))
    shown = [window.margin(axis).from_unit(x[None, :: 1 + len(x) // _MOST_EVENTS]) for axis, x in enumerate(unit)]
    n = len(shown[0])
    if window.d == 1:
        ax.plot(*shown, np.full(n, 0.02), "|k", alpha=min(1, 8 / (1 + n) ** 0.6), transform=ax.get_xaxis_transform())
    else:
        ax.plot(*shown, ".", color="cyan", markersize=1.5, alpha=min(1, 12 / (1 + n) ** 0.5), markeredgewidth=0)


def _ratio_scale(ax: Any) -> None:
    ticker = checks.extra("matplotlib.ticker", "plots")
    ax.set_yscale("log")
    decades = np.ptp(np.log10(ax.get_ylim()))
    ax.yaxis.set_major_locator(ticker.LogLocator(subs=(1,) if decades > 3 else (1, 2, 5) if decades > 0.7 else "all"))
    ax.yaxis.set(major_formatter=ticker.StrMethodFormatter("{x:g}"), minor_formatter=ticker.NullFormatter())
