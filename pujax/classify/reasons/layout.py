"""The columns of the user's rows, and which of them each encoded feature comes from."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from pujax.classify.model import Model
from pujax.features import (
    ColumnEncoder,
    DenseColumnsEncoder,
    Encoder,
    SparseEncoder,
    SparseTableEncoder,
    TableEncoder,
    TokenEncoder,
)
from pujax.features.categories import labels
from pujax.features.inputs import as_sparse, check_shape, dense_rows
from pujax.features.kinds import named
from pujax.features.ramps import RampEncoder
from pujax.features.screening import ScreenedEncoder
from pujax.features.tables import number_values
from pujax.features.text import strings

_PATCHES = 7  # along each side of an image: a pixel alone says little, and each patch costs a pass through the net

Wanted = TypeVar("Wanted")


@dataclass(frozen=True)
class Layout:
    """The rows that a model reads: a table if it has `kinds`, and otherwise a dense or a sparse array."""

    model: Model

    def encoders(self, wanted: type[Wanted]) -> list[Wanted]:
        """Of this class, among the model's and those inside them."""
        return [one for member in self.model.members for one in _within(member.encoder) if isinstance(one, wanted)]

    @functools.cached_property
    def kinds(self) -> dict[str, str]:
        return {"text": "text"} if self.encoders(TokenEncoder) else dict(sorted(self.model.columns.items()))

    @functools.cached_property
    def levels(self) -> dict[str, tuple[str, ...]]:
        """Of each category, the commonest first. Those that only a user's own encoder reads are taken to be blank."""
        known = {name: found.levels for table in self.encoders(TableEncoder) for name, found in table.categories}
        return {name: known.get(name, ("",)) for name, kind in self.kinds.items() if kind == "category"}

    @functools.cached_property
    def is_sparse(self) -> bool:
        return bool(self.encoders(SparseEncoder) or self.encoders(DenseColumnsEncoder))

    @functools.cached_property
    def row_shape(self) -> tuple[int, ...]:
        for one in self.encoders(Encoder):
            if isinstance(one, SparseEncoder | DenseColumnsEncoder):
                return (one.width,)
            if shape := getattr(one, "row_shape", ()):
                return tuple(shape)
        raise ValueError("the model cannot be explained: none of its encoders has `used` columns or a `row_shape`")

    @property
    def is_image(self) -> bool:
        return not self.kinds and len(self.row_shape) > 1

    @functools.cached_property
    def names(self) -> pd.Index:
        """What the parts belong to: columns, or an image's patches."""
        if self.kinds:
            return pd.Index(list(self.kinds))
        if not self.is_image:
            return pd.RangeIndex(self.row_shape[0])
        down, across = ([f"{run[0]}:{run[-1] + 1}" for run in _runs(size)] for size in self.row_shape[:2])
        return pd.Index([f"[{rows}, {columns}]" for rows in down for columns in across])

    @functools.cached_property
    def name_of_value(self) -> np.ndarray:
        """For each value in a row of an array, the number of its name."""
        if not self.is_image:
            return np.arange(self.row_shape[0])
        down, across = (
            np.repeat(np.arange(len(runs)), list(map(len, runs))) for runs in map(_runs, self.row_shape[:2])
        )
        return np.repeat(np.add.outer(down * (across[-1] + 1), across), math.prod(self.row_shape[2:]))

    def plain(self, name: str, rows: Any) -> Any:
        """A result of `as_rows` with only the columns that are read, and each kind of column in one dtype."""
        if self.kinds:
            table = self._table(name, rows)
            return pd.DataFrame(
                {column: _plain_cells(name, table, column, kind) for column, kind in self.kinds.items()}
            )
        check_shape(name, rows, self.row_shape)
        return as_sparse(name, rows) if self.is_sparse else dense_rows(name, rows, self.row_shape, allow_missing=True)

    def places(self, rows: Any) -> np.ndarray:
        """Where each of `names` is among the columns of the user's rows."""
        return self._table("x", rows).columns.get_indexer(self.names) if self.kinds else np.arange(len(self.names))

    def owners(self, encoder: Encoder) -> np.ndarray | None:
        """For each feature that the encoder makes, the number of its name. None if features may mix columns."""
        match encoder:
            case ScreenedEncoder() if (inner := self.owners(encoder.inner)) is not None:
                return inner[encoder.kept]
            case TableEncoder():
                levels = [name for name, found in encoder.categories for _ in found.levels]
                return self.names.get_indexer([*encoder.numbers, *encoder.flagged, *levels])
            case SparseTableEncoder(others=others, texts=texts):
                terms = np.repeat(self.names.get_indexer(sorted(texts)), [len(texts[c].terms) for c in sorted(texts)])
                return np.append(np.asarray(self.owners(others)), terms)
            case RampEncoder():
                return self.names.get_indexer(encoder.columns_of_terms)
            case SparseEncoder() | DenseColumnsEncoder():
                return np.arange(encoder.width) if encoder.kept is None else encoder.kept
            case ColumnEncoder():
                return self.name_of_value
        return None

    def read_by(self, encoder: Encoder) -> np.ndarray:
        """The numbers of the names that the encoder reads."""
        if (owners := self.owners(encoder)) is not None:
            return np.unique(owners)
        return np.sort(self.names.get_indexer(list(encoder.used))) if encoder.used else np.arange(len(self.names))

    def _table(self, name: str, rows: Any) -> pd.DataFrame:
        if tables := self.encoders(TableEncoder):
            return max(tables, key=lambda table: len(table.columns)).checked(name, rows, list(self.kinds))
        table = named(name, rows) if isinstance(rows, pd.DataFrame) else pd.DataFrame()
        if self.encoders(TokenEncoder) and table.shape[1] == 1:
            return table.set_axis(["text"], axis=1)
        if missing := [column for column in self.kinds if column not in table]:
            raise ValueError(f"{name} lacks the columns {missing}, which the model was fitted on")
        return table


def as_dates(seconds: np.ndarray) -> np.ndarray:
    return (seconds * 1e6).astype("datetime64[us]")


def _plain_cells(name: str, table: pd.DataFrame, column: str, kind: str) -> Any:
    if kind == "number":
        return number_values(name, table, (column,), ())[:, 0]
    if kind == "date":
        return as_dates(number_values(name, table, (column,), (column,))[:, 0])
    return labels(table[column]).array if kind == "category" else pd.array(strings(table[column]), "string")


def _runs(size: int) -> list[np.ndarray]:
    return np.array_split(np.arange(size), min(size, _PATCHES))


def _within(encoder: Encoder) -> Iterator[Encoder]:
    yield encoder
    for field in vars(encoder).values():
        if isinstance(field, Encoder):
            yield from _within(field)
