"""A folder goes on with the learner that began it, and with no other."""

import platform
import shutil
import textwrap

import pytest

import lewis_agents
from lewis_env import Game, InputError
from lewis_harness import load, simulate, sweep
from support import WinStay, assert_same_runs

AGENT = """
from pathlib import Path
from support import WinStay
{head}

class Mine(WinStay):
    def learn(self, observation, action, reward):
{body}
        super().learn(observation, action, reward)
"""
READS_DATA = (
    "DATA = Path(__file__).with_name('rate.txt')",
    "reward *= self.rng.random() < float(DATA.read_text())",
)
JOB = {"game": Game(2), "seed": 0, "hold": 0, "max_games": 200, "workers": 1}


def source(head="", body="pass"):
    return AGENT.format(head=head, body=textwrap.indent(body, 8 * " "))


def play(folder, text, runs):
    (folder / "mine.py").write_text(text)
    return simulate(agent=f"{folder}/mine.py:Mine", runs=runs, out=folder / "out", **JOB)


@pytest.mark.parametrize(
    ("head", "body", "part"),
    [
        ("", "STEP", "Mine.learn"),
        ("def helper(): return STEP", "helper()", "helper"),
        ("def helper(step=STEP): pass", "helper()", r"helper\(\).step"),
        ("RATES = [0, STEP]", "RATES[0]", "RATES"),
        ("CONFIG = {'step': STEP}", "CONFIG.get('step')", "CONFIG"),
        ("import numpy\nA = numpy.full(3, STEP / 7)", "A", "A"),
        ("import argparse\nC = argparse.Namespace(step=STEP)", "C.step", "C.step"),
        ("class S:\n    __slots__ = ['step']\nC = S()\nC.step = STEP", "C.step", "C.step"),
        ("class S:\n    step = STEP", "S.step", "S.step"),
        ("import enum\nclass E(enum.Enum):\n    A = STEP", "E.A", "E.A"),
        ("", "from settings_of_mine import step", "settings_of_mine.step"),
    ],
)
@pytest.mark.parametrize("python", ["the same", "another"])
def test_an_edit_is_named_though_the_saved_runs_do_not_show_it(
    tmp_path, monkeypatch, python, head, body, part
):
    def with_step(step, runs):
        (tmp_path / "settings_of_mine.py").write_text(f"step = {step}")
        play(tmp_path, source(head, body).replace("STEP", f"({step} + 0 * len(''))"), runs)

    with_step(1, 1)
    if python == "another":
        monkeypatch.setattr(platform, "python_version", lambda: "3.99.0")
    with_step(1, 2)
    with pytest.raises(InputError, match=f"edited since, in {part}"):
        with_step(2, 3)
    with pytest.raises(InputError, match=f"edited since, in {part}"):
        load(tmp_path / "out")[0].replay(0)


@pytest.mark.parametrize("python", ["the same", "another"])
def test_comments_docstrings_and_other_code_are_no_edit(tmp_path, monkeypatch, python):
    play(tmp_path, source(), 2)
    if python == "another":
        monkeypatch.setattr(platform, "python_version", lambda: "3.99.0")
    edited = source("# A remark.\nUNUSED = 1\ndef unused(): pass", '"""Learn."""\npass  # on')
    assert len(play(tmp_path, edited.replace("reward):", "reward: float):"), 3)) == 3


def test_our_own_code_counts_only_by_the_engines_version(tmp_path, monkeypatch):
    job = JOB | {"agent": "q-learning", "engine": "env", "out": tmp_path}
    simulate(runs=2, **job)
    monkeypatch.setattr(lewis_agents.Rule, "reworded", lambda self: "a message", raising=False)
    assert len(simulate(runs=3, **job)) == 3


@pytest.mark.parametrize(
    ("head", "body"),
    [
        ("LOG = []", "LOG.append(reward)"),
        ("LOG = [('start', 0)]", "log = LOG\nlog.append(self)"),
        ("STATS = {'games': 0}", "STATS['games'] += 1"),
        ("class Count:\n    games = 0", "Count.games += 1"),
        ("BEST = 0", "global BEST\nBEST = max(BEST, reward)"),
        ("CACHE = {}", "CACHE.setdefault('once', 1)"),
        ("class Holder:\n    model = None", "Holder.model = Holder.model or 'loaded'"),
    ],
)
def test_what_a_learner_logs_to_is_no_edit(tmp_path, head, body):
    script = {"__name__": "__main__"}
    exec(source(head, body), script)
    for runs in (1, 2, 2, 3):
        results = simulate(agent=script["Mine"], runs=runs, out=tmp_path, **JOB)
    assert_same_runs(results, simulate(agent=WinStay, runs=3, **JOB))


