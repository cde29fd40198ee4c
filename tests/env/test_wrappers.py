"""What the libraries' own tools do with an environment."""

import copy
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode

import lewis_env
from lewis_env import Game, InputError

SENDER, RECEIVER, BANDIT = (f"lewis/{name}-v0" for name in ("Sender", "Receiver", "Bandit"))
FORMS = {
    "aec": lewis_env.env,
    "parallel": lewis_env.parallel_env,
    "view": partial(gymnasium.make, SENDER),
    "vector": partial(gymnasium.make_vec, RECEIVER, 2),
    "batch": lewis_env.BatchedGame,
}
OPTIONS = {
    "aec": ["rounds", "one_hot", "nothing"],
    "parallel": ["rounds", "one_hot"],
    "view": ["rounds", "one_hot", "partner"],
    "vector": ["rounds", "one_hot", "partner", "num_envs", "autoreset_mode", "max_episode_steps"],
    "batch": ["copies"],
}


@pytest.mark.parametrize("form", FORMS)
def test_an_option_can_be_read_but_not_assigned(form):
    env = FORMS[form](types=4)
    assert env.game == Game(4)
    for name in ["game", *OPTIONS[form]]:
        with pytest.raises(InputError, match=f"{name} is fixed"):
            setattr(env, name, getattr(env, name))
    with pytest.raises(InputError, match="error is fixed"):
        env.error = 0.1


@pytest.mark.parametrize("form", ["aec", "parallel", "view"])
def test_a_render_mode_can_be_assigned(form):
    env = FORMS[form](prior=[0, 1])
    env.reset()
    env.render_mode = "ansi"
    assert env.render() == "type 1 | sender_0 sees 1"
    env.render_mode = "video"
    with pytest.raises(InputError, match="render_mode"):
        env.render()


def test_a_bandits_chances_can_be_assigned():
    env = gymnasium.make(BANDIT, probabilities=[0.0, 0.5]).unwrapped
    env.reset(seed=0)
    env.probabilities = [1.0, 0.0]
    assert env.step(0)[1::3] == (1.0, {"regret": 0.0})
    with pytest.raises(InputError, match="each arm"):
        env.probabilities = [0.5]
    with pytest.raises(InputError, match="render_mode"):
        type(env)(render_mode="human")


@pytest.mark.parametrize(
    ("make", "name", "keywords"),
    [
        (gymnasium.make, SENDER, {"game": Game(prior=[1, 2], error=0.3), "partner": np.eye(2)}),
        (gymnasium.make, RECEIVER, {"prior": np.arange(1, 4), "error": np.float32(0.25)}),
        (gymnasium.make, SENDER, {"partner": list(np.eye(3)), "max_episode_steps": 50}),
        (gymnasium.make, BANDIT, {"probabilities": np.array([0.5, 0.1])}),
        (gymnasium.make_vec, SENDER, {"game": Game(5), "autoreset_mode": AutoresetMode.SAME_STEP}),
    ],
)
def test_a_spec_comes_back_from_json(make, name, keywords):
    def play(env):
        env.reset(seed=0)
        return [env.step(np.zeros(env.action_space.shape, int))[:4] for _ in range(40)]

    env = make(name, rounds=40, **keywords)
    np.testing.assert_equal(play(make(EnvSpec.from_json(env.spec.to_json()))), play(env))


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
@pytest.mark.parametrize(("rounds", "limit"), [(1, 1), (1, 3), (2, 3), (5, 3), (5, 1), (2, -1)])
def test_a_step_limit_works_as_gymnasiums_own(rounds, limit, mode):
    keywords = {"prior": [0, 1], "rounds": rounds, "max_episode_steps": limit}
    native = gymnasium.make_vec(SENDER, 2, autoreset_mode=mode, **keywords)
    synced = gymnasium.make_vec(SENDER, 2, "sync", {"autoreset_mode": mode}, **keywords)
    native.reset(), synced.reset()
    for _ in range(9):
        np.testing.assert_equal(native.step(np.arange(2))[:4], synced.step(np.arange(2))[:4])


@pytest.mark.parametrize(("mode", "mean"), [("NextStep", 0.8), ("SameStep", 1)])
def test_only_same_step_autoreset_has_no_empty_steps(mode, mean):
    envs = gymnasium.make_vec(SENDER, 3, partner=np.eye(3), rounds=4, autoreset_mode=mode)
    types, paid = envs.reset(seed=0)[0], []
    for _ in range(20):
        types, rewards, *_ = envs.step(types)
        paid.append(rewards)
    assert np.mean(paid) == mean


@pytest.mark.parametrize("name", [SENDER, RECEIVER])
def test_every_frame_shows_the_move_of_its_step(name):
    """`RenderCollection` takes its frames when `RecordVideo` does, and needs no encoder."""
    env = gymnasium.make(name, rounds=3, render_mode="ansi_list")
    env.reset(seed=0)
    for action in range(3):
        env.step(action)
    verb = "sends" if name == SENDER else "intends"
    dealt, *played = env.render()
    assert verb not in dealt
    assert all(f"{verb} {action}" in frame for action, frame in enumerate(played))


def test_so_does_every_frame_of_the_aec_env():
    env = lewis_env.env(rounds=3, render_mode="ansi")
    env.reset(seed=0)
    for action in range(3):
        env.step(action)
        assert env.render().count("sends") == 1 and "intends" not in env.render()
        env.step(action)
        assert f"intends {action}" in env.render()


def test_supersuits_copies_of_an_unseeded_env_differ():
    supersuit = pytest.importorskip("supersuit")
    env = lewis_env.parallel_env(types=1000)
    env.reset()
    envs = supersuit.concat_vec_envs_v1(supersuit.pettingzoo_env_to_vec_env_v1(env), 4)
    dealt = np.array([envs.reset()[0][::2] for _ in range(5)]).T
    assert len(np.unique(dealt, axis=0)) == 4


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("seed", [None, 0])
def test_copies_deal_alike_only_if_seeded(form, seed):
    def deal(env, **seeding):
        if form == "batch":
            return env.deal()
        dealt = env.reset(**seeding)
        return env.last()[0] if form == "aec" else dealt[0]

    env = FORMS[form](types=100, **({"seed": seed} if form == "batch" else {}))
    deal(env, seed=seed), deal(env)
    first, second = (repr([deal(each) for _ in range(9)]) for each in map(copy.deepcopy, [env] * 2))
    assert (first == second) == (seed is not None)
