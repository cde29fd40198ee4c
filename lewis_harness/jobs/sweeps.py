"""Reads grids over games, learners and their parameters, from a TOML file or a mapping."""

import itertools
import math
import os
import reprlib
import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lewis_env.checks import InputError, at, known_keys, refusal, whole_number
from lewis_env.games.building import KEYS, make_game
from lewis_env.games.message import MESSAGE_KEYS, MessageGame
from lewis_env.games.pair import GAME_KEYS
from lewis_env.games.script import Scripted
from lewis_env.specs import canonical_spec, make_learner, rooted
from lewis_harness.jobs.labels import describe_game, game_key
from lewis_harness.jobs.learners import ROLES, Lineup, as_data, lineup, told_apart
from lewis_harness.jobs.options import MAX_RUNS, OPTION_KEYS
from lewis_harness.jobs.requests import Request, settings_for
from lewis_harness.jobs.setting import Setting

MAX_SETTINGS = 100_000
MAX_FILE_BYTES = 16 << 20
# How deeply one value of a game's key is nested; one level more is a list of values.
_DEPTHS = {
    "prior": 1,
    "costs": 1,
    "features": 1,
    "payoffs": 2,
    "sender_payoffs": 2,
    "receiver_payoffs": 2,
    "transitions": 3,
}
_ROWS_OR_ONE = ("graph", "held_out")  # edges or meanings, or else a name or a share
_OF_MESSAGES = set(MESSAGE_KEYS).difference(GAME_KEYS)
_LISTS = (list, tuple, range, np.ndarray)
Axes = dict[str, list[Any]]


class _GamePoint(NamedTuple):
    game: Scripted
    varied: dict[str, Any]
    fixed: dict[str, Any]
    family: str
    place: str


class _LearnerPoint(NamedTuple):
    lineup: Lineup
    varied: dict[str, Any]
    fixed: dict[str, Any]
    family: str
    place: str
    runs: int | None


def read_sweep(
    source: str | Path | Mapping[str, Any], manifest: Mapping[str, Any]
) -> list[Setting]:
    """`manifest` is that of the folder which the sweep goes on from."""
    if isinstance(source, Mapping):
        return _settings(source, Path(), manifest)
    if not isinstance(source, str | os.PathLike):
        raise refusal("source", "the path of a TOML file, or a mapping", source)
    path = Path(source).expanduser()
    with at(str(path)):
        if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"there is no such file, or it is over {MAX_FILE_BYTES >> 20} MiB")
        try:
            plan = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except UnicodeDecodeError as error:
            raise InputError(f"it is not UTF-8 text, as TOML must be ({error})") from None
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"it is not valid TOML: {error}") from None
        return _settings(plan, path.resolve().parent, manifest)


def _settings(plan: Mapping[str, Any], folder: Path, manifest: Mapping[str, Any]) -> list[Setting]:
    top = known_keys("key", plan.items(), ("game", "learner", "runs", *OPTION_KEYS))
    game_blocks, learner_blocks = (_blocks(key, top.pop(key, None)) for key in ("game", "learner"))
    runs = _runs(top.pop("runs", None))
    count = math.prod(sum(map(_size, blocks.values())) for blocks in (game_blocks, learner_blocks))
    if count > MAX_SETTINGS:
        raise InputError(f"the grid has {count:,} settings; the limit is {MAX_SETTINGS:,}")
    requests = [
        Request(
            point.game,
            learner.lineup,
            learner.runs or runs,
            point.varied | _apart(learner.varied, point),
            learner.family + point.family,
            f"{learner.place} on {point.place}",
            point.fixed | _apart(learner.fixed, point),
        )
        for point, learner in itertools.product(
            _games(game_blocks, folder), _learners(learner_blocks, folder)
        )
    ]
    return settings_for(requests, top, manifest)


def _apart(values: dict[str, Any], point: _GamePoint) -> dict[str, Any]:
    """A learner's parameter may have the name of one of the game's keys."""
    taken = point.varied | point.fixed
    return {f"learner_{key}" if key in taken else key: value for key, value in values.items()}


