"""Short names for games."""

import re
from typing import Any

from lewis_env.games.building import AnyGame


def describe_game(game: AnyGame) -> str:
    keywords = game.keywords()
    if "players" in keywords:
        keywords["players"] = "(" + " ".join(keywords["players"]) + ")"
    if isinstance(keywords.get("graph"), list):
        keywords["graph"] = f"({len(keywords['graph'])} edges)"
    return ", ".join(f"{key}={_short(value)}" for key, value in keywords.items())


def one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", text)


def _short(value: Any) -> str:
    if not isinstance(value, list):
        return f"{value:g}" if isinstance(value, float) else str(value)
    items = [f"{item:.3g}" if isinstance(item, float) else _short(item) for item in value[:8]]
    return f"[{' '.join(items)}{f' … {len(value)} in all' if len(value) > 8 else ''}]"
