"""How long win-stay/lose-inaction takes to reach a convention, without errors.

Each function takes a prior (weights), or a `Game` with the standard payoffs, no costs, no errors,
no feedback and at least as many signals as types.

One view gives the exact results. Let type t be learned at an exponential time of rate πₜ, all
independently. With K types left, M signals free and N responses, a game learns a path with
chance (the share of those types)·M / (signals·N), so the games tick at signals·N / M per unit
of that time.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lewis_env.checks import Floats, InputError, real_number, refusal, whole_number
from lewis_env.games.pair import MAX_SYMBOLS, Game

Prior = ArrayLike | Game
MAX_SUBSET_TYPES = 20
MAX_CHAIN_STATES = 1 << 20  # for the exact standard deviation
MAX_MATRIX_STATES = 1025  # for exact quantiles
SAMPLES = 100_000


class Estimate(NamedTuple):
    """`error` is 0 for an exact value, and else the standard error of a sampled one."""

    value: float
    error: float = 0.0

    @property
    def exact(self) -> bool:
        return self.error == 0

    def __float__(self) -> float:
        return self.value


class _Process(NamedTuple):
    shares: Floats  # of the types that occur
    spare: int  # the signals left over when every type has one
    pairs: int  # signals × responses


def path_probability(types: int, learned: int) -> float:
    """Eq. 7: the chance that a game adds a path, (N − l)² / N³, for equally likely types."""
    types = whole_number("types", types, 2, MAX_SYMBOLS)
    return (types - whole_number("learned", learned, 0, types)) ** 2 / types**3


def expected_games_uniform(types: int) -> float:
    """Eq. 8: N³ Σ 1/i²."""
    types = whole_number("types", types, 2, MAX_SYMBOLS)
    return math.fsum(1 / path_probability(types, learned) for learned in range(types))


def bounds(prior: Prior) -> tuple[float, float]:
    """The paper's lower and upper bound on the expected games."""
    shares, spare, _ = _process(prior)
    if spare:
        raise InputError("the paper's bounds need as many signals as types, and no weight of 0")
    lower = expected_games_uniform(len(shares))
    return lower, float(lower / (len(shares) * shares.min()))


