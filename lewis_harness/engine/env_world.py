"""Any agents, played through the PettingZoo AEC API."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces

from lewis_agents.neural.sb3 import SB3
from lewis_agents.runtime.equations import ALL
from lewis_agents.runtime.global_generators import kept_globals, seed_globals
from lewis_env.checks import Floats, InputError, symbol
from lewis_env.envs.aec import SignalingEnv
from lewis_env.envs.options import MAX_ROUNDS
from lewis_env.games.script import Scripted
from lewis_harness.engine.interpreter import type_is_a_response
from lewis_harness.engine.judge import Judge, Player
from lewis_harness.engine.recording import LastAgent, Recording
from lewis_harness.engine.run_loop import (
    AGENTS,
    LABELS,
    NATURE,
    NO_CRITERION,
    POLICIES,
    Outcomes,
    Plan,
    Recent,
    play_runs,
)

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
        self, game: Scripted, learners: list[Any], plan: Plan, outcomes: Outcomes, greedy: bool
    ) -> None:
        self.plan, self.outcomes = plan, outcomes
        payoffs: Any = [0.0] * plan.window  # Python reads lists faster than arrays
        self.recent = Recent(payoffs, payoffs + payoffs[:1])
        self._script, self._learners = game.script, learners
        self._envs = [SignalingEnv(game, rounds=MAX_ROUNDS)]
        self._judge = Judge(game.script, plan.bar if plan.criterion == POLICIES else None, greedy)
        self._type_is_a_response = type_is_a_response(game.script)
        self._closing = ExitStack()
        self._above = False
        self.players: dict[str, Player] = {}
        self.recording: Recording | None = None

    def begin(self, run: int) -> None:
        self.close()
        plan, script = self.plan, self._script
        self.players = players = {}
        if self.recording:
            self.recording.agents[run] = partial(_last_agent, players)
        nature, relabel = stream(plan.seed, run, NATURE), stream(plan.seed, run, LABELS)
        seed_globals(int(nature.integers(2**32)))
        for env in self._envs:
            env.reset(seed=int(nature.integers(2**63)))
        for index, move in enumerate(script.moves):
            labels = np.arange(move.actions)
            if plan.relabel[index]:
                labels = relabel.permutation(move.actions)
            for member in range(script.members):
                number, name = index * script.members + member, script.agent_name(index, member)
                agent = self._make_agent(index, stream(plan.seed, run, AGENTS + number))
                player = Player(agent, name, index, number, move.observations, labels.tolist())
                self.players[name] = player
                self._admit(player)
        self._judge.begin(list(self.players.values()))
        self._above = self._judge.passed()

    def play(self, game: int, count: int, slot: int, until_above: bool) -> tuple[int, int]:
        above, counts_successes = 0, self.plan.criterion != POLICIES
        for played in range(count):
            env = self._play_one(game + played)
            players, rewards = env.referee.last_players, env.rewards
            self.recent.payoffs[slot + played] = (rewards[players[0]] + rewards[players[-1]]) / 2
            if self.recording and self.recording.games:
                members = [self.players[name].number % self._script.members for name in players]
                self.recording.add_game(self._script, env.referee.last_values, members)
            if counts_successes:
                self.recent.successes[slot + played] = env.referee.last_success()
            if self._above:
                above += 1
                if until_above:
                    break
        return played + 1, above

    def snapshot(self, policies: Floats, start: int) -> None:
        for player in self.players.values():
            size = math.prod(player.shape)
            place = policies[start : start + size].reshape(player.shape)
            readable = hasattr(player.agent, "policy")
            place[:, player.labels] = player.checked(player.agent.policy()) if readable else np.nan
            start += size

    def close(self) -> None:
        self._closing.close()

    def _play_one(self, game: int) -> SignalingEnv:
        """Returns the environment in which that game was played."""
        env, players, judge, moves = self._envs[0], self.players, self._judge, []
        crowded = self._script.members > 1
        for _ in self._learners:
            player = players[env.agent_selection]
            if crowded and not player.reports:  # it may share a model with others who have learned
                judge.read(player, ALL)
            observation = int(env.observe(player.name))
            action = player.agent.act(observation)
            if action.__class__ is not int or not 0 <= action < len(player.labels):
                name = f"the action of {type(player.agent).__name__}, as {player.name},"
                action = symbol(name, action, len(player.labels))
            env.step(player.labels[action])
            moves.append((player, observation, action))
        rewards, offset, changed = env.rewards, self.plan.payoff_offset, False
        for player, observation, action in moves:
            player.agent.learn(observation, action, rewards[player.name] + offset)
            if player.reveals:
                self._reveal(player)
        for player, observation, action in moves:
            if change := player.agent.changed if player.reports else ALL:
                judge.read(player, change, observation, action)
                changed = True
        if changed:
            self._above = judge.passed()
        return env

    def _make_agent(self, move: int, rng: np.random.Generator, **extras: int) -> Any:
        shape = self._script.moves[move].observations, self._script.moves[move].actions
        agent = self._learners[move](*map(spaces.Discrete, shape), rng, **extras)
        if hasattr(agent, "close"):
            self._closing.callback(agent.close)
        return agent

    def _admit(self, player: Player) -> None:
        agent, name = player.agent, type(player.agent).__name__
        has_policy = hasattr(agent, "policy")
        for method in ("act", "learn", "policy") if has_policy else ("act", "learn"):
            if not callable(getattr(agent, method, None)):
                raise InputError(f"learner made a {name}, which has no {method}() method")
        if player.reveals and self._script.revealed is None:
            raise InputError(f"{name} uses reveal(), which only games of two players offer")
        by_policies = self.plan.criterion in (POLICIES, NO_CRITERION) or self.plan.checkpoint_count
        if by_policies and not has_policy:
            raise InputError(NO_POLICY.format(name))

    def _reveal(self, player: Player) -> None:
        """In the agent's own labels, so that a response equal to the type is a success."""
        values = self._envs[0].referee.last_values
        true_type, signal, response = (values[variable] for variable in self._script.revealed or ())
        if self._script.moves[player.move].response is not None:
            response = player.labels.index(response)
            if self._type_is_a_response:
                true_type = player.labels.index(true_type)
        player.agent.reveal(true_type, signal, response)


