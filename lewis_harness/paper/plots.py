"""The paper's figures."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.ticker import NullFormatter, ScalarFormatter

from lewis_env import theory
from lewis_env.games.pair import Game
from lewis_harness.diagrams import strategies
from lewis_harness.drawing import COLOURS, MARKERS, Picture, canvas
from lewis_harness.paper.design import MAX_GAMES, RAMP
from lewis_harness.paper.evidence import Evidence, Measured, regression
from lewis_harness.reports.grids import with_intervals
from lewis_harness.results.intervals import ENOUGH_RUNS
from lewis_harness.results.replays import replay

POOLING = (
    np.array([[0.5, 0.5, 0], [0, 0, 1], [0, 0, 1]]),
    np.array([[1, 0, 0], [1, 0, 0], [0, 0.5, 0.5]]),
)
_AXES = {
    "discount": "discount λ",
    "initial": "initial value q(0)",
    "rate": "learning rate α",
    "epsilon": "exploration rate ε",
    "reward": "reward factor α",
    "penalty": "penalty factor β",
    "temperature": "temperature τ",
    "decay": "decrease of exploration",
    "learner": "",
}
_THEORY = {"color": "black", "linewidth": 1, "label": "theory: win-stay/lose-inaction, no errors"}
_ON_RAMP = "π = 1/36 … 8/36, with 95 % intervals. Values are spaced evenly, not to scale."


def _equilibria(_: Evidence) -> Picture:
    figure, (left, right) = canvas(7, 2.8, columns=2)
    strategies(left, np.eye(3), np.eye(3), first=1)
    strategies(right, *POOLING, first=1)
    left.set_title("(a) a signaling system")
    right.set_title("(b) partial pooling")
    return figure


def _learning_paths(_: Evidence) -> Picture:
    """From a run that is really played."""
    run = replay(Game(2), "win-stay-lose-inaction", seed=0, run=0, frames=1000)
    figure, panels = canvas(9.5, 2.4, columns=3)
    stages = np.unique(run.success.round(9), return_index=True)[1]
    for axes, frame, title in zip(
        panels, stages, ("(a) no path", "(b) one path", "(c) two paths"), strict=True
    ):
        strategies(axes, run.policies[0][frame, 0], run.policies[1][frame, 0], first=1)
        axes.set_title(f"{title}, at game {run.frames[frame]}", fontsize=10)
    return figure


def _panels(found: Evidence) -> Picture:
    shown = {key: measured for key, measured in found.items() if key != "best"}
    columns = min(len(shown), 2)
    rows = len(shown) // columns
    figure, panels = canvas(max(7, 5.2 * columns), 3.2 * rows + 0.9, rows, columns)
    for axes, (key, measured) in zip(panels, shown.items(), strict=True):
        handles = _games_and_failures(axes, measured)
        letter = f"({key}) " if len(key) == 1 else ""
        axes.set_title(letter + measured.series.name, fontsize=10)
    figure.legend(handles=handles, loc="outside lower center", ncols=2, frameon=False, fontsize=9)
    return figure


def _games_and_failures(axes: Any, measured: Measured) -> list[Any]:
    series, rows = measured.series, measured.summaries
    x, right = np.arange(len(rows)), axes.twinx()
    joined = series.parameter not in ("learner", "decay")
    blue = {"color": COLOURS[0], "marker": "o", "ls": "-" if joined else ""}
    hollow = blue | {
        "markerfacecolor": "white",
        "ls": "",
        "label": f"mean of converged runs, if {ENOUGH_RUNS} or more",
    }
    red = {"color": COLOURS[1], "marker": "x", "ls": ":" if joined else ""}
    enough = [{} if row["mean_converged_too_few"] else row for row in rows]
    handles = [
        with_intervals(
            axes, x, rows, "mean_capped", label="mean; a failure counts as the cap", **blue
        ),
        with_intervals(axes, x + 0.12, enough, "mean_converged", **hollow),
        with_intervals(right, x - 0.12, rows, "failure_rate", label="failures (right axis)", **red),
        axes.axhline(theory.expected_games(RAMP), **_THEORY),
    ]
    axes.set(yscale="log", ylim=(1000, 1.3 * MAX_GAMES), ylabel="games to a convention")
    names = [
        f"{v:g}" if joined else v.replace("-c", "\nc").replace(":", "\n") for v in series.values
    ]
    axes.set_xticks(x, names, fontsize=8)
    axes.set(xlabel=_AXES[series.parameter], xlim=(-0.5, len(x) - 0.5))
    right.set(ylim=(-0.03, 1.03))
    right.set_ylabel("share of runs that failed", color=COLOURS[1])
    right.spines["top"].set_visible(False)
    return handles


def _scaling(found: Evidence) -> Picture:
    measured = found["automata"]
    figure, axes = _against_size(measured)
    sizes, games = np.array(measured.series.values), [each.games for each in measured.results]
    means, spreads = np.mean(games, axis=1), np.std(games, axis=1, ddof=1)
    axes.errorbar(sizes, means, spreads, ls="", color=COLOURS[5], label="standard deviation")
    style = {
        "color": COLOURS[0],
        "marker": "o",
        "ls": "",
        "label": "Learning Automata (1, 0), with 95 % intervals",
    }
    with_intervals(axes, sizes, measured.summaries, "mean_capped", **style)
    factor, exponent = (float(each.value or 0) for each in regression(measured))
    label = f"regression: ${factor:.2f}\\,N^{{{exponent:.2f}}}$"
    axes.plot(sizes, factor * sizes**exponent, "--", color=COLOURS[1], label=label)
    axes.legend(frameon=False, fontsize=9)
    return figure


def _robustness(found: Evidence) -> Picture:
    figure, axes = _against_size(next(iter(found.values())))
    for index, (name, measured) in enumerate(found.items()):
        sizes = np.array(measured.series.values) * (1 + 0.012 * (index - 1.5))  # side by side
        colour = COLOURS[(1, 4, 0, 2)[index]]
        style = {"color": colour, "marker": MARKERS[index], "ls": "", "label": name}
        with_intervals(axes, sizes, measured.summaries, "mean_capped", **style)
    axes.legend(frameon=False, fontsize=9, loc="lower right")
    return figure


def _against_size(measured: Measured) -> tuple[Picture, Any]:
    figure, (axes,) = canvas(7, 4.4)
    sizes = range(2, measured.series.values[-1] + 1)
    axes.plot(sizes, list(map(theory.expected_games_uniform, sizes)), **_THEORY)
    axes.set(
        xscale="log", yscale="log", xlabel="number of types N", ylabel="mean games to a convention"
    )
    axes.set_xticks([size for size in sizes if size <= 10 or size % 2 == 0])
    axes.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
    return figure, axes


_ROBUST = (
    "A failure counts as the cap; intervals are 95 %. Roth-Erev has λ = 0.1 and q(0) = 0.5; its "
    "floor, 1e-6, is not in the paper."
)
DRAWINGS: dict[str, tuple[Callable[[Evidence], Picture], str, str]] = {
    "2": (
        _equilibria,
        "Figure 2: two equilibria",
        "A solid line has probability 1, a dashed one 1/2.",
    ),
    "3": (_panels, "Figure 3: parameters", _ON_RAMP),
    "4": (_learning_paths, "Figure 4: win-stay/lose-inaction", "One run with two types."),
    "6": (_scaling, "Figure 6: theory and simulation", "Equally likely types."),
    "8": (
        _robustness,
        "Figure 8: 1 % errors",
        f"{_ROBUST} As Eq. 3 is written, a failure scales the whole row and so changes no "
        "probability: a path that an error rewarded is left only when its weight underflows, and "
        "further errors renew it.",
    ),
    "9": (_robustness, "Figure 9: the robust rules without errors", _ROBUST),
    "softmax": (_panels, "Softmax action selection", _ON_RAMP),
    "decay": (_panels, "Decreasing exploration", _ON_RAMP.partition(" Values")[0]),
    "optimism": (_panels, "Figure 3 (c, d) from q(0) = 1", _ON_RAMP),
    "others": (
        _panels,
        "Other algorithms",
        "Each has its default parameters; the paper gives none.",
    ),
}
