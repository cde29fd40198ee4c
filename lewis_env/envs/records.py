"""A game as it truly went, for people and for analysis."""

from collections.abc import Sequence
from typing import NamedTuple

from lewis_env.games.script import TYPE, Script


class Progress(NamedTuple):
    """The variables of a game up to the move whose turn it is, and who makes each move."""

    values: Sequence[int]
    players: Sequence[str]


class Step(NamedTuple):
    """What one player got and chose in a game. `action` is None while it is its turn."""

    agent: str
    observation: int
    action: int | None


class Record(NamedTuple):
    """`responses` are those made, after errors."""

    type: int
    steps: tuple[Step, ...]
    responses: tuple[int, ...]


def record_of(script: Script, progress: Progress) -> Record:
    values, steps, responses = progress.values, [], []
    for move, player in zip(script.moves, progress.players, strict=True):
        observation = 0
        for variable in move.sees:
            observation = observation * script.sizes[variable] + values[variable]
        if move.variable == len(values):
            steps.append(Step(player, observation, None))
            break
        steps.append(Step(player, observation, values[move.variable]))
        if move.response is not None:
            responses.append(values[move.response])
    return Record(values[TYPE], tuple(steps), tuple(responses))
