"""How often `Study.difference` finds a true difference, and how often it rejects the true value."""

import numpy as np

from lewis_env import Game
from lewis_harness import compare
from lewis_harness.results import comparisons, intervals

POOL, CAP, TRIALS = 5000, 2000, 1000
RUNS = (10, 20, 50, 100, 1000)


def main() -> None:
    options = {"runs": POOL, "max_games": CAP, "checkpoints": 20, "hold": 0, "seed": 1}
    study = compare(Game(3), ["q-learning", "roth-erev"], **options)
    rng = np.random.default_rng(0)
    print("| found (and the true value rejected) at so many runs |", *(f"{n:,} |" for n in RUNS))
    print("|---|" + "--:|" * len(RUNS))
    for measure in ("games", "success", "area"):
        asked = comparisons.question([measure], "success", None)
        pools = [comparisons.sample(results, measure, asked)[0] for results in study]
        truth, cells = pools[0].values.mean() - pools[1].values.mean(), []
        for runs in RUNS:
            bounds = []
            for _ in range(TRIALS):
                drawn = [pool._replace(values=rng.choice(pool.values, runs)) for pool in pools]
                if measure == "games":
                    drawn = [intervals.of_games(each.values, CAP) for each in drawn]
                bounds.append(intervals.difference(*drawn)[1:])
            low, high = np.array(bounds).T
            found, wrong = (100 * np.mean((low > x) | (high < x)) for x in (0, truth))
            cells.append(f"{found:.0f} % ({wrong:.1f} %) |")
        print(f"| `{measure}`, which differs by {truth:.3g} |", *cells)


if __name__ == "__main__":
    main()
