"""Stable-Baselines3 and a Q-learning sender invent a code together, on several copies of a game."""

import sys

import numpy as np
import torch
from gymnasium.spaces import Discrete
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

import lewis_agents
import lewis_env


def main(seed):
    torch.set_num_threads(1)
    game = lewis_env.Game(types=3)
    # One agent for all copies. Given partner="q-learning", each copy would grow its own code.
    learner = lewis_agents.QLearning()
    sender = learner(Discrete(game.types), Discrete(game.signals), np.random.default_rng(seed))
    envs = make_vec_env(
        "lewis_env:lewis/Receiver-v0", n_envs=8, env_kwargs={"game": game, "partner": sender}
    )
    model = PPO("MlpPolicy", envs, n_steps=16, learning_rate=0.003, seed=seed, device="cpu")
    model.learn(4096)

    with torch.no_grad():
        receiver = model.policy.get_distribution(torch.arange(game.signals)).distribution.probs
    print(f"success rate: {lewis_env.success_rate(game, sender.policy(), receiver):.3f}")


if __name__ == "__main__":
    main(seed=int(sys.argv[1]) if len(sys.argv) > 1 else 0)
