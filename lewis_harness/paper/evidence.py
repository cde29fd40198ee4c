"""Measured series, and the statistics that figures and claims take from them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lewis_env import theory
from lewis_harness.paper.design import Series
from lewis_harness.results.intervals import Interval, Z
from lewis_harness.results.runs import Results


class Measured(NamedTuple):
    series: Series
    results: list[Results]

    def at(self, value: Any) -> Results:
        return self.results[list(self.series.values).index(value)]

    def where(self, low: float = -math.inf, high: float = math.inf) -> list[Results]:
        return [self.at(value) for value in self.series.values if low <= value <= high]

    @property
    def summaries(self) -> list[dict[str, Any]]:
        return [results.summary() for results in self.results]


Evidence = dict[str, Measured]


def failures(results: Sequence[Results]) -> tuple[int, int]:
    """The failed runs, and all runs."""
    return sum(int((~each.converged).sum()) for each in results), sum(map(len, results))


def ratio(first: Results, second: Results) -> Interval:
    """Of two capped means."""
    return _log_linear([first, second], [1, -1])


def against_theory(results: Sequence[Results]) -> Interval:
    """The geometric mean of capped means over the exact means of win-stay/lose-inaction."""
    exact = [
        theory.expected_games(each.setting.wiring.game.prior) for each in results if each.setting
    ]
    return _log_linear(results, [1 / len(results)] * len(results), -float(np.log(exact).mean()))


def regression(measured: Measured) -> tuple[Interval, Interval]:
    """The factor and the exponent of games = factor · N^exponent, fitted on logarithms."""
    intercept, slope = np.linalg.pinv(np.vander(np.log(measured.series.values), 2, True))
    growth = _log_linear(measured.results, slope)
    return _log_linear(measured.results, intercept), Interval(*np.log(np.array(growth)).tolist())


def _log_linear(results: Sequence[Results], weights: Any, offset: float = 0) -> Interval:
    """exp(offset + Σ weight · log mean), by the delta method.

    Runs of equal index share random numbers, so they are summed before the spread is taken.
    """
    games = np.array([each.games for each in results], np.float64)
    means = games.mean(axis=1)
    influence = np.asarray(weights) @ (games / means[:, None])
    centre = offset + np.asarray(weights) @ np.log(means)
    spread = Z * influence.std(ddof=1) / math.sqrt(len(influence))
    return Interval(*np.exp([centre, centre - spread, centre + spread]).tolist())
