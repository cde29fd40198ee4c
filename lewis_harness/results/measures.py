"""What is measured of each run.

`MEASURES` drives the arrays of results, their files, summaries, curves, plots and tables, so a new
measure is one entry there.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np

from lewis_env.checks import Floats, Ints
from lewis_env.games.payoffs import possible_payoffs
from lewis_env.games.script import Script
from lewis_env.measures import exact, languages, topography
from lewis_env.measures.optimum import success_limits
from lewis_harness.engine.metrics import OutcomesWithMetrics
from lewis_harness.engine.run_loop import Outcomes
from lewis_harness.jobs.judging import meanings_of
from lewis_harness.jobs.setting import Setting, pays_for_matches
from lewis_harness.reports.tables import Column, Summary
from lewis_harness.results.guessing import GuessingSnapshot
from lewis_harness.results.kinds import has_language, has_policies, over_time, snapshot_type
from lewis_harness.results.language import LanguageSnapshot
from lewis_harness.results.snapshots import Snapshot

Columns = dict[str, np.ndarray]


class Curve(NamedTuple):
    """How a measure is followed over the checkpoints."""

    title: str
    limits: Callable[[Script], tuple[float, float]]  # what one run's value lies between


class Measure(NamedTuple):
    """A number for each run, NaN where a run has none. Summaries hold its mean."""

    name: str
    compute: Callable[[Snapshot], Floats]
    applies: Callable[[Setting], bool] = lambda setting: True
    column: Column | None = None  # in tables
    curve: Curve | None = None
    at_end: bool = True  # False if it is only a curve


def _held(runs: Snapshot) -> Floats:
    """Under a schedule a run ends at the cap, which may cut its hold short."""
    options, outcomes = runs.setting.options, runs.outcomes
    after = (outcomes.played - outcomes.games)[: runs.count] - options.counts_from
    watched = np.where(outcomes.converged[: runs.count], after.clip(max=options.hold), 0)
    return outcomes.held[: runs.count] / np.where(watched, watched, np.nan)


def _greedy_success(runs: Snapshot) -> Floats:
    """Of the failed runs only."""
    rates = np.full(runs.count, np.nan)
    failed = ~runs.outcomes.converged[: runs.count] & ~np.isnan(runs.success)
    if failed.any():
        rates[failed] = runs.greedy_success(failed)
    return rates


def _earned_between_checkpoints(runs: Snapshot) -> Floats:
    totals = runs.outcomes.earned_by.reshape(runs.outcomes.rows, -1)[: runs.count, :-1]
    games = np.diff(runs.setting.options.checkpoints, prepend=0)
    return (np.diff(totals, prepend=0) / games)[:, runs.moments]


def _payoff_limits(script: Script) -> tuple[float, float]:
    ends = [possible_payoffs(script, script.moves[end]) for end in (0, -1)]
    return sum(each.min() for each in ends) / 2, sum(each.max() for each in ends) / 2


def _payoff(role: str) -> Measure:
    """The expected payoff of the role's first move, where it is not simply the success rate."""

    def roles(setting: Setting) -> list[str]:
        return [move.role for move in setting.game.script.moves]

    def compute(runs: Snapshot) -> Floats:
        move = roles(runs.setting).index(role)
        return exact.expected_payoff(runs.setting.game.script, runs.policies, move)

    def applies(setting: Setting) -> bool:
        if not has_policies(setting):
            return False
        return role in roles(setting) and not pays_for_matches(setting.game.script)

    return Measure(f"{role}_payoff", compute, applies, Column(f"{role} payoff", ".4g", final=True))


def _has_feedback(setting: Setting) -> bool:
    return setting.game.script.next_type is not None and has_policies(setting)


def _chains(runs: Snapshot) -> Floats:
    chains = runs.outcomes.chains if isinstance(runs.outcomes, OutcomesWithMetrics) else {}
    return np.array([chains.get(row, 1) for row in range(runs.count)], np.float64)


def _several_chains(summary: Summary) -> bool:
    return (summary.get("chains") or 1) > 1


