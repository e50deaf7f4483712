"""`pujax fit`, `rank` and `predict` for a label column that names many sets."""

import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import pujax
from pujax.backend import hardware
from pujax.classify.many import FEWEST_ROWS
from pujax.classify.model import Model, part_scores, probability_threshold
from pujax.cli.classify_commands import Listing, Question
from pujax.cli.options import Source, Summary
from pujax.cli.scoring import chunks_for
from pujax.cli.training_table import TrainingTable, described, headed
from pujax.cli.writing import with_columns, write_csv

_OPTIONS_FOR_ONE_SET = "checked", "bias", "weights", "prior", "max_seconds"
_SETS_SHOWN, _COLUMNS_SHOWN, _CELL_WIDTH = 30, 6, 40


def fit(
    table: TrainingTable, sets: pd.Series, question: Question, **other_options: Any
) -> tuple[dict[str, Model], Summary]:
    """`sets` is from `set_names`. `other_options` are the command's that suit one set only, and are refused."""
    _refuse({name: getattr(question, name) for name in _OPTIONS_FOR_ONE_SET} | other_options)
    start, x, counts = time.perf_counter(), table.features, sets.value_counts().sort_index()
    groups = question.groups and question.groups.strip()
    x = x.assign(**{groups: table.by_row["groups"]}) if groups else x
    models = pujax.fit_many(
        {str(name): rows for name, rows in x.groupby(sets.to_numpy(object)) if len(rows) >= FEWEST_ROWS},
        x[table.unlabeled] if table.unlabeled.any() else None,
        groups=groups,
        pretrained=question.pretrained,
        sampling="case-control" if question.case_control else "single",
        key=question.key,
    )
    return models, _summary(models, table, counts, time.perf_counter() - start)


def rank(table: TrainingTable, sets: pd.Series, question: Question, listing: Listing, **other_options: Any) -> Summary:
    """The unlabelled rows, each with its likeliest set, in order of its chance of being in that."""
    _refuse({name: getattr(listing, name) for name in ("per_group", "reasons", "to_check")})
    if not table.unlabeled.any():
        raise ValueError("every row has a label, so there is none to rank; leave the label blank where it is not known")
    models, (facts, lines) = fit(table, sets, question, **other_options)
    chances, unlabeled = (
        np.array([pujax.predict_unlabeled(one) for one in models.values()]),
        table.as_typed[table.unlabeled],
    )
    rows = with_columns(unlabeled, row=unlabeled.index + 1, **_columns(list(models), chances))
    rows = rows.iloc[np.argsort(-chances.max(0), kind="stable")]
    if listing.out:
        write_csv(listing.out, [rows])
    first, main = rows.head(listing.top), ["row", "likeliest", "probability"]
    shown = _shown(first[[*main, *rows.columns[: unlabeled.shape[1]][:_COLUMNS_SHOWN]]])
    return facts | {"top": first[main].to_dict("records")}, [*lines, *(["", shown] if listing.top else [])]


def predict(
    models: dict[str, Model], source: Source, out: Path, threshold: Any, recall: float | None, reasons: bool = False
) -> Summary:
    """`prediction` lists the sets whose thresholds a row passes."""
    _refuse({"reasons": reasons})
    chunks, names = chunks_for(list(models.values()), source), np.array(list(models), object)
    cuts = np.array([probability_threshold(model, threshold, recall) for model in models.values()])
    called = np.zeros(len(models), int)

    def scored() -> Iterator[pd.DataFrame]:
        for chunk, rows in chunks:
            chances = np.array([expit(part_scores(model, rows)).mean(0) for model in models.values()])
            passed = chances > cuts[:, None]
            called[:] += passed.sum(1)
            prediction = ["; ".join(names[own]) for own in passed.T]
            yield with_columns(chunk, prediction=prediction, **_columns(list(models), chances))

    count = write_csv(out, scored())
    by_set = pd.DataFrame({"set": names, "predicted_positive": called, "threshold": cuts})
    facts = {"rows": count, "sets": by_set.to_dict("records")}
    return facts, [f"Wrote {count:,} rows to {out}.", *_listed(by_set.round(3), "predicted_positive")]


def _refuse(options: dict[str, Any]) -> None:
    if given := [f"--{name.replace('_', '-')}" for name, value in options.items() if value]:
        raise ValueError(f"{', '.join(given)} cannot be used with many sets; fit one of them, with --positive")


def _columns(names: list[str], chances: np.ndarray) -> dict[str, Any]:
    """From chances shaped (sets, rows)."""
    rounded = chances.astype(float).round(6)
    best = {"likeliest": np.array(names, object)[chances.argmax(0)], "probability": rounded.max(0)}
    return best | {f"probability_{name}": own for name, own in zip(names, rounded, strict=True)}


def _summary(models: dict[str, Model], table: TrainingTable, counts: pd.Series, seconds: float) -> Summary:
    used = next(iter(models.values())).columns
    kinds = {name: used[name] for name in table.features if name in used}
    left_out, too_small = table.left_out(kinds), [name for name in counts.index if name not in models]
    sets = [
        {
            "set": name,
            "labeled": int(counts[name]),
            "hidden_positives": None if math.isnan(model.hidden) else round(model.hidden),
            "hidden_interval": [math.floor(model.hidden_interval[0]), math.ceil(model.hidden_interval[1])],
            "threshold": probability_threshold(model),
            "doubts": list(model.prevalence.doubts),
        }
        for name, model in models.items()
    ]
    facts = {
        "rows": len(table.features),
        "labeled": int(counts.sum()),
        "columns": list(kinds),
        "kinds": kinds,
        "reasons": left_out,
        "sets": sets,
        "too_small": too_small,
        "device": hardware.device_name(),
        "seconds": round(seconds, 1),
    }
    by_set, notes = pd.DataFrame(sets), []
    listed = by_set[["set", "labeled"]].assign(
        hidden=["" if one["hidden_positives"] is None else f"{one['hidden_positives']:,}" for one in sets],
        interval=["{:,} to {:,}".format(*ends) for ends in by_set.hidden_interval],
        doubts=by_set.doubts.str.join(", "),
    )
    if table.unlabeled.any():
        notes.append("Counts and their 95% intervals hold if all of a set's positives had one chance of being known.")
    else:
        notes.append("No label is blank, so each set is told from the others. Scores are relative; nothing is counted.")
        listed = listed[["set", "labeled"]]
    if too_small:
        notes.append(f"{len(too_small):,} sets have only one row, and are left out, such as {too_small[0]!r}.")
    return facts, [
        headed("Rows", f"{facts['rows']:,}, of which {facts['labeled']:,} are labelled; {len(models):,} sets"),
        *described(kinds, left_out),
        *(headed("Note", note) for note in notes),
        headed("Took", f"{facts['seconds']} s on {facts['device']}"),
        "",
        *_listed(listed, "labeled"),
    ]


def _listed(by_set: pd.DataFrame, size: str) -> list[str]:
    """The largest sets."""
    more = [f"and {len(by_set) - _SETS_SHOWN:,} more, which --json lists"] * (len(by_set) > _SETS_SHOWN)
    return [_shown(by_set.nlargest(_SETS_SHOWN, size)), *more]


def _shown(table: pd.DataFrame) -> str:
    text = table.to_string(index=False, max_colwidth=_CELL_WIDTH)
    return "".join(char if char.isprintable() or char == "\n" else "?" for char in text)
