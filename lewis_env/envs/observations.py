"""The form in which agents get what they observe."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from lewis_env.checks import flag


class Encoding:
    """Symbols as observations: `np.int64`, or one-hot `float32` vectors."""

    def __init__(self, symbols: int, one_hot: bool) -> None:
        self.symbols, self.one_hot = symbols, flag("one_hot", one_hot)
        scalars = list(np.arange(symbols, dtype=np.int64))
        self.one: Callable[[int], Any] = self._vector if one_hot else scalars.__getitem__

    def space(self) -> spaces.Space[Any]:
        if self.one_hot:
            return spaces.Box(0, 1, (self.symbols,), np.float32)
        return spaces.Discrete(self.symbols)

    def _vector(self, symbol: int) -> np.ndarray:
        vector = np.zeros(self.symbols, np.float32)
        vector[symbol] = 1
        return vector

    def many(self, symbols: np.ndarray) -> np.ndarray:
        if not self.one_hot:
            return symbols.copy()
        vectors = np.zeros((len(symbols), self.symbols), np.float32)
        vectors[np.arange(len(symbols)), symbols] = 1
        return vectors
