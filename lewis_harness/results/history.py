"""A run's games as a table."""

from typing import TYPE_CHECKING

import numpy as np

from lewis_env.checks import InputError, Ints
from lewis_env.envs.plan import plan_for
from lewis_env.games.script import TYPE, Script
from lewis_harness.engine.recording import Recording

if TYPE_CHECKING:
    import pandas as pd

MAX_CELLS = 50_000_000  # 5 million games of a pair


def check_length(script: Script, games: int) -> None:
    nothing = [np.zeros(0, np.int64)] * len(script.steps)
    most = MAX_CELLS // (1 + len(_columns(script, nothing, nothing)))
    if games > most:
        raise InputError(
            f"history lists at most {most:,} games of this game, and the run has {games:,}. "
            "A lower max_games gives the same run's first games"
        )


def table(recording: Recording) -> "pd.DataFrame":
    import pandas as pd

    parts = [pd.DataFrame(_columns(*batch)) for batch in recording.batches()]
    games = pd.concat(parts, ignore_index=True).head(recording.games)
    games.insert(0, "game", games.index + 1)
    return games


def _columns(script: Script, values: list[Ints], members: list[Ints]) -> dict[str, np.ndarray]:
    plan, roles = plan_for(script), [move.role for move in script.moves]
    columns: dict[str, np.ndarray] = {"type": values[TYPE]}
    for number, (move, turn) in enumerate(zip(script.moves, plan.turns, strict=True)):
        name = move.role if len(set(roles)) == len(roles) else move.name
        if script.members > 1:
            columns[f"{name}_agent"] = np.array(plan.agents[number], object)[members[number]]
        columns[f"{name}_observation"] = turn.observe(values)
        columns[f"{name}_action"] = values[move.variable]
        if move.response is not None:
            columns[f"{name}_response"] = values[move.response]
        columns[f"{name}_payoff"] = turn.pay_many(values)
    return columns | {"success": plan.success_many(values)}
