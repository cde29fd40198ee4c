"""The runs of one setting."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from lewis_env.checks import Floats, InputError, Ints, refusal
from lewis_env.games.building import AnyGame, make_game
from lewis_env.games.network import GRAPH_KEYS
from lewis_env.games.pair import GAME_KEYS, Game
from lewis_env.games.population import without_unused_seed
from lewis_env.games.script import Scripted
from lewis_harness.jobs.changes import Timeline, timeline
from lewis_harness.jobs.options import Options
from lewis_harness.jobs.setting import Setting
from lewis_harness.reports import tables
from lewis_harness.results import intervals
from lewis_harness.results.chunks import Chunk
from lewis_harness.results.measures import CURVES, TABLE_COLUMNS, Columns
from lewis_harness.results.summaries import Summarizer

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from lewis_harness.results.guessing_trained import TrainedTwoWayAgents
    from lewis_harness.results.language import Language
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
        """The game that runs begin with. Saved results make it again from its keywords."""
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
        """`games`, with the limits that its intervals assume."""
        return intervals.of_games(self.games, self.options.cap)

    @cached_property
    def curve_titles(self) -> dict[str, str]:
        """Of the curves that any run has: the usual ones, and then the agents' own."""
        found = [
            name.removeprefix("curve_")
            for name, values in self.columns.items()
            if name.startswith("curve_") and not np.isnan(values).all()
        ]
        if (self.description.get("language") or {}).get("end_symbol") is None:
            found = [key for key in found if key != "message_length"]  # which is fixed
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

    def agents(self, run: int) -> "TrainedAgents | TrainedTwoWayAgents":
        """The agents that a run ended with. It is played again unless `keep` was given."""
        from lewis_harness.results.trained import agents_of

        return agents_of(self, run)

    def language(self, run: int, meanings: str = "trained") -> "Language":
        """The `(meanings, messages)` that a run of a game of messages ended with.

        The run is played again unless `keep` was given.

        Args:
            run: Its index.
            meanings: `trained`, of which the measures in these results are; `held-out`; or `all`.
                Of more than 2,048 trained or 1,024 held-out ones, it is the judge's fixed sample.
        """
        from lewis_harness.results.replays import last_language

        return last_language(self, run, meanings)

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
        data = self.description, self.options, self.columns, self.seconds
        return Summarizer(*data, self._basic_game(), self.limits).summary()

    def _basic_game(self) -> Game | None:
        """The two-player game that a pair or a graph plays last; None if it is another."""
        keywords = self.description["game_keywords"]
        if not keywords.keys() <= {*GAME_KEYS, *GRAPH_KEYS}:
            return None
        if self.setting and not isinstance(self.game, AnyGame):
            return None
        if self.options.schedule:
            keywords = self.timeline.games[-1].keywords()
        return Game(**{key: keywords[key] for key in GAME_KEYS if key in keywords})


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
