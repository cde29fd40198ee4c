"""Figures of results over the games played."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.scale import get_scale_names

from lewis_env.checks import Floats, InputError, Ints, flag, known_keys, one_of, refusal
from lewis_harness.drawing import canvas, label_plainly, line_style, plain
from lewis_harness.jobs.options import Options
from lewis_harness.reports.tables import Summary, marked, rank

if TYPE_CHECKING:
    import pandas as pd

MAX_LINES = 28  # as many as have a style of their own
MAX_PANELS_ACROSS = 4
STEPS = 400
FEW_RUNS = 20
MOST_WIDE_BANDS = 2


class Runs(Protocol):
    """What a figure needs of one setting's results."""

    description: dict[str, Any]
    games: Ints
    options: Options

    @property
    def curve_titles(self) -> dict[str, str]: ...

    def summary(self) -> Summary: ...

    def curves(self) -> "pd.DataFrame": ...

    def converged_by(self, games: Ints) -> Floats: ...


@dataclass
class Look:
    """The keywords of `plot` and `plot_curves`. Texts given here may hold Matplotlib's mathematics.

    Args:
        ax: The axes to draw on, one for each measure; by default those of a new figure.
        xscale: One of Matplotlib's scales, such as `linear`.
        yscale: The same.
        xlabel: In the place of the usual text, as are `ylabel` and `title`.
        labels: What the legend calls each learner, by its name.
        legend: Whether there is one.
        bands: Whether the 95 % intervals are shaded. By default they are, but where more than two
            settings have under 20 runs, their shares of conventions get one error bar each.
    """

    ax: Axes | Iterable[Axes] | None = None
    xscale: str = "log"
    yscale: str = "linear"
    xlabel: str | None = None
    ylabel: str | None = None
    title: str | None = None
    labels: Mapping[str, str] | None = None
    legend: bool = True
    bands: bool | None = None

    def __post_init__(self) -> None:
        scales = [name for name in get_scale_names() if not name.startswith("function")]
        self.xscale = one_of("xscale", self.xscale, scales)
        self.yscale = one_of("yscale", self.yscale, scales)
        self.legend = flag("legend", self.legend)
        self.bands = None if self.bands is None else flag("bands", self.bands)
        if not isinstance(self.labels, Mapping | None):
            raise refusal("labels", "a mapping from learners' names to texts", self.labels)


