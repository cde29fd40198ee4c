"""The results of several settings."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from lewis_env.checks import InputError, one_of
from lewis_harness.reports import tables
from lewis_harness.results import intervals
from lewis_harness.results.measures import TABLE_COLUMNS
from lewis_harness.results.runs import Results

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class Problem(NamedTuple):
    """A run in which a learner raised."""

    learner: str
    game: str
    seed: int
    run: int
    error: str
    trace: str

    def __str__(self) -> str:
        place = f"{self.learner} on {self.game} (seed {self.seed}, run {self.run})"
        return f"{place} raised {self.error}"


class Study(Sequence[Results]):
    """A sequence of `Results`, also indexed by a learner's name. Saved ones are read on demand.

    `problems` lists the settings left out because a learner raised, and `notes` anything else
    that a reader of the table must know.
    """

    def __init__(
        self,
        descriptions: list[dict[str, Any]],
        read: Callable[[int], Results],
        problems: Sequence[Problem] = (),
        notes: Sequence[str] = (),
    ) -> None:
        self.descriptions, self._read = descriptions, read
        self.problems, self.notes = list(problems), list(notes)

    def __len__(self) -> int:
        return len(self.descriptions)

    def __iter__(self) -> Iterator[Results]:
        return map(self._read, range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return [self._read(index) for index in range(len(self))[key]]
        if isinstance(key, str):
            labels = [about["learner"] for about in self.descriptions]
            label = key if key in labels else one_of("learner", key, labels)
            if labels.count(label) > 1:
                raise InputError(f"learner {label!r} played several games; index by position")
            key = labels.index(label)
        return self._read(range(len(self))[key])

    @cached_property
    def summaries(self) -> list[dict[str, Any]]:
        """Each setting's `summary()`, with its place in the grid."""
        rows = []
        for results in self:
            row = results.summary()
            grid = results.description["parameters"].items()
            rows.append(row | {f"parameter_{k}" if k in row else k: value for k, value in grid})
        return rows

    def summary(self) -> "pd.DataFrame":
        """One row for each setting."""
        import pandas as pd

        return pd.DataFrame(self.summaries)

    def to_frame(self) -> "pd.DataFrame":
        """One row for each run."""
        import pandas as pd

        frames = [r.to_frame().assign(learner=r.learner, game=r.description["game"]) for r in self]
        return pd.concat(frames, ignore_index=True)

    def by_game(self) -> dict[str, list[int]]:
        """The positions of each game's settings, by its label, best first."""
        groups: dict[str, list[int]] = {}
        for index, about in enumerate(self.descriptions):
            groups.setdefault(about["game"], []).append(index)
        for group in groups.values():
            group.sort(key=lambda index: tables.rank(self.summaries[index]))
        return groups

    def differences(self) -> list[dict[str, Any]]:
        """Each learner against the best on its game: in capped mean games, and in failure rate.

        The capped mean is the restricted mean of censored times, so no failed run is dropped. All
        the intervals hold together with a chance of 95 %.
        """
        groups = [
            group
            for group in self.by_game().values()
            if len(group) > 1 and self.descriptions[group[0]]["threshold"] is not None
        ]
        # The best is picked after looking, so Bonferroni's count is of every pair, twice.
        comparisons = sum(len(group) * (len(group) - 1) for group in groups)
        rows = []
        for first, *others in groups:
            best, tail = self._read(first), intervals.TAIL / comparisons
            for other in map(self._read, others):
                games = intervals.difference(other.games_sample, best.games_sample, tail)
                failed = [intervals.Sample(~each.converged, 0, 1) for each in (other, best)]
                rows.append(
                    {"game": best.description["game"], "learner": other.learner}
                    | {"against": best.learner}
                    | games.named("games")
                    | {"games_too_few": min(len(other), len(best)) < intervals.ENOUGH_RUNS}
                    | intervals.difference(failed[0], failed[1], tail).named("failure_rate")
                )
        return rows

    def table(self) -> tables.Table:
        notes = [*self.notes, *map(str, self.problems)]
        return tables.summary_table(self.summaries, TABLE_COLUMNS, notes)

    def plot(self) -> "Figure":
        """The share of runs with a convention against games played."""
        from lewis_harness.reports.plots import convergence

        return convergence(self)

    def plot_curves(self) -> "Figure":
        """The learning curves, with bands."""
        from lewis_harness.reports.plots import learning_curves

        return learning_curves(self)

    def __repr__(self) -> str:
        return self.table().text()

    def _repr_html_(self) -> str:
        return self.table().html()


class RunError(RuntimeError):
    """Learners raised. `study` holds the settings that finished, and they are saved if asked."""

    def __init__(self, study: Study) -> None:
        super().__init__("\n".join(map(str, study.problems)))
        self.study = study
