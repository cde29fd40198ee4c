"""A sender that starts with no signals, and may coin up to 20."""

import lewis_env
import lewis_harness

game = lewis_env.Game(types=3, signals=20)
results = lewis_harness.simulate(game, "invention", runs=1000, hold=10_000, seed=0)
print(results)
unused = [len(results.replay(run).outcome.unused_signals) for run in range(10)]
print(
    "Signals in use at the end of the first ten runs:", [game.signals - count for count in unused]
)
