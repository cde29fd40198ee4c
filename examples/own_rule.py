"""A new table rule, compiled like the others: `lewis run --agent examples/own_rule.py:Patient`."""

import numpy as np

import lewis_env
import lewis_harness
from lewis_agents import ROW, Rule, check_agent, parameter


class Patient(Rule):
    """Repeats an action that paid until it has failed `patience` times in a row."""

    patience: float = parameter(3, low=1)

    def start(self, observations, actions):
        return np.zeros((observations, actions))

    def probabilities(self, credit, observation, out):
        return credit[observation]  # weights; all 0 means all alike

    def update(self, credit, move):
        left = credit[move.observation, move.action] - 1
        credit[move.observation, move.action] = self.patience if move.payoff > 0 else max(left, 0)
        return ROW


if __name__ == "__main__":
    check_agent(Patient)
    game = lewis_env.Game(types=8, error=0.01)
    print(
        lewis_harness.compare(
            game, [Patient(patience=3), Patient(patience=12), "q-learning"], seed=0
        )
    )
