"""What the tables of results and of differences show."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from lewis_env.checks import one_of
from lewis_harness.jobs.labels import factored
from lewis_harness.reports.formats import Table
from lewis_harness.reports.language_notes import PARTLY, language_notes

Summary = dict[str, Any]
ON_PASSING = "on passing θ"
LASTING = 0.9  # the share of the time above θ that counts as keeping a convention
_TOO_FEW = "‡ Too few runs to bound the mean: its interval allows for unseen runs up to the cap."


class Column(NamedTuple):
    """How a measure is shown. A table has the column if it `tells` something of any row."""

    title: str
    form: str
    tells: Callable[[Summary], bool] = lambda summary: True
    final: bool = False  # a performance at the run's end, which the moment of passing θ flatters
    of_language: bool = False  # these stand apart, after the others
    with_interval: bool = False
    legend: str = ""  # what the title stands for, in a note


def summary_table(
    summaries: Sequence[Summary],
    measures: Mapping[str, Column],
    notes: Sequence[str] = (),
    chosen: Sequence[str] | None = None,
    parameters: Collection[str] = (),
) -> Table:
    """Within each game the best learner comes first.

    The columns are those that tell something, or else the `chosen` ones, by their titles. These may
    also be the summaries' swept `parameters`.
    """
    if not summaries:
        return Table(["learner"], [], "No setting has results.", notes)
    games = {game: place for place, game in enumerate(dict.fromkeys(s["game"] for s in summaries))}
    summaries = sorted(summaries, key=lambda s: (games[s["game"]], *rank(s)))
    shared, short = factored(games)
    summaries = [s | {"game": short[s["game"]]} for s in summaries]
    any_failure = any(s["failures"] for s in summaries)
    timed = summaries[0]["criterion"] != "cumulative"  # which is judged at the last game only
    measured: dict[bool, list[tuple[str, Callable[[Summary], str], bool]]] = {False: [], True: []}
    for key, each in measures.items():
        tells = any(map(each.tells, summaries))
        measured[each.of_language].append(
            (each.title, _number(key, each.form, each.final, each.with_interval), tells)
        )
    columns: list[tuple[str, Callable[[Summary], str], bool]] = [
        ("learner", lambda s: marked(s["learner"], s["uses_reveal"]), True),
        ("game", lambda s: s["game"], len(games) > 1),
        ("θ", _number("threshold", ".4f"), len({s["threshold"] for s in summaries}) > 1),
        ("runs", _number("runs", ","), True),
        ("failures", _failures, True),
        ("mean games", lambda s: _mean(s, "mean_capped") if timed else "", True),
        ("if converged", lambda s: _mean(s, "mean_converged") if timed else "", any_failure),
        ("theory", _number("predicted_games", ",.1f"), True),
        ("median games", lambda s: _median(s) if timed else "", True),
        ("lasted", _lasted, any(s["lasted"] is False for s in summaries)),
        *measured[False],
        ("failed runs (greedy)", _failed_success, True),
        ("games/s", lambda s: _speed(s["games_per_second"]), True),
        *measured[True],
    ]
    telling = [title for title, _, tells in columns if tells]
    if chosen is None:
        cells = {title: list(map(cell, summaries)) for title, cell, tells in columns if tells}
        cells = {title: column for title, column in cells.items() if any(column)}
    else:
        cells = {key: [_parameter(s.get(key)) for s in summaries] for key in parameters}
        cells |= {title: list(map(cell, summaries)) for title, cell, _ in columns}
        titled = [measures[name].title if name in measures else name for name in chosen]
        cells = _chosen(cells, titled, parameters)
        telling = list(cells)
    rows = [[cell or "–" for cell in row] for row in zip(*cells.values(), strict=True)]
    told = {key: each for key, each in measures.items() if each.title in telling}
    finals = [e for key, e in told.items() if e.final and any(key in s for s in summaries)]
    caption = _caption(summaries, one_game=len(games) == 1, erring="success_with_errors" in told)
    caption = f"every game has {shared}; {caption}" if shared else caption
    language = {key: each for key, each in told.items() if each.of_language and each.title in cells}
    explained = [*_notes(summaries, cells), *(_when_taken(summaries) if finals else ())]
    explained += language_notes(summaries, {k: (e.title, e.legend) for k, e in language.items()})
    names = len(list(takewhile({"learner", "game", *parameters}.__contains__, cells)))
    split = len(cells) - len(language) if language and chosen is None else None
    return Table(list(cells), rows, caption, [*explained, *notes], names, split=split)


def differences_table(differences: Sequence[Summary]) -> Table:
    def games(row: Summary) -> str:
        return _mean(row, "games", sign="+", between=" to ")

    def failures(row: Summary) -> str:
        value, low, high = (100 * row[f"failure_rate{side}"] for side in ("", "_low", "_high"))
        return f"{value:+.1f} ({low:+.1f} to {high:+.1f})"

    names = ["game", "learner", "against"]
    rows = [[*(row[key] for key in names), games(row), failures(row)] for row in differences]
    caption = (
        "Each learner against the best on its game. All the intervals hold together with a chance "
        "of 95 %. A failed run is censored at the cap, so games is the difference of the "
        "restricted means."
    )
    notes = [_TOO_FEW] if any(row["games_too_few"] for row in differences) else []
    return Table([*names, "games", "failures (points)"], rows, caption, notes, names=3)


def tests_table(tests: Sequence[Summary], notes: Sequence[str]) -> Table:
    def gap(test: Summary) -> str:
        numbers = [test[key] for key in ("estimate", "low", "high")]
        width = test["high"] - test["low"]
        digits = max(0, 2 - math.floor(math.log10(width))) if width else 0
        text = "{} ({} to {})".format(*(f"{number:+,.{digits}f}" for number in numbers))
        return f"{text} ‡" if test["too_few"] else text

    def p_value(test: Summary) -> str:
        return "< 0.0001" if test["p_value"] < 1e-4 else f"{test['p_value']:.3g}"

    one_game = len({test["game"] for test in tests}) == 1
    names = ["learner", "against", "measure"]
    if not one_game:
        names.insert(0, "game")
    rows = [[*(test[key] for key in names), gap(test), p_value(test)] for test in tests]
    level = "The interval is 95 %, and p is two-sided."
    if len(tests) > 1:
        level = (
            f"The {len(tests):,} intervals hold together with a chance of 95 %, and p is two-sided "
            "and corrected likewise (Bonferroni)."
        )
    notes = [level, *notes]
    if any(test["too_few"] for test in tests):
        notes.append(_TOO_FEW)
    caption = tests[0]["game"] if one_game else ""
    return Table([*names, "difference", "p"], rows, caption, notes, len(names))


def rank(summary: Summary) -> tuple[float, float, float]:
    """Lower is better: by the mean that counts failures, and ties by the success reached.

    In a feedback loop that is the long run's, since the prior says little of what is earned there.
    """
    reached = summary.get("long_run_success", summary["success"])
    if reached is None:  # agents without a policy
        reached = summary.get("earned_lately")
    return summary["mean_capped"] or 0, summary["failure_rate"] or 0, -(reached or 0)


def marked(learner: str, uses_reveal: bool) -> str:
    return f"{learner} †" if uses_reveal else learner


def _chosen(
    cells: dict[str, list[str]], chosen: Sequence[str], parameters: Collection[str]
) -> dict[str, list[str]]:
    """With the names that are needed to tell the rows apart."""
    titles = [name if name in cells else one_of("columns", name, cells) for name in chosen]
    values = [cells[title] for title in titles if title in parameters or title == "game"]
    places = set(zip(cells["game"], *values, strict=True))
    if len({place[1:] for place in places}) < len(places):
        titles.insert(0, "game")
    if "learner" not in titles:
        titles.insert(0, "learner")
    return {title: cells[title] for title in titles}


def _parameter(value: object) -> str:
    if value is None:
        return ""
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def _caption(summaries: Sequence[Summary], one_game: bool, erring: bool) -> str:
    first = summaries[0]
    parts = [first["game"]] if one_game else []
    parts += [f"schedule: {first['schedule']}"] if first["schedule"] else []
    if criterion := next((s["criterion"] for s in summaries if s["criterion"]), None):
        window = f" of {first['window']} games" if criterion == "window" else ""
        parts.append(f"criterion {criterion}{window}")
        if len({s["threshold"] for s in summaries}) == 1:
            parts.append(f"θ = {first['threshold']:.6g}")
        if since := first["max_games"] - first["cap"]:
            parts.append(f"games counted from game {since:,}")
        parts.append(f"cap {first['cap']:,} games")
        cut_short = ", or up to the cap" if first["schedule"] else ""
        parts += [f"held over {first['hold']:,} games{cut_short}"] if first["hold"] else []
    else:
        parts.append(f"no threshold, so {first['max_games']:,} games each")
    if one_game and erring and first["perfect_with_errors"] is not None:
        parts.append(f"a perfect pair's success with errors is {first['perfect_with_errors']:.4f}")
    engines = " and ".join(sorted({s["engine"] for s in summaries}))
    return "; ".join([*parts, f"seed {first['seed']}", f"engine {engines}"])


def _notes(summaries: Sequence[Summary], cells: dict[str, list[str]]) -> list[str]:
    notes = ["Intervals are 95 %."]
    if "mean games" in cells and any(s["failures"] for s in summaries):
        notes[0] += " In the mean, a failure counts as the cap."
    if "failed runs (greedy)" in cells:
        notes[0] += " For failed runs, the success rate reached is shown."
    if "theory" in cells:
        notes[0] += " Theory is the exact mean for win-stay/lose-inaction, with no cap."
    if any("‡" in cell for key in ("mean games", "if converged") for cell in cells.get(key, ())):
        notes.append(_TOO_FEW)
    if "lasted" in cells:
        notes.append(f"A convention lasted if it was above θ for {LASTING:.0%} of the time after.")
    if "earned" in cells:
        notes.append("Earned is the mean payoff really received in a game, over the whole run.")
    if "lately" in cells:
        last = f"{summaries[0]['lately_games']:,} games"
        notes.append(f"Lately is the mean payoff really received over a run's last {last}.")
    if any("long_run_success" in s for s in summaries):
        notes.append(
            "Success, expected payoffs and θ weigh types by the prior, and the long run by how "
            "often the policies lead to them."
        )
    if "chains" in cells:
        notes.append(
            "Where all learners take batches, a batch is so many chains of the loop side by side, "
            "each begun from the prior. They see other games than one long chain gives."
        )
    if any("regions" in s and s["criterion"] in ("policy", "greedy") for s in summaries):
        notes.append("A population has a convention once every edge is above θ, in each direction.")
    if any("worst_edge" in s and s["engine"] == "env" for s in summaries):
        notes.append("Words are not relabelled, so agents that begin with one code need not learn.")
    if any(s["uses_reveal"] for s in summaries):
        notes.append("† sees the whole game after it ends.")
    several = len({s["game"] for s in summaries}) > 1
    place = "{learner} ({game}): {note}." if several else "{learner}: {note}."
    return notes + [place.format_map(s) for s in summaries if s["note"]]


def _when_taken(summaries: Sequence[Summary]) -> list[str]:
    moments = dict.fromkeys(s["rates_taken"] for s in summaries)
    notes = []
    later = [moment for moment in moments if moment != ON_PASSING]
    later = [each for each in later if not any(other.startswith(f"{each}, or") for other in later)]
    if later:
        notes.append(f"Rates were taken {'; or '.join(later)}.")
    if ON_PASSING in moments:
        notes.append(
            f"Runs that stopped {ON_PASSING} have no final rates; hold, or a checkpoint at the "
            "cap, plays them on."
        )
    return notes


def _number(
    key: str, form: str, final: bool = False, with_interval: bool = False
) -> Callable[[Summary], str]:
    def cell(summary: Summary) -> str:
        mark = PARTLY if summary.get(f"{key}_undefined") else ""
        if summary.get(key) is None or (final and summary["rates_taken"] == ON_PASSING):
            return mark and f"– {mark}"
        bounds = ""
        if with_interval and f"{key}_low" in summary:
            low, high = summary[f"{key}_low"], summary[f"{key}_high"]
            bounds = f"({low:.2f}{' to ' if low < 0 else '–'}{high:.2f})"
        return " ".join(filter(None, [f"{summary[key]:{form}}", bounds, mark]))

    return cell


def _lasted(summary: Summary) -> str:
    return {True: "yes", False: "no", None: ""}[summary["lasted"]]


def _mean(summary: Summary, key: str, sign: str = "", between: str = "–") -> str:
    if summary[key] is None:
        return ""
    value, low, high = (summary[key + side] for side in ("", "_low", "_high"))
    form = f"{sign},.{1 if max(abs(low), abs(high)) < 1000 else 0}f"
    mark = " ‡" if summary[f"{key}_too_few"] else ""
    return f"{value:{form}} ({low:{form}}{between}{high:{form}}){mark}"


def _failures(summary: Summary) -> str:
    if summary["failures"] is None:
        return ""
    low, high = (100 * summary[f"failure_rate_{side}"] for side in ("low", "high"))
    digits = 2 if high < 1 else 1 if min(high, 100 - low) < 10 else 0
    return f"{summary['failures']:,} ({f'{low:.{digits}f}' if low else 0}–{high:.{digits}f}%)"


def _median(summary: Summary) -> str:
    if summary["failures"] is None:
        return ""
    middle, low, high = (
        "> cap" if summary[key] is None else f"{summary[key]:,.0f}"
        for key in ("median", "median_low", "median_high")
    )
    return middle if summary["median_low"] is None else f"{middle} ({low}–{high})"


def _failed_success(summary: Summary) -> str:
    if not summary["failures"] or summary["failed_success"] is None:
        return ""
    return f"{summary['failed_success']:.3f} ({summary['failed_greedy_success']:.3f})"


def _speed(rate: float) -> str:
    unit, size = ("M", 1e6) if rate >= 999_500 else ("k", 1e3) if rate >= 999.5 else ("", 1)
    return f"{rate / size:.3g}{unit}"
