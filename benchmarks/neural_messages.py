"""`reinforce-supervised` on 2 × 10 meanings: its speed, and how often it learns."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import nn
from torch.distributions import Categorical
from torch.nn.functional import cross_entropy, one_hot

from lewis_env import MessageGame
from lewis_harness import simulate
from timing import Row, at_least, fastest, timed

ATTRIBUTES, VALUES, HIDDEN, EMBEDDING = 2, 10, 64, 16
RUNS, UPDATES = 64, 300


class FeedForwardPair(nn.Module):
    def __init__(self, vocabulary: int, length: int) -> None:
        super().__init__()
        self.vocabulary, sizes = vocabulary, (ATTRIBUTES * VALUES, vocabulary * length)
        self.sender, self.receiver = (
            nn.Sequential(nn.Linear(inputs, HIDDEN), nn.Tanh(), nn.Linear(HIDDEN, outputs))
            for inputs, outputs in (sizes, sizes[::-1])
        )

    def forward(self, meanings: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """Each message's log-probability and entropy, and the receiver's logits."""
        logits = self.sender(meanings).unflatten(1, (-1, self.vocabulary))
        sending = Categorical(logits=logits, validate_args=False)
        messages = sending.sample()
        named = self.receiver(one_hot(messages, self.vocabulary).flatten(1).float())
        return sending.log_prob(messages).sum(1), sending.entropy().sum(1), named


class RecurrentPair(nn.Module):
    def __init__(self, vocabulary: int, length: int) -> None:
        super().__init__()
        self.start, self.length = vocabulary, length
        self.encoder = nn.Linear(ATTRIBUTES * VALUES, HIDDEN)
        self.written = nn.Embedding(vocabulary + 1, EMBEDDING)
        self.writer = nn.GRUCell(EMBEDDING, HIDDEN)
        self.to_symbol = nn.Linear(HIDDEN, vocabulary)
        self.read = nn.Embedding(vocabulary, EMBEDDING)
        self.reader = nn.GRU(EMBEDDING, HIDDEN)
        self.to_meaning = nn.Linear(HIDDEN, ATTRIBUTES * VALUES)

    def forward(self, meanings: torch.Tensor) -> tuple[torch.Tensor, ...]:
        state, symbols = self.encoder(meanings), [torch.full((len(meanings),), self.start)]
        log_chances = entropies = torch.zeros(len(meanings))
        for _ in range(self.length):
            state = self.writer(self.written(symbols[-1]), state)
            sending = Categorical(logits=self.to_symbol(state), validate_args=False)
            symbols.append(sending.sample())
            log_chances = log_chances + sending.log_prob(symbols[-1])
            entropies = entropies + sending.entropy()
        _, heard = self.reader(self.read(torch.stack(symbols[1:])))
        return log_chances, entropies, self.to_meaning(heard[0])


def eager_loop(pair: nn.Module, batch_size: int, updates: int, entropy: float) -> np.ndarray:
    """One run in plain PyTorch, which is never judged. Returns the mean payoff of each batch."""
    optimiser = torch.optim.Adam(pair.parameters(), 0.02)
    earned, baseline = [], None
    for _ in range(updates):
        meanings = torch.randint(VALUES, (batch_size, ATTRIBUTES))
        log_chances, entropies, logits = pair(one_hot(meanings, VALUES).flatten(1).float())
        logits = logits.unflatten(1, (ATTRIBUTES, VALUES))
        named = Categorical(logits=logits.detach(), validate_args=False).sample()
        payoffs = (named == meanings).all(1).float()
        earned.append(payoffs.mean().item())
        baseline = earned[-1] if baseline is None else baseline
        loss = ATTRIBUTES * cross_entropy(logits.flatten(0, 1), meanings.flatten())
        loss = loss - ((payoffs - baseline) * log_chances + entropy * entropies).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        baseline += 0.1 * (earned[-1] - baseline)
    return np.array(earned)


def games_a_second(network: str, vocabulary: int, length: int, batch_size: int) -> list[float]:
    """Of `simulate` and of the loop, each on one core. Every run is played to the end."""
    torch.set_num_threads(1)
    game, games = MessageGame([VALUES] * ATTRIBUTES, vocabulary, length), UPDATES * batch_size
    learner = f"reinforce-supervised:network={network},hidden={HIDDEN},batch_size={batch_size}"
    options = {"max_games": games, "checkpoints": [games], "hold": 0, "seed": 0, "workers": 1}
    pair = RecurrentPair if network == "gru" else FeedForwardPair
    stacked, eager = fastest(
        lambda: timed(lambda: simulate(game, learner, runs=RUNS, **options))[0],
        lambda: timed(lambda: eager_loop(pair(vocabulary, length), batch_size, UPDATES, 0.02))[0],
        repeats=2,
    )
    return [RUNS * games / stacked, games / eager]


def stacked_messages() -> Iterator[Row]:
    for network, vocabulary, length, batch_size, target in [
        ("mlp", 10, 2, 128, 12),
        ("mlp", 20, 3, 128, 12),
        ("gru", 20, 3, 32, 8),
    ]:
        stacked, eager = games_a_second(network, vocabulary, length, batch_size)
        what = f"{network}, {length} of {vocabulary} symbols, batches of {batch_size}"
        detail = f"{stacked:,.0f} and {eager:,.0f} games a second"
        yield at_least(f"messages against eager PyTorch: {what}", stacked / eager, target, detail)


def learned_messages() -> Iterator[Row]:
    """With the default parameters, which were tuned on seeds 0 to 2 and 1000."""
    for vocabulary, length in [(10, 2), (20, 2), (10, 3), (20, 3)]:
        game = MessageGame([VALUES] * ATTRIBUTES, vocabulary, length)
        results = simulate(game, "reinforce-supervised", runs=20, seed=100, hold=0, workers=1)
        reached = int(results.converged.sum())
        what = f"reinforce-supervised passes 99 % with {length} of {vocabulary} symbols"
        measured = f"{reached} of 20 (median {np.median(results.games):,.0f} games)"
        yield what, "≥ 18 of 20", measured, reached >= 18
