import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lewis_env
from lewis_env import Game, InputError, Population, Wiring, chain, outcomes, team
from lewis_env.measures import thresholds
from lewis_env.measures.dialects import dialects
from support import DIAMOND, RAMP

POOLED = [[0.5, 0.5, 0], [0, 0, 1], [0, 0, 1]], [[1, 0, 0], [1, 0, 0], [0, 0.5, 0.5]]
CLIMBING = np.array([[11, -30, 0], [-30, 7, 6], [0, 0, 5]]) / 30
SIMILAR = np.exp(-(np.subtract.outer(range(10), range(10)) ** 2) / 9)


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


@pytest.mark.parametrize(("payoffs", "best"), [(CLIMBING, 0.2444), (SIMILAR, 0.8144)])
def test_a_best_pair_with_two_signals(payoffs, best):
    game = Game(payoffs=payoffs, signals=2)
    found = lewis_env.success_rate(game, *lewis_env.perfect_policies(game))
    assert found == pytest.approx(best, abs=5e-5)


@given(st.integers(0, 10**6), st.integers(1, 5), st.booleans())
def test_no_sender_does_better_than_the_best_pairs(seed, signals, standard):
    rng = np.random.default_rng(seed)
    prior = rng.integers(3, size=4) + np.eye(4)[0]
    game = Game(prior=prior, signals=signals, payoffs=None if standard else rng.normal(size=(4, 5)))
    senders = np.eye(signals)[list(itertools.product(range(signals), repeat=4))]
    worths = senders.swapaxes(1, 2) @ (game.prior[:, None] * game.receiver_payoffs)
    best = worths.max(axis=2).sum(axis=1).max()
    assert lewis_env.success_rate(game, *lewis_env.perfect_policies(game)) == pytest.approx(best)
    with pytest.raises(InputError, match="any policies can reach"):
        thresholds.threshold(game.script, best)


def test_the_standard_best_pair_serves_the_likeliest_types():
    sender, receiver = lewis_env.perfect_policies(Game(prior=[1, 3, 2, 4], signals=2))
    assert (sender.argmax(axis=1).tolist(), receiver.argmax(axis=1).tolist()) == (
        [0, 1, 0, 0],
        [3, 1],
    )


def test_a_best_pair_that_cannot_be_found_is_refused():
    game = Game(payoffs=2 * np.eye(60), signals=30)
    with pytest.raises(InputError, match="too large to find a best pair"):
        lewis_env.perfect_policies(game)
    assert thresholds.threshold(game.script, 0.9) == 0.9


@pytest.mark.parametrize(
    ("game", "best", "luckiest"),
    [
        (Game(3), 1, 1),
        (Game(4, signals=2), 0.5, 1),
        (Population(Game(prior=[1, 2, 3, 4], signals=2), nodes=5), 0.7, 1),
        (chain(Game(4, signals=3, error=0.1), 2), 0.75, 1),
        (team(Game(8, signals=2), 2), 0.5, 1),
        (Wiring(Game(4, signals=2), DIAMOND), 0.75, 1),
        (Game(payoffs=CLIMBING, signals=2), 22 / 90, 11 / 30),
        (Game(payoffs=CLIMBING * 1e-12, signals=2), 22e-12 / 90, 11e-12 / 30),
        (chain(Game(payoffs=CLIMBING, signals=2)), 22 / 90, 11 / 30),
        (team(Game(payoffs=CLIMBING, signals=2), 2), 23 / 90, 11 / 30),
        (Game(prior=[0, 1, 1], payoffs=CLIMBING), 12 / 60, 7 / 30),
    ],
)
def test_a_threshold_that_nobody_can_pass_is_refused(game, best, luckiest):
    for sampled, limit in [(False, best), (True, luckiest)]:
        assert thresholds.threshold(game.script, 0.999 * limit, sampled) == 0.999 * limit
        with pytest.raises(InputError, match=f"threshold must be below {limit:.6g}"):
            thresholds.threshold(game.script, limit, sampled)


@pytest.mark.parametrize("payoff", [1, 4])
def test_dialects_follow_the_threshold(payoff):
    script = Population(Game(payoffs=payoff * np.eye(4)), [(0, 1), (1, 2)]).script
    codes = np.eye(4)[[[0, 1, 2, 3], [0, 1, 2, 3], [0, 1, 3, 2]]]
    assert dialects(script, [codes, codes], 0.9 * payoff).sizes.tolist() == [2]
    assert dialects(script, [codes, codes], 0.4 * payoff).sizes.tolist() == [3]


@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (2.0**-40, 0), (1e12, 0), (1, -1e12)])
def test_outcomes_do_not_depend_on_the_payoffs_unit_or_origin(unit, origin):
    game, uniform = Game(payoffs=unit * np.eye(3) + origin), np.full((3, 3), 1 / 3)
    assert outcomes.classify(game, *POOLED)[:2] == ("partial pooling", True)
    leaning = 0.5 * uniform + 0.5 * np.eye(3)
    assert not outcomes.is_nash(game, leaning, leaning)
    assert outcomes.regrets(game, leaning, leaning) == pytest.approx(
        (unit / 6,) * 2, abs=0, rel=1e-9
    )
    assert outcomes.is_nash(game, leaning, leaning, tolerance=unit / 5)
    path = np.array([uniform, leaning])
    assert outcomes.classify_run(game, path, path, False).kind == "still moving"


def test_a_huge_penalty_hides_no_small_gain():
    game = Game(payoffs=[[1, 0, -1e15], [0, 1, 0]])
    assert outcomes.is_nash(game, np.eye(2), np.eye(3)[:2])
    assert not outcomes.is_nash(game, np.eye(2), np.eye(3)[[1, 0]])


def test_win_stay_that_only_waits_is_not_locked():
    def kind(sender, receiver):
        return outcomes.classify_run(
            Game(3), np.array([sender] * 2), np.array([receiver] * 2), False
        ).kind

    first, second, _ = np.eye(3)
    undecided = np.full(3, 1 / 3)
    assert kind([first, second, undecided], [first, second, undecided]) == "still moving"
    assert kind([first, second, second], [first, second, undecided]) == "locked into a wrong path"
