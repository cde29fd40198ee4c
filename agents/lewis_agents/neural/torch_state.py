"""The global state that PyTorch and Stable-Baselines3 work with, lent for a moment."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from numpy.random.mtrand import get_bit_generator, set_bit_generator
from torch.distributions import Distribution


class TorchSettings:
    """One thread, since weights depend on their number, and no checks of distributions' arguments.

    The checks take a tenth of PPO's time and change no number; sampling still refuses a NaN.
    """

    def __enter__(self) -> None:
        # PyTorch can set this default, but has no function that reads it.
        self._threads, self._checks = torch.get_num_threads(), Distribution._validate_args
        Distribution.set_default_validate_args(False)
        if self._threads != 1:
            torch.set_num_threads(1)

    def __exit__(self, *error: object) -> None:
        Distribution.set_default_validate_args(self._checks)
        if self._threads != 1:
            torch.set_num_threads(self._threads)


class OwnGenerators(TorchSettings):
    """The library draws from the global generators, so each model lends it a pair of its own."""

    def __init__(self, seed: int) -> None:
        self._bits: np.random.BitGenerator = np.random.MT19937(seed)
        self._state = torch.get_rng_state()

    def __enter__(self) -> None:
        self._swap()
        super().__enter__()

    def __exit__(self, *error: object) -> None:
        super().__exit__()
        self._swap()

    def _swap(self) -> None:
        bits, state = get_bit_generator(), torch.default_generator.get_state()
        set_bit_generator(self._bits)
        torch.default_generator.set_state(self._state)
        self._bits, self._state = bits, state


@contextmanager
def training() -> Iterator[None]:
    """Gradients on, whatever the caller has set, and no subnormal numbers, which are very slow."""
    flushed = sys.float_info.min / 2 == 0  # PyTorch has no function that reads it
    torch.set_flush_denormal(True)
    try:
        with TorchSettings(), torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        torch.set_flush_denormal(flushed)
