"""One built-in network as an agent: a stack of one."""

import numpy as np

from lewis_agents.neural.stacks import Batch, Stack, metrics_of, training
from lewis_env.checks import Floats, InputError, Ints

DIVERGED = (
    "the network's policy is NaN, so training has diverged. Lower rate, or scale the payoffs down"
)


class NetworkAgent:
    """`unwrapped` is its `nn.Module`, which is trained in place."""

    def __init__(self, stack: Stack) -> None:
        self._stack, self.batch_size = stack, stack.batch_size
        (self.unwrapped,) = stack.networks.modules

    def act_batch(self, observations: Ints) -> Ints:
        return self._stack.act(np.asarray(observations)[None])[0]

    def learn_batch(self, observations: Ints, actions: Ints, rewards: Floats) -> None:
        self._learn(observations, actions, rewards)

    def policy(self) -> Floats:
        return self._stack.policies[:, 0].T.copy()

    def metrics(self) -> dict[str, float]:
        return metrics_of(self._stack.policies[:, 0], self._stack.losses[0])

    def _learn(self, *columns: np.ndarray) -> None:
        with training():
            self._stack.learn(Batch(*(np.asarray(each)[None] for each in columns)))
        if np.isnan(self._stack.policies).any():
            raise InputError(DIVERGED)


class SupervisedAgent(NetworkAgent):
    """It learns when it is told the types."""

    def learn_batch(self, observations: Ints, actions: Ints, rewards: Floats) -> None:
        self._games = observations, actions, rewards

    def reveal(self, types: Ints, signals: Ints, responses: Ints) -> None:
        if types.max() >= len(self._stack.policies):
            raise InputError(
                "a supervised receiver names the type, so it needs a response for each"
            )
        self._learn(*self._games, types)
