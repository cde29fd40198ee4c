"""Exact measures of a sender policy `S[type, signal]` and a receiver policy `R[signal, response]`.

Leading axes are batches: stacks of policies give an array of results.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lewis_env.checks import Floats, InputError
from lewis_env.games.pair import Game
from lewis_env.protocol import check_policy

MARGIN = 1e-9  # exact ties are common, and rounding must not decide them


def success_rate(game: Game, sender: ArrayLike, receiver: ArrayLike, errors: bool = False) -> Any:
    """The chance that a game succeeds: Σₜ πₜ Σₘ S[t, m] R[m, t].

    With other payoffs than the standard ones it is the mean of the players' expected payoffs.
    """
    return expected_value(game, *checked_pair(game, sender, receiver), game.common_payoffs, errors)


def expected_payoffs(
    game: Game, sender: ArrayLike, receiver: ArrayLike, errors: bool = True
) -> tuple[Any, Any]:
    """The sender's and the receiver's expected payoff in one game."""
    policies = checked_pair(game, sender, receiver)
    return (
        expected_value(game, *policies, game.sender_payoffs, errors),
        expected_value(game, *policies, game.receiver_payoffs, errors),
    )


def mutual_information(game: Game, sender: ArrayLike, errors: bool = False) -> Any:
    """The bits that the signal heard carries about the true type."""
    policy = check_policy(sender, (game.types, game.signals), "the sender's policy", stacked=True)
    return information(game.prior, as_heard(game, policy) if errors else policy)


def greedy(policy: ArrayLike) -> Floats:
    """The policy that shares each row equally among its likeliest actions."""
    policy = np.asarray(policy)
    best = policy >= policy.max(axis=-1, keepdims=True) * (1 - MARGIN)
    return best / best.sum(axis=-1, keepdims=True)


def perfect_policies(game: Game) -> tuple[Floats, Floats]:
    """A pair that gives the likeliest types a signal each. Type t does not get signal t."""
    likeliest = np.argsort(-game.prior, kind="stable")
    served = np.sort(likeliest[: game.signals])
    code = np.zeros(game.types, dtype=np.int64)
    code[served] = (np.arange(len(served)) + 1) % game.signals
    code[likeliest[game.signals :]] = code[likeliest[0]]
    sender = np.eye(game.signals)[code]
    receiver = np.full((game.signals, game.responses), 1 / game.responses)
    receiver[code[served]] = np.eye(game.responses)[game.common_payoffs[served].argmax(axis=1)]
    return sender, receiver


def threshold(game: Game) -> float:
    """θ: halfway between the optimum and the next lower share of types that can be served."""
    if not game.standard_payoffs:
        raise InputError("threshold has no default for other payoffs than the standard ones")
    theta = halfway(game.prior, game.signals)
    refuse_if_passed(theta, 1 / game.responses)
    return theta


def halfway(prior: Floats, signals: int) -> float:
    ranked = np.sort(prior[prior > 0])[::-1]
    served, others = ranked[:signals], np.append(ranked[signals:], 0)
    # The next lower total drops one served type, or swaps it for a rarer one.
    steps = np.append(served - others[0], served[-1] - others)
    step = steps[steps > 1e-12 * served[-1]].min()
    if step <= 4 * MARGIN:
        raise InputError(
            f"threshold has no default for this prior: the optimum is only {step:.3g} above the "
            "next best, too close to tell apart. Give a threshold"
        )
    return float((1.0 if len(ranked) <= signals else served.sum()) - step / 2)


def refuse_if_passed(theta: float, random_play: float) -> None:
    if random_play > theta + MARGIN:
        raise InputError(
            f"random play scores {random_play:.6g} in this game, above the threshold of "
            f"{theta:.6g}. Give a higher threshold"
        )


def through_errors(table: Floats, rate: float, axis: int) -> Floats:
    """Mix each entry along `axis` with the others, as an error on that symbol does."""
    if not rate:
        return table
    each = rate / (table.shape[axis] - 1)
    totals = sum(np.moveaxis(table, axis, 0))  # over a short axis, far faster than np.sum
    return (1 - rate - each) * table + each * np.expand_dims(totals, axis)


def expected_value(
    game: Game, sender: Floats, receiver: Floats, payoffs: Floats, errors: bool
) -> Any:
    """The expectation of `payoffs[true type, true response]`, for policies known to be valid."""
    if errors:
        sender = as_heard(game, sender)
        receiver = through_errors(receiver, game.response_error, -1)
    worth = receiver if game.standard_payoffs else receiver @ payoffs.T
    terms = np.multiply(sender, worth.swapaxes(-1, -2), order="C")
    return _weighted_total(terms, game.prior)


def information(prior: Floats, messages: Floats) -> Any:
    """I(type; message) in bits, from `messages[..., type, message]`."""
    joint = np.multiply(prior[:, None], messages, order="C")
    marginal = joint.sum(axis=-2, keepdims=True)
    ratio = np.divide(messages, marginal, out=np.ones_like(joint), where=joint > 1e-300)
    return np.maximum(_weighted_total(messages * np.log2(ratio), prior), 0)


def _weighted_total(terms: Floats, prior: Floats) -> Any:
    """Σ prior[t]·terms[..., t, m]. Unlike einsum, it rounds alike in a batch of any size."""
    flat = terms.reshape(*terms.shape[:-2], math.prod(terms.shape[-2:]))
    return np.multiply(flat, prior.repeat(terms.shape[-1]), order="C").sum(axis=-1)


def as_heard(game: Game, sender: Floats) -> Floats:
    return through_errors(through_errors(sender, game.type_error, -2), game.signal_error, -1)


def checked_pair(game: Game, sender: ArrayLike, receiver: ArrayLike) -> tuple[Floats, Floats]:
    return (
        check_policy(sender, (game.types, game.signals), "the sender's policy", True),
        check_policy(receiver, (game.signals, game.responses), "the receiver's policy", True),
    )
