"""The PettingZoo AEC environment, for two players or any wiring."""

from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from lewis_env.checks import refusal, symbol
from lewis_env.envs import rendering
from lewis_env.envs.encoding import (
    RENDER_MODES,
    Encoding,
    OrderError,
    checked_render_mode,
    checked_rounds,
    own_stream,
)
from lewis_env.envs.referee import PairReferee, Record, Referee, WiringReferee
from lewis_env.games.building import AnyGame, as_wiring, make_game
from lewis_env.games.pair import Game

NOT_RESET = "call reset() first"


class SignalingEnv(AECEnv[str, Any, Any]):
    """Players act in turn, and all who played are paid when the last one has acted.

    | | |
    |---|---|
    | agents | `sender_0`, `receiver_0`; more in a wiring or population |
    | observation | the type seen or the signal heard; off turn, the last symbol of the space |
    | action | a signal or a response |
    | reward | the payoff, once a game |
    | episode | one game, terminated; or `rounds` games, truncated |

    Args:
        game: A `Game`, `Wiring` or `Population`; or give its keywords instead.
        rounds: The games in an episode.
        one_hot: Give `Box` observations.
        render_mode: `ansi`, `rgb_array` or `human`.
    """

    metadata = {  # noqa: RUF012
        "name": "lewis_signaling_v0",
        "render_modes": RENDER_MODES,
        "render_fps": 2,
        # Converted to simultaneous moves, the receiver would never see the signal.
        "is_parallelizable": False,
    }

    def __init__(
        self,
        game: AnyGame | None = None,
        *,
        rounds: int = 1,
        one_hot: bool = False,
        render_mode: str | None = None,
        **keywords: Any,
    ) -> None:
        self.game = make_game(game, **keywords)
        self.rounds = checked_rounds(rounds)
        self.render_mode = checked_render_mode(render_mode)
        self._wiring = wiring = as_wiring(self.game)
        self._referee: Referee = (
            PairReferee(self.game) if isinstance(self.game, Game) else WiringReferee(wiring)
        )
        self.nothing = max(seat.observations for seat in wiring.seats)
        self._encoding = Encoding(self.nothing + 1, one_hot)
        self._actions = {
            wiring.agent_name(index, member): seat.actions
            for index, seat in enumerate(wiring.seats)
            for member in range(wiring.members)
        }
        self.possible_agents = list(self._actions)
        self.observation_spaces: dict[str, spaces.Space[Any]] = {}
        self.action_spaces: dict[str, spaces.Space[Any]] = {}
        if wiring.members == 1:  # a population's spaces are made when asked for
            for agent in self.possible_agents:
                self.observation_space(agent), self.action_space(agent)
        size = wiring.game.types + sum(seat.observations for seat in wiring.seats)
        self.state_space = spaces.Box(0, 1, (size,), np.float32)
        self.agents: list[str] = []
        self._started = self._playing = False

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        if agent not in self.observation_spaces:
            self.observation_spaces[self._known(agent)] = self._encoding.space()
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        if agent not in self.action_spaces:
            self.action_spaces[agent] = spaces.Discrete(self._actions[self._known(agent)])
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        referee = self._referee
        if seed is not None:
            referee.use(own_stream(seed))
        referee.deal()
        self.agents = agents = referee.cast() if self.rounds == 1 else self.possible_agents[:]
        self.rewards = rewards = dict.fromkeys(agents, 0.0)
        self._cumulative_rewards = rewards.copy()
        self.terminations = dict.fromkeys(agents, False)
        self.truncations = self.terminations.copy()
        self.infos: dict[str, dict[str, Any]] = {agent: {} for agent in agents}
        self.agent_selection = referee.turn
        self._games_left = self.rounds
        self._paid: dict[str, float] | None = None
        self._started = self._playing = True
        if self.render_mode == "human":
            self.render()

    def observe(self, agent: str) -> Any:
        if self._playing and agent == self.agent_selection:
            return self._encoding.one(self._referee.observation)
        if not self._started:
            raise OrderError(NOT_RESET)
        self._known(agent)
        return self._encoding.one(self.nothing)

    def last(self, observe: bool = True) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self.agents:
            raise self._order_error()
        agent = self.agent_selection
        shown = self._referee.observation if self._playing else self.nothing
        return (
            self._encoding.one(shown) if observe else None,
            self._cumulative_rewards[agent],
            self.terminations[agent],
            self.truncations[agent],
            self.infos[agent],
        )

    def agent_iter(self, max_iter: int = 2**63) -> Any:
        if not self._started:
            raise OrderError(NOT_RESET)
        return self._turns(max_iter)

    def step(self, action: Any) -> None:
        if not self._playing:
            return self._retire(action)
        referee, agent = self._referee, self.agent_selection
        if action.__class__ is not int or not 0 <= action < referee.actions:
            action = symbol(f"{agent}'s action", action, referee.actions)
        owed = self._cumulative_rewards
        owed[agent] = 0.0
        if self._paid:
            for name in self._paid:
                self.rewards[name] = 0.0
        self._paid = paid = referee.move(action)
        if self.render_mode == "human":
            self.render()
        if paid:
            self.rewards.update(paid)
            for name in paid:
                owed[name] += paid[name]
            self._games_left -= 1
            if not self._games_left:
                return self._end()
            referee.deal()
        self.agent_selection = referee.turn

    def last_game(self) -> Record | None:
        """The last finished game as it truly went: for analysis, not for the agents."""
        return self._referee.record(finished=True)

    def state(self) -> np.ndarray:
        """One-hot: the true type, then what each player has observed in this game."""
        record = self._record()
        state = np.zeros(self.state_space.shape, np.float32)
        state[record.type] = 1
        start = self._wiring.game.types
        for seat, step in zip(self._wiring.seats, record.steps, strict=False):
            state[start + step.observation] = 1
            start += seat.observations
        return state

    def render(self) -> Any:
        return rendering.render(self.render_mode, self._wiring, self._record())

    def close(self) -> None:
        """Nothing is held open."""

    def _turns(self, limit: int) -> Any:
        while self.agents and limit > 0:
            limit -= 1
            yield self.agent_selection

    def _end(self) -> None:
        ended = self.terminations if self.rounds == 1 else self.truncations
        for agent in ended:
            ended[agent] = True
        self._playing = False
        self.agent_selection = self.agents[0]

    def _retire(self, action: Any) -> None:
        """PettingZoo's dead step, without its scan of all agents."""
        if not self.agents:
            raise self._order_error()
        agent, rewards = self.agent_selection, self.rewards
        if action is not None:
            raise refusal(f"{agent}'s action", "None now that its episode is over", action)
        if self._paid:
            for name in self._paid:
                rewards[name] = 0.0
            self._paid = None
        del self.agents[0], rewards[agent], self._cumulative_rewards[agent]
        del self.terminations[agent], self.truncations[agent], self.infos[agent]
        if self.agents:
            self.agent_selection = self.agents[0]

    def _record(self) -> Record:
        record = self._referee.record() if self._started else None
        if record is None:
            raise OrderError(NOT_RESET)
        return record

    def _known(self, agent: str) -> str:
        if agent not in self._actions:
            raise refusal("agent", "one of possible_agents", agent)
        return agent

    def _order_error(self) -> OrderError:
        return OrderError("the episode is over: call reset()" if self._started else NOT_RESET)


def _preset(game: AnyGame | None, keywords: dict[str, Any], **default: Any) -> SignalingEnv:
    wired = not isinstance(game, Game | None)
    return SignalingEnv(game, **(keywords if wired else default | keywords))


def chain_env(game: AnyGame | None = None, **keywords: Any) -> SignalingEnv:
    return _preset(game, keywords, relays=1)


def team_env(game: AnyGame | None = None, **keywords: Any) -> SignalingEnv:
    return _preset(game, keywords, receivers=1)


def population_env(game: AnyGame | None = None, **keywords: Any) -> SignalingEnv:
    return _preset(game, keywords, graph="ring")
