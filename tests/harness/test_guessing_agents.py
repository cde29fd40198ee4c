"""A user's agents in the guessing game: what they are shown, and how they are judged."""

from functools import partial

import numpy as np
import pytest
from gymnasium import spaces

import lewis_harness
from guessing_support import RING, SMALL, Counter, rates, simulate
from lewis_agents import Pair, check_agent
from lewis_env import Game, GuessingGame, InputError
from lewis_harness.engine import guessing_agents, lexicon_judge
from support import assert_same_runs


@pytest.mark.parametrize("most_read_whole", [0, 100])
@pytest.mark.parametrize("bar", [0.42, 0.51, 0.63])
def test_the_judge_follows_any_changes_of_scores(bar, most_read_whole, monkeypatch):
    monkeypatch.setattr(lexicon_judge, "MOST_READ_WHOLE", most_read_whole)
    game, rng = GuessingGame(5, 3, 2, graph=[(0, 1), (1, 2)]), np.random.default_rng(0)
    agents = [Counter(spaces.Discrete(5), spaces.Discrete(3), rng) for _ in range(3)]
    judge, verdicts = lexicon_judge.LexiconJudge([game.script], bar + 1e-9), set()
    for _ in range(8):
        shared = rng.integers(-1, 3, (5, 3))
        for member, agent in enumerate(agents):
            agent.counts[:] = shared
            judge.admit(member, agent)
        for member, thing, word, score in rng.integers((3, 5, 3, 6), size=(40, 4)).tolist():
            agents[member].counts[thing, word] = shared[thing, word] if score > 3 else score - 1
            judge.have_played([member])
            exact = rates(game, [each.counts for each in agents])
            assert judge.decide() == (min(exact) > bar + 1e-9)
            verdicts.add(judge.above)
        judge.snapshot(0, found := np.zeros(4), np.zeros((0, 5, 3)))
        assert found == pytest.approx(exact)
    assert verdicts == {False, True}


def test_reading_only_the_scores_that_matter_changes_no_result(monkeypatch):
    whole = simulate(RING, Counter, runs=3, hold=50)
    monkeypatch.setattr(lexicon_judge, "MOST_READ_WHOLE", 0)
    assert_same_runs(simulate(RING, Counter, runs=3, hold=50), whole)


@pytest.mark.parametrize("feedback", ["none", "payoff", "point"])
def test_agents_are_shown_just_what_the_feedback_gives(feedback):
    lessons = []

    class Pupil(Counter):
        def learn(self, context, word, topic, payoff):
            lessons.append((tuple(context), word, topic, payoff))
            context[:] = 0  # which must harm nobody

    game = SMALL.replace(feedback=feedback)
    replay = lewis_harness.replay(game, Pupil, seed=0, run=0, max_games=20)
    history = replay.history
    assert set(history.speaker) == {"agent_0", "agent_1"} and len(history) == 20
    expected = []
    for row in history.itertuples():
        payoff = None if feedback == "none" else float(row.guess == row.topic)
        expected.append((row.context, row.word, row.topic, payoff))
        expected.append((row.context, row.word, row.topic if feedback == "point" else None, payoff))
    assert lessons[-40:] == expected


def changed(**methods):
    return type("Mine", (Counter,), methods)


@pytest.mark.parametrize(
    ("learner", "keywords", "message"),
    [
        (
            changed(speak=lambda *_: 9),
            {},
            "word of Mine, as agent_., must be .* from 0 to 8",
        ),
        (changed(hear=lambda *_: 6), {}, "guess of Mine, .* one of the objects in the context"),
        (changed(scores=lambda self: self.counts.T), {}, r"must have shape \(6, 9\)"),
        (changed(scores=lambda self: self.counts * np.nan), {}, "must be finite"),
        (changed(scores=lambda self: -self.counts), {}, "avoids what scores highest"),
        (changed(scores=lambda _: np.eye(6, 9)), {}, "contradict its scores"),
        (
            changed(scores=lambda _: np.eye(6, 9), pick=lambda s, c: s.rng.integers(len(c))),
            {},
            "hardly follows them",
        ),
        (changed(hear=None), {}, r"has no hear\(\)"),
        (Counter, {"engine": "compiled"}, "only, not Counter"),
        ("q-learning", {}, "QLearning.* cannot play the guessing game"),
        ("ppo", {}, "cannot play the guessing game"),
        (Pair("lexicon", "cross-situational"), {}, "pair of learners"),
        (None, {"sender": "lexicon"}, "both speaks and hears"),
        ("lexicon", {"payoff_offset": 1}, "weighs no payoff"),
        ("lexicon:gain=2", {}, "gain must be a number from 0 to 1"),
        ("lexicon", {"schedule": [{"at": 9, "feedback": "none"}]}, "game 9: .* needs feedback"),
        ("lexicon", {"schedule": [{"at": 9, "words": 5}]}, "context and feedback can"),
        ("lexicon", {"threshold": 0.2}, "random play scores 0.333"),
    ],
)
def test_refusals(learner, keywords, message):
    with pytest.raises(InputError, match=message):
        simulate(SMALL, learner, runs=1, **keywords)


