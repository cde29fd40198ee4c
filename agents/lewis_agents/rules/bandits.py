"""Classic bandit algorithms. Each observation is a bandit of its own."""

import math

import numpy as np

from lewis_agents.rules.rows import boltzmann, epsilon_greedy, flush, highest, occurrences
from lewis_agents.runtime.equations import ALL, ROW, Move
from lewis_agents.runtime.rule import Rule, parameter
from lewis_env.checks import Floats

Couple = tuple[Floats, Floats]
Quadruple = tuple[Floats, Floats, Floats, Floats]


def _average_in(totals: Floats, counts: Floats, means: Floats, move: Move) -> None:
    """The mean is taken from the total each time, so that equal records tie exactly."""
    cell = move.observation, move.action
    totals[cell] += move.payoff
    counts[cell] += 1
    means[cell] = totals[cell] / counts[cell]


def _zeros(tables: int, observations: int, actions: int) -> list[Floats]:
    return [np.zeros((observations, actions)) for _ in range(tables)]


class UCB1(Rule):
    """Try each action once, then play the highest mean payoff + √(2 ln n / nₐ)."""

    source = "Auer, Cesa-Bianchi & Fischer, as in Catteeuw & Manderick, §4.1"
    payoff_range = (0.0, 1.0)

    def start(self, observations: int, actions: int) -> tuple[Floats, ...]:
        totals, counts, spreads = _zeros(3, observations, actions)
        return totals, counts, np.full_like(totals, np.inf), spreads, np.zeros(observations)

    def probabilities(self, state: tuple[Floats, ...], observation: int, out: Floats) -> Floats:
        _, _, means, spreads, visits = state
        bonus = math.sqrt(2 * math.log(max(visits[observation], 1.0)))
        for action in range(len(out)):
            out[action] = means[observation, action] + bonus * spreads[observation, action]
        return epsilon_greedy(out, 0.0, out)

    def update(self, state: tuple[Floats, ...], move: Move) -> int:
        totals, counts, means, spreads, visits = state
        _average_in(totals, counts, means, move)
        cell = move.observation, move.action
        spreads[cell] = 1 / math.sqrt(counts[cell])
        visits[move.observation] += 1
        return ROW


class ReinforcementComparison(Rule):
    """Raise an action's preference by how far its payoff beats the row's reference payoff."""

    source = "Sutton & Barto, as in Catteeuw & Manderick, §4.1"

    rate: float = parameter(0.1, 0)
    reference_rate: float = parameter(0.1, 0, 1)
    reference: float = parameter(0.0)

    def start(self, observations: int, actions: int) -> Couple:
        return np.zeros((observations, actions)), np.full(observations, self.reference)

    def probabilities(self, state: Couple, observation: int, out: Floats) -> Floats:
        return boltzmann(state[0][observation], 1.0, out)

    def update(self, state: Couple, move: Move) -> int:
        preferences, references = state
        surprise = move.payoff - references[move.observation]
        preferences[move.observation, move.action] += self.rate * surprise
        reference = references[move.observation] + self.reference_rate * surprise
        references[move.observation] = flush(reference)
        return ROW


class Pursuit(Rule):
    """Move the policy toward the action with the highest mean payoff."""

    source = "Sutton & Barto, as in Catteeuw & Manderick, §4.1"

    rate: float = parameter(0.01, 0, 1)

    def start(self, observations: int, actions: int) -> tuple[Floats, ...]:
        return *_zeros(3, observations, actions), np.full((observations, actions), 1 / actions)

    def probabilities(self, state: Quadruple, observation: int, out: Floats) -> Floats:
        return state[3][observation]

    def update(self, state: Quadruple, move: Move) -> int:
        totals, counts, means, p = state
        _average_in(totals, counts, means, move)
        values, row = means[move.observation], p[move.observation]
        best = highest(values)
        step = self.rate / occurrences(values, best)
        for action in range(len(row)):
            pursued = step if values[action] == best else 0.0
            row[action] = flush((1 - self.rate) * row[action] + pursued)
        return ROW


class SimulatedAnnealing(Rule):
    """In game n play the most successful action, or with chance `exploration` / n another."""

    source = "the lecture slides"

    exploration: float = parameter(100.0, 0)

    def start(self, observations: int, actions: int) -> tuple[Floats, ...]:
        return *_zeros(3, observations, actions), np.ones(1)

    def probabilities(self, state: Quadruple, observation: int, out: Floats) -> Floats:
        _, _, means, game = state
        # "Another action with chance c" is ε-greedy with ε = c·k / (k − 1); at most uniform play.
        epsilon = self.exploration / game[0] * len(out) / max(len(out) - 1, 1)
        return epsilon_greedy(means[observation], min(epsilon, 1.0), out)

    def update(self, state: Quadruple, move: Move) -> int:
        totals, counts, means, game = state
        _average_in(totals, counts, means, move)
        game[0] += 1
        return ALL
