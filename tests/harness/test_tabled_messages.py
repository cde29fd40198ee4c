"""The compiled engine on the tables of a game of messages, against the exact evaluator."""

from types import SimpleNamespace

import numpy as np
import pytest

from lewis_agents import frozen
from lewis_env import InputError
from lewis_env.games.message import MessageGame
from lewis_env.games.tabular import as_tables
from lewis_env.measures import exact
from lewis_harness import simulate

GAMES = [
    MessageGame([2, 3], credit="share", error=0.1, held_out=0.3),
    MessageGame([2, 2], 3, 2, variable_length=True, length_cost=0.05, signal_error=0.1),
    MessageGame([2, 2], 2, 1, distractors=1, credit="share", error=0.05),
]


def tabled(game):
    return SimpleNamespace(script=as_tables(game.script), keywords=lambda: {"tabled": True})


@pytest.mark.parametrize("game", GAMES)
def test_a_run_ends_at_the_first_game_above_the_threshold(game):
    results = simulate(
        tabled(game),
        "q-learning",
        runs=8,
        seed=0,
        criterion="policy",
        threshold=0.6,
        max_games=600,
        checkpoints=range(1, 601),
    )
    above = results.curve("success") > 0.6 + 1e-9
    assert results.converged.any()
    assert np.array_equal(results.games, np.where(above.any(axis=1), above.argmax(axis=1) + 1, 600))


@pytest.mark.parametrize("game", GAMES)
def test_fixed_policies_earn_what_they_should(game):
    rng, script = np.random.default_rng(0), as_tables(game.script)
    policies = [rng.dirichlet([0.1] * move.actions, move.observations) for move in script.moves]
    sender, receiver = map(frozen, policies)
    earned = simulate(
        tabled(game), sender=sender, receiver=receiver, runs=50, seed=0, max_games=5000
    ).columns["earned"]
    expected = [exact.expected_payoff(script, [p[None] for p in policies], move) for move in (0, 1)]
    assert earned.mean() == pytest.approx(np.mean(expected), abs=4 * earned.std() / 50**0.5)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [({"variable_length": True}, "variable_length cuts"), ({"credit": "share"}, 'credit="all"')],
)
def test_matching_is_refused_where_what_it_assumes_is_false(keywords, cause):
    with pytest.raises(InputError, match=cause):
        simulate(MessageGame([3, 3], **keywords), "matching")
