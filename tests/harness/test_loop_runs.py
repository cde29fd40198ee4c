"""Dialogues and feedback loops in every engine, and in sweeps, folders and the command."""

import csv

import numpy as np
import pytest

import lewis_harness
from lewis_agents import Pair, frozen
from lewis_env import Game, InputError, chain, dialogue, long_run_success, team, theory
from lewis_harness import compare, cross_play, report, simulate
from lewis_harness.engine import playing
from lewis_harness.experiments import PAPER_RULES
from support import ROOT

ONE = {"seed": 0, "workers": 1}
SENDER = np.array([[0.9, 0.1, 0], [0, 0.5, 0.5], [0.7, 0, 0.3]])
RECEIVER = np.array([[0.8, 0.1, 0.1], [0.1, 0.9, 0], [0.5, 0.3, 0.2]])
FIXED = Pair(frozen(SENDER), frozen(RECEIVER))


def assert_mean(values, expected, error=0.0):
    assert abs(values.mean() - expected) < 4 * np.hypot(values.std() / len(values) ** 0.5, error)


class Batched:
    batch_size = 16

    def __init__(self, observation_space, action_space, rng):
        self.rng, self.shape = rng, (observation_space.n, action_space.n)

    def act_batch(self, observations):
        return self.rng.integers(self.shape[1], size=len(observations))

    def learn_batch(self, observations, actions, rewards):
        pass

    def policy(self):
        return np.full(self.shape, 1 / self.shape[1])


def test_basic_roth_erev_in_the_dialogue():
    results = simulate(
        dialogue(2), "roth-erev", runs=4000, max_games=1000, checkpoints=[1000], **ONE
    )
    assert_mean(results.success, 0.737, error=0.002)


def test_transitions_that_equal_the_prior_give_the_basic_game():
    basic = Game(prior=[1, 2, 4])
    game = basic.replace(transitions=np.tile(basic.prior, (3, 3, 1)))
    results = simulate(game, "win-stay-lose-inaction", runs=20_000, **ONE)
    assert_mean(results.games, theory.expected_games(basic))
    np.testing.assert_allclose(results.columns["long_run_success"], results.success)


def test_win_stay_learns_a_type_that_it_must_retry_without_waiting_for_it():
    results = simulate(Game(4, transitions="retry"), "win-stay-lose-inaction", runs=5000, **ONE)
    tries = sum(4 * 4 / free for free in range(1, 5))  # for a free signal and the right response
    known_types_between = sum(4 / left - 1 for left in range(1, 5))
    assert_mean(results.games, tries + known_types_between)


@pytest.mark.parametrize(
    "game", [dialogue(2, error=0.02), chain(Game(prior=[1, 2, 4], error=0.02))]
)
@pytest.mark.parametrize("rule", ["roth-erev:discount=0.97", "bush-mosteller"])
def test_every_crossing_of_the_threshold_is_seen(game, rule):
    options = {"max_games": 600, "hold": 400, "checkpoints": range(1, 601), "threshold": 0.8}
    results = simulate(game, rule, runs=60, **options, **ONE)
    above = results.curve("success") > 0.8 + 1e-9
    assert results.converged.tolist() == above.any(axis=1).tolist()
    assert (np.diff(above).sum(axis=1) > 2).any()
    for run in results.converged.nonzero()[0]:
        first = above[run].argmax() + 1
        assert results.games[run] == first
        assert first > 200 or results.held[run] == above[run, first : first + 400].mean()


def test_learners_are_compared_by_their_long_run_success():
    options = {"runs": 30, "max_games": 300, "checkpoints": 2, **ONE}
    study = lewis_harness.compare(Game(transitions="echo"), ["ucb1", "roth-erev"], **options)
    found = study.difference("ucb1", "roth-erev", measure="success", curve="long_run_success")
    first, second = (study[name].summary()["long_run_success"] for name in ("ucb1", "roth-erev"))
    assert found.estimate == pytest.approx(first - second)


def test_the_example_sweep_is_sound():
    size = lewis_harness.sweep(ROOT / "examples/beyond-the-basic-game.toml", dry_run=True)
    assert size.settings == 8 * len(PAPER_RULES)


