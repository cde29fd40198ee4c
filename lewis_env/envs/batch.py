"""Many independent copies of the two-player game, played with array operations."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lewis_env.checks import Floats, Ints, whole_number
from lewis_env.envs.actions import action_size, checked_actions
from lewis_env.envs.options import GameOption, checked_pair, fixed
from lewis_env.envs.order import OrderError
from lewis_env.envs.records import response_of
from lewis_env.envs.referee import Referee
from lewis_env.envs.seeding import own_stream
from lewis_env.games.script import TYPE, Scripted

MAX_COPIES = 1 << 24


@fixed("game", "copies", "types", "responses", "referee")
class BatchedGame:
    """For self-play loops: call `deal`, `send` and `respond` in turn, each for all copies.

    After a call, `types` and `responses` hold the true types and the responses truly made. In a
    `MessageGame` arrays are `[copy, part]`, and the response of one who points is the meaning
    pointed at. In a feedback loop each copy is a chain of its own, which goes on until `restart`.
    """

    game: Scripted
    copies: int
    types: Ints
    responses: Ints
    referee: Referee

    def __init__(
        self,
        game: GameOption = None,
        copies: int = 1,
        seed: int | np.random.Generator | None = None,
        **keywords: Any,
    ) -> None:
        self._game = checked_pair(game, keywords)
        self._copies = whole_number("copies", copies, 1, MAX_COPIES)
        self._referee = Referee(self._game.script)
        sender, receiver = self._game.script.moves
        self._signals, self._answers = action_size(sender), action_size(receiver)
        self._response = response_of(self._game.script, receiver) or receiver.variable
        if seed is not None:
            self._referee.use(own_stream(seed))
        self._types = self._responses = np.zeros(0, np.int64)
        self._next = "deal"

    @property
    def rng(self) -> np.random.Generator:
        """The generator of the types and errors. It may be replaced."""
        return self._referee.rng

    @rng.setter
    def rng(self, rng: np.random.Generator) -> None:
        self._referee.use(rng)

    def restart(self) -> None:
        """Begin a feedback loop's chains anew: the next `deal` draws from the prior."""
        self._referee.restart()
        self._next = "deal"

    def deal(self) -> Ints:
        """Draw new types. Returns what the senders see."""
        self._batch = batch = self._referee.deal_many(self._copies)
        self._types, self._next = batch[TYPE], "send"
        return self._referee.observe_many(batch, 0).copy()

    def send(self, signals: ArrayLike) -> Ints:
        """Returns what the receivers hear."""
        self._expect("send")
        sent = checked_actions("signals", signals, self._copies, self._signals)
        self._batch, self._next = self._referee.move_many(self._batch, sent), "respond"
        return self._referee.observe_many(self._batch, 1).copy()

    def respond(self, responses: ArrayLike) -> tuple[Floats, Floats]:
        """Returns the senders' and the receivers' payoffs."""
        self._expect("respond")
        referee = self._referee
        intended = checked_actions("responses", responses, self._copies, self._answers)
        batch = referee.move_many(self._batch, intended)
        self._responses = batch[self._response]
        self._next = "deal"
        return referee.pay_many(batch, 0), referee.pay_many(batch, 1)

    def _expect(self, call: str) -> None:
        if self._next != call:
            raise OrderError(f"{call}() is out of turn: call {self._next}()")
