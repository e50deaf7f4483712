"""What each column of a table holds, and why some are nothing to learn from."""

import re
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from pandas.api import types

from pujax.features.base import Source, thinned
from pujax.features.categories import labels
from pujax.features.text import mean_words

KINDS = ("number", "date", "category", "text")
MARKED_TEXTS = "text_columns"  # the key in `DataFrame.attrs` under which a user names columns of text
WITHHELD = "withheld_columns"  # and that under which `fit` says why a column of its own copy is no feature

IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^(key|index|rownames|__index_level_\d+__|unnamed: \d+|)$"
    r"|(account|case|customer|invoice|member|order|patient|phone|policy|reference|serial|ticket)[\W_]?(no|nr|num|number)$"
    r")|[a-z](Id|ID)$"
)
_SENTENCE_WORDS = 3  # on average, from which a column may be free text
_TEXT_VALUES = 200  # distinct ones, or a fifth of the cells, that make it so
_HARDLY_REPEATS = 0.9  # distinct values as a share of the cells


class Sample(NamedTuple):
    """An even sample of the positive rows, followed by one of the unlabelled rows."""

    table: pd.DataFrame
    n_positive: int
    stride: int
    marked_texts: tuple[str, ...]
    withheld: dict[str, str]

    @classmethod
    def of(cls, positive: Any, unlabeled: Any) -> Self:
        """From two DataFrames, or two arrays of rows."""
        sets = {"positive": positive, "unlabeled": unlabeled}
        first, second = (named(name, pd.DataFrame(x[thinned(x)])) for name, x in sets.items())
        if odd := sorted(set(first) ^ set(second)):
            raise ValueError(f"positive and unlabeled must have the same columns, but only one has {odd}")
        table = pd.concat([first, second], ignore_index=True).infer_objects()
        marked = [name for x in sets.values() for name in getattr(x, "attrs", {}).get(MARKED_TEXTS, ())]
        if absent := [name for name in marked if name not in table]:
            raise ValueError(f"attrs[{MARKED_TEXTS!r}] must be a list of the table's columns, but it has {absent}")
        texts = ("text",) if list(table) == ["text"] else tuple(marked)
        return cls(table, len(first), thinned(unlabeled).step, texts, getattr(positive, "attrs", {}).get(WITHHELD, {}))

    def kind(self, name: str) -> str:
        """One of `KINDS`, or else the reason to leave the column out."""
        if name in self.withheld:
            return self.withheld[name]
        cells = self.table[name].dropna()
        if _is_opaque(cells):
            return "lists, structs or binary"
        distinct = cells.nunique()
        if distinct == 0 or (distinct == 1 and not str(cells.iloc[0]).strip()):
            return "empty"
        if name in self.marked_texts:
            return "text"
        held = types.infer_dtype(cells)
        if types.is_datetime64_any_dtype(cells) or held in ("date", "datetime"):
            return "date"
        named_so = bool(IDENTIFIER_NAME.search(name)) and distinct > len(cells) / 2
        if types.is_numeric_dtype(cells) or held in ("decimal", "mixed-integer-float", "boolean"):
            values = cells.to_numpy(np.float64)
            if (values != values.round()).any():
                return "number"
            counts_rows = distinct == len(cells) and np.ptp(values) < 2 * self.stride * distinct
            return "an identifier, by its name" if named_so else "it counts the rows" if counts_rows else "number"
        if named_so:
            return "an identifier, by its name"
        words = mean_words(labels(cells))
        if words >= _SENTENCE_WORDS and distinct > min(len(cells) / 5, _TEXT_VALUES):
            return "text"
        return (
            "single words that hardly repeat" if distinct > _HARDLY_REPEATS * len(cells) and words < 2 else "category"
        )


def column_kinds(source: Source) -> tuple[Sample, dict[str, str]]:
    """A sample of the source's table, and `Sample.kind` of each column."""
    sample = Sample.of(source.positive, source.unlabeled)
    return sample, {name: sample.kind(name) for name in sample.table}


def named(name: str, table: pd.DataFrame) -> pd.DataFrame:
    names = pd.Index([str(column).strip() for column in table.columns])
    if names.has_duplicates:
        raise ValueError(f"{name} has more than one column named {names[names.duplicated()][0]!r}")
    return table.set_axis(names, axis=1)


def _is_opaque(cells: pd.Series) -> bool:
    return len(cells) > 0 and (types.is_list_like(cells.iloc[0]) or isinstance(cells.iloc[0], bytes))
