"""A folder of results: `manifest.json`, and `runs/` with Parquet files."""

import json
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from lewis_env.checks import InputError
from lewis_harness.jobs.identity import ENGINE_VERSION
from lewis_harness.jobs.labels import label_games
from lewis_harness.jobs.options import Options
from lewis_harness.jobs.setting import Setting
from lewis_harness.results import layout, parquet
from lewis_harness.results.chunks import Chunk
from lewis_harness.results.layout import MANIFEST, RUNS
from lewis_harness.results.manifest import (
    FORMAT_VERSION,
    Entry,
    Manifest,
    installed_versions,
    read_manifest,
)
from lewis_harness.results.runs import Results
from lewis_harness.results.saved_runs import PART_BYTES, SavedRuns, bytes_of
from lewis_harness.results.study import Problem, Study

FLUSH_SECONDS = 1.0
NEW_FOLDER = "Nothing was changed. Use another folder"


def load(folder: str | Path) -> Study:
    """The results saved in `folder`, also of a job that is unfinished."""
    store = Store(Path(folder))
    if not store.manifest:
        raise InputError(f"{folder} holds no results: it has no {MANIFEST}")
    label_games(store.manifest["settings"])  # format 1 gave some different games one label
    study, cap = store.study(store.manifest["settings"]), store.manifest["options"]["max_games"]
    for higher in (each for each in layout.waiting_caps(store.folder) if each > cap):
        study.notes.append(f"Unfinished: the job with max_games = {higher:,}, which is not shown.")
    return study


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
        layout.settle(folder)
        store = Store(folder)
        try:
            yield store
        finally:
            store.flush()
    finally:
        lock.release()


