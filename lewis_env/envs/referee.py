"""Referees run one game after another, for every environment that plays them one at a time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lewis_env.checks import Floats
from lewis_env.games import chance as play
from lewis_env.games.pair import Game
from lewis_env.games.wiring import Wiring

SENDER, RECEIVER = "sender_0", "receiver_0"
LARGEST_BLOCK = 1024


class Step(NamedTuple):
    """What one player got and chose in a game. `action` is None while it is its turn."""

    agent: str
    observation: int
    action: int | None


class Record(NamedTuple):
    """A game as it truly went. `responses` are those made, after errors."""

    type: int
    steps: tuple[Step, ...]
    responses: tuple[int, ...]


class Referee:
    """`deal()` starts a game. `move(action)` plays for `turn`, and pays once the game is over."""

    turn: str
    observation: int
    actions: int
    type: int
    move: Callable[[int], dict[str, float] | None]

    def __init__(self, width: int) -> None:
        self._width = width
        self._rng: np.random.Generator | None = None
        self._ahead: list[list[int]] = []
        self._block = 8

    def use(self, rng: np.random.Generator) -> None:
        self._rng, self._ahead, self._block = rng, [], 8

    def deal(self) -> None:
        raise NotImplementedError

    def cast(self) -> list[str]:
        """The agents who play the current game, in order."""
        raise NotImplementedError

    def record(self, finished: bool = False) -> Record | None:
        """The current game so far, or the last finished one."""
        raise NotImplementedError

    def _luck_from(self, uniforms: Floats) -> list[np.ndarray]:
        raise NotImplementedError

    def _draw_ahead(self) -> list[list[int]]:
        """Draw for many games at once: one NumPy call costs more than a whole game."""
        # Made this late, so that copies of an env that was never reset draw differently.
        self._rng = self._rng or np.random.default_rng()
        uniforms = self._rng.random((self._block, self._width))
        self._block = min(4 * self._block, LARGEST_BLOCK)
        self._ahead = np.array(self._luck_from(uniforms.T)).T[::-1].tolist()
        return self._ahead


class PairReferee(Referee):
    def __init__(self, game: Game) -> None:
        super().__init__(play.DRAWS)
        self.game = game
        self._last: tuple[int, ...] = ()

    def deal(self) -> None:
        luck = (self._ahead or self._draw_ahead()).pop()
        self.type, self._seen, self._signal_shift, self._response_shift = luck
        self.turn, self.observation, self.actions = SENDER, self._seen, self.game.signals
        self._over = False

    def move(self, action: int) -> dict[str, float] | None:
        game = self.game
        if self.turn == SENDER:
            shift, self._signal = self._signal_shift, action
            self.observation = play.shifted(action, shift, game.signals) if shift else action
            self.turn, self.actions = RECEIVER, game.responses
            return None
        shift, true_type, self._over = self._response_shift, self.type, True
        made = play.shifted(action, shift, game.responses) if shift else action
        self._last = (true_type, self._seen, self._signal, self.observation, action, made)
        return {
            SENDER: game.sender_payoffs.item(true_type, made),
            RECEIVER: game.receiver_payoffs.item(true_type, made),
        }

    def cast(self) -> list[str]:
        return [SENDER, RECEIVER]

    def record(self, finished: bool = False) -> Record | None:
        if finished or self._over:
            if not self._last:
                return None
            true_type, seen, signal, heard, response, made = self._last
            steps = Step(SENDER, seen, signal), Step(RECEIVER, heard, response)
            return Record(true_type, steps, (made,))
        done = () if self.turn == SENDER else (Step(SENDER, self._seen, self._signal),)
        return Record(self.type, (*done, Step(self.turn, self.observation, None)), ())

    def _luck_from(self, uniforms: Floats) -> list[np.ndarray]:
        chance = self.game.chance
        types = play.draw(chance.types, uniforms[0])
        return [
            types,
            play.transmit(chance.type_link, types, uniforms[1]),
            play.error_shift(chance.signal_link, uniforms[2]),
            play.error_shift(chance.response_link, uniforms[3]),
        ]


class WiringReferee(Referee):
    """A game uses one number for the type, one for each link, and one for the cast if it varies."""

    def __init__(self, wiring: Wiring) -> None:
        self.wiring = wiring
        self._links = wiring.links()
        self._tables = {seat: wiring.payoff_tables(seat) for seat in wiring.receivers}
        self._last: Record | None = None
        super().__init__(wiring.draws)

    def deal(self) -> None:
        self.type, cast, *shifts = (self._ahead or self._draw_ahead()).pop()
        self._shifts = shifts[::-1]
        members = enumerate(self.wiring.casts[cast].tolist())
        self._cast = [self.wiring.agent_name(seat, member) for seat, member in members]
        self._steps: list[tuple[int, int]] = []
        self._responses: list[int] = []
        self._call_next()

    def move(self, action: int) -> dict[str, float] | None:
        seats = self.wiring.seats
        if len(self._steps) in self._tables:
            self._responses.append(play.shifted(action, self._shifts.pop(), self.actions))
        self._steps.append((self.observation, action))
        if len(self._steps) < len(seats):
            self._call_next()
            return None
        self._last = self.record()
        others = own = 1.0
        for tables, made in zip(self._tables.values(), self._responses, strict=True):
            others *= tables[0].item(self.type, made)
            own *= tables[1].item(self.type, made)
        return {name: own if i in self._tables else others for i, name in enumerate(self._cast)}

    def cast(self) -> list[str]:
        return list(self._cast)

    def record(self, finished: bool = False) -> Record | None:
        if finished:
            return self._last
        moves = [*self._steps, (self.observation, None)]
        steps = tuple(Step(name, *move) for name, move in zip(self._cast, moves, strict=False))
        return Record(self.type, steps, tuple(self._responses))

    def _call_next(self) -> None:
        seat = self.wiring.seats[len(self._steps)]
        sources = [self._steps[speaker][1] for speaker in seat.hears]
        observation = 0
        for source, passage in zip(
            sources or [seat.feature.item(self.type)], seat.inputs, strict=True
        ):
            arrived = play.shifted(source, self._shifts.pop(), passage.symbols)
            observation = observation * passage.symbols + arrived
        self.turn = self._cast[len(self._steps)]
        self.observation, self.actions = observation, seat.actions

    def _luck_from(self, uniforms: Floats) -> list[np.ndarray]:
        return [
            play.draw(self.wiring.game.chance.types, uniforms[0]),
            (uniforms[-1] * len(self.wiring.casts)).astype(np.int64),
            *map(play.error_shift, self._links, uniforms[1:]),
        ]
