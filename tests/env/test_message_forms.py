"""The game of messages in every form of environment."""

import itertools
import pickle
import tracemalloc
from functools import partial

import gymnasium
import numpy as np
import pettingzoo
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, seed_test
from pettingzoo.test.render_test import render_test
from pettingzoo.test.state_test import state_test

import lewis_env
from lewis_agents import frozen
from lewis_agents.neural.torch_state import TorchSettings
from lewis_env import InputError, MessageGame
from lewis_env.envs.codes import Code
from lewis_harness import simulate
from support import assert_mean

SENDER, RECEIVER = IDS = ["lewis/Sender-v0", "lewis/Receiver-v0"]
SMALL = {"attributes": [2, 3], "vocabulary": 4, "length": 3}
VARIANTS = [
    {},
    {"one_hot": True, "distractors": 2, "held_out": 0.2, "error": 0.1},
    {"rounds": 3, "variable_length": True, "length_cost": 0.1, "credit": "share", "error": 0.1},
]
HUGE = {"attributes": [100] * 6, "vocabulary": 100, "length": 30, "held_out": 0.1, "error": 0.01}


def only(meaning, attributes=(2, 3)):
    prior = np.zeros(attributes)
    prior[meaning] = 1
    return {"attributes": attributes, "prior": prior}


class Vandal:
    """Says the same whatever it sees, keeps a copy of all that it is given, and spoils the rest."""

    def __init__(self, observation_space, action_space, rng):
        self.action, self.given = action_space.nvec - 1, []

    def act(self, observation):
        observation[:] = 0
        return self.action

    def learn(self, *game):
        self.given.append([np.copy(each) for each in game])
        for each in game[:2]:
            each[:] = 0

    reveal = learn


class BatchVandal:
    batch_size, __init__ = 3, Vandal.__init__
    learn_batch = reveal = Vandal.learn

    def act_batch(self, observations):
        return np.tile(Vandal.act(self, observations), (len(observations), 1))


