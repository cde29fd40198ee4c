"""The generator from which an environment's games are drawn."""

import numpy as np


def own_stream(seed: int | np.random.Generator | None) -> np.random.Generator:
    """Callers often give their agents, or a space, the same seed: those must not draw the types."""
    return np.random.default_rng(np.random.default_rng(seed).integers(2**63))
