"""The axes of a window: their names, and their dates."""

from typing import Any

from pujax.intensity.windows import Window
from pujax.plots.axes import date_axis, plain


def names_of(events: Any) -> list[Any]:
    """Those of a DataFrame's columns, or of a Series."""
    return list(getattr(events, "columns", [] if getattr(events, "name", None) is None else [events.name]))


def label_axes(ax: Any, window: Window, names: list[Any]) -> None:
    for number, (axis, origin) in enumerate(zip((ax.xaxis, ax.yaxis), window.origins, strict=False)):
        name, unit = "xy"[number] if window.d > 1 else "time or position", None
        if origin:
            name, unit = "date", window.start(number).tz
            date_axis(axis, unit)
        elif window.sphere and number in window.sphere:
            name, unit = (("longitude", "° east"), ("latitude", "° north"))[window.sphere.index(number)]
        axis.set_label_text(plain(names[number] if number < len(names) else name) + (f" ({unit})" if unit else ""))
