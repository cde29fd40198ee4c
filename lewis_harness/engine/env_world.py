"""Any agents, played through the PettingZoo AEC API."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from gymnasium import spaces

from lewis_agents.neural.sb3 import SB3
from lewis_agents.runtime.global_generators import kept_globals, seed_globals
from lewis_agents.runtime.rule import ALL
from lewis_env.checks import Floats, InputError, symbol
from lewis_env.envs.aec import SignalingEnv
from lewis_env.envs.options import MAX_ROUNDS
from lewis_env.games.building import AnyGame, as_wiring
from lewis_env.games.pair import Game
from lewis_harness.engine.conduct import (
    AGENTS,
    LABELS,
    NATURE,
    NO_CRITERION,
    POLICIES,
    Clocks,
    Outcomes,
    Plan,
    new_clocks,
)
from lewis_harness.engine.judge import Judge, Player

NO_POLICY = """\
{} has no policy(), by which runs are measured. Add

    def policy(self):
        return probabilities  # array [observation, action], each row summing to 1

or judge by recent payoffs with criterion="window", a threshold and no checkpoints."""


def stream(seed: int, run: int, index: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(run, index)))


class EnvWorld:
    """One game at a time: each agent acts in turn, and then all learn."""

    def __init__(
        self, game: AnyGame, learners: list[Any], plan: Plan, outcomes: Outcomes, greedy: bool
    ) -> None:
        self.plan, self.outcomes = plan, outcomes
        self._wiring, self._learners = as_wiring(game), learners
        self._envs = [SignalingEnv(game, rounds=MAX_ROUNDS)]
        self._judge = Judge(self._wiring, plan.bar, greedy) if plan.criterion == POLICIES else None
        self._closing = ExitStack()
        self.clocks = Clocks(*(each.tolist() for each in new_clocks(1, plan)))
        self._above, self._paid = False, 0.0
        self.players: dict[str, Player] = {}

    def begin(self, lane: int, run: int) -> None:
        self.close()
        plan, wiring, judge = self.plan, self._wiring, self._judge
        nature, relabel = stream(plan.seed, run, NATURE), stream(plan.seed, run, LABELS)
        seed_globals(int(nature.integers(2**32)))
        for env in self._envs:
            env.reset(seed=int(nature.integers(2**63)))
        for index, seat in enumerate(wiring.seats):
            labels = np.arange(seat.actions)
            if seat.role == "receiver" and plan.relabel:
                labels = relabel.permutation(seat.actions)
            if judge:
                judge.watcher.labels[index, : seat.actions] = labels
                judge.watcher.inverse[index, : seat.actions] = np.argsort(labels)
            for member in range(wiring.members):
                number, name = index * wiring.members + member, wiring.agent_name(index, member)
                agent = self._make_agent(index, stream(plan.seed, run, AGENTS + number))
                player = Player(agent, name, index, number, seat.observations, labels.tolist())
                self.players[name] = player
                self._admit(player)
        self._above = bool(judge and judge.passed(True))

    def play(self, lanes: list[int]) -> None:
        env, players, moves = self._envs[0], self.players, []
        for _ in self._learners:
            player = players[env.agent_selection]
            observation = int(env.observe(player.name))
            action = player.agent.act(observation)
            if action.__class__ is not int or not 0 <= action < len(player.labels):
                name = f"the action of {type(player.agent).__name__}, as {player.name},"
                action = symbol(name, action, len(player.labels))
            env.step(player.labels[action])
            moves.append((player, observation, action))
        rewards, judge, changed = env.rewards, self._judge, False
        for player, observation, action in moves:
            agent = player.agent
            agent.learn(observation, action, rewards[player.name])
            if player.reveals:
                self._reveal(player)
            change = agent.changed if player.reports else ALL
            if change and judge:
                judge.read(player, change, observation)
                changed = True
        if changed and judge:
            self._above = judge.passed(False)
        self._paid = (rewards[moves[0][0].name] + rewards[player.name]) / 2

    def payoff(self, lane: int) -> float:
        return self._paid

    def passed(self, lane: int) -> bool:
        return self._above

    def photograph(self, lane: int, policies: Floats) -> None:
        start = 0
        for player in self.players.values():
            size = math.prod(player.shape)
            place = policies[start : start + size].reshape(player.shape)
            readable = hasattr(player.agent, "policy")
            place[:, player.labels] = player.checked(player.agent.policy()) if readable else np.nan
            start += size

    def close(self) -> None:
        self._closing.close()

    def _make_agent(self, seat: int, rng: np.random.Generator, **extras: Any) -> Any:
        shape = self._wiring.seats[seat].observations, self._wiring.seats[seat].actions
        agent = self._learners[seat](*map(spaces.Discrete, shape), rng, **extras)
        if hasattr(agent, "close"):
            self._closing.callback(agent.close)
        return agent

    def _admit(self, player: Player) -> None:
        agent, name = player.agent, type(player.agent).__name__
        for method in ("act", "learn", *["policy"] * hasattr(agent, "policy")):
            if not callable(getattr(agent, method, None)):
                raise InputError(f"learner made a {name}, which has no {method}() method")
        if player.reveals and not self._wiring.is_pair:
            raise InputError(f"{name} uses reveal(), which only games of two players offer")
        if hasattr(agent, "policy"):
            player.checked(agent.policy())
        elif self.plan.criterion in (POLICIES, NO_CRITERION) or len(self.plan.checkpoints):
            raise InputError(NO_POLICY.format(name))
        if self._judge:
            self._judge.read(player, ALL, 0)

    def _reveal(self, player: Player) -> None:
        """In the agent's own labels, so that a response equal to the type is a success."""
        record: Any = self._envs[0].last_game()
        true_type, response = record.type, record.responses[0]
        if player.seat:
            response = player.labels.index(response)
            if self._wiring.game.standard_payoffs:
                true_type = player.labels.index(true_type)
        player.agent.reveal(true_type, record.steps[0].action, response)


