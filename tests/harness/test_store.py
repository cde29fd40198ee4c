import errno
import json
import os
import signal
import subprocess
import time

import pandas as pd
import psutil
import pytest

from lewis_env import Game, InputError
from lewis_harness import RunError, compare, experiments, load, simulate, sweep
from lewis_harness.results import store
from support import LEWIS, RAMP, ROOT, assert_same_runs, wait_until

SLOW_AGENT = f"""
import os, sys, time
sys.path.append({str(ROOT / "tests")!r})
from support import WinStay

class Slow(WinStay):
    def close(self):
        time.sleep(float(os.environ.get("PAUSE", 0)))
"""


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.*") if path.name != ".lock"}


def test_pandas_opens_what_was_saved(tmp_path):
    saved = compare(Game(3), ["q-learning", "roth-erev"], runs=50, checkpoints=3, out=tmp_path)
    frame = pd.read_parquet(tmp_path / "runs").sort_values("run")
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    assert manifest["format_version"] == 2 and "numba" in manifest["versions"][0]
    fresh = compare(
        Game(3), ["q-learning", "roth-erev"], runs=50, checkpoints=3, seed=manifest["seed"]
    )
    for results, loaded, again in zip(saved, load(tmp_path), fresh, strict=True):
        assert frame[frame["learner"] == results.learner]["games"].tolist() == again.games.tolist()
        assert_same_runs(loaded, again)
    assert load(tmp_path)["q-learning"].replay(7).games == fresh[0].games[7]
    assert {path.suffix for path in files(tmp_path)} == {".json", ".parquet"}


def test_adding_runs_and_settings_plays_only_what_is_new(tmp_path, monkeypatch):
    def grid(runs, rates):
        return {
            "runs": runs,
            "seed": 1,
            "game": {"types": 3},
            "learner": {"agent": "q-learning", "rate": rates},
        }

    sweep(grid(40, [0.1]), tmp_path)
    assert sweep(grid(100, [0.5, 0.1]), tmp_path, dry_run=True).runs_left == 160
    played, play_chunk = [], experiments.play_chunk
    monkeypatch.setattr(
        experiments, "play_chunk", lambda *a, **k: played.append(p := play_chunk(*a, **k)) or p
    )
    grown = sweep(grid(100, [0.5, 0.1]), tmp_path)
    assert sum(chunk.stop - chunk.start for chunk in played) == 160
    for results, fresh in zip(grown, sweep(grid(100, [0.5, 0.1])), strict=True):
        assert_same_runs(results, fresh)


def test_nothing_else_mixes_with_saved_results(tmp_path):
    source, out = tmp_path / "mine.py", tmp_path / "out"
    source.write_text(SLOW_AGENT)
    job = {"game": Game(2), "agent": f"{source}:Slow", "runs": 2, "seed": 0, "out": out}
    simulate(**job)
    before = files(out)
    for change, cause in [
        ({"seed": 1}, "seed = 0, not 1"),
        ({"max_games": 50}, "max_games"),
        ({"game": Game(3)}, "which this job lacks"),
    ]:
        with pytest.raises(InputError, match=cause):
            simulate(**job | change)
    with store.writing(out), pytest.raises(InputError, match="another process"):
        simulate(**job)
    source.write_text(SLOW_AGENT.replace("0))", "0.0))"))
    with pytest.raises(InputError, match="edited"):
        simulate(**job | {"runs": 3})
    with pytest.raises(InputError, match="edited"):
        load(out)[0].replay(0)
    assert files(out) == before


def test_an_agent_that_raises_is_reported_and_the_other_results_stay(tmp_path):
    source, out = tmp_path / "mine.py", tmp_path / "out"
    source.write_text(SLOW_AGENT + "    def learn(*_): 1 / 0")
    job = {
        "game": Game(2),
        "agents": [f"{source}:Slow", "q-learning"],
        "runs": 4,
        "seed": 9,
        "out": out,
    }
    with pytest.raises(RunError, match="seed 9, run 0"):
        compare(**job)
    assert [results.learner for results in load(out)] == ["q-learning"]
    assert "mine.py" in load(out).problems[0].trace
    source.write_text(SLOW_AGENT)
    assert len(compare(**job)) == 2 and not load(out).problems


def test_a_full_disk_loses_only_what_was_being_written(tmp_path, monkeypatch):
    job = {"game": Game(3), "agent": "q-learning", "seed": 0}
    simulate(runs=30, out=tmp_path, **job)

    def fill_disk(descriptor):
        if list(tmp_path.glob("runs/.part*")):
            os.truncate(descriptor, 4)
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fill_disk)
        with pytest.raises(OSError, match="No space"):
            simulate(runs=90, out=tmp_path, **job)
    assert len(load(tmp_path)[0]) == 30 and "Unfinished" in repr(load(tmp_path))
    assert_same_runs(simulate(runs=90, out=tmp_path, **job), simulate(runs=90, **job))


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_job_goes_on_to_the_results_of_an_unbroken_one(tmp_path, stop):
    (tmp_path / "mine.py").write_text(SLOW_AGENT)
    spec, out = f"{tmp_path}/mine.py:Slow", tmp_path / "out"
    workers = 1 if stop == signal.SIGKILL else 2
    command = [*LEWIS, "run", "--agent", spec, "--runs=2000", "--hold=0", "--out", out]
    command.append(f"--workers={workers}")
    with subprocess.Popen(command, env=os.environ | {"PAUSE": "0.02"}) as process:
        wait_until(lambda: list(out.glob("runs/part*")))
        children = psutil.Process(process.pid).children()
        process.send_signal(stop)
    assert process.returncode == (130 if stop == signal.SIGINT else -9)
    assert not psutil.wait_procs(children, timeout=20)[1]
    runs = 2000
    assert 0 < len(pd.read_parquet(out / "runs")) < runs
    resumed = simulate(Game(3), spec, runs=runs, out=out)
    unbroken = simulate(Game(3), "support:WinStay", runs=runs, seed=resumed.seed, hold=0)
    assert_same_runs(resumed, unbroken)


def test_ctrl_c_reaches_into_an_endless_compiled_run(tmp_path):
    simulate(RAMP, "q-learning:rate=0", runs=1, max_games=1)  # compiled and cached from here on
    endless = ["--agent=q-learning:rate=0", "--max-games=1e12", "--out", tmp_path]
    with subprocess.Popen([*LEWIS, "run", *endless]) as process:
        wait_until((tmp_path / "manifest.json").exists)
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        try:
            assert process.wait(30) == 130
        finally:
            process.kill()
