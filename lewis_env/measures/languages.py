"""Measures of many languages at once, all for the same meanings. NaN where one is undefined.

`meanings` is `[row, attribute]` and `messages` is `[language, row, position]`. Both hold small
numbers from 0 up. In a message, 0 is no symbol: it fills the places after the end.
"""

from functools import partial

import numpy as np

from lewis_env.checks import Floats, Ints

DIGITS = 12  # beyond these, a difference of entropies is rounding


def as_spoken(messages: Ints, end: int | None) -> Ints:
    """Symbols from 0 up in the form above: each is one higher, and none is left from `end` on."""
    if end is None:
        return messages + 1
    return np.where(np.logical_or.accumulate(messages == end, axis=-1), 0, messages + 1)


def numbered(rows: Ints) -> Ints:
    """A number for each row along the last axis. Equal rows, and only those, share one."""
    numbers, bound = np.zeros(rows.shape[:-1], np.int64), 1
    base = int(rows.max()) + 1
    for place in range(rows.shape[-1]):
        if bound * base >= 2**62:
            numbers, bound = ranked(numbers), numbers.size
        numbers, bound = numbers * base + rows[..., place], bound * base
    return ranked(numbers)


def ranked(values: np.ndarray) -> Ints:
    """Each value's place among the distinct ones."""
    if values.dtype == np.int64 and 0 <= values.min() <= values.max() < 4 * values.size:
        return (np.cumsum(np.bincount(values.ravel()) > 0) - 1)[values]  # saves a sort
    return np.unique(values, return_inverse=True)[1].reshape(values.shape)


def sums(owners: np.ndarray, terms: Floats | None, count: int = 0) -> Floats:
    """Of each owner's terms, which are 1 if there are none."""
    return np.bincount(owners, terms, count).astype(np.float64, copy=False)


def frequencies(messages: Ints, weights: Floats) -> Floats:
    """`[language, row]`: the share that the row's message has of all. `weights` sum to 1."""
    count, numbers = len(messages), numbered(messages)
    kinds = ranked(numbers + np.arange(count)[:, None] * (numbers.max() + 1))
    return sums(kinds.ravel(), np.tile(weights, count))[kinds]


def entropy(messages: Ints, weights: Floats) -> Floats:
    """Of whole messages, in bits."""
    shares = frequencies(messages, weights)
    surprise = -np.log2(shares, out=np.zeros(shares.shape), where=shares > 0)
    return np.abs((surprise * weights).sum(axis=-1).round(DIGITS))


def length(messages: Ints, weights: Floats) -> Floats:
    return (np.count_nonzero(messages, axis=-1) * weights).sum(axis=-1).round(DIGITS)


def positional_disentanglement(meanings: Ints, messages: Ints) -> Floats:
    count, _, positions = messages.shape
    language, row, position = np.nonzero(messages)
    feature, symbols = language * positions + position, messages[language, row, position]
    return _mean_gap(meanings, feature, row, symbols, (count, positions))


def bag_of_symbols_disentanglement(meanings: Ints, messages: Ints) -> Floats:
    (count, rows, _), symbols = messages.shape, int(messages.max()) + 1
    language, row, position = np.nonzero(messages)
    feature = language * symbols + messages[language, row, position]
    feature, row, times = _tally(feature, row, rows)
    return _mean_gap(meanings, feature, row, times, (count, symbols))


def _mean_gap(
    meanings: Ints, feature: Ints, row: Ints, level: Ints, shape: tuple[int, int]
) -> Floats:
    """Over a language's features that vary: (best less second best information) / entropy.

    A feature is a position or a symbol's count, and `shape` is `(languages, features of each)`. It
    has `level` in `row`, and 0 in every row that is not listed. So a large vocabulary, of which a
    message uses little, costs nothing. All entropies here are multiplied by the number of rows.
    """
    (rows, attributes), features = meanings.shape, shape[0] * shape[1]
    if attributes < 2 or not len(feature):
        return np.full(shape[0], np.nan)
    counts, levels = np.arange(rows + 1), int(level.max()) + 1
    n_log_n = counts * np.log(counts.clip(min=1))

    by_feature = partial(sums, count=features)
    owners, _, of_level = _tally(feature, level, levels)
    unlisted = rows - np.bincount(feature, minlength=features)
    varies = np.bincount(owners, minlength=features) + (unlisted > 0) > 1
    spread = n_log_n[rows] - by_feature(owners, n_log_n[of_level]) - n_log_n[unlisted]
    # The information less the feature's own entropy, which cancels in the gap.
    information = np.empty((attributes, features))
    for attribute, column in enumerate(meanings.T):
        of_value, value = np.bincount(column), column[row]
        owners, _, of_both = _tally(feature, level * len(of_value) + value, levels * len(of_value))
        information[attribute] = by_feature(owners, n_log_n[of_both])
        owners, values, listed = _tally(feature, value, len(of_value))
        whole = of_value[values]
        information[attribute] += by_feature(owners, n_log_n[whole - listed] - n_log_n[whole])
    second, best = np.sort(information, axis=0)[-2:]
    gaps = np.divide(best - second, spread, out=np.zeros(features), where=varies).reshape(shape)
    varying = varies.reshape(shape).sum(axis=1)
    return (gaps.sum(axis=1) / np.where(varying, varying, np.nan)).round(DIGITS).clip(0, 1)


def _tally(first: Ints, second: Ints, seconds: int) -> tuple[Ints, Ints, Ints]:
    """The distinct pairs, and how often each occurs. `second` is below `seconds`."""
    keys = first * seconds + second
    if keys.max(initial=0) < 4 * len(keys):
        counts = np.bincount(keys)
        distinct = np.flatnonzero(counts)
        counts = counts[distinct]
    else:
        distinct, counts = np.unique(keys, return_counts=True)
    firsts = distinct // seconds
    return firsts, distinct - firsts * seconds, counts
