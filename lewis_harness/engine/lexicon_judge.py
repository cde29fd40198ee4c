"""Follows the scores of Python agents in the guessing game, and holds their play against them."""

from collections.abc import Sequence

import numpy as np

from lewis_agents.runtime.compiler import Program
from lewis_agents.runtime.portable import call
from lewis_agents.runtime.structs import Struct
from lewis_agents.two_way.memory import Side
from lewis_env.checks import Floats, InputError, Ints
from lewis_env.games.guessing import GuessingScript
from lewis_env.protocol import TwoWayAgent, checked_scores
from lewis_harness.engine.judge import ALARM, STAKES
from lewis_harness.engine.lexicon_watcher import LexiconWatcher, lexicon_watcher

DECISIVENESS = 1 / 3  # at a convention: of the lead over chance that choice in proportion gives
CONTRADICTION = (
    "the choices of {}, as {}, contradict its scores(), by which runs are measured: {}. scores() "
    "must be [object, word], and highest for what speak() and hear() prefer now. An agent that "
    "explores much can return weights in proportion to which it chooses"
)
CAUSES = (
    "it avoids what scores highest",
    "its scores make a convention, but it hardly follows them",
)


class Books(Struct):
    """Each agent's last scores, in its memory, and the evidence that it does not play by them.

    The evidence is the wealth of bets that it will not make a greedy choice, as in `Records`.
    Scores are no probabilities, so the odds are those of the least that any honest agent does:
    half of chance or, while its scores make a convention, part of the way from chance to choosing
    in proportion to them.
    """

    watcher: LexiconWatcher
    inbox: Floats
    options: Ints  # all words, and after them the context
    wealth: Floats  # by agent and stake

    def store(self, agent: int) -> bool:
        """Take the scores in the inbox. False if one is not finite."""
        memory, words, sound = self.watcher.memories[agent], self.watcher.words, True
        inbox, held = self.inbox, memory.objects.scores
        for thing in range(self.watcher.objects):
            start, differences = thing * words, 0
            for word in range(words):
                differences += inbox[start + word] != held[start + word]
            if differences:
                for word in range(words):
                    if abs(inbox[start + word]) < np.inf:
                        memory.set(thing, word, inbox[start + word])
                    else:
                        sound = False
        call(self.watcher.take_up, self.watcher, agent, 0.0)
        return sound

    def contradicts(
        self, agent: int, side: Side, item: int, first: int, count: int, choice: int, claimed: bool
    ) -> bool:
        """It made `choice` for `item`, among `count` options from `first` on."""
        highest, lowest, total, ties = -np.inf, 0.0, 0.0, 0
        for index in range(first, first + count):
            score = side.score(item, self.options[index])
            ties = 1 if score > highest else ties + (score == highest)
            highest, lowest, total = max(highest, score), min(lowest, score), total + score
        if ties == count:
            return False
        least = chance = ties / count
        in_proportion = ties * (highest - lowest) / (total - count * lowest)
        if not claimed:
            least = chance / 2
        elif chance < in_proportion < 2:  # and not spoilt by rounding
            least += DECISIVENESS * (min(in_proportion, 1.0) - chance)
        gain = (side.score(item, choice) < highest) / (1 - least)
        richest, bet = 0.0, agent * len(STAKES)
        for stake in STAKES:
            self.wealth[bet] = (self.wealth[bet] + 1) * (1 - stake + stake * gain)
            richest = max(richest, self.wealth[bet])
            bet += 1
        return richest > ALARM


def _admit(books: Books, agent: int) -> None:
    call(books.watcher.restart, books.watcher, agent, 0)


def _store(books: Books, agent: int) -> bool:
    return books.store(agent)


def _contradicts(
    books: Books, agent: int, size: int, item: int, choice: int, claimed: bool
) -> bool:
    """A `size` of 0 stands for speaking, and any other is that of the context."""
    memory, words = books.watcher.memories[agent], books.watcher.words
    side, first, count = (memory.words, words, size) if size else (memory.objects, 0, words)
    return books.contradicts(agent, side, item, first, count, choice, claimed)


def _passed(books: Books) -> bool:
    return books.watcher.passed()


def _success(books: Books, meeting: int, phase: int) -> float:
    return books.watcher.success(meeting, phase)


class LexiconJudge:
    """`passed()` says whether the scores read so far pass the bar on every edge."""

    def __init__(self, phases: Sequence[GuessingScript], bar: float) -> None:
        self._script = script = phases[0]
        self._inbox = np.zeros((script.objects, script.words))
        options = np.arange(script.words + script.objects)
        self._context, self._wealth = (
            options[script.words :],
            np.zeros((script.members, len(STAKES))),
        )
        books = Books(
            lexicon_watcher(phases, bar), self._inbox.ravel(), options, self._wealth.ravel()
        )
        self._program = program = Program(books, "the judge of scores")
        self._admit, self._store = program.bind(_admit), program.bind(_store)
        self._contradicts, self.passed = program.bind(_contradicts), program.bind(_passed)
        self.success = program.bind(_success)

    def admit(self, member: int) -> None:
        """Follow a new agent, in place of any before it."""
        self._wealth[member] = 0
        self._admit(member)

    def read(self, member: int, agent: TwoWayAgent) -> Floats:
        """The result is overwritten by the next."""
        inbox, scores = self._inbox, agent.scores()
        usual = scores.__class__ is np.ndarray and scores.dtype.kind in "fiub"
        inbox[...] = (
            scores if usual and scores.shape == inbox.shape else self._checked(member, agent)
        )
        if not self._store(member):
            inbox[...] = self._checked(member, agent)
            self._store(member)
        return inbox

    def hold_against(
        self,
        member: int,
        agent: object,
        context: Ints | None,
        item: int,
        choice: int,
        claimed: bool,
    ) -> None:
        """Its word for a topic or, with a `context`, its object for a word.

        `claimed` says that the scores make a convention.
        """
        size = 0 if context is None else len(context)
        if context is not None:
            self._context[:size] = context
        if self._contradicts(member, size, item, choice, claimed):
            name = self._script.agents[member]
            raise InputError(CONTRADICTION.format(type(agent).__name__, name, CAUSES[claimed]))

    def _checked(self, member: int, agent: TwoWayAgent) -> Floats:
        name = f"{type(agent).__name__}.scores(), of {self._script.agents[member]},"
        return checked_scores(agent.scores(), self._inbox.shape, name)
