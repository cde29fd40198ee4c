"""One thread of `simulate`, in CPU time, against C and JAX."""

import math
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np

from lewis_agents import NOTHING, ROW, Pair, Rule
from lewis_env import Game
from lewis_env.specs import registered
from lewis_harness import simulate
from lewis_harness.engine import specializing
from timing import Row, at_least, at_most, fastest, reference, show, timed

GAMES = 1_000_000  # in each measurement
RAMP = Game(prior=range(1, 9))
SIX_RULES = (
    *("win-stay-lose-inaction", "roth-erev-robust", "learning-automaton"),
    *("q-learning", "softmax-q-learning", "ucb1"),
)
CASES = {
    "N = 2": Game(2),
    "N = 4": Game(4),
    "N = 8": Game(8),
    "N = 8, errors": Game(8, error=0.01),
    "N = 20": Game(20),
    "N = 64": Game(64),
    "N = 256": Game(256),
}
# The engine was not tuned on these. Keep it so.
UNTUNED = {
    "q-learning:rate=0.02": Game(7, error=0.02),
    "q-learning:epsilon=0.05": Game(prior=1 / np.arange(1, 14)),
    "roth-erev": Game(5),
    "roth-erev:discount=0.99": Game(37),
    "learning-automaton:reward=0.1,penalty=0.001": Game(3, error=0.01),
    "softmax-q-learning:temperature=0.08": Game(11),
}


class Urn(Rule):
    """Basic Roth-Erev, as a user would write it."""

    def start(self, observations: int, actions: int) -> Any:
        return np.ones((observations, actions))

    def probabilities(self, q: Any, observation: int, out: Any) -> Any:
        return q[observation]

    def update(self, q: Any, move: Any) -> int:
        q[move.observation, move.action] += move.payoff
        return ROW if move.payoff else NOTHING


@contextmanager
def specialised(always: bool) -> Iterator[None]:
    """Hold the engine to its form for short jobs, or to that for long ones."""
    seconds = 0 if always else math.inf
    with patch.multiple(
        specializing, SECONDS_BEFORE_LOOKING=seconds, SECONDS_BEFORE_COMPILING=seconds
    ):
        specializing.specializations.clear()
        yield


def runs_for(game: Game, learner: Any) -> int:
    """This first call also compiles."""
    games = GAMES if game.types < 50 else GAMES / 4
    return max(2, int(games / simulate(game, learner, runs=4, seed=1, workers=1).games.mean()))


def seconds_a_game(game: Any, learner: Any, runs: int, **options: Any) -> float:
    began = time.process_time()
    results = simulate(game, learner, runs=runs, seed=0, workers=1, **options)
    return (time.process_time() - began) / results.columns["played"].sum()


def against_c(spec: str, game: Game, runs: int | None = None) -> tuple[float, float]:
    """Times the speed of C, in a short job and in a long one."""
    runs = runs or runs_for(game, spec)

    def ours(long: bool) -> float:
        with specialised(long):
            return seconds_a_game(game, spec, runs)

    short, long, theirs = fastest(
        partial(ours, False),
        partial(ours, True),
        lambda: reference(spec, game, max(1, runs // 4))["ns_per_game"] * 1e-9,
        repeats=3,
    )
    return theirs / short, theirs / long


def c_loop() -> Iterator[Row]:
    found = {spec: [against_c(spec, game) for game in CASES.values()] for spec in SIX_RULES}
    cells = [[spec, *("{:.1f} / {:.1f}".format(*each) for each in found[spec])] for spec in found]
    show(["rule", *CASES], cells, "Times the speed of the C loop, in a short job / a long one")
    untuned = {spec: against_c(spec, game) for spec, game in UNTUNED.items()}
    cells = [[s, str(UNTUNED[s].types), "{:.1f} / {:.1f}".format(*untuned[s])] for s in untuned]
    show(["rule", "N", "times C"], cells, "Settings that the engine was not tuned on")
    groups = {
        "six rules": [each for row in found.values() for each in row],
        "untuned settings": list(untuned.values()),
        "a million runs of ten games": [against_c(SIX_RULES[0], Game(2), runs=1_000_000)],
    }
    for name, pairs in groups.items():
        for job, ratios in zip(("short", "long"), zip(*pairs, strict=True), strict=True):
            detail = f"least {min(ratios):.2f}×; {sum(r < 1 for r in ratios)} slower than C"
            mean = statistics.geometric_mean(ratios)
            yield at_least(f"engine / C: {name}, {job} jobs, geometric mean", mean, 3, detail)
            yield at_least(f"engine / C: {name}, {job} jobs, worst", min(ratios), 2, "")


def jax_scan() -> Iterator[Row]:
    import jax_peer

    ratios = {}
    for types, games in [(8, 1000), (20, 10_000)]:
        game, runs = Game(types), 4 * GAMES // games
        peer = jax_peer.prepared(types, min(runs, 1024), games)
        runs_for(game, "q-learning")
        ours, theirs = fastest(
            partial(seconds_a_game, game, "q-learning", runs, max_games=games), peer
        )
        ratios[types] = (
            theirs / ours,
            f"N = {types}: {ours * 1e9:.0f} against {theirs * 1e9:.0f} ns",
        )
    ratio = min(ratios.values())[0]
    yield at_least("engine / JAX", ratio, 4, "; ".join(text for _, text in ratios.values()))


def rules() -> Iterator[Row]:
    names = [name for name, (entry, *_) in registered().items() if ".rules." in entry.module]
    learners = {name: name for name in names} | {
        "q-learning, fast decay": "q-learning:epsilon=0.1,decay=fast",
        "softmax, fast decay": "softmax-q-learning:temperature=1,decay=fast",
        "roth-erev-robust → q-learning": Pair("roth-erev-robust", "q-learning"),
        "a user's Roth-Erev": Urn,
    }
    games = {"the paper's prior": RAMP, "N = 20, errors": Game(20, error=0.01)}
    with specialised(False):
        costs = {
            name: [
                1e9
                * fastest(
                    partial(seconds_a_game, game, learner, runs_for(game, learner)), repeats=2
                )[0]
                for game in games.values()
            ]
            for name, learner in learners.items()
        }
    medians = np.median([costs[name] for name in names], axis=0)
    ranked = sorted(costs, key=lambda name: costs[name][0])
    cells = [
        [n, *(f"{c:.0f} ({c / m:.1f}×)" for c, m in zip(costs[n], medians, strict=True))]
        for n in ranked
    ]
    show(["rule", *games], cells, "Nanoseconds a game (and times the median rule)")
    every_row = ("q-learning, fast decay", "softmax, fast decay", "simulated-annealing")
    for name in every_row:
        yield at_most(f"{name} / the median rule, time", max(costs[name] / medians), 3, "")
    own, built_in = costs["a user's Roth-Erev"], costs["roth-erev"]
    yield at_most(
        "a user's rule / the built-in one, time", max(np.divide(own, built_in)), 1.5, "Roth-Erev"
    )
    simulate(Game(2), "matching", runs=1)
    seconds = timed(lambda: simulate(Game(64), "matching", runs=100, seed=0, workers=1))[0]
    yield "matching, 100 runs at N = 64", "seconds", f"{seconds:.2f} s", seconds < 10
