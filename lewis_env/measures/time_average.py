"""The exact time average of a reward along a finite Markov chain.

States are taken out one by one, as in the GTH algorithm: what led to a state is sent on to where it
leads, with the games and the reward of the detour. A state that then leads nowhere else is the last
of a closed class, whose average is its reward over its games. Nothing is subtracted, so a chance of
1e-200 of leaving a class counts in full, and periods do not matter.
"""

from typing import NamedTuple

import numpy as np

from lewis_env.checks import Floats

# A state's row: the chance of ending in a closed class that is known, and that times the class's
# average gain and loss; the games, gain and loss of one step; then the chance of each state.
ENDS, END_GAIN, END_LOSS, GAMES, GAIN, LOSS, STATES = range(7)
SAFE = 1e150  # no product of two numbers between this and its inverse leaves the floats' range
CHUNK = 1 << 18  # entries at a time


class _Arithmetic(NamedTuple):
    add: np.ufunc
    multiply: np.ufunc
    divide: np.ufunc
    zero: float
    one: float


_PLAIN = _Arithmetic(np.add, np.multiply, np.divide, 0.0, 1.0)
_LOGARITHMIC = _Arithmetic(np.logaddexp, np.add, np.subtract, -np.inf, 0.0)


def time_average(start: Floats, chances: Floats, rewards: Floats) -> Floats:
    """lim 1/n Σₖ start Pᵏ r, for each P `chances[..., state, next]` and r `rewards[..., state]`."""
    states, batch = len(start), rewards.shape[:-1]
    chances, rewards = chances.reshape(-1, states, states), rewards.reshape(-1, states)
    found, step = np.empty(len(rewards)), max(1, CHUNK // ((states + 1) * (STATES + states)))
    with np.errstate(all="ignore"):  # a chain that leaves the range is done again in logarithms
        for part in (slice(first, first + step) for first in range(0, len(found), step)):
            found[part] = _averages(start, chances[part], rewards[part])
    return found.reshape(batch)[()]


def _averages(start: Floats, chances: Floats, rewards: Floats) -> Floats:
    rows = _rows(start, chances, rewards)
    gain, loss = _eliminate(rows, _PLAIN)
    # Every number that was multiplied is still in `rows`.
    unsafe = ((rows > SAFE) | (rows > 0) & (rows < 1 / SAFE)).any(axis=(0, 1))
    if unsafe.any():
        logarithms = np.log(_rows(start, chances[unsafe], rewards[unsafe]))
        gain[unsafe], loss[unsafe] = np.exp(_eliminate(logarithms, _LOGARITHMIC))
    return gain - loss


def _rows(start: Floats, chances: Floats, rewards: Floats) -> Floats:
    """`[row, column, chain]`. Row 0 is the start, and each state's follows."""
    shape, chains = (1 + len(start), STATES + len(start)), len(rewards)
    # NumPy is fast along the innermost axis in memory, so that should be a long one.
    many = chains > len(start)
    rows = np.zeros((*shape, chains)) if many else np.zeros((chains, *shape)).transpose(1, 2, 0)
    rows[0, STATES:] = start[:, None]
    rows[1:, STATES:] = chances.transpose(1, 2, 0)
    rows[1:, GAMES], rows[1:, GAIN], rows[1:, LOSS] = 1, rewards.T.clip(0), (-rewards.T).clip(0)
    return rows


def _eliminate(rows: Floats, arithmetic: _Arithmetic) -> Floats:
    """In place. Returns the average gain and loss from the start."""
    add, multiply, divide, zero, one = arithmetic
    for state in reversed(range(len(rows) - 1)):
        row, others = rows[1 + state, : STATES + state], rows[: 1 + state, : STATES + state]
        leaving = row[ENDS].copy()
        if state:  # unlike `reduce`, this adds in one order for any number of chains
            add(leaving, add.accumulate(row[STATES:])[-1], out=leaving)
        if (closed := leaving == zero).any():
            averages = divide(row[GAIN : LOSS + 1, closed], row[GAMES, closed])
            row[END_GAIN : END_LOSS + 1, closed], row[GAMES:STATES, closed] = averages, zero
            row[ENDS, closed] = leaving[closed] = one
        divide(row, leaving, out=row)
        add(others, multiply(rows[: 1 + state, STATES + state, None], row), out=others)
    return divide(rows[0, END_GAIN : END_LOSS + 1], rows[0, ENDS])
