"""A progress bar on standard error, shown only on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(total: int, wanted: bool) -> Iterator[Callable[[int, str], None]]:
    """Gives `advance(runs, learner)`."""
    if not (wanted and total and sys.stderr and sys.stderr.isatty()):
        yield lambda runs, learner: None
        return
    from rich.console import Console
    from rich.progress import (
        BarColumn,
        MofNCompleteColumn,
        Progress,
        SpinnerColumn,
        TextColumn,
        TimeElapsedColumn,
    )

    columns = SpinnerColumn(), BarColumn(), MofNCompleteColumn(), "runs", TimeElapsedColumn()
    label = TextColumn("{task.description}", markup=False)
    console = Console(stderr=True)
    with Progress(*columns, label, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("starting", total=total)
        yield lambda runs, learner: bar.update(task, advance=runs, description=learner)
