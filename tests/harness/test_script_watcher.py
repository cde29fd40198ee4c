"""Conventions that are seen from tables read in part, against the exact evaluator."""

import numpy as np
import pytest

from aec_runs import assert_engines_agree
from lewis_env import Game, MessageGame, chain, dialogue
from lewis_harness import simulate
from lewis_harness.engine import script_watcher

pytestmark = pytest.mark.filterwarnings("ignore:overflow encountered in scalar")
GAMES, HOLD = 400, 30
DECAYING = "q-learning:rate=0.5,epsilon=0.9,decay=slow"


@pytest.fixture(autouse=True)
def small_tables_are_read_in_part(monkeypatch):
    monkeypatch.setattr(script_watcher, "LEAST_READ_IN_PART", 0)


@pytest.mark.parametrize(
    ("game", "rule", "options"),
    [
        (MessageGame([3, 4]), "matching", {}),
        (MessageGame([3, 4], signal_error=0.05), "matching", {"threshold": 0.7}),
        (MessageGame([2, 3], held_out=0.3), "exclusive", {}),
        (MessageGame([2, 3]), "best-response", {"threshold": 0.6}),
        (MessageGame([2, 2], prior=[1, 2, 3, 9]), DECAYING, {"threshold": 0.8}),
        (MessageGame([2, 2], 3, variable_length=True), DECAYING, {"threshold": 0.7}),
        (MessageGame([2, 2], 2, 1, distractors=1), DECAYING, {"threshold": 0.7}),
        (MessageGame([2, 2], 2, 1, distractors=1), "invention", {"threshold": 0.56}),
    ],
)
@pytest.mark.parametrize("criterion", ["policy", "greedy"])
def test_a_run_of_messages_ends_at_its_first_game_above_theta(game, rule, options, criterion):
    common = {"runs": 8, "seed": 0, "workers": 1, "criterion": criterion, **options}
    results = simulate(game, rule, max_games=GAMES, hold=HOLD, **common)
    games = range(1, GAMES + HOLD + 1)
    followed = simulate(game, rule, max_games=games[-1], checkpoints=games, **common)
    above = followed.curve("success") > results.threshold + 1e-9
    assert results.converged.any()
    assert np.array_equal(results.converged, above[:, :GAMES].any(axis=1))
    for run in np.flatnonzero(results.converged):
        first = above[run].argmax() + 1
        assert (results.games[run], results.held[run]) == (first, above[run, first:][:HOLD].mean())


@pytest.mark.parametrize(
    ("game", "rule", "threshold"),
    [
        (dialogue(2), DECAYING, 0.7),
        (chain(Game(3, error=0.02)), DECAYING, 0.7),
        (chain(Game(2)), "invention", 0.55),
    ],
)
@pytest.mark.parametrize("criterion", ["policy", "greedy"])
def test_so_does_a_run_of_any_script(game, rule, threshold, criterion):
    results = assert_engines_agree(game, rule, threshold=threshold, criterion=criterion)
    assert results.converged.any()
