"""The one place where environments play a game. It reads nothing but the game's script."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lewis_env.checks import Floats, Ints
from lewis_env.envs.nature import Uniforms, Values
from lewis_env.envs.plan import plan_for
from lewis_env.envs.records import Progress
from lewis_env.games.chance import shifted
from lewis_env.games.script import TYPE, Script

FIRST_BLOCK, LARGEST_BLOCK = 8, 1024
BLOCK_PARTS = 1 << 18  # of all rows that are drawn ahead
NO_TYPES = np.zeros(0, np.int64)


class Referee:
    """Plays one game after another, or a batch at once.

    `deal()` starts a game, and `move(action)` plays for the agent whose `turn` it is. A game takes
    one row of `script.numbers_per_game` uniform numbers, of which the last draws the meeting.

    A batch is the list of its variables so far, with an array for each: `deal_many` starts it and
    `move_many` lengthens it. It has one meeting, and takes a column of numbers for each step.

    In a feedback loop a finished game leaves `next_type`, and a finished batch `next_types`, one
    for each of its chains. The next deal goes on from there, unless `restart()` comes between.
    """

    turn: str
    observation: Any  # an integer, or a row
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
        self._carried = script.next_type
        parts = sum(map(len, script.parts))
        self._largest_block = min(LARGEST_BLOCK, 1 + BLOCK_PARTS // (1 + parts))
        self.use(None)
        self.restart()

    def restart(self) -> None:
        """The next types come from the prior."""
        self.next_type: int | None = None
        self.next_types: Ints = NO_TYPES

    def use(self, rng: np.random.Generator | None) -> None:
        """Draw from `rng` from the next game on. With None, the system seeds a generator."""
        self._rng, self._seeded = rng, rng is not None
        self._ahead: list[list[Any]] = []
        self._block = min(FIRST_BLOCK, self._largest_block)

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
        if self._carried:
            if self.next_type is not None:
                values[TYPE] = self.next_type
            for settle in self._plan.after_the_type:
                settle(values)
        first = self._plan.turns[0]
        self._move, self.turn, self.actions = 0, self.players[0], first.actions
        self.observation = first.observe(values)

    def move(self, action: Any) -> dict[str, float] | None:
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
        if self._carried:
            self.next_type = values[self._carried]
        return plan.pay(values, players)

    def last_success(self) -> float:
        """What `script.success` came to in the last finished game."""
        return self._plan.success(self.last_values)

    def progress(self, finished: bool = False) -> Progress:
        """The current game so far, or the last finished one."""
        if finished or self._move == len(self.players):
            return Progress(self.last_values, self.last_players)
        return Progress(self._values[: self._plan.turns[self._move].variable], self.players)

    def deal_many(self, count: int, types: Ints | None = None) -> Values:
        """The first `count` chains go on, and further ones begin. Or it deals these `types`."""
        if types is None:
            types = self._plan.nature[TYPE].many([], self._uniforms(count))
            if self._carried:
                types[: len(self.next_types)] = self.next_types[:count]
        return self._up_to_a_move([types], count)

    def move_many(self, batch: Values, actions: Ints) -> Values:
        batch = self._up_to_a_move([*batch, actions], len(actions))
        if self._carried and len(batch) == len(self.script.steps):
            self.next_types = np.hstack([batch[self._carried], self.next_types[len(actions) :]])
        return batch

    def observe_many(self, batch: Values, move: int) -> Ints:
        return self._plan.turns[move].observe(batch)

    def pay_many(self, batch: Values, move: int) -> Floats:
        return self._plan.turns[move].pay_many(batch)

    def success_many(self, batch: Values) -> Floats:
        return self._plan.success_many(batch)

    def one_by_one(self, batch: Values, move: int) -> Iterator[Any]:
        """Take up each game of a batch at its `move`, and yield the observation for it."""
        count, observe = len(batch[TYPE]), self._plan.turns[move].observe
        for values in self._rows(batch, self._uniforms(count)):
            self._values, self._move = values, move
            yield observe(values)

    def _up_to_a_move(self, batch: Values, count: int) -> Values:
        nature = self._plan.nature
        while len(batch) in nature:
            batch.append(nature[len(batch)].many(batch, self._uniforms(count)))
        return batch

    def _uniforms(self, count: int, drawn: Floats | None = None) -> Uniforms:
        """For `count` games, whose numbers may have been `drawn` already."""

        def uniforms(number: int, width: int = 0) -> Floats:
            if width:
                return self.rng.random(count * width).reshape(count, width)
            return self.rng.random(count) if drawn is None else drawn[number]

        return uniforms

    def _draw_ahead(self) -> list[list[Any]]:
        """Draw for many games at once: one NumPy call costs more than a whole game."""
        numbers = self.rng.random((self._block, self.script.numbers_per_game)).T
        self._ahead = games = self._rows([], self._uniforms(self._block, numbers))
        self._block = min(4 * self._block, self._largest_block)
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
            elif variable == TYPE or plan.waits_for[variable] < len(batch):
                columns.append(step.many(columns, uniforms))
            else:
                columns.append(step.luck(columns, uniforms))
        if self.script.structured:
            lists = (column.tolist() if column.ndim == 1 else column for column in columns)
            return list(map(list, zip(*lists, strict=True)))
        whole = all(column.dtype == np.int64 for column in columns)
        return np.stack(columns, axis=1, dtype=np.int64 if whole else object).tolist()

    def _meeting(self, members: list[int]) -> list[str]:
        return list(map(list.__getitem__, self.agents, members))
