"""Does a cost of length give frequent meanings shorter messages, as in human languages?

Twelve meanings have frequencies of 1, 1/2, 1/3 and so on. A rare meaning that is never understood
may get any message, so only the lengths of those that are understood are compared. Two
arguments give other numbers of games and runs.
"""

import sys

import numpy as np
from scipy import stats

import lewis_env
import lewis_harness

GAMES, RUNS = map(int, sys.argv[1:]) if sys.argv[1:] else (40_000, 64)
MEANINGS, FREQUENT = 12, 3


def with_interval(values: list[float]) -> str:
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    return f"{np.mean(values):+.2f} ({low:+.2f} to {high:+.2f})"


print(f"cost  accuracy  symbols: the {FREQUENT} most frequent  the rest  difference, 95 % interval")
for cost in (0, 0.02, 0.1):
    game = lewis_env.MessageGame(
        [MEANINGS],
        vocabulary=5,
        length=4,
        variable_length=True,
        length_cost=cost,
        prior=1 / np.arange(1, MEANINGS + 1),
    )
    results = lewis_harness.simulate(
        game,
        "reinforce-supervised:batch_size=64",
        runs=RUNS,
        max_games=GAMES,
        checkpoints=[GAMES],
        hold=0,
        seed=0,
        workers=1,  # the runs are one stack
        keep=True,
    )
    frequent, rare = [], []
    for run in range(RUNS):
        meanings, messages = results.language(run)
        understood = (results.agents(run).receiver.greedy_batch(messages) == meanings).all(axis=1)
        lengths, common = (messages != game.end).sum(axis=1), meanings[:, 0] < FREQUENT
        if (understood & common).any() and (understood & ~common).any():
            frequent.append(lengths[understood & common].mean())
            rare.append(lengths[understood & ~common].mean())
    means = f"{results.success.mean():8.3f}{np.mean(frequent):30.2f}{np.mean(rare):10.2f}"
    print(f"{cost:<6}{means}  {with_interval(list(np.subtract(frequent, rare)))}")
