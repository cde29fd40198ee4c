"""A chunk of work: some runs of one setting, played and measured."""

import time
import traceback
from typing import NamedTuple

from lewis_env.checks import Ints
from lewis_harness.engine.pair_world import MOST_LANES
from lewis_harness.engine.playing import playing
from lewis_harness.jobs.setting import Setting
from lewis_harness.results.measures import Columns, measure

SECONDS = 0.25  # a chunk ends with the first run that finishes later than this
FIRST_BUDGET = 1 << 18  # games, from which the speed is told


class Failure(NamedTuple):
    """A run in which a learner raised."""

    run: int
    error: BaseException
    trace: str


class Chunk(NamedTuple):
    """The runs from `start` up to `stop`. `seconds` is the time spent playing them."""

    start: int
    stop: int
    columns: Columns
    seconds: float
    failure: Failure | None = None


def play_chunk(
    setting: Setting, start: int, stop: int, halt: Ints | None = None, lanes: int = MOST_LANES
) -> Chunk:
    """Play the runs from `start` toward `stop`, for a short time or until `halt[0]` is set."""
    failure, compiled = None, setting.engine == "compiled"
    with playing(setting, stop - start, halt, lanes=lanes) as (outcomes, advance):
        began, seconds, budget = time.perf_counter(), 0.0, FIRST_BUDGET if compiled else 1
        try:
            while outcomes.finished[0] < len(outcomes.games) and seconds < SECONDS:
                advance(start, budget)
                seconds = time.perf_counter() - began
                if halt is not None and halt[0]:
                    break
                if compiled:
                    played = outcomes.played[: outcomes.finished[0]].sum()
                    budget = 1 + int(played * (1.2 * SECONDS / seconds - 1))
        except Exception as error:
            if compiled and lanes > 1:  # alone, the run that raises shows itself
                return play_chunk(setting, start, stop, halt, lanes=1)
            failure = Failure(start + outcomes.finished.item(), error, traceback.format_exc())
    count = outcomes.finished.item()
    return Chunk(start, start + count, measure(setting, outcomes, count), seconds, failure)
