"""Knows after every guessing game whether all edges pass the bar, mostly without looking."""

from collections.abc import Callable, Sequence

import numpy as np

from lewis_agents.runtime.compiler import NO_ADDRESS, link
from lewis_agents.runtime.portable import call
from lewis_agents.runtime.structs import Struct, aligned_zeros
from lewis_agents.two_way.memory import TIED
from lewis_env.checks import Floats, Ints
from lewis_env.games.guessing import GuessingScript
from lewis_harness.engine.lexicons import Lexicons, empty_lexicons

SPARE = 3.0  # topics lost beyond the allowed; a proof with these lasts for many games


class LexiconWatcher(Struct):
    """A meeting's *loss* is the sum over topics of the chance that greedy play fails.

    Until there is a convention it keeps a proof that there is none: one meeting, the *witness*,
    and enough of its loss, booked by topic and by word. A change in the speaker's scores for a
    topic, or the hearer's for a word, writes that part off. It looks again only when too little
    is left, and then only at the edges of agents whose choices have changed since they passed.
    """

    lexicons: Lexicons
    phase: int  # the last, which is the one that is judged
    allowed: float  # a meeting passes with a loss below this
    by_topic: Floats
    by_word: Floats
    doubtful: Ints  # a stack of the agents that may have a meeting which fails
    is_doubtful: Ints
    has_passes: Ints  # by agent: whether a meeting passed since it changed; if not, none can lapse
    changed_at: Ints  # by agent, on the `clock`
    passed_at: Ints  # by meeting
    heard_at: Ints  # by agent and word: when its best object last mattered
    ranked_at: Ints  # and when more than that did
    # By address, so that each is compiled once for all worlds.
    restart: Callable[..., int] = NO_ADDRESS
    take_up: Callable[..., int] = NO_ADDRESS
    find_witness: Callable[..., int] = NO_ADDRESS
    doubts: int = 0
    clock: int = 0
    speaker: int = 0  # of the witness
    hearer: int = 0
    surplus: float = -1.0  # of its booked loss over the allowed

    def passed(self) -> bool:
        if self.doubts and self.surplus < 0:
            call(self.find_witness, self)
        return not self.doubts

    def notice(self, agent: int) -> None:
        memory, differs = self.lexicons.memories[agent], False
        objects, words, settled = memory.objects, memory.words, self.has_passes[agent]
        while objects.changes[0]:
            topic = objects.take_changed()
            if objects.rank(topic) or objects.best(topic) == TIED:
                differs = True
                if agent == self.speaker:
                    self.surplus -= self.by_topic[topic]
                    self.by_topic[topic] = 0.0
        while words.changes[0]:
            word = words.take_changed()
            mattered_at = self.heard_at if words.rank(word) else self.ranked_at
            if settled:
                differs |= mattered_at[agent * words.count + word] >= self.changed_at[agent]
            if agent == self.hearer:
                self.surplus -= self.by_word[word]
                self.by_word[word] = 0.0
        if differs and settled:
            self.doubt(agent)

    def doubt(self, agent: int) -> None:
        self.clock += 1
        self.changed_at[agent], self.has_passes[agent] = self.clock, 0
        if not self.is_doubtful[agent]:
            self.is_doubtful[agent], self.doubtful[self.doubts] = 1, agent
            self.doubts += 1

    def fails(self, speaker: int, hearer: int) -> bool:
        """If so, they are the witness."""
        lexicons, total = self.lexicons, 0.0
        saying, hearing = lexicons.memories[speaker].objects, lexicons.memories[hearer].words
        for topic in range(lexicons.objects):
            self.by_topic[topic] = 0.0
        for word in range(lexicons.words):
            self.by_word[word] = 0.0
        for topic in range(lexicons.objects):
            ties = saying.find_favourites(topic, lexicons.favourites)
            for index in range(ties):
                word = lexicons.favourites[index]
                self.heard_at[hearer * lexicons.words + word] = self.clock
                if hearing.best(word) != topic:
                    lost = (1 - lexicons.understood(hearing, word, topic, self.phase)) / ties
                    self.ranked_at[hearer * lexicons.words + word] = self.clock
                    self.by_topic[topic] += lost
                    self.by_word[word] += lost
                    total += lost
            if total >= 2 * self.allowed + SPARE:
                break
        self.speaker, self.hearer, self.surplus = speaker, hearer, total - self.allowed
        return self.surplus >= 0


def restart(watcher: LexiconWatcher, agent: int, key: int) -> int:
    """Empty its memory, whose random numbers then start from `key`."""
    watcher.lexicons.memories[agent].begin(np.uint64(key))
    watcher.surplus = -1.0
    watcher.doubt(agent)
    return 0


def take_up(watcher: LexiconWatcher, agent: int, coined: float) -> int:
    """After its scores changed. Unless `coined` is 0, it first coins the words that it lacks."""
    if coined:
        watcher.lexicons.memories[agent].coin(coined)
    watcher.notice(agent)
    return 0


def find_witness(watcher: LexiconWatcher) -> int:
    """If there is none, no doubts are left."""
    lexicons, changed_at = watcher.lexicons, watcher.changed_at
    while watcher.doubts:
        agent = watcher.doubtful[watcher.doubts - 1]
        for index in range(lexicons.starts[2 * agent], lexicons.starts[2 * agent + 2]):
            meeting, partner = lexicons.own_meetings[index], lexicons.partners[index]
            if watcher.passed_at[meeting] < max(changed_at[agent], changed_at[partner]):
                speaks = index < lexicons.starts[2 * agent + 1]
                if watcher.fails(agent if speaks else partner, partner if speaks else agent):
                    return 0
                watcher.passed_at[meeting] = watcher.clock
                watcher.has_passes[agent] = watcher.has_passes[partner] = 1
        watcher.is_doubtful[agent] = 0
        watcher.doubts -= 1
    return 0


def lexicon_watcher(phases: Sequence[GuessingScript], bar: float) -> LexiconWatcher:
    """With a memory for each agent, which must `restart` before it is used."""
    script = phases[-1]
    members, objects, words = script.members, script.objects, script.words
    watcher = LexiconWatcher(
        empty_lexicons(phases),
        len(phases) - 1,
        allowed=(1 - bar) * objects,
        by_topic=aligned_zeros(objects),
        by_word=aligned_zeros(words),
        doubtful=aligned_zeros(members, np.int64),
        is_doubtful=aligned_zeros(members, np.int64),
        has_passes=aligned_zeros(members, np.int64),
        changed_at=aligned_zeros(members, np.int64),
        passed_at=aligned_zeros(len(script.meetings), np.int64),
        heard_at=aligned_zeros(members * words, np.int64),
        ranked_at=aligned_zeros(members * words, np.int64),
    )
    link(watcher, restart, take_up, find_witness, name="the judge of lexicons", exact=False)
    return watcher
