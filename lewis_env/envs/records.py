"""A game as it truly went, for people and for analysis."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lewis_env.envs.actions import observation_size
from lewis_env.games.script import TYPE, Apply, Derive, Draw, Error, Move, Pick, Script, Variable

Value = int | tuple[int, ...]  # a symbol, or a row


class Progress(NamedTuple):
    """The variables of a game up to the move whose turn it is, and who makes each move."""

    values: Sequence[Any]
    players: Sequence[str]


class Step(NamedTuple):
    """What one player got and chose in a game. `action` is None while it is its turn."""

    agent: str
    observation: Value
    action: Value | None


class Record(NamedTuple):
    """`responses` are those made, after errors; for one who points, the meaning pointed at."""

    type: Value
    steps: tuple[Step, ...]
    responses: tuple[Value, ...]


def record_of(script: Script, progress: Progress) -> Record:
    values, steps, responses = progress.values, [], []
    for move, player in zip(script.moves, progress.players, strict=True):
        observation = _observation(script, move, values)
        if move.variable == len(values):
            steps.append(Step(player, observation, None))
            break
        steps.append(Step(player, observation, plain(values[move.variable])))
        if (response := response_of(script, move)) is not None:
            responses.append(plain(values[response]))
    return Record(plain(values[TYPE]), tuple(steps), tuple(responses))


def response_of(script: Script, move: Move) -> Variable | None:
    """The variable that holds what a move answers, if it answers."""
    points = move.response is None and move is script.moves[-1]
    return script.revealed[-1] if points and script.revealed else move.response


def lineage(script: Script, variable: Variable) -> list[Variable]:
    """The variable, what it was made from, and so on back to a draw or a move."""
    step = script.steps[variable]
    if isinstance(step, Error | Derive):
        return [variable, *lineage(script, step.source)]
    return [variable, *lineage(script, step.sources[0])] if isinstance(step, Apply) else [variable]


def origin(script: Script, variable: Variable) -> Variable:
    return lineage(script, variable)[-1]


def title_of(script: Script, variable: Variable) -> str | None:
    """What people are told of a draw of nature's; None for any other step."""
    step = script.steps[variable]
    if isinstance(step, Pick):
        return "meaning"
    if not isinstance(step, Draw):
        return None
    return {TYPE: "type", script.next_type: "next type"}.get(variable, "nature draws")


def plain(value: Any) -> Value:
    return tuple(value.tolist()) if isinstance(value, np.ndarray) else int(value)


def state_size(script: Script) -> int:
    return sum(map(sum, _state_parts(script)))


def state_of(script: Script, record: Record) -> NDArray[np.float32]:
    """One-hot: the true type, then what each player has observed so far."""
    state, start = np.zeros(state_size(script), np.float32), 0
    known = [record.type, *(step.observation for step in record.steps)]
    for parts, value in zip(_state_parts(script), known, strict=False):
        for size, entry in zip(parts, as_row(value), strict=True):
            state[start + entry] = 1
            start += size
    return state


def _state_parts(script: Script) -> list[tuple[int, ...]]:
    sizes = [script.parts[TYPE] or script.sizes[TYPE], *map(observation_size, script.moves)]
    return list(map(as_row, sizes))


def as_row(value: Value) -> tuple[int, ...]:
    return value if isinstance(value, tuple) else (value,)


def _observation(script: Script, move: Move, values: Sequence[Any]) -> Value:
    if move.observation_parts:
        return sum((as_row(plain(values[variable])) for variable in move.sees), ())
    number = 0
    for variable in move.sees:
        number = number * script.sizes[variable] + int(values[variable])
    return number
