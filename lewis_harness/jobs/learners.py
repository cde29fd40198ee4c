"""The learners of a setting: who fills each role, and what is known of them."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from lewis_agents import SB3, Pair, Rule
from lewis_env.checks import InputError
from lewis_env.protocol import for_role
from lewis_env.specs import canonical_spec, make_learner, rooted


@dataclass(frozen=True)
class Lineup:
    """A learner for each role, with a name. `specs` can make them again, if all were specs."""

    label: str
    learners: dict[str, Any]
    specs: dict[str, str] | None
    names_relay: bool = False


def lineup(agent: Any = None, label: str | None = None, **by_role: Any) -> Lineup:
    """`agent` fills the roles that are not given. A relay defaults to the sender's learner."""
    given = {role: by_role.get(role) for role in ("sender", "relay", "receiver")}
    given = {role: agent if each is None else each for role, each in given.items()}
    if given["sender"] is None or given["receiver"] is None:
        raise InputError("agent is missing: give one for both roles, or a sender and a receiver")
    if given["relay"] is None:
        given["relay"] = given["sender"]
    keys = {role: each if isinstance(each, str) else id(each) for role, each in given.items()}
    made = {key: make_learner(each) for key, each in {keys[r]: given[r] for r in given}.items()}
    names = {role: name_of(each) for role, each in given.items()}
    shown = dict(names)
    if by_role.get("relay") is None:
        del shown["relay"]
    return Lineup(
        label or " → ".join(shown.values() if len(set(shown.values())) > 1 else [shown["sender"]]),
        {role: for_role(made[keys[role]], role) for role in given},
        {role: rooted(names[role], Path.cwd()) for role in given}
        if all(isinstance(each, str) for each in given.values())
        else None,
        by_role.get("relay") is not None,
    )


def known(learner: Any, name: str) -> float:
    """A subclass with methods of its own need not be as its parent says."""
    return getattr(learner, name, 0.0) if getattr(learner, "built_in", True) else 0.0


def uses_reveal(learner: Any) -> bool:
    if isinstance(learner, Rule):
        return learner.watches
    return hasattr(learner.func if isinstance(learner, partial) else learner, "reveal")


def name_of(learner: Any) -> str:
    if isinstance(learner, str):
        return canonical_spec(learner)
    if isinstance(learner, Pair):
        return f"{name_of(learner.sender)} → {name_of(learner.receiver)}"
    if isinstance(learner, SB3):
        algorithm = getattr(learner.algorithm, "__name__", learner.algorithm)
        return _with_keys(algorithm, learner.settings)
    if isinstance(learner, partial):
        return _with_keys(name_of(learner.func), learner.keywords)
    if isinstance(learner, Rule):
        return _with_keys(type(learner).__name__, learner.parameters())
    return getattr(learner, "__name__", type(learner).__name__)


def _with_keys(name: str, keys: dict[str, Any]) -> str:
    shown = (
        f"{key}={value if isinstance(value, int | float | str | list | dict) else name_of(value)}"
        for key, value in keys.items()
    )
    return f"{name}({', '.join(shown)})" if keys else name
