"""Compiled loops, where PyTorch would go over a stack's arrays many times.

A row of logits holds its parts side by side, part p from `starts[p]` up to `starts[p + 1]`.
`rows[run, game]` is each game's row.
"""

import math

import numpy as np
from numpy.typing import NDArray

from lewis_agents.runtime.compiler import over_arrays
from lewis_env.checks import Floats, Ints

Singles = NDArray[np.float32]
LEAST_LOG = -1e4  # a network may mask an action with -inf, and 0 · -inf is NaN


@over_arrays
def find_distinct(observations: Ints, distinct: Ints, rows: Ints, slots: Ints) -> int:
    """Fill `distinct[run, row, part]` and `rows`. Returns the most rows that any run needs.

    `slots` is a hash table, whose length is a power of two above the number of games.
    """
    most, mask = 0, len(slots) - 1
    for run in range(len(rows)):
        found = 0
        for slot in range(len(slots)):
            slots[slot] = -1
        for game in range(rows.shape[1]):
            slot = 0
            for part in range(distinct.shape[2]):
                slot = (slot * 37 + observations[run, game, part] * 11) & mask
                distinct[run, found, part] = observations[run, game, part]
            while slots[slot] >= 0:
                same = True
                for part in range(distinct.shape[2]):
                    same &= distinct[run, slots[slot], part] == distinct[run, found, part]
                if same:
                    break
                slot = (slot + 1) & mask
            if slots[slot] < 0:
                slots[slot] = found
                found += 1
            rows[run, game] = slots[slot]
        if found > most:
            most = found
    return most


@over_arrays
def lower(logits: Singles, starts: Ints, lowered: Singles) -> None:
    """Take from each logit the largest of its part."""
    for run in range(logits.shape[0]):
        for row in range(logits.shape[1]):
            for part in range(len(starts) - 1):
                places = range(np.uint64(starts[part]), np.uint64(starts[part + 1]))
                largest = logits[run, row, starts[part]]
                for place in places:
                    logit = logits[run, row, place]
                    largest = logit if logit > largest else largest
                for place in places:
                    logit = logits[run, row, place] - largest
                    lowered[run, row, place] = np.float32(LEAST_LOG) if logit < LEAST_LOG else logit


@over_arrays
def draw(odds: Singles, starts: Ints, rows: Ints, uniforms: Floats, actions: Ints) -> None:
    """Fill `actions[run, game, part]`, in proportion to the odds."""
    for run in range(rows.shape[0]):
        for game in range(rows.shape[1]):
            row = np.uint64(rows[run, game])
            for part in range(len(starts) - 1):
                places = range(np.uint64(starts[part]), np.uint64(starts[part + 1]))
                total = below = 0.0
                for place in places:
                    total += float(odds[run, row, place])
                point, passed = uniforms[run, game, part] * total, 0
                for place in places:
                    below += float(odds[run, row, place])
                    passed += below <= point
                actions[run, game, part] = passed


@over_arrays
def add_games(
    starts: Ints,
    rows: Ints,
    targets: Ints,
    weights: Floats,
    end: int,
    slopes: Singles,
    visits: Floats,
) -> None:
    """Add each game's weight to its targets' slopes, and count it, up to the `end` symbol."""
    for run in range(rows.shape[0]):
        for game in range(rows.shape[1]):
            for part in range(len(starts) - 1):
                row, target = rows[run, game], targets[run, game, part]
                slopes[run, row, starts[part] + target] += weights[run, game]
                visits[run, row, part] += 1
                if target == end:
                    break


@over_arrays
def through_softmax(
    lowered: Singles,
    odds: Singles,
    starts: Ints,
    visits: Floats,
    bonuses: Floats,
    slopes: Singles,
    sums: Floats,
) -> None:
    """Turn the weights w of log π, in `slopes`, into the slopes by the logits of

        Σ w log π + bonus · visits · H(π),

    which are w - π Σ w - bonus · visits · π (log π + H). `sums[run]` gets Σ w log π and visits · H.
    """
    for run in range(odds.shape[0]):
        gain = entropy = 0.0
        for row in range(odds.shape[1]):
            for part in range(len(starts) - 1):
                if not visits[run, row, part]:
                    continue
                places = range(np.uint64(starts[part]), np.uint64(starts[part + 1]))
                total = mean = weight = weighted = np.float32(0)
                for place in places:
                    total += odds[run, row, place]
                    mean += odds[run, row, place] * lowered[run, row, place]
                    weight += slopes[run, row, place]
                    weighted += slopes[run, row, place] * lowered[run, row, place]
                mean, log_total = mean / total, math.log(total)
                gain += weighted - weight * log_total  # type: ignore[assignment]
                entropy += visits[run, row, part] * (log_total - mean)
                spread = np.float32(bonuses[run] * visits[run, row, part]) / total
                level = weight / total - spread * mean
                for place in places:
                    pull = level + spread * lowered[run, row, place]
                    slopes[run, row, place] -= odds[run, row, place] * pull
        sums[run, 0], sums[run, 1] = gain, entropy
