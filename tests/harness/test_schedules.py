"""Runs that change. `test_engines.py` holds the compiled ones to a plain loop, run for run."""

import json
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lewis_harness
from lewis_agents import Pair, frozen
from lewis_env import Game, InputError, Population, chain, success_rate, theory
from lewis_harness import compare, simulate, sweep
from lewis_harness.jobs.options import Options
from support import WinStay, assert_mean, assert_same_runs, assert_share

WSLI = "win-stay-lose-inaction"
ENGINES = pytest.mark.parametrize("engine", ["compiled", "env"])
PERFECT = Pair(frozen(np.eye(3)), frozen(np.eye(3)))
play = partial(simulate, seed=0, workers=1)


@pytest.mark.parametrize(("learner", "runs"), [(WSLI, 4000), (WinStay, 150)])
def test_after_a_reset_of_all_the_theory_holds_for_the_new_prior(learner, runs):
    schedule = [{"at": 40, "prior": [1, 2], "reset": "all"}]
    results = play(Game(prior=[9, 1]), learner, runs=runs, max_games=200, schedule=schedule)
    assert results.converged.all() and (results.columns["played"] == 200).all()
    assert results.threshold == pytest.approx(5 / 6)
    assert_mean(results.games, expected := theory.expected_games(Game(prior=[1, 2])))
    assert results.summary()["predicted_games"] == (expected if learner == WSLI else None)


def test_a_new_receiver_collects_the_old_senders_signals():
    """Each of 3 signals comes with chance 1/3, and is then answered rightly with chance 1/3."""
    schedule = [{"at": 300, "reset": "receiver"}]
    results = play(Game(3), WSLI, runs=3000, max_games=600, schedule=schedule, threshold=0.99)
    assert_mean(results.games, 9 * (1 + 1 / 2 + 1 / 3))
    assert results.summary()["predicted_games"] is None


@ENGINES
def test_measures_follow_the_game_in_force(engine):
    pair = Pair(frozen(np.eye(3)[[0, 1, 1]]), frozen(np.eye(3)))
    schedule = [
        {"at": 400, "error": 0.2},
        {"at": 200, "prior": [3, 1, 0]},
        {"at": 600, "error": 0, "payoffs": 5 * np.eye(3), "costs": [1, 0, 0]},
    ]
    options = {"max_games": 800, "checkpoints": [200, 201, 400, 600, 800], "engine": engine}
    results = play(Game(3), pair, runs=10, schedule=schedule, **options)
    noisy = success_rate(
        Game(prior=[3, 1, 0], error=0.2), pair.sender.policy, np.eye(3), errors=True
    )
    assert results.curve("success")[0] == pytest.approx([2 / 3, 1, 1, 1, 5])
    assert results.curve("success_with_errors")[0] == pytest.approx([2 / 3, 1, 1, noisy, 5])
    for earned, exact in zip(results.curve("earned").T, [2 / 3, 1, 1, noisy, 4.625], strict=True):
        assert_mean(earned, exact)
    assert results.summary()["sender_payoff"] == pytest.approx(4.25)
    curves = results.curves()
    assert (curves["low"] <= curves["mean"] + 1e-12).all()
    assert (curves["mean"] <= curves["high"] + 1e-12).all()
    replay = results.replay(3)
    expected = np.select([replay.frames <= 200, replay.frames <= 600], [2 / 3, 1], 5)
    assert replay.success == pytest.approx(expected)


@ENGINES
def test_a_failure_counts_the_games_after_the_last_change(engine):
    pair = Pair(frozen(np.eye(3)[[0, 1, 1]]), frozen(np.eye(3)))  # perfect until type 2 occurs
    schedule = {"at": 70, "prior": [1, 1, 1]}
    results = play(
        Game(prior=[1, 1, 0]), pair, runs=3, max_games=100, schedule=schedule, engine=engine
    )
    summary = results.summary()
    assert not results.converged.any()
    assert summary["mean_capped"] == summary["mean_capped_high"] == summary["cap"] == 30
    assert "prior=1:1:1 at game 70" in repr(results)
    assert "games counted from game 70; cap 30 games" in repr(results)


@ENGINES
@pytest.mark.parametrize(("last", "held", "lasted"), [(90, 1, True), (99, None, None)])
def test_the_cap_cuts_the_hold_short(engine, last, held, lasted):
    options = {"runs": 1, "max_games": 100, "hold": 50, "engine": engine}
    summary = play(Game(3), PERFECT, schedule={"at": last, "error": 0.1}, **options).summary()
    assert (summary["mean_capped"], summary["held"], summary["lasted"]) == (1, held, lasted)
    assert summary["rates_taken"] == "at game 100"
    assert summary["perfect_with_errors"] == pytest.approx(summary["success_with_errors"])


class Diarist(WinStay):
    def __init__(self, observation_space, action_space, rng, made):
        super().__init__(observation_space, action_space, rng)
        self.games, self.closed, self.first_number = [], 0, rng.random()
        made().append(self)

    def begin_run(self, info):
        self.info = info

    def learn(self, observation, action, reward):
        assert not self.closed
        self.games.append((observation, reward))
        super().learn(observation, action, reward)

    def close(self):
        self.closed += 1


