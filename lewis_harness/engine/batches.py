"""Plays many games at once, where every agent learns in batches or is frozen."""

from collections.abc import Callable, Sequence

import numpy as np

from lewis_agents.rules.frozen import FrozenAgent
from lewis_agents.runtime.equations import ALL
from lewis_env.checks import Ints
from lewis_env.envs.fixed_agents import fixed_agent
from lewis_env.envs.nature import Values
from lewis_env.envs.referee import Referee
from lewis_env.games.script import Move, Script
from lewis_harness.engine.judge import Judge
from lewis_harness.engine.play_judge import PlayJudge
from lewis_harness.engine.players import Player
from lewis_harness.engine.recording import Recording
from lewis_harness.engine.run_loop import POLICIES, Plan, Recent


def can_be_batched(script: Script, players: Sequence[Player]) -> bool:
    """In a population each game has other players, and a batch of one game gains nothing."""
    learning = [player for player in players if not player.frozen]
    in_batches = all(player.batched and player.agent.batch_size > 1 for player in learning)
    return script.members == 1 and bool(learning) and in_batches


class Batches:
    """Plays all games up to the next update of any agent, and hands them out as they are asked for.

    Agents learn when the last of those games is handed out. So neither a checkpoint nor the cap
    changes which games are played together. It plays no more than `games`, after which a
    schedule has its next event.
    """

    def __init__(
        self,
        script: Script,
        players: Sequence[Player],
        judge: Judge | PlayJudge,
        plan: Plan,
        recent: Recent,
        nature: np.random.Generator,
        recording: Recording | None,
        games: int,
    ) -> None:
        self.referee = Referee(script)
        self.referee.use(nature)
        self._judge, self._plan, self._recent, self._recording = judge, plan, recent, recording
        self._learning = [player for player in players if not player.frozen]
        self._acts = [
            _frozen_act(player, move, nature) if player.frozen else player.act_many
            for player, move in zip(players, script.moves, strict=True)
        ]
        self._labels = [player.labels for player in players]
        self._payoffs: list[float] = []
        self._handed_out, self._left = 0, games

    def play(self, count: int, slot: int, until_above: bool) -> tuple[int, int]:
        """As `World.play`, but it may stop early, at an update."""
        judge, recent = self._judge, self._recent
        if self._handed_out == len(self._payoffs):
            self._play_ahead()
        was_above, start = judge.above, self._handed_out
        count = 1 if was_above and until_above else min(count, len(self._payoffs) - start)
        self._handed_out = stop = start + count
        recent.payoffs[slot : slot + count] = self._payoffs[start:stop]
        if self._plan.criterion != POLICIES:
            recent.successes[slot : slot + count] = self._successes[start:stop]
        if stop == len(self._payoffs):
            self._learn()
        return count, (count - 1 if was_above else 0) + judge.above

    def _play_ahead(self) -> None:
        referee = self.referee
        count = min(self._left, *(player.actor.room for player in self._learning))
        batch, self._left = referee.deal_many(count), self._left - count
        self._moves: list[tuple[Ints, Ints]] = []
        for move, act in enumerate(self._acts):
            observations = self._labels[move].seen(referee.observe_many(batch, move))
            actions = act(observations)
            batch = referee.move_many(batch, self._labels[move].to_game(actions))
            self._moves.append((observations, actions))
        self._batch: Values = batch
        self._rewards = [referee.pay_many(batch, move) for move in range(len(self._acts))]
        self._payoffs = ((self._rewards[0] + self._rewards[-1]) / 2).tolist()
        if self._plan.criterion != POLICIES or self._judge.follows_play:
            self._successes = referee.success_many(batch).tolist()
        if self._recording and self._recording.games:
            self._recording.add_batch(referee.script, batch)
        self._handed_out = 0

    def _learn(self) -> None:
        for player in self._learning:
            rewards = self._rewards[player.move] + self._plan.payoff_offset
            player.actor.learn_many(*self._moves[player.move], rewards)
            if player.reveals:
                games = player.whole_game(self.referee.script, self._batch)
                player.actor.reveal_many(games)
        for player in self._learning:  # after all have learned, since they may share a model
            if player.actor.changed:
                self._judge.read(player, ALL)
        self._judge.decide()
        if self._judge.follows_play:
            self._judge.note(len(self._successes), sum(self._successes))


def _frozen_act(player: Player, move: Move, nature: np.random.Generator) -> Callable[[Ints], Ints]:
    if isinstance(player.agent, FrozenAgent):
        return player.choose if player.greedy else player.agent.act_batch
    return fixed_agent(player.agent.policy(), nature, move).act_batch
