"""A setting: one game with a learner in every role, checked before any work starts."""

import math
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from lewis_agents import SB3, Pair, Rule
from lewis_agents.vetting import vet
from lewis_env import measures, wiring_measures
from lewis_env.building import AnyGame, as_wiring
from lewis_env.checks import InputError, refusal, whole_number
from lewis_env.game import Game
from lewis_env.protocol import for_role
from lewis_env.specs import canonical_spec, make_learner, rooted
from lewis_env.wiring import Wiring
from lewis_harness.engine.pair_watcher import best_payoffs
from lewis_harness.engine.wiring_watcher import policy_starts
from lewis_harness.options import MAX_RUNS, Options

MAX_BYTES = 8 << 30
TABLES_PER_AGENT = 8  # at most about this many arrays of a policy's size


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
    names = {role: _name(each) for role, each in given.items()}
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


@dataclass
class Setting:
    game: AnyGame
    lineup: Lineup
    options: Options
    runs: int
    parameters: dict[str, Any] = field(default_factory=dict)  # its place in a sweep's grid
    family: str = ""  # names the grid

    def __post_init__(self) -> None:
        if not isinstance(self.game, Game | Wiring):
            raise refusal("game", "a lewis_env.Game, Wiring or Population", self.game)
        self.runs = whole_number("runs", self.runs, 1, MAX_RUNS)
        self.wiring = as_wiring(self.game)
        if self.lineup.names_relay and all(seat.role != "relay" for seat in self.wiring.seats):
            raise InputError("relay is given, but the game has no relays")
        self.learners = [self.lineup.learners[seat.role] for seat in self.wiring.seats]
        self.threshold = _threshold(self.wiring, self.options)
        self.engine = self._engine()
        self._check_size()
        for index, learner in enumerate(self.learners):
            self._check_learner(index, learner)

    @property
    def bytes_per_run(self) -> int:
        """Working memory: the agents' tables, and the policies kept for measuring."""
        copies = TABLES_PER_AGENT + 4 * (np.size(self.options.checkpoints) + 1)
        return 8 * policy_starts(self.wiring)[-1] * copies

    def describe(self) -> dict[str, Any]:
        """All that results need to know of it, as plain data."""
        basic = self.wiring.game
        return {
            "learner": self.lineup.label,
            "specs": self.lineup.specs,
            "game": describe_game(self.game),
            "game_keywords": self.game.keywords(),
            "parameters": self.parameters,
            "family": self.family,
            "runs": self.runs,
            "engine": self.engine,
            "threshold": self.threshold,
            "standard_payoffs": basic.standard_payoffs,
            "has_errors": basic.has_errors,
            "uses_reveal": any(map(uses_reveal, self.learners)),
            "exploration": [_known(each, "least_exploration") for each in self.learners],
            "win_stay": self._is_win_stay(),
        }

    def _engine(self) -> str:
        others = [each for each in self.learners if not isinstance(each, Rule)]
        if self.options.engine == "compiled" and others:
            raise InputError(
                f'engine "compiled" takes table rules only, and {_name(others[0])} is not a '
                'lewis_agents.Rule. Use "auto" or "env"'
            )
        return "env" if others or self.options.engine == "env" else "compiled"

    def _check_size(self) -> None:
        results = 8 * self.runs * (9 + 3 * np.size(self.options.checkpoints))
        for need, what in [(self.bytes_per_run, "one run"), (results, f"{self.runs:,} runs")]:
            if need > MAX_BYTES:
                raise InputError(
                    f"game is too large: {what} would need about {need / 2**30:,.0f} GiB of "
                    f"memory, and the limit is {MAX_BYTES >> 30}. Use fewer types, nodes, "
                    "checkpoints or runs"
                )

    def _check_learner(self, index: int, learner: Any) -> None:
        seat, game = self.wiring.seats[index], self.wiring.game
        if isinstance(learner, SB3):
            learner.require()
        if uses_reveal(learner) and not self.wiring.is_pair:
            raise InputError(f"{self.lineup.label} uses reveal, which only two-player games offer")
        if isinstance(learner, Rule):
            learner.check_payoffs(
                game.receiver_payoffs if seat.role == "receiver" else game.sender_payoffs
            )
            vet(learner, seat.observations, seat.actions)

    def _is_win_stay(self) -> bool:
        """Whether the theory of win-stay/lose-inaction holds for these runs."""
        game, options = self.wiring.game, self.options
        patience = min(_known(each, "win_stay_patience") for each in self.learners)
        if not (patience and isinstance(self.game, Game) and game.standard_payoffs):
            return False
        # A learned signal goes on failing only while other types send it before its own does.
        rarest = game.prior[game.prior > 0].min()
        forgets = math.exp(-patience * math.log1p(rarest * game.signals))
        plain = options.criterion in ("policy", "greedy") and options.threshold is None
        return plain and forgets < 1e-12 and not game.has_errors and game.signals >= game.types


def describe_game(game: AnyGame) -> str:
    keywords = game.keywords()
    if "players" in keywords:
        keywords["players"] = "(" + " ".join(keywords["players"]) + ")"
    if isinstance(keywords.get("graph"), list):
        keywords["graph"] = f"({len(keywords['graph'])} edges)"
    return ", ".join(f"{key}={_short(value)}" for key, value in keywords.items())


def _short(value: Any) -> str:
    if not isinstance(value, list):
        return f"{value:g}" if isinstance(value, float) else str(value)
    items = [f"{item:.3g}" if isinstance(item, float) else _short(item) for item in value[:8]]
    return f"[{' '.join(items)}{f' … {len(value)} in all' if len(value) > 8 else ''}]"


def _threshold(wiring: Wiring, options: Options) -> float | None:
    theta = options.threshold
    if theta is None:
        return wiring_measures.threshold(wiring)
    measures.refuse_if_passed(theta, wiring_measures.random_play(wiring))
    best = float(wiring.game.prior @ best_payoffs(wiring.game))
    if theta > best + measures.MARGIN:
        raise refusal("threshold", f"at most {best:g}, the highest expected payoff", theta)
    return theta


def _known(learner: Any, name: str) -> float:
    """A subclass with methods of its own need not be as its parent says."""
    return getattr(learner, name, 0.0) if getattr(learner, "built_in", True) else 0.0


def uses_reveal(learner: Any) -> bool:
    if isinstance(learner, Rule):
        return learner.watches
    return hasattr(learner.func if isinstance(learner, partial) else learner, "reveal")


def _name(learner: Any) -> str:
    if isinstance(learner, str):
        return canonical_spec(learner)
    if isinstance(learner, Pair):
        return f"{_name(learner.sender)} → {_name(learner.receiver)}"
    if isinstance(learner, SB3):
        algorithm = getattr(learner.algorithm, "__name__", learner.algorithm)
        return _with_keys(algorithm, learner.settings)
    if isinstance(learner, partial):
        return _with_keys(_name(learner.func), learner.keywords)
    if isinstance(learner, Rule):
        return _with_keys(type(learner).__name__, learner.parameters())
    return getattr(learner, "__name__", type(learner).__name__)


def _with_keys(name: str, keys: dict[str, Any]) -> str:
    shown = (
        f"{key}={value if isinstance(value, int | float | str | list | dict) else _name(value)}"
        for key, value in keys.items()
    )
    return f"{name}({', '.join(shown)})" if keys else name
