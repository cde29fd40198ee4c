"""The compiled engine for the guessing game and its own rules."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import cast

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from lewis_agents.runtime.compiler import Program
from lewis_agents.runtime.portable import call
from lewis_agents.runtime.sampling import mix
from lewis_agents.runtime.structs import Struct, StructList, aligned_zeros
from lewis_agents.two_way.frozen import FrozenScores, GreedyAgent, Unmoved
from lewis_agents.two_way.rule import UNKNOWN, Teacher, Turn, TwoWayRule, TwoWayRuleAgent, teacher
from lewis_env.checks import Floats, Ints
from lewis_harness.engine.changing import changing
from lewis_harness.engine.guessing_dealer import Dealer, dealer
from lewis_harness.engine.lexicon_watcher import LexiconWatcher, lexicon_watcher
from lewis_harness.engine.recording import LastAgent, Recording
from lewis_harness.engine.run_loop import (
    AGENTS,
    NATURE,
    POLICIES,
    Outcomes,
    Plan,
    Recent,
    play_runs,
)
from lewis_harness.jobs.guessing import GuessingSetting

LOGGED = 5  # the speaker, hearer, topic, word and guess
MOST_CACHED = 1 << 19  # bytes of memories that stay near the processor by themselves


class Phase(Struct):
    context: int
    shows_payoff: bool
    shows_topic: bool


class Kind(Struct):
    """A learner. Its agents begin with the `innate` scores, if it has any."""

    teacher: Teacher
    innate: Floats
    innate_count: int


class GuessingWorld(Struct):
    plan: Plan
    outcomes: Outcomes
    recent: Recent
    watcher: LexiconWatcher
    phases: StructList[Phase]
    learners: StructList[Kind]
    kinds: Ints  # by agent
    dealer: Dealer
    turn: Turn
    key: NDArray[np.uint64]  # the run's
    looks_ahead: bool
    with_scores: bool
    log: Ints  # `[game, entry]`: the `LOGGED` entries, and then the context
    logged: int
    log_width: int
    phase: int = 0
    judged_until: int = 0  # the end of the hold

    def begin(self, run: int) -> None:
        self.key[0], self.phase, self.judged_until = self.plan.key(run), 0, 0
        self.dealer.begin(mix(self.key[0], NATURE))
        for agent in range(self.watcher.lexicons.members):
            self.renew(agent, AGENTS + agent, 0)

    def enter(self, phase: int, games: int) -> None:
        self.phase = phase

    def renew(self, agent: int, stream: int, game: int) -> None:
        watcher = self.watcher
        if agent < watcher.lexicons.members:  # the hearer's place holds the same agent
            call(watcher.restart, watcher, agent, mix(self.key[0], stream))
            kind, memory = self.learners[self.kinds[agent]], watcher.lexicons.memories[agent]
            for pair in range(kind.innate_count):
                words = watcher.lexicons.words
                memory.set(pair // words, pair % words, kind.innate[pair])
            call(watcher.take_up, watcher, agent, kind.teacher.coined)

    def play(self, game: int, count: int, slot: int, until_above: bool) -> tuple[int, int]:
        memories, turn, phase = self.watcher.lexicons.memories, self.turn, self.phases[self.phase]
        judged = self.plan.criterion == POLICIES and (until_above or game < self.judged_until)
        played, above, turn.size = 0, 0, phase.context
        while played < count:
            if self.looks_ahead:
                self.look_ahead(game + played)
            speaker, hearer, topic = self.dealer.deal(game + played, turn.size)
            turn.word = memories[speaker].speak(topic)
            guess = memories[hearer].hear(turn.context, turn.size, turn.word)
            if game + played < self.logged:
                self.write_down(game + played, (speaker, hearer, topic, turn.word, guess))
            success = int(guess == topic)
            turn.success = success if phase.shows_payoff else UNKNOWN
            for move in range(2):
                turn.spoke, turn.guess = not move, guess if move else UNKNOWN
                turn.topic = topic if phase.shows_topic or not move else UNKNOWN
                self.teach(hearer if move else speaker)
            self.recent.successes[slot + played] = self.recent.payoffs[slot + played] = success
            played += 1
            if judged and self.watcher.passed():
                above += 1
                if until_above:
                    self.judged_until = game + played + self.plan.hold
                    break
        return played, above

    def look_ahead(self, game: int) -> None:
        """Start to load what the next games will read. Each step reads what the last one loaded."""
        dealer, memories = self.dealer, self.watcher.lexicons.memories
        dealer.fetch_edge(game + 3)
        end, topic = dealer.speaking_end(game + 2), dealer.topic(game + 2)
        for side in range(2):
            memories[dealer.edges[end ^ side]].fetch_object(topic)
        end, topic = dealer.speaking_end(game + 1), dealer.topic(game + 1)
        word = max(memories[dealer.edges[end]].objects.best(topic), 0)
        for side in range(2):
            memories[dealer.edges[end ^ side]].fetch_words(topic, word)

    def teach(self, agent: int) -> None:
        own = self.learners[self.kinds[agent]].teacher
        memory = self.watcher.lexicons.memories[agent]
        call(own.learn, own.rule, memory, self.turn)
        if memory.objects.changes[0]:
            call(self.watcher.take_up, self.watcher, agent, own.coined)

    def write_down(self, game: int, logged: tuple[int, ...]) -> None:
        log, start = self.log, game * self.log_width
        for index in range(LOGGED):
            log[start + index] = logged[index]
        for place in range(self.turn.size):
            log[start + LOGGED + place] = self.turn.context[place]

    def snapshot(self, policies: Floats, start: int) -> None:
        self.watcher.lexicons.snapshot(policies, start, self.phase, self.with_scores)


@contextmanager
def guessing_world(
    setting: GuessingSetting, plan: Plan, outcomes: Outcomes, recording: Recording | None
) -> Iterator[Callable[[int, int], None]]:
    script, widest = setting.phases[0], max(each.context for each in setting.phases)
    log = np.zeros((recording.games if recording else 0, LOGGED + widest), np.int64)
    watcher = lexicon_watcher(setting.phases, plan.bar)
    nature = dealer(script)
    turn = Turn(nature.things, 0)
    learners = cast("list[TwoWayRule | FrozenScores]", setting.learners)
    example = watcher.lexicons.memories[0]

    def make(learner: TwoWayRule | FrozenScores) -> TwoWayRuleAgent | GreedyAgent:
        shape = spaces.Discrete(script.objects), spaces.Discrete(script.words)
        return learner(*shape, np.random.default_rng(0))

    def kind(learner: TwoWayRule | FrozenScores) -> Kind:
        if isinstance(learner, TwoWayRule):
            return Kind(teacher(learner, example, turn), np.zeros(0), 0)
        innate = make(learner).scores().flatten()
        return Kind(teacher(Unmoved(), example, turn), innate, len(innate))

    world = GuessingWorld(
        plan,
        outcomes,
        Recent(aligned_zeros(plan.window), aligned_zeros(plan.window + 1)),
        watcher,
        StructList.of([Phase(s.context, s.shows_payoff, s.shows_topic) for s in setting.phases]),
        StructList.of(list(map(kind, learners))),
        setting.kinds,
        nature,
        turn,
        aligned_zeros(1, np.uint64),
        script.members > 4 and watcher.lexicons.blocks.nbytes > MOST_CACHED,
        setting.with_scores,
        log.reshape(-1),
        *log.shape,
    )
    play = Program(changing(world, setting.timeline), "the guessing game").bind_long(play_runs)

    def last_agent(member: int) -> LastAgent:
        agent = make(learners[setting.kinds[member]])
        if isinstance(agent, TwoWayRuleAgent):
            agent.memory.block[:] = watcher.lexicons.blocks[member]
        return LastAgent(agent, ())

    def advance(first: int, budget: int) -> None:
        play(first, budget)
        if recording and outcomes.finished[0]:
            recording.agents = {first + outcomes.finished.item() - 1: last_agent}
            if recording.games:
                _record(recording, setting, log)

    yield advance


def _record(recording: Recording, setting: GuessingSetting, log: Ints) -> None:
    phases = np.split(log, setting.timeline.starts[1:])
    for script, games in zip(setting.phases, phases, strict=True):
        *members, topics, words, guesses = games[:, :LOGGED].T
        contexts = games[:, LOGGED : LOGGED + script.context]
        places = (contexts == guesses[:, None]).argmax(axis=1)
        recording.add_batch(script, [topics, contexts, words, places, guesses], members)
