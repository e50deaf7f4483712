"""DataFrames: numbers, dates, categories and free text, with missing cells, matched by column name."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse

from pujax.features.arrays import ColumnScales
from pujax.features.base import Encoder, Source
from pujax.features.categories import TRUTHS, Categories
from pujax.features.kinds import column_kinds, named
from pujax.features.text import Tfidf

_MOST_DENSE_LEVELS = 512  # in all; past that the table is encoded sparse
_FEW_LEVELS = 64  # in one column; with more, a net can learn the labelled rows by their codes
_NEVER_YEARS = (1, 9999)


@dataclass(frozen=True)
class TableEncoder(Encoder):
    """A table with no free text, as dense rows. Numbers are scaled, and flagged where missing.

    Categories become indicators; one that was not seen at least twice in training sets none. Identifiers are left out.
    """

    kind = "columns"
    reads_tables = True
    scales: ColumnScales
    columns: tuple[str, ...]  # all that it was fitted on, in order
    numbers: tuple[str, ...]
    dates: tuple[str, ...]  # those of `numbers` that count seconds
    flagged: tuple[str, ...]  # those of `numbers` with missing cells
    categories: tuple[tuple[str, Categories], ...]

    @classmethod
    def fit(cls, source: Source) -> Self | None:
        whole, texts = source.once(TableEncoder.survey)
        return cls(**vars(whole)) if whole.used and whole.is_dense and not texts else None

    @classmethod
    def survey(cls, source: Source) -> tuple[Self, dict[str, pd.Series]]:
        """The encoder of every number and category, and a sample of each column of free text."""
        sample, kinds = source.once(column_kinds)
        table, first = sample.table, sample.n_positive
        numbers = tuple(name for name in table if kinds[name] in ("number", "date"))
        dates = tuple(name for name in table if kinds[name] == "date")
        values = number_values("the table", table, numbers, dates)
        coded = {name: column for name, column in table.items() if kinds[name] == "category"}
        fitted = {name: Categories.fit(column[:first], column[first:]) for name, column in coded.items()}
        encoder = cls(
            scales=ColumnScales.fit(values),
            columns=tuple(table),
            numbers=numbers,
            dates=dates,
            flagged=tuple(name for name, missing in zip(numbers, np.isnan(values).any(0), strict=True) if missing),
            categories=tuple((name, found) for name, found in fitted.items() if found.levels),
        )
        return encoder, {name: table[name] for name in table if kinds[name] == "text"}

    @property
    def is_dense(self) -> bool:
        return sum(len(found.levels) for _, found in self.categories) <= _MOST_DENSE_LEVELS

    @property
    def n_numbers(self) -> int:
        return len(self.numbers)

    @property
    def used(self) -> dict[str, str]:
        numbers = {name: "date" if name in self.dates else "number" for name in self.numbers}
        return numbers | {name: "category" for name, _ in self.categories}

    def encode(self, name: str, x: Any) -> tuple[np.ndarray, None]:
        dense, indicators = self.parts(name, self.checked(name, x, list(self.used)))
        return np.hstack([*dense, *(part.toarray() for part in indicators)], dtype=np.float32), None

    def check(self, name: str, x: Any) -> None:
        table = self.checked(name, x, list(self.used))
        for column, categories in self.categories:
            categories.check(name, table[column])

    def parts(self, name: str, table: pd.DataFrame) -> tuple[list[np.ndarray], list[scipy.sparse.csr_array]]:
        """The scaled numbers and their flags, and each category's indicators."""
        values = number_values(name, table, self.numbers, self.dates)
        flags = np.isnan(values[:, [self.numbers.index(column) for column in self.flagged]])
        return [self.scales(values), flags], [indicators(table[column]) for column, indicators in self.categories]

    def checked(self, name: str, x: Any, needed: list[str]) -> pd.DataFrame:
        if isinstance(x, np.ndarray) and x.shape[1:] == (len(self.columns),):
            x = pd.DataFrame(x, columns=list(self.columns))
        if not isinstance(x, pd.DataFrame):
            raise ValueError(f"{name} must be a table with the columns {needed}, as in training")
        table = named(name, x)
        if missing := [column for column in needed if column not in table]:
            raise ValueError(f"{name} lacks the columns {missing}, which the model was fitted on")
        return table


