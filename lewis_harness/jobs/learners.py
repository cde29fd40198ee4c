"""The learners of a setting: who fills each role, and what is known of them."""

import inspect
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lewis_agents import SB3, CompositionalReceiver, CompositionalSender, Frozen, Pair, Rule
from lewis_agents.neural import baselines, sb3
from lewis_agents.rules.frozen import FrozenGreedy
from lewis_agents.two_way.frozen import FrozenScores
from lewis_agents.two_way.rule import TwoWayRule
from lewis_env.checks import TRUTH_WORDS, InputError, refusal
from lewis_env.protocol import Learner, for_role, side_of
from lewis_env.specs import canonical_spec, make_learner, rooted
from lewis_harness.jobs.nodes import node_keys, with_nodes

ROLES = ("agent", "sender", "receiver", "relay", "asker")  # `agent` is all that are not given
MISSING = "agent is missing: give one for every role, or a sender and a receiver"


class Profile(NamedTuple):
    """All that the harness knows of a learner. The defaults are those of a Python agent."""

    name: str
    rule: Rule | None = None  # the learner, if it is a table rule
    built_in: bool = False  # so that it needs no trial before a job
    uses_torch: bool = False
    uses_reveal: bool = False
    has_greedy: bool = False  # its agents are known to have greedy_batch() in a game of messages
    only_greedy: bool = False  # and to have no policy() there
    exploration: float = 0.0  # the share of random play below which it never goes
    win_stay_patience: float = 0.0
    batch_size: int = 1  # the games before its first update, if known before an agent is made
    usual_runs: int = 20  # in a comparison
    speed: float = 30_000  # games a second, roughly; it only orders the work
    frozen: bool = False  # so that its actions are not relabelled
    load: Callable[[], object] | None = None  # imports its libraries, which is not time in play
    missing: str = ""  # why it cannot play on this installation
    compiled: bool = False  # whether a compiled engine plays it
    two_way: bool | None = False  # whether it is for the guessing game; None if it may be either


def profile(learner: Any) -> Profile:
    name = name_of(learner)
    if isinstance(learner, Rule):
        _check_flags(learner.parameters(), lambda: type(learner))
        found = Profile(name, learner, uses_reveal=learner.watches, usual_runs=1000, speed=1e7)
        found = found._replace(compiled=True)
        if not learner.built_in:  # with methods of its own it need not be as its parent says
            return found
        return found._replace(
            built_in=True,
            frozen=isinstance(learner, Frozen),
            exploration=learner.least_exploration,
            win_stay_patience=learner.win_stay_patience,
        )
    if isinstance(learner, TwoWayRule):
        found = Profile(name, uses_reveal=learner.needs_feedback, two_way=True)
        if not learner.built_in:
            return found
        return found._replace(built_in=True, compiled=True, usual_runs=1000, speed=5e6)
    if isinstance(learner, FrozenScores):
        return Profile(name, frozen=True, two_way=True, compiled=True, usual_runs=1000, speed=5e6)
    if isinstance(learner, SB3):
        _check_flags(learner.settings, learner.algorithm_class)
        in_batches = learner.batch_size > 1
        return Profile(
            name,
            built_in=any(learner is preset for preset in vars(sb3).values()),
            uses_torch=True,
            has_greedy=True,
            exploration=learner.least_exploration,
            batch_size=learner.games_before_learning,
            usual_runs=10 if in_batches else 3,
            speed=5000 if in_batches else 300,
            load=learner.algorithm_class,
            missing="" if sb3.installed() else sb3.MISSING,
        )
    if isinstance(learner, baselines.Baseline):
        return Profile(
            name,
            built_in=not callable(learner.network),
            uses_torch=True,
            uses_reveal=learner.sees_types,
            has_greedy=True,
            only_greedy=True,
            batch_size=learner.batch_size,
            usual_runs=64,
            speed=10_000,
            load=learner.load,
            missing="" if baselines.installed() else baselines.MISSING,
        )
    if isinstance(learner, CompositionalSender | CompositionalReceiver):
        found = Profile(name, built_in=True, has_greedy=True, only_greedy=True, usual_runs=100)
        return found._replace(speed=5000, load=getattr(learner, "load", None))
    if isinstance(learner, partial):
        _check_flags(learner.keywords, lambda: learner.func)
    if isinstance(learner, FrozenGreedy):
        return Profile(name, has_greedy=True, only_greedy=True, frozen=True)
    maker = learner.func if isinstance(learner, partial) else learner
    speaks, acts = hasattr(maker, "speak"), hasattr(maker, "act") or hasattr(maker, "act_batch")
    return Profile(
        name,
        two_way=None if speaks == acts else speaks,
        uses_reveal=hasattr(maker, "reveal"),
        has_greedy=hasattr(maker, "greedy_batch"),
        exploration=getattr(learner, "least_exploration", 0.0),
    )


