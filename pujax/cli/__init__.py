"""The `pujax` command. Each command imports what it needs when it runs, so that `--help` is quick."""

from typing import Annotated

import typer
from typer import Option

from pujax.cli import cache
from pujax.cli.classify_commands import fit, predict, rank
from pujax.cli.hawkes import hawkes
from pujax.cli.intensity import intensity
from pujax.cli.options import Key, plain_errors

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def main() -> None:
    """Learn from data in which only the positives were recorded."""
    cache.enable()


@app.command()
@plain_errors
def demo(seeds: Annotated[int, Option(min=1, help="Independent runs to train.")] = 2, key: Key = 0) -> None:
    """Tell even digits from odd with most labels hidden. Needs no network."""
    from pujax.cli.demo import run

    run(seeds, key)


for command in fit, rank, predict, intensity, hawkes:
    app.command()(command)
