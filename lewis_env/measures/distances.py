"""The distances between the rows of an array, a block at a time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lewis_env.checks import Floats, InputError, Ints, one_of, refusal
from lewis_env.measures.languages import numbered

OwnDistance = Callable[[np.ndarray, np.ndarray], float]
OF_SYMBOLS = ("hamming", "edit", "normalized-edit")
OF_VECTORS = ("euclidean", "cityblock", "cosine", "jaccard")
MAX_SYMBOLS = 0x10FFFF  # each becomes a character
MOST_REMEMBERED = 2048  # distinct rows, whose distances by a Python function are kept


class Distances(NamedTuple):
    """`between(a, b)` is the matrix for two slices of the rows.

    If the distances are whole numbers, they are below `levels`.
    """

    between: Callable[[slice, slice], np.ndarray]
    levels: int | None = None


def distances(name: str, given: str | OwnDistance, values: np.ndarray, codes: Ints) -> Distances:
    """`values` are the rows as the user gave them. In `codes`, 0 fills a row that has ended."""
    if str(getattr(given, "__module__", "")).startswith("rapidfuzz"):
        return _by_rapidfuzz(given, codes, None)  # type: ignore[arg-type]
    if callable(given):
        return _by_function(name, given, values, codes)
    known = one_of(name, given, (*OF_SYMBOLS, *OF_VECTORS))
    if known == "hamming":
        return hamming(codes)
    if known == "edit":
        return edit(codes)
    if known == "normalized-edit":
        return _normalized_edit(codes)
    from scipy.spatial.distance import cdist

    vectors = values.astype(np.float64)
    return Distances(lambda a, b: cdist(vectors[a], vectors[b], known))


def hamming(codes: Ints) -> Distances:
    """In NumPy, which is many times as fast at this as RapidFuzz."""
    columns = np.ascontiguousarray(codes.T, np.min_scalar_type(codes.max()))
    kind = np.min_scalar_type(len(columns))

    def between(a: slice, b: slice) -> np.ndarray:
        total = (columns[0, a, None] != columns[0, b]).astype(kind)
        for column in columns[1:]:
            total += (column[a, None] != column[b]).view(np.uint8)
        return total

    return Distances(between, len(columns) + 1)


def edit(codes: Ints) -> Distances:
    from rapidfuzz.distance import Levenshtein

    return _by_rapidfuzz(Levenshtein.distance, codes, codes.shape[1] + 1)


def _normalized_edit(codes: Ints) -> Distances:
    """Over the mean of the two lengths."""
    edits, lengths = edit(codes).between, np.count_nonzero(codes, axis=1)
    return Distances(lambda a, b: 2.0 * edits(a, b) / (lengths[a, None] + lengths[b]).clip(min=1))


def _by_rapidfuzz(scorer: Callable[..., float], codes: Ints, levels: int | None) -> Distances:
    from rapidfuzz.process import cdist

    if codes.max() > MAX_SYMBOLS:
        raise InputError(f"an edit distance takes at most {MAX_SYMBOLS:,} different symbols")
    # NumPy drops the zeros at the end of a string.
    words = np.ascontiguousarray(codes, np.uint32).view(f"U{codes.shape[1]}").ravel().tolist()
    kind = np.float64 if levels is None else np.min_scalar_type(levels).type
    return Distances(lambda a, b: cdist(words[a], words[b], scorer=scorer, dtype=kind), levels)


def _by_function(name: str, function: OwnDistance, values: np.ndarray, codes: Ints) -> Distances:
    """It is called once for a pair of distinct rows, as far as there is room to remember them."""
    numbers, lengths = numbered(codes), np.count_nonzero(codes, axis=1)
    firsts = np.unique(numbers, return_index=True)[1]
    rows = [values[first, : lengths[first]] for first in firsts]
    count = len(rows)

    def call(pairs: Ints) -> Floats:
        found = np.empty(len(pairs))
        for index, pair in enumerate(pairs.tolist()):
            distance = function(rows[pair // count], rows[pair % count])
            try:
                found[index] = float(distance)
            except (TypeError, ValueError):
                raise refusal(f"the result of {name}", "one number", distance) from None
        return found

    known = np.full(count**2, np.nan) if count <= MOST_REMEMBERED else None

    def between(a: slice, b: slice) -> Floats:
        first, second = numbers[a, None], numbers[b]
        pairs = np.minimum(first, second) * count + np.maximum(first, second)
        if known is None:
            distinct, places = np.unique(pairs, return_inverse=True)
            return call(distinct)[places]
        new = np.unique(pairs[np.isnan(known[pairs])])
        known[new] = call(new)
        return known[pairs]

    return Distances(between)
