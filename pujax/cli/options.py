"""What the commands share: options, and the way they report and fail."""

import functools
import inspect
import json
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from pujax.cli import cache

Summary = tuple[dict[str, Any], list[str]]  # as facts, and as lines to read
_NOT_CSV = (".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".tsv", ".gz", ".bz2", ".xz", ".zip")
_AS_OPTIONS = {
    "sampling='case-control'": "--case-control",
    "with folds=4": "with --folds 4",
}  # what the library's errors advise
_FILE = "Reading the table"
Table = Annotated[Path, typer.Argument(help="A CSV, TSV, Parquet or spreadsheet file.", show_default=False)]
Encoding = Annotated[str, typer.Option(help="Of a text file, such as cp1252 or utf-16.", rich_help_panel=_FILE)]
Sheet = Annotated[str | None, typer.Option(help="Of a workbook, if several would fit.", rich_help_panel=_FILE)]
Decimal = Annotated[str | None, typer.Option(help="'.' or ',', if the numbers do not show it.", rich_help_panel=_FILE)]
DayFirst = Annotated[
    bool | None, typer.Option("--day-first/--month-first", help="If the dates do not show it.", rich_help_panel=_FILE)
]
Missing = Annotated[
    list[str] | None, typer.Option(help="Another word for an empty cell. Repeatable.", rich_help_panel=_FILE)
]
Header = Annotated[
    bool | None,
    typer.Option("--header/--no-header", help="With none, columns are numbered from 1.", rich_help_panel=_FILE),
]
YearFirst = Annotated[
    bool, typer.Option("--year-first", help="Dates like 24-01-05 start with the year.", rich_help_panel=_FILE)
]
LastYear = Annotated[
    int | None, typer.Option(min=100, max=9999, help="The last that a two-digit year can mean.", rich_help_panel=_FILE)
]
Json = Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")]
Key = Annotated[int, typer.Option(min=0, max=2**31 - 1, help="Fixes the random draws.")]


class Source(NamedTuple):
    """A table's file, and what the user said about reading it."""

    path: Table
    encoding: Encoding = "utf-8-sig"
    sheet: Sheet = None
    decimal: Decimal = None
    day_first: DayFirst = None
    missing: Missing = None
    header: Header = None
    year_first: YearFirst = False
    last_year: LastYear = None


def spreading(name: str, bundle: type) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command the fields of its parameter `name`, a NamedTuple, so that all commands offer them alike."""
    fields = inspect.signature(bundle).parameters

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def run(**options: Any) -> None:
            own = bundle(*(options.pop("table" if field == "path" else field) for field in fields))
            command(**{name: own}, **options)

        spread = [each.replace(name="table") if each.name == "path" else each for each in fields.values()]
        parameters = [
            new.replace(kind=inspect.Parameter.KEYWORD_ONLY)
            for each in inspect.signature(command).parameters.values()
            for new in (spread if each.name == name else [each])
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


reads_table = spreading("source", Source)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    if not cache.emptied_after(str(message)):
        typer.echo(f"Warning: {message}", err=True)


def plain_errors(command: Callable[..., None]) -> Callable[..., None]:
    """Errors and warnings as one line each, with no traceback."""

    @functools.wraps(command)
    def run(*args: Any, **kwargs: Any) -> None:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            try:
                command(*args, **kwargs)
            except (ValueError, OSError, LookupError, ImportError, FloatingPointError, MemoryError) as error:
                message = " ".join(str(error).split()) or type(error).__name__
                for in_python, option in _AS_OPTIONS.items():
                    message = message.replace(in_python, option)
                typer.echo(f"Error: {message}", err=True)
                raise typer.Exit(1) from None

    return run


def check_outputs(inputs: list[Path | None], outputs: list[Path | None], table: Path | None = None) -> None:
    """Before any work: inputs exist, and no output is an input or another output. `table` is to be a CSV."""
    taken = [path for path in inputs if path]
    for path in taken:
        if not path.is_file():
            raise FileNotFoundError(f"there is no file {path}")
    for path in filter(None, outputs):
        if any(
            path.resolve() == other.resolve() or (path.exists() and other.exists() and path.samefile(other))
            for other in taken
        ):
            raise ValueError(f"writing {path} would overwrite an input or another output; choose another name")
        if not path.resolve().parent.is_dir() or (path.exists() and not path.is_file()):
            raise ValueError(f"cannot write {path}: it must be an ordinary file, in a folder that exists")
        taken.append(path)
    if table and table.suffix.lower() in _NOT_CSV:
        raise ValueError(f"the output is CSV, so it cannot be named {table.name}")


def check_plot(path: Path | None) -> None:
    """Before any work: the picture can be drawn, in the format that its name asks for."""
    if path:
        from pujax import checks

        formats = checks.extra("matplotlib.backend_bases", "plots").FigureCanvasBase.get_supported_filetypes()
        if path.suffix and path.suffix[1:].lower() not in formats:
            raise ValueError(f"a picture cannot be named {path.name}; end its name in .png, .pdf, .svg or .jpg")


def report(facts: dict[str, Any], lines: list[str], as_json: bool) -> None:
    typer.echo(json.dumps(facts) if as_json else "\n".join(lines))
