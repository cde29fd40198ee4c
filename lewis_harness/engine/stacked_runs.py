"""Plays and trains several runs of the built-in networks side by side, as one stacked model."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np
from torch import Tensor

from lewis_agents.neural.baselines import Baseline
from lewis_agents.neural.networks import Networks
from lewis_agents.neural.stacks import Batch, GumbelStack, Stack, Uniforms, training
from lewis_agents.runtime.global_generators import seed_globals
from lewis_env.checks import Floats, Ints
from lewis_env.envs.referee import Referee
from lewis_env.games.script import TYPE, Script
from lewis_harness.engine.run_loop import AGENTS, CUMULATIVE, LABELS, NATURE, WINDOW, Plan, stream


class State(NamedTuple):
    """One move's networks between two updates."""

    policies: Floats  # [action, run, observation], in the agents' own labels
    losses: Floats
    networks: Networks
    weights: list[Tensor]  # empty unless agents are to be handed out


class Games(NamedTuple):
    """Arrays `[run, game]`."""

    values: list[Ints]  # by variable
    payoffs: Floats
    successes: Floats  # of no game, unless they are judged


class Nature(Uniforms):
    """What the referee takes for a generator. Its batch is one run's games after another's."""

    def random(self, count: int) -> Floats:
        return self.take(count // len(self.generators)).ravel()


class StackedRuns:
    """`labels[move][run, action]` is what the game calls an action, and `actions` the inverse."""

    def __init__(
        self, script: Script, learners: Sequence[Baseline], plan: Plan, runs: range
    ) -> None:
        self.learners, self.runs, self._plan = learners, runs, plan
        self._rows = np.arange(len(runs))[:, None]
        self._nature = Nature([stream(plan.seed, run, NATURE) for run in runs])
        self._seeds = [int(rng.integers(2**32)) for rng in self._nature.generators]
        self.enter(script)
        relabel = [stream(plan.seed, run, LABELS) for run in runs]
        self.labels = [
            np.array([rng.permutation(move.actions) for rng in relabel])
            if plan.relabel[index]
            else np.tile(np.arange(move.actions), (len(runs), 1))
            for index, move in enumerate(script.moves)
        ]
        self.actions = [labels.argsort(axis=1) for labels in self.labels]
        self._stacks = [self._make_stack(move, AGENTS + move) for move in range(len(learners))]
        self._pending: list[list[Batch]] = [[] for _ in learners]  # since each move's last update

    def enter(self, script: Script) -> None:
        self._nature.take(1)  # `EnvWorld` seeds an env here, and both are to deal the same games
        self.script, self._referee = script, Referee(script)
        self._referee.use(cast(np.random.Generator, self._nature))

    def renew(self, move: int, stream_number: int) -> None:
        self._stacks[move], self._pending[move] = self._make_stack(move, stream_number), []
        for stack, pending in zip(self._stacks, self._pending, strict=True):
            if isinstance(stack, GumbelStack):  # its partner's batch is its own
                stack.noise.clear()
                pending.clear()

    def states(self, with_weights: bool) -> list[State]:
        return [
            State(
                stack.policies,
                stack.losses,
                stack.networks,
                stack.networks.weights() if with_weights else [],
            )
            for stack in self._stacks
        ]

    def play(self, most: int) -> Games:
        """Play up to the next update of any move, and make it. Call it within `training()`."""
        referee, moves = self._referee, range(len(self._stacks))
        shape = len(self.runs), min(most, *map(self._room, moves))
        values, choices = referee.deal_many(shape[0] * shape[1]), []
        for move in moves:
            observations = referee.observe_many(values, move).reshape(shape)
            actions = self._stacks[move].act(observations)
            values = referee.move_many(values, self.labels[move][self._rows, actions].ravel())
            choices.append((observations, actions))
        payoffs = [referee.pay_many(values, move).reshape(shape) for move in moves]
        for move in moves:
            seen: list[np.ndarray] = [*choices[move], payoffs[move] + self._plan.payoff_offset]
            if self.learners[move].sees_types and move == moves[-1]:
                seen.append(self.actions[move][self._rows, values[TYPE].reshape(shape)])
            self._pending[move].append(Batch(*seen))
        self._learn()
        by_play = self._plan.criterion in (WINDOW, CUMULATIVE)
        return Games(
            [value.reshape(shape) for value in values],
            (payoffs[0] + payoffs[-1]) / 2,
            referee.success_many(values).reshape(shape) if by_play else payoffs[0][:, :0],
        )

    def _room(self, move: int) -> int:
        played = sum(batch.actions.shape[1] for batch in self._pending[move])
        return self.learners[move].batch_size - played

    def _learn(self) -> None:
        full = {}
        for move, parts in enumerate(self._pending):
            if not self._room(move):
                full[move], self._pending[move] = _joined(parts), []
        senders, receivers = self._stacks[0], self._stacks[-1]
        if full and isinstance(senders, GumbelStack) and isinstance(receivers, GumbelStack):
            senders.learn_with(receivers, *full.values())
        else:
            for move, batch in full.items():
                self._stacks[move].learn(batch)

    def _make_stack(self, move: int, stream_number: int) -> Stack:
        step, learner = self.script.moves[move], self.learners[move]
        generators = [stream(self._plan.seed, run, stream_number) for run in self.runs]
        modules = []
        with training():
            for rng, seed in zip(generators, self._seeds, strict=True):
                if callable(learner.network):  # a user's code may draw from any generator
                    seed_globals((seed + stream_number) % 2**32)
                modules.append(learner.module(step.observations, step.actions, rng))
            return learner.stack(modules, step.observations, step.actions, generators)


def _joined(parts: Sequence[Batch]) -> Batch:
    if len(parts) == 1:
        return parts[0]
    return Batch(*(np.hstack(each) for each in zip(*parts, strict=True) if each[0] is not None))
