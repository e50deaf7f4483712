"""The pieces of an HTML page. Every string is escaped, unless it is the `Html` that one of these returned."""

import base64
import html
import importlib.metadata
import importlib.util
import io
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_INCHES, _DOTS_AN_INCH = (5.2, 3.6), 170  # small enough to read on a phone, and sharp at twice its size


class Html(str):
    """Text that is already markup."""


def tag(name: str, /, *children: Any, **attributes: Any) -> Html:
    """`kind` stands for the attribute "class"."""
    written = {"class" if key == "kind" else key: html.escape(str(value)) for key, value in attributes.items() if value}
    opening = " ".join([name, *(f'{key}="{value}"' for key, value in written.items())])
    return Html(f"<{opening}>" if name in ("img", "meta") else f"<{opening}>{joined(children)}</{name}>")


def joined(children: Iterable[Any]) -> Html:
    return Html("".join(child if isinstance(child, Html) else html.escape(str(child)) for child in children))


def section(heading: str, *children: Any) -> Html:
    """Nothing, if it would be empty."""
    return Html(tag("section", tag("h2", heading), *children) + "\n" if any(children) else "")


def note(text: str) -> Html:
    return tag("p", text, kind="note")


def doubts(sentences: Iterable[str]) -> Html:
    return joined(tag("p", sentence[:1].upper(), sentence[1:].rstrip("."), ".", kind="doubt") for sentence in sentences)


def figures(*cards: tuple[str, str]) -> Html:
    """Headline numbers, each above its meaning."""
    return tag("div", *(tag("p", tag("strong", number), meaning) for number, meaning in cards), kind="figures")


def table(headings: Sequence[str], rows: Iterable[Sequence[Any]], numeric: Iterable[int] = ()) -> Html:
    """The columns whose numbers are in `numeric` are aligned to the right."""
    kinds = dict.fromkeys(numeric, "number")

    def line(name: str, cells: Sequence[Any]) -> Html:
        return tag("tr", *(tag(name, cell, kind=kinds.get(i)) for i, cell in enumerate(cells)))

    whole = tag("table", tag("thead", line("th", headings)), tag("tbody", *(line("td", cells) for cells in rows)))
    return tag("div", whole, kind="scrolls")


def bar(share: float, negative: bool = False) -> Html:
    return tag("div", tag("div", style=f"width:{100 * share:.1f}%"), kind="bar negative" if negative else "bar")


def pictures(*panels: tuple[Callable[..., Any], str]) -> Html:
    """Each is a function that draws on `ax=`, and its caption. Without matplotlib there are none."""
    if not panels or not _can_draw():
        return Html()
    drawn = (tag("figure", tag("img", src=_png(draw), alt=text), tag("figcaption", text)) for draw, text in panels)
    return tag("div", *drawn, kind="pictures")


def page(title: str, sections: Iterable[Html]) -> str:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", **{"http-equiv": "Content-Security-Policy", "content": _POLICY}),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", Html(Path(__file__).with_name("style.css").read_text("utf-8"))),
    )
    advice = ' It has no pictures, because matplotlib is missing: pip install ".[plots]".' * (not _can_draw())
    body = tag("body", tag("h1", title), *sections, tag("footer", f"Made by pujax{_version()}.{advice}"))
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def _version() -> str:
    return next((f" {found.version}" for found in importlib.metadata.distributions(name="pujax")), "")


def _can_draw() -> bool:
    return importlib.util.find_spec("matplotlib") is not None


def _png(draw: Callable[..., Any]) -> str:
    """As pixels, in which a user's labels can be nothing but a picture."""
    from matplotlib.figure import Figure

    figure, file = Figure(_INCHES, layout="constrained"), io.BytesIO()
    draw(ax=figure.add_subplot())
    figure.savefig(file, format="png", dpi=_DOTS_AN_INCH, bbox_inches="tight", metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
