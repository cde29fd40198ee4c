"""A folder of results: `manifest.json`, and `runs/` with Parquet files."""

import json
import secrets
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from lewis_env.checks import InputError
from lewis_harness.jobs.identity import ENGINE_VERSION, identity_of, setting_id
from lewis_harness.jobs.labels import label_games
from lewis_harness.jobs.options import Options
from lewis_harness.jobs.scheduling import Task
from lewis_harness.jobs.setting import Setting
from lewis_harness.results import continuity, parquet
from lewis_harness.results.chunks import Chunk
from lewis_harness.results.manifest import (
    FORMAT_VERSION,
    MANIFEST,
    Entry,
    installed_versions,
    read_manifest,
)
from lewis_harness.results.measures import Columns
from lewis_harness.results.runs import Results
from lewis_harness.results.study import Problem, Study

FLUSH_SECONDS = 1.0
FLUSH_BYTES = 16 << 20
CHECKED_RUNS = 10  # of a setting that is added to, at most so many are played again,
CHECKED_SECONDS = 1.0  # and beyond the first only as many as once took this long
_NEW_FOLDER = "Nothing was changed. Use another folder"


def load(folder: str | Path) -> Study:
    """The results saved in `folder`, also of a job that is unfinished."""
    store = Store(Path(folder))
    if not store.manifest:
        raise InputError(f"{folder} holds no results: it has no {MANIFEST}")
    label_games(store.manifest["settings"])  # format 1 gave some different games one label
    return store.study(store.manifest["settings"])


