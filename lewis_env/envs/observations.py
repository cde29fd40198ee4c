"""The form in which agents get what they observe."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from lewis_env.checks import Ints, flag
from lewis_env.envs.actions import Size, space_of


class Encoding:
    """Observations as `np.int64` or rows of it, or as one-hot `float32` vectors, joined for a row.

    What it hands out is the caller's to keep and to change.
    """

    def __init__(self, size: Size, one_hot: bool) -> None:
        self.size, self.one_hot = size, flag("one_hot", one_hot)
        self.one: Callable[[Any], Any]
        self._starts: Ints | int
        if isinstance(size, tuple):
            self._width, self._starts = sum(size), np.cumsum((0, *size[:-1]))
            self.one = self._vector if one_hot else np.array
        else:
            self._width, self._starts = size, 0
            self.one = (
                self._vector if one_hot else list(np.arange(size, dtype=np.int64)).__getitem__
            )

    def space(self) -> spaces.Space[Any]:
        if self.one_hot:
            return spaces.Box(0, 1, (self._width,), np.float32)
        return space_of(self.size)

    def _vector(self, observation: int | Ints) -> np.ndarray:
        vector = np.zeros(self._width, np.float32)
        vector[self._starts + observation] = 1
        return vector

    def many(self, observations: Ints) -> np.ndarray:
        if not self.one_hot:
            return observations.copy()
        vectors = np.zeros((len(observations), self._width), np.float32)
        places = observations if observations.ndim == 1 else (observations + self._starts).T
        vectors[np.arange(len(observations)), places] = 1
        return vectors
