"""The meanings of a game: which occur in training, how often, and which are held out."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lewis_env.checks import (
    Floats,
    InputError,
    Ints,
    any_rows,
    real_number,
    refusal,
    whole_number,
)
from lewis_env.games import chance
from lewis_env.games.rows import all_rows, number_of, rows_of
from lewis_env.games.splits import Listed, Shuffled

MAX_MEANINGS = 10**15  # one uniform number can draw any of them
MAX_PRIOR = 1 << 24
FEW = 1 << 16  # meanings, which are faster to look up than to work out


class Meanings:
    """A meaning is a row with a value for each attribute. Many are `[..., attribute]`.

    The *trained* meanings are those that are not held out and have a prior above 0. A *rank*
    counts the trained or the held-out meanings, in an order that says nothing about them.
    """

    def __init__(
        self,
        attributes: Sequence[int],
        prior: ArrayLike | None = None,
        held_out: float | ArrayLike = 0,
        split_seed: int = 0,
    ) -> None:
        self.attributes, self.count = tuple(attributes), math.prod(attributes)
        if self.count > MAX_MEANINGS:
            raise refusal("attributes", f"of at most {MAX_MEANINGS:.0e} meanings", attributes)
        self.prior = None if prior is None else self._checked_prior(prior)
        self.uniform = self.prior is None
        self._split = self._split_by(held_out, whole_number("split_seed", split_seed, 0, 2**63 - 1))
        self._held_out, self._split_seed = np.array(held_out), int(split_seed)
        self.held_out_count = self._split.held_count
        self.trained_count = self.count - self.held_out_count
        if self.prior is not None:
            self.trained_count = len(self._trained_numbers)
        if not self.trained_count:
            raise InputError("held_out leaves no meaning to train on")

    def keywords(self) -> dict[str, Any]:
        """Plain data that makes it again."""
        return {
            "attributes": list(self.attributes),
            "prior": None if self.prior is None else self.prior.tolist(),
            "held_out": self._held_out.tolist(),
            "split_seed": self._split_seed,
        }

    def trained(self, ranks: ArrayLike) -> Ints:
        numbers = self._trained_at(np.asarray(ranks, np.int64))
        if numbers.size > 2 * self.count:  # dividing takes longer than looking up
            return all_rows(self.attributes).take(numbers, axis=0)
        return rows_of(numbers, self.attributes)

    def held_out(self, ranks: ArrayLike) -> Ints:
        return rows_of(self._split.held(np.asarray(ranks, np.int64)), self.attributes)

    def is_held_out(self, rows: ArrayLike) -> np.ndarray:
        return self._split.holds(number_of(rows, self.attributes))

    def holds_out_any_of(self, training: "Meanings") -> bool:
        """Whether it holds out a trained meaning of `training`. Of very many, a sample tells.

        Meanings are matched by their numbers, as a policy table's rows are.
        """
        if training.count != self.count:
            return False
        ranks = np.arange(0, self.held_out_count, 1 + self.held_out_count // FEW)
        return bool(training.shares(rows_of(self._split.held(ranks), training.attributes)).any())

    def weights(self, rows: ArrayLike) -> Floats:
        """In proportion to the prior, as it was given."""
        numbers = number_of(rows, self.attributes)
        return np.ones(numbers.shape) if self.prior is None else self.prior[numbers]

    def shares(self, rows: ArrayLike) -> Floats:
        """The part of training that each makes up."""
        return self.weights(rows) * ~self.is_held_out(rows) / self._total

    def draw(self, uniforms: Floats) -> Ints:
        """A trained meaning for each uniform number, by the prior."""
        if self.prior is None:
            return self.trained(uniforms * self.trained_count)
        return self.trained(self._cumulative.searchsorted(uniforms, side="right"))

    def among_others(self, meanings: Ints, uniforms: Floats, trained: bool = True) -> Ints:
        """`[game, candidate, attribute]`: each meaning among other trained ones, in random order.

        The others differ, and are drawn alike. A game takes two uniform numbers for a candidate.
        Held-out meanings, which are not `trained`, have one more to draw from.
        """
        for_order, for_others = np.split(uniforms, 2, axis=1)
        own, last = number_of(meanings, self.attributes)[:, None], self.trained_count - 1
        others = self._trained_at(chance.distinct(last + (not trained), for_others[:, 1:]))
        others = np.where(others == own, self._trained_at(np.array([last])), others)
        shuffled = np.take_along_axis(np.hstack([own, others]), for_order.argsort(axis=1), axis=1)
        return rows_of(shuffled, self.attributes)

    def largest_share(self, count: int) -> float:
        """The part of training that its `count` most frequent meanings make up."""
        if self.prior is None or count >= self.trained_count:
            return min(count, self.trained_count) / self.trained_count
        ranked = np.sort(self.prior[self._trained_numbers])
        return float(ranked[-count:].sum() / ranked.sum())

    def _trained_at(self, ranks: Ints) -> Ints:
        if self.prior is not None or (self.count <= FEW and self.held_out_count):
            return self._trained_numbers[ranks]
        return self._split.kept(ranks)

    @cached_property
    def _trained_numbers(self) -> Ints:
        kept = self._split.kept(np.arange(self.count - self.held_out_count))
        return kept if self.prior is None else kept[self.prior[kept] > 0]

    @cached_property
    def _total(self) -> float:
        return self.trained_count if self.prior is None else self.prior[self._trained_numbers].sum()

    @cached_property
    def _cumulative(self) -> Floats:
        assert self.prior is not None
        sums = self.prior[self._trained_numbers].cumsum()
        return sums[:-1] / sums[-1]

    def _checked_prior(self, prior: Any) -> Floats | None:
        if self.count > MAX_PRIOR:
            raise InputError(
                f"prior can be listed for up to {MAX_PRIOR:,} meanings, not {self.count:,}"
            )
        allowed = (
            f"{self.count:,} finite weights, none negative and not all 0: one for each meaning, "
            f"in a list or a table of shape {self.attributes}"
        )
        shares = chance.normalised(prior, [(self.count,), self.attributes], allowed).ravel()
        shares.flags.writeable = False
        return None if np.ptp(shares) == 0 else shares

    def _split_by(self, held_out: Any, seed: int) -> Listed | Shuffled:
        if hasattr(held_out, "__len__") and not isinstance(held_out, str):
            rows = any_rows("held_out", held_out, self.attributes)
            return Listed(number_of(rows, self.attributes))
        share = real_number("held_out", held_out, 0, 1)
        if not share:
            return Listed(np.zeros(0, np.int64))
        rng = np.random.default_rng(seed)
        spared, count = Listed(self._with_every_value(rng)), round(share * self.count)
        if not count:
            raise InputError(f"held_out is {share:g} of {self.count:,} meanings, which is none")
        if count > (most := self.count - spared.held_count):
            raise InputError(
                f"held_out is {count:,} of {self.count:,} meanings, which leaves too few to train "
                f"on: every value of every attribute must occur, so it can be at most {most:,}"
            )
        return Shuffled(self.count, count, spared, rng)

    def _with_every_value(self, rng: np.random.Generator) -> Ints:
        """A few meanings that can occur, in which every value stands that can."""
        if self.prior is None or self.prior.all():
            steps = np.arange(max(self.attributes))
            columns = [rng.permutation(size)[steps % size] for size in self.attributes]
            return number_of(np.stack(columns, axis=1), self.attributes)
        numbers = rng.permutation(self.prior.nonzero()[0])
        columns = list(rows_of(numbers, self.attributes).T)
        return numbers[np.hstack([np.unique(each, return_index=True)[1] for each in columns])]
