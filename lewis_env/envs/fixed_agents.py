"""Agents that learn nothing."""

import bisect
from collections.abc import Callable
from typing import Any

import numpy as np

from lewis_env.checks import Floats, InputError, Ints
from lewis_env.games.rows import all_rows, number_of, rows_of
from lewis_env.games.script import Move

MAX_POLICY_CELLS = 1 << 24


class FixedAgent:
    """Plays a policy matrix and learns nothing."""

    def __init__(self, policy: Floats, rng: np.random.Generator) -> None:
        self._policy, self.rng = policy, rng
        cumulative = policy.cumsum(axis=1)
        self._cumulative = cumulative / cumulative[:, -1:]
        self._code = policy.argmax(axis=1) if (policy.max(axis=1) == 1).all() else None

    def act(self, observation: int) -> int:
        if self._code is not None:
            return self._code.item(observation)
        return bisect.bisect(self._cumulative[observation], self.rng.random())

    def act_batch(self, observations: Ints) -> Ints:
        if self._code is not None:
            return self._code[observations]
        return (self._cumulative[observations] <= self.rng.random((len(observations), 1))).sum(1)

    def learn(self, observation: int, action: int, reward: float) -> None:
        pass

    def policy(self) -> Floats:
        return self._policy.copy()


class FixedRowAgent(FixedAgent):
    """For a move with rows, which stand in the matrix by their numbers."""

    def __init__(self, policy: Floats, rng: np.random.Generator, move: Move) -> None:
        super().__init__(policy, rng)
        self._seen, self._chosen = move.observation_parts, move.action_parts

    def act(self, observation: Any) -> Any:
        action = super().act(int(number_of(observation, self._seen)) if self._seen else observation)
        return rows_of(action, self._chosen) if self._chosen else action

    def act_batch(self, observations: Ints) -> Ints:
        numbers = number_of(observations, self._seen) if self._seen else observations
        actions = super().act_batch(numbers)
        return rows_of(actions, self._chosen) if self._chosen else actions


class FunctionAgent:
    """Plays `choose(observations)`, which takes a batch and draws no random numbers.

    With `takes_one` it also takes an observation that is in no batch.
    """

    def __init__(self, choose: Callable[[Ints], Ints], move: Move, takes_one: bool = False) -> None:
        self.act_batch, self._move, self._takes_one = choose, move, takes_one

    def act(self, observation: Any) -> Any:
        choose = self.act_batch
        action = choose(observation) if self._takes_one else choose(np.array([observation]))[0]
        return action if action.ndim else int(action)

    def policy(self) -> Floats:
        move = self._move
        if move.observations * move.actions > MAX_POLICY_CELLS:
            raise InputError(
                f"the partner's policy fits no table: the limit is {MAX_POLICY_CELLS:,} pairs of "
                "an observation and an action. Give another environment the same partner instead"
            )
        seen = move.observation_parts
        actions = self.act_batch(all_rows(seen) if seen else np.arange(move.observations))
        numbers = number_of(actions, move.action_parts) if move.action_parts else actions
        return (numbers[:, None] == np.arange(move.actions)).astype(np.float64)


def fixed_agent(policy: Floats, rng: np.random.Generator, move: Move) -> FixedAgent:
    rows = move.observation_parts or move.action_parts
    return FixedRowAgent(policy, rng, move) if rows else FixedAgent(policy, rng)
