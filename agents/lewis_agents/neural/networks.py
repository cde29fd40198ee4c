"""One network for each of several runs, computed and trained as a single model."""

import copy
import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.func import functional_call, stack_module_state, vmap

from lewis_agents.neural import loops
from lewis_agents.neural.layers import Sloped
from lewis_agents.neural.layouts import Factory, Layout
from lewis_agents.neural.loops import Singles
from lewis_agents.neural.modules import MLP, Reader, Recurrent, Write, Writer, mlp
from lewis_agents.neural.perceptron import Perceptron
from lewis_env.checks import InputError, Ints, refusal

MOST_TRIED = 64
BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8  # of Adam, as in PyTorch


class Unstackable(InputError):
    """The modules do not compute together what each computes alone."""


class Evaluation(Protocol):
    """Logits `[run, row, logit]`, and the way back from slopes by them to the parameters."""

    @property
    def logits(self) -> Tensor: ...

    def gradients(self, slopes: Tensor) -> Sequence[Singles]: ...


class Traced(NamedTuple):
    """An `Evaluation` that autograd has followed."""

    logits: Tensor
    trained: Sequence[Tensor]

    def gradients(self, slopes: Tensor) -> Sequence[Singles]:
        number = Sloped.apply(self.logits, slopes)
        found = torch.autograd.grad(number, self.trained, materialize_grads=True)
        return [each.numpy() for each in found]


def make_module(
    network: str | Factory, hidden: int, layout: Layout, rng: np.random.Generator
) -> nn.Module:
    """A new network, whose first weights come from `rng`."""
    outside = torch.get_rng_state()
    torch.default_generator.manual_seed(int(rng.integers(2**63)))
    try:
        if callable(network):
            return _checked(network(*copy.deepcopy((layout.inputs, layout.outputs))), layout)
        if network == "gru":
            return (Writer if layout.role == "sender" else Reader)(hidden, layout)
        return mlp(hidden, layout)
    finally:
        torch.set_rng_state(outside)


def one_hot(rows: Ints, parts: Sequence[int], dtype: torch.dtype) -> Tensor:
    """`rows[..., part]`, with each part one-hot, and those joined."""
    width, start = sum(parts), 0
    ones = np.zeros((*rows.shape[:-1], width), np.float32)
    firsts = np.arange(0, ones.size, width).reshape(rows.shape[:-1])
    for part, size in enumerate(parts):
        ones.reshape(-1)[firsts + start + rows[..., part]] = 1
        start += size
    return torch.from_numpy(ones).to(dtype)


def _trial_inputs(layout: Layout, dtype: torch.dtype) -> Tensor:
    """Rows in which each part takes each of its values, or the first of very many."""
    count = max(layout.reads) if layout.plain else min(max(layout.reads), MOST_TRIED)
    return one_hot(np.arange(count)[:, None] % layout.reads, layout.reads, dtype)


def _checked(module: nn.Module, layout: Layout) -> nn.Module:
    """A copy, since a factory may hand every run the same trained module."""
    if not isinstance(module, nn.Module):
        raise refusal("what network returns", "a torch.nn.Module", module)
    module = copy.deepcopy(module).eval()
    for parameter in module.parameters():
        parameter.data = parameter.data.contiguous()
    if not any(parameter.requires_grad for parameter in module.parameters()):
        raise InputError("network has no parameters to train")
    types = {each.dtype for each in module.parameters()}
    if types not in ({torch.float32}, {torch.float64}):
        raise refusal("the type of network's parameters", "float32 or float64 for all", types)
    trial = _trial_inputs(layout, types.pop())
    rows, inputs = trial.shape
    try:
        logits, again = module(trial), module(trial[[0, *range(rows)]])
    except RuntimeError as error:
        raise InputError(f"network fails on rows of {inputs} one-hot inputs: {error}") from error
    expected = rows, sum(layout.writes)
    if (shape := getattr(logits, "shape", type(logits).__name__)) != expected:
        found = shape if isinstance(shape, str) else tuple(shape)
        raise InputError(
            f"network must map {rows} one-hot rows to logits of shape {expected}, not {found}"
        )
    if not _agree(logits, again[1:]):
        raise InputError(
            "network must give an observation the same logits every time, whatever other rows "
            "come with it, since they are its policy"
        )
    return module


def _agree(first: Tensor, second: Tensor) -> bool:
    return torch.allclose(first, second, rtol=1e-3, atol=1e-4, equal_nan=True)


