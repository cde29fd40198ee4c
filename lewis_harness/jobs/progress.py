"""A progress line on standard error, shown only on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lewis_agents.runtime.compiler import on_compile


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

    columns = SpinnerColumn(), BarColumn(20), MofNCompleteColumn(), "runs", TimeElapsedColumn()
    label = TextColumn("{task.fields[compiling]}{task.description}", markup=False)
    bar = Progress(
        *columns, label, console=Console(stderr=True), transient=True, redirect_stdout=False
    )
    task = bar.add_task("", total=total, compiling="")

    def compiling(name: str | None) -> None:
        text = "" if name is None else f"compiling {name} "
        bar.update(task, compiling=text, description="", refresh=True)

    with bar, on_compile(compiling):
        yield lambda runs, learner: bar.update(task, advance=runs, description=learner)
