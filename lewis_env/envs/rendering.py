"""A game as text or as a picture."""

from typing import Any

import gymnasium
import numpy as np

from lewis_env.envs.referee import Record
from lewis_env.games.wiring import Wiring

_COLUMN, _HEIGHT, _TOP = 112, 288, 48


def render(mode: str | None, wiring: Wiring, record: Record) -> Any:
    if mode is None:
        gymnasium.logger.warn("render() does nothing without a render_mode")
        return None
    if mode == "rgb_array":
        return _picture(wiring, record)
    line = _line(wiring, record)
    return line if mode == "ansi" else print(line)


def _line(wiring: Wiring, record: Record) -> str:
    parts = [f"type {record.type}"]
    made = iter(record.responses)
    for seat, step in zip(wiring.seats, record.steps, strict=False):
        text = f"{step.agent} {'sees' if seat.role == 'sender' else 'hears'} {step.observation}"
        if step.action is not None and seat.role == "receiver":
            text += f", intends {step.action}, responds {next(made)}"
        elif step.action is not None:
            text += f", sends {step.action}"
        parts.append(text)
    return " | ".join(parts)


def _picture(wiring: Wiring, record: Record) -> np.ndarray:
    """A column of symbols for the type and for each player's input and output, with the path."""
    from PIL import Image, ImageDraw

    columns: list[tuple[str, int, int | None]] = [("true\ntype", wiring.game.types, record.type)]
    lines = []
    output_column: dict[int, int] = {}
    made = iter(record.responses)
    for index, seat in enumerate(wiring.seats):
        name, seen, action = (*record.steps, *[(seat.name, None, None)] * (index + 1))[index]
        start = len(columns)
        lines += [(output_column[speaker], start) for speaker in seat.hears] or [(0, start)]
        lines.append((start, start + 1))
        output_column[index] = start + 1
        columns.append((f"{name}\nobserves", seat.observations, seen))
        columns.append((f"{name}\nchooses", seat.actions, action))
        if seat.role == "receiver":
            lines.append((start + 1, start + 2))
            columns.append(("true\nresponse", seat.actions, next(made, None)))

    def place(column: int, value: int) -> tuple[float, float]:
        spacing = (_HEIGHT - _TOP) / columns[column][1]
        return (column + 0.5) * _COLUMN, _TOP + (value + 0.5) * spacing

    image = Image.new("RGB", (_COLUMN * len(columns), _HEIGHT), "white")
    pen = ImageDraw.Draw(image)
    for left, right in lines:
        source, target = columns[left][2], columns[right][2]
        if source is not None and target is not None:
            pen.line([place(left, source), place(right, target)], "#0072B2", 3)
    for column, (title, count, value) in enumerate(columns):
        pen.text(((column + 0.5) * _COLUMN, 8), title, "black", anchor="ma", align="center")
        for other in range(count if count <= 24 else 0):
            pen.circle(place(column, other), 4, "#BBBBBB")
        if value is not None:
            pen.circle(place(column, value), 11, "#0072B2")
            pen.text(place(column, value), str(value), "white", anchor="mm")
    return np.array(image)
