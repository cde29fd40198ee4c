"""What all games that are made from keywords share."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Self

from lewis_env.checks import InputError, real_number, refusal

ERRORS = ("type_error", "signal_error", "response_error")


class ByKeywords:
    """A game that is compared, shown and pickled as the keywords that make it."""

    def keywords(self) -> dict[str, Any]:
        raise NotImplementedError

    def replace(self, **changes: Any) -> Self:
        raise NotImplementedError

    def named(self, name: str | None) -> Self:
        """The same game under `name`, if one is given."""
        return self if name is None else self.replace(name=name)

    def _defaults_kept(self, usual: object, *keys: str) -> dict[str, None]:
        """None for each of the keys that is as in the `usual` game, so that it is derived anew."""
        return {key: None for key in keys if getattr(self, key) == getattr(usual, key)}

    def _replaced(
        self, changes: Mapping[str, Any], shorthands: Mapping[str, Sequence[str]]
    ) -> Self:
        """A shorthand stands for several keywords, and a change to it replaces them all."""
        keywords = self.keywords()
        for shorthand, keys in shorthands.items():
            if shorthand in keywords:
                keywords |= dict.fromkeys(keys, keywords.pop(shorthand))
            if shorthand in changes:
                keywords |= dict.fromkeys(keys)
        keywords |= changes
        return type(self)(**{key: value for key, value in keywords.items() if value is not None})

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self.keywords()), ()

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self.keywords() == other.keywords()

    def __hash__(self) -> int:
        return hash(tuple(each for each in self.keywords().items() if type(each[1]) is not list))

    def __repr__(self) -> str:
        shown = ", ".join(f"{key}={value!r}" for key, value in self.keywords().items())
        return f"{type(self).__name__}({shown})"


def checked_name(name: str | None) -> str | None:
    if name is not None and not (isinstance(name, str) and name.strip() and name.isprintable()):
        raise refusal("name", "one line of text", name)
    return name and name.strip()


def error_rates(error: float, *own_rates: float | None) -> dict[str, float]:
    """Each of `ERRORS`: its own rate, or else `error`."""
    error = real_number("error", error, 0, 1)
    rates = {
        name: error if rate is None else real_number(name, rate, 0, 1)
        for name, rate in zip(ERRORS, own_rates, strict=True)
    }
    if error and None not in own_rates:
        raise InputError("error has no effect, since all three errors have their own rate")
    return rates


def error_keywords(game: object) -> dict[str, float]:
    """The fewest keywords that give the game's error rates."""
    rates = {name: getattr(game, name) for name in ERRORS}
    if len(set(rates.values())) == 1:
        rates = {"error": rates["type_error"]}
    return {name: rate for name, rate in rates.items() if rate}
