"""The agents that a run of the guessing game ended with."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lewis_agents.two_way.frozen import GreedyAgent
from lewis_env.checks import Floats, InputError
from lewis_env.games.guessing import GuessingScript
from lewis_env.protocol import checked_scores
from lewis_harness.engine.recording import LastAgent
from lewis_harness.jobs.guessing import parts_of
from lewis_harness.results.trained_names import ByName, Trained


class TrainedTwoWayAgent(Trained):
    """One agent at the end of its run. It speaks and hears greedily, and learns no more."""

    def __init__(
        self,
        name: str,
        shape: tuple[int, int],
        kept: Floats | None,
        last: Callable[[], LastAgent],
        rng: np.random.Generator,
    ) -> None:
        super().__init__(name, last, rng)
        self._shape, self._kept = shape, kept

    @property
    def unwrapped(self) -> Any:
        """The agent that the learner made, which can go on learning."""
        return self._last.agent

    def scores(self) -> Floats:
        """`[object, word]`."""
        if not isinstance(self._player, GreedyAgent):
            raise InputError(f"{self.name} has no scores(), so it can only speak() and hear()")
        return self._player.scores().copy()

    def speak(self, context: ArrayLike, topic: int) -> int:
        """Its word for the topic. An agent without scores is asked itself, here and in `hear`."""
        return int(self._player.speak(np.asarray(context), topic))

    def hear(self, context: ArrayLike, word: int) -> int:
        """The object of the context that it points at."""
        return int(self._player.hear(np.asarray(context), word))

    def __repr__(self) -> str:
        return f"<trained {self.name}: {self._shape[0]} objects, {self._shape[1]} words>"

    @cached_property
    def _player(self) -> Any:
        if self._kept is not None and not np.isnan(self._kept).any():
            return GreedyAgent(self._kept, self._rng)
        agent: Any = self._last.agent
        if not hasattr(agent, "scores"):
            return agent
        return GreedyAgent(
            checked_scores(agent.scores(), self._shape, "scores()").copy(), self._rng
        )


class TrainedTwoWayAgents(ByName[TrainedTwoWayAgent]):
    """A run's agents by name, which is also an attribute: `agent_0`."""

    _script: GuessingScript

    def _make(
        self,
        name: str,
        move: int,
        member: int,
        last: Callable[[], LastAgent],
        rng: np.random.Generator,
    ) -> TrainedTwoWayAgent:
        script, flat = self._script, self._snapshot
        scores = None if flat is None else parts_of(script, flat)[1][member]
        return TrainedTwoWayAgent(name, (script.objects, script.words), scores, last, rng)
