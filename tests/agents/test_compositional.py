"""The `compositional` learner."""

import itertools
import pickle

import numpy as np
import pytest
from gymnasium.spaces import Discrete, MultiDiscrete
from hypothesis import assume, given
from hypothesis import strategies as st

from lewis_agents import compositional
from lewis_agents.codes.pairing import pair
from lewis_env import Game, InputError, MessageGame
from lewis_env.protocol import make_agent
from lewis_harness import simulate
from support import assert_same_runs, assert_share

SLIP = compositional.receiver.slip


def agents(attributes, vocabulary, length, seed=0):
    meanings, messages = MultiDiscrete(attributes), MultiDiscrete([vocabulary] * length)
    rngs = np.random.default_rng(seed).spawn(2)
    return (
        compositional.sender(meanings, messages, rngs[0]),
        compositional.receiver(messages, meanings, rngs[1]),
    )


def play(sender, receiver, attributes, games, rng):
    """With shared credit. Yields each game after the receiver has learnt from it."""
    for meaning in rng.integers(attributes, size=(games, len(attributes))):
        answer = receiver.act(message := sender.act(meaning))
        receiver.learn(message, answer, (answer == meaning).mean())
        yield message, answer, (answer == meaning).sum()


def every(sizes):
    return np.array(list(itertools.product(*map(range, sizes))))


def run(game, runs, **options):
    options = {"seed": 7, "workers": 1, "hold": 0, "max_games": 3000} | options
    return simulate(game, "compositional", runs=runs, **options)


def test_one_game_by_hand():
    """One of two attributes of three values is right, and each was with chance 1/3."""
    _, receiver = agents([3, 3], 3, 2)
    receiver.learn(np.array([0, 1]), np.array([2, 2]), 0.5)
    hit, miss = 2 / 3, 1 / 3  # the other was wrong, or was right
    ratio = ((1 - SLIP) * hit + SLIP * miss) / (SLIP / 2 * hit + (1 - SLIP / 2) * miss)
    # The review that follows moves λ a little: it takes out this game's own evidence only nearly.
    np.testing.assert_allclose(receiver.beliefs.memory.ratios[0], ratio, rtol=0.01)
    chances = receiver.beliefs.tables.values[:, :, 1]
    np.testing.assert_allclose(chances[..., 2], ratio / (2 + ratio), rtol=0.01)


def test_beliefs_are_near_the_posterior_over_all_codes():
    orders = list(itertools.permutations(range(3)))
    codes = list(itertools.product([(0, 1), (1, 0)], orders, orders))
    messages = every([3, 3])
    # [code, message, attribute]
    read = np.array([[[x[m[at[0]]], y[m[at[1]]]] for m in messages] for at, x, y in codes])
    meant = read[..., None] == np.arange(3)
    gaps, prior_gaps = [], []
    for seed in range(30):
        sender, receiver = agents([3, 3], 3, 2, seed)
        weights, rng = np.ones(len(codes)), np.random.default_rng(seed)
        for message, answer, right in play(sender, receiver, [3, 3], 8, rng):
            p, q = np.where(read[:, message @ [3, 1]] == answer, 1 - SLIP, SLIP / 2).T
            weights *= [(1 - p) * (1 - q), p * (1 - q) + (1 - p) * q, p * q][right]
        exact = np.tensordot(weights / weights.sum(), meant, 1)
        tables, believed = receiver.beliefs.tables, np.zeros_like(exact)
        for a, place in every([2, 2]):
            rows = tables.row_of[a, place, messages[:, place]]
            believed[:, a] += tables.places[a, place] * tables.values[a, place, rows]
        gaps.append(abs(believed - exact).mean())
        prior_gaps.append(abs(1 / 3 - exact).mean())
    assert np.mean(gaps) < np.mean(prior_gaps) / 3


@given(st.lists(st.floats(-4, 4), min_size=4, max_size=4), st.integers(2, 4))
def test_two_rows_are_paired_as_by_enumeration(entries, columns):
    evidence = np.resize(entries, (2, columns))
    joint = np.exp(evidence[0, :, None] + evidence[1]) * (1 - np.eye(columns))
    chances = np.zeros((2, columns))
    pair(evidence, 2, columns, 0.0, 1, chances, np.zeros(columns), np.zeros((4, 2, columns)))
    np.testing.assert_allclose(chances, [joint.sum(1), joint.sum(0)] / joint.sum(), atol=1e-6)


@given(
    st.lists(st.integers(2, 9), min_size=1, max_size=3),
    st.integers(2, 10),
    st.integers(1, 9),
    st.booleans(),
)
def test_in_a_game_that_it_takes_every_meaning_has_its_own_message(sizes, symbols, length, ends):
    script = MessageGame(sizes, symbols, length, variable_length=ends).script
    try:
        sender = make_agent(compositional.sender, script, script.moves[0], np.random.default_rng(0))
    except InputError:
        assert symbols <= max(sizes) or length < len(sizes)
        assume(False)
    messages = sender.greedy_batch(meanings := every(sizes))
    np.testing.assert_array_equal(sender.act(meanings[-1]), messages[-1])
    heard = messages * np.cumprod(messages != 0, axis=1) if ends else messages
    assert len(np.unique(heard, axis=0)) == len(meanings)


def test_the_sender_favours_no_place_and_no_symbol():
    senders = [agents([3, 3], 3, 2, seed)[0] for seed in range(300)]
    said = np.array([sender.greedy_batch(np.array([[0, 0], [1, 0]])) for sender in senders])
    assert_share((said[:, 0, 0] != said[:, 1, 0]).sum(), 300, 1 / 2)
    assert_share(np.bincount(said[:, 0, 0]), 300, 1 / 3)


