"""The table that a classifier learns from, and an account of how each of its columns was read."""

import textwrap
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from pujax.cli import sheets
from pujax.cli.cells import opened
from pujax.cli.classify_commands import Question
from pujax.cli.options import Source
from pujax.cli.sets import set_names
from pujax.features.kinds import KINDS, MARKED_TEXTS, Sample

IGNORED = "--ignore"
_HEADINGS = {"number": "Numbers", "date": "Dates", "category": "Categories", "text": "Texts", "image": "Images"}
_HEADING_WIDTH, _LINE_WIDTH = 11, 120


class TrainingTable(NamedTuple):
    as_typed: pd.DataFrame
    features: pd.DataFrame
    labeled: np.ndarray
    negative: np.ndarray
    checked: np.ndarray  # 1, 0 or NaN
    keyed: pd.DataFrame  # the cells by which a sheet knows a row
    by_row: dict[str, pd.Series]  # the groups and the weights, if they were named
    sample: Sample  # of the features
    withheld: dict[str, str]  # why each other column is not among them
    sets: pd.Series | None  # each row's, if the label names many

    @property
    def unlabeled(self) -> np.ndarray:
        return ~(self.labeled | self.negative)

    def left_out(self, used: Collection[str]) -> dict[str, str]:
        """Why a model that reads the `used` columns does not read each of the others."""
        kinds = {name: self.sample.kind(name) for name in self.features if name not in used}
        unused = {name: f"a {kind} that did not help" if kind in KINDS else kind for name, kind in kinds.items()}
        return self.withheld | unused


def training_table(source: Source, question: Question) -> TrainingTable:
    label, lists = question.label.strip(), (question.ignore, question.category, question.text, question.bias)
    ignore, category, text, bias = ([name.strip() for name in names or ()] for names in lists)
    answers = [name.strip() for name in question.checked or () if Path(name) not in question.sheets]
    by_row = {option: name.strip() for option in ("groups", "weights") if (name := getattr(question, option))}
    file, cells = opened(source, [label, *ignore, *category, *text, *bias, *answers, *by_row.values()])
    table = file.whole()
    if (sets := set_names(table[label], source, question)) is None:
        labeled, negative = cells.labels(table[label], question.positive, question.negative)
    else:
        labeled, negative = sets.notna().to_numpy(), np.zeros(len(table), bool)
    withheld = {name: why for name, why in file.not_features.items() if name not in (label, *category, *text)}
    withheld |= dict.fromkeys(ignore, IGNORED) | dict.fromkeys(answers, "--checked")
    withheld |= {column: f"--{option}" for option, column in by_row.items()}

    keyed = table.drop(columns=[label, *answers])
    in_columns = [cells.outcomes(table[name]).dropna() for name in answers]
    checked = _merged([*in_columns, *(sheets.outcomes(path, keyed) for path in question.sheets)], table.index)
    if (against := (labeled & (checked == 0)) | (negative & (checked == 1))).any():
        raise ValueError(f"row {table.index[against][0] + 1} was checked, and its answer contradicts its label")
    # A row that was checked and then marked in the table was still found by checking. A column of answers, though,
    # may simply repeat every label, and then says nothing of how those rows were found.
    is_found, in_a_column = ~np.isnan(checked), ~np.isnan(_merged(in_columns, table.index))
    labeled, negative = (own if in_a_column[own].all() else own & ~is_found for own in (labeled, negative))
    numbers = [by_row["weights"]] if "weights" in by_row else []
    columns = {option: cells.typed(table[[name]], {name} & set(numbers), ())[name] for option, name in by_row.items()}

    x = table.drop(columns=[label, *withheld])
    marked = [name for name in x if name in (*category, *text)]
    x = cells.typed(x, *cells.kinds(x.drop(columns=marked)), "--missing, --category, --text or --ignore")
    x = x.astype(dict.fromkeys(marked, "string"))
    x.attrs[MARKED_TEXTS] = [name for name in marked if name in text]

    read = TrainingTable(
        table, x, labeled, negative, checked, keyed, columns, Sample.of(x[labeled], x[~labeled]), withheld, sets
    )
    if not any(read.sample.kind(name) in KINDS for name in x):
        found = "; ".join(_listed(read.left_out(()))) or "there is only the label"
        raise ValueError(f"no column can be learned from: {found}. --text learns from the pieces of single words")
    return read


def _merged(answers: list[pd.Series], index: pd.Index) -> np.ndarray:
    """Each row's answer, from whichever sheets and columns have one."""
    if not answers:
        return np.full(len(index), np.nan)
    means = pd.concat(answers).groupby(level=0).mean()
    if (both := ~means.isin((0, 1))).any():
        raise ValueError(f"row {means.index[both][0] + 1} was checked twice, with different answers")
    return means.reindex(index).to_numpy()


def described(kinds: dict[str, str], left_out: dict[str, str]) -> list[str]:
    """Lines for the summary."""
    lists = {heading: [name for name in kinds if kinds[name] == kind] for kind, heading in _HEADINGS.items()}
    texts = {heading: ", ".join(names) for heading, names in lists.items()} | {"Left out": "; ".join(_listed(left_out))}
    return [headed(heading, text) for heading, text in texts.items() if text]


def headed(heading: str, text: str) -> str:
    indent = " " * _HEADING_WIDTH
    return textwrap.fill(text, _LINE_WIDTH, initial_indent=heading.ljust(_HEADING_WIDTH), subsequent_indent=indent)


def _listed(left_out: dict[str, str]) -> list[str]:
    """The columns that share each reason, followed by it."""
    return [
        f"{', '.join(name for name in left_out if left_out[name] == why)} ({why})"
        for why in dict.fromkeys(left_out.values())
    ]
