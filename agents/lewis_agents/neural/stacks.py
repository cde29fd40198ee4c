"""How the built-in networks choose and learn. A stack is one role in several independent runs.

NumPy arrays are `[run, game]`. Tensors are `[action, run, row]`, since sums over a short last axis
are slow. A row is an observation or, where there are more of them than games in a batch, a game.
"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lewis_agents.neural.networks import Networks
from lewis_agents.neural.torch_state import TorchSettings
from lewis_env.checks import Floats, Ints

BASELINE_RATE = 0.1
LEAST_LOG = -1e4  # a network may mask an action with -inf, and 0 · -inf is NaN
DRAWN_AHEAD = 2048


class Uniforms:
    """A generator for each run. The numbers do not depend on how many are taken at a time."""

    def __init__(self, generators: Sequence[np.random.Generator]) -> None:
        self.generators, self.ahead = generators, np.empty((len(generators), 0))

    def take(self, count: int) -> Floats:
        if count > self.ahead.shape[1]:
            more = [rng.random(max(count, DRAWN_AHEAD)) for rng in self.generators]
            self.ahead = np.hstack([self.ahead, more])
        taken, self.ahead = self.ahead[:, :count], self.ahead[:, count:]
        return taken


class Batch(NamedTuple):
    """The games since the last update, in a role's own labels."""

    observations: Ints
    actions: Ints
    rewards: Floats
    types: Ints | None = None


class Stack:
    """`policies[action, run, observation]` changes only in `learn`, to a new array."""

    def __init__(
        self,
        networks: Networks,
        generators: Sequence[np.random.Generator],
        batch_size: int,
        entropy: float,
    ) -> None:
        self.networks, self.uniforms = networks, Uniforms(generators)
        self.batch_size, self.entropy = batch_size, entropy
        self.losses = np.full(networks.runs, np.nan)  # of the last update
        self._runs = np.arange(networks.runs)[:, None]
        self._by_observation = networks.observations <= batch_size
        self._refresh()

    def act(self, observations: Ints) -> Ints:
        below = self._cumulative.take(self._runs * self.networks.observations + observations, 1)
        return (below <= self.uniforms.take(observations.shape[1])).sum(axis=0)

    def learn(self, batch: Batch) -> None:
        """Maximise the games' mean of weight · log π(target) + entropy · H(π).

        As ∇H = -Σ π log π ∇ log π, the gradient is that of a weighted sum of log π. Its weights are
        added up here, since each operation that autograd follows costs ten times as much.
        """
        targets, weights = self.targets(batch)
        log_policy, rows = self._log_policy(batch.observations)
        logs = np.maximum(log_policy.detach().numpy(), LEAST_LOG)
        cells, games = self._runs * logs.shape[2] + rows, targets.shape[1]
        places = targets * logs[0].size + cells
        sums = np.bincount(places.ravel(), weights.ravel(), logs.size).reshape(logs.shape)
        visits = np.bincount(cells.ravel(), minlength=logs[0].size).reshape(logs[0].shape)
        bonuses = -self.entropy * visits * (np.exp(logs) * logs)
        self.losses = (sums * logs + bonuses).sum(axis=0).sum(axis=1) / -games
        slopes = torch.from_numpy((sums + bonuses) / -games).to(log_policy.dtype)
        descend((slopes * log_policy).sum(), [self])

    def targets(self, batch: Batch) -> tuple[Ints, Floats]:
        """For each game, the action to make likelier, and by what weight."""
        raise NotImplementedError

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_log_table": None}  # autograd's graph cannot be copied

    def _log_policy(self, observations: Ints) -> tuple[Tensor, Ints]:
        """With its gradient, and the row of each game."""
        if not self._by_observation:
            logits = self.networks.logits(self._one_hot(observations))
            return _log_softmax(logits), np.arange(observations.shape[1])
        if self._log_table is None:
            self._refresh()
        return self._log_table, observations

    def _one_hot(self, observations: Ints) -> Tensor:
        shape = *observations.shape, self.networks.observations
        zeros = torch.zeros(shape, dtype=self.networks.dtype)
        return zeros.scatter_(2, torch.from_numpy(observations)[..., None], 1)

    def _refresh(self) -> None:
        with torch.set_grad_enabled(self._by_observation):
            self._log_table = _log_softmax(self.networks.logits())
        chances = np.exp(self._log_table.detach().numpy()).astype(np.float64)
        self.policies: Floats = chances / chances.sum(axis=0)
        self._cumulative = self.policies[:-1].cumsum(axis=0).reshape(-1, chances[0].size)


