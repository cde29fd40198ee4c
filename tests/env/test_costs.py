"""Costly signals, and payoffs that depend on the signal."""

import itertools
import pickle

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lewis_env
from lewis_env import Game, InputError, Player, Population, chain, evolution, outcomes, team, theory
from lewis_env.measures import exact, thresholds
from support import assert_mean

# Types low and high; silence and a signal; passing over and hiring.
SPENCE = Game(prior=[3, 1], sender_payoffs=[[0, 1], [0, 1]], costs=[[0, 0.6], [0, 0.2]])
HYBRID = [[2 / 3, 1 / 3], [0, 1]], [[1, 0], [0.4, 0.6]]
TABLES = np.random.default_rng(0).normal(size=(2, 3, 2, 4))
GAMES = {
    "costs": Game(prior=[1, 2, 4], costs=[[0, 0.5], [2, 0], [1, 4]], error=0.2),
    "tables": Game(sender_payoffs=TABLES[0], receiver_payoffs=TABLES[1], costs=[0.5, 2], error=0.2),
}
SENDS, RESPONDS = np.array([0, 1, 1]), np.array([2, 0])


def sidney(a, b, c, d, k):
    """Types healthy and needy; silence and begging; keeping and giving."""
    needy, begs, gives = np.indices((2, 2, 2))
    beggar, donor = 1 - (1 - gives) * np.where(needy, a, b) - c * begs, 1 - d * gives
    return Game(sender_payoffs=beggar + k * donor, receiver_payoffs=donor + k * beggar)


def test_spences_equilibrium():
    # The low type gets 0 either way, and the high type 0.6 − 0.2. A signal is high half the time.
    assert lewis_env.expected_payoffs(SPENCE, *HYBRID) == pytest.approx((0.1, 0.75))
    assert outcomes.classify(SPENCE, *HYBRID)[:2] == ("partial pooling", True)
    assert outcomes.regrets(SPENCE, np.eye(2), np.eye(2)) == pytest.approx((0.75 * 0.4, 0))
    assert not outcomes.is_nash(SPENCE, HYBRID[0], [[1, 0], [0.39, 0.61]])
    assert not outcomes.is_nash(SPENCE, [[0.66, 0.34], [0, 1]], HYBRID[1])


def test_spences_equilibrium_is_a_rest_point_of_evolution():
    start = [0, 2 / 3, 0, 1 / 3], [0.4, 0.6, 0, 0]
    evolved = evolution.evolve(SPENCE, start, generations=50)
    np.testing.assert_allclose([evolved.senders[0], evolved.receivers[0]], start)
    assert evolved.kinds == ["partial pooling"]


def test_a_cost_alone_drives_a_signal_out():
    start = [0.5, 0, 0, 0.5], [1, 0, 0, 0]
    evolved = evolution.evolve(Game(2, costs=[0, 0.25]), start, generations=1)
    assert evolved.senders[0] == pytest.approx([0.6, 0, 0, 0.4])  # fitness 0.75 and 0.5


def test_sir_philip_sidneys_conditions():
    tenths, verdicts = (1, 3, 5, 8), []
    for a, b, c, d, k in itertools.product(tenths, (1, 3), (0, 2, 5), tenths[:3], (2, 5, 10)):
        honest = 10 * a >= 10 * c + k * d >= 10 * b and a * k >= 10 * d >= b * k
        game = sidney(*np.divide((a, b, c, d, k), 10))
        assert outcomes.is_nash(game, np.eye(2), np.eye(2)) == honest
        verdicts.append(honest)
    assert 10 < sum(verdicts) < len(verdicts) - 10
    found = outcomes.classify(sidney(0.8, 0.1, 0.2, 0.3, 0.5), np.eye(2), np.eye(2))
    assert found[:2] == ("signaling system", True)


def test_a_receivers_best_response_can_depend_on_the_signal():
    game = Game(payoffs=np.stack([np.eye(2), np.eye(2)[::-1]], axis=1))
    assert outcomes.classify(game, np.eye(2), [[1, 0], [1, 0]]).kind == "signaling system"
    assert outcomes.classify(game, np.eye(2), np.eye(2)).wrong_paths == [(1, 1, 1)]


def test_costs_change_neither_success_nor_the_threshold():
    costly, free = Game(prior=[3, 1], costs=[0, 0.3]), Game(prior=[3, 1])
    assert lewis_env.success_rate(costly, *HYBRID) == lewis_env.success_rate(free, *HYBRID)
    assert lewis_env.threshold(costly) == lewis_env.threshold(free)


def test_the_signal_sent_by_the_true_type_is_paid_for():
    game = Game(2, costs=[[0, 0], [0, 1]], type_error=0.25, signal_error=0.5)
    assert lewis_env.expected_payoffs(game, np.eye(2), np.eye(2)) == (0.5 - 0.5 * 0.75, 0.5)


