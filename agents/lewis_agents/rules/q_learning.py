"""Single-state Q-learning, with ε-greedy or softmax action selection."""

import math

import numpy as np

from lewis_agents.rules.rows import boltzmann, epsilon_greedy, flush
from lewis_agents.runtime.equations import ALL, NOTHING, ROW, Move
from lewis_agents.runtime.rule import SMALLEST, Rule, choice, parameter
from lewis_env.checks import Floats, Ints

NONE, SLOW = 0, 1  # places in the list of schedules
State = tuple[Floats, Ints, Floats]


class _ActionValues(Rule):
    rate: float = parameter(0.1, 0, 1)
    initial: float = parameter(1.0)
    decay: str = choice("none", "slow", "fast")

    @property
    def schedule(self) -> int:
        return ("none", "slow", "fast").index(self.decay)

    def start(self, observations: int, actions: int) -> State:
        """The values, the number i of the coming game, and the share of exploration left in it."""
        share = np.array([0.0 if self.schedule == SLOW else 1.0])
        return np.full((observations, actions), self.initial), np.ones(1, np.int64), share

    def step_value(self, q: Floats, move: Move) -> tuple[float, float]:
        old = q[move.observation, move.action]
        new = flush(old + self.rate * (move.payoff - old))  # Eq. 5
        q[move.observation, move.action] = new
        return old, new

    def step_schedule(self, game: Ints, share: Floats) -> int:
        game[0] += 1
        share[0] = (math.log(game[0]) if self.schedule == SLOW else 1.0) / game[0]
        return ALL


class QLearning(_ActionValues):
    """Move the value of the action taken toward its payoff, and choose ε-greedily."""

    source = "Catteeuw & Manderick, Eq. 5"

    epsilon: float = parameter(0.0, 0, 1)

    def probabilities(self, state: State, observation: int, out: Floats) -> Floats:
        q, _, share = state
        return epsilon_greedy(q[observation], self.epsilon * share[0], out)

    def update(self, state: State, move: Move) -> int:
        q, game, share = state
        old, new = self.step_value(q, move)
        if self.schedule != NONE and self.epsilon > 0:
            return self.step_schedule(game, share)
        # Only the one best action is played more often than not; a rise keeps it the best.
        return NOTHING if (new == old) | ((new > old) & (move.probability > 0.5)) else ROW

    @property
    def least_exploration(self) -> float:
        return self.epsilon if self.schedule == NONE else 0.0

    @property
    def win_stay_patience(self) -> float:
        if self.initial or self.epsilon or not 1e-100 < self.rate < 1:
            return 0
        return (700 + math.log(self.rate)) / -math.log1p(-self.rate)


class SoftmaxQLearning(_ActionValues):
    """Q-learning that chooses by the Boltzmann distribution."""

    source = "Catteeuw & Manderick, Eq. 4 and 5"

    initial: float = 0.0
    temperature: float = parameter(0.01, SMALLEST)

    def probabilities(self, state: State, observation: int, out: Floats) -> Floats:
        q, _, share = state
        if share[0] == 0:  # the slow schedule's first game: the limit of softmax is greedy
            return epsilon_greedy(q[observation], 0.0, out)
        return boltzmann(q[observation], self.temperature * share[0], out)

    def update(self, state: State, move: Move) -> int:
        q, game, share = state
        old, new = self.step_value(q, move)
        if self.schedule != NONE:
            return self.step_schedule(game, share)
        return NOTHING if (new == old) | ((new > old) & (move.probability == 1)) else ROW


class SmoothedReinforcement(SoftmaxQLearning):
    """Barrett and Zollman's name for softmax Q-learning, here at a higher temperature."""

    source = "Catteeuw & Manderick, §5.1"

    temperature: float = 0.1
