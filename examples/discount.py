"""In a feedback loop the discount matters: PPO harvests too early unless it looks ahead.

A scout signals whether a crop is green or ripe. Harvesting pays 1 if it is green and 5 if it is
ripe, and leaves a green one. Waiting pays nothing, and ripens it. To wait for a green crop is best
exactly when the discount is above 1/4.
"""

import sys

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

import lewis_env

TO_GREEN, TO_RIPE = [1, 0], [0, 1]
GAME = lewis_env.Game(payoffs=[[1, 0], [5, 0]], transitions=[[TO_GREEN, TO_RIPE]] * 2)
HONEST = np.eye(2)


def responses(discount, seed):
    """What PPO learns to do with a green crop and with a ripe one."""
    keywords = {"game": GAME, "partner": HONEST, "rounds": 10, "render_mode": None}
    envs = make_vec_env("lewis/Receiver-v0", n_envs=16, env_kwargs=keywords)
    small = {"n_steps": 16, "batch_size": 256, "learning_rate": 0.003, "device": "cpu"}
    model = PPO("MlpPolicy", envs, gamma=discount, seed=seed, **small).learn(2048)
    actions, _ = model.predict(np.arange(2), deterministic=True)
    return [("harvest", "wait")[action] for action in actions]


if __name__ == "__main__":
    torch.set_num_threads(1)
    for discount in (0, 0.9):
        green, ripe = responses(discount, seed=int(sys.argv[1]) if len(sys.argv) > 1 else 0)
        print(f"discount {discount}: {green} if green, {ripe} if ripe")
