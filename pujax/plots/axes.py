"""What all pictures share."""

from typing import Any

from pujax import checks


def plain(text: Any) -> str:
    """A user's text, which matplotlib must not read as mathematics."""
    return str(text).replace("$", r"\$")


def new_axes(ax: Any) -> Any:
    return ax or checks.extra("matplotlib.pyplot", "plots").subplots(figsize=(7, 4), layout="constrained")[1]


def date_axis(axis: Any, zone: Any) -> None:
    """Few enough dates, and short enough, not to run together."""
    dates = checks.extra("matplotlib.dates", "plots")
    locator = dates.AutoDateLocator(zone, minticks=3, maxticks=7)
    axis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator, zone))


def legend(ax: Any, handles: list[Any]) -> None:
    """Above the axes, where it hides nothing. It keeps what an earlier call put there, once each."""
    earlier = ax.get_legend()
    entries = (
        dict(zip((text.get_text() for text in earlier.texts), earlier.legend_handles, strict=True)) if earlier else {}
    )
    entries |= {handle.get_label(): handle for handle in handles}
    across = max(1, min(4, 60 // (8 + max(map(len, entries), default=0))))
    style = {"frameon": False, "fontsize": "small", "borderaxespad": 0.1, "columnspacing": 1.2}
    if entries:
        ax.legend(entries.values(), entries, loc="lower left", bbox_to_anchor=(0, 1), ncols=across, **style)


def swatch(label: str, **style: Any) -> Any:
    """An entry for a legend."""
    return checks.extra("matplotlib.patches", "plots").Patch(label=label, **style)


def log_scale(ax: Any, name: str = "y") -> None:
    """With plain numbers for ticks."""
    ticker, axis = checks.extra("matplotlib.ticker", "plots"), getattr(ax, f"{name}axis")
    ax.set(**{f"{name}scale": "log"})
    low, high = axis.get_view_interval()
    subs = (1,) if high > 1000 * low else (1, 2, 5) if high > 5 * low else "all"
    axis.set_major_locator(ticker.LogLocator(subs=subs, numticks=8))
    axis.set(major_formatter=ticker.StrMethodFormatter("{x:g}"), minor_formatter=ticker.NullFormatter())
