"""What several test files share."""

import math
import sys
import time
from pathlib import Path

import numpy as np
from gymnasium import spaces

from lewis_env import Game, Player, make_learner
from lewis_env.protocol import for_role
from lewis_env.specs import registered

ROOT = Path(__file__).parent.parent
RAMP = Game(prior=range(1, 9))
RAMP_GAMES, RAMP_SD = 2043.4237, 1972.7166
SIGMAS = 4
LEWIS = [sys.executable, "-m", "lewis_harness"]
DIAMOND = {
    "s": Player("sender", signals=3),
    "a": Player("relay", hears=["s"]),
    "b": Player("relay", hears=["s"]),
    "r": Player("receiver", hears=["a", "b"]),
    "half": Player("receiver", hears=["s"], feature=[0, 0, 1, 1]),
}
TABLE_RULES = [
    name
    for name, (entry, *_) in sorted(registered().items())
    if entry.module.startswith("lewis_agents.rules.")
]


def agent_of(spec, observations=2, actions=3, seed=0, role="sender"):
    learner = for_role(make_learner(spec), role)
    rng = np.random.default_rng(seed)
    return learner(spaces.Discrete(observations), spaces.Discrete(actions), rng)


def assert_mean(values, expected, other_error=0.0):
    values = np.asarray(values, float)
    error = math.hypot(values.std(ddof=1) / math.sqrt(len(values)), other_error)
    assert abs(values.mean() - expected) <= SIGMAS * error, (values.mean(), expected, error)


def assert_share(count, total, chance):
    error = np.sqrt(total * chance * (1 - np.asarray(chance)))
    assert np.all(np.abs(count - total * np.asarray(chance)) <= SIGMAS * error), (
        count,
        total,
        chance,
    )


def assert_same_share(count, total, other_count, other_total):
    pooled = (count + other_count) / (total + other_total)
    error = math.sqrt(pooled * (1 - pooled) * (1 / total + 1 / other_total))
    assert abs(count / total - other_count / other_total) <= SIGMAS * error, (count, other_count)


def assert_same_runs(first, second):
    assert first.columns.keys() == second.columns.keys()
    for name in first.columns:
        np.testing.assert_array_equal(first.columns[name], second.columns[name], name)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.02)


class WinStay:
    """Win-stay/lose-inaction as a user would write it, with nothing from the product."""

    def __init__(self, observation_space, action_space, rng):
        self.table = np.full((observation_space.n, action_space.n), 1 / action_space.n)
        self.rng = rng

    def act(self, observation):
        return int(np.argmax(self.table[observation] * self.rng.random(self.table.shape[1])))

    def learn(self, observation, action, reward):
        if reward > 0:
            self.table[observation] = np.arange(self.table.shape[1]) == action

    def policy(self):
        return self.table
