import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lewis_env
from lewis_env import Game, InputError, evolution
from support import assert_same_share, assert_share


@given(st.integers(0, 10**6), st.sampled_from([0, 0.1]))
def test_one_step_equals_the_textbook_form_on_the_payoff_matrix(seed, mutation):
    rng = np.random.default_rng(seed)
    own, other = rng.random((2, 2, 3))
    game = Game(prior=[1, 3], error=0.1, sender_payoffs=own, receiver_payoffs=other)
    dynamics = evolution.Replicator(game, mutation)
    senders, receivers = (
        np.eye(2)[dynamics.sender_strategies],
        np.eye(3)[dynamics.receiver_strategies],
    )
    a, b = lewis_env.expected_payoffs(game, senders[:, None], receivers[None])
    x, y = rng.dirichlet(np.ones(4)), rng.dirichlet(np.ones(9))
    steps = dynamics.generation(x[None], y[None]), dynamics.velocity(x[None], y[None])
    for shares, fitness, stepped, velocity in zip((x, y), (a @ y, x @ b), *steps, strict=True):
        born = (shares * fitness) @ ((1 - mutation) * np.eye(len(shares)) + mutation / len(shares))
        np.testing.assert_allclose(stepped[0], born / (shares @ fitness))
        np.testing.assert_allclose(velocity[0], born - shares * (shares @ fitness), atol=1e-15)


def test_the_share_of_partial_pooling_for_three_types():
    found = evolution.evolve(Game(3), 4000, seed=1)
    pooled = found.kinds.count("partial pooling")
    assert_share(pooled, 4000, 0.047)
    assert_same_share(pooled, 4000, 164, 4000)
    assert found.basins()["signaling system"] == pytest.approx(1 - pooled / 4000, abs=0.002)
    np.testing.assert_allclose(
        found.success[np.array(found.kinds) == "partial pooling"], 2 / 3, atol=0.01
    )


def test_continuous_time_follows_a_closed_form():
    # Against a fixed receiver who reads the crossed code, its senders' odds grow as e^t.
    starts = [0, 0.9, 0.1, 0], [0, 0, 1, 0]
    senders = evolution.evolve(Game(2), starts, generations=3, continuous=True).senders[0]
    assert senders[2] / senders[1] == pytest.approx(np.exp(3) / 9, rel=1e-7)


def test_two_equally_likely_types_always_evolve_a_signaling_system():
    found = evolution.evolve(Game(2), 100, generations=300, continuous=True, seed=0)
    assert found.basins() == {"signaling system": 1}


def test_the_phase_field():
    x, y, dx, dy = evolution.phase_field(Game(2), 5)
    np.testing.assert_allclose(dx, x * (1 - x) * (2 * y - 1), atol=1e-15)
    np.testing.assert_allclose(dy, y * (1 - y) * (2 * x - 1), atol=1e-15)


@pytest.mark.parametrize("options", [{}, {"continuous": True}, {"mutation": 0.002}])
@pytest.mark.parametrize(("unit", "origin"), [(1 / 1024, 0), (1000, 0), (1, -5), (0.125, 1e6)])
def test_the_payoffs_unit_and_origin_change_nothing(unit, origin, options):
    plain, moved = (
        evolution.evolve(Game(payoffs=payoffs), 40, generations=25, seed=0, **options)
        for payoffs in (np.eye(3), unit * np.eye(3) + origin)
    )
    assert moved.kinds == plain.kinds and {"still moving", "signaling system"} <= {*plain.kinds}
    np.testing.assert_allclose(moved.senders, plain.senders, atol=1e-9)
    np.testing.assert_allclose(moved.success, unit * plain.success + origin)


@pytest.mark.parametrize("continuous", [False, True])
def test_a_start_at_rest_is_not_still_moving(continuous):
    def kinds(senders, receivers, **options):
        starts = senders, receivers
        return evolution.evolve(Game(2), starts, continuous=continuous, **options).kinds

    silent, straight, crossed, _ = np.eye(4)
    assert kinds([straight, silent], [crossed, straight]) == ["locked into a wrong path"] * 2
    assert kinds(0.5 * silent + 0.5 * straight, crossed) == ["locked into a wrong path"]
    assert kinds(0.99 * straight + 0.01 * crossed, crossed, generations=0) == ["still moving"]
    assert kinds(silent, straight, mutation=0.01, generations=1) == ["still moving"]


@pytest.mark.parametrize(
    ("game", "cause"), [(Game(1000), r"1000\^1000 pure"), (lewis_env.chain(Game(2)), "two-player")]
)
def test_refusals(game, cause):
    with pytest.raises(InputError, match=cause):
        evolution.evolve(game)
