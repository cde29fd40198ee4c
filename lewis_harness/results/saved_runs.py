"""Which runs of each setting are saved, and in which files."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np

from lewis_harness.results import parquet
from lewis_harness.results.chunks import Chunk
from lewis_harness.results.measures import Columns
from lewis_harness.results.runs import joined

PART_BYTES = 16 << 20
TASK_SECONDS = 0.002  # about what it costs to hand out and save a task, however short
MANY_GAPS = 200


class SavedRuns:
    """By the settings' ids. A run that is saved twice counts once."""

    def __init__(self) -> None:
        self._saved: dict[str, list[parquet.SavedChunk]] = defaultdict(list)
        self._read_part = lru_cache(maxsize=3)(parquet.read_part)

    def __contains__(self, key: str) -> bool:
        return bool(self._saved.get(key))

    def add(self, chunks: Iterable[tuple[str, parquet.SavedChunk]]) -> None:
        for key, saved in chunks:
            self._saved[key].append(saved)

    def end(self, key: str) -> int:
        return max((saved.stop for saved in self._saved[key]), default=0)

    def gaps(self, key: str, runs: int) -> list[tuple[int, int]]:
        gaps, done = [], 0
        spans = sorted((each.start, each.stop) for each in self._saved[key])
        for start, stop in [*spans, (runs, runs)]:
            if done < min(start, runs):
                gaps.append((done, min(start, runs)))
            done = max(done, stop)
        return gaps

    def long_gaps(self, key: str, runs: int, stack_width: int) -> list[tuple[int, int]]:
        """Joined where playing the runs between them again is quicker than going around those.

        That is within a stack, which is played whole, and between very many gaps that lie close.
        """
        gaps, saved, width = self.gaps(key, runs), self._saved[key], max(1, stack_width)
        if not saved:
            return gaps
        per_run = sum(each.seconds for each in saved) / sum(e.stop - e.start for e in saved)
        long = gaps[:1]
        for start, stop in gaps[1:]:
            first, end = long[-1]
            close = len(gaps) > MANY_GAPS and (start - end) * per_run < TASK_SECONDS
            if close or (end - 1) // width == start // width:
                long[-1] = first, stop
            else:
                long.append((start, stop))
        return long

    def chunks(self, key: str, runs: int) -> Iterator[Chunk]:
        """Of those among the first `runs`, in order."""
        done = 0
        for saved in sorted(self._saved[key], key=lambda each: (each.start, -each.stop)):
            start, stop = max(saved.start, done), min(saved.stop, runs)
            if start < stop:
                count = stop - start
                columns = self._columns(saved.path, saved.row + start - saved.start, count)
                seconds = saved.seconds * count / (saved.stop - saved.start)
                yield Chunk(start, stop, columns, seconds)
                done = stop

    def long_chunks(self, key: str) -> Iterator[Chunk]:
        """All of them, with neighbours joined up to the size of a part."""
        group: list[Chunk] = []
        size = 0
        for chunk in self.chunks(key, self.end(key)):
            if group and (group[-1].stop < chunk.start or size > PART_BYTES):
                yield _as_one(group)
                group, size = [], 0
            group.append(chunk)
            size += bytes_of(chunk)
        if group:
            yield _as_one(group)

    def first_runs(self, key: str, most: int, within: float) -> list[tuple[int, Columns, float]]:
        """With their measures and the seconds they took: one, and more `within` that time."""
        runs = []
        for chunk in self.chunks(key, min(self._saved[key]).start + most):
            played = chunk.columns["played"]
            for row, seconds in enumerate(chunk.seconds * played / max(1, played.sum())):
                columns = {name: values[row : row + 1] for name, values in chunk.columns.items()}
                runs.append((chunk.start + row, columns, seconds))
        in_time = np.cumsum([seconds for _, _, seconds in runs]) <= within
        return runs[: max(1, in_time.sum())]

    def converged(self, key: str) -> Iterator[tuple[str, parquet.SavedChunk]]:
        """Where the runs lie that reached a convention."""
        for start, stop, seconds, path, row in self._saved[key]:
            columns = self._columns(path, row, stop - start)
            played = np.r_[0, np.cumsum(columns["played"])]
            edges = np.flatnonzero(np.diff(columns["converged"], prepend=False, append=False))
            for first, last in edges.reshape(-1, 2).tolist():
                share = float((played[last] - played[first]) / played[-1])
                span = start + first, start + last, seconds * share
                yield key, parquet.SavedChunk(*span, path, row + first)

    def _columns(self, path: Path, row: int, count: int) -> Columns:
        return parquet.columns_of(self._read_part(path), row, count)


def bytes_of(chunk: Chunk) -> int:
    return sum(values.nbytes for values in chunk.columns.values())


def _as_one(chunks: list[Chunk]) -> Chunk:
    seconds = sum(chunk.seconds for chunk in chunks)
    return Chunk(chunks[0].start, chunks[-1].stop, joined(chunks), seconds)
