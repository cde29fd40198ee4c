"""The runs of one setting."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from lewis_env.checks import Floats, InputError, Ints, refusal
from lewis_env.games.building import KEYS, AnyGame, make_game
from lewis_env.games.pair import GAME_KEYS, Game
from lewis_env.games.population import without_unused_seed
from lewis_env.games.script import Scripted
from lewis_env.measures import pair as measures
from lewis_env.measures.thresholds import MARGIN
from lewis_harness.jobs.changes import Timeline, describe_schedule, timeline
from lewis_harness.jobs.options import Options
from lewis_harness.jobs.setting import Setting
from lewis_harness.reports import tables
from lewis_harness.results import intervals
from lewis_harness.results.chunks import Chunk
from lewis_harness.results.measures import AT_END, CURVES, TABLE_COLUMNS, Columns

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from lewis_harness.results.one_run import Replay
    from lewis_harness.results.trained import TrainedAgents

CURVE_COLUMNS = ("games", "measure", "mean", "low", "high", "p10", "p90", "runs")


class Results:
    """Arrays with one entry for each run, and what is needed to read them.

    `columns` holds all the arrays, `description` the setting as plain data, and `seconds` the
    time spent playing, summed over workers.
    """

    def __init__(
        self,
        description: dict[str, Any],
        options: Options,
        chunks: Sequence[Chunk],
        setting: Setting | None = None,
    ) -> None:
        chunks = sorted(chunks, key=lambda chunk: chunk.start)
        self.description, self.options, self.setting = description, options, setting
        self.seconds = sum(chunk.seconds for chunk in chunks)
        self.columns = joined(chunks)
        self.learner: str = description["learner"]
        self.engine: str = description["engine"]
        self.threshold: float | None = description["threshold"]
        self.seed, self.max_games = options.seed, options.max_games
        self.criterion = options.criterion
        self.games: Ints = self.columns["games"]
        """The games to a convention, from a schedule's last `at`; for a failed run, to the cap."""
        self.converged: NDArray[np.bool_] = self.columns["converged"]
        self.held: Floats = self.columns["held"]
        """The share of the `hold` games after the convention that were above θ; else NaN."""
        self.success: Floats = self.columns["success"]
        """The success rate without errors when the run ended; `summary()` says when that was."""

    @cached_property
    def game(self) -> Scripted:
        if self.setting:
            return self.setting.game
        return make_game(**without_unused_seed(self.description["game_keywords"]))

    @cached_property
    def timeline(self) -> Timeline:
        """The games that a schedule puts in force, and when; without one, `game` alone."""
        return self.setting.timeline if self.setting else timeline(self.game, self.options.schedule)

    def __len__(self) -> int:
        return len(self.games)

    def summary(self) -> dict[str, Any]:
        """Plain numbers, None where there are none. `_low` and `_high` bound 95 % intervals."""
        return dict(self._summary)

    def to_frame(self) -> "pd.DataFrame":
        """One row for each run."""
        import pandas as pd

        flat = {name: values for name, values in self.columns.items() if values.ndim == 1}
        return pd.DataFrame({"run": np.arange(len(self)), **flat})

    def curves(self) -> "pd.DataFrame":
        """For each checkpoint and measure: the mean, its interval, and the middle 80 % of runs.

        `runs` counts those that have a value there.
        """
        import pandas as pd

        if not self.options.checkpoints:
            raise InputError("these runs have no learning curves; ask for them with checkpoints")
        rows = []
        for measure in self.curve_titles:
            limits, curve = self.limits(measure), self.curve(measure)
            for games, column in zip(np.array(self.options.checkpoints), curve.T, strict=True):
                if len(values := column[~np.isnan(column)]):
                    rows.append((games, measure, *_spread(values, limits), len(values)))
        return pd.DataFrame(rows, columns=CURVE_COLUMNS)

    def curve(self, measure: str) -> Floats:
        """Its values by run and checkpoint."""
        if not self.curve_titles:
            raise InputError("these runs have no learning curves; ask for them with checkpoints")
        if measure not in self.curve_titles:
            raise refusal("the curve", f"one of {', '.join(self.curve_titles)}", measure)
        return self.columns[f"curve_{measure}"]

    def limits(self, measure: str) -> tuple[float, float] | None:
        """What one run's value of a curve lies between, where that is known."""
        if measure not in CURVES:
            return None
        by_phase = np.array([CURVES[measure].limits(game.script) for game in self.timeline.games])
        return by_phase.min(), by_phase.max()

    @property
    def games_sample(self) -> intervals.Sample:
        return intervals.of_games(self.games, self.options.cap)

    @cached_property
    def curve_titles(self) -> dict[str, str]:
        """Of the curves that any run has: the usual ones, and then the agents' own."""
        found = [
            name.removeprefix("curve_")
            for name, values in self.columns.items()
            if name.startswith("curve_") and not np.isnan(values).all()
        ]
        usual = {key: each.title for key, each in CURVES.items() if key in found}
        return usual | {key: key for key in sorted(found) if key not in usual}

    def converged_by(self, games: Ints) -> Floats:
        """Three rows: the share of runs with a convention after these games, and its bounds."""
        counts = np.searchsorted(np.sort(self.games[self.converged]), games, side="right")
        return np.array([intervals.share(count, len(self)) for count in counts.tolist()]).T

    def replay(self, run: int, frames: int = 40) -> "Replay":
        """Play one run again, keeping its policies at about `frames` points."""
        from lewis_harness.results.replays import replay_of

        return replay_of(self, run, frames)

    def agents(self, run: int) -> "TrainedAgents":
        """The agents that a run ended with. It is played again unless `keep` was given."""
        from lewis_harness.results.trained import agents_of

        return agents_of(self, run)

    def plot(self, measure: str = "games", **look: Any) -> "Figure":
        """The share of runs with a convention by `games`, or one learning curve.

        `look` is `ax`, `xscale`, `yscale`, `xlabel`, `ylabel`, `title`, `labels`, `legend` and
        `bands`; see `reports.plots.Look`.
        """
        from lewis_harness.reports.plots import convergence

        return (
            convergence([self], **look) if measure == "games" else self.plot_curves(measure, **look)
        )

    def plot_curves(self, measure: str | Sequence[str] | None = None, **look: Any) -> "Figure":
        """The learning curves of these measures, by default of all. `look` is as in `plot`."""
        from lewis_harness.reports.plots import learning_curves

        return learning_curves([self], measure, **look)

    def __repr__(self) -> str:
        return tables.summary_table([self.summary()], TABLE_COLUMNS).text()

    def _repr_html_(self) -> str:
        return tables.summary_table([self.summary()], TABLE_COLUMNS).html()

    @cached_property
    def _summary(self) -> dict[str, Any]:
        about, columns, converged = self.description, self.columns, self.converged
        judged, reached = self.threshold is not None, self.games[converged]
        failures = len(self) - len(reached)
        basic = self._basic_game if about["win_stay"] else None
        summary = {key: about[key] for key in ("learner", "game", "engine", "threshold")}
        summary |= {
            "criterion": self.criterion if judged else None,
            "window": self.options.window if self.criterion == "window" else None,
            "max_games": self.max_games,
            "cap": self.options.cap,
            "schedule": describe_schedule(self.options.schedule) or None,
            "hold": self.options.hold,
            "seed": self.seed,
            "runs": len(self),
            "failures": failures if judged else None,
        }
        estimates = {
            "failure_rate": intervals.share(failures, len(self)),
            "mean_capped": intervals.mean(self.games_sample),
            "mean_converged": intervals.mean(intervals.of_games(reached, self.options.cap)),
            "median": intervals.median(self.games, converged),
        }
        for name, estimate in estimates.items():
            summary |= (estimate if judged else intervals.Interval(None)).named(name)
        summary |= {
            "mean_capped_too_few": len(self) < intervals.ENOUGH_RUNS if judged else None,
            "mean_converged_too_few": len(reached) < intervals.ENOUGH_RUNS if judged else None,
            "sd_converged": float(reached.std(ddof=1)) if len(reached) > 1 else None,
            **{name: _mean(columns[name]) for name in AT_END if name in columns},
            "rates_taken": self._rates_taken(),
            "lately_games": self.options.window,
            "lasted": self._lasted(),
            "perfect_with_errors": self._best_success([0, 0], errors=True),
            "failed_success": _mean(self.success[~converged]),
            "predicted_games": _predicted(basic) if basic else None,
            "games_per_second": float(columns["played"].sum() / self.seconds),
            "uses_reveal": about["uses_reveal"],
            "note": self._note() if judged else None,
        }
        summary["failed_greedy_success"] = summary.pop("greedy_success")
        return summary

    def _rates_taken(self) -> str:
        """When the runs ended, which is when their success and payoffs were read."""
        hold, played = self.options.hold, self.columns["played"]
        last_checkpoint = int(np.max(self.options.checkpoints, initial=0))
        stopped = self.converged & (self.games + hold > last_checkpoint)
        if self.criterion == "cumulative" or self.options.schedule or not stopped.any():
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
        if (held := _mean(self.held)) is not None:
            return held >= tables.LASTING
        played = self.columns["played"] - self.options.counts_from
        played_on = self.converged & (played > self.games)
        if self.criterion != "policy" or not played_on.any():
            return None
        return bool(np.mean(self.success[played_on] > self.threshold) >= tables.LASTING)

    @cached_property
    def _basic_game(self) -> Game | None:
        """The two-player game that a pair or a graph plays last; None if it is another."""
        keywords = self.description["game_keywords"]
        built_in = isinstance(self.game, AnyGame) if self.setting else keywords.keys() <= set(KEYS)
        if "players" in keywords or "facts" in keywords or not built_in:
            return None
        if self.options.schedule:
            keywords = self.timeline.games[-1].keywords()
        return Game(**{key: keywords[key] for key in GAME_KEYS if key in keywords})

    def _best_success(self, exploration: list[float], errors: bool) -> float | None:
        """Of a perfect pair that plays at random for these shares of the time."""
        game = self._basic_game if self.description["standard_payoffs"] else None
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
        by_payoffs = self.criterion in ("window", "cumulative")
        looping = "long_run_success" in self.columns  # its payoffs do not follow the prior
        for cause, shares in [("errors cap", [0.0, 0.0]), ("its exploration caps", exploration)]:
            applies = any(shares) or (by_payoffs and self.description["has_errors"])
            known = applies and not (by_payoffs and looping)
            best = self._best_success(shares, by_payoffs) if known else None
            if best is not None and best <= bar and self.criterion != "greedy":
                advice = "policy" if cause == "errors cap" else "greedy"
                return f'{cause} success at {best:.4f}, below θ; see criterion "{advice}"'
        greedy = int((self.columns["greedy_success"] > bar).sum())
        if (
            greedy
            and self.criterion == "policy"
            and "graph" not in self.description["game_keywords"]
        ):
            return f"the greedy policies pass θ in {greedy} of the failed runs"
        return None


def joined(chunks: Sequence[Chunk]) -> Columns:
    """Runs that were saved before a measure existed have NaN for it."""
    examples = {name: values for chunk in chunks for name, values in chunk.columns.items()}
    return {
        name: np.concatenate(
            [
                chunk.columns[name]
                if name in chunk.columns
                else np.full((chunk.stop - chunk.start, *example.shape[1:]), np.nan)
                for chunk in chunks
            ]
        )
        for name, example in examples.items()
    }


def _spread(values: Floats, limits: tuple[float, float] | None) -> list[float]:
    """The mean, its bounds and the outer deciles; NaN where there is none."""
    with np.errstate(invalid="ignore", over="ignore"):  # a loss may have grown without end
        if limits is None:
            estimate = intervals.student(values)
        else:
            estimate = intervals.mean(intervals.Sample(values, *limits))
        return [*np.array(estimate, np.float64), *np.quantile(values, [0.1, 0.9])]


def _mean(values: Floats) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None


@lru_cache(maxsize=256)
def _predicted(game: Game) -> float:
    from lewis_env import theory

    return theory.expected_games(game)
