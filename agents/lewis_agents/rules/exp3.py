"""Exponential weights for adversarial bandits. Each observation is a bandit of its own."""

import math

import numpy as np

from lewis_agents.rules.rows import flush
from lewis_agents.runtime.equations import NOTHING, ROW, Move
from lewis_agents.runtime.rule import SMALLEST, Rule, fixed, parameter
from lewis_env.checks import Floats

Epochs = tuple[Floats, Floats, Floats]


def _explored(weights: Floats, gamma: float, out: Floats) -> Floats:
    for action in range(len(out)):
        out[action] = (1 - gamma) * weights[action] + gamma / len(out)
    return out


def _reweigh(weights: Floats, move: Move, gamma: float, alpha: float) -> None:
    """wₐ ← wₐ·exp(γ·x̂ₐ / k) + e·α·W / k, with the weights kept at a total W of 1."""
    count, old = len(weights), weights[move.action]
    if move.payoff > 0:
        weights[move.action] *= math.exp(gamma * move.payoff / move.probability / count)
    shared = math.e * alpha / count
    total = 1 + (weights[move.action] - old) + math.e * alpha
    for action in range(count):
        weights[action] = flush((weights[action] + shared) / total)


class Exp3S(Rule):
    """EXP3 that shares a part of the total weight among all actions after every game."""

    source = "Auer, Cesa-Bianchi, Freund & Schapire, as in Catteeuw & Manderick, §4.1"
    payoff_range = (0.0, 1.0)

    gamma: float = parameter(0.005, SMALLEST, 1)
    alpha: float = parameter(1e-7, 0, 1)

    def start(self, observations: int, actions: int) -> Floats:
        return np.full((observations, actions), 1 / actions)

    def probabilities(self, weights: Floats, observation: int, out: Floats) -> Floats:
        return _explored(weights[observation], self.gamma, out)

    def update(self, weights: Floats, move: Move) -> int:
        if move.payoff == 0 and self.alpha == 0:
            return NOTHING
        _reweigh(weights[move.observation], move, self.gamma, self.alpha)
        return ROW

    @property
    def least_exploration(self) -> float:
        return self.gamma


class Exp3(Exp3S):
    """Exponential weights on estimated payoffs, mixed with a share γ of uniform play."""

    alpha: float = fixed(0)


class Exp31(Rule):
    """EXP3 restarted in epochs, each with a higher guess of the best total and a lower γ."""

    source = Exp3S.source
    payoff_range = (0.0, 1.0)

    def start(self, observations: int, actions: int) -> Epochs:
        """The weights, the estimated total payoffs, and each row's γ = 2^−epoch."""
        gamma = 1.0
        while actions > 1 and self.limit(gamma, actions) < 0:  # the first epochs can be empty
            gamma /= 2
        shape = observations, actions
        return np.full(shape, 1 / actions), np.zeros(shape), np.full(observations, gamma)

    def limit(self, gamma: float, actions: int) -> float:
        """An epoch lasts while no estimate is above g − k/γ, with g = k·ln k / ((e − 1)·γ²)."""
        return actions * math.log(actions) / ((math.e - 1) * gamma**2) - actions / gamma

    def probabilities(self, state: Epochs, observation: int, out: Floats) -> Floats:
        weights, _, gammas = state
        return _explored(weights[observation], gammas[observation], out)

    def update(self, state: Epochs, move: Move) -> int:
        weights, estimates, gammas = state
        row, actions = move.observation, weights.shape[1]
        if move.payoff == 0 or actions == 1:
            return NOTHING
        _reweigh(weights[row], move, gammas[row], 0.0)
        estimates[row, move.action] += move.payoff / move.probability
        while estimates[row, move.action] > self.limit(gammas[row], actions):
            gammas[row] /= 2
            weights[row] = 1 / actions
        return ROW
