"""What a table rule computes: the methods that its author writes, and what they are given."""

import math
from typing import Any, ClassVar, NamedTuple, Protocol

from lewis_env.checks import Floats, InputError

NOTHING, ROW, ALL = 0, 1, 2
"""Whose probabilities an update changed: none, the played row's, or those of any row."""


class Random(Protocol):
    def random(self) -> float:
        """A uniform number from the agent's own stream."""


class Move(NamedTuple):
    """One game, as the agent went through it."""

    observation: int
    action: int
    payoff: float
    probability: float  # with which the action was chosen
    rng: Random


class Equations:
    """Each rule chooses the type of its own `state`: an array, or a tuple of arrays."""

    built_in: ClassVar[bool] = False  # only then is its word taken, and are its bounds unchecked
    payoff_range: ClassVar[tuple[float, float]] = (-math.inf, math.inf)
    hooks: ClassVar[tuple[str, ...]] = ("randomize", "probabilities", "update", "reveal")

    def start(self, observations: int, actions: int) -> Any:
        """A new agent's state: an array, or a tuple of arrays. It must not be random."""
        raise InputError(f"{type(self).__name__} needs start(self, observations, actions)")

    def randomize(self, state: Any, rng: Random) -> None:
        """Optional: make the random part of a new agent's state, with `rng.random()`."""

    def probabilities(self, state: Any, observation: int, out: Floats) -> Floats:
        """Return each action's probability, or weights in proportion; all 0 means all alike.

        `state` is read-only here. `out` is a row of zeros that may be filled and returned.
        """
        raise InputError("a rule needs probabilities(self, state, observation, out)")

    def update(self, state: Any, move: Move) -> int | None:
        """Change the state in place. Return `NOTHING`, `ROW` or `ALL`; None counts as `ALL`."""
        raise InputError("a rule needs update(self, state, move)")

    def reveal(self, state: Any, true_type: int, signal: int, response: int) -> int | None:
        """Optional: see the whole game after `update`. Returns the same as `update`."""
        return NOTHING

    @property
    def randomizes(self) -> bool:
        return type(self).randomize is not Equations.randomize

    @property
    def watches(self) -> bool:
        """Whether it uses `reveal`."""
        return type(self).reveal is not Equations.reveal

    @property
    def reports_changes(self) -> bool:
        """False if an `update` that it inherits or calls was written for other probabilities."""
        authors: list[Any] = [each for each in type(self).__mro__ if "update" in vars(each)]
        chosen = type(self).probabilities
        return all(each.probabilities in (chosen, Equations.probabilities) for each in authors)
