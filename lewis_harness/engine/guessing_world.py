"""The compiled engine for the guessing game and its own rules."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import cast

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from lewis_agents.runtime.compiler import Program
from lewis_agents.runtime.portable import call
from lewis_agents.runtime.sampling import mix, uniform
from lewis_agents.runtime.structs import Struct, StructList, aligned_zeros
from lewis_agents.two_way.rule import UNKNOWN, Teacher, Turn, TwoWayRule, teacher
from lewis_env.checks import Floats, Ints
from lewis_harness.engine.changing import changing
from lewis_harness.engine.guessing_log import LOGGED, log_of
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


class Phase(Struct):
    context: int
    shows_payoff: bool
    shows_topic: bool


class GuessingWorld(Struct):
    plan: Plan
    outcomes: Outcomes
    recent: Recent
    watcher: LexiconWatcher
    phases: StructList[Phase]
    rules: StructList[Teacher]
    kinds: Ints  # by agent
    turn: Turn  # its `context` holds all objects, with those in view shuffled to the front
    keys: NDArray[np.uint64]  # nature's, and the run's
    with_scores: bool
    log: Ints
    logged: int
    log_width: int
    phase: int = 0
    drawn: int = 0  # nature's numbers so far
    judged_until: int = 0  # the end of the hold

    def begin(self, run: int) -> None:
        key = self.plan.key(run)
        self.keys[0], self.keys[1], self.drawn, self.judged_until = mix(key, NATURE), key, 0, 0
        self.phase = 0
        for thing in range(self.watcher.objects):
            self.turn.context[thing] = thing
        for agent in range(self.watcher.members):
            self.renew(agent, AGENTS + agent, 0)

    def enter(self, phase: int, games: int) -> None:
        self.phase = phase

    def renew(self, agent: int, stream: int, game: int) -> None:
        if agent < self.watcher.members:  # the hearer's place holds the same agent
            watcher = self.watcher
            call(watcher.restart, watcher, agent, mix(self.keys[1], stream))
            call(watcher.take_up, watcher, agent, self.rules[self.kinds[agent]].coined)

    def play(self, game: int, count: int, slot: int, until_above: bool) -> tuple[int, int]:
        watcher, turn, phase = self.watcher, self.turn, self.phases[self.phase]
        judged = self.plan.criterion == POLICIES and (until_above or game < self.judged_until)
        played = above = 0
        while played < count:
            meeting, topic = self.deal(phase.context)
            speaker, hearer = watcher.meetings[2 * meeting], watcher.meetings[2 * meeting + 1]
            turn.word = watcher.memories[speaker].speak(topic)
            guess = watcher.memories[hearer].hear(turn.context, turn.size, turn.word)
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
            if judged and watcher.passed():
                above += 1
                if until_above:
                    self.judged_until = game + played + self.plan.hold
                    break
        return played, above

    def deal(self, size: int) -> tuple[int, int]:
        """Draw the context. Returns the meeting and the topic."""
        key, first, things = self.keys[0], self.drawn, self.turn.context
        self.drawn, self.turn.size = first + size + 2, size
        for place in range(size):
            other = place + int(uniform(key, first + place) * (self.watcher.objects - place))
            things[place], things[other] = things[other], things[place]
        meeting = int(uniform(key, first + size) * self.watcher.meeting_count)
        return meeting, things[int(uniform(key, first + size + 1) * size)]

    def teach(self, agent: int) -> None:
        kind, memory = self.rules[self.kinds[agent]], self.watcher.memories[agent]
        call(kind.learn, kind.rule, memory, self.turn)
        if memory.objects.changes[0]:
            call(self.watcher.take_up, self.watcher, agent, kind.coined)

    def write_down(self, game: int, logged: tuple[int, ...]) -> None:
        log, start = self.log, game * self.log_width
        for index in range(len(LOGGED)):
            log[start + index] = logged[index]
        for place in range(self.turn.size):
            log[start + len(LOGGED) + place] = self.turn.context[place]

    def snapshot(self, policies: Floats, start: int) -> None:
        self.watcher.snapshot(policies, start, self.phase, self.with_scores)


@contextmanager
def guessing_world(
    setting: GuessingSetting, plan: Plan, outcomes: Outcomes, recording: Recording | None
) -> Iterator[Callable[[int, int], None]]:
    script, log = setting.phases[0], log_of(recording)
    watcher = lexicon_watcher(setting.phases, plan.bar)
    turn = Turn(aligned_zeros(script.objects, np.int64), 0)
    rules = cast("list[TwoWayRule]", setting.learners)
    world = GuessingWorld(
        plan,
        outcomes,
        Recent(aligned_zeros(plan.window), aligned_zeros(plan.window + 1)),
        watcher,
        StructList.of([Phase(s.context, s.shows_payoff, s.shows_topic) for s in setting.phases]),
        StructList.of([teacher(rule, watcher.memories[0], turn) for rule in rules]),
        setting.kinds,
        turn,
        aligned_zeros(2, np.uint64),
        setting.with_scores,
        log.reshape(-1),
        *log.shape,
    )
    play = Program(changing(world, setting.timeline), "the guessing game").bind_long(play_runs)

    def last_agent(member: int) -> LastAgent:
        shape = map(spaces.Discrete, (script.objects, script.words))
        agent = rules[setting.kinds[member]](*shape, np.random.default_rng(0))
        agent.memory.block[:] = watcher.blocks[member]
        return LastAgent(agent, ())

    def advance(first: int, budget: int) -> None:
        play(first, budget)
        if recording and outcomes.finished[0]:
            recording.agents = {first + outcomes.finished.item() - 1: last_agent}

    yield advance
