"""What a pair of policies amounts to: its kind, and whether it is an equilibrium."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lewis_env.checks import Floats
from lewis_env.games.pair import Game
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
SETTLED = 0.01  # pooling: no player gains more, and late success varies less, than this
FROZEN = 1e-9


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
    policies = measures.by_move(sender, receiver)
    return (
        exact.action_worths(game.script, policies, 0),
        exact.action_worths(game.script, policies, 1),
    )


def regrets(game: Game, sender: ArrayLike, receiver: ArrayLike) -> tuple[float, float]:
    """What the sender, and what the receiver, would gain by a best response, with the errors."""
    sender, receiver = measures.checked_pair(game, sender, receiver)
    signal_worth, response_worth = action_worths(game, sender, receiver)
    return _regret(sender, signal_worth), _regret(receiver, response_worth)


def is_nash(game: Game, sender: ArrayLike, receiver: ArrayLike, tolerance: float = 1e-9) -> bool:
    """Whether neither player can gain more than `tolerance` alone."""
    return max(regrets(game, sender, receiver)) <= tolerance


def classify(
    game: Game, sender: ArrayLike, receiver: ArrayLike, tolerance: float = 1e-9
) -> Outcome:
    """Name a pair of policies. The kind is judged without errors, and `nash` with them.

    A signaling system gives every type its best response (or passes θ, with the standard
    payoffs). Any other pair is pooling if it is an equilibrium within `tolerance`, and total
    pooling if, besides, its responses carry under 1 % of the information in the prior.
    """
    sender, receiver = measures.checked_pair(game, sender, receiver)
    occurring = game.prior > 0
    sends = (sender >= USED * sender.max(axis=1, keepdims=True)) & occurring[:, None]
    pools = {m: np.flatnonzero(sends[:, m]).tolist() for m in range(game.signals)}
    best = game.receiver_payoffs == game.receiver_payoffs.max(axis=1, keepdims=True)
    served = game.prior @ (sender @ receiver * best).sum(axis=1)
    signals, responses = sender.argmax(axis=1), receiver.argmax(axis=1)
    wrong_paths = [
        (t, m, r)
        for t, (m, r) in enumerate(zip(signals.tolist(), responses[signals].tolist(), strict=True))
        if occurring[t] and sender[t, m] * receiver[m, r] > 0.99 and not best[t, r]
    ]
    error_free = game
    if game.has_errors:
        error_free = Game(**{k: v for k, v in game.keywords().items() if "error" not in k})
    entropy = exact.bits(np.diag(game.prior)[..., None])
    if served > 1 - game.prior[occurring].min() / 2 + MARGIN:
        kind = SIGNALING_SYSTEM
        # What is left of other signals is noise, and no pooling.
        pools = {
            m: [t for t in types if signals[t] == m] or types[:1] for m, types in pools.items()
        }
    elif not is_nash(error_free, sender, receiver, tolerance):
        kind = NO_EQUILIBRIUM
    else:
        informative = (
            exact.bits((game.prior[:, None] * sender @ receiver)[..., None]) > 0.01 * entropy
        )
        kind = PARTIAL_POOLING if informative else TOTAL_POOLING
    return Outcome(
        kind,
        is_nash(game, sender, receiver, tolerance),
        float(measures.success_rate(game, sender, receiver)),
        {signal: types for signal, types in pools.items() if len(types) > 1},
        [signal for signal, types in pools.items() if not types],
        wrong_paths if kind == NO_EQUILIBRIUM else [],
    )


def classify_run(game: Game, senders: Floats, receivers: Floats, converged: bool) -> Outcome:
    """How a run ended, from its policies `[frame, observation, action]` in its second half."""
    frozen = all(np.ptp(policies, axis=0).max() < FROZEN for policies in (senders, receivers))
    found = classify(game, senders[-1], receivers[-1], SETTLED)
    if found.kind == SIGNALING_SYSTEM:
        return found
    if frozen:  # what is left of chance is exploration, so the greedy pair is judged exactly
        pure = classify(game, measures.greedy(senders[-1]), measures.greedy(receivers[-1]))
        kind = WRONG_PATH if pure.kind == NO_EQUILIBRIUM else pure.kind
        return pure._replace(kind=kind, success=found.success)
    drifting = np.ptp(measures.success_rate(game, senders, receivers)) > SETTLED and not converged
    if drifting or found.kind == NO_EQUILIBRIUM:
        return found._replace(kind=STILL_MOVING)
    return found


def _regret(policy: Floats, worth: Floats) -> float:
    return float((worth.max(axis=1) - (policy * worth).sum(axis=1)).sum())
