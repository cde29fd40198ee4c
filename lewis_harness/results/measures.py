"""What is measured of each run."""

from functools import partial
from typing import Any

import numpy as np

from lewis_env.games.population import Population
from lewis_env.measures import pair as measures
from lewis_env.measures import wiring as wiring_measures
from lewis_harness.engine.conduct import Outcomes
from lewis_harness.engine.playing import by_seat
from lewis_harness.jobs.setting import Setting

Columns = dict[str, np.ndarray]


def measure(setting: Setting, outcomes: Outcomes, count: int) -> Columns:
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
