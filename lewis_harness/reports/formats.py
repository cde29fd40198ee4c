"""A table as text, HTML, Markdown, LaTeX and CSV. Users' names stay text in each."""

import csv
import html
import io
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from lewis_harness.jobs.labels import one_line
from lewis_harness.reports import latex


class Table(NamedTuple):
    """Cells that are formatted already. The first `names` columns are words, the rest numbers.

    Where columns go on in a further block, it begins with the `repeated` first ones: by default the
    names. In text and LaTeX the column `split`, if any, always begins one.
    """

    header: list[str]
    rows: list[list[str]]
    caption: str = ""
    notes: Sequence[str] = ()
    names: int = 1
    repeated: int | None = None
    split: int | None = None

    def text(self, width: int = 10_000) -> str:
        """Columns that do not fit in `width` go on in a further block, under the same names."""
        from rich.cells import cell_len

        columns = []
        for index, cells in enumerate(zip(self.header, *self.rows, strict=True)):
            lines = list(map(one_line, cells))
            size = max(map(cell_len, lines))
            lines.insert(1, "-" * size)
            gaps = [(line, " " * (size - cell_len(line))) for line in lines]
            columns.append([line + gap if index < self.names else gap + line for line, gap in gaps])
        repeated = self.repeated or self.names
        blocks = [columns[: repeated + 1]]
        for index, column in enumerate(columns[repeated + 1 :], start=repeated + 1):
            too_wide = sum(len(each[1]) + 2 for each in [*blocks[-1], column]) - 2 > width
            if too_wide or index == self.split:
                blocks.append(columns[:repeated])
            blocks[-1].append(column)
        parts = ["\n".join("  ".join(row).rstrip() for row in zip(*b, strict=True)) for b in blocks]
        notes = "\n".join(map(one_line, self.notes))
        return "\n\n".join(filter(None, [one_line(self.caption), *parts, notes]))

    def html(self) -> str:
        """With its caption and notes, as one element."""

        def cells(tag: str, row: list[str]) -> str:
            return "".join(
                f'<{tag} style="text-align:{"left" if index < self.names else "right"}">'
                f"{html.escape(cell)}</{tag}>"
                for index, cell in enumerate(row)
            )

        body = "".join(f"<tr>{cells('td', row)}</tr>" for row in self.rows)
        notes = "".join(f"<p><small>{html.escape(note)}</small></p>" for note in self.notes)
        return (
            # The classes keep a notebook from reading dollar signs as mathematics.
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{html.escape(self.caption)}</p>'
            f"<table><thead><tr>{cells('th', self.header)}</tr></thead><tbody>{body}</tbody>"
            f"</table>{notes}</div>"
        )

    def markdown(self) -> str:
        """With its caption and notes, as GitHub's pipe table."""

        def escape(text: str) -> str:
            text = re.sub(r"([\\`*_\[\]|$~#!])", r"\\\1", html.escape(one_line(text), False))
            return re.sub(r"^(\d*)([-+.)])(?= )", r"\1\\\2", text)

        lines = [f"| {' | '.join(map(escape, row))} |" for row in (self.header, *self.rows)]
        lines.insert(1, "|---" * self.names + "|--:" * (len(self.header) - self.names) + "|")
        blocks = [escape(self.caption), "\n".join(lines), *map(escape, self.notes)]
        return "\n\n".join(filter(None, blocks)) + "\n"

    def latex(self, bare: bool = False) -> str:
        """Booktabs, with caption and notes, and fitted to the page; or only the `bare` tabular."""
        if bare:
            return latex.tabular(self.header, self.rows, self.names) + "\n"
        if not self.split:
            return latex.fitted(self.header, self.rows, self.caption, self.notes, self.names)
        lines = [self.header, *self.rows]
        header, *rows = (line[: self.split] for line in lines)
        first = latex.fitted(header, rows, self.caption, (), self.names)
        header, *rows = (line[: self.names] + line[self.split :] for line in lines)
        return first + latex.fitted(header, rows, "", self.notes, self.names)


def as_csv(rows: Sequence[dict[str, Any]]) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def safe(value: Any) -> Any:
        risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return "'" + value if risky else value

    keys = list(dict.fromkeys(key for row in rows for key in row))
    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow(map(safe, keys))
    writer.writerows([safe(row.get(key)) for key in keys] for row in rows)
    return output.getvalue()
