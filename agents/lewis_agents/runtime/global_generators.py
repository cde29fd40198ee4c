"""The generators of `random`, NumPy and PyTorch that an agent can draw from without being given."""

import pickle
import random
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

import numpy as np

_in_use = threading.RLock()


def seed_globals(seed: int) -> None:
    """So that agents which draw from the global generators replay too."""
    random.seed(seed)
    np.random.seed(seed)
    _LateTorch.seed = seed
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)


def globals_state() -> tuple[object, ...]:
    """It is equal for as long as nothing is drawn."""
    numpy, torch = np.random.get_state(legacy=False), sys.modules.get("torch")
    drawn = torch.get_rng_state().numpy().tobytes() if torch else b""
    return random.getstate(), pickle.dumps(numpy), drawn


@contextmanager
def kept_globals() -> Iterator[None]:
    """Leave the caller's generators as they were, and pin torch to one thread meanwhile."""
    with _in_use, ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state(legacy=False))
        if torch := sys.modules.get("torch"):
            _keep_torch(torch, restore)
        else:
            finder: Any = _LateTorch(restore)
            sys.meta_path.insert(0, finder)
            restore.callback(sys.meta_path.remove, finder)
        yield


def _keep_torch(torch: ModuleType, restore: ExitStack) -> None:
    restore.callback(torch.set_rng_state, torch.get_rng_state())
    restore.callback(torch.set_num_threads, torch.get_num_threads())
    torch.set_num_threads(1)


class _LateTorch:
    """Seeds torch when an agent first imports it in mid-run, so that this run is like any other."""

    seed = 0

    def __init__(self, restore: ExitStack) -> None:
        self._restore = restore

    def find_spec(self, name: str, path: Sequence[str] | None, _: Any = None) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name, path) if name == "torch" else None
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_seed(torch: ModuleType) -> None:
            execute(torch)
            _keep_torch(torch, self._restore)
            torch.default_generator.manual_seed(self.seed)

        spec.loader.exec_module = execute_and_seed
        return spec
