"""Layers of many runs at once, with their gradients by hand. Tensors are `[run, row, unit]`.

A small product of matrices is up to four times as slow if its second factor lies transposed. So
stacks of the built-in networks store weights by column, and only a backward pass copies them.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function


class Linear(Function):
    """`nn.Linear`."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(inputs, weight)
        return torch.baddbmm(bias[:, None], inputs, weight.mT)

    @staticmethod
    def backward(context: Any, slopes: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        (inputs, weight), slopes = context.saved_tensors, slopes.contiguous()
        by_input = slopes.bmm(weight.contiguous()) if context.needs_input_grad[0] else None
        return by_input, inputs.mT.bmm(slopes).mT, slopes.sum(1)


class Sloped(Function):
    """A number whose gradient by `tensor` is `slopes`. Autograd, given them, would import SymPy."""

    @staticmethod
    def forward(context: Any, tensor: Tensor, slopes: Tensor) -> Tensor:
        context.slopes = slopes
        return tensor.new_zeros(())

    @staticmethod
    def backward(context: Any, _: Tensor) -> tuple[Tensor, None]:
        return context.slopes, None
