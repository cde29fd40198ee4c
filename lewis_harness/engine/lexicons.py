"""The memories of all agents in a guessing game, and the greedy success between them."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from lewis_agents.runtime.compiler import NO_ADDRESS, link
from lewis_agents.runtime.portable import call, compiles
from lewis_agents.runtime.structs import Struct, StructList, aligned_zeros
from lewis_agents.two_way.memory import Memory, Side, block_size, empty_memory
from lewis_env.checks import Floats, Ints
from lewis_env.games.guessing import GuessingScript, wins_of_lowest


class Lexicons(Struct):
    """It gives what `lewis_env.guessing_success` does, but reads only the scores that matter."""

    blocks: NDArray[np.uint64]
    memories: StructList[Memory]
    members: int
    objects: int
    words: int
    meeting_count: int
    starts: Ints  # by agent and move, in `own_meetings` and `partners`
    own_meetings: Ints
    partners: Ints
    wins: Floats  # `wins_of_lowest`, by phase
    favourites: Ints  # room for `Side.find_favourites`
    sayings: NDArray[np.int32]  # each agent's pairs of a topic and a favourite, in a row
    shares: Floats  # the chance of that word for that topic
    saying_starts: Ints  # by agent
    losses: Floats  # by pair, for one hearer; kept from one speaker to the next
    kept_for: Ints  # and the `hearings` when that was
    successes: Floats  # by meeting, as of the last `measure`
    measure: Callable[..., int] = NO_ADDRESS  # by address, so that it is compiled once
    hearings: int = 0

    def understood(self, hearing: Side, word: int, topic: int, phase: int) -> float:
        """Over all contexts. Objects that tie take the ranks of their group alike."""
        if hearing.best(word) == topic:
            return 1.0
        own, zeros = hearing.score(word, topic), self.objects - int(hearing.known(word))
        lower, ties = zeros if own > 0 else 0, zeros if own == 0 else 0
        for index in range(hearing.known(word)):
            score = hearing.score(word, hearing.partner(word, index))
            lower, ties = lower + (score < own), ties + (score == own)
        start = phase * (self.objects + 1) + lower
        return (self.wins[start + ties] - self.wins[start]) / ties

    def list_sayings(self) -> None:
        end = 0
        for speaker in range(self.members):
            for topic in range(self.objects):
                ties = self.memories[speaker].objects.find_favourites(topic, self.favourites)
                for index in range(ties):
                    self.sayings[end] = topic * self.words + self.favourites[index]
                    self.shares[end] = 1 / ties
                    end += 1
            self.saying_starts[speaker + 1] = end

    def loss(self, speaker: int, hearing: Side, phase: int) -> float:
        """The sum over topics of the chance of a failure, by the listed sayings."""
        total, hearings = 0.0, self.hearings
        for index in range(self.saying_starts[speaker], self.saying_starts[speaker + 1]):
            pair = self.sayings[index]
            if self.kept_for[pair] != hearings:
                topic, self.kept_for[pair] = pair // self.words, hearings
                word = pair - topic * self.words
                self.losses[pair] = 1 - self.understood(hearing, word, topic, phase)
            total += self.shares[index] * self.losses[pair]
        return total

    def snapshot(self, out: Floats, start: int, phase: int, with_scores: bool) -> None:
        """Each meeting's greedy success, and then maybe all scores."""
        call(self.measure, self, phase)
        for meeting in range(self.meeting_count):
            out[start + meeting] = self.successes[meeting]
        if with_scores:
            pairs = self.objects * self.words
            for agent in range(self.members):
                scores = self.memories[agent].objects.scores
                for pair in range(pairs):
                    out[start + self.meeting_count + agent * pairs + pair] = scores[pair]


def measure(lexicons: Lexicons, phase: int) -> int:
    lexicons.list_sayings()
    for hearer in range(lexicons.members):
        lexicons.hearings += 1
        hearing = lexicons.memories[hearer].words
        for index in range(lexicons.starts[2 * hearer + 1], lexicons.starts[2 * hearer + 2]):
            loss = lexicons.loss(lexicons.partners[index], hearing, phase)
            lexicons.successes[lexicons.own_meetings[index]] = 1 - loss / lexicons.objects
    return 0


def empty_lexicons(phases: Sequence[GuessingScript]) -> Lexicons:
    """Each memory must `begin` before it is used."""
    script = phases[0]
    members, objects, words = script.members, script.objects, script.words
    blocks = aligned_zeros(members * block_size(objects, words), np.uint64).reshape(members, -1)
    if compiles():
        example = empty_memory(objects, words, blocks[0])
        memories = StructList(example, members)
        memories.put_copies(0, example, example.block, blocks)
    else:
        memories = StructList.of([empty_memory(objects, words, block) for block in blocks])
    meetings, roles = script.meetings.ravel(), (2 * script.meetings + (0, 1)).ravel()
    order = roles.astype(np.min_scalar_type(2 * members)).argsort(kind="stable")  # radix, if small
    lexicons = Lexicons(
        blocks,
        memories,
        members,
        objects,
        words,
        len(script.meetings),
        starts=np.r_[0, np.bincount(roles, minlength=2 * members).cumsum()],
        own_meetings=order // 2,
        partners=meetings[order ^ 1],
        wins=np.concatenate([wins_of_lowest(objects, each.context) for each in phases]),
        favourites=aligned_zeros(words, np.int64),
        sayings=aligned_zeros(members * objects * words, np.int32),
        shares=aligned_zeros(members * objects * words),
        saying_starts=aligned_zeros(members + 1, np.int64),
        losses=aligned_zeros(objects * words),
        kept_for=aligned_zeros(objects * words, np.int64),
        successes=aligned_zeros(len(script.meetings)),
    )
    link(lexicons, measure, name="the measure of lexicons", exact=False)
    return lexicons
