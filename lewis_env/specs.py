"""Learners by name: `name:key=value,...`, `package.module:attribute` or `file.py:attribute`."""

import ast
import importlib
import inspect
import re
from functools import partial, reduce
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from lewis_env.checks import InputError, known_keys, one_of, refusal
from lewis_env.user_files import run_file

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

GROUP = "lewis.agents"
_KEYS_START = re.compile(r":\s*(?=[\w -]+=)")
_WORDS = {"true": True, "false": False, "none": None}
_listed: dict[str, list["EntryPoint"]] = {}


def registered() -> dict[str, list["EntryPoint"]]:
    """The installed learners: for each name, the entry points that claim it."""
    from importlib.metadata import entry_points

    _listed.clear()
    for entry in entry_points(group=GROUP):
        _listed.setdefault(entry.name, []).append(entry)
    return _listed


def make_learner(learner: Any, /, **parameters: Any) -> Any:
    """Turn a spec into a learner, and set `parameters` on it. A learner passes through."""
    given = list(parameters.items())
    name = getattr(learner, "__name__", type(learner).__name__)
    if isinstance(learner, str):
        name, keys = split_spec(learner)
        learner, given = _load(name), keys + given
    if isinstance(learner, type) and hasattr(learner, "policy_aliases"):
        learner = type(_load("ppo"))(learner)  # a Stable-Baselines3 class gets the same adapter
    if isinstance(learner, type) and hasattr(learner, "with_parameters"):
        return learner(**known_keys(f"{name}: key", given, inspect.signature(learner).parameters))
    if hasattr(learner, "with_parameters"):
        return learner.with_parameters(**dict(_unique(given))) if given else learner
    if not callable(learner):
        allowed = "a spec, or a class or function that makes an agent for each run"
        raise InputError(
            f"{refusal('learner', allowed, learner)}. lewis_agents.frozen makes a learner of a "
            "trained agent or a matrix"
        )
    if not given:
        return learner
    accepted = list(inspect.signature(learner).parameters.values())
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in accepted):
        return partial(learner, **_unique(given))
    return partial(learner, **known_keys(f"{name}: key", given, [p.name for p in accepted[3:]]))


def split_spec(spec: str) -> tuple[str, list[tuple[str, Any]]]:
    """The learner that a spec names, and its keys with their values."""
    name, *rest = _KEYS_START.split(spec, maxsplit=1)
    keys = []
    for item in _split_outside_brackets(rest[0]) if rest else []:
        key, equals, value = item.partition("=")
        if not (equals and value.strip()):
            raise InputError(f"learner {spec!r}: {item.strip()!r} must have the form key=value")
        keys.append((key.strip(), parse_value(value)))
    return name.strip().removesuffix(":").strip(), keys


def canonical_spec(spec: str, **parameters: Any) -> str:
    """One spelling of a valid spec, with `parameters` added to its keys."""
    name, keys = split_spec(spec)
    if ":" not in name:
        name = name if name in _listed else one_of("learner", name, registered())
        keys = [(key.lower().replace("-", "_"), value) for key, value in keys]
    name = rooted(name, Path())
    shown = [f"{key}={_literal(value)}" for key, value in [*keys, *parameters.items()]]
    return f"{name}:{','.join(shown)}" if shown else name


def rooted(spec: str, folder: Path) -> str:
    """The same spec, with its file, if it has one, taken from `folder`."""
    file = file_of(spec)
    if file is None:
        return spec
    return str(folder / Path(file.strip()).expanduser()) + spec.strip().removeprefix(file)


def file_of(spec: str) -> str | None:
    """The file that a spec names, as it is written there."""
    file, colon, _ = split_spec(spec)[0].rpartition(":")
    return file if colon and file.lower().strip().endswith(".py") else None


def parse_value(text: str) -> Any:
    """A Python literal, or else the bare word."""
    text = text.strip()
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return _WORDS.get(text.lower(), text)


def _literal(value: Any) -> str:
    bare = isinstance(value, str) and value.isidentifier() and parse_value(value) == value
    return value if bare else "none" if value is None else repr(value)


def _unique(given: list[tuple[str, Any]]) -> dict[str, Any]:
    return known_keys("key", given, [key for key, _ in given])


def _split_outside_brackets(text: str) -> list[str]:
    items, depth = [""], 0
    for token in re.findall(r"""'[^']*'|"[^"]*"|.""", text, flags=re.DOTALL):
        depth += (token in "([{") - (token in ")]}")
        if token == "," and depth == 0:
            items.append("")
        else:
            items[-1] += token
    return [item for item in items if item.strip()]


def _load(name: str) -> Any:
    source, colon, attribute = (part.strip() for part in name.rpartition(":"))
    if not colon or attribute.startswith(("\\", "/")):
        if name.lower().endswith(".py"):
            raise refusal("learner", f"a file and a name in it, as in {name}:MyAgent", name)
        entries = _listed.get(name) or registered()[one_of("learner", name, registered())]
        if len(targets := sorted({entry.value for entry in entries})) > 1:
            raise InputError(f"learner {name!r} is registered twice. Use {' or '.join(targets)}")
        return entries[0].load()
    module = run_file(Path(source)) if source.lower().endswith(".py") else _import(source, name)
    try:
        return reduce(getattr, attribute.split("."), module)
    except AttributeError:
        public = [key for key in vars(module) if not key.startswith("_")]
        return getattr(module, one_of(f"{source}: attribute", attribute, public))


def _import(module: str, spec: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except (ModuleNotFoundError, ValueError, TypeError) as error:
        raise InputError(
            f"learner {spec!r} cannot be imported: {error}. A spec is name:key=value, "
            "package.module:attribute or file.py:attribute"
        ) from None
