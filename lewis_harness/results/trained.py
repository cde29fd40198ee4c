"""The agents that a run ended with, in the game's own labels."""

import reprlib
from collections.abc import Callable, Sequence, Sized
from copy import deepcopy
from functools import cache, cached_property, partial
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from lewis_agents.runtime.greedy import likeliest
from lewis_agents.runtime.states import copy_of
from lewis_env.checks import Floats, InputError, Ints, checked_rows, refusal
from lewis_env.envs.actions import action_check, action_size, observation_size
from lewis_env.envs.batcher import learns_in_batches
from lewis_env.envs.fixed_agents import FixedAgent, fixed_agent
from lewis_env.games.guessing import GuessingScript
from lewis_env.games.meanings import Meanings
from lewis_env.games.message import cut
from lewis_env.games.rows import number_of, rows_of
from lewis_env.games.script import TYPE, Move, Script
from lewis_env.protocol import Space, spaces_of
from lewis_harness.engine.labels import AnyLabels, SymbolLabels
from lewis_harness.engine.playing import by_move
from lewis_harness.engine.recording import LastAgent, LastAgents
from lewis_harness.jobs.judging import meanings_of
from lewis_harness.results.guessing_trained import TrainedTwoWayAgents
from lewis_harness.results.kept_agents import WithItsCode, portable, standalone
from lewis_harness.results.replays import Runs, checked_run, game_of, games_of, run_again
from lewis_harness.results.trained_names import ByName, Trained


class TrainedAgent(Trained):
    """One player at the end of its run. It observes and acts in the game's labels.

    In a `MessageGame` those are rows, and an agent with `greedy_batch` acts by that. With a
    variable length, 0 fills a sender's message from its end on, as it does in the game.
    """

    def __init__(
        self,
        name: str,
        move: Move,
        policy: Floats | None,
        last: Callable[[], LastAgent],
        rng: np.random.Generator,
        ends: bool = False,
        trained_on: tuple[Meanings, ...] = (),
    ) -> None:
        """`policy` is None where the run was judged by playing. Its messages may have `ends`."""
        super().__init__(name, last, rng)
        self.trained_on = trained_on
        self._as_heard = cut if ends else np.asarray
        self._move, self._policy = move._replace(payoff=()), policy
        self._ties = rng.spawn(1)[0].integers(2**63, size=1, dtype=np.uint64)

    @property
    def unwrapped(self) -> Any:
        """The agent that the learner made, or its module. Its actions are its own: see `labels`."""
        return getattr(self._last.agent, "unwrapped", self._last.agent)

    @property
    def labels(self) -> Ints | tuple[Ints, ...]:
        """`labels[action]` is what the game calls an action of `unwrapped`.

        In a `MessageGame` it is `labels[attribute][value]`, for answers and candidates.
        """
        return deepcopy(self._labels.names)

    @property
    def spaces(self) -> tuple[Space, Space]:
        """What it observes, and what it chooses from."""
        return spaces_of(self._move)

    @property
    def has_policy(self) -> bool:
        """Whether `policy()` gives a table."""
        return self._fixed is not None

    def policy(self) -> Floats:
        """The probabilities `[observation, action]`. A row stands there by its number."""
        if self._fixed is None:
            raise InputError(f"{self.name} has no policy(), so it can only act()")
        return self._fixed.policy()

    def act(self, observation: int | ArrayLike) -> Any:
        """An action drawn from the policy. An agent that has none is asked itself."""
        size = observation_size(self._move)
        actions = self.act_batch([action_check(size)("observation", observation, size)])
        return actions.item() if actions.ndim == 1 else actions[0]

    def act_batch(self, observations: ArrayLike) -> Ints:
        """As `act`, for a list of observations."""
        seen = self._checked(observations)
        if self._fixed is not None:
            return self._as_heard(self._fixed.act_batch(seen))
        agent: Any = self._last.agent
        if hasattr(agent, "greedy_batch"):
            return self.greedy_batch(seen)
        act = agent.act_batch if learns_in_batches(agent) else partial(_one_by_one, agent.act)
        return self._as_heard(_in_labels(act, self._labels, seen))

    def greedy_batch(self, observations: ArrayLike) -> Ints:
        """Its likeliest action for each of a list of observations. A tie always goes one way."""
        seen, move = self._checked(observations), self._move
        if self._fixed is None:
            return self._as_heard(_in_labels(self._greedy_agent.greedy_batch, self._labels, seen))
        actions = self._code[number_of(seen, move.observation_parts) if seen.ndim > 1 else seen]
        return self._as_heard(rows_of(actions, move.action_parts) if move.action_parts else actions)

    def greedy_copy(self) -> "GreedyCopy":
        """What `frozen` keeps of an agent that has no policy table."""
        agent = copy_of(portable(self._last._replace(agent=self._greedy_agent)).agent)
        return GreedyCopy(standalone(LastAgent(agent, self._labels)))

    def __repr__(self) -> str:
        seen, chosen = (reprlib.repr(size(self._move)) for size in (observation_size, action_size))
        return f"<trained {self.name}: {seen} observations, {chosen} actions>"

    @cached_property
    def _labels(self) -> AnyLabels:
        labels = self._last.labels
        return labels if isinstance(labels, AnyLabels) else SymbolLabels(self._move, labels)

    @property
    def _greedy_agent(self) -> Any:
        if not hasattr(self._last.agent, "greedy_batch"):
            raise InputError(f"{self.name} has no policy() or greedy_batch(), so it can only act()")
        return self._last.agent

    @cached_property
    def _fixed(self) -> FixedAgent | None:
        policy, move = self._policy, self._move
        if policy is None:
            agent: Any = self._last.agent
            if hasattr(agent, "greedy_batch") or not hasattr(agent, "policy"):
                return None
            policy = np.empty((move.observations, move.actions))
            policy[np.ix_(*self._labels.numbered())] = agent.policy()
        return None if np.isnan(policy).any() else fixed_agent(policy, self._rng, move)

    @cached_property
    def _code(self) -> Ints:
        return likeliest(self.policy(), self._ties, np.arange(self._move.observations))

    def _checked(self, observations: Any) -> Ints:
        if parts := self._move.observation_parts:
            count = len(observations) if isinstance(observations, Sized) else 1
            return checked_rows("observations", observations, parts, count)
        rows, count = np.asarray(observations), self._move.observations
        if rows.ndim != 1 or rows.dtype.kind not in "iu" or ((rows < 0) | (rows >= count)).any():
            raise refusal("observations", f"a list of integers from 0 to {count - 1}", observations)
        return rows.astype(np.int64)


