"""Lays out objects in memory, so that compiled code finds all of one by a single address.

Numba counts references to every array that a function holds, and passes each field of a tuple as
an argument of its own. A struct costs neither, and the same code runs on it in plain Python.
"""

import dataclasses
import struct
from collections.abc import Callable, Sequence
from functools import cache
from types import FunctionType
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar, cast, dataclass_transform

import numpy as np
from numpy.typing import DTypeLike

from lewis_agents.runtime.equations import Equations
from lewis_agents.runtime.fingerprint import OWN_PACKAGES, Walk, fingerprint, package_of
from lewis_agents.runtime.portable import compiles

CACHE_LINE = 64
T = TypeVar("T")


@dataclass_transform()
class Struct:
    """A dataclass whose public methods can be compiled.

    Compiled code sees its arrays as bare pointers, with one index and no length. It may set
    numbers, but Python does not see that, so results go into arrays.

    Arrays that lie in a field named `block` move with it: see `StructList.put_copies`.
    """

    shape: ClassVar[tuple[str, ...]] = ()  # the fields that are constants in an exact form

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(eq=False)(cls)


class Form(NamedTuple):
    """The type of a value: all that compiled code depends on. `words` is its size in memory."""

    kind: str
    words: int
    detail: Any = None
    children: tuple[tuple[str, "Form"], ...] = ()
    settable: bool = False


_NUMBERS = {
    (kind, settable): Form(kind, 1, settable=settable)
    for kind in ("bool", "int", "float")
    for settable in (False, True)
}


class Methods(NamedTuple):
    functions: dict[str, FunctionType]
    checked: bool  # whether they are a user's, or reached from a user's


METHODS: dict[str, Methods] = {}  # by the digest in a struct's `detail`
FUNCTIONS: dict[str, Any] = {}


class Known(NamedTuple):
    """A flag that is compiled in, so that code which it turns off costs nothing."""

    value: bool

    def __bool__(self) -> bool:
        return self.value


class Inlinable(NamedTuple):
    """A function's address for `portable.call`. In an exact form it is the function itself."""

    address: Callable[..., int]
    function: Callable[..., int]


class Handle:
    """The numbers, addresses and shapes in a struct, which it keeps alive.

    Arrays in a tuple, a `NamedTuple` or a rule are whole arrays to compiled code.

    The `exact` form describes the same memory with its sizes and functions as constants. Code for
    it is faster, but serves only those sizes and rules.
    """

    def __init__(self, value: object, exact: bool = False) -> None:
        self._kept, self._exact = [value], exact
        self._words: list[int] = []
        self._block = range(0)
        self.form = self._add(value)
        self._memory = aligned_zeros(len(self._words), np.int64)
        self._memory[:] = self._words
        self.address = address_of(self._memory)

    def _add(self, value: object, in_struct: bool = False, writeable: bool = True) -> Form:
        words = self._words
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, int) and -(2**63) <= value < 2**63:
            words.append(value)
            return _NUMBERS["bool" if isinstance(value, bool) else "int", in_struct]
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            return self._array(value, in_struct, writeable)
        if isinstance(value, float):
            words += struct.unpack("q", struct.pack("d", value))
            return _NUMBERS["float", in_struct]
        if isinstance(value, Struct):
            if (block := getattr(value, "block", None)) is not None:
                self._block = range(start := address_of(block), start + block.nbytes)
            fields = [(name, self._field(value, name)) for name in vars(value)]
            return _group("struct", _own_methods(cast(type, type(value))), fields)
        if isinstance(value, StructList):
            words.append(address_of(value.places))
            return Form("list", 1, None, (("", value.form),))
        if isinstance(value, Handle):  # of a form that only the function behind an address knows
            words.append(value.address)
            if self._exact:
                return Form("handle", 1, None, (("", Handle(value._kept[0], exact=True).form),))
            return Form("handle", 1)
        if isinstance(value, Inlinable):
            form = self._add(value.address)
            if not self._exact:
                return form
            FUNCTIONS[digest := _digest(value.function)] = value.function
            return Form("function", 1, digest)
        if value is None or isinstance(value, str | Known):
            return Form("constant", 0, value.value if isinstance(value, Known) else value)
        if isinstance(value, Equations):
            return self._rule(value)
        if isinstance(value, tuple):
            forms = [self._add(item, writeable=writeable) for item in value]
            if names := getattr(value, "_fields", None):
                return _group("struct", _own_methods(tuple), list(zip(names, forms, strict=True)))
            return _group("tuple", None, [("", form) for form in forms])
        return Form("unsupported", 0)

    def _field(self, owner: Struct, name: str) -> Form:
        form = self._add(value := getattr(owner, name), in_struct=True)
        return Form("constant", 1, value) if self._exact and name in owner.shape else form

    def _array(self, array: np.ndarray, in_struct: bool, writeable: bool) -> Form:
        if not array.flags.c_contiguous:
            self._kept.append(array := array.copy())
        address = address_of(array)
        moves = address in self._block
        if in_struct:
            self._words.append(address)
            return Form("pointer", 1, (array.dtype.char, moves))
        self._words += (address, *array.shape)
        detail = (
            array.dtype.char,
            moves,
            writeable and array.flags.writeable,
            array.shape if self._exact else None,
        )
        return Form("array", 1 + array.ndim, detail)

    def _rule(self, rule: Equations) -> Form:
        own = package_of(type(rule)) in OWN_PACKAGES  # a user's class may have been edited
        digest, names = (_remembered if own else reachable)(cast(type, type(rule)))
        values = {name: getattr(rule, name) for name in names if hasattr(rule, name)}
        self._kept.append(values)
        # All runs share a rule, so none may write to it.
        fields = [(name, self._add(each, writeable=False)) for name, each in values.items()]
        return _group("rule", digest, fields)


