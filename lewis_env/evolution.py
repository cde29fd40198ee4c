"""Two-population replicator and replicator-mutator dynamics over pure strategies."""

import itertools
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lewis_env import outcomes
from lewis_env.checks import Floats, InputError, Ints, flag, real_number, refusal, whole_number
from lewis_env.games.pair import Game, by_signal
from lewis_env.measures import pair as measures
from lewis_env.protocol import check_policy

MAX_STRATEGIES = 50_000  # in one population; N = 6 has 46,656
TOLERANCE = 1e-3  # of the players' stakes
MAX_SHARES = 50_000_000  # starts × strategies
BLOCK = 1 << 15  # shares that are stepped together, so that they stay in the processor's cache


class Replicator:
    """The dynamics of one game. Shares are arrays `[start, strategy]`.

    `sender_strategies[k, type]` is a signal and `receiver_strategies[k, signal]` a response.
    Fitness is the expected payoff, with the game's errors. A share `mutation` of each
    population's offspring takes a strategy drawn uniformly.
    """

    def __init__(self, game: Game, mutation: float = 0.0) -> None:
        if not isinstance(game, Game):
            raise refusal("game", "a two-player Game for evolution", game)
        game.require_independent_types("evolution")
        self.game, self.mutation = game, real_number("mutation", mutation, 0, 1)
        self.sender_strategies = _strategies("sender", game.types, game.signals)
        self.receiver_strategies = _strategies("receiver", game.signals, game.responses)
        self._sends = _one_hot(self.sender_strategies, game.signals)
        self._responds = _one_hot(self.receiver_strategies, game.responses)

    def policies(self, senders: Floats, receivers: Floats) -> tuple[Floats, Floats]:
        """How each population behaves on average."""
        game = self.game
        return (
            (senders @ self._sends).reshape(-1, game.types, game.signals),
            (receivers @ self._responds).reshape(-1, game.signals, game.responses),
        )

    def fitness(self, senders: Floats, receivers: Floats) -> tuple[Floats, Floats]:
        signals, responses = outcomes.action_worths(self.game, *self.policies(senders, receivers))
        return (
            signals.reshape(len(senders), -1) @ self._sends.T,
            responses.reshape(len(senders), -1) @ self._responds.T,
        )

    def velocity(self, senders: Floats, receivers: Floats) -> tuple[Floats, Floats]:
        """dx/dt: each strategy's offspring, less its share of all offspring."""
        born = self._offspring(senders, receivers)
        first, second = (
            each - shares * each.sum(axis=1, keepdims=True)
            for each, shares in zip(born, (senders, receivers), strict=True)
        )
        return first, second

    def generation(self, senders: Floats, receivers: Floats) -> tuple[Floats, Floats]:
        """The discrete map. A population that earns nothing stays as it is."""
        born = self._offspring(senders, receivers)
        for each, shares in zip(born, (senders, receivers), strict=True):
            total = each.sum(axis=1)
            each[total == 0], total[total == 0] = shares[total == 0], 1
            each /= total[:, None]
            each *= each > 1e-290  # subnormal arithmetic is slow
        return born

    def _offspring(self, senders: Floats, receivers: Floats) -> tuple[Floats, Floats]:
        born = self.fitness(senders, receivers)
        for each, shares in zip(born, (senders, receivers), strict=True):
            each *= shares
            if self.mutation:
                each += self.mutation * (each.mean(axis=1, keepdims=True) - each)
        return born


class Evolved:
    """Where each start ended: the shares, their mean policies, and the kind of outcome.

    `dynamics` is that of the game with its payoffs scaled to run from 0 to 1.
    """

    def __init__(
        self,
        game: Game,
        dynamics: Replicator,
        shares: Sequence[Floats],
        present: Sequence[NDArray[np.bool_]],
        tolerances: Floats,
    ) -> None:
        self.game, self.dynamics, (self.senders, self.receivers) = game, dynamics, shares
        self.policies = dynamics.policies(*shares)
        self.success = measures.success_rate(game, *self.policies)
        self._present, self._tolerances = present, tolerances

    @cached_property
    def kinds(self) -> list[str]:
        kinds = []
        for start, at_rest in enumerate(self._at_rest()):
            sender, receiver = (policies[start] for policies in self.policies)
            kind = outcomes.classify(self.dynamics.game, sender, receiver, self._tolerances).kind
            if kind == outcomes.NO_EQUILIBRIUM:
                kind = outcomes.WRONG_PATH if at_rest else outcomes.STILL_MOVING
            kinds.append(kind)
        return kinds

    def _at_rest(self) -> NDArray[np.bool_]:
        """Whether only strategies that can never arise would gain."""
        shares, resting = (self.senders, self.receivers), np.ones(len(self.senders), bool)
        for role, fitness in enumerate(self.dynamics.fitness(*shares)):
            mean = (shares[role] * fitness).sum(axis=1)
            mutants = self.dynamics.mutation * mean[:, None] > 0
            best = fitness.max(axis=1, where=self._present[role] | mutants, initial=0)
            resting &= best - mean <= self._tolerances[role]
        return resting

    def basins(self) -> dict[str, float]:
        """The share of starts that ended in each kind, largest first."""
        return {kind: n / len(self.kinds) for kind, n in Counter(self.kinds).most_common()}


