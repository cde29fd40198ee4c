"""A digest of some code and of everything that it refers to.

Numba's own cache looks at one file, and at no global. This digest changes with any function,
class or constant that is reached, in any file or notebook cell, and with no comment or docstring.
"""

import dis
import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property, lru_cache, partial
from importlib import import_module
from importlib.util import resolve_name
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from lewis_env.user_files import BOUND_IMPORT, OWN_PACKAGES, is_installed, is_users

_BOOKKEEPING = {
    *("__module__", "__doc__", "__dict__", "__weakref__", "__annotations__", "__qualname__"),
    *("__dataclass_fields__", "__dataclass_params__", "__slotnames__", "_abc_impl"),
    *("__firstlineno__", "__static_attributes__", "__repr__", "__orig_bases__"),
    *("__annotate__", "__annotate_func__", "__annotations_cache__"),
}
_FROZEN = (int, float, complex, tuple, np.generic, np.ndarray, ModuleType)
# What these hold is no part of compiled code, or comes with the version of Numba or Python.
_COMPILED_BY_NAME = {"numpy", "numba", *sys.stdlib_module_names}


def fingerprint(*values: Any) -> str:
    return Walk(*values).digest


def package_of(value: Any) -> str:
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    return (name or "").partition(".")[0]


def is_library(value: Any, reached_from: str) -> bool:
    """Whether `value` is of an installed package other than ours and the one that refers to it."""
    package = package_of(value)
    return package != reached_from and package not in OWN_PACKAGES and _is_installed(package)


@lru_cache(maxsize=4096)
def read_code(code: CodeType) -> tuple[str, tuple[str, ...], tuple[str, ...]]:
    """A digest of the instructions, the global names that they load, and all names in them."""
    parts: list[Any] = [code.co_varnames, code.co_argcount, code.co_kwonlyargcount]
    loaded, names = set[str](), set(code.co_names)
    steps = list(dis.get_instructions(code))
    for instruction, following in zip(steps, [*steps[1:], steps[-1]], strict=True):
        argument = instruction.argval
        if following.opname == "STORE_NAME" and following.argval in _BOOKKEEPING:
            continue  # the line number or docstring of a class inside a function
        if isinstance(argument, CodeType):
            argument, inner_loaded, inner_names = read_code(argument)
            loaded.update(inner_loaded)
            names.update(inner_names)
        elif isinstance(argument, frozenset):
            argument = sorted(map(repr, argument))
        elif instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            loaded.add(argument)
        if instruction.opname != "NOP":
            parts.append((instruction.opname, argument))
    digest = hashlib.sha256(repr(parts).encode()).hexdigest()
    return digest, tuple(sorted(loaded)), tuple(sorted(names))


