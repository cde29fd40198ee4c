"""Feedback loops in every form of environment."""

import runpy
from functools import partial

import gymnasium
import numpy as np
import pettingzoo
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers import TimeLimit
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, seed_test
from pettingzoo.test.render_test import render_test

import lewis_env
from lewis_agents.neural.torch_state import TorchSettings
from lewis_env import Game, InputError
from support import ROOT, assert_share

SENDER, RECEIVER = IDS = ["lewis/Sender-v0", "lewis/Receiver-v0"]
TYPES = 11
SAME = np.eye(TYPES)
# It starts at 0, and each response is added to the type. So what one observes is a running sum.
ADDING = Game(prior=SAME[0], transitions=SAME[np.add.outer(*[range(TYPES)] * 2) % TYPES])


class Echo:
    """A learner in name only, which counts its games."""

    def __init__(self):
        self.acted, self.learned = [], []

    def act(self, observation):
        self.acted.append(observation)
        return observation

    def learn(self, observation, action, reward):
        self.learned.append((observation, reward))

    def policy(self):
        return SAME


class BatchEcho:
    batch_size, policy = 2, Echo.policy

    def act_batch(self, observations):
        return observations

    def learn_batch(self, observations, actions, rewards):
        pass


PARTNERS = {"fixed": SAME.copy, "learning": Echo, "in batches": BatchEcho}


@pytest.mark.filterwarnings("error")
def test_official_checks_pass_without_warnings():
    from stable_baselines3.common.env_checker import check_env as check_for_sb3

    def make(kind="aec", **more):
        return pettingzoo.make(kind, "lewis/feedback-v0", rounds=3, error=0.1, **more)

    api_test(make(), num_cycles=10)
    seed_test(make, num_cycles=10)
    parallel_api_test(make("parallel"), num_cycles=10)
    parallel_seed_test(partial(make, "parallel"), num_cycles=10)
    render_test(make)
    for name in IDS:
        for partner in (SAME, Echo()):
            check_env(gymnasium.make(name, game=ADDING, partner=partner).unwrapped)
            check_for_sb3(gymnasium.make(name, game=ADDING, partner=partner, rounds=3))


def test_the_id_makes_a_loop_of_any_game():
    make = partial(pettingzoo.make, "aec", "lewis/feedback-v0")
    assert make(types=4).game == make(game=Game(4)).game == Game(4, transitions="retry")
    assert make(game=ADDING).game == make(**ADDING.keywords()).game == ADDING


def test_by_default_an_episode_is_long_enough_for_the_loop_to_matter():
    forms = [lewis_env.env, lewis_env.parallel_env]
    forms += [partial(make, SENDER) for make in (gymnasium.make, gymnasium.make_vec)]
    assert [(form(game=ADDING).rounds, form().rounds) for form in forms] == [(100, 1)] * 4


def test_the_aec_env_ends_on_the_next_game_and_shows_the_last():
    env = lewis_env.env(ADDING, rounds=2, render_mode="ansi")
    for _ in range(2):
        env.reset()
        seen = []
        for _ in env.agent_iter():
            observation, _, terminated, truncated, _ = env.last()
            seen.append(observation)
            env.step(None if terminated or truncated else 2)
        assert seen == [0, 2, 2, 2, 4, env.nothing]
        assert env.state().nonzero()[0].tolist() == [4, TYPES + 4]
        assert env.render().startswith("type 2 |") and env.render().endswith("| next type 4")


def test_a_truncated_parallel_env_shows_what_a_longer_one_does():
    game = Game(5, transitions=np.random.default_rng(0).dirichlet([1] * 5, (5, 5)), error=0.2)
    short, long = (lewis_env.parallel_env(game, rounds=rounds) for rounds in (3, 4))
    for seed in range(10):
        assert short.reset(seed=seed) == long.reset(seed=seed)
        while short.agents:
            actions = dict.fromkeys(short.agents, seed % 5)
            assert short.step(actions)[:2] == long.step(actions)[:2]
        np.testing.assert_array_equal(short.state(), long.state())


