"""The compiled engine against a plain AEC loop that is fed the same random numbers."""

from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest

from aec_runs import assert_engines_agree
from lewis_agents import Pair, frozen
from lewis_env import Game, Population, Wiring, chain, team
from lewis_env.games.script import TYPE, Factor
from lewis_env.games.script_writer import ScriptWriter
from lewis_harness import simulate
from support import DIAMOND, TABLE_RULES, assert_same_runs

pytestmark = pytest.mark.filterwarnings("ignore:overflow encountered in scalar")


@pytest.mark.parametrize(
    "spec",
    [
        *TABLE_RULES,
        "q-learning:epsilon=0.5,decay=fast",
        "softmax-q-learning:temperature=1,decay=slow",
    ],
)
def test_every_rule_ends_with_the_same_tables(spec):
    assert_engines_agree(Game(prior=[1, 2, 3]), spec)
    assert_engines_agree(Game(prior=[1, 2, 3], error=0.05), spec, threshold=0.45)


@pytest.mark.parametrize("spec", ["roth-erev-robust", "q-learning", "learning-automaton", "ucb1"])
@pytest.mark.parametrize(
    ("game", "threshold"),
    [
        (Game(prior=[5, 0, 1, 2], signals=2, error=0.02), None),
        (Game(3, signals=11, type_error=0.1), None),
        (Game(prior=range(1, 12), error=0.01), 0.2),
        (Game(40), 0.03),
        (
            Game(
                sender_payoffs=[[1, 0, 0.6], [0, 1, 0.6]],
                receiver_payoffs=[[0.9, 0, 0], [0, 1, 0.2]],
            ),
            0.7,
        ),
    ],
    ids=["few signals", "many signals", "eleven types", "forty types", "payoffs"],
)
def test_other_games(game, threshold, spec):
    assert_engines_agree(game, spec, threshold=threshold)


@pytest.mark.parametrize("spec", ["matching", "invention", "q-learning:epsilon=0.9,decay=slow"])
@pytest.mark.parametrize(
    ("game", "threshold"),
    [(Game(prior=range(1, 5), error=0.05), 0.35), (Game(payoffs=0.8 * np.eye(5) + 0.1), 0.33)],
)
def test_a_lenient_threshold_with_rules_that_change_all_rows(game, threshold, spec):
    assert assert_engines_agree(game, spec, runs=5, threshold=threshold).converged.any()


@pytest.mark.parametrize(
    ("game", "options"),
    [
        (Game(3, error=0.05), {"criterion": "greedy"}),
        (chain(Game(2, error=0.02), 2), {}),
        (team(Game(4, signals=2, error=0.02), features=[2, 2]), {"threshold": 0.5}),
        (team(Game(2), senders=1, receivers=2), {}),
        (Wiring(Game(4, signals=2, error=0.01), DIAMOND), {"threshold": 0.3}),
        (Population(Game(2, error=0.02), nx.path_graph(4)), {}),
        (Population(Game(payoffs=[[1, 0.2], [0, 0.7]]), nx.path_graph(3)), {"threshold": 0.7}),
    ],
    ids=["greedy", "chain", "features", "receivers", "diamond", "population", "payoffs"],
)
def test_wirings(game, options):
    assert_engines_agree(game, "roth-erev-robust", runs=4, **options)


SWAPPED = [[0, 1], [0.8, 0.1]]
RING = Population(Game(2), "ring", 4)


@pytest.mark.parametrize(
    ("game", "schedule", "options"),
    [
        (Game(3), [{"at": 60, "error": 0.05}, {"every": 70, "reset": "receiver"}], {}),
        (
            Game(prior=[1, 1, 0]),
            [{"at": 9, "prior": [1, 5, 0]}, {"at": 99, "prior": [3, 1, 2]}],
            {},
        ),
        (Game(2, error=0.1), [{"at": 50, "error": 0}, {"at": 215, "reset": "all"}], {}),
        (Game(2), [{"at": 80, "payoffs": SWAPPED, "costs": [0, 0.05]}], {"threshold": 0.7}),
        (
            Game(2),
            [{"at": 100, "type_error": 0.05}],
            {"threshold": 0.9, "criterion": "window", "window": 30},
        ),
        (
            Game(2),
            [{"at": 200, "reset": "sender"}],
            {"threshold": 0.9, "criterion": "cumulative", "window": 64},
        ),
        (Game(3), [{"every": 33, "reset": "sender"}], {"criterion": "greedy"}),
        (chain(Game(2), 2), [{"at": 90, "signal_error": 0.01, "reset": "relay_1"}], {}),
        (RING, [{"every": 45, "reset": "all", "share": 0.25}], {}),
        (RING, [{"at": 70, "prior": [2, 3], "reset": "receiver", "share": 0.5}], {}),
    ],
    ids=[
        "errors",
        "prior",
        "late",
        "payoffs",
        "window",
        "total",
        "greedy",
        "relay",
        "all",
        "share",
    ],
)
def test_schedules(game, schedule, options):
    spec = "q-learning:rate=0.5,initial=1"
    results = assert_engines_agree(game, spec, runs=5, schedule=schedule, **options)
    assert results.converged.any()


