"""Reads a table of numbers from lists, arrays, tensors or data frames."""

import numpy as np

from lewis_env.checks import InputError, refusal


def as_rows(
    name: str, given: object, whole: bool = True, fill: int | None = None, advice: str = ""
) -> np.ndarray:
    """A 2-D array. Short rows are filled with `fill`, or else refused with the `advice`."""
    rows = as_array(given)
    if rows.dtype == object and rows.ndim:  # rows of unequal length, or pandas' own types
        rows = as_array(_evened(name, rows.tolist(), fill, advice))
    kind = "whole numbers" if whole else "numbers"
    if rows.ndim > 2:
        raise InputError(
            f"{name} has the shape {rows.shape}, but must be rows of {kind}. If the last axis is "
            "one-hot or holds scores, give its argmax"
        )
    if not rows.ndim or rows.dtype.kind not in "biuf":
        raise refusal(name, f"rows of {kind}", given)
    if not rows.size:
        raise InputError(f"{name} is empty")
    rows = rows.reshape(len(rows), -1)
    if rows.dtype.kind == "f":
        sound = np.isfinite(rows) & ((rows == rows.round()) | (not whole))
        if not sound.all():
            row, column = np.argwhere(~sound)[0]
            raise InputError(f"{name} must hold {kind}, but row {row} has {rows[row, column]}")
    return rows.astype(np.int64) if np.can_cast(rows.dtype, np.int64) else rows


def as_array(given: object) -> np.ndarray:
    """An array of objects where it can be none of numbers."""
    if hasattr(given, "detach"):  # a tensor may have a gradient, or lie on another device
        given = given.tolist()  # type: ignore[attr-defined]
    try:
        return np.asarray(given)
    except (ValueError, TypeError, RuntimeError):
        items = given if isinstance(given, list | tuple) else ()
        return np.fromiter(items, object, len(items))


def _evened(name: str, rows: list[object], fill: int | None, advice: str) -> list[object]:
    rows = [row.tolist() if hasattr(row, "tolist") else row for row in rows]
    lists = [list(row) for row in rows if isinstance(row, list | tuple)]
    sizes = list(map(len, lists))
    if len(lists) < len(rows) or len(set(sizes)) < 2:
        return rows
    if fill is None:
        other = next(row for row, size in enumerate(sizes) if size != sizes[0])
        cause = f"{name} is ragged: row 0 has length {sizes[0]} and row {other} has {sizes[other]}"
        raise InputError(f"{cause}. {advice}" if advice else cause)
    longest = max(sizes)
    return [row + [fill] * (longest - len(row)) for row in lists]
