"""A perfect language for a `MessageGame`, worked out and never listed."""

import math
from collections.abc import Callable
from itertools import accumulate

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
        self._starts = np.array([0, *accumulate(widths[:-1])])  # of each word
        self._powers = np.array([self._base**place for place in places])
        self._reached_at = np.array([self._least(place + 1) for place in places])

    def say(self, meanings: Ints) -> Ints:
        if not self._by_attribute:
            meanings = number_of(meanings, self._attributes)[..., None]
        numbers = (meanings + 1) % self._counts + self._firsts
        beyond = numbers[..., self._words] - self._reached_at
        digits = (beyond // self._powers % self._base + self._lowest) * (beyond >= 0)
        messages = np.zeros((*meanings.shape[:-1], self._length), np.int64)
        messages[..., : len(self._words)] = digits
        return messages

    def answer(self, observations: Ints) -> Ints:
        """The meaning of the message or, if candidates follow it, the place of the nearest."""
        digits = observations[..., : len(self._words)]
        numbers = np.add.reduceat(digits * self._powers, self._starts, axis=-1)
        meanings = (numbers - self._firsts - 1) % self._counts
        if not self._by_attribute:
            meanings = rows_of(meanings[..., 0], self._attributes)
        if observations.shape[-1] == self._length:
            return meanings
        shape = *observations.shape[:-1], -1, len(self._attributes)
        candidates = observations[..., self._length :].reshape(shape)
        return (candidates == meanings[..., None, :]).sum(axis=-1).argmax(axis=-1)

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
