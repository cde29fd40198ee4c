"""A setting: one game with a learner in every role, checked before any work starts."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lewis_agents import SB3, Rule
from lewis_agents.runtime.vetting import vet
from lewis_env.checks import InputError, refusal, whole_number
from lewis_env.games.building import AnyGame, as_wiring
from lewis_env.games.pair import Game
from lewis_env.games.wiring import Wiring
from lewis_env.measures.thresholds import threshold
from lewis_harness.engine.wiring_watcher import policy_starts
from lewis_harness.jobs.labels import describe_game
from lewis_harness.jobs.learners import Lineup, known, name_of, uses_reveal
from lewis_harness.jobs.options import MAX_RUNS, Options

MAX_BYTES = 8 << 30
TABLES_PER_AGENT = 8  # at most about this many arrays of a policy's size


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
        sampled = self.options.criterion in ("window", "cumulative")
        self.threshold = threshold(self.game.script, self.options.threshold, sampled)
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
            "exploration": [known(each, "least_exploration") for each in self.learners],
            "win_stay": self._is_win_stay(),
        }

    def _engine(self) -> str:
        others = [each for each in self.learners if not isinstance(each, Rule)]
        if self.options.engine == "compiled" and others:
            raise InputError(
                f'engine "compiled" takes table rules only, and {name_of(others[0])} is not a '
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
        patience = min(known(each, "win_stay_patience") for each in self.learners)
        if not (patience and isinstance(self.game, Game) and game.standard_payoffs):
            return False
        # A learned signal goes on failing only while other types send it before its own does.
        rarest = game.prior[game.prior > 0].min()
        forgets = math.exp(-patience * math.log1p(rarest * game.signals))
        plain = options.criterion in ("policy", "greedy") and options.threshold is None
        return plain and forgets < 1e-12 and not game.has_errors and game.signals >= game.types
