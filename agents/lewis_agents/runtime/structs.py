"""Lays out objects in memory, so that compiled code finds all of one by a single address.

Numba counts references to every array that a function holds, and passes each field of a tuple as
an argument of its own. A struct costs neither, and the same code runs on it in plain Python.
"""

import dataclasses
import struct
from collections.abc import Sequence
from functools import cache
from types import FunctionType
from typing import Any, Generic, NamedTuple, TypeVar, dataclass_transform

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

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(eq=False)(cls)


class Form(NamedTuple):
    """The type of a value: all that compiled code depends on. `words` is its size in memory."""

    kind: str
    words: int
    detail: Any = None
    children: tuple[tuple[str, "Form"], ...] = ()
    settable: bool = False


class Methods(NamedTuple):
    functions: dict[str, FunctionType]
    checked: bool  # whether they are a user's, or reached from a user's


METHODS: dict[str, Methods] = {}  # by the digest in a struct's `detail`


class Known(NamedTuple):
    """A flag that is compiled in, so that code which it turns off costs nothing."""

    value: bool

    def __bool__(self) -> bool:
        return self.value


class Handle:
    """The numbers, addresses and shapes in a struct, which it keeps alive.

    Arrays in a tuple, a `NamedTuple` or a rule are whole arrays to compiled code.
    """

    def __init__(self, value: object) -> None:
        self._kept = [value]
        self._words: list[int] = []
        self._block = range(0)
        self.form = self._add(value)
        self._memory = aligned_zeros(len(self._words), np.int64)
        self._memory[:] = self._words
        self.address = address_of(self._memory)

    def _add(self, value: object, in_struct: bool = False, writeable: bool = True) -> Form:
        words = self._words
        if isinstance(value, bool | np.bool_):
            words.append(int(value))
            return Form("bool", 1, settable=in_struct)
        if isinstance(value, int | np.integer) and -(2**63) <= value < 2**63:
            words.append(int(value))
            return Form("int", 1, settable=in_struct)
        if isinstance(value, float | np.floating):
            words += struct.unpack("q", struct.pack("d", value))
            return Form("float", 1, settable=in_struct)
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            return self._array(value, in_struct, writeable)
        if isinstance(value, Struct):
            if (block := getattr(value, "block", None)) is not None:
                self._block = range(start := address_of(block), start + block.nbytes)
            fields = [(name, self._add(each, in_struct=True)) for name, each in vars(value).items()]
            return _group("struct", _own_methods(value.__class__), fields)
        if isinstance(value, StructList):
            words.append(address_of(value.places))
            return Form("list", 1, None, (("", value.form),))
        if isinstance(value, Handle):  # of a form that only the function behind an address knows
            words.append(value.address)
            return Form("handle", 1)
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

    def _array(self, array: np.ndarray, in_struct: bool, writeable: bool) -> Form:
        if not array.flags.c_contiguous:
            self._kept.append(array := array.copy())
        address = address_of(array)
        moves = address in self._block
        if in_struct:
            self._words.append(address)
            return Form("pointer", 1, (array.dtype.name, moves))
        self._words += (address, *array.shape)
        detail = array.dtype.name, moves, writeable and array.flags.writeable
        return Form("array", 1 + array.ndim, detail)

    def _rule(self, rule: Equations) -> Form:
        own = package_of(type(rule)) in OWN_PACKAGES  # a user's class may have been edited
        digest, names = (_remembered if own else reachable)(type(rule))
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
    return array.__array_interface__["data"][0]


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


_remembered = cache(reachable)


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
