"""The one place where environments play a game. It reads nothing but the game's script."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lewis_env.checks import Floats, Ints
from lewis_env.envs.plan import Uniforms, Values, plan_for
from lewis_env.envs.records import Progress
from lewis_env.games.chance import shifted
from lewis_env.games.script import TYPE, Script

FIRST_BLOCK, LARGEST_BLOCK = 8, 1024


class Referee:
    """Plays one game after another, or a batch at once.

    `deal()` starts a game, and `move(action)` plays for the agent whose `turn` it is. A game takes
    one row of `script.numbers_per_game` uniform numbers, of which the last draws the meeting.

    A batch is the list of its variables so far, with an array for each: `deal_many` starts it and
    `move_many` lengthens it. It has one meeting, and takes a column of numbers for each step.
    """

    turn: str
    observation: int
    actions: int

    def __init__(self, script: Script) -> None:
        self.script = script
        self._plan = plan_for(script)
        self.agents = self._plan.agents  # [move][member]
        self.players = self._meeting(script.meetings[0].tolist())  # of this game, for each move
        self.last_values: list[int] = []  # the last finished game, by variable
        self.last_players = self.players
        self._values: list[int] = []
        self._move = 0
        self._several_meetings = len(script.meetings) > 1
        self.use(None)

    def use(self, rng: np.random.Generator | None) -> None:
        """Draw from `rng` from the next game on. With None, the system seeds a generator."""
        self._rng, self._seeded = rng, rng is not None
        self._ahead: list[list[Any]] = []
        self._block = FIRST_BLOCK

    @property
    def rng(self) -> np.random.Generator:
        if self._rng is None:
            self._rng = np.random.default_rng()
        return self._rng

    def __getstate__(self) -> dict[str, Any]:
        """Vector wrappers copy an env, and unseeded copies must not all deal the same games."""
        return vars(self) if self._seeded else vars(self) | {"_rng": None, "_ahead": []}

    def deal(self) -> None:
        self._values = values = (self._ahead or self._draw_ahead()).pop()
        if self._several_meetings:
            self.players = self._meeting(values.pop())
        first = self._plan.turns[0]
        self._move, self.turn, self.actions = 0, self.players[0], first.actions
        self.observation = first.observe(values)

    def move(self, action: int) -> dict[str, float] | None:
        """Returns each player's payoff, in the order of the moves, if this ends the game."""
        plan, values, players = self._plan, self._values, self.players
        turn = plan.turns[self._move]
        values[turn.variable] = action
        if error := turn.error:
            shift = values[error]
            values[error] = shifted(action, shift, turn.actions) if shift else action
        if turn.then:
            for settle in turn.then:
                settle(values)
        self._move = following = self._move + 1
        if following < len(players):
            turn = plan.turns[following]
            self.turn, self.actions = players[following], turn.actions
            self.observation = turn.observe(values)
            return None
        self.last_values, self.last_players = values, players
        return plan.pay(values, players)

    def last_success(self) -> float:
        """What `script.success` came to in the last finished game."""
        return self._plan.success(self.last_values)

    def progress(self, finished: bool = False) -> Progress:
        """The current game so far, or the last finished one."""
        if finished or self._move == len(self.players):
            return Progress(self.last_values, self.last_players)
        return Progress(self._values[: self._plan.turns[self._move].variable], self.players)

    def deal_many(self, count: int) -> Values:
        return self._up_to_a_move([], count)

    def move_many(self, batch: Values, actions: Ints) -> Values:
        return self._up_to_a_move([*batch, actions], len(actions))

    def observe_many(self, batch: Values, move: int) -> Ints:
        return self._plan.turns[move].observe(batch)

    def pay_many(self, batch: Values, move: int) -> Floats:
        return self._plan.turns[move].pay_many(batch)

    def success_many(self, batch: Values) -> Floats:
        return self._plan.success_many(batch)

    def one_by_one(self, batch: Values, move: int) -> Iterator[int]:
        """Take up each game of a batch at its `move`, and yield the observation for it."""
        count, observe = len(batch[TYPE]), self._plan.turns[move].observe
        for values in self._rows(batch, lambda _: self.rng.random(count)):
            self._values, self._move = values, move
            yield observe(values)

    def _up_to_a_move(self, batch: Values, count: int) -> Values:
        nature = self._plan.nature
        while len(batch) in nature:
            batch.append(nature[len(batch)].many(batch, lambda _: self.rng.random(count)))
        return batch

    def _draw_ahead(self) -> list[list[Any]]:
        """Draw for many games at once: one NumPy call costs more than a whole game."""
        numbers = self.rng.random((self._block, self.script.numbers_per_game)).T
        self._block = min(4 * self._block, LARGEST_BLOCK)
        self._ahead = games = self._rows([], numbers.__getitem__)
        if self._several_meetings:
            meetings = self.script.meetings
            drawn = meetings[(numbers[-1] * len(meetings)).astype(np.int64)]
            for values, members in zip(games, drawn.tolist(), strict=True):
                values.append(members)
        games.reverse()
        return games

    def _rows(self, batch: Values, uniforms: Uniforms) -> list[list[Any]]:
        """A list for each game, with the values that can be known and the luck of the others."""
        plan, columns = self._plan, batch[:]
        for variable in range(len(batch), len(plan.waits_for)):
            step = plan.nature.get(variable)
            if step is None:
                columns.append(columns[TYPE])  # holds the place of an action
            elif plan.waits_for[variable] < len(batch):
                columns.append(step.many(columns, uniforms))
            else:
                columns.append(step.luck(columns, uniforms))
        whole = all(column.dtype == np.int64 for column in columns)
        return np.stack(columns, axis=1, dtype=np.int64 if whole else object).tolist()

    def _meeting(self, members: list[int]) -> list[str]:
        return list(map(list.__getitem__, self.agents, members))
