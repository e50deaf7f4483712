"""Reading CSV, TSV, Parquet and xlsx files. Text formats give their cells as text, exactly as typed."""

import csv
import itertools
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from python_calamine import CalamineError, CalamineWorkbook

MAX_BYTES = 2**31  # of a table that is read whole, unpacked
_HEAD_ROWS = 50  # in which the header must be
_DELIMITERS = "\t;,|"
TEXT = pd.StringDtype("pyarrow")


class TableFile:
    """The header is the widest of the first rows that holds every `wanted` name, which also settles the delimiter."""

    def __init__(
        self, path: Path, wanted: Sequence[str], encoding: str = "utf-8-sig", sheet: str | None = None
    ) -> None:
        self.path, self._wanted, self._encoding, self._sheet = path, [name.strip() for name in wanted], encoding, sheet
        self.delimiter: str | None = None
        self._kind = path.suffix.lower()

    def whole(self) -> pd.DataFrame:
        if self._kind == ".parquet":
            footer = pyarrow.parquet.read_metadata(self.path)
            self._check_size(sum(footer.row_group(i).total_byte_size for i in range(footer.num_row_groups)))
        self._check_size(self.path.stat().st_size)
        return pd.concat(self.chunks(), ignore_index=True)

    def chunks(self) -> Iterator[pd.DataFrame]:
        """The rows that are not blank, indexed from 0 throughout."""
        read = {".parquet": self._parquet, ".xlsx": self._workbook}.get(self._kind, self._delimited)
        count = 0
        try:
            for chunk in read():
                if self._kind != ".parquet":
                    chunk = chunk[chunk.apply(lambda column: column.str.strip() != "").any(axis=1)]
                if len(chunk):
                    yield chunk.set_axis(range(count, count := count + len(chunk)))
        except UnicodeError:
            raise ValueError(
                f"{self.path} is not {self._encoding} text; give its --encoding, such as cp1252 or utf-16"
            ) from None
        except (pa.ArrowInvalid, csv.Error, CalamineError, zipfile.BadZipFile) as error:
            hint = "; if it is not UTF-8, give its --encoding" if "UTF8" in str(error) else ""
            raise ValueError(f"cannot read {self.path}: {error}{hint}") from None
        if not count:
            raise ValueError(f"{self.path} has no rows below its header")

    def _delimited(self) -> Iterator[pd.DataFrame]:
        def head(delimiter: str) -> Iterator[tuple[Any, list[str]]]:
            with self.path.open(encoding=self._encoding, newline="") as file:
                reader = csv.reader(iter(lambda: file.readline(2**20), ""), delimiter=delimiter, skipinitialspace=True)
                yield from (((delimiter, reader.line_num), row) for row in itertools.islice(reader, _HEAD_ROWS))

        csv.field_size_limit(2**26)
        (self.delimiter, lines), names = self._header(itertools.chain(*map(head, _DELIMITERS)))
        layout = pyarrow.csv.ReadOptions(
            skip_rows=lines, column_names=names, block_size=2**22, encoding=self._encoding.removesuffix("-sig")
        )
        syntax = pyarrow.csv.ParseOptions(
            delimiter=self.delimiter,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.strip(f" {self.delimiter}") else "skip",
        )
        as_text = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
        with pyarrow.csv.open_csv(self.path, layout, syntax, as_text) as batches:
            for batch in batches:
                yield batch.to_pandas(types_mapper={pa.string(): TEXT}.get)

    def _parquet(self) -> Iterator[pd.DataFrame]:
        with pyarrow.parquet.ParquetFile(self.path, pre_buffer=False) as file:
            _, names = self._header([(None, file.schema_arrow.names)])
            for batch in file.iter_batches(2**16):
                yield batch.rename_columns(names).to_pandas(ignore_metadata=True, integer_object_nulls=True)

    def _workbook(self) -> Iterator[pd.DataFrame]:
        with zipfile.ZipFile(self.path) as archive:
            self._check_size(sum(entry.file_size for entry in archive.infolist()))
        book = CalamineWorkbook.from_path(self.path)
        if self._sheet not in (None, *book.sheet_names):
            raise ValueError(f"{self.path} has no sheet {self._sheet!r}, only {book.sheet_names}")
        sheets = {
            name: book.get_sheet_by_name(name).to_python() for name in book.sheet_names if self._sheet in (None, name)
        }
        heads = [
            ((name, i), list(map(_text, row))) for name in sheets for i, row in enumerate(sheets[name][:_HEAD_ROWS])
        ]
        if len(fitting := {name for (name, _), row in heads if self._holds_wanted(row)}) > 1:
            raise ValueError(
                f"the sheets {sorted(fitting)} of {self.path} all have those columns; choose one with --sheet"
            )
        (name, line), names = self._header(heads)
        yield pd.DataFrame([list(map(_text, row)) for row in sheets[name][line + 1 :]], columns=names, dtype=TEXT)

    def _holds_wanted(self, row: list[str]) -> bool:
        return set(self._wanted) <= set(self._names(row))

    def _names(self, row: list[str]) -> list[str]:
        """Cells as column names. One that differs from a wanted name only in its letter case takes that name."""
        names = [cell.strip() for cell in row]
        absent = {name.casefold(): name for name in self._wanted if name not in names}
        return [absent.get(name.casefold(), name) for name in names]

    def _header(self, rows: Iterable[tuple[Any, list[str]]]) -> tuple[Any, list[str]]:
        def merit(item: tuple[Any, list[str]]) -> tuple[int, int]:
            cells = set(self._names(item[1])) - {""}
            return len(cells.intersection(self._wanted)), len(cells)

        place, row = max(rows, key=merit, default=(None, []))
        names = [name or f"Unnamed: {i}" for i, name in enumerate(self._names(row))]
        if missing := [name for name in self._wanted if name not in names]:
            found = f"its columns seem to be {', '.join(names)[:200]}" if names else "it is empty"
            raise ValueError(f"{self.path} has no column named {', '.join(map(repr, missing))}; {found}")
        if len(set(names)) < len(names):
            raise ValueError(f"{self.path} has more than one column named {max(names, key=names.count)!r}")
        return place, names

    def _check_size(self, size: int) -> None:
        if size > MAX_BYTES:
            raise ValueError(f"{self.path} holds {size / 2**30:.1f} GiB, and the limit is {MAX_BYTES / 2**30:.0f} GiB")


def _text(cell: Any) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53 else cell)
