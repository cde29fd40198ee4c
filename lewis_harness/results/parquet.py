"""The Parquet files of a results folder. Each is written whole, and never changed."""

import json
import os
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from lewis_env.checks import InputError
from lewis_harness.results.chunks import Chunk
from lewis_harness.results.measures import AT_END, CURVES, Columns

INDEX_KEY = b"lewis.pieces"
_NAMES = ("setting", "learner", "game")
# One schema for all files, so that the folder reads as one table.
SCHEMA = pa.schema(
    [(name, pa.dictionary(pa.int32(), pa.string())) for name in _NAMES]
    + [("run", pa.int64()), ("games", pa.int64()), ("converged", pa.bool_())]
    + [("played", pa.int64())]
    + [(name, pa.float64()) for name in AT_END]
    + [(f"curve_{name}", pa.list_(pa.float64())) for name in CURVES]
)


class Stretch(NamedTuple):
    """Where a chunk lies: from `row` on in the file at `path`."""

    start: int
    stop: int
    seconds: float
    path: Path
    row: int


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


def write_part(folder: Path, chunks: list[tuple[dict[str, Any], Chunk]]) -> Path:
    """Each chunk comes with its setting's entry in the manifest."""
    sizes = [chunk.stop - chunk.start for _, chunk in chunks]
    runs = np.concatenate([np.arange(chunk.start, chunk.stop) for _, chunk in chunks])
    arrays = {"run": pa.array(runs)}
    for name in _NAMES:
        texts = pa.array([about["id" if name == "setting" else name] for about, _ in chunks])
        coded = texts.dictionary_encode()
        indices = np.repeat(coded.indices.to_numpy(), sizes)
        arrays[name] = pa.DictionaryArray.from_arrays(indices, coded.dictionary)
    for field in (field for field in SCHEMA if field.name not in arrays):
        values = [chunk.columns.get(field.name) for _, chunk in chunks]
        arrays[field.name] = _column(values, sizes, field.type)
    index = [[about["id"], chunk.start, chunk.stop, chunk.seconds] for about, chunk in chunks]
    table = pa.table(arrays, SCHEMA.with_metadata({INDEX_KEY: json.dumps(index)}))
    path = folder / f"part-{secrets.token_hex(8)}.parquet"
    write_whole(path, lambda file: pq.write_table(table, file, use_dictionary=_NAMES))
    return path


def read_index(path: Path) -> list[tuple[str, Stretch]]:
    try:
        index = json.loads(pq.read_metadata(path).metadata[INDEX_KEY])
    except (pa.ArrowException, OSError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is damaged or not a file of results ({error}). Move it away, and the same "
            "command plays its runs again"
        ) from None
    rows = np.cumsum([0] + [stop - start for _, start, stop, _ in index]).tolist()
    return [
        (key, Stretch(start, stop, seconds, path, row))
        for (key, start, stop, seconds), row in zip(index, rows, strict=False)
    ]


def read_part(path: Path) -> pa.Table:
    with pq.ParquetFile(path) as file:
        # An older file lacks the measures that came later.
        names = [n for n in SCHEMA.names[len(_NAMES) + 1 :] if n in file.schema_arrow.names]
        return file.read(names, use_threads=False)


def columns_of(table: pa.Table, row: int, count: int) -> Columns:
    found = {}
    for name, column in zip(table.column_names, table.slice(row, count).columns, strict=True):
        if not column.null_count:
            array = column.combine_chunks()
            curve = name.startswith("curve_")
            values = (array.flatten() if curve else array).to_numpy(zero_copy_only=False)
            found[name] = values.reshape(count, -1) if curve else values
    return found


def _column(values: list[Any], sizes: list[int], kind: Any) -> Any:
    if all(each is None for each in values):
        return pa.nulls(sum(sizes), kind)
    if any(each is None for each in values):
        parts = [_column([each], [size], kind) for each, size in zip(values, sizes, strict=True)]
        return pa.concat_arrays(parts)
    joined = np.concatenate(values)
    if joined.ndim == 1:
        return pa.array(joined)
    offsets = np.arange(len(joined) + 1, dtype=np.int32) * joined.shape[1]
    return pa.ListArray.from_arrays(offsets, joined.ravel())
