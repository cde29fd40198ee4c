"""The steps of `nn.GRUCell` for many runs at once, and their gradient.

PyTorch multiplies the matrices. All else of a step is one compiled loop, since the many small
operations of the gates would each go over the whole stack.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd import Function

from lewis_agents.neural.loops import HALF, ONE, Singles, tanh
from lewis_agents.runtime.compiler import over_arrays
from lewis_env.checks import Ints

RESET, KEEP, NEW, RECALLED = range(4)  # the gates, and the state's term in the new one


class Unrolling:
    """`terms[run, symbol]` is what a symbol adds to the gates. No `first` state means zeros."""

    def __init__(
        self,
        terms: Tensor,
        weight: Tensor,
        bias: Tensor,
        length: int,
        rows: int,
        first: Tensor | None,
    ) -> None:
        self._inputs = terms, weight, bias, first
        runs, _, units = weight.shape
        self._terms = terms.detach().numpy().reshape(runs, -1, 3, units)
        self._weight, self._bias = weight.detach(), bias.detach().numpy().reshape(runs, 3, units)
        self._recalled = weight.new_empty(runs, rows, 3 * units)
        self.states = weight.new_empty(runs, length + 1, rows, units)
        self.states[:, 0] = 0 if first is None else first.detach()
        self._from_zeros, self._kept = first is None, torch.is_grad_enabled()
        self._gates = np.empty((length if self._kept else 1, runs, rows, 4, units), np.float32)
        self._symbols: list[Ints] = []

    def step(self, symbols: Ints) -> Tensor:
        """Read `symbols[run, row]`. Returns the next state, without a gradient."""
        step, symbols = len(self._symbols), symbols.copy()
        self._symbols.append(symbols)
        if step or not self._from_zeros:
            torch.bmm(self.states[:, step], self._weight.mT, out=self._recalled)
        else:
            self._recalled.zero_()
        recalled = self._recalled.numpy().reshape(*symbols.shape, 3, -1)
        gates = self._gates[step if self._kept else 0]
        _forward(step, symbols, self._terms, recalled, self._bias, gates, self.states.numpy())
        return self.states[:, step + 1]

    def finish(self, start: int) -> Tensor:
        """The rows of the states after each step from `start` on, with their gradient."""
        return _Unrolled.apply(self, start, *self._inputs)

    def gradients(self, start: int, slopes: Tensor) -> tuple[Tensor | None, ...]:
        """By the terms, the weight, the bias and the first state, from `slopes` by the states."""
        runs, _, rows, units = self.states.shape
        length, skipped = len(self._symbols), int(self._from_zeros)
        slopes = slopes.view(runs, length - start, rows, units)
        by_terms, by_bias = np.zeros_like(self._terms), np.zeros_like(self._bias)
        by_recalled = np.empty((runs, length, rows, 3, units), np.float32)
        recalled = torch.from_numpy(by_recalled).flatten(3)
        carried = slopes[:, -1].clone(memory_format=torch.contiguous_format)
        weight = self._weight.contiguous()
        for step in reversed(range(length)):
            known = self._symbols[step], self._gates[step], self.states.numpy()
            _backward(step, *known, carried.numpy(), by_recalled, by_terms, by_bias)
            if step >= skipped:
                carried.baddbmm_(recalled[:, step], weight)
            if step > start:
                carried += slopes[:, step - start - 1]
        before = self.states[:, skipped:-1].flatten(1, 2)
        return (
            torch.from_numpy(by_terms).flatten(2),
            before.mT.bmm(recalled[:, skipped:].flatten(1, 2)).mT,
            torch.from_numpy(by_bias).flatten(1),
            None if self._from_zeros else carried,
        )


class _Unrolled(Function):
    @staticmethod
    def forward(context: Any, unrolling: Unrolling, start: int, *inputs: Tensor) -> Tensor:
        context.unrolling, context.start = unrolling, start
        return unrolling.states[:, start + 1 :].flatten(1, 2)

    @staticmethod
    def backward(context: Any, slopes: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *context.unrolling.gradients(context.start, slopes)


@over_arrays
def _forward(
    step: int,
    symbols: Ints,
    terms: Singles,
    recalled: Singles,
    bias: Singles,
    gates: Singles,
    states: Singles,
) -> None:
    units = states.shape[3]
    for run in range(symbols.shape[0]):
        for row in range(symbols.shape[1]):
            symbol = symbols[run, row]
            for gate in range(NEW):
                for unit in range(units):
                    total = recalled[run, row, gate, unit] + bias[run, gate, unit]
                    total += terms[run, symbol, gate, unit]
                    gates[run, row, gate, unit] = HALF + HALF * tanh(HALF * total)
            for unit in range(units):
                gates[run, row, RECALLED, unit] = (
                    recalled[run, row, NEW, unit] + bias[run, NEW, unit]
                )
            for unit in range(units):
                total = gates[run, row, RESET, unit] * gates[run, row, RECALLED, unit]
                gates[run, row, NEW, unit] = tanh(total + terms[run, symbol, NEW, unit])
            for unit in range(units):
                new, before = gates[run, row, NEW, unit], states[run, step, row, unit]
                states[run, step + 1, row, unit] = new + gates[run, row, KEEP, unit] * (
                    before - new
                )


@over_arrays
def _backward(
    step: int,
    symbols: Ints,
    gates: Singles,
    states: Singles,
    slopes: Singles,
    by_recalled: Singles,
    by_terms: Singles,
    by_bias: Singles,
) -> None:
    """`slopes` are by the state after the step. What passes straight through is left in them."""
    units = states.shape[3]
    by_gate = np.empty((3, units), np.float32)  # before its sigmoid or tanh
    for run in range(symbols.shape[0]):
        for row in range(symbols.shape[1]):
            symbol = symbols[run, row]
            for unit in range(units):
                keep, new = gates[run, row, KEEP, unit], gates[run, row, NEW, unit]
                reset, renewed = gates[run, row, RESET, unit], slopes[run, row, unit] * (ONE - keep)
                by_new, recalled = renewed * (ONE - new * new), gates[run, row, RECALLED, unit]
                by_gate[RESET, unit] = by_new * recalled * reset * (ONE - reset)
                by_gate[KEEP, unit] = renewed * keep * (states[run, step, row, unit] - new)
                by_gate[NEW, unit] = by_new
            for gate in range(3):
                for unit in range(units):
                    by_terms[run, symbol, gate, unit] += by_gate[gate, unit]
            for unit in range(units):
                by_gate[NEW, unit] *= gates[run, row, RESET, unit]
                slopes[run, row, unit] *= gates[run, row, KEEP, unit]
            for gate in range(3):
                for unit in range(units):
                    by_recalled[run, step, row, gate, unit] = by_gate[gate, unit]
                    by_bias[run, gate, unit] += by_gate[gate, unit]
