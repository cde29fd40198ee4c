"""Any agents, played through the PettingZoo AEC API."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lewis_agents.runtime.agent import RuleAgent
from lewis_agents.runtime.equations import ALL
from lewis_agents.runtime.global_generators import kept_globals
from lewis_agents.runtime.vetting import compiled_table
from lewis_env.checks import Floats, InputError
from lewis_env.envs.actions import action_size
from lewis_env.envs.aec import SignalingEnv
from lewis_env.envs.options import MAX_ROUNDS
from lewis_env.games.script import Move
from lewis_env.measures.exact import random_play
from lewis_env.measures.optimum import success_limits
from lewis_env.protocol import make_agent
from lewis_harness.engine.batches import Batches, can_be_batched
from lewis_harness.engine.changing import NEVER
from lewis_harness.engine.following import PATIENCE, Following
from lewis_harness.engine.judge import Judge
from lewis_harness.engine.labels import deal_labels
from lewis_harness.engine.metrics import OutcomesWithMetrics
from lewis_harness.engine.play_judge import PlayJudge
from lewis_harness.engine.players import Player
from lewis_harness.engine.python_world import SAMPLE_EVERY, PythonWorld
from lewis_harness.engine.recording import LastAgent, Recording
from lewis_harness.engine.run_loop import (
    AGENTS,
    LABELS,
    POLICIES,
    Plan,
    stream,
)
from lewis_harness.jobs.judging import ONLY_GREEDY
from lewis_harness.jobs.setting import Setting

NO_POLICY = """\
{} has no policy(), by which runs are measured. Add

    def policy(self):
        return probabilities  # array [observation, action], each row summing to 1

or judge by recent payoffs with criterion="window" and a threshold. Under criterion="greedy",
greedy_batch(observations) can stand in for it."""
NO_GREEDY = """\
{} has neither greedy_batch() nor policy(), by which runs are measured. Add

    def greedy_batch(self, observations):
        return actions  # the likeliest one for each row; it changes and draws nothing