@pytest.mark.parametrize("signal_error", [0, 0.01])
def test_a_million_meanings(signal_error):
    results = run(MessageGame([10] * 6, credit="share", held_out=0.1, signal_error=signal_error), 4)
    assert results.games.max() < 300
    assert (results.to_frame()["held_out_success"] == 1).all()


def test_all_or_nothing_takes_a_few_games_for_each_meaning():
    games = run(MessageGame([10, 10]), 30).games
    assert games.mean() < 250 + 3 * games.std() / np.sqrt(30)


@pytest.mark.parametrize(
    "keywords",
    [
        {"attributes": [2, 5, 12], "vocabulary": 40, "length": 5, "error": 0.03},
        {"attributes": [10, 6], "vocabulary": 2, "length": 8},
        {"attributes": [5, 5], "length": 4, "variable_length": True, "length_cost": 0.1},
        {"attributes": [5, 5], "vocabulary": 5, "length": 3, "variable_length": True},
        {"attributes": [5, 5], "prior": 1 / np.arange(1, 26) ** 1.5},
        {"attributes": [2] * 8},
        {"attributes": [7]},
    ],
)
def test_other_games(keywords):
    assert run(MessageGame(credit="share", **keywords), 4).games.max() < 500


def test_it_finds_the_rate_of_errors():
    sender, receiver = agents([4, 4], 4, 2)
    rng, beliefs = np.random.default_rng(0), receiver.beliefs
    for meaning in rng.integers(4, size=(1000, 2)):
        heard = (sender.act(meaning) + (rng.random(2) < 0.25) * rng.integers(1, 4, 2)) % 4
        receiver.learn(heard, answer := receiver.act(heard), (answer == meaning).mean())
    assert receiver.beliefs is beliefs  # it never took them for a new code
    assert abs(receiver.slip - 0.25) < 4 * np.sqrt(0.25 * 0.75 / 2000)
    meanings = every([4, 4])
    np.testing.assert_array_equal(receiver.greedy_batch(sender.greedy_batch(meanings)), meanings)


@pytest.mark.parametrize("change", [{"at": 1300, "reset": "sender"}, {"at": 20, "credit": "all"}])
def test_it_follows_a_new_sender_or_credit(change):
    game = MessageGame([6, 6, 6], credit="share")
    results = run(game, 2, schedule=[change], max_games=change["at"] + 600)
    assert results.summary()["failures"] == 0


@pytest.mark.parametrize(("shared", "new_symbol"), [(True, 1), (False, 1), (True, 5)])
def test_it_follows_a_code_in_which_only_a_word_or_two_have_changed(shared, new_symbol):
    _, receiver = agents([5, 5], 6, 2)
    meanings, rng, code = every([5, 5]), np.random.default_rng(0), np.tile(range(6), (2, 1))
    for games in (800, 400):
        for meaning in rng.choice(meanings, games):
            answer = receiver.act(message := code[[0, 1], meaning])
            right = answer == meaning
            receiver.learn(message, answer, right.mean() if shared else float(right.all()))
        np.testing.assert_array_equal(receiver.greedy_batch(code[[0, 1], meanings]), meanings)
        code[0, [3, new_symbol]] = code[0, [new_symbol, 3]]


def test_greedy_answers_change_nothing_and_change_only_when_it_says_so():
    sender, receiver = agents([3, 4], 4, 3)
    messages, said_same = every([4] * 3), 0
    before = receiver.greedy_batch(messages)
    for _ in play(sender, receiver, [3, 4], 80, np.random.default_rng(0)):
        state, now = pickle.dumps(receiver), receiver.greedy_batch(messages)
        assert pickle.dumps(receiver) == state
        assert receiver.changed or (now == before).all()
        before, said_same = now, said_same + (not receiver.changed)
    assert said_same > 40


def test_a_pickled_pair_goes_on_the_same():
    both = agents([5, 5], 5, 2)
    list(play(*both, [5, 5], 8, np.random.default_rng(0)))
    copies = pickle.loads(pickle.dumps(both))
    games = [list(play(*each, [5, 5], 30, np.random.default_rng(1))) for each in (both, copies)]
    np.testing.assert_equal(*games)


def test_a_folder_goes_on_with_the_same_runs(tmp_path):
    game = MessageGame([3, 3], credit="share")
    run(game, 2, out=tmp_path)
    assert_same_runs(run(game, 4, out=tmp_path), run(game, 4))


@pytest.mark.parametrize(
    ("game", "options", "cause"),
    [
        (Game(3), {}, "use matching"),
        (MessageGame([4, 4], distractors=1), {"threshold": 0.9}, "without distractors"),
        (MessageGame([4, 4], 3, 3), {}, "needs a length of 4"),
        (MessageGame([4, 4], 4, variable_length=True), {}, "vocabulary of 5"),
        (MessageGame([4, 4]), {"payoff_offset": 0.5}, "from 0 to 1"),
        (MessageGame([5000, 5000]), {}, "the limit is"),
    ],
)
def test_games_that_it_refuses(game, options, cause):
    with pytest.raises(InputError, match=cause):
        run(game, 1, **options)


def test_bad_input_to_an_agent():
    _, receiver = agents([3, 3], 3, 2)
    for payoff in (0.3, -0.5, 2, float("nan"), None):
        with pytest.raises(InputError, match=r"payoff|reward"):
            receiver.learn([0, 0], [0, 0], payoff)
    with pytest.raises(InputError, match="observation"):
        receiver.act([0, 3])
    with pytest.raises(InputError, match="MessageGame"):
        compositional.sender(Discrete(3), Discrete(3), np.random.default_rng(0))
    with pytest.raises(InputError, match="slip"):
        compositional.with_parameters(slip=0)
