"""Knows after every guessing game whether all edges pass the bar, mostly without looking."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from lewis_agents.runtime.compiler import NO_ADDRESS, link
from lewis_agents.runtime.portable import call, compiles
from lewis_agents.runtime.structs import Struct, StructList, aligned_zeros
from lewis_agents.two_way.memory import TIED, Memory, Side, block_size, empty_memory
from lewis_env.checks import Floats, Ints
from lewis_env.games.guessing import GuessingScript, wins_of_lowest

SPARE = 3.0  # topics lost beyond the allowed; a proof with these lasts for many games


class LexiconWatcher(Struct):
    """A meeting's *loss* is the sum over topics of the chance that greedy play fails.

    Until there is a convention it keeps a proof that there is none: one meeting, the `witness`,
    and enough of its loss, booked by topic and by word. A change in the speaker's scores for a
    topic, or the hearer's for a word, writes that part off. It looks again only when too little
    is left, and then only at the edges of agents whose choices have changed since they passed.
    """

    blocks: NDArray[np.uint64]
    memories: StructList[Memory]
    members: int
    objects: int
    words: int
    meetings: Ints  # `[meeting, move]`
    meeting_count: int
    starts: Ints  # by agent, in `own_meetings`
    own_meetings: Ints
    wins: Floats  # `wins_of_lowest`, by phase
    last_phase: int  # which is the one that is judged
    allowed: float  # a meeting passes with a loss below this
    by_topic: Floats
    by_word: Floats
    doubtful: Ints  # a stack of the agents that may have a meeting which fails
    is_doubtful: Ints
    changed_at: Ints  # by agent, on the `clock`
    passed_at: Ints  # by meeting
    ranked_at: Ints  # by agent and word: when more than its best object last mattered
    # By address, so that each is compiled once for all worlds.
    restart: Callable[..., int] = NO_ADDRESS
    take_up: Callable[..., int] = NO_ADDRESS
    find_loss: Callable[..., int] = NO_ADDRESS
    lost: float = 0.0  # what `find_loss` found
    doubts: int = 0
    clock: int = 0
    speaker: int = 0  # of the witness
    hearer: int = 0
    surplus: float = -1.0  # of its booked loss over the allowed

    def notice(self, agent: int) -> None:
        memory, differs = self.memories[agent], False
        objects, words = memory.objects, memory.words
        while objects.changes[0]:
            topic = objects.take_changed()
            if objects.rank(topic) or objects.best[topic] == TIED:
                differs = True
                if agent == self.speaker:
                    self.surplus -= self.by_topic[topic]
                    self.by_topic[topic] = 0.0
        while words.changes[0]:
            word = words.take_changed()
            differs |= words.rank(word)
            differs |= self.ranked_at[agent * self.words + word] >= self.changed_at[agent]
            if agent == self.hearer:
                self.surplus -= self.by_word[word]
                self.by_word[word] = 0.0
        if differs:
            self.doubt(agent)

    def doubt(self, agent: int) -> None:
        self.clock += 1
        self.changed_at[agent] = self.clock
        if not self.is_doubtful[agent]:
            self.is_doubtful[agent], self.doubtful[self.doubts] = 1, agent
            self.doubts += 1

    def passed(self) -> bool:
        while self.doubts and self.surplus < 0:
            agent = self.doubtful[self.doubts - 1]
            for index in range(self.starts[agent], self.starts[agent + 1]):
                meeting = self.own_meetings[index]
                speaker, hearer = self.meetings[2 * meeting], self.meetings[2 * meeting + 1]
                if self.passed_at[meeting] < max(self.changed_at[speaker], self.changed_at[hearer]):
                    call(self.find_loss, self, meeting, self.last_phase, 2 * self.allowed + SPARE)
                    if self.lost >= self.allowed:
                        self.speaker, self.hearer = speaker, hearer
                        self.surplus = self.lost - self.allowed
                        return False
                    self.passed_at[meeting] = self.clock
            self.is_doubtful[agent] = 0
            self.doubts -= 1
        return not self.doubts

    def loss(self, speaker: int, hearer: int, phase: int, enough: float) -> float:
        """It stops once it has `enough`. What it books replaces the last proof."""
        saying, hearing = self.memories[speaker].objects, self.memories[hearer].words
        self.surplus, total = -1.0, 0.0
        for topic in range(self.objects):
            self.by_topic[topic] = 0.0
        for word in range(self.words):
            self.by_word[word] = 0.0
        for topic in range(self.objects):
            first, ties = int(saying.best[topic]), 1
            if first == TIED:
                first = 0
                for word in range(1, self.words):
                    score, highest = saying.score(topic, word), saying.score(topic, first)
                    ties = 1 if score > highest else ties + (score == highest)
                    first = word if score > highest else first
            elif hearing.best[first] == topic:
                continue
            word, left = first, ties
            while left:
                if saying.score(topic, word) == saying.score(topic, first):
                    left -= 1
                    if hearing.best[word] != topic:
                        lost = (1 - self.understood(hearing, word, topic, phase)) / ties
                        self.ranked_at[hearer * self.words + word] = self.clock
                        self.by_topic[topic] += lost
                        self.by_word[word] += lost
                word += 1
            total += self.by_topic[topic]
            if total >= enough:
                break
        return total

    def understood(self, hearing: Side, word: int, topic: int, phase: int) -> float:
        """Over all contexts. Objects that tie take the ranks of their group alike."""
        own, zeros = hearing.score(word, topic), self.objects - int(hearing.known[word])
        lower, ties = zeros if own > 0 else 0, zeros if own == 0 else 0
        for index in range(hearing.known[word]):
            score = hearing.score(word, hearing.partner(word, index))
            lower, ties = lower + (score < own), ties + (score == own)
        start = phase * (self.objects + 1) + lower
        return (self.wins[start + ties] - self.wins[start]) / ties

    def success(self, meeting: int, phase: int) -> float:
        call(self.find_loss, self, meeting, phase, np.inf)
        return 1 - self.lost / self.objects

    def snapshot(self, out: Floats, start: int, phase: int, with_scores: bool) -> None:
        """Each meeting's greedy success, and then maybe all scores."""
        for meeting in range(self.meeting_count):
            out[start + meeting] = self.success(meeting, phase)
        if with_scores:
            pairs = self.objects * self.words
            for agent in range(self.members):
                scores = self.memories[agent].objects.scores
                for pair in range(pairs):
                    out[start + self.meeting_count + agent * pairs + pair] = scores[pair]


