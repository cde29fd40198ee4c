"""Exact measures of a sender policy `S[type, signal]` and a receiver policy `R[signal, response]`.

Leading axes are batches: stacks of policies give an array of results.
"""

import numpy as np
from numpy.typing import ArrayLike

from lewis_env.checks import Floats, InputError
from lewis_env.games.pair import Game
from lewis_env.measures import exact, long_run, thresholds
from lewis_env.measures.optimum import best_responses, earned_with
from lewis_env.measures.thresholds import MARGIN
from lewis_env.protocol import check_policy


def success_rate(
    game: Game, sender: ArrayLike, receiver: ArrayLike, errors: bool = False
) -> Floats:
    """The chance that a game succeeds: Σₜ πₜ Σₘ S[t, m] R[m, t].

    With other payoffs than the standard ones it is the mean of the players' expected payoffs.
    Costs are left out. In a feedback loop it is that of the first game; see `long_run_success`.
    """
    return exact.success_rate(game.script, by_move(*checked_pair(game, sender, receiver)), errors)


def long_run_success(
    game: Game, sender: ArrayLike, receiver: ArrayLike, errors: bool = False
) -> Floats:
    """The mean success of endless games with these policies, the first type from the prior.

    It is exact for any feedback loop, and without one it is `success_rate`. With `errors` they
    change both what succeeds and which types follow.
    """
    return long_run.success(game.script, by_move(*checked_pair(game, sender, receiver)), errors)


def expected_payoffs(
    game: Game, sender: ArrayLike, receiver: ArrayLike, errors: bool = True
) -> tuple[Floats, Floats]:
    """The sender's and the receiver's expected payoff in one game, after costs."""
    policies = by_move(*checked_pair(game, sender, receiver))
    return (
        exact.expected_payoff(game.script, policies, 0, errors),
        exact.expected_payoff(game.script, policies, 1, errors),
    )


def mutual_information(game: Game, sender: ArrayLike, errors: bool = False) -> Floats:
    """The bits that the signal heard carries about the true type."""
    policy = check_policy(sender, (game.types, game.signals), "the sender's policy", stacked=True)
    return exact.mutual_information(game.script, by_move(policy), errors)


def greedy(policy: ArrayLike) -> Floats:
    """The policy that shares each row equally among its likeliest actions."""
    policy = np.asarray(policy)
    best = policy >= policy.max(axis=-1, keepdims=True) * (1 - MARGIN)
    return best / best.sum(axis=-1, keepdims=True)


def perfect_policies(game: Game) -> tuple[Floats, Floats]:
    """A pure sender, and a receiver with whom it has the highest success rate without errors.

    Where each type has a signal, type t does not get signal t. With other payoffs that depend on
    the signal, or with too few signals, every choice of responses is tried, and a game with too
    many of them is refused. Costs play no part.
    """
    payoffs = game.common_payoffs
    if game.standard_payoffs or (game.signals >= game.types and payoffs.ndim == 2):
        likeliest = np.argsort(-game.prior, kind="stable")
        served = np.sort(likeliest[: game.signals])
        responses = payoffs[served].argmax(axis=1)
        choices = np.full(game.types, np.searchsorted(served, likeliest[0]))
        choices[served] = np.arange(len(served))
    else:
        responses = best_responses(game.prior, payoffs, game.signals)
        choices = earned_with(payoffs, responses).argmax(axis=1)
    signals = np.arange(len(responses))
    if payoffs.ndim == 2:  # any labels will do
        signals = (signals + 1) % game.signals
    receiver = np.full((game.signals, game.responses), 1 / game.responses)
    receiver[signals] = np.eye(game.responses)[responses]
    return np.eye(game.signals)[signals[choices]], receiver


def threshold(game: Game) -> float:
    """θ: halfway between the optimum and the next lower share of types that can be served."""
    theta = thresholds.threshold(game.script)
    if theta is None:
        cause = "for other payoffs than the standard ones"
        if game.standard_payoffs:
            cause = "where transitions lead to a type of prior 0, which θ would leave out"
        raise InputError(f"threshold has no default {cause}")
    return theta


def by_move(*policies: Floats) -> list[Floats]:
    """As the evaluator takes them: each move has one member."""
    return [policy[..., None, :, :] for policy in policies]


def checked_pair(game: Game, sender: ArrayLike, receiver: ArrayLike) -> tuple[Floats, Floats]:
    return (
        check_policy(sender, (game.types, game.signals), "the sender's policy", True),
        check_policy(receiver, (game.signals, game.responses), "the receiver's policy", True),
    )
