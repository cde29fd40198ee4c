"""A population's graph stays the user's graph."""

import json

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lewis_env
from lewis_env import Game, InputError, Population, make_game
from lewis_env.games.population import without_unused_seed
from lewis_env.measures.dialects import dialects
from lewis_harness import diagrams, load, simulate, sweep
from support import WinStay

GAME = Game(2)
PATH = {("a", "b"), ("b", "c")}
BOTH_WAYS = PATH | {("b", "a"), ("c", "b")}


def meetings(population):
    return {
        (population.nodes[tail], population.nodes[head])
        for tail, head in population.script.meetings
    }


@pytest.mark.parametrize(
    ("graph", "keywords", "expected"),
    [
        ([("a", "b"), ("b", "c")], {}, BOTH_WAYS),
        (np.array([["a", "b"], ["b", "c"]]), {"directed": True}, PATH),
        (PATH, {}, BOTH_WAYS),
        (nx.Graph(PATH).edges, {}, BOTH_WAYS),
        (nx.Graph(PATH).edges(data=True), {}, BOTH_WAYS),
        (nx.MultiGraph(PATH).edges, {}, BOTH_WAYS),
        (nx.DiGraph(PATH).edges, {}, PATH),
        (nx.DiGraph(PATH), {}, PATH),
        (nx.DiGraph(PATH), {"directed": False}, BOTH_WAYS),
        ("ring", {"nodes": 3, "directed": True}, {(0, 1), (1, 2), (2, 0)}),
    ],
)
def test_who_meets(graph, keywords, expected):
    population = Population(GAME, graph, **keywords)
    assert meetings(population) == meetings(make_game(**population.keywords())) == expected


def test_integer_nodes_keep_their_numbers():
    assert Population(GAME, [(1, 2), (2, 3)]).nodes == [1, 2, 3]
    assert Population(GAME, [(1, 2), (2, 3)], nodes=3).nodes == [1, 2, 3]
    assert Population(GAME, nx.Graph([(2, 0), (0, 1)])).edges.tolist() == [[0, 1], [0, 2]]
    env = lewis_env.env(graph=nx.DiGraph([(30, 7)]))
    env.reset()
    assert env.agents == ["sender_30", "receiver_7"]


NAMES = st.recursive(
    st.integers() | st.text(max_size=3) | st.floats(-9, 9), lambda inner: st.tuples(inner, inner)
)


@given(st.lists(NAMES, min_size=2, max_size=6, unique_by=(lambda node: node, str)), st.booleans())
def test_any_names_come_back_from_json(nodes, directed):
    graph = nx.path_graph(nodes, nx.DiGraph if directed else nx.Graph)
    graph.add_node("all alone")
    population = Population(GAME, graph)
    again = make_game(**json.loads(json.dumps(population.keywords())))
    assert again.nodes == population.nodes == list(graph)
    assert meetings(again) == set(graph.to_directed().edges)


def test_names_that_json_cannot_hold_are_saved_as_numbers():
    population = Population(GAME, [(frozenset("a"), frozenset("b"))])
    assert population.keywords()["graph"] == [[0, 1]]


def test_keywords_of_format_1_build_the_same_game():
    saved = {"types": 2, "graph": [[1, 2], [1, 2], [2, 3]], "nodes": 5, "directed": False}
    assert make_game(**saved).nodes == [0, 1, 2, 3, 4] and make_game(**saved).keywords() == saved
    saved = {"types": 2, "graph": "ring", "nodes": 4, "graph_seed": 0}
    assert make_game(**without_unused_seed(saved | {"graph_seed": 5})).keywords() == saved
    saved = {"types": 2, "graph": "scale-free", "nodes": 9, "graph_seed": 5}
    assert make_game(**without_unused_seed(saved)).keywords() == saved


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"graph": nx.path_graph(3), "directed": True}, "no tail and head"),
        ({"graph": nx.path_graph(3).edges, "directed": True}, "no tail and head"),
        ({"graph": "lattice", "directed": True}, "no tail and head"),
        ({"graph": [(0, 1)], "directed": "no"}, "true or false"),
        ({"graph": "ring", "graph_seed": 1}, "graph_seed"),
        ({"graph": [(0, 1)], "graph_seed": 1}, "graph_seed"),
        ({"graph": [(1, 5)], "nodes": 4}, "includes 5"),
        ({"graph": [("a", "b")], "nodes": ["a", "c"]}, "includes 'b'"),
        ({"graph": [(1, "1")]}, "written alike"),
        ({"graph": ["ab", "bc"]}, "pairs of nodes"),
        ({"graph": [(0, float("nan"))]}, "a node"),
        ({"graph": "nowhere.graphml"}, "No such file"),
    ],
)
def test_refusals(keywords, cause):
    with pytest.raises(InputError, match=cause):
        Population(GAME, **keywords)


