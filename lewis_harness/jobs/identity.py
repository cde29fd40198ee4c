"""Whether a setting's learners are still the ones that played its saved runs.

The compiler's fingerprint may change for nothing, at the cost of a compilation. This must not: it
holds only what the user wrote, in named parts, so that a refusal can say what was edited. Our own
code counts by `ENGINE_VERSION`. What is not seen here, such as a data file, shows in playing.
"""

import argparse
import ast
import dataclasses
import dis
import hashlib
import inspect
import itertools
import json
import numbers
import os
import platform
import sys
import tokenize
from collections import deque
from collections.abc import Container
from contextlib import suppress
from enum import Enum
from functools import cached_property, lru_cache, partial
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, TypedDict

import numpy as np

from lewis_agents.runtime.fingerprint import (
    closure_of,
    imported_inside,
    is_library,
    package_of,
    read_code,
)
from lewis_env.user_files import BOUND_IMPORT, OWN_PACKAGES
from lewis_harness.jobs.setting import Setting

# Raise it with any change that makes a seed give other runs, so that old and new never mix.
ENGINE_VERSION = 3

OWN_GAME = "game.script"  # the part that only a game of the user's own has

_CONTAINERS = (list, dict, set, deque)
_NOT_SYNTAX = ("annotation", "returns", "type_comment", "kind")


class Identity(TypedDict):
    """Digests by name, as plain data."""

    python: str
    bytecode: dict[str, str]  # what runs, but it differs between versions of Python
    syntax: dict[str, str]  # of the same functions, where their source can be found
    values: dict[str, str]


