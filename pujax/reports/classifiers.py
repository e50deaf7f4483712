"""The report on a classifier."""

import math
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pujax.classify.learners import NetScorer
from pujax.classify.learners.kernel import KernelScorer
from pujax.classify.learners.linear import LinearScorer
from pujax.classify.learners.trees import TreeScorer
from pujax.classify.many.forest import SharedForestScorer
from pujax.classify.many.net import SharedNetScorer
from pujax.classify.model import Model, evaluate, probability_threshold
from pujax.classify.reasons import Explainer
from pujax.classify.reasons.finds import expected_finds, rows_to_check
from pujax.classify.reasons.typical import vocabularies
from pujax.classify.reasons.walks import TooWideError
from pujax.classify.reasons.wording import NO_REASON, column_label, reasons_by_row, shortened
from pujax.features import PretrainedEncoder, TableEncoder, as_rows, take
from pujax.features.kinds import IDENTIFIER_NAME, named
from pujax.plots.classifiers import finds, score_distributions
from pujax.reports.page import Html, bar, doubts, figures, joined, note, pictures, section, table, tag

_BUDGETS = np.ravel([[10**power, 3 * 10**power] for power in range(1, 10)])  # of rows to check
_MOST_BUDGETS = 7
_REASONS = 3
_MOST_COLUMNS, _MOST_WORDS = 15, 8  # with a bar; the second in each direction
_MOST_NAMED = 200  # columns of one kind
_EXCERPT = 200  # characters
_LEARNERS: dict[type, str] = {
    NetScorer: "a neural net",
    TreeScorer: "boosted trees",
    KernelScorer: "a kernel regression",
    LinearScorer: "a linear term",
    SharedNetScorer: "a neural net",
    SharedForestScorer: "a forest",
}
_READINGS = {
    "number": "Numbers",
    "date": "Dates",
    "category": "Categories",
    "text": "Free text",
    "image": "Paths of images",
}


def contents(
    model: Model, rows: Any, as_typed: pd.DataFrame | None, left_out: dict[str, str], top: int
) -> tuple[str, list[Html]]:
    """The title and the sections."""
    if not isinstance(model, Model):
        raise TypeError(f"result must come from fit, fit_intensity or fit_hawkes, but it is a {type(model).__name__}")
    rows, count = None if rows is None else as_rows("rows", rows), len(model.held_out.unlabeled)
    for name, given in (("rows", rows), ("as_typed", as_typed)):
        if given is not None and given.shape[0] != count:
            raise ValueError(f"{name} must be the {count:,} unlabelled rows of the fit, but it has {given.shape[0]:,}")
    explainer = Explainer(model, rows)
    sections = [_count(model)]
    if np.isnan(model.held_out.unlabeled).any():
        why = "The model was trained on most of the unlabelled rows, so it cannot rank them fairly. Fit with folds=4."
        sections.append(section("What checking would find", note(why)))
    elif model.separable:
        sections += [_finds(model), _likeliest(explainer, rows, as_typed, top)]
    if model.separable:
        sections.append(_what_matters(explainer))
    return "Hidden positives", [*sections, _quality(model), _reading(explainer, left_out)]


def _count(model: Model) -> Html:
    held, found = model.held_out, model.prevalence
    low, high = math.floor(model.hidden_interval[0]), math.ceil(model.hidden_interval[1])
    among = f"hidden positives among {len(held.unlabeled):,} unlabelled rows"
    known = f"{len(held.positive):,}", "known positives"
    if {"collapsed", "inseparable"} & set(found.doubts):
        cards = figures((f"{low:,} or more", among), known)
    elif math.isnan(model.hidden):
        shares = "{:.1%} to {:.1%}".format(*model.prior_interval)
        cards = figures((f"{low:,} to {high:,}", among), known, (shares, "of the population is positive"))
    else:
        shares = " (95% interval {:.1%} to {:.1%})".format(*model.prior_interval) * (found.basis != "given")
        share = f"{model.prior:.1%}", f"of the population is positive{shares}"
        cards = figures((f"{model.hidden:,.0f}", among), known, share)
    return tag("section", cards, tag("p", found.sentence), doubts(model.doubts), *map(note, found.notes))


