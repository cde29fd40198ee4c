"""The dialogue and the feedback loop as games, and the long-run success."""

import itertools
import pickle
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lewis_env
from lewis_env import Game, InputError, dialogue, evolution, long_run_success, outcomes, theory
from lewis_env.measures import exact, long_run, thresholds
from lewis_env.measures.time_average import time_average

quick = settings(max_examples=40, deadline=None, derandomize=True)
seeds = st.integers(0, 2**32 - 1)


def rows(rng, *shape, zeros=0.0):
    weights = rng.random(shape) * (rng.random(shape) >= zeros)
    weights += np.eye(shape[-1])[rng.integers(shape[-1], size=shape[:-1])]
    return weights / weights.sum(axis=-1, keepdims=True)


def noise(rate, size):
    return np.where(np.eye(size), 1 - rate, rate / (size - 1))


def discounted_average(start, chances, rewards):
    """Abel's mean in exact fractions, with a horizon far beyond any wait that floats can make."""
    size, patience = len(start), Fraction(1, 10 ** (330 * len(start)))
    system = []
    for state, row in enumerate(chances.tolist()):
        row = [-(1 - patience) * Fraction(chance) for chance in row]
        row[state] += patience - sum(row)  # so that the chances sum to exactly 1
        system.append([*row, patience * Fraction(rewards[state])])
    for pivot, other in itertools.permutations(range(size), 2):
        ratio = system[other][pivot] / system[pivot][pivot]
        system[other] = [a - ratio * b for a, b in zip(system[other], system[pivot], strict=True)]
    return float(sum(Fraction(start[i]) * system[i][-1] / system[i][i] for i in range(size)))


@quick
@given(seeds, st.integers(2, 4), st.sampled_from([0, 1e-9, 1e-18, 1e-140, 1e-300]))
def test_time_average_of_periodic_reducible_and_nearly_reducible_chains(seed, size, leak):
    rng = np.random.default_rng(seed)
    start, rewards = rows(rng, size, zeros=0.7), rng.normal(size=size)
    chances = rows(rng, size, size, zeros=0.85) + leak * rows(rng, size, size, zeros=0.7)
    chances /= chances.sum(axis=1, keepdims=True)
    expected = discounted_average(start, chances, rewards)
    assert time_average(start, chances, rewards) == pytest.approx(expected, abs=1e-11)


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [3, 2, 1, 0], [1, 3, 0, 2]])
def test_a_way_out_counts_though_its_chance_is_too_small_for_a_float(order):
    chances = np.array([[1, 1e-200, 0, 0], [1, 0, 1e-200, 0], [1, 0, 0, 1e-200], [0, 0, 0, 1]])
    start, rewards = np.eye(4)[0][order], np.eye(4)[3][order]
    assert time_average(start, chances[np.ix_(order, order)], rewards) == pytest.approx(1)


def test_a_chain_has_the_same_average_in_any_batch():
    rng = np.random.default_rng(0)
    start, chances, rewards = (
        rows(rng, 30),
        rows(rng, 300, 30, 30, zeros=0.97),
        rng.random((300, 30)),
    )
    chances[::7, 3, 4] += 1e-250
    chances[5] = np.nan
    together = time_average(start, chances, rewards)
    alone = [time_average(start, chances[i], rewards[i]) for i in range(0, 300, 5)]
    np.testing.assert_array_equal(together[::5], alone)
    assert np.isnan(together).nonzero()[0].tolist() == [5]


@quick
@given(seeds, st.booleans())
def test_long_run_success_follows_the_true_type_and_response(seed, errors):
    rng = np.random.default_rng(seed)
    prior, table, payoffs = (
        rows(rng, 3, zeros=0.6),
        rows(rng, 3, 4, 3, zeros=0.9),
        rng.random((3, 4)),
    )
    rates = {"type_error": 0.1, "signal_error": 0.2, "response_error": 0.3}
    game = Game(prior=prior, signals=2, payoffs=payoffs, transitions=table, **rates)
    sender, receiver = rows(rng, 3, 2, zeros=0.8), rows(rng, 2, 4, zeros=0.8)
    made = sender @ receiver
    if errors:
        made = noise(0.1, 3) @ sender @ noise(0.2, 2) @ receiver @ noise(0.3, 4)
    chain = np.einsum("tr,trn->tn", made, table)
    expected = discounted_average(prior, chain, (made * payoffs).sum(axis=1))
    assert long_run_success(game, sender, receiver, errors) == pytest.approx(expected)
    relayed = lewis_env.chain(game.replace(error=0))
    policies = [sender[None], np.eye(2)[None], receiver[None]]
    assert long_run.success(relayed.script, policies) == pytest.approx(
        long_run_success(game, sender, receiver)
    )


@pytest.mark.parametrize(("name", "expected"), [("retry", 0), ("ladder", 2 / 3), ("echo", 1)])
def test_named_loops_when_the_last_type_gets_the_first_response(name, expected):
    game, pooling = Game(3, transitions=f" {name.upper()}"), np.eye(3)[[0, 1, 0]]
    assert long_run_success(game, pooling, np.eye(3)) == pytest.approx(expected)
    assert lewis_env.success_rate(game, pooling, np.eye(3)) == pytest.approx(2 / 3)
    assert game.replace(types=5).transitions.shape == (5, 5, 5)


