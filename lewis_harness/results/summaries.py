"""The runs of one setting as a few plain numbers."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from lewis_env.checks import Floats, InputError
from lewis_env.games.pair import Game
from lewis_env.measures import pair as measures
from lewis_env.measures.thresholds import MARGIN
from lewis_harness.jobs.changes import describe_schedule
from lewis_harness.jobs.options import Options
from lewis_harness.reports import tables
from lewis_harness.results import intervals
from lewis_harness.results.language import undefined
from lewis_harness.results.measures import AT_END, OF_LANGUAGE, Columns


@dataclass
class Summarizer:
    """`basic_game` is the two-player game that a pair or a graph plays last, if it is one."""

    description: dict[str, Any]
    options: Options
    columns: Columns
    seconds: float
    basic_game: Game | None
    limits: Callable[[str], tuple[float, float] | None]  # of a measure

    def __post_init__(self) -> None:
        self.games, self.converged = self.columns["games"], self.columns["converged"]
        self.threshold: float | None = self.description["threshold"]

    def summary(self) -> dict[str, Any]:
        about, columns, converged = self.description, self.columns, self.converged
        judged, reached = self.threshold is not None, self.games[converged]
        failures = len(self.games) - len(reached)
        basic = self.basic_game if about["win_stay"] else None
        language = about.get("language") or {}
        summary = {key: about[key] for key in ("learner", "game", "engine", "threshold")}
        summary |= {
            "criterion": self.options.criterion if judged else None,
            "window": self.options.window if self.options.criterion == "window" else None,
            "max_games": self.options.max_games,
            "cap": self.options.cap,
            "schedule": describe_schedule(self.options.schedule) or None,
            "hold": self.options.hold,
            "seed": self.options.seed,
            "runs": len(self.games),
            "failures": failures if judged else None,
        }
        estimates = {
            "failure_rate": intervals.share(failures, len(self.games)),
            "mean_capped": intervals.mean(intervals.of_games(self.games, self.options.cap)),
            "mean_converged": intervals.mean(intervals.of_games(reached, self.options.cap)),
            "median": intervals.median(self.games, converged),
        }
        for name, estimate in estimates.items():
            summary |= (estimate if judged else intervals.Interval(None)).named(name)
        summary |= {
            "mean_capped_too_few": len(self.games) < intervals.ENOUGH_RUNS if judged else None,
            "mean_converged_too_few": len(reached) < intervals.ENOUGH_RUNS if judged else None,
            "sd_converged": float(reached.std(ddof=1)) if len(reached) > 1 else None,
            **{name: _mean(columns[name]) for name in AT_END if name in columns},
            **self._language_intervals(),
            **undefined(columns, language.get("knows_held_out", False)),
            **language,
            "rates_taken": self._rates_taken(),
            "lately_games": self.options.window,
            "lasted": self._lasted(),
            "perfect_with_errors": self._best_success([0, 0], errors=True),
            "failed_success": _mean(self.columns["success"][~converged]),
            "predicted_games": _predicted(basic) if basic else None,
            "games_per_second": float(columns["played"].sum() / self.seconds),
            "uses_reveal": about["uses_reveal"],
            "note": self._note() if judged else None,
        }
        summary["failed_greedy_success"] = summary.pop("greedy_success")
        return summary

    def _language_intervals(self) -> dict[str, float | None]:
        found: dict[str, float | None] = {}
        for name in filter(self.columns.__contains__, OF_LANGUAGE):
            values = self.columns[name]
            with suppress(InputError):  # a folder cannot make a user's own game again
                if limits := self.limits(name):
                    sample = intervals.Sample(values[~np.isnan(values)], *limits)
                    found |= intervals.mean(sample).named(name)
        return found

    def _rates_taken(self) -> str:
        """When the runs ended, which is when their success and payoffs were read."""
        hold, played = self.options.hold, self.columns["played"]
        last_checkpoint = int(np.max(self.options.checkpoints, initial=0))
        stopped = self.converged & (self.games + hold > last_checkpoint)
        if self.options.criterion == "cumulative" or self.options.schedule or not stopped.any():
            moment = f"at game {played.min():,}"
            return moment if played.min() == played.max() else f"{moment}, or a failed run's cap"
        if not hold:
            return tables.ON_PASSING
        moment = f"{hold:,} games after the convention"
        if last_checkpoint:
            moment += f" but not before game {last_checkpoint:,}"
        return moment if self.converged.all() else f"{moment}, or at a failed run's cap"

    def _lasted(self) -> bool | None:
        """Whether the conventions were kept; None if the runs were not played on to see."""
        if not self.converged.any() or self.threshold is None:
            return None
        if (held := _mean(self.columns["held"])) is not None:
            return held >= tables.LASTING
        played = self.columns["played"] - self.options.counts_from
        played_on = self.converged & (played > self.games)
        # The criteria that judge by `success` itself, which for messages may be greedy.
        by_success = ("policy", "greedy") if self.description.get("language") else ("policy",)
        if self.options.criterion not in by_success or not played_on.any():
            return None
        return bool(np.mean(self.columns["success"][played_on] > self.threshold) >= tables.LASTING)

    def _best_success(self, exploration: list[float], errors: bool) -> float | None:
        """Of a perfect pair that plays at random for these shares of the time."""
        game = self.basic_game if self.description["standard_payoffs"] else None
        if game is None:
            return None
        sender, receiver = (
            (1 - share) * policy + share / policy.shape[1]
            for share, policy in zip(exploration, measures.perfect_policies(game), strict=True)
        )
        return float(measures.success_rate(game, sender, receiver, errors))

    def _note(self) -> str | None:
        """Why runs cannot pass the threshold, where that is known."""
        if self.converged.all():
            return None
        bar, exploration = (self.threshold or 0) + MARGIN, self.description["exploration"]
        by_payoffs = self.options.criterion in ("window", "cumulative")
        looping = "long_run_success" in self.columns  # its payoffs do not follow the prior
        for cause, shares in [("errors cap", [0.0, 0.0]), ("its exploration caps", exploration)]:
            applies = any(shares) or (by_payoffs and self.description["has_errors"])
            known = applies and not (by_payoffs and looping)
            best = self._best_success(shares, by_payoffs) if known else None
            if best is not None and best <= bar and self.options.criterion != "greedy":
                advice = "policy" if cause == "errors cap" else "greedy"
                return f'{cause} success at {best:.4f}, below θ; see criterion "{advice}"'
        greedy = int((self.columns["greedy_success"] > bar).sum())
        if (
            greedy
            and self.options.criterion == "policy"
            and "graph" not in self.description["game_keywords"]
        ):
            return f"the greedy policies pass θ in {greedy} of the failed runs"
        return None


def _mean(values: Floats) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None


@lru_cache(maxsize=256)
def _predicted(game: Game) -> float:
    from lewis_env import theory

    return theory.expected_games(game)