class ReinforceStack(Stack):
    """The action taken, weighted by its payoff less a baseline."""

    baseline: Floats | None = None

    def targets(self, batch: Batch) -> tuple[Ints, Floats]:
        mean = batch.rewards.mean(axis=1, keepdims=True)
        baseline = mean if self.baseline is None else self.baseline
        self.baseline = baseline + BASELINE_RATE * (mean - baseline)
        return batch.actions, batch.rewards - baseline


class SupervisedStack(Stack):
    def targets(self, batch: Batch) -> tuple[Ints, Floats]:
        assert batch.types is not None
        return batch.types, np.ones(batch.types.shape)


class GumbelStack(Stack):
    """The action is the largest of logits plus Gumbel noise: an exact draw from the policy."""

    def __init__(
        self,
        networks: Networks,
        generators: Sequence[np.random.Generator],
        batch_size: int,
        entropy: float,
        temperature: float,
        straight_through: bool,
    ) -> None:
        super().__init__(networks, generators, batch_size, entropy)
        self.temperature, self.straight_through = temperature, straight_through
        self.noise: list[Floats] = []  # of the games since the last update

    def act(self, observations: Ints) -> Ints:
        uniforms = self.uniforms.take(observations.shape[1] * len(self.policies))
        uniforms = uniforms.reshape(*observations.shape, -1).transpose(2, 0, 1)
        waits = -np.log(np.maximum(uniforms, 1e-300, order="C"))
        self.noise.append(-np.log(waits))
        return (self.policies[:, self._runs, observations] / waits).argmax(axis=0)

    def learn_with(self, receivers: "GumbelStack", sent: Batch, heard: Batch) -> None:
        """Train on softmax((log π + noise) / temperature), shifted as an error did the signal."""
        noise, self.noise, receivers.noise = np.concatenate(self.noise, axis=2), [], []
        log_policy, rows = self._log_policy(sent.observations)
        signals = len(log_policy)
        log_policy = log_policy.gather(2, torch.tensor(rows).expand(noise.shape))
        noisy = log_policy + torch.from_numpy(noise).to(log_policy.dtype)
        relaxed = (noisy / self.temperature).softmax(0)
        if (shifts := heard.observations - sent.actions).any():
            sources = (np.arange(signals)[:, None, None] - shifts) % signals
            relaxed = relaxed.gather(0, torch.from_numpy(sources))
        inputs = relaxed.permute(1, 2, 0)
        if self.straight_through:
            inputs = receivers._one_hot(heard.observations) + (inputs - inputs.detach())
        log_responses = _log_softmax(receivers.networks.logits(inputs))
        gains = log_responses.gather(0, torch.from_numpy(heard.types)[None])[0]
        if self.entropy:
            entropies = -(log_policy.exp() * log_policy.clamp(min=LEAST_LOG)).sum(0)
            gains = gains + self.entropy * entropies
        losses = -gains.mean(1)
        self.losses = receivers.losses = losses.detach().numpy()
        descend(losses.sum(), [self, receivers])


def descend(loss: Tensor, stacks: Sequence[Stack]) -> None:
    """One step on the sum of the runs' losses. They share no parameter, so each gets its own."""
    parameters = [each for stack in stacks for each in stack.networks.trained]
    gradients = iter(torch.autograd.grad(loss, parameters, materialize_grads=True))
    for stack in stacks:
        stack.networks.step([next(gradients) for _ in stack.networks.trained])
        stack._refresh()


def metrics_of(policy: Floats, loss: float) -> dict[str, float]:
    """Of one run, from `policy[action, observation]`. The entropy is the rows' mean, in nats."""
    if np.isnan(loss):  # it has not learned yet
        return {}
    entropies = -(policy * np.log(np.maximum(policy, 1e-300))).sum(axis=0)
    return {"loss": float(loss), "entropy": float(entropies.mean())}


def _log_softmax(logits: Tensor) -> Tensor:
    return logits.permute(2, 0, 1).log_softmax(0)


@contextmanager
def training() -> Iterator[None]:
    """Gradients on, whatever the caller has set, and no subnormal numbers, which are very slow."""
    flushed = sys.float_info.min / 2 == 0  # PyTorch has no function that reads it
    torch.set_flush_denormal(True)
    try:
        with TorchSettings(), torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        torch.set_flush_denormal(flushed)
