"""Runs of games with other payoffs than the standard ones."""

import numpy as np
import pytest

from lewis_env import Game, InputError
from lewis_harness import simulate


def test_the_payoffs_unit_does_not_decide_who_passes():
    def games(unit):
        game = Game(payoffs=unit * np.eye(2))
        return simulate(game, "roth-erev:initial=0", threshold=0.75 * unit, runs=20, seed=0).games

    np.testing.assert_array_equal(games(2.0**-40), games(1))


def test_only_luck_passes_more_than_the_best_pair():
    options = {"threshold": 0.9, "runs": 20, "max_games": 2000, "seed": 0}
    with pytest.raises(InputError, match=r"threshold must be below 0\.5"):
        simulate(Game(4, signals=2), "roth-erev", **options)
    lucky = simulate(Game(4, signals=2), "roth-erev", criterion="window", window=3, **options)
    assert lucky.converged.all()


def test_a_win_stay_run_that_converges_later_is_not_called_locked():
    game = Game(prior=[1, 20, 20])
    early = simulate(game, "win-stay-lose-inaction", runs=20, max_games=150, seed=0)
    assert simulate(game, "win-stay-lose-inaction", runs=20, seed=0).converged.all()
    kinds = {early.replay(run).outcome.kind for run in np.flatnonzero(~early.converged)}
    assert kinds == {"still moving"}
