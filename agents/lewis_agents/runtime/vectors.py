"""Vector instructions for the row operations that LLVM leaves scalar.

Each is the machine form of the function of the same name in `lanes`, and gives the same bits on
any processor: where vectors are narrower than eight, LLVM splits them.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from lewis_agents.runtime.lanes import LANES

WORD, INDEX, DOUBLE = ir.IntType(64), ir.IntType(32), ir.DoubleType()
VECTOR = ir.VectorType(DOUBLE, LANES)


class _Row:
    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        array = context.make_array(kind)(context, builder, value)
        self.builder, self.data = builder, array.data
        self.length = builder.extract_value(array.shape, 0)

    def at(self, start: Any) -> Any:
        return self.builder.bitcast(self.builder.gep(self.data, [start]), VECTOR.as_pointer())

    def before(self, end: Any, start: Any) -> Any:
        """Which lanes from `start` on lie before `end`."""
        left = _splat(self.builder, self.builder.sub(end, start))
        return self.builder.icmp_signed("<", left.type(list(range(LANES))), left)

    def load(self, start: Any, fill: float) -> Any:
        """Reads nothing beyond the row's end."""
        name, inside = f"llvm.masked.load.v{LANES}f64.p0", self.before(self.length, start)
        return _call(self.builder, name, self.at(start), INDEX(8), inside, VECTOR([fill] * LANES))

    @contextmanager
    def chunks(self, first: int = 0) -> Iterator[Any]:
        loop = cgutils.for_range_slice(self.builder, WORD(first), self.length, WORD(LANES))
        with loop as (start, _):
            yield start


def _call(builder: Any, name: str, *arguments: Any) -> Any:
    kind = ir.FunctionType(VECTOR, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _splat(builder: Any, scalar: Any) -> Any:
    single = builder.insert_element(ir.VectorType(scalar.type, LANES)(None), scalar, INDEX(0))
    return _shuffle(builder, single, [0] * LANES)


def _shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector.type(None), ir.VectorType(INDEX, LANES)(lanes))


def _bits(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(mask, ir.IntType(LANES)), WORD)


def _larger(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


def _is_row(kind: Any) -> bool:
    return isinstance(kind, types.Array) and (kind.ndim, kind.layout, kind.dtype) == (
        1,
        "C",
        types.float64,
    )


def as_row(values: Any) -> Any:
    raise TypeError("only compiled code calls this")


@overload(as_row, strict=False, jit_options={"forceinline": True})
def _as_row(values: Any) -> Any:
    if _is_row(values):
        return lambda values: values
    return lambda values: np.ascontiguousarray(np.asarray(values, np.float64))


@intrinsic
def count_at_most(typing_context: Any, sums: Any, start: Any, limit: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chunk = builder.load(_Row(context, builder, sums, arguments[0]).at(arguments[1]), align=8)
        passed = builder.fcmp_ordered("<=", chunk, _splat(builder, arguments[2]))
        return builder.ctpop(_bits(builder, passed))

    return types.int64(sums, types.int64, types.float64), generate


@intrinsic
def highest(typing_context: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        row = _Row(context, builder, values, arguments[0])
        best = cgutils.alloca_once_value(builder, row.load(WORD(0), -math.inf))
        with row.chunks(LANES) as start:
            builder.store(_larger(builder, row.load(start, -math.inf), builder.load(best)), best)
        found = builder.load(best)
        for distance in (4, 2, 1):
            swapped = _shuffle(builder, found, [lane ^ distance for lane in range(LANES)])
            found = _larger(builder, swapped, found)
        return builder.extract_element(found, INDEX(0))

    return (types.float64(values), generate) if _is_row(values) else None


@intrinsic
def normalise(typing_context: Any, weights: Any, shares: Any, sums: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rows = zip(signature.args, arguments, strict=True)
        given, share_row, sum_row = (_Row(context, builder, *row) for row in rows)
        running = cgutils.alloca_once_value(builder, VECTOR(None))
        negative = cgutils.alloca_once_value(builder, WORD(0))

        def add_up(start: Any) -> tuple[Any, Any]:
            chunk = partial = given.load(start, 0.0)
            below = _bits(builder, builder.fcmp_ordered("<", chunk, VECTOR(None)))
            builder.store(builder.or_(builder.load(negative), below), negative)
            for distance in (1, 2, 4):
                # Shifting zeros in compiles to an instruction that stalls on AMD processors.
                turned = _shuffle(
                    builder, partial, [(lane - distance) % LANES for lane in range(LANES)]
                )
                wanted = VECTOR([float(lane >= distance) for lane in range(LANES)])
                partial = _call(builder, f"llvm.fmuladd.v{LANES}f64", turned, wanted, partial)
            before, own = builder.load(running), _shuffle(builder, partial, [LANES - 1] * LANES)
            first = isinstance(start, ir.Constant)
            builder.store(own if first else builder.fadd(before, own), running)
            return chunk, partial if first else builder.fadd(partial, before)

        head = add_up(WORD(0))
        with given.chunks(LANES) as start:
            builder.store(add_up(start)[1], sum_row.at(start), align=8)
        totals, ones = builder.load(running), VECTOR([1.0] * LANES)
        scale, last = builder.fdiv(ones, totals), builder.sub(given.length, WORD(1))

        def store(start: Any, chunk: Any, partial: Any) -> Any:
            alone = builder.fcmp_ordered("==", chunk, totals)  # then its share is exactly 1
            scaled, ends = builder.fmul(chunk, scale), builder.fmul(partial, scale)
            ends = builder.select(given.before(last, start), ends, VECTOR([math.inf] * LANES))
            builder.store(builder.select(alone, ones, scaled), share_row.at(start), align=8)
            builder.store(ends, sum_row.at(start), align=8)
            return builder.extract_element(ends, INDEX(LANES - 1))

        first_end = store(WORD(0), *head)
        with given.chunks(LANES) as start:
            end = store(start, given.load(start, 0.0), builder.load(sum_row.at(start), align=8))
            vector_ends = builder.gep(sum_row.data, [share_row.length])
            builder.store(first_end, vector_ends)
            builder.store(end, builder.gep(vector_ends, [builder.udiv(start, WORD(LANES))]))
        total = builder.extract_element(totals, INDEX(0))
        sound = builder.icmp_unsigned("==", builder.load(negative), WORD(0))
        return builder.select(sound, total, DOUBLE(math.nan))

    return (types.float64(weights, shares, sums), generate) if _is_row(weights) else None
