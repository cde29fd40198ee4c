"""The one description that every kind of game turns itself into.

A script has numbered variables, and steps that each set one of them. The referee, the compiled
interpreter and the exact evaluator read nothing else of a game.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from lewis_env.checks import Floats, Ints

Variable = int
TYPE: Variable = 0  # every script begins by drawing it from the prior


class Factor(NamedTuple):
    """A table with an axis for each variable. Without one: 1 where two variables match, else 0."""

    variables: tuple[Variable, ...]
    table: Floats | None = None


Term = tuple[Factor, ...]  # the product of its factors
Payoff = tuple[Term, ...]  # the sum of its terms


class Draw(NamedTuple):
    """Nature draws with `chances[*given, value]`, from uniform number `number` of the game."""

    variable: Variable
    given: tuple[Variable, ...]
    chances: Floats
    number: int


class Derive(NamedTuple):
    """The variable is `values[source]`, such as one feature of the type."""

    variable: Variable
    source: Variable
    values: Ints


class Error(NamedTuple):
    """The variable is the source or, at `rate`, any other of its values alike."""

    variable: Variable
    source: Variable
    rate: float
    number: int


class Move(NamedTuple):
    """A player sees some variables, as the digits of one number, first highest, and acts."""

    variable: Variable
    name: str
    role: str  # which learner fills it
    sees: tuple[Variable, ...]
    observations: int
    actions: int
    response: Variable | None  # what comes of the action, if it is a response; those are relabelled
    payoff: Payoff = ()


Step = Draw | Derive | Error | Move


@dataclass(frozen=True, eq=False)
class Script:
    sizes: tuple[int, ...]  # each variable's number of values
    steps: tuple[Step, ...]  # step i sets variable i
    success: Term
    numbers: int  # the uniform numbers that the steps take
    members: int  # how many agents can make each move
    meetings: Ints  # [meeting, move]: members who can meet; if several, one more number draws one
    capacity: int | None  # how many types can be served at once, where θ follows from that
    revealed: tuple[Variable, Variable, Variable] | None  # type, signal, response, for `reveal`
    member_names: tuple[Hashable, ...] = ()  # a population's nodes; numbers from 0 if empty

    @cached_property
    def moves(self) -> tuple[Move, ...]:
        return tuple(step for step in self.steps if isinstance(step, Move))

    @property
    def prior(self) -> Floats:
        first = self.steps[TYPE]
        assert isinstance(first, Draw)
        return first.chances

    @property
    def has_errors(self) -> bool:
        return any(isinstance(step, Error) for step in self.steps)

    @property
    def type_is_a_response(self) -> bool:
        """Whether the revealed response succeeds by equalling the revealed type."""
        return self.revealed is not None and any(
            factor.table is None and factor.variables == self.revealed[::2]
            for factor in self.success
        )

    @property
    def numbers_per_game(self) -> int:
        return self.numbers + (len(self.meetings) > 1)

    def agent_name(self, move: int, member: int) -> str:
        if self.member_names:
            return f"{self.moves[move].role}_{self.member_names[member]}"
        return self.moves[move].name if self.members == 1 else f"{self.moves[move].role}_{member}"


@runtime_checkable
class Scripted(Protocol):
    """A game of any kind."""

    @property
    def script(self) -> Script: ...

    def keywords(self) -> dict[str, Any]:
        """Plain data from which `make_game` builds it again."""


class ScriptWriter:
    """Each method adds a step and returns its variable. `TYPE` is drawn from `prior` first."""

    def __init__(self, prior: ArrayLike) -> None:
        self._sizes: list[int] = []
        self._steps: list[Step] = []
        self._numbers = 0
        self.draw(prior)

    def draw(self, chances: ArrayLike, given: Sequence[Variable] = ()) -> Variable:
        table = np.asarray(chances, np.float64)
        step = Draw(len(self._steps), tuple(given), table, self._next_number())
        return self._add(step, table.shape[-1])

    def derive(self, source: Variable, values: ArrayLike) -> Variable:
        table = np.asarray(values, np.int64)
        return self._add(Derive(len(self._steps), source, table), int(table.max()) + 1)

    def error(self, source: Variable, rate: float) -> Variable:
        # It takes its number even at rate 0, so that a seed deals the same types at any rate.
        step = Error(len(self._steps), source, rate, self._next_number())
        return self._add(step, self._sizes[source]) if rate else source

    def move(
        self,
        name: str,
        role: str,
        sees: Sequence[Variable],
        actions: int,
        response_error: float | None = None,
    ) -> Variable:
        """With a `response_error`, also of 0, it is a response, and the one made is returned."""
        observations = math.prod(self._sizes[variable] for variable in sees)
        move = Move(len(self._steps), name, role, tuple(sees), observations, actions, None)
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
    ) -> Script:
        """`payoffs` holds one for each move."""
        steps = self._steps[:]
        moves = [step for step in steps if isinstance(step, Move)]
        for move, payoff in zip(moves, payoffs, strict=True):
            steps[move.variable] = move._replace(payoff=payoff)
        meetings = np.zeros((1, len(moves)), np.int64)
        return Script(
            tuple(self._sizes),
            tuple(steps),
            success,
            self._numbers,
            1,
            meetings,
            capacity,
            revealed,
        )

    def _add(self, step: Step, size: int) -> Variable:
        self._steps.append(step)
        self._sizes.append(size)
        return step.variable

    def _next_number(self) -> int:
        self._numbers += 1
        return self._numbers - 1
