"""The neural baselines in games of messages, feedback loops and dialogues."""

import pickle
import runpy
import sys

import numpy as np
import pytest
from torch import nn

import lewis_agents
from lewis_agents import Gumbel, Pair, Reinforce, Supervised, reinforce_supervised
from lewis_env import Game, InputError, MessageGame, dialogue, make_learner
from lewis_env.games.rows import all_rows
from lewis_harness import simulate
from lewis_harness.jobs import stacking
from lewis_harness.results.chunks import play_chunk
from support import ROOT

SMALL = MessageGame([2, 3], 4, 2)
FULL = MessageGame(
    [3, 4], 4, 3, variable_length=True, length_cost=0.01, error=0.05, held_out=0.2, credit="share"
)
EVENTS = [{"at": 50, "error": 0.2}, {"every": 70, "reset": "receiver"}]
QUICK = make_learner(reinforce_supervised, rate=0.05)
UNEQUAL = Pair(Reinforce(batch_size=10), Supervised(batch_size=25))


@pytest.fixture(autouse=True)
def _narrow_stacks(monkeypatch):
    monkeypatch.setattr(stacking, "WIDEST", 4)


def play(game, agent=None, **keywords):
    usual = {"runs": 2, "seed": 0, "workers": 1, "max_games": 150, "hold": 0}
    return simulate(game, agent, **usual | keywords)


def linear(observations, actions):
    return nn.Linear(int(observations.nvec.sum()), int(actions.nvec.sum()))


@pytest.mark.parametrize(
    ("game", "learner", "options"),
    [
        (FULL, Reinforce(network="gru"), {"checkpoints": [5, 64]}),
        (FULL, UNEQUAL, {"schedule": EVENTS, "checkpoints": [50, 70, 71]}),
        (FULL.replace(distractors=2), Reinforce(network=linear), {"threshold": 0.4, "hold": 70}),
        (
            SMALL.replace(distractors=1),
            QUICK,
            {"criterion": "window", "threshold": 0.6, "window": 20},
        ),
        (Game(3, transitions="ladder"), UNEQUAL, {"schedule": EVENTS}),
        (dialogue(facts=2), Reinforce(), {}),
    ],
)
def test_a_stack_plays_the_runs_of_single_agents(game, learner, options):
    stacked, alone = (play(game, learner, engine=each, **options) for each in ("auto", "env"))
    assert (stacked.setting.stack_width, alone.setting.stack_width) == (4, 0)
    assert stacked.columns.keys() == alone.columns.keys()
    for name, values in alone.columns.items():
        np.testing.assert_allclose(stacked.columns[name], values, atol=1e-3, err_msg=name)


def test_a_convention_is_seen_at_the_first_update_that_has_one():
    game, marks = SMALL.replace(prior=range(1, 7)), np.arange(32, 1025, 32)
    options = {"runs": 4, "threshold": 0.6, "max_games": 1024}
    above = play(game, QUICK, checkpoints=marks, **options).curve("success") > 0.6
    assert above.any() and not above[:, 0].any()
    results = play(game, QUICK, **options)
    assert results.games.tolist() == np.where(above.any(1), marks[above.argmax(1)], 1024).tolist()


@pytest.mark.parametrize("learner", [QUICK, Gumbel(network="gru")])
def test_a_run_is_the_same_alone_and_in_a_replay_and_leaves_its_agents(learner):
    results = play(SMALL, learner, runs=4, max_games=400, threshold=0.45, keep=True)
    assert len(set(results.games)) > 1
    for name, values in play_chunk(results.setting, 2, 3).columns.items():
        np.testing.assert_array_equal(values[0], results.columns[name][2])
    assert results.replay(1).history["success"].mean() == pytest.approx(
        results.columns["earned"][1]
    )
    meanings = all_rows(SMALL.attributes)
    for run in range(4):
        trained = pickle.loads(pickle.dumps(results.agents(run)))
        named = trained.receiver.greedy_batch(trained.sender.greedy_batch(meanings))
        assert (named == meanings).all(axis=1).mean() == pytest.approx(results.success[run])
        assert isinstance(trained.sender.unwrapped, nn.Module)
    frozen = lewis_agents.frozen(trained.sender)
    assert len(play(SMALL, sender=frozen, receiver=Supervised(), runs=1)) == 1


@pytest.mark.parametrize(
    "learners",
    [
        {"agent": reinforce_supervised},
        {"agent": Reinforce()},
        {"agent": Gumbel()},
        {"sender": "q-learning", "receiver": Supervised(batch_size=64, rate=0.1)},
    ],
)
def test_they_learn(learners):
    assert play(MessageGame([2, 2], 4, 2), **learners, max_games=3000).converged.any()


def test_nothing_grows_with_the_meanings():
    results = play(MessageGame([10] * 15), reinforce_supervised, runs=1, max_games=64)
    assert results.success[0] == 0


def test_each_run_follows_chains_of_its_own():
    """Chain j is the j-th game of each stretch between two updates or events."""
    game, events = Game(prior=[0, 0, 1], transitions="echo"), [{"at": 47, "signal_error": 0.1}]
    history = play(game, UNEQUAL, runs=4, max_games=93, schedule=events).replay(3).history
    starts, next_types = {0, 47, *range(10, 93, 10), *range(25, 93, 25)}, {}
    for number, (true_type, response) in enumerate(history[["type", "receiver_action"]].to_numpy()):
        chain = number - max(start for start in starts if start <= number)
        assert true_type == next_types.get(chain, 2)
        next_types[chain] = response
    assert history["type"].nunique() == 3


def test_divergence_is_named():
    for engine in ("auto", "env"):
        with pytest.raises(InputError, match="diverged"):
            play(SMALL, Reinforce(network=Exploding), engine=engine)


class Exploding(nn.Linear):
    """Its logits are NaN once it has learned."""

    def __init__(self, observations, actions):
        super().__init__(int(observations.nvec.sum()), int(actions.nvec.sum()))
        nn.init.zeros_(self.bias)

    def forward(self, rows):
        return super().forward(rows) + (1e-4 - self.bias.abs()).sqrt()


@pytest.mark.parametrize(
    ("game", "learner", "options", "message"),
    [
        (Game(3), Reinforce(network="gru"), {}, "MessageGame"),
        (FULL, Gumbel(), {}, "length_cost"),
        (SMALL, Reinforce(), {"criterion": "policy"}, "policy tables"),
        (SMALL, Reinforce(network=lambda *spaces: nn.Linear(5, 2)), {}, r"8\), not"),
        (MessageGame([4], 60_000, 1000), Reinforce(), {}, "too large"),
        (dialogue(facts=2), reinforce_supervised, {}, "reveal"),
        (dialogue(facts=2), Gumbel(), {}, "reveal"),
    ],
)
def test_refusals(game, learner, options, message):
    with pytest.raises(InputError, match=message):
        play(game, learner, **options)


@pytest.mark.parametrize(
    ("name", "games", "lines"), [("reset_receiver", 640, 5), ("length_cost", 16_000, 4)]
)
def test_an_example_runs(name, games, lines, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", [name, str(games), "4"])
    runpy.run_path(str(ROOT / f"examples/{name}.py"))
    shown = capsys.readouterr().out
    assert len(shown.splitlines()) == lines and "nan" not in shown
