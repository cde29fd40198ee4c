"""The built-in PyTorch learners. Nothing here imports torch until one is used."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self

import numpy as np

from lewis_agents.neural.layouts import EMBEDDING, Factory, Layout, layout_of
from lewis_agents.runtime.global_generators import kept_globals, seed_globals
from lewis_agents.runtime.pair import Pair
from lewis_env.checks import InputError, flag, known_keys, real_number, refusal, whole_number
from lewis_env.games.script import Move, Script
from lewis_env.protocol import BatchAgent, Learner, Space

if TYPE_CHECKING:
    from torch import nn

    from lewis_agents.neural.networks import Networks
    from lewis_agents.neural.stacks import Stack

MISSING = (
    "the neural learners need PyTorch and greenlet, which are not both installed. Add them with "
    'the torch extra: pip install ".[torch]" in the checkout'
)
NO_OTHER_PARTNER = (
    "gumbel passes gradients from its receiver to its sender, so it fills both roles of a "
    "two-player game, with the same parameters, and takes no other partner"
)
Generators = Sequence[np.random.Generator]
NETWORKS = ("mlp", "gru")
FEW_ACTIONS = 10
ROW_DECAY = 0.06
MOST_NUMBERS = 1 << 26  # in the weights of a network for rows, and in a batch of its rows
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
            In a game of messages REINFORCE's default also grows with the payoff.
        network: "mlp"; "gru", for messages; or `factory(observation_space, action_space)`, which
            makes an `nn.Module` from one-hot parts, joined, to the logits of each part, joined.
        weight_decay: Each update shrinks the weights by this times `rate`, as AdamW does. By
            default only the built-in networks have any, and only in a game of messages.
    """

    hidden: int = 32
    batch_size: int = 32
    rate: float = 0.02
    entropy: float | None = None
    network: str | Factory = "mlp"
    weight_decay: float | None = field(default=None, kw_only=True)
    sees_types: ClassVar[bool] = False  # beyond its payoff
    usual_entropy: ClassVar[float] = 0.13  # with up to `FEW_ACTIONS`
    row_entropy: ClassVar[float] = 0.2  # the same, for each part of a row

    def __post_init__(self) -> None:
        self.__dict__.update(
            hidden=whole_number("hidden", self.hidden, 0, 1 << 16),
            batch_size=whole_number("batch_size", self.batch_size, 1, 1 << 16),
            rate=real_number("rate", self.rate, 0, 100),
            entropy=None if self.entropy is None else real_number("entropy", self.entropy, 0, 1e6),
        )
        if self.weight_decay is not None:
            self.__dict__.update(
                weight_decay=real_number("weight_decay", self.weight_decay, 0, 1e6)
            )
        if self.rate * (self.weight_decay or 0) >= 1:
            raise refusal("weight_decay", "less than 1 / rate", self.weight_decay)
        if isinstance(self.network, str) and (name := self.network.strip().lower()) in NETWORKS:
            self.__dict__.update(network=name)
            if name == "gru" and not self.hidden:
                raise refusal("hidden", "at least 1 in a gru", self.hidden)
            return
        if not callable(self.network) or hasattr(type(self.network), "state_dict"):  # a module
            allowed = (
                '"mlp", "gru", or a function (observation_space, action_space) that makes a module'
            )
            raise refusal("network", allowed, self.network)
        if self.hidden != type(self).hidden:
            raise InputError("hidden has no effect on a network of your own. Leave it out")

    def parameters(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def shown_parameters(self) -> dict[str, Any]:
        """Saved results know a learner by these, and many were saved without a `weight_decay`."""
        return {k: v for k, v in self.parameters().items() if (k, v) != ("weight_decay", None)}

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

    def module(self, layout: Layout, rng: np.random.Generator) -> "nn.Module":
        from lewis_agents.neural.networks import make_module

        return make_module(self.network, self.hidden, layout, rng)

    def work(self, layout: Layout) -> float:
        """Roughly the numbers that an update of one run touches; infinite if it must run alone."""
        inputs, outputs = sum(layout.reads), sum(layout.writes)
        size: int | None = self._weights(layout)
        if callable(self.network):
            from lewis_agents.neural.networks import stackable_size
            from lewis_agents.neural.torch_state import training

            rng = np.random.default_rng(0)
            with kept_globals(), training():
                seed_globals(0)
                modules = [self.module(layout, rng) for _ in range(TRIED_TOGETHER)]
                size = stackable_size(modules, layout)
        if size is None:
            return math.inf
        if layout.plain:
            return size + (inputs + self.batch_size) * outputs
        # An update on rows takes many more calls, so a stack gains by its width for longer.
        products = size * self._steps(layout) * self.batch_size
        return (size + products / 256 + self._batch_entries(layout)) / 16

    def stack(self, modules: Sequence["nn.Module"], layout: Layout, rngs: Generators) -> "Stack":
        """One run for each module and generator."""
        from lewis_agents.neural.networks import Networks

        decay = self.weight_decay
        if decay is None:
            decay = 0.0 if layout.plain or callable(self.network) else ROW_DECAY
        return self._stack(Networks(modules, layout, self.rate, decay), rngs)

    def for_move(self, script: Script, move: Move) -> Learner:
        """Spaces do not tell which parts are the message, the candidates or the end symbol."""
        return partial(self._agent, self._checked(layout_of(script, move)))

    def __call__(
        self, observation_space: Space, action_space: Space, rng: np.random.Generator
    ) -> BatchAgent:
        layout = self._checked(Layout(observation_space, action_space))
        return self._agent(layout, observation_space, action_space, rng)

    def _stack(self, networks: "Networks", rngs: Generators) -> "Stack":
        from lewis_agents.neural.stacks import ReinforceStack, SupervisedStack

        if self.sees_types:
            return SupervisedStack(networks, rngs, self.batch_size, 0.0)
        stack = ReinforceStack(networks, rngs, self.batch_size, self._entropy_in(networks.layout))
        stack.follows_payoff = self.entropy is None and not networks.layout.plain
        return stack

    def _entropy_in(self, layout: Layout) -> float:
        actions = max(layout.choices)
        if layout.plain or self.entropy is not None:
            return self.entropy_with(actions)
        return self.row_entropy * math.log(FEW_ACTIONS, max(actions, FEW_ACTIONS))

    def _agent(self, layout: Layout, seen: Space, chosen: Space, rng: np.random.Generator) -> Any:
        self.load()
        from lewis_agents.neural.baseline_agent import NetworkAgent, SupervisedAgent
        from lewis_agents.neural.torch_state import training

        with training():
            stack = self.stack([self.module(layout, rng)], layout, [rng])
        return SupervisedAgent(stack) if self.sees_types else NetworkAgent(stack)

    def _checked(self, layout: Layout) -> Layout:
        if self.network == "gru" and not layout.role:
            raise InputError(
                'network "gru" writes and reads messages, so it needs its place in a MessageGame. '
                'Use "mlp"'
            )
        weights = 0 if callable(self.network) else self._weights(layout)
        if not layout.plain and (need := max(weights, self._batch_entries(layout))) > MOST_NUMBERS:
            raise InputError(
                f"network is too large: weights or a batch would hold {need:,} numbers, and the "
                f"limit is {MOST_NUMBERS:,}. Lower hidden, batch_size, the vocabulary or the length"
            )
        return layout

    def _steps(self, layout: Layout) -> int:
        if self.network != "gru":
            return 1
        return len(layout.writes if layout.role == "sender" else layout.reads)

    def _weights(self, layout: Layout) -> int:
        """Of a built-in network, roughly."""
        inputs, outputs = sum(layout.reads), sum(layout.writes)
        cell = 3 * self.hidden * (self.hidden + EMBEDDING) if self.network == "gru" else 0
        return cell + ((inputs + outputs) * self.hidden or inputs * outputs)

    def _batch_entries(self, layout: Layout) -> int:
        row = sum(layout.reads) + sum(layout.writes) + layout.candidates * len(layout.writes)
        return self.batch_size * (row + self.hidden * self._steps(layout) // 4)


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

    def _stack(self, networks: "Networks", rngs: Generators) -> "Stack":
        from lewis_agents.neural.stacks import GumbelStack

        entropy = self._entropy_in(networks.layout)
        return GumbelStack(
            networks, rngs, self.batch_size, entropy, self.temperature, self.straight_through
        )

    def _agent(self, *arguments: object) -> NoReturn:
        raise InputError(NO_OTHER_PARTNER)


reinforce_supervised = Pair(
    ReinforceSender(),
    Supervised(),
    source="the REINFORCE estimator, with a supervised receiver",
    summary="A REINFORCE sender, and a receiver that is trained on the true type.",
)
