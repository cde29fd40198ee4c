"""What the PettingZoo ids make: a form, with keywords that give a game of that kind."""

from collections.abc import Callable
from functools import partial
from typing import Any

from lewis_env.envs.aec import SignalingEnv
from lewis_env.envs.guessing import GuessingEnv
from lewis_env.envs.options import GameOption, checked_game
from lewis_env.envs.parallel import ParallelSignalingEnv
from lewis_env.games.guessing import GuessingScript
from lewis_env.games.pair import Game


def env(
    game: GameOption = None,
    *,
    rounds: int | None = None,
    one_hot: bool = False,
    render_mode: str | None = None,
    **keywords: Any,
) -> SignalingEnv:
    """The PettingZoo AEC environment of any game: a `SignalingEnv`, or a `GuessingEnv`.

    Args:
        game: A `Game`, `MessageGame` or anything else with a script; or give keywords.
        rounds: The games in an episode: 1 by default, and 100 in a feedback loop.
        one_hot: Give `Box` observations.
        render_mode: `ansi`, `rgb_array` or `human`.
    """
    built = checked_game(game, keywords)
    form = GuessingEnv if isinstance(built.script, GuessingScript) else SignalingEnv
    return form(built, rounds=rounds, one_hot=one_hot, render_mode=render_mode)


def _preset(
    form: Callable[..., Any], default: dict[str, Any], /, game: GameOption = None, **keywords: Any
) -> Any:
    complete = not isinstance(game, Game | None)
    return form(game, **(keywords if complete else default | keywords))


def _feedback(form: Callable[..., Any], /, game: GameOption = None, **keywords: Any) -> Any:
    loop = {"transitions": "retry"}
    if isinstance(game, Game) and game.transitions is None:
        game = game.replace(**loop)
    return form(game, **(loop | keywords if game is None else keywords))


chain_aec = partial(_preset, env, {"relays": 1})
team_aec = partial(_preset, env, {"receivers": 1})
population_aec = partial(_preset, env, {"graph": "ring"})
dialogue_aec = partial(_preset, env, {"facts": 2})
dialogue_parallel = partial(_preset, ParallelSignalingEnv, {"facts": 2})
feedback_aec = partial(_feedback, env)
feedback_parallel = partial(_feedback, ParallelSignalingEnv)
message_aec = partial(_preset, env, {"attributes": (10, 10)})
message_parallel = partial(_preset, ParallelSignalingEnv, {"attributes": (10, 10)})
