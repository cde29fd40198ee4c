"""A folder of results: `manifest.json`, and `runs/` with Parquet files."""

import json
import platform
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from lewis_env.checks import InputError
from lewis_harness.jobs.identity import ENGINE_VERSION, learners_digest, setting_id
from lewis_harness.jobs.labels import label_games
from lewis_harness.jobs.options import Options
from lewis_harness.jobs.scheduling import Task
from lewis_harness.jobs.setting import Setting
from lewis_harness.results import parquet as parts
from lewis_harness.results.chunks import Chunk
from lewis_harness.results.runs import Results
from lewis_harness.results.study import Problem, Study

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
FLUSH_SECONDS = 1.0
FLUSH_BYTES = 16 << 20
_LIBRARIES = ("lewis-env", "numpy", "numba", "scipy", "gymnasium", "pettingzoo", "pyarrow")
_NEW_FOLDER = "Nothing was changed. Use another folder"


def load(folder: str | Path) -> Study:
    """The results saved in `folder`, also of a job that is unfinished."""
    store = Store(Path(folder))
    if not store.manifest:
        raise InputError(f"{folder} holds no results: it has no {MANIFEST}")
    label_games(store.manifest["settings"])  # format 1 gave some different games one label
    return store.study(store.manifest["settings"])


def read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    if not path.is_file():
        return {}
    try:
        manifest = json.loads(path.read_bytes())
        found, _, _ = manifest["format_version"], manifest["settings"], manifest["options"]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged, or not a manifest of results") from None
    if found != FORMAT_VERSION:
        raise InputError(f"{path} has format version {found}; upgrade lewis-env to read it")
    return manifest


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
        self.manifest = read_manifest(folder)
        self._stretches: dict[str, list[parts.Stretch]] = defaultdict(list)
        self._waiting: list[tuple[dict[str, Any], Chunk]] = []
        self._waiting_bytes, self._flushed = 0, time.monotonic()
        self._read_part = lru_cache(maxsize=3)(parts.read_part)
        paths = sorted((folder / "runs").glob("[!.]*.parquet"))
        if not self.manifest and any((folder / "runs").glob("*")):
            raise InputError(f"{folder} holds files in runs/ but no {MANIFEST}. {_NEW_FOLDER}")
        for path in paths:
            self._index(path)

    def plan(
        self, settings: Sequence[Setting], partial_job: bool
    ) -> tuple[list[dict[str, Any]], list[Task]]:
        """Check the job against what is here. Returns its entries and what remains to play.

        A job must hold every setting that has results here, unless it is a `partial_job`.
        """
        classes: dict[type, str] = {}
        entries = []
        for setting in settings:
            about = json.loads(json.dumps(setting.describe(), default=str))
            digest = learners_digest(setting.learners, classes)
            entries.append({"id": setting_id(about), **about, "code": digest})
        if self._stretches:
            self._check_options(settings[0].options)
            self._check_settings(entries, partial_job)
        tasks = [
            Task(index, start, stop)
            for index, entry in enumerate(entries)
            for start, stop in self._gaps(entry["id"], entry["runs"])
        ]
        return entries, tasks

    def begin(self, entries: list[dict[str, Any]], options: Options) -> None:
        """Record the job in the manifest, before any of its runs."""
        kept = {e["id"]: e for e in self.manifest.get("settings", ()) if e["id"] in self._stretches}
        merged = {
            e["id"]: e | {"runs": max(e["runs"], kept.get(e["id"], e)["runs"])} for e in entries
        }
        history, versions = self.manifest.get("versions", []), _versions()
        self.manifest = {
            "format_version": FORMAT_VERSION,
            "engine_version": ENGINE_VERSION,
            "seed": options.seed,
            "options": options.as_data(),
            "versions": history if versions in history else [*history, versions],
            "settings": [*merged.values(), *(e for key, e in kept.items() if key not in merged)],
        }
        (self.folder / "runs").mkdir(exist_ok=True)
        self._write_manifest()

    def add(self, entry: dict[str, Any], chunk: Chunk) -> None:
        self._waiting.append((entry, chunk))
        self._waiting_bytes += sum(values.nbytes for values in chunk.columns.values())

    def add_problem(self, entry: dict[str, Any], problem: Problem) -> None:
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
            self._index(parts.write_part(self.folder / "runs", waiting))
            self._flushed = time.monotonic()

    def study(self, entries: list[dict[str, Any]], settings: Sequence[Setting] = ()) -> Study:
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
            return Results(entry, options, list(self._chunks(entry["id"], runs)), setting)

        problems = [Problem(**entry["problem"]) for entry in entries if "problem" in entry]
        unfinished = f"Unfinished: {len(notes)} of {len(entries)} settings lack some of their runs."
        return Study([each[0] for each in shown], read, problems, [unfinished] if notes else [])

    def _chunks(self, key: str, runs: int) -> Iterator[Chunk]:
        done = 0
        for stretch in sorted(self._stretches[key]):
            start, stop = max(stretch.start, done), min(stretch.stop, runs)
            if start < stop:
                row, count = stretch.row + start - stretch.start, stop - start
                columns = parts.columns_of(self._read_part(stretch.path), row, count)
                seconds = stretch.seconds * count / (stretch.stop - stretch.start)
                yield Chunk(start, stop, columns, seconds)
                done = stop

    def _gaps(self, key: str, runs: int) -> list[tuple[int, int]]:
        gaps, done = [], 0
        spans = sorted((each.start, each.stop) for each in self._stretches.get(key, ()))
        for start, stop in [*spans, (runs, runs)]:
            if done < min(start, runs):
                gaps.append((done, min(start, runs)))
            done = max(done, stop)
        return gaps

    def _index(self, path: Path) -> None:
        for key, stretch in parts.read_index(path):
            self._stretches[key].append(stretch)

    def _check_options(self, options: Options) -> None:
        stored = Options(**self.manifest["options"]).as_data()
        stored["engine_version"] = self.manifest["engine_version"]
        for key, value in {**options.as_data(), "engine_version": ENGINE_VERSION}.items():
            if stored[key] != value:
                raise InputError(
                    f"{self.folder} holds results with {key} = {stored[key]}, not {value}. "
                    f"{_NEW_FOLDER}"
                )

    def _check_settings(self, entries: list[dict[str, Any]], partial_job: bool) -> None:
        wanted = {entry["id"]: entry for entry in entries}
        for stored in self.manifest["settings"]:
            if stored["id"] not in self._stretches:
                continue
            held = f"{self.folder} holds results of {stored['learner']} on {stored['game']}"
            if stored["id"] not in wanted and not (partial_job or "problem" in stored):
                raise InputError(
                    f"{held}, which this job lacks; a job may only add settings and runs. "
                    f"{_NEW_FOLDER}"
                )
            if wanted.get(stored["id"], stored)["code"] != stored["code"]:
                raise InputError(
                    f"{held}, and that learner has been edited since (or runs on another version "
                    f"of Python or lewis-env). {_NEW_FOLDER}"
                )

    def _write_manifest(self) -> None:
        parts.write_text(self.folder / MANIFEST, json.dumps(self.manifest))


def _versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in (*_LIBRARIES, "stable-baselines3", "torch"):
        try:
            found[name] = version(name)
        except PackageNotFoundError:
            continue
    return found
