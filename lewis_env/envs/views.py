"""Gymnasium views: one role of the game, with a partner in the other."""

from typing import Any

import gymnasium
from gymnasium import spaces

from lewis_env.checks import symbol
from lewis_env.envs import rendering
from lewis_env.envs.options import RENDER_MODES, GameOption, checked_render_mode
from lewis_env.envs.order import NO_EPISODE, NOT_RESET, OrderError
from lewis_env.envs.roles import RECEIVER, SENDER, Role


class RoleEnv(Role, gymnasium.Env[Any, Any]):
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

    def __init__(
        self,
        game: GameOption = None,
        *,
        partner: Any = None,
        rounds: int = 1,
        one_hot: bool = False,
        render_mode: str | None = None,
        **keywords: Any,
    ) -> None:
        self.render_mode = checked_render_mode(render_mode)
        super().__init__(game, partner, rounds, one_hot, keywords)
        self.observation_space = self._encoding.space()
        self.action_space = spaces.Discrete(self._actions)
        self._games_left = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if seed is not None or self._source is None or self._source is not self._np_random:
            super().reset(seed=seed)
            self._follow_generator(seed)
        # A learning sender that has acted is owed its reward, so its game stays on the table.
        owed = self._games_left and seed is None and self._other.learns and self.move == RECEIVER
        if not owed:
            self._deal()
        self._games_left = self._rounds
        if self.render_mode == "human":
            self.render()
        return self._encoding.one(self._observation), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self._games_left:
            raise OrderError(NO_EPISODE)
        referee, partner = self._referee, self._other
        paid = referee.move(symbol("action", action, self._actions))
        if paid is None:
            self._partner_saw = referee.observation
            paid = referee.move(partner.act(referee.observation))
        assert paid is not None
        if partner.learns:
            partner.learn(self._partner_saw, paid[partner.name], referee.last_values)
            partner.watch_for_copies()
        self._games_left -= 1
        if self.render_mode == "human":
            self.render()
        over = not self._games_left
        if not over:
            self._deal()
        reward, single = paid[referee.players[self.move]], self._rounds == 1
        return self._encoding.one(self._observation), reward, single, over and not single, {}

    def render(self) -> Any:
        """The game that the last step played, though the next one may be dealt."""
        if not self._started:
            raise OrderError(NOT_RESET)
        progress = self._referee.progress(finished=self._games_left < self._rounds)
        return rendering.render(self.render_mode, self._referee.script, progress)

    def close(self) -> None:
        self._other.close()

    def _deal(self) -> None:
        referee = self._referee
        referee.deal()
        if self.move == RECEIVER:
            self._partner_saw = referee.observation
            referee.move(self._other.act(referee.observation))
        self._observation = referee.observation


class SenderEnv(RoleEnv):
    """Observe a type, choose a signal."""

    move = SENDER


class ReceiverEnv(RoleEnv):
    """Observe a signal, choose a response."""

    move = RECEIVER
