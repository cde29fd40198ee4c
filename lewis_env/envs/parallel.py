"""The PettingZoo parallel environment: a step for each move of a game."""

from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from lewis_env.checks import InputError
from lewis_env.envs.aec import SignalingEnv
from lewis_env.envs.options import GameOption, checked_game, fixed
from lewis_env.envs.order import NO_EPISODE, OrderError
from lewis_env.envs.records import Record, Value
from lewis_env.envs.referee import Referee
from lewis_env.games.script import Scripted


@fixed("game", "rounds", "one_hot", "nothing", "referee")
class ParallelSignalingEnv(ParallelEnv[str, Any, Any]):
    """The sender's action counts in the first step of a game, the receiver's in the second.

    A game of more moves has a step for each. Actions off turn are ignored, and all are paid in the
    last step, so a sender that learns here needs a discount factor above 0. The arguments are
    those of `SignalingEnv`.
    """

    metadata = {**SignalingEnv.metadata, "is_parallelizable": True}  # noqa: RUF012
    game: Scripted
    rounds: int
    one_hot: bool
    nothing: int | dict[str, Value]
    referee: Referee

    def __init__(
        self,
        game: GameOption = None,
        *,
        rounds: int | None = None,
        one_hot: bool = False,
        render_mode: str | None = None,
        **keywords: Any,
    ) -> None:
        self._game = checked_game(game, keywords)
        if self._game.script.members != 1:
            raise InputError(
                "game draws who plays, as a population or a guessing game does, so it has no "
                "parallel form. lewis_env.env takes it"
            )
        self._turns = SignalingEnv(
            self._game, rounds=rounds, one_hot=one_hot, render_mode=render_mode
        )
        self._rounds, self._one_hot = self._turns.rounds, self._turns.one_hot
        self._referee, self._nothing = self._turns.referee, self._turns.nothing
        self.possible_agents = self._turns.possible_agents
        self.observation_spaces = self._turns.observation_spaces
        self.action_spaces = self._turns.action_spaces
        self.agents: list[str] = []

    @property
    def state_space(self) -> spaces.Box:
        """The space of `state()`."""
        return self._turns.state_space

    @property
    def render_mode(self) -> str | None:
        return self._turns.render_mode

    @render_mode.setter
    def render_mode(self, mode: str | None) -> None:
        self._turns.render_mode = mode

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        """What `agent` observes, on its turn and off it."""
        return self._turns.observation_space(agent)

    def action_space(self, agent: str) -> spaces.Space[Any]:
        """What `agent` chooses from."""
        return self._turns.action_space(agent)

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
        """Begin an episode. With a `seed`, the games that follow are the same each time."""
        self._turns.reset(seed, options)
        self.agents = self.possible_agents[:]
        return self._observations_and_infos()

    def step(self, actions: dict[str, Any]) -> tuple[Any, Any, Any, Any, Any]:
        """Play one move. `actions` must hold one for the agent whose turn it is."""
        if not self.agents:
            raise OrderError(NO_EPISODE)
        turns = self._turns
        agent = turns.agent_selection
        if agent not in actions:
            raise InputError(f"actions must hold one for {agent}, whose turn it is")
        turns.step(actions[agent])
        if turns.terminations[agent] or turns.truncations[agent]:
            self.agents = []
        observations, infos = self._observations_and_infos()
        terminations, truncations = turns.terminations.copy(), turns.truncations.copy()
        return observations, turns.rewards.copy(), terminations, truncations, infos

    def last_game(self) -> Record | None:
        """The last finished game as it truly went: for analysis, not for the agents."""
        return self._turns.last_game()

    def state(self) -> np.ndarray:
        """One-hot: the true type, then what each player has observed in this game."""
        return self._turns.state()

    def render(self) -> Any:
        """The game in which the last step moved."""
        return self._turns.render()

    def _observations_and_infos(self) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
        observations = {}
        infos: dict[str, dict[str, Any]] = {}
        for agent in self.possible_agents:
            observations[agent], infos[agent] = self._turns.observe(agent), {}
        return observations, infos
