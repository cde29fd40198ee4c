"""A PyTorch agent of your own. The command takes it too: `--agent reinforce.py:Reinforce`."""

import sys

import torch

import lewis_env
import lewis_harness


class Reinforce:
    """REINFORCE on a table of logits, with the mean payoff of a batch as its baseline."""

    def __init__(self, observation_space, action_space, rng, rate=0.2, entropy=0.1, batch=32):
        self.rng, self.entropy, self.batch = rng, entropy, batch
        self.logits = torch.zeros(observation_space.n, action_space.n, requires_grad=True)
        self.optimizer = torch.optim.Adam([self.logits], lr=rate)
        self.games = []

    def act(self, observation):
        # The run's own generator, so that the seed decides the run in any worker.
        probabilities = self.policy()[observation]
        return self.rng.choice(len(probabilities), p=probabilities)

    def learn(self, observation, action, reward):
        self.games.append((observation, action, reward))
        if len(self.games) < self.batch:
            return
        observations, actions, rewards = map(torch.tensor, zip(*self.games, strict=True))
        self.games.clear()
        choices = torch.distributions.Categorical(logits=self.logits[observations])
        gain = (rewards - rewards.mean()) * choices.log_prob(actions)
        self.optimizer.zero_grad()
        (-gain - self.entropy * choices.entropy()).mean().backward()
        self.optimizer.step()

    def policy(self):
        return self.logits.detach().double().softmax(dim=1).numpy()


def main(seed):
    torch.set_num_threads(1)
    game = lewis_env.Game(types=3)
    results = lewis_harness.simulate(
        game, Reinforce, runs=3, max_games=10_000, hold=1000, seed=seed, workers=1
    )
    print(results)
    # The harness takes the exact success rate of each run's last policies.
    print(f"success rate: {results.success.mean():.3f}")


if __name__ == "__main__":
    main(seed=int(sys.argv[1]) if len(sys.argv) > 1 else 0)
