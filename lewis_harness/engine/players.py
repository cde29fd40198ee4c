"""A Python agent in its place in a run."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lewis_agents.rules.frozen import Frozen
from lewis_agents.runtime.table import NO_ACTION
from lewis_env.checks import Floats, InputError, Ints
from lewis_env.envs.batcher import Batcher, learns_in_batches
from lewis_env.envs.nature import Values
from lewis_env.games.script import Script
from lewis_env.protocol import check_policy, read_metrics, require_methods
from lewis_harness.engine.interpreter import type_is_a_response


class Player:
    """`labels[action]` is what the game calls its action.

    `actor` plays its games: the agent itself, or a `Batcher` around it.
    """

    def __init__(
        self, agent: Any, phases: Sequence[Script], move: int, member: int, labels: list[int]
    ) -> None:
        script = phases[0]
        self.agent, self.move, self.labels = agent, move, labels
        self.name, self.number = script.agent_name(move, member), move * script.members + member
        self.shape = script.moves[move].observations, len(labels)
        self.batched = learns_in_batches(agent)
        self.actor: Any = Batcher(agent, len(labels), self.name) if self.batched else agent
        require_methods(self.actor, "act", "learn")
        self.has_policy = hasattr(agent, "policy")
        if self.has_policy:
            require_methods(agent, "policy")
        self.read: Callable[[], Any] | None = self.actor.policy if self.has_policy else None
        # Only our own agents' word is taken for how they choose, and for what a game changed.
        self.trusted = type(agent).__module__.startswith("lewis_agents.")
        self.reports = self.batched or (self.trusted and hasattr(agent, "changed"))
        self.frozen = type(getattr(agent, "rule", None)) is Frozen
        self.has_learned = False
        self.last_sample = 0, NO_ACTION  # an observation, and the action that is yet to be judged
        self.reveals = hasattr(agent, "reveal")
        self._revealed = self._own_names(script, phases) if self.reveals else []

    def checked(self, policy: object) -> Floats:
        name = f"{type(self.agent).__name__}.policy(), of {self.name},"
        return check_policy(policy, self.shape, name)

    def metrics(self) -> dict[str, float]:
        """There are none before it has learned, since a loss is then yet to be worked out."""
        learned = self.actor.last_batch is not None if self.batched else self.has_learned
        return read_metrics(self.agent) if learned and hasattr(self.agent, "metrics") else {}

    def whole_game(self, script: Script, values: Values) -> list[Ints]:
        """The type, signal and response of one game or of a batch, as `reveal` gets them."""
        both = zip(script.revealed or (), self._revealed, strict=True)
        return [names[values[variable]] for variable, names in both]

    def _own_names(self, script: Script, phases: Sequence[Script]) -> list[Ints]:
        """In the agent's own labels, so that a response equal to the type is a success."""
        if script.revealed is None:
            kind = type(self.agent).__name__
            raise InputError(f"{kind} uses reveal(), which only games of two players offer")
        types, signals, responses = (np.arange(script.sizes[each]) for each in script.revealed)
        if script.moves[self.move].response is not None:
            responses = np.argsort(self.labels)
            if type_is_a_response(*phases):
                types = responses
        return [types, signals, responses]