def expected_games(prior: Prior) -> float:
    """The exact mean for any prior, in O(N²): signals·N ∫ E[1 / M(s); K(s) > 0] ds."""
    shares, spare, pairs = _process(prior)
    # The trapezoid rule converges exponentially in x, where s = exp(x − exp(−x)).
    step = 0.4 / (1 + math.log(len(shares) + 1))
    x = np.arange(-3.8, math.log(50 / shares.min()) + 0.1, step)
    times = np.exp(x - np.exp(-x))
    ticks = np.append(0, pairs / (np.arange(1, len(shares) + 1) + spare))
    blocks = np.array_split(times, 1 + len(times) * len(shares) // 40_000)
    rates = np.concatenate([ticks @ _types_left(shares, block) for block in blocks])
    return float(step * (rates * times * (1 + np.exp(-x))).sum())


def expected_games_by_chain(prior: Prior) -> float:
    """The mean from the paper's Markov chain over subsets of types, for at most 20 types."""
    process = _process(prior)
    if len(process.shares) > MAX_SUBSET_TYPES:
        raise refusal("prior", f"of at most {MAX_SUBSET_TYPES} types here", len(process.shares))
    return _Chain(process, lump=False).moments()[0]


def sd_games(prior: Prior, seed: int = 0) -> Estimate:
    """The standard deviation: exact where the chain is small enough, and else sampled."""
    process = _process(prior)
    if _Chain.size(process) <= MAX_CHAIN_STATES:
        return Estimate(math.sqrt(_Chain(process).moments()[1]))
    games = sample_games(prior, SAMPLES, seed)
    squares = (games - games.mean()) ** 2
    sd = math.sqrt(squares.mean())
    return Estimate(sd, float(squares.std() / math.sqrt(SAMPLES) / (2 * sd)))


def quantiles(prior: Prior, chances: Sequence[float], seed: int = 0) -> list[Estimate]:
    """For each chance, the fewest games that give a convention with at least that chance."""
    for chance in chances:
        if not 0 < real_number("chance", chance, 0, 1) < 1:
            raise refusal("chance", "above 0 and below 1", chance)
    process = _process(prior)
    if _Chain.size(process) <= MAX_MATRIX_STATES:
        return [Estimate(games) for games in _Chain(process).quantiles(chances)]
    if any(min(chance, 1 - chance) * SAMPLES < 9.9 for chance in chances):
        raise refusal("chance", "from 0.0001 to 0.9999 for a prior that must be sampled", chances)
    games, found = sample_games(prior, SAMPLES, seed), []
    for chance in chances:
        spread = math.sqrt(chance * (1 - chance) / SAMPLES)
        levels = [chance - spread, chance, chance + spread]
        low, middle, high = np.quantile(games, levels, method="inverted_cdf").tolist()
        found.append(Estimate(middle, max((high - low) / 2, 0.5)))
    return found


def games_for(prior: Prior, chance: float = 0.99, seed: int = 0) -> Estimate:
    """How many games give a convention with this chance."""
    return quantiles(prior, [chance], seed)[0]


def sample_games(prior: Prior, runs: int, seed: int | None = None) -> Floats:
    """Draw whole runs' lengths without playing them, each in O(N log N)."""
    shares, spare, pairs = _process(prior)
    runs = whole_number("runs", runs, 1, 100_000_000)
    rng, found = np.random.default_rng(seed), []
    free = np.arange(1, len(shares) + 1) + spare
    step = max(1, 1_000_000 // len(shares))
    for start in range(0, runs, step):
        shape = min(step, runs - start), len(shares)
        last_first = np.argsort(-rng.standard_exponential(shape) / shares, axis=1)
        chances = shares[last_first].cumsum(axis=1) * free / pairs
        waits = np.floor(rng.standard_exponential(shape) / -np.log1p(-chances)) + 1
        found.append(waits.sum(axis=1))
    return np.concatenate(found)


def _process(prior: Prior) -> _Process:
    game = prior if isinstance(prior, Game) else Game(prior=prior)
    game.require_independent_types("the theory")
    costly = game.costs is not None and game.costs.any()
    if game.has_errors or costly or not game.standard_payoffs or game.signals < game.types:
        raise InputError(
            "the theory holds for the standard payoffs, no costs, no errors, and a signal for "
            "each type"
        )
    shares = game.prior[game.prior > 0]
    if shares.min() < 1e-100:
        raise refusal("prior", "free of shares between 0 and 1e-100", shares.min())
    return _Process(shares, game.signals - len(shares), game.signals * game.responses)


def _types_left(shares: Floats, times: Floats) -> Floats:
    """`[K, time]`: the chance that K types are still unlearned. No term is negative."""
    chances = np.zeros((len(shares) + 1, len(times)))
    chances[0] = 1
    for count, share in enumerate(shares, start=1):
        one_more = chances[:count] * np.exp(-share * times)
        chances[:count] *= -np.expm1(-share * times)
        chances[1 : count + 1] += one_more
    return chances


class _Chain:
    """A state counts the unlearned types in each group; `lump` groups types of equal share."""

    def __init__(self, process: _Process, lump: bool = True) -> None:
        self.process = process
        self.shares, counts = process.shares, np.ones(len(process.shares), np.int64)
        if lump:
            self.shares, counts = np.unique(process.shares, return_counts=True)
        self.bases = counts + 1
        self.strides = np.cumprod([1, *self.bases[:-1]])
        self.states = np.arange(self.bases.prod())

    @staticmethod
    def size(process: _Process) -> int:
        return math.prod((np.unique(process.shares, return_counts=True)[1] + 1).tolist())

    def steps(self, states: np.ndarray) -> tuple[Floats, np.ndarray]:
        """`[state, group]`: the chance that a game learns a type of the group, and where to."""
        left = states[:, None] // self.strides % self.bases
        free = left.sum(axis=1, keepdims=True) + self.process.spare
        targets = states[:, None] - self.strides * (left > 0)
        return left * self.shares * free / self.process.pairs, targets

    def moments(self) -> tuple[float, float]:
        """The mean and the variance of the games from the first state."""
        levels = sum(self.states // s % b for s, b in zip(self.strides, self.bases, strict=True))
        means, variances = np.zeros((2, len(self.states)))
        for level in range(1, len(self.process.shares) + 1):
            states = np.flatnonzero(levels == level)
            chances, targets = self.steps(states)
            leave = chances.sum(axis=1)
            weights = chances / leave[:, None]
            onward = (weights * means[targets]).sum(axis=1)
            scatter = variances[targets] + (means[targets] - onward[:, None]) ** 2
            means[states] = 1 / leave + onward
            variances[states] = (1 - leave) / leave**2 + (weights * scatter).sum(axis=1)
        return float(means[-1]), float(variances[-1])

    def quantiles(self, chances: Sequence[float]) -> list[float]:
        """By squaring P − I, the form that keeps tiny chances of moving exact."""
        steps, targets = self.steps(self.states)
        change = np.diag(-steps.sum(axis=1))
        np.add.at(change, (self.states[:, None], targets), steps)
        powers = [change]
        while powers[-1][-1, 0] < max(chances, default=0) and len(powers) < 400:
            squared = 2 * powers[-1] + powers[-1] @ powers[-1]
            powers.append(np.where(np.abs(squared) < 1e-150, 0, squared))  # subnormals are slow
        found = []
        for chance in chances:
            games, where = 0, (self.states == self.states[-1]).astype(np.float64)
            for exponent, power in reversed(list(enumerate(powers))):
                later = where + where @ power
                if later[0] < chance:
                    games, where = games + 2**exponent, later
            found.append(float(games + 1))
        return found
