"""Whole jobs: sweeps, two workers, large networks, the theory and the paper."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from engine import RAMP, seconds_a_game
from lewis_env import Game, Population, theory
from lewis_harness import simulate, sweep
from lewis_harness.paper import reproduce
from lewis_harness.paper.design import FIGURES
from timing import Row, at_least, at_most, fastest, reference, timed

PYTHON_AGENT = f"{Path(__file__).parent.parent}/examples/own_agent.py:WinStay"


def sweeps() -> Iterator[Row]:
    def measured(types: int, runs: int) -> list[float]:
        return json.loads(
            subprocess.check_output([sys.executable, __file__, str(types), str(runs)])
        )

    for types in (8, 4):
        outside, games, memory = measured(types, 1000)
        what = f"sweep of 1,000 × 1,000 runs of about {games:,.0f} games: time outside the engine"
        yield what, "< 20%", f"{outside:.0%}", outside < 0.2
    tenfold = measured(4, 10_000)[2]
    detail = f"{memory:.0f} MB; {tenfold:.0f} MB at ten times the runs"
    yield (
        "that sweep's memory",
        "< 1 GB, barely growing",
        detail,
        tenfold < min(1000, 1.25 * memory),
    )


def _one_sweep(types: int, runs: int) -> list[float]:
    learner = {"agent": "q-learning", "rate": np.linspace(0.05, 0.5, 50)}
    plan = {
        "seed": 0,
        "game": {"types": types, "error": np.linspace(0, 0.02, 20)},
        "learner": learner,
    }
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as folder:
        sweep(plan | {"runs": 1}, first)  # loads the libraries
        seconds, study = timed(lambda: sweep(plan | {"runs": runs}, folder, workers=1))
        inside, games = np.array([(each.seconds, each.games.mean()) for each in study]).T
    # getrusage would count the parent's memory too.
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
    return [1 - inside.sum() / seconds, games.mean(), peak]


def workers() -> Iterator[Row]:
    def seconds(learner: Any, runs: int, count: int) -> float:
        return timed(lambda: simulate(RAMP, learner, runs=runs, seed=0, workers=count))[0]

    for name, learner, runs in [
        ("table rules", "q-learning", 120_000),
        ("Python agents", PYTHON_AGENT, 800),
    ]:
        seconds(learner, 1, 1)
        one, two = fastest(*(partial(seconds, learner, runs, count) for count in (1, 2)), repeats=3)
        yield at_least(
            f"two workers / one: {name}", one / two, 1.7, f"{two:.1f} against {one:.1f} s"
        )


def networks() -> Iterator[Row]:
    """Each node plays 2,000 games, so that both sizes are at the same stage of learning."""
    graphs = {nodes: Population(Game(3), "small-world", nodes) for nodes in (100, 10_000)}
    simulate(graphs[100], "roth-erev-robust", runs=1, max_games=1)
    small, large = fastest(
        *(
            partial(
                seconds_a_game, graph, "roth-erev-robust", 10_000 // nodes, max_games=1000 * nodes
            )
            for nodes, graph in graphs.items()
        )
    )
    detail = f"{large * 1e9:.0f} against {small * 1e9:.0f} ns"
    yield at_most("a game on 10,000 nodes / on 100, time", large / small, 3, detail)


def exact_mean() -> Iterator[Row]:
    seconds = timed(lambda: theory.expected_games(np.geomspace(1, 1e6, 1000)))[0]
    yield "expected_games, N = 1,000, skewed 1 : 10⁶", "< 2 s", f"{seconds:.2f} s", seconds < 2


def paper() -> Iterator[Row]:
    names = ["3", "6", "8", "9"]
    runs = {
        point: series.runs
        for name in names
        for series in FIGURES[name].values()
        for point in series.points
    }
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as folder:
        reproduce(first, names, quick=True)
        ours = timed(lambda: reproduce(folder, names, workers=2))[0]
    theirs = sum(reference(spec, game, count)["seconds"] for (spec, game), count in runs.items())
    detail = f"{ours:.0f} against {theirs:.0f} s"
    yield at_least("Figures 3, 6, 8 and 9 on two cores / C", theirs / ours, 3, detail)


if __name__ == "__main__":
    print(json.dumps(_one_sweep(*map(int, sys.argv[1:]))))
