"""The options of `pujax fit`, `rank` and `predict`."""

from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer
from typer import Option

from pujax.cli.options import Json, Key, Source, check_outputs, check_plot, plain_errors, reads_table, report, spreading

_KNOWN, _SHEET = "What else you know", "A sheet to check"
Label = Annotated[str, Option(help="The column that marks the known positives: 1, yes or true.", show_default=False)]
Names = list[str] | None
Report = Annotated[Path | None, Option("--report", help="A web page to write, which needs no network.")]
Reasons = Annotated[bool, Option("--reasons", help="Add each row's three main reasons, as text.")]


def _known(text: str) -> Any:
    return Option(help=text, rich_help_panel=_KNOWN)


class Question(NamedTuple):
    """What `fit` and `rank` are told about a table."""

    label: Label
    positive: Annotated[str | None, Option(help="The label's value for a known positive, if it is another.")] = None
    ignore: Annotated[Names, Option(help="A column not to learn from. Repeatable.")] = None
    category: Annotated[Names, Option(help="A column whose numbers are only codes. Repeatable.")] = None
    text: Annotated[Names, Option(help="A column to learn from by its pieces, such as URLs. Repeatable.")] = None
    pretrained: Annotated[str | None, Option(help="An encoder for texts or images: a hub name or a folder.")] = None
    max_seconds: Annotated[float | None, Option(help="Stop training in time to have a whole model by then.")] = None
    key: Key = 0
    negative: Annotated[str | None, _known("The label's value for a known negative.")] = None
    checked: Annotated[Names, _known("A filled sheet from rank, or a column of 1, 0 and blanks. Repeatable.")] = None
    groups: Annotated[str | None, _known("A column that names rows that belong together.")] = None
    bias: Annotated[Names, _known("A column on which a positive's chance of being known depended. Repeatable.")] = None
    weights: Annotated[str | None, _known("A column of how much of the population each row stands for.")] = None
    prior: Annotated[float | None, _known("The share of positives among all rows.")] = None
    case_control: Annotated[
        bool, Option("--case-control", help="The unlabelled rows are a sample of everyone.", rich_help_panel=_KNOWN)
    ] = False

    @property
    def sheets(self) -> list[Path]:
        """Those of `checked` that are files."""
        return [Path(name) for name in self.checked or () if Path(name).is_file()]


class Listing(NamedTuple):
    """What `rank` prints and writes."""

    out: Annotated[Path | None, Option(help="A CSV to write every unlabelled row to, likeliest first.")] = None
    top: Annotated[int, Option(min=0, help="How many rows to print.")] = 10
    per_group: Annotated[bool, Option("--per-group", help="List only the likeliest row of each group.")] = False
    reasons: Reasons = False
    to_check: Annotated[Path | None, Option(help="A CSV to write, to be filled in.", rich_help_panel=_SHEET)] = None
    check_top: Annotated[int, Option(min=0, help="How many of the likeliest rows.", rich_help_panel=_SHEET)] = 100
    check_random: Annotated[
        int,
        Option(min=0, help="How many rows at random. 100 give a count that allows any bias.", rich_help_panel=_SHEET),
    ] = 0


@plain_errors
@reads_table
@spreading("question", Question)
def fit(
    source: Source,
    question: Question,
    out: Annotated[Path, Option(help="The model file to write.", show_default=False)],
    method: Annotated[str | None, Option(help="A published method, such as pan or nnpu.")] = None,
    folds: Annotated[int | None, Option(min=1, help="Two or more cross-fit and calibrate any method.")] = None,
    precision: Annotated[str | None, Option(help="Of the products in training: float32 or bfloat16.")] = None,
    seeds: Annotated[int | None, Option(min=1, help="Independent runs to combine.")] = None,
    plot: Annotated[Path | None, Option(help="A picture of the scores and the learning curve to write.")] = None,
    page: Report = None,
    checkpoint: Annotated[Path | None, Option(help="Keeps the progress, so that a killed fit goes on.")] = None,
    as_json: Json = False,
) -> None:
    """Learn a classifier from a table in which some positives are labelled."""
    check_outputs([source.path, *question.sheets], [out, plot, page, checkpoint])
    check_plot(plot)
    import pujax
    from pujax.cli import classify, many
    from pujax.cli.training_table import training_table

    training = {"method": method, "folds": folds, "seeds": seeds, "precision": precision, "checkpoint": checkpoint}
    if (table := training_table(source, question)).sets is not None:
        models, summary = many.fit(table, table.sets, question, plot=plot, report=page, **training)
        pujax.save(out, models)
        return report(*summary, as_json)
    fitted = classify.fit(table, question, **training)
    pujax.save(out, fitted.model)
    if plot:
        classify.save_plot(fitted.model, plot)
    if page:
        fitted.write_report(page)
    report(*fitted.summary, as_json)


@plain_errors
@reads_table
@spreading("question", Question)
@spreading("listing", Listing)
def rank(source: Source, question: Question, listing: Listing, page: Report = None, as_json: Json = False) -> None:
    """List the likeliest hidden positives of a table, each scored by runs that did not train on it."""
    check_outputs([source.path, *question.sheets], [listing.out, listing.to_check, page], listing.out)
    check_outputs([], [], listing.to_check)
    if listing.to_check and listing.to_check.exists():
        raise ValueError(f"{listing.to_check} exists, and may hold answers; choose another name for the new sheet")
    from pujax.cli import classify, many, ranking
    from pujax.cli.training_table import training_table

    if (table := training_table(source, question)).sets is not None:
        return report(*many.rank(table, table.sets, question, listing, report=page), as_json)
    fitted = classify.fit(table, question)
    summary = ranking.rank(fitted, listing, question.key)
    if page:
        fitted.write_report(page)
    report(*summary, as_json)


@plain_errors
@reads_table
def predict(
    model: Annotated[Path, typer.Argument(help="A file from pujax fit.", show_default=False)],
    source: Source,
    out: Annotated[Path, Option(help="The CSV to write.", show_default=False)],
    threshold: Annotated[float | None, Option(help="The probability above which a row is called positive.")] = None,
    f_score: Annotated[bool, Option("--f-score", help="Use the threshold with the best F-score.")] = False,
    recall: Annotated[float | None, Option(help="Use the threshold that finds this share of positives.")] = None,
    reasons: Reasons = False,
    as_json: Json = False,
) -> None:
    """Write a table's rows, in order, with probability and prediction added."""
    check_outputs([model, source.path], [out], out)
    if f_score and threshold is not None:
        raise ValueError("give --threshold or --f-score, not both")
    from pujax.cli import classify

    report(*classify.predict(model, source, out, "f_score" if f_score else threshold, recall, reasons), as_json)
