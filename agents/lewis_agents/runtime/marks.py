"""Marks that tell the compiler how to treat a function."""

from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


def out_of_line(function: F) -> F:
    """Keep a large or seldom called function out of its callers' loops."""
    function.out_of_line = True  # type: ignore[attr-defined]
    return function


def natively(module: str) -> Callable[[F], F]:
    """In compiled code, use the function of the same name in this module of `native`."""

    def mark(function: F) -> F:
        function.native = module  # type: ignore[attr-defined]
        return function

    return mark
