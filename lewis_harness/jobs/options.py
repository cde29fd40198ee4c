"""How runs are played and judged."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any

import numpy as np

from lewis_env.checks import (
    InputError,
    flag,
    known_keys,
    one_of,
    real_number,
    refusal,
    whole_number,
)
from lewis_harness.jobs.changes import Entry, checked_schedule, spaced_games

CRITERIA = ("policy", "greedy", "cumulative", "window")
ENGINES = ("auto", "compiled", "env")
MAX_RUNS = 100_000_000
MAX_GAMES = 10**12
MAX_CHECKPOINTS = 1000
MAX_WORKERS = 1024
MAX_SEED = 2**63 - 1
MAX_OFFSET = 1e100


@dataclass(frozen=True)
class Options:
    """What all rows of one table share.

    Args:
        max_games: A run that has no convention by then has failed.
        seed: Drawn, and reported with the results, if it is left out.
        criterion: `policy`, `greedy`, `cumulative` or `window`. By default it is `policy`, but
            `greedy` in a job with a `MessageGame`, or with agents that only have `greedy_batch`.
        threshold: θ; by default the paper's, or 0.99 of a `MessageGame`'s best accuracy.
        hold: Games played after the convention, to see how much of the time it holds.
        window: How many of the last games the recent payoff is averaged over. It is recorded at
            the end of every run, and the `window` criterion judges by it.
        relabel: Give the responses random labels in each run. What is frozen never gets them.
        engine: `auto`, `compiled` or `env`.
        schedule: Changes during a run, such as `[{"at": 5000, "error": 0.1}, {"every": 2000,
            "reset": "receiver"}]`. Every run is then played to `max_games`, and its `games` counts
            from the last `at`.
        checkpoints: The games after which learning curves are measured, or how many of them to
            space logarithmically, anew after each event of a schedule. Every run is then played
            up to the last one.
        payoff_offset: Added to the payoffs that learners see, and to nothing that is reported.
        keep: Keep each run's last policies and agents, so that `agents` plays nothing again.
    """

    max_games: int = 100_000
    seed: int | None = None
    criterion: str = "policy"
    threshold: float | None = None
    hold: int = 0
    window: int = 1000
    relabel: bool = True
    engine: str = "auto"
    schedule: Sequence[Entry] = field(default=(), hash=False)
    checkpoints: int | Sequence[int] = ()
    payoff_offset: float = 0.0
    keep: bool = False

    def __post_init__(self) -> None:
        cap = whole_number("max_games", self.max_games, 1, MAX_GAMES)
        seed = secrets.randbits(32) if self.seed is None else self.seed
        criterion = one_of("criterion", self.criterion, CRITERIA)
        hold = whole_number("hold", self.hold, 0, MAX_GAMES // 100)
        schedule = checked_schedule(self.schedule, cap)
        self.__dict__.update(
            max_games=cap,
            seed=whole_number("seed", seed, 0, MAX_SEED),
            criterion=criterion,
            threshold=None if self.threshold is None else real_number("threshold", self.threshold),
            hold=hold,
            window=whole_number("window", self.window, 1, 10_000_000),
            relabel=flag("relabel", self.relabel),
            keep=flag("keep", self.keep),
            engine=one_of("engine", self.engine, ENGINES),
            checkpoints=_checkpoints(self.checkpoints, cap, schedule),
            payoff_offset=real_number("payoff_offset", self.payoff_offset, -MAX_OFFSET, MAX_OFFSET),
            schedule=schedule,
        )
        if criterion == "cumulative" and hold:
            raise InputError(
                'hold has no effect under the criterion "cumulative", which is judged at the last '
                "game. Leave it out"
            )
        if criterion == "window" and self.window > self.cap:
            limit = "follow the schedule's last change" if self.counts_from else "max_games"
            raise InputError(f"window is {self.window:,} games, more than {limit}, {self.cap:,}")

    @property
    def counts_from(self) -> int:
        """The games played before those that count: the schedule's last `at`, or 0."""
        return max((entry.get("at", 0) for entry in self.schedule), default=0)

    @property
    def cap(self) -> int:
        """The `games` of a run that fails."""
        return self.max_games - self.counts_from

    def as_data(self) -> dict[str, Any]:
        data = asdict(self) | {"checkpoints": np.asarray(self.checkpoints).tolist()}
        return data | {"schedule": list(data["schedule"])}


OPTION_KEYS = tuple(each.name for each in fields(Options))


def given_options(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The options under their own spelling. None is the same as leaving one out."""
    found = known_keys("option", keywords.items(), OPTION_KEYS)
    return {key: value for key, value in found.items() if value is not None}


def _checkpoints(given: Any, cap: int, schedule: Sequence[Entry]) -> tuple[int, ...]:
    given = given.tolist() if isinstance(given, np.ndarray) else given
    if not isinstance(given, list | tuple | range):
        count = whole_number("checkpoints", given, 0, MAX_CHECKPOINTS)
        given = spaced_games(count, cap, schedule)
    if len(given) > MAX_CHECKPOINTS:
        raise refusal("checkpoints", f"at most {MAX_CHECKPOINTS:,} games", len(given))
    return tuple(sorted({whole_number("checkpoints", game, 1, cap) for game in given}))
