"""Sets an engine up to play runs of a setting."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pkgutil import resolve_name

import numpy as np

from lewis_agents.runtime.compiler import Program
from lewis_agents.runtime.structs import aligned_zeros
from lewis_agents.runtime.table_making import RuleTable, fault_of
from lewis_agents.runtime.vetting import compiled_table
from lewis_env.checks import Floats, Ints
from lewis_env.games.script import Script
from lewis_harness.engine import run_loop
from lewis_harness.engine.agent_tables import agent_tables
from lewis_harness.engine.changing import changing
from lewis_harness.engine.interpreter import Interpreter, interpreter
from lewis_harness.engine.metrics import OutcomesWithMetrics
from lewis_harness.engine.pair_world import PairWorld, is_basic_pair, pair_engine
from lewis_harness.engine.recording import Recording
from lewis_harness.engine.recording_tables import record_tables
from lewis_harness.engine.run_loop import Outcomes, Plan, Recent, play_runs
from lewis_harness.engine.script_watcher import policy_starts
from lewis_harness.jobs.setting import Setting

POLICY_ENTRIES = 1 << 18  # at most, in the runs of one call, so that they stay in the cache
# Setting an engine up costs as much as several short runs, so large ones also come a few at a time.
FEW_RUNS, FEW_RUNS_ENTRIES = 16, 1 << 22
Advance = Callable[[int, int], None]  # `play_runs`, bound to a world
_CRITERIA = {
    "policy": run_loop.POLICIES,
    "greedy": run_loop.POLICIES,
    "window": run_loop.WINDOW,
    "cumulative": run_loop.CUMULATIVE,
}


@contextmanager
def playing(
    setting: Setting,
    runs: int,
    halt: Ints | None = None,
    checkpoints: Ints | None = None,
    recording: Recording | None = None,
) -> Iterator[tuple[Outcomes, Advance]]:
    """Room for the outcomes of up to `runs` runs, and the function that plays them."""
    plan = _plan(setting, halt, checkpoints)
    outcomes = _outcomes(setting, runs, plan.checkpoint_count)
    if not setting.world:
        yield outcomes, _compiled(setting, plan, outcomes, recording)
        return
    outcomes = OutcomesWithMetrics(**vars(outcomes))
    with resolve_name(setting.world)(setting, plan, outcomes, recording) as advance:
        yield outcomes, advance


def by_move(script: Script, flat: Floats) -> list[Floats]:
    """Views `[..., member, observation, action]` of flat policies."""
    starts, batch = policy_starts(script), flat.shape[:-1]
    return [
        flat[..., start:end].reshape(*batch, script.members, move.observations, move.actions)
        for move, start, end in zip(script.moves, starts, starts[1:], strict=False)
    ]


def _compiled(
    setting: Setting, plan: Plan, outcomes: Outcomes, recording: Recording | None
) -> Advance:
    script, logged = setting.game.script, recording.games if recording else 0
    greedy = setting.options.criterion == "greedy"

    def make(kind: int) -> RuleTable:
        step, rule = script.moves[setting.moves[kind]], setting.profiles[kind].rule
        assert rule is not None
        return compiled_table(rule, step.observations, step.actions, plan.alarm)

    made = list(map(make, range(len(setting.learners))))
    tables = [each.table for each in made]
    blanks = [table.block.copy() for table in tables]
    recent = Recent(aligned_zeros(plan.window), aligned_zeros(plan.window + 1))
    world: PairWorld | Interpreter
    if not (greedy or logged or setting.options.schedule or script.structured) and is_basic_pair(
        script
    ):
        world, play = pair_engine(script, tables, blanks, plan, outcomes, recent)
        blocks = [table.block[None] for table in tables]
    else:
        agents, blocks = agent_tables(tables, setting.kinds, lambda kind: make(kind).table)
        world = interpreter(setting, agents, blanks, plan, outcomes, recent, greedy, logged)
        play = Program(changing(world, setting.timeline), "the engine").bind_long(play_runs)

    def advance(first: int, budget: int) -> None:
        play(first, budget)
        if plan.alarm[0]:
            raise fault_of(made, blocks)
        if recording and outcomes.finished[0]:
            record_tables(recording, first + outcomes.finished.item() - 1, setting, world, blocks)

    return advance


def _plan(setting: Setting, halt: Ints | None, checkpoints: Ints | None) -> Plan:
    options, theta = setting.options, setting.threshold
    pauses = np.array(options.checkpoints if checkpoints is None else checkpoints, np.int64)
    return Plan(
        int(options.seed or 0),
        options.max_games,
        options.counts_from,
        bool(options.schedule),
        options.hold,
        run_loop.NO_CRITERION if theta is None else _CRITERIA[options.criterion],
        setting.bar,
        np.array(setting.relabelled),
        float(options.payoff_offset),
        pauses,
        len(pauses),
        options.window,
        aligned_zeros(1, np.int64),
        np.zeros(1, np.int64) if halt is None else halt,
    )


def _outcomes(setting: Setting, runs: int, checkpoints: int) -> Outcomes:
    entries, stack_width = setting.snapshot_size, setting.stack_width
    each = (checkpoints + 1) * entries
    few = min(FEW_RUNS, FEW_RUNS_ENTRIES // each)
    runs = min(runs, stack_width or max(1, few, POLICY_ENTRIES // each))
    games, held, played = np.empty((3, runs), np.int64)
    earned, lately = np.empty((2, runs))
    converged, policies = np.empty(runs, bool), np.empty(runs * (checkpoints + 1) * entries)
    finished, totals = aligned_zeros(1, np.int64), np.empty(runs * (checkpoints + 1))
    return Outcomes(
        games, converged, held, played, earned, lately, totals, policies, finished, runs, entries
    )
