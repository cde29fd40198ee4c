"""One built-in network as an agent: a stack of one."""

import numpy as np
from torch import nn

from lewis_agents.neural.layouts import Layout, as_rows
from lewis_agents.neural.networks import Networks
from lewis_agents.neural.policies import Policy, TablePolicy
from lewis_agents.neural.softmax import chances_of
from lewis_agents.neural.stacks import Batch, Stack
from lewis_agents.neural.torch_state import training
from lewis_env.checks import Floats, InputError, Ints, checked_rows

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
        seen = _checked(observations, self._stack.layout)
        if self._stack.layout.plain:  # it only reads its table
            return self._stack.act(seen)[0]
        with training():
            return self._stack.act(seen)[0]

    def learn_batch(self, observations: Ints, actions: Ints, rewards: Floats) -> None:
        self._learn(observations, actions, rewards)

    def metrics(self) -> dict[str, float]:
        return self._stack.state(with_weights=False).metrics(0)

    def _table(self) -> Floats:
        assert isinstance(self._stack.policy, TablePolicy)
        return chances_of(self._stack.policy.table.odds[0])

    def _greedy(self, observations: Ints) -> Ints:
        with training():
            return self._stack.policy.greedy(_checked(observations, self._stack.layout))[0]

    def _learn(self, *columns: np.ndarray) -> None:
        batch, layout = Batch(*(np.asarray(each)[None] for each in columns)), self._stack.layout
        games = batch.rewards.shape[1]
        checked_rows("actions", as_rows(batch.actions)[0], layout.choices, games)
        batch = batch._replace(observations=_checked(columns[0], layout, games))
        with training():
            self._stack.learn(batch)
        if self._stack.diverged()[0]:
            raise InputError(DIVERGED)


class SupervisedAgent(NetworkAgent):
    """It learns when it is told the types."""

    def learn_batch(self, observations: Ints, actions: Ints, rewards: Floats) -> None:
        self._games = observations, actions, rewards

    def reveal(self, types: Ints, signals: Ints, responses: Ints) -> None:
        layout, rows = self._stack.layout, as_rows(np.asarray(types)[None])[0]
        if layout.plain and rows.max() >= layout.writes[0]:
            raise InputError(
                "a supervised receiver names the type, so it needs a response for each"
            )
        checked_rows("the types to name", rows, layout.writes, len(self._games[2]))
        self._learn(*self._games, types)


class TrainedNetwork:
    """What a stack hands out of a game with rows. It plays, and learns no more."""

    def __init__(self, module: nn.Module, layout: Layout, rng: np.random.Generator) -> None:
        self.unwrapped, self._layout, self._rng = module, layout, rng
        self._policy = Policy(Networks([module], layout))

    def act_batch(self, observations: Ints) -> Ints:
        uniforms = self._rng.random((1, len(observations), len(self._layout.choices)))
        with training():
            rows = self._policy.draw(_checked(observations, self._layout), uniforms)
        return self._layout.as_actions(rows)[0]

    def greedy_batch(self, observations: Ints) -> Ints:
        with training():
            return self._policy.greedy(_checked(observations, self._layout))[0]


def _checked(observations: Ints, layout: Layout, games: int | None = None) -> Ints:
    """As the games of one run. The compiled loops check no index."""
    parts = layout.reads + layout.writes * layout.candidates
    rows = as_rows(np.asarray(observations)[None])[0]
    return checked_rows("observations", rows, parts, games or len(rows))[None]
