"""What summaries and tables say of the runs' ends."""

from itertools import pairwise

import numpy as np
import pytest

from lewis_env import Game
from lewis_harness import Results, compare, simulate
from lewis_harness.results.chunks import Chunk
from support import WinStay, assert_mean

FICKLE = {"game": Game(4, error=0.05), "agent": "win-stay-lose-randomize", "runs": 60, "seed": 0}


def row_of(results):
    header, rule, row = repr(results).split("\n\n")[1].splitlines()
    ends = np.cumsum([0] + [len(dashes) + 2 for dashes in rule.split()])
    return {header[a:b].strip(): row[a:b].strip() for a, b in pairwise(ends)}


def test_a_rate_read_on_passing_is_not_shown_as_final():
    results = simulate(**FICKLE)
    assert results.converged.all() and results.summary()["rates_taken"] == "on passing θ"
    assert not {"success", "with errors", "lasted"} & row_of(results).keys()
    assert "stopped on passing θ" in repr(results)


@pytest.mark.parametrize(
    ("options", "moment"),
    [({"checkpoints": 5}, "at game 100,000"), ({"hold": 5000}, "5,000 games after the convention")],
)
def test_runs_that_play_on_show_that_a_convention_did_not_last(options, moment):
    results = simulate(**FICKLE, **options)
    row, summary = row_of(results), results.summary()
    assert (summary["rates_taken"], summary["lasted"]) == (moment, False)
    assert row["lasted"] == "no" and float(row["success"]) < 0.5
    assert f"Rates were taken {moment}." in repr(results)


def test_the_payoff_earned_is_shown_for_own_agents_and_under_cumulative():
    results = simulate(Game(2), WinStay, runs=20, hold=1000, seed=0, workers=1)
    assert results.summary()["lasted"] and "lasted" not in row_of(results)
    # Every game after the convention succeeds, and at least two before it did.
    lost = (1 - results.columns["earned"]) * results.columns["played"]
    assert (lost.round() <= results.games - 2).all() and lost.sum() > 0
    assert row_of(results)["lately"] == "1.000"
    options = {"criterion": "cumulative", "max_games": 100, "runs": 500, "seed": 0}
    blind = simulate(Game(4), "q-learning:rate=0", **options)
    assert_mean(blind.columns["earned"], 1 / 4)
    assert row_of(blind)["earned"] == f"{blind.columns['earned'].mean():.3f}"


def test_learners_that_always_fail_are_ranked_by_the_success_reached():
    learners = {"blind": "q-learning:rate=0", "learning": "q-learning:initial=0"}
    study = compare(Game(8), learners, runs=20, max_games=40, seed=0)
    assert not any(results.converged.any() for results in study)
    assert [row[0] for row in study.table().rows] == ["learning", "blind"]
    (gap,) = study.differences()
    assert gap["against"] == "learning" and gap["games_low"] < 0 < gap["games_high"]


def test_runs_saved_before_a_measure_existed_join_later_ones():
    new = simulate(Game(2), "q-learning", runs=3, seed=0)
    old = {name: values for name, values in new.columns.items() if name != "earned"}
    chunks = [Chunk(0, 3, old, 1.0), Chunk(3, 6, new.columns, 1.0)]
    joined = Results(new.description, new.options, chunks)
    np.testing.assert_array_equal(joined.columns["earned"], [np.nan] * 3 + [*new.columns["earned"]])
