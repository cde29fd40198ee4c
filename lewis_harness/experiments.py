"""`simulate`, `compare` and `sweep`, and the one path that every job takes."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from lewis_env.checks import flag, refusal
from lewis_env.games.script import Scripted
from lewis_harness.jobs.defaults import PAPER_RULES as PAPER_RULES
from lewis_harness.jobs.defaults import SB3_LEARNERS as SB3_LEARNERS
from lewis_harness.jobs.defaults import default_learners
from lewis_harness.jobs.labels import label_games
from lewis_harness.jobs.learners import Lineup, lineup, told_apart
from lewis_harness.jobs.progress import progress_bar
from lewis_harness.jobs.requests import Request, settings_for, single_setting
from lewis_harness.jobs.scheduling import Schedule, Task, checked_workers
from lewis_harness.jobs.setting import Setting
from lewis_harness.results import kept_agents
from lewis_harness.results.chunks import Chunk, Failure, play_chunk, rehearse
from lewis_harness.results.runs import Results
from lewis_harness.results.study import Problem, RunError, Study

if TYPE_CHECKING:
    from lewis_harness.results.store import Store

Folder = str | Path | None
OnResults = Callable[[Results], None] | None


class Size(NamedTuple):
    """What a dry run finds. `runs_left` leaves out those that the folder already holds."""

    settings: int
    runs: int
    runs_left: int
    max_games: int

    def __str__(self) -> str:
        return (
            f"{self.settings:,} settings and {self.runs:,} runs, of which {self.runs_left:,} are "
            f"left to play: at most {self.runs_left * self.max_games:,} games"
        )


def simulate(
    game: Scripted,
    agent: Any = None,
    *,
    sender: Any = None,
    receiver: Any = None,
    relay: Any = None,
    asker: Any = None,
    by_node: Mapping[Any, Any] | None = None,
    runs: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    out: Folder = None,
    progress: bool = True,
    **options: Any,
) -> Results:
    """Play independent runs of one setting.

    Args:
        game: A `Game`, `Wiring` or `Population`, or any game with a `script` and `keywords()`.
        agent: The learner, or its spec, for every role that is not given its own. A game's own
            roles are keywords too, as `sender` is.
        by_node: In a population, a mapping from nodes to learners of their own.
        runs: 100 by default. The first k runs are the same for any number of runs and of workers.
        workers: The most threads for table rules, or processes for other agents; by default as
            many as there are cores to use.
        scheduler: The address of a Dask scheduler that does the work instead.
        out: A folder that results go to as they finish, and from which a job goes on. Options
            that are left out, and `runs`, take its values. A higher `max_games` plays only its
            failed runs again.
        progress: Show a bar, if standard error is a terminal.
        options: See `Options`. `hold` is 1,000 by default unless all learners are table rules.
    """
    keywords = {
        "sender": sender,
        "receiver": receiver,
        "relay": relay,
        "asker": asker,
        "by_node": by_node,
        **options,
    }
    setting = single_setting(game, agent, runs, keywords, manifest_of(out))
    try:
        return run_settings([setting], workers, scheduler, out, progress)[0]
    except RunError as wrapper:
        error = wrapper.__cause__ or wrapper
        error.add_note(str(wrapper))
    raise error


def compare(
    game: Scripted,
    agents: Iterable[Any] | Mapping[str, Any] | None = None,
    *,
    by_node: Mapping[Any, Any] | None = None,
    runs: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    out: Folder = None,
    progress: bool = True,
    on_results: OnResults = None,
    **options: Any,
) -> Study:
    """Play several learners on one game, each in all roles; a `Pair` mixes two.

    `agents` may map names to learners. By default they are the paper's rules and, if it is
    installed, Stable-Baselines3's PPO, A2C and DQN, stock and tuned. For messages they are those of
    `compositional`, `reinforce`, `reinforce-supervised` and `q-learning` that can play the game,
    and for the guessing game those of `lexicon` and `cross-situational`.
    Unless `runs` is given, slower learners get fewer. `hold` is 1,000 by default. `on_results` is
    called with each learner's `Results` as soon as they are complete. The rest is as in `simulate`.

    If a learner raises, the others finish, and then a `RunError` carries their results.
    """
    notes: list[str] = []

    def settings_of(lineups: Iterable[Lineup]) -> list[Setting]:
        requests = [Request(game, each, runs) for each in lineups]
        return settings_for(requests, options, manifest_of(out), comparing=True)

    if agents is None:
        agents, notes = default_learners(game, lambda spec: settings_of([lineup(spec)]))
    if isinstance(agents, str) or not isinstance(agents, Iterable):
        raise refusal("agents", "a list of learners", agents)
    if not (on_results is None or callable(on_results)):
        raise refusal("on_results", "a function that takes a Results", on_results)
    named = agents.items() if isinstance(agents, Mapping) else [(None, each) for each in agents]
    lineups = [
        lineup(each, None if name is None else str(name), by_node=by_node) for name, each in named
    ]
    if not lineups:
        raise refusal("agents", "at least one learner", [])
    settings = settings_of(told_apart(lineups))
    study = run_settings(settings, workers, scheduler, out, progress, on_results=on_results)
    study.notes += notes
    return study


def sweep(
    source: str | Path | Mapping[str, Any],
    out: Folder = None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
    dry_run: bool = False,
) -> Any:
    """Play every game of a sweep with every learner. Returns a `Study`, or a dry run's `Size`.

    `source` is a TOML file, or a mapping of the same form, in which a learner may also be an
    object. All of it is checked before any work starts. It may hold just the settings that are new
    to `out`. The rest is as in `simulate`.
    """
    from lewis_harness.jobs.sweeps import read_sweep

    checked_workers(workers, scheduler)
    settings = read_sweep(source, manifest_of(out))
    if not flag("dry_run", dry_run):
        return run_settings(settings, workers, scheduler, out, progress, partial_job=True)
    runs = left = sum(setting.runs for setting in settings)
    if out is not None:
        from lewis_harness.results.resuming import plan_job
        from lewis_harness.results.store import Store

        _, tasks = plan_job(Store(Path(out)), settings, partial_job=True)
        left = sum(task.stop - task.start for task in tasks)
    options = settings[0].options
    longest = options.max_games if options.schedule else options.max_games + options.hold
    return Size(len(settings), runs, left, longest)


def manifest_of(out: Folder) -> dict[str, Any]:
    """What the folder says of the job that it holds; nothing if it is new."""
    if out is None:
        return {}
    if not isinstance(out, str | os.PathLike) or not str(out).strip():
        raise refusal("out", "the path of a folder", out)
    from lewis_harness.results.manifest import read_manifest

    return read_manifest(Path(out))


def run_settings(
    settings: Sequence[Setting],
    workers: int | None = None,
    scheduler: str | None = None,
    out: Folder = None,
    progress: bool = True,
    partial_job: bool = False,
    on_results: OnResults = None,
) -> Study:
    """Play settings that share their options, into memory or into the folder `out`."""
    workers, progress = checked_workers(workers, scheduler), flag("progress", progress)
    with ExitStack() as stack:
        store = None
        if out is None:
            entries = [setting.describe() for setting in settings]
            tasks = [Task(index, 0, setting.runs) for index, setting in enumerate(settings)]
        else:
            from lewis_harness.results.resuming import plan_job
            from lewis_harness.results.store import writing

            store = stack.enter_context(writing(Path(out)))
            entries, tasks = plan_job(store, settings, partial_job)
        if out is not None or len(entries) > 1:  # one that is alone has its label already
            label_games(entries)
        job = _Job(settings, entries, tasks, store)
        advance = stack.enter_context(progress_bar(sum(job.runs_left), progress))
        if len(settings) > 1 or settings[0].engine == "compiled":  # else no work can be lost
            rehearse(setting for setting, left in zip(settings, job.runs_left, strict=True) if left)
        if store:
            store.begin(entries, settings[0].options)

        def announce(index: int) -> None:
            if on_results and not job.runs_left[index] and index not in job.failures:
                on_results(job.results(index))

        def deliver(index: int, chunk: Chunk) -> None:
            advance(chunk.stop - chunk.start, entries[index]["learner"])
            job.add(index, chunk)
            announce(index)

        for index in range(len(settings)):
            announce(index)
        tick = store.flush_if_due if store else lambda soon: None
        Schedule(settings, play_chunk, deliver, tick).run(tasks, workers, scheduler)
        if store and not job.failures:
            store.end()
    study = job.study()
    if job.failures:
        raise RunError(study) from next(iter(job.failures.values())).error
    return study


class _Job:
    """Keeps the chunks that come in, in memory or in a folder."""

    def __init__(
        self,
        settings: Sequence[Setting],
        entries: list[dict[str, Any]],
        tasks: Sequence[Task],
        store: "Store | None",
    ) -> None:
        self.settings, self.entries, self.store = settings, entries, store
        self.chunks: list[list[Chunk]] = [[] for _ in settings]
        self.failures: dict[int, Failure] = {}  # each setting's first
        self.runs_left = [0] * len(settings)
        self.room_for_agents = kept_agents.MOST_RUNS
        for task in tasks:
            self.runs_left[task.setting] += task.stop - task.start

    def add(self, index: int, chunk: Chunk) -> None:
        self.runs_left[index] -= chunk.stop - chunk.start
        kept = list(chunk.agents.items())[: self.room_for_agents]
        self.settings[index].kept_agents.update(kept)
        self.room_for_agents -= len(kept)
        chunk = chunk._replace(agents={})
        if chunk.columns and self.store:
            self.store.add(self.entries[index], chunk)
        elif chunk.columns:
            self.chunks[index].append(chunk)
        if chunk.failure and chunk.failure.run <= self.failures.get(index, chunk.failure).run:
            self.failures[index] = chunk.failure
            if self.store:
                self.store.add_problem(self.entries[index], self._problem(index))

    def results(self, index: int) -> Results:
        entry, setting = self.entries[index], self.settings[index]
        if self.store:
            self.store.flush()
            return self.store.study([entry], [setting])[0]
        return Results(entry, setting.options, self.chunks[index], setting)

    def study(self) -> Study:
        if self.store:
            return self.store.study(self.entries, self.settings)
        done = [self.results(i) for i in range(len(self.settings)) if i not in self.failures]
        problems = list(map(self._problem, self.failures))
        return Study([results.description for results in done], done.__getitem__, problems)

    def _problem(self, index: int) -> Problem:
        entry, (run, error, trace) = self.entries[index], self.failures[index]
        seed, message = self.settings[index].options.seed or 0, f"{type(error).__name__}: {error}"
        return Problem(entry["learner"], entry["game"], seed, run, message, trace)
