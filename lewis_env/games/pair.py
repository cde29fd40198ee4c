"""The description of one Lewis signaling game."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lewis_env.checks import Floats, InputError, finite_array, real_number, refusal, whole_number
from lewis_env.games.script import TYPE, Factor, Payoff, Script, ScriptWriter, Term, Variable

MAX_SYMBOLS = 4096
MAX_PAYOFF = 1e100  # so that no sum of payoffs overflows
DEFAULT_TYPES = 3
ERRORS = ("type_error", "signal_error", "response_error")
GAME_KEYS = (
    "name",
    *("types", "prior", "signals", "error", *ERRORS),
    *("payoffs", "sender_payoffs", "receiver_payoffs"),
)


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Game:
    """An immutable game: a prior over types, signals, three error rates and payoffs.

    Args:
        types: The number of equally likely types; 3 unless `prior` or the payoffs say otherwise.
        prior: A weight for each type. Weights are normalised.
        signals: The number of signals; as many as types by default.
        error: The rate of each error that is not given its own.
        type_error: The chance that the sender sees another type than the true one.
        signal_error: The chance that the receiver hears another signal than the one sent.
        response_error: The chance that another response is made than the one intended.
        payoffs: `[type, response]` for both players; 1 where they match and else 0 by default.
        sender_payoffs: The sender's own matrix.
        receiver_payoffs: The receiver's own matrix.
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
    standard_payoffs: bool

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
        name: str | None = None,
    ) -> None:
        if name is not None and not (isinstance(name, str) and name.strip() and name.isprintable()):
            raise refusal("name", "one line of text", name)
        matrices = {
            name: finite_array(name, matrix, 2, "a matrix [type, response] of finite numbers")
            for name, matrix in [
                ("payoffs", payoffs),
                ("sender_payoffs", sender_payoffs),
                ("receiver_payoffs", receiver_payoffs),
            ]
            if matrix is not None
        }
        if types is None and prior is None:
            types = next((len(matrix) for matrix in matrices.values()), DEFAULT_TYPES)
        if types is not None:
            types = whole_number("types", types, 2, MAX_SYMBOLS)
        shares = normalised_prior(np.ones(types or 0) if prior is None else prior)
        if types not in (None, len(shares)):
            raise refusal("types", f"{len(shares)}, the length of the prior", types)
        types = len(shares)
        signals = types if signals is None else whole_number("signals", signals, 1, MAX_SYMBOLS)
        error = real_number("error", error, 0, 1)
        rates = {
            name: error if rate is None else real_number(name, rate, 0, 1)
            for name, rate in zip(ERRORS, (type_error, signal_error, response_error), strict=True)
        }
        if signals == 1 and rates["signal_error"]:
            raise refusal("signal_error", "0 with a single signal", rates["signal_error"])
        sender, receiver = _payoff_pair(matrices, types)
        for array in (shares, sender, receiver):
            array.flags.writeable = False
        self.__dict__.update(
            rates,
            name=name and name.strip(),
            types=types,
            signals=signals,
            responses=sender.shape[1],
            prior=shares,
            sender_payoffs=sender,
            receiver_payoffs=receiver,
            standard_payoffs=not matrices
            or all(np.array_equal(matrix, np.eye(types)) for matrix in (sender, receiver)),
        )

    @property
    def has_errors(self) -> bool:
        return bool(self.type_error or self.signal_error or self.response_error)

    @cached_property
    def common_payoffs(self) -> Floats:
        """The mean of the two players' payoffs: what the success rate is taken on."""
        if self.standard_payoffs:
            return self.sender_payoffs
        mean = (self.sender_payoffs + self.receiver_payoffs) / 2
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
            [sender, receiver],
            capacity=self.signals if self.standard_payoffs else None,
            revealed=(TYPE, signal, response),
        )

    def terms(self, signal: Variable, response: Variable) -> tuple[Term, Payoff, Payoff]:
        """What counts as success, and the sender's and the receiver's payoff."""
        success, sender, receiver = (
            (Factor((TYPE, response), None if self.standard_payoffs else table),)
            for table in (self.common_payoffs, self.sender_payoffs, self.receiver_payoffs)
        )
        return success, (sender,), (receiver,)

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
        if self.standard_payoffs:
            return found
        if np.array_equal(self.sender_payoffs, self.receiver_payoffs):
            return {**found, "payoffs": self.sender_payoffs.tolist()}
        return {
            **found,
            "sender_payoffs": self.sender_payoffs.tolist(),
            "receiver_payoffs": self.receiver_payoffs.tolist(),
        }

    def named(self, name: str | None) -> "Game":
        """The same game under `name`, if one is given."""
        if name is None:
            return self
        keywords = self.keywords()
        keywords["name"] = name
        return Game(**keywords)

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


def _payoff_pair(matrices: dict[str, Floats], types: int) -> tuple[Floats, Floats]:
    for name, matrix in matrices.items():
        if len(matrix) != types or not 2 <= matrix.shape[1] <= MAX_SYMBOLS:
            allowed = f"of {types} rows (types) and 2 to {MAX_SYMBOLS:,} columns (responses)"
            raise refusal(name, allowed, matrix.shape)
        real_number(name, np.abs(matrix).max(), -MAX_PAYOFF, MAX_PAYOFF)
    shared = matrices["payoffs"] if "payoffs" in matrices else np.eye(types)
    sender = matrices.get("sender_payoffs", shared)
    receiver = matrices.get("receiver_payoffs", shared)
    if sender.shape != receiver.shape:
        raise InputError(
            f"sender_payoffs has shape {sender.shape} and receiver_payoffs {receiver.shape}; "
            "they must be equal"
        )
    return sender, receiver
