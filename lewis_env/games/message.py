"""The game in which a message of several symbols tells a meaning of several attributes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lewis_env.checks import (
    Floats,
    InputError,
    Ints,
    any_rows,
    flag,
    known_keys,
    one_of,
    real_number,
    refusal,
    whole_number,
)
from lewis_env.games.keywords import ERRORS, ByKeywords, checked_name, error_keywords, error_rates
from lewis_env.games.meanings import Meanings
from lewis_env.games.rows import number_of, rows_of
from lewis_env.games.script import TYPE, Factor, Payoff, Script, Variable
from lewis_env.games.script_writer import ScriptWriter

END = 0
MAX_VALUES = 1 << 16  # of an attribute, and symbols in a vocabulary
MAX_LENGTH = 1024
MAX_DISTRACTORS = 4095
MAX_LISTED = 1 << 24  # meanings
CREDITS = ("all", "share")
SHARE_OF_BEST = 0.99  # θ
MESSAGE_KEYS = (
    "name",
    *("attributes", "vocabulary", "length", "variable_length", "length_cost", "distractors"),
    *("credit", "held_out", "split_seed", "prior", "error", *ERRORS),
)
_DEFAULTS = {"variable_length": False, "length_cost": 0, "distractors": 0, "credit": "all"}


@dataclass(frozen=True, init=False, repr=False, eq=False)
class MessageGame(ByKeywords):
    """The sender sees a meaning and sends a message. The receiver names it, or points at it.

    Args:
        attributes: Each attribute's number of values. A meaning has a value for each.
        vocabulary: The number of symbols; by default one for each value of the largest attribute,
            and the end symbol if there is one.
        length: The symbols in a message; by default one for each attribute.
        variable_length: Symbol 0 ends a message, and the receiver hears 0 from there on.
        length_cost: Taken from the sender's payoff for each symbol before the end.
        distractors: With any, the receiver sees the meaning among so many others, and points at
            one. They are different trained meanings, all as likely, in random order.
        credit: `all` pays 1 if every attribute is right, and `share` the share that are.
        held_out: Meanings that never occur in training: a list, or a share of all. A share leaves
            every value of every attribute in training.
        split_seed: Chooses the held-out share.
        prior: A weight for each meaning: a table with an axis for each attribute, or that in a
            flat list. All are alike by default.
        error: The rate of each error that is not given its own.
        type_error: The chance that the sender sees another value, for each attribute. It never
            sees a held-out meaning: such an error does not happen.
        signal_error: The chance that the receiver hears another symbol, for each symbol.
        response_error: The chance of another answer, for each attribute, or of another pointing.
        name: What tables and plots call the game. It has no effect on play.
    """

    name: str | None
    attributes: tuple[int, ...]
    vocabulary: int
    length: int
    variable_length: bool
    length_cost: float
    distractors: int
    credit: str
    held_out: float | tuple[tuple[int, ...], ...]
    split_seed: int
    type_error: float
    signal_error: float
    response_error: float
    meanings: Meanings

    def __init__(
        self,
        attributes: Sequence[int] | int = (10, 10),
        vocabulary: int | None = None,
        length: int | None = None,
        *,
        variable_length: bool = False,
        length_cost: float = 0.0,
        distractors: int = 0,
        credit: str = "all",
        held_out: float | ArrayLike = 0,
        split_seed: int = 0,
        prior: ArrayLike | None = None,
        error: float = 0.0,
        type_error: float | None = None,
        signal_error: float | None = None,
        response_error: float | None = None,
        name: str | None = None,
    ) -> None:
        sizes, variable_length = (
            _checked_sizes(attributes),
            flag("variable_length", variable_length),
        )
        if vocabulary is None:
            vocabulary = max(sizes) + variable_length
        meanings = Meanings(sizes, prior, held_out, split_seed)
        if not hasattr(held_out, "__len__"):
            held_out = float(held_out)  # type: ignore[arg-type]
        else:
            rows = meanings.held_out(np.arange(meanings.held_out_count))
            held_out = tuple(map(tuple, rows.tolist())) or 0.0
        self.__dict__.update(
            error_rates(error, type_error, signal_error, response_error),
            name=checked_name(name),
            attributes=sizes,
            vocabulary=whole_number("vocabulary", vocabulary, 2, MAX_VALUES + 1),
            length=whole_number("length", len(sizes) if length is None else length, 1, MAX_LENGTH),
            variable_length=variable_length,
            length_cost=real_number("length_cost", length_cost, 0, 1e6),
            distractors=whole_number("distractors", distractors, 0, MAX_DISTRACTORS),
            credit=one_of("credit", credit, CREDITS),
            held_out=held_out,
            split_seed=int(split_seed),
            meanings=meanings,
        )
        if self.distractors >= meanings.trained_count:
            most = f"at most {meanings.trained_count - 1:,}, the other meanings in training"
            raise refusal("distractors", most, distractors)
        if self.length_cost and not variable_length:
            raise InputError("length_cost has no effect, since variable_length is not set")
        if self.split_seed and isinstance(held_out, tuple):
            raise InputError("split_seed has no effect, since held_out lists its meanings")

    @property
    def prior(self) -> Floats | None:
        """A share for each meaning, held-out ones too; None if all are alike."""
        return self.meanings.prior

    @property
    def end(self) -> int | None:
        """The symbol that ends a message, as the measures of compositionality take it."""
        return END if self.variable_length else None

    @property
    def messages(self) -> int:
        """How many a receiver can tell apart."""
        if self.variable_length:
            return sum((self.vocabulary - 1) ** symbols for symbols in range(self.length + 1))
        return self.vocabulary**self.length

    def list_meanings(self, which: str = "trained") -> Ints:
        """Rows `[meaning, attribute]` in rising order, as for testing agents trained elsewhere.

        Args:
            which: `trained`, `held-out` or `all`. A meaning of prior 0 is not a trained one. More
                than 16,777,216 are refused; `is_held_out` serves any number.
        """
        meanings = self.meanings
        parts: dict[str, tuple[int, Callable[[Ints], Ints]]] = {
            "trained": (meanings.trained_count, meanings.trained),
            "held-out": (meanings.held_out_count, meanings.held_out),
            "all": (meanings.count, partial(rows_of, parts=self.attributes)),
        }
        count, at_ranks = parts[one_of("which", which, parts)]
        if count > MAX_LISTED:
            raise InputError(
                f"{count:,} meanings are too many to list, and the limit is {MAX_LISTED:,}. Ask "
                "is_held_out about a sample"
            )
        rows = at_ranks(np.arange(count))
        return rows[number_of(rows, self.attributes).argsort()]

    def is_held_out(self, meanings: ArrayLike) -> NDArray[np.bool_]:
        """Whether each of the rows `[meaning, attribute]` is held out."""
        return self.meanings.is_held_out(any_rows("meanings", meanings, self.attributes))

    @cached_property
    def best_accuracy(self) -> float | None:
        """On trained meanings. None for too few messages with both distractors and a prior."""
        trained, messages = self.meanings.trained_count, self.messages
        if not self.distractors or messages >= trained:
            return self.meanings.largest_share(messages)
        if not self.meanings.uniform:
            return None
        # A message is worth a game if any candidate has it. The worth of one more meaning falls
        # with those that share its message, so it is best to spread them evenly.
        shown, (size, larger) = self.distractors + 1, divmod(trained, messages)
        worth = (messages - larger) * _any_shown(size, shown, trained)
        return (worth + larger * _any_shown(size + 1, shown, trained)) / shown

    @cached_property
    def script(self) -> Script:
        """The game as the environments, the engines and the measures read it."""
        meanings, symbols = self.meanings, (self.vocabulary,) * self.length
        write = ScriptWriter(meanings)

        def ended(message: Variable) -> Variable:
            return write.apply(cut, [message], symbols) if self.variable_length else message

        seen = write.error(TYPE, self.type_error, meanings if meanings.held_out_count else None)
        sent = ended(write.move("sender_0", "sender", [seen], symbols))
        heard = write.error(sent, self.signal_error)
        heard = ended(heard) if self.signal_error else heard
        if self.distractors:
            candidates = write.among(TYPE, meanings, self.distractors + 1)
            place = write.move("receiver_0", "receiver", [heard, candidates], self.distractors + 1)
            answer = write.pointed_at(candidates, write.error(place, self.response_error))
        else:
            answer = write.move(
                "receiver_0", "receiver", [heard], self.attributes, self.response_error
            )
        success = credit = (Factor((TYPE, answer)),)
        if self.credit == "share" and (count := len(self.attributes)) > 1:
            right = write.apply(_attributes_right, (TYPE, answer), count + 1)
            credit = (Factor((right,), np.arange(count + 1) / count),)
        costs: Payoff = ()
        if self.length_cost:
            length = write.apply(_length, [sent], self.length + 1)
            costs = ((Factor((length,), -self.length_cost * np.arange(self.length + 1.0)),),)
        best = self.best_accuracy
        return write.finish(
            success,
            [(credit, *costs), (credit,)],
            revealed=(TYPE, sent, answer),
            threshold=None if self.distractors or best is None else SHARE_OF_BEST * best,
            best=best,
            by_chance=1 / (self.distractors + 1 if self.distractors else meanings.count),
            end=self.end,
        )

    def keywords(self) -> dict[str, Any]:
        """The keywords that build this game again, as plain data."""
        found: dict[str, Any] = {"attributes": list(self.attributes)}
        found |= {"vocabulary": self.vocabulary, "length": self.length}
        if self.name:
            found["name"] = self.name
        found |= {k: v for k, usual in _DEFAULTS.items() if (v := getattr(self, k)) != usual}
        if self.held_out:
            found["held_out"] = np.array(self.held_out).tolist()
            found |= {"split_seed": self.split_seed} if self.split_seed else {}
        if self.prior is not None:
            found["prior"] = self.prior.tolist()
        return found | error_keywords(self)

    def replace(self, **changes: Any) -> "MessageGame":
        """A game with these keywords changed. None gives a keyword its default.

        `error` sets all three rates, unless one is given its own here. `vocabulary` and `length`
        follow other changes if they are at their defaults.
        """
        changes = known_keys("game keyword", changes.items(), MESSAGE_KEYS)
        usual = MessageGame(self.attributes, variable_length=self.variable_length)
        derived = self._defaults_kept(usual, "vocabulary", "length")
        return self._replaced(derived | changes, {"error": ERRORS})


def _checked_sizes(attributes: Any) -> tuple[int, ...]:
    sizes = attributes.tolist() if isinstance(attributes, np.ndarray) else attributes
    sizes = sizes if isinstance(sizes, list | tuple | range) else [sizes]
    if not sizes:
        raise refusal("attributes", "a number of values for each attribute", attributes)
    return tuple(whole_number("each of attributes", size, 2, MAX_VALUES) for size in sizes)


def _any_shown(size: int, shown: int, among: int) -> float:
    """The chance that `shown` different ones `among` all include any of `size` given ones."""
    if size + shown > among:
        return 1.0
    return -math.expm1(np.log1p(-size / (among - np.arange(shown))).sum())


def cut(messages: Ints) -> Ints:
    """The messages with 0 from their first end symbol on."""
    return messages * np.logical_and.accumulate(messages != END, axis=-1)


def _attributes_right(meanings: Ints, answers: Ints) -> Ints:
    return (meanings == answers).sum(axis=-1)


def _length(messages: Ints) -> Ints:
    return (messages != END).sum(axis=-1)
