"""The numbers that agents report of themselves, followed over the checkpoints."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import field

import numpy as np

from lewis_env.checks import Floats
from lewis_env.games.script import Move, Script
from lewis_harness.engine.run_loop import Outcomes


class OutcomesWithMetrics(Outcomes):
    """Of a world in Python. `metrics["sender.loss"]` is `[run, checkpoint]`, NaN if not given.

    `chains[row]` is how many chains of a feedback loop that run played side by side, if several.
    """

    chains: dict[int, int] = field(default_factory=dict)
    metrics: dict[str, Floats] = field(default_factory=dict)

    def add_chains(self, start: int, chains: int) -> None:
        """At the snapshot that begins at entry `start`."""
        row = start // self.policies[0].size
        self.chains[row] = max(chains, self.chains.get(row, 1))

    def add_metrics(
        self, script: Script, start: int, reports: Iterable[tuple[Move, Mapping[str, float]]]
    ) -> None:
        """At the snapshot that begins at entry `start`. A population gets the mean of a role."""
        checkpoints = self.policies.shape[1] - 1
        row, checkpoint = divmod(start // self.entries, checkpoints + 1)
        if checkpoint == checkpoints:  # the run's end
            return
        values = defaultdict(list)
        for move, report in reports:
            alone = sum(other.role == move.role for other in script.moves) == 1
            for name, value in report.items():
                values[f"{move.role if alone else move.name}.{name}"].append(value)
        for name, each in values.items():
            if name not in self.metrics:
                self.metrics[name] = np.full((self.rows, checkpoints), np.nan)
            self.metrics[name][row, checkpoint] = sum(each) / len(each)
