import numpy as np
import pytest

from lewis_env import Game, InputError, Population, chain, team
from lewis_harness import compare, cross_play, load, simulate
from plain_agents import ALONE, GAME, success


def noise(rate, size):
    return np.where(np.eye(size), 1 - rate, rate / (size - 1))


@pytest.mark.parametrize("changes", [{}, {"error": 0.1}, {"error": 0, "prior": [9, 1, 1, 0]}])
def test_cross_play_is_each_sender_with_each_receiver(changes):
    trained_in = GAME.replace(error=0.02)
    senders = simulate(trained_in, "roth-erev", runs=4, max_games=500, **ALONE)
    receivers = simulate(trained_in, "q-learning", runs=3, max_games=500, keep=True, **ALONE)
    game = trained_in.replace(**changes)
    slip = noise(game.type_error, 4)
    expected = [
        [
            success(game, slip @ own.sender.policy() @ slip, other.receiver.policy() @ slip)
            for other in map(receivers.agents, range(3))
        ]
        for own in map(senders.agents, range(4))
    ]
    matrix = cross_play(senders, receivers, game=game if changes else None, workers=1)
    np.testing.assert_allclose(matrix, expected)
    np.testing.assert_allclose(matrix.plot().axes[0].images[0].get_array(), expected)
    assert type(matrix.mean()) is np.float64 and type(matrix > 0) is type(matrix[:2]) is np.ndarray
    np.testing.assert_allclose(cross_play(senders, receivers, game=game, runs=2), matrix[:2, :2])


@pytest.mark.parametrize(
    "game",
    [Game(3, error=0.05), chain(Game(2)), team(Game(2), 2, 2), Population(Game(2), "ring", 4)],
)
def test_cross_plays_diagonal_is_each_runs_own_success(game, tmp_path):
    results = simulate(game, "roth-erev", runs=3, max_games=200, out=tmp_path, **ALONE)
    matrix = cross_play(load(tmp_path)[0], workers=1)
    np.testing.assert_allclose(np.diag(matrix), results.columns["success_with_errors"])


def test_cross_play_refuses_what_cannot_meet():
    study = compare(Game(2), ["roth-erev"], runs=2, max_games=5, **ALONE)
    other = simulate(Game(2, error=0.1), "roth-erev", runs=2, max_games=5, **ALONE)
    with pytest.raises(InputError, match="Results of one setting"):
        cross_play(study)
    with pytest.raises(InputError, match=r"sender 3 × 3.*sender 2 × 2"):
        cross_play(study[0], game=Game(3))
    with pytest.raises(InputError, match="different games"):
        cross_play(study[0], other)
