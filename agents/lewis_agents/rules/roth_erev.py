"""Roth-Erev learning and its variants: actions are drawn in proportion to their weights."""

import math

import numpy as np

from lewis_agents.rules.rows import flush
from lewis_agents.runtime.equations import NOTHING, ROW, Move
from lewis_agents.runtime.rule import SMALLEST, Rule, fixed, parameter
from lewis_env.checks import Floats


class _Urn(Rule):
    initial: float = parameter(1.0, 0)

    def start(self, observations: int, actions: int) -> Floats:
        return np.full((observations, actions), self.initial)

    def probabilities(self, q: Floats, observation: int, out: Floats) -> Floats:
        return q[observation]  # Eq. 2


class RothErev(_Urn):
    """Discount the row, raise it to `floor`, and add the payoff to the action taken."""

    source = "Catteeuw & Manderick, Eq. 2 and 3"
    payoff_range = (0.0, math.inf)

    discount: float = parameter(1.0, 0, 1)
    floor: float = parameter(0.0, 0)

    def update(self, q: Floats, move: Move) -> int:
        row = q[move.observation]
        if self.discount < 1 or self.floor > 0:
            for action in range(len(row)):
                row[action] = max(flush(self.discount * row[action]), self.floor)
        elif move.payoff == 0:
            return NOTHING
        row[move.action] += move.payoff  # Eq. 3
        return NOTHING if move.probability == 1 and move.payoff > 0 and not self.floor else ROW

    @property
    def win_stay_patience(self) -> float:
        if self.initial or self.floor or not self.discount:
            return 0
        return math.inf if self.discount == 1 else 700 / -math.log(self.discount)


class RobustRothErev(RothErev):
    """Figure 8's setting, with the floor that lets it leave a wrong path."""

    source = "Catteeuw & Manderick, §4.4; the floor is this project's"

    initial: float = 0.5
    discount: float = 0.1
    floor: float = 1e-6


class WinStayLoseInaction(RothErev):
    """Play at random until an action pays, then repeat it for ever."""

    source = "Catteeuw & Manderick, §4.2"

    initial: float = fixed(0)
    discount: float = fixed(1)
    floor: float = fixed(0)


class WinStayLoseRandomize(RothErev):
    """Repeat an action that paid; after a failure play at random."""

    source = "Catteeuw & Manderick, §5.1"

    initial: float = fixed(1)
    discount: float = fixed(0)
    floor: float = fixed(0)


class NegativeReinforcement(_Urn):
    """Add `reward` after a success, and take away `penalty` after a failure, down to `floor`."""

    source = "Barrett, as in Catteeuw & Manderick, §5.1"
    payoff_range = (0.0, 1.0)

    reward: float = parameter(1.0, 0)
    penalty: float = parameter(1.0, 0)
    floor: float = parameter(1.0, 0)

    def update(self, q: Floats, move: Move) -> int:
        old = q[move.observation, move.action]
        new = max(self.floor, old + self.reward * move.payoff - self.penalty * (1 - move.payoff))
        q[move.observation, move.action] = new
        return NOTHING if new == old else ROW


class RandomizedReinforcement(_Urn):
    """Add the payoff, then multiply each weight in the row by its own factor near 1."""

    source = "Barrett, as in Catteeuw & Manderick, §5.1"
    payoff_range = (0.0, math.inf)

    noise: float = parameter(0.3, 0, 1)

    def update(self, q: Floats, move: Move) -> int:
        row = q[move.observation]
        row[move.action] += move.payoff
        for action in range(len(row)):
            row[action] = flush(row[action] * (1 + self.noise * (2 * move.rng.random() - 1)))
        return ROW


class ARP(Rule):
    """Adjustable reference point: reinforce by how far the payoff beats what is expected."""

    source = "Bereby-Meyer & Erev, as in Catteeuw & Manderick, §5.1"

    initial: float = parameter(1.0, 0)
    spill: float = parameter(0.2, 0, 1)
    floor: float = parameter(0.0001, SMALLEST)
    forgetting: float = parameter(0.001, 0, 1)
    reference: float = parameter(0.0)
    gain_rate: float = parameter(0.01, 0, 1)
    loss_rate: float = parameter(0.02, 0, 1)

    def start(self, observations: int, actions: int) -> tuple[Floats, Floats]:
        return np.full((observations, actions), self.initial), np.array([self.reference])

    def probabilities(self, state: tuple[Floats, Floats], observation: int, out: Floats) -> Floats:
        return state[0][observation]

    def update(self, state: tuple[Floats, Floats], move: Move) -> int:
        q, reference = state
        row, surprise = q[move.observation], move.payoff - reference[0]
        taken = (1 - self.forgetting) * row[move.action] + (1 - self.spill) * surprise
        spilled = self.spill * surprise / max(len(row) - 1, 1)
        for action in range(len(row)):
            row[action] = max(self.floor, (1 - self.forgetting) * row[action] + spilled)
        row[move.action] = max(self.floor, taken)
        rate = self.gain_rate if surprise >= 0 else self.loss_rate
        reference[0] = flush(reference[0] + rate * surprise)
        return ROW
