"""Playing chunks in other processes: joblib's on this machine, or Dask's anywhere."""

import multiprocessing
import pickle
import secrets
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future
from contextlib import contextmanager, suppress
from functools import cache, lru_cache, partial
from importlib.metadata import version
from typing import Any, NamedTuple, Self

from lewis_agents.runtime.pickling import dumps
from lewis_env.checks import InputError
from lewis_env.user_files import is_users
from lewis_harness.jobs.identity import (
    ENGINE_VERSION,
    Identity,
    Survey,
    edited_code,
    edited_values,
    identity_of,
)
from lewis_harness.jobs.setting import Setting

Play = Callable[[Setting, int, int], Any]  # gives a chunk
Submit = Callable[[Setting, int, int], Future[Any]]
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")

_starting = threading.Lock()


@contextmanager
def process_pool(count: int, play: Play) -> Iterator[Submit]:
    """New processes for each job: a pool that lingered would keep running edited modules."""
    pool = _new_processes(count)
    try:
        yield _submitter(pool, _play, play)
    finally:
        pool.shutdown(kill_workers=True)


@contextmanager
def dask_pool(address: str, play: Play) -> Iterator[tuple[Submit, Callable[[], int]]]:
    """Also gives the cluster's current number of threads. Dask repeats a dead worker's chunks."""
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError:
        raise InputError(
            'scheduler needs Dask. Add it with the dask extra: pip install ".[dask]"'
        ) from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"scheduler {address!r} cannot be reached: {error}") from None

    def threads() -> int:
        try:
            return sum(client.nthreads().values())
        except (OSError, AttributeError, RuntimeError) as error:  # as the client shuts down
            raise CommClosedError from error

    again = "What was saved is kept, and the same command goes on from there"
    with client:
        try:
            if not threads():
                print(f"Waiting for a worker to join {address}", file=sys.stderr)
            on_worker = partial(_play_on_dask, secrets.token_hex(8), _installation())
            submit = _submitter(client.get_executor(pure=False), on_worker, play)
            yield submit, lambda: max(1, threads())
        except KilledWorker:
            raise InputError(f"workers died on the same runs again and again. {again}") from None
        except Exception as error:
            if client.status == "running" and not isinstance(
                error, CommClosedError | CancelledError
            ):
                raise
            raise InputError(f"scheduler {address!r} stopped answering. {again}") from None


class _Message(NamedTuple):
    """A setting on its way to a worker."""

    label: str
    pickled: bytes
    whole: bytes | None  # with the user's modules in it, for a worker whose own differ
    identity: Identity
    plain_rules: bool  # built in and compiled, so that no code of the user's runs

    @classmethod
    def of(cls, setting: Setting) -> Self:
        label, survey, whole = setting.lineup.label, Survey(setting), None
        try:
            pickled = dumps(setting)
        except (TypeError, pickle.PicklingError) as error:
            raise InputError(
                f"learner {label} cannot be sent to other processes ({error}). Use workers=1"
            ) from error
        if packages := set(filter(is_users, {name.partition(".")[0] for name in survey.modules})):
            with suppress(TypeError, pickle.PicklingError):
                whole = dumps(setting, by_value=packages)
        plain = setting.engine == "compiled" and not survey.modules
        return cls(label, pickled, whole, survey.identity, plain)


def _submitter(executor: Executor, on_worker: Callable[..., Any], play: Play) -> Submit:
    messages: dict[int, bytes] = {}

    def submit(setting: Setting, start: int, stop: int) -> Future[Any]:
        if id(setting) not in messages:
            messages[id(setting)] = pickle.dumps(_Message.of(setting))
        return executor.submit(on_worker, play, messages[id(setting)], start, stop)

    return submit


def _play_on_dask(
    job: str, installation: str, play: Play, message: bytes, start: int, stop: int
) -> Any:
    """Users' code gets processes of its own, new for each job.

    The worker's threads draw from `random`, and it keeps earlier jobs' classes and modules.
    """
    from distributed import get_worker

    if installation != _installation():
        raise InputError(
            f"a worker has {_installation()}, and this command has {installation}. "
            "Install the same on every worker, and restart them"
        )
    if pickle.loads(message).plain_rules:
        return _play(play, message, start, stop)
    with _starting:
        pool = _processes_for(job, get_worker().state.nthreads)
        future = pool.submit(_play, play, message, start, stop)
    return future.result()


@lru_cache(maxsize=4)
def _processes_for(job: str, count: int) -> Executor:
    multiprocessing.current_process().daemon = False  # as Dask starts it, it may have no children
    return _new_processes(count)


def _new_processes(count: int) -> Any:
    from joblib.externals.loky import ProcessPoolExecutor

    # Idle workers leave on their own, should this process be killed.
    return ProcessPoolExecutor(count, timeout=10, initializer=_ignore_interrupts, env=ONE_THREAD)


def _play(play: Play, message: bytes, start: int, stop: int) -> Any:
    chunk = play(_opened(message), start, stop)
    if chunk.failure:
        # A user's exception may not survive pickling, and its traceback never does.
        error = chunk.failure.error
        known = type(error).__module__ in ("builtins", InputError.__module__)
        if not (known and all(isinstance(each, str | int | float) for each in error.args)):
            error = RuntimeError(f"{type(error).__name__}: {error}")
        error.add_note(chunk.failure.trace)
        chunk = chunk._replace(failure=chunk.failure._replace(error=error))
    return chunk


@lru_cache(maxsize=4)
def _opened(data: bytes) -> Setting:
    """The setting as the sender has it, whose modules may have been edited or assigned to."""
    message: _Message = pickle.loads(data)
    try:
        setting = pickle.loads(message.pickled)
    except (ImportError, AttributeError) as error:
        problem = f"a worker cannot load {message.label} ({error})"
    else:
        sent, here = message.identity, identity_of(setting)
        differing = edited_code(sent, here) or edited_values(sent, here, here)
        if not differing:
            return setting
        problem = f"a worker's copy of {message.label} differs in {differing[0]}"
    if message.whole:
        with suppress(ImportError, AttributeError):
            return pickle.loads(message.whole)
    raise InputError(
        f"{problem}. Install the same package on every worker, or name the learner as "
        "file.py:attribute, which is sent along"
    )


@cache
def _installation() -> str:
    python = ".".join(map(str, sys.version_info[:2]))
    return f"Python {python} and lewis-env {version('lewis-env')} with engine {ENGINE_VERSION}"


def _ignore_interrupts() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent stops its workers
