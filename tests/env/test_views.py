import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode

import lewis_env
from lewis_env import Game, InputError, OrderError
from support import WinStay, agent_of, assert_mean, assert_share

IDS = ["lewis_env:lewis/Sender-v0", "lewis_env:lewis/Receiver-v0"]
NOISY = {"prior": [1, 2, 5], "type_error": 0.1, "signal_error": 0.2, "response_error": 0.05}


def episodes(env, count, code=None):
    for _ in range(count):
        observation, _ = env.reset()
        yield int(observation), env.step(observation if code is None else code[observation])[1]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", IDS)
@pytest.mark.parametrize("keywords", [{}, {"rounds": 3}, {"one_hot": True}, {"partner": WinStay}])
def test_official_checks_pass_without_warnings(name, keywords):
    from stable_baselines3.common.env_checker import check_env as check_for_sb3

    check_env(gymnasium.make(name, types=4, **keywords).unwrapped)
    check_for_sb3(gymnasium.make(name, types=4, **keywords))


@pytest.mark.parametrize("name", IDS)
def test_the_default_partner_is_perfect_and_its_code_is_not_the_identity(name):
    env = gymnasium.make(name, types=4)
    env.reset(seed=0)
    policy = env.unwrapped.partner_policy()
    assert not any(reward for _, reward in episodes(env, 50))
    env.reset(seed=1)
    assert all(reward for _, reward in episodes(env, 50, policy.argmax(axis=0)))


@pytest.mark.parametrize("name", IDS)
def test_single_and_vector_views_pay_the_exact_rate(name):
    policy = np.random.default_rng(0).dirichlet([0.3] * 3, 3)
    pair = (np.eye(3), policy) if "Sender" in name else (policy, np.eye(3))
    expected = lewis_env.success_rate(Game(**NOISY), *pair, errors=True)
    env = gymnasium.make(name, partner=policy, **NOISY)
    env.reset(seed=0)
    assert_mean([reward for _, reward in episodes(env, 20_000)], expected)
    copies = gymnasium.make_vec(name, 200_000, partner=policy, **NOISY)
    assert_mean(copies.step(copies.reset(seed=0)[0])[1], expected)


@pytest.mark.parametrize("name", IDS)
def test_a_learning_partner_is_kept_by_reset_and_rebuilt_by_a_seed(name):
    env = gymnasium.make(name, partner="win-stay-lose-inaction")
    env.reset(seed=3)
    first = list(episodes(env, 300))
    np.testing.assert_array_equal(env.unwrapped.partner_policy(), np.eye(3))
    assert list(episodes(pickle.loads(pickle.dumps(env)), 50)) == list(episodes(env, 50))
    env.reset(seed=3)
    np.testing.assert_allclose(env.unwrapped.partner_policy(), 1 / 3)
    assert list(episodes(env, 300)) == first


def test_copies_that_each_grow_a_code_warn_and_a_shared_agent_does_not(recwarn):
    def step_copies(partner):
        envs = gymnasium.make_vec(IDS[0], 2, vectorization_mode="sync", partner=partner)
        observations, _ = envs.reset(seed=0)
        for _ in range(6):
            observations = envs.step(observations)[0]

    step_copies(agent_of(WinStay, 3, 3))
    assert not recwarn
    with pytest.warns(UserWarning, match="different codes"):
        step_copies(WinStay)


@pytest.mark.parametrize("name", IDS)
@pytest.mark.parametrize("rounds", [1, 3])
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_autoreset_follows_gymnasiums_own_vector_env(name, rounds, mode):
    game = {"prior": [0, 1], "rounds": rounds}
    native = gymnasium.make_vec(name, 3, autoreset_mode=mode, **game)
    synced = gymnasium.make_vec(name, 3, "sync", {"autoreset_mode": mode}, **game)
    assert type(native).__module__ == "lewis_env.envs.vector"
    np.testing.assert_equal(native.reset(seed=0), synced.reset(seed=0))
    for actions in np.random.default_rng(0).integers(2, size=(9, 3)):
        *ours, our_infos = native.step(actions)
        *theirs, their_infos = synced.step(actions)
        np.testing.assert_equal(ours, theirs)
        assert our_infos.keys() == their_infos.keys()
        assert list(our_infos.get("final_obs", [])) == list(their_infos.get("final_obs", []))


def test_disabled_autoreset_waits_for_a_mask():
    envs = gymnasium.make_vec(IDS[0], 2, rounds=2, autoreset_mode=AutoresetMode.DISABLED)
    observations, _ = envs.reset(seed=0)
    envs.step(observations)
    envs.reset(options={"reset_mask": np.array([True, False])})
    assert envs.step(observations)[3].tolist() == [False, True]
    with pytest.raises(OrderError, match="reset_mask"):
        envs.step(observations)
    with pytest.raises(InputError, match="2 integers from 0 to 2"):
        envs.step([0, -1])


@pytest.mark.parametrize("name", IDS)
def test_vector_copies_share_one_learning_partner(name):
    envs = gymnasium.make_vec(name, 8, partner=WinStay, rounds=100)
    observations, _ = envs.reset(seed=0)
    for _ in range(60):
        observations, rewards, *_ = envs.step(observations)
    assert rewards.all()
    np.testing.assert_array_equal(envs.partner_policy(), np.eye(3))


def test_batched_copies_draw_independently_and_pay_the_exact_rate():
    batch = lewis_env.BatchedGame(copies=100_000, seed=0, **NOISY)
    payoffs, _ = batch.respond(batch.send(batch.deal()))
    assert_mean(payoffs, lewis_env.success_rate(batch.game, np.eye(3), np.eye(3), errors=True))
    types = batch.types
    batch.deal()
    chances = np.outer(batch.game.prior, batch.game.prior).ravel()
    assert_share(np.bincount(3 * types[::2] + types[1::2]), 50_000, chances)
    assert_share(np.bincount(3 * types + batch.types), 100_000, chances)
    with pytest.raises(OrderError, match="send"):
        batch.respond(types)


@pytest.mark.filterwarnings("error")
def test_the_bandit():
    env = gymnasium.make("lewis_env:lewis/Bandit-v0", probabilities=[0.3, 0.9], rounds=10_000)
    check_env(env.unwrapped)
    env.reset(seed=0)
    steps = [env.step(0) for _ in range(10_000)]
    assert_share(sum(step[1] for step in steps), 10_000, 0.3)
    assert steps[-1][3] and steps[0][4]["regret"] == pytest.approx(0.6)


def test_a_space_with_the_same_seed_does_not_draw_the_types():
    envs = gymnasium.make_vec(IDS[0], 4096, types=8)
    envs.action_space.seed(0)
    assert_share((envs.reset(seed=0)[0] == envs.action_space.sample()).sum(), 4096, 1 / 8)


def test_a_partner_of_the_guessing_game_is_refused():
    with pytest.raises(InputError, match=r"no act\(\) method"):
        gymnasium.make("lewis/Sender-v0", partner="lexicon")
