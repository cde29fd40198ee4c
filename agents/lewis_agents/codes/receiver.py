"""The receiver of `compositional`: what it makes of a payoff, and when it thinks again."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lewis_agents.codes import answers, inference
from lewis_agents.codes.beliefs import NOT_ALL, Beliefs, new_beliefs, new_work
from lewis_agents.codes.words import Layout
from lewis_agents.runtime.compiler import Program
from lewis_env.checks import Ints, checked_rows, real_number, refusal

ROUNDING = 1e-5  # room for a payoff in float32
# A shared payoff need not say which attribute is wrong, so answers must vary to find out.
SPREAD, TIES_ONLY = 0.5, 0.01
REVIEW_AFTER = 1 / 60  # how much probability may move before a review, for each value
DRIFT = 0.005  # counts as moved in every game, so that a review always comes
# Games that are weighed by the same beliefs all correct the same fault, and would overshoot.
STEP = 0.6  # the share of the way that a review moves log λ
CONCLUDE_AFTER = 0.5  # how much evidence may move before beliefs follow it, for each value
SLIP_WEIGHT = 50  # the first guess at the chance of a slip counts as so many claims
LEAST_SLIP = 0.005
GIVE_UP = 20.0  # the log odds at which it takes the code, a word or the credit to have changed


class CodeReceiver:
    """Infers the sender's code from its own messages, answers and payoffs.

    Attributes:
        beliefs: Its tables of chances, and the games that it remembers.
        slip: Its estimate of the chance that an attribute rightly read comes out wrong.
        shared: Whether its payoffs show that credit is shared among the attributes.
        changed: Whether the last game changed any greedy answer.
    """

    slip: float
    shared: bool
    _games: int
    _moved: float
    _doubt: float

    def __init__(self, layout: Layout, slip: float, rng: np.random.Generator) -> None:
        self._layout, self._first_slip, self._rng = layout, slip, rng
        self._symbols = (layout.vocabulary,) * layout.length
        self._each = np.arange(len(layout.attributes))
        self._values = sum(layout.attributes)
        self._most_slip = 0.8 * (1 - 1 / min(layout.attributes))  # short of pure chance
        self._none_right = sum(math.log1p(-1 / size) for size in layout.attributes)  # by chance
        self._begin()

    def act(self, observation: ArrayLike) -> Ints:
        work = self.beliefs.work
        work.message[:] = checked_rows("observation", observation, self._symbols)
        self._rng.standard_exponential(out=work.delays)
        self._compiled.choose(SPREAD if self.shared else TIES_ONLY)
        return work.answer.copy()

    def learn(self, observation: ArrayLike, action: ArrayLike, reward: float) -> None:
        work, compiled, count = self.beliefs.work, self._compiled, len(self._each)
        work.message[:] = checked_rows("observation", observation, self._symbols)
        work.answer[:] = checked_rows("action", action, self._layout.attributes)
        right = _attributes_right(reward, count)
        self._note_credit(right)
        game = self._games % len(self.beliefs.memory.right)
        self._games += 1
        compiled.remember(game, right if right or self.shared else NOT_ALL)
        compiled.weigh(game, game + 1, self.slip, 1.0, math.inf)
        self._moved += compiled.take_in(game) + DRIFT
        self._doubt = max(self._doubt + compiled.against_code(right / count, self.shared), 0.0)
        if max(self._doubt, compiled.against_words(game, self.slip)) > GIVE_UP:
            self._begin()
        elif self._moved > REVIEW_AFTER * self._values:
            self.review()
        else:
            self.changed = compiled.read(False)

    def review(self) -> None:
        """Weigh every remembered game again in the light of the others, and estimate `slip`."""
        compiled, memory = self._compiled, self.beliefs.memory
        game, stop = 0, min(self._games, len(memory.right))
        while game < stop:
            game = compiled.weigh(game, stop, self.slip, STEP, CONCLUDE_AFTER * self._values)
            compiled.conclude()
        slipped = float(memory.slipped[:stop].sum()) + SLIP_WEIGHT * self._first_slip
        held = float(memory.held[:stop].sum()) + SLIP_WEIGHT
        self.slip = min(max(slipped / held, LEAST_SLIP), self._most_slip)
        self._moved, self.changed = 0.0, compiled.read(True)

    def greedy_batch(self, observations: Ints) -> Ints:
        messages = checked_rows("observations", observations, self._symbols, len(observations))
        reading = self.beliefs.reading
        return reading.dictionary[self._each, messages @ reading.digits]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"beliefs": vars(self.beliefs) | {"work": None}, "_compiled": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.beliefs = Beliefs(**state["beliefs"] | {"work": new_work(self._layout)})
        self._compiled = _Compiled(self.beliefs)

    def _begin(self) -> None:
        self.beliefs = new_beliefs(self._layout)
        self._compiled = _Compiled(self.beliefs)
        self.slip, self.shared, self.changed = self._first_slip, False, True
        self._games = 0
        self._zeros = 0  # payoffs of 0 since the last one between 0 and 1
        self._moved = 0.0  # how much probability has, since the last review
        self._doubt = 0.0  # the log odds that the sender has changed its code

    def _note_credit(self, right: int) -> None:
        """Credit is shared from a payoff between 0 and 1 on, until too many are 0 without one."""
        if 0 < right < len(self._each):
            self.shared, self._zeros = True, 0
        elif self.shared and not right:
            self._zeros += 1
            if self._zeros * self._none_right < -GIVE_UP:
                remembered = self.beliefs.memory.right
                self.shared, remembered[remembered == 0] = False, NOT_ALL


class _Compiled:
    """The equations, bound to one set of beliefs. Apart, they compile in half the time."""

    def __init__(self, beliefs: Beliefs) -> None:
        self._program = Program(beliefs, "compositional")
        bind = self._program.bind
        self.choose, self.read = bind(answers.choose), bind(answers.read)
        self.remember, self.weigh = bind(inference.remember), bind(inference.weigh)
        self.take_in, self.conclude = bind(inference.take_in), bind(inference.conclude)
        self.against_code = bind(inference.against_code)
        self.against_words = bind(inference.against_words)


def _attributes_right(payoff: float, count: int) -> int:
    share = float(payoff) if isinstance(payoff, float) else real_number("reward", payoff)
    if -ROUNDING < share < 1 + ROUNDING and abs(share - round(share * count) / count) < ROUNDING:
        return round(share * count)
    allowed = f"0, 1 or the share of its {count} attributes that are right"
    raise refusal("a payoff for the receiver of compositional", allowed, payoff)
