"""Teaches Numba to read a `Handle`, through `numba.extending`.

A struct is passed as two words, and a field is loaded where it is used. Its arrays have no owner,
so no reference is counted in a loop.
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
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    unbox,
)

from lewis_agents.runtime.fingerprint import fingerprint
from lewis_agents.runtime.structs import Form

WORD = ir.IntType(64)
PLACE = ir.LiteralStructType([WORD, WORD])
NUMBERS = {"float": types.float64, "int": types.int64, "bool": types.boolean}
JITTED: dict[str, object] = {}  # the inlined functions by digest; the compiler fills it


class Reference(types.Type):
    """The address of a struct's words, and the bytes by which its block is shifted."""

    def __init__(self, form: Form) -> None:
        self.form = form
        super().__init__(f"struct_{fingerprint(repr(form))}")

    def __reduce__(self) -> tuple[Any, ...]:
        return reference_to, (self.form,)


class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, reference: Reference) -> None:
        super().__init__(manager, reference, PLACE)


@cache
def reference_class(methods: str | None) -> type[Reference]:
    """Numba attaches methods to classes of types, so each set of methods has its own."""
    subclass = type(f"Reference_{methods}", (Reference,), {})
    register_model(subclass)(_Model)
    return subclass


@cache
def reference_to(form: Form) -> Reference:
    return reference_class(form.detail)(form)


@unbox(Reference)
def _from_address(reference: Reference, address: ir.Value, c: Any) -> NativeValue:
    return NativeValue(_place(c.builder, c.pyapi.long_as_longlong(address), WORD(0)))


@infer_getattr
class _Fields(AttributeTemplate):
    key = Reference

    def generic_resolve(self, reference: Reference, name: str) -> types.Type | None:
        field = dict(reference.form.children).get(name)
        return None if field is None else _type_of(field)


@lower_getattr_generic(Reference)
def _get(context: Any, builder: ir.IRBuilder, kind: Reference, value: Any, name: str) -> ir.Value:
    field, address = _find(builder, kind, value, name)
    return _load(context, builder, field, address, builder.extract_value(value, 1))


@lower_setattr_generic(Reference)
def _set(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any, name: str) -> None:
    field, address = _find(builder, signature.args[0], arguments[0], name)
    if not field.settable:
        raise numba.TypingError(f"{name} cannot be set: keep what changes in the state.")
    number = context.cast(builder, arguments[1], signature.args[1], NUMBERS[field.kind])
    number = builder.zext(number, WORD) if field.kind == "bool" else number
    builder.store(number, builder.inttoptr(address, number.type.as_pointer()))


def _type_of(form: Form) -> types.Type | None:
    if form.kind in ("pointer", "array"):
        number = numba.from_dtype(np.dtype(form.detail[0]))
        if form.kind == "pointer":
            return types.CPointer(types.uint8 if number == types.boolean else number)
        return types.Array(number, form.words - 1, "C", readonly=not form.detail[2])
    if form.kind == "handle" and form.children:
        return reference_to(form.children[0][1])
    if form.kind in ("struct", "rule", "handle"):
        return reference_to(form)
    if form.kind == "function":
        return numba.typeof(JITTED[form.detail])
    if form.kind == "list":
        return types.CPointer(reference_to(form.children[0][1]))
    if form.kind == "tuple":
        members = [_type_of(child) for _, child in form.children]
        return None if None in members else types.Tuple(members)
    if form.kind == "constant":
        return numba.typeof(form.detail)
    return NUMBERS.get(form.kind)


def _find(builder: ir.IRBuilder, kind: Reference, value: Any, name: str) -> tuple[Form, ir.Value]:
    names, fields = zip(*kind.form.children, strict=True)
    index = names.index(name)
    offset = WORD(8 * sum(field.words for field in fields[:index]))
    return fields[index], builder.add(builder.extract_value(value, 0), offset)


def _place(builder: ir.IRBuilder, address: ir.Value, shift: ir.Value) -> ir.Value:
    return builder.insert_value(builder.insert_value(PLACE(ir.Undefined), address, 0), shift, 1)


def _load(context: Any, builder: ir.IRBuilder, form: Form, address: Any, shift: Any) -> ir.Value:
    def word(index: int, kind: ir.Type = WORD) -> ir.Value:
        place = builder.add(address, WORD(8 * index))
        value = builder.load(builder.inttoptr(place, kind.as_pointer()))
        if not form.settable:  # so that the load can leave a loop
            value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    numba_type = _type_of(form)
    if form.kind in ("struct", "rule"):
        return _place(builder, address, shift)
    if form.kind == "handle":
        return _place(builder, word(0), shift)
    if form.kind == "function":
        return context.get_dummy_value()
    if form.kind == "constant":
        return context.get_constant_generic(builder, numba_type, form.detail)
    if form.kind == "tuple":
        members = []
        for _, child in form.children:
            members.append(_load(context, builder, child, address, shift))
            address = builder.add(address, WORD(8 * child.words))
        return context.make_tuple(builder, numba_type, members)
    if form.kind == "bool":
        return builder.trunc(word(0), ir.IntType(1))
    if form.kind in ("int", "float", "list"):
        return word(0, context.get_value_type(numba_type))
    start = builder.add(word(0), shift) if form.detail[1] else word(0)
    if form.kind == "pointer":
        return builder.inttoptr(start, context.get_value_type(numba_type))
    exact_shape = [WORD(extent) for extent in form.detail[3] or ()]
    shape = exact_shape or [word(index) for index in range(1, form.words)]
    strides = [WORD(np.dtype(form.detail[0]).itemsize)]
    for extent in reversed(shape):
        strides.insert(0, builder.mul(strides[0], extent))
    array = context.make_array(numba_type)(context, builder)
    data = builder.inttoptr(start, array.data.type)
    context.populate_array(
        array, data=data, shape=shape, strides=strides[1:], itemsize=strides[-1], meminfo=None
    )
    return array._getvalue()
