"""Lays out a tree of records, arrays and numbers so that compiled code finds it by one address."""

import struct
from functools import cache
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from lewis_agents.runtime.fingerprint import OWN_PACKAGES, Walk, fingerprint, package_of
from lewis_agents.runtime.marks import natively


class Form(NamedTuple):
    """The type of a value: all that compiled code depends on. `words` is its size in the table."""

    kind: str
    words: int
    detail: Any = None
    children: tuple[tuple[str, "Form"], ...] = ()


CACHE_LINE = 64
FLOAT, INT, BOOL = (Form(kind, 1) for kind in ("float", "int", "bool"))
METHODS: dict[str, dict[str, FunctionType]] = {}  # by the digest in a record's `detail`


class Known(NamedTuple):
    """A flag that is compiled in, so that code which it turns off costs nothing."""

    value: bool

    def __bool__(self) -> bool:
        return self.value


class Handle:
    """A table of the numbers, array addresses and shapes in `record`, which it keeps alive.

    A record is a `NamedTuple`, or an object whose `hooks` names its compiled methods.

    With `copies`, compiled code gets that many copies of the writeable arrays in their place,
    each `stride` bytes after the last.
    """

    def __init__(self, record: Any, copies: int | None = None) -> None:
        self._kept = [record]
        self._words: list[int] = []
        self._movable: list[tuple[int, Any]] = []
        self.form = self._add(record, movable=copies is not None)
        self.stride = self._copy_arrays(copies) if copies else 0
        self._table = np.array(self._words, dtype=np.int64)
        self.address = address_of(self._table)

    def _copy_arrays(self, copies: int) -> int:
        """Views stay views of one owner, and keep their places in a cache line."""
        owners = {id(owner): owner for _, owner in self._movable}
        starts, stride = {}, 0
        for key, owner in owners.items():
            starts[key] = start = stride + (address_of(owner) - stride) % CACHE_LINE
            stride = start + owner.nbytes
        stride += -stride % CACHE_LINE
        memory = aligned_zeros(copies * stride, np.uint8).reshape(copies, stride)
        self._kept.append(memory)
        distances = {}
        for key, owner in owners.items():
            memory[:, starts[key] : starts[key] + owner.nbytes] = owner.ravel().view(np.uint8)
            distances[key] = address_of(memory) + starts[key] - address_of(owner)
        for word, owner in self._movable:
            self._words[word] += distances[id(owner)]
        return stride

    def _add(self, value: Any, movable: bool) -> Form:
        words = self._words
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            value = value if value.flags.c_contiguous else value.copy()
            self._kept.append(value)
            owner = value.base if isinstance(value.base, np.ndarray) else value
            if movable := movable and owner.flags.writeable:
                self._movable.append((len(words), owner))
            words += (address_of(value), *value.shape)
            return Form("array", 1 + value.ndim, (value.dtype.char, movable, value.flags.writeable))
        if isinstance(value, float | np.floating):
            words += struct.unpack("q", struct.pack("d", value))
            return FLOAT
        if isinstance(value, int | np.integer | np.bool_):
            words.append(int(value))
            return BOOL if isinstance(value, bool | np.bool_) else INT
        if isinstance(value, Handle):
            self._kept.append(value)
            words += value._words
            return value.form
        if value is None or isinstance(value, str | Known):
            return Form("constant", 0, value.value if isinstance(value, Known) else value)
        if hasattr(value, "hooks"):
            own = package_of(type(value)) in OWN_PACKAGES  # a user's class may have been edited
            digest, names = (_remembered if own else _reachable)(type(value))
            fields = [(name, getattr(value, name)) for name in names if hasattr(value, name)]
            return self._group("record", digest, fields, movable=False)
        if hasattr(value, "_fields"):
            fields = list(zip(value._fields, value, strict=True))
            return self._group("record", _own_methods(value.__class__), fields, movable)
        if isinstance(value, tuple):
            return self._group("tuple", None, [("", item) for item in value], movable)
        return Form("unsupported", 0)

    def _group(self, kind: str, detail: Any, fields: list[tuple[str, Any]], movable: bool) -> Form:
        children = tuple((name, self._add(value, movable)) for name, value in fields)
        return Form(kind, sum(child.words for _, child in children), detail, children)


def address_of(array: np.ndarray) -> int:
    return array.ctypes.data


def aligned_zeros(count: int, kind: Any = np.float64) -> np.ndarray:
    """On cache lines of their own, which no other thread writes to."""
    size = count * np.dtype(kind).itemsize
    spare = np.zeros(size + 2 * CACHE_LINE, np.uint8)
    start = -address_of(spare) % CACHE_LINE
    return spare[start : start + size].view(kind)


@natively("references")
def moved(record: Any, distance: int) -> Any:
    """The copy of a record whose arrays lie `distance` bytes further on."""
    raise TypeError("only compiled code has copies of a record")


@natively("references")
def like(example: Any, address: int, distance: int) -> Any:
    """The record at `address`, of the same form as `example`, moved by `distance`."""
    raise TypeError("only compiled code can read a record by its address")


def _reachable(cls: Any) -> tuple[str, list[str]]:
    """The digest of the methods that the hooks reach, and the other names in their code."""
    methods: dict[str, Any] = {}
    walk = Walk()
    waiting = list(cls.hooks)
    while waiting:
        name = waiting.pop()
        methods[name] = getattr(cls, name)
        walk.visit((name, methods[name]), package_of(methods[name]))
        names = (name for name in walk.names if not name.startswith("__"))
        found = (name for name in names if isinstance(getattr(cls, name, None), FunctionType))
        waiting = sorted({*waiting, *found} - set(methods))
    METHODS[walk.digest] = methods
    return walk.digest, sorted(n for n in walk.names - set(methods) if not n.startswith("__"))


_remembered: Any = cache(_reachable)


@cache
def _own_methods(cls: Any) -> str:
    methods = {
        name: member
        for name, member in vars(cls).items()
        if isinstance(member, FunctionType) and not name.startswith("_")
    }
    digest = fingerprint(*methods, *methods.values())
    METHODS[digest] = methods
    return digest
