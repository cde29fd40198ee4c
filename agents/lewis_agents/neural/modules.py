"""The built-in networks. Each computes one run in `forward`, and many at once in `stacked`."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from lewis_agents.neural.gru import Unrolling
from lewis_agents.neural.layers import Linear
from lewis_agents.neural.layouts import EMBEDDING, Layout
from lewis_env.checks import Ints

Write = Callable[[int, Tensor], Ints]  # a position and its logits [run, row, symbol] to symbols
_linear = partial(nn.Linear, dtype=torch.float32)  # as in a worker, whatever is set here


class MLP(nn.Sequential):
    """One-hot inputs go through `Perceptron`, and only the relaxed ones of Gumbel come here."""

    @property
    def is_as_made(self) -> bool:
        """A user's factory may hand back a trained one, with layers frozen, added or exchanged."""
        shapes = [nn.Linear], [nn.Linear, nn.Tanh, nn.Linear]
        usual = [each.requires_grad and each.dtype == torch.float32 for each in self.parameters()]
        return list(map(type, self)) in shapes and usual == [True] * (len(self) + 1)

    @staticmethod
    def stacked(parameters: Sequence[Tensor], inputs: Tensor, write: object) -> Tensor:
        units, output = Linear.apply(inputs, *parameters[:2]), parameters[2:]
        return Linear.apply(units.tanh_(), *output) if output else units


def mlp(hidden: int, layout: Layout) -> nn.Module:
    inputs, outputs = sum(layout.reads), sum(layout.writes)
    if hidden:
        first = _encoder(layout, hidden) if layout.role == "sender" else _linear(inputs, hidden)
        return MLP(first, nn.Tanh(), _linear(hidden, outputs))
    return MLP(_linear(inputs, outputs))


def _encoder(layout: Layout, hidden: int) -> nn.Linear:
    """Its units get a variance of 1. With PyTorch's small weights, meanings long sound alike."""
    layer = _linear(sum(layout.reads), hidden)
    nn.init.normal_(layer.weight, std=len(layout.reads) ** -0.5)
    return layer


class Recurrent(nn.Module):
    """A GRU over embedded symbols, with a linear layer from its state to logits."""

    def __init__(self, hidden: int, symbols: int, length: int, outputs: int) -> None:
        super().__init__()
        self.length = length
        self.embedding = nn.Embedding(symbols, EMBEDDING, dtype=torch.float32)
        self.cell = nn.GRUCell(EMBEDDING, hidden, dtype=torch.float32)
        self.output = _linear(hidden, outputs)


class Reader(Recurrent):
    """Reads a message to its full length, and gives all logits from its last state."""

    def __init__(self, hidden: int, layout: Layout) -> None:
        super().__init__(hidden, max(layout.reads), len(layout.reads), sum(layout.writes))

    def forward(self, messages: Tensor) -> Tensor:
        state = None
        for symbols in messages.chunk(self.length, dim=1):
            state = self.cell(symbols @ self.embedding.weight, state)
        return self.output(state)

    def stacked(self, parameters: Sequence[Tensor], messages: Tensor, write: object) -> Tensor:
        vectors, input_weight, state_weight, input_bias, state_bias, *output = parameters
        runs, rows, _ = messages.shape
        messages = messages.reshape(runs, rows * self.length, -1)
        if messages.requires_grad:  # each relaxed symbol has a vector of its own
            vectors, symbols = messages.bmm(vectors), np.tile(range(rows * self.length), (runs, 1))
        else:
            symbols = messages.numpy().argmax(axis=2)
        terms = Linear.apply(vectors, input_weight, input_bias)
        unrolling = Unrolling(terms, state_weight, state_bias, self.length, rows, None)
        for position in range(self.length):
            unrolling.step(symbols[:, position :: self.length])
        return Linear.apply(unrolling.finish(self.length - 1), *output)


class Writer(Recurrent):
    """Begins in a state made from the meaning, and reads each symbol that it has written."""

    def __init__(self, hidden: int, layout: Layout) -> None:
        symbols = max(layout.writes)
        super().__init__(hidden, symbols + 1, len(layout.writes), symbols)  # the last is the start
        self.encoder = _encoder(layout, hidden)

    def forward(self, meanings: Tensor, messages: Tensor | None = None) -> Tensor:
        """The logits of each position, given the symbols before it: by default its likeliest."""
        state, logits = self.encoder(meanings), []
        symbols = torch.full((len(meanings),), self.output.out_features)
        for position in range(self.length):
            state = self.cell(self.embedding(symbols), state)
            logits.append(self.output(state))
            symbols = logits[-1].argmax(1) if messages is None else messages[:, position]
        return torch.cat(logits, dim=1)

    def stacked(self, parameters: Sequence[Tensor], meanings: Tensor, write: Write) -> Tensor:
        vectors, input_weight, state_weight, input_bias, state_bias, *output = parameters[:-2]
        runs, rows, _ = meanings.shape
        terms = Linear.apply(vectors, input_weight, input_bias)
        first = Linear.apply(meanings, *parameters[-2:])
        unrolling = Unrolling(terms, state_weight, state_bias, self.length, rows, first)
        symbols, logits = np.full((runs, rows), self.output.out_features), []
        for position in range(self.length):
            with torch.no_grad():
                logits.append(Linear.apply(unrolling.step(symbols), *output))
            symbols = write(position, logits[-1])
        if not torch.is_grad_enabled():
            return torch.cat(logits, dim=2)
        together = Linear.apply(unrolling.finish(0), *output)
        return together.unflatten(1, (self.length, rows)).transpose(1, 2).flatten(2)
