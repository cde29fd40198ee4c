"""The options that environments share: checked once, and then fixed."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, TypeVar

from lewis_env.checks import InputError, one_of, refusal, whole_number
from lewis_env.games.building import kind_of, make_game
from lewis_env.games.message import MESSAGE_KEYS
from lewis_env.games.pair import GAME_KEYS
from lewis_env.games.script import Script, Scripted

RENDER_MODES = ["ansi", "rgb_array", "human"]
MAX_ROUNDS = 2**62
LOOP_ROUNDS = 100

GameOption = Scripted | Mapping[str, Any] | None
Class = TypeVar("Class", bound=type)


def checked_game(game: Any, keywords: dict[str, Any]) -> Scripted:
    if isinstance(game, Mapping):  # as an env's `spec` holds it
        game = make_game(**game)
    if isinstance(game, Scripted) and not keywords:
        return game
    return make_game(game, **keywords)


def game_class(game: Any, keywords: Mapping[str, Any]) -> type:
    """Of the game that `checked_game` would give, or of the one that it would wire."""
    if game is None or isinstance(game, Mapping):
        return kind_of(game or keywords)
    return type(game)


def checked_pair(game: GameOption, keywords: dict[str, Any]) -> Scripted:
    built = checked_game(game, keywords)
    if len(built.script.moves) != 2 or built.script.members != 1:
        raise refusal("game", "a two-player game here; lewis_env.env takes the others", built)
    return built


def checked_rounds(rounds: int) -> int:
    return whole_number("rounds", rounds, 1, MAX_ROUNDS)


def episode_rounds(rounds: int | None, script: Script) -> int:
    """By default one game; but in episodes of one game a feedback loop would have no effect."""
    if rounds is None:
        return 1 if script.next_type is None else LOOP_ROUNDS
    return checked_rounds(rounds)


def checked_render_mode(mode: str | None, modes: Sequence[str] = RENDER_MODES) -> str | None:
    return None if mode is None else one_of("render_mode", mode, modes)


def fixed(*names: str) -> Callable[[Class], Class]:
    """Read each name from `_name`, and refuse to assign it or a keyword of the game.

    Spaces, partners and games drawn ahead all follow from these, and would not follow a change.
    """

    def decorate(cls: Class) -> Class:
        for name in {*names, *GAME_KEYS, *MESSAGE_KEYS} - {"name"}:
            setattr(cls, name, property(attrgetter(f"_{name}"), partial(_refuse_change, name)))
        return cls

    return decorate


def _refuse_change(name: str, env: object, value: object) -> None:
    raise InputError(f"{name} is fixed when an environment is made: make a new one to change it")
