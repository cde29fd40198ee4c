"""Each claim of the paper, and a verdict computed from the runs."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from lewis_env import outcomes, theory
from lewis_env.games.pair import Game
from lewis_env.specs import make_learner
from lewis_harness.paper.design import RAMP
from lewis_harness.paper.evidence import (
    Evidence,
    Measured,
    against_theory,
    failures,
    mean_games,
    ratio,
    regression,
)
from lewis_harness.paper.plots import POOLING
from lewis_harness.reports.formats import Table
from lewis_harness.results import intervals
from lewis_harness.results.intervals import Interval
from lewis_harness.results.runs import Results

HOLDS, UNDECIDED, FAILS = "holds", "undecided", "does not hold"
EQUAL, WELL = 1.15, 2.0
REPLAYS = 20
METHOD = (
    "A claim holds if the 95 % interval of its measure lies inside the range that the claim "
    "allows, does not hold if it lies outside, and is undecided otherwise. Games are means in "
    f"which a failure counts as the cap. The paper's words are read so: equally well is within a "
    f"factor of {EQUAL}; well, or almost as well, is within a factor of {WELL:g} of "
    "win-stay/lose-inaction's exact mean (theory); best is at most equal to every other value "
    "played; always and never allow no exception among the runs. Where the worst of several values "
    "is reported, their intervals are simultaneous. Settings in brackets are ones that the paper "
    "leaves open."
)


class Claim(NamedTuple):
    place: str
    says: str
    measured: str
    verdict: str


Finding = tuple[str, str]  # what was measured, and the verdict


def claims(evidence: dict[str, Evidence]) -> list[Claim]:
    return [
        claim
        for name in evidence
        if name in _BY_FIGURE
        for claim in _BY_FIGURE[name](evidence[name])
    ]


def claims_table(found: Sequence[Claim]) -> Table:
    header = ["place", "the paper says", "measured", "verdict"]
    return Table(header, [list(claim) for claim in found], notes=[METHOD], names=4)


def verdict(interval: Any, low: float = -math.inf, high: float = math.inf) -> str:
    if low <= interval.low and interval.high <= high:
        return HOLDS
    return FAILS if interval.high < low or interval.low > high else UNDECIDED


def _figure_2(_: Evidence) -> Iterator[Claim]:
    found = outcomes.classify(Game(3), *POOLING)
    fits = (
        found.nash and found.kind == outcomes.PARTIAL_POOLING and math.isclose(found.success, 2 / 3)
    )
    measured = (
        f"{found.kind}, {'an' if found.nash else 'no'} equilibrium, success {found.success:.4f}"
    )
    says = "Pair (b) is a partial pooling equilibrium with success 2/3."
    yield Claim("Fig. 2", says, f"{measured} (exact)", HOLDS if fits else FAILS)


def _figure_3(found: Evidence) -> Iterator[Claim]:
    a, b, e, f, best = (found[key] for key in [*"abef", "best"])
    small = min(a.series.values[1:4], key=lambda value: a.at(value).games.mean())
    yield Claim("Fig. 3a", "Roth-Erev is best with a small positive λ.", *_best(a, small))
    says = "With λ = 0 (win-stay/lose-randomize) no run reaches a convention."
    yield Claim("Fig. 3a", says, *_never(a.at(0)))
    yield Claim("Fig. 3b", "Roth-Erev is best with q(0) = 0.", *_best(b, 0))
    yield from _q_learning(found, initial=0)
    yield Claim("Fig. 3e", "Learning Automata are best with α = 1.", *_best(e, 1))
    yield Claim("Fig. 3f", "Learning Automata are best with β = 0.", *_best(f, 0))
    says = "At their best, all three need slightly more than 2,000 games, as theory gives."
    means = ", ".join(_show(mean_games(each), ",.0f") for each in best.results)
    agreement = _all(verdict(against_theory([each]), 1 / EQUAL, EQUAL) for each in best.results)
    yield Claim("§4.1", says, f"{means}; theory {theory.expected_games(RAMP):,.1f}", agreement)
    yield Claim(
        "§4.1", "At their best, all three always reach a convention.", *_always(best.results)
    )
    bounds, mean = theory.bounds(RAMP), mean_games(best.results[2])
    says = "The mean lies between the two bounds, here {:,.0f} and {:,.0f}.".format(*bounds)
    yield Claim("§4.3", says, _show(mean, ",.0f"), verdict(mean, *bounds))


def _q_learning(found: Evidence, initial: int) -> Iterator[Claim]:
    says = f"Q-learning does well at any rate 0 < α < 1 (played from q(0) = {initial})."
    yield Claim("Fig. 3c", says, *_well(found["c"], found["c"].where(high=0.99)))
    says = f"Q-learning is best when greedy (played from q(0) = {initial})."
    yield Claim("Fig. 3d", says, *_best(found["d"], 0))


def _figure_6(found: Evidence) -> Iterator[Claim]:
    measured = found["automata"]
    yield Claim(
        "Fig. 6",
        "Eq. 8 matches the simulations.",
        *_near_theory(measured.results, 1 / EQUAL, EQUAL),
    )
    factor, exponent = regression(measured)
    agreement = _all([verdict(factor, 1.24 / EQUAL, 1.24 * EQUAL), verdict(exponent, 3.04, 3.14)])
    text = f"factor {_show(factor)}, exponent {_show(exponent, '.3f')}"
    yield Claim("Fig. 6", "Regression gives 1.24 N^3.09 (taken as ± 0.05).", text, agreement)


def _figure_8(found: Evidence) -> Iterator[Claim]:
    for name, measured in found.items():
        says = f"With 1 % errors, almost as good as theory without errors: {name}."
        text, result = _near_theory(measured.results, 0, WELL)
        if name.startswith("Roth-Erev"):
            text += f". One lucky success binds it for {_failures_to_forget(measured):,} failures"
        yield Claim("Fig. 8", says, text, result)


def _figure_9(found: Evidence) -> Iterator[Claim]:
    for name, measured in found.items():
        if name != "Q-learning":
            says = f"Without errors, as good as theory: {name}."
            yield Claim("Fig. 9", says, *_near_theory(measured.results, 1 / EQUAL, EQUAL))
    q = found["Q-learning"]
    says = "Q-learning is slightly worse than theory for N ≤ 10."
    yield Claim("Fig. 9", says, *_near_theory(q.where(high=10), 1, WELL))
    says = "Q-learning is at least as good as theory for larger N."
    yield Claim("Fig. 9", says, *_near_theory(q.where(low=11), 0, EQUAL))


def _softmax(found: Evidence) -> Iterator[Claim]:
    measured = found["temperature"]
    says = "Softmax Q-learning does well at low temperatures (taken as τ ≤ 0.01)."
    yield Claim("§4.1", says, *_well(measured, measured.where(high=0.01)))


def _decay(found: Evidence) -> Iterator[Claim]:
    for measured in found.values():
        name, fast, slow = measured.series.name, measured.at("fast"), measured.at("slow")
        says = f"Decreasing exploration does well ({name})."
        yield Claim("§4.1", says, *_well(measured, [slow, fast]))
        gap = intervals.difference(fast.games_sample, slow.games_sample)
        says = f"A fast decrease is better than a slow one ({name})."
        yield Claim("§4.1", says, f"fast − slow: {_show(gap, '+,.0f')} games", verdict(gap, high=0))


def _others(found: Evidence) -> Iterator[Claim]:
    greedy, ucb, *rest = found["others"].results
    yield Claim("§4.1", "UCB1 always reaches a convention.", *_always([ucb]))
    slower = ratio(ucb, greedy)
    says = "UCB1 is slower than greedy Q-learning by a factor."
    yield Claim("§4.1", says, f"{_show(slower)} times", verdict(slower, EQUAL))
    for results in rest:
        failed, runs = failures([results])
        says = f"{results.learner} sometimes, or always, fails."
        yield Claim("§4.1", says, _share(failed, runs, "fail"), HOLDS if failed else UNDECIDED)


def _best(measured: Measured, value: float) -> Finding:
    chosen, name = measured.at(value), measured.series.parameter
    rivals = [other for other in measured.series.values if other != value]
    tail = intervals.TAIL / len(rivals)  # the closest is picked after looking
    others = {other: ratio(chosen, measured.at(other), tail) for other in rivals}
    rival = max(others, key=lambda other: others[other].value or 0)
    text = (
        f"{name} {value:g}: {_show(mean_games(chosen), ',.0f')} games, "
        f"{_show(others[rival])} times the best other value, {rival:g}"
    )
    return text, _all(verdict(each, high=EQUAL) for each in others.values())


def _well(measured: Measured, results: Sequence[Results]) -> Finding:
    ratios = [against_theory([each], intervals.TAIL / len(results)) for each in results]
    worst = int(np.argmax([each.value or 0 for each in ratios]))
    value = measured.series.values[measured.results.index(results[worst])]
    text = f"at worst ({measured.series.parameter} {value}) {_show(ratios[worst])} times theory"
    reached = np.concatenate([each.games[each.converged] for each in results])
    if failures(results)[0] and len(reached):
        text += f"; converged runs take {reached.mean():,.0f} games"
    return f"{text}; {_failing(results)}", _all(verdict(each, high=WELL) for each in ratios)


def _near_theory(results: Sequence[Results], low: float, high: float) -> Finding:
    found = against_theory(results)
    text = f"{_show(found)} times theory (geometric mean over N); {_failing(results)}"
    return text, verdict(found, low, high)


def _always(results: Sequence[Results]) -> Finding:
    return _failing(results), FAILS if failures(results)[0] else HOLDS


def _failing(results: Sequence[Results]) -> str:
    """How many runs fail, and how the first of them end when they are replayed."""
    failed, runs = failures(results)
    # Several settings share their random numbers, so their pooled share has no simple interval.
    text = (
        _share(failed, runs, "fail") if len(results) == 1 else f"{failed:,} of {runs:,} runs fail"
    )
    lost = ((each, run) for each in results for run in np.flatnonzero(~each.converged).tolist())
    kinds = Counter(each.replay(run, frames=2).outcome.kind for each, run in islice(lost, REPLAYS))
    ends = ", ".join(f"{count} {kind}" for kind, count in kinds.most_common())
    return f"{text}; the first ones, replayed: {ends}" if ends else text


def _never(results: Results) -> Finding:
    reached = int(results.converged.sum())
    text = _share(reached, len(results), "reach one")
    return text, FAILS if reached else HOLDS


def _failures_to_forget(measured: Measured) -> int:
    """How long an agent goes on with an action that paid once and then always fails."""
    learner = make_learner(measured.series.points[0][0])
    agent = learner(spaces.Discrete(8), spaces.Discrete(8), np.random.default_rng(0))
    agent.learn(0, 0, 1.0)
    count = 0
    while agent.policy()[0, 0] > 0.5:
        agent.learn(0, 0, 0.0)
        count += 1
    return count


def _all(verdicts: Iterable[str]) -> str:
    return max(verdicts, key=[HOLDS, UNDECIDED, FAILS].index)


def _share(count: int, total: int, verb: str) -> str:
    _, low, high = intervals.share(count, total)
    return f"{count:,} of {total:,} runs {verb} ({low:.1%} to {high:.1%})"


def _show(interval: Interval, form: str = ".2f") -> str:
    return f"{interval.value:{form}} ({interval.low:{form}} to {interval.high:{form}})"


_BY_FIGURE: dict[str, Callable[[Evidence], Iterator[Claim]]] = {
    **{"2": _figure_2, "3": _figure_3, "6": _figure_6, "8": _figure_8, "9": _figure_9},
    **{"softmax": _softmax, "decay": _decay, "others": _others},
    "optimism": partial(_q_learning, initial=1),
}
