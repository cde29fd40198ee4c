import itertools
import pickle

import numpy as np
import pettingzoo
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pettingzoo.test import api_test, seed_test
from pettingzoo.test.render_test import render_test

import lewis_env
from lewis_env import GuessingGame, InputError, guessing_success, make_game
from support import assert_share


def by_brute_force(speaker, hearer, size):
    rates = []
    for context in itertools.combinations(range(len(speaker)), size):
        for topic in context:
            said = np.flatnonzero(speaker[topic] == speaker[topic].max())
            heard = [hearer[context, word] == hearer[context, word].max() for word in said]
            rates.append(np.mean([best[context.index(topic)] / best.sum() for best in heard]))
    return np.mean(rates)


@given(st.integers(2, 6), st.integers(1, 5), st.integers(1, 5), st.data())
def test_success_equals_the_mean_over_all_contexts(objects, words, levels, data):
    size, seed = data.draw(st.integers(2, objects)), data.draw(st.integers(0, 99))
    speaker, hearer = np.random.default_rng(seed).integers(levels, size=(2, objects, words)) - 1
    found = guessing_success(GuessingGame(objects, words, size), speaker, hearer)
    assert found == pytest.approx(by_brute_force(speaker, hearer, size), abs=1e-12)


@pytest.mark.parametrize("shape", [(4, 1, 2), (5, 2, 2), (5, 2, 5), (4, 3, 3), (3, 3, 2)])
def test_the_best_success_is_that_of_the_best_of_all_lexicons(shape):
    objects, words, size = shape
    lexicons = (np.eye(words)[[*each]] for each in itertools.product(range(words), repeat=objects))
    best = max(by_brute_force(each, each, size) for each in lexicons)
    game = GuessingGame(*shape)
    assert game.best_success == pytest.approx(best)
    assert game.script.threshold == (0.99 if best > 0.99 else None)


def test_keywords_make_the_game_again():
    assert make_game(objects=20) == GuessingGame(20, 40, 5, "point")
    assert make_game(Feedback=" None ", objects=3).keywords()["context"] == 3
    for graph in [{}, {"nodes": 4}, {"graph": [("a", "b"), ("b", "c")], "directed": True}]:
        game = GuessingGame(6, 7, 3, "payoff", name="mine", **graph)
        assert make_game(**game.keywords()) == game == pickle.loads(pickle.dumps(game))
        assert game.replace(context=2).keywords() == game.keywords() | {"context": 2}
    assert game.script.agents == ["agent_a", "agent_b", "agent_c"]
    assert game.replace(graph="complete", nodes=4).script.meetings.shape == (12, 2)
    with pytest.raises(AttributeError, match="replace"):
        game.context = 2


def test_replace_means_what_the_constructor_does():
    assert GuessingGame().replace(feedback=None) == GuessingGame(feedback=None)
    assert GuessingGame(3).replace(objects=30) == GuessingGame(30)
    assert GuessingGame(8).replace(objects=4) == GuessingGame(4)
    assert GuessingGame(8, 9, 2).replace(objects=30) == GuessingGame(30, 9, 2)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"objects": 4, "context": 5}, "context is 5 different objects, but there are only 4"),
        ({"context": 1}, "context must be .* from 2 to 20,"),
        ({"words": 0}, "words must be"),
        ({"feedback": "pointing"}, "Did you mean 'point'"),
        ({"objects": 5, "error": 0.1}, "a guessing game, which takes no error"),
        ({"objects": 5, "graph": [(0, 1), (1, 1)]}, "node 1 to itself"),
    ],
)
def test_refusals(keywords, message):
    with pytest.raises(InputError, match=message):
        make_game(**keywords)


@pytest.mark.filterwarnings("error", "ignore:Action space for each agent probably")
@pytest.mark.parametrize(
    "keywords",
    [{}, {"rounds": 4, "feedback": "none"}, {"one_hot": True, "rounds": 3, "nodes": 4}],
)
def test_official_checks(keywords):
    def make(**more):
        return pettingzoo.make("aec", "lewis/guessing-v0", **keywords, **more)

    api_test(make(), num_cycles=30)
    seed_test(make, num_cycles=30)
    render_test(make)


