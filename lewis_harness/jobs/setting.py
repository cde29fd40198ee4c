"""A setting: one game with a learner in every role, checked before any work starts."""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import product
from typing import Any

import numpy as np

from lewis_agents import CompositionalReceiver, Rule
from lewis_agents.rules.frozen import trained_on
from lewis_agents.runtime.vetting import vet
from lewis_env.checks import InputError, at, refusal, whole_number
from lewis_env.games.meanings import Meanings
from lewis_env.games.payoffs import possible_payoffs
from lewis_env.games.script import Script, Scripted
from lewis_env.games.tabular import as_tables
from lewis_env.measures.thresholds import bar, threshold
from lewis_env.protocol import placed
from lewis_harness.jobs.changes import timeline
from lewis_harness.jobs.judging import (
    can_be_relabelled,
    describe_judging,
    is_judged_by_play,
    meanings_of,
    played_entries,
    sample_blurs_threshold,
    table_entries,
)
from lewis_harness.jobs.labels import label_of
from lewis_harness.jobs.learners import Lineup, Profile
from lewis_harness.jobs.nodes import keys_by_member
from lewis_harness.jobs.options import MAX_RUNS, Options
from lewis_harness.jobs.stacking import stack_width

MAX_BYTES = 8 << 30
MAX_KEPT_BYTES = 2 << 30  # of the last policies of one job
TABLES_PER_AGENT = 8  # at most about this many arrays of a policy's size
ENV_WORLD = "lewis_harness.engine.env_world:env_world"
STACK_WORLD = "lewis_harness.engine.stack_world:stack_world"
_threshold = lru_cache(maxsize=1)(threshold)  # a sweep's settings of one game follow each other