@pytest.mark.filterwarnings("ignore::UserWarning")  # PettingZoo prefers equal, Discrete spaces
@pytest.mark.parametrize(
    ("name", "keywords"),
    [*(("message", SMALL | variant) for variant in VARIANTS), ("dialogue", {"rounds": 2})],
)
def test_pettingzoos_checks(name, keywords):
    def make(kind="aec", **more):
        return pettingzoo.make(kind, f"lewis/{name}-v0", **keywords, **more)

    api_test(make(), num_cycles=10)
    seed_test(make, num_cycles=10)
    parallel_api_test(make("parallel"), num_cycles=10)
    parallel_seed_test(partial(make, "parallel"), num_cycles=10)
    render_test(make)
    state_test(make(), make("parallel"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", IDS)
@pytest.mark.parametrize("variant", VARIANTS)
def test_gymnasiums_and_stable_baselines3s_checks(name, variant):
    from stable_baselines3.common.env_checker import check_env as check_for_sb3

    check_env(gymnasium.make(name, **SMALL, **variant).unwrapped)
    check_for_sb3(gymnasium.make(name, **SMALL, **variant))


def test_a_game_as_the_aec_env_shows_it():
    keywords = {"vocabulary": 4, "length": 3, "variable_length": True, "length_cost": 0.125}
    env = lewis_env.env(**only((1, 2)), **keywords, credit="share", render_mode="ansi")
    assert env.observation_space("sender_0") == spaces.MultiDiscrete([3, 4])
    assert env.action_space("sender_0") == spaces.MultiDiscrete([4, 4, 4])
    env.reset(seed=0)
    assert env.last()[0].tolist() == [1, 2]
    assert tuple(env.observe("receiver_0")) == env.nothing["receiver_0"] == (4, 4, 4)
    env.step([3, 0, 2])
    assert env.last()[0].tolist() == [3, 0, 0]
    assert env.state().nonzero()[0].tolist() == [1, 4, 5 + 1, 5 + 4, 10 + 3, 14, 18]
    env.step([1, 0])
    assert env.rewards == {"sender_0": 0.375, "receiver_0": 0.5}
    steps = ("sender_0", (1, 2), (3, 0, 2)), ("receiver_0", (3, 0, 0), (1, 0))
    assert env.last_game() == ((1, 2), steps, ((1, 0),))
    assert env.render() == (
        "meaning [1 2] | sender_0 sees [1 2], sends [3 0 2] | "
        "receiver_0 hears [3 0 0], intends [1 0], responds [1 0]"
    )


def test_one_who_points_responds_with_that_candidate():
    env = lewis_env.parallel_env(**SMALL, distractors=3, render_mode="rgb_array")
    frames = []
    for place in range(4):
        meaning = env.reset(seed=0)[0]["sender_0"]
        frames.append(env.render())
        candidates = env.step({"sender_0": [1, 2, 3]})[0]["receiver_0"][3:].reshape(4, 2)
        rewards = env.step({"receiver_0": place})[1]
        assert env.last_game().responses == (tuple(candidates[place]),)
        assert rewards["sender_0"] == (candidates[place] == meaning).all()
        frames.append(env.render())
    assert len({frame.shape for frame in frames}) == 1
    assert len({frame.tobytes() for frame in frames}) == 5


@pytest.mark.parametrize("action", [1, [1, 2], [1, 2, 4], [0, -1, 0], [1.0, 2.0, 3.0], None])
def test_a_bad_message_is_refused_in_every_form(action):
    aec, view = lewis_env.env(**SMALL), gymnasium.make(SENDER, **SMALL)
    vector, batch = gymnasium.make_vec(SENDER, 1, **SMALL), lewis_env.BatchedGame(**SMALL)
    aec.reset(), view.reset(), vector.reset(), batch.deal()
    for step, message in [(aec.step, action), (view.step, action), (vector.step, [action])]:
        with pytest.raises(InputError, match="3 integers"):
            step(message)
    with pytest.raises(InputError, match="3 integers"):
        batch.send([action])


@pytest.mark.parametrize("make", [gymnasium.make, partial(gymnasium.make_vec, num_envs=5)])
def test_one_hot_is_what_gymnasium_makes_of_the_rows(make):
    rows, vectors = (make(RECEIVER, **SMALL, distractors=1, one_hot=hot) for hot in (False, True))
    space = spaces.MultiDiscrete([4, 4, 4, 2, 3, 2, 3])
    flat = [spaces.flatten(space, row) for row in np.atleast_2d(rows.reset(seed=1)[0])]
    np.testing.assert_array_equal(np.atleast_2d(vectors.reset(seed=1)[0]), flat)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.integers(2, 6), min_size=1, max_size=3),
    st.integers(2, 7),
    st.integers(1, 7),
    st.booleans(),
)
def test_the_default_code_is_perfect_wherever_one_can_be(attributes, vocabulary, length, ends):
    game = MessageGame(attributes, vocabulary, length, variable_length=ends)
    meanings = np.array(list(itertools.product(*map(range, attributes))))
    if game.messages < len(meanings):
        with pytest.raises(InputError, match=r"partner must be given.*too few"):
            gymnasium.make(SENDER, game=game)
        return
    code = Code(game)
    messages = code.say(meanings)
    assert messages.min() >= 0 and messages.max() < vocabulary
    heard = messages * (messages > 0).cumprod(axis=1) if ends else messages
    np.testing.assert_array_equal(code.answer(heard), meanings)
    any_answers = code.answer(np.random.default_rng(0).integers(vocabulary, size=(50, length)))
    assert ((any_answers >= 0) & (any_answers < attributes)).all()


