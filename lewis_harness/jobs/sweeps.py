"""Grids over games, learners and their parameters, from a TOML file or a mapping."""

import itertools
import math
import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lewis_env.checks import InputError, known_keys, refusal, whole_number
from lewis_env.games.building import KEYS, AnyGame, make_game
from lewis_env.specs import canonical_spec, make_learner, rooted
from lewis_harness.experiments import DEFAULT_RUNS, Folder, options_for, run_settings
from lewis_harness.jobs.labels import describe_game
from lewis_harness.jobs.learners import Lineup, lineup
from lewis_harness.jobs.options import MAX_RUNS, OPTION_KEYS
from lewis_harness.jobs.setting import Setting

MAX_SETTINGS = 100_000
MAX_FILE_BYTES = 16 << 20
ROLES = ("agent", "sender", "receiver", "relay")
# How deeply one value of a key is nested; one level more is a list of values.
_DEPTHS = {"prior": 1, "features": 1, "payoffs": 2, "sender_payoffs": 2, "receiver_payoffs": 2}
Source = str | Path | Mapping[str, Any]


class Size(NamedTuple):
    """What a dry run finds. `runs_left` leaves out those that the folder already holds."""

    settings: int
    runs: int
    runs_left: int
    max_games: int

    def __str__(self) -> str:
        return (
            f"{self.settings:,} settings and {self.runs:,} runs, of which {self.runs_left:,} are "
            f"left to play: at most {self.runs_left * self.max_games:,} games"
        )


class _Point(NamedTuple):
    made: Any
    axes: dict[str, Any]  # its values of the keys that vary
    family: str
    place: str
    runs: int | None = None


def sweep(
    source: Source,
    out: Folder = None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
    dry_run: bool = False,
) -> Any:
    """Play every game of a sweep with every learner. Returns a `Study`, or a dry run's `Size`.

    `source` is a TOML file, or a mapping of the same form, in which a learner may also be an
    object. All of it is checked before any work starts. The rest is as in `simulate`.
    """
    settings = read_sweep(source, out)
    if not dry_run:
        return run_settings(settings, workers, scheduler, out, progress)
    runs = left = sum(setting.runs for setting in settings)
    if out is not None:
        from lewis_harness.results.store import Store

        left = sum(task.stop - task.start for task in Store(Path(out)).plan(settings, False)[1])
    options = settings[0].options
    return Size(len(settings), runs, left, options.max_games + options.hold)


def read_sweep(source: Source, out: Folder = None) -> list[Setting]:
    if isinstance(source, Mapping):
        return _settings(source, Path(), out)
    path = Path(source).expanduser()
    with _at(str(path)):
        if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"there is no such file, or it is over {MAX_FILE_BYTES >> 20} MiB")
        try:
            plan = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except UnicodeDecodeError as error:
            raise InputError(f"it is not UTF-8 text, as TOML must be ({error})") from None
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"it is not valid TOML: {error}") from None
        return _settings(plan, path.resolve().parent, out)


def _settings(plan: Mapping[str, Any], folder: Path, out: Folder) -> list[Setting]:
    top = known_keys("key", plan.items(), ("game", "learner", "runs", *OPTION_KEYS))
    game_blocks, learner_blocks = (_blocks(key, top.pop(key, None)) for key in ("game", "learner"))
    runs = whole_number("runs", top.pop("runs", DEFAULT_RUNS), 1, MAX_RUNS)
    options = options_for(out, top)
    count = math.prod(sum(map(_size, blocks.values())) for blocks in (game_blocks, learner_blocks))
    if count > MAX_SETTINGS:
        raise InputError(f"the grid has {count:,} settings; the limit is {MAX_SETTINGS:,}")
    several = len(game_blocks) > 1
    games = [point for place, axes in game_blocks.items() for point in _games(place, axes, several)]
    learners = [p for place, axes in learner_blocks.items() for p in _learners(place, axes, folder)]
    _refuse_repeats(games, [repr(game.made.keywords()) for game in games], describe_game)
    _refuse_repeats(learners, [each.made.label for each in learners], lambda made: made.label)
    settings = []
    for game, learner in itertools.product(games, learners):
        with _at(f"{learner.place} on {game.place}"):
            axes, family = game.axes | learner.axes, learner.family + game.family
            settings.append(
                Setting(game.made, learner.made, options, learner.runs or runs, axes, family)
            )
    return settings


