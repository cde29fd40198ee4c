"""What all environments share on the outside: their options and the form of observations."""

from typing import Any

import numpy as np
from gymnasium import spaces

from lewis_env.checks import flag, one_of, whole_number

RENDER_MODES = ["ansi", "rgb_array", "human"]
MAX_ROUNDS = 2**62


class OrderError(RuntimeError):
    """An environment's methods were called in an order that has no meaning."""


def checked_rounds(rounds: Any) -> int:
    return whole_number("rounds", rounds, 1, MAX_ROUNDS)


def checked_render_mode(mode: str | None) -> str | None:
    return None if mode is None else one_of("render_mode", mode, RENDER_MODES)


def own_stream(seed: int | np.random.Generator | None) -> np.random.Generator:
    """Callers often give their agents, or a space, the same seed: those must not draw the types."""
    return np.random.default_rng(np.random.default_rng(seed).integers(2**63))


class Encoding:
    """Symbols as observations: `np.int64`, or one-hot `float32` vectors."""

    def __init__(self, symbols: int, one_hot: bool) -> None:
        self.symbols, self.one_hot = symbols, flag("one_hot", one_hot)
        self._scalars = list(np.arange(symbols, dtype=np.int64))

    def space(self) -> spaces.Space[Any]:
        if self.one_hot:
            return spaces.Box(0, 1, (self.symbols,), np.float32)
        return spaces.Discrete(self.symbols)

    def one(self, symbol: int) -> Any:
        if not self.one_hot:
            return self._scalars[symbol]
        vector = np.zeros(self.symbols, np.float32)
        vector[symbol] = 1
        return vector

    def many(self, symbols: np.ndarray) -> np.ndarray:
        if not self.one_hot:
            return symbols.copy()
        vectors = np.zeros((len(symbols), self.symbols), np.float32)
        vectors[np.arange(len(symbols)), symbols] = 1
        return vectors