class NarrowTableEncoder(TableEncoder):
    """A table without its free text and its categories of many levels, which can drown the other columns."""

    @classmethod
    def fit(cls, source: Source) -> Self | None:
        whole, texts = source.once(TableEncoder.survey)
        few = tuple((name, found) for name, found in whole.categories if len(found.levels) <= _FEW_LEVELS)
        narrow = dataclasses.replace(whole, categories=few)
        while not narrow.is_dense:
            widest = max(narrow.categories, key=lambda category: len(category[1].levels))
            narrow = dataclasses.replace(whole, categories=tuple(c for c in narrow.categories if c is not widest))
        return cls(**vars(narrow)) if narrow.used and (texts or narrow.categories != whole.categories) else None


@dataclass(frozen=True)
class SparseTableEncoder(Encoder):
    """A whole table that has free text, or too many levels for dense rows. Text becomes TF-IDF."""

    kind = "sparse"
    reads_tables = True
    others: TableEncoder
    texts: dict[str, Tfidf]

    @classmethod
    def fit(cls, source: Source) -> Self | None:
        others, samples = source.once(TableEncoder.survey)
        texts = {name: tfidf for name, sample in samples.items() if (tfidf := Tfidf.fit(sample)).terms}
        return cls(others, texts) if texts or not others.is_dense or (samples and others.used) else None

    @property
    def used(self) -> dict[str, str]:
        return self.others.used | dict.fromkeys(self.texts, "text")

    def check(self, name: str, x: Any) -> None:
        self.others.check(name, self.others.checked(name, x, list(self.used)))

    def encode(self, name: str, x: Any) -> tuple[scipy.sparse.csr_array, None]:
        table = self.others.checked(name, x, list(self.used))
        dense, indicators = self.others.parts(name, table)
        weight = max(len(self.others.used), 1) ** -0.5  # so that together they get about the norm of one text
        parts = [weight * scipy.sparse.csr_array(part, dtype=np.float32) for part in (*dense, *indicators)]
        parts += [self.texts[column](table[column]) for column in sorted(self.texts)]
        return scipy.sparse.hstack(parts, "csr", np.float32), None


def number_values(name: str, table: pd.DataFrame, numbers: tuple[str, ...], dates: tuple[str, ...]) -> np.ndarray:
    """The columns `numbers` as floats. Those that are also `dates` count seconds."""
    values = np.empty((len(table), len(numbers)), order="F")
    for i, column in enumerate(numbers):
        try:
            values[:, i] = _seconds(table[column]) if column in dates else _floats(table[column])
        except (TypeError, ValueError) as error:
            held = "dates" if column in dates else "numbers"
            raise ValueError(f"column {column!r} of {name} must hold {held}, as in training: {error}") from None
        if np.isinf(values[:, i]).any():
            raise ValueError(f"column {column!r} of {name} has infinite values")
    return values


def _floats(column: pd.Series) -> np.ndarray:
    if pd.api.types.infer_dtype(column) == "string":
        column = column.str.lower().replace(TRUTHS)
    return pd.to_numeric(column).to_numpy(np.float64, na_value=np.nan)


def _seconds(column: pd.Series) -> np.ndarray:
    """Since 1970. Databases write "never" as the last or the first day that they can hold, so those are missing."""
    dates = pd.to_datetime(column, utc=True, format="ISO8601").dt.tz_localize(None)
    seconds = (dates.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    return np.where(dates.dt.year.isin(_NEVER_YEARS), np.nan, seconds)
