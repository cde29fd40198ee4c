"""What an agent and a learner are."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from gymnasium import spaces

from lewis_env.checks import Floats, InputError

ROW_SUM_TOLERANCE = 1e-5  # room for float32


class Agent(Protocol):
    """One player in one run. `act` and `learn` alternate.

    Optional: `close()`, called when the run ends, and `reveal(type, signal, response)`, called
    after `learn` with the whole game.
    """

    def act(self, observation: int) -> int: ...

    def learn(self, observation: int, action: int, reward: float) -> None: ...

    def policy(self) -> Floats:
        """The probabilities `[observation, action]` with which `act` chooses now."""


Learner = Callable[[spaces.Discrete, spaces.Discrete, np.random.Generator], Agent]


def for_role(learner: Any, role: str) -> Any:
    """The side of a pair of learners that fills `role`. A relay is filled as a sender is."""
    while hasattr(learner, "sender") and hasattr(learner, "receiver"):
        learner = learner.receiver if role == "receiver" else learner.sender
    return learner


def check_policy(policy: Any, shape: tuple[int, int], name: str, stacked: bool = False) -> Floats:
    """Return `policy` as rows of probabilities, or say what is wrong with it."""
    try:
        array = np.asarray(policy, dtype=np.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from None
    if (array.shape[-2:] if stacked else array.shape) != shape:
        found = "None" if policy is None else array.shape
        raise InputError(f"{name} must have shape {shape}, [observation, action], not {found}")
    totals = array.sum(axis=-1)
    sums_to_one = np.abs(totals - 1) <= ROW_SUM_TOLERANCE
    if array.min(initial=0) < 0 or not sums_to_one.all():
        row = tuple(np.argwhere((array < 0).any(axis=-1) | ~sums_to_one)[0])
        raise InputError(
            f"{name} must have rows of probabilities that are not negative and sum to 1, but row "
            f"{row[-1]} is {np.array2string(array[row], threshold=12)}"
        )
    return array / totals[..., None]
