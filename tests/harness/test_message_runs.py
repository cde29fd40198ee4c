import gymnasium
import numpy as np
import pytest
from scipy import stats

from lewis_agents import ROW, Rule
from lewis_env import Game, InputError, MessageGame
from lewis_harness import cross_play
from message_agents import (
    MILLION,
    POINTING,
    SMALL,
    Blind,
    Echo,
    InBatches,
    OneByOne,
    WithPolicy,
    simulate,
)
from support import WinStay, assert_mean, assert_share


@pytest.mark.parametrize("criterion", ["policy", "greedy", "window"])
def test_one_attribute_and_one_symbol_are_the_basic_game(criterion):
    shared = {"prior": [1, 2, 3], "error": 0.02}
    options = {"criterion": criterion, "threshold": 0.7, "window": 30, "runs": 2000}
    basic = simulate(Game(signals=4, **shared), "roth-erev-robust", **options)
    rows = simulate(MessageGame([3], 4, 1, **shared), "roth-erev-robust", **options, seed=1)
    assert stats.ks_2samp(basic.games, rows.games).pvalue > 1e-4
    assert_mean(rows.games, basic.games.mean(), stats.sem(basic.games))


@pytest.mark.parametrize("agent", [OneByOne, InBatches])
def test_so_they_are_for_agents_that_are_judged_by_playing(agent):
    options = {"criterion": "greedy", "threshold": 0.9, "runs": 60}
    basic = simulate(Game(2), agent, **options)
    rows = simulate(MessageGame([2], 2, 1), agent, **options, seed=1)
    assert rows.setting.by_play and not basic.setting.by_play
    assert_mean(rows.games, basic.games.mean(), stats.sem(basic.games))


@pytest.mark.parametrize(
    "game", [SMALL, MessageGame([2, 2], 3, variable_length=True, length_cost=0.1, error=0.02)]
)
def test_playing_and_tables_judge_the_same_choices_alike(game):
    options = {"checkpoints": [5, 20, 60], "runs": 3, "payoff_offset": 0.2}
    played, tabled = simulate(game, OneByOne, **options), simulate(game, WithPolicy, **options)
    assert played.criterion == "greedy" and played.converged.all()
    assert played.setting.by_play and not tabled.setting.by_play
    np.testing.assert_array_equal(played.games, tabled.games)
    np.testing.assert_allclose(played.curve("success"), tabled.curve("success"))


@pytest.mark.parametrize(
    ("game", "rule", "threshold"),
    [(POINTING, "q-learning", 0.6), (MessageGame([2, 3], 3), "best-response", None)],
)
def test_a_rule_plays_alike_compiled_and_through_the_env(game, rule, threshold):
    options = {"threshold": threshold, "max_games": 150}
    compiled = simulate(game, rule, runs=500, **options)
    python = simulate(game, rule, runs=40, engine="env", **options)
    assert compiled.engine == "compiled" and compiled.converged.mean() > 0.5
    assert_mean(python.games, compiled.games.mean(), stats.sem(compiled.games))


def test_a_million_meanings_are_learned_from_reveal_in_the_receivers_own_labels():
    results = simulate(MILLION, Echo, keep=True)
    assert results.converged.all() and results.games.max() < 150 and results.threshold == 0.99
    trained, unseen = results.agents(1), MILLION.meanings.held_out(range(50))
    named = trained.receiver.greedy_batch(trained.sender.greedy_batch(unseen))
    np.testing.assert_array_equal(named, unseen)
    own, labels = trained.receiver.unwrapped, trained.receiver.labels
    assert own.info.labels == tuple(map(tuple, labels)) and len(set(own.info.labels)) == 6
    assert [names[value] for names, value in zip(labels, own.act(unseen[0]), strict=True)] == [
        *unseen[0]
    ]
    assert trained.sender.act(unseen[0]).tolist() == unseen[0].tolist()  # symbols keep their names


