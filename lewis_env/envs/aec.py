"""The PettingZoo AEC environment, for any game."""

from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from lewis_env.checks import InputError, refusal
from lewis_env.envs import rendering
from lewis_env.envs.actions import Size, action_check, action_size, space_of
from lewis_env.envs.observations import Encoding
from lewis_env.envs.options import (
    RENDER_MODES,
    GameOption,
    checked_game,
    checked_render_mode,
    episode_rounds,
    fixed,
    game_class,
)
from lewis_env.envs.order import NOT_RESET, OrderError
from lewis_env.envs.records import Progress, Record, Value, record_of, state_of, state_size
from lewis_env.envs.referee import Referee
from lewis_env.envs.seeding import own_stream
from lewis_env.games.script import Scripted


@fixed("game", "rounds", "one_hot", "nothing", "referee")
class SignalingEnv(AECEnv[str, Any, Any]):
    """Players act in turn, and all who played are paid when the last one has acted.

    | | |
    |---|---|
    | agents | `sender_0`, `receiver_0`; more in a wiring or population |
    | observation | the type seen or the signal heard; off turn, the last symbol of the space |
    | action | a signal or a response |
    | reward | the payoff, once a game |
    | episode | one game, terminated; or `rounds` games, truncated |

    In a `MessageGame` observations and actions are rows, and off turn each part has its last
    symbol. In a feedback loop an episode begins from the prior, and when it is truncated the
    player who would move next observes the next game. For a `GuessingGame` this makes its subclass
    `GuessingEnv`.

    Args:
        game: A `Game`, `MessageGame` or anything else with a script; or give keywords.
        rounds: The games in an episode: 1 by default, and 100 in a feedback loop.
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
    game: Scripted
    rounds: int
    one_hot: bool
    nothing: int | dict[str, Value]
    referee: Referee
    own_forms: ClassVar[dict[type, type["SignalingEnv"]]] = {}  # subclasses, by the game's class

    def __new__(cls, game: Any = None, *_: Any, **keywords: Any) -> Self:
        if cls is SignalingEnv:
            cls = cls.own_forms.get(game_class(game, keywords), cls)
        return super().__new__(cls)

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
        script = self._game.script
        if not isinstance(self, form := self.own_forms.get(type(self._game), SignalingEnv)):
            raise InputError(
                f"{type(self).__name__} cannot play a {type(self._game).__name__}: derive it from "
                f"{form.__module__}.{form.__name__}"
            )
        self._rounds, self._one_hot = episode_rounds(rounds, script), one_hot
        self.render_mode = checked_render_mode(render_mode)
        self._referee = Referee(script)
        self._structured, self._loops = script.structured, script.next_type is not None
        symbols = max((m.observations for m in script.moves if not m.observation_parts), default=0)
        shared = Encoding(symbols + 1, one_hot)
        self._actions: dict[str, Size] = {}
        self._encodings: dict[str, Encoding] = {}
        self._off_turn: dict[str, Value] = {}
        for move, names in zip(script.moves, self._referee.agents, strict=True):
            parts = move.observation_parts
            own = Encoding(tuple(size + 1 for size in parts), one_hot) if parts else shared
            self._actions |= dict.fromkeys(names, action_size(move))
            self._encodings |= dict.fromkeys(names, own)
            self._off_turn |= dict.fromkeys(names, parts or symbols)
        self._nothing = self._off_turn.copy() if script.structured else symbols
        self.possible_agents = list(self._actions)
        self.observation_spaces: dict[str, spaces.Space[Any]] = {}
        self.action_spaces: dict[str, spaces.Space[Any]] = {}
        if script.members == 1:  # a population's spaces are made when asked for
            for agent in self.possible_agents:
                self.observation_space(agent), self.action_space(agent)
        self.agents: list[str] = []
        self._started = self._playing = False
        self._next_up: str | None = None  # who observes the game after a truncated episode

    @cached_property
    def state_space(self) -> spaces.Box:
        """The space of `state()`."""
        return spaces.Box(0, 1, (state_size(self._referee.script),), np.float32)

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        """What `agent` observes, on its turn and off it."""
        if agent not in self.observation_spaces:
            self.observation_spaces[agent] = self._encodings[self._known(agent)].space()
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        """What `agent` chooses from."""
        if agent not in self.action_spaces:
            self.action_spaces[agent] = space_of(self._actions[self._known(agent)])
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Begin an episode. With a `seed`, the games that follow are the same each time."""
        referee = self._referee
        if seed is not None:
            referee.use(own_stream(seed))
        if self._loops:
            referee.restart()
            self._next_up = None
        referee.deal()
        self.agents = (referee.players if self._rounds == 1 else self.possible_agents)[:]
        rewards, ended = {}, {}
        infos: dict[str, dict[str, Any]] = {}
        for agent in self.agents:
            rewards[agent], ended[agent], infos[agent] = 0.0, False, {}
        self.rewards, self._cumulative_rewards = rewards, rewards.copy()
        self.terminations, self.truncations, self.infos = ended, ended.copy(), infos
        self.agent_selection = referee.turn
        self._games_left = self._rounds
        self._paid: dict[str, float] | None = None
        self._started = self._playing = True
        if self.render_mode == "human":
            self.render()

    def observe(self, agent: str) -> Any:
        """What `agent` sees now."""
        if (self._playing and agent == self.agent_selection) or agent == self._next_up:
            return self._encodings[agent].one(self._referee.observation)
        if not self._started:
            raise OrderError(NOT_RESET)
        encoding = self._encodings.get(agent) or self._encodings[self._known(agent)]
        return encoding.one(self._off_turn[agent])

    def last(self, observe: bool = True) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """The selected agent's observation, reward, termination, truncation and info."""
        if not self.agents:
            raise self._order_error()
        agent = self.agent_selection
        on_turn = self._playing or agent == self._next_up
        shown = self._referee.observation if on_turn else self._off_turn[agent]
        return (
            self._encodings[agent].one(shown) if observe else None,
            self._cumulative_rewards[agent],
            self.terminations[agent],
            self.truncations[agent],
            self.infos[agent],
        )

    def agent_iter(self, max_iter: int = 2**63) -> Any:
        """The agent whose turn it is, until the episode is over or for `max_iter` steps."""
        if not self._started:
            raise OrderError(NOT_RESET)
        return self._turns(max_iter)

    def step(self, action: Any) -> None:
        """Play for the selected agent. Once its episode is over, `action` must be None."""
        if not self._playing:
            return self._retire(action)
        referee, agent = self._referee, self.agent_selection
        if self._structured or action.__class__ is not int or not 0 <= action < referee.actions:
            size = self._actions[agent]
            action = action_check(size)(f"{agent}'s action", action, size)
        rewards, owed = self.rewards, self._cumulative_rewards
        owed[agent] = 0.0
        if self._paid:
            for name in self._paid:
                rewards[name] = 0.0
        self._paid = paid = referee.move(action)
        if self.render_mode == "human":
            self.render()
        if paid:
            for name in paid:
                rewards[name] = payoff = paid[name]
                owed[name] += payoff
            self._games_left -= 1
            if not self._games_left:
                return self._end()
            referee.deal()
        self.agent_selection = referee.turn

    def last_game(self) -> Record | None:
        """The last finished game as it truly went: for analysis, not for the agents."""
        progress = self._referee.progress(finished=True)
        return record_of(self._referee.script, progress) if progress.values else None

    def state(self) -> np.ndarray:
        """One-hot: the true type, then what each player has observed in this game."""
        script = self._referee.script
        return state_of(script, record_of(script, self._progress()))

    def render(self) -> Any:
        """The game in which the last step moved, though the next one may be dealt."""
        progress = self._progress(self._started and (bool(self._paid) or not self._playing))
        return rendering.render(self.render_mode, self._referee.script, progress)

    def close(self) -> None:
        """Nothing is held open."""

    def _turns(self, limit: int) -> Any:
        while self.agents and limit > 0:
            limit -= 1
            yield self.agent_selection

    def _end(self) -> None:
        ended = self.terminations if self._rounds == 1 else self.truncations
        for agent in ended:
            ended[agent] = True
        self._playing = False
        self.agent_selection = self.agents[0]
        if self._loops and self._rounds > 1:  # a trainer bootstraps from what would come next
            self._referee.deal()
            self._next_up = self._referee.turn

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

    def _progress(self, finished: bool = False) -> Progress:
        if not self._started:
            raise OrderError(NOT_RESET)
        return self._referee.progress(finished)

    def _known(self, agent: str) -> str:
        if agent not in self._actions:
            raise refusal("agent", "one of possible_agents", agent)
        return agent

    def _order_error(self) -> OrderError:
        return OrderError("the episode is over: call reset()" if self._started else NOT_RESET)