def has_only_greedy(learner: Any) -> bool:
    """Whether its agents are known to have `greedy_batch` in place of `policy()`."""
    maker = learner.func if isinstance(learner, partial) else learner
    return hasattr(maker, "greedy_batch") and not hasattr(maker, "policy")


@dataclass(frozen=True)
class Lineup:
    """Learners by the role that they were given for. `specs` names them, if all were specs."""

    label: str
    given: dict[str, Any]
    specs: dict[str, str] | None
    _filled: dict[object, tuple[Learner, Profile]] = field(default_factory=dict, repr=False)

    def source(self, role: str) -> str:
        """Which of the given learners fills `role`. Without `agent`, its side's stands in.

        A dialogue's asker is its receiver, whose learner therefore goes before `agent`.
        """
        others = ("receiver", "agent") if side_of(role) == "receiver" else ("agent", "sender")
        for choice in (role, *others):
            if choice in self.given:
                return choice
        raise InputError(MISSING)

    def fill(self, role: str, node: str | None = None) -> tuple[Learner, Profile]:
        """`node` is the key of a node that has a learner of its own."""
        if (role, node) not in self._filled:
            learner = for_role(self.given[node or self.source(role)], role)
            self._filled[role, node] = learner, profile(learner)
        return self._filled[role, node]


def lineup(agent: Any = None, label: str | None = None, **by_role: Any) -> Lineup:
    by_node = node_keys(by_role.pop("by_node", None))
    given = {role: each for role, each in {"agent": agent, **by_role}.items() if each is not None}
    given |= by_node
    if not given:
        raise InputError(MISSING)
    specs = dict.fromkeys(each for each in given.values() if isinstance(each, str))
    made = {spec: make_learner(spec) for spec in specs}
    names = {role: name_of(each) for role, each in given.items()}
    all_specs = all(isinstance(each, str) for each in given.values())
    return Lineup(
        label or with_nodes(_label, names),
        {
            role: made[each] if isinstance(each, str) else make_learner(each)
            for role, each in given.items()
        },
        {role: rooted(name, Path.cwd()) for role, name in names.items()} if all_specs else None,
    )


def told_apart(lineups: Iterable[Lineup]) -> list[Lineup]:
    """Number the labels that would stand twice."""
    seen: Counter[str] = Counter()
    distinct = []
    for each in lineups:
        label = each.label
        while seen[label]:
            seen[each.label] += 1
            label = f"{each.label} ({seen[each.label]})"
        seen[label] += 1
        distinct.append(replace(each, label=label))
    return distinct


def name_of(learner: Any) -> str:
    if isinstance(learner, str):
        return canonical_spec(learner)
    if isinstance(learner, Pair):
        return " → ".join(dict.fromkeys(map(name_of, learner.given)))
    if isinstance(learner, SB3):
        algorithm = getattr(learner.algorithm, "__name__", learner.algorithm)
        return _with_keys(algorithm, learner.settings)
    if isinstance(learner, partial):
        return _with_keys(name_of(learner.func), learner.keywords)
    if isinstance(learner, Frozen | FrozenGreedy):
        return repr(learner)
    if isinstance(learner, baselines.Baseline):
        return _with_keys(type(learner).__name__, learner.shown_parameters())
    if isinstance(learner, Rule | TwoWayRule | CompositionalReceiver):
        return _with_keys(type(learner).__name__, learner.parameters())
    return getattr(learner, "__name__", type(learner).__name__)


def as_data(value: Any) -> Any:
    """A parameter as it is shown and saved: plain data, with names in the place of objects."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return list(map(as_data, value))
    if isinstance(value, Mapping):
        return {str(key): as_data(each) for key, each in value.items()}
    if isinstance(value, int | float | str | None):
        return value
    has_text = type(value).__str__ is not object.__str__  # a repr may hold an address
    return str(value) if has_text and not callable(value) else name_of(value)


def _check_flags(parameters: Mapping[str, Any], maker: Callable[[], Callable[..., Any]]) -> None:
    """A learner would take the text "no" for true. `maker` is only loaded if there is such text."""
    for key, value in parameters.items():
        if isinstance(value, str) and value.strip().lower() in TRUTH_WORDS:
            declared = inspect.signature(maker()).parameters.get(key)
            if declared and isinstance(declared.default, bool):
                raise refusal(f"the parameter {key}", "true or false, without quotes", value)


def _label(names: dict[str, str]) -> str:
    ends = [role if role in names else "agent" for role in ("sender", "receiver")]
    roles = [ends[0], *(role for role in names if role not in ends), ends[1]]
    roles.sort(key=lambda role: role != "asker")  # it moves first
    shown = [names[role] for role in roles if role in names]
    return shown[0] if len(set(shown)) == 1 else " → ".join(shown)


def _with_keys(name: str, keys: Mapping[str, Any]) -> str:
    shown = ", ".join(f"{key}={as_data(value)}" for key, value in keys.items())
    return f"{name}({shown})" if keys else name
