"""The `Agent` that a table rule makes."""

from functools import partial
from typing import Any

import numpy as np

from lewis_agents.runtime.compiler import CompileError, kernel
from lewis_agents.runtime.records import Handle
from lewis_agents.runtime.rule import ALL, Rule
from lewis_agents.runtime.table import Table, new_table
from lewis_env.checks import Floats, real_number, symbol, whole_number
from lewis_env.games.pair import MAX_SYMBOLS


def _begin(table: Table, key: int) -> None:
    table.restart(table.block, np.uint64(key))


def _act(table: Table, observation: int) -> int:
    return table.act(observation)


def _learn(table: Table, observation: int, action: int, payoff: float) -> int:
    table.freshen(observation)
    return table.learn(observation, action, payoff)


def _watch(table: Table, observation: int, true_type: int, signal: int, response: int) -> int:
    return table.watch(observation, true_type, signal, response)


def _freshen_all(table: Table, confirm: bool) -> None:
    for row in range(len(table.stamps)):
        table.confirm(row) if confirm else table.freshen(row)


_ARGUMENTS: dict[Any, tuple[str, ...]] = {
    _act: ("int64",),
    _learn: ("int64", "int64", "float64"),
    _freshen_all: ("boolean",),
    _begin: ("int64",),
    _watch: ("int64",) * 4,
}


class RuleAgent:
    """Runs its rule's functions compiled, or as plain Python if they cannot be.

    `state` is the rule's state. `changed` says whose probabilities the last game changed.
    """

    def __init__(self, rule: Rule, observations: int, actions: int, rng: np.random.Generator):
        self.rule = rule
        self._observations = whole_number("observations", observations, 1, MAX_SYMBOLS)
        self._actions = whole_number("actions", actions, 1, MAX_SYMBOLS)
        self.changed = ALL
        self._last_row = 0
        key = int(rng.integers(2**63))
        self._bind(key)
        self._begin(key)

    def act(self, observation: int) -> int:
        if observation.__class__ is not int or not 0 <= observation < self._observations:
            observation = symbol("observation", observation, self._observations)
        return self._act(observation)

    def learn(self, observation: int, action: int, reward: float) -> None:
        if not (
            observation.__class__ is action.__class__ is int
            and 0 <= observation < self._observations
            and 0 <= action < self._actions
        ):
            observation = symbol("observation", observation, self._observations)
            action = symbol("action", action, self._actions)
        if not self._low <= reward <= self._high:
            real_number(f"reward for {type(self.rule).__name__}", reward, self._low, self._high)
        self._last_row = observation
        self.changed = self._learn(observation, action, reward)

    def policy(self) -> Floats:
        self._freshen_all(True)
        return self._table.shares[:, : self._actions].copy()

    def rows(self) -> Floats:
        """The policy in the table itself, where rows are padded. Do not write to it."""
        self._freshen_all(False)
        return self._table.shares

    @property
    def state(self) -> Any:
        return self._table.state

    def __getstate__(self) -> dict[str, Any]:
        kept = ("rule", "_observations", "_actions", "changed", "_last_row")
        rng = None if self.compiled else self._table.rng
        return {"block": self._table.block, "rng": rng, **{k: getattr(self, k) for k in kept}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        block, rng = state.pop("block"), state.pop("rng")
        self.__dict__.update(state)
        self._bind(rng)
        self._table.block[:] = block

    def _bind(self, seed: Any) -> None:
        """Make the table and the functions over it. `seed` serves a rule in plain Python."""
        low, high = self.rule.payoff_range
        self._low, self._high = max(low, -1e100), min(high, 1e100)
        self._table = new_table(self.rule, self._observations, self._actions)
        self._handle = handle = Handle(self._table)
        needed = [function for function in _ARGUMENTS if self.rule.watches or function != _watch]
        try:
            kernels = [kernel(function, handle.form, *_ARGUMENTS[function]) for function in needed]
            bound = [partial(compiled, handle.address) for compiled in kernels]
            self.compiled = True
        except CompileError:
            rng = np.random.default_rng(seed)
            self._table = self._table._replace(rng=rng, draws=rng)
            bound = [partial(function, self._table) for function in needed]
            self.compiled = False
        self._act, self._learn, self._freshen_all, self._begin, *self._watch = bound


class WatchingRuleAgent(RuleAgent):
    """The agent of a rule that uses `reveal`."""

    def reveal(self, true_type: int, signal: int, response: int) -> None:
        whole_game = [
            symbol("a revealed symbol", s, MAX_SYMBOLS) for s in (true_type, signal, response)
        ]
        self.changed = max(self.changed, self._watch[0](self._last_row, *whole_game))
