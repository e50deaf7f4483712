"""From cells as typed to numbers, dates and labels. What could be read two ways is refused, and never guessed."""

import dataclasses
from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa

from pujax import checks
from pujax.cli.options import Source
from pujax.cli.reading import TEXT, TableFile

_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "–", "—", ".")
_YES, _NO = r"\+?1([.,]0+)?|y|yes|t|true", r"(0|-1)([.,]0+)?|n|no|f|false"
_NUMBER = {
    ".": r"[-+]?(([1-9]\d{0,2}(,\d{3})+|\d+)(\.\d*)?|\.\d+)([eE][-+]?\d+)?%?",
    ",": r"[-+]?(([1-9]\d{0,2}(\.\d{3})+|\d+)(,\d*)?|,\d+)([eE][-+]?\d+)?%?",
}
_ORNAMENT = "[ \u00a0\u202f'’]"  # between thousands
_TIME = r"([ T,]+\d{1,2}:\d\d.{0,22})?"
_YEAR_FIRST = r"\d{4}[-/.]\d\d?[-/.]\d\d?" + _TIME
_YEAR_LAST = r"(\d\d?)[-/.](\d\d?)[-/.](?:\d\d){1,2}"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = rf"{_YEAR_FIRST}|({_YEAR_LAST}|\d\d?[- ]{_MONTH}[- ,]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}){_TIME}"


