"""One built-in network as an agent: a stack of one."""

import numpy as np
from torch import nn

from lewis_agents.neural.layouts import Layout, as_rows
from lewis_agents.neural.networks import Networks
from lewis_agents.neural.policies import RowPolicy, TablePolicy
from lewis_agents.neural.stacks import Batch, Stack
from lewis_agents.neural.torch_state import training
from lewis_env.checks import Floats, InputError, Ints

DIVERGED = (
    "the network's policy is NaN, so training has diverged. Lower rate, or scale the payoffs down"
)


class NetworkAgent:
    """`unwrapped` is its `nn.Module`, which is trained in place.

    It has `policy()` in a plain game, and `greedy_batch()` in one with rows.
    """

    def __init__(self, stack: Stack) -> None:
        self._stack, self.batch_size = stack, stack.batch_size
        (self.unwrapped,) = stack.networks.modules
        if stack.layout.plain:
            self.policy = self._table
        else:
            self.greedy_batch = self._greedy

    def act_batch(self, observations: Ints) -> Ints:
        return self._stack.act(np.asarray(observations)[None])[0]

    def learn_batch(self, observations: Ints, actions: Ints, rewards: Floats) -> None:
        self._learn(observations, actions, rewards)

    def metrics(self) -> dict[str, float]:
        return self._stack.state(with_weights=False).metrics(0)

    def _table(self) -> Floats:
        assert isinstance(self._stack.policy, TablePolicy)
        return self._stack.policy.table[:, 0].T.copy()

    def _greedy(self, observations: Ints) -> Ints:
        assert isinstance(self._stack.policy, RowPolicy)
        return self._stack.policy.greedy(np.asarray(observations)[None])[0]

    def _learn(self, *columns: np.ndarray) -> None:
        with training():
            self._stack.learn(Batch(*(np.asarray(each)[None] for each in columns)))
        if self._stack.diverged()[0]:
            raise InputError(DIVERGED)


class SupervisedAgent(NetworkAgent):
    """It learns when it is told the types."""

    def learn_batch(self, observations: Ints, actions: Ints, rewards: Floats) -> None:
        self._games = observations, actions, rewards

    def reveal(self, types: Ints, signals: Ints, responses: Ints) -> None:
        largest, sizes = np.atleast_1d(np.max(types, axis=0)), self._stack.layout.writes
        if len(largest) != len(sizes) or (largest >= sizes).any():
            raise InputError(
                "a supervised receiver names the type, so it needs a response for each"
            )
        self._learn(*self._games, types)


class TrainedNetwork:
    """What a stack hands out of a game with rows. It plays, and learns no more."""

    def __init__(self, module: nn.Module, layout: Layout, rng: np.random.Generator) -> None:
        self.unwrapped, self._layout, self._rng = module, layout, rng
        self._policy = RowPolicy(Networks([module], layout))

    def act_batch(self, observations: Ints) -> Ints:
        uniforms = self._rng.random((1, len(observations), len(self._layout.choices)))
        rows = self._policy.draw(as_rows(np.asarray(observations)[None]), uniforms)
        return self._layout.as_actions(rows)[0]

    def greedy_batch(self, observations: Ints) -> Ints:
        return self._policy.greedy(np.asarray(observations)[None])[0]
