"""Intervals against SciPy's, against drawn weights, and by how often they cover."""

import runpy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from lewis_env import Game
from lewis_harness import Options, Results, Study, simulate
from lewis_harness.jobs.learners import lineup
from lewis_harness.jobs.setting import Setting
from lewis_harness.results import intervals
from lewis_harness.results.chunks import Chunk
from lewis_harness.results.intervals import Sample, of_games
from lewis_harness.results.measures import AT_END, OF_LANGUAGE
from support import ROOT, SIGMAS

CAP = 100_000
coverage = runpy.run_path(str(ROOT / "benchmarks/interval_coverage.py"))["coverage"]


def assert_covers(hits):
    assert np.mean(hits) >= 0.95 - SIGMAS * np.sqrt(0.95 * 0.05 / len(hits))


def heavy_tailed(rng, *shape):
    """Games with a Pareto tail, whose capped mean is `HEAVY_MEAN`."""
    return np.minimum(np.ceil(20 / rng.random(shape)), CAP).astype(np.int64)


HEAVY_MEAN = np.minimum(1, 20 / np.arange(1, CAP)).sum() + 1  # Σ P(games > k)


@given(st.integers(0, 10**6), st.integers(6, 300))
def test_shares_and_medians_equal_scipys(seed, count):
    exact = stats.binomtest(ones := seed % (count + 1), count).proportion_ci()
    assert intervals.share(ones, count)[1:] == pytest.approx(exact, abs=1e-9)
    assert intervals.mean(Sample(np.arange(count) < ones, 0, 1))[1:] == pytest.approx(
        exact, abs=1e-9
    )
    values = np.random.default_rng(seed).exponential(size=count)
    median = stats.quantile_test(values).confidence_interval()
    assert intervals.median(values, values > 0) == (np.median(values), *median)


@pytest.mark.parametrize("runs", [3, 10, 100, 1000])
def test_the_closed_form_agrees_with_drawn_weights(runs):
    rng = np.random.default_rng(0)
    sample = of_games(heavy_tailed(rng, runs), CAP)
    weights = rng.dirichlet(np.ones(runs + 1), 10_000)
    low = np.quantile(weights @ np.r_[sample.least, sample.values], 0.025)
    high = np.quantile(weights @ np.r_[sample.most, sample.values], 0.975)
    for found in intervals.mean(sample), intervals.product([sample], [1]):
        assert found[1:] == pytest.approx((low, high), rel=0.15)


@given(st.lists(st.integers(1, 10**12), min_size=1, max_size=4), st.integers(1, 80), st.booleans())
def test_bounds_lie_between_one_and_the_cap(games, copies, at_cap):
    cap = max(games) if at_cap else 10**12
    mean, low, high = intervals.mean(of_games(np.repeat(games, copies), cap))
    assert 1 <= low <= mean <= high <= cap and (low < high or cap == 1)


@pytest.mark.parametrize(("rule", "widest"), [("roth-erev", np.inf), ("q-learning", 1.5)])
def test_the_mean_games_are_covered(rule, widest):
    games = simulate(Game(2), rule, runs=20_000, seed=0, workers=1).games
    for runs in (10, 20, 100, 1000):
        covered, _, width = coverage(games, runs, np.random.default_rng(0))
        assert covered >= 0.9
    assert width <= widest


@pytest.mark.parametrize("runs", [10, 100])
def test_ratios_and_differences_are_covered(runs):
    ratios, paired, unpaired = [], [], []
    for games in heavy_tailed(np.random.default_rng(0), 200, runs):
        heavy, steady = of_games(games, CAP), of_games(np.full(runs, 50), CAP)
        _, low, high = intervals.product([steady, heavy], [1, -1])
        ratios.append(low <= 50 / HEAVY_MEAN <= high)
        for hits, other in [(paired, steady), (unpaired, of_games(np.full(1000, 50), CAP))]:
            _, low, high = intervals.difference(heavy, other)
            hits.append(low <= HEAVY_MEAN - 50 <= high)
    for hits in ratios, paired, unpaired:
        assert_covers(hits)


@pytest.mark.parametrize("runs", [10, 1000])
def test_the_differences_of_like_learners_hold_together(runs):
    options, rng = Options(max_games=100, seed=0), np.random.default_rng(0)
    about = Setting(Game(2), lineup("q-learning"), options, runs).describe()

    def results(name):
        games = rng.integers(1, 130, runs).clip(max=100)
        columns = {name: np.ones(runs) for name in AT_END if name not in OF_LANGUAGE}
        columns |= {"games": games, "played": games, "converged": games < 100}
        return Results(about | {"learner": name}, options, [Chunk(0, runs, columns, 1.0)])

    def all_hold():
        played = list(map(results, "abcdef"))
        rows = Study([each.description for each in played], played.__getitem__).differences()
        keys = ("games", "failure_rate")
        return all(row[f"{key}_low"] <= 0 <= row[f"{key}_high"] for row in rows for key in keys)

    assert_covers([all_hold() for _ in range(200)])


def test_a_table_says_where_runs_are_too_few_to_bound_the_mean():
    few, enough = (simulate(Game(2), "q-learning", runs=runs, seed=0) for runs in (10, 100))
    # Ten runs cannot rule out that 31 % of all runs fail.
    assert few.summary()["mean_capped_high"] == pytest.approx(CAP * (1 - 0.025**0.1), rel=0.01)
    assert few.summary()["mean_capped_too_few"] and "‡ Too few runs" in repr(few)
    assert not enough.summary()["mean_capped_too_few"] and "‡" not in repr(enough)


def test_the_bands_of_curves_stay_within_what_is_possible():
    game = Game(payoffs=[[4, 1], [1, 4]])
    curves = simulate(
        game, "q-learning", runs=5, max_games=500, checkpoints=[1, 500], seed=0
    ).curves()
    for measure, least, most in [("success", 1, 4), ("information", 0, 1)]:
        rows = curves[curves["measure"] == measure]
        assert (least <= rows["low"]).all() and (rows["low"] < rows["high"]).all()
        assert (rows["high"] <= most).all()
