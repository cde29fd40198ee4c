"""θ, the success rate above which players have a convention."""

import numpy as np

from lewis_env.checks import Floats, InputError, refusal
from lewis_env.games.script import Script
from lewis_env.measures import exact, long_run
from lewis_env.measures.optimum import success_bound, success_limits

MARGIN = 1e-9  # exact ties are common, and rounding must not decide them


def threshold(script: Script, given: float | None = None, sampled: bool = False) -> float | None:
    """The given θ, or else the paper's, or None where the optimum is not known.

    One that random play passes, or that nobody can, is refused. `sampled` says that it is held
    against games played, in which luck can pass more than any policies do on average.
    """
    if given is not None:
        theta, best = given, success_limits(script)[1] if sampled else success_bound(script)
        if bar(script, theta) >= best:
            limit = "one game can give" if sampled else "any policies can reach"
            raise refusal("threshold", f"below {best:.6g}, the most that {limit}", theta)
    elif script.threshold is not None:
        theta = script.threshold
    elif script.capacity is not None:
        theta = _halfway(script.prior, script.capacity)
    else:
        return None
    by_chance = long_run.random_play(script) if sampled else exact.random_play(script)
    if by_chance > bar(script, theta):
        raise InputError(
            f"random play scores {by_chance:.6g} in this game, above the threshold of "
            f"{theta:.6g}. Give a higher threshold"
        )
    return theta


def bar(script: Script, theta: float) -> float:
    """What a rate must exceed to pass θ: a little more, in proportion to the payoffs."""
    low, high = success_limits(script)
    return theta + MARGIN * min(high - low, max(1, abs(theta)))


def _halfway(prior: Floats, signals: int) -> float:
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
