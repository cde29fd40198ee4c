"""The description of one Lewis signaling game."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lewis_env.checks import (
    Floats,
    InputError,
    finite_array,
    known_keys,
    one_of,
    real_number,
    refusal,
    whole_number,
)
from lewis_env.games.chance import normalised
from lewis_env.games.keywords import ERRORS, ByKeywords, checked_name, error_keywords, error_rates
from lewis_env.games.script import TYPE, Factor, Payoff, Script, Term, Variable
from lewis_env.games.script_writer import ScriptWriter
from lewis_env.games.transitions import LOOPS, checked_transitions, named_loop, reachable

MAX_SYMBOLS = 4096
MAX_PAYOFF = 1e100  # so that no sum of payoffs overflows
DEFAULT_TYPES = 3
GAME_KEYS = (
    "name",
    *("types", "prior", "signals", "error", *ERRORS),
    *("payoffs", "sender_payoffs", "receiver_payoffs", "costs", "transitions"),
)
_SHORTHANDS = {"error": ERRORS, "payoffs": ("sender_payoffs", "receiver_payoffs")}


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Game(ByKeywords):
    """An immutable game: a prior over types, signals, three error rates and payoffs.

    Args:
        types: The number of equally likely types; 3 unless `prior` or a table says otherwise.
        prior: A weight for each type. Weights are normalised.
        signals: The number of signals; as many as types unless a table says otherwise.
        error: The rate of each error that is not given its own.
        type_error: The chance that the sender sees another type than the true one.
        signal_error: The chance that the receiver hears another signal than the one sent.
        response_error: The chance that another response is made than the one intended.
        payoffs: `[type, response]` for both players; 1 where they match and else 0 by default.
            Or `[type, signal, response]`, for the signal as it was sent.
        sender_payoffs: The sender's own table.
        receiver_payoffs: The receiver's own table.
        costs: `[signal]` or `[type, signal]`, taken from the payoff of whoever sends the signal.
            They change neither success nor θ.
        transitions: `[type, response, next type]`, which makes a feedback loop: only the first type
            comes from the prior, and each later one from the last game's true type and the response
            that was made. Or a name. In `retry` a type stays until it gets a right response, one
            with its highest mean payoff, and the next comes from the prior. In `ladder` a right
            response leads to the following type (after the last, to type 0), and any other to
            type 0. In `echo` the response is the next type.
        name: What tables and plots call the game. It has no effect on play.
    """

    name: str | None
    types: int
    signals: int
    responses: int
    prior: Floats
    type_error: float
    signal_error: float
    response_error: float
    sender_payoffs: Floats
    receiver_payoffs: Floats
    standard_payoffs: bool  # before costs
    costs: Floats | None  # [type, signal]
    transitions: Floats | None
    loop_name: str | None  # if the transitions were given by it

    def __init__(
        self,
        types: int | None = None,
        *,
        prior: ArrayLike | None = None,
        signals: int | None = None,
        error: float = 0.0,
        type_error: float | None = None,
        signal_error: float | None = None,
        response_error: float | None = None,
        payoffs: ArrayLike | None = None,
        sender_payoffs: ArrayLike | None = None,
        receiver_payoffs: ArrayLike | None = None,
        costs: ArrayLike | None = None,
        transitions: ArrayLike | str | None = None,
        name: str | None = None,
    ) -> None:
        tables = {
            key: _table(key, table, 2, "[type, response] or [type, signal, response]")
            for key, table in [
                ("payoffs", payoffs),
                ("sender_payoffs", sender_payoffs),
                ("receiver_payoffs", receiver_payoffs),
            ]
            if table is not None
        }
        type_counts = [len(table) for table in tables.values()]
        signal_counts = [table.shape[1] for table in tables.values() if table.ndim == 3]
        if costs is not None:
            costs = _table("costs", costs, 1, "[signal] or [type, signal]")
            type_counts += costs.shape[:-1]
            signal_counts += costs.shape[-1:]
        loop_name = loop = None
        if isinstance(transitions, str):
            loop_name = one_of("transitions", transitions, LOOPS)
        elif transitions is not None:
            loop = checked_transitions(transitions)
            type_counts.append(len(loop))
        if types is None and prior is None:
            types = next(iter(type_counts), DEFAULT_TYPES)
        if types is not None:
            types = whole_number("types", types, 2, MAX_SYMBOLS)
        shares = _shares(np.ones(types or 0) if prior is None else prior)
        if types not in (None, len(shares)):
            raise refusal("types", f"{len(shares)}, the length of the prior", types)
        types = len(shares)
        if signals is None:
            signals = next(iter(signal_counts), types)
        signals = whole_number("signals", signals, 1, MAX_SYMBOLS)
        rates = error_rates(error, type_error, signal_error, response_error)
        if len(tables) == 3:
            raise InputError("payoffs has no effect, since both players have their own")
        if signals == 1 and rates["signal_error"]:
            raise refusal("signal_error", "0 with a single signal", rates["signal_error"])
        sender, receiver = _payoff_pair(tables, types, signals)
        if loop_name:
            loop = named_loop(loop_name, shares, by_signal(sender) + by_signal(receiver))
        elif loop is not None and loop.shape != (shape := (types, sender.shape[-1], types)):
            raise refusal(
                "transitions", f"of shape {shape}, [type, response, next type]", loop.shape
            )
        for array in (shares, sender, receiver, loop):
            if array is not None:
                array.flags.writeable = False
        self.__dict__.update(
            rates,
            name=checked_name(name),
            types=types,
            signals=signals,
            responses=sender.shape[-1],
            prior=shares,
            sender_payoffs=sender,
            receiver_payoffs=receiver,
            costs=None if costs is None else _by_type(costs, types, signals),
            transitions=loop,
            loop_name=loop_name,
            standard_payoffs=not tables
            or all(np.array_equal(matrix, np.eye(types)) for matrix in (sender, receiver)),
        )

    @property
    def has_errors(self) -> bool:
        """Whether any of the three rates is above 0."""
        return bool(self.type_error or self.signal_error or self.response_error)

    @cached_property
    def has_default_threshold(self) -> bool:
        """The paper's θ is for the standard payoffs, and for a prior that leaves out no type."""
        occurring = self.prior > 0
        if self.transitions is not None:
            occurring = reachable(self.prior, self.transitions)
        return self.standard_payoffs and bool(self.prior[occurring].all())

    def require_independent_types(self, what: str) -> None:
        """Refuse a feedback loop, unless all its transitions are the prior."""
        if self.transitions is not None and not np.allclose(self.transitions, self.prior, 1e-12, 0):
            raise InputError(
                f"transitions make each type depend on the game before, and {what} is for types "
                "that are all drawn from the prior"
            )

    @cached_property
    def common_payoffs(self) -> Floats:
        """The mean of the two players' payoffs before costs: what the success rate is taken on."""
        if self.standard_payoffs:
            return self.sender_payoffs
        sender, receiver = self.sender_payoffs, self.receiver_payoffs
        if sender.ndim != receiver.ndim:
            sender, receiver = by_signal(sender), by_signal(receiver)
        mean = (sender + receiver) / 2
        mean.flags.writeable = False
        return mean

    @cached_property
    def script(self) -> Script:
        """The game as the environments, the engines and the measures read it."""
        write = ScriptWriter(self.prior)
        signal = write.move(
            "sender_0", "sender", [write.error(TYPE, self.type_error)], self.signals
        )
        heard = write.error(signal, self.signal_error)
        response = write.move(
            "receiver_0", "receiver", [heard], self.responses, self.response_error
        )
        success, sender, receiver = self.terms(signal, response)
        return write.finish(
            success,
            [sender + self.cost_terms(signal), receiver],
            capacity=self.signals if self.has_default_threshold else None,
            revealed=(TYPE, signal, response),
            next_type=self.draw_next_type(write, response),
        )

    def draw_next_type(self, write: ScriptWriter, response: Variable) -> Variable | None:
        """Add that step, if this is a feedback loop."""
        return None if self.transitions is None else write.draw(self.transitions, [TYPE, response])

    def terms(self, signal: Variable, response: Variable) -> tuple[Term, Payoff, Payoff]:
        """What counts as success, and the sender's and the receiver's payoff before costs."""

        def term(table: Floats) -> Term:
            variables = (TYPE, signal, response) if table.ndim == 3 else (TYPE, response)
            return (Factor(variables, None if self.standard_payoffs else table),)

        return (
            term(self.common_payoffs),
            (term(self.sender_payoffs),),
            (term(self.receiver_payoffs),),
        )

    def cost_terms(self, signal: Variable) -> Payoff:
        """What sending `signal` adds to a payoff."""
        return () if self.costs is None else ((Factor((TYPE, signal), -self.costs),),)

    def keywords(self) -> dict[str, Any]:
        """The fewest keywords that build this game again, as plain data."""
        uniform = np.array_equal(self.prior, np.full(self.types, 1 / self.types))
        found: dict[str, Any] = {"types": self.types} if uniform else {"prior": self.prior.tolist()}
        if self.name:
            found["name"] = self.name
        if self.signals != self.types:
            found["signals"] = self.signals
        found |= error_keywords(self)
        if self.transitions is not None:
            found["transitions"] = self.loop_name or self.transitions.tolist()
        if self.costs is not None:
            alike = (self.costs == self.costs[0]).all()
            found["costs"] = (self.costs[0] if alike else self.costs).tolist()
        if self.standard_payoffs:
            return found
        if np.array_equal(self.sender_payoffs, self.receiver_payoffs):
            return {**found, "payoffs": self.sender_payoffs.tolist()}
        return {
            **found,
            "sender_payoffs": self.sender_payoffs.tolist(),
            "receiver_payoffs": self.receiver_payoffs.tolist(),
        }

    def replace(self, **changes: Any) -> "Game":
        """A game with these keywords changed. None gives a keyword its default.

        `error` sets all three rates and `payoffs` both players', unless one is given its own here.
        """
        changes = known_keys("game keyword", changes.items(), GAME_KEYS)
        if "prior" in changes:
            changes.setdefault("types", self.types if changes["prior"] is None else None)
        elif changes.get("types", self.types) != self.types:
            changes["prior"] = None
        return self._replaced(changes, _SHORTHANDS)

    def __hash__(self) -> int:
        return hash((self.types, self.signals, self.type_error, *self.prior.tolist()))


