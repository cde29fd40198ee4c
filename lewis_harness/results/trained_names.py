"""What the trained agents of every game share: they are found by name, and made when asked for."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from lewis_env.checks import Floats
from lewis_env.games.script import Script
from lewis_harness.engine.recording import LastAgent, LastAgents
from lewis_harness.results.kept_agents import standalone

MOST_NAMES = 6  # in a message
Entry = TypeVar("Entry", bound="Trained")


class Trained:
    """The agent itself is looked for only when it is needed, since that may play the run again."""

    def __init__(self, name: str, last: Callable[[], LastAgent], rng: np.random.Generator) -> None:
        self.name, self._find_last, self._rng = name, last, rng

    def __getstate__(self) -> dict[str, Any]:
        """A copy is whole, and needs no results."""
        return vars(self) | {"_find_last": None, "_last": standalone(self._last)}

    @cached_property
    def _last(self) -> LastAgent:
        return self._find_last()


class ByName(Mapping[str, Entry]):
    """`snapshot` is the run's last, if it is at hand."""

    def __init__(
        self, script: Script, snapshot: Floats | None, last: LastAgents, seed: tuple[int, int]
    ) -> None:
        self._script, self._snapshot = script, snapshot
        self._last, self._seed = last, seed
        self._made: dict[int, Entry] = {}

    def __getitem__(self, name: str) -> Entry:
        names = [name] if name in self._numbers else self._filling(name)
        if len(names) != 1:
            among = f"has {len(names)} in that role" if names else "has no such player"
            raise KeyError(f"{name}: the game {among}. Give one of {_listed(names or [*self])}")
        number = self._numbers[names[0]]
        if number not in self._made:
            last, rng = partial(self._last, number), np.random.default_rng([*self._seed, number])
            move, member = divmod(number, self._script.members)
            self._made[number] = self._make(names[0], move, member, last, rng)
        return self._made[number]

    def __getattr__(self, name: str) -> Entry:
        if name.startswith("_"):
            raise AttributeError(name)
        try:
            return self[name]
        except KeyError as error:
            raise AttributeError(*error.args) from None

    def __iter__(self) -> Iterator[str]:
        return iter(self._numbers)

    def __len__(self) -> int:
        return len(self._numbers)

    def __repr__(self) -> str:
        return f"<trained agents: {_listed([*self])}>"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_last": None, "_made": dict(enumerate(self.values()))}

    def _make(
        self,
        name: str,
        move: int,
        member: int,
        last: Callable[[], LastAgent],
        rng: np.random.Generator,
    ) -> Entry:
        raise NotImplementedError

    @cached_property
    def _numbers(self) -> dict[str, int]:
        """An agent that makes several moves has the number of its first."""
        script, numbers = self._script, dict[str, int]()
        for number, place in enumerate(np.ndindex(len(script.moves), script.members)):
            numbers.setdefault(script.agent_name(*place), number)
        return numbers

    def _filling(self, role: str) -> list[str]:
        moves, members = self._script.moves, self._script.members
        return [name for name, n in self._numbers.items() if moves[n // members].role == role]


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - MOST_NAMES:,} more" if len(names) > MOST_NAMES else ""
    return ", ".join(names[:MOST_NAMES]) + more
