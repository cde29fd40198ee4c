"""Any game from flat keywords: the form that env ids, the command and sweep files share."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from lewis_env.checks import InputError, known_keys, refusal, spelling
from lewis_env.games.dialogue import DIALOGUE_KEYS, Dialogue
from lewis_env.games.guessing import GUESSING_KEYS, GuessingGame
from lewis_env.games.message import MESSAGE_KEYS, MessageGame
from lewis_env.games.network import GRAPH_KEYS
from lewis_env.games.pair import GAME_KEYS, Game
from lewis_env.games.population import Population
from lewis_env.games.wiring import Wiring, chain, team

AnyGame = Game | Wiring | Dialogue | MessageGame | GuessingGame


class Kind(NamedTuple):
    """A game that is not built on a `Game`. Any keyword that only it has asks for it."""

    called: str
    keys: tuple[str, ...]
    build: type


_WIRINGS: dict[tuple[str, ...], Any] = {
    GRAPH_KEYS: Population,
    ("relays",): chain,
    ("senders", "receivers", "features"): team,
    ("players",): Wiring,
}
_KINDS = (
    Kind("a game of messages", MESSAGE_KEYS, MessageGame),
    Kind("a dialogue", DIALOGUE_KEYS, Dialogue),
    Kind("a guessing game", GUESSING_KEYS, GuessingGame),
)
_WIRED_KEYS = (*GAME_KEYS, *(key for keys in _WIRINGS for key in keys))
_WIRED_SPELLINGS = set(map(spelling, _WIRED_KEYS))
KEYS = tuple(dict.fromkeys([*_WIRED_KEYS, *(key for kind in _KINDS for key in kind.keys)]))


def make_game(game: AnyGame | None = None, **keywords: Any) -> AnyGame:
    """Any built-in game, from its keywords.

    Those of `Population`, `chain`, `team` or `Wiring` wire a `Game`, which may be given as `game`.
    """
    keywords = known_keys("game keyword", keywords.items(), KEYS)
    if game is None:
        return _from_keywords(keywords)
    if not isinstance(game, AnyGame):
        raise refusal("game", "one of lewis_env's games, such as a Game", game)
    if "name" in keywords:
        name = keywords.pop("name")
        return make_game(**make_game(game, **keywords).keywords() | {"name": name})
    wiring = set(_WIRED_KEYS).difference(GAME_KEYS) if isinstance(game, Game) else set()
    if idle := [key for key in keywords if key not in wiring]:
        raise InputError(f"game is given, so {', '.join(idle)} must be left out")
    return _wired(game, keywords)


def kind_of(keywords: Iterable[str]) -> type:
    """The class that these keywords ask for, found without building the game."""
    given = {spelling(str(key)) for key in keywords} - _WIRED_SPELLINGS
    return next((kind.build for kind in _KINDS if given & set(map(spelling, kind.keys))), Game)


def two_player_game(game: Game | None, keywords: dict[str, Any]) -> Game:
    built = make_game(game, **keywords)
    if not isinstance(built, Game):
        raise refusal("game", "a two-player Game here; lewis_env.env takes the others", built)
    return built


def _from_keywords(keywords: dict[str, Any]) -> AnyGame:
    for kind in _KINDS:
        if own := [key for key in keywords if key in kind.keys and key not in _WIRED_KEYS]:
            if foreign := [key for key in keywords if key not in kind.keys]:
                raise InputError(
                    f"{own[0]} makes {kind.called}, which takes no {' and no '.join(foreign)}. "
                    f"It takes {', '.join(kind.keys)}"
                )
            return kind.build(**keywords)
    basic = {key: keywords.pop(key) for key in GAME_KEYS if key in keywords}
    return _wired(Game(**basic), keywords)


def _wired(game: AnyGame, keywords: dict[str, Any]) -> AnyGame:
    if not keywords:
        return game
    for keys, builder in _WIRINGS.items():
        if keywords.keys() <= set(keys):
            return builder(game, **keywords)
    raise InputError(
        f"{' and '.join(keywords)} do not go together: a game is a population, a chain or a team. "
        "For any other wiring give players"
    )
