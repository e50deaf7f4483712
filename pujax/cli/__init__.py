"""The `pujax` command. Each command imports what it needs when it runs, so that `--help` is quick."""

from typing import Annotated

import typer

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def main() -> None:
    """Learn from data in which only the positives were recorded."""


@app.command()
def demo(
    seeds: Annotated[int, typer.Option(min=1, help="Independent runs to train.")] = 4,
    key: Annotated[int, typer.Option(min=0, help="Fixes the hidden labels and the runs.")] = 0,
) -> None:
    """Tell even digits from odd with most labels hidden. Needs no network."""
    from pujax.cli.demo import run

    run(seeds, key)
