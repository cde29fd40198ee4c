import json
import math
import pickle
from functools import partial

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

import lewis_harness
from lewis_agents import CrossSituational, Lexicon, Pair, check_agent, frozen
from lewis_env import Game, GuessingGame, InputError, guessing_success
from lewis_harness.engine.lexicon_judge import LexiconJudge
from lewis_harness.reporting import report
from support import assert_mean, assert_same_runs

simulate = partial(lewis_harness.simulate, seed=0, workers=1)
SMALL = GuessingGame(6, 9, 3)
RING = SMALL.replace(graph="ring", nodes=4)


class Counter:
    """As a user would write one: it counts what it is shown, and chooses in proportion."""

    def __init__(self, objects, words, rng, power=3):
        self.counts, self.rng, self.power = np.full((objects.n, words.n), 0.1), rng, power

    def pick(self, counts):
        sums = (counts**self.power).cumsum()
        return sums.searchsorted(self.rng.random() * sums[-1])

    def speak(self, context, topic):
        return self.pick(self.counts[topic])

    def hear(self, context, word):
        return context[self.pick(self.counts[context, word])]

    def learn(self, context, word, topic, payoff):
        if topic is not None:
            self.counts[:, word] *= 0.7
            self.counts[topic, word] += 1

    def scores(self):
        return self.counts


def rates(game, scores):
    return [guessing_success(game, scores[a], scores[b]) for a, b in game.script.meetings]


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


@pytest.mark.parametrize(
    ("game", "learner", "engine"),
    [
        (SMALL, "lexicon", "compiled"),
        (RING.replace(feedback="payoff"), "lexicon", "compiled"),
        (RING.replace(feedback="none"), "cross-situational", "compiled"),
        (RING.replace(directed=True), "lexicon", "env"),
        (RING, Counter, "env"),
    ],
)
def test_games_and_held_follow_the_exact_success_after_every_game(game, learner, engine):
    options = {"threshold": 0.7, "hold": 60, "engine": engine, "checkpoints": range(1, 501)}
    results = simulate(game, learner, runs=3, max_games=500, keep=True, **options)
    assert results.converged.any()
    for run in np.flatnonzero(results.converged & (results.games < 440)):
        above = results.curve("worst_edge")[run] > 0.7 + 1e-9
        assert results.games[run] == above.argmax() + 1
        assert results.held[run] == above[results.games[run] :][:60].mean()
        scores = [agent.scores() for agent in results.agents(run).values()]
        assert results.success[run] == pytest.approx(np.mean(rates(game, scores)))
        assert results.columns["worst_edge"][run] == pytest.approx(min(rates(game, scores)))


@settings(max_examples=10)
@given(st.integers(0, 1000), st.sampled_from([0.42, 0.51, 0.63]))
def test_the_judge_follows_any_changes_of_scores(seed, bar):
    game, rng = GuessingGame(5, 3, 2, graph=[(0, 1), (1, 2)]), np.random.default_rng(seed)
    agents = [Counter(spaces.Discrete(5), spaces.Discrete(3), rng) for _ in range(3)]
    judge, shared = LexiconJudge([game.script], bar + 1e-9), rng.integers(-1, 3, (5, 3))
    for member, agent in enumerate(agents):
        agent.counts[:] = shared
        judge.admit(member), judge.read(member, agent)
    for member, thing, word, score in rng.integers((0, 0, 0, -1), (3, 5, 3, 4), (60, 4)).tolist():
        agents[member].counts[thing, word] = shared[thing, word] if score == 3 else score
        judge.read(member, agents[member])
        exact = rates(game, [each.counts for each in agents])
        assert judge.passed() == (min(exact) > bar + 1e-9)
        assert judge.successes(0) == pytest.approx(exact)


@pytest.mark.parametrize("learner", ["lexicon", "cross-situational"])
def test_both_engines_play_alike(learner):
    compiled = simulate(SMALL, learner, runs=3000)
    python = simulate(SMALL, learner, runs=100, engine="env")
    assert_mean(python.games, compiled.games.mean(), compiled.games.std() / math.sqrt(3000))
    np.testing.assert_array_equal(simulate(SMALL, learner, runs=7).games, compiled.games[:7])


def test_play_earns_what_the_exact_success_says():
    options = {"runs": 4000, "max_games": 9, "checkpoints": [8, 9]}
    for learner in ("lexicon", "cross-situational"):
        results = simulate(RING.replace(directed=True), learner, **options)  # no turn is due
        assert_mean(results.curve("earned")[:, 1] - results.curve("success")[:, 0], 0)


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


