"""A user's agents for games of messages, and for plain ones, with short jobs for them."""

import numpy as np

import lewis_harness
from lewis_env import MessageGame

SMALL = MessageGame([2, 2], vocabulary=3)
MILLION = MessageGame([10] * 6, held_out=0.1)
POINTING = MessageGame([2, 2], distractors=1)


def simulate(game, agent=None, **options):
    usual = {"runs": 2, "max_games": 2000, "seed": 0, "workers": 1}
    usual |= {} if options.get("criterion") == "cumulative" else {"hold": 0}
    return lewis_harness.simulate(game, agent, **usual | options)


def sizes(space):
    return tuple(np.atleast_1d(space.nvec if hasattr(space, "nvec") else space.n).tolist())


class Counting:
    """Epsilon-greedy on the mean payoffs of whole observations and actions."""

    epsilon = 0.1

    def __init__(self, observation_space, action_space, rng):
        self.seen, self.chosen, self.rng = sizes(observation_space), sizes(action_space), rng
        self.rows = hasattr(action_space, "nvec")
        self.values = 1e-3 * rng.random((np.prod(self.seen), np.prod(self.chosen)))

    def row(self, observations):
        return np.ravel_multi_index(np.reshape(observations, (-1, len(self.seen))).T, self.seen)

    def actions(self, numbers):
        return np.stack(np.unravel_index(numbers, self.chosen), axis=1) if self.rows else numbers

    def best(self, observations):
        return self.values[self.row(observations)].argmax(axis=1)

    def explore(self, observations):
        best = self.best(observations)
        others = self.rng.integers(self.values.shape[1], size=len(best))
        return self.actions(np.where(self.rng.random(len(best)) < self.epsilon, others, best))

    def update(self, observations, actions, rewards):
        columns = np.ravel_multi_index(np.reshape(actions, (-1, len(self.chosen))).T, self.chosen)
        cells = self.row(observations), columns
        self.values[cells] += 0.3 * (rewards - 0.3 - self.values[cells])


class Blind(Counting):
    def act(self, observation):
        return self.explore([observation])[0]

    def learn(self, observation, action, reward):
        self.update([observation], [action], reward)


class OneByOne(Blind):
    def greedy_batch(self, observations):
        return self.actions(self.best(observations))


class WithPolicy(Blind):
    def policy(self):
        count = self.values.shape[1]
        return self.epsilon / count + (1 - self.epsilon) * np.eye(count)[self.values.argmax(1)]


class InBatches(Counting):
    batch_size = 8
    act_batch, learn_batch = Counting.explore, Counting.update
    greedy_batch = OneByOne.greedy_batch


class Echo:
    """Says each attribute's value in its place. As a receiver, it learns each place from reveal."""

    def __init__(self, observation_space, action_space, rng):
        self.parts = np.arange(len(action_space.nvec))
        self.code = np.arange(max(observation_space.nvec)) % action_space.nvec[:, None]

    def begin_run(self, info):
        self.info = info

    def greedy_batch(self, observations):
        return self.code[self.parts, observations]

    def act(self, observation):
        return self.greedy_batch(observation)

    def learn(self, observation, action, reward):
        pass

    def reveal(self, meaning, message, named):
        if self.info.role == "receiver":
            self.code[self.parts, message] = meaning
