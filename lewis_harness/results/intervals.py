"""95 % intervals. `tail` is the chance of missing on each side.

A mean is bounded as by Gaffke: weigh the runs and one imagined run, as low or as high as a run can
be, with flat Dirichlet weights, and take a quantile of the weighted mean. Unlike Student's
interval, this allows for the rare long runs that a sample lacks.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lewis_env.checks import Floats, Ints

TAIL = 0.025
ENOUGH_RUNS = 50  # fewer say too little of their tail, so only the cap limits a run
TAIL_RUNS = 15  # the longest runs, whose spread tells how heavy the tail is
WEIGHTINGS = 10_000
SMALLEST_P = 1e-6  # three moments say too little of a tail beyond this


class Interval(NamedTuple):
    """An estimate and its bounds; None where the data give none."""

    value: float | None
    low: float | None = None
    high: float | None = None

    def named(self, name: str) -> dict[str, float | None]:
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}


class Sample(NamedTuple):
    """A value for each run, and the limits that a further run is taken to lie between."""

    values: np.ndarray
    least: float
    most: float


def of_games(games: Ints, cap: int) -> Sample:
    """A further run may outlast the longest by the factor that lies between the longest few."""
    if len(games) < ENOUGH_RUNS:
        return Sample(games, 1, cap)
    longest = np.partition(games, -TAIL_RUNS)[-TAIL_RUNS:].astype(np.float64)
    return Sample(games, 1, min(cap, longest.max() * max(2, longest.max() / longest.min())))


def mean(sample: Sample, tail: float = TAIL) -> Interval:
    values, count = sample.values, len(sample.values)
    centre = float(values.mean()) if count else math.nan
    if math.isnan(centre):
        return Interval(None)
    gaps = values - centre
    squares, cubes = np.einsum("i,i", gaps, gaps), np.einsum("i,i,i", gaps, gaps, gaps)
    low = _weighted_gap(count, squares, cubes, sample.least - centre, tail)
    high = -_weighted_gap(count, squares, -cubes, centre - sample.most, tail)
    # Rounding must not put a bound beyond the limits, or on the wrong side of the mean.
    return Interval(
        centre,
        min(centre, max(float(sample.least), centre + low)),
        max(centre, min(float(sample.most), centre + high)),
    )


def student(values: Floats) -> Interval:
    """For values with no known limits, where no interval is sure to cover."""
    from scipy.special import stdtrit

    centre, count = float(values.mean()), len(values)
    if count < 2:
        return Interval(centre)
    margin = float(-stdtrit(count - 1, TAIL) * values.std(ddof=1) / math.sqrt(count))
    return Interval(centre, centre - margin, centre + margin)


def share(count: int, total: int) -> Interval:
    """Clopper and Pearson's interval, which is what `mean` gives for zeros and ones."""
    from scipy.special import betaincinv

    low = float(betaincinv(count, total - count + 1, TAIL)) if count else 0.0
    high = float(betaincinv(count + 1, total - count, 1 - TAIL)) if count < total else 1.0
    return Interval(count / total, low, high)


def median(games: np.ndarray, converged: np.ndarray) -> Interval:
    """From order statistics. A value that falls among the failed runs is None: beyond the cap."""
    from scipy.special import bdtr, ndtri

    count, ordered = len(games), np.sort(games[converged])

    def ranked(rank: int) -> float | None:
        return float(ordered[rank]) if 0 <= rank < len(ordered) else None

    rank = min(int((count + ndtri(TAIL) * math.sqrt(count)) / 2) + 2, count // 2)
    while rank >= 0 and bdtr(rank, count, 0.5) > TAIL:
        rank -= 1
    lower, upper = ranked((count - 1) // 2), ranked(count // 2)
    middle = None if lower is None or upper is None else (lower + upper) / 2
    return Interval(middle, ranked(rank), ranked(count - 1 - rank))


def difference(first: Sample, second: Sample, tail: float = TAIL) -> Interval:
    """Of two means. Runs of equal index share random numbers, so equally many are paired."""
    if len(first.values) == len(second.values):
        gaps = np.subtract(first.values, second.values, dtype=np.float64)
        return mean(Sample(gaps, first.least - second.most, first.most - second.least), tail)
    # Newcombe's way to join two intervals.
    a, a_low, a_high, b, b_low, b_high = np.array(
        [*mean(first, tail), *mean(second, tail)]
    ).tolist()
    below, above = math.hypot(a - a_low, b_high - b), math.hypot(a_high - a, b - b_low)
    return Interval(a - b, a - b - below, a - b + above)


def p_value(first: Sample, second: Sample, comparisons: int = 1) -> float:
    """Two-sided: the least level at which `difference` leaves out 0, as one of so many."""
    from scipy.optimize import brentq

    def clearance(log_level: float) -> float:
        _, low, high = np.array(difference(first, second, math.exp(log_level) / 2 / comparisons))
        return max(low, -high)

    if clearance(0) <= 0:
        return 1.0
    if clearance(math.log(SMALLEST_P)) > 0:
        return SMALLEST_P
    return math.exp(brentq(clearance, math.log(SMALLEST_P), 0))


def product(samples: Sequence[Sample], powers: Sequence[float], tail: float = TAIL) -> Interval:
    """Of Π meanᵖ, such as a ratio, for positive samples whose runs are paired."""
    values, exponents = np.array([each.values for each in samples], np.float64), np.array(powers)
    least = np.array([each.least for each in samples], np.float64)
    most = np.array([each.most for each in samples], np.float64)
    weights = _flat_weights(values.shape[1] + 1)
    seen = weights[:, 1:] @ values.T

    def bound(imagined: Floats, chance: float) -> float:
        logarithms = np.log(seen + weights[:, :1] * imagined) @ exponents
        return math.exp(np.quantile(logarithms, chance))

    return Interval(
        math.exp(np.log(values.mean(axis=1)) @ exponents),
        bound(np.where(exponents > 0, least, most), tail),
        bound(np.where(exponents > 0, most, least), 1 - tail),
    )


def _weighted_gap(
    count: int, squares: float, cubes: float, imagined: float, chance: float
) -> float:
    """A quantile of the weighted mean of `count` values that sum to 0, and the imagined one.

    The values are replaced by two with the same mean, variance and skewness. Their weighted mean
    keeps those three moments and follows a beta law, so no weights need be drawn.
    """
    from scipy.special import betaincinv

    total = count + 1
    shift = imagined / total
    variance = (squares + imagined**2) / total - shift**2
    if variance <= 0:
        return shift
    third = (cubes + imagined**3) / total - 3 * shift * variance - shift**3
    skewness = third / variance / math.sqrt(variance)
    upper = (1 - skewness / math.hypot(skewness, 2)) / 2  # the share of the higher value
    weight = betaincinv(total * upper, total * (1 - upper), chance)
    return float(shift + (weight - upper) * math.sqrt(variance / (upper * (1 - upper))))


@lru_cache(maxsize=2)
def _flat_weights(count: int) -> Floats:
    """Always the same ones, so that the same runs give the same bounds."""
    return np.random.default_rng(0).dirichlet(np.ones(count), WEIGHTINGS)
