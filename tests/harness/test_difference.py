"""`Study.difference`: its numbers, its error rate and its power."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from lewis_env import Game, InputError
from lewis_harness import compare, simulate, sweep
from lewis_harness.results import intervals
from lewis_harness.results.intervals import Sample, of_games
from support import SIGMAS

CAP = 100_000
LEARNERS = {"fast": "q-learning", "slow": "roth-erev", "blind": "q-learning:rate=0"}
JOB = {"max_games": 400, "seed": 0, "workers": 1}


@pytest.fixture(scope="module")
def study():
    return compare(Game(3), LEARNERS, runs=60, checkpoints=[10, 50, 400], **JOB)


def assert_rejects_at_most(p_values, level):
    rejected = np.mean(np.array(p_values) < level)
    assert rejected <= level + SIGMAS * np.sqrt(level * (1 - level) / len(p_values))


def test_the_estimates_are_differences_of_means(study):
    fast, slow = (study[name] for name in ("fast", "slow"))
    curve = fast.columns["curve_success"] - slow.columns["curve_success"]
    for keywords, gaps in [
        ({}, fast.games - slow.games),
        ({"measure": "failure_rate"}, 1.0 * slow.converged - fast.converged),
        ({"measure": "success"}, fast.success - slow.success),
        ({"measure": "success", "at": 50}, curve[:, 1]),
        ({"measure": "area"}, integrate.trapezoid(curve, [10, 50, 400]) / 390),
        ({"measure": "area", "at": 50}, curve[:, :2]),
    ]:
        found = study.difference("fast", "slow", **keywords)
        mirrored = study.difference("slow", "fast", **keywords)
        assert found.low < found.estimate == pytest.approx(gaps.mean())
        assert mirrored.interval == pytest.approx((-found.high, -found.low))
        assert mirrored.p_value == pytest.approx(found.p_value)
    assert study.difference("fast", "slow").p_value < 0.001


@given(st.integers(0, 10**6), st.integers(1, 80), st.integers(0, 1), st.integers(1, 20))
def test_the_interval_at_the_level_of_the_p_value_ends_at_zero(seed, runs, more, comparisons):
    rng = np.random.default_rng(seed)
    first, second = (Sample(rng.beta(a, 2, n), 0, 1) for a, n in [(5, runs), (2, runs + more)])
    p = intervals.p_value(first, second, comparisons)
    _, low, high = intervals.difference(first, second, intervals.TAIL / comparisons)
    assert (p < 0.05) == (low > 0 or high < 0)
    if intervals.SMALLEST_P < p < 1:
        bounds = intervals.difference(first, second, p / 2 / comparisons)[1:]
        assert min(map(abs, bounds)) < 1e-9


def test_where_one_learner_always_wins_it_is_the_sign_test():
    wins, losses = Sample(np.ones(8), 0, 1), Sample(np.zeros(8), 0, 1)
    assert intervals.p_value(wins, losses) == pytest.approx(stats.binomtest(8, 8).pvalue)


@pytest.mark.parametrize(("runs", "others"), [(10, 10), (100, 100), (100, 300)])
def test_equal_means_are_seldom_told_apart_though_one_has_a_heavy_tail(runs, others):
    pool = simulate(Game(2), "roth-erev", runs=5000, seed=0, workers=1).games
    rng = np.random.default_rng(0)
    heavy, steady = rng.choice(pool, (400, runs)), rng.poisson(pool.mean(), (400, others))
    ours = [
        intervals.p_value(of_games(a, CAP), of_games(b, CAP))
        for a, b in zip(heavy, steady, strict=True)
    ]
    assert_rejects_at_most(ours, 0.05)
    assert np.mean(stats.ttest_ind(heavy, steady, axis=1, equal_var=False).pvalue < 0.05) > 0.2


def test_the_level_holds_where_it_is_tight_and_the_power_is_near_students():
    rng = np.random.default_rng(0)

    def p_values(shift, trials):
        draws = rng.random((trials, 2, 400)) < np.array([[0.5 + shift], [0.5]])
        ours = [intervals.p_value(Sample(a, 0, 1), Sample(b, 0, 1)) for a, b in draws]
        return np.array(ours), stats.ttest_rel(*(1.0 * draws).swapaxes(0, 1), axis=1).pvalue

    null, _ = p_values(0, 2000)
    for level in (0.05, 0.01):
        assert_rejects_at_most(null, level)
    ours, students = p_values(0.1, 300)
    assert np.mean(ours < 0.05) > np.mean(students < 0.05) - 0.07 > 0.6


def test_many_pairs_measures_and_games_are_corrected_for_their_number():
    learners = [{"name": name, "agent": spec} for name, spec in LEARNERS.items()]
    plan = {"game": {"types": [2, 3]}, "learner": learners, "runs": 16, "checkpoints": 4}
    study = sweep(plan | {"max_games": 400, "seed": 0}, workers=1)
    many = study.difference(LEARNERS, LEARNERS, ["games", "success"])
    assert len(many) == len(many.to_frame()) == 2 * 3 * 2 and "12 intervals" in repr(many)
    for row in many:
        one = study.difference(row.learner, row.against, row.measure, game=row.game)
        assert row.low < one.low <= row.estimate == one.estimate <= one.high < row.high
        assert row.p_value == pytest.approx(min(1, 12 * one.p_value), abs=2e-5)
        assert (row.p_value < 0.05) == (not row.low <= 0 <= row.high)
    assert {row.p_value < 0.05 for row in many} == {True, False}
    with pytest.raises(InputError, match="12 differences"):
        _ = many.p_value


def test_a_success_read_on_passing_is_not_compared():
    study = compare(Game(3), LEARNERS, runs=5, hold=0, checkpoints=[1, 5], **JOB)
    with pytest.raises(InputError, match="fast has no final success"):
        study.difference("blind", "fast", "success")
    assert "Taken at game 5" in repr(study.difference("blind", "fast", "success", at=5))


@pytest.mark.parametrize(
    ("options", "keywords", "cause"),
    [
        ({}, {"b": "fast"}, "two learners"),
        ({}, {"b": "slwo"}, "slow"),
        ({}, {"b": 1}, "a name or a list"),
        ({}, {"measure": "speed"}, "measure"),
        ({}, {"measure": "area"}, "checkpoints"),
        ({}, {"at": 5}, "no effect"),
        ({"checkpoints": 1}, {"measure": "area"}, "two checkpoints"),
        ({"checkpoints": 2}, {"measure": "success", "at": 7}, r"checkpoints \[1, 400\]"),
        ({"checkpoints": 2}, {"measure": "area", "curve": "loss"}, "one of success"),
        ({"criterion": "cumulative"}, {}, "tells nothing"),
        ({"game": Game(payoffs=[[2, 0], [0, 1]])}, {}, "no threshold"),
    ],
)
def test_what_cannot_be_compared_is_refused(options, keywords, cause):
    study = compare(**{"game": Game(2), "agents": LEARNERS, "runs": 2} | JOB | options)
    with pytest.raises(InputError, match=cause):
        study.difference(**{"a": "fast", "b": "slow"} | keywords)