class BatchWorld(EnvWorld):
    """Stable-Baselines3 models play a batch at a time, and learn after its last game."""

    def __init__(self, game: Scripted, *arguments: Any, size: int) -> None:
        super().__init__(game, *arguments)
        self._envs = [SignalingEnv(game, rounds=MAX_ROUNDS) for _ in range(size)]

    def _play_one(self, game: int) -> SignalingEnv:
        envs, position = self._envs, game % len(self._envs)
        if position == 0:
            for name, player in self.players.items():
                observations = np.array([env.observe(name) for env in envs])
                actions = player.agent.act_batch(observations).tolist()
                for env, action in zip(envs, actions, strict=True):
                    env.step(player.labels[action])
        if position == len(envs) - 1:
            for name, player in self.players.items():
                rewards = np.array([env.rewards[name] for env in envs])
                player.agent.learn_batch(rewards + self.plan.payoff_offset)
                if player.agent.changed:
                    self._judge.read(player, ALL)
            self._above = self._judge.passed()
        return envs[position]

    def _make_agent(self, move: int, rng: np.random.Generator, **extras: int) -> Any:
        return super()._make_agent(move, rng, batch_size=len(self._envs))


def _last_agent(players: dict[str, Player], number: int) -> LastAgent:
    player = list(players.values())[number]
    return LastAgent(player.agent, player.labels)


@contextmanager
def env_world(
    game: Scripted,
    learners: list[Any],
    plan: Plan,
    outcomes: Outcomes,
    greedy: bool,
    recording: Recording | None,
) -> Iterator[Callable[[int, int], None]]:
    size = math.gcd(*(each.batch_size if isinstance(each, SB3) else 1 for each in learners))
    for learner in learners:
        if isinstance(learner, SB3):
            learner.algorithm_class()  # loads torch, whose generator is about to be kept
    with kept_globals():
        world = (
            BatchWorld(game, learners, plan, outcomes, greedy, size=size)
            if size > 1 and game.script.members == 1
            else EnvWorld(game, learners, plan, outcomes, greedy)
        )
        world.recording = recording
        try:
            yield partial(play_runs, world)
        finally:
            world.close()
