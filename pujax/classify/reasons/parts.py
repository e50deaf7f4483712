"""What each way of attributing gives back."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse


class Parts(NamedTuple):
    """`constant` plus a row of `by_column` is that row's score."""

    constant: float
    by_column: Any  # sparse if the rows are
    by_word: tuple[pd.DataFrame, ...] = ()  # from `word_table`

    def plus(self, other: "Parts") -> "Parts":
        return Parts(self.constant + other.constant, self.by_column + other.by_column, self.by_word + other.by_word)

    @property
    def words(self) -> pd.DataFrame:
        """Each row's words once, largest part first."""
        table = pd.concat(self.by_word or [word_table(np.zeros(0, int), "", np.zeros(0, str), np.zeros(0))])
        table = table.groupby(["row", "column", "word"], as_index=False)["part"].sum()
        return table.sort_values(["row", "part"], ascending=[True, False], ignore_index=True)


def word_table(rows: np.ndarray, column: str, words: Any, parts: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"row": rows, "column": column, "word": words, "part": parts})


def summed_by(owners: np.ndarray, parts: Any, width: int) -> scipy.sparse.csr_array:
    """Add up the columns of `parts` that have one owner."""
    membership = scipy.sparse.csr_array((np.ones(len(owners)), (np.arange(len(owners)), owners)), (len(owners), width))
    return scipy.sparse.csr_array(parts) @ membership