@dataclass
class Setting:
    """`game` is the one that a run begins with.

    A *kind* of agent is a learner in a move. `learners`, `profiles`, `moves` and `places` have an
    entry for each: first those of the script's moves, in order, and then any that `by_node` adds.
    `kinds[move * members + member]` is each agent's.
    """

    game: Scripted
    lineup: Lineup
    options: Options
    runs: int
    parameters: dict[str, Any] = field(default_factory=dict)  # its place in a sweep's grid
    family: str = ""  # names the grid
    fixed: dict[str, Any] = field(default_factory=dict)  # the keys that do not vary in that grid

    by_play = False  # whether runs are judged by playing fixed games, and not from policy tables
    compiled_only = "takes table rules only, and {} is not a lewis_agents.Rule"

    def __post_init__(self) -> None:
        self.runs = whole_number("runs", self.runs, 1, MAX_RUNS)
        self.kept_agents: dict[int, Any] = {}  # `KeptAgents` by run, as runs come in
        self._fill_places(script_of(self.game))
        self.timeline = timeline(self.game, self.options.schedule)
        self._prepare()

    def _prepare(self) -> None:
        """Check the learners, and settle how runs are played and judged.

        `world` names the context manager that plays them; none is the compiled engine's.
        """
        self._find_threshold()
        unasked = self.options.threshold is None and not self._is_sampled
        if unasked and sample_blurs_threshold(self.last_game.script):
            self.threshold: float | None = None
        self.engine, scripts = self._engine(), [game.script for game in self.timeline.games]
        for move, learner in zip(self.moves, self.learners, strict=True):
            placed(learner, scripts[0], scripts[0].moves[move])
        self.by_play = is_judged_by_play(scripts, self.profiles, self.options.criterion)
        self._check_size()
        for move, learner, profile in zip(self.moves, self.learners, self.profiles, strict=True):
            self._check_learner(move, learner, profile)
        self.stack_width = stack_width(scripts, self.learners, self.options)
        self.world = STACK_WORLD if self.stack_width else ENV_WORLD if self.engine == "env" else ""

    def _find_threshold(self) -> None:
        with at("after the schedule's last change" if len(self.timeline.games) > 1 else ""):
            script, given = self.last_game.script, self.options.threshold
            self.threshold = _threshold(script, given, self._is_sampled)

    @property
    def _is_sampled(self) -> bool:
        return self.options.criterion in ("window", "cumulative")

    @property
    def scripts(self) -> list[Script]:
        """Each phase's, as policy tables are laid out and judged by it."""
        return [as_tables(game.script) for game in self.timeline.games]

    @property
    def bar(self) -> float:
        """What a rate must exceed to pass θ."""
        return bar(self.last_game.script, self.threshold or 0.0)

    @property
    def relabelled(self) -> list[bool]:
        """By kind of agent."""
        script, relabel = self.game.script, self.options.relabel
        return [
            relabel and can_be_relabelled(script, script.moves[move]) and not profile.frozen
            for move, profile in zip(self.moves, self.profiles, strict=True)
        ]

    @property
    def last_game(self) -> Scripted:
        """The game in which a run ends, and is judged."""
        return self.timeline.games[-1]

    @cached_property
    def knows_held_out(self) -> bool:
        """Whether a frozen agent was trained on meanings that this game holds out."""
        here = meanings_of(self.game.script)
        return any(here.holds_out_any_of(e) for known in self._frozen.values() for e in known)

    @property
    def _frozen(self) -> dict[str, tuple[Meanings, ...]]:
        """In a game of messages: what each frozen agent was trained on, by its role."""
        kinds = zip(self.places, self.learners, self.profiles, strict=True)
        found = {role: trained_on(learner) for role, learner, profile in kinds if profile.frozen}
        return found if self.game.script.structured else {}

    def in_force(self, games: int) -> tuple[Scripted, float | None]:
        """The game and θ by which policies are measured after so many games."""
        game, given = self.timeline.game_after(games), self.options.threshold
        if game is self.last_game:
            return game, self.threshold
        return game, threshold(game.script) if given is None else given

    def in_phase(self, phase: int) -> "Setting":
        """For measuring: the same, with the `game` of that phase of the schedule."""
        changed = copy(self)
        changed.game = self.timeline.games[phase]
        return changed

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"kept_agents": {}}

    @property
    def snapshot_size(self) -> int:
        """The entries that a run leaves at a checkpoint: all policies, or the fixed games."""
        return (played_entries if self.by_play else table_entries)(self.game.script)

    @property
    def bytes_per_run(self) -> int:
        """Working memory: the agents' tables, recent payoffs, and the policies to measure."""
        copies = TABLES_PER_AGENT + 4 * (np.size(self.options.checkpoints) + 1)
        tables = [
            self.game.script.moves[move].observations * self.game.script.moves[move].actions
            for move, profile in zip(self.moves, self.profiles, strict=True)
            if self.by_play and profile.rule is not None
        ]
        entries = self.snapshot_size * copies + TABLES_PER_AGENT * sum(tables)
        return 8 * (entries + self.options.window)

    def describe(self) -> dict[str, Any]:
        """All that results need to know of it, as plain data."""
        script, lineup = self.last_game.script, self.lineup
        exploration = np.array([profile.exploration for profile in self.profiles])[self.kinds]
        return {
            "learner": lineup.label,
            "specs": lineup.specs and {key: lineup.specs[lineup.source(key)] for key in self._keys},
            "game": label_of(keywords := self.game.keywords()),
            "game_keywords": keywords,
            "parameters": self.parameters,
            "family": self.family,
            "fixed": self.fixed,
            "runs": self.runs,
            "engine": self.engine,
            "threshold": self.threshold,
            "standard_payoffs": pays_for_matches(script),
            "has_errors": script.has_errors,
            "uses_reveal": any(profile.uses_reveal for profile in self.profiles),
            "exploration": exploration.reshape(len(script.moves), -1).min(axis=1).tolist(),
            "win_stay": self._is_win_stay(),
            "language": self._describe_language(),
            "trained_on": {
                role: [each.keywords() for each in known] for role, known in self._frozen.items()
            },
        }

    def _describe_language(self) -> dict[str, float | None] | None:
        script = self.last_game.script
        if not script.structured:
            return None
        return describe_judging(script, self.by_play, self.knows_held_out)

    def _fill_places(self, script: Script) -> None:
        lineup, own = self.lineup, keys_by_member(script, self.lineup.given)
        roles = [move.role for move in script.moves] if len(own) < script.members else []
        self._keys = [*roles, *dict.fromkeys(own.values())]  # of the learners that play
        playing = set(map(lineup.source, self._keys))
        for role in lineup.given:
            # A sweep may give more and more nodes a learner of their own, and at last all.
            if role not in playing and (roles or role not in ("agent", "sender", "receiver")):
                cause = "every role has its own" if role == "agent" else f"the game has no {role}s"
                raise InputError(f"{role} is given, but {cause}")
        # Nodes that were given the same learner are of one kind, known by the first of them.
        firsts: dict[int, str] = {}
        keys = {m: firsts.setdefault(id(lineup.given[key]), key) for m, key in sorted(own.items())}
        usual = None if roles else keys[0]
        numbers = {(move, usual): move for move in range(len(script.moves))}
        self.kinds = np.arange(len(script.moves)).repeat(script.members)
        for move, (member, key) in product(range(len(script.moves)), keys.items()):
            self.kinds[move * script.members + member] = numbers.setdefault(
                (move, key), len(numbers)
            )
        self.moves, self.learners, self.profiles, self.places = [], [], [], []
        for move, node in numbers:
            role = script.moves[move].role
            learner, profile = lineup.fill(role, node)
            self.moves.append(move)
            self.learners.append(learner)
            self.profiles.append(profile)
            self.places.append(f"{role} at {node}" if node else role)

    def _engine(self) -> str:
        others = [profile.name for profile in self.profiles if not profile.compiled]
        if self.options.engine == "compiled" and others:
            cause = self.compiled_only.format(others[0])
            raise InputError(f'engine "compiled" {cause}. Use "auto" or "env"')
        return "env" if others or self.options.engine == "env" else "compiled"

    def _check_size(self, sizes: str = "types, nodes") -> None:
        results = 8 * self.runs * (9 + 3 * np.size(self.options.checkpoints))
        for need, what in [(self.bytes_per_run, "one run"), (results, f"{self.runs:,} runs")]:
            if need > MAX_BYTES:
                raise InputError(
                    f"game is too large: {what} would need about {need / 2**30:,.0f} GiB of "
                    f"memory, and the limit is {MAX_BYTES >> 30}. Use fewer {sizes}, "
                    "checkpoints or runs"
                )

    def _check_learner(self, move: int, learner: object, profile: Profile) -> None:
        script = self.game.script
        if profile.two_way:
            raise InputError(
                f"{profile.name} speaks and hears by one memory, so it plays only the guessing "
                "game, which objects, words, context or feedback make"
            )
        if profile.missing:
            raise InputError(profile.missing)
        if profile.uses_reveal and script.revealed is None:
            raise InputError(f"{self.lineup.label} uses reveal, which only two-player games offer")
        self.timeline.check_batch(move, profile.name, profile.batch_size)
        for start, game in zip(self.timeline.starts, self.timeline.games, strict=True):
            with at(f"schedule at game {start:,}" if start else ""):
                self._check_offset(game.script, move)
                self._check_payoffs(learner, game.script, move)
        if profile.rule is not None:
            vet(profile.rule, script.moves[move].observations, script.moves[move].actions)

    def _check_offset(self, script: Script, move: int) -> None:
        if not (offset := self.options.payoff_offset):
            return
        payoffs = possible_payoffs(script, script.moves[move])
        if np.ptp(payoffs + offset) < np.ptp(payoffs) * (1 - 1e-6):
            raise refusal("payoff_offset", "small enough that rounding keeps payoffs apart", offset)

    def _check_payoffs(self, rule: object, script: Script, move: int) -> None:
        if not isinstance(rule, Rule | CompositionalReceiver):
            return
        offset = self.options.payoff_offset
        takes_any = rule.payoff_range == Rule.payoff_range
        if takes_any and type(rule).check_payoffs is Rule.check_payoffs:
            return  # listing the payoffs of a large game takes time
        payoffs = possible_payoffs(script, script.moves[move])
        try:
            rule.check_payoffs(payoffs + offset)
        except InputError as error:
            low, high = rule.payoff_range
            advice = f", with a payoff_offset of {offset:g}" if offset else ""
            if payoffs.min() < low and np.ptp(payoffs) <= high - low:
                needed = float(low - payoffs.min())
                advice += f". Give payoff_offset={needed!r} to shift what learners see"
            raise InputError(f"{error}{advice}") from None

    def _is_win_stay(self) -> bool:
        """Whether the theory of win-stay/lose-inaction holds for these runs."""
        script, options = self.last_game.script, self.options
        if not self.timeline.all_begin_anew(options.counts_from):
            return False
        patience = min(profile.win_stay_patience for profile in self.profiles)
        # Three steps are the type, the signal and the response, with no errors between them.
        basic = script.revealed is not None and len(script.steps) == 3 and script.members == 1
        if (
            script.structured
            or not (patience and basic and pays_for_matches(script))
            or options.payoff_offset
        ):
            return False
        # A learned signal goes on failing only while other types send it before its own does.
        prior, signals = script.prior, script.moves[0].actions
        forgets = math.exp(-patience * math.log1p(prior[prior > 0].min() * signals))
        plain = options.criterion in ("policy", "greedy") and options.threshold is None
        return plain and forgets < 1e-12 and signals >= len(prior)


def check_kept_size(settings: Sequence[Setting]) -> None:
    need = sum(8 * each.runs * each.snapshot_size for each in settings if each.options.keep)
    if need > MAX_KEPT_BYTES:
        raise InputError(
            f"keep would hold {need / 2**30:,.1f} GiB of policies, and the limit is "
            f"{MAX_KEPT_BYTES >> 30}. Use fewer runs, or leave it out: agents(run) then plays "
            "that run again"
        )


def script_of(game: Scripted) -> Script:
    script = getattr(game, "script", None)
    if not (isinstance(script, Script) and hasattr(game, "keywords")):
        allowed = "a game of lewis_env, such as a Game, or have a script and keywords()"
        raise refusal("game", allowed, game)
    return script


def pays_for_matches(script: Script) -> bool:
    """Whether every player gets 1 for a success, and else 0."""
    return all(
        len(move.payoff) == 1
        and all(factor.table is None for factor in (*move.payoff[0], *script.success))
        and move.payoff[0] == script.success
        for move in script.moves
    )
