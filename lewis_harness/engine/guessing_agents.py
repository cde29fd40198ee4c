"""The guessing game for any agents, played by the referee."""

import reprlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces

from lewis_agents.runtime.global_generators import kept_globals
from lewis_env.checks import Floats, InputError, Ints, refusal, symbol
from lewis_env.envs.guessing_referee import GuessingReferee
from lewis_env.protocol import TWO_WAY_METHODS, read_metrics, require_methods
from lewis_harness.engine.following import PATIENCE, is_evident
from lewis_harness.engine.lexicon_judge import LexiconJudge
from lewis_harness.engine.metrics import OutcomesWithMetrics
from lewis_harness.engine.python_world import SAMPLE_EVERY, PythonWorld
from lewis_harness.engine.recording import LastAgent, Recording
from lewis_harness.engine.run_loop import (
    AGENTS,
    POLICIES,
    Plan,
    stream,
)
from lewis_harness.jobs.guessing import GuessingSetting, parts_of

GAMES_BETWEEN_LOOKS = 32
TELLING = 100  # the variance of a number of greedy choices, from which no lead is a sign of none
NO_SCORES = """\
{} has no scores(), by which runs of the guessing game are measured. Add

    def scores(self):
        return scores  # array [object, word], highest for what it prefers

or judge by recent payoffs with criterion="window" and a threshold."""