@pytest.mark.parametrize("partner", PARTNERS)
@pytest.mark.parametrize("name", IDS)
@pytest.mark.parametrize("rounds", [3, 50])
def test_a_view_ends_on_the_next_game_and_begins_from_the_prior(name, partner, rounds):
    env = TimeLimit(
        gymnasium.make(name, game=ADDING, partner=PARTNERS[partner](), rounds=rounds), 3
    )
    for _ in range(2):
        assert env.reset()[0] == 0
        steps = [env.step(action) for action in (0, 2, 3)]
        assert [step[0] for step in steps] == [0, 2, 5]
        assert [step[1:4] for step in steps] == [
            (1, False, False),
            (0, False, False),
            (0, False, True),
        ]


def test_a_learning_sender_learns_from_each_game_in_which_it_acts():
    sender = Echo()
    env = gymnasium.make(RECEIVER, game=ADDING, partner=sender, rounds=3)
    env.reset(), env.reset()
    env.step(1), env.step(1), env.step(1)
    assert sender.acted == [0, 1, 2] and sender.learned == [(0, 0), (1, 1), (2, 0)]
    env.reset(), env.step(0), env.reset()  # the open game gets the answer that 0 last got
    assert sender.acted[3:] == [0, 0, 0] and sender.learned[3:] == [(0, 1), (0, 1)]


def test_a_learning_sender_needs_a_policy():
    class Opaque:
        act, learn = Echo.act, Echo.learn

    with pytest.raises(InputError, match=r"policy\(\) in a feedback loop"):
        gymnasium.make(RECEIVER, game=ADDING, partner=Opaque())


@pytest.mark.parametrize("partner", PARTNERS)
@pytest.mark.parametrize("name", IDS)
@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
@pytest.mark.parametrize("limits", [{"rounds": 3}, {"max_episode_steps": 2}, {"rounds": 1}])
def test_vector_copies_are_the_chains_of_gymnasiums_own(name, partner, mode, limits):
    def play(envs):
        rng, seen = np.random.default_rng(0), [envs.reset(seed=0)[0]]
        for step in range(9):
            observations, rewards, terminated, truncated, infos = envs.step(rng.integers(9, size=4))
            seen += [observations, rewards, terminated, truncated, [*infos.get("final_obs", [])]]
            anew = (terminated | truncated) & (mode == "Disabled")
            anew[step % 4] |= step in (0, 5)  # so that the copies fall out of step
            if anew.any():
                seen.append(envs.reset(options={"reset_mask": anew})[0])
        return seen

    native = gymnasium.make_vec(
        name, 4, game=ADDING, partner=PARTNERS[partner](), autoreset_mode=mode, **limits
    )
    synced = gymnasium.make_vec(
        name, 4, "sync", {"autoreset_mode": mode}, game=ADDING, partner=SAME, **limits
    )
    np.testing.assert_equal(play(native), play(synced))


def test_a_batch_is_independent_chains_until_it_is_restarted():
    prior, copies = np.array([0.2, 0.8]), 20_000
    transitions = np.array([[[0.9, 0.1], [0.5, 0.5]], [[0.3, 0.7], [0.0, 1.0]]])
    game = Game(prior=prior, transitions=transitions, type_error=0.3, response_error=0.25)
    batch = lewis_env.BatchedGame(game, copies, seed=0)
    batch.send(batch.deal())
    batch.respond(np.zeros(copies, int))
    before = 2 * batch.types + batch.responses
    batch.deal()
    chances = np.outer(prior, [0.75, 0.25])[..., None] * transitions
    assert_share(np.bincount(2 * before + batch.types, minlength=8), copies, chances.ravel())
    batch.restart()
    batch.deal()
    chances = np.outer(chances.sum(axis=2), prior)
    assert_share(np.bincount(2 * before + batch.types), copies, chances.ravel())


def test_ppo_waits_only_if_it_looks_ahead():
    responses = runpy.run_path(str(ROOT / "examples/discount.py"))["responses"]
    with TorchSettings():
        assert responses(discount=0, seed=0) == ["harvest", "harvest"]
        assert responses(discount=0.9, seed=0) == ["wait", "harvest"]