class BatchDiarist(Diarist):
    batch_size = 8

    def act_batch(self, observations):
        return np.array([self.act(each) for each in observations])

    def learn_batch(self, *batch):
        assert len(batch[0]) == self.batch_size
        for game in zip(*batch, strict=True):
            self.learn(*game)


def diaries(game, kind, **options):
    made = []
    results = play(game, partial(kind, made=lambda: made), runs=1, **options)
    assert {agent.closed for agent in made} == {1}
    assert len({agent.first_number for agent in made}) == len(made)
    return results, made


@pytest.mark.parametrize(
    ("kind", "learned"), [(Diarist, [100, 30, 10]), (BatchDiarist, [96, 24, 8])]
)
def test_python_agents_meet_each_event_at_its_game(kind, learned):
    schedule = [{"at": 13, "prior": [0, 1]}, {"every": 30, "reset": "receiver"}]
    options = {"max_games": 100, "schedule": schedule, "threshold": 0.9}
    _, (sender, *receivers) = diaries(Game(prior=[1, 0]), kind, **options)
    assert [seen for seen, _ in sender.games] == [0] * 13 + [1] * (learned[0] - 13)
    assert [len(each.games) for each in receivers] == [learned[1]] * 3 + [learned[2]]
    assert [each.info.first_game for each in receivers] == [0, 30, 60, 90]
    assert len({each.info.labels for each in receivers}) == 1


def test_an_agent_that_is_reset_before_every_batch_ends_is_refused():
    def every(games, role="receiver"):
        return {"max_games": 40, "schedule": {"every": games, "reset": role}}

    _, (_, *receivers) = diaries(Game(2), BatchDiarist, **every(8))
    assert [len(each.games) for each in receivers] == [8] * 5
    own = partial(BatchDiarist, made=list)
    with pytest.raises(InputError, match=r"receiver every 7 games.* batch of 8"):
        compare(Game(2), [own, WSLI], runs=1, workers=1, **every(7))
    with pytest.raises(InputError, match=r"sender every 31 games.* batch of 32"):
        play(Game(2), "reinforce", runs=1, **every(31, "all"))
    play(Game(2), sender=own, receiver=WSLI, runs=1, **every(7))


@pytest.mark.parametrize("reset", ["all", "sender"])
def test_turnover_draws_different_nodes_alike(reset):
    schedule = {"every": 2, "reset": reset, "share": 0.4}
    _, made = diaries(Population(Game(2), "ring", 5), Diarist, max_games=601, schedule=schedule)
    counts = np.zeros(5)
    for game in range(2, 601, 2):
        names = [agent.info.player for agent in made if agent.info.first_game == game]
        nodes = {int(name[-1]) for name in names}
        roles = ["sender", "receiver"] if reset == "all" else [reset]
        assert len(nodes) == 2
        assert sorted(names) == sorted(f"{role}_{node}" for role in roles for node in nodes)
        counts[list(nodes)] += 1
    assert_share(counts, 300, 0.4)


@pytest.mark.parametrize("learner", [WSLI, WinStay, partial(BatchDiarist, made=list)])
def test_a_replay_lists_each_game_under_its_own_phase(learner):
    schedule = [{"at": 21, "signal_error": 1, "prior": [0, 1]}, {"at": 49, "reset": "receiver"}]
    options = {"runs": 2, "max_games": 50, "schedule": schedule, "threshold": 0.9}
    results = play(Game(prior=[1, 0]), learner, **options)
    history, late = results.replay(1).history, [False] * 21 + [True] * 29
    assert history["type"].tolist() == late
    assert (history["sender_action"] != history["receiver_observation"]).tolist() == late
    assert (results.agents(1).receiver.policy() == 0.5).sum() >= 2  # it has played one game


def test_reveal_follows_a_game_that_gains_errors():
    class Watcher(Diarist):
        def reveal(self, true_type, signal, response):
            assert (true_type == response) == self.games[-1][1]

    diaries(Game(3), Watcher, max_games=200, schedule={"at": 50, "error": 0.3})


def test_stable_baselines_models_are_replaced_within_a_batch():
    pytest.importorskip("stable_baselines3")
    schedule = [{"at": 21, "error": 0.1}, {"every": 50, "reset": "receiver"}]
    options = {"runs": 1, "max_games": 90, "checkpoints": [50, 51], "schedule": schedule}
    results = play(Game(2), "a2c:n_envs=4,n_steps=1,learning_rate=0.01", **options)
    before, after = (results.replay(0, frames=16).policies[1][:, 0], results.replay(0, 16).frames)
    assert np.abs(before[after == 50] - 0.5).max() > 0.05 > np.abs(before[after == 51] - 0.5).max()


