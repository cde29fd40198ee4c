"""Random numbers for compiled code."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def mix(key: Any, index: Any) -> Any:
    """Number `index` of the SplitMix64 sequence that starts at `key`."""
    z = np.uint64(key) + np.uint64(index + 1) * _GOLDEN
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return z ^ z >> np.uint64(31)


def uniform(key: Any, index: Any) -> Any:
    """A number in [0, 1). Any index can be had directly, so unused ones cost nothing."""
    return np.int64(mix(key, index) >> np.uint64(11)) * 2.0**-53


class Stream(NamedTuple):
    """The part of `np.random.Generator` that compiled rules get."""

    key: NDArray[np.uint64]

    def random(self) -> float:
        key = self.key[0]
        self.key[0] = key + _GOLDEN
        return uniform(key, 0)


def shuffle(items: Any, rng: Any) -> None:
    """Put the items of a vector in random order."""
    for last in range(len(items) - 1, 0, -1):
        other = int(rng.random() * (last + 1))
        items[last], items[other] = items[other], items[last]
