"""Inventing signals."""

import math

import numpy as np

from lewis_agents.rules.roth_erev import RothErev
from lewis_agents.rules.rows import occurrences
from lewis_agents.runtime.equations import ALL, NOTHING, ROW, Move
from lewis_agents.runtime.pair import Pair
from lewis_agents.runtime.rule import SMALLEST, Rule, parameter
from lewis_env.checks import Floats


class Inventor(Rule):
    """A Roth-Erev sender that starts with no signals. The game's signals are its maximum.

    Each urn holds one more ball, of weight `inventiveness`, that tries a signal not yet coined.
    If that game pays, the signal is coined: every urn gets a ball for it. If not, it is dropped.
    """

    payoff_range = (0.0, math.inf)

    inventiveness: float = parameter(1.0, SMALLEST)

    def start(self, observations: int, actions: int) -> Floats:
        return np.zeros((observations, actions))

    def probabilities(self, q: Floats, observation: int, out: Floats) -> Floats:
        row = q[observation]
        untried = self.inventiveness / max(occurrences(row, 0.0), 1)
        for signal in range(len(row)):
            out[signal] = row[signal] if row[signal] > 0 else untried
        return out

    def update(self, q: Floats, move: Move) -> int:
        if move.payoff == 0:
            return NOTHING
        coined = q[move.observation, move.action] == 0
        for urn in range(len(q) if coined else 0):
            q[urn, move.action] = 1
        q[move.observation, move.action] += move.payoff
        return ALL if coined else ROW


invention = Pair(
    Inventor(),
    RothErev(),
    source="after Skyrms",
    summary="A Roth-Erev sender that starts with no signals and coins those that pay.",
)
