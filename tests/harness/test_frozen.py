import pickle

import numpy as np
import pytest

import lewis_env
from lewis_agents import Frozen, frozen
from lewis_env import Game, InputError, chain
from lewis_harness import compare, load, simulate
from plain_agents import ALONE, GAME, Counted, Silent
from support import WinStay, agent_of, assert_mean


@pytest.mark.parametrize("options", [{}, {"criterion": "greedy"}, {"engine": "env"}])
def test_a_frozen_perfect_pair_is_perfect(options):
    sender, receiver = map(frozen, lewis_env.perfect_policies(GAME))
    results = simulate(GAME, sender=sender, receiver=receiver, runs=20, **ALONE, **options)
    assert results.engine == options.get("engine", "compiled")
    assert (results.games == 1).all() and results.converged.all()
    assert results.success == pytest.approx(1) and (results.columns["earned"] == 1).all()


def test_a_frozen_trained_pair_earns_what_it_was_worth():
    results = simulate(GAME, "roth-erev", runs=2, max_games=300, **ALONE)
    again = simulate(GAME, frozen(results.agents(1)), runs=200, max_games=100, **ALONE)
    assert again.success == pytest.approx(results.success[1])
    assert_mean(again.columns["earned"], results.success[1])


@pytest.mark.parametrize("engine", ["compiled", "env"])
def test_the_partner_of_a_frozen_sender_is_still_relabelled(engine):
    class Echo(lewis_env.make_learner("exclusive").__class__):
        def start(self, observations, actions):
            return np.arange(observations), np.zeros(actions)

    options = {"runs": 100, "max_games": 1, "hold": 0, "engine": engine}
    results = simulate(Game(3), sender=frozen(np.eye(3)), receiver=Echo(), **options, **ALONE)
    assert_mean(results.success, 1 / 3)


def test_a_fresh_receiver_learns_a_frozen_senders_code():
    code = np.eye(4)[[2, 0, 3, 1]]
    results = simulate(GAME, sender=frozen(code), receiver="exclusive", runs=3, hold=200, **ALONE)
    assert results.engine == "compiled"
    np.testing.assert_array_equal(results.agents(2).sender.policy(), code)
    np.testing.assert_array_equal(results.agents(2).receiver.policy(), code.T)


def test_what_is_frozen_stays_as_it_was():
    agent = agent_of(WinStay, 2, 2)
    learner = frozen(agent)
    agent.learn(0, 1, 1.0)
    assert learner == Frozen(policy=[[0.5, 0.5]] * 2) == pickle.loads(pickle.dumps(learner))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([[0.5, 0.6], [1, 0]], "sum to 1"),
        ([[np.nan, 1], [1, 0]], "matrix"),
        ([1, 0], "matrix"),
        ("q-learning", "Train it first"),
        (WinStay, "Train it first"),
        (agent_of(Silent), r"no policy\(\)"),
    ],
)
def test_what_cannot_be_frozen_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        frozen(given)


def test_a_chain_is_not_frozen_as_a_pair():
    with pytest.raises(InputError, match="Pick each"):
        frozen(simulate(chain(Game(2)), "roth-erev", runs=1, max_games=5, **ALONE).agents(0))


def test_a_frozen_agent_of_the_wrong_size_is_refused_before_any_work(tmp_path):
    made = Counted.made
    with pytest.raises(InputError, match=r"3 observations and 3 actions.* has 4 and 4"):
        compare(GAME, [Counted, frozen(np.eye(3))], out=tmp_path / "out")
    assert Counted.made == made and not (tmp_path / "out").exists()


def test_a_folder_tells_frozen_learners_apart(tmp_path):
    right, wrong = frozen(np.eye(2)), frozen([[1, 0], [1, 0]])
    simulate(Game(2), right, runs=2, max_games=5, out=tmp_path, **ALONE)
    with pytest.raises(InputError, match="this job lacks"):
        simulate(Game(2), wrong, out=tmp_path, workers=1)
    compare(Game(2), [wrong, frozen(np.eye(2))], runs=3, out=tmp_path, workers=1)
    assert [results.success.tolist() for results in load(tmp_path)] == [[0.5] * 3, [1] * 3]


def test_a_tensor_that_needs_gradients_is_refused_by_name():
    torch = pytest.importorskip("torch")
    with pytest.raises(InputError, match="what is frozen"):
        frozen(torch.eye(2, requires_grad=True))
