"""What the tests of runs of the guessing game share."""

from functools import partial

import numpy as np

import lewis_harness
from lewis_env import GuessingGame, guessing_success

simulate = partial(lewis_harness.simulate, seed=0, workers=1)
SMALL = GuessingGame(6, 9, 3)
RING = SMALL.replace(graph="ring", nodes=4)


class Counter:
    """As a user would write one: it counts what it is shown, and chooses in proportion."""

    def __init__(self, objects, words, rng, power=3):
        self.counts, self.rng, self.power = np.full((objects.n, words.n), 0.1), rng, power

    def pick(self, counts):
        sums = (counts**self.power).cumsum()
        return sums.searchsorted(self.rng.random() * sums[-1])

    def speak(self, context, topic):
        return self.pick(self.counts[topic])

    def hear(self, context, word):
        return context[self.pick(self.counts[context, word])]

    def learn(self, context, word, topic, payoff):
        if topic is not None:
            self.counts[:, word] *= 0.7
            self.counts[topic, word] += 1

    def scores(self):
        return self.counts


def rates(game, scores):
    return [guessing_success(game, scores[a], scores[b]) for a, b in game.script.meetings]
