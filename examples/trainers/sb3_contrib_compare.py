"""An sb3-contrib algorithm plays both roles, in one table with a rule from the paper."""

import sys

from sb3_contrib import TRPO

import lewis_agents
import lewis_env
import lewis_harness


def main(seed):
    game = lewis_env.Game(types=3)
    trpo = lewis_agents.SB3(
        TRPO,
        {
            "n_envs": 128,
            "n_steps": 1,
            "target_kl": 0.02,
            "n_critic_updates": 1,
            "policy_kwargs": {"net_arch": []},  # with one-hot observations, a table
        },
    )
    learners = {"trpo": trpo, "q-learning": "q-learning"}
    study = lewis_harness.compare(
        game, learners, runs=3, max_games=20_000, hold=3000, seed=seed, workers=1
    )
    print(study)
    # The harness takes the exact success rate of each run's last policies.
    print(f"success rate: {study['trpo'].success.mean():.3f}")


if __name__ == "__main__":
    main(seed=int(sys.argv[1]) if len(sys.argv) > 1 else 0)