class BatchWorld(EnvWorld):
    """Two Stable-Baselines3 models play a batch at a time, and learn after its last game."""

    def __init__(self, game: Game, *arguments: Any, size: int) -> None:
        super().__init__(game, *arguments)
        self._envs = [SignalingEnv(game, rounds=MAX_ROUNDS) for _ in range(size)]

    def play(self, lanes: list[int]) -> None:
        envs, position = self._envs, self.clocks.game[0] % len(self._envs)
        if position == 0:
            for name, player in self.players.items():
                observations = np.array([env.observe(name) for env in envs])
                actions = player.agent.act_batch(observations).tolist()
                for env, action in zip(envs, actions, strict=True):
                    env.step(player.labels[action])
        if position == len(envs) - 1:
            for name, player in self.players.items():
                player.agent.learn_batch(np.array([env.rewards[name] for env in envs]))
                if player.agent.changed and self._judge:
                    self._judge.read(player, ALL, 0)
            self._above = bool(self._judge and self._judge.passed(False))
        self._paid = sum(envs[position].rewards.values()) / 2

    def _make_agent(self, seat: int, rng: np.random.Generator, **extras: Any) -> Any:
        return super()._make_agent(seat, rng, batch_size=len(self._envs))


@contextmanager
def env_world(
    game: AnyGame, learners: list[Any], plan: Plan, outcomes: Outcomes, greedy: bool
) -> Iterator[EnvWorld]:
    size = math.gcd(*(each.batch_size if isinstance(each, SB3) else 1 for each in learners))
    for learner in learners:
        if isinstance(learner, SB3):
            learner.algorithm_class()  # loads torch, whose generator is about to be kept
    with kept_globals():
        world = (
            BatchWorld(game, learners, plan, outcomes, greedy, size=size)
            if size > 1 and isinstance(game, Game)
            else EnvWorld(game, learners, plan, outcomes, greedy)
        )
        try:
            yield world
        finally:
            world.close()
