"""Feedback loops: the chances `[type, response, next type]`, and those that have a name."""

import numpy as np
from numpy.typing import ArrayLike

from lewis_env.checks import Floats, InputError, finite_array, refusal

MAX_ENTRIES = 1 << 24  # 256 types
SUM_TOLERANCE = 1e-5  # room for float32
LOOPS = ("retry", "ladder", "echo")


def named_loop(name: str, prior: Floats, success: Floats) -> Floats:
    """`success` is `[type, signal, response]`. A response is right if none can do better."""
    types, responses = len(prior), success.shape[-1]
    _check_size(types * responses * types)
    only = np.eye(types)
    if name == "echo":
        if responses != types:
            raise InputError(
                f"transitions 'echo' need a response for each type, and the payoffs have "
                f"{responses} for {types}. Give a table [type, response, next type]"
            )
        return np.tile(only, (types, 1, 1))
    best = success.max(axis=1)
    right = np.isclose(best, best.max(axis=1, keepdims=True), 1e-14, 0)[:, :, None]
    if name == "retry":
        return np.where(right, prior, only[:, None])
    return np.where(right, np.roll(only, 1, axis=1)[:, None], only[0])


def checked_transitions(given: ArrayLike) -> Floats:
    """A copy whose rows sum to 1."""
    allowed = f"a table [type, response, next type] of probabilities, or one of {', '.join(LOOPS)}"
    table = finite_array("transitions", given, None, allowed)
    if table.ndim == 2:
        raise InputError(
            f"transitions must be {allowed}, not of shape {table.shape}. If the response does not "
            "matter, repeat each type's row for every response"
        )
    if table.ndim != 3:
        raise refusal("transitions", allowed, given)
    _check_size(table.size)
    totals = table.clip(-2, 2).sum(axis=2, keepdims=True)
    wrong = (table < 0).any(axis=2) | (np.abs(totals[..., 0] - 1) > SUM_TOLERANCE)
    if wrong.any():
        true_type, response = np.argwhere(wrong)[0].tolist()
        raise refusal(
            f"transitions for type {true_type} and response {response}",
            "probabilities of the next type, none negative and with a sum of 1",
            table[true_type, response],
        )
    # Rows that are right but for rounding stay, so a saved game is rebuilt to the last bit.
    return table / np.where(np.abs(totals - 1) < 1e-13, 1, totals)


def reachable(prior: Floats, transitions: Floats) -> np.ndarray:
    """Which types can occur. `transitions` has the type first and the next type last."""
    found = new = prior > 0
    while new.any() and not found.all():
        new = transitions[new].reshape(-1, len(prior)).any(axis=0) & ~found
        found = found | new
    return found


def _check_size(entries: int) -> None:
    if entries > MAX_ENTRIES:
        raise InputError(
            f"transitions would have {entries:,} entries, and the limit is {MAX_ENTRIES:,}, "
            "as for 256 types"
        )
