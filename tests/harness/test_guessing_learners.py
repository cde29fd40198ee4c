"""The guessing game's own learners."""

import math
import pickle

import numpy as np
import pytest
from gymnasium import spaces

from guessing_support import RING, simulate
from lewis_agents import CrossSituational, Lexicon
from lewis_env import GuessingGame
from support import assert_same_runs


def agent_of(rule, objects=4, words=50):
    return rule(spaces.Discrete(objects), spaces.Discrete(words), np.random.default_rng(0))


def test_lexicon_by_hand():
    agent, context = agent_of(Lexicon()), [0, 1, 2]
    own = agent.speak(context, 0)
    agent.learn(context, own, 0, 0.0)
    assert agent.scores()[0, own] == pytest.approx(0.5 - 0.2)
    other = np.flatnonzero(agent.scores().sum(axis=0) == 0)[0]
    for topic in (0, 0, 1):  # it is shown a synonym twice, and then a homonym of that
        agent.hear(context, other)
        agent.learn(context, other, topic, 0.0)
    assert agent.scores()[0, own] == 0
    assert agent.scores()[:2, other] == pytest.approx([0.5 + 0.1 + 0.1 - 0.2, 0.5 + 0.1])
    assert agent.hear(context, other) == 1
    agent.learn(context, other, None, 0.0)
    assert agent.scores()[1, other] == pytest.approx(0.6 - 0.2)


def test_cross_situational_by_hand():
    agent = agent_of(CrossSituational(), objects=5)
    word = np.flatnonzero(agent.scores().sum(axis=0) == 0)[0]
    for context in ([0, 1, 2], [0, 3, 4]):
        agent.hear(context, word)
        agent.learn(context, word, None, None)
    first = 0.5 / 3 * 0.5  # a third of the rate, decayed once
    expected = [first + 0.5 * (1 - first), first, first, 0, 0]
    assert agent.scores()[:, word] == pytest.approx(expected, abs=2e-3)
    assert pickle.loads(pickle.dumps(agent)).speak([0, 1], 0) == word


@pytest.mark.parametrize("objects", [64, 256])
def test_a_pair_with_pointing_needs_about_n_log_n_games(objects):
    for words, context in [(objects, objects), (2 * objects, 5)]:
        results = simulate(GuessingGame(objects, words, context), "lexicon", runs=30)
        assert results.converged.all() and results.engine == "compiled"
        assert 0.5 < results.games.mean() / (objects * math.log(objects)) < 1.5


def test_ten_agents_agree_and_five_need_no_feedback():
    ten = GuessingGame(5, 5, 5, graph="complete", nodes=10)
    assert simulate(ten, "lexicon", max_games=20_000).converged.all()
    five = GuessingGame(100, 300, 5, "none", graph="complete", nodes=5)
    results = simulate(five, "cross-situational", runs=10)
    assert results.converged.all() and results.games.mean() < 6000


def test_cross_situational_reads_no_feedback():
    games = (RING.replace(feedback=feedback) for feedback in ("none", "point"))
    assert_same_runs(*(simulate(game, "cross-situational", runs=5) for game in games))
