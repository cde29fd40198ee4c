"""The PettingZoo parallel environment: one game in two steps."""

from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from lewis_env.checks import InputError
from lewis_env.envs.aec import SignalingEnv
from lewis_env.envs.encoding import OrderError
from lewis_env.games.building import two_player_game
from lewis_env.games.pair import Game


class ParallelSignalingEnv(ParallelEnv[str, Any, Any]):
    """The sender's action counts in the first step of a game, the receiver's in the second.

    The off-turn action is ignored, and both are paid in the second step, so a sender that
    learns here needs a discount factor above 0. The arguments are those of `SignalingEnv`.
    """

    metadata = {**SignalingEnv.metadata, "is_parallelizable": True}  # noqa: RUF012

    def __init__(
        self,
        game: Game | None = None,
        *,
        rounds: int = 1,
        one_hot: bool = False,
        render_mode: str | None = None,
        **keywords: Any,
    ) -> None:
        self.game = two_player_game(game, keywords)
        self._turns = SignalingEnv(
            self.game, rounds=rounds, one_hot=one_hot, render_mode=render_mode
        )
        self.render_mode = self._turns.render_mode
        self.possible_agents = self._turns.possible_agents
        self.observation_spaces = self._turns.observation_spaces
        self.action_spaces = self._turns.action_spaces
        self.state_space = self._turns.state_space
        self.agents: list[str] = []

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self._turns.observation_space(agent)

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self._turns.action_space(agent)

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
        self._turns.reset(seed, options)
        self.agents = self.possible_agents[:]
        return self._observations(), {agent: {} for agent in self.agents}

    def step(self, actions: dict[str, Any]) -> tuple[Any, Any, Any, Any, Any]:
        if not self.agents:
            raise OrderError("no episode is under way: call reset()")
        turns = self._turns
        agent = turns.agent_selection
        if agent not in actions:
            raise InputError(f"actions must hold one for {agent}, whose turn it is")
        turns.step(actions[agent])
        if turns.terminations[agent] or turns.truncations[agent]:
            self.agents = []
        return (
            self._observations(),
            turns.rewards.copy(),
            turns.terminations.copy(),
            turns.truncations.copy(),
            {name: {} for name in self.possible_agents},
        )

    def state(self) -> np.ndarray:
        return self._turns.state()

    def render(self) -> Any:
        return self._turns.render()

    def _observations(self) -> dict[str, Any]:
        return {agent: self._turns.observe(agent) for agent in self.possible_agents}
