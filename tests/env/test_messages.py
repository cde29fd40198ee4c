"""The game of messages, as the referee plays it and as tables."""

import itertools
import pickle
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from lewis_env import Game, InputError, make_game
from lewis_env.envs.referee import Referee
from lewis_env.games.chance import distinct
from lewis_env.games.message import MessageGame
from lewis_env.games.payoffs import possible_payoffs
from lewis_env.games.rows import all_rows, number_of, rows_of
from lewis_env.games.script import TYPE
from lewis_env.games.tabular import as_tables
from lewis_env.measures import exact
from lewis_env.measures.thresholds import threshold


def referee_for(game):
    referee = Referee(game.script)
    referee.use(np.random.default_rng(0))
    return referee


def as_tuples(rows):
    return list(map(tuple, rows.tolist()))


def test_a_worked_game_with_an_end_symbol_a_cost_and_shared_credit():
    game = MessageGame([2, 3], 4, 4, variable_length=True, length_cost=0.125, credit="share")
    referee = referee_for(game)
    referee.deal()
    first, second = referee.observation
    referee.move(np.array([3, 1, 0, 2]))
    assert referee.observation.tolist() == [3, 1, 0, 0]
    assert referee.move(np.array([first, (second + 1) % 3])) == {
        "sender_0": 0.25,
        "receiver_0": 0.5,
    }
    assert referee.last_success() == 0
    assert possible_payoffs(game.script, 0)[[0, -1]].tolist() == [-0.5, 1]


def test_nothing_after_the_end_gets_through_an_error():
    game = MessageGame([2], 3, 3, variable_length=True, signal_error=0.3)
    heard = []
    for message in ([0, 1, 2], [0, 2, 1]):
        referee = referee_for(game)
        batch = referee.move_many(referee.deal_many(500), np.tile(message, (500, 1)))
        heard.append(referee.observe_many(batch, 1))
    assert np.array_equal(*heard) and heard[0].any()
    assert not ((heard[0][:, :-1] == 0) & (heard[0][:, 1:] > 0)).any()


@given(
    st.lists(st.integers(2, 7), min_size=2, max_size=4),
    st.floats(0.13, 0.5),
    st.integers(0, 2**63 - 1),
)
def test_a_held_out_share_is_exact_and_leaves_every_value(sizes, share, seed):
    meanings = MessageGame(sizes, held_out=share, split_seed=seed).meanings
    held = meanings.held_out(np.arange(meanings.held_out_count))
    trained = meanings.trained(np.arange(meanings.trained_count))
    assert len(held) == round(share * np.prod(sizes))
    assert sorted(as_tuples(held) + as_tuples(trained)) == list(np.ndindex(*sizes))
    assert [len(set(column)) for column in trained.T] == sizes
    assert meanings.is_held_out(held).all() and not meanings.is_held_out(trained).any()


def test_split_seeds_hold_every_meaning_out_alike():
    counts = sum(
        MessageGame([4, 5], held_out=0.25, split_seed=seed).meanings.is_held_out(all_rows((4, 5)))
        for seed in range(600)
    )
    assert chisquare(counts).pvalue > 0.001


