"""What the PettingZoo ids make: a form, with keywords that give a game of that kind."""

from collections.abc import Callable
from functools import partial
from typing import Any

from lewis_env.envs.aec import SignalingEnv
from lewis_env.envs.options import GameOption
from lewis_env.envs.parallel import ParallelSignalingEnv
from lewis_env.games.pair import Game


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


chain_aec = partial(_preset, SignalingEnv, {"relays": 1})
team_aec = partial(_preset, SignalingEnv, {"receivers": 1})
population_aec = partial(_preset, SignalingEnv, {"graph": "ring"})
dialogue_aec = partial(_preset, SignalingEnv, {"facts": 2})
dialogue_parallel = partial(_preset, ParallelSignalingEnv, {"facts": 2})
feedback_aec = partial(_feedback, SignalingEnv)
feedback_parallel = partial(_feedback, ParallelSignalingEnv)
message_aec = partial(_preset, SignalingEnv, {"attributes": (10, 10)})
message_parallel = partial(_preset, ParallelSignalingEnv, {"attributes": (10, 10)})
