"""Sets an engine up to play runs of a setting."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from lewis_agents.runtime.compiler import kernel
from lewis_agents.runtime.records import Handle
from lewis_env.checks import Floats, Ints
from lewis_env.games.pair import Game
from lewis_env.games.wiring import Wiring
from lewis_env.measures.thresholds import MARGIN
from lewis_harness.engine import conduct
from lewis_harness.engine.conduct import Outcomes, Plan
from lewis_harness.engine.env_world import env_world
from lewis_harness.engine.pair_world import pair_world
from lewis_harness.engine.wiring_watcher import policy_starts
from lewis_harness.engine.wiring_world import wiring_world
from lewis_harness.jobs.setting import Setting

POLICY_ENTRIES = 1 << 19  # or when its policies fill the processor's cache


_CRITERIA = {
    "policy": conduct.POLICIES,
    "greedy": conduct.POLICIES,
    "window": conduct.WINDOW,
    "cumulative": conduct.CUMULATIVE,
}


@contextmanager
def playing(
    setting: Setting,
    runs: int,
    halt: Ints | None = None,
    checkpoints: Ints | None = None,
    lanes: int = 1,
) -> Iterator[tuple[Outcomes, Callable[[int, int], None]]]:
    """Room for the outcomes of up to `runs` runs, and `play_runs` bound to the setting's world."""
    plan = _plan(setting, halt)
    plan = plan if checkpoints is None else plan._replace(checkpoints=checkpoints)
    outcomes = _outcomes(setting.wiring, runs, len(plan.checkpoints))
    game, learners, greedy = setting.game, setting.learners, setting.options.criterion == "greedy"
    if setting.engine == "env":
        with env_world(game, learners, plan, outcomes, greedy) as world:
            yield outcomes, partial(conduct.play_runs, world)
        return
    if isinstance(game, Game) and not greedy:
        handle = Handle(pair_world(game, learners, plan, outcomes, lanes))
    else:
        record, _kept_alive = wiring_world(setting.wiring, learners, plan, outcomes, greedy)
        handle = Handle(record)
    compiled = kernel(conduct.play_runs, handle.form, "int64", "int64", release_gil=True)
    yield outcomes, partial(compiled, handle.address)


def by_seat(wiring: Wiring, flat: Floats) -> list[Floats]:
    """Views `[..., member, observation, action]` of flat policies."""
    starts = policy_starts(wiring)
    return [
        flat[..., start:end].reshape(*flat.shape[:-1], wiring.members, s.observations, s.actions)
        for s, start, end in zip(wiring.seats, starts, starts[1:], strict=False)
    ]


def _plan(setting: Setting, halt: Ints | None) -> Plan:
    options, theta = setting.options, setting.threshold
    return Plan(
        int(options.seed or 0),
        options.max_games,
        options.hold,
        conduct.NO_CRITERION if theta is None else _CRITERIA[options.criterion],
        (theta or 0.0) + MARGIN,
        options.relabel,
        np.array(options.checkpoints, np.int64),
        options.window,
        np.zeros(1, np.int64) if halt is None else halt,
    )


def _outcomes(wiring: Wiring, runs: int, checkpoints: int) -> Outcomes:
    shape = checkpoints + 1, policy_starts(wiring)[-1]
    runs = min(runs, max(1, POLICY_ENTRIES // (shape[0] * shape[1])))
    games, held, played = np.empty((3, runs), np.int64)
    converged, policies = np.empty(runs, bool), np.empty((runs, *shape))
    earned, lately = np.empty((2, runs))
    return Outcomes(games, converged, held, played, earned, lately, policies, np.zeros(1, np.int64))
