"""Learning automata: the state is the policy itself."""

import math

import numpy as np

from lewis_agents.rules.rows import flush
from lewis_agents.runtime.equations import NOTHING, ROW, Move
from lewis_agents.runtime.rule import Rule, fixed, parameter
from lewis_env.checks import Floats


class LearningAutomaton(Rule):
    """Move probability to the action taken after a success, and away from it after a failure."""

    source = "Catteeuw & Manderick, Eq. 6"
    payoff_range = (0.0, 1.0)

    reward: float = parameter(1.0, 0, 1)
    penalty: float = parameter(0.1, 0, 1)

    def start(self, observations: int, actions: int) -> Floats:
        return np.full((observations, actions), 1 / actions)

    def probabilities(self, p: Floats, observation: int, out: Floats) -> Floats:
        return p[observation]

    def update(self, p: Floats, move: Move) -> int:
        row = p[move.observation]
        gain, loss = self.reward * move.payoff, self.penalty * (1 - move.payoff)
        if (loss == 0) & ((gain == 0) | (move.probability == 1)) or len(row) == 1:
            return NOTHING
        kept, spread = max(1 - gain - loss, 0.0), loss / (len(row) - 1)
        for action in range(len(row)):
            row[action] = flush(kept * row[action] + (gain if action == move.action else spread))
        return ROW

    @property
    def win_stay_patience(self) -> float:
        return math.inf if self.reward == 1 and self.penalty == 0 else 0


class BushMosteller(LearningAutomaton):
    """Average the policy with the action that paid; a failure changes nothing."""

    source = "the lecture slides"

    reward: float = 0.1
    penalty: float = fixed(0)
