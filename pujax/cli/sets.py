"""A label column that names many sets of positives."""

import pandas as pd

from pujax.cli.cells import _NO, _YES
from pujax.cli.classify_commands import Question
from pujax.cli.options import Source
from pujax.cli.reading.columns import present

# With fewer, the column is likelier a label of two classes, or one of yes and no with a stray word.
_FEWEST_SETS, _FEWEST_OTHER_WORDS = 3, 2
_REPEATING = 0.8  # of the filled cells. A column of measurements or identifiers names no sets.


def set_names(column: pd.Series, source: Source, question: Question) -> pd.Series | None:
    """Each row's set, missing where the row is unlabelled; or None if the column does not plainly name many."""
    if question.positive is not None or question.negative is not None:
        return None
    cells = present(column, source.missing or ()).str.removesuffix(".0")
    counts = cells.value_counts()
    names = counts.index[counts > 1]
    others = ~names.str.lower().str.replace("−", "-").str.fullmatch(f"{_YES}|{_NO}")
    if len(names) < _FEWEST_SETS or others.sum() < _FEWEST_OTHER_WORDS or counts[names].sum() < _REPEATING * len(cells):
        return None
    return cells.reindex(column.index)
