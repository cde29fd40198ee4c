import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lewis_env import Game, InputError, make_game
from lewis_env.games import chance as play

weights = st.lists(st.floats(0, 1e6), min_size=2, max_size=9).filter(lambda w: sum(w) > 1e-9)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"prior": [1, -1]}, "prior"),
        ({"prior": [1, float("nan")]}, "prior"),
        ({"prior": []}, "prior"),
        ({"prior": [0, 0]}, "prior"),
        ({"prior": "abc"}, "prior"),
        ({"types": 3, "prior": [1, 2]}, "length of the prior"),
        ({"types": 1}, "types"),
        ({"types": 2.5}, "types"),
        ({"types": 10**6}, "4,096"),
        ({"error": 1.5}, "error must be a number from 0 to 1"),
        ({"signal_error": -0.1}, "signal_error"),
        ({"type_error": float("nan")}, "type_error"),
        ({"signals": 0}, "signals"),
        ({"types": 2, "payoffs": [[1, 0, 0]]}, "payoffs"),
        ({"payoffs": [[1, 0], [0, float("inf")]]}, "payoffs"),
        ({"sender_payoffs": np.ones((2, 3))}, "shape"),
        ({"tpyes": 3}, "Did you mean 'types'"),
        ({"relays": 1, "graph": "ring"}, "do not go together"),
    ],
)
def test_bad_input_names_its_cause(keywords, cause):
    with pytest.raises(InputError, match=cause):
        make_game(**keywords)


@pytest.mark.parametrize("size", [2, 3, 10, 49, 1000])
def test_alias_tables_of_many_rows_give_each_outcome_its_chance(size):
    rng = np.random.default_rng(size)
    whole = rng.integers(3, size=(100, size)) + np.eye(size)[rng.integers(size, size=100)]
    dense, sparse = (rng.dirichlet([each] * size, 50) for each in (1, 0.01))
    rows = rng.permutation(np.r_[whole, dense, sparse, np.eye(size)[:9], np.ones((2, size))])
    rows /= rows.sum(axis=1, keepdims=True)
    slots, starts, _ = play.lotteries(rows)
    for row, start in zip(rows, starts, strict=True):
        own, others = np.modf(slots[start : start + size])
        chances = (own + np.bincount(others.astype(int), 1 - own, size)) / size
        np.testing.assert_allclose(chances, row, atol=1e-10)
        assert not chances[row == 0].any()


def test_game_is_immutable_and_keeps_no_reference_to_its_input():
    prior = np.array([0.25, 0.75])
    game = Game(prior=prior, error=0.1, signal_error=0)
    prior[0] = 9
    assert game.prior.tolist() == [0.25, 0.75]
    assert (game.type_error, game.signal_error, game.response_error) == (0.1, 0, 0.1)
    with pytest.raises(AttributeError):
        game.types = 5
    with pytest.raises(ValueError, match="read-only"):
        pickle.loads(pickle.dumps(game)).prior[0] = 1


@given(weights, st.floats(0, 1))
def test_pickling_keeps_every_bit(prior, error):
    game = Game(prior=prior, type_error=error, signals=3)
    copy = pickle.loads(pickle.dumps(game))
    assert copy == game and hash(copy) == hash(game)
    assert copy.prior.tolist() == game.prior.tolist()


@given(weights)
def test_an_even_grid_of_numbers_draws_the_prior(prior):
    game, points = Game(prior=prior), 20_000
    drawn = play.draw(play.lottery(game.prior), (np.arange(points) + 0.5) / points)
    shares = np.bincount(drawn, minlength=game.types) / points
    np.testing.assert_allclose(shares, game.prior, atol=game.types / points)
    assert not shares[game.prior == 0].any()


@given(st.floats(0, 1), st.integers(2, 6), st.integers(0, 1))
def test_an_error_gives_each_other_symbol_alike(rate, symbols, sent):
    points = 20_000
    arrived = play.transmit(play.link(rate, symbols), sent, (np.arange(points) + 0.5) / points)
    expected = np.where(np.arange(symbols) == sent, 1 - rate, rate / (symbols - 1))
    np.testing.assert_allclose(
        np.bincount(arrived, minlength=symbols) / points, expected, atol=1e-4
    )


def test_packages_import_in_one_direction():
    code = """
import sys, lewis_env, lewis_env.theory, lewis_env.evolution
import lewis_env.envs.views, lewis_env.envs.vector
assert not {"numba", "torch", "scipy", "lewis_agents", "lewis_harness"} & set(sys.modules)
import lewis_agents
assert not {"torch", "lewis_harness"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    "keywords",
    [
        dict.fromkeys(("error", "type_error", "signal_error", "response_error"), 0.1),
        {name: np.eye(2) for name in ("payoffs", "sender_payoffs", "receiver_payoffs")},
    ],
)
def test_a_keyword_that_others_override_whole_is_refused(keywords):
    with pytest.raises(InputError, match="has no effect"):
        Game(**keywords)
