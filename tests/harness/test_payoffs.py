"""Runs of games with costs, or other payoffs than the standard ones."""

import json

import numpy as np
import pytest

from lewis_env import Game, InputError, Population, chain
from lewis_harness import load, simulate, sweep
from support import assert_mean


def test_the_payoffs_unit_does_not_decide_who_passes():
    def games(unit):
        game = Game(payoffs=unit * np.eye(2))
        return simulate(game, "roth-erev:initial=0", threshold=0.75 * unit, runs=20, seed=0).games

    np.testing.assert_array_equal(games(2.0**-40), games(1))


def test_only_luck_passes_more_than_the_best_pair():
    options = {"threshold": 0.9, "runs": 20, "max_games": 2000, "seed": 0}
    with pytest.raises(InputError, match=r"threshold must be below 0\.5"):
        simulate(Game(4, signals=2), "roth-erev", **options)
    lucky = simulate(Game(4, signals=2), "roth-erev", criterion="window", window=3, **options)
    assert lucky.converged.all()


def test_a_win_stay_run_that_converges_later_is_not_called_locked():
    game = Game(prior=[1, 20, 20])
    early = simulate(game, "win-stay-lose-inaction", runs=20, max_games=150, seed=0)
    assert simulate(game, "win-stay-lose-inaction", runs=20, seed=0).converged.all()
    kinds = {early.replay(run).outcome.kind for run in np.flatnonzero(~early.converged)}
    assert kinds == {"still moving"}


ENGINES = pytest.mark.parametrize("engine", ["compiled", "env"])
TABLES = np.random.default_rng(0).random((2, 3, 2, 4))
COSTLY = Game(prior=[1, 2, 4], costs=[[0, 2], [2, 0], [4, 1]], error=0.2)
BY_SIGNAL = Game(sender_payoffs=TABLES[0], receiver_payoffs=TABLES[1], costs=[2, 0], error=0.2)


@ENGINES
@pytest.mark.parametrize(
    "game",
    [COSTLY, BY_SIGNAL, Population(BY_SIGNAL, nodes=3), chain(COSTLY)],
    ids=["costs", "by signal", "population", "chain"],
)
def test_runs_earn_the_exact_expected_payoffs(game, engine):
    # Exploration keeps them from passing θ, and the policies have settled before the last games.
    learner = "q-learning:rate=0.01,epsilon=0.3"
    options = {"runs": 16, "max_games": 2500, "window": 300, "seed": 0, "workers": 1}
    columns = simulate(game, learner, engine=engine, checkpoints=[2500], **options).columns
    expected = (columns["sender_payoff"] + columns["receiver_payoff"]) / 2
    assert_mean(columns["earned_lately"] - expected, 0)


@ENGINES
def test_the_sender_alone_bears_a_cost_and_success_ignores_it(engine):
    game = Game(costs=[[5, 8], [8, 5]])
    options = {"runs": 5, "max_games": 2000, "seed": 0, "engine": engine, "workers": 1}
    results = simulate(game, "q-learning", criterion="window", window=200, **options)
    assert results.converged.all() and results.threshold == 0.75
    assert results.columns["sender_payoff"].tolist() == [-4] * 5
    assert results.columns["receiver_payoff"].tolist() == [1] * 5


def test_a_rule_that_refuses_negative_payoffs_names_the_offset():
    with pytest.raises(InputError, match=r"payoff_offset=0\.25"):
        simulate(Game(2, costs=[0, 0.25]), "roth-erev")


def test_costs_in_a_sweep_and_its_folder(tmp_path):
    def swept(game, **keywords):
        grid = {"runs": 2, "max_games": 20, "game": game, "learner": [{"agent": "q-learning"}]}
        return [results.game for results in sweep(grid, **keywords)]

    rows, table = [[0, 0.6], [0, 0.2]], TABLES[0].tolist()
    assert swept({"types": 2, "costs": rows[0]}) == [Game(2, costs=rows[0])]
    assert swept({"types": 2, "costs": rows}) == [Game(2, costs=row) for row in rows]
    swept({"payoffs": [table], "costs": [[*rows, [1, 0]]]}, out=tmp_path)
    (saved,) = load(tmp_path)
    assert saved.game == Game(payoffs=table, costs=[*rows, [1, 0]])
    assert saved.replay(1).games == 20


@pytest.mark.parametrize(
    ("option", "keywords"),
    [
        ("--costs=0,0.3", {"costs": [0, 0.3]}),
        ("--costs=0,0.6;0,0.2", {"costs": [[0, 0.6], [0, 0.2]]}),
        ("--payoffs=[[[1,0],[1,0]],[[0,1],[0,2]]]", {"payoffs": [[[1, 0]] * 2, [[0, 1], [0, 2]]]}),
    ],
)
def test_the_command(lewis, option, keywords):
    done = lewis("run", "--agent=q-learning", option, "--max-games=50", "--seed=0", "--json")
    results = simulate(Game(**keywords), "q-learning", max_games=50, seed=0)
    assert json.loads(done.stdout)["sender_payoff"] == results.columns["sender_payoff"].mean()
    assert lewis("evolve", option, "--starts=3").returncode == 0
