"""From what a user asks for to settings: what is left out is filled in, what is idle refused."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

from lewis_env.checks import InputError, at
from lewis_env.games.guessing import GuessingScript
from lewis_env.games.script import Scripted
from lewis_env.protocol import for_role
from lewis_harness.jobs.guessing import GuessingSetting
from lewis_harness.jobs.identity import setting_id
from lewis_harness.jobs.learners import ROLES, Lineup, has_only_greedy, lineup
from lewis_harness.jobs.options import OPTION_KEYS, Options, given_options
from lewis_harness.jobs.setting import Setting, check_kept_size, script_of

DEFAULT_RUNS = 100
USUAL_HOLD = 1000


class Request(NamedTuple):
    """A setting as it was asked for."""

    game: Scripted
    lineup: Lineup
    runs: int | None = None
    parameters: Mapping[str, Any] = {}
    family: str = ""
    place: str = ""  # where a refusal points to
    fixed: Mapping[str, Any] = {}


def make_setting(game: Scripted, *arguments: Any) -> Setting:
    """Of the class that plays this kind of game. The `arguments` are those of `Setting`."""
    kind = GuessingSetting if isinstance(script_of(game), GuessingScript) else Setting
    return kind(game, *arguments)


def single_setting(
    game: Scripted,
    agent: Any,
    runs: int | None,
    keywords: Mapping[str, Any],
    manifest: Mapping[str, Any] | None = None,
) -> Setting:
    """`keywords` holds the options, and learners under the names of their roles or `by_node`."""
    roles = {*ROLES, "by_node", *(move.role for move in script_of(game).moves)}.difference(
        OPTION_KEYS
    )
    by_role = {key: value for key, value in keywords.items() if key in roles}
    options = {key: value for key, value in keywords.items() if key not in roles}
    return settings_for([Request(game, lineup(agent, **by_role), runs)], options, manifest)[0]


def settings_for(
    requests: Sequence[Request],
    keywords: Mapping[str, Any],
    manifest: Mapping[str, Any] | None = None,
    comparing: bool = False,
) -> list[Setting]:
    """What a job leaves out comes from the `manifest` of its folder, and else from the defaults.

    A comparison always holds, and gives slower learners fewer runs.
    """
    given, manifest = given_options(keywords), manifest or {}
    saved = manifest.get("options", {})
    options = _options(given, {key: saved[key] for key in OPTION_KEYS if key in saved})
    if "criterion" not in given | saved:
        options = replace(options, criterion=_usual_criterion(requests))
    settings = []
    for game, players, runs, parameters, family, place, fixed in requests:
        with at(place):
            runs = 1 if runs is None else runs
            settings.append(
                make_setting(game, players, options, runs, dict(parameters), family, dict(fixed))
            )
    if all(setting.threshold is None for setting in settings):
        _refuse_judging(given, options, requests)
    elif "hold" not in given | saved and options.criterion != "cumulative":
        # The policy of an agent that is no table rule may pass θ while its play does not.
        others = any(not each.compiled for setting in settings for each in setting.profiles)
        options = replace(options, hold=USUAL_HOLD if comparing or others else 0)
    saved_runs = {entry["id"]: entry["runs"] for entry in manifest.get("settings", ())}
    for setting, request in zip(settings, requests, strict=True):
        setting.options = options
        if request.runs is None:
            usual = min(each.usual_runs for each in setting.profiles) if comparing else DEFAULT_RUNS
            key = setting_id(setting.describe()) if saved_runs else None
            setting.runs = saved_runs.get(key, usual)
    check_kept_size(settings)
    return settings


def _usual_criterion(requests: Sequence[Request]) -> str:
    """One for all rows of a table: `greedy` if any game or learner has no use for another."""
    for game, players, *_ in requests:
        pairs = product(players.given.values(), ("sender", "receiver"))
        if script_of(game).structured or any(has_only_greedy(for_role(*each)) for each in pairs):
            return "greedy"
    return Options.criterion


def _options(given: dict[str, Any], saved: dict[str, Any]) -> Options:
    try:
        options = Options(**saved | given)
    except InputError as error:
        Options(**given)  # if these fail alone, the folder is not to blame
        raise InputError(f"{error}. The options that are left out are the folder's") from None
    to_the_cap = saved and "checkpoints" not in given and saved["max_games"] in saved["checkpoints"]
    if to_the_cap and options.max_games > saved["max_games"]:
        raise InputError(
            "max_games cannot be raised alone, since the folder's checkpoints end at its cap. "
            f"To keep them where they are, give checkpoints={saved['checkpoints']} again"
        )
    return options


def _refuse_judging(given: dict[str, Any], options: Options, requests: Sequence[Request]) -> None:
    harmless = {"criterion": (Options.criterion, _usual_criterion(requests)), "hold": (0,)}
    for key, values in harmless.items():
        if key in given and getattr(options, key) not in values:
            raise InputError(
                f"{key} has no effect without a threshold, and this game has none by default. "
                f"Give threshold, or leave {key} out"
            )