def _blocks(name: str, given: Any) -> dict[str, Axes]:
    """For each table, by its place: the values of each key."""
    tables = list(given) if isinstance(given, list | tuple) else [given]
    if name == "learner":
        tables = [each if isinstance(each, Mapping | None) else {"agent": each} for each in tables]
    if not tables or not all(isinstance(table, Mapping) for table in tables):
        raise InputError(f"a sweep needs one or more [[{name}]] tables")
    blocks = {}
    for number, table in enumerate(tables, start=1):
        place = f"[{name}]" if len(tables) == 1 else f"[[{name}]] number {number}"
        with at(place):
            blocks[place] = _game_axes(table) if name == "game" else _learner_axes(table)
    return blocks


def _game_axes(table: Mapping[str, Any]) -> Axes:
    keys = known_keys("key", table.items(), KEYS)
    return {
        key: _axis(key, given if _is_axis(key, keys) else [given]) for key, given in keys.items()
    }


def _is_axis(key: str, keys: dict[str, Any]) -> bool:
    """Whether it has a list of values, rather than one value that may be a list."""
    if not (shape := _shape(given := keys[key])):
        return False
    if key == "attributes":  # one attribute may be given as a number
        return any(map(_is_list, given))
    if key in _ROWS_OR_ONE:
        return len(shape) != 2 or not all(map(_is_list, given))
    if key == "prior" and not keys.keys().isdisjoint(_OF_MESSAGES):
        sizes = as_data(keys.get("attributes", MessageGame().attributes))
        if shape == sizes or (_is_list(sizes) and shape in sizes):  # a table over the attributes
            return False
    if key == "transitions" and any(isinstance(each, str) for each in given):  # by their names
        return True
    return len(shape) > _DEPTHS.get(key, 0)


def _shape(value: Any) -> list[int]:
    """The lengths of a list, its first entry, and so on."""
    return [len(value), *_shape(value[0])] if _is_list(value) and len(value) else []


def _learner_axes(table: Mapping[str, Any]) -> Axes:
    own = (*ROLES, "by_node", "name", "runs")
    items = [(_word(key) if _word(key) in own else key, value) for key, value in table.items()]
    found = known_keys("key", items, [key for key, _ in items])
    return {key: _axis(key, given if _is_list(given) else [given]) for key, given in found.items()}


def _is_list(value: Any) -> bool:
    return isinstance(value, _LISTS) and getattr(value, "ndim", 1) > 0


def _axis(key: str, given: Sequence[Any]) -> list[Any]:
    values = [value.item() if isinstance(value, np.generic) else value for value in given]
    if not values:
        raise refusal(key, "a value or a list of values", given)
    numbers = Counter(value for value in values if isinstance(value, int | float))
    if repeated := [value for value, count in numbers.items() if count > 1]:
        raise InputError(f"{key}: {repeated[0]} stands twice")
    return values


def _size(axes: Axes) -> int:
    return math.prod(map(len, axes.values()))


def _grid(axes: Axes) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Each point's values, and as plain data those that vary."""
    for values in itertools.product(*axes.values()):
        point = dict(zip(axes, values, strict=True))
        yield point, {key: as_data(value) for key, value in point.items() if len(axes[key]) > 1}


def _games(blocks: dict[str, Axes], folder: Path) -> list[_GamePoint]:
    points = {}
    for place, axes in blocks.items():
        fixed = {key: as_data(values[0]) for key, values in axes.items() if len(values) == 1}
        for keywords, varied in _grid(axes):
            graph = keywords.get("graph")
            if isinstance(graph, str | Path) and Path(graph).suffix:  # no graph's name has one
                keywords["graph"] = folder / Path(graph).expanduser()
            try:
                game = make_game(**keywords)
                if (key := game_key(game.keywords())) in points:
                    raise InputError(f"{describe_game(game)} stands twice in the grid")
            except InputError as error:
                raise InputError(f"{place}: {error}{_combination(varied)}") from None
            points[key] = _GamePoint(
                game, varied, fixed, f", {place}" if len(blocks) > 1 else "", place
            )
    return list(points.values())


