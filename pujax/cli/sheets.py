"""The sheet of rows to check: written with a column to fill in, and read back once it has been."""

import hashlib
from pathlib import Path

import numpy as np
import pandas as pd

from pujax.cli.cells import opened
from pujax.cli.options import Source
from pujax.cli.reading import TEXT
from pujax.cli.writing import with_columns

CHECKED, _KEY = "checked", "row_key"


def to_check(rows: pd.DataFrame, keyed: pd.DataFrame, top: int) -> pd.DataFrame:
    """The sheet for these rows, of which the first `top` were chosen by rank and the rest at random.

    `keyed` is the table without its label. A row's key is made from those cells, so the sheet still fits the table
    after that has been sorted, added to or marked.
    """
    chosen = np.where(np.arange(len(rows)) < top, "top", "random")
    rows = with_columns(rows, **{CHECKED: "", "chosen": chosen, _KEY: _keys(keyed.loc[rows.index])})
    return rows[[CHECKED, *rows.columns.drop(CHECKED)]]


def outcomes(path: Path, keyed: pd.DataFrame) -> pd.Series:
    """1 or 0 for the table's rows that the sheet has an answer for, by the table's index."""
    file, cells = opened(Source(path), [CHECKED, "row", _KEY])
    sheet = file.whole()
    answers = cells.outcomes(sheet[CHECKED]).dropna()
    keys = sheet[_KEY][answers.index].astype(TEXT).str.strip()
    places = pd.to_numeric(sheet["row"][answers.index].astype(TEXT), errors="coerce").fillna(0).astype(int) - 1
    if (moved := keys != _keys(keyed.reindex(places))).any():
        everywhere = pd.Series(keyed.index, _keys(keyed))
        # Copies share a key, and take their answers in turn.
        free = everywhere[~everywhere.isin(places[~moved])]
        found = free.set_axis(_numbered(free.index.to_series())).reindex(_numbered(keys[moved]))
        if found.isna().any():
            lost = keys[moved].index[found.isna()]
            raise ValueError(
                f"{len(lost)} checked rows of {path} are not in the table as they were, the first in its row "
                f"{lost[0] + 1}; use the table that the sheet was made from, or put the answers in a column of this one"
            )
        places[moved] = found.to_numpy(int)
    return answers.set_axis(places)


def _keys(table: pd.DataFrame) -> list[str]:
    """Each starts with a letter, so that no spreadsheet takes it for a number."""
    cells = table[sorted(table)].astype(object).where(table[sorted(table)].notna(), "")
    texts = ("\x1f".join(str(cell).strip() for cell in row) for row in cells.itertuples(index=False))
    return ["k" + hashlib.blake2s(text.encode(errors="replace"), digest_size=6).hexdigest() for text in texts]


def _numbered(keys: pd.Series) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays([keys.to_numpy(), keys.groupby(keys.to_numpy()).cumcount().to_numpy()])
