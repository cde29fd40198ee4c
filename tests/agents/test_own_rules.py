import json
import subprocess
import sys

import numpy as np
import pytest

from lewis_agents import CompileError, QLearning, RothErev, Rule, boltzmann, epsilon_greedy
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


def test_compiled_code_is_cached_and_an_edit_in_another_file_is_noticed(tmp_path, monkeypatch):
    def failures_and_compilations():
        command = [*LEWIS, "run", "--agent", f"{tmp_path}/urn.py:Urn:initial=0.001", "--json"]
        output = subprocess.run([*command, "--seed=0", "--types=2"], capture_output=True, text=True)
        return json.loads(output.stdout)["failures"], output.stderr.count("data saved")

    monkeypatch.setenv("NUMBA_DEBUG_CACHE", "1")
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    (tmp_path / "urn.py").write_text(RULE.format(gain=1, update=ADD) + "from helper import gain\n")
    (tmp_path / "helper.py").write_text("def gain(payoff):\n    return 1 * payoff\n")
    assert failures_and_compilations() == (0, 1)
    assert failures_and_compilations() == (0, 0)
    (tmp_path / "helper.py").write_text("def gain(payoff):\n    return 0 * payoff\n")
    assert failures_and_compilations() == (100, 1)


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


class Soft(QLearning):
    """Its parent's `update` knows when a greedy row stays the same, but not when this one does."""

    def probabilities(self, state, observation, out):
        return boltzmann(state[0][observation], 0.1, out)

    def update(self, state, move):
        return QLearning.update(self, state, move)


def test_a_subclass_is_not_taken_at_its_parents_word():
    results = simulate(Game(3), Soft(initial=0), **RUNS)
    assert_same_runs(results, simulate(Game(3), "smoothed-reinforcement", **RUNS))
    assert results.summary()["predicted_games"] is None


class Careless(Rule):
    whole: bool = False

    def start(self, observations, actions):
        return np.ones((observations, actions)), np.zeros(1, int)

    def probabilities(self, state, observation, out):
        out[np.argmax(state[0][observation])] = 1
        return out

    def update(self, state, move):
        state[0][1 - move.observation, 1 - move.action] += 1
        state[1][0] += 1.0 if self.whole else 0.5
        return 1


@pytest.mark.parametrize(
    ("whole", "cause"), [(True, "did not say so"), (False, "array of integers")]
)
def test_mistakes_that_show_in_play_raise(whole, cause):
    with pytest.raises(InputError, match=cause):
        simulate(
            Game(2),
            sender=Careless(whole=whole),
            receiver="roth-erev",
            runs=200,
            max_games=3,
            seed=0,
        )


def normalise_in_place(self, q, observation, out):
    row = q[observation]
    row /= row.sum()
    return row


def add_noise(self, q, move):
    q[move.observation, move.action] += np.random.random()


@pytest.mark.parametrize(
    ("methods", "cause"),
    [
        ({"start": lambda self, rows, actions: np.random.random((rows, actions))}, "randomize"),
        ({"probabilities": lambda self, q, observation, out: None}, "must be 2 weights, not None"),
        ({"update": lambda self, q, move: q}, "NOTHING, ROW, ALL or None"),
        ({"probabilities": normalise_in_place}, r"row /= row.sum\(\)"),
        ({"update": add_noise}, r"(?s)np.random.random\(\).*Use move.rng"),
        ({"__init__": lambda self: None}, "must not have __init__"),
    ],
)
def test_mistakes_that_show_before_play_raise(methods, cause):
    with pytest.raises(InputError, match=cause):
        simulate(Game(2), type("Mine", (RothErev,), methods), **RUNS)


@pytest.mark.parametrize("choose", [boltzmann, epsilon_greedy])
def test_a_value_that_is_not_a_number_is_not_hidden(choose):
    assert np.isnan(choose(np.array([1, np.nan, 0]), 0.1, np.zeros(3))).any()
