"""A game as text or as a picture."""

from typing import Any, NamedTuple

import gymnasium
import numpy as np

from lewis_env.envs.options import checked_render_mode
from lewis_env.envs.records import Progress, record_of
from lewis_env.games.script import TYPE, Derive, Draw, Error, Move, Script, Variable

_COLUMN, _HEIGHT, _TOP = 112, 288, 48
_MOST_DOTS = 24
_BLUE = "#0072B2"


class _Column(NamedTuple):
    title: str
    symbols: int
    value: int | None
    sources: list[int]  # the columns that lead to it


def render(mode: str | None, script: Script, progress: Progress) -> Any:
    mode = checked_render_mode(mode)  # it may have been assigned since
    if mode is None:
        gymnasium.logger.warn("render() does nothing without a render_mode")
        return None
    if mode == "rgb_array":
        return _picture(_columns(script, progress))
    line = _line(script, progress)
    return line if mode == "ansi" else print(line)


def _origin(script: Script, variable: Variable) -> Variable:
    """The draw or the move from which a variable comes."""
    step = script.steps[variable]
    return _origin(script, step.source) if isinstance(step, Error | Derive) else variable


def _line(script: Script, progress: Progress) -> str:
    values = progress.values
    parts: list[str] = []
    turns = iter(record_of(script, progress).steps)
    for step in script.steps[: len(values) + 1]:
        if isinstance(step, Draw):
            parts.append(f"{'nature draws' if parts else 'type'} {values[step.variable]}")
        elif isinstance(step, Move):
            agent, observation, action = next(turns)
            hears = any(isinstance(script.steps[_origin(script, v)], Move) for v in step.sees)
            text = f"{agent} {'hears' if hears else 'sees'} {observation}"
            if action is not None and step.response is not None:
                text += f", intends {action}, responds {values[step.response]}"
            elif action is not None:
                text += f", sends {action}"
            parts.append(text)
    return " | ".join(parts)


def _columns(script: Script, progress: Progress) -> list[_Column]:
    """One for each draw, and for each player's input and output."""
    known = dict(enumerate(progress.values))
    observed = {turn.agent: turn.observation for turn in record_of(script, progress).steps}
    players = iter(progress.players)
    columns: list[_Column] = []
    column_of: dict[Variable, int] = {}

    def add(title: str, variable: Variable, sources: list[int]) -> None:
        column_of[variable] = len(columns)
        columns.append(_Column(title, script.sizes[variable], known.get(variable), sources))

    def leading_to(variables: tuple[Variable, ...]) -> list[int]:
        return [column_of[v if v in column_of else _origin(script, v)] for v in variables]

    for step in script.steps:
        if isinstance(step, Draw):
            title = "true\ntype" if step.variable == TYPE else "nature\ndraws"
            add(title, step.variable, leading_to(step.given))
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


def _picture(columns: list[_Column]) -> np.ndarray:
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
                pen.circle(place(index, other), 4, "#BBBBBB")
        if value is not None:
            pen.circle(place(index, value), 11, _BLUE)
            pen.text(place(index, value), str(value), "white", anchor="mm")
    return np.array(image)