class Walk:
    """Visits `values`. `names` collects every name in the code on the way."""

    def __init__(self, *values: Any) -> None:
        self.names: set[str] = set()
        self._parts: list[str] = []
        self._seen: dict[int, tuple[int, Any]] = {}
        for value in values:
            self.visit(value, package_of(value.func if isinstance(value, partial) else value))

    @property
    def digest(self) -> str:
        return hashlib.sha256("\0".join(self._parts).encode()).hexdigest()[:20]

    def visit(self, value: Any, origin: str, names: tuple[str, ...] = ()) -> None:
        note = self._parts.append
        if value is None or isinstance(value, str | bytes | int | float | complex | np.generic):
            note(repr(value))
        elif isinstance(value, np.ndarray) and value.dtype != object:
            note(f"{value.dtype}{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}")
        elif isinstance(value, tuple):
            self._visit_all(value, origin)
        elif isinstance(value, set | frozenset):
            note(repr(sorted(fingerprint(item) for item in value)))
        elif isinstance(value, ModuleType):
            self._visit_module(value, origin, names)
        elif isinstance(value, FunctionType | type) and is_library(value, origin):
            note(f"{value.__module__}.{value.__qualname__}")
        elif id(value) in self._seen:
            note(f"#{self._seen[id(value)][0]}")
        else:
            self._seen[id(value)] = len(self._seen), value
            self._visit_once(value, origin)

    def _visit_once(self, value: Any, origin: str) -> None:
        if isinstance(value, FunctionType):
            self._visit_function(value)
        elif isinstance(value, type):
            # Calling one of our rules makes an agent, which reaches the compiler and its caches.
            skipped = (
                _BOOKKEEPING | {"__call__"} if package_of(value) in OWN_PACKAGES else _BOOKKEEPING
            )
            members = sorted(item for item in vars(value).items() if item[0] not in skipped)
            self._visit_all([value.__name__, *value.__bases__, *members], package_of(value))
        elif isinstance(value, list | dict):
            self._visit_all(value.items() if isinstance(value, dict) else value, origin)
        elif isinstance(value, partial):
            self._visit_all([value.func, value.args, sorted(value.keywords.items())], origin)
        elif isinstance(value, MethodType):
            self._visit_all([value.__func__, value.__self__], origin)
        elif isinstance(value, property | cached_property):
            self.visit(value.fget if isinstance(value, property) else value.func, origin)
        elif _is_jitted(value):  # Numba freezes its constants into the caller, a library's too
            options = getattr(value, "targetoptions", {})
            self._parts.append(repr(sorted((key, _plain(each)) for key, each in options.items())))
            source = getattr(value, "py_func", None) or value.__wrapped__
            self.visit(source, package_of(source))
        elif hasattr(value, "__wrapped__"):  # static and class methods, cached functions
            self.visit(value.__wrapped__, origin)
        elif isinstance(value, os.PathLike | range | np.ufunc | np.dtype) or (
            type(value).__name__ == "builtin_function_or_method"
        ):
            self._parts.append(getattr(value, "__name__", None) or str(value))
        elif hasattr(value, "state_dict") and not isinstance(value, type):  # a torch module
            tensors = value.state_dict().items()
            weights = [(k, v.cpu().numpy() if hasattr(v, "cpu") else v) for k, v in tensors]
            self._visit_all([type(value), *weights], origin)
        else:
            self.visit(type(value), origin)
            if not is_library(type(value), origin) or package_of(type(value)) == "types":
                self.visit(object.__getstate__(value), origin)  # its attributes and slots
            elif " at 0x" not in (shown := repr(value)):  # a library's holder of settings
                self._parts.append(shown)

    def _visit_function(self, function: FunctionType) -> None:
        digest, loaded, names = read_code(function.__code__)
        self._parts.append(digest)
        self.names.update(names)
        origin, scope = package_of(function), function.__globals__
        cells = closure_of(function).values()
        reached = [scope[name] for name in loaded if name in scope]
        extras = [function.__defaults__, function.__kwdefaults__, getattr(function, "native", None)]
        for value in (*reached, *cells, *extras, *imported_inside(function)):
            self.visit(value, origin, names)

    def _visit_module(self, module: ModuleType, origin: str, names: tuple[str, ...]) -> None:
        self._parts.append(module.__name__)
        library = is_library(module, origin)
        if library and package_of(module) in _COMPILED_BY_NAME:
            return
        for name in names:
            if name in vars(module):
                value, others = vars(module)[name], tuple(each for each in names if each != name)
                if not library:
                    self.visit(value, package_of(module), others)
                elif _is_jitted(value) or isinstance(value, _FROZEN):
                    self.visit(value, origin, others)

    def _visit_all(self, values: Any, origin: str) -> None:
        self._parts.append("(")
        for value in values:
            self.visit(value, origin)
        self._parts.append(")")


def _is_jitted(value: Any) -> bool:
    return package_of(type(value)) == "numba" and (
        hasattr(value, "py_func") or hasattr(value, "__wrapped__")
    )


def _plain(option: Any) -> Any:
    return sorted(option) if isinstance(option, set) else getattr(option, "__name__", option)


def imported_inside(function: FunctionType) -> Iterator[ModuleType]:
    """The user's modules that a function imports when it is called."""
    origin, loaded = package_of(function), read_code(function.__code__)[1]
    if origin in OWN_PACKAGES or any(name.startswith(BOUND_IMPORT) for name in loaded):
        return  # in a learner's file they are among the globals
    for name in _imports(function.__code__):
        try:
            name = resolve_name(name, function.__globals__.get("__package__"))
            package = name.partition(".")[0]
            if package == origin or is_users(package):
                yield import_module(name)
        except (ImportError, ValueError):
            continue  # the function will say so, if it gets that far


def closure_of(function: FunctionType) -> dict[str, Any]:
    """The variables of enclosing functions that it uses, as far as they have been set."""
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):
            found[name] = cell.cell_contents
    return found


@lru_cache(maxsize=4096)
def _imports(code: CodeType) -> tuple[str, ...]:
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    own = [
        "." * level.argval + step.argval
        for level, step in zip(steps, steps[2:], strict=False)
        if step.opname == "IMPORT_NAME"
    ]
    inner = (
        name for each in code.co_consts if isinstance(each, CodeType) for name in _imports(each)
    )
    return (*own, *inner)


@cache
def _is_installed(package: str) -> bool:
    return is_installed(package, getattr(sys.modules.get(package), "__file__", None))
