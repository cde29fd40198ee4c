"""Populations whose nodes have different learners."""

import json
from functools import partial

import networkx as nx
import numpy as np
import pytest

import lewis_harness
from lewis_agents import UCB1, Pair, frozen
from lewis_env import Game, InputError, Population
from lewis_harness import compare, simulate, sweep
from support import WinStay, assert_same_runs

RING = Population(Game(2), "ring", 6)
SWAP = np.eye(2)[::-1]
play = partial(simulate, seed=0, workers=1, runs=3, max_games=200)


@pytest.mark.parametrize("others", ["q-learning:rate=0.3,initial=1", WinStay])
def test_a_frozen_hub_teaches_its_code_to_all(others):
    star = Population(Game(2), nx.relabel_nodes(nx.star_graph(3), {0: "hub"}))
    hub = {"hub": Pair(frozen(SWAP), frozen(SWAP))}
    results = play(star, others, by_node=hub, runs=6, max_games=1000, hold=0)
    assert results.converged.all()
    for run in range(len(results)):
        for policies in results.replay(run, frames=2).policies:
            assert (policies[-1].argmax(axis=-1) == [1, 0]).all()


@pytest.mark.parametrize("engine", ["compiled", "env"])
def test_who_is_the_default_makes_no_difference(engine):
    first = play(RING, "roth-erev", by_node={"0-1": "ucb1", 4: "ucb1"}, engine=engine)
    second = play(RING, "ucb1", by_node={range(2, 4): "roth-erev", 5: "roth-erev"}, engine=engine)
    third = play(
        RING, by_node={"2-3": "roth-erev", 5: "roth-erev", 4: "ucb1", "0-1": "ucb1"}, engine=engine
    )
    assert_same_runs(first, second)
    assert_same_runs(first, third)
    assert first.learner == "roth-erev + ucb1 at [4 0-1]"
    assert (first.success != play(RING, "roth-erev", engine=engine).success).all()


@pytest.mark.parametrize("engine", ["compiled", "env"])
def test_each_node_gives_its_own_trained_agent(engine):
    results = play(RING, "roth-erev", by_node={1: "ucb1", 4: "ucb1"}, engine=engine)
    trained, last = results.agents(2), results.replay(2).policies[1][-1]
    agents = [trained[f"receiver_{node}"].unwrapped for node in RING.nodes]
    assert [node for node in RING.nodes if isinstance(agents[node].rule, UCB1)] == [1, 4]
    for agent, policy in zip(agents, last, strict=True):
        np.testing.assert_allclose(np.sort(agent.policy()), np.sort(policy))


def test_different_mixtures_have_different_labels():
    def label(nodes):
        ring = Population(Game(2), "ring", 60)
        return play(ring, "roth-erev", by_node=dict.fromkeys(nodes, "ucb1"), max_games=1).learner

    assert label(range(50)) == label(reversed(range(50))) != label(range(51))
    assert len(label(range(50))) < 60


def test_mixtures_are_swept_saved_and_replayed(tmp_path):
    (tmp_path / "mine.py").write_text("from lewis_agents import UCB1\nclass Mine(UCB1): pass\n")
    (file := tmp_path / "sweep.toml").write_text(
        """seed = 0
        runs = 3
        max_games = 200
        game = {types = 2, graph = "ring", nodes = 6}
        [[learner]]
        agent = "q-learning"
        rate = 0.5
        by_node = [{}, {0-2 = "mine.py:Mine"}, {0-5 = "ucb1"}]"""
    )
    sweep(file, tmp_path / "out", workers=1)
    none, half, whole = lewis_harness.load(tmp_path / "out")
    assert half.learner == "q-learning:rate=0.5 + mine.py:Mine at [0-2]"
    assert_same_runs(none, play(RING, "q-learning:rate=0.5"))
    assert_same_runs(half, play(RING, "q-learning:rate=0.5", by_node={range(3): "ucb1"}))
    assert_same_runs(whole, play(RING, "ucb1"))
    for results in (half, whole):
        assert results.replay(1).success[-1] == pytest.approx(results.success[1])


def test_a_comparison_and_the_command_take_them(lewis):
    direct = play(RING, "roth-erev", by_node={1: "ucb1"}, hold=0)
    options = {"seed": 0, "runs": 3, "max_games": 200, "hold": 0}
    assert_same_runs(compare(RING, ["roth-erev"], by_node={1: "ucb1"}, **options)[0], direct)
    job = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
    job += ["--types=2", "--graph=ring", "--nodes=6", '--by-node={1: "ucb1"}', "--json"]
    summary = json.loads(lewis("run", "--agent=roth-erev", *job).stdout)
    assert summary["success"] == direct.success.mean()


@pytest.mark.parametrize(
    ("game", "agent", "by_node", "message"),
    [
        (Game(2), "ucb1", {0: "ucb1"}, "the game is no population"),
        (RING, "ucb1", ["ucb1"], "by_node must be a mapping"),
        (RING, "ucb1", {6: "ucb1"}, "nodes of the graph, such as 0, not '6'"),
        (RING, "ucb1", {"0-99999999999": "ucb1"}, "not '6'"),
        (RING, "ucb1", {"0-2": "ucb1", 2: "roth-erev"}, "node 2 twice"),
        (RING, "ucb1", {1: "ucb"}, "Did you mean 'ucb1'"),
        (RING, None, {1: "ucb1"}, "agent is missing"),
        (Population(Game(2, costs=[0, 1]), "ring", 3), "q-learning", {1: "roth-erev"}, "offset"),
    ],
)
def test_refusals(game, agent, by_node, message):
    with pytest.raises(InputError, match=message):
        play(game, agent, by_node=by_node)
