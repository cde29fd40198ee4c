"""The two agents of `compositional`."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lewis_agents.codes import answers, inference
from lewis_agents.codes.beliefs import NOT_ALL, Beliefs, new_beliefs, new_work
from lewis_agents.codes.words import Layout
from lewis_agents.runtime.compiler import Program
from lewis_env.checks import Ints, checked_rows, real_number, refusal
from lewis_env.games.rows import rows_of

ROUNDING = 1e-5  # room for a payoff in float32
# A shared payoff need not say which attribute is wrong, so answers must vary to find out.
SPREAD, TIES_ONLY = 0.5, 0.01
REVIEW_AFTER = 1 / 60  # how much probability may move before a review, for each value
DRIFT = 0.005  # counts as moved in every game, so that a review always comes
# Games that are weighed by the same beliefs all correct the same fault, and would overshoot.
STEP = 0.6  # the share of the way that a review moves log λ
CONCLUDE_AFTER = 0.5  # how much evidence may move before beliefs follow it, for each value
GIVE_UP = 20.0  # the log odds against its code at which the receiver starts afresh


class CodeSender:
    """Draws a place for each attribute and a word for each value, and keeps them."""

    changed = False

    def __init__(self, layout: Layout, rng: np.random.Generator) -> None:
        self._attributes = layout.attributes
        # For each position, the attribute that it tells and the symbol for each of its values.
        self._told = np.zeros(layout.length, np.int64)
        self._symbols = np.zeros((layout.length, max(layout.attributes)), np.int64)
        self._positions = np.arange(layout.length)
        start = 0
        # Symbol 0 may end a message, so it comes only where it must, and in what is left over.
        for a in sorted(rng.permutation(len(layout.attributes)), key=layout.needs_zero):
            size, width = layout.attributes[a], layout.widths[a]
            lowest = 0 if layout.needs_zero(a) else 1
            base = layout.vocabulary - lowest
            words = rows_of(rng.choice(base**width, size, replace=False), (base,) * width)
            self._told[start : start + width] = a
            self._symbols[start : start + width, :size] = lowest + words.T
            start += width

    def act(self, observation: ArrayLike) -> Ints:
        meaning = checked_rows("observation", observation, self._attributes)
        return self._symbols[self._positions, meaning[self._told]]

    def learn(self, observation: ArrayLike, action: ArrayLike, reward: float) -> None:
        pass

    def greedy_batch(self, observations: Ints) -> Ints:
        meanings = checked_rows("observations", observations, self._attributes, len(observations))
        return self._symbols[self._positions, meanings[:, self._told]]


class CodeReceiver:
    """Infers the sender's code from its payoffs. `changed` says if its greedy answers just did."""

    def __init__(self, layout: Layout, slip: float, rng: np.random.Generator) -> None:
        self._layout, self._slip, self._rng = layout, slip, rng
        self._symbols = (layout.vocabulary,) * layout.length
        self._each = np.arange(len(layout.attributes))
        self._values = sum(layout.attributes)
        self._begin()

    def act(self, observation: ArrayLike) -> Ints:
        work = self.beliefs.work
        work.message[:] = checked_rows("observation", observation, self._symbols)
        self._rng.standard_exponential(out=work.delays)
        self._compiled.choose(SPREAD if self._shared else TIES_ONLY)
        return work.answer.copy()

    def learn(self, observation: ArrayLike, action: ArrayLike, reward: float) -> None:
        work, compiled, count = self.beliefs.work, self._compiled, len(self._each)
        work.message[:] = checked_rows("observation", observation, self._symbols)
        work.answer[:] = checked_rows("action", action, self._layout.attributes)
        right = attributes_right(reward, count)
        self._shared |= 0 < right < count
        game = self._games % len(self.beliefs.memory.right)
        self._games += 1
        compiled.remember(game, right if right or self._shared else NOT_ALL)
        compiled.weigh(game, game + 1, 1.0, 0.0)
        self._moved += compiled.take_in(game) + DRIFT
        self._doubt = max(self._doubt + compiled.against_code(right / count, self._shared), 0.0)
        if self._doubt > GIVE_UP:
            self._begin()
        elif self._moved > REVIEW_AFTER * self._values:
            self.review()
        else:
            self.changed = compiled.read(False)

    def review(self) -> None:
        """Weigh every remembered game again, in the light of all the others."""
        compiled, self._moved = self._compiled, 0.0
        game, stop = 0, min(self._games, len(self.beliefs.memory.right))
        while game < stop:
            game = compiled.weigh(game, stop, STEP, CONCLUDE_AFTER * self._values)
            compiled.conclude()
        self.changed = compiled.read(True)

    def greedy_batch(self, observations: Ints) -> Ints:
        messages = checked_rows("observations", observations, self._symbols, len(observations))
        reading = self.beliefs.reading
        return reading.dictionary[self._each, messages @ reading.digits]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"beliefs": replace(self.beliefs, work=None), "_compiled": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.beliefs.work = new_work(self._layout)
        self._compiled = _Compiled(self.beliefs)

    def _begin(self) -> None:
        self.beliefs = new_beliefs(self._layout, self._slip)
        self._compiled = _Compiled(self.beliefs)
        self._games = 0
        self._shared = False  # until a payoff between 0 and 1 shows that credit is
        self._moved = 0.0  # how much probability has, since the last review
        self._doubt = 0.0  # the log odds that the sender has changed its code
        self.changed = True


class _Compiled:
    def __init__(self, beliefs: Beliefs) -> None:
        self._program = Program(beliefs, "compositional")
        bind = self._program.bind
        self.choose, self.read = bind(answers.choose), bind(answers.read)
        self.remember, self.weigh = bind(inference.remember), bind(inference.weigh)
        self.take_in, self.conclude = bind(inference.take_in), bind(inference.conclude)
        self.against_code = bind(inference.against_code)


def attributes_right(payoff: float, count: int) -> int:
    """What a payoff says of `count` attributes, if it is the share of them that are right."""
    share = payoff if isinstance(payoff, float) else real_number("reward", payoff)
    if -ROUNDING < share < 1 + ROUNDING and abs(share - round(share * count) / count) < ROUNDING:
        return round(share * count)
    allowed = f"0, 1 or the share of its {count} attributes that are right"
    raise refusal("a payoff for the receiver of compositional", allowed, payoff)
