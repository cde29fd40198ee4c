"""Rows of several parts, and the numbers that have those parts as digits, first highest."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from lewis_env.checks import Ints

Parts = tuple[int, ...]  # each part's number of values


def number_of(rows: ArrayLike, parts: Parts) -> Ints:
    """The last axis holds the parts."""
    return np.asarray(rows, np.int64) @ _strides(parts)


def rows_of(numbers: ArrayLike, parts: Parts) -> Ints:
    """With a new last axis, which holds the parts."""
    return np.asarray(numbers, np.int64)[..., None] // _strides(parts) % _sizes(parts)


def all_rows(parts: Parts) -> Ints:
    return rows_of(np.arange(math.prod(parts)), parts)


@lru_cache
def _sizes(parts: Parts) -> Ints:
    return np.array(parts, np.int64)


@lru_cache
def _strides(parts: Parts) -> Ints:
    return np.array([math.prod(parts[place + 1 :]) for place in range(len(parts))], np.int64)
