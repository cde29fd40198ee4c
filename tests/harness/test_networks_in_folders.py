"""Stacks of networks on messages, through folders and workers."""

import numpy as np
import pytest

from lewis_env import MessageGame
from lewis_harness import compare, load
from support import assert_same_runs

pytest.importorskip("torch")


def test_more_runs_a_higher_cap_and_two_workers_give_the_runs_of_a_fresh_job(tmp_path):
    game = MessageGame([2, 2], 4, variable_length=True, held_out=[[0, 1]], signal_error=0.02)
    learners = ["reinforce-supervised:batch_size=16", "compositional"]
    options = {"seed": 0, "hold": 20, "checkpoints": [50], "keep": True, "threshold": 0.6}
    first = compare(game, learners, runs=5, max_games=200, out=tmp_path, workers=1, **options)
    assert 0 < first[0].converged.sum() < 5
    runs = first[0].setting.stack_width + 2
    compare(game, learners, runs=runs, max_games=400, out=tmp_path, workers=2)
    fresh = compare(game, learners, runs=runs, max_games=400, workers=1, **options)
    for saved, expected in zip(load(tmp_path), fresh, strict=True):
        assert_same_runs(saved, expected)
        meanings, messages = saved.language(runs - 1)
        np.testing.assert_array_equal(saved.agents(runs - 1).sender.act_batch(meanings), messages)
