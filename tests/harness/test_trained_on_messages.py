import pickle

import numpy as np
import pytest

import lewis_harness
from lewis_agents import frozen
from lewis_env import Game, InputError, MessageGame
from lewis_harness import cross_play
from message_agents import (
    SMALL,
    InBatches,
    simulate,
)


@pytest.mark.parametrize("learner", ["q-learning", InBatches])
def test_trained_agents_are_frozen_in_the_games_labels(learner):
    results = simulate(SMALL, learner, runs=3)
    trained = pickle.loads(pickle.dumps(results.agents(2)))
    assert trained.sender.has_policy == (learner == "q-learning")
    together = simulate(SMALL, frozen(trained), max_games=5)
    assert (together.games == 1).all() and (together.success == 1).all()
    assert simulate(SMALL, sender=frozen(trained.sender), receiver=InBatches).converged.all()
    names = [repr(frozen(results.agents(run).sender)) for run in (2, 1)]
    assert repr(frozen(trained.sender)) == names[0] != names[1]
    with pytest.raises(InputError, match="its place in this game"):
        simulate(SMALL, frozen(trained.sender))


@pytest.mark.parametrize("learner", ["q-learning", InBatches])
def test_what_a_frozen_agent_was_trained_on_is_not_held_out_from_it(learner, tmp_path):
    game = MessageGame([3, 3], held_out=[[0, 1], [1, 2]])
    other, fewer = (game.replace(held_out=rows) for rows in ([[0, 1], [2, 2]], [[1, 2]]))
    brief = {"runs": 1, "max_games": 64, "keep": True}
    trained = pickle.loads(pickle.dumps(simulate(game, learner, **brief).agents(0)))

    def is_tested(game, *learner, **keywords):
        return simulate(game, *learner, **keywords, **brief).summary()["held_out_success_runs"]

    assert is_tested(game, frozen(trained)) and is_tested(fewer, frozen(trained))
    assert not is_tested(other, sender=learner, receiver=frozen(trained.receiver))
    results = simulate(other, frozen(trained), checkpoints=[10], out=tmp_path, **brief)
    assert np.isnan(results.columns["curve_held_out_success"]).all()
    assert "held-out meanings" not in results.replay(0).story
    (saved,) = lewis_harness.load(tmp_path)
    assert "a frozen agent was trained on meanings that" in " ".join(repr(saved).split())
    again = frozen((saved if learner == "q-learning" else results).agents(0))
    assert is_tested(game, again) and not is_tested(other, again)  # frozen, it learned no more


def test_training_counts_in_every_phase_and_only_where_the_prior_allows():
    game = MessageGame([2, 2], prior=[1, 1, 1, 0])
    test = MessageGame([2, 2], held_out=[[1, 1]])
    cases = [(game, [], 1), (game, [{"at": 9, "prior": [1] * 4}], 0), (Game(4), [], 0)]
    for training, schedule, tested in cases:
        results = simulate(training, "q-learning", runs=1, max_games=20, schedule=schedule)
        tests = simulate(test, frozen(results.agents(0)), runs=1, max_games=1)
        assert tests.summary()["held_out_success_runs"] == tested


def test_cross_play_is_what_the_agents_do_together():
    tabled, played = simulate(SMALL, "win-stay-lose-inaction"), simulate(SMALL, InBatches, runs=3)
    meanings = np.array([*np.ndindex(2, 2)])
    for senders, receivers in [(played, played), (tabled, played)]:
        matrix = cross_play(senders, receivers, workers=1)
        for first, second in np.ndindex(matrix.shape):
            said = senders.agents(first).sender.greedy_batch(meanings)
            named = receivers.agents(second).receiver.greedy_batch(said)
            assert matrix[first, second] == (named == meanings).all(axis=1).mean()
    noisy = SMALL.replace(response_error=0.1)
    np.testing.assert_allclose(cross_play(tabled, game=noisy).diagonal(), 0.81)
    np.testing.assert_allclose(
        cross_play(played, game=noisy, workers=1).diagonal(), 0.81, atol=0.044
    )


def test_a_folder_gives_its_agents_again(tmp_path):
    results = simulate(SMALL, "message_agents:InBatches", keep=True, out=tmp_path)
    meanings = np.array([*np.ndindex(2, 2)])
    loaded = lewis_harness.load(tmp_path)[0].agents(1)
    said = results.agents(1).sender.greedy_batch(meanings)
    np.testing.assert_array_equal(loaded.receiver.act_batch(said), meanings)


@pytest.mark.parametrize("learner", ["q-learning", InBatches])
def test_nothing_follows_the_end_of_a_trained_senders_message(learner):
    results = simulate(MessageGame([2, 2], 3, 3, variable_length=True), learner, runs=4)
    meanings = np.array([*np.ndindex(2, 2)])
    assert results.converged.all()
    for trained in map(results.agents, range(4)):
        for said in (trained.sender.greedy_batch(meanings), trained.sender.act_batch(meanings)):
            assert not ((said[:, :-1] == 0) & (said[:, 1:] > 0)).any()
            np.testing.assert_array_equal(trained.receiver.greedy_batch(said), meanings)