class GreedyCopy:
    """An agent's greedy choices, in the game's labels."""

    def __init__(self, last: LastAgent) -> None:
        self._saved = last

    def greedy_batch(self, observations: Ints) -> Ints:
        agent: Any = self._saved.agent
        agent = agent.agent if isinstance(agent, WithItsCode) else agent
        return _in_labels(agent.greedy_batch, cast(AnyLabels, self._saved.labels), observations)


class TrainedAgents(ByName[TrainedAgent]):
    """A run's agents by name. A role that one agent fills is also an attribute, as `sender` is."""

    def __init__(
        self,
        script: Script,
        snapshot: Floats | None,
        last: LastAgents,
        seed: tuple[int, int],
        trained_on: Sequence[tuple[Meanings, ...]],
    ) -> None:
        """`trained_on` has an entry for each move."""
        super().__init__(script, snapshot, last, seed)
        self._trained_on = trained_on

    def _make(
        self,
        name: str,
        move: int,
        member: int,
        last: Callable[[], LastAgent],
        rng: np.random.Generator,
    ) -> TrainedAgent:
        script, flat = self._script, self._snapshot
        policy = None if flat is None else by_move(script, flat)[move][member]
        ends = script.end is not None and move == 0
        return TrainedAgent(
            name, script.moves[move], policy, last, rng, ends, self._trained_on[move]
        )


def judged_by_play(results: Runs) -> bool:
    """Then its snapshots hold no policies."""
    return bool((results.description.get("language") or {}).get("by_play"))


def agents_of(results: Runs, run: int) -> TrainedAgents | TrainedTwoWayAgents:
    """The run is played again only for what was not kept, and only when that is asked for."""
    run = checked_run(results, run)
    again = cache(lambda: run_again(results, run))
    kept = results.setting.kept_agents.get(run) if results.setting else None

    def last(number: int) -> LastAgent:
        return kept.agents[number] if kept and kept.agents else again()[1].agents[run](number)

    script, seed = game_of(results).script, (results.options.seed or 0, run)
    if isinstance(script, GuessingScript):
        ends = results.columns.get("policies")
        return TrainedTwoWayAgents(script, None if ends is None else ends[run], last, seed)
    if judged_by_play(results):
        policies = None
    elif "policies" in results.columns:
        policies = results.columns["policies"][run]
    else:
        policies = again()[0].policies[0, -1]
    return TrainedAgents(script, policies, last, seed, _trained_on(results))


def _trained_on(results: Runs) -> list[tuple[Meanings, ...]]:
    """By move. An agent that was frozen in these runs knows only what it brought to them."""
    scripts = [game.script for game in games_of(results)]
    here = tuple(meanings_of(s) if s.structured else Meanings([s.sizes[TYPE]]) for s in scripts)
    brought = results.description.get("trained_on") or {}
    return [
        tuple(Meanings(**each) for each in brought[move.role]) if move.role in brought else here
        for move in scripts[0].moves
    ]


def _in_labels(act: Callable[[Ints], ArrayLike], labels: AnyLabels, observations: Ints) -> Ints:
    return labels.to_game(np.asarray(act(labels.seen(observations).copy())))


def _one_by_one(act: Callable[[Any], Any], observations: Ints) -> Ints:
    each = observations.tolist() if observations.ndim == 1 else observations
    return np.array([np.asarray(act(observation)) for observation in each], np.int64)
