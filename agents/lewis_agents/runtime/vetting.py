"""Mistakes in a user's rule that show before any game is played."""

from contextlib import suppress
from typing import Any

import numpy as np

from lewis_agents.runtime.rule import Move, Rule
from lewis_env.checks import InputError, refusal


def vet(rule: Rule, observations: int, actions: int) -> None:
    name, state = type(rule).__name__, rule.start(observations, actions)
    if rule.built_in:
        return
    if _contents(state) != _contents(rule.start(observations, actions)):
        raise InputError(
            f"{name}.start() is random, but all runs begin from one copy of it. Draw in "
            "randomize(self, state, rng), with rng.random()"
        )
    weights: Any = np.zeros(actions)
    changed = None
    with suppress(Exception):  # the engine reports it, with its seed and run
        weights = rule.probabilities(state, 0, weights)
        changed = rule.update(state, Move(0, 0, 0.0, 1 / actions, np.random.default_rng(0)))
    if np.shape(weights) != (actions,):
        raise refusal(f"the result of {name}.probabilities()", f"{actions} weights", weights)
    if not isinstance(changed, int | np.integer | None) or isinstance(changed, bool):
        raise refusal(f"the result of {name}.update()", "NOTHING, ROW, ALL or None", changed)


def _contents(state: Any) -> list[bytes]:
    return [np.asarray(part).tobytes() for part in (state if isinstance(state, tuple) else [state])]
