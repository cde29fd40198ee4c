"""The measures of policies in games that are not a `Game`, against values worked out by hand."""

import numpy as np
import pytest

import lewis_env
from lewis_env import Game, InputError, MessageGame, chain, dialogue, outcomes

SAME = np.eye(4)


def test_a_dialogue_takes_a_policy_for_each_move():
    facts_and_question = np.ndindex(2, 2, 2)
    sender = np.eye(2)[[each[each[2]] for each in facts_and_question]]
    receiver, game = np.eye(2)[[0, 1, 0, 1]], dialogue(2, response_error=0.1)
    always_the_first = [np.eye(2)[[0, 0]], sender, receiver]
    assert lewis_env.success_rate(game, [np.eye(2), sender, receiver]) == pytest.approx(1)
    assert lewis_env.success_rate(game, always_the_first) == pytest.approx(0.75)
    assert lewis_env.expected_payoffs(game, always_the_first) == pytest.approx([0.7] * 3)
    assert lewis_env.mutual_information(game, always_the_first) == pytest.approx(1)
    with pytest.raises(InputError, match="a policy for each: asker_0, sender_0, receiver_0"):
        lewis_env.success_rate(game, sender, receiver)


def test_a_game_of_messages_takes_policies_by_the_numbers_of_rows():
    game = MessageGame([2, 2], signal_error=0.1, credit="share")
    assert lewis_env.success_rate(game, SAME, SAME, errors=True) == pytest.approx(0.81)
    assert lewis_env.expected_payoffs(game, SAME, SAME) == pytest.approx([0.9, 0.9])
    pointing = game.replace(distractors=1)
    assert lewis_env.mutual_information(pointing, SAME[[0, 0, 1, 1]]) == pytest.approx(1)
    with pytest.raises(InputError, match="too large for tables"):
        lewis_env.success_rate(MessageGame([10] * 6), SAME, SAME)


def test_a_chain_has_a_long_run():
    game, policies = chain(Game(4, transitions="retry")), [SAME, SAME[[0, 1, 2, 0]], SAME]
    assert lewis_env.success_rate(game, policies) == pytest.approx(0.75)
    assert lewis_env.long_run_success(game, policies) == pytest.approx(0)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: lewis_env.success_rate(lewis_env.GuessingGame(4), SAME, SAME), "guessing_success"),
        (lambda: lewis_env.success_rate(4, SAME, SAME), "a game of lewis_env"),
        (lambda: lewis_env.success_rate(Game(4), SAME), "sender_0, receiver_0"),
        (lambda: lewis_env.perfect_policies(dialogue(2)), "two-player Game"),
        (lambda: outcomes.regrets(MessageGame([2, 2]), SAME, SAME), "two-player Game"),
        (lambda: lewis_env.threshold(MessageGame([2, 2], distractors=1)), "no default"),
    ],
)
def test_what_a_measure_cannot_take_is_refused_by_name(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
