"""One PPO policy plays both roles of the parallel environment, through SuperSuit."""

import sys

import numpy as np
import supersuit
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.utils import set_random_seed

import lewis_env


def main(seed):
    torch.set_num_threads(1)
    # Type t needs response t + 1, so a policy that repeats what it observes earns nothing.
    game = lewis_env.Game(payoffs=np.roll(np.eye(3), 1, axis=1))
    env = supersuit.agent_indicator_v0(lewis_env.parallel_env(game))
    env = supersuit.pettingzoo_env_to_vec_env_v1(env)
    # Copy before any reset(), or all copies draw the same types.
    envs = supersuit.concat_vec_envs_v1(env, 16, base_class="stable_baselines3")
    # PPO(seed=...) raises on SuperSuit's vector env, so seed the two apart.
    envs.venv.reset(seed=seed)
    set_random_seed(seed)
    model = PPO(
        "MlpPolicy",
        envs,
        gamma=1.0,  # the sender is paid a step after it acts
        n_steps=16,
        batch_size=512,
        n_epochs=4,
        ent_coef=0.1,
        learning_rate=0.05,
        policy_kwargs={"net_arch": []},  # with one-hot observations, a table
        device="cpu",
    )
    model.learn(25_000)

    # The indicator turns an observation into 2 * symbol + role.
    with torch.no_grad():
        sender, receiver = (
            model.policy.get_distribution(2 * torch.arange(3) + role).distribution.probs
            for role in (0, 1)
        )
    print(f"success rate: {lewis_env.success_rate(game, sender, receiver):.3f}")


if __name__ == "__main__":
    main(seed=int(sys.argv[1]) if len(sys.argv) > 1 else 0)
