"""Each rule against updates worked out from its equations, on one row of three actions."""

import math

import numpy as np
import pytest

from lewis_agents import RandomizedReinforcement
from lewis_agents.runtime.equations import Move
from support import agent_of

E = math.e
THIRD = 1 / 3


def explored(weights, gamma):
    return [(1 - gamma) * weight / sum(weights) + gamma / 3 for weight in weights]


# The spec, the games as (action, payoff), and the row's weights afterwards.
CASES = [
    ("win-stay-lose-inaction", [(0, 0)], [1, 1, 1]),
    ("win-stay-lose-inaction", [(0, 0), (1, 1), (1, 0), (1, 0)], [0, 1, 0]),
    ("win-stay-lose-randomize", [(1, 1)], [0, 1, 0]),
    ("win-stay-lose-randomize", [(1, 1), (1, 0)], [1, 1, 1]),
    ("roth-erev", [(0, 1), (0, 1), (2, 0.5), (1, 0)], [3, 1, 1.5]),
    ("roth-erev:discount=0.5,initial=2", [(0, 1), (1, 1)], [1, 1.5, 0.5]),
    ("roth-erev:discount=0.1,floor=0.05", [(0, 1), (0, 0)], [0.11, 0.05, 0.05]),
    ("roth-erev:discount=0.1,initial=0", [(0, 1)] + [(0, 0)] * 307, [1, 0, 0]),
    ("roth-erev:discount=0.1,initial=0", [(0, 1)] + [(0, 0)] * 308, [1, 1, 1]),  # underflow
    ("roth-erev-robust", [(0, 1)], [1.05, 0.05, 0.05]),
    ("negative-reinforcement:reward=3,penalty=2", [(0, 1), (1, 1), (0, 0), (2, 0)], [2, 4, 1]),
    ("arp", [(0, 1)], [0.999 + 0.8, 0.999 + 0.1, 0.999 + 0.1]),
    ("arp:forgetting=0", [(0, 1), (1, 0)], [1.8 - 0.001, 1.1 - 0.008, 1.1 - 0.001]),
    ("arp:forgetting=0,reference=1,spill=0", [(0, 0), (1, 1)], [0.0001, 1.02, 1]),
    ("q-learning", [(0, 0)], [0, 1, 1]),
    ("q-learning", [(0, 0), (1, 0), (2, 0), (2, 1)], [0, 0, 1]),
    ("q-learning:epsilon=0.3", [(0, 0)], [0.1, 0.45, 0.45]),
    ("q-learning:epsilon=0.9,decay=fast", [(0, 0), (1, 0)], [0.1, 0.1, 0.8]),
    ("q-learning:epsilon=1,decay=slow", [(0, 0), (1, 0)], explored([0, 0, 1], math.log(3) / 3)),
    ("softmax-q-learning:temperature=0.1", [(0, 1), (0, 1), (1, 1)], [E**1.9, E, 1]),
    ("softmax-q-learning:temperature=1e-9", [(0, 1)], [1, 0, 0]),
    ("softmax-q-learning:temperature=0.2,decay=fast", [(0, 1)], [E, 1, 1]),
    ("softmax-q-learning:temperature=0.2,decay=slow", [], [1, 1, 1]),
    ("softmax-q-learning:temperature=0.2,decay=slow", [(0, 1)], [E ** (1 / math.log(2)), 1, 1]),
    ("smoothed-reinforcement", [(2, 1)], [1, 1, E]),
    ("learning-automaton", [(0, 1), (0, 0)], [0.9, 0.05, 0.05]),
    (
        "learning-automaton:reward=0.4,penalty=0.2",
        [(0, 0.5)],
        [0.7 / 3 + 0.2, *[0.7 / 3 + 0.05] * 2],
    ),
    ("bush-mosteller", [(0, 1), (1, 0)], [0.4, 0.3, 0.3]),
    ("win-stay-lose-shift:inertia=0.2", [(0, 1), (0, 0)], [0.2, 0.4, 0.4]),
    ("win-stay-lose-shift", [(0, 0), (2, 1)], [0, 0, 1]),
    ("best-response-for-all-we-know", [(0, 0)], [0, 1, 1]),
    ("ucb1", [(0, 1)], [0, 1, 1]),
    ("ucb1", [(0, 1), (1, 0), (2, 0), (0, 1)], [1, 0, 0]),  # 1 + 1.177 against 1.665
    ("ucb1", [(0, 1), (1, 0), (2, 0), (0, 0), (0, 1)], [0, 1, 1]),  # 0.667 + 1.036 against 1.794
    ("reinforcement-comparison:rate=1", [(0, 1), (1, 0)], [E, E**-0.1, 1]),
    ("pursuit:rate=0.1", [(0, 1), (1, 0)], [0.46, 0.27, 0.27]),
    ("simulated-annealing:exploration=1", [(0, 1), (1, 0), (2, 0)], [0.75, 0.125, 0.125]),
    ("exp3:gamma=0.3", [(0, 1), (1, 0)], explored([E**0.3, 1, 1], 0.3)),
    (
        "exp3.s:gamma=0.3,alpha=0.1",
        [(0, 1)],
        explored([E**0.3 + E / 10, 1 + E / 10, 1 + E / 10], 0.3),
    ),
    ("exp3.1", [(0, 0.5)], explored([E**0.25, 1, 1], 0.5)),  # the epoch with γ = 1 is empty
    ("exp3.1", [(0, 1), (0, 1)], explored([E**0.25, 1, 1], 0.25)),  # 3 > 1.67 starts the next
    ("exclusive", [(0, 0), (1, 1), (1, 0)], [0, 1, 0]),
    ("invention", [(1, 0)], [1, 1, 1]),
    ("invention", [(1, 1)], [0.5, 2, 0.5]),
]