class Store:
    """Under a higher cap the folder stays as it is, and new runs wait beside it until `end`."""

    def __init__(self, folder: Path) -> None:
        self.folder = self._target = folder.resolve()  # the target is where new runs go
        self._waiting: list[tuple[Entry, Chunk]] = []
        self._waiting_bytes, self._flushed = 0, time.monotonic()
        self.manifest: Manifest = {}
        self.runs, self._schemas = SavedRuns(), list[object]()
        self._open()

    def begin(self, entries: list[Entry], options: Options) -> None:
        """Record the job in the manifest, before any of its runs."""
        held, before = self.held(), parquet.SettingColumns(self.manifest.get("settings", []))
        merged = {
            e["id"]: e | {"runs": max(e["runs"], held.get(e["id"], e)["runs"])} for e in entries
        }
        if not held.keys() <= merged.keys():  # added settings go after the others
            merged = held | merged
        label_games([*entries, *merged.values()])
        history = self.manifest.get("versions", []) if held else []
        self.manifest = {
            "format_version": FORMAT_VERSION,
            "engine_version": ENGINE_VERSION,
            "folder": str(self._target),  # to find the learners' files if both move
            "seed": options.seed,
            "options": options.as_data(),
            "versions": history if self.versions in history else [*history, self.versions],
            "settings": list(merged.values()),
        }
        self._columns = now = parquet.SettingColumns(self.manifest["settings"])
        same_columns = all(now.schema.equals(schema) for schema in self._schemas)
        same_values = all(before.by_id[key] == now.by_id[key] for key in held)
        if self._target == self.folder and not (same_columns and same_values):
            self._rewrite()
        else:
            (self._target / RUNS).mkdir(parents=True, exist_ok=True)
            self._write_manifest()

    def end(self) -> None:
        """All of the job is played."""
        self.flush()
        if self._target != self.folder:
            self._rewrite()
        for cap in layout.waiting_caps(self.folder):
            if cap <= self.manifest["options"]["max_games"]:
                shutil.rmtree(layout.waiting_path(self.folder, cap))

    def add(self, entry: Entry, chunk: Chunk) -> None:
        self._waiting.append((entry, chunk))
        self._waiting_bytes += bytes_of(chunk)

    def add_problem(self, entry: Entry, problem: Problem) -> None:
        for listed in (entry, *self.manifest["settings"]):
            if listed["id"] == entry["id"]:
                listed["problem"] = problem._asdict()
        self._write_manifest()

    def flush_if_due(self, soon: float = 0) -> None:
        """`soon` is how long the next chance to write may be away."""
        waited = time.monotonic() - self._flushed + soon
        if self._waiting_bytes > PART_BYTES or waited > FLUSH_SECONDS:
            self.flush()

    def go_on_in(self, begun: "Store") -> None:
        """Keep only the runs that converged, beside those `begun` under a higher cap."""
        held, played = self.held(), begun.held()
        for key, entry in held.items():
            if played.get(key, entry)["stamp"] == entry["stamp"]:
                begun.runs.add(self.runs.converged(key))
        self.runs, self._target = begun.runs, begun.folder
        self.manifest["settings"] = list((held | played).values())
        versions = self.manifest["versions"]
        versions += [each for each in begun.manifest.get("versions", ()) if each not in versions]

    def flush(self) -> None:
        # Emptied first: an interrupted write may lose these runs, but never stores them twice.
        waiting, self._waiting, self._waiting_bytes = self._waiting, [], 0
        if waiting:
            path = self._write_part(self._target, waiting)
            self.runs.add(parquet.inspect_part(path).chunks)
            self._flushed = time.monotonic()

    def study(self, entries: list[Entry], settings: Sequence[Setting] = ()) -> Study:
        """Of an unfinished setting only the unbroken first runs count: later ones are biased."""
        options = Options(**self.manifest["options"])
        shown, notes = [], []
        for index, entry in enumerate(entries):
            runs = next(iter(self.runs.gaps(entry["id"], entry["runs"])), (entry["runs"],))[0]
            if runs and "problem" not in entry:
                shown.append((entry, runs, settings[index] if settings else None))
            if runs < entry["runs"] and "problem" not in entry:
                notes.append(entry)

        def read(position: int) -> Results:
            entry, runs, setting = shown[position]
            entry = entry | {"engine_version": self.manifest["engine_version"]}
            return Results(entry, options, self._read(entry, runs), setting)

        problems = [Problem(**entry["problem"]) for entry in entries if "problem" in entry]
        unfinished = f"Unfinished: {len(notes)} of {len(entries)} settings lack some of their runs."
        return Study([each[0] for each in shown], read, problems, [unfinished] if notes else [])

    @cached_property
    def versions(self) -> dict[str, str]:
        return installed_versions()

    def held(self) -> dict[str, Entry]:
        """The settings that have runs here, by id."""
        return {e["id"]: e for e in self.manifest.get("settings", ()) if e["id"] in self.runs}

    def _open(self) -> None:
        # Listed first: a writer records a setting in the manifest before any of its runs.
        paths = self._parts()
        self.manifest = read_manifest(self.folder)
        if not self.manifest and any((self.folder / RUNS).glob("*")):
            raise InputError(f"{self.folder} holds files in runs/ but no {MANIFEST}. {NEW_FOLDER}")
        faults = self._admit(paths)
        listed = set(self._parts())
        if not listed.issuperset(paths) or (listed and not paths):  # a writer has replaced them
            return self._open()
        if faults:
            advice = "Move these away, and the job's command plays the missing runs again"
            raise InputError("\n".join([*faults, advice]))

    def _parts(self) -> list[Path]:
        return sorted(layout.runs_path(self.folder).glob(layout.PARTS))

    def _admit(self, paths: list[Path]) -> list[str]:
        """Index the parts that belong here. Returns what is wrong with the others."""
        stamps = {entry["id"]: entry.get("stamp") for entry in self.manifest.get("settings", ())}
        self.runs, self._schemas, faults = SavedRuns(), [], []
        for path in paths:
            try:
                part = parquet.inspect_part(path)
            except parquet.DamagedPart as fault:
                faults.append(f"{path} {fault}.")
                continue
            if self._belongs(part, stamps):
                self.runs.add(part.chunks)
                self._schemas.append(part.schema.remove_metadata())
            else:
                other = other_option(part.options or {}, self.manifest["options"])
                faults.append(f"{path} is from another job{f', with {other}' if other else ''}.")
        return faults

    def _read(self, entry: Entry, runs: int) -> list[Chunk]:
        try:
            return list(self.runs.chunks(entry["id"], runs))
        except parquet.DamagedPart:  # a later job may have written the runs to other files
            now = Store(self.folder)
            same_setting = now.held().get(entry["id"], {}).get("stamp", "") == entry.get("stamp")
            if not same_setting or now.runs.gaps(entry["id"], runs):
                raise
        if other := other_option(now.manifest["options"], self.manifest["options"]):
            raise InputError(f"{self.folder} now holds results with {other}. Load it again")
        self.runs = now.runs
        return list(self.runs.chunks(entry["id"], runs))

    def _rewrite(self) -> None:
        """Replace the folder's files with all that is held, in the columns of the manifest."""
        new = self.folder / layout.NEXT
        (new / RUNS).mkdir(parents=True)
        chunks, size = [], 0
        for key, entry in self.held().items():
            for chunk in self.runs.long_chunks(key):
                chunks.append((entry, chunk))
                if (size := size + bytes_of(chunk)) > PART_BYTES:
                    self._write_part(new, chunks)
                    chunks, size = [], 0
        if chunks:
            self._write_part(new, chunks)
        self._target, self.manifest["folder"] = self.folder, str(self.folder)
        parquet.write_text(new / MANIFEST, json.dumps(self.manifest))
        layout.settle(self.folder)
        self._open()

    def _write_part(self, folder: Path, chunks: list[tuple[Entry, Chunk]]) -> Path:
        return parquet.write_part(folder / RUNS, chunks, self._columns, self.manifest["options"])

    def _belongs(self, part: parquet.Part, stamps: dict[str, str | None]) -> bool:
        if self.manifest["format_version"] == 1:
            return part.stamps is None
        same_options = not other_option(part.options or {}, self.manifest["options"])
        return same_options and part.stamps is not None and part.stamps.items() <= stamps.items()

    def _write_manifest(self) -> None:
        parquet.write_text(self._target / MANIFEST, json.dumps(self.manifest))


def other_option(found: dict[str, object], expected: dict[str, object]) -> str | None:
    for key, value in found.items():
        if value != expected.get(key, value):
            return f"{key} = {value}, not {expected[key]}"
    return None
