"""Seeing inside a run: agents' metrics, what they earn, and what they are told of their run."""

import itertools
from functools import partial

import numpy as np
import pandas as pd
import pytest

from lewis_agents import ContractError, check_agent
from lewis_env import Game, InputError, Population
from lewis_harness import compare, load, simulate
from support import WinStay, assert_same_runs

ODD_NAME = "=$x_{$ <b>/é"


class Counting(WinStay):
    def learn(self, observation, action, reward):
        super().learn(observation, action, reward)
        self.games = getattr(self, "games", 0) + 1
        self.total = getattr(self, "total", 0) + reward

    def metrics(self):
        late = {"late": np.float32(0.5)} if self.games > 10 else {}
        return {"games": self.games, ODD_NAME: np.array([self.total]), "unknown": None} | late


class Updating:
    batch_size = 8

    def __init__(self, observation_space, action_space, rng):
        self.rng, self.actions = rng, action_space.n

    def act_batch(self, observations):
        return self.rng.integers(self.actions, size=len(observations))

    def learn_batch(self, observations, actions, rewards):
        self.updates = getattr(self, "updates", 0) + 1

    def metrics(self):
        return {"updates": self.updates}


def play(game=None, **keywords):
    usual = {"runs": 3, "seed": 0, "workers": 1, "max_games": 40, "checkpoints": [3, 10, 40]}
    return simulate(game or Game(3), **usual | keywords)


def test_metrics_and_earnings_are_read_at_the_checkpoints():
    results = play(sender=Counting, receiver="q-learning", window=7)
    assert results.curve("sender.games").tolist() == [[3, 10, 40]] * 3
    np.testing.assert_array_equal(results.curve("sender.late"), [[np.nan, np.nan, 0.5]] * 3)
    totals = (results.curve("earned") * [3, 7, 30]).cumsum(axis=1)
    np.testing.assert_allclose(totals, results.curve(f"sender.{ODD_NAME}"))
    assert "curve_sender.unknown" not in results.columns
    assert results.curves().query("measure == 'sender.games'")["mean"].tolist() == [3, 10, 40]
    results.plot_curves().canvas.draw()


def test_a_population_gets_the_mean_of_those_who_have_played():
    curve = play(Population(Game(2), nodes=3), agent=Counting, checkpoints=[1, 30]).curve
    assert curve("receiver.games").tolist() == [[1, 10]] * 3


def test_an_agent_without_a_policy_has_curves():
    results = play(agent=Updating, criterion="window", window=20, threshold=0.9)
    assert set(results.curves()["measure"]) == {"earned", "sender.updates", "receiver.updates"}
    np.testing.assert_array_equal(results.curve("sender.updates"), [[np.nan, 1, 5]] * 3)
    results.plot_curves().canvas.draw()


def test_metrics_are_saved_and_added_to(tmp_path):
    options = {"seed": 0, "max_games": 40, "checkpoints": [3, 40], "workers": 1}
    learners = [Counting, "q-learning", WinStay]
    for runs in (2, 3):
        compare(Game(3), learners, runs=runs, out=tmp_path, **options)
    for saved, fresh in zip(
        load(tmp_path), compare(Game(3), learners, runs=3, **options), strict=True
    ):
        assert_same_runs(saved, fresh)
    frame = pd.read_parquet(tmp_path / "runs").query("learner == 'Counting'")
    assert dict(frame["metrics"].iloc[0])["sender.games"].tolist() == [3, 40]


@pytest.mark.parametrize("report", [[1], {"loss": "low"}, {"loss": [1, 2]}, {3: 1}, {"a\n": 1}])
def test_what_is_no_metric_is_refused(report):
    learner = type("Odd", (WinStay,), {"metrics": lambda self: report})
    with pytest.raises(InputError, match=r"Odd.metrics\(\)"):
        play(agent=learner)
    with pytest.raises(ContractError, match=r"Odd.metrics\(\)"):
        check_agent(learner)


class Told(WinStay):
    def __init__(self, *arguments, tell):
        super().__init__(*arguments)
        self.tell = tell

    def begin_run(self, info):
        self.info = info

    def close(self):
        if hasattr(self, "info"):
            self.tell(self.info, self.table)


def test_an_agent_is_told_its_run_and_labels_once():
    told = []
    play(agent=partial(Told, tell=lambda *each: told.append(each)), seed=7, max_games=500)
    assert sorted((info.seed, info.run, info.role, info.player) for info, _ in told) == [
        (7, run, role, f"{role}_0")
        for run, role in itertools.product(range(3), ["receiver", "sender"])
    ]
    for (info, receiver), (_, sender) in zip(told[::2], told[1::2], strict=True):
        responses = np.array(info.labels)[(sender @ receiver).argmax(axis=1)]
        assert responses.tolist() == [0, 1, 2]
