"""A folder of results: `manifest.json`, and `runs/` with Parquet files."""

import json
import secrets
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from lewis_env.checks import InputError
from lewis_env.games.building import make_game
from lewis_harness.jobs.identity import ENGINE_VERSION, OWN_GAME, identity_of, setting_id
from lewis_harness.jobs.labels import label_games
from lewis_harness.jobs.options import Options
from lewis_harness.jobs.scheduling import Task
from lewis_harness.jobs.setting import Setting
from lewis_harness.results import continuity, layout, parquet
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
CHECKED_RUNS = 10  # of a setting that is added to, at most so many are played again,
CHECKED_SECONDS = 1.0  # and beyond the first only as many as once took this long
_NEW_FOLDER = "Nothing was changed. Use another folder"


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
        self._open()

    def plan(
        self, settings: Sequence[Setting], partial_job: bool
    ) -> tuple[list[Entry], list[Task]]:
        """Check the job against what is here. Returns its entries and what remains to play.

        A job must hold every setting that has results here, unless it is a `partial_job`.
        """
        held, options = self._held(), settings[0].options
        higher_cap = bool(held) and options.max_games > self.manifest["options"]["max_games"]
        if held:
            self._check_options(options, higher_cap)
        entries = [_new_entry(setting) for setting in settings]
        _adopt_ids(entries, held)
        wanted = {entry["id"] for entry in entries}
        left_out = [e for key, e in held.items() if key not in wanted and "problem" not in e]
        if left_out and (higher_cap or not partial_job):
            rule = "a higher max_games is for all" if higher_cap else "only a sweep may give some"
            raise InputError(
                f"{self._holds(left_out[0])}, which this job lacks; {rule} of a folder's settings. "
                f"{_NEW_FOLDER}"
            )
        if higher_cap:
            self._keep_converged(entries, options)
            held = self._held()
        tasks = []
        for index, (setting, entry) in enumerate(zip(settings, entries, strict=True)):
            gaps = self._runs.gaps(entry["id"], entry["runs"])
            if higher_cap:  # only then may a run be saved twice, as `end` writes all anew
                gaps = self._runs.long_gaps(entry["id"], entry["runs"], setting.stack_width)
            if stored := held.get(entry["id"]):
                self._check_learners(setting, entry, stored, adding=bool(gaps))
                entry.update(stamp=stored["stamp"], code=stored["code"])
            tasks += [Task(index, start, stop) for start, stop in gaps]
        new = [each for each, e in zip(settings, entries, strict=True) if e["id"] not in held]
        self._check_namesakes(new, left_out)
        return entries, tasks

    def begin(self, entries: list[Entry], options: Options) -> None:
        """Record the job in the manifest, before any of its runs."""
        held, before = self._held(), parquet.SettingColumns(self.manifest.get("settings", []))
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
            "versions": history if self._versions in history else [*history, self._versions],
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

    def flush(self) -> None:
        # Emptied first: an interrupted write may lose these runs, but never stores them twice.
        waiting, self._waiting, self._waiting_bytes = self._waiting, [], 0
        if waiting:
            path = self._write_part(self._target, waiting)
            self._runs.add(parquet.inspect_part(path).chunks)
            self._flushed = time.monotonic()

    def study(self, entries: list[Entry], settings: Sequence[Setting] = ()) -> Study:
        """Of an unfinished setting only the unbroken first runs count: later ones are biased."""
        options = Options(**self.manifest["options"])
        shown, notes = [], []
        for index, entry in enumerate(entries):
            runs = next(iter(self._runs.gaps(entry["id"], entry["runs"])), (entry["runs"],))[0]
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
    def _versions(self) -> dict[str, str]:
        return installed_versions()

    def _held(self) -> dict[str, Entry]:
        """The settings that have runs here, by id."""
        return {e["id"]: e for e in self.manifest.get("settings", ()) if e["id"] in self._runs}

    def _open(self) -> None:
        # Listed first: a writer records a setting in the manifest before any of its runs.
        paths = self._parts()
        self.manifest = read_manifest(self.folder)
        if not self.manifest and any((self.folder / RUNS).glob("*")):
            raise InputError(f"{self.folder} holds files in runs/ but no {MANIFEST}. {_NEW_FOLDER}")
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
        self._runs, self._schemas, faults = SavedRuns(), [], []
        for path in paths:
            try:
                part = parquet.inspect_part(path)
            except parquet.DamagedPart as fault:
                faults.append(f"{path} {fault}.")
                continue
            if self._belongs(part, stamps):
                self._runs.add(part.chunks)
                self._schemas.append(part.schema.remove_metadata())
            else:
                other = _other_option(part.options or {}, self.manifest["options"])
                faults.append(f"{path} is from another job{f', with {other}' if other else ''}.")
        return faults

    def _read(self, entry: Entry, runs: int) -> list[Chunk]:
        try:
            return list(self._runs.chunks(entry["id"], runs))
        except parquet.DamagedPart:  # a later job may have written the runs to other files
            now = Store(self.folder)
            same_setting = now._held().get(entry["id"], {}).get("stamp", "") == entry.get("stamp")
            if not same_setting or now._runs.gaps(entry["id"], runs):
                raise
        if other := _other_option(now.manifest["options"], self.manifest["options"]):
            raise InputError(f"{self.folder} now holds results with {other}. Load it again")
        self._runs = now._runs
        return list(self._runs.chunks(entry["id"], runs))

    def _keep_converged(self, entries: list[Entry], options: Options) -> None:
        """From here on it holds only runs that are valid under the higher cap of `options`."""
        held = self._held()
        for entry in entries:
            if entry["runs"] < (end := self._runs.end(entry["id"])):
                raise InputError(
                    f"{self._holds(entry)} up to run {end:,}, and a higher max_games is for all of "
                    f"them, not for {entry['runs']:,}. {_NEW_FOLDER}"
                )
        begun = Store(layout.waiting_path(self.folder, options.max_games))
        if played := begun._held():
            begun._check_options(options, higher_cap=False)
        for key, entry in held.items():
            if played.get(key, entry)["stamp"] == entry["stamp"]:
                begun._runs.add(self._runs.converged(key))
        self._runs, self._target = begun._runs, begun.folder
        self.manifest["settings"] = list((held | played).values())
        versions = self.manifest["versions"]
        versions += [each for each in begun.manifest.get("versions", ()) if each not in versions]

    def _rewrite(self) -> None:
        """Replace the folder's files with all that is held, in the columns of the manifest."""
        new = self.folder / layout.NEXT
        (new / RUNS).mkdir(parents=True)
        chunks, size = [], 0
        for key, entry in self._held().items():
            for chunk in self._runs.long_chunks(key):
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
        same_options = not _other_option(part.options or {}, self.manifest["options"])
        return same_options and part.stamps is not None and part.stamps.items() <= stamps.items()

    def _check_options(self, options: Options, higher_cap: bool) -> None:
        try:
            continuity.check_engine(self.manifest["engine_version"])
        except continuity.Changed as change:
            raise InputError(f"{self.folder} holds results, but {change}. {_NEW_FOLDER}") from None
        stored = Options(**self.manifest["options"])  # with options that came later
        if higher_cap:
            judged = all(entry["threshold"] is not None for entry in self._held().values())
            if cause := continuity.shaped_by_cap(stored, options, judged):
                raise InputError(
                    f"{self.folder} holds results with max_games = {stored.max_games}, which "
                    f"cannot be raised: {cause}. {_NEW_FOLDER}"
                )
            stored = replace(stored, max_games=options.max_games)
        if other := _other_option(stored.as_data(), options.as_data()):
            raise InputError(f"{self.folder} holds results with {other}. {_NEW_FOLDER}")

    def _check_namesakes(self, new: list[Setting], left_out: list[Entry]) -> None:
        """A learner on a new game must be the one that has its name on the others."""
        by_name = {e["learner"]: e for e in left_out if OWN_GAME not in e["code"]["values"]}
        for setting in new:
            if stored := by_name.pop(setting.lineup.label, None):
                there = None
                with suppress(InputError):  # its roles may be those of the new game only
                    there = replace(setting, game=make_game(**stored["game_keywords"]))
                if there:
                    self._check_learners(there, _new_entry(there), stored, adding=True)

    def _check_learners(self, setting: Setting, entry: Entry, stored: Entry, adding: bool) -> None:
        # What the engine's version vouches for, and what is only read and slow, is not played.
        has_own_code = bool(entry["code"]["bytecode"])
        same_libraries = self.manifest["versions"] == [self._versions]
        vouched = not has_own_code and (not adding or (same_libraries and setting.engine != "env"))
        same_values = entry["code"] == stored["code"]
        if vouched and same_values:
            return
        runs = self._runs.first_runs(stored["id"], CHECKED_RUNS if adding else 1, CHECKED_SECONDS)
        if not adding and same_values and runs[0][2] > CHECKED_SECONDS:
            return
        try:
            continuity.check_runs(setting, stored["code"], {run: row for run, row, _ in runs})
        except continuity.Changed as change:
            raise InputError(f"{self._holds(stored)}, and {change}. {_NEW_FOLDER}") from None

    def _holds(self, entry: Entry) -> str:
        return f"{self.folder} holds results of {entry['learner']} on {entry['game']}"

    def _write_manifest(self) -> None:
        parquet.write_text(self._target / MANIFEST, json.dumps(self.manifest))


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
