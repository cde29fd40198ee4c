"""Compiles a plain function, and all that it calls, for one form of struct."""

import inspect
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, partial, wraps
from pathlib import Path
from pickle import UnpicklingError
from types import FunctionType
from typing import Any, TypeVar

import numpy as np

from lewis_agents.runtime.cloning import Cloner
from lewis_agents.runtime.compile_errors import CompileError, refuse_unsafe, shortened
from lewis_agents.runtime.fingerprint import OWN_PACKAGES, fingerprint, package_of
from lewis_agents.runtime.portable import compiles
from lewis_agents.runtime.structs import FUNCTIONS, METHODS, Form, Handle, Struct

T = TypeVar("T")
Listener = Callable[[str | None], object]
_MACHINERY = ("compiler.py", "cloning.py", "compile_errors.py", "struct_types.py", "intrinsics.py")
# NumPy's error model lets loops with a division use vector instructions.
_ENTRY = {"error_model": "numpy"}
_OPTIONS = {**_ENTRY, "forceinline": True}

NO_ADDRESS: Any = 0

_compiled: dict[tuple[object, ...], Any] = {}
_declared: set[str] = set()
_listeners: list[Listener] = []
_may_compile = ContextVar("may_compile", default=True)
_lock = threading.RLock()


class NotCached(Exception):
    pass


