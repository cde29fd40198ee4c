"""Spence's job market: signals become honest once lying costs enough. Writes costs.png.

One applicant in four is able. Being hired pays 1, and the employer gets 1 for hiring the able or
passing over the others. A degree costs the able a third of what it costs the others.
"""

import numpy as np

import lewis_env
import lewis_harness
from lewis_env import outcomes
from lewis_harness.drawing import COLOURS, canvas

GAMES = 20_000
COSTS = [0, 0.3, 0.6, 0.9, 1.2, 1.5, 1.8, 2.1, 2.4, 2.7, 3.3, 3.6]  # of a degree, to the others
HONEST = np.eye(2)  # only the able get a degree, and only those with a degree are hired

bits, stable = [], []
for cost in COSTS:
    game = lewis_env.Game(
        prior=[3, 1], sender_payoffs=[[0, 1], [0, 1]], costs=[[0, cost], [0, cost / 3]]
    )
    learner = "softmax-q-learning:rate=0.02,initial=1,temperature=0.03"
    results = lewis_harness.simulate(
        game, learner, runs=100, max_games=GAMES, checkpoints=[GAMES], seed=0
    )
    end = results.curves().query("measure == 'information'").iloc[-1]
    bits.append(end[["low", "mean", "high"]].tolist())
    stable.append(outcomes.is_nash(game, HONEST, HONEST))
    print(f"cost {cost}: {end['mean']:.2f} bits; honesty is an equilibrium: {stable[-1]}")

low, mean, high = np.transpose(bits)
full = lewis_env.mutual_information(game, HONEST)
figure, (axes,) = canvas(6, 3.8)
axes.axvspan(1, 3, color="0.92")
axes.text(2, 0.03, "honesty is an equilibrium", ha="center")
axes.errorbar(COSTS, mean, [mean - low, high - mean], marker="o", capsize=3, color=COLOURS[0])
axes.axhline(full, color="black", linewidth=1)
axes.text(0, full + 0.02, "full information")
axes.set(xlabel="what a degree costs the less able", ylabel="information in the signals (bits)")
axes.set_ylim(0, 0.9)
figure.savefig("costs.png")
