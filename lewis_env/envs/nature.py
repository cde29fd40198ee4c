"""The steps of a script that no player makes, each as a function of the values so far.

`values` is a list by variable. For one game it holds integers, and an array for each row. For a
batch it holds arrays `[game]` and `[game, part]`.
"""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, Protocol, cast

import numpy as np

from lewis_env.checks import Floats, Ints, refusal
from lewis_env.games import chance
from lewis_env.games.script import (
    TYPE,
    Among,
    Apply,
    Derive,
    Draw,
    Error,
    Pick,
    Script,
    Variable,
)
from lewis_env.protocol import ROW_SUM_TOLERANCE

Values = list[Any]
Reader = Callable[[Values], Any]


class Uniforms(Protocol):
    def __call__(self, number: int, width: int = 0, /) -> Floats:
        """Each game's uniform number with that place or, with a `width`, as many new ones."""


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
        rows = checked_table(name, chances, [*step.given, step.variable], sizes)
        rows = rows.reshape(-1, sizes[step.variable])
        if not (rows.min() >= 0 and np.abs(rows.sum(axis=1) - 1).max() <= ROW_SUM_TOLERANCE):
            raise refusal(name, "probabilities that sum to 1 along the last axis", chances)
        self._row = digits(step.given, sizes)
        self._lotteries = chance.lotteries(rows)

    def many(self, values: Values, uniforms: Uniforms) -> Ints:
        rows = self._row(values) if self.reads else 0
        return chance.draw_in_row(self._lotteries, rows, uniforms(self._number))

    def luck(self, values: Values, uniforms: Uniforms) -> Floats:
        return uniforms(self._number)

    def settle(self, values: Values) -> None:
        # As `chance.draw_in_row`, in Python's numbers, which are faster for one game.
        slots, starts, size = self._lotteries
        position = values[self._variable] * size
        entry = slots.item(starts.item(self._row(values)) + int(position))
        values[self._variable] = int(position if position % 1 < entry % 1 else entry)


class _Deriving(NatureStep):
    def __init__(self, step: Derive, sizes: Sequence[int]) -> None:
        self._variable, self._table, self.reads = step.variable, step.values, step.sources
        checked_table(f"the values of variable {step.variable}", step.values, self.reads, sizes)
        self._cell = digits(self.reads, sizes)

    def many(self, values: Values, uniforms: Uniforms) -> Ints:
        return self._table.ravel()[self._cell(values)]

    def settle(self, values: Values) -> None:
        values[self._variable] = self._table.item(self._cell(values))


class _Erring(NatureStep):
    def __init__(self, step: Error, sizes: Sequence[int]) -> None:
        self._variable, self._source, rate, self._number = step[:4]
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


class _ErringRow(NatureStep):
    def __init__(self, step: Error, script: Script) -> None:
        self._step, self.reads = step, [step.source]
        self._sizes = np.array(script.parts[step.source])
        self._link = chance.link(step.rate, cast(int, self._sizes))  # its arithmetic broadcasts

    def many(self, values: Values, uniforms: Uniforms) -> Ints:
        return self._shifted(values[self._step.source], self.luck(values, uniforms))

    def luck(self, values: Values, uniforms: Uniforms) -> Ints:
        return chance.error_shift(self._link, uniforms(self._step.number, len(self._sizes)))

    def settle(self, values: Values) -> None:
        variable, source = self._step[:2]
        values[variable] = self._shifted(values[source], values[variable])

    def _shifted(self, meant: Ints, shifts: Ints) -> Ints:
        arrived = (meant + shifts) % self._sizes
        if self._step.within is None:
            return arrived
        return np.where(self._step.within.is_held_out(arrived)[..., None], meant, arrived)


class _Picking(NatureStep):
    reads = ()

    def __init__(self, step: Pick) -> None:
        self._step = step

    def many(self, values: Values, uniforms: Uniforms) -> Ints:
        return self._step.meanings.draw(uniforms(self._step.number))


class _Surrounding(NatureStep):
    def __init__(self, step: Among) -> None:
        self._step, self.reads = step, [step.source]

    def many(self, values: Values, uniforms: Uniforms) -> Ints:
        return self._candidates(values[self._step.source], self.luck(values, uniforms))

    def luck(self, values: Values, uniforms: Uniforms) -> Floats:
        return uniforms(self._step.number, 2 * self._step.size)

    def settle(self, values: Values) -> None:
        variable, source = self._step[:2]
        values[variable] = self._candidates(values[source], values[variable][None])[0]

    def _candidates(self, source: Ints, luck: Floats) -> Ints:
        meanings = np.reshape(source, (len(luck), -1))
        return self._step.meanings.among_others(meanings, luck).reshape(len(luck), -1)


class _Applying(NatureStep):
    def __init__(self, step: Apply) -> None:
        self._variable, self.reads, self._function = step

    def many(self, values: Values, uniforms: Uniforms | None = None) -> Ints:
        return self._function(*[values[source] for source in self.reads])

    def settle(self, values: Values) -> None:
        result = self.many(values)
        values[self._variable] = result if result.ndim else int(result)


def nature_steps(script: Script) -> dict[Variable, NatureStep]:
    steps: dict[Variable, NatureStep] = {}
    for step in script.steps:
        match step.played() if isinstance(step, Error) else step:
            case Draw() as drawn:
                steps[step.variable] = _Drawing(drawn, script.sizes)
            case Derive() as derived:
                steps[step.variable] = _Deriving(derived, script.sizes)
            case Error() as error if script.parts[error.source]:
                steps[step.variable] = _ErringRow(error, script)
            case Error() as error:
                steps[step.variable] = _Erring(error, script.sizes)
            case Pick() as pick:
                steps[step.variable] = _Picking(pick)
            case Among() as among:
                steps[step.variable] = _Surrounding(among)
            case Apply() as applied:
                steps[step.variable] = _Applying(applied)
    return steps


def digits(variables: Sequence[Variable], sizes: Sequence[int]) -> Reader:
    """The variables as the digits of one number, first highest."""
    if not variables:
        return lambda values: 0 * values[TYPE]  # a 0 for each game
    *others, last = variables
    if not others:
        return itemgetter(last)
    higher, base = digits(others, sizes), sizes[last]
    return lambda values: higher(values) * base + values[last]


def checked_table(
    name: str, table: Floats | Ints, variables: Sequence[Variable], sizes: Sequence[int]
) -> Floats:
    shape = tuple(sizes[variable] for variable in variables)
    if np.shape(table) != shape:
        raise refusal(name, f"of shape {shape}, for variables {list(variables)}", np.shape(table))
    return np.asarray(table, np.float64, order="C")
