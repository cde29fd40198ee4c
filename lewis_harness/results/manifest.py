"""`manifest.json`, which says whose runs a folder holds."""

import json
import os
import platform
from collections.abc import Collection
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from lewis_env.checks import InputError
from lewis_env.specs import file_of
from lewis_harness.jobs.identity import Identity
from lewis_harness.jobs.options import OPTION_KEYS, Options
from lewis_harness.results.layout import manifest_path
from lewis_harness.results.study import Problem

FORMAT_VERSION = 2
Manifest = dict[str, Any]
Entry = dict[str, Any]  # a setting's description, with what the folder adds to it

_LIBRARIES = (
    *("lewis-env", "numpy", "numba", "scipy", "gymnasium", "pettingzoo", "pyarrow"),
    *("stable-baselines3", "torch"),
)
# What each format brought. Options that are not listed came later, and have defaults.
_KEYS: dict[int, dict[str, Any]] = {
    1: {"engine_version": int, "options": dict, "versions": list, "settings": list},
    2: {"folder": str},
}
_ENTRY_KEYS: dict[int, dict[str, Any]] = {
    1: {"id": str, "learner": str, "specs": dict | None, "game": str, "game_keywords": dict}
    | {"parameters": dict, "family": str, "runs": int, "engine": str}
    | {"threshold": int | float | None, "exploration": list}
    | dict.fromkeys(("standard_payoffs", "has_errors", "uses_reveal", "win_stay"), bool),
    2: {"stamp": str, "code": dict},
}
_FIRST_OPTIONS = (
    *("max_games", "seed", "criterion", "threshold", "hold"),
    *("window", "relabel", "engine", "checkpoints"),
)


def read_manifest(folder: Path) -> Manifest:
    """Checked, and with its learners' files where they are now. Empty if there is none."""
    path = manifest_path(folder)
    if not path.is_file():
        return {}
    try:
        manifest = json.loads(path.read_bytes())
        found = manifest["format_version"]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged, or not a manifest of results") from None
    if found not in range(1, FORMAT_VERSION + 1):
        raise InputError(f"{path} has format version {found}; upgrade lewis-env to read it")
    try:
        _check(manifest)
    except InputError as error:
        raise InputError(f"{path} is damaged, or from a newer lewis-env: {error}") from None
    if manifest.get("folder", str(folder.resolve())) != str(folder.resolve()):
        _follow_move(manifest, folder.resolve())
    return manifest


def installed_versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in _LIBRARIES:
        try:
            found[name] = version(name)
        except PackageNotFoundError:
            continue
    return found


def _check(manifest: Manifest) -> None:
    formats = range(1, int(manifest["format_version"]) + 1)
    _require("it", manifest, {key: kind for n in formats for key, kind in _KEYS[n].items()})
    _require("options", manifest["options"], dict.fromkeys(_FIRST_OPTIONS, object) | {"seed": int})
    _allow_only("options", manifest["options"], OPTION_KEYS)
    Options(**manifest["options"])
    entry_keys = {key: kind for n in formats for key, kind in _ENTRY_KEYS[n].items()}
    for entry in manifest["settings"]:
        _require("a setting", entry, entry_keys)
        if "code" in entry_keys:
            _require(
                "a setting's code", entry["code"], dict.fromkeys(Identity.__annotations__, object)
            )
        if "fixed" in entry:
            _require("a setting", entry, {"fixed": dict})
        if "problem" in entry:
            _require("a problem", entry["problem"], dict.fromkeys(Problem._fields, object))
            _allow_only("a problem", entry["problem"], Problem._fields)


def _require(place: str, table: Any, kinds: dict[str, Any]) -> None:
    for key, kind in kinds.items():
        if not isinstance(table, dict) or key not in table:
            raise InputError(f"{place} lacks the key {key!r}")
        if not isinstance(table[key], kind):
            raise InputError(f"{place} has {key} = {table[key]!r}")


def _allow_only(place: str, table: dict[str, Any], keys: Collection[str]) -> None:
    for key in table:
        if key not in keys:
            raise InputError(f"{place} has the unknown key {key!r}")


def _follow_move(manifest: Manifest, folder: Path) -> None:
    """A learner's file that lies to the folder as it did before has moved with it."""
    for entry in manifest["settings"]:
        for role, spec in (entry["specs"] or {}).items():
            if file := file_of(spec):
                moved = os.path.normpath(folder / os.path.relpath(file, manifest["folder"]))
                if os.path.isfile(moved):
                    entry["specs"][role] = moved + spec.removeprefix(file)
