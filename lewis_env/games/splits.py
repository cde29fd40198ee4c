"""Ways to hold some of the numbers below `count` out, without listing the others."""

import math

import numpy as np

from lewis_env.checks import Ints

ROUNDS = 10


class Listed:
    """Holds out the given numbers."""

    def __init__(self, numbers: Ints) -> None:
        self._numbers = np.unique(numbers)
        self.held_count = len(self._numbers)
        self._kept_below = self._numbers - np.arange(self.held_count)

    def held(self, ranks: Ints) -> Ints:
        return self._numbers[ranks]

    def kept(self, ranks: Ints) -> Ints:
        return ranks + self._kept_below.searchsorted(ranks, side="right")

    def rank_among_kept(self, numbers: Ints) -> Ints:
        return numbers - self._numbers.searchsorted(numbers)

    def holds(self, numbers: Ints) -> np.ndarray:
        return self._numbers.searchsorted(numbers, "right") > self._numbers.searchsorted(numbers)


class Shuffled:
    """Holds out the first `held_count` numbers of a random order, but none of `spared`."""

    def __init__(self, count: int, held_count: int, spared: Listed, rng: np.random.Generator):
        self.held_count, self._spared = held_count, spared
        self._order = _Permutation(count - spared.held_count, rng)

    def held(self, ranks: Ints) -> Ints:
        return self._spared.kept(self._order.apply(ranks))

    def kept(self, ranks: Ints) -> Ints:
        places = ranks + self.held_count
        shuffled = places < self._order.count
        numbers = np.empty_like(places)
        numbers[shuffled] = self.held(places[shuffled])
        numbers[~shuffled] = self._spared.held(places[~shuffled] - self._order.count)
        return numbers

    def holds(self, numbers: Ints) -> np.ndarray:
        spared = self._spared.holds(numbers)
        ranks = np.where(spared, 0, self._spared.rank_among_kept(numbers))
        return ~spared & (self._order.apply(ranks, inverse=True) < self.held_count)


class _Permutation:
    """A Feistel network on the cells of a square, applied again to a cell beyond `count`."""

    def __init__(self, count: int, rng: np.random.Generator) -> None:
        self.count, self._side = count, math.isqrt(count - 1) + 1
        self._keys = rng.integers(2**64, size=ROUNDS, dtype=np.uint64)

    def apply(self, numbers: Ints, inverse: bool = False) -> Ints:
        moved = np.array(numbers, np.int64)
        flat, beyond = moved.reshape(-1), np.arange(moved.size)
        while len(beyond):
            flat[beyond] = self._rounds(flat[beyond], inverse)
            beyond = beyond[flat[beyond] >= self.count]
        return moved

    def _rounds(self, cells: Ints, inverse: bool) -> Ints:
        row, column = np.divmod(cells, self._side)
        for key in self._keys[::-1] if inverse else self._keys:
            if inverse:
                row, column = (column - _hashed(row, key)) % self._side, row
            else:
                row, column = column, (row + _hashed(column, key)) % self._side
        return row * self._side + column


def _hashed(numbers: Ints, key: np.uint64) -> Ints:
    bits = (numbers.view(np.uint64) + key) * 0x9E3779B97F4A7C15
    return ((bits ^ bits >> 32) * 0xBF58476D1CE4E5B9 >> 16).view(np.int64)
