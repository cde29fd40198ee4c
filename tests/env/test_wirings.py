import networkx as nx
import numpy as np
import pettingzoo
import pytest
from pettingzoo.test import api_test, seed_test

import lewis_env
from lewis_env import Game, InputError, Player, Population, Wiring, chain, team
from lewis_env.measures import exact
from lewis_env.measures.dialects import dialects
from support import DIAMOND, assert_mean, assert_share

NOISY = Game(prior=[1, 2, 3, 4], signals=2, error=0.1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rounds", [1, 3])
@pytest.mark.parametrize(
    ("name", "keywords"),
    [
        ("chain", {"relays": 2}),
        ("team", {"senders": 1, "receivers": 2}),
        ("population", {"nodes": 4}),
    ],
)
def test_official_checks(name, keywords, rounds):
    def make():
        return pettingzoo.make("aec", f"lewis/{name}-v0", rounds=rounds, **keywords)

    api_test(make(), num_cycles=30)
    seed_test(make)


@pytest.mark.filterwarnings("error", "ignore:Agents have different action space sizes")
def test_official_checks_for_a_team_whose_actions_differ():
    api_test(pettingzoo.make("aec", "lewis/team-v0", types=4, signals=2, features=[2, 2]), 30)


@pytest.mark.parametrize(
    "wiring",
    [
        chain(NOISY, 2),
        team(NOISY, features=[2, 2]),
        team(NOISY, senders=2, receivers=2),
        Wiring(NOISY, DIAMOND),
        Population(NOISY, nx.path_graph(3)),
    ],
    ids=["chain", "features", "receivers", "diamond", "population"],
)
def test_play_pays_the_exact_rate_with_errors_on_every_link(wiring):
    rng = np.random.default_rng(0)
    script = wiring.script
    codes = [rng.integers(m.actions, size=(script.members, m.observations)) for m in script.moves]
    by_name = {
        script.agent_name(move, member): code[member].tolist()
        for move, code in enumerate(codes)
        for member in range(script.members)
    }
    env, payoffs = lewis_env.env(wiring), []
    env.reset(seed=0)
    for _ in range(15_000):
        env.reset()
        for _ in script.moves:
            env.step(by_name[env.agent_selection][env.last()[0]])
        (paid,) = set(env.rewards.values())
        payoffs.append(paid)
    policies = [np.eye(move.actions)[code] for move, code in zip(script.moves, codes, strict=True)]
    assert_mean(payoffs, exact.success_rate(wiring.script, policies, errors=True))


def test_a_chain_of_copiers_by_hand():
    wiring = chain(Game(2, signal_error=0.1), relays=2)
    rate = exact.success_rate(wiring.script, [np.eye(2)[None]] * 4, errors=True)
    assert rate == pytest.approx(0.9**3 + 3 * 0.9 * 0.1**2)


def test_each_edge_and_direction_is_drawn_alike():
    env, meetings = lewis_env.env(graph=nx.star_graph(2)), []
    env.reset(seed=0)
    for _ in range(4000):
        env.reset()
        meetings.append(" ".join(env.agents))
    names, counts = np.unique(meetings, return_counts=True)
    assert set(names) == {f"sender_{s} receiver_{r}" for s, r in [(0, 1), (1, 0), (0, 2), (2, 0)]}
    assert_share(counts, 4000, 0.25)


def test_dialect_regions_by_hand():
    population = Population(Game(2), nx.path_graph(8))
    codes = np.array([np.eye(2), np.eye(2)[::-1]])[[0, 0, 0, 1, 1, 0, 0, 1]]
    found = dialects(population.script, [codes, codes])
    assert found.sizes.tolist() == [3, 2, 2]
    assert found.conventions.tolist() == [0, 0, 0, 1, 1, 0, 0, -1]
    assert exact.success_rate(population.script, [codes, codes]) == pytest.approx(4 / 7)


@pytest.mark.parametrize(
    ("name", "edges"),
    [("ring", 16), ("lattice", 32), ("complete", 120), ("small-world", 32), ("scale-free", 28)],
)
def test_named_graphs(name, edges):
    population = Population(Game(2), name.upper(), nodes=16)
    assert (population.members, len(population.edges)) == (16, edges)
    np.testing.assert_array_equal(
        lewis_env.make_game(**population.keywords()).edges, population.edges
    )


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"graph": nx.empty_graph(3)}, "no edges"),
        ({"graph": "complete", "nodes": 100_000}, "limits"),
        ({"graph": "lattice", "nodes": 10}, "square"),
        (
            {"players": DIAMOND | {"a": Player("relay", ["b"]), "b": Player("relay", ["a"])}},
            "cycle",
        ),
        ({"players": DIAMOND | {"lonely": Player("sender")}}, "nobody hears lonely"),
        ({"players": DIAMOND | {"r": Player("receiver", ["c"])}}, "unknown"),
        ({"features": [2, 3]}, "product"),
        ({"senders": 20}, "limit"),
    ],
)
def test_refusals(keywords, cause):
    with pytest.raises(InputError, match=cause):
        lewis_env.make_game(types=4, **keywords)
