"""Measures of a language, from the meanings and messages of any tool.

`meanings` has a row for each example and a column for each attribute. `messages` has the same rows
and a column for each position. Both may be lists, NumPy arrays, tensors or data frames of any whole
numbers, and a flat one is a single column. A row that stands twice counts twice.

With `end`, that symbol ends a message: neither it nor what follows is part of the message, and rows
may differ in length. `end=None` cuts nothing.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lewis_env.checks import Floats, InputError, Ints, refusal, whole_number
from lewis_env.measures import languages, topography
from lewis_env.measures.arrays import as_array, as_rows
from lewis_env.measures.distances import OF_SYMBOLS, OwnDistance, distances

__all__ = [
    "UndefinedMeasure",
    "accuracy",
    "bag_of_symbols_disentanglement",
    "message_entropy",
    "message_length",
    "positional_disentanglement",
    "topographic_similarity",
]


class UndefinedMeasure(InputError):
    """The arrays are sound, but the measure has no value for them. The message says why."""


def topographic_similarity(
    meanings: ArrayLike,
    messages: ArrayLike,
    *,
    end: int | None = None,
    meaning_distance: str | OwnDistance = "hamming",
    message_distance: str | OwnDistance = "edit",
) -> float:
    """Spearman's correlation between the distances of two meanings and of their messages.

    It is exact, over all pairs of rows, with ties averaged.

    Args:
        meanings: A row for each example.
        messages: The message of each.
        end: The symbol that ends a message, if any.
        meaning_distance: `hamming`, `edit`, `normalized-edit` (over the mean of the two lengths),
            SciPy's `euclidean`, `cityblock`, `cosine` or `jaccard`, a distance of RapidFuzz, or a
            symmetric function of two rows. All but the first three take any real numbers.
        message_distance: Likewise. A function gets the messages cut at `end`. For `hamming` and
            SciPy's distances, `end` fills the places after it.

    Raises:
        UndefinedMeasure: If all pairs of meanings, or of messages, are equally far apart.
    """
    meant = _meanings(meanings, whole=_counts_symbols(meaning_distance))
    said = _messages(messages, end, whole=_counts_symbols(message_distance))
    _check_same_rows(meant.codes, said.codes, "messages")
    if len(said.codes) < 3:
        raise UndefinedMeasure("topographic similarity is undefined for fewer than 3 rows")
    examples = languages.numbered(np.hstack([meant.codes, said.codes]))
    repeats, kept = None, np.arange(len(examples))
    if examples.max() < 0.7 * len(examples):  # with fewer repeats, weighing costs what it saves
        _, kept, repeats = np.unique(examples, return_index=True, return_counts=True)
    found = topography.correlation(
        distances("meaning_distance", meaning_distance, meant.values[kept], meant.codes[kept] + 1),
        distances("message_distance", message_distance, said.values[kept], said.codes[kept]),
        len(kept),
        repeats,
    )
    if found.first_varies and found.second_varies:
        return float(found.value)
    name, codes = ("messages", said.codes) if found.first_varies else ("meanings", meant.codes)
    cause = f"all {name} are equally far apart"
    if (codes == codes[0]).all():
        cause = f"all {name} are the same"
    elif name == "meanings" and codes.shape[1] == 1:
        cause += ", since they have one attribute"
    raise UndefinedMeasure(f"topographic similarity is undefined: {cause}")


def positional_disentanglement(
    meanings: ArrayLike, messages: ArrayLike, *, end: int | None = None
) -> float:
    """How far each position of a message tells of one attribute alone, from 0 to 1.

    For each position whose symbol varies: its mutual information with its best attribute less that
    with its second best, over its entropy. The result is their mean.

    Args:
        meanings: A row for each example.
        messages: The message of each.
        end: The symbol that ends a message, if any. It fills the positions after it.

    Raises:
        UndefinedMeasure: If there is one attribute, or all messages are the same.
    """
    name = "positional disentanglement"
    meant, said = _disentangled(name, meanings, messages, end)
    return languages.positional_disentanglement(meant, said.codes[None]).item()


def bag_of_symbols_disentanglement(
    meanings: ArrayLike, messages: ArrayLike, *, end: int | None = None, ignore: int | None = None
) -> float:
    """Positional disentanglement, with each symbol's count in the place of each position.

    Args:
        meanings: A row for each example.
        messages: The message of each.
        end: The symbol that ends a message, if any. It is not counted.
        ignore: A symbol that is not counted, but ends nothing. `ignore=0` gives EGG's value.

    Raises:
        UndefinedMeasure: If there is one attribute, or no symbol's count varies.
    """
    name = "bag-of-symbols disentanglement"
    meant, said = _disentangled(name, meanings, messages, end)
    codes = said.codes
    if ignore is not None:
        codes = np.where(said.values == _symbol("ignore", ignore), 0, codes)
    value = languages.bag_of_symbols_disentanglement(meant, codes[None]).item()
    if np.isnan(value):
        raise UndefinedMeasure(f"{name} is undefined: all messages have the same symbols as often")
    return value


def message_entropy(
    messages: ArrayLike, *, end: int | None = None, weights: ArrayLike | None = None
) -> float:
    """The entropy of whole messages, in bits.

    Args:
        messages: A row for each example.
        end: The symbol that ends a message, if any.
        weights: How often each row occurs, such as its meaning's prior. By default all alike.
    """
    codes = _messages(messages, end).codes
    return languages.entropy(codes[None], _shares(weights, len(codes))).item()


def message_length(
    messages: ArrayLike, *, end: int | None = None, weights: ArrayLike | None = None
) -> float:
    """The mean number of symbols before the end symbol. Arguments are as in `message_entropy`."""
    codes = _messages(messages, end).codes
    return languages.length(codes[None], _shares(weights, len(codes))).item()


def accuracy(meanings: ArrayLike, answers: ArrayLike, *, weights: ArrayLike | None = None) -> float:
    """The share of meanings for which every attribute of the answer is right.

    Args:
        meanings: A row for each example: the trained ones, or the held-out ones.
        answers: What the receiver named for each.
        weights: How often each row occurs, such as its prior. By default all alike.
    """
    meant, named = as_rows("meanings", meanings), as_rows("answers", answers)
    _check_same_rows(meant, named, "answers")
    if meant.shape != named.shape:
        raise InputError(
            f"meanings have {meant.shape[1]} attributes and answers {named.shape[1]}; they must "
            "have the same"
        )
    right = (meant == named).all(axis=1)
    return round(float(right @ _shares(weights, len(meant))), languages.DIGITS)


class _Rows(NamedTuple):
    values: np.ndarray  # the user's own, with `end` in the places after it
    codes: Ints  # as `measures.languages` takes them


def _meanings(given: ArrayLike, whole: bool = True) -> _Rows:
    values = as_rows("meanings", given, whole)
    return _Rows(values, languages.ranked(values))


def _messages(given: ArrayLike, end: int | None, whole: bool = True) -> _Rows:
    end = None if end is None else _symbol("end", end)
    advice = "Give end, a symbol that ends a message, and shorter ones are filled with it"
    values = as_rows("messages", given, whole, end, advice)
    codes = languages.ranked(values) + 1
    if end is not None and (ends := values == end).any():
        ended = np.logical_or.accumulate(ends, axis=1)
        values, codes = np.where(ended, end, values), np.where(ended, 0, codes)
    return _Rows(values, codes)


def _disentangled(
    name: str, meanings: ArrayLike, messages: ArrayLike, end: int | None
) -> tuple[Ints, _Rows]:
    meant, said = _meanings(meanings).codes, _messages(messages, end)
    _check_same_rows(meant, said.codes, "messages")
    if meant.shape[1] == 1:
        raise UndefinedMeasure(
            f"{name} is undefined for one attribute: it compares the best with the second best"
        )
    if (said.codes == said.codes[0]).all():
        raise UndefinedMeasure(f"{name} is undefined: all messages are the same")
    return meant, said


def _counts_symbols(distance: str | OwnDistance) -> bool:
    """Such a distance only asks whether two values are equal, which fractions never are."""
    return isinstance(distance, str) and any(each in distance.lower() for each in OF_SYMBOLS)


def _symbol(name: str, value: int) -> int:
    return whole_number(name, as_array(value).tolist(), -(2**63), 2**63 - 1)


def _check_same_rows(meanings: np.ndarray, others: np.ndarray, name: str) -> None:
    if len(meanings) != len(others):
        raise InputError(
            f"meanings has {len(meanings):,} rows and {name} has {len(others):,}; there must be "
            "one of each for every example"
        )


def _shares(weights: ArrayLike | None, rows: int) -> Floats:
    if weights is None:
        return np.full(rows, 1 / rows)
    given = as_rows("weights", weights, whole=False).astype(np.float64)
    if given.shape != (rows, 1) or given.min() < 0 or not given.any():
        raise refusal("weights", f"{rows:,} numbers, none negative and not all 0", weights)
    scaled = given.ravel() / given.max()
    return scaled / scaled.sum()
