"""Whole runs against the theory, the C simulator's results and published figures."""

import csv

import networkx as nx
import numpy as np
import pytest

from lewis_agents import Pair
from lewis_env import Game, Population, team, theory
from lewis_harness import simulate
from support import RAMP, RAMP_GAMES, ROOT, WinStay, assert_mean, assert_same_share, assert_share

SPECS = {
    "wsli": "win-stay-lose-inaction",
    "re": "roth-erev:discount={a},initial={b},floor={c}",
    "q": "q-learning:rate={a},epsilon={b},initial={c}",
    "softmax": "softmax-q-learning:rate={a},temperature={b},initial={c}",
    "la": "learning-automaton:reward={a},penalty={b}",
    "ucb1": "ucb1",
}
REFERENCE = list(csv.DictReader((ROOT / "tests/expected.csv").read_text().splitlines()))


@pytest.mark.parametrize("row", REFERENCE, ids=lambda row: " ".join(list(row.values())[:6]))
def test_the_reference_simulators_results(row):
    runs, failures, prior = int(row["runs"]), int(row["failures"]), row["prior"]
    weights = np.ones(int(prior[1:])) if prior[0] == "u" else list(map(int, prior.split(",")))
    game, ours = (
        Game(prior=weights, error=float(row["error"])),
        150 if failures > runs / 2 else 1500,
    )
    results = simulate(game, SPECS[row["rule"]].format(**row), runs=ours, seed=0)
    assert_same_share(np.sum(~results.converged), ours, failures, runs)
    if results.converged.sum() >= 10:
        error = float(row["sd"]) / np.sqrt(runs - failures)
        assert_mean(results.games[results.converged], float(row["mean"]), error)


@pytest.mark.parametrize(
    "spec",
    [
        "win-stay-lose-inaction",
        "roth-erev:initial=0",
        "q-learning:initial=0",
        "learning-automaton:penalty=0",
    ],
)
def test_the_papers_best_rules_take_2043_games(spec):
    results = simulate(RAMP, spec, runs=5000, seed=1)
    assert results.converged.all()
    assert_mean(results.games, RAMP_GAMES)
    assert_share((results.games <= theory.games_for(RAMP, 0.9).value).sum(), 5000, 0.9)
    assert results.summary()["predicted_games"] == pytest.approx(RAMP_GAMES)


@pytest.mark.parametrize(
    ("game", "learner", "engine"),
    [
        (Game(prior=[9, 1]), WinStay, "auto"),
        (Game(prior=[9, 1]), Pair(WinStay, "q-learning:initial=0"), "auto"),
        (Game(prior=[9, 1]), "win-stay-lose-inaction", "env"),
        (
            Population(Game(prior=[9, 1]), nx.DiGraph([(0, 1)])),
            "win-stay-lose-inaction",
            "compiled",
        ),
        (Population(Game(prior=[9, 1]), nx.DiGraph([(0, 1)])), WinStay, "env"),
    ],
)
def test_every_route_gives_the_exact_mean(game, learner, engine):
    results = simulate(game, learner, runs=500, hold=0, seed=0, engine=engine, workers=1)
    assert_mean(results.games, 38.4444)


def test_basic_roth_erev_with_two_types():
    results = simulate(
        Game(2), "roth-erev", runs=4000, max_games=300, checkpoints=[100, 300], seed=0
    )
    curve = results.columns["curve_success"]
    for success, published in zip(curve.T, (0.806, 0.896), strict=True):
        assert_mean(success, published, other_error=0.003)


def test_two_binary_senders_for_four_types():
    keywords = {"criterion": "cumulative", "threshold": 0.8, "max_games": 10**6, "seed": 0}
    results = simulate(team(Game(4, signals=2)), "roth-erev", runs=120, **keywords)
    assert_share(results.converged.sum(), 120, 0.73)


def test_exclusive_takes_n_times_n_minus_one_games():
    assert_mean(simulate(Game(8), "exclusive", runs=3000, seed=0).games, 8 * 7)


@pytest.mark.parametrize("error", [0, 0.01])
def test_matching_needs_at_most_40_games_on_the_papers_prior(error):
    results = simulate(Game(prior=range(1, 9), error=error), "matching", runs=10_000, seed=0)
    assert results.converged.all() and results.games.mean() <= 40


@pytest.mark.parametrize(("types", "runs"), [(20, 1000), (64, 100), (256, 6)])
def test_matching_needs_about_half_n_squared(types, runs):
    results = simulate(Game(types), "matching", runs=runs, seed=0)
    assert results.converged.all() and results.games.mean() <= 0.55 * types**2


@pytest.mark.parametrize("types", [8, 20])
def test_matching_finds_and_keeps_a_convention_at_five_percent_errors(types):
    results = simulate(Game(types, error=0.05), "matching", runs=500, hold=2000, seed=0)
    assert results.converged.all() and results.held.mean() > 0.95


@pytest.mark.parametrize("sender", ["exclusive", "q-learning", "learning-automaton"])
def test_the_matching_receiver_learns_another_senders_code(sender):
    assert simulate(Game(5), sender=sender, receiver="matching", runs=200, seed=0).converged.all()


def test_an_inventor_starts_with_no_signals_and_stays_below_its_maximum():
    results = simulate(Game(3, signals=30), "invention", runs=100, seed=0)
    assert results.converged.mean() > 0.8
    used = (results.replay(0).policies[0][-1, 0] > 0.01).any(axis=0).sum()
    assert 3 <= used < 30


def test_matching_recovers_when_errors_shake_its_convention():
    results = simulate(Game(8, error=0.2), "matching", runs=50, hold=20_000, seed=0)
    assert results.success.mean() > 0.8
