"""What the commands print. Results go to standard output, and all else to standard error."""

import json
import shutil
import sys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, TextIO

from lewis_harness.reports.formats import Table


def say(text: str, file: TextIO | None = None) -> None:
    """On a terminal, lines are broken between words, and keep their indent."""
    file = file or sys.stdout
    lines = text.split("\n")
    if file.isatty():
        lines = [_wrapped(line, shutil.get_terminal_size().columns) for line in lines]
    print("\n".join(lines), file=file, flush=True)


def remark(text: str) -> None:
    say(text, sys.stderr)


def show(table: Table) -> None:
    """A table too wide for the terminal is continued below."""
    say(table.text(shutil.get_terminal_size().columns) if sys.stdout.isatty() else table.text())


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))


@contextmanager
def learners_printing() -> Iterator[None]:
    """What learners print must not mix with the results."""
    with redirect_stdout(sys.stderr):
        yield


def _wrapped(line: str, width: int) -> str:
    if len(line) <= width:
        return line
    indent = line.removesuffix(line.lstrip())
    return textwrap.fill(
        line, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