def setting_id(description: dict[str, Any]) -> str:
    text = json.dumps([description["learner"], description["game_keywords"]], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def identity_of(setting: Setting) -> Identity:
    return Survey(setting).identity


def edited_code(saved: Identity, now: Identity) -> list[str]:
    if saved["python"] == now["python"]:
        return _differing(saved["bytecode"], now["bytecode"])
    return _differing(saved["syntax"], now["syntax"])


def edited_values(saved: Identity, now: Identity, after_playing: Identity) -> list[str]:
    """What changes by playing is a log or a counter, and no part of the learner."""
    logs = _differing(now["values"], after_playing["values"])
    return [name for name in _differing(saved["values"], now["values"]) if name not in logs]


def _differing(first: dict[str, str], second: dict[str, str]) -> list[str]:
    return [name for name in first if first[name] != second.get(name, first[name])]


class Survey:
    """Visits all that a setting's learners reach. `modules` are those that their code is from."""

    def __init__(self, setting: Setting) -> None:
        self.identity = Identity(
            python=platform.python_version(), bytecode={}, syntax={}, values={}
        )
        self.modules: set[str] = set()
        self._seen: dict[object, Any] = {}
        self._variables: list[tuple[str, str, bool]] = []  # part, plain name, whether it is None
        self._rebound: set[str] = set()
        self._assigned: set[str] = set()
        for role, learner in dict(zip(setting.places, setting.learners, strict=True)).items():
            maker = learner.func if isinstance(learner, partial) else learner
            self._add(role, learner, package_of(maker))
        if package_of(type(setting.game)) not in OWN_PACKAGES:  # its keywords may not tell all
            script = dataclasses.astuple(setting.game.script)
            self._add(OWN_GAME, script, "")
        for part, name, is_none in self._variables:
            # The learner keeps its own state there, or fills it on first use.
            if name in self._rebound or (is_none and name in self._assigned):
                self.identity["values"].pop(part, None)

    def _add(self, name: str, value: Any, origin: str, used: tuple[str, ...] = ()) -> str:
        """Record one value as a part, and an object's attributes as parts of their own."""
        values = self.identity["values"]
        name = _unused(name, values)
        if isinstance(value, _CONTAINERS) and not value:  # it is there to be filled
            return name
        values[name] = ""
        if (opened := _opened(value, origin)) is None or id(value) in self._seen:
            values[name] = _digest(self._text(value, origin, used))
        else:
            self._seen[id(value)] = value
            maker, attributes = opened
            values[name] = _digest(f"{self._text(maker, origin)} object")
            for key, attribute in attributes.items():
                self._add(f"{name}.{key}", attribute, origin)
        return name

    def _add_variable(
        self, owner: str, name: str, value: Any, origin: str, used: tuple[str, ...] = ()
    ) -> None:
        if isinstance(value, ModuleType):
            self._visit_module(value, origin, used)  # each function uses other names of it
        if (owner, name, id(value)) not in self._seen:
            self._seen[owner, name, id(value)] = value
            shown = name.removeprefix(BOUND_IMPORT)
            part = self._add(f"{owner}.{shown}" if owner else shown, value, origin, used)
            self._variables.append((part, name, value is None))

    def _text(
        self, value: Any, origin: str, used: tuple[str, ...] = (), inside: tuple[int, ...] = ()
    ) -> str:
        """The same in every process, version and place, and under any processor's rounding."""
        if (plain := _plain_text(value)) is not None:
            return plain
        if id(value) in inside:
            return "itself"
        text = partial(self._text, origin=origin, used=used, inside=(*inside, id(value)))
        if isinstance(value, ModuleType):
            self._visit_module(value, origin, used)
            return value.__name__
        if isinstance(value, FunctionType | type):
            if id(value) not in self._seen and not _is_given(value, origin):
                self._seen[id(value)] = value
                self.modules.add(value.__module__)
                if isinstance(value, type):
                    self._visit_class(value)
                else:
                    self._visit_function(value)
            return value.__name__
        if isinstance(value, set | frozenset):
            return repr(sorted(map(text, value)))
        if isinstance(value, tuple | list | deque | dict | np.ndarray):
            text(type(value))  # a subclass may have methods
            return repr([*map(text, value.items() if isinstance(value, dict) else value)])
        if isinstance(value, MethodType):
            return text((value.__func__, value.__self__))
        if wrapped := _wrapped(value):
            return text(wrapped)
        if opened := _opened(value, origin):
            return text(opened)
        return _library_text(value)

    def _visit_function(self, function: FunctionType) -> None:
        code, origin, name = function.__code__, package_of(function), function.__qualname__
        bytecode, loaded, used = read_code(code)
        part = _unused(f"{name}()", self.identity["bytecode"])
        self.identity["bytecode"][part] = bytecode[:12]
        if syntax := _syntax_digest(code, code.co_filename):
            self.identity["syntax"][part] = syntax
        rebound, assigned = _written(code)
        self._rebound |= rebound
        self._assigned |= assigned
        scope, module = function.__globals__, _shown_module(function.__module__)
        for key in loaded:
            if key in scope and not key.startswith("__"):
                self._add_variable(module, key, scope[key], origin, used)
        last_first = reversed(code.co_varnames[: code.co_argcount])
        defaults = dict(zip(last_first, reversed(function.__defaults__ or ()), strict=False))
        own = defaults | (function.__kwdefaults__ or {}) | closure_of(function)
        for key, value in own.items():
            self._add_variable(part, key, value, origin, used)
        for imported in imported_inside(function):
            self._visit_module(imported, origin, used)

    def _visit_class(self, kind: type) -> None:
        origin = package_of(kind)
        members: dict[str, Any] = {}
        for each in reversed(kind.__mro__):
            if not _is_given(each, origin):
                members |= {k: v for k, v in vars(each).items() if _is_written_by_user(k, v)}
        if dataclasses.is_dataclass(kind):
            makers = {field.name: field.default_factory for field in dataclasses.fields(kind)}
            members |= {key: maker for key, maker in makers.items() if callable(maker)}
        methods = sorted(key for key, member in members.items() if inspect.isroutine(member))
        self._add(f"class {kind.__name__}", (kind.__bases__, methods), origin)
        for key, member in sorted(members.items()):
            self._add_variable(kind.__name__, key, member, origin)

    def _visit_module(self, module: ModuleType, origin: str, used: tuple[str, ...]) -> None:
        if _is_given(module, origin) or (id(module), used) in self._seen:
            return
        self._seen[id(module), used] = module
        self.modules.add(module.__name__)
        for name in used:
            if name in vars(module) and not name.startswith("__"):
                owner = _shown_module(module.__name__)
                self._add_variable(owner, name, vars(module)[name], package_of(module), used)


def _is_given(value: Any, origin: str) -> bool:
    """Ours, Python's or another library's, and so known by its name alone."""
    package = package_of(value)
    return package in (*OWN_PACKAGES, "builtins") or is_library(value, origin)


def _is_written_by_user(name: str, member: object) -> bool:
    """Python adds members to a class, and each version others."""
    if isinstance(member, FunctionType):
        generated = inspect.unwrap(member).__code__.co_qualname.startswith("__create_fn__")
        ordinary = not (name.startswith("_") and _is_given(member, ""))
        return ordinary and not generated and not name.startswith("__annotate")
    return not (name.startswith("_") and name.endswith("_")) and name != "_abc_impl"


def _opened(value: Any, origin: str) -> tuple[Any, dict[str, Any]] | None:
    """What made an object, and its attributes, if they tell what it is."""
    kind = type(value)
    if isinstance(value, partial):
        return (value.func, value.args), dict(sorted(value.keywords.items()))
    if isinstance(value, (type, ModuleType, Enum, tuple, *_CONTAINERS)) or _wrapped(value):
        return None
    if hasattr(kind, "state_dict") and hasattr(kind, "forward"):  # a torch module
        return kind, {"weights": dict(value.state_dict())}
    ours = package_of(kind) in OWN_PACKAGES
    holder = isinstance(value, SimpleNamespace | argparse.Namespace)
    if _is_given(kind, origin) and not (ours or holder or dataclasses.is_dataclass(kind)):
        return None
    if ours and dataclasses.is_dataclass(kind):
        names = (field.name for field in dataclasses.fields(kind) if field.name != "summary")
        return kind, {name: getattr(value, name) for name in names}
    if ours and hasattr(kind, "keywords"):  # a game, which also caches what follows from them
        return kind, value.keywords()
    state = object.__getstate__(value)
    attributes, slots = state if isinstance(state, tuple) else (state, {})
    return kind, dict(sorted(((attributes or {}) | slots).items()))


def _wrapped(value: Any) -> Any:
    """The function behind a property, a static or class method, or a jitted or cached function."""
    if isinstance(value, property | cached_property):
        return value.fget if isinstance(value, property) else value.func
    if isinstance(value, FunctionType | type | ModuleType | MethodType):
        return None
    if callable(value) or isinstance(value, classmethod):
        return getattr(value, "__wrapped__", None)
    return None


def _plain_text(value: Any) -> str | None:
    if type(value).__name__ in ("Tensor", "Parameter") and package_of(type(value)) == "torch":
        value = value.detach().cpu().double().numpy()
    if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, Enum):
        return f"{value.name}={_plain_text(value.value)}"
    if isinstance(value, str | os.PathLike):
        path = str(value)  # a project can move
        return repr(os.path.basename(path) if os.path.isabs(path) else path)
    if isinstance(value, float):
        return f"{value:.12e}"
    if value is None or isinstance(value, bytes | numbers.Number | range):
        return repr(value)
    if isinstance(value, np.ndarray) and value.dtype != object:
        if value.dtype.kind == "f":
            mantissas, exponents = np.frexp(value)
            value = np.stack([mantissas, exponents]).astype(np.float32)
        return f"{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}"
    return None


