"""The guessing game as a PettingZoo AEC environment."""

from typing import Any

import numpy as np

from lewis_env.checks import checked_rows, known_keys, refusal, symbol
from lewis_env.envs.aec import SignalingEnv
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

SPEAKING, HEARING, WAITING = range(3)


@fixed(*GUESSING_KEYS)
class GuessingEnv(SignalingEnv):
    """Each game draws who speaks and who hears, so every agent has both roles.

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
        self._script, objects = script, script.objects
        blank = (WAITING, objects, script.words, *[objects] * (1 + script.context))
        encoding = Encoding(tuple(last + 1 for last in blank), one_hot)
        self._encodings = dict.fromkeys(script.agents, encoding)
        self._actions = dict.fromkeys(script.agents, (script.words, script.context))
        self._structured = False  # `step` hands on one part of the action
        self._blank, self._nothing = np.array(blank), dict.fromkeys(script.agents, blank)
        self._on_turn = [np.array([role, *blank[1:]]) for role in (SPEAKING, HEARING)]
        self._shown: dict[str, int] = {}
        self._role = SPEAKING  # of the agent whose turn it is

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self._shown, self._role = {}, SPEAKING
        super().reset(seed, options)

    def observe(self, agent: str) -> Any:
        if not self._started:
            raise OrderError(NOT_RESET)
        encoding = self._encodings[self._known(agent)]
        if self._playing and agent == self.agent_selection:
            row, role = self._on_turn[self._role], self._role
            row[4:] = self._referee.observation[:-1]
            row[1 + role] = self._referee.observation[-1]
        else:
            row = self._blank
        row[3] = self._shown.get(agent, self._script.objects)
        return encoding.one(row)  # a copy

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
            return super().step(action)
        agent, role = self.agent_selection, self._role
        if action.__class__ is not int or not 0 <= action < self._referee.actions:
            action = self._own_part(action)
        self.infos[agent] = {}
        self._shown.pop(agent, None)
        super().step(action)
        self._role = 1 - role
        if self._paid:
            self._give_feedback(self._paid)

    def render(self) -> Any:
        """The game in which the last step moved, though the next one may be dealt."""
        if (mode := checked_render_mode(self.render_mode)) is None:
            return super().render()
        progress = self._progress(self._started and (bool(self._paid) or not self._playing))
        if mode == "rgb_array":
            return draw_strips(_strips(self._script, progress))
        return _line(progress) if mode == "ansi" else print(_line(progress))

    def _own_part(self, action: Any) -> int:
        name, sizes = f"{self.agent_selection}'s action", (self._script.words, self._script.context)
        if hasattr(action, "__len__") and getattr(action, "shape", None) != ():
            action = checked_rows(name, action, sizes)[self._role]
        name += ", a place in the context," if self._role == HEARING else ", a word,"
        return symbol(name, action, sizes[self._role])

    def _give_feedback(self, paid: dict[str, float]) -> None:
        script, values = self._script, self._referee.last_values
        (speaker, payoff), (hearer, _) = paid.items()
        context, word, topic = np.array(values[CONTEXT]), values[WORD], values[TOPIC]
        info = {"context": context, "word": word, "topic": topic, "payoff": payoff}
        if not script.shows_payoff:
            info["payoff"] = None
            for agent in paid:
                self.rewards[agent] = self._cumulative_rewards[agent] = 0.0
        self.infos[speaker], self.infos[hearer] = info, info | {"context": context.copy()}
        if script.shows_topic:
            self._shown[hearer] = topic
        else:
            self.infos[hearer]["topic"] = None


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
