"""Nature's part in the compiled guessing game: who meets, and what they see."""

import numpy as np
from numpy.typing import NDArray

from lewis_agents.runtime.portable import prefetch
from lewis_agents.runtime.sampling import uniform
from lewis_agents.runtime.structs import Struct, aligned_zeros
from lewis_env.checks import Ints
from lewis_env.games.guessing import FORWARD, UNPLAYED, GuessingScript

MEETING_NUMBER, TOPIC_NUMBER, PLACE_NUMBERS = range(3)  # a game's random numbers


class Dealer(Struct):
    """A game's random numbers follow from its index, so that it can be foreseen."""

    key: NDArray[np.uint64]
    objects: int
    things: Ints  # all objects, with those in view shuffled to the front
    places: Ints  # the inverse
    edges: Ints  # `[edge, end]`
    edge_count: int
    takes_turns: bool
    last_directions: NDArray[np.int8]  # by edge

    def begin(self, key: np.uint64) -> None:
        self.key[0] = key
        for thing in range(self.objects):
            self.things[thing] = self.places[thing] = thing
        for edge in range(self.edge_count):
            self.last_directions[edge] = UNPLAYED

    def draw(self, game: int, number: int, count: int) -> int:
        return int(uniform(self.key[0], game * (PLACE_NUMBERS + self.objects) + number) * count)

    def topic(self, game: int) -> int:
        return self.draw(game, TOPIC_NUMBER, self.objects)

    def speaking_end(self, game: int) -> int:
        """Its place in `edges`, if that game were the next."""
        drawn = self.draw(game, MEETING_NUMBER, 2 * self.edge_count)
        if not self.takes_turns:
            return drawn & ~1
        last = self.last_directions[drawn >> 1]
        return drawn if last == UNPLAYED else (drawn & ~1) + (last == FORWARD)

    def fetch_edge(self, game: int) -> None:
        drawn = self.draw(game, MEETING_NUMBER, 2 * self.edge_count)
        prefetch(self.edges, drawn)
        prefetch(self.last_directions, drawn >> 1)

    def deal(self, game: int, size: int) -> tuple[int, int, int]:
        """Put the context in front of `things`. Returns the speaker, the hearer and the topic."""
        end, topic = self.speaking_end(game), self.topic(game)
        self.last_directions[end >> 1] = FORWARD + (end & 1)
        self.swap(0, self.places[topic])
        for place in range(1, size):
            self.swap(place, place + self.draw(game, PLACE_NUMBERS + place, self.objects - place))
        self.swap(0, self.draw(game, PLACE_NUMBERS, size))
        return self.edges[end], self.edges[end ^ 1], topic

    def swap(self, here: int, there: int) -> None:
        leaving, coming = self.things[here], self.things[there]
        self.things[here], self.things[there] = coming, leaving
        self.places[coming], self.places[leaving] = here, there


def dealer(script: GuessingScript) -> Dealer:
    return Dealer(
        aligned_zeros(1, np.uint64),
        script.objects,
        things=aligned_zeros(script.objects, np.int64),
        places=aligned_zeros(script.objects, np.int64),
        edges=script.meetings[: script.edges].ravel(),
        edge_count=script.edges,
        takes_turns=script.takes_turns,
        last_directions=aligned_zeros(script.edges, np.int8),
    )