def _library_text(value: Any) -> str:
    """Python's own objects are files, loggers and the like; a library's may hold settings."""
    if inspect.isroutine(value) or isinstance(value, np.ufunc):
        return getattr(value, "__name__", "")
    if package_of(type(value)) in sys.stdlib_module_names:
        return ""
    return type(value).__name__ if " at 0x" in (shown := repr(value)) else shown


@lru_cache(maxsize=4096)
def _written(code: CodeType) -> tuple[set[str], set[str]]:
    """The outer variables, and the attributes, that some code assigns to."""
    variables, attributes = set(), set()
    for step in dis.get_instructions(code):
        outer = step.opname == "STORE_DEREF" and step.argval in code.co_freevars
        if outer or step.opname == "STORE_GLOBAL":
            variables.add(step.argval)
        elif step.opname == "STORE_ATTR":
            attributes.add(step.argval)
        elif isinstance(step.argval, CodeType):
            variables |= _written(step.argval)[0]
            attributes |= _written(step.argval)[1]
    return variables, attributes


@lru_cache(maxsize=4096)
def _syntax_digest(code: CodeType, file: str) -> str | None:
    """`file` keeps apart in the cache equal code from different sources."""
    with suppress(OSError, SyntaxError, tokenize.TokenError):
        source = inspect.getsource(code)
        indented = source[0].isspace()
        return _digest(repr(_syntax(ast.parse(f"if 1:\n{source}" if indented else source))))
    return None


def _syntax(node: Any) -> Any:
    """Without docstrings and annotations, and the empty fields that each Python has more of."""
    if isinstance(node, list):
        return [_syntax(each) for each in node if not _is_docstring(each)]
    if not isinstance(node, ast.AST):
        return node
    fields = sorted(ast.iter_fields(node))
    kept = [(k, _syntax(v)) for k, v in fields if k not in _NOT_SYNTAX and v not in (None, [])]
    return type(node).__name__, kept


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _shown_module(name: str | None) -> str:
    """Nothing for a script or a learner's file, whose module has no lasting name."""
    return "" if not name or name.startswith(("__main__", "__mp_main__", "_lewis_file_")) else name


def _unused(name: str, taken: Container[str]) -> str:
    candidates = itertools.chain([name], (f"{name} ({count})" for count in itertools.count(2)))
    return next(each for each in candidates if each not in taken)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
