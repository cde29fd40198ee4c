"""The one description that every kind of game turns itself into.

A script has numbered variables, and steps that each set one of them. The referee, the compiled
interpreter and the exact evaluator read nothing else of a game.

A variable may be a *row* of several parts, such as a message. A script with one is *structured*:
it needs no table over its rows, however many there are. The referee plays it as it is, and the
other two readers take what `tabular.as_tables` makes of it.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol, runtime_checkable

from lewis_env.checks import Floats, Ints
from lewis_env.games.meanings import Meanings
from lewis_env.games.rows import Parts

Variable = int
TYPE: Variable = 0  # every script begins by drawing it from the prior


class Factor(NamedTuple):
    """A table with an axis for each variable. Without one: 1 where two variables match, else 0."""

    variables: tuple[Variable, ...]
    table: Floats | None = None


Term = tuple[Factor, ...]  # the product of its factors
Payoff = tuple[Term, ...]  # the sum of its terms


def identity(payoff: Payoff) -> Hashable:
    """The same for a payoff that several players share, so that it is worked out once."""
    return tuple(tuple((factor.variables, id(factor.table)) for factor in term) for term in payoff)


class Draw(NamedTuple):
    """Nature draws with `chances[*given, value]`, from uniform number `number` of the game."""

    variable: Variable
    given: tuple[Variable, ...]
    chances: Floats
    number: int


class Derive(NamedTuple):
    """The variable is `values[source, *also]`, such as one feature of the type."""

    variable: Variable
    source: Variable
    values: Ints
    also: tuple[Variable, ...] = ()

    @property
    def sources(self) -> tuple[Variable, ...]:
        return self.source, *self.also


class Error(NamedTuple):
    """The variable is the source or, at `rate`, any other of its values alike.

    In a row each part errs on its own. Made a number, it errs by `chances[source, value]`.
    """

    variable: Variable
    source: Variable
    rate: float
    number: int
    within: Meanings | None = None  # an error that would give a held-out one does not happen
    chances: Floats | None = None

    def played(self) -> "Error | Draw":
        if self.chances is None:
            return self
        return Draw(self.variable, (self.source,), self.chances, self.number)


class Pick(NamedTuple):
    """Nature draws a trained meaning, by the prior."""

    variable: Variable
    meanings: Meanings
    number: int


class Among(NamedTuple):
    """A row of `size` different trained meanings in random order, of which one is the source."""

    variable: Variable
    source: Variable
    meanings: Meanings
    size: int
    number: int


class Apply(NamedTuple):
    """The variable is a function of its sources, which have leading axes or none."""

    variable: Variable
    sources: tuple[Variable, ...]
    function: Callable[..., Ints]


class Move(NamedTuple):
    """A player sees some variables, as the digits of one number, first highest, and acts.

    If any of them is a row, it sees them all as one row.
    """

    variable: Variable
    name: str
    role: str  # which learner fills it
    sees: tuple[Variable, ...]
    observations: int
    actions: int
    response: Variable | None  # what comes of the action, if it is a response; those are relabelled
    payoff: Payoff = ()
    observation_parts: Parts = ()
    action_parts: Parts = ()


Step = Draw | Derive | Error | Pick | Among | Apply | Move


@dataclass(frozen=True, eq=False)
class Script:
    sizes: tuple[int, ...]  # each variable's number of values
    parts: tuple[Parts, ...]  # of each variable; none unless it is a row
    steps: tuple[Step, ...]  # step i sets variable i
    success: Term
    numbers: int  # the uniform numbers that the steps take
    members: int  # how many agents can make each move
    meetings: Ints  # [meeting, move]: members who can meet; if several, one more number draws one
    capacity: int | None  # how many types can be served at once, where θ follows from that
    revealed: tuple[Variable, Variable, Variable] | None  # type, signal, response, for `reveal`
    member_names: tuple[Hashable, ...] = ()  # a population's nodes; numbers from 0 if empty
    next_type: Variable | None = None  # the next game's type, in place of a draw from the prior
    threshold: float | None = None  # θ, where it is not the paper's
    best: float | None = None  # the success that the best policies reach, if the builder knows it
    by_chance: float | None = None  # and that of random play
    end: int | None = None  # the symbol that ends a message
    untold: tuple[Variable, ...] = ()  # what receivers see of the type without any signal

    @cached_property
    def moves(self) -> tuple[Move, ...]:
        return tuple(step for step in self.steps if isinstance(step, Move))

    @cached_property
    def structured(self) -> bool:
        return any(self.parts)

    @property
    def prior(self) -> Floats:
        """Of a type that is no row."""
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
