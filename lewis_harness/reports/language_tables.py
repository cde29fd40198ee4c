"""A language as a table that a person can read."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lewis_env.checks import Floats, Ints
from lewis_harness.reports.formats import Table

MOST_ACROSS = 12  # values of the last attribute, in a grid
SILENCE = "–"


class Listing(NamedTuple):
    """A row for each meaning that was judged, in order, of `total` that there are."""

    meanings: Ints
    messages: Ints
    named: Ints | None  # None where the receiver points
    right: Floats  # the share of its games
    weights: Floats
    held_out: NDArray[np.bool_]
    attributes: tuple[int, ...]
    end: int | None
    total: int


def language_table(language: Listing, caption: str, most_rows: int | None, grid: bool) -> Table:
    """A `grid` has a column for each value of the last attribute. It is made only where it fits."""
    sizes, shares = language.attributes, language.weights[~language.held_out]
    fits = len(sizes) > 1 and sizes[-1] <= MOST_ACROSS and np.ptp(shares) == 0
    table = _grid(language) if grid and fits and _is_whole(language) else _list(language)
    notes = [*table.notes, *_positions(language)]
    if len(language.meanings) < language.total:
        notes.append(f"The {len(language.meanings):,} meanings are a sample of {language.total:,}.")
    rows = table.rows
    if most_rows is not None and len(rows) > most_rows:
        notes.append(f"{most_rows:,} of {len(rows):,} rows are shown.")
        rows = [rows[i] for i in np.linspace(0, len(rows) - 1, most_rows).round().astype(int)]
    return table._replace(rows=rows, caption=caption, notes=notes)


def _is_whole(language: Listing) -> bool:
    return len(language.meanings) == math.prod(language.attributes)


def _grid(language: Listing) -> Table:
    across, last = language.attributes[-1], len(language.attributes) - 1
    words = _words(language)
    words = [f"[{w}]" if held else w for w, held in zip(words, language.held_out, strict=True)]
    cells = [f"{w} ?" if right < 1 else w for w, right in zip(words, language.right, strict=True)]
    rows = [
        [_spaced(language.meanings[start, :-1]), *cells[start : start + across]]
        for start in range(0, len(cells), across)
    ]
    down = "attribute 0" if last == 1 else f"attributes 0 to {last - 1}"
    note = f"Each meaning's message, with {down} down and attribute {last} across."
    note += " [ ]: held out." if language.held_out.any() else ""
    if (language.right < 1).any():
        note += " ?: not always understood." if language.named is None else " ?: misunderstood."
    header = ["meaning", *(f"… {value}" for value in range(across))]
    return Table(header, rows, notes=[note], names=across + 1, repeated=1)


def _list(language: Listing) -> Table:
    columns = {"meaning": list(map(_spaced, language.meanings)), "message": _words(language)}
    if language.named is not None:
        columns["understood as"] = list(map(_spaced, language.named))
    if language.held_out.any():
        columns["held out"] = ["yes" if held else "" for held in language.held_out]
    names = len(columns)
    if language.named is None:
        columns["right"] = [f"{share:.0%}" for share in language.right]
    else:
        columns["right"] = ["yes" if right else "no" for right in language.right]
    if np.ptp(language.weights[~language.held_out]) and len(language.meanings) == language.total:
        shares = np.where(language.held_out, 0, language.weights)
        columns["prior"] = [f"{share:.3g}" for share in shares]
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return Table(list(columns), rows, names=names, repeated=1)


def _positions(language: Listing) -> list[str]:
    """Names each position whose symbol one attribute, and no other, decides."""
    meanings, messages = (each[~language.held_out] for each in language[:2])
    values, told = [len(np.unique(column)) for column in meanings.T], []
    for position, symbols in enumerate(messages.T):
        pairs = meanings * (symbols.max() + 1) + symbols[:, None]
        deciding = [i for i, each in enumerate(pairs.T) if len(np.unique(each)) == values[i]]
        if len(deciding) == 1 and len(values) > 1 and np.ptp(symbols):
            told.append(f"{position} by {deciding[0]}")
    return (
        [f"Positions that are decided by one attribute alone: {', '.join(told)}."] if told else []
    )


def _words(language: Listing) -> list[str]:
    return [_spaced(row[row != language.end]) or SILENCE for row in language.messages]


def _spaced(row: Ints) -> str:
    return " ".join(map(str, row.tolist()))
