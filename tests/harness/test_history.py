"""A replay's list of games, and replays of agents without a policy."""

import numpy as np
import pandas as pd
import pytest

from lewis_agents import frozen
from lewis_env import Game, InputError, Population, Wiring, chain, make_learner
from lewis_harness import cross_play, replay, simulate
from lewis_harness.results import history
from support import DIAMOND, WinStay, agent_of, assert_share

NOISY = Game(prior=[1, 2, 3], error=0.1)
GAMES = [
    NOISY,
    Game(sender_payoffs=[[2, 0], [1, 3]], costs=[0, 0.5], payoffs=[[1, 0], [0, 4]]),
    chain(NOISY, 2),
    Wiring(Game(4, error=0.05), DIAMOND),
    Population(NOISY, "ring", 4),
]


class Diarist:
    """Has no policy(), and writes down its games."""

    def __init__(self, *arguments):
        self.inner = WinStay(*arguments)
        self.act, self.games = self.inner.act, []

    def learn(self, *game):
        self.inner.learn(*game)
        self.games.append(game)


class BatchDiarist:
    batch_size = 7

    def __init__(self, observation_space, action_space, rng):
        self.actions, self.rng, self.games = action_space.n, rng, []

    def act_batch(self, observations):
        return self.rng.integers(self.actions, size=len(observations))

    def learn_batch(self, *games):
        self.games += zip(*(column.tolist() for column in games), strict=True)


def games_of(table, script, move, member):
    roles = [each.role for each in script.moves]
    name = roles[move] if len(set(roles)) == len(roles) else script.moves[move].name
    if script.members > 1:
        table = table[table[f"{name}_agent"] == script.agent_name(move, member)]
    return table[[f"{name}_observation", f"{name}_action", f"{name}_payoff"]].itertuples(
        index=False
    )


@pytest.mark.parametrize("engine", ["compiled", "env"])
@pytest.mark.parametrize("game", GAMES, ids=range(len(GAMES)))
def test_agents_taught_from_the_history_end_as_the_runs_did(game, engine):
    options = {"max_games": 300, "window": 64, "engine": engine, "payoff_offset": 0.5}
    results = simulate(game, "roth-erev", runs=2, seed=3, workers=1, **options)
    table, trained, script = results.replay(1).history, results.agents(1), game.script
    assert table["game"].tolist() == list(range(1, results.columns["played"][1] + 1))
    paid = table.filter(like="_payoff").iloc[:, [0, -1]].mean(axis=1)
    assert paid.mean() == pytest.approx(results.columns["earned"][1])
    assert paid.tail(64).mean() == pytest.approx(results.columns["earned_lately"][1])
    for move, member in np.ndindex(len(script.moves), script.members):
        fresh = agent_of("roth-erev", script.moves[move].observations, script.moves[move].actions)
        for observation, action, payoff in games_of(table, script, move, member):
            fresh.learn(observation, action, payoff + 0.5)
        np.testing.assert_allclose(
            fresh.policy(), trained[script.agent_name(move, member)].policy()
        )


@pytest.mark.parametrize("learner", [Diarist, BatchDiarist])
@pytest.mark.parametrize("game", [NOISY, GAMES[3], GAMES[4]], ids=range(3))
def test_the_history_is_what_the_agents_went_through(game, learner):
    options = {"criterion": "cumulative", "threshold": 0.9, "max_games": 100, "keep": True}
    results = simulate(game, learner, runs=2, seed=0, workers=1, **options)
    table, trained, script = results.replay(1).history, results.agents(1), game.script
    assert len(table) == 100
    for move, member in np.ndindex(len(script.moves), script.members):
        agent = trained[script.agent_name(move, member)]
        lived = [(seen, agent.labels[action], paid) for seen, action, paid in agent.unwrapped.games]
        listed = list(map(tuple, games_of(table, script, move, member)))
        assert listed[: len(lived)] == lived
        assert len(listed) - len(lived) < getattr(learner, "batch_size", 1)


def test_the_history_shows_each_error():
    game = Game(3, type_error=0.1, signal_error=0.2, response_error=0.3)
    table = replay(game, frozen(np.eye(3)), seed=0, run=0, hold=4999).history
    for meant, arrived, rate in [
        ("type", "sender_observation", 0.1),
        ("sender_action", "receiver_observation", 0.2),
        ("receiver_action", "receiver_response", 0.3),
    ]:
        assert_share((table[meant] != table[arrived]).sum(), 5000, rate)
    assert (table["success"] == (table["type"] == table["receiver_response"])).all()


def test_a_lower_cap_lists_the_same_first_games(monkeypatch):
    def play(cap):
        return replay(Game(8), make_learner("roth-erev"), seed=0, run=0, max_games=cap)

    pd.testing.assert_frame_equal(play(50).history, play(200).history.head(50))
    monkeypatch.setattr(history, "MAX_CELLS", 1000)
    with pytest.raises(InputError, match=r"at most 100 games.* has 101"):
        play(101).history  # noqa: B018


def test_a_replay_without_policies_shows_what_was_earned(tmp_path):
    results = simulate(Game(3), Diarist, criterion="window", window=50, runs=1, seed=0, workers=1)
    run = results.replay(0, frames=4)
    paid = run.history["sender_payoff"].to_numpy()
    between = [each.mean() for each in np.split(paid, run.frames[1:-1])]
    np.testing.assert_allclose(run.earned[1:], between)
    assert "earned 1.0000" in repr(run) and "nan" not in repr(run)
    assert run.draw().axes[0].get_ylabel() == "mean payoff" and run.animate(tmp_path / "run.gif")
    with pytest.raises(InputError, match=r"policy\(\)"):
        run.outcome  # noqa: B018


@pytest.mark.parametrize("engine", ["compiled", "env"])
def test_the_history_and_the_agents_follow_a_schedule(engine):
    schedule = [
        {"at": 100, "prior": [0, 1], "signal_error": 1},
        {"at": 150, "payoffs": [[2, 0], [0, 2]], "signal_error": 0, "reset": "receiver"},
    ]
    options = {"schedule": schedule, "max_games": 200, "engine": engine, "workers": 1}
    results = simulate(Game(prior=[1, 0]), "roth-erev", runs=2, seed=0, **options)
    table = results.replay(1).history
    assert table["type"].tolist() == [0] * 100 + [1] * 100
    garbled = table["game"][table["sender_action"] != table["receiver_observation"]]
    assert garbled.tolist() == list(range(101, 151))
    assert set(table["sender_payoff"][150:]) == {0, 2}
    assert table["sender_payoff"].mean() == pytest.approx(results.columns["earned"][1])
    newcomer, receiver = agent_of("roth-erev", 2, 2), results.agents(1).receiver
    for game in games_of(table[150:], results.game.script, 1, 0):
        newcomer.learn(*game)
    np.testing.assert_allclose(newcomer.policy(), receiver.policy())
    np.testing.assert_allclose(newcomer.policy()[:, receiver.labels], receiver.unwrapped.policy())
    np.testing.assert_allclose(np.diag(cross_play(results, workers=1)), results.success)
