"""Follows the scores of Python agents in the guessing game, and holds their play against them."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from lewis_agents.runtime.compiler import Program
from lewis_agents.two_way.rule import TwoWayRuleAgent
from lewis_env.checks import Floats, InputError, Ints
from lewis_env.games.guessing import GuessingScript
from lewis_env.protocol import checked_scores, require_methods
from lewis_harness.engine import lexicon_books as books
from lewis_harness.engine.judge import STAKES
from lewis_harness.engine.lexicon_watcher import lexicon_watcher

MOST_READ_WHOLE = 20_000  # scores; of more, only those that matter are read where that will do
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


class LexiconJudge:
    """It reads only the scores that a verdict rests on: the witness's, or else everyone's.

    Agents may share a model, so any game may have changed any of them.

    Attributes:
        above: Whether the last `decide` found a convention.
        leads: `[member, role]`, over all runs: its greedy choices beyond those of random play, and
            their variance.
    """

    def __init__(self, phases: Sequence[GuessingScript], bar: float) -> None:
        self._script = script = phases[0]
        self._watcher = watcher = lexicon_watcher(phases, bar)
        self._inbox = np.zeros((script.objects, script.words))
        self._wealth = np.zeros((script.members, books.BET_COUNT, len(STAKES)))
        self.leads = np.zeros((script.members, 2, 2))
        options = np.arange(script.words + script.objects)
        self._context, self._in_parts = options[script.words :], self._inbox.size > MOST_READ_WHOLE
        kept = books.Books(
            watcher, self._inbox.ravel(), options, self._wealth.ravel(), self.leads.ravel()
        )
        self._program = program = Program(kept, "the judge of scores")
        self._admit, self._store = program.bind(books.admit), program.bind(books.store)
        self._witness, self._measure = program.bind(books.witness), program.bind(books.measure)
        self._contradiction = program.bind(books.contradiction)
        self._has_proof = program.bind(books.has_proof)
        self._agents: dict[int, Any] = {}  # those that have scores()
        self._fresh: set[int] = set()  # read whole since the last game
        self._players: Sequence[int] = ()
        self.above = False

    def admit(self, member: int, agent: object) -> None:
        """Follow a new agent, in place of any before it."""
        self._wealth[member], self.above = 0, False
        self._admit(member)
        self._agents.pop(member, None)
        self._fresh.clear()
        if hasattr(agent, "scores"):
            require_methods(agent, "scores")
            self._agents[member] = agent
            self._read(member)

    def have_played(self, members: Sequence[int]) -> None:
        self._players = members
        self._fresh.clear()

    def decide(self) -> bool:
        """Whether all edges pass the bar now."""
        if self.above:
            self._refresh(self._players)
        while (witness := self._witness()) != books.NONE:
            self.above, pair = False, divmod(witness, self._script.members)
            if self._fresh.issuperset(pair) or (self._in_parts and self._still_fails(*pair)):
                return False
            self._refresh(pair)
        if not self.above:
            self._refresh(self._agents)
            self.above = self._witness() == books.NONE
        return self.above

    def snapshot(self, phase: int, successes: Floats, scores: Floats) -> None:
        """Fill in each meeting's greedy success and, if there is room, each member's scores."""
        scores[:], known = np.nan, np.zeros(self._script.members, bool)
        for member in self._agents:
            self._read(member)
            scores[member : member + 1], known[member] = self._inbox, True
        self._measure(phase)
        successes[:] = self._watcher.lexicons.successes
        successes[~known[self._script.meetings].all(axis=1)] = np.nan

    def look_before_speaking(self, member: int, topic: int) -> None:
        if member not in self._fresh and member in self._agents:
            self._read_parts(member, topics=[topic]) if self._in_parts else self._read(member)

    def look_before_hearing(self, member: int, word: int) -> None:
        if member not in self._fresh and member in self._agents:
            self._read_parts(member, words=[word]) if self._in_parts else self._read(member)

    def hold_against(self, member: int, context: Ints | None, item: int, choice: int) -> None:
        """Its word for a topic or, with a `context`, its object for a word."""
        size = 0 if context is None else len(context)
        if context is not None:
            self._context[:size] = context
        if (bet := self._contradiction(member, size, item, choice, self.above)) == books.NONE:
            return
        who = type(self._agents[member]).__name__, self._script.agents[member]
        if bet == books.POINTING_BY_PLACE:
            raise InputError(BY_PLACE.format(*who))
        cause = CAUSES[self.above].format("hear" if bet == books.HEARING else "speak")
        raise InputError(CONTRADICTION.format(*who, cause))

    def _still_fails(self, speaker: int, hearer: int) -> bool:
        """Whether the witness's proof stands, once the scores that it rests on are read again."""
        topics, words = self._watcher.by_topic.nonzero()[0], self._watcher.by_word.nonzero()[0]
        self._read_parts(speaker, topics=topics.tolist())
        self._read_parts(hearer, words=words.tolist())
        return self._has_proof()

    def _refresh(self, members: Iterable[int]) -> None:
        for member in members:
            if member not in self._fresh:
                self._read(member)

    def _read(self, member: int) -> None:
        self._inbox[...] = scores = self._scores(member)
        self._fresh.add(member)
        if not self._store(member, 0, self._script.objects, 0, self._script.words):
            self._checked(member, scores)

    def _read_parts(
        self, member: int, topics: Iterable[int] = (), words: Iterable[int] = ()
    ) -> None:
        scores, inbox, sound = self._scores(member), self._inbox, True
        for topic in topics:
            inbox[topic] = scores[topic]
            sound &= self._store(member, topic, topic + 1, 0, self._script.words)
        for word in words:
            inbox[:, word] = scores[:, word]
            sound &= self._store(member, 0, self._script.objects, word, word + 1)
        if not sound:
            self._checked(member, scores)

    def _scores(self, member: int) -> Floats:
        """They may not be finite."""
        agent = self._agents[member]
        scores = agent.live_scores if agent.__class__ is TwoWayRuleAgent else agent.scores()
        usual = scores.__class__ is np.ndarray and scores.dtype.kind in "fiub"
        fits = usual and scores.shape == self._inbox.shape
        return scores if fits else self._checked(member, scores)

    def _checked(self, member: int, scores: object) -> Floats:
        name = f"{type(self._agents[member]).__name__}.scores(), of {self._script.agents[member]},"
        return checked_scores(scores, self._inbox.shape, name)
