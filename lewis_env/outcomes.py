"""What a pair of policies amounts to: its kind, and whether it is an equilibrium."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lewis_env.checks import Floats, real_number
from lewis_env.games.pair import Game, by_signal
from lewis_env.games.script import Factor, Script
from lewis_env.measures import exact
from lewis_env.measures import pair as measures
from lewis_env.measures.thresholds import MARGIN

SIGNALING_SYSTEM = "signaling system"
PARTIAL_POOLING = "partial pooling"
TOTAL_POOLING = "total pooling"
WRONG_PATH = "locked into a wrong path"
STILL_MOVING = "still moving"
NO_EQUILIBRIUM = "not an equilibrium"

USED = 0.05  # a signal is used by a type that sends it at least this share of its likeliest
SETTLED = 0.01  # pooling: no player gains more stakes, and late success varies by fewer
FROZEN = 1e-9

Tolerance = float | Floats | None


class Outcome(NamedTuple):
    """`pools` maps each signal that several types send to those types."""

    kind: str
    nash: bool
    success: float
    pools: dict[int, list[int]]
    unused_signals: list[int]
    wrong_paths: list[tuple[int, int, int]]  # type, signal, response

    def __str__(self) -> str:
        parts = [f"{self.kind}, with success {self.success:.4f}"]
        parts += [f"types {types} share signal {signal}" for signal, types in self.pools.items()]
        parts += [f"type {t} → signal {m} → response {r}" for t, m, r in self.wrong_paths]
        if self.unused_signals:
            parts.append(f"signals {self.unused_signals} are unused")
        return "; ".join(parts)


def action_worths(game: Game, sender: Floats, receiver: Floats) -> tuple[Floats, Floats]:
    """What each entry of each policy adds to its player's expected payoff. Takes batches."""
    game.require_independent_types("the worth of an action")
    policies = measures.by_move(sender, receiver)
    return (
        exact.action_worths(game.script, policies, 0),
        exact.action_worths(game.script, policies, 1),
    )


def stakes(game: Game) -> Floats:
    """The sender's and the receiver's unit for tolerances: the median loss from a wrong choice.

    It is 1 for the standard payoffs. Unlike the payoffs' span, one huge penalty leaves it alone.
    """
    return _as_losses(game.script)[1].copy()


def regrets(game: Game, sender: ArrayLike, receiver: ArrayLike) -> tuple[float, float]:
    """What the sender, and what the receiver, would gain by a best response, with the errors."""
    first, second = _gains(game, measures.checked_pair(game, sender, receiver), errors=True)
    return float(first), float(second)


def is_nash(
    game: Game, sender: ArrayLike, receiver: ArrayLike, tolerance: Tolerance = None
) -> bool:
    """Whether neither player can gain more than `tolerance` alone.

    It is a payoff, or one for each player; by default 1e-9 of their `stakes`.
    """
    gains = _gains(game, measures.checked_pair(game, sender, receiver), errors=True)
    return bool((gains <= _tolerances(game, tolerance)).all())


def classify(
    game: Game, sender: ArrayLike, receiver: ArrayLike, tolerance: Tolerance = None
) -> Outcome:
    """Name a pair of policies. The kind is judged without errors, and `nash` with them.

    A signaling system gives every type its best response (or passes θ, with the standard
    payoffs). Any other pair is pooling if it is an equilibrium within `tolerance`, and total
    pooling if, besides, its responses carry under 1 % of the information in the prior.
    """
    sender, receiver = pair = measures.checked_pair(game, sender, receiver)
    occurring = game.prior > 0
    sends = (sender >= USED * sender.max(axis=1, keepdims=True)) & occurring[:, None]
    pools = {m: np.flatnonzero(sends[:, m]).tolist() for m in range(game.signals)}
    payoffs, responds = by_signal(game.receiver_payoffs), sender @ receiver
    best = payoffs == payoffs.max(axis=2, keepdims=True)
    paths = responds[:, None] if best.shape[1] == 1 else sender[:, :, None] * receiver
    served = game.prior @ (paths * best).sum(axis=(1, 2))
    best = np.broadcast_to(best, (game.types, game.signals, game.responses))
    signals, responses = sender.argmax(axis=1), receiver.argmax(axis=1)
    wrong_paths = [
        (t, m, r)
        for t, (m, r) in enumerate(zip(signals.tolist(), responses[signals].tolist(), strict=True))
        if occurring[t] and sender[t, m] * receiver[m, r] > 0.99 and not best[t, m, r]
    ]
    tolerances = _tolerances(game, tolerance)
    nash = nash_without_errors = bool((_gains(game, pair, errors=True) <= tolerances).all())
    if game.has_errors:
        nash_without_errors = bool((_gains(game, pair, errors=False) <= tolerances).all())
    if served > 1 - game.prior[occurring].min() / 2 + MARGIN:
        kind = SIGNALING_SYSTEM
        # What is left of other signals is noise, and no pooling.
        pools = {
            m: [t for t in types if signals[t] == m] or types[:1] for m, types in pools.items()
        }
    elif not nash_without_errors:
        kind = NO_EQUILIBRIUM
    else:
        entropy = -game.prior[occurring] @ np.log2(game.prior[occurring])
        informative = exact.bits(game.prior[:, None] * responds) > 0.01 * entropy
        kind = PARTIAL_POOLING if informative else TOTAL_POOLING
    return Outcome(
        kind,
        nash,
        float(exact.success_rate(game.script, measures.by_move(*pair))),
        {signal: types for signal, types in pools.items() if len(types) > 1},
        [signal for signal, types in pools.items() if not types],
        wrong_paths if kind == NO_EQUILIBRIUM else [],
    )


