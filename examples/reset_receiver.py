"""Does a language become more compositional if its receiver is replaced again and again?

The idea is that a sender who must teach newcomers comes to a code that is easier to learn. Runs
are measured at the end of the last receiver's life. Two arguments give other games and runs.
"""

import sys

from scipy import stats

import lewis_env
import lewis_harness

GAMES, RUNS = map(int, sys.argv[1:]) if sys.argv[1:] else (48_000, 64)
MEASURES = ["success", "held_out_success", "topographic_similarity", "positional_disentanglement"]

game = lewis_env.MessageGame([5, 5], vocabulary=8, length=3, held_out=0.2)
learner = "reinforce-supervised:batch_size=64"
usual = {
    "runs": RUNS,
    "max_games": GAMES,
    "checkpoints": [GAMES],
    "hold": 0,
    "seed": 0,
    "workers": 1,
}
resets = [{"every": GAMES // 8, "reset": "receiver"}]
kept = lewis_harness.simulate(game, learner, **usual).to_frame()
reset = lewis_harness.simulate(game, learner, schedule=resets, **usual).to_frame()

print(f"{'':28}one receiver  eight   difference, with its 95 % interval")
for measure in MEASURES:
    gaps = (reset[measure] - kept[measure]).dropna()  # runs of one index begin alike
    low, high = stats.ttest_1samp(gaps, 0).confidence_interval()
    means = f"{kept[measure].mean():12.3f}{reset[measure].mean():7.3f}"
    print(f"{measure:28}{means}   {gaps.mean():+.3f} ({low:+.3f} to {high:+.3f})")
