"""One network for each of several runs, computed and trained as a single model."""

import copy
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn
from torch.func import functional_call, stack_module_state, vmap
from torch.optim.adam import adam

from lewis_env.checks import InputError, refusal


class Unstackable(InputError):
    """The modules do not compute together what each computes alone."""


class MLP(nn.Sequential):
    @staticmethod
    def stacked(parameters: Sequence[Tensor], inputs: Tensor | None) -> Tensor:
        """`forward` of many, five times as fast as `vmap`. No inputs stand for the identity."""
        weight, bias, *output = parameters
        units = bias[..., None] + (weight if inputs is None else weight @ inputs.mT)
        if output:
            weight, bias = output
            units = torch.baddbmm(bias[..., None], weight, units.tanh())
        return units.mT


def mlp(hidden: int, observation_space: spaces.Discrete, action_space: spaces.Discrete) -> MLP:
    inputs, actions = int(observation_space.n), int(action_space.n)
    linear = partial(nn.Linear, dtype=torch.float32)  # as in a worker, whatever is set here
    if hidden:
        return MLP(linear(inputs, hidden), nn.Tanh(), linear(hidden, actions))
    return MLP(linear(inputs, actions))


def make_module(
    factory: Callable[[spaces.Discrete, spaces.Discrete], nn.Module],
    observations: int,
    actions: int,
    rng: np.random.Generator,
) -> nn.Module:
    """A new network, whose first weights come from `rng`."""
    outside = torch.get_rng_state()
    torch.default_generator.manual_seed(int(rng.integers(2**63)))
    try:
        module = factory(spaces.Discrete(observations), spaces.Discrete(actions))
        own = getattr(factory, "func", None) is mlp
        return module if own else _checked(module, observations, actions)
    finally:
        torch.set_rng_state(outside)


def _checked(module: nn.Module, inputs: int, actions: int) -> nn.Module:
    """A copy, since a factory may hand every run the same trained module."""
    if not isinstance(module, nn.Module):
        raise refusal("what network returns", "a torch.nn.Module", module)
    module = copy.deepcopy(module).eval()
    if not any(parameter.requires_grad for parameter in module.parameters()):
        raise InputError("network has no parameters to train")
    one_hot = torch.eye(inputs, dtype=next(module.parameters()).dtype)
    try:
        logits, again = module(one_hot), module(one_hot[[0, *range(inputs)]])
    except RuntimeError as error:
        raise InputError(f"network fails on rows of {inputs} one-hot inputs: {error}") from error
    if (shape := getattr(logits, "shape", type(logits).__name__)) != (inputs, actions):
        found = shape if isinstance(shape, str) else tuple(shape)
        raise InputError(
            f"network must map {inputs} one-hot rows to logits of shape {(inputs, actions)}, "
            f"not {found}"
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

    def __init__(self, modules: Sequence[nn.Module], observations: int, rate: float) -> None:
        self.runs, self.observations, self._rate = len(modules), observations, rate
        self.modules, self.dtype = modules, next(modules[0].parameters()).dtype
        self._parameters = dict(modules[0].named_parameters())
        self._buffers: dict[str, Tensor] = {}
        if self.runs > 1:
            self._stack()
        self.trained = [each for each in self._parameters.values() if each.requires_grad]
        self._means = [torch.zeros_like(each) for each in self.trained]
        self._squares = [torch.zeros_like(each) for each in self.trained]
        self._steps = [torch.zeros((), dtype=torch.float32) for _ in self.trained]

    def logits(self, inputs: Tensor | None = None) -> Tensor:
        """`[run, row, action]` for `inputs[run, row]`, or else for every observation."""
        if self.runs > 1 and type(self.modules[0]) is MLP:
            return MLP.stacked(list(self._parameters.values()), inputs)
        if inputs is None:
            inputs = torch.eye(self.observations, dtype=self.dtype).expand(self.runs, -1, -1)
        if self.runs == 1:
            return self.modules[0](inputs[0])[None]

        def forward(state: dict[str, Tensor], rows: Tensor) -> Tensor:
            return functional_call(self.modules[0], state, rows)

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
                weight_decay=0.0,
                amsgrad=False,
                maximize=False,
            )

    def weights(self) -> list[Tensor]:
        """A copy of all that training changes."""
        return [each.detach().clone() for each in self.trained]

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
            if type(self.modules[0]) is MLP:
                return
            together = self.logits()
        except Exception as error:  # vmap raises many kinds, and each module works alone
            raise Unstackable(f"network makes modules that cannot be stacked: {error}") from error
        one_hot = torch.eye(self.observations, dtype=self.dtype)
        if not _agree(together, torch.stack([module(one_hot) for module in self.modules])):
            raise Unstackable("network makes modules that differ beyond their tensors")


def stackable_size(modules: Sequence[nn.Module], observations: int) -> int | None:
    """The parameters in one of the modules, or None if they cannot be stacked."""
    try:
        networks = Networks(modules, observations, 0)
        torch.autograd.grad(networks.logits().sum(), networks.trained, allow_unused=True)
    except (Unstackable, RuntimeError):
        return None
    return sum(each.numel() for each in modules[0].parameters())
