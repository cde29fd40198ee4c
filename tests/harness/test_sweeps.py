import csv
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image

from lewis_env import Game, InputError, Population
from lewis_harness import compare, load, report, simulate, sweep
from lewis_harness.jobs.sweeps import read_sweep
from support import ROOT, WinStay, assert_same_runs

GRID = """
runs = 30
seed = 0
max_games = 2000
checkpoints = 5

[game]
prior = [1, 2]
error = [0, 0.05]

[[learner]]
agent = "q-learning"
rate = [0.1, 0.5]

[[learner]]
name = "mixed"
sender = "roth-erev"
receiver = "roth-erev-robust"
"""
NASTY = ["<script>document.title=1</script>", "=1+1", r"$\frac$ 50% a_b & |c|", "_hidden"]


def swept(tmp_path, text, **keywords):
    (tmp_path / "grid.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return sweep(tmp_path / "grid.toml", **keywords)


def test_each_point_of_the_grid_is_what_simulate_gives(tmp_path):
    study = swept(tmp_path, GRID)
    labels = ["q-learning:rate=0.1", "q-learning:rate=0.5", "mixed"]
    assert [results.learner for results in study] == labels * 2
    assert study.summary()["error"].tolist() == [0] * 3 + [0.05] * 3
    runs = {"runs": 30, "seed": 0, "max_games": 2000, "checkpoints": 5}
    assert_same_runs(study[4], simulate(Game(prior=[1, 2], error=0.05), labels[1], **runs))
    assert swept(tmp_path, GRID, dry_run=True) == (6, 180, 180, 2000)


def test_a_file_as_windows_editors_and_people_save_it(tmp_path):
    text = GRID.replace("max_games", "Max-Games").replace('agent = "q-l', 'Agent = " Q-L')
    text = "\ufeff" + text.replace("[game]", "[Game]").replace("\n", "  \r\n\r\n")
    for results, clean in zip(swept(tmp_path, text), swept(tmp_path, GRID), strict=True):
        assert results.learner == clean.learner
        assert_same_runs(results, clean)
    with pytest.raises(InputError, match="not UTF-8"):
        swept(tmp_path, GRID.encode("utf-16"))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("seed", "sede", "key 'sede' is unknown. Did you mean 'seed'"),
        ("0.05]", "5]", r"\[game\]: error must be a number from 0 to 1, not 5"),
        ("rate =", "rat =", r"\[\[learner\]\] number 1: .*Did you mean 'rate'"),
        ('"roth-erev"', '"roth-erv"', r"\[\[learner\]\] number 2: .*Did you mean"),
        ("[0.1, 0.5]", "[0.1, 0.1]", "stands twice"),
        ("[0.1, 0.5]", "[]", "rate must be a value or a list"),
        ("prior = [1, 2]", "payoffs = [[1, -1], [0, 1]]", r"number 2 on \[game\]: payoffs"),
        ("runs = 30", "runs = 1,000", "line 2"),
        ("[game]", "", "unknown"),
    ],
)
def test_a_mistake_is_named_with_its_place_before_any_work(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=f"grid.toml: .*{cause}"):
        swept(tmp_path, GRID.replace(old, new), out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_parameter_of_one_role():
    pair = {"sender": "q-learning", "receiver": "q-learning", "sender_rate": [0.2, 0.5]}
    study = sweep({"runs": 1, "game": {"types": 2}, "learner": pair})
    assert study[1].learner == "q-learning:rate=0.5 → q-learning"


@pytest.mark.parametrize("shared_first", [True, False])
def test_a_roles_own_parameter_goes_before_a_shared_one(shared_first):
    keys = [("rate", 0.3), ("sender_rate", 0.5)][:: 1 if shared_first else -1]
    pair = {"sender": "q-learning", "receiver": "q-learning", **dict(keys)}
    (setting,) = read_sweep({"game": {}, "learner": pair}, {})
    assert [learner.rate for learner in setting.learners] == [0.5, 0.3]
    with pytest.raises(InputError, match="rate has no effect"):
        read_sweep({"game": {}, "learner": pair | {"receiver_rate": 0.2}}, {})


def test_numpy_numbers_are_numbers():
    def labels(rates, priors):
        plan = {"game": {"prior": priors}, "learner": {"agent": "q-learning", "rate": rates}}
        return [(each.describe()["specs"], each.game) for each in read_sweep(plan, {})]

    plain = labels([0.1, 0.5], [[1, 2], [1, 3]])
    assert labels(list(np.linspace(0.1, 0.5, 2)), [np.array([1, 2]), np.array([1, 3])]) == plain
    assert labels(np.linspace(0.1, 0.5, 2), np.array([[1, 2], [1, 3]])) == plain


@pytest.mark.parametrize(
    "value",
    [
        *(np.False_, np.float32(0.1), float("inf"), None, "none", "1", "a,b='c\"", "a\\", ""),
        *([], [1, (2,)], np.eye(2), {"layer": WinStay}, {"rate": np.float64(1)}, len, ROOT),
    ],
    ids=repr,
)
def test_a_value_reaches_the_learner_as_it_was_given(tmp_path, value):
    (tmp_path / "mine.py").write_text("def make(observations, actions, rng, key=0): return key")
    table = {"agent": f"{tmp_path}/mine.py:make", "key": [value, 7]}
    setting, _ = read_sweep({"game": {}, "learner": table}, {})
    reached = setting.learners[0](None, None, None)
    assert repr(reached) == repr(value.item() if isinstance(value, np.generic) else value)
    assert " at 0x" not in json.dumps(setting.describe())


def test_objects_of_one_name_are_told_apart():
    def make(observations, actions, rng, decay):
        return WinStay(observations, actions, rng)

    table = {"agent": make, "decay": [lambda game: 1, lambda game: 2]}
    first, second = read_sweep({"game": {}, "learner": table}, {})
    assert first.lineup.label != second.lineup.label


def test_a_graphs_file_is_found_beside_the_sweep_and_named_edges_are_one_graph(tmp_path):
    (tmp_path / "friends.edges").write_text("a b\nb c\n")
    rest = '\n[[learner]]\nagent = "q-learning"'
    for graph in ('"friends.edges"', '[["a", "b"], ["b", "c"]]'):
        (tmp_path / "grid.toml").write_text(f"[game]\ngraph = {graph}{rest}")
        (setting,) = read_sweep(tmp_path / "grid.toml", {})
        assert list(setting.game.nodes) == ["a", "b", "c"]


def test_a_learners_file_is_found_beside_the_sweep(tmp_path):
    shutil.copy(ROOT / "tests/support.py", tmp_path / "mine.py")
    text = 'runs = 3\n[game]\ntypes = 2\n[[learner]]\nagent = "mine.py:WinStay"'
    (results,) = swept(tmp_path, text, out=tmp_path / "out")
    assert results.learner == "mine.py:WinStay"
    assert load(tmp_path / "out")[0].replay(1).games == results.games[1]


@pytest.mark.parametrize(
    "path", sorted((ROOT / "examples").glob("*.toml")), ids=lambda path: path.name
)
def test_the_shipped_sweeps_are_valid(path):
    assert sweep(path, dry_run=True).settings > 5


def test_a_report_has_tables_maps_curves_and_differences(tmp_path):
    study = swept(tmp_path, GRID, out=tmp_path / "out")
    page = report(tmp_path / "out").read_text()
    assert page.count("<img") == 6 and "Differences between learners" in page
    rows = list(csv.DictReader((tmp_path / "out/summary.csv").read_text().splitlines()))
    assert [float(row["mean_capped"]) for row in rows] == [each.games.mean() for each in study]


def test_names_stay_text_in_every_export(tmp_path):
    study = compare(Game(2), dict.fromkeys(NASTY, "q-learning"), runs=5, seed=0)
    page = report(study, tmp_path).read_text()
    assert "<script" not in page + study._repr_html_() + (tmp_path / "summary.md").read_text()
    assert "\n'=1+1," in (tmp_path / "summary.csv").read_text()
    assert r"\$\textbackslash{}frac\$ 50\% a\_b \& " in (tmp_path / "summary.tex").read_text()
    assert r"\|c\|" in (tmp_path / "summary.md").read_text()
    assert len(study.plot().legends[0].get_texts()) == len(NASTY)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_a_browser_shows_the_page_and_runs_no_name(tmp_path):
    page = report(compare(Game(2), dict.fromkeys(NASTY, "q-learning"), runs=5), tmp_path)
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update", "--dump-dom"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *flags, f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    assert "<title>Results</title>" in shown
    assert "&lt;script&gt;document.title=1&lt;/script&gt;</td>" in shown
    assert set(re.findall(r'(?:src|href)="(\w+):', shown)) == {"data"}


def test_policies_and_networks_are_drawn(tmp_path):
    run = simulate(Game(2), "q-learning", runs=1, seed=0).replay(0, frames=2)
    shown = run.draw().axes[0].images[0].get_array()
    assert shown.tolist() == run.policies[0][-1, 0].tolist()
    with Image.open(run.animate(tmp_path / "run.gif")) as animation:
        assert animation.n_frames == len(run.frames)
    ring = Population(Game(2), "ring", nodes=30)
    run = simulate(ring, "roth-erev-robust", runs=1, max_games=3000, seed=0).replay(0)
    _, *groups = run.draw().axes[0].collections
    assert len(groups) == len(set(run.dialects().conventions)) > 1
    assert sum(len(group.get_offsets()) for group in groups) == 30


def test_a_grid_says_which_combination_makes_no_game():
    game = {"attributes": [2, 2], "variable_length": [True, False], "length_cost": [0, 0.1]}
    with pytest.raises(InputError, match=r"at variable_length=False, length_cost=0.1\).*tables"):
        sweep({"game": game, "learner": "q-learning"}, dry_run=True)
