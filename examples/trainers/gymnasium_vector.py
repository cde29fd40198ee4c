"""Learn a fixed sender's code from random play on Gymnasium's vector API."""

import sys

import gymnasium
import numpy as np

import lewis_env


def main(seed):
    game = lewis_env.Game(types=8)
    # By default every second step would only reset, as an episode is one game.
    envs = gymnasium.make_vec("lewis/Receiver-v0", 256, game=game, autoreset_mode="SameStep")
    envs.action_space.seed(seed + 1)  # the env's seed would repeat the env's draws
    wins = np.zeros((game.signals, game.responses))

    signals, _ = envs.reset(seed=seed)
    for _ in range(10):
        responses = envs.action_space.sample()
        next_signals, rewards, *_ = envs.step(responses)
        np.add.at(wins, (signals, responses), rewards)
        signals = next_signals

    rate = lewis_env.success_rate(game, envs.unwrapped.partner_policy(), lewis_env.greedy(wins))
    print(f"success rate: {rate:.3f}")


if __name__ == "__main__":
    main(seed=int(sys.argv[1]) if len(sys.argv) > 1 else 0)