@pytest.mark.parametrize("more", [{}, {"distractors": 1}, {"vocabulary": 2, "length": 3}])
def test_the_two_default_partners_understand_each_other_but_not_an_echo(more):
    game = MessageGame([2, 3], **more)
    speaker = gymnasium.make(RECEIVER, game=game).partner_policy()
    hearer = gymnasium.make(SENDER, game=game).partner_policy()
    assert (speaker.argmax(axis=1) != [0, 1, 2, 3, 4, 5]).all()
    messages = np.stack(
        np.unravel_index(speaker.argmax(axis=1), [game.vocabulary] * game.length), 1
    )
    for partner in (None, hearer):
        envs = gymnasium.make_vec(SENDER, 50, game=game, partner=partner)
        assert envs.step(messages[envs.reset(seed=0)[0] @ [3, 1]])[1].all()
        env = gymnasium.make(SENDER, game=game, partner=partner)
        assert all(env.step(messages[env.reset()[0] @ [3, 1]])[1] for _ in range(20))


def test_every_form_pays_what_the_errors_leave():
    game, right = MessageGame([2, 2, 2], signal_error=0.1), 0.9**3
    batch = lewis_env.BatchedGame(game, 5000, seed=0)
    paid = batch.respond(batch.send(batch.deal()))[0]
    assert_mean(paid, right)
    np.testing.assert_array_equal(paid, (batch.types == batch.responses).all(axis=1))
    for name in IDS:
        envs, env = gymnasium.make_vec(name, 5000, game=game), gymnasium.make(name, game=game)
        assert_mean(envs.step(1 - envs.reset(seed=0)[0])[1], right)
        env.reset(seed=0)
        assert_mean([env.step(1 - env.reset()[0])[1] for _ in range(1000)], right)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("name", IDS)
def test_autoreset_follows_gymnasiums_own_vector_env(name, mode):
    game = {**only((1, 0), (2, 2)), "rounds": 2}
    native = gymnasium.make_vec(name, 3, autoreset_mode=mode, **game)
    synced = gymnasium.make_vec(name, 3, "sync", {"autoreset_mode": mode}, **game)
    assert native.observation_space == synced.observation_space
    np.testing.assert_equal(native.reset(seed=0), synced.reset(seed=0))
    for actions in np.random.default_rng(0).integers(2, size=(7, 3, 2)):
        (*ours, our_infos), (*theirs, their_infos) = native.step(actions), synced.step(actions)
        np.testing.assert_equal(ours, theirs)
        np.testing.assert_equal(*([*i.get("final_obs", [])] for i in (our_infos, their_infos)))


def test_changing_an_observation_or_an_action_changes_no_game():
    env, batch = lewis_env.env(**only((1, 2))), lewis_env.BatchedGame(**only((1, 2)))
    env.reset(seed=0)
    for _ in range(2):
        env.last()[0][:] = env.observe(env.agent_selection)[:] = 0
        action = np.array([1, 2])
        env.step(action)
        action[:] = 0
    assert env.last_game() == ((1, 2), tuple((a, (1, 2), (1, 2)) for a in env.agents), ((1, 2),))
    batch.deal()[:] = batch.send([[1, 2]])[:] = 0
    assert batch.respond([[1, 2]])[0] == 1


@pytest.mark.parametrize("kind", [Vandal, BatchVandal])
@pytest.mark.parametrize("copies", [None, 2])
@pytest.mark.parametrize("name", IDS)
def test_a_learning_partner_gets_rows_of_its_own(name, copies, kind):
    game = MessageGame(**only((1, 2)))
    own = [2, 2] if name == SENDER else [1, 2]
    agent = kind(None, spaces.MultiDiscrete([2, 3] if name == SENDER else [3, 3]), None)
    make = partial(gymnasium.make_vec, num_envs=copies) if copies else gymnasium.make
    env = make(name, game=game, partner=agent, rounds=3)
    env.reset(seed=0)[0][:] = 0
    for _ in range(3):
        observation, reward, *_ = env.step([own] * copies if copies else own)
        assert np.all(reward)
        observation[:] = 0
    learned = ([2, 2], [1, 2], 1) if name == SENDER else ([1, 2], [2, 2], 1)
    assert len(agent.given) == 2 * (copies or 1) * (3 if kind is Vandal else 1)
    for got, expected in zip(agent.given, itertools.cycle([learned, ([1, 2], [2, 2], [1, 2])])):
        assert all((each == value).all() for each, value in zip(got, expected, strict=True))


