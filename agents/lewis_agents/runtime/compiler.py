"""Compiles a plain function, and all that it calls, for one form of record."""

import inspect
import re
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import CellType, FunctionType, ModuleType
from typing import Any

from lewis_agents.runtime.fingerprint import (
    OWN_PACKAGES,
    fingerprint,
    is_library,
    package_of,
    read_code,
)
from lewis_agents.runtime.records import METHODS, Form
from lewis_env.checks import InputError

_kernels: dict[tuple[Any, ...], Any] = {}
_jitted: dict[str, Any] = {}
_declared: set[str] = set()
_listeners: list[Callable[[str | None], object]] = []
_lock = threading.RLock()


class CompileError(InputError):
    """A rule holds Python that Numba cannot compile."""


@contextmanager
def on_compile(listener: Callable[[str | None], object]) -> Iterator[None]:
    """`listener(name)` is called before code is compiled, and then with None."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def kernel(function: Any, form: Form, *arguments: str, release_gil: bool = False) -> Any:
    """`function(record, ...)` as machine code that takes the record's address in its place.

    The result is cached on disk under a digest of all the code in it.
    """
    key = function, form, arguments
    if key not in _kernels:
        with _lock:
            if key not in _kernels:
                for listener in _listeners:
                    listener("the rules")
                _kernels[key] = _compile(function, form, arguments, release_gil)
                for listener in _listeners:
                    listener(None)
    if isinstance(_kernels[key], str):
        raise CompileError(_kernels[key])
    return _kernels[key]


def _compile(function: Any, form: Form, arguments: tuple[str, ...], release_gil: bool) -> Any:
    import numba

    from lewis_agents.runtime import references

    _declare_methods(form)
    machinery = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    name = fingerprint(function, repr(form), arguments, *machinery)
    signature = (references.reference_to(form), *(getattr(numba, kind) for kind in arguments))
    dispatcher = numba.jit(
        _clone(function, name), cache=True, nogil=release_gil, **_shared_options()
    )
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", numba.NumbaWarning)
            return dispatcher.compile(signature)
    except OSError:
        raise
    except (numba.core.errors.NumbaError, numba.core.errors.UnsupportedBytecodeError) as error:
        return _short_message(str(error), form)
    except Exception as error:  # on some code that it cannot take, Numba itself breaks
        return _short_message(_as_report(error), form)


def _declare_methods(form: Form) -> None:
    from numba.extending import overload_method

    from lewis_agents.runtime.references import reference_class

    for _, child in form.children:
        _declare_methods(child)
    if form.kind == "record" and form.detail not in _declared:
        _declared.add(form.detail)
        for name, method in METHODS[form.detail].items():
            declare = overload_method(
                reference_class(form.detail), name, strict=False, jit_options=_options(method)
            )
            declare(_implementation(name, form.detail))


def _implementation(name: str, digest: str) -> Any:
    def give(*types: Any, **named_types: Any) -> Any:
        return _clone(METHODS[digest][name], digest)

    give.__signature__ = inspect.signature(METHODS[digest][name])  # type: ignore[attr-defined]
    return give


def _shared_options() -> dict[str, Any]:
    from lewis_agents.runtime.lowering import Pipeline

    # NumPy's error model lets loops with a division use vector instructions.
    return {"error_model": "numpy", "no_cfunc_wrapper": True, "pipeline_class": Pipeline}


def _options(function: Any) -> dict[str, Any]:
    return {
        **_shared_options(),
        "no_cpython_wrapper": True,
        "forceinline": not hasattr(function, "out_of_line"),
        # A stray index in a user's rule must raise, as it does in Python.
        "boundscheck": package_of(function) not in OWN_PACKAGES,
    }


def _jit(function: Any) -> Any:
    import numba

    if hasattr(function, "native"):
        return getattr(import_module(f"{__package__}.{function.native}"), function.__name__)
    digest = fingerprint(function, function.__module__, function.__code__.co_firstlineno)
    if digest not in _jitted:
        clone = _clone(function, digest, resolve=False)
        _jitted[digest] = numba.jit(clone, **_options(function))
        _resolve(clone)  # afterwards, since a function may call itself
    return _jitted[digest]


def _clone(function: Any, digest: str, resolve: bool = True) -> FunctionType:
    """A copy whose name is its own in Numba's cache, and that calls compiled functions."""
    cells = tuple(CellType(cell.cell_contents) for cell in function.__closure__ or ())
    scope = dict(function.__globals__)
    clone = FunctionType(function.__code__, scope, None, function.__defaults__, cells)
    clone.__qualname__ = f"{function.__name__}_{digest}"
    if resolve:
        _resolve(clone)
    return clone


