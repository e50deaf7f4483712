"""From cells as typed to numbers, dates and labels. What could be read two ways is refused, and never guessed."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from pujax.cli.options import Source
from pujax.cli.reading import TableFile
from pujax.cli.reading.columns import is_text, present, refuse
from pujax.cli.reading.dates import Dates
from pujax.cli.reading.numbers import NUMBER, Numbers

_YES, _NO = r"\+?1([.,]0+)?|y|yes|t|true", r"(0|-1)([.,]0+)?|n|no|f|false"
_ZERO, _MINUS_ONE = r"0([.,]0+)?", r"-1([.,]0+)?"
_SAMPLE_ROWS = 20_000  # that show what a column holds
_LONGEST_VALUE = 100  # characters of a number or a date; the rest of a long text need not be searched


class Cells:
    """The reader of one file's cells, which remembers from one chunk to the next how they are written."""

    def __init__(self, source: Source, delimiter: str | None) -> None:
        if source.decimal not in (None, *NUMBER):
            raise ValueError(f"--decimal must be one of {list(NUMBER)}, not {source.decimal!r}")
        self._missing = source.missing or ()
        self._numbers, self._dates = Numbers(source.decimal, self._missing, delimiter), Dates(source)

    def typed(
        self, table: pd.DataFrame, numbers: Collection[str], dates: Collection[str], options: str = "--missing"
    ) -> pd.DataFrame:
        """The table with those columns converted. `options` are the command's ways round a stray cell."""
        advice = f"mend it, or use {options}"
        converted = self._numbers.read(table[[name for name in dict.fromkeys(numbers) if is_text(table[name])]], advice)
        untyped = [name for name in dict.fromkeys(dates) if table[name].dtype.kind != "M"]
        converted |= self._dates.read(table[untyped], advice)
        zoned = [name for name in dates if isinstance(table[name].dtype, pd.DatetimeTZDtype)]
        converted |= {name: table[name].dt.tz_convert(None) for name in zoned}
        return pd.DataFrame({name: converted.get(name, column) for name, column in table.items()})

    def kinds(self, table: pd.DataFrame) -> tuple[list[str], list[str]]:
        """The columns of text that hold numbers, and those that hold dates, but for stray cells."""
        sample = table.iloc[:: 1 + len(table) // _SAMPLE_ROWS]
        texts = {name: column.str[:_LONGEST_VALUE] for name, column in sample.items() if is_text(column)}
        numbers = [name for name in texts if self._numbers.fill(texts[name])]
        return numbers, [name for name in texts if name not in numbers and self._dates.fill(texts[name])]

    def labels(
        self, column: pd.Series, positive: str | None, negative: str | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """True for each labelled positive, and for each known negative."""
        cells = self._answers(column)
        cleared = _equal(cells, negative)
        if negative is not None and not cleared.any():
            raise ValueError(f"no row of {column.name!r} is {negative!r}; it holds {cells.unique()[:8].tolist()}")
        if positive is None:
            yes = cells.str.fullmatch(_YES)
            unknown = ~(yes | cleared | cells.str.fullmatch(_NO))
            refuse(column, unknown, "is not 1/0, yes/no or true/false; name the --positive value")
        else:
            yes = _equal(cells, positive)
        others = cells[~yes & ~cleared]
        if negative is None and others.str.fullmatch(_ZERO).any() and others.str.fullmatch(_MINUS_ONE).any():
            raise ValueError(
                f"{column.name!r} holds both 0 and -1, so one may mark known negatives: "
                "say which with --negative 0 or --negative -1, or write all unlabelled rows alike"
            )
        if not yes.any() or (yes & cleared).any():
            fault = "is labelled positive" if not yes.any() else "can be both --positive and --negative"
            raise ValueError(f"no row of {column.name!r} {fault}; it holds {cells.unique()[:8].tolist()}")
        first, second = (each.reindex(column.index, fill_value=False).to_numpy(bool) for each in (yes, cleared))
        return first, second

    def outcomes(self, column: pd.Series) -> pd.Series:
        """1 or 0 for each row that was checked, and NaN for a blank."""
        cells = self._answers(column)
        yes = cells.str.fullmatch(_YES)
        refuse(column, ~(yes | cells.str.fullmatch(_NO)), "is not 1/0, yes/no or true/false; leave it blank if unknown")
        refuse(column, cells.str.fullmatch(_MINUS_ONE), "may mean no or not checked; write 0 or leave it blank")
        return yes.astype(float).reindex(column.index)

    def _answers(self, column: pd.Series) -> pd.Series:
        return present(column, self._missing).str.lower().str.replace("−", "-")


def _equal(cells: pd.Series, value: str | None) -> pd.Series:
    if value is None:
        return pd.Series(False, cells.index)
    return cells.str.removesuffix(".0") == value.strip().lower().replace("−", "-").removesuffix(".0")


def opened(source: Source, wanted: list[str]) -> tuple[TableFile, Cells]:
    file = TableFile(source, wanted)
    return file, Cells(source, file.delimiter)
