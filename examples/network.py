"""Dialects in a population on a lattice. Writes network.png."""

import lewis_env
import lewis_harness

population = lewis_env.Population(lewis_env.Game(types=2), "lattice", nodes=400)
results = lewis_harness.simulate(population, "q-learning", runs=20, max_games=100_000, seed=0)
print(results)
run = results.replay(0)
print(run)
run.draw().savefig("network.png")
