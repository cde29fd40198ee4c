"""Spreads chunks over threads, processes or a Dask cluster. Results do not depend on which."""

import math
import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from lewis_env.checks import InputError, Ints, refusal, whole_number
from lewis_harness.jobs.options import MAX_WORKERS
from lewis_harness.jobs.setting import MAX_BYTES, Setting

SECONDS_ALONE = 1.5  # unless told otherwise, Python agents get processes only for longer jobs
SHORT_RUN = 2000  # games; few runs of a neural learner end sooner


class Task(NamedTuple):
    setting: int
    start: int
    stop: int


class Played(Protocol):
    """What scheduling reads of a chunk. It may stop before its task does."""

    @property
    def stop(self) -> int: ...

    @property
    def seconds(self) -> float: ...

    @property
    def failure(self) -> object: ...


Chunk = TypeVar("Chunk", bound=Played)


def checked_workers(workers: Any, scheduler: Any) -> int | None:
    if isinstance(scheduler, str) and not scheduler.strip():
        raise refusal("scheduler", "the address of a Dask scheduler", scheduler)
    if workers is not None and scheduler is not None:
        raise InputError("workers has no effect with a scheduler, whose cluster does all the work")
    return None if workers is None else whole_number("workers", workers, 1, MAX_WORKERS)


@dataclass
class Schedule(Generic[Chunk]):
    """Hands every chunk to `deliver`, in any order. A setting stops at its first failure.

    `play(setting, start, stop, halt=None)` plays a chunk. `tick(seconds)` is called between
    chunks, with the longest that the next call may be away.
    """

    settings: Sequence[Setting]
    play: Callable[..., Chunk]
    deliver: Callable[[int, Chunk], None]
    tick: Callable[[float], None]
    _failed: set[int] = field(default_factory=set)
    _seconds: float = 0.0  # spent playing so far

    def run(self, tasks: Sequence[Task], workers: int | None, scheduler: str | None) -> None:
        """Table rules go first. Then the slowest do, so that no worker is left idle at the end."""
        compiled = deque(task for task in tasks if self.settings[task.setting].engine == "compiled")
        others = (task for task in tasks if self.settings[task.setting].engine != "compiled")
        python = deque(sorted(others, key=self._speed))
        if scheduler is not None:
            from lewis_harness.jobs.remote import dask_pool

            with dask_pool(scheduler, self.play) as (submit, size):
                return self._drain(compiled + python, submit, lambda: 2 * size())
        largest = max(map(self._bytes, tasks), default=1)
        most = max(1, MAX_BYTES // largest)
        if compiled:
            self._in_threads(compiled, workers, most)
        if python:
            self._in_processes(python, workers, most)

    def _in_threads(self, queue: deque[Task], workers: int | None, most: int) -> None:
        count, quota = min(workers or _visible_cores(), most), cache(_allowed_cores)

        def slots() -> int:
            # Importing joblib, which knows the quota, takes longer than a short job.
            over_quota = workers is None and self._seconds > 1 and quota() < count
            return quota() if over_quota else 2 * count

        with interruptible_threads(count) as (pool, halt):
            self._drain(queue, partial(pool.submit, partial(self.play, halt=halt)), slots)

    def _in_processes(self, queue: deque[Task], workers: int | None, most: int) -> None:
        from multiprocessing import current_process

        if workers is None and not self._is_long(queue[0]):
            self._alone(queue, SECONDS_ALONE)
        if not queue:
            return
        count = min(workers or _allowed_cores(), most, sum(map(self._stacks_in, queue)))
        if count == 1 or current_process().daemon:  # a daemon may not start processes
            return self._alone(queue, math.inf)
        from lewis_harness.jobs.remote import process_pool

        with process_pool(count, self.play) as submit:
            self._drain(queue, submit, lambda: 2 * count)

    def _alone(self, queue: deque[Task], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while queue and time.monotonic() < deadline:
            task = queue.popleft()
            if task.setting not in self._failed:
                self.tick(math.inf)  # the chunk may keep this thread busy for long
                chunk = self.play(self.settings[task.setting], task.start, task.stop)
                self._settle(task, chunk, queue)

    def _drain(
        self,
        queue: deque[Task],
        submit: Callable[[Setting, int, int], "Future[Chunk]"],
        slots: Callable[[], int],
    ) -> None:
        """With two slots for each worker, its next chunk is always waiting for it."""
        running: dict[Future[Chunk], Task] = {}
        while queue or running:
            room = slots()
            while queue and len(running) < room:
                task = queue.popleft()
                if task.setting in self._failed:
                    continue
                runs = task.stop - task.start
                if self._uses_torch(task):  # a worker would keep the other runs waiting
                    runs = self._width(task) - task.start % self._width(task)
                elif not queue and room > 2:
                    runs = max(1, runs // room)
                if (middle := task.start + runs) < task.stop:
                    queue.appendleft(task._replace(start=middle))
                    task = task._replace(stop=middle)
                running[submit(self.settings[task.setting], task.start, task.stop)] = task
            for future in wait(running, timeout=0.2, return_when=FIRST_COMPLETED).done:
                self._settle(running.pop(future), future.result(), queue)
            self.tick(0)

    def _settle(self, task: Task, chunk: Chunk, queue: deque[Task]) -> None:
        self.deliver(task.setting, chunk)
        self._seconds += chunk.seconds
        if chunk.failure:
            self._failed.add(task.setting)
        elif chunk.stop < task.stop:
            queue.appendleft(task._replace(start=chunk.stop))

    def _speed(self, task: Task) -> float:
        return min(profile.speed for profile in self.settings[task.setting].profiles)

    def _width(self, task: Task) -> int:
        """The runs that are played as one. A part of them would cost as much as all."""
        return max(1, self.settings[task.setting].stack_width)

    def _bytes(self, task: Task) -> int:
        return self.settings[task.setting].bytes_per_run * self._width(task)

    def _stacks_in(self, task: Task) -> int:
        return (task.stop - 1) // self._width(task) - task.start // self._width(task) + 1

    def _uses_torch(self, task: Task) -> bool:
        return any(profile.uses_torch for profile in self.settings[task.setting].profiles)

    def _is_long(self, task: Task) -> bool:
        """Whether its first run is known to take longer than starting processes does."""
        games = min(self.settings[task.setting].options.max_games, SHORT_RUN)
        must_import = self._uses_torch(task) and "torch" not in sys.modules
        return must_import or games / self._speed(task) > SECONDS_ALONE


@contextmanager
def interruptible_threads(count: int) -> Iterator[tuple[ThreadPoolExecutor, Ints]]:
    """Compiled code cannot see Ctrl-C, so it runs off the main thread and watches a flag."""
    halt = np.zeros(1, np.int64)
    pool = ThreadPoolExecutor(count)
    try:
        yield pool, halt
    finally:
        halt[0] = 1
        pool.shutdown(cancel_futures=True)


def _visible_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _allowed_cores() -> int:
    """Fewer than are visible, in a container with a CPU quota."""
    import joblib

    return joblib.cpu_count()
