"""Many independent copies of the two-player game, played with array operations."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lewis_env.checks import Floats, Ints, refusal, whole_number
from lewis_env.envs.encoding import OrderError, own_stream
from lewis_env.games import chance as play
from lewis_env.games.building import two_player_game
from lewis_env.games.pair import Game

MAX_COPIES = 1 << 24


class BatchedGame:
    """For self-play loops: call `deal`, `send` and `respond` in turn, each for all copies.

    After a call, `types` and `responses` hold the true types and the responses truly made.
    """

    def __init__(
        self,
        game: Game | None = None,
        copies: int = 1,
        seed: int | np.random.Generator | None = None,
        **keywords: Any,
    ) -> None:
        self.game = two_player_game(game, keywords)
        self.copies = whole_number("copies", copies, 1, MAX_COPIES)
        self.rng = own_stream(seed)
        self.types = self.responses = np.zeros(0, np.int64)
        self._next = "deal"

    def deal(self) -> Ints:
        """Draw new types. Returns what the senders see."""
        self.types = self.draw_types(self.copies)
        self._next = "send"
        return self.transmit(self.game.chance.type_link, self.types.copy())

    def send(self, signals: ArrayLike) -> Ints:
        """Returns what the receivers hear."""
        self._expect("send")
        sent = checked_actions("signals", signals, self.copies, self.game.signals)
        self._next = "respond"
        return self.transmit(self.game.chance.signal_link, sent)

    def respond(self, responses: ArrayLike) -> tuple[Floats, Floats]:
        """Returns the senders' and the receivers' payoffs."""
        self._expect("respond")
        intended = checked_actions("responses", responses, self.copies, self.game.responses)
        self._next = "deal"
        self.responses = self.transmit(self.game.chance.response_link, intended)
        cells = self.types * self.game.responses + self.responses
        return self.game.sender_payoffs.take(cells), self.game.receiver_payoffs.take(cells)

    def draw_types(self, count: int) -> Ints:
        return play.draw(self.game.chance.types, self.rng.random(count))

    def transmit(self, passage: play.Link, symbols: Ints) -> Ints:
        """What arrives of `symbols`, which stay as they are."""
        if not passage.rate:
            return symbols
        uniforms = self.rng.random(len(symbols))
        (hit,) = (uniforms < passage.rate).nonzero()
        arrived = symbols.copy()
        arrived[hit] = play.transmit(passage, symbols[hit], uniforms[hit])
        return arrived

    def _expect(self, call: str) -> None:
        if self._next != call:
            raise OrderError(f"{call}() is out of turn: call {self._next}()")


def checked_actions(name: str, actions: ArrayLike, copies: int, count: int) -> Ints:
    """A copy of `actions`, one in range for each game."""
    array: NDArray[Any] = np.asarray(actions)
    if array.shape == (copies,) and array.dtype.kind in "iu":
        array = array.astype(np.int64)
        if array.view(np.uint64).max() < count:  # as unsigned, a negative one is huge
            return array
    raise refusal(name, f"{copies} integers from 0 to {count - 1}", array)