@pytest.mark.parametrize("nodes", [["b", "a", "c"], [5, 1, 3]])
@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
@pytest.mark.parametrize(
    ("name", "write"),
    [("g.graphml", nx.write_graphml), ("g.txt", nx.write_edgelist)],
)
def test_files_that_networkx_writes(tmp_path, nodes, kind, name, write):
    graph = nx.path_graph(nodes, kind)
    nx.set_edge_attributes(graph, 0.5, "weight")
    write(graph, tmp_path / name)
    directed = kind is nx.DiGraph if name == "g.txt" else None
    population = Population(GAME, str(tmp_path / name), directed=directed)
    assert meetings(population) == set(graph.to_directed().edges)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("g.csv", '\ufeffSource,Target,Weight\r\n"a",b,1\r\n,,\r\nb, c,2\r\n'),
        ("g.tsv", "id\tto\tfrom\n1\ta\tb\n2\tb\tc"),
        ("g.edges", "# friends\n\na\tb 1e-3\nb  c # new\nb a\n"),
    ],
)
def test_files_that_people_write(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    population = Population(GAME, tmp_path / name)
    assert meetings(population) == BOTH_WAYS and len(population.edges) == 2


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("g.txt", "1 2\n2,3\n", "line 2"),
        ("g.txt", "1, 2\n", "line 1"),
        ("g.txt", "node1 node2\n1 2\n", "line 1"),
        ("g.txt", "New York Boston\n", "line 1"),
        ("g.txt", "0 1 2 3\n", "line 1"),
        ("g.csv", "who,whom\na,b\n", "header"),
        ("g.csv", "source;target\na;b\n", "line 1"),
        ("g.csv", 'source,target\n"a\nb",c\n', "line 2"),
        ("g.graphml", "<graphml", "cannot be read"),
    ],
)
def test_a_line_that_is_no_edge_is_named(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=cause):
        Population(GAME, tmp_path / name)


def test_dialects_and_drawings_name_the_nodes():
    nodes = [("x", (0, 1)), ("y", (2, 3)), "$z$"]
    population = Population(GAME, nx.path_graph(nodes))
    codes = np.array([np.eye(2), np.eye(2), np.eye(2)[::-1]])
    found = dialects(population.script, [codes, codes]).by_node
    assert [found[node]["region"] for node in nodes] == [0, 0, -1]
    (axes,) = diagrams.network(population, [codes, codes]).axes
    assert [text.get_text() for text in axes.texts] == [*map(str, nodes[:2]), r"\$z\$"]


def test_a_folder_keeps_the_names(tmp_path):
    population = Population(GAME, nx.path_graph(["b", ("a", (1, 2)), 7]))
    simulate(population, WinStay, runs=1, max_games=20, seed=0, workers=1, out=tmp_path)
    (results,) = load(tmp_path)
    assert results.game.nodes == population.nodes


def test_a_sweep_and_the_command_take_files(tmp_path, lewis):
    (tmp_path / "study").mkdir()
    (tmp_path / "study" / "g.txt").write_text("a b\nb c\n")
    plan = tmp_path / "study" / "plan.toml"
    plan.write_text(
        'runs = 1\nmax_games = 5\n[game]\ngraph = "g.txt"\n[learner]\nagent = "support:WinStay"\n'
    )
    (results,) = sweep(plan, workers=1)
    assert meetings(results.game) == BOTH_WAYS
    job = "--agent=support:WinStay", "--runs=1", "--max-games=5", "--workers=1", "--out=saved"
    assert lewis("run", "--graph=study/g.txt", "--directed=true", *job).returncode == 0
    assert meetings(next(iter(load("saved"))).game) == PATH


@pytest.mark.parametrize("nodes", [2, 3, 7])
def test_rings_and_complete_graphs_are_those_of_networkx(nodes):
    for name, directed, graph in [
        ("ring", None, nx.cycle_graph(nodes)),
        ("ring", True, nx.cycle_graph(nodes, nx.DiGraph)),
        ("complete", False, nx.complete_graph(nodes)),
    ]:
        ours, theirs = Population(Game(), name, nodes, directed=directed), Population(Game(), graph)
        assert ours.nodes == theirs.nodes
        np.testing.assert_array_equal(ours.script.meetings, theirs.script.meetings, strict=True)
