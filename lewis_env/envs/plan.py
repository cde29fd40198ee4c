"""A script made ready for play: each step, observation and payoff as a function of the values.

`values` is a list by variable. It holds integers for one game, and arrays for a batch.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from operator import itemgetter
from typing import Any

import numpy as np

from lewis_env.checks import Floats, InputError, Ints, refusal
from lewis_env.games import chance
from lewis_env.games.script import (
    TYPE,
    Derive,
    Draw,
    Error,
    Factor,
    Move,
    Payoff,
    Script,
    Variable,
)
from lewis_env.protocol import ROW_SUM_TOLERANCE

MAX_LISTED_CELLS = 4096

Values = list[Any]
Reader = Callable[[Values], Any]
Uniforms = Callable[[int], Floats]  # for a batch, each game's uniform number with that place


class NatureStep:
    """A step that no player makes.

    One that waits for a move keeps its `luck` in its variable's place, until `settle` replaces it.
    """

    reads: Sequence[Variable]

    def many(self, values: Values, uniforms: Uniforms) -> Ints:
        raise NotImplementedError

    def luck(self, values: Values, uniforms: Uniforms) -> Floats | Ints:
        return values[TYPE]  # none is needed, so anything holds the place

    def settle(self, values: Values) -> None:
        raise NotImplementedError


class _Drawing(NatureStep):
    def __init__(self, step: Draw, sizes: Sequence[int]) -> None:
        self._variable, self.reads, chances, self._number = step
        name = f"the chances of variable {step.variable}"
        rows = _checked_table(name, chances, [*step.given, step.variable], sizes)
        rows = rows.reshape(-1, sizes[step.variable])
        if not (rows.min() >= 0 and np.abs(rows.sum(axis=1) - 1).max() <= ROW_SUM_TOLERANCE):
            raise refusal(name, "probabilities that sum to 1 along the last axis", chances)
        self._row = _digits(step.given, sizes)
        self._lotteries = [chance.lottery(row) for row in rows]

    def many(self, values: Values, uniforms: Uniforms) -> Ints:
        numbers = uniforms(self._number)
        if not self.reads:
            return chance.draw(self._lotteries[0], numbers)
        rows, drawn = self._row(values), np.empty(len(numbers), np.int64)
        for row in np.unique(rows):
            games = rows == row
            drawn[games] = chance.draw(self._lotteries[row], numbers[games])
        return drawn

    def luck(self, values: Values, uniforms: Uniforms) -> Floats:
        return uniforms(self._number)

    def settle(self, values: Values) -> None:
        lottery = self._lotteries[self._row(values)]
        values[self._variable] = int(chance.draw(lottery, values[self._variable]))


class _Deriving(NatureStep):
    def __init__(self, step: Derive, sizes: Sequence[int]) -> None:
        self._variable, self._source, self._table = step
        self.reads = [step.source]
        _checked_table(f"the values of variable {step.variable}", step.values, self.reads, sizes)

    def many(self, values: Values, uniforms: Uniforms) -> Ints:
        return self._table[values[self._source]]

    def settle(self, values: Values) -> None:
        values[self._variable] = self._table.item(values[self._source])


class _Erring(NatureStep):
    def __init__(self, step: Error, sizes: Sequence[int]) -> None:
        self._variable, self._source, rate, self._number = step
        self.reads = [step.source]
        self._link = chance.link(rate, sizes[step.source])

    def many(self, values: Values, uniforms: Uniforms) -> Ints:
        numbers, arrived = uniforms(self._number), values[self._source].copy()
        (hit,) = (numbers < self._link.rate).nonzero()
        arrived[hit] = chance.transmit(self._link, arrived[hit], numbers[hit])
        return arrived

    def luck(self, values: Values, uniforms: Uniforms) -> Ints:
        return chance.error_shift(self._link, uniforms(self._number))

    def settle(self, values: Values) -> None:
        shift, meant = values[self._variable], values[self._source]
        values[self._variable] = chance.shifted(meant, shift, self._link.symbols)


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
        kinds: dict[type, Any] = {Draw: _Drawing, Derive: _Deriving, Error: _Erring}
        self.nature: dict[Variable, NatureStep] = {
            step.variable: kinds[type(step)](step, sizes)
            for step in script.steps
            if not isinstance(step, Move)
        }
        # For each variable, the last move on which it depends; -1 if it is known at the deal.
        self.waits_for: list[Variable] = []
        for variable in range(len(sizes)):
            step = self.nature.get(variable)
            waits = [self.waits_for[source] for source in step.reads] if step else [variable]
            self.waits_for.append(max(waits, default=-1))
        self.turns = [self._turn(move) for move in script.moves]
        self.success = _payoff((script.success,), sizes, many=False)
        self.success_many = _payoff((script.success,), sizes, many=True)
        self.pay = _payroll(script)
        self.agents = [
            [script.agent_name(move, member) for member in range(script.members)]
            for move in range(len(script.moves))
        ]
        if len(set().union(*self.agents)) < len(script.moves) * script.members:
            raise InputError("game must have an agent of its own name for each move")

    def __reduce__(self) -> tuple[Any, ...]:
        return plan_for, (self.script,)

    def _turn(self, move: Move) -> Turn:
        sizes = self.script.sizes
        waiting = [v for v in self.nature if self.waits_for[v] == move.variable]
        errs = waiting and isinstance(self.script.steps[waiting[0]], Error)
        return Turn(
            move.variable,
            move.actions,
            _digits(move.sees, sizes),
            waiting.pop(0) if errs else 0,
            tuple(self.nature[variable].settle for variable in waiting),
            _payoff(move.payoff, sizes, many=True),
        )


@lru_cache(maxsize=4)
def plan_for(script: Script) -> Plan:
    return Plan(script)


def _digits(variables: Sequence[Variable], sizes: Sequence[int]) -> Reader:
    """The variables as the digits of one number, first highest."""
    if not variables:
        return lambda values: 0 * values[TYPE]  # a 0 for each game
    *others, last = variables
    if not others:
        return itemgetter(last)
    higher, base = _digits(others, sizes), sizes[last]
    return lambda values: higher(values) * base + values[last]


def _payroll(script: Script) -> Callable[[Values, list[str]], dict[str, Any]]:
    """Each player's payoff in one game. The common cases are spared a loop."""
    payoffs = [_payoff(move.payoff, script.sizes, many=False) for move in script.moves]
    first, last = payoffs[0], payoffs[-1]
    shared = len({_identity(move.payoff) for move in script.moves}) == 1
    if len(payoffs) == 2 and shared:
        return lambda values, names: {names[0]: (paid := first(values)), names[1]: paid}
    if len(payoffs) == 2:
        return lambda values, names: {names[0]: first(values), names[1]: last(values)}
    if shared:
        return lambda values, names: dict.fromkeys(names, first(values))
    return lambda values, names: {names[move]: pay(values) for move, pay in enumerate(payoffs)}


