"""A chunk of work: some runs of one setting, played and measured."""

import time
import traceback
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from lewis_env.checks import InputError, Ints
from lewis_harness.engine.playing import playing
from lewis_harness.jobs.setting import Setting
from lewis_harness.results.kept_agents import KeptAgents, kept_agents, recording_for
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
    agents: Mapping[int, KeptAgents] = {}  # by run


def play_chunk(setting: Setting, start: int, stop: int, halt: Ints | None = None) -> Chunk:
    """Play the runs from `start` toward `stop`, for a short time or until `halt[0]` is set."""
    failure, compiled = None, setting.engine == "compiled"
    recording = recording_for(setting)
    with playing(setting, stop - start, halt, recording=recording) as (outcomes, advance):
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
            failure = Failure(start + outcomes.finished.item(), error, traceback.format_exc())
    runs = range(start, start + outcomes.finished.item())
    agents = kept_agents(setting, recording, runs)
    return Chunk(start, runs.stop, measure(setting, outcomes, runs), seconds, failure, agents)


def rehearse(settings: Iterable[Setting]) -> None:
    """Compile a user's rules and make a user's agents, so that a mistake in one costs no work."""
    seen = set()
    for setting in settings:
        compiled = setting.engine == "compiled"
        kind = (type(setting.game), *map(type if compiled else id, setting.learners))
        if kind in seen or all(profile.built_in for profile in setting.profiles):
            continue
        seen.add(kind)
        try:
            with playing(setting, 1, halt=np.ones(1, np.int64)) as (_, advance):
                advance(0, 1)
        except InputError:
            raise
        except Exception:
            continue  # it is reported with its setting and seed when its turn comes
