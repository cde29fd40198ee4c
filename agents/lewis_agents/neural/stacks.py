"""How the built-in networks choose and learn. A stack is one role in several independent runs.

Arrays are `[run, game]`, and then `[part]` for a row. Tensors are `[action, run, part, game]`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lewis_agents.neural.layouts import as_rows, said
from lewis_agents.neural.loops import Singles
from lewis_agents.neural.networks import Networks, has_nan
from lewis_agents.neural.policies import Policy, TablePolicy
from lewis_agents.neural.softmax import LEAST_LOG, chances_of
from lewis_env.checks import Floats, Ints

BASELINE_RATE = 0.1
LEAST_RISE = 0.005
DRAWN_AHEAD = 2048


class Uniforms:
    """A generator for each run. The numbers do not depend on how many are taken at a time."""

    def __init__(self, generators: Sequence[np.random.Generator]) -> None:
        self.generators, self.ahead = generators, np.empty((len(generators), 0))

    def take(self, count: int) -> Floats:
        if count > (left := self.ahead.shape[1]):
            ahead = np.empty((len(self.generators), left + max(count, DRAWN_AHEAD)))
            ahead[:, :left], self.ahead = self.ahead, ahead
            for row, rng in zip(ahead, self.generators, strict=True):
                rng.random(out=row[left:])
        taken, self.ahead = self.ahead[:, :count], self.ahead[:, count:]
        return taken


class Batch(NamedTuple):
    """The games since the last update, in a role's own labels."""

    observations: Ints
    actions: Ints
    rewards: Floats
    types: Ints | None = None


class State(NamedTuple):
    """A stack between two updates."""

    odds: Singles | None  # [run, observation, action], of a plain game
    diverged: NDArray[np.bool_]
    losses: Floats
    entropies: Floats
    networks: Networks
    weights: list[Tensor]

    def metrics(self, run: int) -> dict[str, float]:
        """The entropy, in nats, is the mean of a table's rows, or else of the last batch."""
        if np.isnan(self.losses[run]):  # it has not learned yet
            return {}
        entropy = self.entropies[run]
        if self.odds is not None:
            policy = chances_of(self.odds[run])
            entropy = -(policy * np.log(np.maximum(policy, 1e-300))).sum(axis=1).mean()
        return {"loss": float(self.losses[run]), "entropy": float(entropy)}


class Stack:
    """`losses` and `entropies` are each run's means over its last batch."""

    def __init__(
        self,
        networks: Networks,
        generators: Sequence[np.random.Generator],
        batch_size: int,
        entropy: float,
    ) -> None:
        self.networks, self.layout, self.uniforms = networks, networks.layout, Uniforms(generators)
        self.batch_size, self.entropy = batch_size, entropy
        self.bonuses = np.full(networks.runs, entropy)
        self.policy = (TablePolicy if self.layout.plain else Policy)(networks, batch_size)
        self.losses = self.entropies = np.full(networks.runs, np.nan)

    def act(self, observations: Ints) -> Ints:
        return self.layout.as_actions(self._draw(as_rows(observations)))

    def diverged(self) -> NDArray[np.bool_]:
        """By run. A gradient that is NaN reaches the last parameter, or else the next loss."""
        if isinstance(self.policy, TablePolicy):
            return has_nan(self.policy.table.odds)
        return self.networks.has_diverged() | (np.isnan(self.losses) & (self.networks.steps > 0))

    def state(self, with_weights: bool) -> State:
        """A table is a copy of the policy, so only without one are the weights always taken."""
        odds = self.policy.table.odds if isinstance(self.policy, TablePolicy) else None
        weights = self.networks.weights() if with_weights or odds is None else []
        return State(odds, self.diverged(), self.losses, self.entropies, self.networks, weights)

    def learn(self, batch: Batch) -> None:
        """Maximise the games' mean of weight · log π(target) + entropy · H(π)."""
        seen, (targets, weights) = as_rows(batch.observations), self.targets(batch)
        loss = self.policy.loss(seen, targets, weights, self.bonuses)
        self.losses, self.entropies = loss.by_run, loss.entropies
        self.step(loss.gradients)

    def step(self, gradients: Sequence[Singles]) -> None:
        self.networks.step(gradients)
        self.policy.refresh()

    def targets(self, batch: Batch) -> tuple[Ints, Floats]:
        """For each game, the action `[part]` to make likelier, and by what weight."""
        raise NotImplementedError

    def _draw(self, observations: Ints) -> Ints:
        runs, games, _ = observations.shape
        uniforms = self.uniforms.take(games * len(self.layout.choices)).reshape(runs, games, -1)
        return self.policy.draw(observations, uniforms)

    def _right_actions(self, batch: Batch) -> Ints:
        assert batch.types is not None
        return self.layout.right_actions(as_rows(batch.observations), as_rows(batch.types))


