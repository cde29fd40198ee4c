"""Pieces of mathematics that several rules share. Users' rules can call them too."""

import math
import sys

from lewis_env.checks import Floats, InputError

TINY = sys.float_info.min


def flush(value: float) -> float:
    """Underflow, defined: a magnitude below the smallest normal double is zero."""
    return 0.0 if abs(value) < TINY else value


def occurrences(values: Floats, value: float) -> int:
    found = 0
    for index in range(len(values)):
        found += values[index] == value
    return found


def highest(values: Floats) -> float:
    """In fours, since each comparison waits for the one before."""
    best = values[-1]
    for index in range(3, len(values), 4):
        first = max(values[index - 3], values[index - 2])
        best = max(best, max(first, max(values[index - 1], values[index])))
    for index in range(len(values) & ~3, len(values) - 1):
        best = max(best, values[index])
    return best


def _best_of(values: Floats, out: Floats) -> float:
    if len(values) != len(out):
        raise InputError("a row of values must be as long as out")
    return highest(values)


def epsilon_greedy(values: Floats, epsilon: float, out: Floats) -> Floats:
    """Weights for a uniform draw with chance ε, and else a draw among the highest values."""
    best = _best_of(values, out)
    explore = 0.0 if epsilon == 0 else epsilon * occurrences(values, best) / len(values)
    for action in range(len(values)):
        other = 0.0 if values[action] < best else math.nan  # a NaN is passed on, to be refused
        out[action] = explore + (1 - epsilon if values[action] == best else other)
    return out


def boltzmann(values: Floats, temperature: float, out: Floats) -> Floats:
    """Weights exp(value / τ), Eq. 4, taken relative to the highest so that none overflows."""
    best = _best_of(values, out)
    last, weight = best, 1.0
    for action in range(len(values)):
        value = values[action]
        if value != last and value != best:  # equal values are common, and exp is slow
            exponent = (value - best) / temperature
            last, weight = value, 0.0 if exponent <= -708 else math.exp(exponent)
        out[action] = 1.0 if value == best else weight
    return out
