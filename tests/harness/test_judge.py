"""An agent's actions are held against its policy."""

import numpy as np
import pytest

from lewis_env import Game, InputError, Population
from lewis_harness import compare, simulate
from support import TABLE_RULES, assert_mean


class Greedy:
    """ε-greedy on action values. Its policy() says that it explores at `stated`."""

    def __init__(self, observation_space, action_space, rng, real=0.0, stated=0.0):
        self.values = np.ones((observation_space.n, action_space.n))
        self.rng, self.real, self.stated = rng, real, stated

    def rows(self, epsilon):
        best = self.values == self.values.max(axis=1, keepdims=True)
        return (1 - epsilon) * best / best.sum(axis=1, keepdims=True) + epsilon / best.shape[1]

    def act(self, observation):
        return int((self.rows(self.real)[observation].cumsum()[:-1] <= self.rng.random()).sum())

    def learn(self, observation, action, reward):
        self.values[observation, action] += 0.1 * (reward - self.values[observation, action])

    def policy(self):
        return self.rows(self.stated).astype(np.float32)


class FirstOfTies(Greedy):
    def act(self, observation):
        return int(self.values[observation].argmax())

    def learn(self, observation, action, reward):
        pass


SHARED = {}


class Sharing(Greedy):
    """All agents learn in one table, so each one's policy changes while others play."""

    def __init__(self, observation_space, action_space, rng):
        super().__init__(observation_space, action_space, rng)
        SHARED.setdefault("values", self.values)[:] = 1
        self.values = SHARED["values"]


def greedy(real, stated):
    return lambda *arguments: Greedy(*arguments, real, stated)


@pytest.mark.parametrize("options", [{}, {"criterion": "window", "threshold": 0.99}])
@pytest.mark.parametrize(
    "learner", [greedy(0.3, 0), greedy(0.03, 0), greedy(0.3, 0.02), greedy(0, 0.3), FirstOfTies]
)
def test_a_run_stops_whose_actions_contradict_its_policy(learner, options):
    with pytest.raises(InputError, match="contradict its policy"):
        simulate(Game(3), learner, runs=1, max_games=3000, hold=3000, seed=0, **options)


@pytest.mark.parametrize(
    ("game", "learner"),
    [
        (Game(3, error=0.05), greedy(0, 0)),
        (Game(3), greedy(0.3, 0.3)),
        (Game(8), greedy(0.001, 0.001)),
        (Game(3, error=0.2), Sharing),
        (Population(Game(3, error=0.2), nodes=5), Sharing),
    ],
)
def test_an_honest_agent_is_left_alone(game, learner):
    results = simulate(game, learner, runs=2, max_games=1500, hold=1500, seed=0, workers=1)
    assert results.columns["played"].min() >= 1500


@pytest.mark.parametrize("name", TABLE_RULES)
def test_a_rules_agent_that_is_used_again_plays_as_a_new_one(name):
    options = {"runs": 3, "max_games": 60, "hold": 0, "seed": 0, "engine": "env", "workers": 1}
    again, kept = (simulate(Game(3), name, keep=keep, **options) for keep in (False, True))
    for measure in ("games", "success", "earned"):
        np.testing.assert_array_equal(again.columns[measure], kept.columns[measure])


class Alternating(Greedy):
    """Its policy is true at every moment, but is perfect only in every other game."""

    games = 0

    def learn(self, observation, action, reward):
        self.games += 1

    def rows(self, epsilon):
        return np.eye(3) if self.games % 2 else np.full((3, 3), 1 / 3)


def test_a_convention_that_comes_and_goes_is_not_shown_as_kept():
    results = simulate(Game(3), Alternating, runs=4, relabel=False, seed=0, workers=1)
    summary = results.summary()
    assert results.converged.all() and (summary["held"], summary["lasted"]) == (0.5, False)
    assert_mean(results.columns["earned"], 2 / 3)
    assert (
        compare(Game(3), [Alternating], runs=1, relabel=False).table(["lasted"]).rows[0][-1] == "no"
    )
