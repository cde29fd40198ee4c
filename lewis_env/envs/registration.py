"""What a Gymnasium environment remembers of how it was made."""

import copy
from collections.abc import Mapping
from enum import Enum
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec

from lewis_env.games.building import AnyGame


class PlainSpec:
    """Keeps `spec.kwargs` as plain data that make the same env, so that `spec.to_json()` works."""

    _spec: EnvSpec | None = None

    @property
    def spec(self) -> EnvSpec | None:
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        self._spec = copy.copy(spec)
        if self._spec is not None:
            self._spec.kwargs = _plain(self._spec.kwargs)


def _plain(value: Any) -> Any:
    if isinstance(value, AnyGame):
        return value.keywords()
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if type(value) in (list, tuple, range):
        return [_plain(item) for item in value]
    return value.value if isinstance(value, Enum) else value