def convergence(study: Iterable[Runs], **keywords: Any) -> Figure:
    """The share of runs with a convention against games played, with 95 % bands."""
    shown = _ranked(results for results in study if results.summary()["criterion"])
    if not shown:
        raise InputError("these runs have no threshold, so there are no conventions to draw")
    chart = _Chart(shown, keywords, 1, (9.5, max(4.6, 0.24 * len(shown))))
    (axes,), first = chart.panels, shown[0].summary()
    earliest = max(1, min(np.quantile(results.games, 0.01) for results in shown) // 2)
    earliest, cap = earliest if chart.look.xscale == "log" else 0, first["cap"]
    # The bands of a few runs span most of the figure, and several of them hide all else.
    few = [index for index, results in enumerate(shown) if len(results.games) < FEW_RUNS]
    barred = few if chart.look.bands is None and len(few) > MOST_WIDE_BANDS else []
    for index, results in enumerate(shown):
        ends = np.sort(results.games)[: len(results.games) - results.summary()["failures"]]
        steps = ends[np.linspace(0, len(ends) - 1, min(len(ends), STEPS)).astype(int)]
        games = np.unique([earliest, *steps, cap])
        share, low, high = results.converged_by(games)
        chart.line(axes, index, games, share, drawstyle="steps-post")
        if index in barred:  # within a step, where the bar does not lie on the line
            step = min(int(np.searchsorted(share, share[-1] / 2)), len(games) - 2)
            place = np.average(games[step : step + 2], weights=[1, 1 if len(ends) else 1 + index])
            chart.bar(axes, index, place, share[step], low[step], high[step])
        else:
            chart.band(axes, index, games, low, high, step="post")
    since = first["max_games"] - cap
    counted = f"games played after game {since:,}" if since else "games played"
    chart.label(axes, counted, "share of runs with a convention")
    axes.set_xlim(earliest, max(cap, earliest + 1))
    if chart.look.yscale == "linear":
        axes.set_ylim(-0.02, 1.02)
    bands = "; 95 % bands" if chart.has_bands else ""
    bands += f", or one bar under {FEW_RUNS} runs" if barred else ""
    return chart.finish(f"criterion {first['criterion']}{bands}", loc="outside right upper")


def learning_curves(
    study: Iterable[Runs], measure: str | Sequence[str] | None = None, **keywords: Any
) -> Figure:
    """Means at the checkpoints with 95 % bands; for one learner, the middle 80 % of runs too."""
    shown = _ranked(study)
    titles = _curve_titles(shown, measure, one=isinstance(keywords.get("ax"), Axes))
    rows, columns = _grid_shape(len(titles))
    size = max(6, 3.7 * columns), 0.9 + 3 * rows + 0.1 * len(shown)
    if shown[0].options.schedule:  # a logarithm would squeeze every recovery
        keywords = {"xscale": "linear"} | keywords
    chart, lacking = _Chart(shown, keywords, len(titles), size), False
    for index, results in enumerate(shown):
        curves = results.curves() if results.curve_titles else None
        for axes, name in zip(chart.panels, titles, strict=True):
            if curves is None or name not in results.curve_titles:
                continue
            part = curves[curves["measure"] == name]
            lacking |= (part["runs"] < len(results.games)).any()
            games, mean, low, high, p10, p90 = (
                part[key].to_numpy(float) for key in ("games", "mean", "low", "high", "p10", "p90")
            )
            chart.line(axes, index, games, mean, marker="o" if len(games) == 1 else "")
            chart.band(axes, index, games, low, high)
            if len(shown) == 1 and chart.look.ax is None:  # where the title explains it
                chart.band(axes, index, games, p10, p90, alpha=0.1)
    for axes, title in zip(chart.panels, titles.values(), strict=True):
        chart.label(axes, "games played", title)
        for change in shown[0].options.schedule:
            if "at" in change:
                axes.axvline(change["at"], color="grey", linewidth=0.8, linestyle=":")
    note = "means with 95 % bands" if chart.has_bands else "means"
    if chart.has_bands and len(shown) == 1:
        note += "; the pale band holds the middle 80 % of runs"
    note += "\na mean leaves out the runs in which its measure has no value" if lacking else ""
    return chart.finish(note, loc="outside lower center", ncols=max(2, min(3, columns)))


class _Chart:
    """A line for each setting, on the user's axes or on those of a new figure."""

    def __init__(
        self, shown: list[Runs], keywords: dict[str, Any], count: int, size: tuple[float, float]
    ) -> None:
        allowed = [field.name for field in fields(Look)]
        self.look = look = Look(**known_keys("keyword", keywords.items(), allowed))
        self.has_bands = look.bands is not False
        self._summaries = [results.summary() for results in shown]
        self._one_game = len({about["game"] for about in self._summaries}) == 1
        learners = list(dict.fromkeys(about["learner"] for about in self._summaries))
        self._names = {
            name if name in learners else one_of("labels", name, learners): text
            for name, text in (look.labels or {}).items()
        }
        if look.ax is None:
            panels = canvas(*size, *_grid_shape(count))[1]
            for spare in panels[count:]:
                spare.remove()
            self.panels: list[Axes] = list(panels[:count])
        else:
            self.panels = np.ravel(np.array(look.ax, object)).tolist()
            if len(self.panels) != count or not all(isinstance(a, Axes) for a in self.panels):
                raise refusal("ax", f"Matplotlib axes, one for each measure ({count})", look.ax)
        # What is on the axes already keeps its colours, and its place in the legend.
        self._earlier = self.panels[0].get_legend_handles_labels()[0]
        self._lines: dict[int, Line2D] = {}

    def line(self, axes: Axes, index: int, x: Floats, y: Floats, **more: Any) -> None:
        style = line_style(len(self._earlier) + index) | more
        (self._lines[index],) = axes.plot(x, y, linewidth=1.6, label=self._name(index), **style)

    def band(
        self, axes: Axes, index: int, x: Floats, low: Floats, high: Floats, **more: Any
    ) -> None:
        if self.has_bands:
            colour = self._lines[index].get_color()
            alpha = min(0.2, 0.6 / len(self._summaries))  # so that lines show through all of them
            more.setdefault("alpha", alpha)
            axes.fill_between(x, low, high, color=colour, linewidth=0, **more)

    def bar(self, axes: Axes, index: int, x: float, y: float, low: float, high: float) -> None:
        colour = self._lines[index].get_color()
        axes.errorbar(x, y, [[y - low], [high - y]], fmt="o", color=colour, ms=3, capsize=2, lw=0.7)

    def label(self, axes: Axes, xlabel: str, ylabel: str) -> None:
        look = self.look
        axes.set(xscale=look.xscale, yscale=look.yscale)
        if look.xscale == "log":
            label_plainly(axes.xaxis)
        axes.set_xlabel(xlabel if look.xlabel is None else look.xlabel)
        axes.set_ylabel(plain(ylabel, 36) if look.ylabel is None else look.ylabel)
        if look.ax is None:
            axes.grid(alpha=0.25)

    def finish(self, note: str, **place: Any) -> Figure:
        """The user's own figure gets no title unless asked, and its legend on the first axes."""
        look, axes = self.look, self.panels[0]
        figure = axes.figure.figure  # the whole, if the axes are in a subfigure
        lines = [*self._earlier, *self._lines.values()]
        labels = [str(line.get_label()) for line in lines]
        if look.ax is None:
            game = plain(self._summaries[0]["game"], 80) + "\n" if self._one_game else ""
            set_title = axes.set_title if len(self.panels) == 1 else figure.suptitle
            set_title(game + note if look.title is None else look.title, fontsize=9)
            if look.legend:
                figure.legend(lines, labels, frameon=False, fontsize=8, **place)
            return figure
        if look.title is not None:
            axes.set_title(look.title)
        if look.legend:
            axes.legend(lines, labels, frameon=False, fontsize="small")
        return figure

    def _name(self, index: int) -> str:
        about = self._summaries[index]
        game = "" if self._one_game else f"; {about['game']}"
        if about["learner"] in self._names:
            return f"{self._names[about['learner']]}{plain(game)}"
        learner = marked(about["learner"], about["uses_reveal"])
        return plain(f"{learner}{game} ({about['runs']:,} runs)")


def _ranked(study: Iterable[Runs]) -> list[Runs]:
    shown = sorted(study, key=lambda results: rank(results.summary()))
    if len(shown) > MAX_LINES:
        raise InputError(f"one figure shows at most {MAX_LINES} settings, not {len(shown)}")
    return shown


def _curve_titles(
    shown: list[Runs], measure: str | Sequence[str] | None, one: bool
) -> dict[str, str]:
    """Of the chosen measures; by default of all that any learner has, or of the first `one`."""
    titles = {key: title for results in shown for key, title in results.curve_titles.items()}
    if not titles:
        raise InputError("these runs have no learning curves; ask for them with checkpoints")
    if measure is None:
        everyones = [key for key in titles if all(key in each.curve_titles for each in shown)]
        erring = any(results.description["has_errors"] for results in shown)
        telling = [key for key in titles if erring or not key.endswith("success_with_errors")]
        measure = (everyones or telling)[:1] if one else telling
    names = measure if isinstance(measure, list | tuple) and measure else [measure]
    keys = [name if name in list(titles) else one_of("measure", name, titles) for name in names]
    return {key: titles[key] for key in keys}


def _grid_shape(panels: int) -> tuple[int, int]:
    rows = math.ceil(panels / MAX_PANELS_ACROSS)
    return rows, math.ceil(panels / rows)
