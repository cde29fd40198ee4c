"""Playing chunks in other processes: joblib's on this machine, or Dask's anywhere."""

import pickle
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import cloudpickle

from lewis_env.checks import InputError
from lewis_harness.jobs.identity import installed_code_digest
from lewis_harness.jobs.setting import Setting

Play = Submit = Callable[[Setting, int, int], Any]
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


@contextmanager
def process_pool(count: int, play: Play) -> Iterator[Submit]:
    """New processes for each job: a pool that lingered would keep running edited modules."""
    from joblib.externals.loky import ProcessPoolExecutor

    # Idle workers leave on their own, should this process be killed.
    pool = ProcessPoolExecutor(count, timeout=10, initializer=_ignore_interrupts, env=ONE_THREAD)
    try:
        yield _submitter(pool, play, check=False)
    finally:
        pool.shutdown(kill_workers=True)


@contextmanager
def dask_pool(address: str, play: Play) -> Iterator[tuple[Submit, Callable[[], int]]]:
    """Also gives the cluster's current number of threads. Dask repeats a dead worker's chunks."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            'scheduler needs Dask. Add it with the dask extra: pip install ".[dask]"'
        ) from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"scheduler {address!r} cannot be reached: {error}") from None
    with client:
        if not client.nthreads():
            print(f"Waiting for a worker to join {address}", file=sys.stderr)
        submit = _submitter(client.get_executor(pure=False), play, check=True)
        yield submit, lambda: max(1, sum(client.nthreads().values()))


def _submitter(executor: Any, play: Play, check: bool) -> Submit:
    parcels: dict[int, tuple[bytes, str | None]] = {}

    def submit(setting: Setting, start: int, stop: int) -> Any:
        if id(setting) not in parcels:
            try:
                parcel = cloudpickle.dumps(setting)
            except (TypeError, pickle.PicklingError) as error:
                raise InputError(
                    f"learner {setting.lineup.label} cannot be sent to other processes ({error}). "
                    "Use workers=1"
                ) from error
            parcels[id(setting)] = parcel, installed_code_digest(setting) if check else None
        return executor.submit(_play_parcel, play, *parcels[id(setting)], start, stop)

    return submit


def _play_parcel(play: Play, parcel: bytes, digest: str | None, start: int, stop: int) -> Any:
    chunk = play(_open_parcel(parcel, digest), start, stop)
    if chunk.failure:
        # A user's exception may not survive pickling, and its traceback never does.
        error = chunk.failure.error
        plain = type(error).__module__ in ("builtins", InputError.__module__)
        error = error if plain else RuntimeError(f"{type(error).__name__}: {error}")
        error.add_note(chunk.failure.trace)
        chunk = chunk._replace(failure=chunk.failure._replace(error=error))
    return chunk


@lru_cache(maxsize=4)
def _open_parcel(parcel: bytes, digest: str | None) -> Setting:
    try:
        setting = pickle.loads(parcel)
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"a worker cannot load a learner ({error}). Install its package on every worker, or "
            "name it as file.py:attribute, which is sent along"
        ) from None
    if digest is not None and digest != installed_code_digest(setting):
        raise InputError(
            f"a worker has another version of Python, of lewis-env or of {setting.lineup.label}. "
            "Install the same on every worker, and restart them"
        )
    return setting


def _ignore_interrupts() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent stops its workers