@dataclasses.dataclass
class Cells:
    """How one file writes its cells. What the user did not say is settled by the first cells that show it."""

    file: TableFile
    decimal: str | None
    day_first: bool | None
    missing: Collection[str]
    _marks: dict[str, str] = dataclasses.field(default_factory=dict)

    def typed(self, table: pd.DataFrame, numbers: Collection[str], dates: Collection[str]) -> pd.DataFrame:
        """The table with those columns converted."""
        texts = [name for name in numbers if _is_text(table[name])]
        unsettled = [name for name in texts if name not in self._marks]
        self._settle_marks({name: self._plain_numbers(table[name].head(1000)) for name in unsettled})
        converted = {name: values for name in texts if (values := self._clean_numbers(table[name])) is not None}
        plain = {name: self._plain_numbers(table[name]) for name in texts if name not in converted}
        self._settle_marks(plain)
        converted |= {name: self._numbers(table[name], cells) for name, cells in plain.items()}
        converted |= {name: self._dates(table[name]) for name in dates if _is_text(table[name])}
        return pd.DataFrame({name: converted.get(name, column) for name, column in table.items()})

    def kinds(self, table: pd.DataFrame) -> tuple[list[str], list[str]]:
        """The columns of text that hold numbers, and those that hold dates, but for stray cells."""
        numbers, dates = [], []
        for name in table:
            sample = table[name].iloc[:: 1 + len(table) // 20_000]
            if _is_text(sample) and len(cells := self._present(sample)):
                numeric = self._plain_numbers(sample).str.fullmatch("|".join(_NUMBER.values())).mean()
                # Many different numbers among words would be lost as categories, so the user must hear of the words.
                if numeric >= 0.9 or (numeric >= 0.5 and cells.nunique() > 50):
                    numbers.append(name)
                elif cells.str.fullmatch(_DATE).mean() >= 0.9:
                    dates.append(name)
        return numbers, dates

    def labels(self, column: pd.Series, positive: str | None) -> np.ndarray:
        """True for each labelled positive."""
        cells = self._present(column).str.lower().str.replace("−", "-")
        if positive is None:
            yes = cells.str.fullmatch(_YES)
            _refuse(
                column, ~(yes | cells.str.fullmatch(_NO)), "is not 1/0, yes/no or true/false; name the --positive value"
            )
        else:
            yes = cells.str.removesuffix(".0") == positive.strip().lower().removesuffix(".0")
        if not yes.any():
            raise ValueError(f"no row of {column.name!r} is labelled positive; it holds {cells.unique()[:8].tolist()}")
        return yes.reindex(column.index, fill_value=False).to_numpy(bool)

    def _present(self, column: pd.Series) -> pd.Series:
        cells = column.astype(TEXT).fillna("").str.strip()
        return cells[~cells.str.lower().isin([*_MISSING, *(token.lower() for token in self.missing)])]

    def _settle_marks(self, plain: dict[str, pd.Series]) -> None:
        for name in plain.keys() - self._marks:
            fits = {mark: plain[name].str.fullmatch(pattern).sum() for mark, pattern in _NUMBER.items()}
            if fits["."] != fits[","]:
                self._marks[name] = max(fits, key=fits.__getitem__)

    def _clean_numbers(self, column: pd.Series) -> pd.Series | None:
        """The column in one quick cast, if every cell is a bare number that can be read only one way."""
        mark, cells = self.decimal or self._marks.get(str(column.name)), column.astype(TEXT)
        if self.missing or (mark != "." and cells.str.contains(".", regex=False).any()):
            return None
        try:
            values = pa.array(cells).cast(pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            return None
        return pd.Series(values, column.index) if np.isfinite(values).all() else None

    def _plain_numbers(self, column: pd.Series) -> pd.Series:
        cells = self._present(column)
        if not cells.str.contains(r"[^-+\d.,eE]|-$").any():
            return cells
        cells = cells.str.replace(r"\s*[$€£¥]\s*", "", regex=True).str.replace(f"{_ORNAMENT}+%", "%", regex=True)
        cells = cells.str.replace("−", "-").str.replace(r"^\((.*)\)$|^(.+)-$", r"-\1\2", regex=True)
        return cells.str.replace(rf"{_ORNAMENT}(\d{{3}})\b", r"\1", regex=True)

    def _numbers(self, column: pd.Series, cells: pd.Series) -> pd.Series:
        shown = set(self._marks.values())
        mark = self.decimal or self._marks.get(str(column.name)) or (shown.pop() if len(shown) == 1 else None)
        if mark is None:
            # A file with semicolons may well group its thousands with points.
            doubtful = cells.str.fullmatch(_NUMBER[","]) & cells.str.contains(
                "[.,]" if self.file.delimiter == ";" else ","
            )
            _refuse(column, doubtful, "could have decimals or thousands; give the --decimal mark")
            mark = "."
        advice = "is not a number; mend it, or use --missing, --category or --ignore"
        _refuse(column, ~cells.str.fullmatch(_NUMBER[mark]), advice)
        digits = cells.str.replace("," if mark == "." else ".", "", regex=False).str.replace(",", ".", regex=False)
        values = digits.str.strip("+%").astype("float64[pyarrow]").astype(float)
        return (values / np.where(cells.str.endswith("%"), 100, 1)).reindex(column.index)

    def _dates(self, column: pd.Series) -> pd.Series:
        cells = self._present(column)
        _refuse(column, ~cells.str.fullmatch(_DATE), "is not a date; mend it, or use --missing or --ignore")
        year_last, parts = cells.str.match(_YEAR_LAST), []
        if year_last.any() and self.day_first is None:
            first, second = cells[year_last].str.extract(_YEAR_LAST).astype(int).T.to_numpy()
            if (first.max() > 12) == (second.max() > 12):
                _refuse(column, year_last, "could have its day or its month first; give --day-first or --month-first")
            self.day_first = bool(first.max() > 12)
        iso = cells.str.fullmatch(r"\d{4}-\d\d-\d\d([ T][\d:.]+(Z|[-+][\d:]+)?)?")
        for rows, style, day_first in (
            (iso, "ISO8601", False),
            (year_last, "mixed", self.day_first),
            (~iso & ~year_last, "mixed", False),
        ):
            parts.append(pd.to_datetime(cells[rows], format=style, dayfirst=bool(day_first), utc=True, errors="coerce"))
        dates = pd.concat([part.dt.tz_localize(None).dt.as_unit("us") for part in parts]).reindex(cells.index)
        _refuse(column, dates.isna(), "is not a date that exists")
        return dates.reindex(column.index)


def opened(source: Source, wanted: list[str]) -> tuple[TableFile, Cells]:
    if source.decimal is not None:
        checks.choice("--decimal", source.decimal, _NUMBER)
    file = TableFile(source.path, wanted, source.encoding, source.sheet)
    return file, Cells(file, source.decimal, source.day_first, source.missing or ())


def _is_text(column: pd.Series) -> bool:
    return bool(pd.api.types.infer_dtype(column) == "string")


def _refuse(column: pd.Series, bad: pd.Series, reason: str) -> None:
    if bad.any():
        row = bad.idxmax()
        raise ValueError(f"column {column.name!r}, data row {row + 1}: {str(column[row])[:60]!r} {reason}")
