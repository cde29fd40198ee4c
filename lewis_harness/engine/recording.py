"""What a world hands out besides outcomes, if it is asked to: its agents, and its games."""

from array import array
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from lewis_env.checks import Ints
from lewis_env.games.script import Script


class LastAgent(NamedTuple):
    """An agent as a run left it. `labels[action]` is what the game calls its action."""

    agent: object
    labels: Sequence[int]


LastAgents = Callable[[int], LastAgent]  # by agent number: move * members + member


class Recording:
    """A world puts each run's agents into `agents`. If `games` is not 0, it also adds its games.

    A game is the value of each of the script's variables, and the member who made each move. Only
    one run is played then, of `games` games; any that a batch holds beyond those are ignored.
    """

    def __init__(self, games: int = 0) -> None:
        self.games = games
        self.agents: dict[int, LastAgents] = {}
        self._logs: list[tuple[Script, array[int]]] = []

    def add_game(self, script: Script, values: Sequence[int], members: Sequence[int]) -> None:
        self._log(script).extend([*values, *members])

    def add_batch(
        self, script: Script, values: Sequence[Ints], members: Sequence[Ints] | None = None
    ) -> None:
        """An array for each variable and, in a population, for each move."""
        members = [0 * values[0]] * len(script.moves) if members is None else members
        self._log(script).frombytes(np.stack([*values, *members], 1, dtype=np.int64).tobytes())

    def batches(self) -> list[tuple[Script, list[Ints], list[Ints]]]:
        """The games in their order, as `add_batch` takes them: a batch for each script."""
        found = []
        for script, log in self._logs:
            variables = len(script.steps)
            columns = list(
                np.frombuffer(log, np.int64).reshape(-1, variables + len(script.moves)).T
            )
            found.append((script, columns[:variables], columns[variables:]))
        return found

    def _log(self, script: Script) -> "array[int]":
        if not self._logs or self._logs[-1][0] is not script:
            self._logs.append((script, array("q")))
        return self._logs[-1][1]
