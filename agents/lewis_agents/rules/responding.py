"""Rules that answer what just happened with what looks best."""

import numpy as np

from lewis_agents.rules.rows import epsilon_greedy, flush
from lewis_agents.runtime.equations import ALL, NOTHING, ROW, Move
from lewis_agents.runtime.pair import Pair
from lewis_agents.runtime.rule import Rule, fixed, parameter
from lewis_env.checks import Floats, InputError

Counts = tuple[Floats, Floats]
BAD_SYMBOL = "reveal() got a type, signal or response that is out of range"


class WinStayLoseShift(Rule):
    """Repeat an action that paid. After a failure keep it with chance `inertia`, else shift."""

    source = "Catteeuw & Manderick, §5.1"

    inertia: float = parameter(0.5, 0, 1)

    def start(self, observations: int, actions: int) -> Floats:
        return np.full((observations, actions), 1 / actions)

    def probabilities(self, p: Floats, observation: int, out: Floats) -> Floats:
        return p[observation]

    def update(self, p: Floats, move: Move) -> int:
        row = p[move.observation]
        stay = 1.0 if move.payoff > 0 else self.inertia
        if stay == 1 and move.probability == 1:
            return NOTHING
        for action in range(len(row)):
            row[action] = (1 - stay) / max(len(row) - 1, 1)
        row[move.action] = stay
        return ROW


class BestResponseForAllWeKnow(WinStayLoseShift):
    """Win-stay/lose-shift without inertia."""

    inertia: float = fixed(0)


class _Observer(Rule):
    """Keeps `seen[signal, symbol]`: how often it saw a symbol go with a signal."""

    memory: float = parameter(1.0, 0, 1)

    def update(self, state: Counts | Floats, move: Move) -> int:
        return NOTHING

    def note(self, seen: Floats, signal: int, symbol: int) -> None:
        if signal >= seen.shape[0] or symbol >= seen.shape[1]:
            raise InputError(BAD_SYMBOL)
        for other in range(seen.shape[1]):
            seen[signal, other] = flush(self.memory * seen[signal, other])
        seen[signal, symbol] += 1

    def check_payoffs(self, payoffs: Floats) -> None:
        listed = payoffs.ndim == 1  # as a game of messages gives them
        if not np.array_equal(payoffs, [0, 1] if listed else np.eye(len(payoffs))):
            raise InputError("payoffs must be the standard ones for best-response")


class BestResponseSender(_Observer):
    """Send the signal that was most often answered with this type's response."""

    def start(self, observations: int, actions: int) -> Counts:
        """What it saw, and each signal's total of that."""
        return np.zeros((actions, observations)), np.zeros(actions)

    def probabilities(self, state: Counts, observation: int, out: Floats) -> Floats:
        seen, totals = state
        for signal in range(len(out)):
            total = totals[signal]
            out[signal] = seen[signal, observation] / total if total else 1 / seen.shape[1]
        return epsilon_greedy(out, 0.0, out)

    def reveal(self, state: Counts, true_type: int, signal: int, response: int) -> int:
        seen, totals = state
        self.note(seen, signal, response)
        totals[signal] = seen[signal].sum()
        return ALL


class BestResponseReceiver(_Observer):
    """Answer with the type that most often sent this signal."""

    def start(self, observations: int, actions: int) -> Floats:
        return np.zeros((observations, actions))

    def probabilities(self, seen: Floats, observation: int, out: Floats) -> Floats:
        return epsilon_greedy(seen[observation], 0.0, out)

    def reveal(self, seen: Floats, true_type: int, signal: int, response: int) -> int:
        self.note(seen, signal, true_type)
        return ALL  # after an error, the signal sent is not the row that was played


best_response = Pair(
    BestResponseSender(),
    BestResponseReceiver(),
    source="the lecture slides",
    summary="Best response to the other's observed play, which each sees after the game.",
)
