"""A game as text or as a picture."""

from collections.abc import Sequence
from typing import Any

import gymnasium

from lewis_env.envs.options import checked_render_mode
from lewis_env.envs.pictures import picture
from lewis_env.envs.records import Progress, origin, plain, response_of, title_of
from lewis_env.games.script import Among, Move, Script, Variable


def render(mode: str | None, script: Script, progress: Progress) -> Any:
    mode = checked_render_mode(mode)  # it may have been assigned since
    if mode is None:
        gymnasium.logger.warn("render() does nothing without a render_mode")
        return None
    if mode == "rgb_array":
        return picture(script, progress)
    line = _line(script, progress)
    return line if mode == "ansi" else print(line)


def _line(script: Script, progress: Progress) -> str:
    values, players = progress.values, iter(progress.players)
    parts: list[str] = []
    for step in script.steps[: len(values) + 1]:
        if isinstance(step, Move):
            observed = [_observed(script, values, variable) for variable in step.sees]
            said = [" and ".join(observed) or "sees nothing", *_chosen(script, values, step)]
            parts.append(f"{next(players)} {', '.join(said)}")
        elif title := title_of(script, step.variable):
            parts.append(f"{title} {_shown(values[step.variable])}")
    return " | ".join(parts)


def _observed(script: Script, values: Sequence[Any], variable: Variable) -> str:
    step = script.steps[origin(script, variable)]
    if isinstance(step, Among):
        return f"is shown {' '.join(map(_shown, values[variable].reshape(step.size, -1)))}"
    return f"{'hears' if isinstance(step, Move) else 'sees'} {_shown(values[variable])}"


def _chosen(script: Script, values: Sequence[Any], move: Move) -> list[str]:
    if move.variable == len(values):
        return []
    action, response = _shown(values[move.variable]), response_of(script, move)
    if response is None:
        return [f"sends {action}"]
    verb = "points at" if move.response is None else "intends"
    return [f"{verb} {action}", f"responds {_shown(values[response])}"]


def _shown(value: Any) -> str:
    value = plain(value)
    return f"[{' '.join(map(str, value))}]" if isinstance(value, tuple) else str(value)