@pytest.mark.parametrize("objects", [2, 5])
def test_a_place_is_not_taken_for_an_object_when_all_are_in_view(objects):
    by_place = changed(hear=lambda self, context, word: self.pick(self.counts[context, word]))
    with pytest.raises(InputError, match=r"must give the object itself, context\[place\]"):
        simulate(GuessingGame(objects), by_place, runs=1)
    assert simulate(GuessingGame(objects), partial(Counter, power=1), runs=2).converged.all()


def test_good_speaking_does_not_make_up_for_hearing_at_random():
    deaf = changed(hear=lambda self, context, word: context[0])
    with pytest.raises(InputError, match=r"its hear\(\) hardly follows them"):
        simulate(SMALL, deaf, runs=1, hold=5000)


class Babbler(Counter):
    """What it heard last scores highest, but only just."""

    def speak(self, context, topic):
        return self.rng.integers(self.counts.shape[1])

    def learn(self, context, word, topic, payoff):
        self.counts[topic], self.counts[:, word] = 1, 1
        self.counts[topic, word] = 1.01


def test_random_play_is_not_credited_with_a_convention_of_faint_scores(monkeypatch):
    monkeypatch.setattr(guessing_agents, "PATIENCE", 1500)
    with pytest.raises(InputError, match=r"Babbler.scores\(\), in speak\(\), contradicts its play"):
        simulate(SMALL, Babbler, runs=1, hold=0)
    assert simulate(SMALL, partial(Counter, power=1), runs=1, hold=0).converged.all()


def test_a_convention_that_came_while_nobody_judged_is_seen_at_once():
    class Quick(Counter):
        def learn(self, context, word, topic, payoff):
            self.counts = np.eye(*self.counts.shape)

    crowd, schedule = SMALL.replace(nodes=12), [{"at": 60, "context": 2}]
    results = simulate(crowd, Quick, runs=3, max_games=90, schedule=schedule, checkpoints=[90])
    assert results.games.tolist() == [1, 1, 1]


def test_agents_that_share_a_model_are_judged_by_it_as_it_is():
    def sharing(objects, words, rng):
        agent = Counter(objects, words, rng)
        agent.counts, table[:] = table, 0.1
        return agent

    table, crowd = np.zeros((6, 9)), SMALL.replace(nodes=12)
    results = simulate(crowd, sharing, runs=3, max_games=200)
    followed = simulate(crowd, sharing, runs=3, max_games=200, checkpoints=range(1, 201))
    assert (results.games == (followed.curve("worst_edge") > 0.99).argmax(axis=1) + 1).all()


def test_learners_that_do_not_fit_the_game():
    with pytest.raises(InputError, match='needs feedback, and this game has feedback="none"'):
        simulate(SMALL.replace(feedback="none"), "lexicon")
    with pytest.raises(InputError, match="no contract for the guessing game"):
        check_agent(Counter, SMALL)
    for learner in ("lexicon", Counter):
        with pytest.raises(InputError, match="plays only the guessing game"):
            simulate(Game(), learner)


def test_agents_that_explore_or_have_no_scores():
    assert simulate(SMALL, partial(Counter, power=1), runs=2).converged.all()
    methods = {name: each for name, each in vars(Counter).items() if callable(each)}
    del methods["scores"]
    blind = type("Blind", (), methods)
    with pytest.raises(InputError, match=r"Blind has no scores\(\)"):
        simulate(SMALL, blind, runs=1)
    results = simulate(SMALL, blind, runs=2, criterion="window", window=50, threshold=0.9, hold=0)
    assert results.converged.all() and np.isnan(results.success).all()
    assert "earned" in str(results.replay(0))
    assert results.agents(0).agent_0.hear([0, 1], 0) in (0, 1)
