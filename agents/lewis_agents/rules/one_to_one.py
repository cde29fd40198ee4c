"""`matching`: a sender with a one-to-one code, and a receiver that works out which it is."""

import numpy as np

from lewis_agents.runtime.equations import ALL, NOTHING, Move, Random
from lewis_agents.runtime.pair import Pair
from lewis_agents.runtime.rule import Rule, parameter
from lewis_env.checks import Floats, InputError, Ints
from lewis_env.games import script as scripts
from lewis_env.games.tabular import check_size
from lewis_env.protocol import Learner

Beliefs = tuple[Floats, Ints, Floats]

DOUBT = 1e-12  # no pair is ever ruled out, so a sender that changes its code is followed
JITTER = 1e-6  # breaks ties at random
BALANCE_AFTER = 0.25  # how much probability may move before the whole table is balanced
BALANCE_ROUNDS = 3


def _only(action: int, out: Floats) -> Floats:
    for other in range(len(out)):
        out[other] = other == action
    return out


class MatchingSender(Rule):
    """Draw a one-to-one code at random, and keep it."""

    def start(self, observations: int, actions: int) -> Ints:
        if actions < observations:
            raise InputError(
                f"matching needs a signal for each type, but has {actions} for {observations}"
            )
        return np.arange(actions)

    def for_move(self, script: scripts.Script, move: scripts.Move) -> Learner:
        if script.end is not None:
            raise InputError(
                "matching needs all messages to arrive as different ones, but variable_length cuts "
                "them at their end symbol. Use a fixed length, or another rule"
            )
        return super().for_move(script, move)

    def randomize(self, code: Ints, rng: Random) -> None:
        for last in range(len(code) - 1, 0, -1):
            other = int(rng.random() * (last + 1))
            code[last], code[other] = code[other], code[last]

    def probabilities(self, code: Ints, observation: int, out: Floats) -> Floats:
        return _only(code[observation], out)

    def update(self, code: Ints, move: Move) -> int:
        return NOTHING


class MatchingReceiver(Rule):
    """Keep the chance that each signal means each response, and play the likeliest.

    A game is evidence on its own row and column, by Bayes' rule. That the code is one-to-one
    reaches the other pairs when the table is balanced (Sinkhorn scaling).
    """

    payoff_range = (0.0, 1.0)
    needs_responses = True

    slip: float = parameter(0.05, 1e-6, 0.4)  # the assumed chance that the right response fails

    def start(self, observations: int, actions: int) -> Beliefs:
        """The beliefs, made square with unused symbols; each row's choice; the mass moved."""
        size = max(observations, actions)
        check_size("the beliefs of matching", size**2)
        return np.full((size, size), 1 / size), np.zeros(observations, np.int64), np.zeros(actions)

    def check_payoffs(self, payoffs: Floats) -> None:
        super().check_payoffs(payoffs)
        if payoffs.ndim == 1 and len(payoffs) > 2:  # as a game of messages lists them
            raise InputError(
                'matching takes any payoff for a right answer, so it needs credit="all". '
                "compositional learns from shared credit"
            )

    def randomize(self, state: Beliefs, rng: Random) -> None:
        beliefs, choices, moved = state
        for signal in range(len(beliefs)):
            for response in range(len(beliefs)):
                beliefs[signal, response] *= 1 + JITTER * rng.random()
        _balance(beliefs, choices, moved)

    def probabilities(self, state: Beliefs, observation: int, out: Floats) -> Floats:
        return _only(state[1][observation], out)

    def update(self, state: Beliefs, move: Move) -> int:
        beliefs, choices, moved = state
        signal, response, responses = move.observation, move.action, len(moved)
        lucky = self.slip / max(responses - 1, 1)  # the chance that a wrong response pays
        ratio = (1 - self.slip) / lucky if move.payoff > 0 else self.slip / (1 - lucky)
        before, doubt = beliefs[signal, response], 0.0
        for other in range(len(beliefs)):
            doubt += beliefs[signal, other] * (other != response)  # 1 − before would round to 0
        rest = 1 / (doubt + before * ratio)
        for other in range(len(beliefs)):
            beliefs[signal, other] = max(beliefs[signal, other] * rest, DOUBT)
            beliefs[other, response] = min(max(beliefs[other, response] * rest, DOUBT), 1.0)
        beliefs[signal, response] = max(before * ratio * rest, DOUBT)
        moved[0] += abs(beliefs[signal, response] - before)
        if moved[0] > BALANCE_AFTER:
            _balance(beliefs, choices, moved)
            return ALL
        changed = NOTHING
        for row in range(len(choices)):
            old = choices[row]
            weakened = move.payoff > 0 and old == response
            if row == signal or weakened:
                choices[row] = beliefs[row, :responses].argmax()
            elif beliefs[row, response] > beliefs[row, old]:
                choices[row] = response
            changed = changed if choices[row] == old else ALL
        return changed


def _balance(beliefs: Floats, choices: Ints, moved: Floats) -> None:
    """Scale rows and columns toward totals of 1, and choose again."""
    size = len(beliefs)
    columns = np.empty(size)
    for _ in range(BALANCE_ROUNDS):
        columns[:] = 0
        for row in range(size):
            scale = 1 / beliefs[row].sum()
            for column in range(size):
                beliefs[row, column] *= scale
                columns[column] += beliefs[row, column]
        for row in range(size):
            for column in range(size):
                beliefs[row, column] = max(beliefs[row, column] / columns[column], DOUBT)
    for row in range(len(choices)):
        choices[row] = beliefs[row, : len(moved)].argmax()
    moved[0] = 0


matching = Pair(
    MatchingSender(),
    MatchingReceiver(),
    source="this project, after Catteeuw & Manderick, §6",
    summary="The sender keeps a random one-to-one code; the receiver infers it.",
)
