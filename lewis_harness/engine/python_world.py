"""What the worlds share that play Python agents: their streams, and each agent's life."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, cast

from lewis_agents.runtime.global_generators import seed_globals
from lewis_agents.runtime.pickling import pickled_copy
from lewis_env.checks import InputError
from lewis_env.protocol import RunInfo
from lewis_harness.engine.changing import Changeable, changing
from lewis_harness.engine.following import NOT_FOLLOWED, PATIENCE
from lewis_harness.engine.metrics import OutcomesWithMetrics
from lewis_harness.engine.recording import Recording
from lewis_harness.engine.run_loop import NATURE, POLICIES, Plan, as_lists, play_runs, stream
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

    def advancing(self) -> Callable[[int, int], None]:
        """`play_runs`, but of one run at a time, which is finished only once it is confirmed."""
        scheduled = changing(cast(Changeable, self), self._setting.timeline)
        finished = self.outcomes.finished

        def advance(first: int, budget: int) -> None:
            row = finished.item()
            play_runs(scheduled, first, 1)
            if finished[0] > row:
                finished[0] = row
                self._confirm(row)
                finished[0] = row + 1

        return advance

    def _confirm(self, row: int) -> None:
        """Refuse the run that has just ended if it credits random play with its greedy actions.

        An honest agent may still explore nearly always, so copies of the agents play on to tell.
        """
        if self._log or not self._doubted():
            return
        has_convention = self.plan.criterion == POLICIES and self.outcomes.converged[row]
        if not (has_convention or self._is_nearer_the_best(row)):
            return
        try:
            copies = pickled_copy(self._all_agents())
        except Exception:  # a user's object may fail in any way, and is then let pass
            return
        self._play_on(copies)
        if doubted := self._doubted():
            raise InputError(NOT_FOLLOWED.format(doubted[0], PATIENCE))

    def _doubted(self) -> list[str]:
        """What runs are judged by, of those agents that have not yet shown that they follow it."""
        raise NotImplementedError

    def _is_nearer_the_best(self, row: int) -> bool:
        """Whether that run's last success is nearer to the best than to that of random play."""
        raise NotImplementedError

    def _all_agents(self) -> list[object]:
        raise NotImplementedError

    def _play_on(self, copies: list[object]) -> None:
        """Until none is doubted, or `PATIENCE` ends. The run's own agents stay as they ended."""
        raise NotImplementedError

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
