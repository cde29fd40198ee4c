"""The fast path, its form for long jobs and plain Python all play the interpreter's runs."""

import json
import os
import subprocess

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lewis_agents import RothErev
from lewis_env import Game
from lewis_harness import simulate
from lewis_harness.engine import playing, specializing
from support import LEWIS, assert_same_runs


@settings(max_examples=60)
@given(
    st.lists(st.integers(0, 4), min_size=2, max_size=6).filter(lambda w: np.count_nonzero(w) > 1),
    st.integers(2, 7),
    st.sampled_from([0, 0.03]),
    st.sampled_from(["roth-erev", "learning-automaton", "q-learning:epsilon=0.9,decay=slow"]),
    st.sampled_from([None, 0.55, 0.7]),
)
def test_the_fast_path_plays_the_interpreters_runs(prior, signals, error, spec, threshold):
    game = Game(prior=prior, signals=signals, error=error)
    if threshold and threshold > np.sort(game.prior)[-signals:].sum() - 1e-6:
        threshold = None
    options = {"runs": 10, "max_games": 600, "hold": 100, "seed": 1, "threshold": threshold}
    fast = simulate(game, spec, workers=1, **options)
    assert playing.is_basic_pair(game.script)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(playing, "is_basic_pair", lambda script: False)
        assert_same_runs(fast, simulate(game, spec, workers=1, **options))


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["--engine=env"],
        [
            "--graph=ring",
            "--nodes=3",
            "--by-node={1: 'ucb1'}",
            "--schedule={'at': 30, 'error': 0.1, 'reset': 'all', 'share': 0.4}",
        ],
    ],
)
def test_nothing_needs_to_be_compiled(arguments, lewis):
    job = [
        "run",
        "--agent=matching",
        "--runs=3",
        "--max-games=60",
        "--seed=0",
        "--json",
        *arguments,
    ]
    plain = subprocess.check_output([*LEWIS, *job], env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    first, second = json.loads(plain), json.loads(lewis(*job).stdout)
    assert [first[key] for key in ("mean_capped", "success", "earned")] == pytest.approx(
        [second[key] for key in ("mean_capped", "success", "earned")]
    )


class Forgetful(RothErev):
    def update(self, q, move):
        q[move.observation] *= 0.9
        return RothErev.update(self, q, move) or 1


@pytest.mark.parametrize(
    ("game", "rule"), [(Game(5, error=0.02), "q-learning"), (Game(3, signals=37), Forgetful)]
)
def test_a_long_job_is_compiled_again_and_plays_the_same_runs(game, rule, monkeypatch):
    def play(seconds):
        monkeypatch.setattr(specializing, "SECONDS_BEFORE_LOOKING", seconds)
        monkeypatch.setattr(specializing, "SECONDS_BEFORE_COMPILING", seconds)
        specializing.specializations.clear()
        results = simulate(game, rule, runs=50, max_games=3000, hold=50, seed=0, workers=1)
        return results, {each._ready for each in specializing.specializations.values()}

    (general, before), (exact, after) = play(np.inf), play(0)
    assert (before, after) == ({False}, {True})
    assert_same_runs(general, exact)
