"""Figures of results."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.container import ErrorbarContainer
from matplotlib.lines import Line2D

from lewis_env.checks import Floats, InputError, Ints
from lewis_harness.drawing import COLOURS, Picture, canvas, line_style, plain
from lewis_harness.reports.tables import Summary, marked, rank

if TYPE_CHECKING:
    import pandas as pd

MAX_LINES = 28  # as many as have a style of their own
STEPS = 400
_MEAN = "mean games (a failure counts as the cap)"


class Runs(Protocol):
    """What a figure needs of one setting's results."""

    games: Ints

    @property
    def curve_titles(self) -> dict[str, str]: ...

    def summary(self) -> Summary: ...

    def curves(self) -> "pd.DataFrame": ...

    def converged_by(self, games: Ints) -> Floats: ...


def convergence(study: Iterable[Runs]) -> Picture:
    """The share of runs with a convention against games played, with 95 % bands."""
    shown = _ranked(results for results in study if results.summary()["criterion"])
    if not shown:
        raise InputError("these runs have no threshold, so there are no conventions to draw")
    figure, (axes,) = canvas(9.5, max(4.6, 0.24 * len(shown)))
    first = shown[0].summary()
    earliest = max(1, min(np.quantile(results.games, 0.01) for results in shown) // 2)
    lines = []
    for index, results in enumerate(shown):
        ends, style = np.sort(results.games), line_style(index)
        ends = ends[: len(ends) - results.summary()["failures"]]
        steps = ends[np.linspace(0, len(ends) - 1, min(len(ends), STEPS)).astype(int)]
        games = np.unique([earliest, *steps, first["cap"]])
        share, low, high = results.converged_by(games)
        lines += axes.step(games, share, where="post", linewidth=1.6, **style)
        if len(results.games) >= 30:  # wider bands would hide everything
            axes.fill_between(games, low, high, step="post", color=style["color"], alpha=0.15, lw=0)
    axes.set(xscale="log", xlim=(earliest, max(first["cap"], earliest + 1)), ylim=(-0.02, 1.02))
    since = first["max_games"] - first["cap"]
    counted = f"games played after game {since:,}" if since else "games played"
    axes.set(xlabel=counted, ylabel="share of runs with a convention")
    axes.grid(alpha=0.25)
    note = f"criterion {first['criterion']}; 95 % bands where there are 30 runs or more"
    axes.set_title(f"{_title(shown)}{note}", fontsize=9)
    _legend(figure, lines, shown, "outside right upper")
    return figure


def learning_curves(study: Iterable[Runs]) -> Picture:
    """Means at the checkpoints with 95 % bands; for one learner, the middle 80 % of runs too."""
    shown = _ranked(study)
    titles = {key: title for results in shown for key, title in results.curve_titles.items()}
    if not titles:
        raise InputError("these runs have no learning curves; ask for them with checkpoints")
    figure, panels = canvas(3.7 * len(titles), 3.9 + 0.1 * len(shown), columns=len(titles))
    bands, note = [("low", "high", 0.25)], "means with 95 % bands"
    if len(shown) == 1:
        bands.append(("p10", "p90", 0.1))
        note += "; the pale band holds the middle 80 % of runs"
    lines = []
    for index, results in enumerate(shown):
        curves, style = results.curves(), line_style(index)
        for axes, measure in zip(panels, titles, strict=True):
            part = curves[curves["measure"] == measure]
            line = axes.plot(part["games"], part["mean"], **style)
            for low, high, alpha in bands:
                bounds = part[low].astype(float), part[high].astype(float)
                axes.fill_between(part["games"], *bounds, color=style["color"], alpha=alpha, lw=0)
        lines += line
    for axes, title in zip(panels, titles.values(), strict=True):
        axes.set(xscale="log", xlabel="games played", ylabel=title)
        axes.grid(alpha=0.25)
    figure.suptitle(f"{_title(shown)}{note}", fontsize=9)
    _legend(figure, lines, shown, "outside lower center", ncols=3)
    return figure


def heat_map(rows: Sequence[Summary], x: str, y: str, title: str = "") -> Picture:
    """Summaries over two parameters: games and failures, and `held` where it was measured."""
    xs, ys = (list(dict.fromkeys(_tick(row[key]) for row in rows)) for key in (x, y))
    panels = _measures(rows)
    width = max(3.9, min(0.5 * len(xs), 6))
    figure, all_axes = canvas(width * len(panels) + 0.5, 4, columns=len(panels))
    for axes, (key, label) in zip(all_axes, panels, strict=True):
        grid = np.full((len(ys), len(xs)), np.nan)
        for row in rows:
            grid[ys.index(_tick(row[y])), xs.index(_tick(row[x]))] = row[key]
        scale = {"mean_capped": LogNorm(), "success": Normalize()}.get(key, Normalize(0, 1))
        image = axes.imshow(grid, origin="lower", aspect="auto", cmap="cividis", norm=scale)
        figure.colorbar(image, ax=axes)
        for axis, key_name, values in [(axes.xaxis, x, xs), (axes.yaxis, y, ys)]:
            places = range(0, len(values), 1 + len(values) // 13)
            axis.set_ticks(places, [plain(values[place], 20) for place in places], fontsize=8)
            axis.set_label_text(plain(key_name))
        axes.tick_params("x", rotation=45 if len(xs) > 6 else 0)
        axes.set_title(label, fontsize=9)
        for (row, column), value in np.ndenumerate(grid):
            if max(grid.shape) <= 10 and not np.isnan(value):
                text = f"{value:,.0f}" if value >= 10 else f"{value:.2g}"
                colour = "white" if image.norm(value) < 0.6 else "black"
                axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=7)
    figure.suptitle(plain(title, 100), fontsize=10)
    return figure


def along(rows: Sequence[Summary], x: str, title: str = "") -> Picture:
    """Summaries over one parameter, with 95 % intervals."""
    panels = _measures(rows)
    figure, all_axes = canvas(3.9 * len(panels), 3.6, columns=len(panels))
    for axes, (key, label) in zip(all_axes, panels, strict=True):
        with_intervals(axes, range(len(rows)), rows, key, color=COLOURS[0], marker="o")
        places = range(0, len(rows), 1 + len(rows) // 13)
        axes.set_xticks(places, [plain(_tick(rows[i][x]), 20) for i in places], rotation=45)
        axes.set(xlabel=plain(x), yscale="log" if key == "mean_capped" else "linear")
        axes.set_title(label, fontsize=9)
    figure.suptitle(plain(title, 100), fontsize=10)
    return figure


def with_intervals(
    axes: Axes, x: Iterable[float], rows: Sequence[Summary], key: str, **style: Any
) -> ErrorbarContainer:
    """Plot a summary's `key` with error bars where it has bounds."""
    value, low, high = (
        np.array([row.get(key + side) for row in rows], float) for side in ("", "_low", "_high")
    )
    errors = np.nan_to_num([value - low, high - value]).clip(0)
    style = {"markersize": 4, "capsize": 2, "linewidth": 1.2} | style
    return axes.errorbar(list(x), value, errors, **style)


def _measures(rows: Sequence[Summary]) -> list[tuple[str, str]]:
    if all(row["threshold"] is None for row in rows):
        return [("success", "success at the end")]
    panels = [("mean_capped", _MEAN), ("failure_rate", "share of runs that failed")]
    if any(row["held"] is not None for row in rows):
        panels.append(("held", "share of games held"))
    return panels


def _ranked(study: Iterable[Runs]) -> list[Runs]:
    shown = sorted(study, key=lambda results: rank(results.summary()))
    if len(shown) > MAX_LINES:
        raise InputError(f"one figure shows at most {MAX_LINES} settings, not {len(shown)}")
    return shown


def _one_game(shown: list[Runs]) -> bool:
    return len({results.summary()["game"] for results in shown}) == 1


def _title(shown: list[Runs]) -> str:
    return plain(shown[0].summary()["game"], 80) + "\n" if _one_game(shown) else ""


def _legend(figure: Picture, lines: list[Line2D], shown: list[Runs], loc: Any, **more: Any) -> None:
    def label(results: Runs) -> str:
        about = results.summary()
        game = "" if _one_game(shown) else f"; {about['game']}"
        learner = marked(about["learner"], about["uses_reveal"])
        return plain(f"{learner}{game} ({about['runs']:,} runs)")

    figure.legend(lines, list(map(label, shown)), loc=loc, frameon=False, fontsize=8, **more)


def _tick(value: Any) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)
