"""Figures of summaries over the parameters of a sweep."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.container import ErrorbarContainer

from lewis_harness.drawing import COLOURS, Picture, canvas, label_plainly, plain
from lewis_harness.reports.tables import Summary

_MEAN = "mean games (a failure counts as the cap)"
_LANGUAGE = (
    ("held_out_success", "success on held-out meanings"),
    ("topographic_similarity", "topographic similarity, where defined"),
    ("positional_disentanglement", "positional disentanglement, where defined"),
    ("message_length", "symbols in a message"),
)
_SHARES = (  # one colour means the same in every map of these
    *("failure_rate", "held", "held_out_success"),
    *("topographic_similarity", "positional_disentanglement"),
)
Panels = list[tuple[str, str]]  # a summary's key, and its title


def heat_map(rows: Sequence[Summary], x: str, y: str, title: str, panels: Panels) -> Picture:
    """Summaries over two parameters."""
    xs, ys = (list(dict.fromkeys(_tick(row[key]) for row in rows)) for key in (x, y))
    width = max(3.9, min(0.5 * len(xs), 6))
    figure, all_axes = canvas(width * len(panels) + 0.5, 4, columns=len(panels))
    for axes, (key, label) in zip(all_axes, panels, strict=True):
        grid = np.full((len(ys), len(xs)), np.nan)
        for row in rows:
            grid[ys.index(_tick(row[y])), xs.index(_tick(row[x]))] = row.get(key)
        scale = LogNorm() if key == "mean_capped" else Normalize()
        scale = Normalize(0, 1) if key in _SHARES else scale
        image = axes.imshow(grid, origin="lower", aspect="auto", cmap="cividis", norm=scale)
        bar = figure.colorbar(image, ax=axes)
        if key == "mean_capped":
            label_plainly(bar.ax.yaxis)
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


def along(rows: Sequence[Summary], x: str, title: str, panels: Panels) -> Picture:
    """Summaries over one parameter, with 95 % intervals where they have them."""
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


def figures_of(rows: Sequence[Summary]) -> list[Panels]:
    """How the runs went and, where there are messages, what language they ended with."""
    shown = [(key, title) for key, title in _LANGUAGE if any(r.get(key) is not None for r in rows)]
    return [_outcomes(rows), shown] if shown else [_outcomes(rows)]


def _outcomes(rows: Sequence[Summary]) -> Panels:
    if all(row["threshold"] is None for row in rows):
        return [("success", "success at the end")]
    panels = [("mean_capped", _MEAN), ("failure_rate", "share of runs that failed")]
    if any(row["held"] is not None for row in rows):
        panels.append(("held", "share of games held"))
    return panels


def _tick(value: Any) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)
