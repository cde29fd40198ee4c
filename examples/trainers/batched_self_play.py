"""Self-play in NumPy: one pair of softmax Q-learners learns from 1,024 games at a time."""

import sys

import numpy as np
from scipy.special import softmax

import lewis_env

RATE = 0.2
TEMPERATURE = 0.14  # colder pairs get stuck with two types on one signal


def sample(logits, observations, rng):
    rows = logits[observations]
    return (rows + rng.gumbel(size=rows.shape)).argmax(axis=1)


def update(logits, observations, actions, payoffs):
    """Move each logit toward its action's mean payoff over the temperature."""
    totals, counts = np.zeros((2, *logits.shape))
    np.add.at(totals, (observations, actions), payoffs)
    np.add.at(counts, (observations, actions), 1)
    logits += RATE * (totals / np.maximum(counts, 1) / TEMPERATURE - logits)


def main(seed):
    game = lewis_env.Game(types=8)
    rng = np.random.default_rng(seed)
    games = lewis_env.BatchedGame(game, copies=1024, seed=rng)
    sender = np.zeros((game.types, game.signals))
    receiver = np.zeros((game.signals, game.responses))

    for _ in range(1000):
        seen = games.deal()
        signals = sample(sender, seen, rng)
        heard = games.send(signals)
        responses = sample(receiver, heard, rng)
        sender_payoffs, receiver_payoffs = games.respond(responses)
        update(sender, seen, signals, sender_payoffs)
        update(receiver, heard, responses, receiver_payoffs)

    rate = lewis_env.success_rate(game, softmax(sender, axis=1), softmax(receiver, axis=1))
    print(f"success rate: {rate:.3f}")


if __name__ == "__main__":
    main(seed=int(sys.argv[1]) if len(sys.argv) > 1 else 0)
