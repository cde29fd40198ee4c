"""Short labels for games, which tell different games apart."""

import base64
import hashlib
import json
import marshal
import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from lewis_env.checks import InputError
from lewis_env.games.building import make_game
from lewis_env.games.pair import GAME_KEYS
from lewis_env.games.script import Scripted

Keywords = dict[str, Any]
MAX_VALUE_LENGTH = 32
MAX_SMALLEST_WEIGHT = 1000  # in a prior that is shown as whole numbers
LONG_LABEL = 40
ROUNDING = 1e-12


def describe_game(game: Scripted) -> str:
    return label_of(game.keywords())


def describe_keywords(keywords: Keywords) -> str:
    return " and ".join(_parts(keywords))


def label_games(descriptions: Iterable[dict[str, Any]]) -> None:
    """Set each setting's `game`, so that no two different games among them share a label."""
    namesakes: dict[str, dict[str, Keywords]] = defaultdict(dict)
    settings = defaultdict(list)
    for about in descriptions:
        settings[game_key(about["game_keywords"])].append(about)
    for key, (about, *_) in settings.items():
        namesakes[label_of(about["game_keywords"])][key] = about["game_keywords"]
    for label, games in namesakes.items():
        parts = {key: _parts(keywords) for key, keywords in games.items() if len(games) > 1}
        shared = set.intersection(*map(set, parts.values())) if parts else set()
        own = {key: ", ".join(p for p in each if p not in shared) for key, each in parts.items()}
        if len(set(own.values())) < len(own):  # they differ by rounding only
            own = {key: digest(keywords) for key, keywords in games.items()}
        for key in games:
            for about in settings[key]:
                about["game"] = f"{label} ({own[key]})" if own.get(key) else label


def game_key(keywords: Keywords) -> str:
    """The same text for the same game, and another for any other."""
    table = keywords.get("transitions")
    if not isinstance(table, list):
        return repr(keywords)
    return repr(keywords | {"transitions": describe_value("transitions", table)})


def factored(labels: Collection[str]) -> tuple[str, dict[str, str]]:
    """The keywords that all of several long labels have, and what is left of each."""
    parts = {label: label.split(", ") for label in labels}
    plain = all(re.match(r"\w+=", part) for each in parts.values() for part in each)
    shared = []
    if len(labels) > 1 and plain and max(map(len, labels)) > LONG_LABEL:
        first, *others = parts.values()
        shared = [part for part in first if all(part in each for each in others)]
    rest = {label: [part for part in parts[label] if part not in shared] for label in labels}
    return ", ".join(shared), {label: ", ".join(rest[label]) or "just that" for label in labels}


def one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", text)


def label_of(keywords: Keywords) -> str:
    return keywords.get("name") or ", ".join(_parts(keywords))


def _parts(keywords: Keywords) -> list[str]:
    """`key=value` for each keyword. A value that is not shown whole ends with its digest."""
    shown = {key: value for key, value in keywords.items() if key != "name"}
    if "players" in shown and (recipe := _recipe(keywords)):
        del shown["players"]
        shown |= recipe
    for key in ("graph_seed", "directed"):
        if not shown.get(key):  # the default
            shown.pop(key, None)
    return [f"{key}={describe_value(key, value)}" for key, value in shown.items()]


def describe_value(key: str, value: Any) -> str:
    if key == "graph" and isinstance(value, list):
        return f"({len(value):,} {'edge' if len(value) == 1 else 'edges'}){digest(value)}"
    if key == "held_out" and isinstance(value, list) and len(_text(value)) > MAX_VALUE_LENGTH:
        return f"({len(value):,} meanings){digest(value)}"
    if key == "transitions" and isinstance(value, list):  # as JSON a large one takes seconds
        return f"(table){_hashed(marshal.dumps(value, 2))}"
    if key == "prior":
        weights = _whole_weights(value) or value
        text, exact = ":".join(map(_text, weights[:MAX_VALUE_LENGTH])), _shown_exactly(weights)
    elif isinstance(value, dict):
        text, exact = f"({' '.join(value)})", False
    else:
        text, exact = _text(value), _shown_exactly(value)
    if len(text) > MAX_VALUE_LENGTH:
        text, exact = re.sub(r"[^ :]*$", "", text[: MAX_VALUE_LENGTH // 2]) + "…", False
    return text if exact else text + digest(value)


def _text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{' '.join(map(_text, value[:MAX_VALUE_LENGTH]))}]"
    return f"{value:g}" if isinstance(value, float) else str(value)


def _shown_exactly(value: Any) -> bool:
    if isinstance(value, list):
        return len(value) <= MAX_VALUE_LENGTH and all(map(_shown_exactly, value))
    if isinstance(value, float):
        return math.isclose(float(_text(value)), value, rel_tol=ROUNDING)
    return " " not in str(value)


def _whole_weights(shares: list[float]) -> list[int] | None:
    """The smallest whole numbers in the ratio of the shares, as a prior is usually typed."""
    smallest = min(share for share in shares if share > 0)
    if smallest < 1e-7:  # any large number is whole but for rounding
        return None
    scales, array = np.arange(1, MAX_SMALLEST_WEIGHT + 1), np.array(shares)
    distinct = np.unique(array)
    for start in range(0, len(distinct), 256):  # a prior may have millions
        weights = np.outer(scales, distinct[start : start + 256]) / smallest
        scales = scales[(abs(weights - weights.round()) <= ROUNDING * weights).all(axis=1)]
    return (scales[0] * array / smallest).round().astype(int).tolist() if len(scales) else None


def _recipe(keywords: Keywords) -> Keywords | None:
    """The keywords of the chain or the team that has these players, if one has."""
    players = keywords["players"]
    senders, relays, receivers = (
        [player for player in players.values() if player["role"] == role]
        for role in ("sender", "relay", "receiver")
    )
    recipe: Keywords = {"senders": len(senders)}
    if all("feature" in player for player in senders):
        recipe = {"features": [max(player["feature"]) + 1 for player in senders]}
    if len(receivers) > 1:
        recipe["receivers"] = len(receivers)
    if relays:
        recipe = {"relays": len(relays)}
    basic = {key: value for key, value in keywords.items() if key in GAME_KEYS}
    with suppress(InputError):
        if list(make_game(**basic, **recipe).keywords()["players"].items()) == [*players.items()]:
            return recipe
    return None


def digest(value: Any) -> str:
    return _hashed(json.dumps(value, default=str).encode())


def _hashed(content: bytes) -> str:
    return "#" + base64.b32encode(hashlib.sha256(content).digest()[:5]).decode().lower()
