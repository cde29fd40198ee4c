"""The `Agent` that a table rule makes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lewis_agents.runtime import table_calls
from lewis_agents.runtime.binding import State
from lewis_agents.runtime.compile_errors import CompileError
from lewis_agents.runtime.compiler import Program
from lewis_agents.runtime.equations import ALL, Equations
from lewis_agents.runtime.table_calls import Alarm
from lewis_agents.runtime.table_making import fault_of
from lewis_agents.runtime.vetting import compiled_table, plain_table
from lewis_env.checks import Floats, Ints, real_number, symbol, whole_number
from lewis_env.games.pair import MAX_SYMBOLS


class RuleAgent:
    """Runs its rule's functions compiled, or as plain Python if they cannot be.

    `state` is the rule's state. `changed` says whose probabilities the last game changed.
    """

    _most_symbols = MAX_SYMBOLS

    def __init__(self, rule: Equations, observations: int, actions: int, rng: np.random.Generator):
        self.rule = rule
        self._observations = whole_number("observations", observations, 1, self._most_symbols)
        self._actions = whole_number("actions", actions, 1, self._most_symbols)
        self.changed = ALL
        self._last_row = 0
        key = int(rng.integers(2**63))
        self._bind(key)
        self._call(self._begin, key)

    def restart(self, blank: NDArray[np.uint64], rng: np.random.Generator) -> None:
        """Become a new agent. `blank` is the block of a compiled table that has not begun."""
        self.tables.plain.block[:], self.changed = blank, ALL
        self._call(self._begin, int(rng.integers(2**63)))

    def act(self, observation: int) -> int:
        if observation.__class__ is not int or not 0 <= observation < self._observations:
            observation = symbol("observation", observation, self._observations)
        try:
            return self._act(observation)
        except Alarm:
            raise self._fault() from None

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
        try:
            self.changed = self._learn(observation, action, reward)
        except Alarm:
            raise self._fault() from None

    def policy(self, audit: bool = True, rows: Ints | slice = slice(None)) -> Floats:
        self._call(self._freshen, self._observations, audit)
        table, shape = self.tables.plain, (self._observations, -1)
        weights = table.weights.reshape(shape)[rows, : self._actions]
        return weights / table.sums.reshape(shape)[rows, -1:]

    @property
    def state(self) -> State:
        return self.tables.binding.arrays[0]

    @property
    def compiled(self) -> bool:
        return self.tables.compiled

    def __getstate__(self) -> dict[str, Any]:
        kept = ("rule", "_observations", "_actions", "changed", "_last_row", "_rng")
        return {"block": self.tables.plain.block, **{key: getattr(self, key) for key in kept}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        block = state.pop("block")
        self.__dict__.update(state)
        self._bind(self._rng)
        self.tables.plain.block[:] = block

    def _bind(self, seed: int | np.random.Generator | None) -> None:
        """Make the table and the functions over it. `seed` serves a rule in plain Python."""
        low, high = self.rule.payoff_range
        self._low, self._high = max(low, -1e100), min(high, 1e100)
        shape = self._observations, self._actions
        self._rng: np.random.Generator | None = None
        try:
            self.tables = compiled_table(self.rule, *shape)
        except CompileError:
            self._rng = np.random.default_rng(seed)
            self.tables = plain_table(self.rule, *shape, self._rng)
        self.program = program = Program(self.tables.table, "an agent", self.compiled)
        self._begin, self._act = program.bind(table_calls.begin), program.bind(table_calls.act)
        self._learn, self._freshen = (
            program.bind(table_calls.learn),
            program.bind(table_calls.freshen),
        )
        if self.rule.watches:
            self._watch = program.bind(table_calls.watch)

    def _fault(self) -> Exception:
        return fault_of([self.tables], [self.tables.plain.block[None]])

    def _call(self, function: Any, *arguments: int) -> int:
        try:
            return function(*arguments)
        except Alarm:
            raise self._fault() from None


class WatchingRuleAgent(RuleAgent):
    """The agent of a rule that uses `reveal`."""

    def reveal(self, true_type: int, signal: int, response: int) -> None:
        whole_game = [
            symbol("a revealed symbol", each, self._most_symbols)
            for each in (true_type, signal, response)
        ]
        self.changed = max(self.changed, self._call(self._watch, self._last_row, *whole_game))