def test_the_fast_path_plays_a_loop_as_the_interpreter_does(monkeypatch):
    rng = np.random.default_rng(0)
    table, payoffs = rng.dirichlet(np.ones(3), (3, 4)), rng.random((3, 4))
    games = [Game(4, transitions="ladder", error=0.05), Game(payoffs=payoffs, transitions=table)]
    assert all(playing.is_basic_pair(game.script) for game in games)

    def columns():
        options = {"runs": 20, "max_games": 2500, "checkpoints": 5, **ONE}
        return [simulate(game, "roth-erev-robust", **options).columns for game in games]

    fast = columns()
    monkeypatch.setattr(playing, "is_basic_pair", lambda script: False)
    np.testing.assert_equal(columns(), fast)


@pytest.mark.parametrize("engine", ["compiled", "env"])
def test_what_is_earned_is_the_long_run_success(engine):
    game = Game(3, transitions="ladder", error=0.1)
    results = simulate(game, FIXED, runs=12, max_games=2000, engine=engine, hold=0, **ONE)
    expected = long_run_success(game, SENDER, RECEIVER, errors=True)
    assert_mean(results.columns["earned"], expected)
    summary = results.summary()
    assert summary["long_run_success_with_errors"] == pytest.approx(expected)
    assert summary["long_run_success"] == pytest.approx(long_run_success(game, SENDER, RECEIVER))
    assert abs(summary["success_with_errors"] - expected) > 0.05
    assert summary["predicted_games"] is None
    crossed = cross_play(results, runs=2, in_the_long_run=True, workers=1)
    np.testing.assert_allclose(crossed, expected)


@pytest.mark.parametrize("engine", ["compiled", "env"])
@pytest.mark.parametrize("wire", [lambda game: game, chain, team])
def test_each_run_starts_from_the_prior_and_follows_the_response_made(wire, engine):
    game = wire(Game(prior=[0, 0, 1], transitions="echo", error=0.2))
    results = simulate(game, "roth-erev", runs=4, max_games=60, engine=engine, **ONE)
    assert results.threshold is None
    for run in (0, 3):
        history = results.replay(run).history
        made = history.filter(like="_response").iloc[:, 0]
        assert history["type"].tolist() == [2, *made[:-1]]


def test_a_batch_is_as_many_chains():
    game = Game(prior=[0, 0, 1], transitions="echo")
    history = simulate(game, Batched, runs=3, max_games=64, **ONE).replay(2).history
    assert history["type"].tolist() == [2] * 16 + history["receiver_response"][:-16].tolist()


@pytest.mark.parametrize("engine", ["compiled", "env"])
def test_a_schedule_closes_and_opens_the_loop(engine):
    schedule = [{"at": 50, "transitions": "echo"}, {"at": 100, "error": 0.2}]
    schedule += [{"at": 120, "reset": "all"}, {"at": 150, "transitions": None}]
    options = {"max_games": 200, "checkpoints": [25, 75, 200], "engine": engine, **ONE}
    results = simulate(Game(3), FIXED, runs=1, schedule=schedule, **options)
    history = results.replay(0).history
    follows = history["type"][1:].to_numpy() == history["receiver_response"][:-1].to_numpy()
    assert follows[50:149].all()
    assert max(follows[:49].mean(), follows[149:].mean()) < 0.6
    games = Game(3), Game(3, transitions="echo"), Game(3)
    expected = [long_run_success(game, SENDER, RECEIVER) for game in games]
    np.testing.assert_allclose(results.curve("long_run_success")[0], expected)


def test_a_schedule_cannot_change_a_prior_that_is_never_drawn_from():
    schedule = [{"at": 5, "prior": [1, 2]}]
    simulate(Game(2, transitions="retry"), "q-learning", runs=1, max_games=9, schedule=schedule)
    with pytest.raises(InputError, match="prior has no effect"):
        simulate(Game(2, transitions="ladder"), "q-learning", schedule=schedule)


