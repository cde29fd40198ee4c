"""The agents that a run ended with, in the game's own labels."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lewis_env.checks import Floats, InputError, Ints, refusal, symbol
from lewis_env.envs.batcher import learns_in_batches
from lewis_env.envs.fixed_agents import FixedAgent
from lewis_env.games.script import Script
from lewis_harness.engine.playing import by_move
from lewis_harness.engine.recording import LastAgent, LastAgents
from lewis_harness.results.kept_agents import standalone
from lewis_harness.results.replays import Runs, checked_run, game_of, run_again

MOST_NAMES = 6  # in a message


class TrainedAgent:
    """One player at the end of its run. `policy` and `act` use the game's labels."""

    def __init__(
        self, name: str, policy: Floats, last: Callable[[], LastAgent], rng: np.random.Generator
    ) -> None:
        self.name, self._shape, self._find_last = name, policy.shape, last
        self._fixed = None if np.isnan(policy).any() else FixedAgent(policy, rng)

    @property
    def unwrapped(self) -> Any:
        """The agent that the learner made, or its module. Its actions are its own: see `labels`."""
        return getattr(self._last.agent, "unwrapped", self._last.agent)

    @property
    def labels(self) -> Ints:
        """`labels[action]` is what the game calls an action of `unwrapped`."""
        return np.array(self._last.labels)

    def policy(self) -> Floats:
        """The probabilities `[observation, action]`."""
        if self._fixed is None:
            raise InputError(f"{self.name} has no policy(), so it can only act()")
        return self._fixed.policy()

    def act(self, observation: int) -> int:
        """An action drawn from the policy. An agent that has none is asked itself."""
        return self.act_batch([symbol("observation", observation, self._shape[0])]).item()

    def act_batch(self, observations: ArrayLike) -> Ints:
        rows, count = np.asarray(observations), self._shape[0]
        if rows.ndim != 1 or rows.dtype.kind not in "iu" or ((rows < 0) | (rows >= count)).any():
            raise refusal("observations", f"a list of integers from 0 to {count - 1}", observations)
        if self._fixed is not None:
            return self._fixed.act_batch(rows)
        agent: Any = self._last.agent
        if learns_in_batches(agent):
            return self.labels[np.asarray(agent.act_batch(rows.astype(np.int64)))]
        return self.labels[[int(agent.act(row)) for row in rows.tolist()]]

    def __repr__(self) -> str:
        observations, actions = self._shape
        return f"<trained {self.name}: {observations} observations, {actions} actions>"

    def __getstate__(self) -> dict[str, Any]:
        """A copy is whole, and needs no results."""
        return vars(self) | {"_find_last": None, "_last": standalone(self._last)}

    @cached_property
    def _last(self) -> LastAgent:
        return self._find_last()


class TrainedAgents(Mapping[str, TrainedAgent]):
    """A run's agents by name. A role that one agent fills is also an attribute, as `sender` is."""

    def __init__(
        self, script: Script, policies: Floats, last: LastAgents, seed: tuple[int, int]
    ) -> None:
        self._script, self._policies = script, by_move(script, policies)
        self._last, self._seed = last, seed
        self._made: dict[int, TrainedAgent] = {}

    @cached_property
    def _numbers(self) -> dict[str, int]:
        script = self._script
        places = np.ndindex(len(script.moves), script.members)
        return {script.agent_name(*place): number for number, place in enumerate(places)}

    def __getitem__(self, name: str) -> TrainedAgent:
        names = [name] if name in self._numbers else self._filling(name)
        if len(names) != 1:
            among = f"has {len(names)} in that role" if names else "has no such player"
            raise KeyError(f"{name}: the game {among}. Give one of {_listed(names or [*self])}")
        number = self._numbers[names[0]]
        if number not in self._made:
            move, member = divmod(number, self._script.members)
            policy, rng = self._policies[move][member], np.random.default_rng([*self._seed, number])
            self._made[number] = TrainedAgent(names[0], policy, lambda: self._last(number), rng)
        return self._made[number]

    def __getattr__(self, name: str) -> TrainedAgent:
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

    def _filling(self, role: str) -> list[str]:
        moves, members = self._script.moves, self._script.members
        return [name for name, n in self._numbers.items() if moves[n // members].role == role]


def agents_of(results: Runs, run: int) -> TrainedAgents:
    """The run is played again only for what was not kept, and only when that is asked for."""
    run = checked_run(results, run)
    again = cache(lambda: run_again(results, run))
    kept = results.setting.kept_agents.get(run) if results.setting else None

    def last(number: int) -> LastAgent:
        return kept.agents[number] if kept and kept.agents else again()[1].agents[run](number)

    if "policies" in results.columns:
        policies = results.columns["policies"][run]
    else:
        policies = again()[0].policies[0, -1]
    return TrainedAgents(game_of(results).script, policies, last, (results.options.seed or 0, run))


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - MOST_NAMES:,} more" if len(names) > MOST_NAMES else ""
    return ", ".join(names[:MOST_NAMES]) + more
