"""Agents of the guessing game that keep the scores which they are given."""

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from lewis_agents.two_way.memory import Memory
from lewis_agents.two_way.rule import Turn, TwoWayRule
from lewis_env.checks import Floats, InputError, symbol
from lewis_env.games.guessing import checked_context
from lewis_env.protocol import checked_scores


class GreedyAgent:
    """It speaks and hears by fixed scores, and breaks ties at random."""

    def __init__(self, scores: Floats, rng: np.random.Generator) -> None:
        self._scores, self._rng = scores.view(), rng
        self._scores.flags.writeable = False

    def speak(self, context: ArrayLike, topic: int) -> int:
        return self._best(self._scores[symbol("topic", topic, len(self._scores))])

    def hear(self, context: ArrayLike, word: int) -> int:
        objects, words = self._scores.shape
        things = checked_context(context, objects)
        return things[self._best(self._scores[things, symbol("word", word, words)])]

    def learn(self, context: ArrayLike, word: int, topic: int | None, payoff: float | None) -> None:
        """It learns nothing."""

    def scores(self) -> Floats:
        return self._scores

    def _best(self, scores: Floats) -> int:
        (ties,) = (scores == scores.max()).nonzero()
        return ties.item(int(self._rng.random() * len(ties)))


class Unmoved(TwoWayRule):
    """What the compiled engine teaches an agent with fixed scores by."""

    @property
    def coined_score(self) -> float:
        return 0.0

    def learn(self, memory: Memory, turn: Turn) -> None:
        """It learns nothing."""


class FrozenScores:
    """A learner whose agents are all `GreedyAgent`s with the same scores."""

    def __init__(self, scores: ArrayLike, name: str) -> None:
        self.scores, self.__name__ = np.array(scores, np.float64), name
        if self.scores.ndim != 2:
            raise InputError(f"scores() must be [object, word], not of shape {self.scores.shape}")
        checked_scores(self.scores, self.scores.shape, "scores()")

    def __call__(
        self, objects: spaces.Discrete, words: spaces.Discrete, rng: np.random.Generator
    ) -> GreedyAgent:
        shape = int(objects.n), int(words.n)
        return GreedyAgent(checked_scores(self.scores, shape, f"the scores of {self!r}"), rng)

    def __repr__(self) -> str:
        return self.__name__
