"""One network for each of several runs, computed and trained as a single model."""

import copy
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call, stack_module_state, vmap
from torch.optim.adam import adam

from lewis_agents.neural.layouts import Factory, Layout
from lewis_agents.neural.modules import MLP, Reader, Recurrent, RowMLP, Write, Writer, mlp
from lewis_env.checks import InputError, Ints, refusal

MOST_TRIED = 64


class Unstackable(InputError):
    """The modules do not compute together what each computes alone."""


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
    if not any(parameter.requires_grad for parameter in module.parameters()):
        raise InputError("network has no parameters to train")
    trial = _trial_inputs(layout, next(module.parameters()).dtype)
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
        self._in_place = True  # whether a lone module holds the parameters
        if self.runs > 1:
            self._stack()
        self.trained = [each for each in self._parameters.values() if each.requires_grad]
        self._means = [torch.zeros_like(each) for each in self.trained]
        self._squares = [torch.zeros_like(each) for each in self.trained]
        self._steps = [torch.zeros((), dtype=torch.float32) for _ in self.trained]

    @property
    def steps(self) -> int:
        return int(self._steps[0])

    @property
    def writes_in_turn(self) -> bool:
        """Whether the logits of a part depend on what was chosen for those before it."""
        return isinstance(self.modules[0], Writer)

    def logits(self, inputs: Tensor | None = None, write: Write | None = None) -> Tensor:
        """`[run, row, logit]` for `inputs[run, row]`, or else for every plain observation."""
        module, parameters = self.modules[0], list(self._parameters.values())
        if self.runs > 1 and type(module) is MLP:
            return MLP.stacked(parameters, inputs)
        if inputs is None:
            inputs = torch.eye(self.layout.reads[0], dtype=self.dtype).expand(self.runs, -1, -1)
        if isinstance(module, RowMLP | Recurrent):
            parameters = parameters if self.runs > 1 else [each[None] for each in parameters]
            return module.stacked(parameters, inputs, write)
        if self.runs == 1 and self._in_place:
            return module(inputs[0])[None]
        if self.runs == 1:
            return functional_call(module, self._parameters, inputs[0])[None]

        def forward(state: dict[str, Tensor], rows: Tensor) -> Tensor:
            return functional_call(module, state, rows)

        return vmap(forward)(self._parameters | self._buffers, inputs)

    def step(self, gradients: Sequence[Tensor]) -> None:
        """The function, since making a `torch.optim.Adam` imports the compiler, for seconds."""
        # The fused step pairs entries by their place in memory.
        aligned = [
            gradient
            if gradient.stride() == each.stride()
            else torch.empty_like(each).copy_(gradient)
            for gradient, each in zip(gradients, self.trained, strict=True)
        ]
        with torch.no_grad():
            adam(
                *(self.trained, aligned, self._means, self._squares, [], self._steps),
                fused=True,
                lr=self._rate,
                beta1=0.9,
                beta2=0.999,
                eps=1e-8,
                weight_decay=self._decay,
                decoupled_weight_decay=self._decay > 0,
                amsgrad=False,
                maximize=False,
            )

    def weights(self) -> list[Tensor]:
        """A copy of all that training changes."""
        return [each.detach().clone() for each in self.trained]

    def of_run(self, run: int, weights: Sequence[Tensor]) -> "Networks":
        """One run's network, as it was when `weights` were taken, to compute with and not train."""
        names = [name for name, each in self._parameters.items() if each.requires_grad]
        taken = [each[run] for each in weights] if self.runs > 1 else weights
        lone = copy.copy(self)
        lone.runs, lone.modules, lone._in_place = 1, [self.modules[run]], False
        lone._parameters = dict(zip(names, taken, strict=True))
        return lone

    def module_with(self, run: int, weights: Sequence[Tensor]) -> nn.Module:
        """One run's module, as it was when `weights` were taken."""
        module = copy.deepcopy(self.modules[run])
        trained = (each for each in module.parameters() if each.requires_grad)
        for own, taken in zip(trained, weights, strict=True):
            own.detach().copy_(taken[run] if self.runs > 1 else taken)
        return module

    def _stack(self) -> None:
        try:
            self._parameters, self._buffers = stack_module_state(list(self.modules))
            if isinstance(self.modules[0], MLP | RowMLP | Recurrent):
                return
            trial = _trial_inputs(self.layout, self.dtype)
            together = self.logits(trial.expand(self.runs, -1, -1))
        except Exception as error:  # vmap raises many kinds, and each module works alone
            raise Unstackable(f"network makes modules that cannot be stacked: {error}") from error
        if not _agree(together, torch.stack([module(trial) for module in self.modules])):
            raise Unstackable("network makes modules that differ beyond their tensors")


def stackable_size(modules: Sequence[nn.Module], layout: Layout) -> int | None:
    """The parameters in one of the modules, or None if they cannot be stacked."""
    try:
        networks = Networks(modules, layout)
        trial = _trial_inputs(layout, networks.dtype).expand(len(modules), -1, -1)
        torch.autograd.grad(networks.logits(trial).sum(), networks.trained, allow_unused=True)
    except (Unstackable, RuntimeError):
        return None
    return sum(each.numel() for each in modules[0].parameters())
