"""The description of one Lewis signaling game."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lewis_env.checks import (
    Floats,
    InputError,
    finite_array,
    known_keys,
    real_number,
    refusal,
    whole_number,
)
from lewis_env.games.script import TYPE, Factor, Payoff, Script, ScriptWriter, Term, Variable

MAX_SYMBOLS = 4096
MAX_PAYOFF = 1e100  # so that no sum of payoffs overflows
DEFAULT_TYPES = 3
ERRORS = ("type_error", "signal_error", "response_error")
GAME_KEYS = (
    "name",
    *("types", "prior", "signals", "error", *ERRORS),
    *("payoffs", "sender_payoffs", "receiver_payoffs", "costs"),
)
_SHORTHANDS = {"error": ERRORS, "payoffs": ("sender_payoffs", "receiver_payoffs")}


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Game:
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
        name: str | None = None,
    ) -> None:
        if name is not None and not (isinstance(name, str) and name.strip() and name.isprintable()):
            raise refusal("name", "one line of text", name)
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
        if types is None and prior is None:
            types = next(iter(type_counts), DEFAULT_TYPES)
        if types is not None:
            types = whole_number("types", types, 2, MAX_SYMBOLS)
        shares = normalised_prior(np.ones(types or 0) if prior is None else prior)
        if types not in (None, len(shares)):
            raise refusal("types", f"{len(shares)}, the length of the prior", types)
        types = len(shares)
        if signals is None:
            signals = next(iter(signal_counts), types)
        signals = whole_number("signals", signals, 1, MAX_SYMBOLS)
        error = real_number("error", error, 0, 1)
        rates = {
            name: error if rate is None else real_number(name, rate, 0, 1)
            for name, rate in zip(ERRORS, (type_error, signal_error, response_error), strict=True)
        }
        if error and None not in (type_error, signal_error, response_error):
            raise InputError("error has no effect, since all three errors have their own rate")
        if len(tables) == 3:
            raise InputError("payoffs has no effect, since both players have their own")
        if signals == 1 and rates["signal_error"]:
            raise refusal("signal_error", "0 with a single signal", rates["signal_error"])
        sender, receiver = _payoff_pair(tables, types, signals)
        for array in (shares, sender, receiver):
            array.flags.writeable = False
        self.__dict__.update(
            rates,
            name=name and name.strip(),
            types=types,
            signals=signals,
            responses=sender.shape[-1],
            prior=shares,
            sender_payoffs=sender,
            receiver_payoffs=receiver,
            costs=None if costs is None else _by_type(costs, types, signals),
            standard_payoffs=not tables
            or all(np.array_equal(matrix, np.eye(types)) for matrix in (sender, receiver)),
        )

    @property
    def has_errors(self) -> bool:
        return bool(self.type_error or self.signal_error or self.response_error)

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
            capacity=self.signals if self.standard_payoffs else None,
            revealed=(TYPE, signal, response),
        )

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
        rates = {name: getattr(self, name) for name in ERRORS}
        if len(set(rates.values())) == 1:
            rates = {"error": self.type_error}
        found.update({name: rate for name, rate in rates.items() if rate})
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
        keywords = self.keywords()
        for shorthand, keys in _SHORTHANDS.items():
            if shorthand in keywords:
                keywords |= dict.fromkeys(keys, keywords.pop(shorthand))
            if shorthand in changes:
                keywords |= dict.fromkeys(keys)
        if "prior" in changes:
            keywords["types"] = self.types if changes["prior"] is None else None
        elif changes.get("types", self.types) != self.types:
            keywords["prior"] = None
        keywords |= changes
        return Game(**{key: value for key, value in keywords.items() if value is not None})

    def named(self, name: str | None) -> "Game":
        """The same game under `name`, if one is given."""
        return self if name is None else self.replace(name=name)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Game, **self.keywords()), ()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Game) and self.keywords() == other.keywords()

    def __hash__(self) -> int:
        return hash((self.types, self.signals, self.type_error, *self.prior.tolist()))

    def __repr__(self) -> str:
        return f"Game({', '.join(f'{key}={value!r}' for key, value in self.keywords().items())})"


def normalised_prior(weights: ArrayLike) -> Floats:
    allowed = f"2 to {MAX_SYMBOLS:,} finite weights, none negative and not all 0"
    array = finite_array("prior", weights, 1, allowed)
    if not 2 <= len(array) <= MAX_SYMBOLS or array.min() < 0 or array.max() == 0:
        raise refusal("prior", allowed, weights)
    if array.max() > 1e300:
        array /= array.max()
    total = math.fsum(array)
    # Shares stay as they are, so a saved game is rebuilt to the last bit.
    return array if abs(total - 1) < 1e-15 else array / total


def by_signal(payoffs: Floats) -> Floats:
    """A view of a table of payoffs that broadcasts to `[type, signal, response]`."""
    return payoffs if payoffs.ndim == 3 else payoffs[:, None]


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
