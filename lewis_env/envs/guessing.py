"""The guessing game as a PettingZoo AEC environment."""

from typing import Any

import numpy as np

from lewis_env.checks import checked_rows, known_keys, refusal, symbol
from lewis_env.envs.aec import SignalingEnv
from lewis_env.envs.guessing_referee import (
    HEARING,
    ROLE_PART,
    SHOWN_PART,
    SPEAKING,
    GuessingReferee,
)
from lewis_env.envs.observations import Encoding
from lewis_env.envs.options import GameOption, checked_game, checked_render_mode, fixed
from lewis_env.envs.order import NOT_RESET, OrderError
from lewis_env.envs.pictures import Strip, draw_strips
from lewis_env.envs.records import Progress
from lewis_env.games.guessing import (
    CONTEXT,
    GUESS,
    GUESSING_KEYS,
    TOPIC,
    WORD,
    GuessingGame,
    GuessingScript,
)


@fixed(*GUESSING_KEYS)
class GuessingEnv(SignalingEnv):
    """Neighbours take turns to speak, from one episode to the next too, until a new seed is given.

    | | |
    |---|---|
    | agents | `agent_0`, `agent_1`; on a graph, one for each node |
    | observation | `[role, topic, word, shown, *context]`; role 0 speaks, 1 hears and 2 waits |
    | action | `[word, place in the context]`, of which its role's part counts; or that part alone |
    | reward | the payoff to both, and always 0 with `feedback="none"` |
    | info | after its game: `context`, `word`, `topic` and `payoff`, None where not shown |
    | episode | one game, terminated; or `rounds` games, truncated |

    A part that an agent does not see has its last symbol. `shown` is the topic that it was shown as
    the hearer of its last game. That and the info stay until it next acts.

    Args:
        game: A `GuessingGame`; or give its keywords. The rest is as in `lewis_env.env`.
    """

    metadata = SignalingEnv.metadata | {"name": "lewis_guessing_v0"}
    _referee: GuessingReferee

    def __init__(
        self,
        game: GameOption = None,
        *,
        rounds: int | None = None,
        one_hot: bool = False,
        render_mode: str | None = None,
        **keywords: Any,
    ) -> None:
        if game is None:
            game = GuessingGame(**known_keys("game keyword", keywords.items(), GUESSING_KEYS))
            keywords = {}
        built = checked_game(game, keywords)
        if not isinstance(script := built.script, GuessingScript):
            raise refusal("game", "a GuessingGame here; lewis_env.env takes the others", built)
        super().__init__(built, rounds=rounds, one_hot=one_hot, render_mode=render_mode)
        self._script, self._referee = script, GuessingReferee(script)
        blank = self._referee.blank
        encoding = Encoding(tuple(last + 1 for last in blank), one_hot)
        self._encodings = dict.fromkeys(script.agents, encoding)
        self._sizes = script.words, script.context
        self._actions = dict.fromkeys(script.agents, self._sizes)
        self._nothing = dict.fromkeys(script.agents, blank)
        self._shows_payoff, self._shows_topic = script.shows_payoff, script.shows_topic
        self._shown: dict[str, int] = {}

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self._shown = {}
        super().reset(seed, options)

    def observe(self, agent: str) -> Any:
        if self._playing and agent == self.agent_selection:
            row = self._referee.observation.copy()
        elif self._started:
            self._known(agent)
            row = np.array(self._referee.blank)
        else:
            raise OrderError(NOT_RESET)
        if agent in self._shown:
            row[SHOWN_PART] = self._shown[agent]
        return self._encodings[agent].one(row) if self._one_hot else row

    def last(self, observe: bool = True) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self.agents:
            raise self._order_error()
        agent = self.agent_selection
        return (
            self.observe(agent) if observe else None,
            self._cumulative_rewards[agent],
            self.terminations[agent],
            self.truncations[agent],
            self.infos[agent],
        )

    def step(self, action: Any) -> None:
        if not self._playing:
            return self._retire(action)
        referee, agent, rewards = self._referee, self.agent_selection, self.rewards
        if action.__class__ is not int or not 0 <= action < referee.actions:
            action = self._own_part(action)
        self._cumulative_rewards[agent], self.infos[agent] = 0.0, {}
        if agent in self._shown:
            del self._shown[agent]
        if self._paid:
            speaker, hearer = referee.last_players
            rewards[speaker] = rewards[hearer] = 0.0
        self._paid = paid = referee.move(action)
        if self.render_mode == "human":
            self.render()
        if paid:
            self._give_feedback(paid[agent])
            self._games_left -= 1
            if not self._games_left:
                return self._end()
            referee.deal()
        self.agent_selection = referee.turn

    def render(self) -> Any:
        """The game in which the last step moved, though the next one may be dealt."""
        if (mode := checked_render_mode(self.render_mode)) is None:
            return super().render()
        progress = self._progress(self._started and (bool(self._paid) or not self._playing))
        if mode == "rgb_array":
            return draw_strips(_strips(self._script, progress))
        return _line(progress) if mode == "ansi" else print(_line(progress))

    def _own_part(self, action: Any) -> int:
        role, sizes = self._referee.observation.item(ROLE_PART), self._sizes
        if action.__class__ is np.int64 and 0 <= (own := int(action)) < sizes[role]:
            return own
        if action.__class__ is np.ndarray and action.shape == (2,) and action.dtype.kind == "i":
            word, place = parts = action.tolist()
            if 0 <= word < sizes[SPEAKING] and 0 <= place < sizes[HEARING]:
                return parts[role]
        name = f"{self.agent_selection}'s action"
        if hasattr(action, "__len__") and getattr(action, "shape", None) != ():
            action = checked_rows(name, action, sizes)[role]
        name += ", a place in the context," if role == HEARING else ", a word,"
        return symbol(name, action, sizes[role])

    def _give_feedback(self, earned: float) -> None:
        referee, infos, owed = self._referee, self.infos, self._cumulative_rewards
        (speaker, hearer), (topic, context, word, _, _) = referee.last_players, referee.last_values
        payoff = shown = None
        if self._shows_payoff:  # both have just acted, and so were owed nothing
            self.rewards[speaker] = self.rewards[hearer] = payoff = earned
            owed[speaker] = owed[hearer] = earned
        if self._shows_topic:
            self._shown[hearer] = shown = topic
        infos[speaker] = {"context": context.copy(), "word": word, "topic": topic, "payoff": payoff}
        infos[hearer] = {"context": context.copy(), "word": word, "topic": shown, "payoff": payoff}


def _line(progress: Progress) -> str:
    values, (speaker, hearer) = progress
    parts = [f"context {' '.join(map(str, values[CONTEXT]))}", f"{speaker} means {values[TOPIC]}"]
    if len(values) > WORD:
        parts[-1] += f", says {values[WORD]}"
        guess = f", points at {values[GUESS]}" if len(values) > GUESS else ""
        parts.append(f"{hearer} hears {values[WORD]}{guess}")
    return " | ".join(parts)


def _strips(script: GuessingScript, progress: Progress) -> list[Strip]:
    values, (speaker, hearer) = progress
    topic, word, guess = (
        (values[variable],) if variable < len(values) else None for variable in (TOPIC, WORD, GUESS)
    )
    return [
        Strip("context", script.parts[CONTEXT], tuple(values[CONTEXT].tolist()), None),
        Strip(f"{speaker} means", (script.objects,), topic, None),
        Strip("and says", (script.words,), word, None),
        Strip(f"{hearer} points at", (script.objects,), guess, topic),
    ]
