"""`pujax fit` and `predict`."""

import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

import pujax
from pujax.backend import hardware
from pujax.classify.model import Model, part_scores, probability_threshold
from pujax.classify.reasons import top_reasons
from pujax.cli import imports, many
from pujax.cli.classify_commands import Question
from pujax.cli.options import Source, Summary
from pujax.cli.progress import training_bar
from pujax.cli.scoring import chunks_for
from pujax.cli.training_table import IGNORED, TrainingTable, described, headed
from pujax.cli.writing import new_figure, save_figure, with_columns, write_csv


class Fitted(NamedTuple):
    model: Model
    table: TrainingTable
    summary: Summary

    def write_report(self, path: Path) -> None:
        rows, as_typed = (each[self.table.unlabeled] for each in (self.table.features, self.table.as_typed))
        pujax.report(path, self.model, rows=rows, as_typed=as_typed, left_out=self.summary[0]["reasons"])


def fit(table: TrainingTable, question: Question, **options: Any) -> Fitted:
    start = time.perf_counter()
    imports.lightgbm_alone()
    x, sets = table.features, (table.labeled, table.unlabeled, table.negative)[: 3 if table.negative.any() else 2]
    options |= {option: [column[rows] for rows in sets] for option, column in table.by_row.items()}
    with training_bar("Fitting") as show:
        model = pujax.fit(
            x[table.labeled],
            x[table.unlabeled],
            negative=x[table.negative],
            checked=table.checked[table.unlabeled],
            bias=question.bias,
            prior=question.prior,
            sampling="case-control" if question.case_control else "single",
            pretrained=question.pretrained,
            max_seconds=question.max_seconds,
            key=question.key,
            progress=show,
            **options,
        )
    return Fitted(model, table, _summary(model, table, time.perf_counter() - start))


def _summary(model: Model, table: TrainingTable, seconds: float) -> Summary:
    kinds = {name: model.columns[name] for name in table.features if name in model.columns}
    left_out, estimates, settled = table.left_out(kinds), pujax.evaluate(model), not math.isnan(model.hidden)
    if (identifier := model.prevalence.identifier) in left_out:
        left_out[identifier] = "it names the groups"
    counts = {
        "labeled": table.labeled,
        "negative": table.negative,
        "checked": ~np.isnan(table.checked[table.unlabeled]),
    }
    facts: dict[str, Any] = {
        "rows": len(table.features),
        **{name: int(rows.sum()) for name, rows in counts.items()},
        "columns": list(kinds),
        "kinds": kinds,
        "left_out": [name for name in left_out if left_out[name] != IGNORED],
        "reasons": left_out,
        "prior": model.prior,
        "prior_interval": model.prior_interval,
        "hidden_positives": round(model.hidden) if settled else None,
        "hidden_interval": [math.floor(model.hidden_interval[0]), math.ceil(model.hidden_interval[1])],
        "basis": model.prevalence.basis,
        "doubts": list(model.prevalence.doubts),
        "notes": list(model.prevalence.notes),
        "threshold": probability_threshold(model),
        **{name: None if math.isnan(value) else value for name, value in estimates._asdict().items()},
        "separable": model.separable,
        "stopped": sorted(set(model.stopped)),
        "device": hardware.device_name(),
        "seconds": round(seconds, 1),
    }
    others = {"negative": "known negatives", "checked": "checked"}
    rows = f"{facts['rows']:,}, of which {facts['labeled']:,} are labelled positive"
    interval = "{:.1%} to {:.1%}".format(*model.prior_interval)
    quality = f"precision {estimates.precision:.2f} and recall {estimates.recall:.2f} at a threshold of "
    quality += f"{facts['threshold']:.2g}; AUC {estimates.auc:.2f}"
    lines = [
        headed(
            "Rows", ", ".join([rows, *(f"{facts[name]:,} {words}" for name, words in others.items() if facts[name])])
        ),
        *described(kinds, left_out),
        *(headed("Note", note) for note in model.prevalence.notes),
        headed("Hidden", model.prevalence.sentence),
        *(headed("Doubt", doubt) for doubt in model.doubts),
        headed(
            "Positives",
            f"{model.prior:.1%} of all rows (95% interval {interval})" if settled else f"{interval} of all rows",
        ),
        # Precision and AUC rest on the count.
        *([headed("Estimated", quality)] if settled and facts["auc"] is not None else []),
        headed("Took", f"{facts['seconds']} s on {facts['device']}; stopped: {', '.join(facts['stopped'])}"),
    ]
    return facts, lines


def predict(path: Path, source: Source, out: Path, threshold: Any, recall: float | None, reasons: bool) -> Summary:
    imports.lightgbm_alone()
    model = pujax.load(path)
    if isinstance(model, dict):
        return many.predict(model, source, out, threshold, recall, reasons)
    chunks = chunks_for([model], source)
    cut, called = probability_threshold(model, threshold, recall), []

    def scored() -> Iterator[pd.DataFrame]:
        for chunk, rows in chunks:
            p = expit(part_scores(model, rows)).mean(0)
            called.append(int(np.sum(p > cut)))
            why = {"reasons": top_reasons(model, rows, chunk)} if reasons else {}
            yield with_columns(chunk, probability=p.astype(float).round(6), prediction=(p > cut).astype(int), **why)

    rows = write_csv(out, scored())
    facts = {"rows": rows, "predicted_positive": sum(called), "threshold": cut}
    return facts, [f"Wrote {rows:,} rows to {out}; {sum(called):,} have a probability above {cut:.3g}."]


def save_plot(model: Model, path: Path) -> None:
    figure, (left, right) = new_figure(2)
    pujax.plots.score_distributions(model, left)
    pujax.plots.learning_curves(model, ax=right)
    save_figure(figure, path)
