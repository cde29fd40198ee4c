import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lewis_env import Game, InputError, theory
from support import RAMP, RAMP_GAMES, RAMP_SD, SIGMAS, assert_mean, assert_share


def test_known_values():
    assert theory.expected_games(RAMP.prior) == pytest.approx(RAMP_GAMES, abs=5e-5)
    assert theory.sd_games(RAMP) == (pytest.approx(RAMP_SD, abs=5e-5), 0)
    assert theory.expected_games([0.9, 0.1]) == pytest.approx(38.4444, abs=5e-5)
    assert theory.path_probability(3, 1) == 4 / 27
    assert theory.expected_games_uniform(2) == 10


@given(st.lists(st.floats(0, 6), min_size=2, max_size=9), st.integers(0, 2))
def test_the_integral_agrees_with_the_chain(exponents, spare):
    game = Game(prior=10 ** np.array(exponents), signals=len(exponents) + spare)
    mean = theory.expected_games(game)
    assert mean == pytest.approx(theory.expected_games_by_chain(game), rel=1e-9)
    if not spare:
        lower, upper = theory.bounds(game)
        assert lower * (1 - 1e-9) <= mean <= upper * (1 + 1e-9)


@pytest.mark.parametrize("types", [2, 100, 1000])
def test_the_integral_gives_equation_8(types):
    expected = types**3 * sum(1 / i**2 for i in range(1, types + 1))
    assert theory.expected_games(np.ones(types)) == pytest.approx(expected, rel=1e-9)


def test_quantiles_of_two_geometric_waits():
    def done_by(games):  # the waits have chances 1/2 and 1/8
        return 1 - (4 * (7 / 8) ** games - (1 / 2) ** games) / 3

    for chance in (0.1, 0.5, 0.99):
        games = theory.games_for([1, 1], chance)
        assert games.exact and done_by(games.value - 1) < chance <= done_by(games.value)


def test_samples_agree_with_the_exact_figures():
    games = theory.sample_games(RAMP, 100_000, seed=0)
    assert_mean(games, RAMP_GAMES)
    assert_share((games <= theory.games_for(RAMP, 0.9).value).sum(), len(games), 0.9)


def test_a_sampled_figure_says_so():
    nearly_even = 1 + 1e-9 * np.arange(30)
    chances = [theory.path_probability(30, learned) for learned in range(30)]
    sd = theory.sd_games(nearly_even)
    assert not sd.exact
    assert abs(sd.value - math.sqrt(sum((1 - p) / p**2 for p in chances))) < SIGMAS * sd.error
    sampled, exact = theory.games_for(nearly_even), theory.games_for(np.ones(30))
    assert exact.exact and abs(sampled.value - exact.value) < SIGMAS * sampled.error


@pytest.mark.parametrize(
    "game", [Game(3, error=0.01), Game(3, signals=2), Game(payoffs=np.ones((2, 2)))]
)
def test_games_outside_the_theory_are_refused(game):
    with pytest.raises(InputError, match="the theory holds"):
        theory.expected_games(game)
