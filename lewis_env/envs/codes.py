"""A perfect language for a `MessageGame`, worked out and never listed."""

import math
from collections.abc import Callable

import numpy as np

from lewis_env.checks import InputError, Ints
from lewis_env.games.message import MessageGame
from lewis_env.games.rows import number_of, rows_of


class Code:
    """Each attribute has a word of its own, if messages are long enough; else one tells them all.

    A word is a number, written lowest digit first. Where 0 ends a message the digits start at 1,
    which gives each number one spelling. Values are moved up by one, so that repeating what one
    observes does not win. Meanings and messages are rows, with leading axes or none.
    """

    def __init__(self, game: MessageGame) -> None:
        count = math.prod(game.attributes)
        if game.messages < count:
            raise InputError(
                f"partner must be given: the default one is perfect, and {game.messages:,} "
                f"messages are too few for {count:,} meanings"
            )
        self._attributes, self._length = game.attributes, game.length
        self._lowest = int(game.variable_length)
        self._base = game.vocabulary - self._lowest
        widths = [self._width(size, self._base.__pow__) for size in game.attributes]
        self._by_attribute = sum(widths) <= game.length
        if self._by_attribute:
            self._counts = np.array(game.attributes)
            self._firsts = np.array([self._least(width) for width in widths])  # none is shorter
        else:
            widths = [self._width(count, self._spellings)]
            self._counts, self._firsts = np.array([count]), np.array([0])
        places = [place for width in widths for place in range(width)]
        self._words = np.repeat(np.arange(len(widths)), widths)  # of each symbol
        self._powers = np.array([self._base**place for place in places])
        self._reached_at = np.array([self._least(place + 1) for place in places])
        # One game pays for each call of NumPy, so words are looked up, and read by one product.
        self._worths = self._powers[:, None] * (self._words[:, None] == np.arange(len(widths)))
        self._shifts = self._firsts + 1
        if self._by_attribute:
            values = np.arange(max(game.attributes))
            self._symbols = np.pad(self._spelt(values[:, None]), [(0, 0), (0, 1)])
            blanks = 0, game.length - len(places)
            self._told = np.pad(self._words, blanks)
            self._columns = np.arange(game.length).clip(max=len(places))

    def say(self, meanings: Ints) -> Ints:
        if self._by_attribute:
            return self._symbols[meanings.take(self._told, axis=-1), self._columns]
        messages = np.zeros((*meanings.shape[:-1], self._length), np.int64)
        numbers = number_of(meanings, self._attributes)[..., None]
        messages[..., : len(self._words)] = self._spelt(numbers)
        return messages

    def answer(self, observations: Ints) -> Ints:
        """The meaning of the message or, if candidates follow it, the place of the nearest."""
        numbers = observations[..., : len(self._words)].dot(self._worths)
        meanings = (numbers - self._shifts) % self._counts
        if not self._by_attribute:
            meanings = rows_of(meanings[..., 0], self._attributes)
        if observations.shape[-1] == self._length:
            return meanings
        shape = *observations.shape[:-1], -1, len(self._attributes)
        candidates = observations[..., self._length :].reshape(shape)
        return (candidates == meanings[..., None, :]).sum(axis=-1).argmax(axis=-1)

    def _spelt(self, values: Ints) -> Ints:
        """The symbols of the words for `values[..., word]`."""
        numbers = (values + 1) % self._counts + self._firsts
        beyond = numbers[..., self._words] - self._reached_at
        return (beyond // self._powers % self._base + self._lowest) * (beyond >= 0)

    def _least(self, width: int) -> int:
        """The number that `width` of the lowest digit spell."""
        return self._lowest * sum(self._base**place for place in range(width))

    def _spellings(self, width: int) -> int:
        """How many numbers have at most `width` digits."""
        return self._least(width) + self._base**width

    def _width(self, count: int, capacity: Callable[[int], int]) -> int:
        """The fewest digits for `count` numbers; more than a message has, if that is too few."""
        fitting = (width for width in range(1, self._length + 1) if capacity(width) >= count)
        return next(fitting, self._length + 1)