@given(st.integers(0, 10**6))
def test_a_best_pair_for_payoffs_that_depend_on_the_signal(seed):
    rng = np.random.default_rng(seed)
    game = Game(sender_payoffs=rng.normal(size=(3, 2, 4)), receiver_payoffs=rng.normal(size=(3, 4)))
    senders = np.eye(2)[list(itertools.product(range(2), repeat=3))]
    receivers = np.eye(4)[list(itertools.product(range(4), repeat=2))]
    mean = (game.sender_payoffs + game.receiver_payoffs[:, None]) / 2
    best = np.einsum("itm,jmr,tmr->ij", senders, receivers, mean).max() / 3
    assert lewis_env.success_rate(game, *lewis_env.perfect_policies(game)) == pytest.approx(best)
    with pytest.raises(InputError, match="any policies can reach"):
        thresholds.threshold(game.script, best)


@pytest.mark.parametrize("game", [SPENCE, *GAMES.values(), Game(2, costs=[0, 0.3])])
def test_keywords_build_the_game_again(game):
    copy = pickle.loads(pickle.dumps(game))
    assert copy == game != Game(**game.keywords() | {"costs": game.costs + 1})
    for name in ("costs", "sender_payoffs", "receiver_payoffs"):
        np.testing.assert_array_equal(getattr(copy, name), getattr(game, name))
        assert not getattr(copy, name).flags.writeable


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"signals": 3, "costs": [0, 1]}, r"costs must be of shape \(3,\)"),
        ({"types": 3, "costs": np.ones((2, 2))}, "costs must be of shape"),
        ({"costs": 0.3}, r"costs must be a table \[signal\]"),
        ({"costs": [0, np.nan]}, "finite"),
        ({"signals": 3, "payoffs": np.ones((2, 2, 2))}, "with 3 signals"),
        ({"payoffs": np.ones((2, 2, 2)), "relays": 1}, "no single signal"),
        (
            {
                "costs": [0, 1],
                "players": {"s": Player("sender", signals=3), "r": Player("receiver", ["s"])},
            },
            "as in costs",
        ),
    ],
)
def test_refusals(keywords, cause):
    with pytest.raises(InputError, match=cause):
        lewis_env.make_game(**keywords)


def test_the_theory_refuses_costs():
    with pytest.raises(InputError, match="no costs"):
        theory.expected_games(Game(2, costs=[0, 0.3]))


def test_each_sender_and_relay_pays_for_its_own_signal():
    game, mute = Game(2, costs=[0.125, 0.5]), np.eye(2)[None, [0, 0]]
    for wiring, policies, expected in [
        (chain(game), [np.eye(2)[None], mute, mute], [0.5 - 0.3125, 0.5 - 0.125, 0.5]),
        (team(game), [mute, 1 - mute, np.eye(2)[None, [0] * 4]], [0.375, 0, 0.5]),
    ]:
        assert [exact.expected_payoff(wiring.script, policies, m) for m in range(3)] == expected


def pure_pair(game):
    return np.eye(game.signals)[SENDS], np.eye(game.responses)[RESPONDS]


def play_aec(game):
    env, paid = lewis_env.env(game), []
    env.reset(seed=0)
    for _ in range(3000):
        env.reset()
        names = []
        for code in (SENDS, RESPONDS):
            names.append(env.agent_selection)
            env.step(code[env.last()[0]])
        paid.append([env.rewards[name] for name in names])
    return np.transpose(paid)


def play_population(game):
    return play_aec(Population(game, nodes=4))


def play_parallel(game):
    env, paid = lewis_env.parallel_env(game), []
    env.reset(seed=0)
    for _ in range(3000):
        seen, _ = env.reset()
        heard, *_ = env.step({"sender_0": SENDS[seen["sender_0"]], "receiver_0": 0})
        _, rewards, *_ = env.step({"sender_0": 0, "receiver_0": RESPONDS[heard["receiver_0"]]})
        paid.append([rewards["sender_0"], rewards["receiver_0"]])
    return np.transpose(paid)


def play_batched(game):
    batch = lewis_env.BatchedGame(game, 20_000, seed=0)
    return batch.respond(RESPONDS[batch.send(SENDS[batch.deal()])])


def views(game):
    sender, receiver = pure_pair(game)
    return [("lewis/Sender-v0", receiver, SENDS), ("lewis/Receiver-v0", sender, RESPONDS)]


def play_views(game):
    for name, partner, code in views(game):
        env = gymnasium.make(name, game=game, partner=partner)
        env.reset(seed=0)
        yield [env.step(code[env.reset()[0]])[1] for _ in range(3000)]


def play_vector(game):
    for name, partner, code in views(game):
        envs = gymnasium.make_vec(name, 20_000, game=game, partner=partner)
        yield envs.step(code[envs.reset(seed=0)[0]])[1]


@pytest.mark.parametrize("name", GAMES)
@pytest.mark.parametrize(
    "play", [play_aec, play_population, play_parallel, play_batched, play_views, play_vector]
)
def test_every_environment_pays_what_is_expected(play, name):
    game = GAMES[name]
    expected = lewis_env.expected_payoffs(game, *pure_pair(game))
    for paid, mean in zip(play(game), expected, strict=True):
        assert_mean(paid, mean)
