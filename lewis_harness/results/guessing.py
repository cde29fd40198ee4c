"""What a world of the guessing game wrote at one moment, read as rates."""

from collections.abc import Sequence
from functools import cached_property
from typing import cast

import numpy as np
from numpy.typing import NDArray

from lewis_env.checks import Floats, Ints
from lewis_env.games.guessing import GuessingScript
from lewis_env.measures.dialects import regions_where, sizes_of
from lewis_env.measures.lexicons import heard_by_partners, speaking
from lewis_harness.jobs.guessing import parts_of
from lewis_harness.results.snapshots import Snapshot


class GuessingSnapshot(Snapshot):
    """Every rate is that of greedy play."""

    @cached_property
    def by_meeting(self) -> Floats:
        return parts_of(cast(GuessingScript, self.setting.game.script), self.entries)[0]

    @cached_property
    def success(self) -> Floats:
        return self.by_meeting.mean(axis=-1)

    def greedy_success(self, chosen: NDArray[np.bool_]) -> Floats:
        return self.success[chosen]

    @cached_property
    def region_sizes(self) -> list[Ints] | None:
        if np.isnan(self.success).any():
            return None
        script, by_run = self.setting.game.script, self.by_meeting > self.setting.bar
        patterns = {passes.tobytes(): passes for passes in by_run}  # mostly, all pass in all runs
        sizes = {key: sizes_of(regions_where(script, passes)) for key, passes in patterns.items()}
        return [sizes[passes.tobytes()] for passes in by_run]


def crossed(script: GuessingScript, kept: Sequence[Floats]) -> Floats:
    """`[speaker's run, hearer's run]`, the mean over the meetings, from two sides' snapshots."""
    speakers, hearers = (parts_of(script, snapshots)[1] for snapshots in kept)
    heard = np.array([heard_by_partners(script, scores).ravel() for scores in hearers])
    return speaking(speakers).reshape(len(speakers), -1) @ heard.T / script.objects
