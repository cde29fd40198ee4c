"""Measured series, and the statistics that figures and claims take from them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lewis_env import theory
from lewis_harness.paper.design import Series
from lewis_harness.results import intervals
from lewis_harness.results.intervals import TAIL, Interval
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


def mean_games(results: Results) -> Interval:
    return intervals.mean(results.games_sample)


def ratio(first: Results, second: Results, tail: float = TAIL) -> Interval:
    """Of two capped means."""
    return intervals.product([first.games_sample, second.games_sample], [1, -1], tail)


def against_theory(results: Sequence[Results], tail: float = TAIL) -> Interval:
    """The geometric mean of capped means over the exact means of win-stay/lose-inaction."""
    exact = [theory.expected_games(each.game.script.prior) for each in results]
    samples, powers = [each.games_sample for each in results], [1 / len(results)] * len(results)
    measured = np.array(intervals.product(samples, powers, tail))
    return Interval(*(measured / np.exp(np.log(exact).mean())).tolist())


def regression(measured: Measured) -> tuple[Interval, Interval]:
    """The factor and the exponent of games = factor · N^exponent, fitted on logarithms."""
    intercept, slope = np.linalg.pinv(np.vander(np.log(measured.series.values), 2, True)).tolist()
    samples = [each.games_sample for each in measured.results]
    exponent = np.log(np.array(intervals.product(samples, slope)))
    return intervals.product(samples, intercept), Interval(*exponent.tolist())