@pytest.mark.parametrize("engine", ["compiled", "env"])
def test_neighbours_take_turns_throughout_a_run(engine):
    options = {"seed": 0, "max_games": 90, "schedule": [{"at": 41, "context": 2}], "engine": engine}
    for game in (SMALL, RING):
        history = lewis_harness.replay(game, "lexicon", run=0, **options).history
        edges = history.groupby(history[["speaker", "hearer"]].apply(frozenset, axis=1))
        assert len(edges) == game.script.edges
        for _, own in edges:
            assert own.speaker.tolist()[1:] == own.hearer.tolist()[:-1]
    firsts = [lewis_harness.replay(SMALL, "lexicon", run=run, **options) for run in range(8)]
    assert {each.history.speaker[0] for each in firsts} == {"agent_0", "agent_1"}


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


@pytest.mark.parametrize("engine", ["compiled", "env"])
def test_schedules(engine):
    schedule = [{"at": 100, "context": 6}, {"at": 200, "reset": "agent", "share": 0.5}]
    options = {"max_games": 400, "checkpoints": [200, 201], "engine": engine}
    results = simulate(SMALL, "lexicon", runs=5, schedule=schedule, **options)
    before, after = results.curve("success").T
    assert (before == 1).all() and (after < 0.7).all() and results.converged.all()
    history = results.replay(1).history
    assert history.context.map(len).tolist() == [3] * 100 + [6] * 300
    assert history.success.mean() == pytest.approx(results.columns["earned"][1])


def test_trained_agents_frozen_ones_and_cross_play():
    results = simulate(SMALL, "lexicon", runs=3)
    trained = [pickle.loads(pickle.dumps(results.agents(run))) for run in range(3)]
    first, second = trained[0].values()
    assert [second.hear(range(6), first.speak(range(6), t)) for t in range(6)] == [*range(6)]
    np.testing.assert_array_equal(first.unwrapped.scores(), results.replay(0).scores[-1, 0])
    full = SMALL.replace(context=6)
    matrix = lewis_harness.cross_play(results, game=full, workers=1)
    for speaker, hearer in np.ndindex(3, 3):
        pairs = zip(trained[speaker].values(), [*trained[hearer].values()][::-1], strict=True)
        both_ways = [guessing_success(full, a.scores(), b.scores()) for a, b in pairs]
        assert matrix[speaker, hearer] == pytest.approx(np.mean(both_ways))
    taught = simulate(SMALL, "lexicon", by_node={0: frozen(first)}, runs=1, keep=True)
    words = taught.agents(0).agent_1.scores().argmax(axis=1)
    np.testing.assert_array_equal(words, first.scores().argmax(axis=1))


def test_a_replay_shows_the_lexicon(tmp_path):
    mixed = {"by_node": {0: "cross-situational"}, "runs": 1}
    for game in (RING, SMALL.replace(graph="complete", nodes=8)):
        results = simulate(game, "lexicon", **mixed)
        replay = results.replay(0, frames=3)
        assert results.engine == "compiled"
        assert replay.dialects().sizes.tolist() == [game.script.members]
        assert not len(replay.dialects(0).sizes)
        for frame in (0, 2):
            understood = [float(row[-1]) for row in replay.table(frame).rows]
            assert np.mean(understood) == pytest.approx(replay.success[frame], abs=1e-3)
        assert str(replay.scores[-1, 0, 3].argmax()) in replay.table().rows[3][1]
        assert "The lexicon after" in replay.write_page(tmp_path / "run.html").read_text()


def test_sweeps_folders_reports_and_the_command(tmp_path, lewis):
    plan = {
        "game": {"objects": 6, "context": [2, 3], "feedback": "payoff"},
        "learner": [{"agent": "lexicon", "gain": 0.2}, {"agent": "cross-situational"}],
    }
    study = lewis_harness.sweep(plan | {"runs": 4, "seed": 1}, tmp_path, workers=1)
    assert "lexicon:gain=0.2 †" in study.table().text() and "situational †" not in str(study)
    assert "cross-situational" in report(tmp_path).read_text()
    saved = lewis_harness.load(tmp_path)[0]
    assert saved.replay(3).games == saved.games[3]
    done = lewis("compare", "--objects=6", "--feedback=none", "--runs=3", "--workers=1", "--json")
    (row,) = json.loads(done.stdout)["results"]
    assert (row["learner"], row["failures"]) == ("cross-situational", 0)
