"""The sender of `compositional`."""

import numpy as np
from numpy.typing import ArrayLike

from lewis_agents.codes.words import Layout
from lewis_env.checks import Ints, checked_rows
from lewis_env.games.rows import rows_of


class CodeSender:
    """Draws a place for each attribute and a word for each value, and keeps them."""

    changed = False

    def __init__(self, layout: Layout, rng: np.random.Generator) -> None:
        self._attributes = layout.attributes
        # For each position, the attribute that it tells and the symbol for each of its values.
        self._told = np.zeros(layout.length, np.int64)
        self._symbols = np.zeros((layout.length, max(layout.attributes)), np.int64)
        self._positions = np.arange(layout.length)
        start = 0
        # Symbol 0 may end a message, so it comes only where it must, and in what is left over.
        for a in sorted(rng.permutation(len(layout.attributes)), key=layout.needs_zero):
            size, width = layout.attributes[a], layout.widths[a]
            lowest = 0 if layout.needs_zero(a) else 1
            base = layout.vocabulary - lowest
            words = rows_of(rng.choice(base**width, size, replace=False), (base,) * width)
            self._told[start : start + width] = a
            self._symbols[start : start + width, :size] = lowest + words.T
            start += width

    def act(self, observation: ArrayLike) -> Ints:
        meaning = checked_rows("observation", observation, self._attributes)
        return self._symbols[self._positions, meaning[self._told]]

    def learn(self, observation: ArrayLike, action: ArrayLike, reward: float) -> None:
        pass

    def greedy_batch(self, observations: Ints) -> Ints:
        meanings = checked_rows("observations", observations, self._attributes, len(observations))
        return self._symbols[self._positions, meanings[:, self._told]]