def _finds(model: Model) -> Html:
    found = expected_finds(model)
    if found.empty:
        return Html()
    shown = found.loc[[*_BUDGETS[len(found) > _BUDGETS][:_MOST_BUDGETS], len(found)]]
    columns = {"Check the likeliest": shown.index.map("{:,}".format)}
    spans = [
        f"{math.floor(low + 0.05):,} to {math.ceil(high - 0.05):,}"
        for low, high in zip(shown.low, shown.high, strict=True)
    ]
    if math.isnan(model.hidden):
        columns["Expect to find"] = spans
    else:
        columns["Expect to find"] = shown.expected.map("{:,.0f}".format)
        if model.prevalence.basis != "given":
            columns["Range"] = spans
        columns["If chosen at random"] = shown.at_random.map("{:,.0f}".format)
    return section(
        "What checking would find",
        table(list(columns), zip(*columns.values(), strict=True), range(len(columns))),
        note(
            "These rest on the count's assumption. A range is for the ends of the count's interval, and luck "
            "widens it. Rows whose truth is already known are left out."
        ),
        pictures((partial(finds, model), "The positives to expect, against the number of rows checked.")),
    )


def _likeliest(explainer: Explainer, rows: Any, as_typed: pd.DataFrame | None, top: int) -> Html:
    model = explainer.model
    if not len(first := rows_to_check(model)[:top]):
        return Html()
    typed, chances = None if as_typed is None else as_typed.iloc[first], model.held_out.hidden[first]
    heading, names = _row_names(explainer, rows if as_typed is None else as_typed, first)
    columns: dict[str, list[Any]] = {
        heading: names,
        "Chance": ["over 99%" if p > 0.995 else f"{p:.0%}" for p in chances],
    }
    about = "Rows are counted from 1. " * (heading in ("Row", "Unlabelled row") and all(map(str.isdecimal, names)))
    about += "The chance comes from models that did not train on the row."
    about += " Its level is unknown, so use it only to rank." * math.isnan(model.hidden)
    if rows is None:
        about += " The report was made without the rows, so it has no reasons."
    else:
        try:
            columns["Reasons"] = _reasons(explainer, take(rows, first), typed)
            about += " Each reason shows what it adds to the log-odds; 0.7 doubles the odds."
        except TooWideError as error:
            about += f" There are no reasons, since {error}."
    return section("The likeliest rows", table(list(columns), zip(*columns.values(), strict=True), [1]), note(about))


def _row_names(explainer: Explainer, rows: Any, first: np.ndarray) -> tuple[str, list[str]]:
    """By an identifier if there is one, or else as a reader of the table would count."""
    if not isinstance(rows, pd.DataFrame):
        return "Unlabelled row", [str(number + 1) for number in first]
    for name, cells in named("rows", rows).items():
        if name and name not in explainer.layout.kinds and IDENTIFIER_NAME.search(name):
            return shortened(name), [shortened(cell) for cell in cells.iloc[first]]
    if pd.api.types.is_integer_dtype(rows.index) and rows.index.name is None:
        return "Row", [str(label + 1) for label in rows.index[first]]
    return shortened(rows.index.name or "Row"), [shortened(label) for label in rows.index[first]]


def _reasons(explainer: Explainer, rows: Any, as_typed: pd.DataFrame | None) -> list[Html]:
    layout = explainer.layout
    cells = [
        joined(tag("span", reason.text, " ", tag("small", f"{reason.part:+.2f}"), kind="reason") for reason in own)
        or Html(NO_REASON)
        for own in reasons_by_row(explainer, rows, as_typed, _REASONS)
    ]
    if texts := [name for name, kind in layout.kinds.items() if kind == "text"]:
        excerpts = (shortened(text, _EXCERPT) for text in layout.plain("rows", rows)[texts[0]])
        return [joined([cell, tag("div", text, kind="excerpt")]) for cell, text in zip(cells, excerpts, strict=True)]
    return cells