def test_a_population_of_several_learners():
    stubborn = Pair(frozen(np.eye(2)), frozen(np.eye(2)))
    by_node = {0: "ucb1", 2: stubborn, 3: "best-response"}
    game = Population(Game(2, error=0.02), "ring", 5)
    assert_engines_agree(game, "roth-erev-robust", runs=4, by_node=by_node)
    turnover = [{"every": 60, "reset": "all", "share": 0.4}]
    assert_engines_agree(game, "roth-erev-robust", by_node=by_node, schedule=turnover)


def test_a_population_that_uses_reveal():
    assert_engines_agree(Population(Game(3, error=0.05), nx.path_graph(3)), "best-response")


@pytest.mark.parametrize("engine", ["compiled", "env"])
def test_the_smallest_wirings_are_the_basic_game(engine):
    game, runs = (
        Game(prior=[1, 2, 3], error=0.02),
        {"runs": 30, "seed": 0, "hold": 20, "engine": engine},
    )
    basic = simulate(game, "roth-erev-robust", **runs)
    assert_same_runs(basic, simulate(chain(game, 0), "roth-erev-robust", **runs))
    pair = simulate(Population(game, nx.DiGraph([(0, 1)])), "roth-erev-robust", **runs)
    assert pair.converged.all() and pair.columns["largest_region"].max() == 2


def hinted():
    """The receiver also gets a hint, and a judge names the parity of its response for a price."""
    write = ScriptWriter([0.2, 0.3, 0.5])
    hint = write.draw([[0.9, 0.1], [0.5, 0.5], [0.2, 0.8]], given=[TYPE])
    signal = write.move("sender", "sender", [write.error(TYPE, 0.05)], 2)
    response = write.move("receiver", "receiver", [hint, write.error(signal, 0.05)], 3, 0.05)
    parity = write.derive(response, [0, 1, 0])
    verdict = write.move("judge", "receiver", [parity], 2, 0.0)
    weights = Factor((signal, hint), np.array([[1, 0.9], [0.8, 1]]))
    success = (Factor((response, TYPE)), Factor((verdict, parity)), weights)
    price = (Factor((TYPE, signal), -0.1 * np.arange(6).reshape(3, 2)),)
    return write.finish(success, [(success, price), (success,), (success[1:2],)])


@pytest.mark.parametrize("criterion", ["policy", "greedy", "window"])
def test_a_users_own_script(criterion):
    game = SimpleNamespace(script=hinted(), keywords=lambda: {"hinted": True})
    options = {"threshold": 0.55, "criterion": criterion, "window": 30, "payoff_offset": 0.5}
    assert_engines_agree(game, "q-learning:rate=0.5,initial=1.5", runs=5, **options)


@pytest.mark.parametrize("window", [1, 7, 64])
def test_the_window(window):
    game = Game(2, error=0.03)
    assert_engines_agree(game, "q-learning", criterion="window", window=window, threshold=0.9)


@pytest.mark.parametrize("engine", ["compiled", "env"])
def test_a_huge_loss_leaves_no_trace_in_the_window(engine):
    def play(loss):
        game = Game(payoffs=[[0.1, -loss], [-loss, 0.1]])
        options = {"criterion": "window", "window": 20, "threshold": 0.099, "max_games": 500}
        return simulate(game, "q-learning:rate=1", runs=40, seed=0, engine=engine, **options)

    small, huge = play(1), play(1e15)
    assert small.converged.sum() > 20
    np.testing.assert_array_equal(small.games, huge.games)