def _long_run_erring(summary: Summary) -> bool:
    return summary.get("long_run_success") != summary.get("long_run_success_with_errors")


def _length_limits(script: Script) -> tuple[float, float]:
    positions = len(script.moves[0].action_parts)
    return (positions if script.end is None else 0), positions


def _of_regions(statistic: Callable[[Ints], int]) -> Callable[[Snapshot], Floats]:
    def compute(runs: Snapshot) -> Floats:
        if runs.region_sizes is None:
            return np.full(runs.count, np.nan)
        return np.array([statistic(sizes) for sizes in runs.region_sizes], np.float64)

    return compute


def has_regions(setting: Setting) -> bool:
    on_graph = getattr(setting.game, "on_graph", setting.game.script.members > 1)
    return on_graph and setting.threshold is not None


def _erring(summary: Summary) -> bool:
    return summary["success"] != summary["success_with_errors"]


def _success_tells(summary: Summary) -> bool:
    """Elsewhere it only repeats that the runs are above θ."""
    no_passing = summary["criterion"] in (None, "cumulative")
    beside = "regions" in summary or "long_run_success" in summary or "by_play" in summary
    beside = beside or "worst_edge" in summary
    return no_passing or _erring(summary) or summary["lasted"] is False or beside


def _earnings_tell(summary: Summary) -> bool:
    """Where payoffs are judged, or where a policy is only the agent's own word."""
    return summary["criterion"] in ("cumulative", "window") or summary["engine"] == "env"


def _of_language(
    name: str,
    compute: Callable[[LanguageSnapshot], Floats],
    title: str,
    legend: str,
    limits: Callable[[Script], tuple[float, float]] = lambda script: (0, 1),
    applies: Callable[[Script], bool] = lambda script: True,
    tells: Callable[[Summary], bool] = lambda summary: "by_play" in summary,
    with_interval: bool = False,
) -> Measure:
    return Measure(
        name,
        lambda runs: compute(cast(LanguageSnapshot, runs)),
        lambda setting: has_language(setting) and applies(setting.game.script),
        Column(title, ".3f", tells, of_language=True, legend=legend, with_interval=with_interval),
        Curve(legend, limits),
    )


