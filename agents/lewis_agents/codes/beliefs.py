"""What the receiver of `compositional` believes and remembers, as arrays."""

from typing import NamedTuple

import numpy as np

from lewis_agents.codes.words import Layout
from lewis_agents.runtime.structs import Struct
from lewis_env.checks import Floats, InputError, Ints

UNHEARD = 0  # the row of a table that stands for every word not yet heard
NOT_ALL = -1  # what a payoff of 0 says of the attributes right, unless credit is shared
MAX_ENTRIES = 1 << 25  # of the tables, and of the memory


class Tables(NamedTuple):
    """For each attribute a and place p, what the words that start at p would mean."""

    sizes: Ints  # [a]: its values
    widths: Ints  # [a]: the symbols in its word
    starts: Ints  # [a]: the places at which that fits
    row_of: Ints  # [a, p, word]
    heard: Ints  # [a, p]: how many words; they have the rows from 1 on
    evidence: Floats  # [a, p, row, value]: the sum of log λ over the games that tried this pair
    values: Floats  # [a, p, row, value]: the chance that the word means it, if a stands at p
    places: Floats  # [a, p]: the chance that a stands at p
    doubts: Floats  # [a, p, row]: the log odds that the word no longer means what it did


class Memory(NamedTuple):
    """The last games, in a ring. An older one leaves its evidence as it was last weighed."""

    rows: Ints  # [game, a, p]: the words heard
    answers: Ints  # [game, a]
    right: Ints  # [game]: how many attributes were, or `NOT_ALL`
    ratios: Floats  # [game, a]: λ
    held: Floats  # [game]: how many of its claims are expected to have held
    slipped: Floats  # [game]: and of those, to have come out wrong


class Reading(NamedTuple):
    """The likeliest code."""

    places: Ints  # [a]
    digits: Ints  # [position, a]: a message times this is each attribute's word
    dictionary: Ints  # [a, word]: its value


class Work(NamedTuple):
    """Room for one game, which holds nothing between two."""

    message: Ints
    answer: Ints
    delays: Floats  # [a, p or length + value]: exponential numbers, for drawing by a race
    scores: Floats  # [a, p]
    believed: Floats  # [a]: the chance that a game's claim holds, by all other games
    likely: Floats  # [a]: and so the chance that its answer was right
    blame: Floats  # [a]: the chance by the payoff alone, from even odds, that it was wrong
    before: Floats  # [a, k]: the chance that k of the first a attributes were right
    after: Floats  # [a, k]: and k of the others
    claims: Floats
    pairing: Floats


class Beliefs(Struct):
    vocabulary: int
    tables: Tables
    memory: Memory
    reading: Reading
    work: Work


def check_size(layout: Layout) -> None:
    each = max(layout.words * max(layout.attributes), _games_kept(layout))
    if (entries := len(layout.attributes) * layout.length * each) > MAX_ENTRIES:
        raise InputError(
            f"the receiver of compositional would keep {entries:,} numbers in one array for these "
            f"attributes, vocabulary and length, and the limit is {MAX_ENTRIES:,}"
        )


def new_beliefs(layout: Layout) -> Beliefs:
    """Every code is believed alike."""
    count, length, games = len(layout.attributes), layout.length, _games_kept(layout)
    sizes, widths = np.array(layout.attributes, np.int64), np.array(layout.widths, np.int64)
    starts, shape = length + 1 - widths, (count, length, layout.words + 1, sizes.max())
    tables = Tables(
        sizes,
        widths,
        starts,
        row_of=_ints(count, length, layout.words),
        heard=_ints(count, length),
        evidence=np.zeros(shape),
        values=np.zeros(shape),
        places=(np.arange(length) < starts[:, None]) / starts[:, None],
        doubts=np.zeros(shape[:3]),
    )
    tables.values[:, :, UNHEARD] = 1 / sizes[:, None, None]
    memory = Memory(
        rows=_ints(games, count, length),
        answers=_ints(games, count),
        right=_ints(games),
        ratios=np.zeros((games, count)),
        held=np.zeros(games),
        slipped=np.zeros(games),
    )
    reading = Reading(_ints(count), _ints(length, count), _ints(count, layout.words))
    return Beliefs(layout.vocabulary, tables, memory, reading, new_work(layout))


def new_work(layout: Layout) -> Work:
    count, length, values = len(layout.attributes), layout.length, max(layout.attributes)
    rows, columns = max(layout.words, count), max(values, length)
    return Work(
        message=_ints(length),
        answer=_ints(count),
        delays=np.zeros((count, length + values)),
        scores=np.zeros((count, length)),
        believed=np.zeros(count),
        likely=np.zeros(count),
        blame=np.zeros(count),
        before=np.zeros((count + 1, count + 1)),
        after=np.zeros((count + 1, count + 1)),
        claims=np.zeros(columns),
        pairing=np.zeros((4, rows, columns)),
    )


def _games_kept(layout: Layout) -> int:
    return 1000 + 10 * sum(layout.attributes)


def _ints(*shape: int) -> Ints:
    return np.zeros(shape, np.int64)
