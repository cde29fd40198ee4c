import copy
import inspect
import multiprocessing
import random
import re
import threading
from importlib import import_module

import gymnasium
import numpy as np
import pytest
import torch
from stable_baselines3 import A2C, DQN
from stable_baselines3.common import utils
from torch.distributions import Categorical

from lewis_agents import SB3, frozen
from lewis_agents.neural import sb3
from lewis_env import Game, InputError, MessageGame
from lewis_harness import simulate
from support import WinStay, agent_of, assert_same_runs, assert_share


@pytest.mark.parametrize("spec", ["ppo-tuned", "a2c-tuned", "dqn-tuned"])
def test_two_models_learn_at_the_same_time(spec):
    results = simulate(
        Game(2), spec, runs=3, max_games=12_000, seed=0, criterion="greedy", workers=1
    )
    assert results.engine == "env" and results.converged.sum() >= 2
    assert not (results.games[results.converged] % agent_batch(spec)).any()


def agent_batch(spec):
    return getattr(sb3, spec.replace("-", "_")).batch_size


@pytest.mark.parametrize("role", ["sender", "receiver"])
def test_a_model_learns_with_a_table_rule(role):
    model = {role: "a2c-tuned:n_envs=8"}
    results = simulate(Game(2), "q-learning", runs=3, max_games=1500, seed=0, workers=1, **model)
    assert results.converged.sum() >= 2


@pytest.mark.parametrize(
    "spec", ["ppo:n_steps=8,batch_size=8", "a2c", "dqn:learning_starts=8,schedule_games=200"]
)
def test_a_model_counts_every_game_and_samples_its_exact_policy(spec):
    agent = agent_of(spec)
    for game in range(40):
        agent.learn(game % 2, action := agent.act(game % 2), float(action == 1))
    assert agent.model.num_timesteps == 40
    drawn = agent.model.predict(np.zeros((5000, 1), np.int64).ravel())[0]
    if "dqn" in spec:  # its predict() explores for a whole batch at once
        drawn = np.array([agent.model.predict(np.int64(0))[0] for _ in range(2000)])
    assert_share(np.bincount(drawn, minlength=3), len(drawn), agent.policy()[0])
    agent.close()


def test_stock_means_the_librarys_defaults():
    assert sb3.ppo.settings == sb3.a2c.settings == sb3.dqn.settings == {}
    default = inspect.signature(DQN).parameters["exploration_final_eps"].default
    assert sb3.dqn.least_exploration == default
    note = simulate(Game(8), "dqn", runs=1, max_games=10, seed=0).summary()["note"]
    assert "its exploration caps success at 0.9147" in note  # (1 − 0.05·7/8)² + 7·(0.05/8)²


def test_runs_do_not_depend_on_the_cap_on_workers_or_on_the_callers_state():
    def state():
        numbers = (
            random.getstate(),
            np.random.get_state()[1].tolist(),
            torch.get_rng_state().tolist(),
        )
        return numbers, torch.get_num_threads()

    def play(**keywords):
        return simulate(Game(2), "dqn-tuned:schedule_games=600", runs=2, seed=0, **keywords)

    torch.set_num_threads(2)
    before = state()
    alone = play(max_games=3000, workers=1)
    assert state() == before and alone.converged.any()
    torch.set_num_threads(1)
    assert_same_runs(alone, play(max_games=3000, workers=2))
    assert (play(max_games=4000, workers=1).games == alone.games)[alone.converged].all()


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_an_exception_leaves_nothing_behind(error):
    closed = []

    class Watched(A2C):
        def learn(self, *arguments, **keywords):
            try:
                return super().learn(*arguments, **keywords)
            finally:
                closed.append(True)

    class Breaking(WinStay):
        def learn(self, observation, action, reward):
            raise error

    threads = set(threading.enumerate())
    with pytest.raises(error):
        simulate(Game(2), sender=SB3(Watched), receiver=Breaking, runs=1)
    assert (
        closed and set(threading.enumerate()) <= threads and not multiprocessing.active_children()
    )


