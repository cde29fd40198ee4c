"""Every form plays whatever a script says, and nothing else."""

import itertools
import pickle
from dataclasses import dataclass

import gymnasium
import numpy as np
import pytest
from pettingzoo.test import api_test

import lewis_env
from lewis_env import Game, InputError
from lewis_env.envs.referee import Referee
from lewis_env.games.script import TYPE, Factor, Script
from lewis_env.games.script_writer import ScriptWriter
from support import assert_mean, assert_share

RNG = np.random.default_rng(0)
PRIOR, WEATHER = np.array([0.2, 0.3, 0.5]), np.array([[0.9, 0.1], [0.5, 0.5], [0.2, 0.8]])
ECHO = RNG.dirichlet(np.ones(4), (2, 2))  # [weather, answer, echo]
GAIN, COST = RNG.normal(size=(3, 2, 3)), RNG.normal(size=(3, 2))
QUESTION, ANSWER, GUESS = [1, 0], [0, 1, 1, 0, 1, 1], [0, 1, 2, 2]
SLIP = 0.2


@dataclass
class Own:
    script: Script

    def keywords(self):
        return {}


def dialogue():
    """Three moves, and draws that wait for another draw and for a move."""
    write = ScriptWriter(PRIOR)
    weather = write.draw(WEATHER, [TYPE])
    question = write.move("asker_0", "sender", [weather], 2)
    answer = write.move("sender_0", "sender", [TYPE, write.error(question, SLIP)], 2)
    echo = write.draw(ECHO, [weather, answer])
    odd = write.derive(echo, [0, 1, 0, 1])
    guess = write.move("receiver_0", "receiver", [echo], 3, 0.0)
    right = Factor((TYPE, guess))
    gain, cost = Factor((TYPE, answer, guess), GAIN), Factor((TYPE, odd), COST)
    return Own(write.finish((right,), [(), ((gain,), (cost, right)), ((right,),)]))


def dialogue_by_hand():
    """The three players' expected payoffs."""
    expected = np.zeros(3)
    for t, weather, heard, echo in itertools.product(range(3), range(2), range(2), range(4)):
        answer, guess = ANSWER[2 * t + heard], GUESS[echo]
        chance = PRIOR[t] * WEATHER[t, weather] * ECHO[weather, answer, echo]
        chance *= 1 - SLIP if heard == QUESTION[weather] else SLIP
        own = GAIN[t, answer, guess] + COST[t, echo % 2] * (t == guess)
        expected += chance * np.array([0, own, t == guess])
    return expected


def test_a_users_own_game_is_played_as_written():
    env, paid = lewis_env.env(dialogue(), rounds=10**6), []
    env.reset(seed=0)
    for _ in range(10_000):
        for code in (QUESTION, ANSWER, GUESS):
            env.step(code[env.last()[0]])
        paid.append(list(env.rewards.values()))
        assert env.referee.last_success() == env.rewards["receiver_0"]
    for payoffs, expected in zip(np.transpose(paid), dialogue_by_hand(), strict=True):
        assert_mean(payoffs, expected)
    values, record = env.referee.last_values, env.last_game()
    assert len(values) == 8 and {type(value) for value in values} == {int}
    assert (record.type, record.steps[1].observation) == (values[0], 2 * values[0] + values[3])


def test_a_batch_of_it_too():
    referee = Referee(dialogue().script)
    referee.use(np.random.default_rng(0))
    batch = referee.deal_many(200_000)
    assert_share(np.bincount(2 * batch[0] + batch[1]), 200_000, (PRIOR[:, None] * WEATHER).ravel())
    for move, code in enumerate((QUESTION, ANSWER, GUESS)):
        batch = referee.move_many(batch, np.take(code, referee.observe_many(batch, move)))
    for move, expected in enumerate(dialogue_by_hand()):
        assert_mean(referee.pay_many(batch, move), expected)


@pytest.mark.filterwarnings("error", "ignore:Agents have different action space sizes")
def test_it_passes_the_official_check_and_is_rendered_and_pickled():
    api_test(lewis_env.env(dialogue(), rounds=3), num_cycles=20)
    env = lewis_env.env(dialogue(), render_mode="ansi")
    env.reset(seed=0)
    env.step(1)
    env = pickle.loads(pickle.dumps(env))
    env.step(0), env.step(2)
    t, weather, _, heard, _, echo, *_ = env.referee.last_values
    assert env.render() == (
        f"type {t} | nature draws {weather} | asker_0 sees {weather}, sends 1 | "
        f"sender_0 sees {t} and hears {heard}, sends 0 | nature draws {echo} | "
        f"receiver_0 sees {echo}, intends 2, responds 2"
    )
    env.render_mode = "rgb_array"
    assert env.render().shape == (288, 10 * 112, 3)