or judge by recent payoffs with criterion="window"."""


class EnvWorld(PythonWorld):
    """One game at a time, unless all agents learn in batches: each acts in turn, then all learn."""

    def __init__(
        self,
        setting: Setting,
        plan: Plan,
        outcomes: OutcomesWithMetrics,
        recording: Recording | None,
    ) -> None:
        super().__init__(setting, plan, outcomes, recording)
        self._script = setting.game.script
        self._phases = [game.script for game in setting.timeline.games]
        self._envs = [SignalingEnv(game, rounds=MAX_ROUNDS) for game in setting.timeline.games]
        self._by_policies = plan.criterion == POLICIES
        # Then a policy may change between an agent's own games.
        self._may_share_a_model = self._by_policies and self._script.members > 1
        bar = plan.bar if self._by_policies else None
        greedy = setting.options.criterion == "greedy"
        self._judge = (
            PlayJudge(self._phases, bar)
            if setting.by_play
            else Judge(setting.last_game, setting.kinds, bar, greedy)
        )
        self._own_labels = [deal_labels(self._script, move, None) for move in self._script.moves]
        self._following = [  # by kind
            Following(action_size(self._script.moves[move])) for move in setting.moves
        ]
        self._reusable: dict[int, RuleAgent] = {}  # by agent
        self._blanks: dict[int, NDArray[np.uint64]] = {}  # of their tables, by kind
        self._batches: Batches | None = None
        self.players: dict[str, Player] = {}

    def begin(self, run: int) -> None:
        super().begin(run)
        plan, moves = self.plan, np.array(self._setting.moves)
        self.players, self._batches = {}, None
        if self.recording:
            self.recording.agents[run] = partial(_last_agent, self.players)
        relabel = stream(plan.seed, run, LABELS)
        self._start_env(0)
        self._dealt = {
            move: deal_labels(self._script, self._script.moves[move], relabel)
            for move in np.unique(moves[plan.relabel]).tolist()
        }
        for agent in range(len(self._setting.kinds)):
            self._add_player(agent, AGENTS + agent, 0)
        for player in self.players.values():  # once all are made, since they may share a model
            self._judge.admit(player)
        self.enter(0, NEVER)

    def renew(self, agent: int, stream: int, game: int) -> None:
        self._dismiss(agent)
        self._judge.admit(self._add_player(agent, stream, game))

    def enter(self, phase: int, games: int) -> None:
        if self._env is not self._envs[phase]:
            self._start_env(phase, self._env.referee.next_type)
        script, players, judge = self._phases[phase], list(self.players.values()), self._judge
        judge.enter(phase)
        judge.decide()
        self._follows_any = self._by_policies or any(player.batched for player in players)
        before, self._batches = self._batches, None
        if can_be_batched(script, players):
            self._batches = Batches(
                script, players, judge, self.plan, self.recent, self._nature, self.recording, games
            )
            if before and script.next_type:  # its chains go on
                self._batches.referee.next_types = before.referee.next_types

    def play(self, game: int, count: int, slot: int, until_above: bool) -> tuple[int, int]:
        if self._batches:
            return self._batches.play(count, slot, until_above)
        above, env, referee, recent = 0, self._env, self._env.referee, self.recent
        follows_play = self._judge.follows_play
        for played in range(count):
            self._play_one(not self._by_policies and (game + played) % SAMPLE_EVERY == 0)
            players, rewards = referee.last_players, env.rewards
            recent.payoffs[slot + played] = (rewards[players[0]] + rewards[players[-1]]) / 2
            if self._log:
                members = [self.players[name].number % self._script.members for name in players]
                self._log.add_game(referee.script, referee.last_values, members)
            if follows_play:
                self._judge.note(1, referee.last_success())
            if not self._by_policies:
                recent.successes[slot + played] = referee.last_success()
            elif self._judge.above:
                above += 1
                if until_above:
                    break
        return played + 1, above

    def snapshot(self, policies: Floats, start: int) -> None:
        script, players = self._script, self.players.values()
        reports = ((script.moves[each.move], each.metrics()) for each in players)
        self.outcomes.add_metrics(script, start, reports)
        if self._batches:
            self.outcomes.add_chains(start, len(self._batches.referee.next_types))
        self._judge.snapshot(players, policies[start : start + self.outcomes.entries])

    def _doubted(self) -> list[str]:
        return [player.greedy_name for player in self.players.values() if player.may_be_random]

    def _all_agents(self) -> list[object]:
        return [player.agent for player in self.players.values()]

    def _is_nearer_the_best(self, row: int) -> bool:
        script = self._phases[-1]
        halfway = (random_play(script) + (script.best or success_limits(script)[1])) / 2
        return self._judge.success(self.outcomes.policies[row, -1]) > halfway

    def _play_on(self, copies: list[object]) -> None:
        ended, self.players = self.players.values(), {}
        for old, agent in zip(ended, copies, strict=True):
            unused = np.random.default_rng(0)
            new = Player(agent, self._setting, old.number, old.labels, unused, old.following)
            self.players[new.name] = new
            self._judge.admit(new)
        self.enter(len(self._phases) - 1, NEVER)
        self._follows_any, games = False, 0
        while games < PATIENCE and self._doubted():
            games += self.play(games, min(self.plan.window, SAMPLE_EVERY), 0, False)[0]

    def _play_one(self, sampled: bool) -> None:
        """A `sampled` game is held against the policies when they are read for the next such."""
        env, players, judge, moves = self._env, self.players, self._judge, []
        for _ in self._script.moves:
            player = players[env.agent_selection]
            if (sampled or self._may_share_a_model) and not player.reports:
                judge.read(player, ALL, *player.last_sample)
            observation = player.see(env.observe(player.name))
            action = player.act(observation)
            if action.__class__ is not int or not 0 <= action < player.symbols:
                action = player.checked_action(action)
            env.step(player.to_game(action))
            moves.append((player, observation, action))
        rewards, offset, changed = env.rewards, self.plan.payoff_offset, False
        for player, observation, action in moves:
            player.actor.learn(observation, action, rewards[player.name] + offset)
            player.has_learned = True
            if player.reveals:
                whole = player.whole_game(env.referee.script, env.referee.last_values)
                player.actor.reveal(*(whole if player.structured else map(int, whole)))
            if sampled:
                player.last_sample = observation, action
        if not self._follows_any:
            return
        for player, observation, action in moves:
            change = player.actor.changed if player.reports else ALL
            if change and (self._by_policies or player.batched):
                judge.read(player, change, observation, action)
                changed = True
        if changed:
            judge.decide()

    def _start_env(self, phase: int, next_type: int | None = None) -> None:
        self._env = env = self._envs[phase]
        env.reset(seed=int(self._nature.integers(2**63)))
        if next_type is not None and env.referee.script.next_type:  # a feedback loop goes on
            env.referee.next_type = next_type
            env.referee.deal()
            env.agent_selection = env.referee.turn

    def _add_player(self, number: int, own_stream: int, game: int) -> Player:
        move = number // self._script.members
        plan, step, kind = self.plan, self._script.moves[move], self._setting.kinds[number]
        labels = self._dealt[move] if plan.relabel[kind] else self._own_labels[move]
        rng = stream(plan.seed, self._run, own_stream)
        agent = self._make_agent(number, step, rng)
        self._welcome(number, agent, labels.as_data, game)
        player = Player(agent, self._setting, number, labels, rng, self._following[kind])
        if self._by_policies and not player.can_be_judged:
            raise InputError(self._cannot_judge(player))
        if player.batched:
            self._setting.timeline.check_batch(move, type(agent).__name__, player.actor.room)
            if plan.stop[0]:  # so that the trial finds a wrong shape
                player.actor.act_many(player.some_observations(player.actor.room))
        self.players[player.name] = player
        return player

    def _cannot_judge(self, player: Player) -> str:
        name = type(player.agent).__name__
        if hasattr(player.agent, "greedy_batch"):
            return ONLY_GREEDY.format(name)
        greedily = player.structured and self._setting.options.criterion == "greedy"
        return (NO_GREEDY if greedily else NO_POLICY).format(name)

    def _make_agent(self, number: int, move: Move, rng: np.random.Generator) -> Any:
        """A built-in rule's agent is used again, since making one takes as long as 100 games."""
        kind, shape = self._setting.kinds[number], (move.observations, move.actions)
        if agent := self._reusable.get(number):
            if kind not in self._blanks:
                self._blanks[kind] = compiled_table(agent.rule, *shape).plain.block
            agent.restart(self._blanks[kind], rng)
            return agent
        made = make_agent(self._setting.learners[kind], self._script, move, rng)
        ours = self._setting.profiles[kind].built_in and isinstance(made, RuleAgent)
        if ours and not self.recording:
            self._reusable[number] = made
        return made


def _last_agent(players: dict[str, Player], number: int) -> LastAgent:
    player = list(players.values())[number]
    return LastAgent(player.agent, player.labels)


@contextmanager
def env_world(
    setting: Setting, plan: Plan, outcomes: OutcomesWithMetrics, recording: Recording | None
) -> Iterator[Callable[[int, int], None]]:
    for profile in setting.profiles:
        if profile.load:
            profile.load()
    with kept_globals(), closing(EnvWorld(setting, plan, outcomes, recording)) as world:
        yield world.advancing()