@pytest.mark.parametrize(
    ("spec", "cause"), [("ppo:gama=0", "Did you mean 'gamma'"), ("ppo:batch_size=1", "refuses")]
)
def test_bad_settings(spec, cause):
    with pytest.raises(InputError, match=cause):
        simulate(Game(2), spec, runs=1)


def test_another_class_with_the_interface_is_a_learner():
    results = simulate(
        Game(2), "sb3_contrib:RecurrentPPO:n_steps=8,batch_size=8", runs=1, max_games=8
    )
    assert 0.4 < results.success[0] < 0.6


@pytest.mark.parametrize("role", ["Sender", "Receiver"])
@pytest.mark.parametrize("spec", ["a2c:learning_rate=0.02", "dqn:learning_starts=8"])
def test_a_copy_in_the_middle_of_a_rollout_goes_on_the_same(role, spec):
    def play(env, games):
        steps = [env.step(game % 3)[:2] for game in range(games)]
        return steps, env.partner_policy().tolist()

    env = gymnasium.make(f"lewis/{role}-v0", partner=spec, rounds=100)
    env.reset(seed=0)
    play(env, 13)
    twin = copy.deepcopy(env)
    assert play(env, 20) == play(twin, 20)


def test_a_model_that_was_changed_from_outside_is_not_copied():
    agent = agent_of("a2c")
    agent.policy()
    agent.model.policy.action_net.bias.data[0] = 3
    with pytest.raises(InputError, match="changed from outside"):
        copy.deepcopy(agent)


def test_verbose_prints_the_librarys_log(capsys):
    agent = agent_of("dqn:verbose=1,stats_window_size=2")
    for reward in (0, 0, 1, 0, 0):
        agent.learn(0, agent.act(0), reward)
    assert re.search(r"ep_rew_mean +\| 0.5 ", capsys.readouterr().out)


