"""What `simulate` costs in games of messages, as they grow."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from lewis_env import Game, MessageGame
from lewis_env.games.script import Scripted
from lewis_harness import simulate
from timing import Row, at_most, fastest


class Guessing:
    """Never learns, so that nearly all the time is the harness's."""

    def __init__(self, observation_space, action_space, rng):
        self.parts = len(action_space.nvec)

    def act(self, observation):
        return observation[: self.parts]

    def learn(self, observation, action, reward):
        pass

    def greedy_batch(self, observations):
        return observations[:, : self.parts]


def seconds_a_game(game: Scripted, learner: object, games: int, **options: object) -> float:
    results = simulate(game, learner, runs=2, max_games=games, hold=0, seed=0, workers=1, **options)
    return results.seconds / np.sum(results.columns["played"])


def message_runs() -> Iterator[Row]:
    rule = {"learner": "q-learning", "games": 50_000, "criterion": "greedy", "threshold": 0.99}
    own = {"learner": Guessing, "games": 2000}
    comparisons = {
        "q-learning, 10 × 10 meanings / 100 types": (MessageGame([10, 10]), Game(100), rule, 1.5),
        "q-learning, 4 × 4 meanings, two distractors / 16 types": (
            *(MessageGame([4, 4], distractors=2), Game(16)),
            *(rule, 3),
        ),
        "own agent checked after every game, 10⁶ meanings / 10²": (
            *(MessageGame([10] * 6), MessageGame([10, 10])),
            *(own, 1.5),
        ),
    }
    for what, (*games, options, target) in comparisons.items():
        first, second = fastest(*(partial(seconds_a_game, g, **options) for g in games), repeats=3)
        detail = f"{1e6 * first:.3g} against {1e6 * second:.3g} µs"
        yield at_most(f"time of a game: {what}", first / second, target, detail)
