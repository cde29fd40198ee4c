"""Win-stay/lose-inaction that never gives one action two meanings."""

import numpy as np

from lewis_agents.runtime.equations import ALL, NOTHING, Move
from lewis_agents.runtime.rule import Rule
from lewis_env.checks import Floats, Ints

State = tuple[Ints, Floats]


class Exclusive(Rule):
    """Keep the first action that pays, and explore only actions that no observation has claimed."""

    source = "this project, after Catteeuw & Manderick, §6"

    def start(self, observations: int, actions: int) -> State:
        """Each observation's claim (−1 for none), and a 1 for each action that is still free."""
        return np.full(observations, -1), np.ones(actions)

    def probabilities(self, state: State, observation: int, out: Floats) -> Floats:
        claims, free = state
        if claims[observation] < 0:
            return free
        out[:] = 0
        out[claims[observation]] = 1
        return out

    def update(self, state: State, move: Move) -> int:
        claims, free = state
        if (move.payoff <= 0) | (claims[move.observation] >= 0):
            return NOTHING
        claims[move.observation], free[move.action] = move.action, 0
        return ALL
