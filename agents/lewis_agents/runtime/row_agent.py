"""A table rule in a game of rows: each row is one observation, or one action, by its number."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from lewis_agents.runtime.agent import RuleAgent, WatchingRuleAgent
from lewis_agents.runtime.equations import Equations
from lewis_env.checks import InputError, Ints, checked_rows
from lewis_env.games.rows import Parts
from lewis_env.games.tabular import MAX_ENTRIES, check_size
from lewis_env.protocol import Space


class RowAgent(RuleAgent):
    """Its `policy()` is by numbers, in which a row's first part is the highest digit."""

    _most_symbols = MAX_ENTRIES

    def __init__(
        self,
        rule: Equations,
        observation_space: Space,
        action_space: Space,
        rng: np.random.Generator,
        revealed: Sequence[Parts] = (),
    ) -> None:
        self._seen, self._chosen = parts_of(observation_space), parts_of(action_space)
        self._revealed = revealed
        shape = count_of(observation_space), count_of(action_space)
        check_size(f"the policy of {type(rule).__name__}", math.prod(shape))
        super().__init__(rule, *shape, rng)

    def act(self, observation: Any) -> Any:
        number = super().act(_number("observation", observation, self._seen))
        return _row(number, self._chosen) if self._chosen else number

    def learn(self, observation: Any, action: Any, reward: float) -> None:
        row = _number("observation", observation, self._seen)
        super().learn(row, _number("action", action, self._chosen), reward)

    def __getstate__(self) -> dict[str, Any]:
        parts = {key: getattr(self, key) for key in ("_seen", "_chosen", "_revealed")}
        return super().__getstate__() | parts


class WatchingRowAgent(RowAgent, WatchingRuleAgent):
    def reveal(self, true_type: Any, signal: Any, response: Any) -> None:
        if not self._revealed:
            raise InputError(
                "a rule's spaces do not tell it how revealed rows are numbered. Make its agent "
                "with lewis_env.protocol.make_agent"
            )
        rows = zip((true_type, signal, response), self._revealed, strict=True)
        super().reveal(*(_number("a revealed row", row, parts) for row, parts in rows))


def parts_of(space: Space) -> Parts:
    return tuple(space.nvec.tolist()) if isinstance(space, spaces.MultiDiscrete) else ()


def count_of(space: Space) -> int:
    return int(space.n) if isinstance(space, spaces.Discrete) else math.prod(parts_of(space))


# For one row, Python is several times as fast as `games.rows`.
def _number(name: str, row: Any, parts: Parts) -> int:
    if not parts:
        return row
    if not (row.__class__ is np.ndarray and row.dtype.kind == "i" and row.shape == (len(parts),)):
        row = checked_rows(name, row, parts)
    number = 0
    for value, size in zip(row.tolist(), parts, strict=False):
        if not 0 <= value < size:
            checked_rows(name, row, parts)  # raises
        number = number * size + value
    return number


def _row(number: int, parts: Parts) -> Ints:
    values = []
    for size in reversed(parts):
        number, value = divmod(number, size)
        values.append(value)
    return np.array(values[::-1])
