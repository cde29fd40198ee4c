"""A structured script as a plain one, for table rules and the exact evaluator."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, reduce

import numpy as np

from lewis_env.checks import Floats, InputError
from lewis_env.games.meanings import Meanings
from lewis_env.games.rows import all_rows, number_of, rows_of
from lewis_env.games.script import (
    Among,
    Apply,
    Derive,
    Draw,
    Error,
    Factor,
    Formula,
    Move,
    Payoff,
    Pick,
    Script,
    Step,
    Variable,
)

MAX_ENTRIES = 1 << 24  # of any table


@lru_cache(maxsize=8)
def as_tables(script: Script) -> Script:
    """The same game, with the same variables, in which each row is its number."""
    if not script.structured:
        return script
    for move in script.moves:
        _check_size(f"{move.name}'s policy", move.observations * move.actions)
    tables = _Tables(script)
    return replace(
        script,
        parts=((),) * len(script.steps),
        steps=tuple(map(tables.step, script.steps)),
        success=tables.payoff((script.success,))[0],
    )


class _Tables:
    def __init__(self, script: Script) -> None:
        self._sizes, self._parts = script.sizes, script.parts
        self._factors: dict[int, Factor] = {}  # so that players go on sharing their tables

    def step(self, step: Step) -> Step:
        if isinstance(step, Move):
            return step._replace(
                payoff=self.payoff(step.payoff), observation_parts=(), action_parts=()
            )
        if isinstance(step, Pick):
            return Draw(step.variable, (), _prior(step.meanings), step.number)
        if isinstance(step, Among):
            return Draw(step.variable, (step.source,), _candidate_chances(step), step.number)
        if isinstance(step, Apply):
            return self._applied(step)
        if isinstance(step, Error) and (len(self._parts[step.source]) > 1 or step.within):
            return step._replace(within=None, chances=self._error_chances(step))
        return step

    def payoff(self, payoff: Payoff) -> Payoff:
        return tuple(tuple(map(self._factor, term)) for term in payoff)

    def _factor(self, factor: Factor) -> Factor:
        if isinstance(factor.table, Formula) and id(factor) not in self._factors:
            table = self._listed(factor.table.function, factor.variables)
            self._factors[id(factor)] = Factor(factor.variables, table.astype(np.float64))
        return self._factors.get(id(factor), factor)

    def _applied(self, step: Apply) -> Derive | Draw:
        values, parts = self._listed(step.function, step.sources), self._parts[step.variable]
        numbers = number_of(values, parts) if parts else values
        if len(step.sources) == 1:
            return Derive(step.variable, step.sources[0], numbers)
        _check_size("nature's table", numbers.size * self._sizes[step.variable])
        return Draw(step.variable, step.sources, np.eye(self._sizes[step.variable])[numbers], 0)

    def _listed(
        self, function: Callable[..., np.ndarray], variables: Sequence[Variable]
    ) -> np.ndarray:
        """What it gives for every value, with an axis for each variable."""
        shape = [self._sizes[variable] for variable in variables]
        _check_size("nature's table", math.prod(shape))
        arguments = []
        for variable, numbers in zip(variables, np.indices(shape, sparse=True), strict=True):
            parts = self._parts[variable]
            values = rows_of(numbers, parts) if parts else numbers
            arguments.append(np.broadcast_to(values, (*shape, *values.shape[len(shape) :])))
        return function(*arguments)

    def _error_chances(self, step: Error) -> Floats:
        parts = self._parts[step.source]
        _check_size("the table of errors", self._sizes[step.source] ** 2)
        by_part = [np.where(np.eye(n), 1 - step.rate, step.rate / (n - 1)) for n in parts]
        chances = reduce(np.kron, by_part)
        if step.within:
            avoided = step.within.is_held_out(all_rows(parts))
            undone = chances[:, avoided].sum(axis=1)
            chances[:, avoided] = 0
            chances[np.diag_indices_from(chances)] += undone
        return chances


def _prior(meanings: Meanings) -> Floats:
    rows = all_rows(meanings.attributes)
    weights = meanings.weights(rows) * ~meanings.is_held_out(rows)
    return weights / weights.sum()


def _candidate_chances(step: Among) -> Floats:
    """`[source, candidates]`. A source that never occurs has any candidates."""
    count = step.meanings.count
    _check_size("the table of candidates", count ** (step.size + 1))
    candidates = all_rows((count,) * step.size)
    differ = np.diff(np.sort(candidates)).all(axis=1)
    (possible,) = (differ & _prior(step.meanings)[candidates].all(axis=1)).nonzero()
    chances = np.zeros((count, len(candidates)))
    chances[candidates[possible], possible[:, None]] = 1
    chances[~chances.any(axis=1), possible[0]] = 1
    return chances / chances.sum(axis=1, keepdims=True)


def _check_size(what: str, entries: int) -> None:
    if entries > MAX_ENTRIES:
        shown = f"{entries:,}" if entries < 10**15 else f"about 10^{math.log10(entries):.0f}"
        raise InputError(
            f"game is too large for tables: {what} would have {shown} entries, and the limit is "
            f"{MAX_ENTRIES:,}"
        )
