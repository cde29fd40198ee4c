"""A plain class as a learner: `lewis run --agent examples/own_agent.py:WinStay`."""

import numpy as np

import lewis_env
import lewis_harness


class WinStay:
    """Plays at random until an action pays, and then repeats it."""

    def __init__(self, observation_space, action_space, rng):
        self.table = np.full((observation_space.n, action_space.n), 1 / action_space.n)
        self.rng = rng

    def act(self, observation):
        row = self.table[observation]
        return int(np.argmax(row * self.rng.random(len(row))))

    def learn(self, observation, action, reward):
        if reward > 0:
            self.table[observation] = np.arange(self.table.shape[1]) == action

    def policy(self):
        return self.table


if __name__ == "__main__":
    print(lewis_harness.compare(lewis_env.Game(types=3), [WinStay, "q-learning"], seed=0))
