"""Every script in examples/trainers learns its game."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import lewis_env
import lewis_harness

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples" / "trainers"
LEARNED = 0.9  # above the best pooling outcome in any example, 7/8
LIGHT = [
    "agent_iter_loop.py",
    "batched_self_play.py",
    "gymnasium_vector.py",
    "reinforce.py",
    "sb3_contrib_compare.py",
    "sb3_fixed_partner.py",
    "sb3_learning_partner.py",
    "supersuit_shared_policy.py",
]
HEAVY = ["rllib_ppo.py", "tianshou_dqn.py", "torchrl_ppo.py"]


@pytest.fixture
def script_state(monkeypatch, tmp_path):
    """Undo what a script changes for the whole process."""
    import torch

    monkeypatch.setenv("SB3_LOGDIR", str(tmp_path))
    monkeypatch.setattr(sys, "path", sys.path[:])
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)


def printed_success_rate(output):
    last_line = re.search(r"^success rate: (\d\.\d{3})\n\Z", output, re.MULTILINE)
    assert last_line, output
    return float(last_line[1])


@pytest.mark.filterwarnings("error:each copy of this environment")
@pytest.mark.parametrize("name", LIGHT)
def test_light_example_learns(name, script_state, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name])
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")
    assert printed_success_rate(capsys.readouterr().out) > LEARNED


@pytest.mark.heavy
@pytest.mark.parametrize("name", HEAVY)
def test_heavy_example_learns(name, tmp_path):
    script = subprocess.run(
        [sys.executable, EXAMPLES / name], cwd=tmp_path, capture_output=True, text=True, timeout=600
    )
    assert script.returncode == 0, script.stderr
    assert printed_success_rate(script.stdout) > LEARNED


def test_reinforce_learns_as_a_file_spec(script_state):
    spec = f"{EXAMPLES / 'reinforce.py'}:Reinforce:rate=0.1"
    results = lewis_harness.simulate(
        lewis_env.Game(types=3), spec, runs=2, max_games=10_000, seed=0, workers=1
    )
    assert results.converged.all()


def test_every_example_is_tested_and_documented():
    names = sorted(path.name for path in EXAMPLES.glob("*.py"))
    assert names == sorted(LIGHT + HEAVY)
    page = (ROOT / "docs" / "trainers.md").read_text(encoding="utf-8")
    assert [name for name in names if f"../examples/trainers/{name}" not in page] == []
