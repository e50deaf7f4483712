"""Progress bars, drawn only on a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from pujax.driver import Progress


@contextmanager
def training_bar(title: str) -> Iterator[Callable[[Progress], None]]:
    """A callback for `fit(progress=...)` that moves a bar on standard error."""
    console = Console(stderr=True)
    columns = bars.TextColumn("{task.description}"), bars.BarColumn(), bars.TimeElapsedColumn()
    with bars.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(f"{title}: compiling", total=None)

        def show(now: Progress) -> None:
            text = f"{title}: epoch {now.epoch}, {now.runs_left} still training"
            bar.update(task, description=text, completed=now.epoch, total=now.epochs)

        yield show
