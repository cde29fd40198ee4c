"""Stacked runs of `reinforce` against the loop that a researcher would write for the same model."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import nn
from torch.distributions import Categorical
from torch.nn.functional import one_hot

from lewis_agents import Reinforce
from lewis_env import Game
from lewis_harness import simulate
from timing import Row, at_least, fastest, timed

RUNS = 64


def eager_loop(types: int, learner: Reinforce, updates: int, seed: int) -> np.ndarray:
    """One run in plain PyTorch. Returns the mean payoff of each batch."""
    torch.manual_seed(seed)
    sender, receiver = (mlp(types, types, learner.hidden) for _ in range(2))
    optimiser = torch.optim.Adam([*sender.parameters(), *receiver.parameters()], learner.rate)
    earned, baseline, entropy = [], None, learner.entropy_with(types)
    for _ in range(updates):
        true_types = torch.randint(types, (learner.batch_size,))
        sending = Categorical(logits=sender(one_hot(true_types, types).float()))
        signals = sending.sample()
        responding = Categorical(logits=receiver(one_hot(signals, types).float()))
        responses = responding.sample()
        payoffs = (responses == true_types).float()
        earned.append(payoffs.mean().item())
        baseline = earned[-1] if baseline is None else baseline
        log_chances = sending.log_prob(signals) + responding.log_prob(responses)
        entropies = sending.entropy() + responding.entropy()
        loss = -((payoffs - baseline) * log_chances + entropy * entropies).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        baseline += 0.1 * (earned[-1] - baseline)
    return np.array(earned)


def mlp(inputs: int, outputs: int, hidden: int = 32) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.Tanh(), nn.Linear(hidden, outputs))


def games_a_second(
    types: int, learner: Reinforce, runs: int, updates: int, engine: str = "auto"
) -> tuple[float, float]:
    """Of `simulate` and of the loop, each on one core. Every run is played to the end."""
    torch.set_num_threads(1)
    games = updates * learner.batch_size
    options = {"max_games": games, "checkpoints": [games], "hold": 0, "seed": 0, "workers": 1}
    options["engine"] = engine
    stacked, eager = fastest(
        lambda: timed(lambda: simulate(Game(types), learner, runs=runs, **options))[0],
        lambda: timed(lambda: eager_loop(types, learner, updates, 0))[0],
        repeats=3,
    )
    return runs * games / stacked, games / eager


def stacked_runs() -> Iterator[Row]:
    own = Reinforce(network=lambda observations, actions: mlp(observations.n, actions.n))
    wide = Reinforce(hidden=64, batch_size=128)
    for what, target, *job in [
        ("8 types, batches of 32", 40, 8, Reinforce(), RUNS, 512),
        ("the same, one run", 1, 8, Reinforce(), 1, 512),
        ('the same, one run with engine="env"', 2, 8, Reinforce(), 1, 512, "env"),
        ("the same, a module of one's own", 10, 8, own, RUNS, 256),
        ("20 types, batches of 128", 10, 20, Reinforce(batch_size=128), RUNS, 128),
        ("100 types, batches of 128", 2, 100, wide, 16, 128),
    ]:
        stacked, eager = games_a_second(*job)
        detail = f"{stacked:,.0f} and {eager:,.0f} games a second"
        yield at_least(f"reinforce against eager PyTorch: {what}", stacked / eager, target, detail)