def _blocks(name: str, given: Any) -> dict[str, dict[str, list[Any]]]:
    """For each table, by its place: the values of each key."""
    tables = list(given) if isinstance(given, list | tuple) else [given]
    if name == "learner":
        tables = [each if isinstance(each, Mapping | None) else {"agent": each} for each in tables]
    if not tables or not all(isinstance(table, Mapping) for table in tables):
        raise InputError(f"a sweep needs one or more [[{name}]] tables")
    blocks = {}
    for number, table in enumerate(tables, start=1):
        place = f"[{name}]" if len(tables) == 1 else f"[[{name}]] number {number}"
        with _at(place):
            own = (*ROLES, "name", "runs")
            keys = KEYS if name == "game" else (*own, *(k for k in table if _word(k) not in own))
            items = ((_word(key) if _word(key) in own else key, table[key]) for key in table)
            blocks[place] = {k: _values(k, v) for k, v in known_keys("key", items, keys).items()}
    return blocks


def _values(key: str, given: Any) -> list[Any]:
    given = np.asarray(given).tolist() if isinstance(given, np.ndarray | range) else given
    depth, inner = 0, given
    while isinstance(inner, list | tuple):
        if not inner:
            raise refusal(key, "a value or a list of values", given)
        depth, inner = depth + 1, inner[0]
    edges = key == "graph" and isinstance(inner, int)
    values = list(given) if depth > (2 if edges else _DEPTHS.get(key, 0)) else [given]
    numbers = Counter(value for value in values if isinstance(value, int | float))
    if repeated := [value for value, count in numbers.items() if count > 1]:
        raise InputError(f"{key}: {repeated[0]} stands twice")
    return values


def _size(axes: dict[str, list[Any]]) -> int:
    return math.prod(map(len, axes.values()))


def _grid(axes: dict[str, list[Any]]) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    for values in itertools.product(*axes.values()):
        point = dict(zip(axes, values, strict=True))
        yield point, {key: value for key, value in point.items() if len(axes[key]) > 1}


def _games(place: str, axes: dict[str, list[Any]], several: bool) -> Iterator[_Point]:
    for keywords, varied in _grid(axes):
        with _at(place):
            game: AnyGame = make_game(**keywords)
        yield _Point(game, varied, f", {place}" if several else "", place)


def _learners(place: str, axes: dict[str, list[Any]], folder: Path) -> Iterator[_Point]:
    for keys, varied in _grid(axes):
        with _at(place):
            name, runs = keys.pop("name", None), keys.pop("runs", None)
            runs = runs if runs is None else whole_number("runs", runs, 1, MAX_RUNS)
            roles = {role: keys.pop(role) for role in ROLES if role in keys}
            roles_vary = any(role in varied for role in ROLES)
            varied = {key: value for key, value in varied.items() if key in keys}
            fixed = {key: value for key, value in keys.items() if key not in varied}
            players = _lineup(roles, keys, folder)
            family = _label(_lineup(roles, fixed, folder) if varied else players, folder)
            label = _label(players, folder)
        if name not in (None, ""):
            family = f"{name}: {family}" if roles_vary else str(name)
            values = ", ".join(f"{key}={value}" for key, value in varied.items())
            label = f"{family} ({values})" if values else family
        yield _Point(replace(players, label=label), varied, family, place, runs)


def _lineup(roles: dict[str, Any], keys: dict[str, Any], folder: Path) -> Lineup:
    """A key such as `sender_rate` is for that role alone."""

    def owner(key: str) -> str | None:
        return next((role for role in roles if _word(key).startswith(f"{role}_")), None)

    def configured(role: str, learner: Any) -> Any:
        own = {
            k[len(role) + 1 :] if owner(k) else k: keys[k] for k in keys if owner(k) in (role, None)
        }
        if isinstance(learner, str):
            return canonical_spec(rooted(learner, folder), **own)
        return make_learner(learner, **own)

    return lineup(**{role: configured(role, learner) for role, learner in roles.items()})


def _label(players: Lineup, folder: Path) -> str:
    """Files keep the names that they were given, so that a moved sweep finds its results."""
    return players.label.replace(str(folder / "_")[:-1], "")


def _refuse_repeats(points: list[_Point], keys: list[str], describe: Any) -> None:
    seen = set()
    for point, key in zip(points, keys, strict=True):
        if key in seen:
            raise InputError(f"{point.place}: {describe(point.made)} stands twice in the grid")
        seen.add(key)


def _word(key: str) -> str:
    return key.strip().lower().replace("-", "_")


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
