"""Other processes play the runs that this one would."""

import importlib
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from lewis_env import Game, InputError, make_learner
from lewis_harness import compare, load, simulate, sweep
from support import assert_same_runs, wait_until

AGENT = """
import os, random, time
from random import choice
import numpy as np
RATE = 1

class Mine:
    def __init__(self, observation_space, action_space, rng):
        self.table = np.ones((observation_space.n, action_space.n))

    def act(self, observation):
        return choice(np.flatnonzero(self.table[observation]).tolist())

    def learn(self, observation, action, reward):
        time.sleep(float(os.environ.get("PAUSE", 0)))
        if reward and random.random() < RATE:
            self.table[observation] = np.arange(self.table.shape[1]) == action

    def policy(self):
        return self.table / self.table.sum(axis=1, keepdims=True)
"""
JOB = {"runs": 4, "seed": 0, "hold": 0, "max_games": 100}


def test_processes_get_each_files_neighbours_and_a_module_as_it_is_here(tmp_path, monkeypatch):
    agents = {}
    for rate in (0.05, 0.5):
        (folder := tmp_path / str(rate)).mkdir()
        (folder / "rates.py").write_text(f"RATE = {rate}")
        inside = AGENT.replace("if reward", "from rates import RATE\n        if reward")
        (folder / "mine.py").write_text(inside)
        agents[rate] = f"{folder}/mine.py:Mine"
    (tmp_path / "assigned_to.py").write_text(AGENT)
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("assigned_to")
    module.RATE, agents["module"] = 0.05, module.Mine
    here, there = (compare(Game(2), agents, workers=workers, **JOB) for workers in (1, 2))
    for local, remote in zip(here, there, strict=True):
        assert_same_runs(local, remote)
    assert_same_runs(there[0], there[2])
    assert there[0].games.sum() > there[1].games.sum()


@contextmanager
def cluster(folder, workers, *worker_options):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    folder.mkdir()

    def start(*arguments):
        quiet = ["--no-dashboard", "--host=127.0.0.1", "--dashboard-address=127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *arguments, *quiet]
        slow = os.environ | {"PAUSE": "0.002"}
        return subprocess.Popen(command, cwd=folder, env=slow, stderr=subprocess.DEVNULL)

    processes = [start("scheduler", f"--port={port}")]
    processes += [start("worker", address, *worker_options) for _ in range(workers)]
    try:
        yield address, processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_dask_gives_the_local_results_though_a_worker_dies(tmp_path):
    # The file is gone before the workers get any of it, so no shared disk can help them.
    (source := tmp_path / "mine.py").write_text(AGENT)
    slow = {"agent": make_learner(f"{source}:Mine"), "runs": 60}
    source.unlink()
    plan = JOB | {"runs": 2000, "game": {"types": 2}, "learner": [slow, "q-learning"]}
    with (
        ThreadPoolExecutor(1) as pool,
        cluster(tmp_path / "away", 2, "--nthreads=1", "--no-nanny") as (address, processes),
    ):
        job = pool.submit(sweep, plan, tmp_path / "out", scheduler=address)
        wait_until(lambda: job.done() or list(tmp_path.glob("out/runs/part*")))
        assert not job.done() or job.result() is None
        processes[1].kill()
        remote = job.result(240)
    for results, local in zip(remote, sweep(plan, workers=1), strict=True):
        assert_same_runs(results, local)


def test_dask_sees_a_scripts_globals_as_they_are_and_a_dead_scheduler_is_named(tmp_path):
    script = {"__name__": "__main__"}
    exec(AGENT, script)
    job = JOB | {"game": Game(2), "agent": script["Mine"]}
    with (
        ThreadPoolExecutor(1) as pool,
        cluster(tmp_path / "away", 1, "--nthreads=1") as (address, processes),
    ):
        for script["RATE"] in (0.05, 1, 0.05):
            assert_same_runs(simulate(**job, scheduler=address), simulate(**job, workers=1))
        out = tmp_path / "out"
        long = pool.submit(simulate, **job | {"runs": 10_000}, scheduler=address, out=out)
        wait_until(lambda: long.done() or list(out.glob("runs/part*")))
        processes[0].kill()
        with pytest.raises(InputError, match="stopped answering"):
            long.result(120)
    assert "Unfinished" in repr(load(out))
