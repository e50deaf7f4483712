"""A row's largest parts, as a line of text."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse

from pujax import checks
from pujax.classify.model import Model
from pujax.classify.reasons.explainer import Explainer
from pujax.classify.reasons.layout import Layout
from pujax.features import as_rows
from pujax.features.kinds import named

NO_REASON = "nothing raises its score"
_LEAST_PART = 0.005  # of the log-odds; a smaller one would print as zero
_LONGEST_VALUE = 60  # characters


class Reason(NamedTuple):
    text: str
    part: float

    def __str__(self) -> str:
        return f"{self.text} ({self.part:+.2f})"


def top_reasons(
    model: Model, x: Any, as_typed: pd.DataFrame | None = None, count: int = 3, *, background: Any = None
) -> list[str]:
    """For each row, what raises its log-odds most and by how much, such as "age = 52 (+0.81); region = north (+0.30)".

    Args:
        as_typed: the same rows as they were written, from which values are quoted.
        count: the most reasons for a row.
        background: as for `explain`.
    """
    by_row = reasons_by_row(Explainer(model, background), x, as_typed, count)
    return ["; ".join(map(str, reasons)) or NO_REASON for reasons in by_row]


def reasons_by_row(explainer: Explainer, x: Any, as_typed: pd.DataFrame | None, count: int) -> list[list[Reason]]:
    """If the model reads just a text, its words are the reasons. Beside other columns a text is one reason."""
    count, rows, layout = checks.count("count", count), as_rows("x", x), explainer.layout
    if as_typed is not None and len(as_typed) != rows.shape[0]:
        raise ValueError(f"as_typed has {len(as_typed)} rows, but x has {rows.shape[0]}")
    parts = explainer.parts(rows, words=True)
    words: dict[tuple[int, str], list[Reason]] = {}
    telling = parts.words.query(f"part >= {_LEAST_PART}").groupby(["row", "column"]).head(count)
    for row, column, word, part in telling.itertuples(index=False):
        words.setdefault((row, column), []).append(Reason(f'"{shortened(word)}"', part))
    if list(layout.kinds.values()) == ["text"]:
        return [words.get((row, layout.names[0]), []) for row in range(rows.shape[0])]

    places, typed = layout.places(rows), pd.DataFrame() if as_typed is None else named("as_typed", as_typed)

    def text(row: int, number: int) -> str:
        name = rows.columns[places[number]] if isinstance(rows, pd.DataFrame) else layout.names[number]
        if quoted := words.get((row, layout.names[number])):
            return f"{shortened(name)} has {', '.join(word.text for word in quoted)}"
        if layout.is_image:
            return f"patch {name}"
        is_typed = str(name).strip() in typed
        value = typed[str(name).strip()].iloc[row] if is_typed else _cell(rows, row, places[number])
        return f"{column_label(layout, name)} {_stated(value)}"

    largest = (_largest(parts.by_column, row, count) for row in range(rows.shape[0]))
    return [[Reason(text(row, number), part) for number, part in own] for row, own in enumerate(largest)]


def column_label(layout: Layout, name: Any) -> str:
    label = shortened(name)
    return f"patch {label}" if layout.is_image else f"column {label}" if label.isdecimal() else label


def _largest(by_column: Any, row: int, count: int) -> list[tuple[int, float]]:
    if scipy.sparse.issparse(by_column):
        own = slice(*by_column.indptr[row : row + 2])
        numbers, parts = by_column.indices[own], by_column.data[own]
    else:
        numbers, parts = np.arange(by_column.shape[1]), by_column[row]
    return [(numbers[i], parts[i]) for i in np.argsort(-parts, kind="stable")[:count] if parts[i] >= _LEAST_PART]


def _cell(rows: Any, row: int, column: int) -> Any:
    return rows.iat[row, column] if isinstance(rows, pd.DataFrame) else rows[row, column]


def _stated(value: Any) -> str:
    if pd.isna(value) or not str(value).strip():
        return "is blank"
    if isinstance(value, float | np.floating):
        value = f"{value:.0f}" if 1e4 <= abs(float(value)) < 1e15 else f"{value:.4g}"
    return f"= {shortened(str(value).removesuffix(' 00:00:00'))}"


def shortened(value: Any, longest: int = _LONGEST_VALUE) -> str:
    """On one line, with nothing that a terminal would act on."""
    text = "".join(char if char.isprintable() else "?" for char in " ".join(str(value).split()))
    return text if len(text) <= longest else text[: longest - 1] + "…"
