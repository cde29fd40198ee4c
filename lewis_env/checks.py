"""The error that bad input gets, and the checks that raise it."""

import difflib
import math
import numbers
import operator
import reprlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
TRUTH_WORDS = {
    **dict.fromkeys(("true", "yes", "y", "on", "1"), True),
    **dict.fromkeys(("false", "no", "n", "off", "0"), False),
}


class InputError(ValueError):
    """Something that the caller gave cannot be used. The message names the cause."""


def refusal(name: str, allowed: str, value: object) -> InputError:
    shown = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    return InputError(f"{name} must be {allowed}, not {reprlib.repr(shown)}")


@contextmanager
def at(place: str) -> Iterator[None]:
    """Put `place` before the message of a refusal."""
    try:
        yield
    except InputError as error:
        if not place:
            raise
        raise InputError(f"{place}: {error}") from None


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    """Check for an integer from `low` to `high`. A whole float, such as 1e5, is one."""
    if not (_is_real(value) and low <= value <= high and value == int(value)):
        raise refusal(name, f"a whole number from {low:,} to {high:,}", value)
    return int(value)


def real_number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    value = value.item() if isinstance(value, np.generic) else value
    if not (_is_real(value) and low <= value <= high and abs(value) < 1e308):
        allowed = "a finite number"
        if high < math.inf:
            allowed = f"a number from {low:g} to {high:g}"
        elif low > -math.inf:
            allowed = f"a finite number of at least {low:g}"
        raise refusal(name, allowed, value)
    return float(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise refusal(name, "true or false", value)
    return bool(value)


def finite_array(name: str, value: Any, dimensions: int | None, allowed: str) -> Floats:
    """Return a copy of `value` as a non-empty array of finite numbers."""
    try:
        array = np.array(value, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError, RuntimeError):  # the last is PyTorch's
        raise refusal(name, allowed, value) from None
    if dimensions not in (None, array.ndim) or array.size == 0 or not np.isfinite(array).all():
        raise refusal(name, allowed, value)
    return array


def one_of(name: str, value: Any, choices: Iterable[str]) -> str:
    """Return the choice that `value` spells, whatever its case, spaces, `-` and `_`."""
    by_spelling = {spelling(choice): choice for choice in choices}
    typed = spelling(str(value))
    if typed in by_spelling:
        return by_spelling[typed]
    nearest = difflib.get_close_matches(typed, by_spelling, n=1, cutoff=0.5)
    hint = f" Did you mean {by_spelling[nearest[0]]!r}?" if nearest else ""
    allowed = ", ".join(by_spelling.values()) or "none"
    raise InputError(f"{name} {value!r} is unknown.{hint} Allowed: {allowed}")


def known_keys(name: str, given: Iterable[tuple[str, Any]], keys: Iterable[str]) -> dict[str, Any]:
    """Respell each given key as one of `keys`, and refuse one that stands twice."""
    keys = list(keys)
    found: dict[str, Any] = {}
    for typed, value in given:
        key = typed if typed in keys else one_of(name, typed, keys)
        if key in found:
            raise InputError(f"{name} {key!r} is given twice")
        found[key] = value
    return found


def symbol(name: str, value: Any, count: int) -> int:
    """Check for an index below `count`: a Python or NumPy integer, or a 0-d array of one."""
    try:
        index = value.__index__()
    except (AttributeError, TypeError):
        index = -1
    if not 0 <= index < count:
        raise refusal(name, f"an integer from 0 to {count - 1}", value)
    return index


def checked_rows(name: str, value: Any, parts: Sequence[int], count: int | None = None) -> Ints:
    """A copy of one row of integers, each below the size of its part, or of `count` such rows."""
    shape = (len(parts),) if count is None else (count, len(parts))
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:  # the last is PyTorch's
        raise InputError(f"{name} must be an array of integers of shape {shape}: {error}") from None
    if array.shape == shape and array.dtype.kind in "iu":
        array = array.astype(np.int64)
        if count is None:  # NumPy takes longer than Python over a few entries
            entries = array.tolist()
            if min(entries) >= 0 and all(map(operator.lt, entries, parts)):
                return array
        elif ((array >= 0) & (array < parts)).all():
            return array
    rows = "a row" if count is None else f"{count:,} rows"
    allowed = f"{rows} of {len(parts)} integers, from 0 and below {reprlib.repr(list(parts))}"
    if array.ndim and array.shape != shape:
        raise InputError(f"{name} must be {allowed}, of shape {shape}, not {array.shape}")
    raise refusal(name, allowed, array)


def any_rows(name: str, value: Any, parts: Sequence[int]) -> Ints:
    """As `checked_rows`, for any number of rows."""
    try:
        count = len(value)
    except TypeError:
        raise refusal(name, f"a list of rows of {len(parts)} integers", value) from None
    if not count:
        return np.zeros((0, len(parts)), np.int64)
    if isinstance(value, list | tuple | np.ndarray) and isinstance(value[0], numbers.Number):
        raise refusal(name, f"a list of rows, such as [{[0] * len(parts)}], even for one", value)
    return checked_rows(name, value, parts, count)


def _is_real(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def spelling(text: str) -> str:
    """The same for all ways to type it."""
    return "-".join(text.lower().replace("_", " ").split())
