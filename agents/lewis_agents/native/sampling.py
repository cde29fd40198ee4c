"""Random numbers and draws for compiled code."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lewis_agents.native.compiler import natively
from lewis_env.checks import Floats

LANES = 8
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def mix(key: Any, index: Any) -> Any:
    """Number `index` of the SplitMix64 sequence that starts at `key`."""
    z = np.uint64(key) + np.uint64(index + 1) * _GOLDEN
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return z ^ z >> np.uint64(31)


def uniform(key: Any, index: Any) -> Any:
    """A number in [0, 1). Any index can be had directly, so unused ones cost nothing."""
    return np.int64(mix(key, index) >> np.uint64(11)) * 2.0**-53


class Stream(NamedTuple):
    """The part of `np.random.Generator` that compiled rules get."""

    key: NDArray[np.uint64]

    def random(self) -> float:
        key = self.key[0]
        self.key[0] = key + _GOLDEN
        return uniform(key, 0)


def shuffle(items: Any, rng: Any) -> None:
    """Put the items of a vector in random order."""
    for last in range(len(items) - 1, 0, -1):
        other = int(rng.random() * (last + 1))
        items[last], items[other] = items[other], items[last]


@cache
def _vector_count() -> Any:
    from llvmlite import ir
    from numba import types
    from numba.extending import intrinsic

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, start, limit = arguments
        data = context.make_array(signature.args[0])(context, builder, array).data
        vector = ir.VectorType(ir.DoubleType(), LANES)
        pointer = builder.bitcast(builder.gep(data, [start]), vector.as_pointer())
        limits = ir.Constant(vector, ir.Undefined)
        for lane in range(LANES):
            limits = builder.insert_element(limits, limit, ir.IntType(32)(lane))
        passed = builder.fcmp_ordered("<=", builder.load(pointer, align=8), limits)
        bits = builder.zext(builder.bitcast(passed, ir.IntType(LANES)), ir.IntType(64))
        return builder.ctpop(bits)

    @intrinsic
    def count(typing_context: Any, array: Any, start: Any, limit: Any) -> Any:
        return types.int64(array, types.int64, types.float64), generate

    return count


@natively(_vector_count)
def _count_at_most(sums: Floats, start: int, limit: float) -> int:
    return int(np.count_nonzero(sums[start : start + LANES] <= limit))


def pick(sums: Floats, limit: float) -> int:
    """How many running `sums` are at most `limit`, found with no branch that depends on them.

    `sums` is padded with infinity to a multiple of `LANES`.
    """
    start, span = 0, len(sums)
    if span == LANES:
        return _count_at_most(sums, 0, limit)
    while span > 4 * LANES:
        half = span // (2 * LANES) * LANES
        start += half * (sums[start + half - 1] <= limit)
        span -= half
    found, end = start, start + span
    while start < end:
        found += _count_at_most(sums, start, limit)
        start += LANES
    return found
