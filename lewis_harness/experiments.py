"""`simulate` and `compare`, and the one path that every job takes."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from lewis_agents import SB3, Rule
from lewis_agents.neural import sb3
from lewis_env.checks import refusal
from lewis_env.games.building import AnyGame
from lewis_harness.jobs.learners import Lineup, lineup
from lewis_harness.jobs.options import Options
from lewis_harness.jobs.progress import progress_bar
from lewis_harness.jobs.scheduling import Task, checked_workers, rehearse, run_tasks
from lewis_harness.jobs.setting import Setting
from lewis_harness.results.chunks import Chunk, Failure
from lewis_harness.results.runs import Results
from lewis_harness.results.study import Problem, RunError, Study

DEFAULT_RUNS = 100
COMPARE_HOLD = 1000
PAPER_RULES = (
    *("win-stay-lose-inaction", "roth-erev", "roth-erev-robust"),
    *("q-learning", "softmax-q-learning", "learning-automaton"),
)
SB3_LEARNERS = ("ppo", "a2c", "dqn", "ppo-tuned", "a2c-tuned", "dqn-tuned")
Folder = str | Path | None


def simulate(
    game: AnyGame,
    agent: Any = None,
    *,
    sender: Any = None,
    receiver: Any = None,
    relay: Any = None,
    runs: int = DEFAULT_RUNS,
    workers: int | None = None,
    scheduler: str | None = None,
    out: Folder = None,
    progress: bool = True,
    **options: Any,
) -> Results:
    """Play independent runs of one setting.

    Args:
        game: A `Game`, `Wiring` or `Population`.
        agent: The learner, or its spec, for every role that is not given its own.
        runs: The first k runs are the same for any number of runs, and of workers.
        workers: Threads for table rules, processes for other agents; all cores by default.
        scheduler: The address of a Dask scheduler that does the work instead.
        out: A folder that results go to as they finish, and from which a job goes on.
        progress: Show a bar, if standard error is a terminal.
        options: `max_games`, `seed`, `criterion`, `threshold`, `hold`, `window`, `relabel`,
            `engine` and `checkpoints`; see `Options`.
    """
    players = lineup(agent, sender=sender, receiver=receiver, relay=relay)
    setting = Setting(game, players, options_for(out, options), runs)
    try:
        return run_settings([setting], workers, scheduler, out, progress)[0]
    except RunError as wrapper:
        error: Any = wrapper.__cause__
        error.add_note(str(wrapper))
    raise error


def compare(
    game: AnyGame,
    agents: Iterable[Any] | Mapping[str, Any] | None = None,
    *,
    runs: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    out: Folder = None,
    progress: bool = True,
    **options: Any,
) -> Study:
    """Play several learners on one game, each in all roles; a `Pair` mixes two.

    `agents` may map names to learners. By default they are the paper's rules and, if it is
    installed, Stable-Baselines3's PPO, A2C and DQN, stock and tuned. Unless `runs` is given,
    slower learners get fewer. `hold` is 1,000 by default. The rest is as in `simulate`.

    If a learner raises, the others finish, and then a `RunError` carries their results.
    """
    notes = []
    if agents is None:
        agents = PAPER_RULES + SB3_LEARNERS * sb3.installed()
        notes = [] if sb3.installed() else [f"PPO, A2C and DQN were left out. {sb3.MISSING}."]
    if isinstance(agents, str) or not isinstance(agents, Iterable):
        raise refusal("agents", "a list of learners", agents)
    named = agents.items() if isinstance(agents, Mapping) else [(None, each) for each in agents]
    lineups = [lineup(each, None if name is None else str(name)) for name, each in named]
    if not lineups:
        raise refusal("agents", "at least one learner", [])
    shared = options_for(out, {"hold": COMPARE_HOLD} | options)
    settings = [
        Setting(game, each, shared, _usual_runs(each) if runs is None else runs)
        for each in _told_apart(lineups)
    ]
    study = run_settings(settings, workers, scheduler, out, progress)
    study.notes += notes
    return study


def options_for(out: Folder, keywords: dict[str, Any]) -> Options:
    """Without a seed, a job that goes on from a folder takes that folder's."""
    if out is not None and keywords.get("seed") is None:
        from lewis_harness.results.store import read_manifest

        keywords = keywords | {"seed": read_manifest(Path(out)).get("seed")}
    return Options.of(keywords)


def run_settings(
    settings: Sequence[Setting],
    workers: int | None = None,
    scheduler: str | None = None,
    out: Folder = None,
    progress: bool = True,
    partial_job: bool = False,
) -> Study:
    """Play settings that share their options, into memory or into the folder `out`."""
    workers, options = checked_workers(workers), settings[0].options
    kept: list[list[Chunk]] = [[] for _ in settings]
    problems: dict[int, tuple[Problem, Failure]] = {}
    with ExitStack() as stack:
        store = None
        if out is None:
            entries = [setting.describe() for setting in settings]
            tasks = [Task(index, 0, setting.runs) for index, setting in enumerate(settings)]
        else:
            from lewis_harness.results.store import writing

            store = stack.enter_context(writing(Path(out)))
            entries, tasks = store.plan(settings, partial_job)
        advance = stack.enter_context(progress_bar(sum(t.stop - t.start for t in tasks), progress))
        rehearse([settings[index] for index in sorted({task.setting for task in tasks})])
        if store:
            store.begin(entries, options)

        def deliver(index: int, chunk: Chunk) -> None:
            entry, failure = entries[index], chunk.failure
            advance(chunk.stop - chunk.start, entry["learner"])
            if chunk.columns and store:
                store.add(entry, chunk)
            elif chunk.columns:
                kept[index].append(chunk)
            if failure and (index not in problems or failure.run < problems[index][1].run):
                error = f"{type(failure.error).__name__}: {failure.error}"
                place = entry["learner"], entry["game"], options.seed or 0, failure.run
                problems[index] = Problem(*place, error, failure.trace), failure
                if store:
                    store.add_problem(entry, problems[index][0])

        tick = store.flush_if_due if store else lambda soon=0: None
        run_tasks(settings, tasks, deliver, tick, workers, scheduler)
    if store:
        study = store.study(entries, settings)
    else:
        done = [
            Results(entries[index], options, kept[index], setting)
            for index, setting in enumerate(settings)
            if index not in problems
        ]
        listed = [problem for problem, _ in problems.values()]
        study = Study([results.description for results in done], done.__getitem__, listed)
    if problems:
        raise RunError(study) from next(iter(problems.values()))[1].error
    return study


def _usual_runs(players: Lineup) -> int:
    def runs(learner: Any) -> int:
        if isinstance(learner, SB3):
            return 10 if learner.batch_size > 1 else 3
        return 1000 if isinstance(learner, Rule) else 20

    return min(map(runs, players.learners.values()))


def _told_apart(lineups: list[Lineup]) -> list[Lineup]:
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
