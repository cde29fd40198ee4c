"""The generators of `random`, NumPy and PyTorch that an agent can draw from without being given."""

import random
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

_in_use = threading.RLock()


def seed_globals(seed: int) -> None:
    """So that agents which draw from the global generators replay too."""
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)


@contextmanager
def kept_globals() -> Iterator[None]:
    """Leave the caller's generators as they were, and pin torch to one thread meanwhile."""
    with _in_use, ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state(legacy=False))
        if torch := sys.modules.get("torch"):
            restore.callback(torch.set_rng_state, torch.get_rng_state())
            restore.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        yield
