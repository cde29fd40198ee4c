"""What the worlds share that play Python agents: their streams, and each agent's life."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from lewis_agents.runtime.global_generators import seed_globals
from lewis_env.protocol import RunInfo
from lewis_harness.engine.metrics import OutcomesWithMetrics
from lewis_harness.engine.recording import Recording
from lewis_harness.engine.run_loop import NATURE, Plan, as_lists, stream
from lewis_harness.jobs.setting import Setting

SAMPLE_EVERY = 8  # games, of which one is held against what an agent says, if no run turns on it


class PythonWorld:
    def __init__(
        self,
        setting: Setting,
        plan: Plan,
        outcomes: OutcomesWithMetrics,
        recording: Recording | None,
    ) -> None:
        self.plan, self.recent = as_lists(plan)
        self.outcomes, self.recording, self._setting = outcomes, recording, setting
        self._log = recording if recording and recording.games else None
        self._closers: dict[int, Callable[[], object]] = {}  # by agent

    def begin(self, run: int) -> None:
        self.close()
        self._run, self._nature = int(run), stream(self.plan.seed, run, NATURE)
        seed_globals(int(self._nature.integers(2**32)))

    def close(self) -> None:
        with ExitStack() as stack:  # all are closed, even if one raises
            for close in self._closers.values():
                stack.callback(close)
            self._closers = {}

    def _dismiss(self, number: int) -> None:
        if close := self._closers.pop(number, None):
            close()

    def _welcome(self, number: int, agent: Any, labels: Callable[[], Any], game: int) -> None:
        """`labels()` gives what the game calls its actions."""
        if hasattr(agent, "close"):
            self._closers[number] = agent.close
        # A trial before the job plays no game, and must leave no log.
        if hasattr(agent, "begin_run") and not self.plan.stop[0]:
            setting, script = self._setting, self._setting.game.script
            move, member = divmod(number, script.members)
            who = script.moves[move].role, script.agent_name(move, member), labels()
            loops = any(each.script.next_type for each in setting.timeline.games)
            place = dict(setting.parameters)
            agent.begin_run(RunInfo(self.plan.seed, self._run, *who, place, game, loops))