@pytest.mark.parametrize("feedback", ["none", "payoff", "point"])
def test_each_feedback_shows_just_what_it_should(feedback):
    env = lewis_env.env(GuessingGame(6, 9, 3, feedback, nodes=3), rounds=1000)
    env.reset(seed=0)
    blank = [2, 6, 9, 6, 6, 6, 6]
    for game in range(30):
        speaker, (role, topic, no_word, _, *context) = env.agent_selection, env.last()[0]
        assert (role, no_word) == (0, 9) and topic in context and len(set(context)) == 3
        env.step([game % 9, 2])
        hearer, (role, no_topic, word, _, *seen) = env.agent_selection, env.last()[0]
        assert (role, no_topic, word, seen) == (1, 6, game % 9, context) and hearer != speaker
        assert env.observe(speaker).tolist() == blank and env.infos[speaker] == {}
        env.step(game % 3)
        payoff = None if feedback == "none" else float(context[game % 3] == topic)
        shown = topic if feedback == "point" else None
        for agent, known in [(speaker, topic), (hearer, shown)]:
            info = env.infos[agent] | {"context": env.infos[agent]["context"].tolist()}
            assert info == {"context": context, "word": word, "topic": known, "payoff": payoff}
            assert env.rewards[agent] == (payoff or 0)
        assert env.observe(hearer)[3] == (6 if shown is None else shown)
        assert env.observe(speaker)[3] == 6
        assert feedback != "none" or env.last()[1] == 0


@pytest.mark.parametrize(("objects", "size"), [(5, 3), (25, 2)])
def test_topics_their_places_and_the_others_in_view_are_drawn_alike(objects, size):
    env, games = lewis_env.env(objects=objects, context=size, rounds=10**6), 3000
    env.reset(seed=1)
    topics, offsets, places = np.zeros(objects), np.zeros(objects), np.zeros(size)
    for _ in range(games):
        _, topic, _, _, *context = env.last()[0]
        topics[topic] += 1
        places[context.index(topic)] += 1
        offsets[context[1] - context[0]] += 1
        env.step(0), env.step(0)
    for counts in (topics, places, offsets[1:]):
        assert_share(counts, games, 1 / len(counts))


def players_of_a_game(env):
    speaker = env.agent_selection
    env.step(np.int64(1))
    hearer = env.agent_selection
    env.step(np.array([0, 1]))
    return speaker, hearer


def test_a_pair_takes_strict_turns_across_episodes_and_either_may_begin():
    env, beginners = lewis_env.env(GuessingGame()), []
    for seed in range(200):
        env.reset(seed=seed)
        first = players_of_a_game(env)
        env.reset(), env.step(0), env.reset()  # a game that is given up uses no turn
        assert players_of_a_game(env) == first[::-1]
        beginners.append(first[0])
    assert_share(beginners.count("agent_0"), 200, 1 / 2)


@pytest.mark.parametrize("directed", [False, True])
def test_the_ends_of_each_edge_take_turns_unless_it_is_directed(directed):
    env = lewis_env.env(GuessingGame(graph=[(0, 1), (1, 2), (1, 3)], directed=directed), rounds=900)
    env.reset(seed=0)
    played = [players_of_a_game(env) for _ in range(900)]
    for leaf in ("agent_0", "agent_2", "agent_3"):
        own = [players for players in played if leaf in players]
        assert_share(len(own), 900, 1 / 3)
        assert all((last == now) == directed for last, now in itertools.pairwise(own))
        assert not directed or own[0] == tuple(sorted(own[0]))


def test_rendering_and_bad_actions():
    env = lewis_env.env(objects=6, context=3, render_mode="ansi")
    env.reset(seed=0)
    speaker, (_, topic, _, _, *context) = env.agent_selection, env.last()[0]
    with pytest.raises(InputError, match="a word, must be an integer from 0 to 11"):
        env.step(12)
    with pytest.raises(InputError, match=r"a row of 2 integers, from 0 and below \[12, 3\]"):
        env.step(np.array([0, 3]))
    env.step(7)
    hearer = env.agent_selection
    with pytest.raises(InputError, match="a place in the context, must be an integer from 0 to 2"):
        env.step(3)
    env.step(1)
    assert env.render() == (
        f"context {' '.join(map(str, context))} | {speaker} means {topic}, says 7 | "
        f"{hearer} hears 7, points at {context[1]}"
    )
    assert env.last_game().responses == (context[1],)
    assert env.state_space.contains(env.state())


def test_forms_without_alternating_roles_refuse_it():
    for form in (lewis_env.parallel_env, lewis_env.BatchedGame):
        with pytest.raises(InputError, match=r"lewis_env\.env takes"):
            form(game=GuessingGame())
    with pytest.raises(InputError, match="a GuessingGame here"):
        pettingzoo.make("aec", "lewis/guessing-v0", game=lewis_env.Game())
