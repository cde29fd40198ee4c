"""Spearman's correlation between two distances, over all pairs of rows.

Ranks follow from how often each distance occurs, so the pairs are counted in blocks and not kept.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lewis_env.checks import Floats, InputError, Ints
from lewis_env.measures.distances import Distances, edit, hamming
from lewis_env.measures.languages import DIGITS, numbered, sums

BLOCK_ROWS, BLOCK_COLUMNS = 128, 2048  # small enough for the processor's cache
MOST_CELLS = 1 << 16  # of a histogram with a cell for every two whole distances
MAX_KEPT = 60_000_000  # pairs of distances that are not whole and hardly ever repeat
MOST_TABULATED = 2048  # distinct messages, or rows, whose distances many languages share
PAIRS_AT_ONCE = 1 << 18


class Correlation(NamedTuple):
    """`value` is NaN unless both distances vary."""

    value: Floats
    first_varies: bool
    second_varies: bool


def correlation(
    first: Distances, second: Distances, rows: int, repeats: Ints | None
) -> Correlation:
    """Row `i` stands for `repeats[i]` equal ones."""
    blocks = _blocks(first, second, rows, repeats)
    if not (first.levels and second.levels and first.levels * second.levels <= MOST_CELLS):
        return _of_any_distances(blocks, rows)
    joint: Floats = np.zeros(first.levels * second.levels)
    kind = np.min_scalar_type(len(joint))
    for x, y, weights in blocks:
        joint += np.bincount(x.astype(kind) * second.levels + y, weights, len(joint))
    joint = joint.reshape(first.levels, second.levels)
    return Correlation(_of_histograms(joint), *(joint.any(axis).sum() > 1 for axis in (1, 0)))


def topographic_similarity(meanings: Ints, messages: Ints) -> Floats:
    """Of many languages, as in `languages.py`, by the Hamming and the edit distance."""
    (count, rows, positions), apart = messages.shape, hamming(meanings)
    numbers = numbered(messages)
    distinct = int(numbers.max()) + 1
    if max(rows, distinct) > MOST_TABULATED or distinct**2 > count * rows**2 / 2:
        return np.array([correlation(apart, edit(each), rows, None).value for each in messages])
    # The languages have their messages in common, so each distance is found once.
    words = np.empty((distinct, positions), np.int64)
    words[numbers] = messages
    edits = edit(words).between(slice(None), slice(None)).ravel()
    first, second = np.triu_indices(rows, 1)
    shape = meanings.shape[1] + 1, positions + 1
    cells = apart.between(slice(None), slice(None))[first, second].astype(np.int64) * shape[1]
    size, step = shape[0] * shape[1], max(1, PAIRS_AT_ONCE // max(1, len(cells)))
    found = []
    for start in range(0, count, step):
        some = numbers[start : start + step].astype(np.int32)
        pairs = (some * distinct).take(first, axis=1) + some.take(second, axis=1)
        keys = cells + edits.take(pairs)
        keys += np.arange(len(some))[:, None] * size
        joint = np.bincount(keys.ravel(), minlength=len(some) * size)
        found.append(_of_histograms(joint.reshape(-1, *shape).astype(np.float64)))
    return np.concatenate(found)


Block = tuple[np.ndarray, np.ndarray, Floats | None]  # two distances of pairs, and their weights


def _blocks(
    first: Distances, second: Distances, rows: int, repeats: Ints | None
) -> Iterator[Block]:
    """Every pair once."""
    counts = None if repeats is None else repeats.astype(np.float64)
    for start in range(0, rows, BLOCK_ROWS):
        some = slice(start, start + BLOCK_ROWS)
        x, y = first.between(some, some), second.between(some, some)
        if counts is None:
            upper = ~np.tri(len(x), dtype=bool)
            yield x[upper], y[upper], None
        else:
            weights = np.triu(np.outer(counts[some], counts[some]))
            np.fill_diagonal(weights, counts[some] * (counts[some] - 1) / 2)
            yield x[weights > 0], y[weights > 0], weights[weights > 0]
        for later in range(start + BLOCK_ROWS, rows, BLOCK_COLUMNS):
            others = slice(later, later + BLOCK_COLUMNS)
            x, y = first.between(some, others).ravel(), second.between(some, others).ravel()
            yield x, y, None if counts is None else np.outer(counts[some], counts[others]).ravel()


def _of_histograms(joint: Floats) -> Floats:
    """`joint[..., x, y]` counts the pairs at these two distances."""
    x, y = _standard_ranks(joint.sum(axis=-1)), _standard_ranks(joint.sum(axis=-2))
    return _tidy((joint * x[..., :, None] * y[..., None, :]).sum(axis=(-2, -1)))


def _of_any_distances(blocks: Iterator[Block], rows: int) -> Correlation:
    parts, seen, kept = [], 0, 0
    for block in blocks:
        if not len(block[0]):
            continue
        parts.append(_merged(*block))
        seen, kept = seen + len(block[0]), kept + len(parts[-1][0])
        if seen > PAIRS_AT_ONCE and kept / seen * rows**2 / 2 > MAX_KEPT:
            raise InputError(
                f"these distances take so many values that ranking them for {rows:,} rows needs "
                f"more than the limit of {MAX_KEPT:,} pairs in memory. Round them, or give a "
                "sample of 10,000 rows"
            )
    x, y, product = (np.concatenate(each) for each in zip(*parts, strict=True))
    del parts
    counts, varies = product.copy(), []
    for distances in (x, y):
        places = np.unique(distances, return_inverse=True)[1]
        product *= _standard_ranks(sums(places, counts))[places]
        varies.append(bool(places.any()))
    return Correlation(_tidy(product.sum()), *varies)


def _merged(x: np.ndarray, y: np.ndarray, weights: Floats | None) -> tuple[Floats, Floats, Floats]:
    """The same pairs, with those at the same two distances as one."""
    xs, ys = np.unique(x), np.unique(y)
    for which, values in [("meanings", xs), ("messages", ys)]:
        if np.isnan(values[-1]):
            raise InputError(f"the distance of two {which} is NaN, as a cosine is for all zeros")
    if len(xs) * len(ys) > 4 * len(x) and max(len(xs), len(ys)) > len(x) / 2:  # little to gain
        return x, y, np.ones(len(x)) if weights is None else weights
    cells = np.searchsorted(xs, x) * len(ys) + np.searchsorted(ys, y)
    if len(xs) * len(ys) > 4 * len(x):
        used, cells = np.unique(cells, return_inverse=True)
        counts = sums(cells, weights)
    else:
        counts = sums(cells, weights)
        counts = counts[used := np.flatnonzero(counts)]
    return xs[used // len(ys)], ys[used % len(ys)], counts


def _standard_ranks(counts: Floats) -> Floats:
    """The mean rank of each value, centred, and scaled so that the pairs' squares add up to 1."""
    up_to = np.cumsum(counts, axis=-1)
    centred = up_to - (counts + up_to[..., -1:]) / 2
    norm = np.sqrt((counts * centred**2).sum(axis=-1, keepdims=True))
    return centred / np.where(norm, norm, np.nan)


def _tidy(value: Floats) -> Floats:
    return np.round(value, DIGITS).clip(-1, 1) + 0.0  # which turns -0 into 0
