"""The further the players' interests diverge, the less the signals say. Writes conflict.png.

The receiver wants to name the type. The sender wants a response that is higher by `bias`.
"""

import numpy as np

import lewis_env
import lewis_harness
from lewis_harness.drawing import COLOURS, canvas

TYPES, GAMES = 5, 50_000
BIASES = [0, 0.5, 1, 1.5, 2, 3]


def payoffs(bias):
    true_type, response = np.indices((TYPES, TYPES))
    return 1 - (response - true_type - bias) ** 2 / (TYPES - 1) ** 2


bits = []
for bias in BIASES:
    game = lewis_env.Game(sender_payoffs=payoffs(bias), receiver_payoffs=payoffs(0))
    learner = "softmax-q-learning:rate=0.02,initial=1,temperature=0.01"
    results = lewis_harness.simulate(
        game, learner, runs=40, max_games=GAMES, checkpoints=[GAMES], seed=0
    )
    end = results.curves().query("measure == 'information'").iloc[-1]
    bits.append((end["mean"], end["high"] - end["mean"]))
    print("bias {}: {:.2f} ± {:.2f} bits".format(bias, *bits[-1]))

figure, (axes,) = canvas(6, 3.8)
axes.errorbar(BIASES, *np.transpose(bits), marker="o", capsize=3, color=COLOURS[0])
axes.axhline(np.log2(TYPES), color="black", linewidth=1)
axes.text(0, np.log2(TYPES) + 0.04, "full information")
axes.set(xlabel="the sender's bias", ylabel="information in the signals (bits)", ylim=(0, 2.5))
figure.savefig("conflict.png")