def test_a_copy_and_a_spec_go_on_the_same():
    env = gymnasium.make(RECEIVER, game=MessageGame(**SMALL, distractors=2, error=0.2))
    again = gymnasium.make(type(env.spec).from_json(env.spec.to_json()))
    env.reset(seed=0), again.reset(seed=0)
    envs = env, again, pickle.loads(pickle.dumps(env))
    assert len({repr([(each.step(1), each.reset()) for _ in range(20)]) for each in envs}) == 1
    with pytest.raises(InputError, match="length is fixed"):
        env.length = 4


def test_a_trillion_meanings_take_little_memory():
    tracemalloc.start()
    try:
        for more in ({}, {"distractors": 3, "one_hot": True}):
            env = lewis_env.env(**HUGE, **more, render_mode="ansi")
            env.reset(seed=0)
            for agent in env.possible_agents:
                env.step(env.action_space(agent).sample()), env.state(), env.render()
            for name in IDS:
                for view in (
                    make(name, **HUGE, **more) for make in (gymnasium.make, gymnasium.make_vec)
                ):
                    view.reset(seed=0), view.step(view.action_space.sample())
        assert tracemalloc.get_traced_memory()[1] < 10e6
    finally:
        tracemalloc.stop()
    with pytest.raises(InputError, match="fits no table"):
        view.partner_policy()


@pytest.mark.parametrize("name", IDS)
def test_ppo_learns_the_default_partners_language(name):
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env

    envs = make_vec_env(name, 32, env_kwargs={"attributes": [3, 3]})
    with TorchSettings():
        model = PPO("MlpPolicy", envs, 0.01, n_steps=8, batch_size=256, seed=0).learn(1280)
    trial = gymnasium.make_vec(name, 100, attributes=[3, 3])
    assert trial.step(model.predict(trial.reset(seed=0)[0], deterministic=True)[0])[1].all()


@pytest.mark.parametrize("name", IDS)
def test_a_table_rule_as_partner_learns_the_callers_language(name):
    env = gymnasium.make(name, attributes=[2, 2], partner="win-stay-lose-inaction")
    env.reset(seed=0)
    for _ in range(200):
        env.step(env.reset()[0][::-1])
    np.testing.assert_array_equal(env.partner_policy(), np.eye(4)[[0, 2, 1, 3]])


class Mirror:
    def greedy_batch(self, observations):
        return observations[:, ::-1]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", IDS)
@pytest.mark.parametrize("mode", ["sync", "vector_entry_point"])
def test_an_agent_without_a_table_can_be_a_fixed_partner(name, mode):
    for partner in (Mirror(), frozen(Mirror())):
        envs = gymnasium.make_vec(name, 3, mode, attributes=[100] * 6, partner=partner, rounds=9)
        observations = envs.reset(seed=0)[0]
        for _ in range(3):
            observations, rewards, *_ = envs.step(observations[:, ::-1])
            assert rewards.all()
    with pytest.raises(InputError, match="the partner's greedy_batch"):
        gymnasium.make(RECEIVER, **SMALL, partner=Mirror()).reset()


def test_a_trained_receiver_understands_its_sender_in_a_view():
    game = MessageGame([5] * 4, credit="share")
    trained = simulate(game, "compositional", runs=1, seed=0, workers=1).agents(0)
    envs = gymnasium.make_vec(SENDER, 50, game=game, partner=trained.receiver)
    assert envs.step(trained.sender.greedy_batch(envs.reset(seed=0)[0]))[1].mean() > 0.99
    with pytest.raises(InputError, match="partner must be an agent with the spaces"):
        gymnasium.make(SENDER, attributes=[3, 3], partner=trained.receiver)
