"""The referee of the guessing game, in which neighbours take turns."""

from typing import Any

import numpy as np

from lewis_env.checks import Ints
from lewis_env.envs.referee import Referee
from lewis_env.games import chance
from lewis_env.games.guessing import (
    BACKWARD,
    CONTEXT,
    FORWARD,
    GUESS,
    PLACE,
    TOPIC,
    WORD,
    GuessingScript,
)

SPEAKING, HEARING, WAITING = range(3)
ROLE_PART, TOPIC_PART, WORD_PART, SHOWN_PART, CONTEXT_PART = range(5)  # of an observation
MOST_SHUFFLED = 12  # objects for each one in view; with more, picking is faster than shuffling all


class GuessingReferee(Referee):
    """It plays the steps of a `GuessingScript`, without the cost of reading them.

    `observation` is `[role, topic, word, shown, *context]`, with the symbol of `blank` for what
    the player does not see in this game. The next move overwrites it.

    Attributes:
        speaker: This game's, as a member; as is `hearer`.
        last_directions: By edge, that of its last game.
    """

    script: GuessingScript
    speaker: int
    hearer: int
    last_values: list[Any]
    _values: list[Any]
    _ahead: list[Any]

    def __init__(self, script: GuessingScript) -> None:
        objects = script.objects
        self.blank = (WAITING, objects, script.words, *[objects] * (1 + script.context))
        self._names, self._words, self._places = script.agents, script.words, script.context
        self._takes_turns = script.takes_turns
        super().__init__(script)

    @property
    def topic(self) -> int:
        return self._values[TOPIC]

    @property
    def context(self) -> Ints:
        return self._values[CONTEXT]

    def use(self, rng: np.random.Generator | None) -> None:
        super().use(rng)
        self.last_directions = bytearray(self.script.edges)

    def deal(self) -> None:
        dealt = (self._ahead or self._draw_ahead()).pop()
        edge, direction, speaker, hearer, topic, context, self.observation = dealt
        if self.last_directions[edge] == direction:
            direction, speaker, hearer = FORWARD + BACKWARD - direction, hearer, speaker
        self._edge, self._direction, self.speaker, self.hearer = edge, direction, speaker, hearer
        self.turn = name = self._names[speaker]
        self.players, self._values = [name, self._names[hearer]], [topic, context, 0, 0, 0]
        self._move, self.actions = 0, self._words

    def move(self, action: int) -> dict[str, float] | None:
        values, players = self._values, self.players
        if not self._move:
            row = self.observation
            row[ROLE_PART], row[TOPIC_PART] = HEARING, self.blank[TOPIC_PART]
            row[WORD_PART] = values[WORD] = action
            self._move, self.actions, self.turn = 1, self._places, players[1]
            return None
        values[PLACE], values[GUESS] = action, values[CONTEXT].item(action)
        self._move, self.last_values, self.last_players = 2, values, players
        if self._takes_turns:  # only now, so that a game which is given up uses no turn
            self.last_directions[self._edge] = self._direction
        payoff = 1.0 if values[GUESS] == values[TOPIC] else 0.0
        return {players[0]: payoff, players[1]: payoff}

    def _draw_ahead(self) -> list[Any]:
        script, rng, count = self.script, self.rng, self._block
        self._block = min(4 * count, self._largest_block)
        meetings, contexts = rng.integers(len(script.meetings), size=count), self._contexts(count)
        topics = contexts[np.arange(count), rng.integers(script.context, size=count)]
        rows = np.tile(self.blank, (count, 1))
        rows[:, ROLE_PART], rows[:, TOPIC_PART], rows[:, CONTEXT_PART:] = SPEAKING, topics, contexts
        backward, edges = np.divmod(meetings, script.edges)
        numbers = np.vstack([edges, FORWARD + backward, script.meetings[meetings].T, topics])
        self._ahead = list(zip(*numbers.tolist(), contexts, rows, strict=True))
        return self._ahead

    def _contexts(self, count: int) -> Ints:
        objects, size, rng = self.script.objects, self.script.context, self.rng
        if objects <= MOST_SHUFFLED * size:
            pools = np.tile(np.arange(objects), (count, 1))
        else:
            pools = chance.distinct(objects, rng.random((count, size)))
        return rng.permuted(pools, axis=1)[:, :size].copy()