def test_transitions_that_equal_the_prior_change_no_measure():
    basic, rng = Game(prior=[1, 2, 4]), np.random.default_rng(1)
    game = basic.replace(transitions=np.tile(basic.prior, (3, 3, 1)))
    pair = rows(rng, 6, 3, 3), rows(rng, 6, 3, 3)
    np.testing.assert_allclose(long_run_success(game, *pair), lewis_env.success_rate(basic, *pair))
    assert lewis_env.threshold(game) == lewis_env.threshold(basic)
    assert theory.expected_games(game) == theory.expected_games(basic)


def test_a_loop_is_built_again_from_its_keywords():
    table = rows(np.random.default_rng(2), 4, 4, 4).astype(np.float32)
    game = Game(transitions=table, error=0.1)
    assert game.types == 4
    assert pickle.loads(pickle.dumps(game)) == lewis_env.make_game(**game.keywords()) == game
    assert game.replace(transitions=None) == Game(4, error=0.1) != game


RETRY, EYE = Game(2, transitions="retry"), np.eye(2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Game(transitions=np.ones((2, 2, 2))), "type 0 and response 0 must be probab"),
        (lambda: Game(transitions=[EYE, [[1, 0], [2, -1]]]), "type 1 and response 1 must be prob"),
        (lambda: Game(transitions=np.full((2, 2, 2), np.nan)), "transitions must be a table"),
        (lambda: Game(transitions=EYE), r"\[type, response, next type\]"),
        (lambda: Game(3, transitions=[EYE, EYE]), r"of shape \(3, 3, 3\)"),
        (lambda: Game(transitions="lader"), "Did you mean 'ladder'"),
        (lambda: Game(257, transitions="echo"), "the limit is"),
        (lambda: Game(payoffs=np.eye(2, 3), transitions="echo"), "a response for each type"),
        (lambda: lewis_env.Population(RETRY), "transitions need the same players"),
        (lambda: lewis_env.team(RETRY, 1, receivers=2), "transitions follow one response"),
        (lambda: theory.expected_games(RETRY), "transitions .* the theory"),
        (lambda: evolution.evolve(RETRY), "transitions .* evolution"),
        (lambda: outcomes.classify(RETRY, EYE, EYE), "transitions .* equilibrium"),
        (lambda: outcomes.is_nash(RETRY, EYE, EYE), "transitions .* equilibrium"),
        (lambda: lewis_env.threshold(Game(prior=[1, 0], transitions="echo")), "type of prior 0"),
        (lambda: dialogue(1), "facts must be a whole number from 2 to 12"),
        (lambda: lewis_env.make_game(facts=2, types=3), "dialogue, which takes no types"),
        (lambda: dialogue().replace(prior=[1, 2]), "dialogue's keyword 'prior'"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_type_that_never_occurs_leaves_the_threshold():
    assert lewis_env.threshold(Game(prior=[1, 1, 0], transitions="retry")) == 0.75


@pytest.mark.parametrize("facts", [2, 3])
def test_a_dialogues_success_is_that_of_its_story(facts):
    game = dialogue(facts, type_error=0.1, signal_error=0.2, response_error=0.05)
    rng, states = np.random.default_rng(facts), list(itertools.product([0, 1], repeat=facts))
    policies = [rows(rng, 1, move.observations, move.actions) for move in game.script.moves]
    ask, answer, respond = (policy[0] for policy in policies)
    answer = np.tensordot(noise(0.1, len(states)), answer.reshape(len(states), facts, 2), 1)
    expected = np.mean(
        [
            (ask[need] @ noise(0.2, facts) @ answer[number] @ noise(0.2, 2))
            @ (respond[2 * need : 2 * need + 2] @ noise(0.05, 2))[:, state[need]]
            for number, state in enumerate(states)
            for need in range(facts)
        ]
    )
    assert exact.success_rate(game.script, policies, errors=True) == pytest.approx(expected)


def test_a_dialogues_threshold_is_halfway_between_the_two_best_pure_profiles():
    script = dialogue(2).script
    pure = [
        np.eye(2)[list(itertools.product([0, 1], repeat=move.observations))][:, None]
        for move in script.moves
    ]
    policies = [pure[0][:, None, None], pure[1][:, None], pure[2]]
    rates = np.unique(exact.success_rate(script, policies))
    assert thresholds.threshold(script) == rates[-2:].mean() == 15 / 16
    bits = exact.mutual_information(script, policies)
    assert (bits.min(), bits.max()) == pytest.approx((0, 1))  # the need is known, and not told


def test_a_named_loop_moves_on_after_the_response_that_pays_best():
    payoffs = [[0, 1, 0.5], [1, 0, 1]]
    retry = Game(prior=[1, 3], payoffs=payoffs, transitions="retry").transitions
    assert retry.tolist() == [[[1, 0], [0.25, 0.75], [1, 0]], [[0.25, 0.75], [0, 1], [0.25, 0.75]]]
    ladder = Game(payoffs=payoffs, transitions="ladder").transitions
    assert ladder.argmax(axis=2).tolist() == [[0, 1, 0], [0, 0, 0]]