def _what_matters(explainer: Explainer) -> Html:
    layout, parts = explainer.layout, []
    if explainer.lacks_background:
        return section("What matters", note("To say what matters to this model, make the report with its rows."))
    if len(layout.names) > 1:
        try:
            sizes = explainer.importance()
        except TooWideError:
            return Html()
        shown = sizes.head(_MOST_COLUMNS).rename(partial(column_label, layout))
        about = "How far each column moves a row's log-odds, on average. Columns that carry the same information share "
        about += "the credit. This is what the model leans on, which need not be a cause."
        rest = f" The other {len(sizes) - len(shown):,} matter less." * (len(sizes) > len(shown))
        parts += [_bars("Column", shown), note(about + rest)]
    # A pretrained encoder would have to embed hundreds of texts again.
    if vocabularies(layout) and not layout.encoders(PretrainedEncoder) and len(words := explainer.word_importance()):
        ends = pd.concat([words[words > 0].head(_MOST_WORDS), words[words < 0].tail(_MOST_WORDS)])
        several = len(vocabularies(layout)) > 1
        labels = [f'"{shortened(word)}"' + f" in {shortened(column)}" * several for column, word in ends.index]
        about = "Of the common words, those that most raise and lower the log-odds of a text that has them."
        parts += [_bars("Word", ends.set_axis(labels)), note(about)]
    return section("What matters", *parts)


def _bars(heading: str, values: pd.Series) -> Html:
    longest = values.abs().max() or 1.0
    lines = ((name, f"{value:.2f}", bar(abs(value) / longest, value < 0)) for name, value in values.items())
    return table([heading, "Log-odds", ""], lines, [1])


def _quality(model: Model) -> Html:
    found, sentence = evaluate(model), Html()
    if not math.isnan(model.hidden + found.auc):  # they rest on the count
        sentence = tag(
            "p",
            f"Of new rows with a probability above {probability_threshold(model):.2g}, an estimated "
            f"{found.precision:.0%} are positive (the precision), and they include {found.recall:.0%} of the positives "
            f"(the recall). A positive outranks a negative {found.auc:.0%} of the time (the AUC).",
        )
    caption = "Each row's probability, from models that did not train on it. The less these overlap, the better."
    return section("How well it separates", sentence, pictures((partial(score_distributions, model), caption)))


def _reading(explainer: Explainer, left_out: dict[str, str]) -> Html:
    model, layout = explainer.model, explainer.layout
    fitted_on = [name for encoder in layout.encoders(TableEncoder) for name in encoder.columns]
    unread = dict.fromkeys((name for name in fitted_on if name not in layout.kinds), "not used") | left_out
    groups = {_READINGS[kind]: [name for name in layout.kinds if layout.kinds[name] == kind] for kind in _READINGS}
    for name, why in unread.items():
        groups.setdefault(f"Left out: {why}", []).append(name)
    lines = [(reading, _listed(names)) for reading, names in groups.items() if names]
    if not layout.kinds:
        lines = [("Numbers", f"{' × '.join(map('{:,}'.format, layout.row_shape))} in each row")]
    learners = ", ".join(dict.fromkeys(_LEARNERS.get(type(one.scorer), one.training.name) for one in model.voting))
    cut_short = {"max_seconds", "max_steps"} & {reason for one in model.voting for reason in one.training.stopped}
    return section(
        "How the columns were read",
        table(["Read as", "Columns"], lines),
        note(f"The model is made of: {learners}."),
        doubts(["Training was cut short by a limit, so a longer fit may do better."] * bool(cut_short)),
    )


def _listed(names: list[str]) -> str:
    rest = f", and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
    return ", ".join(map(shortened, names[:_MOST_NAMED])) + rest
