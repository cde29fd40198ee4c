"""A score for each pair of an object and a word, to be read from either side.

Most scores are 0. Each side lists the others, so that a game costs nothing for the rest.
"""

import math
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from lewis_agents.runtime.portable import prefetch
from lewis_agents.runtime.sampling import Stream
from lewis_agents.runtime.structs import Struct, aligned_zeros
from lewis_env.checks import Floats, Ints

TIED = -1  # in place of a best partner, where several may be
UNTOUCHED, TOUCHED, UPSET = range(3)  # an item that is upset may have another best partner
KNOWN, BEST, STATE, PARTNERS = range(4)  # the fields of an item; the last is the first of many
TILE_BITS = 3
TILE = 1 << TILE_BITS
Indices = NDArray[np.int16]


class Side(Struct):
    """The objects, whose partners are words; or the words, whose partners are objects.

    An item's fields lie in tiles, `[tile, item, field]`. So the few that are in use share a cache
    line, and the rest are out of the way.
    """

    count: int
    partner_count: int
    step: int  # in `scores`, from one item to the next
    partner_step: int
    scores: Floats
    changes: Indices  # the number of items whose scores changed since their last `rank`
    unknown: Indices  # the number of items that have no partner
    changed: Indices  # those, with room for one more
    fields: Indices

    def score(self, item: int, partner: int) -> float:
        return self.scores[item * self.step + partner * self.partner_step]

    def known(self, item: int) -> int:
        """How many of its partners have a score other than 0."""
        return int(self.fields[TILE * item + KNOWN])

    def best(self, item: int) -> int:
        """As of its last `rank`."""
        return int(self.fields[TILE * item + BEST])

    def is_upset(self, item: int) -> bool:
        return self.fields[TILE * item + STATE] == UPSET

    def partner(self, item: int, index: int) -> int:
        """One of the `known`. A loop that may set scores to 0 must count `index` down."""
        return int(self.fields[self.place(item, index)])

    def place(self, item: int, index: int) -> int:
        field = PARTNERS + index
        return TILE * ((field >> TILE_BITS) * self.count + item) + (field & (TILE - 1))

    def find_favourites(self, item: int, found: Ints) -> int:
        """Write the partners that tie for its highest score into `found`. Returns their number."""
        if self.best(item) != TIED:
            found[0] = self.best(item)
            return 1
        highest, ties, has_positive = -np.inf, 0, False
        for index in range(self.known(item)):
            has_positive |= self.score(item, self.partner(item, index)) > 0
        for index in range(self.known(item) if has_positive else self.partner_count):
            partner = self.partner(item, index) if has_positive else index
            score = self.score(item, partner)
            if score >= highest:
                ties = 0 if score > highest else ties
                found[ties], highest = partner, score
                ties += 1
        return ties

    def note(self, item: int, partner: int, old: float, new: float) -> None:
        # Which way these go is hard to foresee, so arithmetic stands in place of branches.
        fields, own, best = self.fields, TILE * item, self.best(item)
        state, changes = fields[own + STATE], self.changes[0]
        self.changed[changes], self.changes[0] = item, changes + (state == UNTOUCHED)
        is_best, rivals = partner == best, new >= self.score(item, max(best, 0))
        upset = (best == TIED) | (is_best & (new < old)) | ((partner != best) & rivals)
        fields[own + STATE] = max(int(state), TOUCHED + upset)
        if old == 0:
            known = self.known(item)
            self.unknown[0] -= known == 0
            fields[self.place(item, known)], fields[own + KNOWN] = partner, known + 1
        elif new == 0:
            index = last = self.known(item) - 1
            self.unknown[0] += last == 0
            while self.partner(item, index) != partner:
                index -= 1
            fields[self.place(item, index)], fields[own + KNOWN] = self.partner(item, last), last

    def take_changed(self) -> int:
        """The caller must `rank` it."""
        self.changes[0] -= 1
        return int(self.changed[self.changes[0]])

    def rank(self, item: int) -> bool:
        """Find its best partner anew, and say whether that is another."""
        upset, self.fields[TILE * item + STATE] = self.is_upset(item), UNTOUCHED
        if not upset:
            return False
        best, highest = TIED, 0.0
        for index in range(self.known(item)):
            partner = self.partner(item, index)
            score = self.score(item, partner)
            best = TIED if score == highest else best
            best, highest = partner if score > highest else best, max(highest, score)
        differs = best != self.best(item)
        self.fields[TILE * item + BEST] = best
        return differs

    def clear(self, upset: bool) -> None:
        """If `upset`, every item counts as changed."""
        self.changes[0], self.unknown[0] = self.count if upset else 0, self.count
        for item in range(self.count):
            for index in range(self.known(item)):
                self.scores[item * self.step + self.partner(item, index) * self.partner_step] = 0
            own = TILE * item
            self.fields[own + KNOWN], self.fields[own + BEST] = 0, TIED
            self.fields[own + STATE], self.changed[item] = UPSET if upset else UNTOUCHED, item


