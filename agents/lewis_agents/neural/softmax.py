"""From logits to choices, and from a loss on choices back to slopes by the logits.

A row of logits holds its parts side by side, part p from `starts[p]` up to `starts[p + 1]`.
`rows[run, game]` is each game's row, and actions are `[run, game, part]`. No index is checked.
"""

import math
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from lewis_agents.neural.loops import Singles, dense, starts_of
from lewis_agents.runtime.compiler import over_arrays
from lewis_env.checks import Floats, Ints

LEAST_LOG = -1e4  # a network may mask an action with -inf, and 0 · -inf is NaN


class Softmax:
    """Over each part of `logits[run, row]`, for parts of these `sizes`."""

    def __init__(self, logits: Tensor, sizes: tuple[int, ...]) -> None:
        self.logits, self._starts = logits.detach(), starts_of(sizes)

    @cached_property
    def odds(self) -> Singles:
        """In proportion to the chances, with 1 for the largest of each part."""
        return torch.from_numpy(self._lowered).exp().numpy()

    def draw(self, rows: Ints, uniforms: Floats) -> Ints:
        actions = np.empty(uniforms.shape, np.int64)
        _draw(self.odds, self._starts, dense(rows), uniforms.copy(), actions)
        return actions

    def likeliest(self, rows: Ints) -> Ints:
        actions = np.empty((*rows.shape, len(self._starts) - 1), np.int64)
        _likeliest(self._singles(), self._starts, dense(rows), actions)
        return actions

    def loss(
        self, rows: Ints, targets: Ints, weights: Floats, bonus: Floats, end: int | None
    ) -> tuple[Tensor, Floats, Floats]:
        """Less the games' mean of weight · log π(target) + bonus · H(π), up to an `end` symbol.

        Returns its slopes by the logits, and each run's loss and mean entropy.
        """
        odds, starts, share = self.odds, self._starts, -1 / rows.shape[1]
        slopes, sums = np.zeros(odds.shape, np.float32), np.empty((len(rows), 2))
        games = dense(rows), dense(targets), share * weights, -1 if end is None else end
        _slopes(self._lowered, odds, starts, *games, share * bonus, slopes, sums)
        entropies = -share * sums[:, 1]
        by_logit = torch.from_numpy(slopes).to(self.logits.dtype)
        return by_logit, sums[:, 0] - bonus * entropies, entropies

    @cached_property
    def _lowered(self) -> Singles:
        lowered = np.empty(self.logits.shape, np.float32)
        _lower(self._singles(), self._starts, lowered)
        return lowered

    def _singles(self) -> Singles:
        return np.ascontiguousarray(self.logits.numpy(), np.float32)


def chances_of(odds: Singles) -> Floats:
    """For rows of one part."""
    chances = odds.astype(np.float64)
    chances /= chances.sum(axis=-1, keepdims=True)
    return chances


@over_arrays
def _lower(logits: Singles, starts: Ints, lowered: Singles) -> None:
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
def _draw(odds: Singles, starts: Ints, rows: Ints, uniforms: Floats, actions: Ints) -> None:
    """A row's odds are summed up when a game first needs it."""
    sums, summed_for = np.empty(odds.shape[1:]), np.full(odds.shape[1], -1)
    for run in range(rows.shape[0]):
        for game in range(rows.shape[1]):
            row = np.uint64(rows[run, game])
            if summed_for[row] != run:
                summed_for[row] = run
                for part in range(len(starts) - 1):
                    total = 0.0
                    for place in range(np.uint64(starts[part]), np.uint64(starts[part + 1])):
                        total += float(odds[run, row, place])
                        sums[row, place] = total
            for part in range(len(starts) - 1):
                point, passed = uniforms[run, game, part] * sums[row, starts[part + 1] - 1], 0
                for place in range(np.uint64(starts[part]), np.uint64(starts[part + 1] - 1)):
                    passed += sums[row, place] <= point
                actions[run, game, part] = passed


@over_arrays
def _likeliest(logits: Singles, starts: Ints, rows: Ints, actions: Ints) -> None:
    for run in range(rows.shape[0]):
        for game in range(rows.shape[1]):
            row = rows[run, game]
            for part in range(len(starts) - 1):
                best = starts[part]
                for place in range(best + 1, starts[part + 1]):
                    best = place if logits[run, row, place] > logits[run, row, best] else best
                actions[run, game, part] = best - starts[part]


@over_arrays
def _slopes(
    lowered: Singles,
    odds: Singles,
    starts: Ints,
    rows: Ints,
    targets: Ints,
    weights: Floats,
    end: int,
    bonuses: Floats,
    slopes: Singles,
    sums: Floats,
) -> None:
    """With w the weights that a row's games give their targets, the slopes by the logits of

        Σ w log π + bonus · visits · H(π)

    are w - π Σ w - bonus · visits · π (log π + H). `sums[run]` gets Σ w log π and visits · H.
    """
    parts = len(starts) - 1
    for run in range(len(rows)):
        weight, visits = np.zeros((odds.shape[1], parts)), np.zeros((odds.shape[1], parts))
        gain = entropy = 0.0
        for game in range(rows.shape[1]):
            for part in range(parts):
                row, target = rows[run, game], targets[run, game, part]
                slopes[run, row, starts[part] + target] += weights[run, game]
                gain += weights[run, game] * lowered[run, row, starts[part] + target]
                weight[row, part] += weights[run, game]
                visits[row, part] += 1
                if target == end:
                    break
        for row in range(odds.shape[1]):
            for part in range(parts):
                if not visits[row, part]:
                    continue
                places = range(np.uint64(starts[part]), np.uint64(starts[part + 1]))
                total = mean = np.float32(0)
                for place in places:
                    total += odds[run, row, place]
                    mean += odds[run, row, place] * lowered[run, row, place]
                mean, log_total = mean / total, math.log(total)
                gain -= weight[row, part] * log_total
                entropy += visits[row, part] * (log_total - mean)
                spread = np.float32(bonuses[run] * visits[row, part]) / total
                level = np.float32(weight[row, part]) / total - spread * mean
                for place in places:
                    pull = level + spread * lowered[run, row, place]
                    slopes[run, row, place] -= odds[run, row, place] * pull
        sums[run, 0], sums[run, 1] = gain, entropy
