"""Spreads chunks over threads, processes or a Dask cluster. Results do not depend on which."""

import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lewis_env.checks import InputError, Ints, whole_number
from lewis_harness.engine.playing import playing
from lewis_harness.jobs.options import MAX_WORKERS
from lewis_harness.jobs.setting import MAX_BYTES, Setting
from lewis_harness.results.chunks import Chunk, play_chunk

SECONDS_ALONE = 1.5  # unless told otherwise, Python agents get processes only for longer jobs
Submit = Callable[[Setting, int, int], "Future[Chunk]"]


class Task(NamedTuple):
    setting: int
    start: int
    stop: int


def run_tasks(
    settings: Sequence[Setting],
    tasks: Sequence[Task],
    deliver: Callable[[int, Chunk], None],
    tick: Callable[..., None],
    workers: int | None,
    scheduler: str | None,
) -> None:
    """Hand every chunk to `deliver`, in any order. A setting stops at its first failure."""
    count = _cores() if workers is None else workers
    largest = max((settings[task.setting].bytes_per_run for task in tasks), default=1)
    count = max(1, min(count, MAX_BYTES // largest))
    if scheduler is not None:
        from lewis_harness.jobs.remote import dask_pool

        with dask_pool(scheduler) as (submit, size):
            return _drain(settings, deque(tasks), submit, size, deliver, tick)
    compiled = deque(task for task in tasks if settings[task.setting].engine == "compiled")
    python = deque(task for task in tasks if settings[task.setting].engine == "env")
    if compiled:
        with interruptible_threads(count) as (pool, halt):
            submit = partial(pool.submit, partial(play_chunk, halt=halt))
            _drain(settings, compiled, submit, lambda: count, deliver, tick)
    if count == 1 or workers is None:
        deadline = time.monotonic() + (np.inf if count == 1 else SECONDS_ALONE)
        while python and (time.monotonic() < deadline or _runs(python) == 1):
            task = python.popleft()
            chunk = play_chunk(settings[task.setting], task.start, task.stop)
            _settle(task, chunk, python, deliver)
            tick(np.inf)  # the next chunk may keep this thread busy for long
    if python:
        from lewis_harness.jobs.remote import process_pool

        count = min(count, _runs(python))
        with process_pool(count) as submit:
            _drain(settings, python, submit, lambda: count, deliver, tick)


def checked_workers(workers: Any) -> int | None:
    return None if workers is None else whole_number("workers", workers, 1, MAX_WORKERS)


def rehearse(settings: Sequence[Setting]) -> None:
    """Compile each kind of setting, and make its agents, so that bad input costs no work."""
    seen = set()
    for setting in settings:
        compiled = setting.engine == "compiled"
        kind = (type(setting.game), *map(type if compiled else id, setting.learners))
        if kind in seen or not (compiled or len(settings) > 1):
            continue
        seen.add(kind)
        try:
            with playing(setting, 1, halt=np.ones(1, np.int64)) as (_, advance):
                advance(0, 1)
        except InputError:
            raise
        except Exception:
            continue  # it is reported with its setting and seed when its turn comes


def _drain(
    settings: Sequence[Setting],
    queue: deque[Task],
    submit: Submit,
    size: Callable[[], int],
    deliver: Callable[[int, Chunk], None],
    tick: Callable[..., None],
) -> None:
    running: dict[Future[Chunk], Task] = {}
    failed = set()
    while queue or running:
        slots = 2 * size()  # so that a worker's next chunk is waiting for it
        while queue and len(running) < slots:
            task = queue.popleft()
            if task.setting in failed:
                continue
            if not queue and slots > 2 and task.stop - task.start > 1:
                middle = task.start + max(1, (task.stop - task.start) // slots)
                queue.append(task._replace(start=middle))
                task = task._replace(stop=middle)
            running[submit(settings[task.setting], task.start, task.stop)] = task
        for future in wait(running, timeout=0.2, return_when=FIRST_COMPLETED).done:
            task, chunk = running.pop(future), future.result()
            _settle(task, chunk, queue, deliver)
            if chunk.failure:
                failed.add(task.setting)
        tick()


def _settle(
    task: Task, chunk: Chunk, queue: deque[Task], deliver: Callable[[int, Chunk], None]
) -> None:
    deliver(task.setting, chunk)
    if chunk.stop < task.stop and not chunk.failure:
        queue.appendleft(task._replace(start=chunk.stop))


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


def _runs(queue: deque[Task]) -> int:
    return sum(task.stop - task.start for task in queue)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
