"""Different games have different labels, wherever they are shown."""

import json
import pickle
import shutil

import networkx as nx
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lewis_env import Game, InputError, Population, Wiring, chain, make_game, team
from lewis_harness import load, simulate, sweep
from lewis_harness.jobs.labels import describe_game, label_games
from support import DIAMOND, ROOT, assert_same_runs

BASIC = Game(4, signals=2)


@pytest.mark.parametrize(
    ("game", "label"),
    [
        (Game(prior=[1, 2, 3], error=0.01), "prior=1:2:3, error=0.01"),
        (Game(prior=[5] * 8 + [4, 6]), "prior=5:5:5:5:5:5:5:5:4:6"),
        (Game(prior=[0.3, 0, 0.7]), "prior=3:0:7"),
        (Game(payoffs=[[2, 0], [0, 0.5]]), "types=2, payoffs=[[2 0] [0 0.5]]"),
        (team(BASIC, senders=2), "types=4, signals=2, senders=2"),
        (
            team(BASIC, features=[2, 2], receivers=2),
            "types=4, signals=2, features=[2 2], receivers=2",
        ),
        (chain(Game(2), 3), "types=2, relays=3"),
        (Population(Game(2), nodes=5), "types=2, graph=ring, nodes=5"),
    ],
)
def test_a_label_is_what_was_typed(game, label):
    assert describe_game(game) == label


def test_labels_are_short_and_differ_even_between_studies():
    games = [
        *(Game(prior=[5] * 40 + end) for end in ([1, 9], [4, 6])),
        *(Game(prior=[1, weight]) for weight in (2**0.5, 2**0.5 + 1e-8, 1e-200)),
        *(Game(2, error=rate) for rate in (0.01, 0.01000001)),
        *(Game(payoffs=[[1] * 50, [0] * 49 + [last]]) for last in (2, 3)),
        *(Population(Game(2), graph) for graph in (nx.path_graph(4), nx.star_graph(3))),
        *(Population(Game(2), "scale-free", graph_seed=seed) for seed in (0, 1)),
        *(Wiring(Game(4), DIAMOND | {"s": {"role": "sender", "signals": n}}) for n in (2, 3)),
    ]
    labels = list(map(describe_game, games))
    assert len(set(labels)) == len(games) and max(map(len, labels)) <= 60


@given(st.lists(st.tuples(st.sampled_from([None, "a", "types=2"]), st.integers(0, 3)), max_size=8))
def test_games_share_a_label_only_if_they_are_equal(choices):
    rates = (0, 0.3, 0.1 + 0.2, 0.5)
    games = [Game(2, name=name, error=rates[index]) for name, index in choices]
    settings = [{"game_keywords": game.keywords()} for game in games]
    label_games(settings)
    labels = [about["game"] for about in settings]
    assert list(map(labels.index, labels)) == list(map(games.index, games))


@pytest.mark.parametrize(
    "build",
    [
        lambda **name: Game(4, **name),
        lambda **name: chain(Game(2), **name),
        lambda **name: team(BASIC, **name),
        lambda **name: Wiring(Game(4), DIAMOND, **name),
        lambda **name: Population(Game(2), [("a", "b")], **name),
        lambda **name: make_game(chain(Game(2)), **name),
    ],
)
def test_a_name_is_kept_and_changes_no_run(build):
    game, options = build(name="mine"), {"runs": 5, "max_games": 50, "seed": 0}
    assert make_game(**game.keywords()).name == pickle.loads(pickle.dumps(game)).name == "mine"
    named = simulate(game, "q-learning", **options)
    assert named.summary()["game"] == "mine"
    assert_same_runs(named, simulate(build(), "q-learning", **options))
    with pytest.raises(InputError, match="name must be one line of text"):
        build(name=3)


def test_one_name_for_a_grid_of_games_is_completed_everywhere(tmp_path):
    games = {"name": "noisy", "types": [2, 3], "error": 0.01}
    played = sweep({"runs": 3, "game": games, "learner": "q-learning"}, tmp_path)
    labels = ["noisy (types=2)", "noisy (types=3)"]
    for study in played, load(tmp_path):
        assert list(study.by_game()) == [row[1] for row in study.table().rows] == labels
        assert study.to_frame()["game"].unique().tolist() == labels
    assert sorted(pd.read_parquet(tmp_path / "runs")["game"].unique()) == labels


def test_games_that_shared_a_label_in_format_1_are_told_apart(tmp_path):
    path = shutil.copytree(ROOT / "tests/format-1", tmp_path / "old") / "manifest.json"
    manifest = json.loads(path.read_text())
    manifest["settings"][1]["game_keywords"]["prior"] = [0.2501, 0.7499]
    path.write_text(json.dumps(manifest))
    first, second = load(path.parent).to_frame()["game"].unique()
    assert (first, second) == ("prior=1:3, error=0.01", "prior=0.2501:0.7499, error=0.01")
