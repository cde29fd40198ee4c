"""A run's games as a table."""

from typing import TYPE_CHECKING

import numpy as np

from lewis_env.checks import InputError, Ints
from lewis_env.envs.plan import plan_for
from lewis_env.games.rows import Parts, rows_of
from lewis_env.games.script import TYPE, Script
from lewis_harness.engine.recording import Recording
from lewis_harness.results.measures import Columns

if TYPE_CHECKING:
    import pandas as pd

MAX_CELLS = 50_000_000  # 5 million games of a pair


def check_length(script: Script, games: int) -> None:
    width = 3 + len(script.parts[TYPE][1:])  # the game, its type and its success
    for move in script.moves:
        actions = max(1, len(move.action_parts)) * (1 if move.response is None else 2)
        width += max(1, len(move.observation_parts)) + actions + 1 + (script.members > 1)
    check_cells(games, width)


def check_cells(games: int, width: int) -> None:
    most = MAX_CELLS // width
    if games > most:
        raise InputError(
            f"history lists at most {most:,} games of this game, and the run has {games:,}. "
            "A lower max_games gives the same run's first games"
        )


def table(recording: Recording, script: Script) -> "pd.DataFrame":
    """A row of several parts gets a column for each, as `type_0` and `type_1`."""
    import pandas as pd

    batches = recording.batches()
    parts = [pd.DataFrame(_by_part(_columns(*batch, script))) for batch in batches]
    games = pd.concat(parts, ignore_index=True).head(recording.games)
    games.insert(0, "game", games.index + 1)
    if any(played.next_type for played, *_ in batches):
        games.insert(1, "chain", np.array(recording.chains)[: len(games)])
    return games


def _columns(script: Script, values: list[Ints], members: list[Ints], own: Script) -> Columns:
    """The games were played by `script`, in which the rows of the game's `own` may be numbers."""

    def rows(given: Ints, parts: Parts) -> Ints:
        return rows_of(given, parts) if parts and not script.structured else given

    plan, roles = plan_for(script), [move.role for move in script.moves]
    columns: Columns = {"type": rows(values[TYPE], own.parts[TYPE])}
    for number, (move, turn) in enumerate(zip(script.moves, plan.turns, strict=True)):
        spaces = own.moves[number]  # its variables may be others, in another phase of a schedule
        name = move.role if len(set(roles)) == len(roles) else move.name
        if script.members > 1:
            columns[f"{name}_agent"] = np.array(plan.agents[number], object)[members[number]]
        columns[f"{name}_observation"] = rows(turn.observe(values), spaces.observation_parts)
        columns[f"{name}_action"] = rows(values[move.variable], spaces.action_parts)
        if move.response is not None:
            columns[f"{name}_response"] = rows(values[move.response], spaces.action_parts)
        columns[f"{name}_payoff"] = turn.pay_many(values)
    return columns | {"success": plan.success_many(values)}


def _by_part(columns: Columns) -> Columns:
    flat: Columns = {}
    for name, values in columns.items():
        if values.ndim == 1:
            flat[name] = values
        else:
            flat |= {f"{name}_{part}": each for part, each in enumerate(values.T)}
    return flat
