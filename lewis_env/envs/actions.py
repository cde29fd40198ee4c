"""What a player may choose: a symbol below a count, or a row with a symbol for each part."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lewis_env.checks import InputError, Ints, refusal

Size = int | tuple[int, ...]  # a number of symbols, or one for each part of a row


def checked_actions(name: str, actions: ArrayLike, copies: int, size: Size) -> Ints:
    """A copy of `actions`, one in range for each game."""
    try:
        array: NDArray[Any] = np.asarray(actions)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} must be an array of integers: {error}") from None
    rows = isinstance(size, tuple)
    shape = (copies, len(size)) if isinstance(size, tuple) else (copies,)
    if array.shape == shape and array.dtype.kind in "iu":
        array = array.astype(np.int64)
        unsigned = array.view(np.uint64)  # so that a negative one is huge
        if (unsigned < size).all() if rows else unsigned.max() < size:
            return array
    allowed = f"{copies} rows of integers below {size}"
    if isinstance(size, int):
        allowed = f"{copies} integers from 0 to {size - 1}"
    if array.ndim and array.shape != shape:
        raise InputError(f"{name} must be {allowed}, of shape {shape}, not {array.shape}")
    raise refusal(name, allowed, array)
