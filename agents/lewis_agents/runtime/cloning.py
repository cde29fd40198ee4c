"""Copies of a function and of all the functions that it calls, each put through one wrapper.

A helper that its author has compiled is taken as the Python that it was written in. So it gets the
same checks as the rest of a rule, and sees its constants as they are now.
"""

from collections.abc import Callable, Mapping
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from lewis_agents.runtime.equations import Equations
from lewis_agents.runtime.fingerprint import is_library, package_of, read_code


class Cloner:
    """`wrap(original, clone)` gives what the other clones call in a function's place."""

    def __init__(
        self,
        wrap: Callable[[FunctionType, FunctionType], object],
        built_ins: Mapping[str, object] | None = None,
    ) -> None:
        self._wrap, self._built_ins = wrap, built_ins or {}
        self._wrapped: dict[FunctionType, object] = {}

    def clone(self, function: FunctionType) -> FunctionType:
        return self._resolved(_copy(function))

    def wrapped(self, function: FunctionType) -> object:
        if function not in self._wrapped:
            self._wrapped[function] = self._wrap(function, clone := _copy(function))
            self._resolved(clone)  # afterwards, since a function may call itself
        return self._wrapped[function]

    def stand_in(self, value: Any, origin: str, names: tuple[str, ...] = ()) -> object:
        """What code in the package `origin`, which uses `names`, gets for `value`."""
        if isinstance(getattr(value, "py_func", None), FunctionType):
            return self.wrapped(value.py_func)
        if isinstance(value, np.ndarray):  # compiled code takes it for a constant
            value = value.view()
            value.flags.writeable = False
        if type(value) is tuple:
            return tuple(self.stand_in(item, origin, names) for item in value)
        if isinstance(value, FunctionType) and not is_library(value, origin):
            return self.wrapped(value)
        return value

    def _resolved(self, clone: FunctionType) -> FunctionType:
        _, loaded, names = read_code(clone.__code__)
        scope, origin = clone.__globals__, package_of(clone)
        scope.update({n: self._reached(scope[n], origin, names) for n in loaded if n in scope})
        scope.update({name: scope.get(name, own) for name, own in self._built_ins.items()})
        for name, cell in zip(clone.__code__.co_freevars, clone.__closure__ or (), strict=True):
            if name != "__class__":
                cell.cell_contents = self._reached(cell.cell_contents, origin, names)
        return clone

    def _reached(self, value: Any, origin: str, names: tuple[str, ...]) -> object:
        a_rule = isinstance(value, type) and issubclass(value, Equations)  # Parent.update(self, …)
        if not (a_rule or isinstance(value, ModuleType)):
            return self.stand_in(value, origin, names)
        changed = {}
        for name in set(dir(value) if a_rule else vars(value)).intersection(names):
            member, others = getattr(value, name), tuple(n for n in names if n != name)
            if (found := self._reached(member, origin, others)) is not member:
                changed[name] = found
        if not changed:
            return value
        holder = ModuleType(value.__name__)
        vars(holder).update({n: getattr(value, n) for n in names if n in dir(value)} | changed)
        return holder


class PlainRule:
    """A user's rule for plain Python, which can no more write to what runs share than compiled."""

    def __init__(self, rule: Equations) -> None:
        self.__dict__.update(_rule=rule, _cloner=Cloner(lambda original, clone: clone))

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # so that super() works
        return type(self._rule)

    def __getattr__(self, name: str) -> Any:
        rule, cloner = self.__dict__["_rule"], self.__dict__["_cloner"]
        value, origin = getattr(rule, name), package_of(type(rule))
        if isinstance(value, MethodType) and value.__self__ is rule:
            found = MethodType(cloner.wrapped(value.__func__), self)
        else:
            found = cloner.stand_in(value, origin)
        self.__dict__[name] = found
        return found

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._rule, name, value)  # which refuses


def _copy(function: FunctionType) -> FunctionType:
    cells = tuple(CellType(cell.cell_contents) for cell in function.__closure__ or ())
    scope = dict(function.__globals__)
    clone = FunctionType(function.__code__, scope, None, function.__defaults__, cells)
    clone.__kwdefaults__ = function.__kwdefaults__
    return clone
