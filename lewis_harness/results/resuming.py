"""Checks a job against the folder that it goes on from, and finds what is left to play."""

import json
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from lewis_env.checks import InputError
from lewis_env.games.building import make_game
from lewis_harness.jobs.identity import OWN_GAME, identity_of, setting_id
from lewis_harness.jobs.options import Options
from lewis_harness.jobs.scheduling import Task
from lewis_harness.jobs.setting import Setting
from lewis_harness.results import continuity, layout
from lewis_harness.results.manifest import (
    Entry,
)
from lewis_harness.results.store import NEW_FOLDER, Store, other_option

CHECKED_RUNS = 10  # of a setting that is added to, at most so many are played again,
CHECKED_SECONDS = 1.0  # and beyond the first only as many as once took this long


def plan_job(
    store: Store, settings: Sequence[Setting], partial_job: bool
) -> tuple[list[Entry], list[Task]]:
    """Check the job against what is here. Returns its entries and what remains to play.

    A job must hold every setting that has results here, unless it is a `partial_job`.
    """
    held, options = store.held(), settings[0].options
    higher_cap = bool(held) and options.max_games > store.manifest["options"]["max_games"]
    if held:
        _check_options(store, options, higher_cap)
    entries = [_new_entry(setting) for setting in settings]
    _adopt_ids(entries, held)
    wanted = {entry["id"] for entry in entries}
    left_out = [e for key, e in held.items() if key not in wanted and "problem" not in e]
    if left_out and (higher_cap or not partial_job):
        rule = "a higher max_games is for all" if higher_cap else "only a sweep may give some"
        raise InputError(
            f"{_holds(store, left_out[0])}, which this job lacks; {rule} of a folder's settings. "
            f"{NEW_FOLDER}"
        )
    if higher_cap:
        _keep_converged(store, entries, options)
        held = store.held()
    tasks = []
    for index, (setting, entry) in enumerate(zip(settings, entries, strict=True)):
        gaps = store.runs.gaps(entry["id"], entry["runs"])
        if higher_cap:  # only then may a run be saved twice, as `end` writes all anew
            gaps = store.runs.long_gaps(entry["id"], entry["runs"], setting.stack_width)
        if stored := held.get(entry["id"]):
            _check_learners(store, setting, entry, stored, adding=bool(gaps))
            entry.update(stamp=stored["stamp"], code=stored["code"])
        tasks += [Task(index, start, stop) for start, stop in gaps]
    new = [each for each, e in zip(settings, entries, strict=True) if e["id"] not in held]
    _check_namesakes(store, new, left_out)
    return entries, tasks


def _check_options(store: Store, options: Options, higher_cap: bool) -> None:
    try:
        continuity.check_engine(store.manifest["engine_version"])
    except continuity.Changed as change:
        raise InputError(f"{store.folder} holds results, but {change}. {NEW_FOLDER}") from None
    stored = Options(**store.manifest["options"])  # with options that came later
    if higher_cap:
        judged = all(entry["threshold"] is not None for entry in store.held().values())
        if cause := continuity.shaped_by_cap(stored, options, judged):
            raise InputError(
                f"{store.folder} holds results with max_games = {stored.max_games}, which "
                f"cannot be raised: {cause}. {NEW_FOLDER}"
            )
        stored = replace(stored, max_games=options.max_games)
    if other := other_option(stored.as_data(), options.as_data()):
        raise InputError(f"{store.folder} holds results with {other}. {NEW_FOLDER}")


def _check_namesakes(store: Store, new: list[Setting], left_out: list[Entry]) -> None:
    """A learner on a new game must be the one that has its name on the others."""
    by_name = {e["learner"]: e for e in left_out if OWN_GAME not in e["code"]["values"]}
    for setting in new:
        if stored := by_name.pop(setting.lineup.label, None):
            there = None
            with suppress(InputError):  # its roles may be those of the new game only
                there = replace(setting, game=make_game(**stored["game_keywords"]))
            if there:
                _check_learners(store, there, _new_entry(there), stored, adding=True)


def _check_learners(
    store: Store, setting: Setting, entry: Entry, stored: Entry, adding: bool
) -> None:
    # What the engine's version vouches for, and what is only read and slow, is not played.
    has_own_code = bool(entry["code"]["bytecode"])
    same_libraries = store.manifest["versions"] == [store.versions]
    vouched = not has_own_code and (not adding or (same_libraries and setting.engine != "env"))
    same_values = entry["code"] == stored["code"]
    if vouched and same_values:
        return
    runs = store.runs.first_runs(stored["id"], CHECKED_RUNS if adding else 1, CHECKED_SECONDS)
    if not adding and same_values and runs[0][2] > CHECKED_SECONDS:
        return
    try:
        continuity.check_runs(setting, stored["code"], {run: row for run, row, _ in runs})
    except continuity.Changed as change:
        raise InputError(f"{_holds(store, stored)}, and {change}. {NEW_FOLDER}") from None


def _holds(store: Store, entry: Entry) -> str:
    return f"{store.folder} holds results of {entry['learner']} on {entry['game']}"


def _keep_converged(store: Store, entries: list[Entry], options: Options) -> None:
    """From here on it holds only runs that are valid under the higher cap of `options`."""
    for entry in entries:
        if entry["runs"] < (end := store.runs.end(entry["id"])):
            raise InputError(
                f"{_holds(store, entry)} up to run {end:,}, and a higher max_games is for all of "
                f"them, not for {entry['runs']:,}. {NEW_FOLDER}"
            )
    begun = Store(layout.waiting_path(store.folder, options.max_games))
    if begun.held():
        _check_options(begun, options, higher_cap=False)
    store.go_on_in(begun)


def _new_entry(setting: Setting) -> Entry:
    """Its stamp goes into each part, and ties that to this setting in this folder."""
    about = json.loads(json.dumps(setting.describe(), default=str))
    stamp = secrets.token_hex(8)
    return {"id": setting_id(about), **about, "code": identity_of(setting), "stamp": stamp}


def _adopt_ids(entries: list[Entry], held: dict[str, Entry]) -> None:
    """A learner that is named by its file's path gets another name when its project moves."""

    def recipe(entry: Entry) -> str:
        return json.dumps([entry["specs"], entry["game_keywords"]], sort_keys=True)

    wanted = {entry["id"] for entry in entries}
    unclaimed = {recipe(e): key for key, e in held.items() if key not in wanted and e["specs"]}
    for entry in entries:
        if unclaimed and entry["id"] not in held:
            entry["id"] = unclaimed.pop(recipe(entry), entry["id"])
