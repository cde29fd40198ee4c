"""The success of a feedback loop in the long run, along the chain of types that policies make."""

import numpy as np

from lewis_env.checks import Floats
from lewis_env.games.script import Script
from lewis_env.measures import exact
from lewis_env.measures.time_average import time_average


def success(script: Script, policies: exact.Policies, errors: bool = False) -> Floats:
    """The time average from the prior. `policies` are as the exact evaluator takes them."""
    if script.next_type is None:
        return exact.success_rate(script, policies, errors)
    return time_average(script.prior, *exact.by_type(script, policies, errors))


def random_play(script: Script) -> float:
    """The same when every action is chosen alike."""
    if script.next_type is None:
        return exact.random_play(script)
    shapes = [(script.members, move.observations, move.actions) for move in script.moves]
    return float(success(script, [np.full(shape, 1 / shape[-1]) for shape in shapes]))
