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
        self._shown: dict[str, int] = {}

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self._shown = {}
        super().reset(seed, options)

    def observe(self, agent: str) -> Any:
        if not self._started:
            raise OrderError(NOT_RESET)
        row, encoding = self._blank.copy(), self._encodings[self._known(agent)]
        row[3] = self._shown.get(agent, row[3])
        if self._playing and agent == self.agent_selection:
            seen, role = self._referee.observation, self._role()
            row[0], row[1 + role], row[4:] = role, seen[-1], seen[:-1]
        return encoding.one(row)

    def last(self, observe: bool = True) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        others = super().last(observe=False)[1:]
        return self.observe(self.agent_selection) if observe else None, *others

    def step(self, action: Any) -> None:
        if not self._playing:
            return super().step(action)
        agent, role, script = self.agent_selection, self._role(), self._script
        name, sizes = f"{agent}'s action", (script.words, script.context)
        if hasattr(action, "__len__") and getattr(action, "shape", None) != ():
            action = checked_rows(name, action, sizes)[role]
        name += ", a place in the context," if role == HEARING else ", a word,"
        action = symbol(name, action, sizes[role])
        self.infos[agent] = {}
        self._shown.pop(agent, None)
        super().step(action)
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

    def _role(self) -> int:
        return self._referee.players.index(self.agent_selection)

    def _give_feedback(self, paid: dict[str, float]) -> None:
        script, values = self._script, self._referee.last_values
        for role, (agent, payoff) in enumerate(paid.items()):
            knows_topic = role == SPEAKING or script.shows_topic
            self.infos[agent] = {
                "context": np.array(values[CONTEXT]),
                "word": values[WORD],
                "topic": values[TOPIC] if knows_topic else None,
                "payoff": payoff if script.shows_payoff else None,
            }
            if role == HEARING and script.shows_topic:
                self._shown[agent] = values[TOPIC]
            if not script.shows_payoff:
                self.rewards[agent] = self._cumulative_rewards[agent] = 0.0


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