_LANGUAGE_MEASURES = (
    _of_language(
        "held_out_success",
        lambda runs: runs.languages.held_out_success,
        "held-out",
        "success on held-out meanings",
        applies=lambda script: meanings_of(script).held_out_count > 0,
        with_interval=True,
    ),
    _of_language(
        "shuffled_success",
        lambda runs: runs.languages.shuffled_success,
        "shuffled",
        "success with shuffled messages",
    ),
    _of_language(
        "topographic_similarity",
        lambda runs: runs.structure(topography.topographic_similarity),
        "topsim",
        "topographic similarity",
        lambda script: (-1, 1),
        with_interval=True,
    ),
    _of_language(
        "positional_disentanglement",
        lambda runs: runs.structure(languages.positional_disentanglement),
        "posdis",
        "positional disentanglement",
    ),
    _of_language(
        "bag_of_symbols_disentanglement",
        lambda runs: runs.structure(languages.bag_of_symbols_disentanglement),
        "bosdis",
        "bag-of-symbols disentanglement",
    ),
    _of_language(
        "message_entropy",
        lambda runs: runs.entropy,
        "bits",
        "message entropy",
        lambda script: (0, math.log2(min(script.moves[0].actions, meanings_of(script).count))),
    ),
    _of_language(
        "message_length",
        lambda runs: runs.usage(languages.length),
        "symbols",
        "message length",
        _length_limits,
        tells=lambda summary: summary.get("end_symbol") is not None,
    ),
)
MEASURES = (
    Measure("held", _held, column=Column("held", ".1%")),
    Measure(
        "success",
        lambda runs: runs.success,
        column=Column("success", ".3f", _success_tells, final=True),
        curve=Curve("success without errors", success_limits),
    ),
    Measure(
        "success_with_errors",
        lambda runs: runs.success_with_errors,
        column=Column("with errors", ".3f", _erring, final=True),
        curve=Curve("success with errors", success_limits),
    ),
    Measure(
        "long_run_success",
        lambda runs: runs.long_run_success,
        _has_feedback,
        Column("long run", ".3f", final=True),
        Curve("long-run success without errors", success_limits),
    ),
    Measure(
        "long_run_success_with_errors",
        lambda runs: runs.long_run_success_with_errors,
        _has_feedback,
        Column("long run with errors", ".3f", _long_run_erring, final=True),
        Curve("long-run success with errors", success_limits),
    ),
    Measure("chains", _chains, _has_feedback, Column("chains", ",.0f", _several_chains)),
    Measure(
        "worst_edge",
        lambda runs: cast(GuessingSnapshot, runs).by_meeting.min(axis=-1),
        lambda setting: snapshot_type(setting) is GuessingSnapshot,
        Column("worst edge", ".3f", lambda summary: "worst_edge" in summary, final=True),
        Curve("success on the worst edge", success_limits),
    ),
    Measure("greedy_success", _greedy_success),
    Measure(
        "information",
        lambda runs: exact.mutual_information(runs.setting.game.script, runs.policies),
        has_policies,
        curve=Curve("mutual information (bits)", lambda script: (0, math.log2(len(script.prior)))),
        at_end=False,
    ),
    Measure(
        "earned",
        lambda runs: runs.outcomes.earned[: runs.count],
        column=Column("earned", ".3f", _earnings_tell),
    ),
    Measure(
        "earned",
        _earned_between_checkpoints,
        curve=Curve("earned since the last checkpoint", _payoff_limits),
        at_end=False,
    ),
    Measure(
        "earned_lately",
        lambda runs: runs.outcomes.earned_lately[: runs.count],
        column=Column("lately", ".3f", _earnings_tell, final=True),
    ),
    _payoff("sender"),
    _payoff("receiver"),
    Measure("regions", _of_regions(len), has_regions, Column("regions", ".1f")),
    Measure(
        "largest_region",
        _of_regions(lambda sizes: sizes.max(initial=0)),
        has_regions,
        Column("largest region", ".1f"),
    ),
    *_LANGUAGE_MEASURES,
    Measure(
        "perfect_positional_disentanglement",
        lambda runs: cast(LanguageSnapshot, runs).perfect_disentanglement,
        has_language,
    ),
)
OF_LANGUAGE = tuple(each.name for each in _LANGUAGE_MEASURES)
AT_END = tuple(each.name for each in MEASURES if each.at_end)
CURVES = {each.name: each.curve for each in MEASURES if each.curve}
TABLE_COLUMNS = {each.name: each.column for each in MEASURES if each.column}


def measure(setting: Setting, outcomes: Outcomes, runs: range) -> Columns:
    """The arrays of the `runs` at the top of `outcomes`. A curve is `[run, checkpoint]`."""
    if not (count := len(runs)):
        return {}
    timeline, checkpoints = setting.timeline, np.array(setting.options.checkpoints, np.int64)
    phases = [setting.in_phase(phase) for phase in range(len(timeline.games))]
    end = snapshot_type(setting)(phases[-1], outcomes, runs, -1)
    path = over_time(setting, outcomes, runs, checkpoints)
    before_end = None  # the path without its last checkpoint, if that would only repeat the end
    if path and (outcomes.played[:count] == checkpoints[-1]).all():
        before_end = over_time(setting, outcomes, runs, checkpoints[:-1])
    columns = {name: getattr(outcomes, name)[:count] for name in ("games", "converged", "played")}
    if setting.options.keep:
        columns["policies"] = outcomes.policies[:count, -1].copy()
    for each in (each for each in MEASURES if any(map(each.applies, phases))):
        if each.at_end:
            columns[each.name] = each.compute(end)
        if each.curve and path:
            if each.at_end and before_end is not None:
                parts = [*map(each.compute, before_end), columns[each.name][:, None]]
            else:
                parts = list(map(each.compute, path))
            columns[f"curve_{each.name}"] = np.hstack(parts)
    if isinstance(outcomes, OutcomesWithMetrics):
        columns |= {f"curve_{name}": curve[:count] for name, curve in outcomes.metrics.items()}
    return columns
