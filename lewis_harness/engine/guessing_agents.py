"""The guessing game for any agents, played by the referee."""

import reprlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces

from lewis_agents.runtime.global_generators import kept_globals, seed_globals
from lewis_env.checks import Floats, InputError, Ints, refusal, symbol
from lewis_env.envs.guessing_referee import GuessingReferee
from lewis_env.protocol import TWO_WAY_METHODS, RunInfo, read_metrics, require_methods
from lewis_harness.engine.changing import changing
from lewis_harness.engine.lexicon_judge import LexiconJudge
from lewis_harness.engine.metrics import OutcomesWithMetrics
from lewis_harness.engine.recording import LastAgent, Recording
from lewis_harness.engine.run_loop import (
    AGENTS,
    NATURE,
    POLICIES,
    Plan,
    as_lists,
    play_runs,
    stream,
)
from lewis_harness.jobs.guessing import GuessingSetting, parts_of

SAMPLE_EVERY = 8  # games, of which one is held against scores that do not decide the run
NO_SCORES = """\
{} has no scores(), by which runs of the guessing game are measured. Add

    def scores(self):
        return scores  # array [object, word], highest for what it prefers

or judge by recent payoffs with criterion="window" and a threshold."""


class AgentWorld:
    def __init__(
        self,
        setting: GuessingSetting,
        plan: Plan,
        outcomes: OutcomesWithMetrics,
        recording: Recording | None,
    ) -> None:
        self.plan, self.recent = as_lists(plan)
        self.outcomes = outcomes
        self._setting, self._recording = setting, recording
        self._log = recording if recording and recording.games else None
        self._referees = [GuessingReferee(script) for script in setting.phases]
        self._names = setting.phases[0].agents
        self._judge = LexiconJudge(setting.phases, plan.bar)
        self._closers: dict[int, Callable[[], object]] = {}

    def begin(self, run: int) -> None:
        self.close()
        self._run, self._nature = int(run), stream(self.plan.seed, run, NATURE)
        self._agents: dict[int, Any] = {}
        self._scored: set[int] = set()  # the members that have scores()
        self._learned: set[int] = set()
        self._judged_until, self._above, self._phase = 0, False, -1
        self._is_up_to_date = self._shares_a_model = False
        if self._recording:
            self._recording.agents[run] = partial(_last_agent, self._agents)
        seed_globals(int(self._nature.integers(2**32)))
        for member in range(len(self._names)):
            self.renew(member, AGENTS + member, 0)
        self.enter(0, 0)

    def renew(self, agent: int, own_stream: int, game: int) -> None:
        if agent >= len(self._names):  # the hearer's place holds the same agent
            return
        if close := self._closers.pop(agent, None):
            close()
        setting, plan, script = self._setting, self.plan, self._setting.phases[0]
        shape = map(spaces.Discrete, (script.objects, script.words))
        made: Any = setting.learners[setting.kinds[agent]](
            *shape, stream(plan.seed, self._run, own_stream)
        )
        if hasattr(made, "close"):
            self._closers[agent] = made.close
        require_methods(made, *TWO_WAY_METHODS)
        # A trial before the job plays no game, and must leave no log.
        if hasattr(made, "begin_run") and not plan.stop[0]:
            words, place = tuple(range(script.words)), dict(setting.parameters)
            name = self._names[agent]
            made.begin_run(RunInfo(plan.seed, self._run, "agent", name, words, place, game))
        self._agents[agent] = made
        self._judge.admit(agent)
        self._learned.discard(agent)
        self._scored.discard(agent)
        if hasattr(made, "scores"):
            require_methods(made, "scores")
            self._scored.add(agent)
            self._judge.read(agent, made)
        elif plan.criterion == POLICIES:
            raise InputError(NO_SCORES.format(type(made).__name__))
        self._above = False

    def enter(self, phase: int, games: int) -> None:
        if phase != self._phase:
            self._phase, referee = phase, self._referees[phase]
            referee.use(np.random.default_rng(self._nature.integers(2**63)))
            if phase:
                referee.last_directions = self._referees[phase - 1].last_directions

    def play(self, game: int, count: int, slot: int, until_above: bool) -> tuple[int, int]:
        judged = self.plan.criterion == POLICIES and (until_above or game < self._judged_until)
        above, recent = 0, self.recent
        self._above &= judged
        if judged and game and not self._is_up_to_date:
            self._read_all()
        self._is_up_to_date = judged
        for played in range(count):
            success = self._play_one(game + played, judged)
            recent.payoffs[slot + played] = recent.successes[slot + played] = success
            if judged and self._decide():
                above += 1
                if until_above:
                    self._judged_until = game + played + 1 + self.plan.hold
                    break
        return played + 1, above

    def snapshot(self, policies: Floats, start: int) -> None:
        script, agents = self._setting.phases[0], self._agents
        reporting = (agents[each] for each in sorted(self._learned))
        move = script.moves[0]._replace(name="agent")
        reports = ((move, read_metrics(each)) for each in reporting if hasattr(each, "metrics"))
        self.outcomes.add_metrics(script, start, reports)
        success, scores = parts_of(script, policies[start : start + self.outcomes.entries])
        scores[:] = np.nan
        for member in sorted(self._scored):
            self._judge.read(member, agents[member])
            if self._setting.with_scores:
                scores[member] = self._judge.last_read
        known = np.isin(np.arange(script.members), list(self._scored))[script.meetings].all(axis=1)
        success[:] = np.where(known, self._judge.successes(self._phase), np.nan)

    def close(self) -> None:
        with ExitStack() as stack:  # all are closed, even if one raises
            for close in self._closers.values():
                stack.callback(close)
            self._closers = {}

    def _read_all(self) -> None:
        for member, agent in self._agents.items():
            self._judge.read(member, agent)

    def _decide(self) -> bool:
        """Agents may share a model, so all are read before a convention is believed."""
        if self._shares_a_model or (not self._above and self._judge.passed()):
            self._read_all()
        self._above = self._judge.passed()
        return self._above

    def _play_one(self, game: int, judged: bool) -> float:
        referee = self._referees[self._phase]
        referee.deal()
        script, members = referee.script, (referee.speaker, referee.hearer)
        speaker, hearer = self._agents[members[0]], self._agents[members[1]]
        topic, context = referee.topic, referee.context
        audited = judged or game % SAMPLE_EVERY == 0
        # Only a pair that is judged was read after its last game, with nobody playing since.
        if audited and (not judged or script.members > 2):
            for member in self._scored.intersection(members):
                if self._judge.read(member, self._agents[member]) and judged:
                    self._shares_a_model = True

        word = speaker.speak(context.copy(), topic)
        if word.__class__ is not int or not 0 <= word < script.words:
            word = symbol(f"the word of {self._called(members[0])},", word, script.words)
        referee.move(word)
        guess = hearer.hear(context.copy(), word)
        place = self._place_of(guess, context, members[1])
        referee.move(place)
        guess = context.item(place)
        success = float(guess == topic)

        if audited:
            self._judge.hold_against(members[0], speaker, None, topic, word, self._above)
            self._judge.hold_against(members[1], hearer, context, word, guess, self._above)
        if self._log:
            self._log.add_game(script, referee.last_values, members)
        payoff = success + self.plan.payoff_offset if script.shows_payoff else None
        speaker.learn(context.copy(), word, topic, payoff)
        hearer.learn(context.copy(), word, topic if script.shows_topic else None, payoff)
        self._learned.update(members)
        if judged:
            self._judge.read(members[0], speaker)
            self._judge.read(members[1], hearer)
        return success

    def _place_of(self, guess: Any, context: Ints, hearer: int) -> int:
        try:
            return context.tolist().index(guess.__index__())
        except (AttributeError, TypeError, ValueError):
            allowed = f"one of the objects in the context, {reprlib.repr(context.tolist())}"
            raise refusal(f"the guess of {self._called(hearer)},", allowed, guess) from None

    def _called(self, member: int) -> str:
        return f"{type(self._agents[member]).__name__}, as {self._names[member]}"


def _last_agent(agents: dict[int, Any], member: int) -> LastAgent:
    return LastAgent(agents[member % len(agents)], ())


@contextmanager
def agent_world(
    setting: GuessingSetting, plan: Plan, outcomes: OutcomesWithMetrics, recording: Recording | None
) -> Iterator[Callable[[int, int], None]]:
    with kept_globals(), closing(AgentWorld(setting, plan, outcomes, recording)) as world:
        yield partial(play_runs, changing(world, setting.timeline))