@ENGINES
def test_a_schedule_is_swept_saved_and_replayed(engine, tmp_path):
    file = tmp_path / "sweep.toml"
    file.write_text(
        f"""seed = 0
        runs = 3
        max_games = 120
        checkpoints = 20
        engine = "{engine}"
        schedule = [{{at = 50, prior = [1, 3], error = 0.1}}, {{every = 45, reset = "receiver"}}]
        game.types = 2
        learner.agent = ["q-learning", "roth-erev"]"""
    )
    sweep(file, out := tmp_path / "out", workers=1)
    saved = lewis_harness.load(out)["q-learning"]
    options = {"max_games": 120, "checkpoints": 20, "engine": engine}
    schedule = [{"at": 50, "prior": (1, 3), "Error": 0.1}, {"every": 45, "reset": ["receiver"]}]
    direct = play(Game(2), "q-learning", runs=3, schedule=schedule, **options)
    assert_same_runs(saved, direct)
    assert saved.summary()["perfect_with_errors"] == direct.summary()["perfect_with_errors"] < 1
    assert saved.replay(2).games == direct.games[2]
    file.write_text(file.read_text().replace("45", "46"))
    with pytest.raises(InputError, match="holds results with schedule"):
        sweep(file, out, workers=1)


def test_the_command_takes_a_schedule(lewis):
    job = ["run", "--agent=q-learning", "--runs=5", "--max-games=300", "--seed=0", "--json"]
    summary = json.loads(lewis(*job, '--schedule=[{"at": 100, "reset": "all"}]').stdout)
    direct = play(
        Game(3), "q-learning", runs=5, max_games=300, schedule={"at": 100, "reset": "all"}
    )
    assert (summary["mean_capped"], summary["cap"]) == (direct.games.mean(), 200)


@settings(max_examples=50)
@given(st.integers(1, 60), st.sets(st.integers(1, 999), max_size=4), st.integers(1, 999))
def test_a_count_of_checkpoints_ends_at_the_cap_and_is_not_exceeded(count, games, period):
    schedule = [{"at": game, "error": 0.1} for game in games] + [{"every": period, "reset": "all"}]
    found = Options(1000, checkpoints=count, schedule=schedule).checkpoints
    assert len(found) <= count and found[-1] == 1000


def test_checkpoints_show_each_recovery():
    options = Options(1100, checkpoints=8, schedule={"at": 1000, "error": 0.1})
    assert options.checkpoints == (1, 10, 100, 1000, 1001, 1005, 1022, 1100)


@pytest.mark.parametrize(
    ("schedule", "message"),
    [
        ("error", "schedule must be a list of entries"),
        ({"error": 0.1}, "entry 1: give either at"),
        ({"at": 5, "every": 5, "reset": "all"}, "give either at"),
        ({"at": 5}, "nothing happens"),
        ({"at": 0, "error": 0.1}, "at must be a whole number from 1"),
        ({"at": 100, "error": 0.1}, "at is 100, but a run ends after max_games, 100"),
        ({"every": 5, "error": 0.1}, "every repeats a reset only"),
        ({"at": 5, "eror": 0.1}, "Did you mean 'error'"),
        ({"at": 5, "error": 2}, "schedule at game 5: error must be a number from 0 to 1"),
        ({"at": 5, "error": object()}, "so that it can be saved"),
        ([{"at": 5, "error": 0.1}, {"at": 5, "error": 0.2}], "'error' is given twice"),
        ({"at": 5, "prior": [1, 1]}, "give the sender 2 observations in place of 3"),
        ({"at": 5, "signals": 4}, "give the sender 4 actions in place of 3"),
        ({"at": 5, "payoffs": np.eye(3, 4)}, "give the receiver 4 actions in place of 3"),
        ({"at": 5, "nodes": 4}, "nodes cannot change in a run"),
        ({"at": 5, "reset": "reciever"}, "Did you mean 'receiver'"),
        ({"at": 5, "reset": "relay"}, "role 'relay' is unknown"),
        ({"at": 5, "reset": 0.1}, "share gives a share of the nodes"),
        ({"at": 5, "share": 0.1}, "share needs reset"),
        ({"at": 5, "reset": "all", "share": 0.5}, "this game has none"),
        (
            [{"at": 5, "costs": [0, 0, 0.5]}, {"at": 9, "costs": None}],
            "schedule at game 5: .*payoff_offset=0.5",
        ),
    ],
)
def test_refusals(schedule, message):
    with pytest.raises(InputError, match=message):
        play(Game(3), "roth-erev", max_games=100, schedule=schedule)


def test_refusals_that_depend_on_other_options():
    late = {"max_games": 100, "schedule": {"at": 90, "prior": [8, 1, 1]}}
    with pytest.raises(InputError, match=r"window is 20 games, .* last change"):
        play(Game(3), WSLI, criterion="window", window=20, **late)
    with pytest.raises(InputError, match="after the schedule's last change: threshold"):
        play(chain(Game(3, signals=2)), WSLI, threshold=0.95, **late)
    with pytest.raises(InputError, match=r"a share of 0\.01 of 5 nodes is no node"):
        schedule = {"every": 5, "reset": "all", "share": 0.01}
        play(Population(Game(2), "ring", 5), WSLI, schedule=schedule)
