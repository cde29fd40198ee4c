import pickle

import numpy as np
import pettingzoo
import pytest
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, seed_test
from pettingzoo.test.render_test import render_test
from pettingzoo.test.state_test import state_test
from pettingzoo.utils import aec_to_parallel

import lewis_env
from lewis_env import InputError, OrderError
from support import assert_share


def play(env, signal=0, response=0):
    env.reset()
    seen = env.last()[0]
    env.step(signal)
    heard = env.last()[0]
    env.step(response)
    return int(seen), int(heard), env.rewards["sender_0"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("keywords", [{}, {"rounds": 4}, {"one_hot": True}, {"error": 0.2}])
def test_official_checks_pass_without_warnings(keywords):
    def make(kind="aec", **more):
        return pettingzoo.make(kind, "lewis/signaling-v0", types=4, **keywords, **more)

    api_test(make(), num_cycles=50)
    seed_test(make)
    parallel_api_test(make("parallel"), num_cycles=50)
    parallel_seed_test(lambda: make("parallel"))
    render_test(make)


def test_env_is_a_class_to_test_against_and_to_derive_from():
    class Counting(lewis_env.env):
        def __init__(self, steps, size):
            super().__init__(types=size)
            self.steps = steps

        def step(self, action):
            self.steps += 1
            super().step(action)

    class Plain(lewis_env.env):
        pass

    own = Counting(10, size=4)
    own.reset()
    own.step(3)
    assert (own.steps, own.agent_selection) == (11, "receiver_0")
    assert isinstance(lewis_env.env(types=3), lewis_env.env)
    guessing = lewis_env.GuessingGame(6)
    for made in lewis_env.env(guessing), lewis_env.env(Objects=6), lewis_env.env({"objects": 6}):
        assert isinstance(made, lewis_env.env) and made.possible_agents == ["agent_0", "agent_1"]
        assert type(made).__name__ == "GuessingEnv"
    with pytest.raises(lewis_env.InputError, match=r"Plain cannot play .*GuessingEnv"):
        Plain(guessing)


def test_official_state_check():
    state_test(lewis_env.env(), lewis_env.parallel_env())


def test_frequencies_of_types_and_of_each_error():
    env = lewis_env.env(prior=[1, 2, 5], type_error=0.1, signal_error=0.2, response_error=0.3)
    env.reset(seed=0)
    rows = []
    for _ in range(30_000):
        seen, heard, reward = play(env, signal=1, response=2)
        game = env.last_game()
        assert reward == (game.type == game.responses[0])
        rows.append((game.type, (seen - game.type) % 3, heard, game.responses[0]))
    types, slips, heard, made = (np.bincount(column) for column in np.array(rows).T)
    assert_share(types, len(rows), np.array([1, 2, 5]) / 8)
    assert_share(slips, len(rows), np.array([0.9, 0.05, 0.05]))
    assert_share(heard, len(rows), np.array([0.1, 0.8, 0.1]))
    assert_share(made, len(rows), np.array([0.15, 0.15, 0.7]))
    assert_share(sum(row[1:] == (0, 1, 2) for row in rows), len(rows), 0.9 * 0.8 * 0.7)


@pytest.mark.parametrize("rounds", [1, 5])
def test_each_agent_is_paid_once_a_game_by_both_routes(rounds):
    env = lewis_env.env(
        sender_payoffs=np.full((2, 2), 2), receiver_payoffs=np.full((2, 2), 3), rounds=rounds
    )
    env.reset(seed=0)
    by_last, by_rewards = (dict.fromkeys(env.possible_agents, 0) for _ in range(2))
    for agent in env.agent_iter():
        _, reward, terminated, truncated, _ = env.last()
        by_last[agent] += reward
        ending = terminated, truncated
        env.step(None if terminated or truncated else 0)
        for name, paid in env.rewards.items():
            by_rewards[name] += paid
    assert by_last == by_rewards == {"sender_0": 2 * rounds, "receiver_0": 3 * rounds}
    assert ending == (rounds == 1, rounds > 1)


def test_a_seed_fixes_many_episodes_and_a_pickle_goes_on_the_same():
    def episodes(seed, env=None):
        env = env or lewis_env.env(types=5, error=0.3)
        env.reset(seed=seed)
        return env, [play(env) for _ in range(300)]

    env, first = episodes(1)
    copy = pickle.loads(pickle.dumps(env))
    assert [play(env) for _ in range(2000)] == [play(copy) for _ in range(2000)]
    assert first == episodes(1)[1] == episodes(1, env)[1] != episodes(2)[1]


def test_the_receiver_learns_nothing_of_the_type_but_the_signal():
    env, views = lewis_env.env(types=4), {}
    for seed in range(60):
        env.reset(seed=seed)
        true_type = int(env.last()[0])
        before = env.observe("receiver_0"), env.infos["receiver_0"], env.rewards["receiver_0"]
        env.step(2)
        views[true_type] = repr((before, env.last(), env.observe("sender_0"), env.infos))
    assert len(views) == 4 and len(set(views.values())) == 1


@pytest.mark.parametrize("action", [-1, 3, 1.0, None, "1", np.array([1, 2])])
def test_a_bad_action_is_refused_and_the_game_goes_on(action):
    env = lewis_env.env(types=3)
    env.reset(seed=0)
    with pytest.raises(InputError, match="sender_0's action must be an integer from 0 to 2"):
        env.step(action)
    env.step(np.array(1, np.int32))
    assert env.last()[0] == 1


def test_call_order_is_checked():
    env = lewis_env.env()
    for call in (lambda: env.step(0), env.last, env.agent_iter, env.state):
        with pytest.raises(OrderError, match="reset"):
            call()
    play(env)
    with pytest.raises(InputError, match="None"):
        env.step(0)
    env.step(None), env.step(None)
    with pytest.raises(OrderError, match="over"):
        env.step(None)


def test_parallel_form_passes_the_signal_and_ignores_the_off_turn_action():
    with pytest.raises(AssertionError):
        aec_to_parallel(lewis_env.env())
    env = lewis_env.parallel_env(types=4)
    for seed in range(10):
        seen = env.reset(seed=seed)[0]["sender_0"]
        observations, rewards, *_ = env.step({"sender_0": 3 - seen, "receiver_0": 0})
        assert observations["receiver_0"] == 3 - seen and not any(rewards.values())
        _, rewards, terminated, *_ = env.step({"sender_0": 0, "receiver_0": seen})
        assert rewards == {"sender_0": 1, "receiver_0": 1} and all(terminated.values())


def test_rendering_shows_the_game(capsys):
    env = lewis_env.env(prior=[0, 1], render_mode="ansi")
    play(env, 0, 1)
    line = "type 1 | sender_0 sees 1, sends 0 | receiver_0 hears 0, intends 1, responds 1"
    assert env.render() == line
    play(lewis_env.env(prior=[0, 1], render_mode="human"), 0, 1)
    assert capsys.readouterr().out.endswith(line + "\n")
    env = lewis_env.env(prior=[0, 1], render_mode="rgb_array")
    pictures = [(play(env, signal), env.render())[1] for signal in (0, 1)]
    assert pictures[0].dtype == np.uint8 and not np.array_equal(*pictures)
