"""Small compiled loops, where PyTorch would go over a stack's arrays many times."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from lewis_agents.runtime.compiler import over_arrays
from lewis_env.checks import Ints

Singles = NDArray[np.float32]
ONE, HALF, EIGHTH, SIX, FIFTEEN, SATURATED = map(np.float32, (1, 0.5, 0.125, 6, 15, 10))


def dense(values: Ints) -> Ints:
    """As the loops were compiled for."""
    return np.ascontiguousarray(values, np.int64)


@cache
def starts_of(sizes: tuple[int, ...]) -> Ints:
    """Where parts of these sizes begin when they are joined, and where the last one ends."""
    return np.cumsum([0, *sizes])


@over_arrays
def find_distinct(observations: Ints, distinct: Ints, rows: Ints, slots: Ints) -> int:
    """Fill `distinct[run, row, part]` and `rows`. Returns the most rows that any run needs.

    `slots` is a hash table, whose length is a power of two above the number of games.
    """
    most, mask = 0, len(slots) - 1
    for run in range(len(rows)):
        found = 0
        for slot in range(len(slots)):
            slots[slot] = -1
        for game in range(rows.shape[1]):
            slot = 0
            for part in range(distinct.shape[2]):
                slot = (slot * 37 + observations[run, game, part] * 11) & mask
                distinct[run, found, part] = observations[run, game, part]
            while slots[slot] >= 0:
                same = True
                for part in range(distinct.shape[2]):
                    same &= distinct[run, slots[slot], part] == distinct[run, found, part]
                if same:
                    break
                slot = (slot + 1) & mask
            if slots[slot] < 0:
                slots[slot] = found
                found += 1
            rows[run, game] = slots[slot]
        if found > most:
            most = found
    return most


@over_arrays
def adam(weights: Singles, gradients: Singles, moments: Singles, numbers: Singles) -> None:
    """One step of AdamW. The `numbers` have the arrays' type, which the arithmetic then keeps."""
    kept, rate, mean_rate, square_rate, unbias, least = numbers
    means, squares = moments[0], moments[1]
    for at in range(len(weights)):
        gradient = gradients[at]
        means[at] = mean = means[at] + mean_rate * (gradient - means[at])
        squares[at] = square = squares[at] + square_rate * (gradient * gradient - squares[at])
        weights[at] = kept * weights[at] - rate * mean / (np.sqrt(square) * unbias + least)


def tanh(value: np.float32) -> np.float32:
    """To a millionth, in vector instructions: a Padé fraction for an eighth, doubled thrice."""
    value = SATURATED if value > SATURATED else value
    eighth = EIGHTH * (-SATURATED if value < -SATURATED else value)
    over, under = eighth * (FIFTEEN + eighth * eighth), FIFTEEN + SIX * eighth * eighth
    for _ in range(3):
        over, under = (over + over) * under, over * over + under * under
    return over / under