def costly():
    write = ScriptWriter(PRIOR)
    signal = write.move("sender_0", "sender", [TYPE], 2)
    response = write.move("receiver_0", "receiver", [signal], 3, 0.0)
    gain = (Factor((TYPE, signal, response), GAIN),)
    return Own(write.finish(gain, [(gain, (Factor((TYPE, signal), -COST),)), (gain,)]))


class Echoing:
    def __init__(self):
        self.paid = []

    def act(self, observation):
        return observation % 2

    def learn(self, observation, action, reward):
        self.paid.append(reward)


def test_payoffs_that_depend_on_the_signal_reach_every_two_player_form():
    """The sender sends `type % 2`, and the receiver repeats it."""
    game, t = costly(), np.arange(3)
    receiver = GAIN[t, t % 2, t % 2]
    sender = receiver - COST[t, t % 2]
    batch = lewis_env.BatchedGame(game, 50, seed=0)
    paid = batch.respond(batch.send(batch.deal() % 2))
    np.testing.assert_array_equal(paid, [sender[batch.types], receiver[batch.types]])
    env = lewis_env.parallel_env(game)
    seen = env.reset(seed=0)[0]["sender_0"]
    env.step({"sender_0": seen % 2})
    assert list(env.step({"receiver_0": seen % 2})[1].values()) == [sender[seen], receiver[seen]]
    for make in (gymnasium.make, lambda name, **keywords: gymnasium.make_vec(name, 9, **keywords)):
        for partner in (np.eye(2, 3), learner := Echoing()):
            env = make("lewis/Sender-v0", game=game, partner=partner)
            seen = env.reset(seed=0)[0]
            np.testing.assert_array_equal(env.step(seen % 2)[1], sender[seen])
        assert learner.paid == np.ravel(receiver[seen]).tolist()
        env = make("lewis/Receiver-v0", game=game, partner=(learner := Echoing()))
        rewards = np.ravel(env.step(env.reset(seed=0)[0])[1])
        assert set(zip(learner.paid, rewards, strict=True)) <= set(
            zip(sender, receiver, strict=True)
        )


def test_an_error_can_follow_what_was_derived_from_a_move():
    write = ScriptWriter(PRIOR)
    half = write.derive(write.move("sender_0", "sender", [], 4), [0, 0, 1, 1])
    write.move("receiver_0", "receiver", [write.error(half, 1.0)], 3)
    env = lewis_env.env(Own(write.finish((), [(), ((),)])))
    for signal in range(4):
        env.reset()
        env.step(signal)
        assert env.last()[0] == 1 - signal // 2
    env.step(0)
    assert env.rewards == {"sender_0": 0, "receiver_0": 1}


def test_a_script_that_cannot_be_played_is_refused():
    def game(prior=PRIOR, table=COST, second="receiver_0"):
        write = ScriptWriter(prior)
        signal = write.move("sender_0", "sender", [TYPE], 2)
        write.move(second, "receiver", [signal], 3, 0.0)
        return Own(write.finish((Factor((TYPE, signal), table),), [(), ()]))

    for keywords, cause in [
        ({"prior": [1, 2, 3]}, "sum to 1"),
        ({"table": COST.T}, r"shape \(3, 2\)"),
        ({"second": "sender_0"}, "own name"),
    ]:
        with pytest.raises(InputError, match=cause):
            lewis_env.env(game(**keywords))
    with pytest.raises(InputError, match="partner must be given"):
        gymnasium.make("lewis/Sender-v0", game=game())
    with pytest.raises(InputError, match="two-player"):
        lewis_env.BatchedGame(dialogue())


def test_a_large_matrix_pays_its_cell():
    payoffs = np.arange(70.0 * 80).reshape(70, 80)
    env = lewis_env.env(payoffs=payoffs)
    env.reset(seed=0)
    env.step(0), env.step(79)
    assert env.rewards["sender_0"] == payoffs[env.last_game().type, 79]


def test_the_last_game_outlasts_the_next_deal():
    env = lewis_env.env(Game(payoffs=[[0, 0], [0.25, 0]], prior=[0, 1]), rounds=2)
    env.reset(seed=0)
    assert env.last_game() is None
    env.step(1), env.step(0), env.step(0)
    assert env.referee.last_values == [1, 1, 0] and env.referee.last_success() == 0.25
