"""What a player observes or chooses: a symbol, or a row with a symbol for each part."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray

from lewis_env.checks import InputError, Ints, checked_rows, refusal, symbol
from lewis_env.games.rows import Parts
from lewis_env.games.script import Move

Size = int | Parts  # a number of symbols, or one for each part of a row


def observation_size(move: Move) -> Size:
    return move.observation_parts or move.observations


def action_size(move: Move) -> Size:
    return move.action_parts or move.actions


def space_of(size: Size) -> spaces.Space[Any]:
    return spaces.MultiDiscrete(list(size)) if isinstance(size, tuple) else spaces.Discrete(size)


def action_check(size: Size) -> Callable[[str, object, Any], Any]:
    """It takes a name, one action and `size`, and returns an integer or a copy of the row."""
    return checked_rows if isinstance(size, tuple) else symbol


def checked_actions(name: str, actions: ArrayLike, copies: int, size: Size) -> Ints:
    """A copy of `actions`, one in range for each game."""
    if isinstance(size, tuple):
        return checked_rows(name, actions, size, copies)
    try:
        array: NDArray[Any] = np.asarray(actions)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} must be an array of integers: {error}") from None
    if array.shape == (copies,) and array.dtype.kind in "iu":
        array = array.astype(np.int64)
        if array.view(np.uint64).max() < size:  # as unsigned, a negative one is huge
            return array
    allowed = f"{copies} integers from 0 to {size - 1}"
    if array.ndim and array.shape != (copies,):
        raise InputError(f"{name} must be {allowed}, of shape ({copies},), not {array.shape}")
    raise refusal(name, allowed, array)
