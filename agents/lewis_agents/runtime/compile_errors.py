"""Why a user's rule cannot be compiled, or must not be, with the line that is at fault."""

import dis
import linecache
import random
import re
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType

import numpy as np

from lewis_agents.runtime.fingerprint import OWN_PACKAGES
from lewis_env.checks import InputError

UNSEEDED = "Compiled, the global generators would ignore the seed. Use move.rng.random()."
RECURSIVE = "Numba crashes on a cached function that calls itself. Use a loop."
# Numba checks no index that goes through these.
UNCHECKED = ("flat", "ctypes", "as_strided", "carray", "farray", "itemset", "put")
# Their code is compiled already, and keeps the constants that it was compiled with.
_OPAQUE = ("numba.np.ufunc", "numba.core.ccallback", "numba.experimental", "numba.stencils")
_NOISE = (
    *("Failed in", "No implementation of", "There are", "- Of which", "Overload", "With arg"),
    *("Rejected as", "- Resolution failure", ">>>", "Internal error at"),
)


class CompileError(InputError):
    """A rule holds Python that Numba cannot compile."""


def compile_error(file: str, line: int, cause: str) -> CompileError:
    return CompileError(
        f"this rule cannot be compiled: {source_line(file, line)}\n{cause}\n"
        'Compiled rules take numbers, arrays, math and most of NumPy. With engine="env" it runs '
        "as plain Python."
    )


def source_line(file: str, line: int) -> str:
    linecache.checkcache(file)
    return f"{file}, line {line}\n    {linecache.getline(file, line).strip()}"


def shortened(error: Exception, fallback: CodeType) -> CompileError:
    """Numba reports every level of the call. Keep the innermost place in the user's code."""
    report = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    places = re.findall(r'(?:File "|at )([^"\n]+?)(?:", line | \()(\d+)', report)
    ours = re.compile(rf"(^|[/\\])(numba|{'|'.join(OWN_PACKAGES)})[/\\]")
    theirs = ((file, int(line)) for file, line in places if not ours.search(file))
    file, line = next(theirs, (fallback.co_filename, fallback.co_firstlineno))
    lines = report.partition("During:")[0].splitlines()
    causes = (text.strip().removeprefix("TypingError: ") for text in lines)
    cause = next((text for text in causes if text and not text.startswith(_NOISE)), "")
    cause = re.sub(r"( of type)? struct_[0-9a-f]+", "", cause)[:200]
    if "'super'" in cause:
        cause += " Write Parent.update(self, …)."
    return compile_error(file, line, cause)


def refuse_unsafe(function: FunctionType) -> None:
    """Refuse what Numba would compile into a wrong number or a crash."""
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    scope = function.__globals__ | {name: cell.cell_contents for name, cell in cells}
    value = None
    for step in _instructions(function.__code__):
        if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
            value = scope.get(step.argval)
            name = getattr(value, "__name__", "") if _is_numerical(value) else ""
        elif step.opname in ("LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR"):
            name = step.argval
            value = getattr(value, name, None) if isinstance(value, ModuleType) else None
        else:
            continue
        recurs = getattr(value, "py_func", value) is function
        if cause := RECURSIVE if recurs else _danger(name, value):
            line = step.positions and step.positions.lineno
            raise compile_error(function.__code__.co_filename, line or 0, cause)


def _danger(name: str, value: object) -> str | None:
    generators = random.Random | np.random.RandomState
    if value is random or value is np.random:
        return UNSEEDED
    if isinstance(getattr(value, "__self__", None), generators):
        return UNSEEDED
    if str(getattr(value, "__module__", "")).startswith("numpy.random"):
        return UNSEEDED
    if name in UNCHECKED:
        return f"Compiled, no index would be checked in {name}. Index the array, or its ravel()."
    if type(value).__module__.startswith(_OPAQUE):
        return "A helper must be a plain function, or one marked @numba.njit."
    return None


def _is_numerical(value: object) -> bool:
    return str(getattr(value, "__module__", "")).startswith(("numpy", "numba"))


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _instructions(inner)