class Memory(Struct):
    """One agent's. All that changes lies in `block`, so that a population can copy it."""

    block: NDArray[np.uint64]
    draws: Stream
    objects: Side
    words: Side
    favourites: Ints  # room for `find_favourites`

    def score(self, thing: int, word: int) -> float:
        return self.objects.scores[thing * self.words.count + word]

    def set(self, thing: int, word: int, score: float) -> None:
        old = self.score(thing, word)
        if score != old:
            self.objects.scores[thing * self.words.count + word] = score
            self.objects.note(thing, word, old, score)
            self.words.note(word, thing, old, score)

    def speak(self, topic: int) -> int:
        """Its best word, or any of those that tie."""
        ties = self.objects.find_favourites(topic, self.favourites)
        return self.favourites[int(self.draws.random() * ties) if ties > 1 else 0]

    def hear(self, context: Ints, size: int, word: int) -> int:
        """The word's best object in the context, or any of those that tie."""
        best, in_view = self.words.best(word), False
        for place in range(size):
            in_view |= context[place] == best
        if in_view:
            return best
        highest, ties, guess = self.score(context[0], word), 1, context[0]
        for place in range(1, size):
            score = self.score(context[place], word)
            ties = 1 if score > highest else ties + (score == highest)
            guess, highest = context[place] if score > highest else guess, max(score, highest)
        if ties > 1:
            place, wanted = -1, int(self.draws.random() * ties)
            while wanted >= 0:
                place += 1
                wanted -= self.score(context[place], word) == highest
            guess = context[place]
        return guess

    def fetch_object(self, thing: int) -> None:
        """Start to load what a game about it reads first."""
        prefetch(self.block, 0)
        prefetch(self.words.changed, 0)
        prefetch(self.objects.fields, TILE * thing)

    def fetch_words(self, thing: int, said: int) -> None:
        """And then what it reads of the word that is said, and of the object's own words."""
        for index in range(-1, self.objects.known(thing)):
            word = said if index < 0 else self.objects.partner(thing, index)
            prefetch(self.words.fields, TILE * word)
            prefetch(self.objects.scores, thing * self.words.count + word)

    def begin(self, key: np.uint64) -> None:
        """Forget all. Every object counts as changed, so that `coin` names it."""
        self.draws.key[0] = key
        self.objects.clear(True)
        self.words.clear(False)

    def coin(self, score: float) -> None:
        """Give an unused word that `score` for each changed object whose words all score less.

        When all words are in use, only an object without any gets one. It is drawn at random.
        """
        objects, words = self.objects, self.words
        for change in range(objects.changes[0]):
            thing, highest = int(objects.changed[change]), 0.0
            last_best = max(objects.best(thing), 0)
            if not objects.is_upset(thing) or self.score(thing, last_best) >= score:
                continue
            for index in range(objects.known(thing)):
                highest = max(highest, self.score(thing, objects.partner(thing, index)))
            if highest == 0 or (highest < score and words.unknown[0]):
                word = int(self.draws.random() * words.count)
                while words.known(word) and words.unknown[0]:
                    word = int(self.draws.random() * words.count)
                self.set(thing, word, score)

    def rank(self) -> None:
        """Bring the best partners up to date."""
        while self.objects.changes[0]:
            self.objects.rank(self.objects.take_changed())
        while self.words.changes[0]:
            self.words.rank(self.words.take_changed())


def empty_memory(objects: int, words: int, block: NDArray[np.uint64] | None = None) -> Memory:
    """It lies in `block`, if one of `block_size` is given. It must `begin` before it is used."""
    block = aligned_zeros(block_size(objects, words), np.uint64) if block is None else block
    key, counts, changed, *fields, pairs = np.split(block, _ends(objects, words))[:-1]
    scores = pairs[: objects * words].view(np.float64)  # without the padding
    counters = counts.view(np.int16).reshape(2, 2, 1)
    stacks = np.split(changed.view(np.int16), [objects + 1])

    def side(index: int, count: int, partners: int, steps: tuple[int, int]) -> Side:
        (changes, unknown), own = counters[index], fields[index].view(np.int16)
        return Side(count, partners, *steps, scores, changes, unknown, stacks[index], own)

    sides = side(0, objects, words, (words, 1)), side(1, words, objects, (1, words))
    return Memory(block, Stream(key), *sides, aligned_zeros(words, np.int64))


def block_size(objects: int, words: int) -> int:
    """In 8-byte words."""
    return _ends(objects, words)[-1]


def _ends(objects: int, words: int) -> list[int]:
    """Of the parts of a block. No tile lies across two cache lines."""

    def pairs_of_words(indices: int) -> int:
        return 2 * math.ceil(indices / TILE)

    sides = (objects, words), (words, objects)
    fields = (count * pairs_of_words(PARTNERS + partners) for count, partners in sides)
    scores = objects * words + objects * words % 2
    return list(accumulate([1, 1, pairs_of_words(objects + words + 2), *fields, scores]))
