"""Stands between an agent that learns in batches and whatever plays its games."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lewis_env.checks import Floats, InputError, Ints, whole_number
from lewis_env.envs.actions import Size, checked_actions
from lewis_env.envs.batch import MAX_COPIES
from lewis_env.protocol import BatchAgent, require_methods


def learns_in_batches(agent: object) -> bool:
    """One with `act` and `learn` may have an `act_batch` for its own use."""
    return hasattr(agent, "learn_batch") or (
        hasattr(agent, "act_batch") and not hasattr(agent, "learn")
    )


class Batcher:
    """Plays for `agent`, one game or many at a time, and has it learn when its batch is full.

    `changed` says whether the last game ended a batch. `last_batch` holds that batch's
    observations and actions, and `room` is the games that the next one still lacks. `actions`
    is their number, or the sizes of their parts if they are rows.
    """

    def __init__(self, agent: BatchAgent, actions: Size, name: str) -> None:
        require_methods(agent, "act_batch", "learn_batch")
        self.agent, self._actions, self._name = agent, actions, name
        self.changed = False
        self.last_batch: tuple[Ints, Ints] | None = None
        self._policy: Any = None
        self._revealed: list[Sequence[Ints] | Ints] = []
        self._begin_batch()

    def act(self, observation: int | Ints) -> int | Ints:
        actions = self.act_many(np.array([observation]))
        return actions.item() if actions.ndim == 1 else actions[0]

    def learn(self, observation: int | Ints, action: int | Ints, reward: float) -> None:
        self.learn_many(np.array([observation]), np.array([action]), np.array([reward]))

    def reveal(self, true_type: int | Ints, signal: int | Ints, response: int | Ints) -> None:
        self.reveal_many([np.array([value]) for value in (true_type, signal, response)])

    def act_many(self, observations: Ints) -> Ints:
        """For at most `room` games."""
        actions = self.agent.act_batch(observations.copy())
        name = f"what {type(self.agent).__name__}.act_batch() returns, as {self._name},"
        return checked_actions(name, actions, len(observations), self._actions)

    def learn_many(self, observations: Ints, actions: Ints, rewards: Floats) -> None:
        self._games.append((observations, actions, rewards))
        self.room -= len(rewards)
        self.changed = not self.room
        if self.changed:
            if len(self._games) > 1:
                observations, actions, rewards = map(np.concatenate, zip(*self._games, strict=True))
            self.last_batch, self._policy = (observations, actions), None
            self.agent.learn_batch(observations.copy(), actions.copy(), rewards)
            self._begin_batch()

    def reveal_many(self, games: Sequence[Ints] | Ints) -> None:
        """The types, signals and responses of the games just given to `learn_many`."""
        self._revealed.append(games)
        if self.changed:
            whole = map(np.concatenate, zip(*self._revealed, strict=True))
            self.agent.reveal(*whole)  # type: ignore[attr-defined]
            self._revealed = []

    def policy(self) -> Any:
        """The agent is asked once for each batch."""
        if self._policy is None:
            self._policy = self.agent.policy()
        return self._policy

    def _begin_batch(self) -> None:
        kind = type(self.agent).__name__
        if not hasattr(self.agent, "batch_size"):
            raise InputError(f"{kind} has learn_batch(), but no batch_size: the games in a batch")
        self.room = whole_number(f"{kind}.batch_size", self.agent.batch_size, 1, MAX_COPIES)
        self._games: list[tuple[Ints, Ints, Floats]] = []
