"""The evidence that agents favour their greedy actions, which random play never gives."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from lewis_env.checks import Ints
from lewis_env.envs.actions import Size

EVIDENCE = 10.0  # random play is that far ahead with a chance below exp(-10) at any one time
PATIENCE = 50_000  # games after a run's end, in which an agent that still explores can show it
NOT_FOLLOWED = (
    "{} contradicts its play: it chose those actions no more often than random play does, in the "
    "run and in {:,} further games. Runs are judged by the actions that an agent favours, so judge "
    'one that has none by its payoffs, with criterion="window"'
)


class Following:
    """Counts the parts of actions that were the greedy ones, over all agents of one kind.

    It is `shown` once they outnumber those of random play by Bernstein's bound.
    """

    def __init__(self, actions: Size) -> None:
        chances = 1 / np.atleast_1d(actions)
        self._by_chance, self._variance = float(chances.sum()), float(chances @ (1 - chances))
        self._games = self._matches = 0
        self.shown = not self._variance  # there is no choice

    def around(
        self, act: Callable[[Any], Any], greedy: Callable[[Ints], Ints], many: bool
    ) -> Callable[[Any], Any]:
        """`act`, which must give checked actions, with those counted until it is shown."""

        def counted(observed: Any) -> Any:
            if self.shown:
                return act(observed)
            likeliest, chosen = greedy(observed if many else np.array([observed])), act(observed)
            self._count(len(likeliest), int(np.count_nonzero(likeliest == chosen)))
            return chosen

        return act if self.shown else counted

    def _count(self, games: int, matches: int) -> None:
        self._games, self._matches = self._games + games, self._matches + matches
        lead = self._matches - self._games * self._by_chance
        self.shown = is_evident(lead, self._games * self._variance)


def is_evident(lead: float, variance: float) -> bool:
    """Of the greedy choices beyond those of random play, whose number has that variance."""
    return lead > math.sqrt(2 * EVIDENCE * variance) + EVIDENCE
