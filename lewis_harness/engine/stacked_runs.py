"""Plays and trains several runs of the built-in networks side by side, as one stacked model."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from lewis_agents.neural.baselines import Baseline
from lewis_agents.neural.layouts import layout_of
from lewis_agents.neural.stacks import Batch, GumbelStack, Stack, State, Uniforms
from lewis_agents.neural.torch_state import training
from lewis_agents.runtime.global_generators import seed_globals
from lewis_env.checks import Floats, Ints
from lewis_env.envs.referee import Referee
from lewis_env.games.script import TYPE, Move, Script
from lewis_harness.engine.labels import AnyLabels, deal_labels
from lewis_harness.engine.run_loop import AGENTS, CUMULATIVE, LABELS, NATURE, WINDOW, Plan, stream
from lewis_harness.jobs.judging import candidate_columns


class Games(NamedTuple):
    """Arrays `[run, game]`."""

    values: list[Ints]  # by variable
    payoffs: Floats
    successes: Floats  # of no game, unless they are judged


class Nature(Uniforms):
    """What the referee takes for a generator, for a batch of so many `games` of each run.

    That batch is every run's first game, then every run's second, and so on. So in a feedback loop
    each of the referee's chains stays with one run, however long the batches are.
    """

    games = 1

    def random(self, count: int) -> Floats:
        runs = len(self.generators)
        return _in_turn(self.take(count // runs).reshape(runs, self.games, -1)).ravel()


class StackedLabels:
    """The labels of one move in each run. The methods are theirs, for arrays `[run, game]`."""

    def __init__(self, script: Script, move: Move, by_run: Sequence[AnyLabels]) -> None:
        self.by_run, self.responds = by_run, move.response is not None
        self.names = np.array([np.hstack(labels.as_data()) for labels in by_run])
        sizes = script.parts[TYPE] if script.structured else (move.actions,)
        starts = np.cumsum([0, *sizes[:-1]])
        offsets = starts.repeat(sizes)
        self.inverse = (self.names + offsets).argsort(axis=1) - offsets
        self._starts = self.names.shape[1] * np.arange(len(by_run))[:, None]
        if script.structured:
            self._starts = self._starts[..., None] + starts
        self._columns = candidate_columns(script, move)

    def to_game(self, actions: Ints) -> Ints:
        return self.names.take(actions + self._starts) if self.responds else actions

    def own(self, types: Ints) -> Ints:
        return self.inverse.take(types + self._starts)

    def seen(self, observations: Ints) -> Ints:
        if not self._columns:
            return observations
        seen, shown = observations.copy(), observations[..., self._columns]
        meanings = shown.reshape(len(shown), -1, self._starts.shape[2])
        seen[..., self._columns] = self.own(meanings).reshape(shown.shape)
        return seen


class StackedRuns:
    """`stacks` and `labels` have an entry for each move. Each run has `played` so many games."""

    def __init__(
        self, script: Script, learners: Sequence[Baseline], plan: Plan, runs: range
    ) -> None:
        self.learners, self.runs, self._plan, self.played = learners, runs, plan, 0
        self._nature = Nature([stream(plan.seed, run, NATURE) for run in runs])
        self._seeds = [int(rng.integers(2**32)) for rng in self._nature.generators]
        self._referee = Referee(script)
        self.enter(script)
        relabel, self.labels = [stream(plan.seed, run, LABELS) for run in runs], []
        for move, relabelled in zip(script.moves, plan.relabel, strict=False):
            dealt = [deal_labels(script, move, rng if relabelled else None) for rng in relabel]
            self.labels.append(StackedLabels(script, move, dealt))
        self.stacks = [self._make_stack(move, AGENTS + move) for move in range(len(learners))]
        self._pending: list[list[Batch]] = [[] for _ in learners]  # since each move's last update
        self._states: dict[int, State] = {}  # of the moves that have not changed since

    def enter(self, script: Script) -> None:
        self._nature.take(1)  # `EnvWorld` seeds an env here, and both are to deal the same games
        chains = self._referee.next_types
        self.script, self._referee = script, Referee(script)
        self._referee.use(cast(np.random.Generator, self._nature))
        self._referee.next_types = chains

    def renew(self, move: int, stream_number: int) -> None:
        self.stacks[move], self._pending[move] = self._make_stack(move, stream_number), []
        self._states.pop(move, None)
        for stack, pending in zip(self.stacks, self._pending, strict=True):
            if isinstance(stack, GumbelStack):  # its partner's batch is its own
                stack.noise.clear()
                pending.clear()

    def states(self, with_weights: bool) -> list[State]:
        """A move that has not changed gives the same object again."""
        for move, stack in enumerate(self.stacks):
            if move not in self._states:
                self._states[move] = stack.state(with_weights)
        return [self._states[move] for move in range(len(self.stacks))]

    def play(self, most: int) -> Games:
        """Play up to the next update of any move, and make it. Call it within `training()`."""
        referee, moves, runs = self._referee, range(len(self.stacks)), len(self.runs)
        self._nature.games = games = min(most, *map(self._room, moves))

        def by_run(batch: np.ndarray) -> np.ndarray:
            return batch.reshape(games, runs, *batch.shape[1:]).swapaxes(0, 1)

        values, choices = referee.deal_many(runs * games), []
        for move, labels in enumerate(self.labels):
            observations = labels.seen(by_run(referee.observe_many(values, move)).copy())
            actions = self.stacks[move].act(observations)
            values = referee.move_many(values, _in_turn(labels.to_game(actions)))
            choices.append((observations, actions))
        payoffs = [by_run(referee.pay_many(values, move)).copy() for move in moves]
        for move in moves:
            seen: list[np.ndarray] = [*choices[move], payoffs[move] + self._plan.payoff_offset]
            if self.learners[move].sees_types and move == moves[-1]:
                seen.append(self.labels[move].own(by_run(values[TYPE])))
            self._pending[move].append(Batch(*seen))
        self.played += games
        self._learn()
        sampled = self._plan.criterion in (WINDOW, CUMULATIVE)
        return Games(
            list(map(by_run, values)),
            (payoffs[0] + payoffs[-1]) / 2,
            by_run(referee.success_many(values)) if sampled else payoffs[0][:, :0],
        )

    def _room(self, move: int) -> int:
        played = sum(batch.actions.shape[1] for batch in self._pending[move])
        return self.learners[move].batch_size - played

    def _learn(self) -> None:
        full = {}
        for move, parts in enumerate(self._pending):
            if not self._room(move):
                full[move], self._pending[move] = _joined(parts), []
                self._states.pop(move, None)
        senders, receivers = self.stacks[0], self.stacks[-1]
        if full and isinstance(senders, GumbelStack) and isinstance(receivers, GumbelStack):
            senders.learn_with(receivers, *full.values())
        else:
            for move, batch in full.items():
                self.stacks[move].learn(batch)

    def _make_stack(self, move: int, stream_number: int) -> Stack:
        layout, learner = layout_of(self.script, self.script.moves[move]), self.learners[move]
        generators = [stream(self._plan.seed, run, stream_number) for run in self.runs]
        modules = []
        with training():
            for rng, seed in zip(generators, self._seeds, strict=True):
                if callable(learner.network):  # a user's code may draw from any generator
                    seed_globals((seed + stream_number) % 2**32)
                modules.append(learner.module(layout, rng))
            return learner.stack(modules, layout, generators)


def _in_turn(values: np.ndarray) -> np.ndarray:
    """`[run, game]` as the referee's batch."""
    return values.swapaxes(0, 1).reshape(-1, *values.shape[2:])


def _joined(parts: Sequence[Batch]) -> Batch:
    if len(parts) == 1:
        return parts[0]
    return Batch(*(np.hstack(each) for each in zip(*parts, strict=True) if each[0] is not None))
