"""Follows the scores of Python agents in the guessing game, and holds their play against them."""

from collections.abc import Sequence

import numpy as np

from lewis_agents.runtime.compiler import Program
from lewis_agents.runtime.portable import call
from lewis_agents.runtime.structs import Struct
from lewis_env.checks import Floats, InputError, Ints
from lewis_env.games.guessing import GuessingScript
from lewis_env.protocol import TwoWayAgent, checked_scores
from lewis_harness.engine.judge import ALARM, STAKES
from lewis_harness.engine.lexicon_watcher import LexiconWatcher, lexicon_watcher

DECISIVENESS = 1 / 3  # at a convention: of the lead over chance that choice in proportion gives
MOST_LIKE_PLACES = 0.75  # the share of an honest agent's guesses that can look like a place
BET_COUNT = 3
SPEAKING, HEARING, POINTING_BY_PLACE = range(BET_COUNT)
CONTRADICTION = (
    "the choices of {}, as {}, contradict its scores(), by which runs are measured: {}. scores() "
    "must be [object, word], and highest for what speak() and hear() prefer now. An agent that "
    "explores much can return weights in proportion to which it chooses"
)
CAUSES = (
    "its {}() avoids what scores highest",
    "its scores make a convention, but its {}() hardly follows them",
)
BY_PLACE = (
    "hear() of {}, as {}, gives the place in the context of the object that scores highest. It "
    "must give the object itself, context[place]"
)


class Books(Struct):
    """Each agent's last scores, in its memory, and the evidence that it does not play by them.

    The evidence is the wealth of bets that it will not make a greedy choice, as in `Records`.
    Scores are no probabilities, so the odds are those of the least that any honest agent does:
    half of chance or, while its scores make a convention, part of the way from chance to choosing
    in proportion to them. Each role has its own bets, so that one cannot make up for the other.
    """

    watcher: LexiconWatcher
    inbox: Floats
    options: Ints  # all words, and after them the context
    wealth: Floats  # by agent, bet and stake

    def store(self, agent: int) -> int:
        """Take the scores in the inbox. Returns how many changed, or −1 if one is not finite."""
        lexicons, inbox, changes, sound = self.watcher.lexicons, self.inbox, 0, True
        memory, words = lexicons.memories[agent], lexicons.words
        for thing in range(lexicons.objects):
            start, differences = thing * words, 0
            for word in range(words):
                differences += inbox[start + word] != memory.objects.scores[start + word]
            changes += differences
            if differences:
                for word in range(words):
                    if abs(inbox[start + word]) < np.inf:
                        memory.set(thing, word, inbox[start + word])
                    else:
                        sound = False
        call(self.watcher.take_up, self.watcher, agent, 0.0)
        return changes if sound else -1

    def contradiction(self, agent: int, size: int, item: int, choice: int, claimed: bool) -> int:
        """The bet that proves one, or −1. `size` is that of a hearer's context, or else 0."""
        lexicons = self.watcher.lexicons
        memory, first = lexicons.memories[agent], lexicons.words if size else 0
        side, count = (memory.words, size) if size else (memory.objects, lexicons.words)
        highest, lowest, total, ties, place = -np.inf, 0.0, 0.0, 0, 0
        for index in range(count):
            score = side.score(item, self.options[first + index])
            ties, place = (1, index) if score > highest else (ties + (score == highest), place)
            highest, lowest, total = max(highest, score), min(lowest, score), total + score
        if ties == count:
            return -1
        # With all objects in view a place passes for an object. Their order is random.
        if size == lexicons.objects and ties == 1 and self.options[first + place] != place:
            gain = (choice == place) / min(1 / (size - 1), MOST_LIKE_PLACES)
            if self.proves(agent, POINTING_BY_PLACE, gain):
                return POINTING_BY_PLACE
        least = chance = ties / count
        in_proportion = ties * (highest - lowest) / (total - count * lowest)
        if not claimed:
            least = chance / 2
        elif chance < in_proportion < 2:  # and not spoilt by rounding
            least += DECISIVENESS * (min(in_proportion, 1.0) - chance)
        bet, gain = (
            HEARING if size else SPEAKING,
            (side.score(item, choice) < highest) / (1 - least),
        )
        return bet if self.proves(agent, bet, gain) else -1

    def proves(self, agent: int, bet: int, gain: float) -> bool:
        """Settle the bet, which pays `gain` for 1."""
        richest, purse = 0.0, (agent * BET_COUNT + bet) * len(STAKES)
        for stake in STAKES:
            self.wealth[purse] = (self.wealth[purse] + 1) * (1 - stake + stake * gain)
            richest = max(richest, self.wealth[purse])
            purse += 1
        return richest > ALARM


def _admit(books: Books, agent: int) -> None:
    call(books.watcher.restart, books.watcher, agent, 0)


def _store(books: Books, agent: int) -> int:
    return books.store(agent)


def _contradiction(
    books: Books, agent: int, size: int, item: int, choice: int, claimed: bool
) -> int:
    return books.contradiction(agent, size, item, choice, claimed)


def _passed(books: Books) -> bool:
    return books.watcher.passed()


def _measure(books: Books, phase: int) -> None:
    call(books.watcher.lexicons.measure, books.watcher.lexicons, phase)


class LexiconJudge:
    """`passed()` says whether the scores read so far pass the bar on every edge."""

    def __init__(self, phases: Sequence[GuessingScript], bar: float) -> None:
        self._script = script = phases[0]
        self.last_read = np.zeros((script.objects, script.words))
        options, watcher = np.arange(script.words + script.objects), lexicon_watcher(phases, bar)
        self._context, self._successes = options[script.words :], watcher.lexicons.successes
        self._wealth = np.zeros((script.members, BET_COUNT, len(STAKES)))
        books = Books(watcher, self.last_read.ravel(), options, self._wealth.ravel())
        self._program = program = Program(books, "the judge of scores")
        self._admit, self._store = program.bind(_admit), program.bind(_store)
        self._contradiction, self.passed = program.bind(_contradiction), program.bind(_passed)
        self._measure = program.bind(_measure)

    def admit(self, member: int) -> None:
        """Follow a new agent, in place of any before it."""
        self._wealth[member] = 0
        self._admit(member)

    def read(self, member: int, agent: TwoWayAgent) -> bool:
        """Take its scores into `last_read`, and say whether they have changed."""
        inbox, scores = self.last_read, agent.scores()
        usual = scores.__class__ is np.ndarray and scores.dtype.kind in "fiub"
        inbox[...] = (
            scores
            if usual and scores.shape == inbox.shape
            else self._checked(member, agent, scores)
        )
        changes = self._store(member)
        if changes < 0:
            self._checked(member, agent, inbox)
        return changes > 0

    def successes(self, phase: int) -> Floats:
        """The greedy success of each meeting."""
        self._measure(phase)
        return self._successes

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
        if (bet := self._contradiction(member, size, item, choice, claimed)) < 0:
            return
        who = type(agent).__name__, self._script.agents[member]
        if bet == POINTING_BY_PLACE:
            raise InputError(BY_PLACE.format(*who))
        cause = CAUSES[claimed].format("hear" if bet == HEARING else "speak")
        raise InputError(CONTRADICTION.format(*who, cause))

    def _checked(self, member: int, agent: TwoWayAgent, scores: object) -> Floats:
        name = f"{type(agent).__name__}.scores(), of {self._script.agents[member]},"
        return checked_scores(scores, self.last_read.shape, name)
