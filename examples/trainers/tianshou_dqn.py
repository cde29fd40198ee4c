"""Two independent DQN learners in Tianshou, on the turn-based environment."""

import logging
import sys

import numpy as np
import torch
from tianshou.algorithm import DQN, MultiAgentOffPolicyAlgorithm
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv, PettingZooEnv
from tianshou.trainer import OffPolicyTrainerParams
from tianshou.utils.net.common import Net

import lewis_env

COPIES = 16


def make_player(env):
    network = Net(state_shape=env.observation_space.shape, action_shape=env.action_space.n)
    # A player in a multi-agent policy is never told that it trains, so eps_training does nothing.
    policy = DiscreteQLearningPolicy(
        model=network, action_space=env.action_space, eps_inference=0.5
    )
    return DQN(
        policy=policy,
        optim=AdamOptimizerFactory(lr=0.03),
        # With one step, the sender would value the receiver's observation and never be paid.
        n_step_return_horizon=2,
        gamma=1.0,
    )


def main(seed):
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    np.random.seed(seed)
    # It would warn at every batch that two players have two returns.
    logging.getLogger("tianshou.data.stats").setLevel(logging.ERROR)
    game = lewis_env.Game(types=3)

    def make_env():
        return PettingZooEnv(lewis_env.env(game, one_hot=True))

    env, envs = make_env(), DummyVectorEnv([make_env] * COPIES)
    envs.seed(seed * COPIES)
    players = [make_player(env) for _ in env.agents]
    pair = MultiAgentOffPolicyAlgorithm(algorithms=players, env=env)
    # A small buffer, as old games were played with a partner that has since changed.
    collector = Collector(pair, envs, VectorReplayBuffer(1024, COPIES), exploration_noise=True)
    pair.run_training(
        OffPolicyTrainerParams(
            training_collector=collector,
            max_epochs=1,
            epoch_num_steps=12_800,
            collection_step_num_env_steps=4 * COPIES,  # whole games, two steps each
            update_step_num_gradient_steps_per_sample=1 / (4 * COPIES),
            batch_size=256,
            show_progress=False,
            verbose=False,
        )
    )

    symbols = np.eye(4)[:3]  # the fourth means "not your turn"
    best = (player.policy.model(symbols)[0].argmax(dim=1).numpy() for player in players)
    sender, receiver = (np.eye(3)[actions] for actions in best)
    print(f"success rate: {lewis_env.success_rate(game, sender, receiver):.3f}")


if __name__ == "__main__":
    main(seed=int(sys.argv[1]) if len(sys.argv) > 1 else 0)