@pytest.mark.parametrize("runs", [4, 8])
def test_an_edited_data_file_is_noticed_by_playing(tmp_path, runs):
    (tmp_path / "rate.txt").write_text("1")
    play(tmp_path, source(*READS_DATA), 4)
    (tmp_path / "rate.txt").write_text("0.1")
    with pytest.raises(InputError, match=r"run 0 does not go as it did.*a data file"):
        play(tmp_path, source(*READS_DATA), runs)
    with pytest.raises(InputError, match="a data file"):
        load(tmp_path / "out")[0].replay(0)
    (tmp_path / "rate.txt").unlink()
    with pytest.raises(InputError, match="now raises FileNotFoundError"):
        play(tmp_path, source(*READS_DATA), runs)


def test_a_learner_that_its_seed_does_not_fix_is_told_so(tmp_path):
    text = source("import itertools\nGAMES = itertools.count()", "reward *= next(GAMES) > 50")
    script = {"__name__": "__main__"}
    exec(text.replace("> 50", "** 0.5 % 1 == 0"), script)
    simulate(agent=script["Mine"], runs=3, out=tmp_path, **JOB)
    with pytest.raises(InputError, match="keeps something from one run to the next"):
        simulate(agent=script["Mine"], runs=4, out=tmp_path, **JOB)


def test_another_processors_rounding_is_no_change(tmp_path, monkeypatch):
    text = source("import os") + textwrap.indent(
        "def policy(self):\n"
        "    error = float(os.environ['ROUNDING'])\n"
        "    return self.table * (1 - error) + error / 2",
        4 * " ",
    )
    monkeypatch.setenv("ROUNDING", "0")
    play(tmp_path, text, 2)
    monkeypatch.setenv("ROUNDING", "1e-7")
    assert load(tmp_path / "out")[0].replay(1).converged and len(play(tmp_path, text, 3)) == 3
    monkeypatch.setenv("ROUNDING", "1e-3")
    with pytest.raises(InputError, match=r"success was 1 and is now 0\.999"):
        play(tmp_path, text, 4)


def test_a_neural_learner_replays_from_its_folder_and_goes_on(tmp_path):
    pytest.importorskip("stable_baselines3")
    job = JOB | {"agent": "a2c-tuned", "out": tmp_path}
    first = simulate(runs=1, **job)
    assert load(tmp_path)[0].replay(0, frames=2).success[-1] == pytest.approx(first.success[0])
    assert len(simulate(runs=2, **job)) == 2


def test_a_moved_project_replays_and_goes_on(tmp_path):
    def run_sweep(project, runs):
        plan = f"seed = 0\nruns = {runs}\nmax_games = 200\nhold = 0\n[game]\ntypes = 2\n"
        plan += '[[learner]]\nagent = "mine.py:Mine"'
        (project / "sweep.toml").write_text(plan)
        return sweep(project / "sweep.toml", project / "out", workers=1)

    (project := tmp_path / "first").mkdir()
    (project / "mine.py").write_text(source(*READS_DATA))
    (project / "rate.txt").write_text("0.5")
    games = run_sweep(project, 2)[0].games
    for runs, place in [(3, "second"), (4, "third")]:
        project = shutil.move(project, tmp_path / place)
        assert load(project / "out")[0].replay(1).games == games[1]
        assert len(run_sweep(project, runs)[0]) == runs and len(load(project / "out")) == 1
    alone = shutil.move(project / "out", tmp_path / "results")
    assert load(alone)[0].replay(1).games == games[1]


class OwnGame:
    """Its keywords leave out its size."""

    def __init__(self, types):
        self.script = Game(types).script

    def keywords(self):
        return {}


def test_a_game_of_ones_own_replays_and_an_edit_to_it_is_noticed(tmp_path):
    job = JOB | {"agent": "q-learning", "engine": "env", "runs": 2, "out": tmp_path}
    results = simulate(**job | {"game": OwnGame(2)})
    replay = results.replay(1)
    assert replay.games == results.games[1] and "success" in repr(replay) and replay.draw().axes
    with pytest.raises(InputError, match="the game is your own"):
        load(tmp_path)[0].replay(1)
    with pytest.raises(InputError, match=r"edited since, in game\.script"):
        simulate(**job | {"game": OwnGame(3)})
