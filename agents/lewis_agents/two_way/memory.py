"""A score for each pair of an object and a word, to be read from either side.

Most scores are 0. Each side lists the others, so that a game costs nothing for the rest.
"""

import numpy as np
from numpy.typing import NDArray

from lewis_agents.runtime.sampling import Stream
from lewis_agents.runtime.structs import Struct, aligned_zeros
from lewis_env.checks import Floats, Ints

TIED = -1  # in place of a best partner, where several may be
UNTOUCHED, TOUCHED, UPSET = range(3)  # an item that is upset may have another best partner
Indices = NDArray[np.int32]


class Side(Struct):
    """The objects, whose partners are words; or the words, whose partners are objects."""

    count: int
    partner_count: int
    step: int  # in `scores`, from one item to the next
    partner_step: int
    scores: Floats
    known: Indices  # by item: how many of its partners have a score other than 0
    partners: Indices  # those, `[index, item]`
    best: Indices  # by item, as of its last `rank`
    changed: Indices  # the items whose scores changed since then
    changes: Indices  # their number
    states: Indices  # by item
    unknown: Indices  # the number of items that have no partner

    def score(self, item: int, partner: int) -> float:
        return self.scores[item * self.step + partner * self.partner_step]

    def partner(self, item: int, index: int) -> int:
        """A loop that may set scores to 0 must count `index` down."""
        return int(self.partners[index * self.count + item])

    def note(self, item: int, partner: int, old: float, new: float) -> None:
        if self.states[item] == UNTOUCHED:
            self.states[item], self.changed[self.changes[0]] = TOUCHED, item
            self.changes[0] += 1
        best = int(self.best[item])
        if best == TIED or (new < old if partner == best else new >= self.score(item, best)):
            self.states[item] = UPSET
        if old == 0:
            self.unknown[0] -= self.known[item] == 0
            self.partners[self.known[item] * self.count + item] = partner
            self.known[item] += 1
        elif new == 0:
            self.known[item] -= 1
            self.unknown[0] += self.known[item] == 0
            place, last = item, self.known[item] * self.count + item
            while self.partners[place] != partner:
                place += self.count
            self.partners[place] = self.partners[last]

    def take_changed(self) -> int:
        """The caller must `rank` it."""
        self.changes[0] -= 1
        return int(self.changed[self.changes[0]])

    def rank(self, item: int) -> bool:
        """Find its best partner anew, and say whether that is another."""
        state, self.states[item] = self.states[item], UNTOUCHED
        if state != UPSET:
            return False
        best, highest = TIED, 0.0
        for index in range(self.known[item]):
            partner = self.partner(item, index)
            score = self.score(item, partner)
            if score >= highest:
                best, highest = TIED if score == highest else partner, score
        differs = best != self.best[item]
        self.best[item] = best
        return differs

    def clear(self) -> None:
        self.changes[0], self.unknown[0] = 0, self.count
        for item in range(self.count):
            for index in range(self.known[item]):
                self.scores[item * self.step + self.partner(item, index) * self.partner_step] = 0
            self.known[item], self.states[item], self.best[item] = 0, UNTOUCHED, TIED


class Memory(Struct):
    """One agent's. All that changes lies in `block`, so that a population can copy it."""

    block: NDArray[np.uint64]
    draws: Stream
    objects: Side
    words: Side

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
        if self.objects.best[topic] != TIED:
            return int(self.objects.best[topic])
        said, highest, ties = 0, 0.0, 0
        for index in range(self.objects.known[topic]):
            word = self.objects.partner(topic, index)
            score = self.score(topic, word)
            if score > highest:
                said, highest, ties = word, score, 1
            elif score == highest:
                ties += 1
                said = word if self.draws.random() * ties < 1 else said
        return said

    def hear(self, context: Ints, size: int, word: int) -> int:
        """The word's best object in the context, or any of those that tie."""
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

    def begin(self, key: np.uint64) -> None:
        """Forget all. Every object counts as changed, so that `coin` names it."""
        self.draws.key[0] = key
        objects = self.objects
        objects.clear()
        self.words.clear()
        for thing in range(objects.count):
            objects.states[thing], objects.changed[thing] = UPSET, thing
        objects.changes[0] = objects.count

    def coin(self, score: float) -> None:
        """Give an unused word that `score` for each changed object whose words all score less.

        When all words are in use, only an object without any gets one. It is drawn at random.
        """
        objects, words = self.objects, self.words
        for change in range(objects.changes[0]):
            thing, highest = int(objects.changed[change]), 0.0
            if objects.states[thing] != UPSET:
                continue
            for index in range(objects.known[thing]):
                highest = max(highest, self.score(thing, objects.partner(thing, index)))
            if highest == 0 or (highest < score and words.unknown[0]):
                word = int(self.draws.random() * words.count)
                while words.known[word] and words.unknown[0]:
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
    pairs = objects * words
    scores, rest = block[1 : 1 + pairs].view(np.float64), block[1 + pairs :].view(np.int32)
    sides = []
    for count, others, steps in [(objects, words, (words, 1)), (words, objects, (1, words))]:
        sizes = np.cumsum([1, 1, count, count, count, count, pairs])
        changes, unknown, known, best, changed, states, partners, rest = np.split(rest, sizes)
        lists = known, partners, best, changed, changes, states, unknown
        sides.append(Side(count, others, *steps, scores, *lists))
    return Memory(block, Stream(block[:1]), *sides)


def block_size(objects: int, words: int) -> int:
    """In 8-byte words."""
    return 3 + 2 * objects * words + 2 * (objects + words)
