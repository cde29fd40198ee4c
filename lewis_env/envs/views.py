"""Gymnasium views: one role of the game, with a partner in the other."""

from typing import Any

import gymnasium
from gymnasium import spaces

from lewis_env.checks import Floats, symbol
from lewis_env.envs import rendering
from lewis_env.envs.encoding import (
    RENDER_MODES,
    Encoding,
    OrderError,
    checked_render_mode,
    checked_rounds,
    own_stream,
)
from lewis_env.envs.partners import Partner
from lewis_env.envs.referee import RECEIVER, SENDER, PairReferee
from lewis_env.games.building import as_wiring, two_player_game
from lewis_env.games.pair import Game


class RoleEnv(gymnasium.Env[Any, Any]):
    """One step is one game. The spaces hold the real symbols only.

    The observation that ends an episode repeats the last one: no further game is dealt.

    Args:
        game: The game; or give its keywords instead.
        partner: A policy matrix, a learner or its spec, or an `Agent` that envs share. By
            default a fixed perfect partner. `reset(seed=…)` rebuilds one made from a learner.
        rounds: The games in an episode: one is terminated, more are truncated.
        one_hot: Give `Box` observations.
        render_mode: `ansi`, `rgb_array` or `human`.
    """

    metadata = {"render_modes": RENDER_MODES, "render_fps": 2}  # noqa: RUF012
    sends: bool

    def __init__(
        self,
        game: Game | None = None,
        *,
        partner: Any = None,
        rounds: int = 1,
        one_hot: bool = False,
        render_mode: str | None = None,
        **keywords: Any,
    ) -> None:
        self.game = game = two_player_game(game, keywords)
        self.rounds = checked_rounds(rounds)
        self.render_mode = checked_render_mode(render_mode)
        self._encoding = Encoding(game.types if self.sends else game.signals, one_hot)
        self._actions = game.signals if self.sends else game.responses
        self.observation_space = self._encoding.space()
        self.action_space = spaces.Discrete(self._actions)
        self._partner = Partner(partner, game, "receiver" if self.sends else "sender")
        self._referee = PairReferee(game)
        self._games_left = 0
        self._started = False
        self._source: Any = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if self._source is not self.np_random:
            self._source = self.np_random
            self._referee.use(own_stream(self._source))
        self._partner.reset(seed, self.np_random, first=not self._started)
        # A learning sender that has acted is owed its reward, so its game stays on the table.
        if not (self._games_left and seed is None and self._partner.learns and not self.sends):
            self._deal()
        self._games_left, self._started = self.rounds, True
        if self.render_mode == "human":
            self.render()
        return self._encoding.one(self._observation), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self._games_left:
            raise OrderError("no episode is under way: call reset()")
        referee, partner = self._referee, self._partner
        paid = referee.move(symbol("action", action, self._actions))
        paid = paid or referee.move(partner.act(referee.observation))
        assert paid is not None
        if partner.learns:
            self._teach_partner(paid)
        if self.render_mode == "human":
            self.render()
        self._games_left -= 1
        over = not self._games_left
        if not over:
            self._deal()
        reward = paid[SENDER if self.sends else RECEIVER]
        single = self.rounds == 1
        return self._encoding.one(self._observation), reward, single, over and not single, {}

    def partner_policy(self) -> Floats:
        """The partner's policy now. As `partner=` it makes another env speak the same code."""
        return self._partner.policy()

    def render(self) -> Any:
        record = self._referee.record() if self._started else None
        if record is None:
            raise OrderError("call reset() first")
        return rendering.render(self.render_mode, as_wiring(self.game), record)

    def close(self) -> None:
        self._partner.close()

    def _deal(self) -> None:
        referee = self._referee
        referee.deal()
        if not self.sends:
            referee.move(self._partner.act(referee.observation))
        self._observation = referee.observation

    def _teach_partner(self, paid: dict[str, float]) -> None:
        record: Any = self._referee.record()
        name, observation, action = record.steps[self.sends]
        whole_game = record.type, record.steps[0].action, record.responses[0]
        self._partner.learn(observation, action, paid[name], whole_game)
        self._partner.watch_for_copies()


class SenderEnv(RoleEnv):
    """Observe a type, choose a signal."""

    sends = True


class ReceiverEnv(RoleEnv):
    """Observe a signal, choose a response."""

    sends = False
