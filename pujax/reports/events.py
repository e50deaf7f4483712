"""The report on an intensity, on one for each level, or on a Hawkes process."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pujax.intensity import Comparison, Hawkes, Intensities, Intensity
from pujax.intensity.cycles import described
from pujax.intensity.dates import handy_unit
from pujax.intensity.dispersion import NOTABLE
from pujax.intensity.result import FitCheck
from pujax.intensity.windows import Window
from pujax.plots import effect, fit_check, intensity, uncertainty
from pujax.plots.overviews import level_panels, process_panels
from pujax.plots.places import names_of
from pujax.reports.page import Html, doubts, figures, joined, note, pictures, section, table, tag

_USUAL_FORECAST = 0.1  # of the window
_SMALL_P = 0.01
_TABLED_POINTS = 9  # at which a rate on a line is also given in figures
_MOST_LINKS, _MOST_PICTURES = 20, 12
_ABOUT_LINKS = "For an average event in the window. The share above also counts what events before the window set off."
_HAWKES_CAPTIONS = {
    "rates": "All events, and those that were spontaneous. The difference was set off by earlier events.",
    "kernels": "What one event adds to the rate, by the time since it happened.",
    "matrix": "How many events of each type one event sets off directly.",
    "cycle": "The cycle in the rate of spontaneous events.",
}


def contents(
    result: Hawkes | Intensity | Intensities, events: Any, stretch: Any, groups: Any, versus: Any, key: Any
) -> tuple[str, list[Html]]:
    """The title and the sections."""
    names = names_of(events)
    if isinstance(result, Hawkes):
        check = _check(result.check()) if result.events > 1 else Html()
        forecast = _forecast({"All": result}, stretch, result.window, True, key)
        return "Events that set each other off", [*_process(result, names), forecast, check]
    if isinstance(result, Intensities):
        window = result.finest.window
        forecast = _forecast(dict(result), stretch, window, any(window.origins), key)
        return "The rate of events, by level", [*_levels(result, names, versus), forecast]
    forecast = _forecast({"All": result}, stretch, result.window, any(result.window.origins), key)
    return "The rate of events", [*_rate(result, events, names), forecast, _rate_check(result, events, groups)]


def _rate(rate: Intensity, events: Any, names: list[Any]) -> list[Html]:
    (peak, place), window = rate.peak, rate.window
    each = "" if rate.exposure == 1 else " for a unit of exposure" if rate.exposure is None else " in each realisation"
    cards = figures(
        (_number(rate.integral()), f"events expected in the whole window{each}"),
        (_number(peak), f"events {rate.unit(names)} at the peak, at {_place(window, place, names)}"),
    )
    panels: list[Any] = []
    drawn = partial(intensity, rate, events if events is not None and len(events) else None, names=names)
    if window.d == 1:
        panels = [(drawn, "The rate, with its 95% band.")]
    elif window.d == 2:
        panels = [
            (partial(drawn, band=False), "The rate."),
            (partial(uncertainty, rate, names=names), "How sure it is: half the width of its 95% band."),
        ]
    return [
        tag("section", cards, _window(window, names), doubts(_rate_doubts(rate))),
        section("The rate", pictures(*panels), _rate_table(rate, names)),
        section("Effects", _effects(rate)),
        section("Cycles", _cycles(rate)),
    ]


def _rate_doubts(rate: Intensity) -> list[str]:
    spread = f"Counts vary {rate.dispersion:,.1f} times as much as independent events' would. The band allows for it"
    return [*rate.notes, *[spread] * int(rate.dispersion > NOTABLE and not rate.clustered)]  # clusters have a note


def _rate_table(rate: Intensity, names: list[Any]) -> Html:
    if rate.window.d != 1:
        return Html()
    points = rate.window.from_unit(((np.arange(_TABLED_POINTS) + 0.5) / _TABLED_POINTS)[None])
    lines = (
        (_coordinate(x, rate.window, 0), _number(value), _span(low, high))
        for x, value, low, high in zip(points, rate(points), *rate.band(points), strict=True)
    )
    return table([_axis_names(rate.window, names)[0], f"Events {rate.unit(names)}", "95% band"], lines, [1, 2])


def _effects(rate: Intensity) -> Html:
    if rate.regression is None:
        return Html()
    lines = [
        (name, f"{row.estimate:.3g}", f"{row.low:.3g} to {row.high:.3g}", _change(row.estimate))
        for name, row in rate.effects.iterrows()
    ]
    covariates = [covariate.name for covariate in rate.regression.covariates[:_MOST_PICTURES]]
    about = "Each is for one unit more, or for a level against the commonest, with the other terms held fixed."
    return joined(
        [
            table(["Covariate", "On the log rate", "95% interval", "On the rate"], lines, [1, 2, 3]) if lines else "",
            note(about) if lines else "",
            pictures(*((partial(effect, rate, name), f"What {name} multiplies the rate by.") for name in covariates)),
        ]
    )


def _cycles(rate: Intensity) -> Html:
    if not rate.periods:
        return Html()
    factors = {described(name).capitalize(): rate.term(name).factor for name in rate.periods}
    lines = [(name, f"{factor.min():.2f}", f"{factor.max():.2f}") for name, factor in factors.items()]
    panels = [(partial(effect, rate, name), f"The cycle ({described(name)}).") for name in rate.periods]
    return joined([table(["Cycle", "Lowest, times the mean", "Highest"], lines, [1, 2]), pictures(*panels)])


def _levels(rates: Intensities, names: list[Any], versus: Any) -> list[Html]:
    window, versus = rates.finest.window, next(iter(rates)) if versus is None else versus
    peaks = {level: rate.peak for level, rate in rates.items()}
    lines = [
        (level, _number(rates[level].integral()), _number(peak), _place(window, place, names))
        for level, (peak, place) in peaks.items()
    ]
    headings = ["Level", "Events expected in the window", f"Peak, {rates.finest.unit(names)}", "At"]
    panels: list[Any] = level_panels(rates, names, versus)[:_MOST_PICTURES] if window.d <= 2 else []
    drawn = [panel.args[0] for panel in panels]
    captions = [f"The ratio of rates, {one.name}." if isinstance(one, Comparison) else "The rate." for one in drawn]
    own_doubts = [f"For {level}: {doubt}" for level, rate in rates.items() for doubt in _rate_doubts(rate)]
    return [
        tag("section", table(headings, lines, [1, 2]), _window(window, names), doubts(own_doubts)),
        section("The rates", pictures(*zip(panels, captions, strict=True))),
        *(section(f"Effects and cycles for {level}", _effects(rate), _cycles(rate)) for level, rate in rates.items()),
    ]


def _process(process: Hawkes, names: list[Any]) -> list[Html]:
    window, (low, high) = process.window, process.branching_interval
    background = process.events * (1 - process.branching) / process.catalog.duration
    changes = ["a trend"] * process.smooth + [f"a cycle ({described(name)})" for name in process.periods]
    manner = f"on average, with {' and '.join(changes)}" if changes else "steadily"
    cards = figures(
        (
            f"{process.branching:.1%}",
            f"of the events were set off by earlier ones (95% interval {low:.1%} to {high:.1%})",
        ),
        (f"{process.events:,}", "events in the window"),
        (_number(background), f"spontaneous events {window.unit(names[:1] or ['time'])}, {manner}"),
    )
    lines = [
        (
            f"{source} → {target}" if process.types else "Any event",
            _number(offspring),
            _duration(delay, window),
            shape,
        )
        for source, target, offspring, delay, shape in process.links.head(_MOST_LINKS).itertuples(index=False)
    ]
    links = table(["Link", "Events set off directly", "Half come within", "Shape"], lines, [1, 2])
    weaker = len(process.links) - len(lines)
    captions = {
        panel: _HAWKES_CAPTIONS.get(getattr(panel, "func", panel).__name__) for panel in process_panels(process, names)
    }
    return [
        tag("section", cards, _window(window, names[:1] or ["time"] * (not window.origins[0])), doubts(process.notes)),
        section(
            "What sets off what",
            links if lines else tag("p", "No excitation was found."),
            note(_ABOUT_LINKS) if lines else "",
            note(f"There are {weaker:,} weaker links.") if weaker else "",
            pictures(*((panel, caption) for panel, caption in captions.items() if caption)),
        ),
    ]


def _forecast(results: dict[Any, Any], stretch: Any, window: Window, is_time: bool, key: Any) -> Html:
    """An error in a stretch that the user chose is theirs to see. The usual stretch may just not suit the fit."""
    chosen, axis = stretch is not None, window.time_axis
    if not chosen and not is_time:
        return Html()
    if not chosen:
        stretch = _usual_stretch(window.margin(axis))
    try:
        forecasts = {name: result.forecast(stretch, key=key) for name, result in results.items()}
    except ValueError as error:
        if chosen:
            raise
        return section("Forecast", note(f"There is none: {error}."))
    start, end = stretch if chosen else (_coordinate(x, window, axis) for x in stretch)
    lines = [(name, _number(mean), _span(low, high)) for name, (mean, low, high) in forecasts.items()]
    if len(lines) > 1:
        counts = table(["Level", "Events", "95% prediction interval"], lines, [1, 2])
        return section("Forecast", tag("p", f"From {start} up to {end}:"), counts)
    ((_, mean, span),), (result,) = lines, results.values()
    is_one_of_many = result.catalog.names is not None if isinstance(result, Hawkes) else result.exposure != 1
    within = ", in one new realisation" * is_one_of_many
    sentence = tag(
        "p",
        f"From {start} up to {end}{within}: ",
        tag("strong", f"{mean} events"),
        f" (95% prediction interval {span}).",
    )
    return section("Forecast", sentence)


def _usual_stretch(line: Window) -> tuple[Any, Any]:
    """What follows the window, for a round length of time."""
    length = _USUAL_FORECAST * line.span[0]
    if line.origins[0]:
        count = handy_unit(length, line.time_unit)[1]
        length = round(length * count) / count
    start, end = line.from_unit(np.array([[1, 1 + length / line.span[0]]]))
    return start, end


def _rate_check(rate: Intensity, events: Any, groups: Any) -> Html:
    if events is None:
        return section("Does it fit?", note("To test the rate against its events, make the report with them."))
    about = "The peaks that may be clusters are left out of the rate for this test, so that they count against it."
    return _check(rate.check(events, groups=groups), about * rate.clustered) if len(events) > 1 else Html()


def _check(check: FitCheck, remark: str = "") -> Html:
    tests = {
        "Do events fall where the fit expects?": check.shape_pvalue,
        "Are the gaps between them as it expects?": check.gaps_pvalue,
    }
    lines = [
        (question, f"{p:.2g}" if p >= 1e-4 else "< 0.0001", "No" if p < _SMALL_P else "No sign against")
        for question, p in tests.items()
    ]
    about = (
        "Kolmogorov-Smirnov tests after rescaling time by the fit. On the events that were fitted, they are too kind."
    )
    caption = "The running count of events, less what the fit expects. It should stay within the limits."
    return section(
        "Does it fit?",
        table(["Test", "p", "Answer"], lines, [1]),
        note(f"{about} {remark}".strip()),
        pictures((partial(fit_check, check), caption)),
    )


def _window(window: Window, names: list[Any]) -> Html:
    corners = pd.DataFrame(window.from_unit(np.tile([0.0, 1.0], (window.d, 1))))
    spans = [
        f"{name} from {_coordinate(low, window, axis)} to {_coordinate(high, window, axis)}"
        for axis, (name, (low, high)) in enumerate(
            zip(_axis_names(window, names), (corners[c] for c in corners), strict=True)
        )
    ]
    return tag("p", f"The window: {'a polygon within ' * bool(window.polygon)}{', '.join(spans)}.")


def _axis_names(window: Window, names: list[Any]) -> list[str]:
    if len(names) == window.d:
        return [str(name) for name in names]
    on_globe = dict(zip(window.sphere or (), ("longitude", "latitude"), strict=False))
    plain = ["x", "y", "z"] if window.d > 1 else ["time or position"]
    return ["date" if origin else on_globe.get(axis, plain[axis]) for axis, origin in enumerate(window.origins)]


def _place(window: Window, place: tuple[Any, ...], names: list[Any]) -> str:
    axes = enumerate(zip(_axis_names(window, names), place, strict=True))
    return ", ".join(f"{name} " * (not window.origins[axis]) + _coordinate(x, window, axis) for axis, (name, x) in axes)


def _coordinate(x: Any, window: Window, axis: int) -> str:
    """To about a thousandth of the window."""
    if not window.origins[axis]:
        return np.format_float_positional(round(float(x), 3 - int(np.log10(window.span[axis]) // 1)), trim="-")
    days = window.span[axis] * pd.Timedelta(1, window.time_unit).total_seconds() / 86_400
    written = pd.Timestamp(x).round("s").strftime("%Y-%m-%d" + " %H:%M" * int(days < 1000) + ":%S" * int(days < 1))
    return written.removesuffix(" 00:00")


def _duration(length: float, window: Window) -> str:
    unit, count = handy_unit(length, window.time_unit) if window.origins[0] else ("", 1)
    return f"{_number(length * count)} {unit}".strip()


def _number(value: float) -> str:
    return "unbounded" if np.isinf(value) else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _span(low: float, high: float) -> str:
    return f"{_number(low)} to {_number(high)}"


def _change(log_factor: float) -> str:
    with np.errstate(over="ignore"):
        factor = np.exp(log_factor)
    return f"{100 * (factor - 1):+.3g}%" if 0.5 < factor < 2 else f"× {factor:.3g}"