def _resolve(clone: FunctionType) -> None:
    _, loaded, names = read_code(clone.__code__)
    scope, origin = clone.__globals__, package_of(clone)
    scope.update({n: _compiled(scope[n], origin, names) for n in loaded if n in scope})
    for cell in clone.__closure__ or ():
        cell.cell_contents = _compiled(cell.cell_contents, origin, names)


def _compiled(value: Any, origin: str, names: tuple[str, ...]) -> Any:
    a_rule = isinstance(value, type) and hasattr(value, "hooks")  # as in Parent.update(self, …)
    if not (a_rule or isinstance(value, FunctionType | ModuleType)) or is_library(value, origin):
        return value
    if isinstance(value, FunctionType):
        return _jit(value)
    stand_in = ModuleType(value.__name__)
    for name in set(dir(value)).intersection(names):
        others = tuple(other for other in names if other != name)
        setattr(stand_in, name, _compiled(getattr(value, name), package_of(value), others))
    return stand_in


def _as_report(error: Exception) -> str:
    """The cause and the places, innermost first, that Numba would have named."""
    owners: Any = [
        frame.f_locals.get("self") for frame, _ in traceback.walk_tb(error.__traceback__)
    ]
    in_place = "Inplace" in str(type(owners[-1]).__mro__)
    cause = "It changes an array of integers, or the state in probabilities(), in place."
    places = [f"During: typing at {each.loc}" for each in owners[::-1] if hasattr(each, "loc")]
    return "\n".join([cause if in_place else str(error), *places])


def _short_message(report: str, form: Form) -> str:
    """Numba reports every level of the call. Keep the innermost place in the user's code."""
    import linecache

    report = re.sub(r"\x1b\[[0-9;]*m", "", report)
    places = re.findall(r'(?:File "|at )([^"\n]+?)(?:", line | \()(\d+)', report)
    ours = re.compile(rf"(^|[/\\])(numba|{'|'.join(OWN_PACKAGES)})[/\\]")
    theirs = [(file, int(line)) for file, line in places if not ours.search(file)]
    file, line = (theirs or _user_methods(form) or [("the rule", 0)])[0]
    noise = (
        *("Failed in", "No implementation of", "There are", "- Of which", "Overload", "With arg"),
        *("Rejected as", "- Resolution failure", ">>>", "Internal error at"),
    )
    causes = [
        text.strip().removeprefix("TypingError: ")
        for text in report.partition("During:")[0].splitlines()
    ]
    cause = next((text for text in causes if text and not text.startswith(noise)), "")
    cause = re.sub(r"( of type)? record_[0-9a-f]+", "", cause)
    cause += " Write Parent.update(self, …)." if "'super'" in cause else ""
    return (
        f"this rule cannot be compiled: {file}, line {line}\n"
        f"    {linecache.getline(file, line).strip()}\n{cause[:200]}\n"
        'Compiled rules take numbers, arrays, math and most of NumPy. With engine="env" it runs '
        "as plain Python."
    )


def _user_methods(form: Form) -> list[tuple[str, int]]:
    methods = METHODS[form.detail].values() if form.kind == "record" else ()
    codes = [method.__code__ for method in methods if package_of(method) not in OWN_PACKAGES]
    inner = [place for _, child in form.children for place in _user_methods(child)]
    return [(code.co_filename, code.co_firstlineno) for code in codes] + inner