class StructList(Generic[T]):
    """Structs of one form, which compiled code can index."""

    def __init__(self, example: T, count: int) -> None:
        self.form = Handle(example if compiles() else None).form
        self.places = np.zeros((count, 2), np.int64)  # a handle's address, and its block's shift
        self._items: dict[int, tuple[T, Handle]] = {}

    @staticmethod
    def of(items: Sequence[T]) -> "StructList[T]":
        found = StructList(items[0], len(items))
        for index, item in enumerate(items):
            found[index] = item
        return found

    def __getitem__(self, index: int) -> T:
        return self._items[index][0]

    def __setitem__(self, index: int, item: T) -> None:
        handle = Handle(item if compiles() else None)
        assert handle.form == self.form
        self._items[index], self.places[index] = (item, handle), (handle.address, 0)

    def put_copies(self, start: int, item: T, block: np.ndarray, copies: np.ndarray) -> None:
        """From `start` on, `item` with each row of `copies` in place of its `block`.

        Only compiled code sees the copies, which spares a large population its Python objects.
        """
        self[start] = item
        places = self.places[start : start + len(copies)]
        places[:, 0] = places[0, 0]
        places[:, 1] = address_of(copies) - address_of(block)
        places[:, 1] += copies.strides[0] * np.arange(len(copies))


def address_of(array: np.ndarray) -> int:
    return array.ctypes.data


def aligned_zeros(count: int, kind: DTypeLike = np.float64) -> np.ndarray:
    """On cache lines of their own, which no other thread writes to."""
    size = count * np.dtype(kind).itemsize
    spare = np.zeros(size + 2 * CACHE_LINE, np.uint8)
    start = -address_of(spare) % CACHE_LINE
    return spare[start : start + size].view(kind)


def _group(kind: str, detail: str | None, fields: list[tuple[str, Form]]) -> Form:
    return Form(kind, sum(form.words for _, form in fields), detail, tuple(fields))


def reachable(cls: type[Equations]) -> tuple[str, list[str]]:
    """The digest of the methods that a rule's hooks reach, and the other names in their code."""
    methods: dict[str, FunctionType] = {}
    walk = Walk(cls.built_in)
    waiting = list(cls.hooks)
    while waiting:
        name = waiting.pop()
        methods[name] = getattr(cls, name)
        walk.visit((name, methods[name]), package_of(methods[name]))
        names = (name for name in walk.names if not name.startswith("__"))
        found = (name for name in names if isinstance(getattr(cls, name, None), FunctionType))
        waiting = sorted({*waiting, *found} - set(methods))
    METHODS[walk.digest] = Methods(methods, not cls.built_in)
    return walk.digest, sorted(n for n in walk.names - set(methods) if not n.startswith("__"))


_remembered, _digest = cache(reachable), cache(fingerprint)


@cache
def _own_methods(cls: type) -> str:
    methods = {
        name: member
        for name, member in vars(cls).items()
        if isinstance(member, FunctionType) and not name.startswith("_")
    }
    digest = fingerprint(*methods, *methods.values())
    METHODS[digest] = Methods(methods, False)
    return digest