class ReinforceStack(Stack):
    """The action taken, weighted by its payoff less a baseline.

    If the bonus `follows_payoff`, `entropy` is multiplied by how far the baseline has risen above
    its lowest. One that the first, rare successes could outweigh would later leave pooling stable.
    """

    baseline: Floats | None = None
    follows_payoff = False
    _lowest: Floats | float = np.inf

    def targets(self, batch: Batch) -> tuple[Ints, Floats]:
        mean = batch.rewards.mean(axis=1, keepdims=True)
        baseline = mean if self.baseline is None else self.baseline
        self.baseline = baseline + BASELINE_RATE * (mean - baseline)
        if self.follows_payoff:
            self._lowest = np.minimum(self._lowest, self.baseline)
            self.bonuses = self.entropy * (LEAST_RISE + self.baseline - self._lowest)[:, 0]
        return as_rows(batch.actions), batch.rewards - baseline


class SupervisedStack(Stack):
    def targets(self, batch: Batch) -> tuple[Ints, Floats]:
        return self._right_actions(batch), np.ones(batch.rewards.shape)


class GumbelStack(Stack):
    """A part is the largest of its logits plus Gumbel noise: an exact draw from the policy."""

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

    def learn_with(self, receivers: "GumbelStack", sent: Batch, heard: Batch) -> None:
        """Train on softmax((log π + noise) / temperature), shifted as an error did each symbol."""
        noise, self.noise, receivers.noise = np.concatenate(self.noise, axis=3), [], []
        messages, observations = as_rows(sent.actions), as_rows(heard.observations)
        log_policy, logits, source = self.policy.log_chances(as_rows(sent.observations), messages)
        noisy = log_policy + torch.from_numpy(noise).to(log_policy.dtype)
        relaxed = (noisy / self.temperature).softmax(0)
        inputs = self._arrived(relaxed, messages, observations[..., : messages.shape[2]])
        log_responses = receivers.policy.log_chances_for(inputs, observations)
        right = torch.from_numpy(receivers._right_actions(heard).mT)
        gains = log_responses.gather(0, right[None])[0].sum(1)
        entropies = _entropies(log_policy) * torch.from_numpy(said(messages.mT, self.layout.end))
        if self.entropy:
            gains = gains + self.entropy * entropies.sum(1)
        losses = -gains.mean(1)
        self.losses = receivers.losses = losses.detach().numpy()
        if not self.layout.plain:  # a table has its own
            self.entropies = entropies.detach().sum(1).mean(1).numpy()
            receivers.entropies = _entropies(log_responses.detach()).sum(1).mean(1).numpy()
        # The runs share no parameter, so each gets its own gradient from their sum.
        wanted = [logits, *receivers.networks.trained]
        slopes, *gradients = torch.autograd.grad(losses.sum(), wanted, materialize_grads=True)
        self.step(source.gradients(slopes))
        receivers.step([each.numpy() for each in gradients])

    def _draw(self, observations: Ints) -> Ints:
        runs, games, _ = observations.shape
        parts, actions = len(self.layout.choices), max(self.layout.choices)
        uniforms = self.uniforms.take(games * parts * actions).reshape(runs, games, parts, actions)
        waits = -np.log(np.maximum(uniforms.transpose(3, 0, 2, 1), 1e-300, order="C"))
        self.noise.append(-np.log(waits))
        return self.policy.race(observations, self.noise[-1])

    def _arrived(self, relaxed: Tensor, sent: Ints, heard: Ints) -> Tensor:
        """The receivers' inputs. After either message's end they are just what was heard."""
        symbols, end = len(relaxed), self.layout.end
        if (shifts := (heard - sent).mT).any():
            sources = (np.arange(symbols)[:, None, None, None] - shifts) % symbols
            relaxed = relaxed.gather(0, torch.from_numpy(np.ascontiguousarray(sources)))
        inputs = relaxed.permute(1, 3, 2, 0)
        if self.straight_through or end is not None:
            discrete = torch.zeros(inputs.shape, dtype=inputs.dtype)
            discrete.scatter_(3, torch.from_numpy(heard)[..., None], 1)
            if self.straight_through:
                inputs = discrete + (inputs - inputs.detach())
            through = torch.from_numpy(said(sent.mT, end) & said(heard.mT, end)).mT
            inputs = inputs.where(through[..., None], discrete)
        return inputs.flatten(2)


def _entropies(log_chances: Tensor) -> Tensor:
    return -(log_chances.exp() * log_chances.clamp(min=LEAST_LOG)).sum(0)
