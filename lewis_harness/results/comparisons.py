"""Tests of the difference between chosen learners."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lewis_env.checks import InputError, one_of, refusal
from lewis_harness.reports import tables
from lewis_harness.reports.formats import Table
from lewis_harness.results import intervals
from lewis_harness.results.intervals import Sample
from lewis_harness.results.language import UNDEFINED
from lewis_harness.results.measures import AT_END, CURVES, OF_LANGUAGE, TABLE_COLUMNS
from lewis_harness.results.runs import Results

if TYPE_CHECKING:
    import pandas as pd

# These stand for `success` with that curve.
CURVE_MEASURES = tuple(
    name for name in CURVES if name in AT_END and name not in ("success", "earned")
)
MEASURES = ("games", "failure_rate", "success", "area", *CURVE_MEASURES)
_BY_TITLE = {TABLE_COLUMNS[name].title: name for name in CURVE_MEASURES}


class Difference(NamedTuple):
    """The mean of `learner` less that of `against`."""

    game: str
    learner: str
    against: str
    measure: str
    estimate: float
    low: float
    high: float
    p_value: float
    too_few: bool  # runs to bound the mean games by anything but the cap


class Differences:
    """A `Difference` for each game, pair and measure. If there is one, its numbers are attributes.

    The intervals hold all together with a chance of 95 %, and the p-values are corrected likewise.
    """

    def __init__(self, rows: Sequence[Difference], notes: Sequence[str]) -> None:
        self.rows, self.notes = list(rows), list(notes)

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Difference]:
        return iter(self.rows)

    def __getitem__(self, index: int) -> Difference:
        return self.rows[index]

    @property
    def estimate(self) -> float:
        """The difference of the means."""
        return self._only().estimate

    @property
    def low(self) -> float:
        """The lower end of its interval."""
        return self._only().low

    @property
    def high(self) -> float:
        """The upper end."""
        return self._only().high

    @property
    def interval(self) -> tuple[float, float]:
        """Both ends."""
        return self.low, self.high

    @property
    def p_value(self) -> float:
        """Two-sided."""
        return self._only().p_value

    def to_frame(self) -> "pd.DataFrame":
        """One row for each difference."""
        import pandas as pd

        return pd.DataFrame(self.rows)

    def table(self) -> Table:
        """As it is printed, to be had as text, HTML, Markdown or LaTeX."""
        return tables.tests_table([row._asdict() for row in self.rows], self.notes)

    def __repr__(self) -> str:
        return self.table().text()

    def _repr_html_(self) -> str:
        return self.table().html()

    def _only(self) -> Difference:
        if len(self) > 1:
            raise InputError(f"these are {len(self)} differences: index them, or use to_frame()")
        return self.rows[0]


class Question(NamedTuple):
    """What is compared. `curve` stands in for success, and `at` is a checkpoint."""

    measures: list[str]
    curve: str
    at: int | None


def question(measures: Sequence[str], curve: str, at: int | None) -> Question:
    named = (
        one_of("measure", _BY_TITLE.get(each.strip().lower(), each), MEASURES) for each in measures
    )
    measures = list(dict.fromkeys(named))
    timed = at is not None and not set(CURVE_MEASURES).intersection(measures)
    if not {"success", "area"}.intersection(measures) and (curve != "success" or timed):
        raise InputError('curve and at have no effect unless measure is "success" or "area"')
    return Question(measures, curve, at)


def differences(
    pairs: Iterator[tuple[Results, Results]], count: int, asked: Question, notes: Sequence[str]
) -> Differences:
    """Of `count` pairs, by Bonferroni's correction, which gives intervals as well as p-values."""
    comparisons, rows, explained = count * len(asked.measures), [], list[str]()
    for pair in pairs:
        for measure in asked.measures:
            (first, note), (second, other_note) = (sample(each, measure, asked) for each in pair)
            name = asked.curve if measure in ("success", "area") else measure
            first, second, left_out = _where_defined(pair, first, second, name)
            if not any(map(_says_all, (note, other_note), (other_note, note))):
                note, other_note = f"{pair[0].learner}: {note}", f"{pair[1].learner}: {other_note}"
            explained += filter(None, [note, other_note, left_out])
            games = [each.description["game"] for each in pair]
            gap = intervals.difference(first, second, intervals.TAIL / comparisons)
            estimate, low, high = np.array(gap).tolist()
            rows.append(
                Difference(
                    games[0],
                    pair[0].learner,
                    pair[1].learner + (f" on {games[1]}" if games[1] != games[0] else ""),
                    asked.curve if measure == "success" else measure,
                    estimate,
                    low,
                    high,
                    p_value=intervals.p_value(first, second, comparisons),
                    too_few=measure == "games" and min(map(len, pair)) < intervals.ENOUGH_RUNS,
                )
            )
    distinct = dict.fromkeys(explained)
    whole = [n for n in distinct if not any(_says_all(o, n) for o in distinct if o != n)]
    return Differences(rows, [*whole, *notes])


