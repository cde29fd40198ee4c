"""What differs between compiled code and the same code in plain Python."""

from collections.abc import Callable
from typing import TypeVar

F = TypeVar("F", bound=Callable[..., object])


def compiles() -> bool:
    """False under `NUMBA_DISABLE_JIT`, where the same code runs as plain Python."""
    import numba

    return not numba.config.DISABLE_JIT


def _intrinsic(function: F) -> F:
    """Compiled code uses the function of the same name in `intrinsics`."""
    function.native = "intrinsics"  # type: ignore[attr-defined]
    return function


@_intrinsic
def call(function: Callable[..., int], *arguments: object) -> int:
    """Compiled, `function` is an address from `compiler.by_address`.

    Numba compiles a function again into each of its callers, and theirs. A call by address ends
    that, and leaves the callee open until the code runs. No exception comes through it.
    """
    return function(*arguments)


@_intrinsic
def prefetch(array: object, index: int) -> None:
    """Compiled, the processor begins to load that entry of a struct's array."""
