"""A game as a picture, whose size depends on the script alone, so that frames make a video."""

from typing import NamedTuple

import numpy as np

from lewis_env.envs.records import (
    Progress,
    as_row,
    lineage,
    origin,
    plain,
    record_of,
    response_of,
    title_of,
)
from lewis_env.games.script import TYPE, Among, Draw, Error, Move, Script, Variable

_COLUMN, _HEIGHT, _TOP = 112, 288, 48
_MOST_DOTS = 24
_LABEL, _LINE, _MARGIN, _DIGIT, _FONT_SIZE = 176, 32, 16, 8, 14
_MOST_CELLS, _MOST_CANDIDATES = 40, 12
_BLUE, _ORANGE, _GREY = "#0072B2", "#D55E00", "#BBBBBB"


class _Column(NamedTuple):
    title: str
    symbols: int
    value: int | None
    sources: list[int]  # the columns that lead to it


class Strip(NamedTuple):
    title: str
    parts: tuple[int, ...]
    row: tuple[int, ...] | None
    should_be: tuple[int, ...] | None


def picture(script: Script, progress: Progress) -> np.ndarray:
    if script.structured:
        return draw_strips(_strips(script, progress))
    return _draw_columns(_columns(script, progress))


def _columns(script: Script, progress: Progress) -> list[_Column]:
    """One for each draw, and for each player's input and output."""
    known = dict(enumerate(progress.values))
    observed = {t.agent: as_row(t.observation)[0] for t in record_of(script, progress).steps}
    players = iter(progress.players)
    columns: list[_Column] = []
    column_of: dict[Variable, int] = {}

    def add(title: str, variable: Variable, sources: list[int]) -> None:
        column_of[variable] = len(columns)
        columns.append(_Column(title, script.sizes[variable], known.get(variable), sources))

    def leading_to(variables: tuple[Variable, ...]) -> list[int]:
        return [column_of[v if v in column_of else origin(script, v)] for v in variables]

    for step in script.steps:
        if isinstance(step, Draw):
            title = "true type" if step.variable == TYPE else str(title_of(script, step.variable))
            add(title.replace(" ", "\n"), step.variable, leading_to(step.given))
        elif isinstance(step, Move):
            name = next(players)
            seen = observed.get(name)
            columns.append(
                _Column(f"{name}\nobserves", step.observations, seen, leading_to(step.sees))
            )
            add(f"{name}\nchooses", step.variable, [len(columns) - 1])
            if step.response is not None:
                add("true\nresponse", step.response, [len(columns) - 1])
    return columns


def _draw_columns(columns: list[_Column]) -> np.ndarray:
    from PIL import Image, ImageDraw

    def place(column: int, value: int) -> tuple[float, float]:
        spacing = (_HEIGHT - _TOP) / columns[column].symbols
        return (column + 0.5) * _COLUMN, _TOP + (value + 0.5) * spacing

    image = Image.new("RGB", (_COLUMN * len(columns), _HEIGHT), "white")
    pen = ImageDraw.Draw(image)
    for right, column in enumerate(columns):
        for left in column.sources:
            source = columns[left].value
            if source is not None and column.value is not None:
                pen.line([place(left, source), place(right, column.value)], _BLUE, 3)
    for index, (title, symbols, value, _) in enumerate(columns):
        pen.text(((index + 0.5) * _COLUMN, 8), title, "black", anchor="ma", align="center")
        if symbols <= _MOST_DOTS:
            for other in range(symbols):
                pen.circle(place(index, other), 4, _GREY)
        if value is not None:
            pen.circle(place(index, value), 11, _BLUE)
            pen.text(place(index, value), str(value), "white", anchor="mm")
    return np.array(image)


def _strips(script: Script, progress: Progress) -> list[Strip]:
    """One for the meaning, for each thing that a player observes, and for what it chooses."""
    known = {variable: as_row(plain(value)) for variable, value in enumerate(progress.values)}
    strips: list[Strip] = []

    def add(title: str, variable: Variable, should_be: Variable | None = None) -> None:
        parts = script.parts[variable] or (script.sizes[variable],)
        model = None if should_be is None else known.get(should_be)
        strips.append(Strip(title, parts, known.get(variable), model))

    def add_candidates(step: Among) -> None:
        parts, rows = step.meanings.attributes, known.get(step.variable)
        for place in range(min(step.size, _MOST_CANDIDATES)):
            row = rows and rows[place * len(parts) : (place + 1) * len(parts)]
            strips.append(Strip(f"candidate {place}", parts, row, None))
        if step.size > _MOST_CANDIDATES:
            strips.append(Strip(f"and {step.size - _MOST_CANDIDATES:,} more", (), None, None))

    add("true meaning", TYPE)
    for move, name in zip(script.moves, progress.players, strict=True):
        for variable in move.sees:
            if isinstance(step := script.steps[variable], Among):
                add_candidates(step)
            else:
                add(f"{name} observes", variable, _before_error(script, variable))
        add(f"{name} chooses", move.variable)
        if (response := response_of(script, move)) is not None:
            add("true response", response, TYPE if script.type_is_a_response else None)
    return strips


def _before_error(script: Script, variable: Variable) -> Variable | None:
    steps = (script.steps[each] for each in lineage(script, variable))
    return next((step.source for step in steps if isinstance(step, Error)), None)


def draw_strips(strips: list[Strip]) -> np.ndarray:
    """A part is orange where an error changed it, or where the response is wrong."""
    from PIL import Image, ImageDraw, ImageFont

    largest = max(size for strip in strips for size in strip.parts)
    cell = max(_LINE, _DIGIT * len(str(largest - 1)) + _MARGIN)
    cells = min(max(len(strip.parts) for strip in strips), _MOST_CELLS + 1)
    size = _LABEL + cell * cells + _MARGIN, _LINE * len(strips) + 2 * _MARGIN
    image = Image.new("RGB", size, "white")
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(_FONT_SIZE)
    for line, (title, parts, row, should_be) in enumerate(strips):
        top = _MARGIN + line * _LINE
        middle = top + _LINE / 2
        pen.text((_LABEL - _MARGIN, middle), title, "black", font, "rm")
        for place in range(min(len(parts), cells)):
            left = _LABEL + place * cell
            box, centre = (left + 2, top + 2, left + cell - 2, top + _LINE - 2), left + cell / 2
            if place == _MOST_CELLS:
                pen.text((centre, middle), "...", "black", font, "mm")
            elif row is None:
                pen.rectangle(box, outline=_GREY)
            else:
                pen.rectangle(
                    box, _ORANGE if should_be and should_be[place] != row[place] else _BLUE
                )
                pen.text((centre, middle), str(row[place]), "white", font, "mm")
    return np.array(image)
