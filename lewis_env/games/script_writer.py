"""Writes a script step by step, and numbers its variables and its uniform numbers."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lewis_env.checks import Ints
from lewis_env.games.meanings import Meanings
from lewis_env.games.rows import Parts
from lewis_env.games.script import (
    TYPE,
    Among,
    Apply,
    Derive,
    Draw,
    Error,
    Move,
    Payoff,
    Pick,
    Script,
    Step,
    Term,
    Variable,
)


class ScriptWriter:
    """Each method adds a step and returns its variable. `TYPE` is drawn from `prior` first."""

    def __init__(self, prior: ArrayLike | Meanings) -> None:
        self._sizes: list[int] = []
        self._parts: list[Parts] = []
        self._steps: list[Step] = []
        self._numbers = 0
        if isinstance(prior, Meanings):
            self._add(Pick(TYPE, prior, self._next_number()), prior.attributes)
        else:
            self.draw(prior)

    def draw(self, chances: ArrayLike, given: Sequence[Variable] = ()) -> Variable:
        """Nature draws with `chances[*given, value]`."""
        table = np.asarray(chances, np.float64)
        step = Draw(len(self._steps), tuple(given), table, self._next_number())
        return self._add(step, table.shape[-1])

    def derive(self, source: Variable, values: ArrayLike) -> Variable:
        """The variable is `values[source]`."""
        table = np.asarray(values, np.int64)
        return self._add(Derive(len(self._steps), source, table), int(table.max()) + 1)

    def apply(
        self, function: Callable[..., Ints], sources: Sequence[Variable], size: int | Parts
    ) -> Variable:
        """The variable is a function of its sources, which must also take whole batches."""
        return self._add(Apply(len(self._steps), tuple(sources), function), size)

    def among(self, source: Variable, meanings: Meanings, size: int) -> Variable:
        """The source is one of `meanings` or, if they have one attribute, may be its value."""
        step = Among(len(self._steps), source, meanings, size, self._next_number())
        return self._add(step, meanings.attributes * size)

    def pointed_at(self, candidates: Variable, place: Variable) -> Variable:
        """One of the candidates that `among` drew."""
        step = self._steps[candidates]
        assert isinstance(step, Among)
        function = partial(_candidate, len(self._parts[step.source]))
        return self.apply(function, (candidates, place), self._size(step.source))

    def error(self, source: Variable, rate: float, within: Meanings | None = None) -> Variable:
        """What arrives of `source`: at `rate`, any other of its values alike."""
        # It takes its number even at rate 0, so that a seed deals the same types at any rate.
        step = Error(len(self._steps), source, rate, self._next_number(), within)
        return self._add(step, self._size(source)) if rate else source

    def move(
        self,
        name: str,
        role: str,
        sees: Sequence[Variable],
        actions: int | Parts,
        response_error: float | None = None,
    ) -> Variable:
        """With a `response_error`, also of 0, it is a response, and the one made is returned."""
        observations = math.prod(self._sizes[variable] for variable in sees)
        count, parts = _count_and_parts(actions)
        move = Move(len(self._steps), name, role, tuple(sees), observations, count, None)
        if any(self._parts[variable] for variable in sees):
            seen = (self._parts[variable] or (self._sizes[variable],) for variable in sees)
            move = move._replace(observation_parts=sum(seen, ()))
        move = move._replace(action_parts=parts)
        action = self._add(move, actions)
        if response_error is None:
            return action
        made = self.error(action, response_error)
        self._steps[action] = move._replace(response=made)
        return made

    def finish(
        self,
        success: Term,
        payoffs: Sequence[Payoff],
        capacity: int | None = None,
        revealed: tuple[Variable, Variable, Variable] | None = None,
        **fields: Any,
    ) -> Script:
        """`payoffs` holds one for each move. The rest are fields of `Script`."""
        steps = self._steps[:]
        moves = [step for step in steps if isinstance(step, Move)]
        for move, payoff in zip(moves, payoffs, strict=True):
            steps[move.variable] = move._replace(payoff=payoff)
        meetings = np.zeros((1, len(moves)), np.int64)
        return Script(
            tuple(self._sizes),
            tuple(self._parts),
            tuple(steps),
            success,
            self._numbers,
            1,
            meetings,
            capacity,
            revealed,
            **fields,
        )

    def _size(self, variable: Variable) -> int | Parts:
        return self._parts[variable] or self._sizes[variable]

    def _add(self, step: Step, size: int | Parts) -> Variable:
        count, parts = _count_and_parts(size)
        self._steps.append(step)
        self._sizes.append(count)
        self._parts.append(parts)
        return step.variable

    def _next_number(self) -> int:
        self._numbers += 1
        return self._numbers - 1


def _count_and_parts(size: int | Parts) -> tuple[int, Parts]:
    return (math.prod(size), size) if isinstance(size, tuple) else (size, ())


def _candidate(width: int, candidates: Ints, place: Ints) -> Ints:
    """A `width` of 0 stands for candidates that are no rows."""
    if candidates.ndim == 1 and not width:
        return candidates[place]
    columns = np.add.outer(place * max(width, 1), np.arange(max(width, 1)))
    found = (
        candidates[columns] if candidates.ndim == 1 else np.take_along_axis(candidates, columns, -1)
    )
    return found if width else found[..., 0][()]