def _combination(varied: dict[str, Any]) -> str:
    if len(varied) < 2:
        return ""
    values = ", ".join(f"{key}={reprlib.repr(value)}" for key, value in varied.items())
    return f" (at {values}). Values that go only with some others need [[game]] tables of their own"


def _learners(blocks: dict[str, Axes], folder: Path) -> list[_LearnerPoint]:
    points, labels = [], set()
    for place, axes in blocks.items():
        for keys, varied in _grid(axes):
            with at(place):
                point = _learner(keys, varied, folder, place)
                # Different objects, such as two lambdas, may have one name; they get numbers.
                if point.lineup.specs and point.lineup.label in labels:
                    raise InputError(f"{point.lineup.label} stands twice in the grid")
            labels.add(point.lineup.label)
            points.append(point)
    lineups = told_apart(point.lineup for point in points)
    return [point._replace(lineup=each) for point, each in zip(points, lineups, strict=True)]


def _learner(
    keys: dict[str, Any], varied: dict[str, Any], folder: Path, place: str
) -> _LearnerPoint:
    name, runs = keys.pop("name", None), _runs(keys.pop("runs", None))
    roles = {role: keys.pop(role) for role in ROLES if role in keys}
    by_node = keys.pop("by_node", None)
    if isinstance(by_node, Mapping):
        by_node = {n: rooted(e, folder) if isinstance(e, str) else e for n, e in by_node.items()}
    roles_vary = any(role in varied for role in (*ROLES, "by_node"))
    varied = {key: value for key, value in varied.items() if key in keys}
    fixed = {key: value for key, value in keys.items() if key not in varied}
    players = _lineup(roles, by_node, keys, folder)
    family = (_lineup(roles, by_node, fixed, folder) if varied else players).label
    if name not in (None, ""):
        family = f"{name}: {family}" if roles_vary else str(name)
        values = ", ".join(f"{key}={value}" for key, value in varied.items())
        players = replace(players, label=f"{family} ({values})" if values else family)
    return _LearnerPoint(players, varied, as_data(fixed), family, place, runs)


def _lineup(roles: dict[str, Any], by_node: Any, keys: dict[str, Any], folder: Path) -> Lineup:
    """A key such as `sender_rate` is for that role alone, and goes before `rate`."""
    shared, own = dict(keys), {role: dict[str, Any]() for role in roles}
    for role, key in itertools.product(roles, keys):
        if _word(key).startswith(f"{role}_"):
            own[role][key[len(role) + 1 :]] = shared.pop(key)
    for key in shared:
        if by_node and not roles:
            raise InputError(f"{key} has no effect on by_node; put it in each learner's spec")
        if roles and all(key in each for each in own.values()):
            raise InputError(f"{key} has no effect, since every role has its own")
    players = lineup(
        by_node=by_node,
        **{role: _configured(roles[role], shared | own[role], folder) for role in roles},
    )
    # Files keep the names that they were given, so that a moved sweep finds its results.
    return replace(players, label=players.label.replace(str(folder / "_")[:-1], ""))


def _configured(learner: Any, parameters: dict[str, Any], folder: Path) -> Any:
    """A spec where text keeps every value as it is, since saved results can make that again."""
    if isinstance(learner, str):
        learner = rooted(learner, folder)
        if _is_literal(parameters):
            return canonical_spec(learner, **parameters)
    return make_learner(learner, **parameters)


def _is_literal(value: Any) -> bool:
    kind = type(value)
    if kind in (list, tuple, dict):
        return all(map(_is_literal, value.items() if kind is dict else value))
    if kind is str:  # a spec is cut up without regard to escapes
        return repr(value)[1:-1] == value
    return math.isfinite(value) if kind is float else kind in (bool, int, type(None))


def _runs(given: Any) -> int | None:
    return None if given is None else whole_number("runs", given, 1, MAX_RUNS)


def _word(key: str) -> str:
    return key.strip().lower().replace("-", "_")
