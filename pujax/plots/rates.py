"""Pictures of an intensity."""

import textwrap
from typing import Any

import numpy as np

from pujax import checks
from pujax.intensity import Comparison, Hawkes, Intensities, Intensity
from pujax.intensity.bands import Band
from pujax.intensity.cycles import described
from pujax.plots import cascades
from pujax.plots.axes import legend, log_scale, new_axes, plain, swatch
from pujax.plots.places import label_axes, names_of

_MOST_EVENTS = 5000
_SPIKY = 20  # times the rate at a typical event
_HOTTEST = 0.995  # the quantile of a map that takes the last colour
_LABEL_WIDTH = 36  # letters that fit beside an axis
_UNSURE = 0.5  # of the rate: the half-width of the band beyond which a map is hatched
_MARGINS = (0, 10, 20, 30, 50, 100, 200)  # percent
_CALENDAR: dict[Any, tuple[Any, ...]] = {  # for each named cycle: the length of its axis, the ticks, and their meaning
    "D": (24, range(0, 25, 6), ["0:00", "6:00", "12:00", "18:00", "24:00"], "time of day"),
    "W": (7, range(7), ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"], "day of the week, from midnight"),
    "Y": (12, range(0, 12, 2), ["Jan", "Mar", "May", "Jul", "Sep", "Nov"], "time of year"),
}


def intensity(
    rate: Intensity | Intensities | Comparison | Hawkes,
    events: Any = None,
    *,
    band: Band | bool = True,
    label: str | None = None,
    names: Any = None,
    ax: Any = None,
) -> Any:
    """A line with its band and a rug of events, or in two dimensions a map, hatched where the rate is unsure.

    On a comparison's map, lines enclose the places where its band leaves out its mean over the window. For a Hawkes
    process it is the rate of all events beside that of the spontaneous ones.

    Args:
        band: True for the 95% band, or a `Band` at `rate.points`.
        label: the curve's name in the legend, or the map's title.
        names: for the axes, best with their units, as in ["distance (feet)"]. By default, those of `events`.
    """
    names = names_of(events) if names is None else [names] if isinstance(names, str) else list(names)
    if isinstance(rate, Hawkes):
        return cascades.rates(rate, label=label, names=names, ax=ax)
    like = rate.finest if isinstance(rate, Intensities) else rate.like if isinstance(rate, Comparison) else rate
    if like.window.d > 2 or (like.window.d == 2 and isinstance(rate, Intensities)):
        raise ValueError("only intensities in one or two dimensions can be plotted, and maps only a level at a time")
    ax, quantity = new_axes(ax), f"events {like.unit(names)}"
    if isinstance(rate, Comparison):
        quantity = rate.name + {0.0: f"\n({quantity})", 1.0: " (ratio of rates)"}.get(rate.neutral, "")
    if isinstance(rate, Intensities):
        for level, own in rate.items():
            name = str(level if label is None else f"{label}: {level}")
            _line(own.points, own.values, bool(band) and own.band(own.points), ax, name)
    elif like.window.d == 1:
        _line(rate.points, rate(rate.points), rate.band(rate.points) if band is True else band, ax, label, band is True)
    else:
        _map(rate, like, plain(quantity), rate.band(like.points) if band is True else band, ax)
        ax.set_title("" if label is None else plain(label), loc="left", pad=20)
    if like.window.d == 1:
        ax.set(ylabel=plain(textwrap.fill(quantity, _LABEL_WIDTH)))
        if not isinstance(rate, Comparison):
            _rate_scale(like, events is not None, ax)
        else:
            ax.axhline(rate.neutral, color="0.5", linewidth=0.8)
            if rate.neutral == 1:
                log_scale(ax)
    label_axes(ax, like.window, names)
    if events is not None:
        _events(like, events, ax)
    return ax


def uncertainty(rate: Intensity, *, names: Any = (), ax: Any = None) -> Any:
    """A map of half the width of the 95% band, as a percentage of the rate."""
    if rate.window.d != 2:
        raise ValueError("uncertainty is a map, for two dimensions; on a line, intensity draws the band")
    ax, colors = new_axes(ax), checks.extra("matplotlib.colors", "plots")
    margins = 100 * _margin(rate.values.ravel(), rate.band(rate.points))
    norm = colors.BoundaryNorm(_MARGINS, 200, extend="max")
    _mesh(rate, margins, "95% band, ± % of the rate", ax, cmap="Blues", norm=norm)
    label_axes(ax, rate.window, list(names))
    return ax


def effect(rate: Intensity, name: str | float, ax: Any = None, *, label: str | None = None) -> Any:
    """What a covariate or a cycle multiplies the rate by, with its 95% band."""
    term, ax = rate.term(name), new_axes(ax)
    ax.set(xlabel=plain(name), ylabel="rate multiplied by")
    if term.index.dtype.kind != "f":
        errors, label = [term.factor - term.low, term.high - term.factor], label or "estimate and 95% interval"
        drawn = ax.errorbar([plain(level) for level in term.index], term.factor, errors, fmt="o")
        drawn[0].set_label(plain(label))
        legend(ax, [drawn[0]])
        ax.tick_params("x", labelrotation=30)
    else:
        x = term.index
        if name in rate.periods:
            x = cycle_axis(name, ax) * x / rate.cycles[rate.periods.index(name)].period.length
        _line(x, term.factor, Band(term.low, term.high), ax, label)
    ax.axhline(1, color="0.5", linewidth=0.8)
    if name in rate.periods:
        ax.set_ylim(0, None)
    else:
        log_scale(ax)
    return ax


def cycle_axis(name: str | float, ax: Any) -> float:
    """Label the x axis for one turn of a cycle, and return the turn's length on it."""
    if not isinstance(name, str):
        ax.set_xlabel(f"time into the cycle of {described(name)}")
        return name
    span, ticks, labels, meaning = _CALENDAR[name]
    ax.set_xticks(ticks, labels)
    ax.set_xlabel(meaning)
    return span


def _line(x: Any, y: Any, band: Any, ax: Any, label: str | None, usual_band: bool = True) -> None:
    name = "estimate" if label is None else plain(label)
    (line,) = ax.plot(x, y, label=name, linewidth=1.5 if len(y) < 5000 else 0.5)
    legend(ax, [line])
    if band:
        ax.fill_between(x, *band, color=line.get_color(), alpha=0.25, linewidth=0)
        legend(ax, [swatch("95% band" if usual_band else "band", color="0.5", alpha=0.3, linewidth=0)])
    ax.margins(x=0)


def _rate_scale(rate: Intensity, rug: bool, ax: Any) -> None:
    """From zero, with room for a rug below; or logarithmic, where spikes would flatten the usual rate."""
    top, events = 1.05 * ax.dataLim.y1, (rate.values * rate.cells[0]).ravel()
    usual = np.quantile(rate.values, 0.5, weights=events + 1e-300, method="inverted_cdf")
    if rate.values.max() > _SPIKY * usual > 0 or ax.get_yscale() == "log":
        ax.set_ylim(max(ax.dataLim.y0, usual / _SPIKY) / 2, top)
        log_scale(ax)
    else:
        ax.set_ylim(-0.06 * top * rug, top)


def _map(rate: Intensity | Comparison, like: Intensity, quantity: str, band: Any, ax: Any) -> None:
    colors, values = checks.extra("matplotlib.colors", "plots"), rate(like.points)
    centres, watched = _along(like, like.grid.centres), like.cells[0].ravel() > 0
    if isinstance(rate, Intensity):
        # A square-root scale lets faint structure show beside a hot spot.
        top = min(values[watched].max(), 2 * np.quantile(values[watched], _HOTTEST))
        extend = "max" if top < values[watched].max() else None
        _mesh(like, values, quantity, ax, extend, cmap="YlOrRd", norm=colors.PowerNorm(0.5, vmin=0, vmax=top))
        if band and (margins := _image(like, _margin(values, band))).max() > _UNSURE:
            hatch = ax.contourf(*centres, margins, [_UNSURE, np.inf], colors="none", hatches=["//"])
            hatch.set(edgecolor=(0, 0, 0, 0.3), linewidth=0)
            name = f"unsure by over ±{_UNSURE:.0%}"
            legend(ax, [swatch(name, hatch="///", facecolor="white", edgecolor="0.5")])
        return
    mean = values[watched].mean()
    _mesh(like, values, quantity, ax, cmap="RdBu_r", norm=colors.CenteredNorm(mean))
    if band:
        if (beyond := _image(like, np.maximum(band[0] - mean, mean - band[1]))).max() > 0:
            ax.contour(*centres, beyond, [0], colors="black", linewidths=1)
        where = "differs" if beyond.max() > 0 else "nowhere differs"
        legend(ax, [swatch(f"{where} from its mean, at 95%", fill=False, linewidth=float(beyond.max() > 0))])


def _mesh(like: Intensity, values: np.ndarray, quantity: str, ax: Any, extend: str | None = None, **style: Any) -> None:
    window, mesh = like.window, ax.pcolormesh(*_along(like, like.grid.edges), _image(like, values), **style)
    ax.figure.colorbar(mesh, cax=ax.inset_axes((1.03, 0, 0.04, 1)), label=quantity, extend=extend)
    ax.set_facecolor("0.88")  # so that what was not watched differs from a low rate
    ax.locator_params("x", nbins=5)
    if window.sphere == (0, 1):
        ax.set_aspect(1 / np.cos(np.radians(window.lo[1] + window.hi[1]) / 2))
    elif not any(window.origins) and window.span.max() < 3 * window.span.min():
        ax.set_aspect("equal")


def _margin(values: np.ndarray, band: Any) -> np.ndarray:
    return (band[1] - band[0]) / (2 * values + 1e-30 * band[1] + 1e-300)


def _along(like: Intensity, unit: Any) -> list[Any]:
    return [like.window.margin(axis).from_unit(x[None]) for axis, x in enumerate(unit)]


def _image(like: Intensity, values: np.ndarray) -> np.ndarray:
    return np.ma.masked_where(like.cells[0] == 0, values.reshape(like.grid.shape)).T


def _events(like: Intensity, events: Any, ax: Any) -> None:
    unit = like.window.to_unit(like.window.events(events))
    shown, every = _along(like, unit[:, :: 1 + unit.shape[1] // _MOST_EVENTS]), 1 + unit.shape[1] // _MOST_EVENTS
    n, name = len(shown[0]), "events" if every == 1 else f"1 event in {every:,}"
    if like.window.d == 1:
        ax.plot(*shown, np.full(n, 0.02), "|k", alpha=min(1, 6 / (1 + n) ** 0.6), transform=ax.get_xaxis_transform())
    else:
        ax.plot(*shown, ".k", markersize=2.5, alpha=min(1, 20 / (1 + n) ** 0.5), markeredgewidth=0)
    marker = "|" if like.window.d == 1 else "."
    legend(ax, [checks.extra("matplotlib.lines", "plots").Line2D([], [], c="k", ls="", marker=marker, label=name)])
