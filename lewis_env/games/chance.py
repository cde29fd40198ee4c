"""The rules of play: how uniform numbers become types and errors.

Each function of a `u` is plain arithmetic, so the same code takes one number, a NumPy batch,
or runs inside the compiled engine.
"""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lewis_env.checks import Floats, Ints, finite_array, refusal

BLOCK = 1 << 16  # entries whose alias tables are made at once


class Lottery(NamedTuple):
    """An alias table: slot i gives `outcomes[2i]` below `cuts[i]`, else `outcomes[2i + 1]`."""

    cuts: Floats
    outcomes: Ints


class Lotteries(NamedTuple):
    """Alias tables of `size` slots, end to end. Row r has the one from `starts[r]` on.

    A large table is seldom in the cache, so a slot is one number: its whole part is the other
    outcome, and its fraction the share that the slot keeps.
    """

    slots: Floats
    starts: Ints
    size: int


class Link(NamedTuple):
    """A passage on which one of `symbols` symbols is replaced at `rate`."""

    rate: float
    symbols: int
    gain: float


def normalised(weights: ArrayLike, shapes: Collection[tuple[int, ...]], allowed: str) -> Floats:
    """A prior's shares, if it has one of these shapes."""
    array = finite_array("prior", weights, None, allowed)
    if array.shape not in shapes or array.min() < 0 or array.max() == 0:
        raise refusal("prior", allowed, weights)
    if array.max() > 1e300:
        array /= array.max()
    total = math.fsum(array.flat)
    # Shares stay as they are, so a saved game is rebuilt to the last bit.
    return array if abs(total - 1) < 1e-15 else array / total


def lottery(shares: Floats) -> Lottery:
    """Walker's alias table, which draws from any distribution in constant time."""
    count = len(shares)
    mass = (shares * count).tolist()
    cuts = np.arange(1.0, count + 1)
    outcomes = np.repeat(np.arange(count), 2)
    light = [slot for slot in range(count) if mass[slot] < 1]
    heavy = [slot for slot in range(count) if mass[slot] >= 1]
    while light and heavy:
        slot, donor = light.pop(), heavy[-1]
        cuts[slot], outcomes[2 * slot + 1] = slot + mass[slot], donor
        mass[donor] -= 1 - mass[slot]
        if mass[donor] < 1:
            light.append(heavy.pop())
    return Lottery(cuts, outcomes)


def lotteries(chances: Floats) -> Lotteries:
    """For each row along the last axis. Rows that are alike share a table."""
    size, places = chances.shape[-1], dict[bytes, int]()
    rows = np.asarray(chances, np.float64).reshape(-1, size)
    starts = [size * places.setdefault(row.tobytes(), len(places)) for row in rows]
    slots, step = np.empty((len(places), size)), max(1, BLOCK // size)
    if len(places) == 1:  # as `lottery` breaks ties, so that all engines deal the same types
        cuts, outcomes = lottery(rows[0])
        slots[0] = _packed(outcomes[1::2], cuts - np.arange(size))
    else:
        firsts = np.unique(starts, return_index=True)[1]
        for first in range(0, len(firsts), step):
            slots[first : first + step] = _slots(rows[firsts[first : first + step]])
    return Lotteries(slots.ravel(), np.array(starts), size)


def _slots(rows: Floats) -> Floats:
    """What `lottery` does, for many rows at once.

    What light slots lack and what heavy ones can spare are each laid end to end. A light slot takes
    from the heavy one beside its start. If that gives too much, it takes from the next heavy one.
    """
    size = rows.shape[1]
    mass = rows * (size / rows.sum(axis=1, keepdims=True))
    is_heavy = mass >= mass.max(axis=1, keepdims=True).clip(max=1)
    mass, heavy, light = mass.ravel(), np.flatnonzero(is_heavy), np.flatnonzero(~is_heavy)
    lacking, spare = np.r_[0, (1 - mass[light]).cumsum()], (mass[heavy] - 1).clip(0).cumsum()
    counts, light_rows, heavy_rows = is_heavy.sum(axis=1), light // size, heavy // size
    # Rounding must not let a slot take from another row.
    ends, others = counts.cumsum(), np.empty(len(mass), np.int64)
    donors = spare.searchsorted(lacking[:-1])
    others[light] = heavy[donors.clip((ends - counts)[light_rows], ends[light_rows] - 1)]
    others[heavy] = heavy[np.arange(1, len(heavy) + 1).clip(max=ends[heavy_rows] - 1)]
    last_served = lacking[1:].searchsorted(spare, side="right")
    overdrawn = np.r_[light_rows, -1][last_served] == heavy_rows
    mass[heavy] = 1 - overdrawn * (lacking.take(last_served + 1, mode="clip") - spare)
    return _packed(others.reshape(rows.shape) % size, mass.reshape(rows.shape))


def _packed(others: Ints, shares: Floats) -> Floats:
    """A slot that keeps everything is its own other outcome."""
    slots = others + shares.clip(0)
    return np.where(slots < others + 1, slots, np.arange(others.shape[-1]))


def link(rate: float, symbols: int) -> Link:
    return Link(rate, symbols, (symbols - 1) / max(rate, 1e-300))


def draw(table: Lottery, u: Any) -> Any:
    position = u * len(table.cuts)
    slot = np.int64(position)
    return table.outcomes[2 * slot + (position >= table.cuts[slot])]


def draw_in_row(tables: Lotteries, row: Any, u: Any) -> Any:
    position = u * tables.size
    slot = np.int64(position)
    entry = tables.slots[tables.starts[row] + slot]
    other = np.int64(entry)
    return slot + (position - slot >= entry - other) * (other - slot)


def error_shift(passage: Link, u: Any) -> Any:
    """How far an error moves a symbol: 0, or with chance `rate` any other distance alike."""
    return (u < passage.rate) * (1 + np.int64(np.fmin(u * passage.gain, passage.symbols - 2)))


def shifted(intended: Any, shift: Any, symbols: int) -> Any:
    moved = intended + shift
    return moved - symbols * (moved >= symbols)


def transmit(passage: Link, intended: Any, u: Any) -> Any:
    """The symbol that arrives."""
    return shifted(intended, error_shift(passage, u), passage.symbols)


def distinct(count: int, uniforms: Floats) -> Ints:
    """For each row of uniform numbers, as many different numbers below `count`, every set alike.

    This is Floyd's sampling: draw j is at most `first + j`, and takes that if its own is taken.
    """
    games, wanted = uniforms.shape
    first, rows = count - wanted, np.arange(games)[:, None]
    tops = np.arange(first, count)
    drawn = (uniforms * (tops + 1)).astype(np.int64)
    order = drawn.argsort(axis=1, kind="stable")
    repeats = np.zeros(drawn.shape, bool)
    repeats[rows, order[:, 1:]] = np.diff(drawn[rows, order]) == 0
    # A draw is also taken if it is the top of an earlier one that had to fall back on it.
    hits_a_top, whose, taken = drawn >= first, np.maximum(drawn - first, 0), repeats
    while not np.array_equal(taken, more := repeats | hits_a_top & taken[rows, whose]):
        taken = more
    return np.where(taken, tops, drawn)
