"""What a network reads and writes in one move. Nothing here imports torch."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from lewis_env.checks import Ints
from lewis_env.games.script import Among, Move, Script
from lewis_env.protocol import Space, spaces_of

if TYPE_CHECKING:
    from torch import nn

EMBEDDING = 16  # numbers for each symbol, in a GRU
Factory = Callable[[Space, Space], "nn.Module"]


@dataclass(frozen=True)
class Layout:
    """A network maps the one-hot parts of `inputs`, joined, to logits for each part of `outputs`.

    One that points has logits for the attributes, as if it named the meaning. Its observation is
    `inputs` and then the attributes of each of its `candidates`.
    """

    inputs: Space
    outputs: Space
    candidates: int = 0
    end: int | None = None  # the symbol after which nothing of its action counts
    role: str = ""  # in a game of messages, "sender" or "receiver"

    @cached_property
    def reads(self) -> tuple[int, ...]:
        return _sizes(self.inputs)

    @cached_property
    def writes(self) -> tuple[int, ...]:
        return _sizes(self.outputs)

    @cached_property
    def plain(self) -> bool:
        """Whether it sees one number and chooses one, so that its policy is a table."""
        return not (self.inputs.shape or self.outputs.shape)

    @cached_property
    def choices(self) -> tuple[int, ...]:
        """The sizes of an action's parts."""
        return (self.candidates,) if self.candidates else self.writes

    def as_actions(self, rows: Ints) -> Ints:
        """Without their last axis, if an action is one number."""
        return rows if self.outputs.shape and not self.candidates else rows[..., 0]

    def shown(self, observations: Ints) -> Ints:
        """The candidates `[..., candidate, attribute]`."""
        candidates = observations[..., len(self.reads) :]
        return candidates.reshape(*observations.shape[:-1], self.candidates, -1)

    def right_actions(self, observations: Ints, types: Ints) -> Ints:
        """Those that name the types, or point at them."""
        if not self.candidates:
            return types
        return (self.shown(observations) == types[..., None, :]).all(-1).argmax(-1)[..., None]


def layout_of(script: Script, move: Move) -> Layout:
    inputs, outputs = spaces_of(move)
    if not (script.structured and move.sees):
        return Layout(inputs, outputs)
    if move.variable == script.moves[0].variable:
        writes_symbols = len(set(move.action_parts)) == 1
        return Layout(inputs, outputs, 0, script.end, "sender" if writes_symbols else "")
    message, shown, candidates = move.observation_parts, script.steps[move.sees[-1]], 0
    if isinstance(shown, Among) and move.sees[1:] and outputs == spaces.Discrete(shown.size):
        message, candidates = message[: -len(script.parts[shown.variable])], shown.size
        inputs, outputs = (spaces.MultiDiscrete([*x]) for x in (message, shown.meanings.attributes))
    return Layout(inputs, outputs, candidates, None, "receiver" if len(set(message)) == 1 else "")


def as_rows(values: Ints) -> Ints:
    """`[run, game, part]`: a plain value is a row of one part."""
    return values if values.ndim == 3 else values[..., None]


def said(messages: Ints, end: int | None) -> NDArray[np.bool_]:
    """Which symbols of `messages[run, position]` count: all up to the first end symbol, and it."""
    counts = np.ones(messages.shape, bool)
    if end is not None:
        np.logical_and.accumulate(messages[:, :-1] != end, axis=1, out=counts[:, 1:])
    return counts


def _sizes(space: Space) -> tuple[int, ...]:
    return (int(space.n),) if isinstance(space, spaces.Discrete) else tuple(space.nvec.tolist())
