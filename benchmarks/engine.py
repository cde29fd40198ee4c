"""One thread of `simulate`, by the clock on the wall, against C and JAX."""

import statistics
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from lewis_agents import NOTHING, ROW, Pair, Rule
from lewis_env import Game
from lewis_env.specs import registered
from lewis_harness import simulate
from timing import Row, at_least, at_most, fastest, reference, show, timed

GAMES = 2_000_000  # in each measurement
RAMP = Game(prior=range(1, 9))
WIN_STAY = (
    *("win-stay-lose-inaction", "roth-erev:initial=0"),
    *("q-learning:initial=0", "learning-automaton:penalty=0"),
)
SIX_RULES = (
    *("win-stay-lose-inaction", "roth-erev-robust", "learning-automaton"),
    *("q-learning", "softmax-q-learning", "ucb1"),
)
CASES = {
    "N = 2": Game(2),
    "N = 4": Game(4),
    "N = 8": Game(8),
    "N = 8, errors": Game(8, error=0.01),
    "N = 12, 1/t prior": Game(prior=1 / np.arange(1, 13)),
    "N = 20": Game(20),
    "N = 20, errors": Game(20, error=0.01),
    "N = 64": Game(64),
    "N = 256": Game(256),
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


def runs_for(game: Game, learner: Any) -> int:
    """This first call also compiles."""
    return max(16, int(GAMES / simulate(game, learner, runs=8, seed=1).games.mean()))


def seconds_a_game(game: Any, learner: Any, runs: int, **options: Any) -> float:
    seconds, results = timed(
        lambda: simulate(game, learner, runs=runs, seed=0, workers=1, **options)
    )
    return seconds / results.games.sum()


def against_c(spec: str, game: Game, runs: int | None = None) -> tuple[float, float]:
    runs = runs or runs_for(game, spec)
    ours, theirs = fastest(
        partial(seconds_a_game, game, spec, runs),
        lambda: reference(spec, game, runs if game.types < 100 else 2)["ns_per_game"] * 1e-9,
    )
    return theirs / ours, ours * 1e9


def c_loop() -> Iterator[Row]:
    found = {
        spec: {name: against_c(spec, game) for name, game in CASES.items()} for spec in SIX_RULES
    }
    middle = [name for name in CASES if name.startswith(("N = 8", "N = 20,")) or name == "N = 20"]
    for spec in (*WIN_STAY[1:], "roth-erev"):
        found[spec] = {name: against_c(spec, CASES[name]) for name in middle}
    cells = [
        [spec, *("{:.1f}× ({:.0f})".format(*row[name]) if name in row else "" for name in CASES)]
        for spec, row in found.items()
    ]
    show(["rule", *CASES], cells, "Times the speed of the C loop (and nanoseconds a game)")
    ratio, where = min((found[s][n][0], f"{s}, {n}") for s in WIN_STAY for n in middle)
    yield at_least("engine / C: the four win-stay rules, N = 8 and 20, worst", ratio, 2, where)
    cases = [(ratio, f"{s}, {n}") for s in SIX_RULES for n, (ratio, _) in found[s].items()]
    mean = statistics.geometric_mean(ratio for ratio, _ in cases)
    yield at_least("engine / C: six rules, geometric mean", mean, 3, f"{len(cases)} cases")
    slow = sum(ratio < 2 for ratio, _ in cases)
    yield at_least("engine / C: worst case", min(cases)[0], 2, f"{min(cases)[1]}; {slow} under 2×")
    ratio, nanoseconds = against_c(SIX_RULES[0], Game(2), runs=1_000_000)
    yield at_least("engine / C: a million runs of ten games", ratio, 2, f"{nanoseconds:.0f} ns")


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
    names = [name for name, (entry, *_) in registered().items() if "sb3" not in entry.module]
    learners = {name: name for name in names} | {
        "q-learning, fast decay": "q-learning:epsilon=0.1,decay=fast",
        "softmax, fast decay": "softmax-q-learning:temperature=1,decay=fast",
        "roth-erev-robust → q-learning": Pair("roth-erev-robust", "q-learning"),
        "a user's Roth-Erev": Urn,
    }
    games = {"the paper's prior": RAMP, "N = 20, errors": CASES["N = 20, errors"]}
    costs = {
        name: [
            1e9 * fastest(partial(seconds_a_game, game, learner, runs_for(game, learner)))[0]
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
    own, built_in = costs["a user's Roth-Erev"], costs["roth-erev"]
    yield at_most(
        "a user's rule / the built-in one, time", max(np.divide(own, built_in)), 1.5, "Roth-Erev"
    )
    simulate(Game(2), "matching", runs=1)
    seconds = timed(lambda: simulate(Game(64), "matching", runs=100, seed=0, workers=1))[0]
    yield "matching, 100 runs at N = 64", "seconds", f"{seconds:.2f} s", seconds < 10
