"""A script made ready for play: each step, observation and payoff as a function of the values."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from operator import itemgetter
from typing import Any

import numpy as np

from lewis_env.checks import InputError
from lewis_env.envs.nature import Reader, Values, checked_table, digits, nature_steps
from lewis_env.games.script import (
    TYPE,
    Error,
    Factor,
    Move,
    Payoff,
    Script,
    Variable,
    identity,
)

MAX_LISTED_CELLS = 4096


@dataclass(frozen=True, slots=True)
class Turn:
    variable: Variable
    actions: int
    observe: Reader
    error: Variable  # the first on its action, or 0; so common that the referee settles it itself
    then: tuple[Callable[[Values], None], ...]  # what else waited for this move
    pay_many: Reader


class Plan:
    def __init__(self, script: Script) -> None:
        self.script, sizes = script, script.sizes
        self.nature = nature_steps(script)
        # For each variable, the last move on which it depends; -1 if it is known ahead.
        # A type that the last game leaves counts as a move.
        self.waits_for: list[Variable] = [-1 if script.next_type is None else TYPE]
        for variable in range(TYPE + 1, len(sizes)):
            step = self.nature.get(variable)
            waits = [self.waits_for[source] for source in step.reads] if step else [variable]
            self.waits_for.append(max(waits, default=-1))
        self.after_the_type = [self.nature[v].settle for v in self._waiting_for(TYPE)]
        self.turns = [self._turn(move) for move in script.moves]
        self.success = _payoff((script.success,), script, many=False)
        self.success_many = _payoff((script.success,), script, many=True)
        self.pay = _payroll(script)
        self.agents = [
            [script.agent_name(move, member) for member in range(script.members)]
            for move in range(len(script.moves))
        ]
        shared_names = len(set().union(*self.agents)) < len(script.moves) * script.members
        # A member may be one agent in all moves, if it never meets itself.
        if shared_names and not np.diff(np.sort(script.meetings)).all():
            raise InputError("game must have an agent of its own name for each move")

    def __reduce__(self) -> tuple[Any, ...]:
        return plan_for, (self.script,)

    def _waiting_for(self, variable: Variable) -> list[Variable]:
        return [v for v in self.nature if self.waits_for[v] == variable != v]

    def _turn(self, move: Move) -> Turn:
        sizes = self.script.sizes
        waiting = self._waiting_for(move.variable)
        first = self.script.steps[waiting[0]] if waiting else None
        errs = isinstance(first, Error) and first.chances is None and not move.action_parts
        return Turn(
            move.variable,
            move.actions,
            _joined(move.sees, self.script) if move.observation_parts else digits(move.sees, sizes),
            waiting.pop(0) if errs else 0,
            tuple(self.nature[variable].settle for variable in waiting),
            _payoff(move.payoff, self.script, many=True),
        )


@lru_cache(maxsize=4)
def plan_for(script: Script) -> Plan:
    return Plan(script)


def _joined(variables: Sequence[Variable], script: Script) -> Reader:
    """The variables as one row."""
    if len(variables) == 1:
        return itemgetter(variables[0])
    rows = [(variable, bool(script.parts[variable])) for variable in variables]
    symbol = next((variable for variable, is_row in rows if not is_row), None)

    def join(values: Values) -> np.ndarray:
        if symbol is not None and values[symbol].__class__ is int:  # one game: lists are faster
            row: list[int] = []
            for variable, is_row in rows:
                row += values[variable].tolist() if is_row else (values[variable],)
            return np.array(row)
        return np.concatenate(
            [values[v] if is_row else np.asarray(values[v])[..., None] for v, is_row in rows], -1
        )

    return join


def _payroll(script: Script) -> Callable[[Values, list[str]], dict[str, Any]]:
    """Each player's payoff in one game. The common cases are spared a loop."""
    payoffs = [_payoff(move.payoff, script, many=False) for move in script.moves]
    first, last = payoffs[0], payoffs[-1]
    shared = len({identity(move.payoff) for move in script.moves}) == 1
    if len(payoffs) == 2 and shared:
        return lambda values, names: {names[0]: (paid := first(values)), names[1]: paid}
    if len(payoffs) == 2:
        return lambda values, names: {names[0]: first(values), names[1]: last(values)}
    if shared:
        return lambda values, names: dict.fromkeys(names, first(values))
    return lambda values, names: {names[move]: pay(values) for move, pay in enumerate(payoffs)}


def _payoff(payoff: Payoff, script: Script, many: bool) -> Reader:
    def constant(value: float) -> Reader:
        return _factor(Factor((), np.array(value)), script, many)

    def combined(readers: list[Reader], combine: Callable[[list[Any]], Any]) -> Reader:
        if len(readers) == 1:
            return readers[0]
        return lambda values: combine([read(values) for read in readers])

    terms = [[_factor(factor, script, many) for factor in term] or [constant(1)] for term in payoff]
    return combined([combined(term, math.prod) for term in terms] or [constant(0)], sum)


def _factor(factor: Factor, script: Script, many: bool) -> Reader:
    sizes = script.sizes
    if factor.table is None:
        first, second = factor.variables
        if script.parts[first] and many:
            # NumPy is slow along a short last axis.
            return lambda values: (values[first] == values[second]).T.copy().all(0).astype(float)
        if script.parts[first]:
            return lambda values: float(values[first].tolist() == values[second].tolist())
        if many:
            return lambda values: (values[first] == values[second]).astype(np.float64)
        return lambda values: 1.0 if values[first] == values[second] else 0.0
    table = checked_table("a payoff's table", factor.table, factor.variables, sizes)
    if len(factor.variables) == 2 and not many:
        row, column = factor.variables
        if table.size > MAX_LISTED_CELLS:
            return lambda values: table.item(values[row], values[column])
        rows = table.tolist()  # lists are read several times as fast as an array
        return lambda values: rows[values[row]][values[column]]
    read, cell = table.take if many else table.item, digits(factor.variables, sizes)
    return lambda values: read(cell(values))
