import networkx as nx
import numpy as np
import pytest

from lewis_env import Game, InputError, Population, chain

U, V = [[2, 0], [0, 1]], [[1, 0], [3, 1]]


@pytest.mark.parametrize(
    ("before", "changes", "after"),
    [
        ({"types": 3}, {"error": 0.1}, {"types": 3, "error": 0.1}),
        ({"signal_error": 0.2}, {"error": 0.1}, {"error": 0.1}),
        ({"error": 0.2}, {"error": 0.1, "type_error": 0}, {"error": 0.1, "type_error": 0}),
        ({"error": 0.2}, {"type_error": 0}, {"error": 0.2, "type_error": 0}),
        ({"error": 0.2}, {"type_error": None}, {"error": 0.2, "type_error": 0}),
        ({"error": 0.2}, {"error": None}, {}),
        ({"types": 2, "error": 0.2}, {"prior": [1, 2, 3]}, {"prior": [1, 2, 3], "error": 0.2}),
        ({"prior": [1, 2], "signals": 5}, {"types": 4}, {"types": 4, "signals": 5}),
        ({"prior": [1, 2]}, {"types": 2}, {"prior": [1, 2]}),
        ({"prior": [1, 2]}, {"prior": None}, {"types": 2}),
        ({"sender_payoffs": U}, {"payoffs": V}, {"payoffs": V}),
        ({"payoffs": U}, {"sender_payoffs": V}, {"sender_payoffs": V, "receiver_payoffs": U}),
        ({"payoffs": U}, {"sender_payoffs": None}, {"receiver_payoffs": U}),
        ({"costs": [0, 1, 2], "name": "a"}, {"costs": None}, {"name": "a"}),
    ],
)
def test_replace_changes_what_is_named_and_nothing_else(before, changes, after):
    game = Game(**before)
    assert game.replace(**changes) == Game(**after)
    assert game == Game(**before) == game.replace()


@pytest.mark.parametrize("changes", [{"eror": 0.1}, {"error": 2}, {"prior": [1, 2, 3]}])
def test_replace_refuses_what_the_constructor_does(changes):
    with pytest.raises(InputError):
        Game(payoffs=U).replace(**changes)


@pytest.mark.parametrize(
    "wired",
    [
        lambda game: chain(game, 2),
        lambda game: Population(game, "small-world", 12, graph_seed=3),
        lambda game: Population(game, nx.DiGraph([("b", "a"), ("a", "c")])),
        lambda game: Population(game, nx.grid_2d_graph(2, 3)),
    ],
)
def test_a_wiring_keeps_its_players_and_graph(wired):
    changed, expected = wired(Game(3)).replace(error=0.1), wired(Game(3, error=0.1))
    assert changed.keywords() == expected.keywords()
    assert changed.script.member_names == expected.script.member_names
    np.testing.assert_array_equal(changed.script.meetings, expected.script.meetings)
