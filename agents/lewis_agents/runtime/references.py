"""Teaches Numba to read a `Handle`.

A record is passed as two words, and a field is loaded where it is used. Its arrays have no
owner, so no reference is counted in a loop.
"""

from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    models,
    register_model,
    unbox,
)

from lewis_agents.runtime.fingerprint import fingerprint
from lewis_agents.runtime.records import Form

WORD = ir.IntType(64)


class Reference(types.Type):
    """The address of a record's table, and a distance in bytes by which its arrays are moved."""

    def __init__(self, form: Form) -> None:
        self.form = form
        super().__init__(f"record_{fingerprint(repr(form))}")

    def __reduce__(self) -> tuple[Any, ...]:
        return reference_to, (self.form,)


class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, reference: Reference) -> None:
        super().__init__(manager, reference, ir.LiteralStructType([WORD, WORD]))


@cache
def reference_class(methods: str) -> Any:
    """Numba attaches methods to classes of types, so each set of methods has its own."""
    subclass = type(f"Reference_{methods}", (Reference,), {})
    register_model(subclass)(_Model)
    return subclass


@cache
def reference_to(form: Form) -> Reference:
    return reference_class(form.detail)(form)


@unbox(Reference)
def _from_address(reference: Reference, address: Any, c: Any) -> Any:
    return NativeValue(_pack(c.builder, c.pyapi.long_as_longlong(address), WORD(0)))


@infer_getattr
class _Fields(AttributeTemplate):
    key = Reference

    def generic_resolve(self, reference: Reference, name: str) -> Any:
        field = dict(reference.form.children).get(name)
        return None if field is None else _type_of(field)


@lower_getattr_generic(Reference)
def _get_field(context: Any, builder: Any, reference: Reference, value: Any, name: str) -> Any:
    address, shift = builder.extract_value(value, 0), builder.extract_value(value, 1)
    for field_name, field in reference.form.children:
        if field_name == name:
            break
        address = builder.add(address, WORD(8 * field.words))
    return _load(context, builder, field, address, shift)


@intrinsic
def like(typing_context: Any, example: Any, address: Any, shift: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _pack(builder, *arguments[1:])

    return example(example, types.int64, types.int64), generate


@intrinsic
def moved(typing_context: Any, record: Any, shift: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.insert_value(arguments[0], arguments[1], 1)

    return record(record, types.int64), generate


def _pack(builder: Any, address: Any, shift: Any) -> Any:
    empty = ir.Constant(ir.LiteralStructType([WORD, WORD]), ir.Undefined)
    return builder.insert_value(builder.insert_value(empty, address, 0), shift, 1)


def _type_of(form: Form) -> Any:
    if form.kind == "array":
        kind, _, writeable = form.detail
        return types.Array(numba.from_dtype(np.dtype(kind)), form.words - 1, "C", not writeable)
    if form.kind == "record":
        return reference_to(form)
    if form.kind == "tuple":
        members = [_type_of(child) for _, child in form.children]
        return None if None in members else types.Tuple(members)
    if form.kind == "constant":
        return numba.typeof(form.detail)
    return {"float": types.float64, "int": types.int64, "bool": types.boolean}.get(form.kind)


def _load(context: Any, builder: Any, form: Form, address: Any, shift: Any) -> Any:
    def word(index: int, kind: Any = WORD) -> Any:
        pointer = builder.inttoptr(builder.add(address, WORD(8 * index)), kind.as_pointer())
        value = builder.load(pointer)
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    numba_type = _type_of(form)
    if form.kind == "record":
        return _pack(builder, address, shift)
    if form.kind == "constant":
        return context.get_constant_generic(builder, numba_type, form.detail)
    if form.kind == "tuple":
        members = []
        for _, child in form.children:
            members.append(_load(context, builder, child, address, shift))
            address = builder.add(address, WORD(8 * child.words))
        return context.make_tuple(builder, numba_type, members)
    if form.kind == "array":
        array = context.make_array(numba_type)(context, builder)
        start = builder.add(word(0), shift) if form.detail[1] else word(0)
        shape = [word(index) for index in range(1, form.words)]
        strides = [WORD(np.dtype(form.detail[0]).itemsize)]
        for extent in reversed(shape):
            strides.insert(0, builder.mul(strides[0], extent))
        data = builder.inttoptr(start, array.data.type)
        context.populate_array(
            array, data=data, shape=shape, strides=strides[1:], itemsize=strides[-1], meminfo=None
        )
        return array._getvalue()
    if form.kind == "bool":
        return builder.trunc(word(0), ir.IntType(1))
    return word(0, ir.DoubleType() if form.kind == "float" else WORD)
