"""Any game from flat keywords: the form that env ids, the command and sweep files share."""

from typing import Any

from lewis_env.checks import InputError, known_keys, refusal
from lewis_env.games.dialogue import DIALOGUE_KEYS, Dialogue
from lewis_env.games.pair import GAME_KEYS, Game
from lewis_env.games.population import Population
from lewis_env.games.wiring import Wiring, chain, team

AnyGame = Game | Wiring | Dialogue

_BUILDERS: dict[tuple[str, ...], Any] = {
    ("graph", "nodes", "graph_seed", "directed"): Population,
    ("relays",): chain,
    ("senders", "receivers", "features"): team,
    ("players",): Wiring,
}
KEYS = (*GAME_KEYS, *(key for keys in _BUILDERS for key in keys), "facts")


def make_game(game: AnyGame | None = None, **keywords: Any) -> AnyGame:
    """A `Game` from its keywords, wired by those of `Population`, `chain`, `team` or `Wiring`."""
    keywords = known_keys("game keyword", keywords.items(), KEYS)
    if game is None and "facts" in keywords:
        if others := [key for key in keywords if key not in DIALOGUE_KEYS]:
            raise InputError(f"facts makes a dialogue, which has no {' or '.join(others)}")
        return Dialogue(**keywords)
    basic = {key: keywords.pop(key) for key in GAME_KEYS if key in keywords}
    if game is None:
        game = Game(**basic)
    elif not isinstance(game, AnyGame):
        raise refusal("game", "a Game, Wiring or Population", game)
    elif basic.keys() == {"name"}:
        return make_game(**make_game(game, **keywords).keywords() | basic)
    elif basic or (keywords and not isinstance(game, Game)):
        raise InputError(f"game is given, so {', '.join(basic or keywords)} must be left out")
    if not keywords:
        return game
    for keys, builder in _BUILDERS.items():
        if keywords.keys() <= set(keys):
            return builder(game, **keywords)
    raise InputError(
        f"{' and '.join(keywords)} do not go together: a game is a population, a chain or a team. "
        "For any other wiring give players"
    )


def two_player_game(game: Game | None, keywords: dict[str, Any]) -> Game:
    built = make_game(game, **keywords)
    if not isinstance(built, Game):
        raise refusal("game", "a two-player Game here; lewis_env.env takes the others", built)
    return built
