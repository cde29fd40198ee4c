"""The run loop's view of stacked runs.

A stack holds the runs from a multiple of its width on, and plays them all, whichever are asked for.
So a run's arithmetic is always the same, to the last bit. Each run that is asked for has the run
loop to itself, in a greenlet, and reads its games from the block that the stack played last.
"""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import cast

import numpy as np
from greenlet import getcurrent, greenlet

from lewis_agents.neural.baseline_agent import DIVERGED
from lewis_agents.neural.baselines import Baseline
from lewis_agents.neural.stacks import State
from lewis_agents.neural.torch_state import training
from lewis_agents.runtime.global_generators import kept_globals
from lewis_env.checks import Floats, InputError
from lewis_env.games.script import TYPE
from lewis_harness.engine.changing import NEVER, changing
from lewis_harness.engine.metrics import OutcomesWithMetrics
from lewis_harness.engine.recording import Recording
from lewis_harness.engine.run_loop import Plan, Recent, play_runs
from lewis_harness.engine.stack_judges import PlayingJudge, TableJudge
from lewis_harness.engine.stacked_runs import StackedRuns
from lewis_harness.jobs.setting import Setting

BLOCK_UPDATES = 32  # at most; a stack plays up to one block more than its runs need
BLOCK_ENTRIES = 1 << 20  # of policies or weights, and games, roughly