def test_tensorboard_gets_a_log_for_each_agent(tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    learner = SB3("DQN", {"tensorboard_log": tmp_path})
    simulate(Game(2), learner, runs=1, max_games=12, seed=0, workers=1)
    logs = [events.EventAccumulator(str(folder)).Reload() for folder in tmp_path.iterdir()]
    assert [len(log.Scalars("rollout/ep_rew_mean")) for log in logs] == [3, 3]


def test_a_log_without_tensorboard_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(utils, "SummaryWriter", None)
    with pytest.raises(InputError, match="pip install tensorboard"):
        agent_of(SB3("A2C", {"tensorboard_log": tmp_path}))


def test_the_callers_distributions_are_still_checked():
    agent = agent_of("a2c")
    agent.learn(0, agent.act(0), 1.0), agent.policy()
    with pytest.raises(ValueError, match="Simplex"):
        Categorical(torch.tensor([-1.0, 2.0]))


def test_a_network_with_dropout_is_read_as_it_acts():
    network = {"activation_fn": torch.nn.Dropout}
    agent = agent_of(SB3("A2C", {"policy_kwargs": network, "learning_rate": 0.1}))
    for _ in range(5):
        agent.learn(0, agent.act(0), 1.0)
    read = agent.policy()
    agent.model.policy.eval()
    acting = agent.model.policy.get_distribution(torch.arange(2)).distribution.probs
    np.testing.assert_allclose(read, acting.detach(), atol=1e-6)


@pytest.mark.parametrize(
    "spec",
    [
        "a2c:n_envs=4,n_steps=2,learning_rate=0.05",
        "ppo:n_envs=4,n_steps=2,batch_size=8,n_epochs=1",
        "dqn:n_envs=4,learning_starts=8,train_freq=3,schedule_games=700",
        "sb3_contrib:RecurrentPPO:n_envs=4,n_steps=8,batch_size=32,n_epochs=1",
    ],
)
def test_a_batch_in_parts_is_played_as_the_whole_one(spec):
    whole, in_parts = agent_of(spec), agent_of(spec)
    for observations in np.random.default_rng(0).integers(2, size=(20, 4)):
        actions = whole.act_batch(observations)
        parts = [in_parts.act_batch(part) for part in np.split(observations, [1, 3])]
        assert np.concatenate(parts).tolist() == actions.tolist()
        for agent in (whole, in_parts):
            agent.learn_batch(observations, actions, 1.0 * (actions == observations))
    np.testing.assert_array_equal(whole.policy(), in_parts.policy())


@pytest.mark.parametrize(
    ("sender", "receiver", "distractors"),
    [
        ("a2c-tuned", "dqn-tuned", 0),
        ("dqn-tuned", "ppo-tuned:policy_kwargs={'net_arch':[32]},learning_rate=0.02", 1),
    ],
)
def test_models_play_a_game_of_messages(sender, receiver, distractors):
    game = MessageGame([2], vocabulary=2, length=2, distractors=distractors)
    options = {"threshold": 0.9, "hold": 0, "keep": True, "seed": 0, "workers": 1}
    results = simulate(game, sender=sender, receiver=receiver, runs=1, max_games=6000, **options)
    assert results.converged.all()
    trained = results.agents(0)
    again = simulate(game, frozen(trained), runs=1, max_games=1, **options)
    assert again.success == results.success
    model, seen = trained.sender.unwrapped, np.array([[0], [1]])
    assert (model.policy().argmax(axis=1) == model.greedy_batch(seen) @ [2, 1]).all()


@pytest.mark.parametrize(("gamma", "response"), [(0, 0), (0.9, 1)])
def test_the_discount_decides_whether_a_model_gives_up_a_payoff_for_a_better_type(gamma, response):
    leads_on = [[[1, 0], [0, 1]], [[1, 0], [1, 0]]]
    loop = Game(2, payoffs=[[0.2, 0], [1, 1]], transitions=leads_on)
    learners = {"sender": frozen(np.eye(2)), "receiver": f"a2c-tuned:gamma={gamma},ent_coef=0"}
    results = simulate(loop, **learners, runs=1, max_games=8000, keep=True, seed=0, workers=1)
    assert results.agents(0).receiver.policy()[0, response] > 0.8


def test_in_a_feedback_loop_a_model_learns_from_the_game_that_follows():
    loop = Game(2, transitions=[[[0, 1], [1, 0]], [[0, 1], [1, 0]]])
    options = {"runs": 1, "max_games": 40, "checkpoints": [40], "seed": 0, "workers": 1}
    options |= {"keep": True, "hold": 0, "receiver": "q-learning"}
    results = simulate(loop, sender="dqn:buffer_size=50", **options)
    agent = results.agents(0).sender.unwrapped
    memory, types = agent.model.replay_buffer, results.replay(0).history["type"].to_numpy()
    np.testing.assert_array_equal(memory.observations[:39].ravel(), types[:39])
    np.testing.assert_array_equal(memory.next_observations[:39].ravel(), types[1:])
    assert not memory.dones.any()
    assert not copy.deepcopy(agent).model.replay_buffer.dones.any()
    myopic = simulate(loop, sender="dqn:buffer_size=50,gamma=0", **options)
    assert myopic.agents(0).sender.unwrapped.model.replay_buffer.dones[:40].all()
    with pytest.raises(InputError, match="each of its 4 envs must be one chain"):
        simulate(loop, sender="a2c:n_envs=4", **options)


@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec])
@pytest.mark.parametrize("view", ["lewis/Sender-v0", "lewis/Receiver-v0"])
def test_a_view_of_a_feedback_loop_refuses_a_partner_whose_discount_it_would_ignore(make, view):
    loop, two = Game(2, transitions="retry"), gymnasium.spaces.Discrete(2)
    for partner in ("a2c", sb3.a2c(two, two, np.random.default_rng(0))):
        with pytest.raises(InputError, match="gamma=0"):
            make(view, game=loop, partner=partner)
    make(view, game=loop, partner="a2c:gamma=0").close()


@pytest.mark.parametrize("name", ["PPO", "A2C", "DQN"])
def test_resets_that_always_come_before_the_first_update_are_refused(name):
    known = inspect.signature(getattr(import_module("stable_baselines3"), name)).parameters
    first = known["learning_starts" if name == "DQN" else "n_steps"].default
    schedule = [{"every": first - 1, "reset": "receiver"}]
    with pytest.raises(InputError, match=f"batch of {first:,}, so it would never learn"):
        simulate(Game(2), name.lower(), schedule=schedule, max_games=3 * first)
