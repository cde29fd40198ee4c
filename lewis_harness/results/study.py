"""The results of several settings."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

from lewis_env.checks import InputError, one_of, refusal
from lewis_harness.reports import tables
from lewis_harness.reports.formats import Table
from lewis_harness.results import comparisons, intervals, parameters
from lewis_harness.results.measures import TABLE_COLUMNS
from lewis_harness.results.runs import Results

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Names = str | Iterable[str]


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
            (label,) = self._labels("learner", key)
            if labels.count(label) > 1:
                raise InputError(f"learner {label!r} played several games; index by position")
            key = labels.index(label)
        return self._read(range(len(self))[key])

    @cached_property
    def summaries(self) -> list[dict[str, Any]]:
        """Each setting's `summary()`, with its place in the grid."""
        swept = parameters.swept(self.descriptions)
        return [
            results.summary() | {parameters.column_name(key): swept[key][index] for key in swept}
            for index, results in enumerate(self)
        ]

    def summary(self) -> "pd.DataFrame":
        """One row for each setting."""
        import pandas as pd

        return pd.DataFrame(self.summaries)

    def to_frame(self) -> "pd.DataFrame":
        """One row for each run, with its learner, game and swept parameters."""
        return self._stacked(Results.to_frame)

    def curves(self) -> "pd.DataFrame":
        """Each setting's `curves()`, with its learner, game and swept parameters."""
        return self._stacked(Results.curves)

    def select(self, learner: Names | None = None, game: Names | None = None) -> "Study":
        """The settings of these learners on these games, as for one table or figure."""
        kept = list(range(len(self)))
        for key, given in [("learner", learner), ("game", game)]:
            if given is not None:
                labels = set(self._labels(key, given))
                kept = [index for index in kept if self.descriptions[index][key] in labels]
        descriptions = [self.descriptions[index] for index in kept]
        return Study(descriptions, lambda index: self._read(kept[index]), self.problems, self.notes)

    def by_game(self) -> dict[str, list[int]]:
        """The positions of each game's settings, by its label, best first."""
        groups: dict[str, list[int]] = {}
        for index, about in enumerate(self.descriptions):
            groups.setdefault(about["game"], []).append(index)
        for group in groups.values():
            group.sort(key=lambda index: tables.rank(self.summaries[index]))
        return groups

    def difference(
        self,
        a: Names,
        b: Names,
        measure: Names = "games",
        *,
        game: Names | None = None,
        against_game: str | None = None,
        curve: str = "success",
        at: int | None = None,
    ) -> comparisons.Differences:
        """The mean of learner `a` less that of `b`, with a 95 % interval and a p-value.

        Lists, or a study of several games, give every such difference, corrected for their number.

        Args:
            a: A learner's name.
            b: Another's.
            measure: `games` to a convention, `failure_rate`, final `success`, the `area` under
                the learning curve as its mean height, or another rate that has a curve, such as
                `long_run_success`, `held_out_success` or `topographic_similarity`.
            game: A game's label; by default every game that both played.
            against_game: The game on which `b` is taken, to compare two games. Then `b` may be
                `a`, and `game` is by default every other.
            curve: Another curve in the place of success, such as `success_with_errors`.
            at: The checkpoint at which success or the language is taken, or the area ends.
        """
        asked = comparisons.question(_listed("measure", measure), curve, at)
        places = {(each["game"], each["learner"]): i for i, each in enumerate(self.descriptions)}
        games = self._labels("game", [label for label, _ in places] if game is None else game)
        other = None if against_game is None else self._labels("game", [against_game])[0]
        learners = list(product(self._labels("learner", a), self._labels("learner", b)))
        chosen: dict[frozenset[int], tuple[int, int]] = {}
        for label, (first, second) in product(games, learners):
            one, two = places.get((label, first)), places.get((other or label, second))
            if one is not None and two is not None and one != two and label != other:
                chosen.setdefault(frozenset((one, two)), (one, two))
        if not chosen:
            raise InputError(
                "a difference needs two learners that have results on the same game, or "
                "against_game and another game"
            )
        read = ((self._read(first), self._read(second)) for first, second in chosen.values())
        return comparisons.differences(read, len(chosen), asked, self._caveats())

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
        count = sum(len(group) * (len(group) - 1) for group in groups)
        rows = []
        for first, *others in groups:
            best, tail = self._read(first), intervals.TAIL / count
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

    def table(self, columns: Names | None = None) -> Table:
        """With `columns`, only those: by their titles, or the names of swept parameters."""
        chosen = None if columns is None else _listed("columns", columns)
        swept = list(map(parameters.column_name, parameters.swept(self.descriptions)))
        return tables.summary_table(self.summaries, TABLE_COLUMNS, self._caveats(), chosen, swept)

    def plot(self, measure: str = "games", **look: Any) -> "Figure":
        """The share of runs with a convention by `games`, or one learning curve.

        `look` is `ax`, `xscale`, `yscale`, `xlabel`, `ylabel`, `title`, `labels`, `legend` and
        `bands`; see `reports.plots.Look`.
        """
        from lewis_harness.reports.plots import convergence

        return (
            convergence(self, **look) if measure == "games" else self.plot_curves(measure, **look)
        )

    def plot_curves(self, measure: str | Sequence[str] | None = None, **look: Any) -> "Figure":
        """The learning curves of these measures, by default of all. `look` is as in `plot`."""
        from lewis_harness.reports.plots import learning_curves

        return learning_curves(self, measure, **look)

    def __repr__(self) -> str:
        return self.table().text()

    def _repr_html_(self) -> str:
        return self.table().html()

    def _stacked(self, frame_of: Callable[[Results], "pd.DataFrame"]) -> "pd.DataFrame":
        import pandas as pd

        frames = list(map(frame_of, self))
        if not frames:
            raise InputError("no setting has results")
        names = {key: [about[key] for about in self.descriptions] for key in ("learner", "game")}
        settings = pd.DataFrame(names | parameters.columns(self.descriptions))
        repeated = settings.loc[settings.index.repeat([len(frame) for frame in frames])]
        return pd.concat(frames, ignore_index=True).join(repeated.reset_index(drop=True))

    def _caveats(self) -> list[str]:
        return [*self.notes, *map(str, self.problems)]

    def _labels(self, key: str, given: Names) -> list[str]:
        """Of learners or games, as they are spelled here."""
        known = dict.fromkeys(about[key] for about in self.descriptions)
        names = (n if n in known else one_of(key, n, list(known)) for n in _listed(key, given))
        return list(dict.fromkeys(names))


class RunError(RuntimeError):
    """Learners raised. `study` holds the settings that finished, and they are saved if asked."""

    def __init__(self, study: Study) -> None:
        super().__init__("\n".join(map(str, study.problems)))
        self.study = study


def _listed(key: str, given: Names) -> list[str]:
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    texts = [name for name in names if isinstance(name, str)]
    if not texts or len(texts) < len(names):
        raise refusal(key, "a name or a list of names", given)
    return texts
