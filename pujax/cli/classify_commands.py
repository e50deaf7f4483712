"""The options of `pujax fit`, `rank` and `predict`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from pujax.cli.options import Json, Key, Source, check_outputs, check_plot, plain_errors, reads_table, report

Label = Annotated[str, Option(help="The column that marks the known positives: 1, yes or true.", show_default=False)]
Positive = Annotated[str | None, Option(help="The label's value for a known positive, if it is another.")]
Ignore = Annotated[list[str] | None, Option(help="A column not to learn from. Repeatable.")]
Category = Annotated[list[str] | None, Option(help="A column whose numbers are only codes. Repeatable.")]
Text = Annotated[list[str] | None, Option(help="A column to learn from by its pieces, such as URLs. Repeatable.")]
Prior = Annotated[float | None, Option(help="The share of positives among all rows, if you know it.")]
CaseControl = Annotated[bool, Option("--case-control", help="The unlabelled rows are a sample of everyone.")]
MaxSeconds = Annotated[float | None, Option(help="Stop training in time to have a whole model within this.")]


@plain_errors
@reads_table
def fit(
    source: Source,
    label: Label,
    out: Annotated[Path, Option(help="The model file to write.", show_default=False)],
    positive: Positive = None,
    ignore: Ignore = None,
    category: Category = None,
    text: Text = None,
    prior: Prior = None,
    case_control: CaseControl = False,
    method: Annotated[str | None, Option(help="A published method, such as pan or nnpu.")] = None,
    folds: Annotated[int | None, Option(min=1, help="Two or more cross-fit and calibrate any method.")] = None,
    max_seconds: MaxSeconds = None,
    precision: Annotated[str | None, Option(help="Of the products in training: float32 or bfloat16.")] = None,
    seeds: Annotated[int | None, Option(min=1, help="Independent runs to combine.")] = None,
    plot: Annotated[Path | None, Option(help="A picture of the scores and the learning curve to write.")] = None,
    checkpoint: Annotated[Path | None, Option(help="Keeps the progress, so that a killed fit goes on.")] = None,
    key: Key = 0,
    as_json: Json = False,
) -> None:
    """Learn a classifier from a table in which some positives are labelled."""
    check_outputs([source.path], [out, plot, checkpoint])
    check_plot(plot)
    import pujax
    from pujax.cli import classify

    marks = classify.Marks(ignore or [], category or [], text or [])
    problem = classify.Problem(label, positive, marks, prior, case_control, key)
    training = {"method": method, "folds": folds, "seeds": seeds, "max_seconds": max_seconds, "precision": precision}
    model, _, summary = classify.fit(source, problem, checkpoint=checkpoint, **training)
    pujax.save(out, model)
    if plot:
        classify.save_plot(model, plot)
    report(*summary, as_json)


@plain_errors
@reads_table
def rank(
    source: Source,
    label: Label,
    out: Annotated[Path | None, Option(help="A CSV to write every unlabelled row to, likeliest first.")] = None,
    top: Annotated[int, Option(min=0, help="How many rows to print.")] = 10,
    positive: Positive = None,
    ignore: Ignore = None,
    category: Category = None,
    text: Text = None,
    prior: Prior = None,
    case_control: CaseControl = False,
    max_seconds: MaxSeconds = None,
    key: Key = 0,
    as_json: Json = False,
) -> None:
    """List the likeliest hidden positives of a table, each scored by runs that did not train on it."""
    check_outputs([source.path], [out], out)
    from pujax.cli import classify

    marks = classify.Marks(ignore or [], category or [], text or [])
    problem = classify.Problem(label, positive, marks, prior, case_control, key)
    report(*classify.rank(source, problem, out, top, max_seconds), as_json)


@plain_errors
@reads_table
def predict(
    model: Annotated[Path, typer.Argument(help="A file from pujax fit.", show_default=False)],
    source: Source,
    out: Annotated[Path, Option(help="The CSV to write.", show_default=False)],
    threshold: Annotated[float, Option(help="The probability above which a row is called positive.")] = 0.5,
    f_score: Annotated[bool, Option("--f-score", help="Use the threshold with the best F-score.")] = False,
    recall: Annotated[float | None, Option(help="Use the threshold that finds this share of positives.")] = None,
    as_json: Json = False,
) -> None:
    """Write a table's rows, in order, with probability and prediction added."""
    check_outputs([model, source.path], [out], out)
    if f_score and threshold != 0.5:
        raise ValueError("give --threshold or --f-score, not both")
    from pujax.cli import classify

    report(*classify.predict(model, source, out, "f_score" if f_score else threshold, recall), as_json)