class AgentWorld(PythonWorld):
    _setting: GuessingSetting

    def __init__(
        self,
        setting: GuessingSetting,
        plan: Plan,
        outcomes: OutcomesWithMetrics,
        recording: Recording | None,
    ) -> None:
        super().__init__(setting, plan, outcomes, recording)
        self._referees = [GuessingReferee(script) for script in setting.phases]
        self._script, self._judge = setting.phases[0], LexiconJudge(setting.phases, plan.bar)
        self._kinds = kinds = setting.kinds[: self._script.members]
        self._unproven = {  # the kinds and roles that are yet to show that they follow their scores
            (kind, role)
            for role, players in enumerate(self._script.meetings.T)
            for kind in np.unique(kinds[players]).tolist()
            if not setting.profiles[kind].compiled and (role or self._script.words > 1)
        }

    def begin(self, run: int) -> None:
        super().begin(run)
        self._agents: dict[int, Any] = {}
        self._learned: set[int] = set()
        self._judged_until, self._phase = 0, -1
        if self.recording:
            self.recording.agents[run] = partial(_last_agent, self._agents)
        for member in range(self._script.members):
            self.renew(member, AGENTS + member, 0)
        self.enter(0, 0)

    def renew(self, agent: int, own_stream: int, game: int) -> None:
        setting, script = self._setting, self._script
        if agent >= script.members:  # the hearer's place holds the same agent
            return
        self._dismiss(agent)
        shape = map(spaces.Discrete, (script.objects, script.words))
        rng = stream(self.plan.seed, self._run, own_stream)
        self._agents[agent] = made = setting.learners[setting.kinds[agent]](*shape, rng)
        self._welcome(agent, made, lambda: tuple(range(script.words)), game)
        require_methods(made, *TWO_WAY_METHODS)
        if self.plan.criterion == POLICIES and not hasattr(made, "scores"):
            raise InputError(NO_SCORES.format(type(made).__name__))
        self._judge.admit(agent, made)
        self._learned.discard(agent)

    def enter(self, phase: int, games: int) -> None:
        if phase != self._phase:
            self._phase, referee = phase, self._referees[phase]
            referee.use(np.random.default_rng(self._nature.integers(2**63)))
            if phase:
                referee.last_directions = self._referees[phase - 1].last_directions

    def play(self, game: int, count: int, slot: int, until_above: bool) -> tuple[int, int]:
        judged = self.plan.criterion == POLICIES and (until_above or game < self._judged_until)
        above, recent = 0, self.recent
        self._judge.above &= judged
        for played in range(count):
            success = self._play_one(judged or (game + played) % SAMPLE_EVERY == 0)
            recent.payoffs[slot + played] = recent.successes[slot + played] = success
            if judged and self._judge.decide():
                above += 1
                if until_above:
                    self._judged_until = game + played + 1 + self.plan.hold
                    break
        return played + 1, above

    def snapshot(self, policies: Floats, start: int) -> None:
        reporting = (self._agents[each] for each in sorted(self._learned))
        move = self._script.moves[0]._replace(name="agent")
        reports = ((move, read_metrics(each)) for each in reporting if hasattr(each, "metrics"))
        self.outcomes.add_metrics(self._script, start, reports)
        own = policies[start : start + self.outcomes.entries]
        self._judge.snapshot(self._phase, *parts_of(self._script, own))

    def _doubted(self) -> list[str]:
        self._unproven = {each for each in self._unproven if not is_evident(*self._lead(*each))}
        return [
            f"{self._setting.profiles[kind].name}.scores(), in {TWO_WAY_METHODS[role]}(),"
            for kind, role in sorted(self._unproven)
        ]

    def _lead(self, kind: int, role: int) -> Floats:
        return self._judge.leads[self._kinds == kind, role].sum(axis=0)

    def _is_nearer_the_best(self, row: int) -> bool:
        script = self._setting.phases[-1]
        successes = parts_of(script, self.outcomes.policies[row, -1])[0]
        return successes.mean() > (1 / script.context + (script.best or 1)) / 2

    def _all_agents(self) -> list[object]:
        return list(self._agents.values())

    def _play_on(self, copies: list[object]) -> None:
        self._agents = dict(enumerate(copies))
        for member, agent in self._agents.items():
            self._judge.admit(member, agent)
        for game in range(PATIENCE):
            if game % GAMES_BETWEEN_LOOKS == 0 and not self._doubted():
                return
            self._play_one(audited=True)
        # One of a crowd may have played too seldom to show anything.
        self._unproven = {each for each in self._unproven if self._lead(*each)[1] > TELLING}

    def _play_one(self, audited: bool) -> float:
        referee, judge = self._referees[self._phase], self._judge
        referee.deal()
        script, members = referee.script, (referee.speaker, referee.hearer)
        speaker, hearer = self._agents[members[0]], self._agents[members[1]]
        topic, context = referee.topic, referee.context

        if audited:
            judge.look_before_speaking(members[0], topic)
        word = speaker.speak(context.copy(), topic)
        if word.__class__ is not int or not 0 <= word < script.words:
            word = symbol(f"the word of {self._called(members[0])},", word, script.words)
        referee.move(word)
        if audited:
            judge.look_before_hearing(members[1], word)
        place = self._place_of(hearer.hear(context.copy(), word), context, members[1])
        referee.move(place)
        guess = context.item(place)
        success = float(guess == topic)

        if audited:
            judge.hold_against(members[0], None, topic, word)
            judge.hold_against(members[1], context, word, guess)
        if self._log:
            self._log.add_game(script, referee.last_values, members)
        payoff = success + self.plan.payoff_offset if script.shows_payoff else None
        speaker.learn(context.copy(), word, topic, payoff)
        hearer.learn(context.copy(), word, topic if script.shows_topic else None, payoff)
        self._learned.update(members)
        judge.have_played(members)
        return success

    def _place_of(self, guess: Any, context: Ints, hearer: int) -> int:
        try:
            return context.tolist().index(guess.__index__())
        except (AttributeError, TypeError, ValueError):
            allowed = f"one of the objects in the context, {reprlib.repr(context.tolist())}"
            raise refusal(f"the guess of {self._called(hearer)},", allowed, guess) from None

    def _called(self, member: int) -> str:
        return f"{type(self._agents[member]).__name__}, as {self._script.agents[member]}"


def _last_agent(agents: dict[int, Any], member: int) -> LastAgent:
    return LastAgent(agents[member % len(agents)], ())


@contextmanager
def agent_world(
    setting: GuessingSetting, plan: Plan, outcomes: OutcomesWithMetrics, recording: Recording | None
) -> Iterator[Callable[[int, int], None]]:
    with kept_globals(), closing(AgentWorld(setting, plan, outcomes, recording)) as world:
        yield world.advancing()