def _says_all(note: str, other: str) -> bool:
    """As "at game 9, or a failed run's cap." does of "at game 9."."""
    return note == other or note.startswith(f"{other[:-1]}, or")


def sample(results: Results, measure: str, asked: Question) -> tuple[Sample, str]:
    """A value for each run, and a note that says what it is."""
    if measure in ("games", "failure_rate"):
        return _conventions(results, measure)
    if measure in CURVE_MEASURES:
        measure, asked = "success", asked._replace(curve=measure)
    if asked.curve in OF_LANGUAGE and asked.curve not in results.columns:
        needs = "held_out meanings" if "message_entropy" in results.columns else "messages"
        raise InputError(f"{results.description['game']} has no {needs}, so no {asked.curve}")
    if asked.curve in CURVE_MEASURES and asked.curve not in results.columns:
        raise InputError(f"{results.description['game']} has no {asked.curve}")
    if measure == "success" and asked.at is None:
        values, note = _at_end(results, asked.curve)
    else:
        values, note = _from_curve(results, measure, asked)
    if np.isnan(values).any() and asked.curve not in UNDEFINED:
        raise InputError(
            f"{results.learner} has no {asked.curve} in some runs. For an agent without policy(), "
            'compare what it earned: curve="earned"'
        )
    limits = results.limits(asked.curve)
    if limits is None:
        raise InputError(f"{asked.curve} has no known limits, without which no mean is bounded")
    return Sample(values, *limits), note


def _where_defined(
    pair: tuple[Results, Results], first: Sample, second: Sample, name: str
) -> tuple[Sample, Sample, str]:
    """Without the runs that have no value. Runs that are paired are left out together."""
    kept = [~np.isnan(each.values) for each in (first, second)]
    if kept[0].all() and kept[1].all():
        return first, second, ""
    for results, defined in zip(pair, kept, strict=True):
        if not defined.any():
            cause = results.summary()[f"{name}_undefined"] or "it lacks a value at a checkpoint"
            raise InputError(f"{name} is undefined in every run of {results.learner}: {cause}")
    if len(kept[0]) == len(kept[1]):
        kept = [kept[0] & kept[1]] * 2
        if not kept[0].any():
            raise InputError(f"{name} is undefined for one of the two learners in every run")
    counts = " and ".join(
        f"{defined.sum():,} of {len(results):,} runs of {results.learner}"
        for results, defined in zip(pair, kept, strict=True)
    )
    note = f"On {pair[0].description['game']}, {name} is compared where it is defined: in {counts}."
    first, second = (
        s._replace(values=s.values[k]) for s, k in [(first, kept[0]), (second, kept[1])]
    )
    return first, second, note


def _conventions(results: Results, measure: str) -> tuple[Sample, str]:
    if results.threshold is None:
        raise InputError(
            f"{results.description['game']} has no threshold, so there are no conventions to "
            'compare. Use measure="success" or "area"'
        )
    cap = f"{results.options.cap:,} games"
    if measure == "failure_rate":
        return Sample(~results.converged, 0, 1), f"A run failed if it had no convention in {cap}."
    if results.criterion == "cumulative":
        raise InputError(
            'the criterion "cumulative" is judged at the last game, so games tells nothing. Use '
            'measure="failure_rate", "success" or "area"'
        )
    return results.games_sample, f"In games, a failure counts as the cap of {cap}."


def _at_end(results: Results, name: str) -> tuple[np.ndarray, str]:
    if name not in CURVES or name == "earned" or name not in results.columns:
        raise InputError(f"at is missing: give the checkpoint at which {name} is compared")
    moment = results.summary()["rates_taken"]
    if name in OF_LANGUAGE:
        return results.columns[name], f"Languages were measured {moment}."
    if moment == tables.ON_PASSING:
        raise InputError(
            f"{results.learner} has no final success, since its runs stopped {moment}. Play them "
            "on with hold or checkpoints, or give a checkpoint as at"
        )
    return results.columns[name], f"Success was taken {moment}."


def _from_curve(results: Results, measure: str, asked: Question) -> tuple[np.ndarray, str]:
    values = results.curve(asked.curve)
    games = np.asarray(results.options.checkpoints).tolist()
    if asked.at is not None and asked.at not in games:
        raise refusal("at", f"one of the checkpoints {games}", asked.at)
    last = len(games) - 1 if asked.at is None else games.index(asked.at)
    title = "payoff earned" if asked.curve == "earned" else results.curve_titles[asked.curve]
    if measure == "success":
        return values[
            :, last
        ], f"Taken at game {games[last]:,}: {results.curve_titles[asked.curve]}."
    if not last:
        raise InputError("an area needs two checkpoints or more")
    heights = values[:, 1 : last + 1]
    if asked.curve != "earned":  # which is the mean since the checkpoint before
        heights = (heights + values[:, :last]) / 2
    area = heights @ np.diff(games[: last + 1]) / (games[last] - games[0])
    return area, f"Area is the mean {title} from game {games[0]:,} to {games[last]:,}."
