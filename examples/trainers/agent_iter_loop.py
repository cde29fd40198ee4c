"""Two Q-learners in PettingZoo's plain `agent_iter` loop."""

import sys

import numpy as np

import lewis_env


def main(seed):
    game = lewis_env.Game(types=4)
    env = lewis_env.env(game)
    rng = np.random.default_rng(seed)
    # Optimistic values make greedy players explore.
    values = {
        "sender_0": np.ones((game.types, game.signals)),
        "receiver_0": np.ones((game.signals, game.responses)),
    }
    moves = {}

    env.reset(seed=seed)
    for _ in range(2000):
        for agent in env.agent_iter():
            observation, reward, terminated, truncated, _ = env.last()
            table = values[agent]
            if terminated or truncated:  # a second turn, on which the payoff arrives
                table[moves[agent]] += 0.1 * (reward - table[moves[agent]])
                action = None
            else:
                row = table[observation]
                action = rng.choice(np.flatnonzero(row == row.max()))
                moves[agent] = observation, action
            env.step(action)
        env.reset()

    sender, receiver = map(lewis_env.greedy, values.values())
    print(f"success rate: {lewis_env.success_rate(game, sender, receiver):.3f}")


if __name__ == "__main__":
    main(seed=int(sys.argv[1]) if len(sys.argv) > 1 else 0)