class Block:
    """Games that a stack has played ahead. After n of them it was in `states[state_after[n]]`."""

    def __init__(self, stack: "StackWorld", most: int) -> None:
        runs, judge, with_weights = stack.runs, stack.judge, stack.recording is not None
        batch = min(learner.batch_size for learner in runs.learners)
        entries = len(runs.runs) * (judge.entries + 8 * batch * len(runs.script.parts[TYPE] or [1]))
        wanted = stack.to_be_judged if most and runs.played >= stack.plan.counts_from else ()
        self.script, self.states, self.games = runs.script, [runs.states(with_weights)], []
        state_after = [0]
        with training():
            judge.follow(self.states[-1], wanted)
            for update in range(min(BLOCK_UPDATES, 1 + BLOCK_ENTRIES // entries)):
                if len(state_after) > most:
                    break
                self.games.append(runs.play(most + 1 - len(state_after)))
                self.states.append(runs.states(with_weights))
                judge.follow(self.states[-1], wanted)
                state_after += [update] * (self.games[-1].payoffs.shape[1] - 1) + [update + 1]
        self.state_after, self.length = np.array(state_after), len(state_after) - 1
        none = np.empty((len(runs.runs), 0))
        self.payoffs = np.hstack([none, *(games.payoffs for games in self.games)])
        self.successes = np.hstack([none, *(games.successes for games in self.games)])
        self.above, self.snapshot = judge.verdicts(self.states)
        diverged = [[state.diverged for state in each] for each in self.states]
        self.diverged = np.asarray(np.any(diverged, axis=1)).T  # [run, state]


class RecentArrays(Recent):
    def paid(self, start: int, stop: int) -> float:
        """A loop in Python would take a tenth of a stack's time."""
        return float(self.payoffs[start:stop].sum())


class RunWorld:
    """One run of a stack, as a `Changeable` world."""

    def __init__(self, stack: "StackWorld", outcomes: OutcomesWithMetrics) -> None:
        self.plan, self.outcomes, self._stack = stack.plan, outcomes, stack
        # Successes are read one by one, which is faster from a list.
        successes = cast(Floats, [0.0] * (self.plan.window + 1))
        self.recent: Recent = RecentArrays(np.zeros(self.plan.window), successes)
        self._payoffs = np.empty(0)  # of its block
        self._read, self._judged_until = 0, NEVER

    def begin(self, run: int) -> None:
        self._run, self._row = run, run - self._stack.runs.runs.start
        self._block = self._stack.block
        self._stack.to_be_judged.add(self._row)

    def enter(self, phase: int, games: int) -> None:
        self._stack.enter(phase, games)

    def renew(self, agent: int, stream: int, game: int) -> None:
        self._stack.renew(agent, stream)

    def play(self, game: int, count: int, slot: int, until_above: bool) -> tuple[int, int]:
        if self._read == len(self._payoffs):
            if game >= self._judged_until:
                self._stack.to_be_judged.discard(self._row)
            self._wait_for_block()
        start = self._read
        stop = min(start + count, len(self._payoffs))
        if until_above and (first := self._above.find(True, start, stop)) >= 0:
            stop = first + 1
            self._judged_until = game + stop - start + self.plan.hold
        if stop >= self._diverged_after:
            raise InputError(DIVERGED)
        self._read, played = stop, stop - start
        self.recent.payoffs[slot : slot + played] = self._payoffs[start:stop]
        if self._successes:
            self.recent.successes[slot : slot + played] = self._successes[start:stop]
        return played, self._above.count(True, start, stop)

    def snapshot(self, policies: Floats, start: int) -> None:
        block, row = self._block, self._row
        reports = [state.metrics(row) for state in self._states()]
        self.outcomes.add_metrics(
            block.script, start, zip(block.script.moves, reports, strict=True)
        )
        self.outcomes.add_chains(start, min(each.batch_size for each in self._stack.runs.learners))
        entries = block.snapshot(row, block.state_after[self._read])
        policies[start : start + len(entries)] = entries

    def finish(self) -> None:
        self._stack.to_be_judged.discard(self._row)

    def hand_out(self, recording: Recording) -> None:
        """The agents as they are now."""
        judge, states = self._stack.judge, enumerate(self._states())
        agents = [judge.last_agent(self._row, move, state) for move, state in states]
        recording.agents[self._run] = agents.__getitem__

    def _states(self) -> list[State]:
        return self._block.states[self._block.state_after[self._read]]

    def _wait_for_block(self) -> None:
        getcurrent().parent.switch()
        self._block = block = self._stack.block
        row, self._read = self._row, 0
        self._payoffs = block.payoffs[row]
        self._successes = block.successes[row].tolist()
        self._above = block.above[row, block.state_after[1:]].tobytes()
        self._diverged_after = NEVER
        if block.diverged[row].any():
            self._diverged_after = block.diverged[row, block.state_after].argmax()
        if (recording := self._stack.recording) and recording.games:
            for games in block.games:
                recording.add_batch(block.script, [value[row] for value in games.values])


class StackWorld:
    """Plays one stack at a time."""

    def __init__(
        self,
        setting: Setting,
        plan: Plan,
        outcomes: OutcomesWithMetrics,
        recording: Recording | None,
    ) -> None:
        self.setting, self.plan, self.outcomes, self.recording = setting, plan, outcomes, recording

    def advance(self, first: int, budget: int) -> None:
        """Fill the further rows whose runs are in the next stack. It ends at the first error."""
        width, done = self.setting.stack_width, self.outcomes.finished.item()
        start = (first + done) // width * width
        script, learners = self.setting.game.script, cast(list[Baseline], self.setting.learners)
        self.runs = StackedRuns(script, learners, self.plan, range(start, start + width))
        judge = PlayingJudge if self.setting.by_play else TableJudge
        self.judge: PlayingJudge | TableJudge = judge(self.setting, self.plan, self.runs)
        self.to_be_judged: set[int] = set()  # the rows of the stack whose verdicts still count
        self.block = Block(self, 0)
        self._phase, self._last_stream, self._until_event = 0, 0, NEVER
        rows = range(done, min(self.outcomes.rows, start + width - first))
        loops = {row: greenlet(partial(self._play_run, first, row)) for row in rows}
        try:
            self._drive(loops)
        finally:
            for loop in loops.values():
                loop.throw()

    def enter(self, phase: int, games: int) -> None:
        """Every run asks for each change, and the first to ask makes it for all."""
        self._until_event = games
        if phase > self._phase:
            self._phase = phase
            self.runs.enter(self.setting.timeline.games[phase].script)

    def renew(self, move: int, stream: int) -> None:
        if stream > self._last_stream:
            self._last_stream = stream
            self.runs.renew(move, stream)

    def _drive(self, loops: dict[int, greenlet]) -> None:
        """Let each run's loop go on until it needs more games, and then play those."""
        waiting, end = dict(loops), max(loops) + 1
        error = None
        while waiting and not self.plan.stop[0]:
            for row, loop in waiting.items():
                try:
                    loop.switch()
                except InputError as raised:  # the runs before it are still wanted
                    error, end = raised, row
                    break
            if self.plan.stop[0]:  # a loop may have returned without its run's end
                return
            waiting = {row: loop for row, loop in waiting.items() if row < end and not loop.dead}
            self.outcomes.finished[0] = min(waiting, default=end)
            if waiting:
                self.block = Block(self, self._until_event)
                self._until_event -= self.block.length
        if error:
            raise error

    def _play_run(self, first: int, row: int) -> None:
        outcomes = copy.copy(self.outcomes)  # the same arrays, with its own place in them
        outcomes.finished = np.array([row])
        world = RunWorld(self, outcomes)
        play_runs(changing(world, self.setting.timeline), first, 1)
        world.finish()
        if self.recording and outcomes.finished[0] > row:
            world.hand_out(self.recording)


@contextmanager
def stack_world(
    setting: Setting, plan: Plan, outcomes: OutcomesWithMetrics, recording: Recording | None
) -> Iterator[Callable[[int, int], None]]:
    with kept_globals():
        yield StackWorld(setting, plan, outcomes, recording).advance
