"""`pujax rank`: the unlabelled rows of a fitted table, likeliest first."""

import dataclasses

import numpy as np
import pandas as pd

import pujax
from pujax.classify.learners.trees import TreeScorer
from pujax.classify.model import Model
from pujax.classify.reasons import top_reasons
from pujax.cli import sheets
from pujax.cli.classify import Fitted
from pujax.cli.classify_commands import Listing
from pujax.cli.options import Summary
from pujax.cli.writing import with_columns, write_csv

_PRINTED_COLUMNS = 6
_WEIGHED_ROWS = 100  # enough to find those that matter most
_EXPLAINED_ROWS = 1000  # the likeliest; nobody reads the reasons for the rest


def rank(fitted: Fitted, listing: Listing, key: int) -> Summary:
    """Rows whose truth is known come last, since there is nothing left to find there."""
    (model, table, (facts, lines)), held_out = fitted, fitted.model.held_out
    unlabeled, chances = table.as_typed[table.unlabeled], pujax.predict_unlabeled(model)
    rows = table.features[table.unlabeled]
    is_known = ~np.isnan(table.checked[table.unlabeled]) | held_out.repeats_positive
    order = np.lexsort((-held_out.unlabeled, -chances, is_known))
    added = {"row": unlabeled.index.to_numpy() + 1, "probability": chances.astype(float).round(6)}
    listed = order
    if listing.per_group:
        if held_out.groups is None:
            raise ValueError("--per-group found no groups; name their column with --groups")
        added["rows_in_group"] = np.bincount(held_out.groups)[held_out.groups]
        listed = order[~pd.Series(held_out.groups[order]).duplicated()]

    def rows_at(places: np.ndarray, explained: int) -> pd.DataFrame:
        own = {name: values[places] for name, values in added.items()}
        if listing.reasons:
            first, texts = places[:explained], np.full(len(places), "", object)
            if len(first):
                texts[: len(first)] = top_reasons(model, rows.iloc[first], unlabeled.iloc[first], background=rows)
            own["reasons"] = texts
        return with_columns(unlabeled.iloc[places], **own)

    if listing.out:
        write_csv(listing.out, [rows_at(listed, _EXPLAINED_ROWS)])
    if listing.to_check:
        top = listed[~is_known[listed]][: listing.check_top]
        rest = np.setdiff1d(np.flatnonzero(~is_known), top)
        drawn = np.random.default_rng(key).permutation(rest)[: listing.check_random]
        count = write_csv(
            listing.to_check, [sheets.to_check(rows_at(np.r_[top, drawn], len(top)), table.keyed, len(top))]
        )
        advice = f"fill in {sheets.CHECKED!r} with 1 or 0, and run again with --checked {listing.to_check}"
        lines = [*lines, f"Sheet      {count:,} rows to check: {advice}"]
    first = rows_at(listed[: listing.top], listing.top)
    facts = facts | {"top": first[["row", "probability"]].to_dict("records")}
    if not listing.top:
        return facts, lines
    weighty = [name for name in _weightiest_first(model, rows) if name in unlabeled]
    named = [name for name in unlabeled if name not in model.columns and "identifier" in facts["reasons"].get(name, "")]
    own = ["reasons"] if listing.reasons else [name for name in weighty if name not in added][:_PRINTED_COLUMNS]
    shown = first[[*added, *named[:1], *own]].to_string(index=False, max_colwidth=100 if listing.reasons else 40)
    return facts, [*lines, "", "".join(char if char.isprintable() or char == "\n" else "?" for char in shown)]


def _weightiest_first(model: Model, rows: pd.DataFrame) -> list[str]:
    """Or in the table's order, if the model is too wide to be explained: that should not cost the user the ranking."""
    # Trees that read every column speak for the blend, whose own importance would add a third to the command's time.
    trees = [one for one in model.voting if isinstance(one.scorer, TreeScorer) and one.encoder.used == model.columns]
    quick = dataclasses.replace(model, members=tuple(trees[:1]) or model.members)
    try:
        return list(pujax.importance(quick, background=rows[:: 1 + len(rows) // _WEIGHED_ROWS]).index)
    except ValueError:
        return list(model.columns)
