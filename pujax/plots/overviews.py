"""One figure of all that a fit to events found."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pujax import checks
from pujax.intensity import Hawkes, Intensities, Intensity
from pujax.plots import cascades
from pujax.plots.axes import legend, plain
from pujax.plots.places import names_of
from pujax.plots.rates import cycle_axis, effect, intensity, uncertainty

_MOST_PANELS = 12
_Panels = list[Callable[..., Any]]


def overview(result: Intensity | Intensities | Hawkes, events: Any = None, *, versus: Any = None) -> Any:
    """A figure of the rate and each of its terms; or of each level's rate, and its ratio to that of `versus`.

    For a Hawkes process it shows the background, the kernel, who excites whom, and the check. It needs no screen. A
    DataFrame of events names the axes; for a Hawkes process its columns are the time and the mark.
    """
    names = names_of(events)
    if isinstance(result, Hawkes):
        panels = process_panels(result, names)
    elif isinstance(result, Intensity):
        terms = [*result.periods, *(c.name for c in (result.regression.covariates if result.regression else ()))]
        maps = [partial(uncertainty, result, names=names)] * (result.window.d == 2)
        panels = [
            partial(intensity, result, events, band=not maps),
            *maps,
            *(partial(effect, result, term) for term in terms),
        ]
    else:
        panels = level_panels(result, names, next(iter(result)) if versus is None else versus)
    panels = panels[:_MOST_PANELS]
    across = min(len(panels), 2 if len(panels) == 4 else 3)
    down = -(-len(panels) // across)
    figure = checks.extra("matplotlib.figure", "plots").Figure((2 + 5 * across, 4.2 * down), layout="constrained")
    for number, panel in enumerate(panels):
        panel(ax=figure.add_subplot(down, across, number + 1))
    return figure


def level_panels(rates: Intensities, names: list[Any], versus: Any) -> _Panels:
    shown = [(rates, None)] if rates.finest.window.d == 1 else [(rate, str(level)) for level, rate in rates.items()]
    ratios = [(rates.ratio(level, versus), None) for level in list(rates)[:_MOST_PANELS] if level != versus]
    return [partial(intensity, one, label=label, names=names) for one, label in (*shown, *ratios)]


def process_panels(process: Hawkes, names: list[Any]) -> _Panels:
    def kernels(ax: Any) -> None:
        marks, links = process.catalog.marks, process.links.head(4)
        if process.types and len(links):
            for source, target in links[["source", "target"]].itertuples(index=False):
                cascades.kernel(process, source, target, label=f"{source} → {target}", names=names, ax=ax)
        elif marks is not None and len(links):
            for mark in np.unique(np.quantile(marks, [0.5, 0.99], method="nearest")):
                label = (
                    f"{names[1] if len(names) > 1 else 'mark'} {mark:.3g} sets off {process.offspring(mark=mark):.2g}"
                )
                cascades.kernel(process, mark=mark, label=label, names=names, ax=ax)
        else:
            cascades.kernel(process, names=names, ax=ax)

    def cycle(name: str | float, ax: Any) -> None:
        found = zip(process.types or ["estimate"], process.backgrounds, strict=True)
        own = [(kind, f) for kind, background in found for period, f in background.cycles if period.name == name]
        for kind, factor in own[:6]:
            legend(ax, ax.plot(cycle_axis(name, ax) * factor.nodes[0], factor.values, label=plain(kind)))
        ax.set(ylabel="background multiplied by", ylim=(0, None))
        ax.margins(x=0)

    panels: _Panels = [partial(cascades.rates, process, names=names), kernels]
    panels += [partial(cascades.matrix, process)] * bool(process.types)
    panels += [partial(cycle, name) for name in process.periods]
    return panels + ([partial(cascades.fit_check, process.check())] if process.events > 1 else [])
