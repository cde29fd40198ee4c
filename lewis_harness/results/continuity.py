"""Whether a setting still plays the runs that were saved of it, and if not, why."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np

from lewis_env.checks import InputError, Ints
from lewis_harness.jobs.identity import (
    ENGINE_VERSION,
    Identity,
    edited_code,
    edited_values,
    identity_of,
)
from lewis_harness.jobs.options import Options
from lewis_harness.jobs.scheduling import interruptible_threads
from lewis_harness.jobs.setting import Setting
from lewis_harness.results.chunks import play_chunk
from lewis_harness.results.measures import Columns

ROUNDING = 1e-5  # networks compute in single precision, and processors round differently
Played = TypeVar("Played")


class Changed(InputError):
    """Something differs from when runs were saved. The message says what."""


def check_engine(saved: int) -> None:
    if saved != ENGINE_VERSION:
        raise Changed(
            f"they were played by version {saved} of the engine, and this is version "
            f"{ENGINE_VERSION}. They can still be loaded and reported"
        )


def shaped_by_cap(saved: Options, now: Options, all_judged: bool) -> str | None:
    """Why a run that reached a convention would go otherwise under a higher cap, if it would."""
    if saved.criterion == "cumulative":
        return 'the criterion "cumulative" judges every run at the cap'
    if saved.schedule:
        return "a schedule plays every run to the cap"
    if not all_judged:
        return "without a threshold every run is played to the cap"
    if saved.checkpoints != now.checkpoints:
        return "the checkpoints would be others, as a count of them is spread up to the cap"
    return None


def check_runs(setting: Setting, identity: Identity, saved: dict[int, Columns]) -> None:
    """Play the saved runs again, and raise `Changed` unless code and behaviour are as they were."""
    again = play_unless_edited(
        setting, identity, lambda: [_measures(setting, run) for run in saved]
    )
    for (run, before), now in zip(saved.items(), again, strict=True):
        check_same_run(run, before, now, partial(_measures, setting, run))


def play_unless_edited(setting: Setting, saved: Identity, play: Callable[[], Played]) -> Played:
    """`play()`, which also shows which of the learner's values are only its logs."""
    now = identity_of(setting)
    if not (edited := edited_code(saved, now)):
        played = play()
        if not (edited := edited_values(saved, now, identity_of(setting))):
            return played
    more = f" and {len(edited) - 3} more" if len(edited) > 3 else ""
    raise Changed(f"that learner has been edited since, in {', '.join(edited[:3])}{more}")


def check_same_run(run: int, saved: Columns, again: Columns, play: Callable[[], Columns]) -> None:
    """`play` plays it once more, if that is needed to tell the cause."""
    if found := _difference(saved, again):
        cause = (
            "the learner draws random numbers that its seed does not fix, or keeps something "
            "from one run to the next"
            if _difference(again, play())
            else "something that the learner uses has changed, such as a data file or a library"
        )
        raise Changed(f"run {run} does not go as it did ({found}): {cause}")


def _difference(saved: Columns, again: Columns) -> str | None:
    """The first measure in which two plays of the same runs differ by more than rounding."""
    # An agent's own metrics, such as `curve_sender.seconds`, need not repeat.
    for name in (name for name in saved if name in again and "." not in name):
        before, now = saved[name], again[name]
        same = before == now
        if before.dtype.kind == "f":
            same = np.isclose(before, now, rtol=ROUNDING, atol=ROUNDING, equal_nan=True)
        if not same.all():
            return f"{name} was {before[~same][0]:.10g} and is now {now[~same][0]:.10g}"
    return None


def interruptibly(setting: Setting, play: Callable[[Ints], Played]) -> Played:
    """`play(halt)`, off the main thread if it is compiled, since that cannot see Ctrl-C."""
    with interruptible_threads(1) as (pool, halt):
        return play(halt) if setting.engine == "env" else pool.submit(play, halt).result()


def _measures(setting: Setting, run: int) -> Columns:
    chunk = interruptibly(setting, partial(play_chunk, setting, run, run + 1))
    if chunk.failure:
        error = chunk.failure.error
        raise Changed(f"run {run}, which ended well, now raises {type(error).__name__}: {error}")
    return chunk.columns
