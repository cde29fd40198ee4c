"""What the game calls the actions and the candidates of a Python agent in one run."""

from collections.abc import Sequence

import numpy as np

from lewis_env.checks import Ints
from lewis_env.games.rows import all_rows, number_of
from lewis_env.games.script import TYPE, Move, Script
from lewis_harness.jobs.judging import candidate_columns


class RowLabels:
    """`names[attribute][value]` is what the game calls one of the agent's own values.

    The methods take rows with any leading axes. Symbols and pointing keep their names.
    """

    def __init__(self, script: Script, move: Move, names: Sequence[Ints]) -> None:
        self.names = tuple(names)
        self._parts, self._actions = (move.observation_parts, move.action_parts), move.actions
        self._responds = move.response is not None
        self._starts = np.cumsum([0, *map(len, names[:-1])])
        self._to_game = np.concatenate(names)
        self._own = np.concatenate([each.argsort() for each in names])
        self._columns = np.array(candidate_columns(script, move), np.int64)
        self._column_starts = np.resize(self._starts, len(self._columns))

    def to_game(self, actions: Ints) -> Ints:
        return self._to_game[actions + self._starts] if self._responds else actions

    def own(self, meanings: Ints) -> Ints:
        return self._own[meanings + self._starts]

    def seen(self, observations: Ints) -> Ints:
        if not len(self._columns):
            return observations
        seen = observations.copy()
        seen[..., self._columns] = self._own[observations[..., self._columns] + self._column_starts]
        return seen

    def numbered(self) -> tuple[Ints, Ints]:
        """For a policy table: the game's number for each of its rows, and each of its columns."""
        seen, chosen = self._parts
        rows = number_of(self.seen(all_rows(seen)), seen).argsort()
        if not chosen:
            return rows, np.arange(self._actions)
        return rows, number_of(self.to_game(all_rows(chosen)), chosen)

    def as_data(self) -> tuple[tuple[int, ...], ...]:
        return tuple(tuple(each.tolist()) for each in self.names)


class SymbolLabels:
    """The same for a move without rows: `names[action]` is what the game calls an action."""

    def __init__(self, move: Move, names: Sequence[int] | Ints) -> None:
        self.names, self._observations = np.array(names), move.observations

    def to_game(self, actions: Ints) -> Ints:
        return self.names[actions]

    def own(self, responses: Ints) -> Ints:
        return self.names.argsort()[responses]

    def seen(self, observations: Ints) -> Ints:
        return observations

    def numbered(self) -> tuple[Ints, Ints]:
        return np.arange(self._observations), self.names

    def as_data(self) -> tuple[int, ...]:
        return tuple(self.names.tolist())


AnyLabels = RowLabels | SymbolLabels


def deal_labels(script: Script, move: Move, rng: np.random.Generator | None) -> AnyLabels:
    """`rng` is the run's stream for labels. Without one, the agent's own labels are the game's."""
    order = np.arange if rng is None else rng.permutation
    if not script.structured:
        return SymbolLabels(move, order(move.actions))
    return RowLabels(script, move, [order(size) for size in script.parts[TYPE]])
