"""A user's batched PyTorch pair in `simulate`, against the same pair in a loop of its own."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from gymnasium import spaces

from lewis_env import BatchedGame, Game
from lewis_harness import simulate
from timing import Row, at_least, fastest, timed

GAME = Game(8)
UPDATES = 300


def reinforce() -> type:
    """PyTorch is imported here, since other benchmarks time what happens without it."""
    import torch
    from torch import nn

    class Reinforce:
        def __init__(self, observation_space, action_space, rng, batch_size):
            self.batch_size, self.inputs = batch_size, torch.eye(observation_space.n)
            self.network = nn.Sequential(
                nn.Linear(observation_space.n, 32), nn.ReLU(), nn.Linear(32, action_space.n)
            )
            self.optimizer = torch.optim.Adam(self.network.parameters(), lr=0.01)

        def act_batch(self, observations):
            logits = self.network(self.inputs[observations])
            self.chosen = torch.distributions.Categorical(logits=logits)
            return self.chosen.sample().numpy()

        def learn_batch(self, observations, actions, rewards):
            """The graph from `act_batch` is used again, as a loop by hand would do."""
            advantages = torch.as_tensor(rewards - rewards.mean(), dtype=torch.float32)
            gain = self.chosen.log_prob(torch.as_tensor(actions)) * advantages
            self.optimizer.zero_grad()
            (-gain - 0.05 * self.chosen.entropy()).mean().backward()
            self.optimizer.step()

        @torch.no_grad()
        def policy(self):
            return self.network(self.inputs).softmax(-1).numpy()

    torch.set_num_threads(1)
    return Reinforce


def by_hand(learner: partial, size: int) -> None:
    """It never reads a policy, and so does not know when there is a convention."""
    space, rng = spaces.Discrete(GAME.types), np.random.default_rng(0)
    sender, receiver = learner(space, space, rng), learner(space, space, rng)
    games = BatchedGame(GAME, size, rng)
    for _ in range(UPDATES):
        types = games.deal()
        signals = sender.act_batch(types)
        heard = games.send(signals)
        responses = receiver.act_batch(heard)
        sender_payoffs, receiver_payoffs = games.respond(responses)
        sender.learn_batch(types, signals, sender_payoffs)
        receiver.learn_batch(heard, responses, receiver_payoffs)


def in_simulate(learner: partial, size: int) -> None:
    games = UPDATES * size
    simulate(GAME, learner, runs=1, max_games=games, checkpoints=[games], hold=0, seed=0, workers=1)


def batches() -> Iterator[Row]:
    for size in (32, 256):
        learner = partial(reinforce(), batch_size=size)
        loops = (partial(loop, learner, size) for loop in (in_simulate, by_hand))
        ours, theirs = fastest(*(lambda loop=loop: timed(loop)[0] for loop in loops), repeats=7)
        games = UPDATES * size
        detail = f"{games / ours:,.0f} against {games / theirs:,.0f} games a second"
        yield at_least(
            f"own PyTorch pair, batches of {size} / its loop", theirs / ours, 0.8, detail
        )
