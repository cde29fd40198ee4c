"""Gymnasium views: one role of the game, with a partner in the other."""

from typing import Any

import gymnasium
import numpy as np

from lewis_env.envs import rendering
from lewis_env.envs.actions import action_check, space_of
from lewis_env.envs.options import RENDER_MODES, GameOption, checked_render_mode
from lewis_env.envs.order import NO_EPISODE, NOT_RESET, OrderError
from lewis_env.envs.roles import RECEIVER, SENDER, Role


class RoleEnv(Role, gymnasium.Env[Any, Any]):
    """One step is one game. The spaces hold the real symbols only.

    The observation that ends an episode repeats the last one: no further game is dealt. In a
    feedback loop an episode begins from the prior, and a truncation comes with the true next
    observation.

    Args:
        game: The game; or give its keywords instead.
        partner: A policy matrix, a learner or its spec, or an `Agent` that envs share. By
            default a fixed perfect partner. `reset(seed=…)` rebuilds one made from a learner.
        rounds: The games in an episode: one is terminated, more are truncated. It is 1 by default,
            and 100 in a feedback loop.
        one_hot: Give `Box` observations.
        render_mode: `ansi`, `rgb_array` or `human`.
    """

    metadata = {"render_modes": RENDER_MODES, "render_fps": 2}  # noqa: RUF012

    def __init__(
        self,
        game: GameOption = None,
        *,
        partner: Any = None,
        rounds: int | None = None,
        one_hot: bool = False,
        render_mode: str | None = None,
        **keywords: Any,
    ) -> None:
        self.render_mode = checked_render_mode(render_mode)
        super().__init__(game, partner, rounds, one_hot, keywords)
        self.observation_space = self._encoding.space()
        self.action_space = space_of(self._actions)
        self._check, self._games_left = action_check(self._actions), 0
        self._sender_learns = self._other.learns and self.move == RECEIVER
        self._last_answers: dict[bytes, Any] = {}  # the caller's, by observation

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Begin an episode. A `seed` also makes a partner anew that came from a learner."""
        if seed is not None or self._source is None or self._source is not self._np_random:
            super().reset(seed=seed)
            self._follow_generator(seed)
            if seed is not None:
                self._last_answers.clear()
        # A learning sender that has acted is owed its reward, so its game stays on the table.
        owed = self._games_left and seed is None and self._sender_learns
        if self._loops:
            if owed and self._games_left < self._rounds:
                self._finish_open_game()
                owed = False
            self._referee.restart()
        if not owed:
            self._deal()
        self._games_left = self._rounds
        if self.render_mode == "human":
            self.render()
        return self._encoding.one(self._observation), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Play one game, in which the partner makes the other move."""
        if not self._games_left:
            raise OrderError(NO_EPISODE)
        action = self._check("action", action, self._actions)
        if self._loops and self._sender_learns:
            self._last_answers[np.asarray(self._observation).tobytes()] = action
        reward = self._play(action)
        self._games_left -= 1
        if self.render_mode == "human":
            self.render()
        over = not self._games_left
        if not over:
            self._deal()
        elif self._shows_next:
            self._deal(to_play=False)
        single = self._rounds == 1
        return self._encoding.one(self._observation), reward, single, over and not single, {}

    def render(self) -> Any:
        """The game that the last step played, though the next one may be dealt."""
        if not self._started:
            raise OrderError(NOT_RESET)
        progress = self._referee.progress(finished=self._games_left < self._rounds)
        return rendering.render(self.render_mode, self._referee.script, progress)

    def close(self) -> None:
        """Close a partner that was made here."""
        self._other.close()

    def _play(self, action: Any) -> float:
        referee, partner = self._referee, self._other
        paid = referee.move(action)
        if paid is None:
            self._partner_saw = referee.observation
            paid = referee.move(partner.act(referee.observation))
        assert paid is not None
        if partner.learns:
            partner.learn(self._partner_saw, paid[partner.name], referee.last_values)
            partner.watch_for_copies()
        return paid[referee.players[self.move]]

    def _finish_open_game(self) -> None:
        """A loop's game cannot begin the next episode, so it gets the caller's last such answer."""
        answers, heard = self._last_answers, np.asarray(self._observation).tobytes()
        self._play(answers.get(heard, next(reversed(answers.values()))))

    def _deal(self, to_play: bool = True) -> None:
        referee = self._referee
        referee.deal()
        if self.move == RECEIVER:
            self._partner_saw = seen = referee.observation
            if to_play:
                referee.move(self._other.act(seen))
            else:
                referee.move(self._other.would_act(np.array([seen]), referee.rng)[0])
        self._observation = referee.observation


class SenderEnv(RoleEnv):
    """Observe a type or meaning, choose a signal or message."""

    move = SENDER


class ReceiverEnv(RoleEnv):
    """Observe a signal, or a message and any candidates; choose a response."""

    move = RECEIVER