@contextmanager
def writing(folder: Path) -> Iterator["Store"]:
    """The only writer of `folder`. The system frees the lock if the process dies."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"out must be a folder, and {folder} is a file")
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"another process is writing to {folder}. Wait for it to end") from None
    try:
        store = Store(folder)
        try:
            yield store
        finally:
            store.flush()
    finally:
        lock.release()


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder = folder.resolve()
        # Listed first: a writer records a setting in the manifest before any of its runs.
        paths = sorted((folder / "runs").glob("[!.]*.parquet"))
        self.manifest = read_manifest(folder)
        self._saved: dict[str, list[parquet.SavedChunk]] = defaultdict(list)
        self._waiting: list[tuple[Entry, Chunk]] = []
        self._waiting_bytes, self._flushed = 0, time.monotonic()
        self._read_part = lru_cache(maxsize=3)(parquet.read_part)
        if not self.manifest and any((folder / "runs").glob("*")):
            raise InputError(f"{folder} holds files in runs/ but no {MANIFEST}. {_NEW_FOLDER}")
        self._admit(paths)

    def plan(
        self, settings: Sequence[Setting], partial_job: bool
    ) -> tuple[list[Entry], list[Task]]:
        """Check the job against what is here. Returns its entries and what remains to play.

        A job must hold every setting that has results here, unless it is a `partial_job`.
        """
        held = self._held()
        if held:
            self._check_options(settings[0].options)
        entries = [_new_entry(setting) for setting in settings]
        _adopt_ids(entries, held)
        if not partial_job:
            self._check_nothing_is_left_out(entries, held)
        tasks = []
        for index, (setting, entry) in enumerate(zip(settings, entries, strict=True)):
            gaps = self._gaps(entry["id"], entry["runs"])
            if stored := held.get(entry["id"]):
                self._check_learners(setting, entry, stored, adding=bool(gaps))
                entry.update(stamp=stored["stamp"], code=stored["code"])
            tasks += [Task(index, start, stop) for start, stop in gaps]
        return entries, tasks

    def begin(self, entries: list[Entry], options: Options) -> None:
        """Record the job in the manifest, before any of its runs."""
        held = self._held()
        merged = {
            e["id"]: e | {"runs": max(e["runs"], held.get(e["id"], e)["runs"])} for e in entries
        }
        history = self.manifest.get("versions", []) if held else []
        self.manifest = {
            "format_version": FORMAT_VERSION,
            "engine_version": ENGINE_VERSION,
            "folder": str(self.folder),  # to find the learners' files if both move
            "seed": options.seed,
            "options": options.as_data(),
            "versions": history if self._versions in history else [*history, self._versions],
            "settings": [*merged.values(), *(e for key, e in held.items() if key not in merged)],
        }
        (self.folder / "runs").mkdir(exist_ok=True)
        self._write_manifest()

    def add(self, entry: Entry, chunk: Chunk) -> None:
        self._waiting.append((entry, chunk))
        self._waiting_bytes += sum(values.nbytes for values in chunk.columns.values())

    def add_problem(self, entry: Entry, problem: Problem) -> None:
        for listed in (entry, *self.manifest["settings"]):
            if listed["id"] == entry["id"]:
                listed["problem"] = problem._asdict()
        self._write_manifest()

    def flush_if_due(self, soon: float = 0) -> None:
        """`soon` is how long the next chance to write may be away."""
        waited = time.monotonic() - self._flushed + soon
        if self._waiting_bytes > FLUSH_BYTES or waited > FLUSH_SECONDS:
            self.flush()

    def flush(self) -> None:
        # Emptied first: an interrupted write may lose these runs, but never stores them twice.
        waiting, self._waiting, self._waiting_bytes = self._waiting, [], 0
        if waiting:
            path = parquet.write_part(self.folder / "runs", waiting, self.manifest["options"])
            self._index(parquet.inspect_part(path))
            self._flushed = time.monotonic()

    def study(self, entries: list[Entry], settings: Sequence[Setting] = ()) -> Study:
        """Of an unfinished setting only the unbroken first runs count: later ones are biased."""
        options = Options(**self.manifest["options"])
        shown, notes = [], []
        for index, entry in enumerate(entries):
            runs = next(iter(self._gaps(entry["id"], entry["runs"])), (entry["runs"],))[0]
            if runs and "problem" not in entry:
                shown.append((entry, runs, settings[index] if settings else None))
            if runs < entry["runs"] and "problem" not in entry:
                notes.append(entry)

        def read(position: int) -> Results:
            entry, runs, setting = shown[position]
            entry = entry | {"engine_version": self.manifest["engine_version"]}
            return Results(entry, options, list(self._chunks(entry["id"], runs)), setting)

        problems = [Problem(**entry["problem"]) for entry in entries if "problem" in entry]
        unfinished = f"Unfinished: {len(notes)} of {len(entries)} settings lack some of their runs."
        return Study([each[0] for each in shown], read, problems, [unfinished] if notes else [])

    @cached_property
    def _versions(self) -> dict[str, str]:
        return installed_versions()

    def _held(self) -> dict[str, Entry]:
        """The settings that have runs here, by id."""
        return {e["id"]: e for e in self.manifest.get("settings", ()) if e["id"] in self._saved}

    def _chunks(self, key: str, runs: int) -> Iterator[Chunk]:
        done = 0
        for saved in sorted(self._saved[key]):
            start, stop = max(saved.start, done), min(saved.stop, runs)
            if start < stop:
                row, count = saved.row + start - saved.start, stop - start
                columns = parquet.columns_of(self._read_part(saved.path), row, count)
                yield Chunk(
                    start, stop, columns, saved.seconds * count / (saved.stop - saved.start)
                )
                done = stop

    def _gaps(self, key: str, runs: int) -> list[tuple[int, int]]:
        gaps, done = [], 0
        spans = sorted((each.start, each.stop) for each in self._saved.get(key, ()))
        for start, stop in [*spans, (runs, runs)]:
            if done < min(start, runs):
                gaps.append((done, min(start, runs)))
            done = max(done, stop)
        return gaps

    def _index(self, part: parquet.Part) -> None:
        for key, saved in part.chunks:
            self._saved[key].append(saved)

    def _admit(self, paths: list[Path]) -> None:
        stamps = {entry["id"]: entry.get("stamp") for entry in self.manifest.get("settings", ())}
        faults = []
        for path in paths:
            try:
                part = parquet.inspect_part(path)
            except parquet.DamagedPart as fault:
                faults.append(f"{path} {fault}.")
                continue
            if self._belongs(part, stamps):
                self._index(part)
            else:
                other = _other_option(part.options or {}, self.manifest["options"])
                faults.append(f"{path} is from another job{f', with {other}' if other else ''}.")
        if faults:
            advice = "Move these away, and the job's command plays the missing runs again"
            raise InputError("\n".join([*faults, advice]))

    def _belongs(self, part: parquet.Part, stamps: dict[str, str | None]) -> bool:
        if self.manifest["format_version"] == 1:
            return part.stamps is None
        same_options = not _other_option(part.options or {}, self.manifest["options"])
        return same_options and part.stamps is not None and part.stamps.items() <= stamps.items()

    def _check_options(self, options: Options) -> None:
        try:
            continuity.check_engine(self.manifest["engine_version"])
        except continuity.Changed as change:
            raise InputError(f"{self.folder} holds results, but {change}. {_NEW_FOLDER}") from None
        stored = Options(**self.manifest["options"]).as_data()  # with options that came later
        if other := _other_option(stored, options.as_data()):
            raise InputError(f"{self.folder} holds results with {other}. {_NEW_FOLDER}")

    def _check_nothing_is_left_out(self, entries: list[Entry], held: dict[str, Entry]) -> None:
        wanted = {entry["id"] for entry in entries}
        for key, stored in held.items():
            if key not in wanted and "problem" not in stored:
                raise InputError(
                    f"{self._holds(stored)}, which this job lacks; a job may only add settings "
                    f"and runs. {_NEW_FOLDER}"
                )

    def _check_learners(self, setting: Setting, entry: Entry, stored: Entry, adding: bool) -> None:
        # What the engine's version vouches for, and what is only read and slow, is not played.
        has_own_code = bool(entry["code"]["bytecode"])
        same_libraries = self.manifest["versions"] == [self._versions]
        vouched = not has_own_code and (not adding or (same_libraries and setting.engine != "env"))
        same_values = entry["code"] == stored["code"]
        if vouched and same_values:
            return
        runs = self._runs_to_check(stored["id"], CHECKED_RUNS if adding else 1)
        if not adding and same_values and runs[0][2] > CHECKED_SECONDS:
            return
        try:
            continuity.check_runs(setting, stored["code"], {run: row for run, row, _ in runs})
        except continuity.Changed as change:
            raise InputError(f"{self._holds(stored)}, and {change}. {_NEW_FOLDER}") from None

    def _runs_to_check(self, key: str, most: int) -> list[tuple[int, Columns, float]]:
        """The first saved runs, with their measures and the seconds that they took."""
        first = min(self._saved[key]).start
        runs = []
        for chunk in self._chunks(key, first + most):
            played = chunk.columns["played"]
            for row, seconds in enumerate(chunk.seconds * played / max(1, played.sum())):
                columns = {name: values[row : row + 1] for name, values in chunk.columns.items()}
                runs.append((chunk.start + row, columns, seconds))
        within = np.cumsum([seconds for _, _, seconds in runs]) <= CHECKED_SECONDS
        return runs[: max(1, within.sum())]

    def _holds(self, entry: Entry) -> str:
        return f"{self.folder} holds results of {entry['learner']} on {entry['game']}"

    def _write_manifest(self) -> None:
        parquet.write_text(self.folder / MANIFEST, json.dumps(self.manifest))


def _new_entry(setting: Setting) -> Entry:
    """Its stamp goes into each part, and ties that to this setting in this folder."""
    about = json.loads(json.dumps(setting.describe(), default=str))
    stamp = secrets.token_hex(8)
    return {"id": setting_id(about), **about, "code": identity_of(setting), "stamp": stamp}


def _adopt_ids(entries: list[Entry], held: dict[str, Entry]) -> None:
    """A learner that is named by its file's path gets another name when its project moves."""

    def recipe(entry: Entry) -> str:
        return json.dumps([entry["specs"], entry["game_keywords"]], sort_keys=True)

    wanted = {entry["id"] for entry in entries}
    unclaimed = {recipe(e): key for key, e in held.items() if key not in wanted and e["specs"]}
    for entry in entries:
        if unclaimed and entry["id"] not in held:
            entry["id"] = unclaimed.pop(recipe(entry), entry["id"])


def _other_option(found: dict[str, object], expected: dict[str, object]) -> str | None:
    for key, value in found.items():
        if value != expected.get(key, value):
            return f"{key} = {value}, not {expected[key]}"
    return None
