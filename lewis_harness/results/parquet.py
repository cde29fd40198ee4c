"""The Parquet files of a results folder. Each is written whole, and never changed.

A part's name ends in the checksum of its bytes, and its metadata say which job played its runs.
"""

import json
import os
import secrets
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from lewis_env.checks import InputError
from lewis_harness.results import parameters
from lewis_harness.results.chunks import Chunk
from lewis_harness.results.measures import AT_END, CURVES, Columns

INDEX_KEY = b"lewis.pieces"
STAMP_KEY = b"lewis.stamp"  # from format 2 on
_NAMES = ("setting", "learner", "game")
# All files have these and then the swept parameters, so that the folder reads as one table.
SCHEMA = pa.schema(
    [(name, pa.dictionary(pa.int32(), pa.string())) for name in _NAMES]
    + [("run", pa.int64()), ("games", pa.int64()), ("converged", pa.bool_())]
    + [("played", pa.int64())]
    + [(name, pa.float64()) for name in AT_END]
    + [(f"curve_{name}", pa.list_(pa.float64())) for name in CURVES]
    + [("policies", pa.list_(pa.float64()))]  # under `keep`
    + [("metrics", pa.map_(pa.string(), pa.list_(pa.float64())))]  # the agents' own curves
)


class SavedChunk(NamedTuple):
    """Where a chunk lies: from `row` on in the file at `path`."""

    start: int
    stop: int
    seconds: float
    path: Path
    row: int


class Part(NamedTuple):
    """What a file says of itself. One of format 1 has no `options` and no `stamps`."""

    chunks: list[tuple[str, SavedChunk]]  # each with its setting's id
    schema: pa.Schema
    options: dict[str, Any] | None = None
    stamps: dict[str, str] | None = None  # by id, as in the manifest that it was written for


class SettingColumns:
    """What a row says of its setting: the names, and the values of the folder's parameters."""

    def __init__(self, entries: Sequence[dict[str, Any]]) -> None:
        swept = parameters.columns(entries)
        self.names = [*_NAMES, *swept]
        self.schema = pa.schema([*SCHEMA, *((n, pa.array(swept[n]).type) for n in swept)])
        self.by_id = {
            entry["id"]: (entry["id"], entry["learner"], entry["game"], *values)
            for entry, *values in zip(entries, *swept.values(), strict=True)
        }


class DamagedPart(InputError):
    """The message says what is wrong with the file."""


def write_whole(path: Path, write: Callable[[BinaryIO], Any]) -> None:
    """After a crash or a full disk, `path` is as it was before or complete."""
    temporary = path.with_name(f".{path.name}.tmp")  # Parquet readers skip names with a dot
    try:
        with temporary.open("wb") as file:
            write(file)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    write_whole(path, lambda file: file.write(text.encode()))


def write_part(
    folder: Path,
    chunks: list[tuple[dict[str, Any], Chunk]],
    settings: SettingColumns,
    options: dict[str, Any],
) -> Path:
    """Each chunk comes with its setting's entry in the manifest."""
    sizes = [chunk.stop - chunk.start for _, chunk in chunks]
    runs = np.concatenate([np.arange(chunk.start, chunk.stop) for _, chunk in chunks])
    arrays = {"run": pa.array(runs)}
    rows = [settings.by_id[about["id"]] for about, _ in chunks]
    repeats = np.repeat(np.arange(len(chunks)), sizes)
    for name, each_chunks in zip(settings.names, zip(*rows, strict=True), strict=True):
        arrays[name] = pa.array(each_chunks, settings.schema.field(name).type).take(repeats)
    arrays["metrics"] = pa.concat_arrays([_metrics(chunk) for _, chunk in chunks])
    for field in (field for field in SCHEMA if field.name not in arrays):
        values = [chunk.columns.get(field.name) for _, chunk in chunks]
        arrays[field.name] = _column(values, sizes, field.type)
    index = [[about["id"], chunk.start, chunk.stop, chunk.seconds] for about, chunk in chunks]
    stamp = {"options": options, "stamps": {about["id"]: about["stamp"] for about, _ in chunks}}
    schema = settings.schema.with_metadata(
        {INDEX_KEY: json.dumps(index), STAMP_KEY: json.dumps(stamp)}
    )
    buffer = pa.BufferOutputStream()
    pq.write_table(pa.table(arrays, schema), buffer, use_dictionary=settings.names)
    data = buffer.getvalue()
    path = folder / f"part-{secrets.token_hex(8)}-{_checksum(data)}.parquet"
    write_whole(path, lambda file: file.write(data))
    return path


def inspect_part(path: Path) -> Part:
    try:
        data = path.read_bytes()
        schema = pq.read_schema(pa.BufferReader(data))
        metadata = schema.metadata
        index, stamp = json.loads(metadata[INDEX_KEY]), json.loads(metadata.get(STAMP_KEY, "{}"))
    except (pa.ArrowException, OSError, KeyError, TypeError, ValueError):
        raise DamagedPart("is damaged, or not a file of results") from None
    if (stamp or path.stem.count("-") == 2) and not path.stem.endswith(_checksum(data)):
        raise DamagedPart("is damaged or renamed: its name does not end in its checksum")
    rows = np.cumsum([0] + [stop - start for _, start, stop, _ in index]).tolist()
    chunks = [
        (key, SavedChunk(start, stop, seconds, path, row))
        for (key, start, stop, seconds), row in zip(index, rows, strict=False)
    ]
    return Part(chunks, schema, **stamp)


def read_part(path: Path) -> pa.Table:
    try:
        with pq.ParquetFile(path) as file:
            # An older file lacks the measures that came later.
            names = [n for n in SCHEMA.names[len(_NAMES) + 1 :] if n in file.schema_arrow.names]
            return file.read(names, use_threads=False)
    except (pa.ArrowException, OSError) as error:
        raise DamagedPart(f"{path} is damaged or gone: {error}") from None


def columns_of(table: pa.Table, row: int, count: int) -> Columns:
    found: Columns = {}
    for name, column in zip(table.column_names, table.slice(row, count).columns, strict=True):
        if name == "metrics" and not column.null_count:
            runs = [dict(run) for run in column.to_pylist()]
            found |= {f"curve_{key}": np.array([run[key] for run in runs]) for key in runs[0]}
        elif not column.null_count:
            array = column.combine_chunks()
            is_list = pa.types.is_list(array.type)
            values = (array.flatten() if is_list else array).to_numpy(zero_copy_only=False)
            found[name] = values.reshape(count, -1) if is_list else values
    return found


def _checksum(data: bytes) -> str:
    return f"{zlib.crc32(data):08x}"


def _metrics(chunk: Chunk) -> pa.Array:
    own = {n.removeprefix("curve_"): v for n, v in chunk.columns.items() if n not in SCHEMA.names}
    count, kind = chunk.stop - chunk.start, SCHEMA.field("metrics").type
    if not own:
        return pa.nulls(count, kind)
    return pa.array([[(name, own[name][run]) for name in own] for run in range(count)], kind)


def _column(values: list[Any], sizes: list[int], kind: Any) -> Any:
    if all(each is None for each in values):
        return pa.nulls(sum(sizes), kind)
    if len({None if each is None else each.shape[1:] for each in values}) > 1:
        parts = [_column([each], [size], kind) for each, size in zip(values, sizes, strict=True)]
        return pa.concat_arrays(parts)
    joined = np.concatenate(values)
    if joined.ndim == 1:
        return pa.array(joined)
    offsets = np.arange(len(joined) + 1, dtype=np.int32) * joined.shape[1]
    return pa.ListArray.from_arrays(offsets, joined.ravel())