def classify_run(game: Game, senders: Floats, receivers: Floats, converged: bool) -> Outcome:
    """How a run ended, from its policies `[frame, observation, action]` in its second half."""
    found = classify(game, senders[-1], receivers[-1], SETTLED * stakes(game))
    if found.kind == SIGNALING_SYSTEM:
        return found
    if all(np.ptp(policies, axis=0).max() < FROZEN for policies in (senders, receivers)):
        # What is left of chance is exploration, so the greedy pair is judged exactly.
        pair = measures.greedy(senders[-1]), measures.greedy(receivers[-1])
        rested = classify(game, *pair)._replace(success=found.success)
        if rested.kind != NO_EQUILIBRIUM:
            return rested
        # A player who still tries a better action beside worse ones is waiting for it to pay.
        gains = _gains(game, pair, errors=False, only_tried=True)
        waiting = (gains > _tolerances(game, None)).any() and not rested.wrong_paths
        return rested._replace(kind=STILL_MOVING if waiting else WRONG_PATH)
    drift = np.ptp(measures.success_rate(game, senders, receivers))
    if found.kind == NO_EQUILIBRIUM or (drift > SETTLED * stakes(game).mean() and not converged):
        return found._replace(kind=STILL_MOVING)
    return found


def _tolerances(game: Game, tolerance: Tolerance) -> Floats:
    if tolerance is None:
        return MARGIN * stakes(game)
    each = tolerance if np.shape(tolerance) == (2,) else [tolerance] * 2
    return np.array([real_number("tolerance", value, 0) for value in np.array(each, object)])


def _gains(
    game: Game, pair: tuple[Floats, Floats], errors: bool, only_tried: bool = False
) -> Floats:
    """What each player gains by its best actions, or by the best of those that it plays."""
    game.require_independent_types("a best response or an equilibrium")
    script, gains = _as_losses(game.script)[0], []
    for move, policy in enumerate(pair):
        worths = exact.action_worths(script, measures.by_move(*pair), move, errors)
        open_to_it = np.where(policy > 0, worths, -np.inf) if only_tried else worths
        gains.append((policy * (open_to_it.max(axis=1, keepdims=True) - worths)).sum())
    return np.array(gains)


@exact.once_per_script
def _as_losses(script: Script) -> tuple[Script, Floats]:
    """The same game with each type's best payoff at 0, and the players' stakes.

    No choice is better or worse for that, and a distant origin cannot round a gain away.
    """
    steps, units = list(script.steps), []
    for move in script.moves:
        factors = [_from_best(script.prior, factor) for (factor,) in move.payoff]
        steps[move.variable] = move._replace(payoff=tuple((factor,) for factor in factors))
        units.append(max(map(_median_loss, factors)))
    return replace(script, steps=tuple(steps)), np.array(units)


def _from_best(prior: Floats, factor: Factor) -> Factor:
    if factor.table is None:
        return factor
    rows = factor.table.reshape(len(prior), -1)  # a pair's tables all begin with the type
    losses = np.where(prior[:, None] > 0, rows - rows.max(axis=1, keepdims=True), 0)
    return factor._replace(table=losses.reshape(factor.table.shape))


def _median_loss(factor: Factor) -> float:
    if factor.table is None:
        return 1.0
    losses = -factor.table[factor.table < 0]
    return float(np.quantile(losses, 0.5, method="lower")) if len(losses) else 0.0
