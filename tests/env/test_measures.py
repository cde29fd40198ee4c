import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lewis_env
from lewis_env import Game, InputError, outcomes
from support import RAMP

POOLED = [[0.5, 0.5, 0], [0, 0, 1], [0, 0, 1]], [[1, 0, 0], [1, 0, 0], [0, 0.5, 0.5]]


def channel(rate, size):
    return np.where(np.eye(size), 1 - rate, rate / (size - 1))


def test_figure_2():
    game = Game(3)
    assert lewis_env.success_rate(game, *POOLED) == pytest.approx(2 / 3)
    assert lewis_env.mutual_information(game, POOLED[0]) == pytest.approx(np.log2(3) - 2 / 3)
    assert lewis_env.mutual_information(game, np.eye(3)) == pytest.approx(np.log2(3))


def test_a_perfect_pair_with_errors():
    game = Game(prior=range(1, 9), error=0.01)
    pair = lewis_env.perfect_policies(game)
    assert lewis_env.success_rate(game, *pair) == pytest.approx(1)
    assert lewis_env.success_rate(game, *pair, errors=True) == pytest.approx(0.9703, abs=5e-5)
    assert not np.array_equal(pair[0], np.eye(8))


@given(st.integers(0, 10**6))
def test_expected_payoffs_are_a_product_of_channels(seed):
    rng = np.random.default_rng(seed)
    (a, b, c), (own, other) = rng.random(3), rng.normal(size=(2, 3, 4))
    errors = {"type_error": a, "signal_error": b, "response_error": c}
    game = Game(
        prior=rng.random(3), signals=2, sender_payoffs=own, receiver_payoffs=other, **errors
    )
    sender, receiver = rng.dirichlet([1, 1], 3), rng.dirichlet([1] * 4, 2)
    joint = game.prior[:, None] * (
        channel(a, 3) @ sender @ channel(b, 2) @ receiver @ channel(c, 4)
    )
    expected = (joint * own).sum(), (joint * other).sum()
    assert lewis_env.expected_payoffs(game, sender, receiver) == pytest.approx(expected)
    best = max(
        lewis_env.expected_payoffs(game, np.eye(2)[list(code)], receiver)[0]
        for code in itertools.product(range(2), repeat=3)
    )
    assert outcomes.regrets(game, sender, receiver)[0] == pytest.approx(best - expected[0])
    best = max(
        lewis_env.expected_payoffs(game, sender, np.eye(4)[list(code)])[1]
        for code in itertools.product(range(4), repeat=2)
    )
    assert outcomes.regrets(game, sender, receiver)[1] == pytest.approx(best - expected[1])


def test_the_papers_threshold():
    assert lewis_env.threshold(RAMP) == pytest.approx(71 / 72)
    assert lewis_env.threshold(Game(prior=[0, 1, 3])) == pytest.approx(7 / 8)


@given(st.lists(st.integers(1, 9), min_size=3, max_size=6), st.integers(2, 6))
def test_threshold_lies_halfway_to_the_next_total(weights, signals):
    sets = (s for k in range(signals + 1) for s in itertools.combinations(weights, k))
    second, best = sorted(set(map(sum, sets)))[-2:]
    expected = (best + second) / 2 / sum(weights)
    assert lewis_env.threshold(Game(prior=weights, signals=signals)) == pytest.approx(expected)


def test_a_threshold_that_random_play_passes_is_refused():
    with pytest.raises(InputError, match="random play"):
        lewis_env.threshold(Game(3, signals=1))


@pytest.mark.parametrize(
    "policy", [np.ones((3, 3)), np.eye(2), -np.eye(3), np.eye(3) * np.nan, "x"]
)
def test_a_malformed_policy_is_refused(policy):
    with pytest.raises(InputError, match="sender's policy"):
        lewis_env.success_rate(Game(3), policy, np.eye(3))


def test_outcomes():
    game, uniform = Game(3), np.full((3, 3), 1 / 3)
    pooled = outcomes.classify(game, *POOLED)
    assert (pooled.kind, pooled.nash, pooled.pools) == ("partial pooling", True, {2: [1, 2]})
    assert outcomes.classify(game, np.eye(3), np.eye(3)).kind == "signaling system"
    assert outcomes.classify(game, uniform, uniform).kind == "total pooling"
    silent = outcomes.classify(game, np.eye(3)[[0, 0, 0]], np.eye(3)[[0, 0, 0]])
    assert (silent.kind, silent.unused_signals) == ("total pooling", [1, 2])
    deaf = outcomes.classify(Game(prior=[9, 1]), [[0.6, 0.4], [0.1, 0.9]], [[1, 0], [1, 0]])
    assert deaf.kind == "total pooling"
    assert not outcomes.classify(Game(2), [[0.9, 0.1], [0.1, 0.9]], np.eye(2)).pools
    crossed = outcomes.classify(game, np.eye(3), np.eye(3)[[1, 0, 2]])
    assert not crossed.nash and crossed.wrong_paths == [(0, 0, 1), (1, 1, 0)]
