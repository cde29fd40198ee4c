"""`compositional` as a learner: its parameters, and the games that it refuses."""

from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from gymnasium import spaces

from lewis_agents.codes.beliefs import check_size
from lewis_agents.codes.receiver import LEAST_SLIP, CodeReceiver
from lewis_agents.codes.sender import CodeSender
from lewis_agents.codes.words import Layout, layout_of
from lewis_agents.runtime.pair import Pair
from lewis_env.checks import Floats, InputError, known_keys, real_number, refusal
from lewis_env.games.script import Move, Script
from lewis_env.protocol import Space, spaces_of


@dataclass(frozen=True)
class CompositionalSender:
    """Draws a place in the message for each attribute and a word for each value, and keeps them."""

    def for_move(self, script: Script, move: Move) -> Self:
        """Refuse a game that it cannot play. Its agent is told nothing of the game."""
        layout = _layout(*spaces_of(move))
        if script.end is not None and not layout.survives_an_end:
            raise InputError(
                "with variable_length, compositional needs words without the end symbol, and has "
                f"too few. Give it a vocabulary of {max(layout.attributes) + 1:,}"
            )
        return self

    def __call__(
        self, observation_space: Space, action_space: Space, rng: np.random.Generator
    ) -> CodeSender:
        return CodeSender(_layout(observation_space, action_space), rng)


@dataclass(frozen=True)
class CompositionalReceiver:
    """Infers from its payoffs where each attribute stands, and what its words mean.

    Args:
        slip: Its first guess at the chance that an attribute comes out wrong though it was
            rightly read. It estimates that chance as it plays.
    """

    slip: float = 0.04
    payoff_range: ClassVar[tuple[float, float]] = (0.0, 1.0)

    def __post_init__(self) -> None:
        vars(self)["slip"] = real_number("compositional: slip", self.slip, LEAST_SLIP, 0.4)

    def parameters(self) -> dict[str, Any]:
        return asdict(self)

    def with_parameters(self, **changes: Any) -> Self:
        return replace(self, **known_keys("compositional: key", changes.items(), self.parameters()))

    def for_move(self, script: Script, move: Move) -> Self:
        """Refuse a game that it cannot play. Its agent is told nothing of the game."""
        self._layout(*spaces_of(move))
        return self

    def load(self) -> None:
        """Compile its equations, or fetch them from the cache."""
        CodeReceiver(layout_of((2,), 2, 1), self.slip, np.random.default_rng(0))

    def check_payoffs(self, payoffs: Floats) -> None:
        """Refuse payoffs that are no share of the attributes."""
        for payoff in (payoffs.min(), payoffs.max()):
            if not 0 <= payoff <= 1:
                raise refusal("payoffs", "from 0 to 1 for the receiver of compositional", payoff)

    def __call__(
        self, observation_space: Space, action_space: Space, rng: np.random.Generator
    ) -> CodeReceiver:
        return CodeReceiver(self._layout(observation_space, action_space), self.slip, rng)

    def _layout(self, heard: Space, answers: Space) -> Layout:
        if isinstance(heard, spaces.MultiDiscrete) and isinstance(answers, spaces.Discrete):
            raise InputError(
                "the receiver of compositional names each attribute, and cannot point at a "
                "candidate. Play without distractors, or with another receiver"
            )
        layout = _layout(answers, heard)
        check_size(layout)
        return layout


def _layout(meanings: Space, messages: Space) -> Layout:
    attributes, symbols = _sizes(meanings), _sizes(messages)
    if len(set(symbols)) > 1:
        raise InputError(
            f"compositional needs one vocabulary for all positions of a message, not {messages}. "
            "Is its sender in the place of the receiver, or the reverse?"
        )
    return layout_of(attributes, symbols[0], len(symbols))


def _sizes(space: Space) -> tuple[int, ...]:
    if not isinstance(space, spaces.MultiDiscrete):
        raise InputError(
            "compositional needs meanings with attributes and messages of symbols, as in a "
            f"MessageGame, not {space}. For one type and one signal, use matching"
        )
    if space.nvec.ndim != 1 or not space.nvec.size or space.nvec.min() < 2 or space.start.any():
        raise InputError(f"compositional needs rows of parts with 2 or more values from 0: {space}")
    return tuple(space.nvec.tolist())


compositional = Pair(
    CompositionalSender(),
    CompositionalReceiver(),
    source="this project, after Catteeuw & Manderick, §6",
    summary="The sender keeps a random code for each attribute; the receiver infers it.",
)
