"""A piece of work: some runs of one setting, played and measured."""

import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lewis_agents.native.compiler import kernel
from lewis_agents.native.records import Handle
from lewis_env import measures, wiring_measures
from lewis_env.checks import Floats, Ints
from lewis_env.game import Game
from lewis_env.population import Population
from lewis_env.wiring import Wiring
from lewis_harness.engine import conduct
from lewis_harness.engine.conduct import Outcomes, Plan
from lewis_harness.engine.env_world import env_world
from lewis_harness.engine.pair_world import MOST_LANES, pair_world
from lewis_harness.engine.wiring_watcher import policy_starts
from lewis_harness.engine.wiring_world import wiring_world
from lewis_harness.setting import Setting

SECONDS = 0.25  # a piece ends with the first run that finishes later than this
POLICY_ENTRIES = 1 << 19  # or when its policies fill the processor's cache
FIRST_BUDGET = 1 << 18  # games, from which the speed is told
Columns = dict[str, np.ndarray]
_CRITERIA = {
    "policy": conduct.POLICIES,
    "greedy": conduct.POLICIES,
    "window": conduct.WINDOW,
    "cumulative": conduct.CUMULATIVE,
}


class Failure(NamedTuple):
    """A run in which a learner raised."""

    run: int
    error: BaseException
    trace: str


class Piece(NamedTuple):
    """The runs from `start` up to `stop`. `seconds` is the time spent playing them."""

    start: int
    stop: int
    columns: Columns
    seconds: float
    failure: Failure | None = None


def play_piece(
    setting: Setting, start: int, stop: int, halt: Ints | None = None, lanes: int = MOST_LANES
) -> Piece:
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
                return play_piece(setting, start, stop, halt, lanes=1)
            failure = Failure(start + outcomes.finished.item(), error, traceback.format_exc())
    count = outcomes.finished.item()
    return Piece(start, start + count, _measure(setting, outcomes, count), seconds, failure)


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
        (theta or 0.0) + measures.MARGIN,
        options.relabel,
        np.array(options.checkpoints, np.int64),
        options.window if options.criterion == "window" else 1,
        np.zeros(1, np.int64) if halt is None else halt,
    )


def _outcomes(wiring: Wiring, runs: int, checkpoints: int) -> Outcomes:
    shape = checkpoints + 1, policy_starts(wiring)[-1]
    runs = min(runs, max(1, POLICY_ENTRIES // (shape[0] * shape[1])))
    games, held, played = np.empty((3, runs), np.int64)
    converged, policies = np.empty(runs, bool), np.empty((runs, *shape))
    return Outcomes(games, converged, held, played, policies, np.zeros(1, np.int64))


def _measure(setting: Setting, outcomes: Outcomes, count: int) -> Columns:
    if not count:
        return {}
    wiring, game, hold = setting.wiring, setting.wiring.game, setting.options.hold
    rate = partial(wiring_measures.success_rate, wiring)
    converged, last = outcomes.converged[:count], by_seat(wiring, outcomes.policies[:count, -1])
    success = rate(last)
    with_errors = rate(last, errors=True) if game.has_errors else success
    held, greedy = np.full((2, count), np.nan)
    if hold:
        held[converged] = outcomes.held[:count][converged] / hold
    if (failed := ~converged & ~np.isnan(success)).any():
        greedy[failed] = rate([measures.greedy(policies[failed]) for policies in last])
    columns: dict[str, Any] = {
        "games": outcomes.games[:count],
        "converged": converged,
        "held": held,
        "played": outcomes.played[:count],
        "success": success,
        "success_with_errors": with_errors,
        "greedy_success": greedy,
    }
    if not game.standard_payoffs:
        for role, payoffs in [("sender", game.sender_payoffs), ("receiver", game.receiver_payoffs)]:
            columns[f"{role}_payoff"] = wiring_measures.expected_value(wiring, last, payoffs, True)
    elif isinstance(wiring, Population) and not np.isnan(success).any():
        runs = ([policies[run] for policies in last] for run in range(count))
        sizes = [wiring_measures.dialects(wiring, policies).sizes for policies in runs]
        columns["regions"] = np.array([len(each) for each in sizes], np.float64)
        columns["largest_region"] = np.array([each.max(initial=0) for each in sizes], np.float64)
    if setting.options.checkpoints:
        path = by_seat(wiring, outcomes.policies[:count, :-1])
        columns["curve_success"] = rate(path)
        columns["curve_success_with_errors"] = rate(path, errors=True)
        columns["curve_information"] = wiring_measures.mutual_information(wiring, path)
    return columns