def evolve(
    game: Game,
    starts: int | tuple[ArrayLike, ArrayLike] = 1000,
    *,
    generations: int = 2000,
    continuous: bool = False,
    mutation: float = 0.0,
    tolerance: float | None = None,
    seed: int | None = None,
) -> Evolved:
    """Follow many starts at once.

    Fitness counts from each player's lowest payoff, in units of the wider of their two spans, so
    the payoffs' unit and origin change nothing. `Replicator` takes them as they are.

    Args:
        starts: How many to draw uniformly from the two simplexes, or the senders' and the
            receivers' shares `[start, strategy]`.
        generations: The steps of the discrete map, or the length of continuous time.
        tolerance: An end counts as an equilibrium if no strategy gains more than this payoff
            (by default 0.001 of `outcomes.stakes`), plus twice `mutation` times the span of the
            payoffs, which mutants alone can cost.
    """
    dynamics, continuous = Replicator(game, mutation), flag("continuous", continuous)
    scaled, span = _scaled(game)
    if scaled is not game:
        dynamics = Replicator(scaled, mutation)
    generations = whole_number("generations", generations, 0, 10**8)
    tolerances = TOLERANCE * outcomes.stakes(game) / span
    if tolerance is not None:
        tolerances[:] = real_number("tolerance", tolerance, 0) / span
    tolerances += (
        2 * mutation * np.array([scaled.sender_payoffs.max(), scaled.receiver_payoffs.max()])
    )
    senders, receivers = _starting_shares(dynamics, starts, seed)
    present = senders > 0, receivers > 0
    step = max(1, BLOCK // (senders.shape[1] + receivers.shape[1]))
    for block in (slice(first, first + step) for first in range(0, len(senders), step)):
        shares = senders[block], receivers[block]
        if continuous:
            shares = _integrate(dynamics, *shares, generations)
        else:
            for _ in range(generations):
                shares = dynamics.generation(*shares)
        senders[block], receivers[block] = shares
    return Evolved(game, dynamics, (senders, receivers), present, tolerances)


def phase_field(game: Game, points: int = 41) -> tuple[Floats, Floats, Floats, Floats]:
    """For N = 2, on the face where everyone separates: x, y and their velocities, on a grid.

    x is the share of senders, and y of receivers, who cross the labels (0 → 1 and 1 → 0).
    """
    dynamics = Replicator(game)
    if (game.types, game.signals, game.responses) != (2, 2, 2):
        raise InputError("a phase portrait needs two types, two signals and two responses")
    x, y = np.meshgrid(*[np.linspace(0, 1, points)] * 2)
    straight, crossed = np.eye(4)[1:3]
    shares = (np.outer(1 - each, straight) + np.outer(each, crossed) for each in (x, y))
    dx, dy = ((each @ crossed).reshape(x.shape) for each in dynamics.velocity(*shares))
    return x, y, dx, dy


def _scaled(game: Game) -> tuple[Game, float]:
    """The game with payoffs after costs from 0 to 1, and what 1 stands for."""
    if game.standard_payoffs and game.costs is None:
        return game, 1.0
    tables = [game.sender_payoffs.copy(), game.receiver_payoffs.copy()]
    if game.costs is not None:
        tables[0] = by_signal(tables[0]) - game.costs[:, :, None]
    for table in tables:
        table -= table[game.prior > 0].min()
        table[game.prior == 0] = 0
    span = float(max(table.max() for table in tables)) or 1.0
    sender, receiver = (table / span for table in tables)
    keywords: dict[str, Any] = game.keywords() | {"payoffs": None, "costs": None}
    keywords.update(sender_payoffs=sender, receiver_payoffs=receiver)
    return Game(**keywords), span


def _strategies(role: str, observations: int, actions: int) -> Ints:
    if observations * np.log(actions) > np.log(MAX_STRATEGIES):
        raise InputError(
            f"game is too large for evolution: the {role} has {actions}^{observations} pure "
            f"strategies, and the limit is {MAX_STRATEGIES:,}"
        )
    return np.array(list(itertools.product(range(actions), repeat=observations)))


def _one_hot(strategies: Ints, actions: int) -> Floats:
    return np.eye(actions)[strategies].reshape(len(strategies), -1)


def _starting_shares(dynamics: Replicator, starts: Any, seed: int | None) -> list[Floats]:
    sizes = len(dynamics.sender_strategies), len(dynamics.receiver_strategies)
    if isinstance(starts, tuple | list):
        if len(starts) != 2:
            raise refusal("starts", "a number, or the senders' and the receivers' shares", starts)
        given = [np.atleast_2d(each) for each in starts]
        return [
            check_policy(shares, (len(given[0]), size), "starts")
            for shares, size in zip(given, sizes, strict=True)
        ]
    count = whole_number("starts", starts, 1, MAX_SHARES // sum(sizes))
    seed = None if seed is None else whole_number("seed", seed, 0, 2**63 - 1)
    streams = np.random.default_rng(seed).spawn(2)
    return [rng.dirichlet(np.ones(size), count) for rng, size in zip(streams, sizes, strict=True)]


def _integrate(
    dynamics: Replicator, senders: Floats, receivers: Floats, duration: float
) -> tuple[Floats, Floats]:
    from scipy.integrate import DOP853

    def shares(flat: Floats) -> tuple[Floats, Floats]:
        # Rounding must not carry a point off the simplex, where the flow is unstable.
        parts = np.split(np.maximum(flat, 0).reshape(len(senders), -1), [senders.shape[1]], axis=1)
        first, second = (part / part.sum(axis=1, keepdims=True) for part in parts)
        return first, second

    def velocity(time: float, flat: Floats) -> Floats:
        return np.hstack(dynamics.velocity(*shares(flat))).ravel()

    start = np.hstack([senders, receivers]).ravel()
    solver = DOP853(velocity, 0, start, duration, rtol=1e-9, atol=1e-14)
    while solver.status == "running":
        if message := solver.step():
            raise InputError(f"the dynamics cannot be integrated for these payoffs: {message}")
    return shares(solver.y)
