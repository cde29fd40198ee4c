"""The built-in PyTorch learners. Nothing here imports torch until one is used."""

import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self

import numpy as np
from gymnasium import spaces

from lewis_agents.runtime.global_generators import kept_globals, seed_globals
from lewis_agents.runtime.pair import Pair
from lewis_env.checks import InputError, flag, known_keys, real_number, refusal, whole_number

if TYPE_CHECKING:
    from torch import nn

    from lewis_agents.neural.stacks import Stack

MISSING = (
    "the neural learners need PyTorch and greenlet, which are not both installed. Add them with "
    'the torch extra: pip install ".[torch]" in the checkout'
)
NO_OTHER_PARTNER = (
    "gumbel passes gradients from its receiver to its sender, so it fills both roles of a "
    "two-player game, with the same parameters, and takes no other partner"
)
Factory = Callable[[spaces.Discrete, spaces.Discrete], "nn.Module"]
Generators = Sequence[np.random.Generator]
FEW_ACTIONS = 10
TRIED_TOGETHER = 4  # modules, to see whether they can be stacked


def installed() -> bool:
    return all(sys.modules.get(name) or find_spec(name) for name in ("torch", "greenlet"))


@dataclass(frozen=True)
class Baseline:
    """A network from observations to logits, trained by Adam.

    Args:
        hidden: The units in the hidden layer of the built-in network; with 0 it is linear.
        batch_size: The games between two updates.
        rate: Adam's learning rate.
        entropy: The weight of the policy's entropy, which is added to what is maximised. By
            default it falls with the number of actions, or a large game would never leave chance.
        network: "mlp", or `factory(observation_space, action_space)`, which makes an `nn.Module`
            from one-hot rows to logits.
    """

    hidden: int = 32
    batch_size: int = 32
    rate: float = 0.02
    entropy: float | None = None
    network: str | Factory = "mlp"
    sees_types: ClassVar[bool] = False  # beyond its payoff
    usual_entropy: ClassVar[float] = 0.13  # with up to `FEW_ACTIONS`

    def __post_init__(self) -> None:
        self.__dict__.update(
            hidden=whole_number("hidden", self.hidden, 0, 1 << 16),
            batch_size=whole_number("batch_size", self.batch_size, 1, 1 << 16),
            rate=real_number("rate", self.rate, 0, 100),
            entropy=None if self.entropy is None else real_number("entropy", self.entropy, 0, 1e6),
        )
        if self.network == "mlp":
            return
        if not callable(self.network) or hasattr(type(self.network), "state_dict"):  # a module
            allowed = '"mlp", or a function (observation_space, action_space) that makes a module'
            raise refusal("network", allowed, self.network)
        if self.hidden != type(self).hidden:
            raise InputError("hidden has no effect on a network of your own. Leave it out")

    def parameters(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def with_parameters(self, **changes: Any) -> Self:
        return replace(self, **known_keys("key", changes.items(), self.parameters()))

    def entropy_with(self, actions: int) -> float:
        if self.entropy is None:
            return self.usual_entropy * min(1, FEW_ACTIONS / actions)
        return self.entropy

    def load(self) -> None:
        if not installed():
            raise InputError(MISSING)
        import_module("torch")

    def module(self, observations: int, actions: int, rng: np.random.Generator) -> "nn.Module":
        from lewis_agents.neural.networks import make_module, mlp

        factory = self.network if callable(self.network) else partial(mlp, self.hidden)
        return make_module(factory, observations, actions, rng)

    def work(self, observations: int, actions: int) -> float:
        """Roughly the numbers that an update of one run touches; infinite if it must run alone."""
        size: int | None = (observations + actions) * self.hidden or observations * actions
        if callable(self.network):
            from lewis_agents.neural.networks import stackable_size
            from lewis_agents.neural.stacks import training

            rng = np.random.default_rng(0)
            with kept_globals(), training():
                seed_globals(0)
                modules = [self.module(observations, actions, rng) for _ in range(TRIED_TOGETHER)]
                size = stackable_size(modules, observations)
        return math.inf if size is None else size + (observations + self.batch_size) * actions

    def stack(
        self, modules: Sequence["nn.Module"], observations: int, actions: int, rngs: Generators
    ) -> "Stack":
        """One run for each module and generator."""
        from lewis_agents.neural.networks import Networks
        from lewis_agents.neural.stacks import ReinforceStack, SupervisedStack

        kind = SupervisedStack if self.sees_types else ReinforceStack
        networks = Networks(modules, observations, self.rate)
        return kind(networks, rngs, self.batch_size, self.entropy_with(actions))

    def __call__(
        self,
        observation_space: spaces.Discrete,
        action_space: spaces.Discrete,
        rng: np.random.Generator,
    ) -> Any:
        self.load()
        from lewis_agents.neural.baseline_agent import NetworkAgent, SupervisedAgent
        from lewis_agents.neural.stacks import training

        observations, actions = int(observation_space.n), int(action_space.n)
        with training():
            module = self.module(observations, actions, rng)
            stack = self.stack([module], observations, actions, [rng])
        return SupervisedAgent(stack) if self.sees_types else NetworkAgent(stack)


@dataclass(frozen=True)
class Reinforce(Baseline):
    """REINFORCE with a running mean of the payoff as its baseline."""

    source = "the REINFORCE estimator"


@dataclass(frozen=True)
class ReinforceSender(Reinforce):
    """For a supervised receiver, which stays unsure for longer, and so rewards a signal less."""

    usual_entropy = 0.1


@dataclass(frozen=True)
class Supervised(Baseline):
    """A receiver that is told the true type after each game, and minimises the cross-entropy."""

    entropy: ClassVar[float] = 0.0  # type: ignore[misc]  # so that it is no parameter
    sees_types = True


@dataclass(frozen=True)
class Gumbel(Baseline):
    """Both players minimise the receiver's cross-entropy, through Gumbel-softmax signals.

    Args:
        temperature: Of the softmax that relaxes a signal in training.
        straight_through: Train the receiver on the discrete signal, and the sender as if it had
            been the relaxed one.
    """

    temperature: float = 1.0
    straight_through: bool = False
    sees_types = True
    usual_entropy = 0.2
    source = "the Gumbel-softmax estimator"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.__dict__.update(
            temperature=real_number("temperature", self.temperature, 1e-3, 1e3),
            straight_through=flag("straight_through", self.straight_through),
        )

    def stack(
        self, modules: Sequence["nn.Module"], observations: int, actions: int, rngs: Generators
    ) -> "Stack":
        from lewis_agents.neural.networks import Networks
        from lewis_agents.neural.stacks import GumbelStack

        networks = Networks(modules, observations, self.rate)
        entropy = self.entropy_with(actions)
        return GumbelStack(
            networks, rngs, self.batch_size, entropy, self.temperature, self.straight_through
        )

    def __call__(self, *arguments: object) -> NoReturn:
        raise InputError(NO_OTHER_PARTNER)


reinforce_supervised = Pair(
    ReinforceSender(),
    Supervised(),
    source="the REINFORCE estimator, with a supervised receiver",
    summary="A REINFORCE sender, and a receiver that is trained on the true type.",
)
