"""Runs of the guessing game, in both engines and with every other feature."""

import json
import math
import pickle

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import example, given, settings
from hypothesis import strategies as st

import lewis_harness
from guessing_support import RING, SMALL, Counter, rates, simulate
from lewis_agents import frozen
from lewis_env import GuessingGame, guessing_success
from lewis_harness.reporting import report
from support import assert_mean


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


@pytest.mark.parametrize("engine", ["compiled", "env"])
def test_frozen_scores_earn_their_exact_success_whatever_their_signs(engine):
    agent = Counter(spaces.Discrete(6), spaces.Discrete(9), None)
    agent.counts = np.random.default_rng(0).integers(3, size=(6, 9)) - np.arange(6)[:, None] % 4
    results = simulate(SMALL, frozen(agent), runs=20, max_games=200, engine=engine)
    exact = guessing_success(SMALL, agent.counts, agent.counts)
    assert results.success == pytest.approx(exact)
    assert_mean(results.columns["earned"], exact)
    np.testing.assert_array_equal(results.agents(1).agent_1.scores(), agent.counts)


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
        "game": {"objects": 6, "context": [2, 3], "feedback": ["payoff", "point"]},
        "learner": [{"agent": "lexicon", "gain": 0.2}, {"agent": "cross-situational"}],
    }
    study = lewis_harness.sweep(plan | {"runs": 4, "seed": 1}, tmp_path, workers=1)
    marked = [(each.learner, each.game.feedback) for each in study if each.summary()["uses_reveal"]]
    assert marked == [("lexicon:gain=0.2", "point")] * 2
    assert "cross-situational" in report(tmp_path).read_text()
    saved = lewis_harness.load(tmp_path)[0]
    assert saved.replay(3).games == saved.games[3]
    done = lewis("compare", "--objects=6", "--feedback=none", "--runs=3", "--workers=1", "--json")
    (row,) = json.loads(done.stdout)["results"]
    assert (row["learner"], row["failures"]) == ("cross-situational", 0)


@pytest.mark.parametrize("engine", ["compiled", "env"])
@settings(max_examples=15)
@example(3, 3, 2)
@given(st.integers(2, 19), st.integers(1, 19), st.integers(2, 5))
def test_any_sizes_end_with_the_success_of_their_agents_scores(engine, objects, words, nodes):
    game = GuessingGame(objects, words, graph="complete", nodes=nodes)
    results = simulate(game, "lexicon", runs=1, max_games=60, engine=engine, keep=True)
    scores = [agent.scores() for agent in results.agents(0).values()]
    assert results.success[0] == pytest.approx(np.mean(rates(game, scores)))