@pytest.mark.parametrize("sizes", [[3, 4], [10] * 12])
def test_held_out_meanings_never_appear_and_cost_no_memory(sizes):
    tracemalloc.start()
    game = MessageGame(sizes, 100, 30, held_out=0.4, distractors=3, error=0.2)
    referee = referee_for(game)
    batch = referee.deal_many(500)
    seen = referee.observe_many(batch, 0)
    batch = referee.move_many(batch, np.zeros((500, 30), np.int64))
    candidates = referee.observe_many(batch, 1)[:, 30:].reshape(500, 4, -1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 << 20
    assert (seen != batch[TYPE]).any()
    assert not game.meanings.is_held_out(seen).any()
    assert not game.meanings.is_held_out(candidates).any()
    assert ((candidates == batch[TYPE][:, None]).all(axis=2).sum(axis=1) == 1).all()


def test_every_order_of_the_candidates_is_as_likely():
    game = MessageGame([2, 3], distractors=2, prior=[5, 1, 1, 0, 2, 1], held_out=[[1, 2]])
    referee = referee_for(game)
    batch = referee.move_many(referee.deal_many(40_000), np.zeros((40_000, 2), np.int64))
    shown = number_of(referee.observe_many(batch, 1)[:, 2:].reshape(-1, 3, 2), (2, 3))
    counts = Counter(as_tuples(np.column_stack([number_of(batch[TYPE], (2, 3)), shown])))
    weights = {0: 5, 1: 1, 2: 1, 4: 2}
    expected = {
        (meaning, *order): 40_000 * weights[meaning] / 9 / 18
        for order in itertools.permutations(weights, 3)
        for meaning in order
    }
    assert counts.keys() == expected.keys()
    assert chisquare([counts[key] for key in expected], list(expected.values())).pvalue > 0.001


@given(st.integers(0, 30), st.integers(0, 30), st.integers(0, 1000))
def test_distinct_draws_are_those_of_floyds_loop(wanted, spare, seed):
    uniforms, count = np.random.default_rng(seed).random((3, wanted)), wanted + spare
    for row, found in zip(uniforms, distinct(count, uniforms).tolist(), strict=True):
        chosen = []
        for top, u in zip(range(spare, count), row, strict=True):
            chosen.append(top if int(u * (top + 1)) in chosen else int(u * (top + 1)))
        assert found == chosen


@pytest.mark.parametrize("one_by_one", [False, True])
@pytest.mark.parametrize(
    "keywords",
    [
        {"credit": "share", "error": 0.15, "held_out": 0.3, "prior": [[4, 1, 1], [2, 3, 1]]},
        {"variable_length": True, "length_cost": 0.2, "error": 0.2, "vocabulary": 3},
        {"distractors": 1, "credit": "share", "error": 0.1, "vocabulary": 2, "held_out": [[0, 0]]},
    ],
)
def test_the_tables_expect_what_the_referee_pays(keywords, one_by_one):
    game, rng = MessageGame([2, 3], **keywords), np.random.default_rng(1)
    referee, moves, games = referee_for(game), game.script.moves, 6000 if one_by_one else 100_000
    choices = [rng.integers(move.actions, size=move.observations) for move in moves]

    def act(move, observations):
        chosen = choices[move][number_of(observations, moves[move].observation_parts)]
        return rows_of(chosen, moves[move].action_parts) if moves[move].action_parts else chosen

    if one_by_one:
        paid = []
        for _ in range(games):
            referee.deal()
            referee.move(act(0, referee.observation))
            paid.append(referee.move(act(1, referee.observation))["sender_0"])
    else:
        batch = referee.deal_many(games)
        for move in (0, 1):
            batch = referee.move_many(batch, act(move, referee.observe_many(batch, move)))
        paid = referee.pay_many(batch, 0)
    policies = [np.eye(move.actions)[each][None] for move, each in zip(moves, choices, strict=True)]
    expected = exact.expected_payoff(as_tables(game.script), policies, 0)
    assert np.mean(paid) == pytest.approx(expected, abs=4 * np.std(paid) / games**0.5)


@pytest.mark.parametrize(
    "keywords", [{}, {"prior": [5, 1, 2, 1, 0, 3]}, {"distractors": 1}, {"distractors": 3}]
)
def test_the_best_accuracy_is_that_of_the_best_code(keywords):
    game = MessageGame([2, 3], 2, 1, held_out=[[0, 1]], **keywords)
    tables, best = as_tables(game.script), 0
    for code in itertools.product(range(2), repeat=6):
        sender, move = np.eye(2)[list(code)][None], tables.moves[1]
        anything = np.ones((1, move.observations, move.actions))
        best = max(best, exact.action_worths(tables, [sender, anything], 1).max(axis=1).sum())
    assert game.best_accuracy == pytest.approx(best) and best < 1
    assert threshold(game.script) == (None if game.distractors else pytest.approx(0.99 * best))


def test_an_end_symbol_leaves_fewer_messages():
    game = MessageGame([4, 5], 3, 2, variable_length=True)
    assert (game.messages, game.best_accuracy) == (7, 7 / 20)


def test_keywords_make_the_same_game():
    game = make_game(Attributes=np.array([2, 3]), credit=" Share", held_out=[[1, 2], [0, 0]])
    assert game == make_game(**game.keywords()) == pickle.loads(pickle.dumps(game))
    assert len({game, game.replace(error=0.1).replace(error=None), game.named("other")}) == 2
    assert game != Game()


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"distractors": 6}, "distractors must be at most 5"),
        ({"distractors": 4, "held_out": 0.3}, "distractors must be at most 3"),
        ({"held_out": 1}, "every value of every attribute must occur"),
        ({"held_out": list(np.ndindex(2, 3))}, "leaves no meaning"),
        ({"held_out": [[0, 0]], "prior": [1, 0, 0, 0, 0, 0]}, "leaves no meaning"),
        ({"held_out": 0.01}, "which is none"),
        ({"held_out": [[0, 3]]}, "held_out must be"),
        ({"held_out": [[0, 1], [1]]}, "held_out must be"),
        ({"prior": [[1, 1], [1, 1], [1, 2]]}, r"table of shape \(2, 3\)"),
        ({"length_cost": 0.1}, "variable_length"),
        ({"attributes": [2, 1]}, "each of attributes"),
        ({"attributes": [10] * 16}, "at most 1e"),
        ({"types": 3}, "takes no types"),
    ],
)
def test_bad_keywords_are_refused_by_name(keywords, cause):
    with pytest.raises(InputError, match=cause):
        make_game(**{"attributes": [2, 3]} | keywords)


def test_a_game_too_large_for_tables_says_so():
    with pytest.raises(InputError, match="too large for tables: sender_0's policy"):
        as_tables(MessageGame([10] * 6).script)


def test_a_vocabulary_and_a_length_at_their_defaults_follow_a_change():
    assert MessageGame([3, 3]).replace(attributes=[5, 5, 5]) == MessageGame([5, 5, 5])
    assert MessageGame([3, 3], 7).replace(attributes=[5] * 3) == MessageGame([5] * 3, 7)
    assert MessageGame([3, 3]).replace(variable_length=True).vocabulary == 4


def test_a_game_lists_its_meanings():
    game = MessageGame([2, 3], held_out=[[1, 0], [0, 2]], prior=[1, 0, 1, 1, 1, 1])
    assert game.list_meanings().tolist() == [[0, 0], [1, 1], [1, 2]]
    assert game.list_meanings("Held out").tolist() == [[0, 2], [1, 0]]
    assert game.is_held_out(game.list_meanings("all")).tolist() == [0, 0, 1, 1, 0, 0]
    with pytest.raises(InputError, match="too many to list"):
        MessageGame([100] * 6).list_meanings()
    with pytest.raises(InputError, match=r"such as \[\[0, 0\]\], even for one"):
        MessageGame([2, 3], held_out=[0, 1])
