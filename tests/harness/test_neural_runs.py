"""Runs of the built-in PyTorch learners in plain games, stacked and alone."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn

from lewis_agents import Gumbel, Pair, Reinforce, Supervised, reinforce_supervised
from lewis_agents.neural import baselines
from lewis_agents.neural.torch_state import training
from lewis_env import Game, InputError, Population, Wiring, make_learner
from lewis_harness import compare, simulate
from lewis_harness.results.chunks import play_chunk
from own_networks import Branching, Masked, Mixing, Scaled, deep
from support import DIAMOND, ROOT, SIGMAS, agent_of, assert_same_runs

NOISY = Game(prior=[1, 2, 3], signals=4, error=0.05)
EVENTS = [{"at": 50, "prior": [3, 1, 1]}, {"every": 70, "reset": "receiver"}]
THREE = [Reinforce(), reinforce_supervised, Gumbel()]


def play(game, learner=None, **keywords):
    usual = {"runs": 3, "seed": 0, "workers": 1, "max_games": 300, "hold": 50}
    return simulate(game, learner, **usual | keywords)


def test_reinforce_learns_as_the_plain_loop_does(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from neural import eager_loop

    ends = [20, 35, 60]  # batches
    with training():
        plain = np.array([eager_loop(3, Reinforce(), ends[-1], seed) for seed in range(32)])
    plain = np.stack([part.mean(axis=1) for part in np.split(plain, ends[:-1], axis=1)], axis=1)
    checkpoints = [32 * end for end in ends]
    stacked = play(Game(3), Reinforce(), runs=256, max_games=1920, checkpoints=checkpoints)
    stacked = stacked.curve("earned")
    # Pooled, since earnings are skewed and a few runs understate their spread.
    errors = np.vstack([plain, stacked]).std(axis=0) * np.sqrt(1 / len(plain) + 1 / len(stacked))
    assert np.all(np.abs(plain.mean(axis=0) - stacked.mean(axis=0)) < SIGMAS * errors)
    assert stacked[:, -1].mean() > stacked[:, 0].mean() + SIGMAS * errors.max()


@pytest.mark.parametrize("learner", [*THREE[1:], Gumbel(straight_through=True)])
def test_those_that_see_the_type_learn_it_in_their_own_labels(learner):
    results = play(Game(3), learner, runs=20, max_games=4000)
    assert results.converged.mean() > 0.5
    assert results.summary()["uses_reveal"]


@pytest.mark.parametrize(
    ("game", "learner", "options"),
    [
        (NOISY, Reinforce(), {"checkpoints": [5, 32, 100, 1100], "max_games": 1100}),
        (Game(2), Reinforce(), {"max_games": 1500, "hold": 300, "window": 70}),
        (Game(2), Reinforce(), {"criterion": "greedy", "relabel": False}),
        (Game(2), reinforce_supervised, {"criterion": "window", "window": 20, "threshold": 0.7}),
        (Game(2), Reinforce(), {"criterion": "cumulative", "threshold": 0.51, "hold": 0}),
        (NOISY, Pair(Reinforce(batch_size=10), Supervised(batch_size=25)), {}),
        (Game(2, costs=[0, 0.3]), Reinforce(network=deep), {"payoff_offset": 1}),
        (Wiring(Game(4), DIAMOND), Reinforce(), {"threshold": 0.7}),
        (NOISY, reinforce_supervised, {"schedule": EVENTS, "checkpoints": [50, 70, 71, 200]}),
    ],
)
def test_a_stack_plays_the_runs_of_single_agents(game, learner, options):
    stacked, alone = (play(game, learner, engine=each, **options) for each in ("auto", "env"))
    assert stacked.setting.stack_width > 1
    assert alone.setting.stack_width == 0
    assert stacked.columns.keys() == alone.columns.keys()
    for name, values in alone.columns.items():
        np.testing.assert_allclose(stacked.columns[name], values, atol=1e-3, err_msg=name)


@pytest.mark.parametrize("learner", [*THREE, Reinforce(network=deep), Reinforce(network=Scaled)])
def test_a_run_is_the_same_however_runs_are_cut(learner):
    runs = 5 if learner == Reinforce(network=Scaled) else 67
    whole = play(NOISY, learner, runs=runs, max_games=100, checkpoints=[40])
    for start, stop in [(0, 1), (runs - 4, runs - 2), (runs - 1, runs)]:
        while start < stop:
            chunk = play_chunk(whole.setting, start, stop)
            for name, values in chunk.columns.items():
                np.testing.assert_array_equal(values, whole.columns[name][start : chunk.stop])
            start = chunk.stop
    assert len(set(whole.success)) == runs


@pytest.mark.parametrize(("network", "width"), [(deep, 64), (Branching, 1), (Scaled, 1)])
def test_a_module_that_cannot_be_stacked_runs_alone(network, width):
    results = play(Game(2), Gumbel(network=network, rate=0.2), max_games=1000)
    assert results.setting.stack_width == width
    assert results.converged.any()


@pytest.mark.parametrize("learner", [Reinforce(network=Masked), Gumbel(network=Masked)])
def test_a_network_may_mask_actions(learner):
    policy = play(NOISY, learner).agents(0).sender.policy()
    np.testing.assert_allclose(policy[:, :-1].sum(axis=1), 1)


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize("learner", THREE)
def test_trained_modules_are_those_at_the_end_of_their_run(learner, keep):
    results = play(Game(2), make_learner(learner, rate=0.1), max_games=600, keep=keep)
    assert len(set(results.games)) > 1
    for run in (0, 2):
        trained = results.agents(run)
        for agent in (trained.sender, trained.receiver):
            own = agent.unwrapped(torch.eye(2)).softmax(1).detach()
            np.testing.assert_allclose(agent.policy()[:, agent.labels], own, atol=1e-5)
        success = np.trace(trained.sender.policy() @ trained.receiver.policy()) / 2
        assert success == pytest.approx(results.success[run])


def test_a_replay_has_the_games_of_its_run():
    results = play(NOISY, Gumbel())
    history = results.replay(1).history
    assert len(history) == results.columns["played"][1]
    assert history["success"].mean() == pytest.approx(results.columns["earned"][1])


@pytest.mark.parametrize("learner", THREE)
def test_schedules(learner):
    schedule = [{"at": 1001, "signal_error": 1}, {"every": 1210, "reset": "receiver"}]
    marks = [900, 1001, 1020, 1210, 1211, 2400]
    options = {"max_games": 2400, "checkpoints": marks, "schedule": schedule, "runs": 16}
    results = play(Game(2), make_learner(learner, rate=0.03), **options)
    earned, success = (np.median(results.curve(each), axis=0) for each in ("earned", "success"))
    assert earned[1] > 0.8 > 0.3 > earned[2]  # every signal now arrives as the other
    assert success[4] == pytest.approx(0.5, abs=0.1)
    assert success[5] < 0.2  # without errors, the new receiver has it backwards


def test_a_factory_may_give_every_run_one_trained_module():
    module = nn.Linear(3, 3)
    before = module.weight.clone()
    for engine in ("auto", "env"):
        play(Game(3), Reinforce(network=lambda *spaces: module), engine=engine)
    assert torch.equal(module.weight, before)
    assert module.training


@pytest.mark.parametrize(
    "change", [lambda net: net[0].requires_grad_(False), lambda net: net.insert(2, nn.ReLU())]
)
def test_a_trained_network_may_be_changed_and_trained_on(change):
    module = play(Game(3), Reinforce(), runs=1, max_games=64).agents(0).sender.unwrapped
    change(module)
    results = play(Game(3), Reinforce(network=lambda *spaces: module), runs=1, max_games=64)
    sender, receiver = results.agents(0).sender, results.agents(0).receiver
    assert torch.equal(sender.unwrapped[0].bias, module[0].bias) != module[0].bias.requires_grad
    own = sender.unwrapped(torch.eye(3)).softmax(1).detach().numpy()
    assert np.trace(own @ receiver.policy()) / 3 == pytest.approx(results.success[0], abs=1e-5)


def test_single_agents_take_any_partner_and_game():
    assert play(Game(2), sender=Reinforce(), receiver="q-learning", max_games=3000).converged.all()
    assert play(
        Game(2), sender="roth-erev-robust", receiver=Supervised(), max_games=3000
    ).converged.all()
    assert len(play(Population(Game(2), nodes=3), reinforce_supervised, runs=1)) == 1


def test_a_folder_is_added_to_unless_the_network_was_edited(tmp_path):
    def sized(hidden):
        def network(observations, actions):
            return nn.Sequential(nn.Linear(observations.n, hidden), nn.Linear(hidden, actions.n))

        return Reinforce(network=network)

    play(NOISY, sized(4), runs=2, out=tmp_path, checkpoints=[100])
    added = play(NOISY, sized(4), runs=5, out=tmp_path)
    assert_same_runs(added, play(NOISY, sized(4), runs=5, checkpoints=[100]))
    with pytest.raises(InputError, match="edited"):
        play(NOISY, sized(5), runs=6, out=tmp_path)


def test_divergence_names_the_first_run_and_the_cause():
    for engine in ("auto", "env"):
        with pytest.raises(InputError, match="diverged") as caught:
            play(Game(payoffs=np.eye(2) * 1e60), Reinforce(), hold=0, engine=engine)
        assert "run 0" in caught.value.__notes__[0]


@pytest.mark.parametrize(
    ("game", "learners", "message"),
    [
        (Game(2), {"sender": Gumbel(), "receiver": Reinforce()}, "no other partner"),
        (Game(2), {"sender": Gumbel(), "receiver": Gumbel(rate=1)}, "no other partner"),
        (Population(Game(2), nodes=3), {"agent": Gumbel()}, "no other partner"),
        (Game(payoffs=[[0, 1], [1, 0]]), {"agent": Gumbel()}, "name the type"),
        (Game(payoffs=[[0, 1], [1, 0]]), {"agent": reinforce_supervised}, "name the type"),
        (Game(2, costs=[0, 0.3]), {"agent": Gumbel()}, "costs would have no effect"),
        (Game(2), {"agent": Reinforce(network=lambda o, a: nn.Linear(2, 2).half())}, "float32"),
        (Game(2), {"agent": Supervised()}, "cannot be the sender"),
        (Game(2), {"agent": Reinforce(network=lambda o, a: nn.Linear(2, 3))}, r"not \(2, 3\)"),
        (Game(2), {"agent": Reinforce(network=lambda o, a: nn.Linear(3, 2))}, "network fails"),
        (Game(2), {"agent": Reinforce(network=lambda o, a: nn.Identity())}, "no parameters"),
        (Game(2), {"agent": Reinforce(network=lambda o, a: None)}, "nn.Module"),
        (Game(2), {"agent": Reinforce(network=Mixing)}, "same logits"),
    ],
)
def test_refusals_come_before_any_work(game, learners, message, tmp_path):
    with pytest.raises(InputError, match=message):
        simulate(game, **learners, out=tmp_path / "results")
    assert not (tmp_path / "results").exists()


def test_a_missing_pytorch_is_named_before_any_work(monkeypatch):
    monkeypatch.setattr(baselines, "installed", lambda: False)
    for start in (
        lambda: compare(Game(2), ["q-learning", Reinforce()], on_results=pytest.fail),
        lambda: agent_of(Reinforce()),
    ):
        with pytest.raises(InputError, match=r"\[torch\]"):
            start()


def test_torch_is_not_imported_until_a_run_is_played():
    code = (
        "import sys, lewis_harness\n"
        "agents = ['reinforce', 'reinforce-supervised', 'gumbel:straight_through=true']\n"
        "job = {'game': [{'types': 3}], 'learner': [{'agent': agents}]}\n"
        "assert lewis_harness.sweep(job, dry_run=True).settings == 3\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