class Peeking(Rule):
    """For `POINTING`: sends the meaning's number, and points at the candidate with that number."""

    def start(self, observations, actions):
        return np.zeros(1)

    def probabilities(self, state, observation, out):
        if len(out) == 4:
            out[observation] = 1
        else:
            out[int(observation // 16 == observation % 4)] = 1
        return out

    def update(self, state, move):
        return ROW


@pytest.mark.parametrize("engine", ["compiled", "env"])
def test_candidates_are_relabelled_for_each_attribute(engine):
    options = {"engine": engine, "max_games": 40, "runs": 60, "keep": True}
    as_labelled = simulate(POINTING, Peeking(), relabel=False, **options | {"runs": 2})
    np.testing.assert_allclose(as_labelled.success, 1, rtol=1e-14)  # a sum of thirds
    results = simulate(POINTING, Peeking(), **options)
    unchanged = results.success > 1 - 1e-14
    assert_share(unchanged.sum(), 60, 1 / 4)  # of whole meanings, 1 in 24 relabellings would be
    np.testing.assert_array_equal(results.columns["earned"] == 1, unchanged)
    for run in (unchanged.argmax(), unchanged.argmin()):
        assert (np.array(results.agents(run).receiver.labels) == [0, 1]).all() == unchanged[run]


def test_a_rule_meets_another_agent_where_the_game_fits_no_table():
    class Pointing:
        def __init__(self, observation_space, action_space, rng):
            self.heard = {}

        def greedy_batch(self, observations):
            wanted = np.array([self.heard.get(tuple(row[:2]), (9, 9)) for row in observations])
            candidates = observations[:, 2:].reshape(len(observations), -1, 2)
            return (candidates == wanted[:, None]).all(axis=2).argmax(axis=1)

        def act(self, observation):
            return self.greedy_batch(observation[None])[0]

        def learn(self, observation, action, reward):
            pass

        def reveal(self, meaning, message, named):
            self.heard[tuple(message)] = meaning

    game = MessageGame([3, 3], 4, distractors=8)
    options = {"sender": "exclusive", "receiver": Pointing, "runs": 1}
    results = simulate(game, threshold=0.6, **options)
    assert results.setting.by_play and results.converged.all()
    assert results.agents(0).sender.policy().shape == (9, 16)


def test_without_a_threshold_runs_with_distractors_go_to_the_cap():
    results = simulate(POINTING, InBatches, max_games=400)
    assert results.threshold is None and (results.columns["played"] == 400).all()
    assert (results.success > 0.7).all()


def test_too_few_messages_lower_the_threshold():
    results = simulate(MessageGame([2, 3], 2, 1), "q-learning")
    assert results.threshold == pytest.approx(0.33) and results.converged.all()
    np.testing.assert_allclose(results.success, 1 / 3)


class Truncating:
    """A best pair for half as many messages as meanings: the last attribute goes untold."""

    def __init__(self, observation_space, action_space, rng):
        self.told = np.eye(len(observation_space.nvec), len(action_space.nvec), dtype=int)

    def greedy_batch(self, observations):
        return observations @ self.told

    act, learn = greedy_batch, Echo.learn


def test_a_threshold_that_a_sample_cannot_resolve_is_no_default():
    game = MessageGame([63, 63, 2], 63, 2)
    results = simulate(game, Truncating, max_games=5, relabel=False)
    assert results.threshold is None and "θ has no default" in repr(results)
    assert results.success[0] != game.best_accuracy == 0.5
    assert_share(2048 * results.success[0], 2048, 0.5)


@pytest.mark.parametrize("criterion", ["window", "cumulative"])
def test_an_agent_that_cannot_be_read_is_judged_by_its_payoffs(criterion):
    results = simulate(SMALL, Blind, criterion=criterion, threshold=0.5, window=50, max_games=600)
    assert results.converged.all() and np.isnan(results.success).all()


@pytest.mark.parametrize(
    ("game", "agent", "options", "message"),
    [
        (MILLION, "q-learning", {}, "too large for tables: sender_0's policy under QLearning"),
        (MessageGame([4, 4], distractors=6), "ucb1", {}, "too large for tables: receiver_0's"),
        (POINTING, "matching", {}, "with distractors an action is a place"),
        (POINTING, "best-response", {}, "with distractors an action is a place"),
        (SMALL.replace(credit="share"), "best-response", {}, "standard ones"),
        (SMALL, WinStay, {}, "WinStay is written for Discrete spaces"),
        (SMALL, Blind, {}, r"neither greedy_batch\(\) nor policy\(\)"),
        (SMALL, OneByOne, {"criterion": "policy"}, 'OneByOne has only its greedy.*Use "greedy"'),
        (SMALL, "compositional", {"criterion": "policy"}, 'only its greedy.*Use "greedy"'),
        (MILLION, "compositional", {"criterion": "policy"}, 'only its greedy.*Use "greedy"'),
        (MILLION, Echo, {"criterion": "policy"}, '"policy" reads policy tables: game is too large'),
        (SMALL, OneByOne, {"engine": "compiled"}, "table rules only"),
        (SMALL, OneByOne, {"schedule": [{"at": 5, "held_out": 0.25}]}, "held_out cannot change"),
        (MILLION, "dqn", {}, "DQN has no MultiDiscrete actions"),
    ],
)
def test_what_cannot_be_played_is_refused_by_name(game, agent, options, message):
    with pytest.raises(InputError, match=message):
        simulate(game, agent, **options)


@pytest.mark.parametrize("learner", ["q-learning", InBatches])
def test_a_schedule_resets_the_receiver_and_changes_the_game(learner):
    game = MessageGame([2], 3, 2, variable_length=True)
    schedule = [
        {"at": 400, "reset": "receiver"},
        {"at": 800, "length_cost": 0.25, "prior": [1, 0], "response_error": 0.5},
    ]
    options = {"max_games": 1200, "checkpoints": [400, 401, 800, 1200], "runs": 4}
    results = simulate(
        game, learner, schedule=schedule, criterion="greedy", threshold=0.9, **options
    )
    success, with_errors = (
        results.curve(name).mean(0) for name in ("success", "success_with_errors")
    )
    assert success[0] == success[2] == with_errors[2] == 1 and success[1] < 0.9
    assert abs(with_errors[3] - 0.5) < 0.05 and results.curve("earned")[:, 3].mean() < 0.55


@pytest.mark.parametrize(("learner", "chains"), [(OneByOne, 1), (InBatches, 8)])
def test_a_feedback_loop_goes_on_through_a_schedules_events(learner, chains):
    circling = Game(prior=[1, 0, 0], transitions=np.roll(np.eye(3), 1, 1)[:, None].repeat(3, 1))
    schedule = [{"at": 16, "error": 0.1}, {"at": 32, "reset": "all"}]
    results = simulate(circling, learner, schedule=schedule, max_games=64, threshold=0.9)
    history = results.replay(1).history
    np.testing.assert_array_equal(history["type"], np.arange(64) // chains % 3)
    np.testing.assert_array_equal(history["chain"], np.arange(64) % chains)
    assert results.summary()["chains"] == chains and ("side by side" in repr(results)) == (
        chains > 1
    )


def test_a_rule_is_a_views_partner():
    env = gymnasium.make("lewis/Sender-v0", game=SMALL, partner="best-response")
    meaning, _ = env.reset(seed=0)
    paid = []
    for _ in range(60):
        paid.append(env.step(meaning)[1])
        meaning, _ = env.reset()
    assert sum(paid) >= 56 and paid[-20:] == [1] * 20


@pytest.mark.parametrize("criterion", ["policy", "greedy"])
@pytest.mark.parametrize("distractors", [0, 2])
def test_a_table_rules_convention_comes_when_the_exact_accuracy_first_passes(
    criterion, distractors
):
    game = MessageGame(
        [2, 2],
        3,
        variable_length=True,
        distractors=distractors,
        prior=[1, 2, 3, 4],
        held_out=[[0, 1]],
        signal_error=0.05,
    )
    options = {"criterion": criterion, "threshold": 0.55, "checkpoints": range(1, 301)}
    results = simulate(game, "q-learning", runs=6, max_games=300, **options)
    above = results.curve("success") > 0.55 + 1e-9
    assert results.converged.sum() > 2
    np.testing.assert_array_equal(results.games, np.where(above.any(1), above.argmax(1) + 1, 300))
    evaluated = cross_play(results, game=game.replace(error=0)).diagonal()
    np.testing.assert_allclose(results.success, evaluated)