@contextmanager
def on_compile(listener: Listener) -> Iterator[None]:
    """`listener(name)` is called before what is not cached is compiled, and then with None."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


@contextmanager
def cached_only() -> Iterator[None]:
    """Raise `NotCached` in this thread where something would be compiled."""
    token = _may_compile.set(False)
    try:
        yield
    finally:
        _may_compile.reset(token)


class Program:
    """Functions whose first argument is `struct`, which it keeps alive. They may be compiled."""

    def __init__(
        self, struct: Struct, name: str, compiled: bool = True, exact: bool = False
    ) -> None:
        self._struct, self._name = struct, name
        self.handle = Handle(struct, exact) if compiled and compiles() else None

    def bind(self, function: Callable[..., T], release_gil: bool = False) -> Callable[..., T]:
        """The result must not outlive the program."""
        if self.handle is None:
            return np.errstate(all="ignore")(partial(function, self._struct))
        build = partial(_python_function, release_gil=release_gil)
        return partial(_once(build, function, (self.handle.form,), self._name), self.handle.address)

    def bind_long(self, function: Callable[..., T]) -> Callable[..., T]:
        """It lets other threads run meanwhile, and keeps the program alive."""
        bound = self.bind(function, release_gil=True)
        return lambda *arguments, _program=self: bound(*arguments)


def by_address(function: Callable[..., int], *forms: Form, name: str) -> Callable[..., int]:
    """What `portable.call` takes for a function whose first arguments are structs of `forms`."""
    return _once(_c_function, function, forms, name).address if compiles() else function


def link(struct: Struct, *functions: Callable[..., int], name: str, exact: bool) -> None:
    """Put each function of `struct` in its field of the same name, which holds `NO_ADDRESS`."""
    form = Handle(struct if compiles() else None, exact).form
    for function in functions:
        setattr(struct, function.__name__, by_address(function, form, name=name))


def over_arrays(function: Callable[..., T]) -> Callable[..., T]:
    """Decorates a loop over NumPy arrays and numbers. Its first call compiles it."""
    compiled: Callable[..., T] | None = None

    @wraps(function)
    def call(*arguments: object) -> T:
        nonlocal compiled
        if compiled is None:
            with _lock:
                compiled = _array_function(function, arguments) if compiles() else function
        return compiled(*arguments)

    return call


def _array_function(function: Any, arguments: tuple[object, ...]) -> Any:
    import numba

    def build(cached: bool) -> Any:
        dispatcher = numba.njit(clone, cache=cached, error_model="numpy", fastmath={"contract"})
        dispatcher.compile(tuple(map(numba.typeof, arguments)))
        return dispatcher

    clone, digest = _own_cloner().clone(function), fingerprint(function, _machinery())
    _name_apart(clone, digest)
    return _through_cache(build, clone, digest, "the networks' loops")


def _python_function(clone: FunctionType, arguments: Any, cached: bool, release_gil: bool) -> Any:
    import numba

    return numba.njit(clone, cache=cached, nogil=release_gil, **_ENTRY).compile(arguments)


def _c_function(clone: FunctionType, arguments: Any, cached: bool) -> Any:
    import numba

    return numba.cfunc(numba.int64(*arguments), cache=cached, **_OPTIONS)(clone)


def _once(build: Any, function: Any, forms: tuple[Form, ...], name: str) -> Any:
    key = function, forms
    if key not in _compiled:
        with _lock:
            if key not in _compiled:
                try:
                    _compiled[key] = _compile(build, function, forms, name)
                except CompileError as error:
                    _compiled[key] = str(error)
    if isinstance(_compiled[key], str):
        raise CompileError(_compiled[key])
    return _compiled[key]


def _compile(build: Any, function: Any, forms: tuple[Form, ...], name: str) -> Any:
    import numba

    from lewis_agents.runtime.struct_types import reference_to

    users = [method for form in forms for method in _declare_methods(form)]
    clone = _own_cloner().clone(function)
    # Numba's cache looks at one file and at no global, so the name holds a digest of all the code.
    digest = fingerprint(function, repr(forms), _machinery())
    _name_apart(clone, digest)
    numbers = list(inspect.signature(function).parameters.values())[len(forms) :]
    kinds = {int: numba.int64, float: numba.float64, bool: numba.boolean}
    arguments = (*map(reference_to, forms), *(kinds[each.annotation] for each in numbers))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", numba.NumbaWarning)
            return _through_cache(partial(build, clone, arguments), clone, digest, name)
    except Exception as error:  # on some code that it cannot take, Numba itself breaks
        if not users or isinstance(error, NotCached):
            raise
        raise shortened(error, users[0].__code__) from None


def _through_cache(build: Callable[[bool], T], clone: FunctionType, digest: str, name: str) -> T:
    """A cache that is damaged or cannot be written costs time, and nothing else."""
    import numba

    try:
        folder = Path(numba.njit(clone, cache=True).stats.cache_path)
    except RuntimeError:
        folder = None
    if files := list(folder.glob(f"*{digest}*")) if folder else []:
        with suppress(Exception):
            return build(True)
        for file in files:
            with suppress(OSError):
                file.unlink()
    if not _may_compile.get():
        raise NotCached
    try:
        for listener in _listeners:
            listener(name)
        with suppress(OSError, EOFError, UnpicklingError):
            return build(folder is not None)
        return build(False)
    finally:
        for listener in _listeners:
            listener(None)


def _declare_methods(form: Form) -> list[FunctionType]:
    """Returns those that a user wrote."""
    import numba
    from numba.extending import overload_method

    from lewis_agents.runtime.struct_types import JITTED, reference_class

    users = [method for _, child in form.children for method in _declare_methods(child)]
    if form.kind == "function" and form.detail not in JITTED:
        clone = _own_cloner().clone(FUNCTIONS[form.detail])
        _name_apart(clone, form.detail)
        JITTED[form.detail] = numba.njit(clone, **_OPTIONS)
    if form.kind not in ("struct", "rule"):
        return users
    methods, checked = METHODS[form.detail]
    if form.detail not in _declared:
        # All that a user's rule reaches is checked, and cloned anew: it may have been edited.
        cloner = Cloner(partial(_jitted, checked=True)) if checked else _own_cloner()
        overloads = {}
        for name, method in methods.items():
            if checked:
                refuse_unsafe(method)
            overloads[name] = _implementation(cloner.clone(method), form.detail)
        owner, options = reference_class(form.detail), {**_OPTIONS, "boundscheck": checked}
        for name, overload in overloads.items():
            overload_method(owner, name, strict=False, jit_options=options)(overload)
        _declared.add(form.detail)
    if checked:
        users += sorted(methods.values(), key=lambda method: package_of(method) in OWN_PACKAGES)
    return users


def _implementation(clone: FunctionType, digest: str) -> Callable[..., FunctionType]:
    def give(*types: object, **named_types: object) -> FunctionType:
        return clone

    give.__signature__ = inspect.signature(clone)  # type: ignore[attr-defined]
    _name_apart(clone, digest)
    return give


@cache
def _own_cloner() -> Cloner:
    from lewis_agents.runtime.intrinsics import BUILT_INS

    return Cloner(partial(_jitted, checked=False), BUILT_INS)


def _jitted(function: FunctionType, clone: FunctionType, checked: bool) -> object:
    from numba.extending import register_jitable

    from lewis_agents.runtime import intrinsics

    if hasattr(function, "native"):
        return getattr(intrinsics, function.__name__)
    if checked:
        refuse_unsafe(function)
    _name_apart(clone, fingerprint(function, checked))
    return register_jitable(boundscheck=checked, **_OPTIONS)(clone)


def _name_apart(clone: FunctionType, digest: str) -> None:
    """Machine code is linked by name, also code that another process compiled and cached."""
    clone.__qualname__ = f"{clone.__name__}_{digest}"


@cache
def _machinery() -> bytes:
    return b"".join(Path(__file__).with_name(name).read_bytes() for name in _MACHINERY)