def test_without_a_threshold_the_long_run_ranks_learners():
    field = Game(payoffs=[[1, 0], [5, 0]], transitions=[[[1, 0], [0, 1]]] * 2)
    pairs = {"harvest": [[1, 0], [1, 0]], "wait": [[0, 1], [1, 0]]}
    pairs = {name: Pair(frozen(np.eye(2)), frozen(policy)) for name, policy in pairs.items()}
    study = compare(field, pairs, runs=1, max_games=1000, **ONE)
    assert study["harvest"].success > study["wait"].success
    assert [row[0] for row in study.table().rows] == ["wait", "harvest"]
    assert study.difference("wait", "harvest", "long run").estimate == pytest.approx(2.5 - 1)


def test_the_asker_is_on_the_receivers_side():
    def filled(*agent, **roles):
        results = simulate(dialogue(), *agent, **roles, runs=1, max_games=5, **ONE)
        return [type(each).__name__ for each in results.setting.learners], results.learner

    expected = ["UCB1", "QLearning", "UCB1"]
    assert filled(Pair("q-learning", "ucb1"))[0] == expected
    assert filled(sender="q-learning", receiver="ucb1")[0] == expected
    assert filled("q-learning", receiver="ucb1") == (expected, "q-learning → ucb1")
    assert filled("ucb1", asker="q-learning") == (
        ["QLearning", "UCB1", "UCB1"],
        "q-learning → ucb1 → ucb1",
    )
    with pytest.raises(InputError, match="the game has no askers"):
        simulate(Game(), "ucb1", asker="ucb1")


def test_a_new_receiver_asks_anew():
    def after_reset(reset):
        schedule = [{"at": 700, "reset": reset}]
        return simulate(dialogue(), "q-learning", schedule=schedule, max_games=900, runs=9, **ONE)

    both = after_reset(["asker_0", "receiver_0"]).games
    assert after_reset("receiver").games.tolist() == both.tolist()
    assert after_reset("receiver_0").games.tolist() != both.tolist()


def test_cross_play_keeps_a_receiver_with_its_own_questions():
    results = simulate(dialogue(), "q-learning", runs=6, keep=True, **ONE)
    ours, theirs = results.agents(1), results.agents(4)
    mixed = {"asker": theirs.asker, "sender": ours.sender, "receiver": theirs.receiver}
    mixed = {role: frozen(agent) for role, agent in mixed.items()}
    expected = simulate(dialogue(), **mixed, runs=1, max_games=1, **ONE).success[0]
    assert cross_play(results)[1, 4] == pytest.approx(expected)


def test_a_sweep_is_saved_reported_and_replayed(tmp_path):
    swap = [[[0, 1], [0, 1]], [[1, 0], [1, 0]]]
    games = [{"facts": [2, 3]}, {"types": 2, "transitions": ["retry", swap]}]
    games += [{"transitions": swap, "error": 0.1}]
    plan = {"game": games, "learner": "q-learning", "runs": 3, "max_games": 300, "checkpoints": 3}
    lewis_harness.sweep(plan, out=tmp_path, workers=1)
    study = lewis_harness.load(tmp_path)
    labels = [about["game"] for about in study.descriptions]
    assert labels[:3] == ["facts=2", "facts=3", "types=2, transitions=retry"]
    assert len(set(labels)) == 5
    assert "long run with errors" in study.table().header
    assert "long run" in lewis_harness.report(tmp_path).read_text()
    assert "in the long run" in repr(study[4].replay(1))
    assert study[1].replay(2).games == study[1].games[2]
    with pytest.raises(InputError, match="without transitions"):
        _ = study[2].replay(0).outcome


@pytest.mark.parametrize("hold", [0, 50])
def test_a_report_has_the_differences_in_the_long_run_or_says_why_not(hold, tmp_path):
    game = Game(2, transitions="retry")
    study = compare(game, ["q-learning", "roth-erev"], runs=4, max_games=200, hold=hold, **ONE)
    page, file = report(study, tmp_path).read_text(), tmp_path / "differences_long_run_success.csv"
    assert "Differences in long-run success" in page
    assert ("has no final success" in page) == (not hold) == (not file.exists())
    if hold:
        (row,) = csv.DictReader(file.read_text().splitlines())
        first, second = (study[row[key]].summary() for key in ("learner", "against"))
        gap = first["long_run_success"] - second["long_run_success"]
        assert float(row["estimate"]) == pytest.approx(gap)
