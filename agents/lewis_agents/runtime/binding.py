"""A rule bound to one agent's state, and the small functions through which a table calls it.

They are all that is compiled for a rule, and are called by address. So the engine is compiled
once, whatever rules meet in it.
"""

from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lewis_agents.runtime.equations import ALL, NOTHING, ROW, Equations, Move, Random
from lewis_agents.runtime.portable import call
from lewis_agents.runtime.structs import Known, Struct
from lewis_agents.runtime.table import BAD_ROW, NO_ACTION, RAISED, Table
from lewis_env.checks import Floats

State = Any  # an array, or a tuple of them, as the rule's start() made it


class Binding(Struct):
    block: NDArray[np.uint64]
    rule: Equations
    checked: Known  # a user's rule
    reports_changes: Known
    arrays: tuple[State, State, Floats]  # the state; the same, read-only; and `out`
    rng: Random
    fault: Floats  # the first call that raised: its hook's number, and its arguments


Hook = Callable[[Binding, Table, int, int, float], int]


def update(bound: Binding, table: Table, row: int, action: int, payoff: float) -> int:
    """Learn, unless there is `NO_ACTION`. Then work the row out again, if only it has changed."""
    state, frozen, out = bound.arrays
    start = row * table.width
    if action != NO_ACTION:
        if bound.checked:
            call(table.audit_some, table)
        chance = table.weights[start + action] / table.sums[start + table.width - 1]
        answer = bound.rule.update(state, Move(row, action, payoff, chance, bound.rng))
        told = _changes(answer, bound.reports_changes)
        if told == ALL:
            table.epoch[0] += 1
        if told != ROW:
            return told
    weights = bound.rule.probabilities(frozen, row, out)
    if bound.checked and len(weights) != len(out):
        table.alarm[0] = BAD_ROW
        return NOTHING
    changes = 1 if action == NO_ACTION or bound.checked else 0
    for index in range(len(out)):
        changes += table.weights[start + index] != weights[index]
        table.weights[start + index] = weights[index]
    return call(table.settle, table, row) if changes else NOTHING


def reveal(bound: Binding, table: Table, true_type: int, signal: int, response: float) -> int:
    answer = bound.rule.reveal(bound.arrays[0], true_type, signal, int(response))
    return _changes(answer, bound.reports_changes)


def randomize(bound: Binding, table: Table, _first: int, _second: int, _third: float) -> int:
    bound.rule.randomize(bound.arrays[0], bound.rng)
    table.epoch[0] += 1
    return ALL


def _changes(answer: int | None, believed: Known) -> int:
    if answer is None:
        return ALL
    return int(answer) if believed and NOTHING <= answer <= ROW else ALL


def _caught(bound: Binding, table: Table, first: int, second: int, third: float) -> int:
    """No exception comes through a call by address, so this notes the call that raised one."""
    if not table.alarm[0]:
        try:
            return _HOOK(bound, table, first, second, third)
        except Exception:
            table.alarm[0], fault = RAISED, bound.fault
            fault[0], fault[1], fault[2], fault[3] = _NUMBER, first, second, third
    return NOTHING


def _catching(hook: Hook, number: int) -> Hook:
    """A copy of `_caught`. A closure would do, but Numba does not find one again in its cache."""
    copy = FunctionType(_caught.__code__, globals() | {"_HOOK": hook, "_NUMBER": number})
    copy.__annotations__ = _caught.__annotations__
    return copy


HOOKS: tuple[Hook, ...] = (update, reveal, randomize)
_HOOK, _NUMBER = update, 1
CATCHING = {hook: _catching(hook, number) for number, hook in enumerate(HOOKS, start=1)}