def by_signal(payoffs: Floats) -> Floats:
    """A view of a table of payoffs that broadcasts to `[type, signal, response]`."""
    return payoffs if payoffs.ndim == 3 else payoffs[:, None]


def _shares(prior: ArrayLike) -> Floats:
    allowed = f"2 to {MAX_SYMBOLS:,} finite weights, none negative and not all 0"
    types = len(finite_array("prior", prior, 1, allowed))
    return normalised(prior, [(types,)] if 2 <= types <= MAX_SYMBOLS else [], allowed)


def _table(name: str, value: ArrayLike, least_axes: int, axes: str) -> Floats:
    allowed = f"a table {axes} of finite numbers"
    try:
        table = finite_array(name, value, least_axes, allowed)
    except InputError:
        table = finite_array(name, value, least_axes + 1, allowed)
    real_number(name, np.abs(table).max(), -MAX_PAYOFF, MAX_PAYOFF)
    return table


def _by_type(costs: Floats, types: int, signals: int) -> Floats:
    if costs.shape not in [(signals,), (types, signals)]:
        allowed = f"of shape ({signals},), [signal], or ({types}, {signals}), [type, signal]"
        raise refusal("costs", allowed, costs.shape)
    return np.broadcast_to(costs, (types, signals))  # which is read-only


def _payoff_pair(tables: dict[str, Floats], types: int, signals: int) -> tuple[Floats, Floats]:
    for name, table in tables.items():
        if len(table) != types or not 2 <= table.shape[-1] <= MAX_SYMBOLS:
            allowed = f"of {types} rows (types) and 2 to {MAX_SYMBOLS:,} columns (responses)"
            raise refusal(name, allowed, table.shape)
        if table.ndim == 3 and table.shape[1] != signals:
            raise refusal(name, f"[type, signal, response] with {signals} signals", table.shape)
    shared = tables["payoffs"] if "payoffs" in tables else np.eye(types)
    sender = tables.get("sender_payoffs", shared)
    receiver = tables.get("receiver_payoffs", shared)
    if sender.shape[-1] != receiver.shape[-1]:
        raise InputError(
            f"sender_payoffs has shape {sender.shape} and receiver_payoffs {receiver.shape}; "
            "they must have as many responses"
        )
    return sender, receiver
