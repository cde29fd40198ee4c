"""The most that players can reach without errors."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from lewis_env.checks import Floats, InputError, Ints
from lewis_env.games.script import TYPE, Derive, Draw, Script, Variable
from lewis_env.games.transitions import reachable
from lewis_env.measures.exact import causes, once_per_script

MAX_WORK = 10**9  # candidates × signals × types, which takes some seconds
QUICK_WORK = 10**8  # for a check before a job


def best_responses(prior: Floats, payoffs: Floats, signals: int, limit: int = MAX_WORK) -> Ints:
    """A response for each signal that is needed, such that types who choose among them earn most.

    This is the p-median problem, which is NP-hard, so every candidate is tried. With payoffs
    `[type, signal, response]` the responses are in the signals' order.
    """
    occurring, responses = prior > 0, payoffs.shape[-1]
    payoffs = payoffs[occurring]
    candidates: Iterator[tuple[int, ...]]
    if payoffs.ndim == 3:
        count = responses**signals
        candidates = itertools.product(
            *np.arange(signals * responses).reshape(signals, -1).tolist()
        )
        payoffs = payoffs.reshape(len(payoffs), -1)
    elif len(wanted := np.unique(payoffs.argmax(axis=1))) <= signals:
        return wanted
    else:
        count = math.comb(responses, signals)
        candidates = itertools.combinations(range(responses), signals)
    if count * signals * len(payoffs) > limit:
        raise InputError(
            f"game is too large to find a best pair: its {signals:,} signals can get their "
            f"responses in about 10^{math.log10(count):.0f} ways, and the limit for "
            f"{len(payoffs):,} types is {limit // (signals * len(payoffs)):,}"
        )
    # Without each type's origin, which could round the differences away.
    gains = ((payoffs - payoffs.min(axis=1, keepdims=True)).T * prior[occurring]).copy()
    best, most, step = (
        np.zeros(signals, np.int64),
        -math.inf,
        1 + (1 << 18) // (signals * len(payoffs)),
    )
    for _ in range(0, count, step):
        chunk = np.fromiter(itertools.islice(candidates, step), (np.int64, (signals,)))
        earned = gains[chunk.T].max(axis=0).sum(axis=1)
        if earned.max() > most:
            best, most = chunk[earned.argmax()], earned.max()
    return best % responses


def earned_with(payoffs: Floats, responses: Ints) -> Floats:
    """`[type, signal]`, when the signals get these responses."""
    if payoffs.ndim == 3:
        return payoffs[:, np.arange(len(responses)), responses]
    return payoffs[:, responses]


def success_bound(script: Script) -> float:
    """No policies have a higher success rate.

    Some have this one in a game with a capacity, and in a pair or a chain of moderate size.
    """
    if script.best is not None:
        return script.best
    if script.structured:
        return success_limits(script)[1]
    prior, (first, *others) = script.prior, script.success
    if script.capacity is not None:
        return _largest(prior, script.capacity)
    if first.table is not None and first.variables[0] == TYPE and not others:
        flat = first.table.reshape(len(prior), -1)
        try:
            signals = _width(script, first.variables[1:])
            payoffs = first.table if first.variables == script.revealed else flat
            flat = earned_with(payoffs, best_responses(prior, payoffs, signals, QUICK_WORK))
        except InputError:
            pass  # the bound is then that of a signal for each type
        return float(prior @ flat.max(axis=1))
    features = {TYPE: np.arange(len(prior))} | {
        step.variable: step.values
        for step in script.steps
        if isinstance(step, Derive) and step.sources == (TYPE,)
    }
    if any(table is not None or named[0] not in features for named, table in script.success):
        return success_limits(script)[1]

    def served(matches: list[tuple[Variable, ...]]) -> float:
        """One set of responses is right for one class of types."""
        named, responses = zip(*matches, strict=True)
        classes = np.unique([features[v] for v in named], axis=1, return_inverse=True)[1]
        return _largest(np.bincount(classes.ravel(), prior), _width(script, responses))

    matches = [factor.variables for factor in script.success]
    return min(served(matches), *(served([match]) for match in matches))


@once_per_script
def success_limits(script: Script) -> tuple[float, float]:
    """No single game counts for less, or for more."""
    low = high = 1.0
    for variables, table in script.success:
        if table is not None and TYPE in variables:
            table = table.compress(_occurring(script), axis=variables.index(TYPE))
        ends = (0, 1) if table is None else (table.min(), table.max())
        products = np.outer((low, high), ends)
        low, high = float(products.min()), float(products.max())
    return low, high


def _occurring(script: Script) -> np.ndarray:
    """Which types can occur. In a feedback loop that may be more than the prior has."""
    if script.next_type is None:
        return script.prior > 0
    step = script.steps[script.next_type]
    if isinstance(step, Draw) and step.given[:1] == (TYPE,):
        return reachable(script.prior, step.chances)
    return np.ones(len(script.prior), bool)


def _largest(shares: ArrayLike, count: int) -> float:
    return math.fsum(np.sort(shares)[::-1][:count])


def _width(script: Script, variables: tuple[Variable, ...]) -> int:
    """At most how many values pure policies give these variables: the narrowest cut before them."""
    cut = set(variables)
    width = math.prod(script.sizes[v] for v in cut)
    for step in reversed(script.steps):
        if step.variable in cut and not isinstance(step, Draw):
            cut = cut - {step.variable} | set(causes(step))
            width = min(width, math.prod(script.sizes[v] for v in cut))
    return width
