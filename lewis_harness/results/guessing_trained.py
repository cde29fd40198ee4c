"""The agents that a run of the guessing game ended with."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lewis_agents.two_way.frozen import GreedyAgent
from lewis_env.checks import Floats, InputError
from lewis_env.games.guessing import GuessingScript
from lewis_env.protocol import checked_scores
from lewis_harness.engine.recording import LastAgent, LastAgents
from lewis_harness.jobs.guessing import parts_of
from lewis_harness.results.by_name import ByName
from lewis_harness.results.kept_agents import standalone


class TrainedTwoWayAgent:
    """One agent at the end of its run. It speaks and hears greedily, and learns no more."""

    def __init__(
        self,
        name: str,
        shape: tuple[int, int],
        kept: Floats | None,
        last: Callable[[], LastAgent],
        rng: np.random.Generator,
    ) -> None:
        self.name, self._shape, self._kept, self._find_last, self._rng = (
            name,
            shape,
            kept,
            last,
            rng,
        )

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

    def __getstate__(self) -> dict[str, Any]:
        """A copy is whole, and needs no results."""
        return vars(self) | {"_find_last": None, "_last": standalone(self._last)}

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

    @cached_property
    def _last(self) -> LastAgent:
        return self._find_last()


class TrainedTwoWayAgents(ByName[TrainedTwoWayAgent]):
    """A run's agents by name, which is also an attribute: `agent_0`."""

    def __init__(
        self, script: GuessingScript, kept: Floats | None, last: LastAgents, seed: tuple[int, int]
    ) -> None:
        scores = [None] * script.members if kept is None else parts_of(script, kept)[1]
        shape = script.objects, script.words
        self._agents = {
            name: TrainedTwoWayAgent(
                name, shape, own, partial(last, member), np.random.default_rng([*seed, member])
            )
            for member, (name, own) in enumerate(zip(script.agents, scores, strict=True))
        }

    def __getitem__(self, name: str) -> TrainedTwoWayAgent:
        if name not in self._agents:
            raise KeyError(
                f"{name}: the guessing game has one agent for both roles at each node, such as "
                f"{next(iter(self))}"
            )
        return self._agents[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._agents)

    def __len__(self) -> int:
        return len(self._agents)

    def __repr__(self) -> str:
        return f"<{len(self):,} trained agents, from {next(iter(self))} on>"
