"""A Python agent in its place in a run."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from lewis_agents.rules.frozen import Frozen, FrozenAgent
from lewis_agents.runtime.agent import RuleAgent
from lewis_agents.runtime.greedy import AuditedGreedy, GreedyWatch, likeliest
from lewis_agents.runtime.table import NO_ACTION
from lewis_env.checks import Floats, InputError, Ints
from lewis_env.envs.actions import action_check, action_size
from lewis_env.envs.batcher import Batcher, learns_in_batches
from lewis_env.envs.nature import Values
from lewis_env.games.rows import number_of, rows_of
from lewis_env.games.script import Script
from lewis_env.protocol import check_policy, read_metrics, require_methods
from lewis_harness.engine.following import Following
from lewis_harness.engine.interpreter import type_is_a_response
from lewis_harness.engine.labels import AnyLabels
from lewis_harness.jobs.setting import Setting


class Player:
    """`actor` plays its games: the agent itself, or a `Batcher` around it.

    `read` gives its policy table, and `greedy` its greedy actions, both in its own labels. Either
    is None if runs are not measured by it, or if the agent cannot give it.
    """

    def __init__(
        self,
        agent: Any,
        setting: Setting,
        number: int,
        labels: AnyLabels,
        rng: np.random.Generator,
        following: Following,
    ) -> None:
        script = setting.game.script
        self.agent, self.number, self.labels, self.following = agent, number, labels, following
        self.move, member = divmod(number, script.members)
        self.name, self._step = script.agent_name(self.move, member), script.moves[self.move]
        self.structured = script.structured
        self.shape = self._step.observations, self._step.actions
        self._size = action_size(self._step)
        self._action_name = f"the action of {type(agent).__name__}, as {self.name},"
        self.batched = learns_in_batches(agent)
        self.actor: Any = Batcher(agent, self._size, self.name) if self.batched else agent
        require_methods(self.actor, "act", "learn")
        # Only our own agents' word is taken for how they choose, and for what a game changed.
        self.trusted = type(agent).__module__.startswith("lewis_agents.")
        self.reports = self.batched or (self.trusted and hasattr(agent, "changed"))
        self.frozen = type(getattr(agent, "rule", None)) is Frozen or type(agent) is FrozenAgent
        self.has_learned = False
        self.last_sample = 0, NO_ACTION  # an observation, and the action that is yet to be judged
        self.reveals = hasattr(agent, "reveal")
        self._phases = [game.script for game in setting.timeline.games]
        if self.reveals and script.revealed is None:
            kind = type(agent).__name__
            raise InputError(f"{kind} uses reveal(), which only games of two players offer")
        self.act: Callable[[Any], Any] = self.actor.act
        self.act_many: Callable[[Any], Any] = self.actor.act_many if self.batched else self.act
        self._find_readers(setting, rng)
        # What one game needs, as cheap as it can be. An int below `symbols` needs no check.
        self.symbols = 0 if self._step.action_parts else self._step.actions
        self.see: Callable[[Any], Any] = labels.seen if script.structured else int
        self.to_game: Callable[[Any], Any] = labels.to_game
        if not script.structured:
            self.to_game = list(labels.as_data()).__getitem__

    @property
    def can_be_judged(self) -> bool:
        return self.read is not None or self.greedy is not None

    @property
    def may_be_random(self) -> bool:
        """Whether it is judged by greedy actions that its kind has yet to be seen to favour."""
        return self.greedy is not None and not (self.trusted or self.following.shown)

    @cached_property
    def numbered(self) -> tuple[Ints, Ints]:
        """The game's number for each row, and for each column, of its policy."""
        return self.labels.numbered()

    def checked(self, policy: object) -> Floats:
        name = f"{type(self.agent).__name__}.policy(), of {self.name},"
        return check_policy(policy, self.shape, name)

    def checked_action(self, action: object) -> Any:
        return action_check(self._size)(self._action_name, action, self._size)

    def numbers(self, observations: Ints, actions: Any) -> tuple[Any, Any]:
        """Rows as their places in its policy."""
        seen, chosen = self._step.observation_parts, self._step.action_parts
        return number_of(observations, seen), number_of(actions, chosen) if chosen else actions

    def choose(self, observations: Ints) -> Ints:
        """Its greedy actions, in the game's labels."""
        assert self.greedy
        return self.labels.to_game(self.greedy(self.labels.seen(observations)))

    def some_observations(self, count: int) -> Ints:
        """The first ones, and then again."""
        numbers, parts = np.arange(count), self._step.observation_parts
        return _rows(numbers, parts) if parts else numbers % self.shape[0]

    def metrics(self) -> dict[str, float]:
        """There are none before it has learned, since a loss is then yet to be worked out."""
        learned = self.actor.last_batch is not None if self.batched else self.has_learned
        return read_metrics(self.agent) if learned and hasattr(self.agent, "metrics") else {}

    def whole_game(self, script: Script, values: Values) -> list[Any]:
        """The type, signal and response of one game or of a batch, as `reveal` gets them.

        They are in the agent's own labels, so that a response equal to the type is a success.
        """
        true_type, signal, response = (values[each] for each in script.revealed or ())
        if self.structured:
            return [self.labels.own(true_type), signal.copy(), self.labels.own(response)]
        types, responses = self._own_symbols
        return [types[true_type], signal, responses[response]]

    @cached_property
    def _own_symbols(self) -> tuple[Ints, Ints]:
        script = self._phases[0]
        types, _, responses = (np.arange(script.sizes[each]) for each in script.revealed or ())
        if self._step.response is None:
            return types, responses
        responses = self.labels.own(responses)
        return responses if type_is_a_response(*self._phases) else types, responses

    def _find_readers(self, setting: Setting, rng: np.random.Generator) -> None:
        agent, criterion = self.agent, setting.options.criterion
        has_policy = hasattr(agent, "policy")
        serves = (
            criterion != "policy" if self.structured else criterion == "greedy" and not has_policy
        )
        self.read: Callable[[], Any] | None = None
        self.greedy: Callable[[Ints], Ints] | None = None
        if serves and hasattr(agent, "greedy_batch"):
            require_methods(agent, "greedy_batch")
            ours = self.trusted and not self.frozen  # what is frozen may be anyone's
            self.greedy = AuditedGreedy(agent, self._size, self.name, None if ours else rng)
            self.read = None if setting.by_play else self._greedy_table
            method = "greedy_batch"
        elif has_policy:
            require_methods(agent, "policy")
            self.read = None if setting.by_play else self.actor.policy
            if setting.by_play:  # the generator is only looked at, so that no run changes by it
                self._key = np.array([rng.bit_generator.state["state"]["inc"] % 2**64], np.uint64)
                self.greedy = self._likeliest
            method = "policy"
        if self.greedy and not self.trusted:
            self.greedy_name = f"{type(agent).__name__}.{method}(), of {self.name},"
            watch = GreedyWatch(self.greedy, self.greedy_name)
            act = watch.around(lambda seen: self.checked_action(self.actor.act(seen)), False)
            self.act = self.following.around(act, self.greedy, False)
            self.act_many = self.following.around(
                watch.around(self.act_many, True), self.greedy, True
            )

    def _greedy_table(self) -> Floats:
        assert self.greedy
        table, parts = np.zeros(self.shape), self._step.action_parts
        actions = self.greedy(self._all_observations)
        table[np.arange(len(table)), number_of(actions, parts) if parts else actions] = 1
        return table

    @cached_property
    def _all_observations(self) -> Ints:
        return self.some_observations(self.shape[0])

    def _likeliest(self, observations: Ints) -> Ints:
        numbers, parts = number_of(observations, self._step.observation_parts), self._size
        if isinstance(self.agent, RuleAgent):
            rows = self.agent.policy(audit=False, rows=numbers)
        else:
            rows = self.checked(self.actor.policy())[numbers]
        actions = likeliest(rows, self._key, numbers)
        return rows_of(actions, parts) if isinstance(parts, tuple) else actions


def _rows(numbers: Ints, parts: Sequence[int]) -> Ints:
    """As `rows_of`, also where the rows are too many to be numbered."""
    columns = []
    for size in reversed(parts):
        numbers, column = np.divmod(numbers, size)
        columns.append(column)
    return np.stack(columns[::-1], axis=1)