class Networks:
    """A lone module is trained in place. Several are trained as their stacked parameters."""

    def __init__(
        self, modules: Sequence[nn.Module], layout: Layout, rate: float = 0.0, decay: float = 0.0
    ) -> None:
        self.runs, self.layout, self._rate, self._decay = len(modules), layout, rate, decay
        self.modules, self.dtype = modules, next(modules[0].parameters()).dtype
        self._parameters = dict(modules[0].named_parameters())
        self._buffers: dict[str, Tensor] = {}
        self._by_hand = all(type(each) is MLP and each.is_as_made for each in modules)
        self._in_place = True  # whether a lone module holds the parameters
        if self.runs > 1:
            self._stack()
        self.trained = [each for each in self._parameters.values() if each.requires_grad]
        self._views: list[Singles] = []
        self._moments = [np.zeros((2, each.size), each.dtype) for each in self._arrays()]
        self.steps = 0

    @property
    def writes_in_turn(self) -> bool:
        """Whether the logits of a part depend on what was chosen for those before it."""
        return isinstance(self.modules[0], Writer)

    def evaluate(self, rows: Ints, write: Write | None = None) -> Evaluation:
        """For observations `rows[run, row, part]`."""
        reads = self.layout.reads
        if self._by_hand:
            return Perceptron(self._arrays(), loops.dense(rows) + loops.starts_of(reads)[:-1])
        return Traced(self.logits(one_hot(rows, reads, self.dtype), write), self.trained)

    def logits(self, inputs: Tensor, write: Write | None = None) -> Tensor:
        """`[run, row, logit]` for `inputs[run, row]`, followed by autograd."""
        module = self.modules[0]
        if self._by_hand or isinstance(module, Recurrent):
            parameters = [x if self.runs > 1 else x[None] for x in self._parameters.values()]
            return module.stacked(parameters, inputs, write)
        if self.runs == 1 and self._in_place:
            return module(inputs[0])[None]
        if self.runs == 1:
            return functional_call(module, self._parameters, inputs[0])[None]

        def forward(state: dict[str, Tensor], rows: Tensor) -> Tensor:
            return functional_call(module, state, rows)

        return vmap(forward)(self._parameters | self._buffers, inputs)

    def step(self, gradients: Sequence[Singles]) -> None:
        """That of `torch.optim.AdamW`, whose calls take longer than a small stack's arithmetic."""
        self.steps += 1
        rate, unbias = self._rate / (1 - BETA1**self.steps), 1 / math.sqrt(1 - BETA2**self.steps)
        numbers = 1 - self._rate * self._decay, rate, 1 - BETA1, 1 - BETA2, unbias, EPSILON
        typed = np.array(numbers, self._moments[0].dtype)
        for each, gradient, moments in zip(self._arrays(), gradients, self._moments, strict=True):
            if each.flags.c_contiguous:
                loops.adam(each.ravel(), gradient.ravel(), moments, typed)
            else:  # stored by column
                loops.adam(each.ravel("K"), gradient.swapaxes(-1, -2).ravel(), moments, typed)

    def has_diverged(self) -> NDArray[np.bool_]:
        """By run: whether the last parameter is NaN, which most gradients that are NaN reach."""
        return has_nan(self._arrays()[-1])

    def weights(self) -> list[Tensor]:
        """A copy of all that training changes."""
        return [each.detach().clone() for each in self.trained]

    def of_run(self, run: int, weights: Sequence[Tensor]) -> "Networks":
        """One run's network, as it was when `weights` were taken, to compute with and not train."""
        names = [name for name, each in self._parameters.items() if each.requires_grad]
        taken = [each[run] for each in weights] if self.runs > 1 else weights
        lone = copy.copy(self)
        lone.runs, lone.modules, lone._in_place = 1, [self.modules[run]], False
        lone._parameters = dict(self.modules[run].named_parameters())
        lone._parameters.update(zip(names, taken, strict=True))
        lone.trained = list(taken)
        return lone

    def module_with(self, run: int, weights: Sequence[Tensor]) -> nn.Module:
        """One run's module, as it was when `weights` were taken."""
        module = copy.deepcopy(self.modules[run])
        trained = (each for each in module.parameters() if each.requires_grad)
        for own, taken in zip(trained, weights, strict=True):
            own.detach().copy_(taken[run] if self.runs > 1 else taken)
        return module

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_views": []}  # a copy of a view would be none

    def _arrays(self) -> list[Singles]:
        """Views `[run, …]` of `trained`. A lone module's owner may replace its tensors."""
        if self.runs == 1:
            return [each.detach().numpy()[None] for each in self.trained]
        self._views = self._views or [each.detach().numpy() for each in self.trained]
        return self._views

    def _stack(self) -> None:
        try:
            self._parameters, self._buffers = stack_module_state(list(self.modules))
            if self._by_hand or isinstance(self.modules[0], Recurrent):
                for name, each in self._parameters.items():
                    if "weight" in name and "embedding" not in name:  # `layers` says why
                        each.data = each.data.mT.contiguous().mT
                return
            trial = _trial_inputs(self.layout, self.dtype)
            together = self.logits(trial.expand(self.runs, -1, -1))
        except Exception as error:  # vmap raises many kinds, and each module works alone
            raise Unstackable(f"network makes modules that cannot be stacked: {error}") from error
        if not _agree(together, torch.stack([module(trial) for module in self.modules])):
            raise Unstackable("network makes modules that differ beyond their tensors")


def has_nan(values: Singles) -> NDArray[np.bool_]:
    """For each entry of the first axis."""
    return np.asarray(np.isnan(values).reshape(len(values), -1).any(axis=1))


def stackable_size(modules: Sequence[nn.Module], layout: Layout) -> int | None:
    """The parameters in one of the modules, or None if they cannot be stacked."""
    try:
        networks = Networks(modules, layout)
        trial = _trial_inputs(layout, networks.dtype).expand(len(modules), -1, -1)
        torch.autograd.grad(networks.logits(trial).sum(), networks.trained, allow_unused=True)
    except (Unstackable, RuntimeError):
        return None
    return sum(each.numel() for each in modules[0].parameters())