@pytest.mark.parametrize(("spec", "games", "weights"), CASES)
def test_worked_update(spec, games, weights):
    agent = agent_of(spec)
    for action, payoff in games:
        agent.learn(0, action, payoff)
    assert agent.compiled
    np.testing.assert_allclose(agent.policy()[0], np.divide(weights, sum(weights)), rtol=1e-12)


@pytest.mark.parametrize(
    ("spec", "other_row"),
    [("roth-erev", [THIRD] * 3), ("exclusive", [0.5, 0, 0.5]), ("invention", [0.25, 0.5, 0.25])],
)
def test_what_a_success_does_to_another_row(spec, other_row):
    agent = agent_of(spec)
    agent.learn(0, 1, 1)
    np.testing.assert_allclose(agent.policy()[1], other_row)


def test_a_schedule_counts_games_and_not_visits():
    agent = agent_of("q-learning:initial=0,epsilon=0.9,decay=fast")
    agent.learn(0, 0, 1)
    agent.learn(1, 0, 0)
    np.testing.assert_allclose(agent.policy()[0], [0.8, 0.1, 0.1])


def test_randomized_reinforcement_gives_each_weight_its_own_factor():
    class Numbers:
        random = iter([0.0, 0.5, 1.0]).__next__

    weights = np.ones((1, 3))
    RandomizedReinforcement(noise=0.3).update(weights, Move(0, 0, 1.0, THIRD, Numbers))
    np.testing.assert_allclose(weights[0], [1.4, 1, 1.3])


def test_best_response_to_observed_play():
    sender, receiver = (agent_of("best-response", 3, 3, role=r) for r in ("sender", "receiver"))
    for whole_game in [(0, 2, 1), (0, 2, 1), (1, 2, 0), (2, 0, 1)]:  # type, signal, response
        sender.reveal(*whole_game)
        receiver.reveal(*whole_game)
    np.testing.assert_allclose(receiver.policy(), [[0, 0, 1], [THIRD] * 3, [1, 0, 0]])
    np.testing.assert_allclose(sender.policy(), [[0, 0.5, 0.5], [1, 0, 0], [0, 1, 0]])


def test_the_matching_receiver_infers_a_pair_that_it_never_played():
    receiver = agent_of("matching", 3, 3, role="receiver")
    receiver.learn(0, 2, 1)
    receiver.learn(1, 0, 0)
    np.testing.assert_array_equal(receiver.policy(), np.eye(3)[[2, 1, 0]])
