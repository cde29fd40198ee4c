"""Lays a table out in one block of memory, and ties it to a rule."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lewis_agents.runtime.binding import CATCHING, HOOKS, Binding, State, randomize, reveal, update
from lewis_agents.runtime.cloning import PlainRule
from lewis_agents.runtime.compiler import by_address
from lewis_agents.runtime.equations import Equations, Random
from lewis_agents.runtime.portable import compiles
from lewis_agents.runtime.sampling import Stream
from lewis_agents.runtime.structs import Form, Handle, Inlinable, Known, address_of, aligned_zeros
from lewis_agents.runtime.table import BAD_ROW, GROUP, UNREPORTED, Table, audit, audit_some, settle
from lewis_env.checks import InputError, Ints, refusal

FRACTION = "a rule stores a fraction in an array of integers. Make it of floats in start()"
MESSAGES = {
    BAD_ROW: "a rule's probabilities() must return one finite number, not negative, for each "
    "action",
    UNREPORTED: "a row's probabilities changed, but the rule's update() did not say so. Return ROW "
    "if only the played row can change, and else ALL. probabilities() must depend on the state "
    "alone",
}
_FUNCTIONS = ("update", "refresh", "reveal", "randomize", "settle", "audit", "audit_some")


class WholeNumbers(np.ndarray):
    """Integers that refuse a fraction, where NumPy would cut it off."""

    def __setitem__(self, index: Any, value: Any) -> None:
        if self.dtype.kind == "i" and np.any(np.asarray(value) % 1):
            raise InputError(FRACTION)
        super().__setitem__(index, value)


class RuleTable(NamedTuple):
    """`table` is the one to play with. `plain` shares its memory, and is for plain Python."""

    table: Table
    plain: Table
    binding: Binding

    @property
    def compiled(self) -> bool:
        return self.table is not self.plain


def state_arrays(rule: Equations, state: State) -> list[np.ndarray]:
    arrays = list(state) if isinstance(state, tuple) else [state]
    if not all(isinstance(each, np.ndarray) and each.dtype.kind in "biuf" for each in arrays):
        name = f"the result of {type(rule).__name__}.start()"
        raise refusal(name, "a NumPy array of numbers, or a tuple of them", state)
    return arrays


def empty_table(observations: int, actions: int) -> Table:
    """A table with no rule, whose weights the caller writes."""
    table = _laid_out(observations, actions, [], np.zeros(1, np.int64))[0]
    table.stamps[:] = table.epoch[0]
    return _without_functions(table, Handle(None)) if compiles() else table


def rule_table(
    rule: Equations,
    shape: tuple[int, int],
    state: State,
    kinds: Sequence[str],
    compiled: bool,
    alarm: Ints | None = None,
    rng: Random | None = None,
) -> RuleTable:
    """`kinds` holds a type for each array of `state`. Only plain Python takes another `rng`."""
    arrays = [a.astype(kind) for a, kind in zip(state_arrays(rule, state), kinds, strict=True)]
    alarm = np.zeros(1, np.int64) if alarm is None else alarm
    plain, (fault, *arrays) = _laid_out(*shape, [np.zeros(4), *arrays], alarm)
    plain.watches, plain.randomizes = rule.watches, rule.randomizes
    plain.audited = checked = not rule.built_in
    if checked:
        arrays = [each.view(WholeNumbers) if each.dtype.kind == "i" else each for each in arrays]
    frozen = [each.view() for each in arrays]
    for view in frozen:
        view.flags.writeable = False
    states = _shaped_like(state, arrays), _shaped_like(state, frozen), plain.out
    flags, stream = (Known(checked), Known(rule.reports_changes)), Stream(plain.block[:1])
    bound = Binding(plain.block, rule, *flags, states, stream, fault)
    in_python: Any = PlainRule(rule) if checked else rule
    plain.binding = binding = replace(bound, rule=in_python, rng=rng or stream)
    if not compiled:
        return RuleTable(plain, plain, binding)
    table = _without_functions(plain, handle := Handle(bound))
    form, name = _table_form(), type(rule).__name__
    for hook, needed in zip(HOOKS, (True, rule.watches, rule.randomizes), strict=True):
        if needed:
            # A built-in rule raises only for what reveal() is told.
            safe = CATCHING[hook] if checked or hook is reveal else hook
            setattr(table, hook.__name__, by_address(safe, handle.form, form, name=name))
    for function in (settle, audit, audit_some) if checked else (settle,):
        setattr(table, function.__name__, by_address(function, form, name="the tables"))
    vars(table).update(
        refresh=table.update,
        update=Inlinable(table.update, CATCHING[update] if checked else update),
        settle=Inlinable(table.settle, settle),
    )
    return RuleTable(table, plain, binding)


def fault_of(made: Sequence[RuleTable], blocks: Sequence[NDArray[np.uint64]]) -> Exception:
    """Why the alarm of these tables is set. `blocks` holds each one's copies, a row for each.

    A call that raised is made again in plain Python, which tells the error and its line.
    """
    if message := MESSAGES.get(made[0].plain.alarm.item()):
        return InputError(message)
    for (_, table, bound), copies in zip(made, blocks, strict=True):
        hooks = copies[:, (address_of(bound.fault) - address_of(table.block)) // 8]
        for failed in copies[np.flatnonzero(hooks)[:1]]:
            table.block[:] = failed
            hook, first, second, third = bound.fault.tolist()
            try:
                with np.errstate(all="ignore"):
                    calm = replace(table, alarm=np.zeros(1, np.int64))
                    HOOKS[int(hook) - 1](bound, calm, int(first), int(second), third)
            except Exception as error:
                return error
    return InputError("a rule raised an error, or used an index outside an array, when compiled")


def _laid_out(
    observations: int, actions: int, others: list[np.ndarray], alarm: Ints
) -> tuple[Table, list[np.ndarray]]:
    """The table, and copies of the `others` in its block."""
    width = actions + -actions % GROUP
    cells, stamps = np.zeros(observations * width), np.zeros(observations, np.int64)
    keys, epoch = np.zeros(2, np.uint64), np.array([1, 0])
    arrays = [keys, epoch, stamps, np.zeros(observations), cells, cells, np.zeros(actions), *others]
    ends = np.cumsum([0, *(-(-array.nbytes // 8) for array in arrays)]).tolist()
    block = aligned_zeros(ends[-1], np.uint64)
    views: list[np.ndarray] = []
    for array, start in zip(arrays, ends, strict=False):
        views.append(np.ndarray(array.shape, array.dtype, block, 8 * start))
        views[-1][...] = array
    table = Table(
        block,
        len(block),
        None,
        update=update,
        refresh=update,
        reveal=reveal,
        randomize=randomize,
        settle=settle,
        audit=audit,
        audit_some=audit_some,
        watches=False,
        randomizes=False,
        audited=False,
        observations=observations,
        actions=actions,
        width=width,
        alarm=alarm,
        draws=Stream(block[1:2]),
        epoch=views[1],
        stamps=views[2],
        scales=views[3],
        weights=views[4],
        sums=views[5],
        out=views[6],
    )
    return table, views[7:]


def _without_functions(table: Table, binding: Handle) -> Table:
    addresses: dict[str, Any] = dict.fromkeys(_FUNCTIONS, 0)
    return replace(table, binding=binding, **addresses)


@cache
def _table_form() -> Form:
    return Handle(empty_table(1, 1)).form


def _shaped_like(state: State, arrays: list[np.ndarray]) -> State:
    if not isinstance(state, tuple):
        return arrays[0]
    return state._make(arrays) if hasattr(state, "_make") else tuple(arrays)
