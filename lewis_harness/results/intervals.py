"""95 % intervals."""

import math
from typing import NamedTuple

import numpy as np

Z = 1.959963984540054


class Interval(NamedTuple):
    """An estimate and its bounds; None where the data give none."""

    value: float | None
    low: float | None = None
    high: float | None = None


def share(count: int, total: int) -> Interval:
    """Wilson's interval, which is sound for counts of 0 too."""
    centre = (count + Z**2 / 2) / (total + Z**2)
    spread = Z * math.sqrt(count * (total - count) / total + Z**2 / 4) / (total + Z**2)
    return Interval(
        count / total, centre - spread if count else 0.0, centre + spread if count < total else 1.0
    )


def mean(values: np.ndarray) -> Interval:
    """Student's t interval."""
    if len(values) < 2:
        return Interval(float(values[0]) if len(values) else None)
    return _around(float(values.mean()), values.var(ddof=1) / len(values), len(values) - 1)


def median(games: np.ndarray, converged: np.ndarray) -> Interval:
    """From order statistics. A value that falls among the failed runs is None: beyond the cap."""
    from scipy.special import bdtr

    count, ordered = len(games), np.sort(games[converged])

    def ranked(rank: int) -> float | None:
        return float(ordered[rank]) if 0 <= rank < len(ordered) else None

    rank = min(int((count - Z * math.sqrt(count)) / 2) + 2, count // 2)
    while rank >= 0 and bdtr(rank, count, 0.5) > 0.025:
        rank -= 1
    lower, upper = ranked((count - 1) // 2), ranked(count // 2)
    middle = None if lower is None or upper is None else (lower + upper) / 2
    return Interval(middle, ranked(rank), ranked(count - 1 - rank))


def difference(first: np.ndarray, second: np.ndarray) -> Interval:
    """Of two means. Runs of equal index share random numbers, so their covariance counts."""
    gap, common = float(first.mean() - second.mean()), min(len(first), len(second))
    if common < 2:
        return Interval(gap)
    covariance = np.cov(first[:common], second[:common])[0, 1]
    variance = first.var(ddof=1) / len(first) + second.var(ddof=1) / len(second)
    variance -= 2 * covariance * common / (len(first) * len(second))
    return _around(gap, max(variance, 0.0), common - 1)


def share_difference(first: Interval, second: Interval) -> Interval:
    """Newcombe's interval for the difference of two shares."""
    a, a_low, a_high, b, b_low, b_high = np.array([*first, *second], np.float64).tolist()
    low, high = math.hypot(a - a_low, b_high - b), math.hypot(a_high - a, b - b_low)
    return Interval(a - b, a - b - low, a - b + high)


def _around(value: float, variance: float, degrees: int) -> Interval:
    from scipy.special import stdtrit

    spread = float(stdtrit(degrees, 0.975)) * math.sqrt(variance)
    return Interval(value, value - spread, value + spread)
