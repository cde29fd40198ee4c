"""Operations on rows of numbers. Compiled code takes their forms in `vectors`."""

import math
from typing import Any

import numpy as np

from lewis_agents.runtime.marks import natively
from lewis_env.checks import Floats

LANES = 8


def padded(count: int) -> int:
    return -(-count // LANES) * LANES


def sums_width(count: int) -> int:
    return LANES if count <= LANES else padded(count) + padded(padded(count) // LANES)


@natively("vectors")
def as_row(values: Any) -> Floats:
    """Contiguous doubles, with no copy if they are that already."""
    return np.ascontiguousarray(values, np.float64)


@natively("vectors")
def count_at_most(sums: Floats, start: int, limit: float) -> int:
    """Among the `LANES` entries from `start` on."""
    return int(np.count_nonzero(sums[start : start + LANES] <= limit))


@natively("vectors")
def highest(values: Floats) -> float:
    """Of contiguous doubles."""
    return float(np.max(values))


@natively("vectors")
def normalise(weights: Any, shares: Floats, sums: Floats) -> float:
    """Fill two padded rows, and return the total weight: NaN if a weight is negative.

    The running sums of the shares are infinite from the last action on, so no draw passes it.
    In a row of more than one vector, the last sum of each vector follows them.
    """
    running = np.cumsum(weights)
    with np.errstate(all="ignore"):
        shares[: len(running)] = weights / running[-1]
        sums[: len(running)] = running / running[-1]
    sums[len(running) - 1 :] = np.inf
    if (width := len(shares)) > LANES:
        sums[width : width + width // LANES] = sums[LANES - 1 : width : LANES]
    return float(running[-1]) if np.min(weights) >= 0 else math.nan


def pick(sums: Floats, width: int, limit: float) -> int:
    """How many of `width` running sums are at most `limit`, with no branch that depends on them."""
    start, index = 0, width
    while index < len(sums):
        start += LANES * count_at_most(sums, index, limit)
        index += LANES
    return start + count_at_most(sums, start, limit)
