"""Tables of results as text, HTML, Markdown, LaTeX and CSV. Users' names stay text in each."""

import csv
import html
import io
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

Summary = dict[str, Any]
_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"},
    **{"±": r"$\pm$", "θ": r"$\theta$", "→": r"$\to$", "–": "--", "†": r"\dag{}", "…": r"\dots{}"},
}


class Table(NamedTuple):
    """Cells that are formatted already. The first `names` columns are words, the rest numbers."""

    header: list[str]
    rows: list[list[str]]
    caption: str = ""
    notes: Sequence[str] = ()
    names: int = 1

    def text(self, width: int = 10_000) -> str:
        """Columns that do not fit in `width` go on in a further block, under the same names."""
        from rich.cells import cell_len

        columns = []
        for index, cells in enumerate(zip(self.header, *self.rows, strict=True)):
            lines = list(map(one_line, cells))
            size = max(map(cell_len, lines))
            lines.insert(1, "-" * size)
            gaps = [(line, " " * (size - cell_len(line))) for line in lines]
            columns.append([line + gap if index < self.names else gap + line for line, gap in gaps])
        blocks = [columns[: self.names + 1]]
        for column in columns[self.names + 1 :]:
            if sum(len(each[1]) + 2 for each in [*blocks[-1], column]) - 2 > width:
                blocks.append(columns[: self.names])
            blocks[-1].append(column)
        parts = ["\n".join("  ".join(row).rstrip() for row in zip(*b, strict=True)) for b in blocks]
        notes = "\n".join(map(one_line, self.notes))
        return "\n\n".join(filter(None, [one_line(self.caption), *parts, notes]))

    def html(self) -> str:
        def cells(tag: str, row: list[str]) -> str:
            return "".join(
                f'<{tag} style="text-align:{"left" if index < self.names else "right"}">'
                f"{html.escape(cell)}</{tag}>"
                for index, cell in enumerate(row)
            )

        body = "".join(f"<tr>{cells('td', row)}</tr>" for row in self.rows)
        notes = "".join(f"<p><small>{html.escape(note)}</small></p>" for note in self.notes)
        return (
            # The classes keep a notebook from reading dollar signs as mathematics.
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{html.escape(self.caption)}</p>'
            f"<table><thead><tr>{cells('th', self.header)}</tr></thead><tbody>{body}</tbody>"
            f"</table>{notes}</div>"
        )

    def markdown(self) -> str:
        def escape(text: str) -> str:
            text = re.sub(r"([\\`*_\[\]|$~#!])", r"\\\1", html.escape(one_line(text), False))
            return re.sub(r"^(\d*)([-+.)])(?= )", r"\1\\\2", text)

        lines = [f"| {' | '.join(map(escape, row))} |" for row in (self.header, *self.rows)]
        lines.insert(1, "|---" * self.names + "|--:" * (len(self.header) - self.names) + "|")
        blocks = [escape(self.caption), "\n".join(lines), *map(escape, self.notes)]
        return "\n\n".join(filter(None, blocks)) + "\n"

    def latex(self) -> str:
        def escape(text: str) -> str:
            return one_line(text).translate(str.maketrans(_LATEX))

        head, *body = (" & ".join(map(escape, row)) + r" \\" for row in (self.header, *self.rows))
        columns = "l" * self.names + "r" * (len(self.header) - self.names)
        lines = [escape(self.caption), "", rf"\begin{{tabular}}{{{columns}}}", r"\hline", head]
        lines += [r"\hline", *body, r"\hline", r"\end{tabular}"]
        return "\n".join([*lines, *(f"\n{escape(note)}" for note in self.notes)]) + "\n"


def as_csv(rows: Sequence[dict[str, Any]]) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def safe(value: Any) -> Any:
        risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return "'" + value if risky else value

    keys = list(dict.fromkeys(key for row in rows for key in row))
    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow(map(safe, keys))
    writer.writerows([safe(row.get(key)) for key in keys] for row in rows)
    return output.getvalue()


