"""Two independent PPO learners in RLlib, on the turn-based environment."""

import os
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import torch

import lewis_env

AGENTS = ["sender_0", "receiver_0"]


@contextmanager
def local_ray():
    """Ray on the loopback address, with its results in a temporary home. Once for each process."""
    local = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    with tempfile.TemporaryDirectory() as home, patch.dict(os.environ, local, HOME=home):
        # Without this file Ray asks cloud metadata services where it runs, even with stats off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        import ray  # only now, as it reads the environment on import

        with ray.init(address="local", num_cpus=1, include_dashboard=False):
            yield


@local_ray()
def main(seed):
    from ray.rllib.algorithms.ppo import PPOConfig
    from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig
    from ray.rllib.env.wrappers.pettingzoo_env import PettingZooEnv
    from ray.tune.registry import register_env

    torch.set_num_threads(1)
    game = lewis_env.Game(types=3)
    # RLlib's default networks take no Discrete observations.
    register_env("lewis", lambda _: PettingZooEnv(lewis_env.env(game, one_hot=True)))
    algorithm = (
        PPOConfig()
        .environment("lewis")
        .env_runners(num_env_runners=0)
        .multi_agent(policies=set(AGENTS), policy_mapping_fn=lambda agent, *_, **__: agent)
        .rl_module(model_config=DefaultModelConfig(fcnet_hiddens=[32]))
        .training(
            train_batch_size_per_learner=256,
            minibatch_size=128,
            num_epochs=4,
            lr=0.02,
            entropy_coeff=[[0, 0.3], [10_000, 0.02]],  # explore first, then commit
            use_kl_loss=False,
        )
        .debugging(seed=seed)
        .build_algo()
    )
    for _ in range(30):
        algorithm.train()

    symbols = {"obs": torch.eye(4)[:3]}  # the fourth means "not your turn"
    sender, receiver = (
        algorithm.get_module(agent).forward_inference(symbols)["action_dist_inputs"].softmax(dim=1)
        for agent in AGENTS
    )
    algorithm.stop()
    print(f"success rate: {lewis_env.success_rate(game, sender, receiver):.3f}")


if __name__ == "__main__":
    main(seed=int(sys.argv[1]) if len(sys.argv) > 1 else 0)
