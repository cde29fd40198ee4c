"""Basins of the replicator dynamics. Writes phase-portrait.png."""

from lewis_env import Game, evolution, outcomes
from lewis_harness.diagrams import phase_portrait

game = Game(types=3)
for mutation in (0, 0.01):
    evolved = evolution.evolve(game, starts=1000, mutation=mutation, seed=0)
    print(f"mutation {mutation}: {evolved.basins()}")
    worst = evolved.success.argmin()
    sender, receiver = (policies[worst] for policies in evolved.policies)
    print("  the worst end:", outcomes.classify(game, sender, receiver, tolerance=0.01))
phase_portrait(Game(types=2)).savefig("phase-portrait.png")