def restart(watcher: LexiconWatcher, agent: int, key: int) -> int:
    """Empty its memory, whose random numbers then start from `key`."""
    watcher.memories[agent].begin(np.uint64(key))
    watcher.surplus = -1.0
    watcher.doubt(agent)
    return 0


def take_up(watcher: LexiconWatcher, agent: int, coined: float) -> int:
    """After its scores changed. Unless `coined` is 0, it first coins the words that it lacks."""
    if coined:
        watcher.memories[agent].coin(coined)
    watcher.notice(agent)
    return 0


def find_loss(watcher: LexiconWatcher, meeting: int, phase: int, enough: float) -> int:
    speaker, hearer = watcher.meetings[2 * meeting], watcher.meetings[2 * meeting + 1]
    watcher.lost = watcher.loss(speaker, hearer, phase, enough)
    return 0


def lexicon_watcher(phases: Sequence[GuessingScript], bar: float) -> LexiconWatcher:
    """With a memory for each agent, which must `restart` before it is used."""
    script = phases[-1]
    members, objects, words = script.members, script.objects, script.words
    blocks = aligned_zeros(members * block_size(objects, words), np.uint64).reshape(members, -1)
    if compiles():
        example = empty_memory(objects, words, blocks[0])
        memories = StructList(example, members)
        memories.put_copies(0, example, example.block, blocks)
    else:
        memories = StructList.of([empty_memory(objects, words, block) for block in blocks])
    meetings = script.meetings.ravel()
    watcher = LexiconWatcher(
        blocks,
        memories,
        members,
        objects,
        words,
        meetings,
        len(script.meetings),
        np.r_[0, np.bincount(meetings, minlength=members).cumsum()],
        meetings.argsort(kind="stable") // 2,
        np.concatenate([wins_of_lowest(objects, each.context) for each in phases]),
        len(phases) - 1,
        (1 - bar) * objects,
        aligned_zeros(objects),
        aligned_zeros(words),
        aligned_zeros(members, np.int64),
        aligned_zeros(members, np.int64),
        aligned_zeros(members, np.int64),
        aligned_zeros(len(script.meetings), np.int64),
        aligned_zeros(members * words, np.int64),
    )
    link(watcher, restart, take_up, find_loss, name="the judge of lexicons", exact=False)
    return watcher
