"""The compiled forms of `portable.call`, and of `min`, `max` and `int` in our own code."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


@intrinsic
def call(typing_context: Any, function: types.Type, *arguments: types.Type) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        given = [builder.extract_value(values[1], index) for index in range(len(arguments))]
        if direct:
            return context.get_function(function, direct)(builder, given)
        kind = ir.FunctionType(ir.IntType(64), [each.type for each in given])
        return builder.call(builder.inttoptr(values[0], kind.as_pointer()), given)

    kinds = tuple(map(types.unliteral, arguments))
    direct = None
    if isinstance(function, types.Callable):
        direct = typing_context.resolve_function_type(function, kinds, {})
    return types.int64(function, types.StarArgTuple.from_types(kinds)), generate


@intrinsic
def prefetch(typing_context: Any, array: types.Type, index: types.Type) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        address = builder.bitcast(builder.gep(values[0], [values[1]]), pointer)
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(function, [address, number(0), number(3), number(1)])  # data to read and keep
        return context.get_dummy_value()

    return types.none(array, types.int64), generate


def _extreme(comparison: str) -> Any:
    """Of two numbers. Numba's own compiles a function for each kind of number and of caller."""

    @intrinsic
    def extreme(typing_context: Any, first: types.Type, second: types.Type) -> Any:
        def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
            compare = builder.fcmp_ordered if kind == types.float64 else builder.icmp_signed
            return builder.select(compare(comparison, values[1], values[0]), values[1], values[0])

        kind = types.float64 if types.float64 in (first, second) else types.int64
        return kind(kind, kind), generate

    return extreme


BUILT_INS = {"min": _extreme("<"), "max": _extreme(">"), "int": types.int64}
