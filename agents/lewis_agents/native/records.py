"""Lays out a tree of records, arrays and numbers so that compiled code finds it by one address."""

import struct
from functools import cache
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from lewis_agents.native.fingerprint import Walk, fingerprint


class Form(NamedTuple):
    """The type of a value: all that compiled code depends on. `words` is its size in the table."""

    kind: str
    words: int
    detail: Any = None
    children: tuple[tuple[str, "Form"], ...] = ()


FLOAT, INT, BOOL = (Form(kind, 1) for kind in ("float", "int", "bool"))
METHODS: dict[str, dict[str, FunctionType]] = {}  # by the digest in a record's `detail`


class Handle:
    """A table of the numbers, array addresses and shapes in `record`, which it keeps alive.

    A record is a `NamedTuple`, or an object whose `hooks` names its compiled methods.
    """

    def __init__(self, record: Any) -> None:
        self._kept = [record]
        self._words: list[int] = []
        self.form = self._add(record, movable=True)
        self._table = np.array(self._words, dtype=np.int64)
        self.address: int = self._table.ctypes.data

    def _add(self, value: Any, movable: bool) -> Form:
        words = self._words
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            value = value if value.flags.c_contiguous else value.copy()
            self._kept.append(value)
            words += (value.ctypes.data, *value.shape)
            return Form("array", 1 + value.ndim, (value.dtype.char, movable))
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
        if value is None or isinstance(value, str):
            return Form("constant", 0, value)
        if hasattr(value, "hooks"):
            digest, names = _reachable(type(value))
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


def _reachable(cls: Any) -> tuple[str, list[str]]:
    """The digest of the methods that the hooks reach, and the other names in their code."""
    methods: dict[str, Any] = {}
    walk = Walk()
    waiting = list(cls.hooks)
    while waiting:
        name = waiting.pop()
        methods[name] = getattr(cls, name)
        walk.visit((name, methods[name]), methods[name].__module__.partition(".")[0])
        found = (n for n in walk.names if isinstance(getattr(cls, n, None), FunctionType))
        waiting = sorted({*waiting, *found} - set(methods))
    METHODS[walk.digest] = methods
    return walk.digest, sorted(walk.names - set(methods))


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
