"""How a user's rule is found, compiled and cached."""

import json
import subprocess
import sys

import numpy as np
import pytest
from numba.core import caching

from lewis_agents import CompileError
from lewis_agents.runtime.compiler import on_compile
from lewis_env import Game, InputError
from lewis_harness import simulate
from support import LEWIS, assert_same_runs

RULE = """
import numpy as np
from lewis_agents import ROW, Rule

def gain(payoff):
    return {gain} * payoff

class Urn(Rule):
    initial: float = 1.0

    def start(self, observations, actions):
        return np.full((observations, actions), self.initial)

    def probabilities(self, q, observation, out):
        return q[observation]

    def update(self, q, move):
        {update}
        return ROW
"""
ADD = "q[move.observation, move.action] += gain(move.payoff)"
RUNS = {"runs": 50, "max_games": 300, "seed": 0}


def cell(namespace, gain=1, update=ADD):
    """As a notebook runs code: with no file, again and again in one namespace."""
    exec(RULE.format(gain=gain, update=update), namespace)
    return namespace["Urn"]


def test_an_own_rule_runs_compiled_and_an_edit_takes_effect_at_once():
    namespace = {"__name__": "__main__"}
    rule = cell(namespace)
    results = simulate(Game(2), sender=rule, receiver="roth-erev", **RUNS)
    assert results.engine == "compiled"
    assert_same_runs(results, simulate(Game(2), "roth-erev", **RUNS))
    exec("def gain(payoff):\n    return 0 * payoff", namespace)
    assert not simulate(Game(2), sender=rule, receiver="roth-erev", **RUNS).converged.any()


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    """Runs the command on a rule whose helper is compiled, and counts what it compiles."""

    def failures_and_compilations(gain):
        helper = f"import numba\nG = {gain}\n@numba.njit\ndef gain(payoff): return G * payoff"
        (tmp_path / "helper.py").write_text(helper)
        command = [*LEWIS, "run", "--agent", f"{tmp_path}/urn.py:Urn:initial=0.001", "--json"]
        command += ["--seed=0", "--types=2", "--max-games=2000"]
        output = subprocess.run(command, capture_output=True, text=True)
        assert output.returncode == 0, output.stderr
        return json.loads(output.stdout)["failures"], output.stderr.count("data saved")

    monkeypatch.setenv("NUMBA_DEBUG_CACHE", "1")
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "urn.py").write_text(RULE.format(gain=1, update=ADD) + "from helper import gain\n")
    return failures_and_compilations


def test_the_cache_spares_work_and_is_never_stale_or_in_the_way(own_cache, tmp_path):
    assert own_cache(1)[0] == 0
    assert own_cache(1) == (0, 0)
    assert own_cache(0) == (100, 1)  # the rule alone
    for suffix in ("nbi", "nbc"):
        for file in tmp_path.glob(f"cache/*/binding.*.{suffix}"):
            file.write_bytes(b"")
        assert own_cache(0) == (100, 1)
    assert own_cache(0) == (100, 0)


@pytest.mark.parametrize("fault", ["no folder", "full disk"])
def test_a_cache_that_cannot_be_written_only_costs_time(fault, monkeypatch):
    def refuse(*arguments):
        raise OSError("Read-only file system")

    if fault == "no folder":
        monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    else:
        monkeypatch.setattr(caching.IndexDataCacheFile, "save", refuse)
    rule = cell({"__name__": "__main__"}, gain=1 + np.random.default_rng().random())  # not cached
    assert simulate(Game(2), rule(initial=0), engine="env", **RUNS).converged.all()


def test_rules_that_meet_for_the_first_time_compile_nothing():
    for spec in ("roth-erev", "q-learning"):
        simulate(Game(2), spec, **RUNS)
    with on_compile((compiled := []).append):
        simulate(Game(5), sender="q-learning", receiver="roth-erev", **RUNS)
        assert compiled == []
        simulate(Game(2), cell({"__name__": "__main__"}, np.random.default_rng().random()), **RUNS)
        assert "Urn" in compiled and compiled[-1] is None


def test_a_rule_that_cannot_be_compiled_is_shown_its_line_and_runs_as_python(tmp_path):
    line = "q[move.observation, move.action] += __import__('json').loads(str(move.payoff))"
    (tmp_path / "slow.py").write_text(RULE.format(gain=1, update=line))
    spec = f"{tmp_path}/slow.py:Urn:initial=0"
    with pytest.raises(CompileError) as refused:
        simulate(Game(2), spec, **RUNS)
    message = str(refused.value)
    assert "slow.py, line 18" in message and line in message and 'engine="env"' in message
    assert len(message.splitlines()) <= 5
    assert simulate(Game(2), spec, engine="env", **RUNS).converged.all()


def test_a_stray_index_or_a_negative_weight_raises_and_a_negative_index_wraps():
    update = "q[move.observation, int(self.initial) - 2] -= 1"
    rule = cell({"__name__": "__main__"}, update=update)
    with pytest.raises(IndexError):
        simulate(Game(2), sender=rule(initial=9), receiver="roth-erev", **RUNS)
    with pytest.raises(InputError, match="not negative") as refused:
        simulate(Game(2), sender=rule, receiver="roth-erev", **RUNS)
    assert "(seed 0, run 0)" in refused.value.__notes__[0]
    once = simulate(Game(2), sender=rule, receiver="roth-erev", runs=1, max_games=1).replay(0)
    assert sorted(once.policies[0][-1, 0].tolist()) == [[0.5, 0.5], [1, 0]]


def test_an_installed_package_adds_a_learner(tmp_path, lewis, monkeypatch):
    project = tmp_path / "project"
    project.mkdir()
    (project / "urns.py").write_text(RULE.format(gain=1, update=ADD))
    (project / "pyproject.toml").write_text(
        '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
        '[project]\nname = "urns"\nversion = "1"\n'
        '[project.entry-points."lewis.agents"]\nmy-urn = "urns:Urn"\n'
    )
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-index", "--no-build-isolation"]
    subprocess.run([*install, "--target", tmp_path / "site-packages", project], check=True)
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    listed = {about["name"]: about for about in json.loads(lewis("agents", "--json").stdout)}
    assert listed["my-urn"]["parameters"] == {"initial": 1}
    assert listed["my-urn"]["source"] == "the package urns"
    own = simulate(Game(2), sender="my-urn:initial=0", receiver="roth-erev:initial=0", **RUNS)
    np.testing.assert_array_equal(own.games, simulate(Game(2), "roth-erev:initial=0", **RUNS).games)
