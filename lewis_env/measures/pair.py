"""Exact measures of a sender policy `S[type, signal]` and a receiver policy `R[signal, response]`.

Leading axes are batches: stacks of policies give an array of results.
"""

from collections.abc import Sequence
from functools import reduce
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from lewis_env.checks import Floats, InputError, refusal
from lewis_env.games.message import MessageGame
from lewis_env.games.pair import Game
from lewis_env.games.script import Move, Script, Scripted
from lewis_env.games.tabular import as_tables
from lewis_env.measures import exact, long_run, thresholds
from lewis_env.measures.optimum import best_responses, earned_with
from lewis_env.measures.thresholds import MARGIN
from lewis_env.protocol import check_policy

SHORT_ROW = 16  # NumPy reduces such rows many times as slowly as it compares their columns


def success_rate(
    game: Scripted, sender: ArrayLike, receiver: ArrayLike | None = None, errors: bool = False
) -> Floats:
    """The chance that a game succeeds: Σₜ πₜ Σₘ S[t, m] R[m, t].

    With other payoffs than the standard ones it is the mean of the players' expected payoffs.
    Costs are left out. In a feedback loop it is that of the first game; see `long_run_success`.

    Args:
        game: Any game without a graph or two-way agents. A `MessageGame` must fit in tables.
        sender: Its policy `[observation, action]`, in which a row of integers stands by its number.
            Or, as a dialogue, a chain or a team needs, a list with a policy for each move in the
            order of play.
        receiver: Its policy, unless `sender` is such a list.
        errors: Whether the game's errors happen.
    """
    return exact.success_rate(*_checked(game, sender, receiver), errors)


def long_run_success(
    game: Scripted, sender: ArrayLike, receiver: ArrayLike | None = None, errors: bool = False
) -> Floats:
    """The mean success of endless games with these policies, the first type from the prior.

    It is exact for any feedback loop, and without one it is `success_rate`, whose arguments it
    takes. With `errors` they change both what succeeds and which types follow.
    """
    return long_run.success(*_checked(game, sender, receiver), errors)


def expected_payoffs(
    game: Scripted, sender: ArrayLike, receiver: ArrayLike | None = None, errors: bool = True
) -> tuple[Floats, ...]:
    """Each player's expected payoff in one game, after costs, in the order of play.

    The arguments are those of `success_rate`.
    """
    script, policies = _checked(game, sender, receiver)
    moves = range(len(policies))
    return tuple(exact.expected_payoff(script, policies, move, errors) for move in moves)


def mutual_information(game: Scripted, sender: ArrayLike, errors: bool = False) -> Floats:
    """The bits that the signal heard carries about the true type.

    In a game of more than two moves `sender` is a list of all policies, as in `success_rate`.
    """
    if isinstance(game, MessageGame) and game.distractors:  # they would tell of the meaning too
        game = game.replace(distractors=0)
    script = _tables_of(game)
    if len(script.moves) > 2:
        return exact.mutual_information(*_checked(game, sender, None), errors)
    return exact.mutual_information(script, by_move(_policy(script.moves[0], sender)), errors)


def greedy(policy: ArrayLike) -> Floats:
    """The policy that shares each row equally among its likeliest actions."""
    policy = np.asarray(policy)
    if 0 < policy.shape[-1] <= SHORT_ROW:
        highest = reduce(np.maximum, np.moveaxis(policy, -1, 0))
    else:
        highest = policy.max(axis=-1)
    best = (policy >= highest[..., None] * (1 - MARGIN)).astype(np.float64)
    best /= np.einsum("...a->...", best)[..., None]
    return best


def perfect_policies(game: Game) -> tuple[Floats, Floats]:
    """A pure sender, and a receiver with whom it has the highest success rate without errors.

    Where each type has a signal, type t does not get signal t. With other payoffs that depend on
    the signal, or with too few signals, every choice of responses is tried, and a game with too
    many of them is refused. Costs play no part, and nor does what follows in a feedback loop.
    """
    _require_pair(game)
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


def threshold(game: Scripted) -> float:
    """θ: halfway between the optimum and the next lower share of types that can be served."""
    theta = thresholds.threshold(game.script)
    if theta is None:
        cause = "for other payoffs than the standard ones"
        if not isinstance(game, Game):
            cause = "in this game, whose two best success rates are not known"
        elif game.standard_payoffs:
            cause = "where transitions lead to a type of prior 0, which θ would leave out"
        raise InputError(f"threshold has no default {cause}")
    return theta


def by_move(*policies: Floats) -> list[Floats]:
    """As the evaluator takes them: each move has one member."""
    return [policy[..., None, :, :] for policy in policies]


def checked_pair(game: Game, sender: ArrayLike, receiver: ArrayLike) -> tuple[Floats, Floats]:
    _require_pair(game)
    first, second = game.script.moves
    return _policy(first, sender), _policy(second, receiver)


def _require_pair(game: object) -> None:
    if not isinstance(game, Game):
        raise refusal("game", "a two-player Game here", game)


def _tables_of(game: Scripted) -> Script:
    if not isinstance(script := getattr(game, "script", None), Script):
        raise refusal("game", "a game of lewis_env, such as a Game", game)
    if script.members > 1:
        raise InputError(
            "game has an agent at each node, so one policy for each move does not describe it. "
            "Measure two agents in a Game, or by guessing_success in a guessing game"
        )
    return as_tables(script)


def _checked(
    game: Scripted, first: ArrayLike, second: ArrayLike | None
) -> tuple[Script, list[Floats]]:
    script = _tables_of(game)
    given = cast(Sequence[ArrayLike], first if second is None else (first, second))
    if not isinstance(given, list | tuple) or len(given) != len(script.moves):
        raise InputError(
            f"game has {len(script.moves)} moves, so give a list with a policy for each: "
            f"{', '.join(move.name for move in script.moves)}"
        )
    return script, by_move(*map(_policy, script.moves, given))


def _policy(move: Move, policy: ArrayLike) -> Floats:
    owner = f"the {move.role}" if move.name == f"{move.role}_0" else move.name
    return check_policy(policy, (move.observations, move.actions), f"{owner}'s policy", True)
