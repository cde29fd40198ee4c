"""Random numbers for compiled code."""

import numpy as np
from numpy.typing import NDArray

from lewis_agents.runtime.structs import Struct

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def mix(key: int | np.uint64, index: int) -> np.uint64:
    """Number `index` of the SplitMix64 sequence that starts at `key`."""
    z = np.uint64(key) + np.uint64(index + 1) * _GOLDEN
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return z ^ z >> np.uint64(31)


def uniform(key: np.uint64, index: int) -> float:
    """A number in [0, 1). Any index can be had directly, so unused ones cost nothing."""
    return np.int64(mix(key, index) >> np.uint64(11)) * 2.0**-53


class Stream(Struct):
    """The part of `np.random.Generator` that compiled rules get."""

    key: NDArray[np.uint64]

    def random(self) -> float:
        key = self.key[0]
        self.key[0] = key + _GOLDEN
        return uniform(key, 0)
