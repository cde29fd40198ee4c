"""How often the 95 % interval of the mean games holds the true mean.

One large sample of each setting stands for the truth, and small samples are drawn from it. Give a
folder to keep the large samples in, since playing them takes minutes.
"""

import sys
from pathlib import Path

import numpy as np
from scipy import stats

from lewis_env import Game
from lewis_harness import Options, simulate
from lewis_harness.jobs.defaults import PAPER_RULES
from lewis_harness.reports.formats import Table
from lewis_harness.results import intervals

CAP = Options().max_games
RUNS = (10, 20, 50, 100, 1000)
TYPES, ERRORS = (2, 3, 8), (0, 0.01)
GAMES = 2e8  # in a large sample, which has 2,000 to 100,000 runs
REPEATS = 2000


def large_sample(rule: str, types: int, error: float, folder: Path | None) -> np.ndarray:
    def play(runs: int) -> np.ndarray:
        return simulate(Game(types, error=error), rule, runs=runs, seed=2024).games

    path = folder / f"{rule}-{types}-{error}.npy" if folder else None
    if path and path.exists():
        return np.load(path)
    games = play(int(np.clip(GAMES / play(200).mean(), 2000, 100_000)))
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, games)
    return games


def coverage(games: np.ndarray, runs: int, rng: np.random.Generator) -> tuple[float, float, float]:
    """Of this project's interval and of Student's, and the ratio of their median widths."""
    truth, samples = games.mean(), rng.choice(games, (REPEATS, runs))
    mean, low, high = np.array([intervals.mean(intervals.of_games(s, CAP)) for s in samples]).T
    student = stats.t.ppf(0.975, runs - 1) * stats.sem(samples, axis=1)
    return (
        np.mean((low <= truth) & (truth <= high)),
        np.mean(abs(mean - truth) <= student),
        np.median(high - low) / np.median(2 * student),
    )


def main(folder: Path | None) -> None:
    rng, rows = np.random.default_rng(0), []
    for rule in PAPER_RULES:
        for types in TYPES:
            for error in ERRORS:
                games = large_sample(rule, types, error, folder)
                found = [coverage(games, runs, rng) for runs in RUNS]
                cells = [f"{ours:.1%} ({student:.0%})" for ours, student, _ in found]
                sample = [f"{len(games):,}", f"{np.sum(games == CAP):,}"]
                rows.append([rule, str(types), str(error), *sample, *cells, f"{found[-1][2]:.2f}"])
    header = ["rule", "N", "error", "sample", "failures", *(f"{runs:,} runs" for runs in RUNS)]
    caption = "Coverage, with Student's in brackets; width is against Student's, at the most runs."
    print(Table([*header, "width"], rows, caption).text())


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
