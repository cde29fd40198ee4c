"""Stable-Baselines3 learns to understand a fixed sender. The id alone makes the environment."""

import sys

import torch
from stable_baselines3 import PPO

import lewis_env


def main(seed):
    torch.set_num_threads(1)
    model = PPO(
        "MlpPolicy",
        "lewis_env:lewis/Receiver-v0",
        n_steps=128,  # the default plays 2,048 games before its first update
        learning_rate=0.001,
        seed=seed,
        device="cpu",
    )
    model.learn(2048)

    env = model.get_env().envs[0].unwrapped
    with torch.no_grad():
        receiver = model.policy.get_distribution(torch.arange(env.game.signals)).distribution.probs
    print(f"success rate: {lewis_env.success_rate(env.game, env.partner_policy(), receiver):.3f}")


if __name__ == "__main__":
    main(seed=int(sys.argv[1]) if len(sys.argv) > 1 else 0)
