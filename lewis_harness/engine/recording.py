"""What a world hands out besides outcomes, if it is asked to: its agents, and its games."""

from array import array
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from lewis_env.checks import Ints
from lewis_env.games.script import Script
from lewis_harness.engine.labels import AnyLabels


class LastAgent(NamedTuple):
    """An agent as a run left it. `labels[action]` is what the game calls its action."""

    agent: object
    labels: Sequence[int] | AnyLabels


LastAgents = Callable[[int], LastAgent]  # by agent number: move * members + member


class Recording:
    """A world puts each run's agents into `agents`. If `games` is not 0, it also adds its games.

    A game is the value of each of the script's variables, and the member who made each move. Only
    one run is played then, of `games` games; any that a batch holds beyond those are ignored.
    """

    def __init__(self, games: int = 0) -> None:
        self.games = games
        self.agents: dict[int, LastAgents] = {}
        self.chains = array("q")  # by game: its place in a batch that was played side by side
        self._logs: list[tuple[Script, array[int]]] = []

    def add_game(
        self, script: Script, values: Sequence[int | Ints], members: Sequence[int]
    ) -> None:
        self.chains.append(0)
        flat: list[Any] = [*values, *members]
        self._log(script).extend(np.hstack(flat).tolist() if script.structured else flat)

    def add_batch(
        self, script: Script, values: Sequence[Ints], members: Sequence[Ints] | None = None
    ) -> None:
        """An array for each variable and each move. Without `members`, games are side by side."""
        chains = zeros = np.zeros(len(values[0]), np.int64)
        if members is None:
            chains, members = np.arange(len(zeros), dtype=np.int64), [zeros] * len(script.moves)
        self.chains.frombytes(chains.tobytes())
        self._log(script).frombytes(np.column_stack([*values, *members]).astype(np.int64).tobytes())

    def batches(self) -> list[tuple[Script, list[Ints], list[Ints]]]:
        """The games in their order, as `add_batch` takes them: a batch for each script."""
        found = []
        for script, log in self._logs:
            parts = [*script.parts, *[()] * len(script.moves)]
            ends = np.cumsum([len(each) or 1 for each in parts])
            blocks = np.split(np.frombuffer(log, np.int64).reshape(-1, ends[-1]), ends[:-1], axis=1)
            columns = [b if rows else b[:, 0] for b, rows in zip(blocks, parts, strict=True)]
            found.append((script, columns[: len(script.steps)], columns[len(script.steps) :]))
        return found

    def _log(self, script: Script) -> "array[int]":
        if not self._logs or self._logs[-1][0] is not script:
            self._logs.append((script, array("q")))
        return self._logs[-1][1]
