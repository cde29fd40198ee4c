import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lewis_env import MessageGame
from lewis_harness.engine.fixed_games import Witnesses, fixed_games
from lewis_harness.engine.labels import deal_labels
from support import SIGMAS

ERROR, HELD_OUT_ERROR = 0.5 / 2048**0.5, 0.5 / 1024**0.5  # as the manual states them


def say_it(meanings):
    return meanings


def point(observations):
    """At the first candidate whose first attribute is the first symbol."""
    return (observations[:, 2::2] == observations[:, :1]).argmax(axis=1)


@given(st.integers(0, 2**32), st.floats(0.05, 0.99))
def test_stopping_early_gives_the_verdict_of_all_meanings(seed, bar):
    rng = np.random.default_rng(seed)
    prior = rng.random((6, 5)) ** 4
    witnesses = Witnesses(fixed_games(MessageGame([6, 5], prior=prior).script), bar)
    for _ in range(8):
        known = rng.random((6, 5)) < rng.random() ** 0.3

        def name(heard, known=known):
            return np.where(known[tuple(heard.T)][:, None], heard, (heard + 1) % 5)

        assert witnesses.above([say_it, name]) == (prior[known].sum() / prior.sum() > bar)


def test_a_check_far_from_a_convention_plays_few_games():
    games, asked = fixed_games(MessageGame([10] * 6).script), []
    witnesses = Witnesses(games, 0.99)
    assert not witnesses.above([say_it, lambda heard: asked.append(len(heard)) or 0 * heard])
    assert sum(asked) < 60 and games.cases == 2048


@pytest.mark.parametrize("skewed", [False, True])
def test_a_sample_is_within_its_stated_error(skewed):
    prior = np.random.default_rng(0).pareto(1.5, (30, 30, 30)) if skewed else np.ones((30, 30, 30))
    game = MessageGame([30] * 3, prior=prior, held_out=0.1)
    games, rows = fixed_games(game.script), np.array([*np.ndindex(30, 30, 30)])
    held_out = game.meanings.is_held_out(rows)

    def name(heard):
        return np.where(heard.sum(axis=1, keepdims=True) % 3 == 0, heard, (heard + 1) % 30)

    right = rows.sum(axis=1) % 3 == 0
    success, on_held_out = games.snapshot([say_it, name])[:2]
    expected = np.average(right, weights=prior.ravel() * ~held_out)
    assert abs(success - expected) < SIGMAS * ERROR
    assert abs(on_held_out - right[held_out].mean()) < SIGMAS * HELD_OUT_ERROR
    assert game.meanings.is_held_out(games.meanings).nonzero()[0][0] == games.trained


def test_scores_with_distractors_are_those_of_all_candidate_sets():
    unseen = [(0, 0), (0, 1), (1, 0), (2, 2)]
    games = fixed_games(MessageGame([3, 3], distractors=2, held_out=unseen).script)
    trained = sorted(set(np.ndindex(3, 3)).difference(unseen))

    def exact(meanings, told=None):
        chances = []
        for meaning in meanings:
            crowds = itertools.combinations(set(meanings) - {meaning}, 2)
            for said, others in itertools.product(told or [meaning], crowds):
                fitting = [each for each in (meaning, *others) if each[0] == said[0]]
                chances.append((meaning in fitting) / len(fitting) if fitting else 1 / 3)
        return np.mean(chances)

    success, held_out, shuffled, _ = games.snapshot([say_it, point])[:4]
    assert abs(success - exact(trained)) < SIGMAS * ERROR
    assert abs(held_out - exact(unseen)) < SIGMAS * HELD_OUT_ERROR
    assert abs(shuffled - exact(trained, trained)) < SIGMAS * ERROR


@pytest.mark.parametrize(("share", "expected"), [(0.2, 1 / 5), (0.16, np.nan)])
def test_novelty_does_not_give_a_held_out_meaning_away(share, expected):
    game = MessageGame([5, 5], distractors=4, held_out=share)

    def point_at_the_new(observations):
        return game.meanings.is_held_out(observations[:, 2:].reshape(-1, 5, 2)).argmax(axis=1)

    held_out = fixed_games(game.script).snapshot([np.zeros_like, point_at_the_new])[1]
    assert held_out == pytest.approx(expected, abs=SIGMAS * HELD_OUT_ERROR, nan_ok=True)


def test_errors_count_only_where_they_are_asked_for():
    prior = np.arange(1, 13).reshape(4, 3)
    games = fixed_games(MessageGame([4, 3], signal_error=0.2, prior=prior).script)
    success, _, shuffled, with_errors = games.snapshot([say_it, lambda heard: heard % [4, 3]])[:4]
    assert success == 1
    assert shuffled == pytest.approx(((prior / prior.sum()) ** 2).sum())
    second = 0.8 + 0.2 / 3 * prior[:, 0].sum() / prior.sum()  # symbol 3 is read as value 0
    assert abs(with_errors - 0.8 * second) < SIGMAS * ERROR


@given(st.lists(st.integers(2, 4), min_size=1, max_size=3), st.integers(0, 1), st.integers(0, 99))
def test_answers_candidates_and_supervision_share_their_labels(attributes, distractors, seed):
    script = MessageGame(attributes, 2, 1, distractors=distractors).script
    labels = deal_labels(script, script.moves[1], rng := np.random.default_rng(seed))
    meanings = rng.integers(attributes, size=(5, len(attributes)))
    own, symbols = labels.own(meanings), rng.integers(2, size=(5, 1))
    for attribute, names in enumerate(labels.names):
        np.testing.assert_array_equal(names[own[:, attribute]], meanings[:, attribute])
    if distractors:
        seen = labels.seen(np.hstack([symbols, meanings, meanings[::-1]]))
        np.testing.assert_array_equal(seen, np.hstack([symbols, own, own[::-1]]))
        np.testing.assert_array_equal(labels.to_game(symbols[:, 0]), symbols[:, 0])
    else:
        np.testing.assert_array_equal(labels.to_game(own), meanings)
        np.testing.assert_array_equal(labels.seen(symbols), symbols)