def _payoff(payoff: Payoff, sizes: Sequence[int], many: bool) -> Reader:
    def constant(value: float) -> Reader:
        return _factor(Factor((), np.array(value)), sizes, many)

    def combined(readers: list[Reader], combine: Callable[[list[Any]], Any]) -> Reader:
        if len(readers) == 1:
            return readers[0]
        return lambda values: combine([read(values) for read in readers])

    terms = [[_factor(factor, sizes, many) for factor in term] or [constant(1)] for term in payoff]
    return combined([combined(term, math.prod) for term in terms] or [constant(0)], sum)


def _factor(factor: Factor, sizes: Sequence[int], many: bool) -> Reader:
    if factor.table is None:
        first, second = factor.variables
        if many:
            return lambda values: (values[first] == values[second]).astype(np.float64)
        return lambda values: 1.0 if values[first] == values[second] else 0.0
    table = _checked_table("a payoff's table", factor.table, factor.variables, sizes)
    if len(factor.variables) == 2 and not many:
        row, column = factor.variables
        if table.size > MAX_LISTED_CELLS:
            return lambda values: table.item(values[row], values[column])
        rows = table.tolist()  # lists are read several times as fast as an array
        return lambda values: rows[values[row]][values[column]]
    read, cell = table.take if many else table.item, _digits(factor.variables, sizes)
    return lambda values: read(cell(values))


def _checked_table(
    name: str, table: Floats | Ints, variables: Sequence[Variable], sizes: Sequence[int]
) -> Floats:
    shape = tuple(sizes[variable] for variable in variables)
    if np.shape(table) != shape:
        raise refusal(name, f"of shape {shape}, for variables {list(variables)}", np.shape(table))
    return np.asarray(table, np.float64, order="C")


def _identity(payoff: Payoff) -> tuple[object, ...]:
    return tuple(tuple((factor.variables, id(factor.table)) for factor in term) for term in payoff)