def summary_table(summaries: Sequence[Summary], notes: Sequence[str] = ()) -> Table:
    """Within each game the best learner comes first, by the mean that counts failures."""
    if not summaries:
        return Table(["learner"], [], "No setting has results.", notes)
    games = {game: place for place, game in enumerate(dict.fromkeys(s["game"] for s in summaries))}
    summaries = sorted(summaries, key=lambda s: (games[s["game"]], *rank(s)))
    thresholds = {s["threshold"] for s in summaries}
    any_failure = any(s["failures"] for s in summaries)
    unjudged = None in thresholds or any("regions" in s for s in summaries)
    timed = summaries[0]["criterion"] != "cumulative"  # which is judged at the last game only
    erring = any(s["success"] != s["success_with_errors"] for s in summaries)
    columns: list[tuple[str, Callable[[Summary], str]]] = [
        ("learner", lambda s: s["learner"] + " †" * s["uses_reveal"]),
        ("game", lambda s: s["game"] if len(games) > 1 else ""),
        ("θ", _number("threshold", ".4f", len(thresholds) > 1)),
        ("runs", _number("runs", ",")),
        ("failures", _failures),
        ("mean games", lambda s: _mean(s, "mean_capped") * timed),
        ("if converged", lambda s: _mean(s, "mean_converged") * (any_failure and timed)),
        ("theory", _number("predicted_games", ",.1f")),
        ("median games", lambda s: _median(s) * timed),
        ("held", _number("held", ".1%")),
        ("success", _number("success", ".3f", unjudged or erring or not timed)),
        ("with errors", _number("success_with_errors", ".3f", erring)),
        ("failed runs (greedy)", _failed_success),
        ("sender payoff", _number("sender_payoff", ".4g")),
        ("receiver payoff", _number("receiver_payoff", ".4g")),
        ("regions", _number("regions", ".1f")),
        ("largest region", _number("largest_region", ".1f")),
        ("games/s", lambda s: _speed(s["games_per_second"])),
    ]
    cells = {title: [cell(s) for s in summaries] for title, cell in columns}
    cells = {title: column for title, column in cells.items() if any(column)}
    rows = [[cell or "–" for cell in row] for row in zip(*cells.values(), strict=True)]
    caption = _caption(summaries, one_game=len(games) == 1, erring=erring)
    return Table(list(cells), rows, caption, [*_notes(summaries), *notes], 1 + (len(games) > 1))


def rank(summary: Summary) -> tuple[float, float]:
    """Lower is better."""
    return summary["mean_capped"] or 0, summary["failure_rate"] or 0


def plus_minus(value: float | None, high: float | None, sign: str = "") -> str:
    if value is None:
        return ""
    digits = 1 if abs(value) < 1000 else 0
    spread = "" if high is None else f" ± {high - value:,.{digits}f}"
    return f"{value:{sign},.{digits}f}{spread}"


def _caption(summaries: Sequence[Summary], one_game: bool, erring: bool) -> str:
    first = summaries[0]
    parts = [first["game"]] if one_game else []
    if criterion := next((s["criterion"] for s in summaries if s["criterion"]), None):
        parts.append(
            f"criterion {criterion}" + f" of {first['window']} games" * bool(first["window"])
        )
        if len({s["threshold"] for s in summaries}) == 1:
            parts.append(f"θ = {first['threshold']:.6g}")
        parts.append(f"cap {first['max_games']:,} games")
        parts += [f"held over {first['hold']:,} games"] if first["hold"] else []
    else:
        parts.append(f"no threshold, so {first['max_games']:,} games each")
    if one_game and erring and first["perfect_with_errors"] is not None:
        parts.append(f"a perfect pair's success with errors is {first['perfect_with_errors']:.4f}")
    engines = " and ".join(sorted({s["engine"] for s in summaries}))
    return "; ".join([*parts, f"seed {first['seed']}", f"engine {engines}"])


def _notes(summaries: Sequence[Summary]) -> list[str]:
    notes = ["Intervals are 95 %."]
    if any(s["failures"] for s in summaries):
        notes[0] += (
            " In the mean, a failure counts as the cap."
            " For failed runs, the success rate reached is shown."
        )
    if any(s["predicted_games"] for s in summaries):
        notes[0] += " Theory is the exact mean for win-stay/lose-inaction, with no cap."
    if any("regions" in s and s["criterion"] in ("policy", "greedy") for s in summaries):
        notes.append("A population has a convention once every edge is above θ, in each direction.")
    if any(s["uses_reveal"] for s in summaries):
        notes.append("† sees the whole game after it ends.")
    several = len({s["game"] for s in summaries}) > 1
    place = "{learner} ({game}): {note}." if several else "{learner}: {note}."
    return notes + [place.format_map(s) for s in summaries if s["note"]]


def _number(key: str, form: str, shown: bool = True) -> Callable[[Summary], str]:
    return lambda s: format(s[key], form) if shown and s.get(key) is not None else ""


def _mean(summary: Summary, key: str) -> str:
    if key == "mean_capped" and summary["failures"] == summary["runs"]:
        return f"{summary[key]:,.0f}"  # every value is the cap, so there is no spread to show
    return plus_minus(summary[key], summary[f"{key}_high"])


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


def one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", text)
