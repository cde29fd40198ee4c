"""The games that `compositional` needs. As a script it draws them, in games-by-meanings.png."""

import math
from collections.abc import Iterator

import numpy as np

from lewis_env import MessageGame
from lewis_harness import Results, simulate
from lewis_harness.drawing import COLOURS, MARKERS, canvas
from timing import Row

ATTRIBUTES = [[2, 2], [3, 3], [5, 5], *([10] * count for count in range(2, 7))]
LINES = [  # the learner, the credit, and the most meanings
    ("win-stay-lose-inaction", "all", 100),
    ("matching", "all", 100),
    ("compositional", "all", 10_000),
    ("compositional", "share", 10**6),
]


def play(game: MessageGame, learner: str, runs: int) -> Results:
    return simulate(game, learner, runs=runs, seed=0, max_games=10**7, hold=0, workers=1)


def a_million_meanings(signal_error: float) -> Row:
    game = MessageGame([10] * 6, credit="share", held_out=0.1, signal_error=signal_error)
    results = play(game, "compositional", 1000)
    held_out = results.to_frame()["held_out_success"].min()
    met = results.games.mean() <= 300 and results.summary()["failures"] == 0 and held_out == 1
    what = f"compositional, 6 × 10 meanings, shared credit, {signal_error:.0%} signal errors"
    return what, "≤ 300 games", f"{_games(results)}; held out right ≥ {held_out:.1%}", met


def all_or_nothing(count: int, runs: int) -> Row:
    results, most = play(MessageGame([10] * count), "compositional", runs), 2.5 * 10**count
    what = f"compositional, {count} × 10 meanings, all-or-nothing credit"
    return what, f"≤ {most:,.0f} games", _games(results), results.games.mean() <= most


def compositional() -> Iterator[Row]:
    yield from (a_million_meanings(error) for error in (0, 0.01))
    yield from (all_or_nothing(2, runs=1000), all_or_nothing(3, runs=300))


def _games(results: Results) -> str:
    games, summary = results.games, results.summary()
    return (
        f"{games.mean():,.1f} ± {_error(games):.1f}, at most {games.max():,}; "
        f"{summary['failures']} of {len(games):,} runs fail"
    )


def _error(games: np.ndarray) -> float:
    return games.std(ddof=1) / math.sqrt(len(games))


def draw() -> None:
    figure, (axes,) = canvas(6.4, 4.2)
    for (learner, credit, most), colour, marker in zip(LINES, COLOURS, MARKERS, strict=False):
        points = []
        for attributes in ATTRIBUTES:
            if (meanings := math.prod(attributes)) <= most:
                runs = 10 if meanings == most and credit == "all" else 50
                results = play(MessageGame(attributes, credit=credit), learner, runs)
                print(learner, credit, meanings, _games(results), flush=True)
                points.append((meanings, results.games.mean(), _error(results.games)))
        label = f'{learner}, credit="{credit}"' if learner == "compositional" else learner
        axes.errorbar(*zip(*points, strict=True), color=colour, marker=marker, label=label)
    axes.axline((10, 10), (100, 100), color="0.6", linestyle=":", label="as many games as meanings")
    axes.set(xscale="log", yscale="log", xlabel="meanings, N", ylabel="mean games to 99 % accuracy")
    axes.legend(loc=(0.57, 0.335), frameon=False, fontsize="small")
    figure.savefig("games-by-meanings.png")


if __name__ == "__main__":
    draw()
