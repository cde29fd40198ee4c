"""What a world wrote of its agents at one moment, read as rates."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lewis_env.checks import Floats, Ints
from lewis_env.measures import exact, long_run
from lewis_env.measures.dialects import dialects
from lewis_env.measures.pair import greedy
from lewis_harness.engine.playing import by_move
from lewis_harness.engine.run_loop import Outcomes
from lewis_harness.jobs.setting import Setting


@dataclass
class Snapshot:
    """The `runs` at the top of `outcomes`, with the policies at their end or checkpoints.

    A game whose world writes something else than policies has a subclass.
    """

    setting: Setting
    outcomes: Outcomes
    runs: range
    moments: int | slice  # which checkpoints these are: those of one phase, or -1 for the end

    @property
    def count(self) -> int:
        return len(self.runs)

    @property
    def entries(self) -> Floats:
        """`[run, ..., entry]`, as the world wrote them."""
        return self.outcomes.policies[: self.count, self.moments]

    @cached_property
    def policies(self) -> list[Floats]:
        """For each move: `[run, ..., member, observation, action]`."""
        return by_move(self.setting.game.script, self.entries)

    @cached_property
    def success(self) -> Floats:
        return exact.success_rate(self.setting.game.script, self.policies)

    @property
    def success_with_errors(self) -> Floats:
        if not self.setting.game.script.has_errors:
            return self.success
        return exact.success_rate(self.setting.game.script, self.policies, errors=True)

    @cached_property
    def long_run_success(self) -> Floats:
        return long_run.success(self.setting.game.script, self.policies)

    @property
    def long_run_success_with_errors(self) -> Floats:
        if not self.setting.game.script.has_errors:
            return self.long_run_success
        return long_run.success(self.setting.game.script, self.policies, errors=True)

    def greedy_success(self, chosen: NDArray[np.bool_]) -> Floats:
        """Of the `chosen` runs."""
        policies = [greedy(policy[chosen]) for policy in self.policies]
        return exact.success_rate(self.setting.game.script, policies)

    @cached_property
    def region_sizes(self) -> list[Ints] | None:
        if np.isnan(self.success).any():  # agents without a policy
            return None
        runs = ([policy[run] for policy in self.policies] for run in range(self.count))
        script, theta = self.setting.game.script, self.setting.threshold
        return [dialects(script, each, theta).sizes for each in runs]
