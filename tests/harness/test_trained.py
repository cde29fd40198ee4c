import pickle
import subprocess
import sys
import threading
from copy import deepcopy

import gymnasium
import numpy as np
import pyarrow.parquet as pq
import pytest

from lewis_agents import frozen
from lewis_env import Game, InputError, Population
from lewis_harness import cross_play, load, simulate, sweep
from plain_agents import ALONE, GAME, Counted, Silent, success
from support import ROOT, WinStay, assert_same_runs, assert_share


class Unseeded(WinStay):
    def __init__(self, observation_space, action_space, rng):
        super().__init__(observation_space, action_space, np.random.default_rng())


class Locked(WinStay):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.lock = threading.Lock()


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize(
    ("learner", "options"),
    [
        ("roth-erev-robust", {}),
        ("roth-erev-robust", {"criterion": "greedy"}),
        ("roth-erev-robust", {"engine": "env"}),
        (WinStay, {}),
    ],
)
def test_trained_agents_are_the_runs_own_in_the_games_labels(learner, options, keep):
    results = simulate(GAME, learner, runs=4, max_games=3000, keep=keep, **ALONE, **options)
    labels = set()
    for run in range(4):
        trained = results.agents(run)
        sender, receiver = trained.sender, trained["receiver_0"]
        assert success(GAME, sender.policy(), receiver.policy()) == pytest.approx(
            results.success[run]
        )
        for agent in (sender, receiver):
            np.testing.assert_allclose(agent.policy()[:, agent.labels], agent.unwrapped.policy())
        labels.add(tuple(receiver.labels))
    assert len(labels) > 1 and list(trained) == ["sender_0", "receiver_0"]


def test_trained_agents_pickle_whole():
    trained = simulate(GAME, WinStay, runs=1, max_games=20, **ALONE).agents(0)
    for copy in (pickle.loads(pickle.dumps(trained)).receiver, deepcopy(trained.receiver)):
        np.testing.assert_array_equal(copy.policy(), trained.receiver.policy())
        np.testing.assert_array_equal(copy.policy()[:, copy.labels], copy.unwrapped.table)


def test_the_agents_of_a_file_load_in_another_process(tmp_path):
    spec = f"{ROOT}/examples/own_agent.py:WinStay"
    trained, _ = (simulate(GAME, spec, runs=1, max_games=20, **ALONE).agents(0) for _ in range(2))
    (tmp_path / "agents").write_bytes(pickle.dumps(trained))
    code = "import pickle; print(pickle.load(open('agents', 'rb')).sender.unwrapped.table.tolist())"
    shown = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert shown.strip() == str(deepcopy(trained.sender).unwrapped.table.tolist())


def test_a_trained_agent_is_a_fixed_partner_but_no_learner():
    trained = simulate(GAME, WinStay, runs=1, hold=2000, **ALONE).agents(0)
    for partner in (trained.receiver, frozen(trained.receiver)):
        env = gymnasium.make("lewis/Sender-v0", game=GAME, partner=partner)
        for seed in range(9):
            assert env.step(trained.sender.act(env.reset(seed=seed)[0]))[1] == 1
    with pytest.raises(InputError, match="frozen makes a learner"):
        simulate(GAME, trained.sender)


def test_act_draws_from_the_policy():
    receiver = simulate(GAME, "roth-erev", runs=1, max_games=60, **ALONE).agents(0).receiver
    for heard, row in enumerate(receiver.policy()):
        assert_share(np.bincount([receiver.act(heard) for _ in range(600)], minlength=4), 600, row)
    for wrong in (-1, 4, 0.5):
        with pytest.raises(InputError, match="observation"):
            receiver.act(wrong)
        with pytest.raises(InputError, match="observations"):
            receiver.act_batch([wrong])


def test_an_agent_without_a_policy_acts_in_the_games_labels():
    options = {"criterion": "window", "window": 200, "threshold": 0.99, "runs": 3}
    results = simulate(GAME, Silent, **options, **ALONE)
    for trained in map(results.agents, range(3)):
        assert [trained.receiver.act(trained.sender.act(t)) for t in range(4)] == [0, 1, 2, 3]
    for needs_one in (lambda: frozen(trained.sender), lambda: cross_play(results)):
        with pytest.raises(InputError, match=r"policy\(\)"):
            needs_one()


@pytest.mark.parametrize("engine", ["compiled", "env"])
def test_agents_of_a_population_go_by_name(engine):
    ring = Population(Game(2), [("a", "b"), ("b", "c")])
    results = simulate(ring, "roth-erev", runs=2, max_games=40, engine=engine, **ALONE)
    trained = results.agents(1)
    rates = [
        success(ring.game, trained[f"sender_{a}"].policy(), trained[f"receiver_{b}"].policy())
        for a, b in ("ab", "ba", "bc", "cb")
    ]
    assert np.mean(rates) == pytest.approx(results.success[1]) and len(trained) == 6
    for agent in trained.values():
        np.testing.assert_allclose(agent.policy()[:, agent.labels], agent.unwrapped.policy())
    with pytest.raises(AttributeError, match=r"3 in that role.*sender_a, sender_b"):
        trained.sender  # noqa: B018
    with pytest.raises(InputError, match="run"):
        results.agents(2)


@pytest.mark.parametrize("in_folder", [False, True])
def test_keep_plays_nothing_again_and_changes_no_run(in_folder, tmp_path):
    results = simulate(
        GAME, Counted, runs=3, keep=True, out=tmp_path if in_folder else None, **ALONE
    )
    made = Counted.made
    assert isinstance(results.agents(2).sender.unwrapped, Counted) and len(cross_play(results)) == 3
    assert Counted.made == made
    del results.columns["policies"]
    assert_same_runs(results, simulate(GAME, Counted, runs=3, **ALONE))


def test_agents_that_do_not_replay_are_refused_unless_kept():
    results = simulate(GAME, Unseeded, runs=2, **ALONE)
    for again in (lambda: results.agents(0), lambda: cross_play(results, workers=1)):
        with pytest.raises(InputError, match="seed does not fix"):
            again()
    assert simulate(GAME, Unseeded, runs=1, keep=True, **ALONE).agents(0).sender.unwrapped


def test_a_metric_that_does_not_repeat_is_no_sign_of_another_run():
    class Timed(WinStay):
        def metrics(self):
            return {"noise": np.random.default_rng().random()}

    results = simulate(GAME, Timed, runs=2, checkpoints=[5], **ALONE)
    assert results.agents(1).sender.unwrapped and len(cross_play(results, workers=1)) == 2


SCRIPT = """
import numpy as np, lewis_env, lewis_harness
made = []
class Mine:
    def __init__(self, observations, actions, rng):
        self.table = rng.dirichlet(np.ones(actions.n), observations.n)
        self.rng = rng
        made.append(self)
    def act(self, observation): return int(self.rng.choice(3, p=self.table[observation]))
    def learn(self, *game): pass
    def policy(self): return self.table
if __name__ == "__main__":
    game = lewis_env.Game(3)
    results = lewis_harness.simulate(game, Mine, runs=2, max_games=5, keep=True, workers=2)
    sender = results.agents(1).sender
    assert type(sender.unwrapped) is Mine and np.allclose(sender.unwrapped.table, sender.policy())
    assert not made and Mine.__init__.__globals__ is globals()
"""


def test_a_scripts_own_agents_come_back_from_other_processes(tmp_path):
    (tmp_path / "study.py").write_text(SCRIPT)
    subprocess.run([sys.executable, tmp_path / "study.py"], check=True)


def test_an_agent_that_cannot_leave_its_process_is_played_again():
    results = simulate(GAME, Locked, runs=1, keep=True, **ALONE)
    kept = results.setting.kept_agents
    kept[0] = pickle.loads(pickle.dumps(kept[0]))
    assert kept[0].agents is None and results.agents(0).sender.unwrapped.lock


@pytest.mark.parametrize("way", ["replayed", "kept", "from a worker"])
def test_a_stable_baselines3_model_is_at_hand(way, tmp_path, monkeypatch):
    library = pytest.importorskip("stable_baselines3")
    from lewis_agents.neural.sb3_agent import ModelAgent

    monkeypatch.setattr(ModelAgent, "__reduce__", None)
    results = simulate(Game(3), "a2c-tuned", runs=1, keep=way != "replayed", **ALONE)
    if way == "from a worker":
        kept = results.setting.kept_agents
        kept[0] = pickle.loads(pickle.dumps(kept[0]))
        assert kept[0].agents
    sender, receiver = results.agents(0).values()
    receiver.unwrapped.model.save(tmp_path / "receiver.zip")
    model = library.A2C.load(tmp_path / "receiver.zip")
    actions, _ = model.predict(sender.policy().argmax(axis=1), deterministic=True)
    assert receiver.labels[actions].tolist() == [0, 1, 2] and receiver.act(0) in range(3)


def test_a_folder_gives_kept_policies_without_its_learner(tmp_path):
    fresh = simulate(GAME, WinStay, runs=3, max_games=30, keep=True, **ALONE)
    simulate(GAME, WinStay, runs=2, max_games=30, keep=True, out=tmp_path, **ALONE)
    simulate(GAME, WinStay, runs=3, out=tmp_path, workers=1)
    saved = load(tmp_path)[0]
    np.testing.assert_array_equal(cross_play(saved), cross_play(fresh))
    np.testing.assert_array_equal(
        saved.agents(2).receiver.policy(), fresh.agents(2).receiver.policy()
    )
    assert (
        pq.read_table(tmp_path / "runs")["policies"].combine_chunks().flatten().to_numpy().size
        == 96
    )
    with pytest.raises(InputError, match="not given as a spec"):
        saved.agents(0).sender.unwrapped  # noqa: B018
    part = next((tmp_path / "runs").glob("*.parquet"))
    data = bytearray(part.read_bytes())
    data[len(data) // 8] ^= 1
    part.write_bytes(data)
    with pytest.raises(InputError, match="damaged"):
        load(tmp_path)


def test_keep_is_an_option_of_the_command_and_a_key_of_a_sweep(lewis, tmp_path):
    assert "needs --out" in lewis("run", "--agent=roth-erev", "--keep").stderr
    lewis("run", "--agent=roth-erev", "--runs=2", "--seed=0", "--keep", "--out=run", "--workers=1")
    plan = {"game": {"types": 3}, "learner": [{"agent": "roth-erev"}], "runs": 2, "seed": 0}
    sweep(plan | {"keep": True}, tmp_path / "sweep", workers=1)
    first, second = (load(tmp_path / name)[0] for name in ("run", "sweep"))
    np.testing.assert_array_equal(first.columns["policies"], second.columns["policies"])
    assert first.agents(1).sender.unwrapped.state.sum() > 9


def test_too_much_to_keep_is_refused_at_once(tmp_path):
    with pytest.raises(InputError, match=r"keep would hold 6\.2 GiB"):
        simulate(Game(2048), "roth-erev", keep=True, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize(
    "roles",
    [
        {"agent": "reinforce"},
        {"agent": "reinforce-supervised"},
        {"agent": "gumbel"},
        {"sender": frozen(np.eye(4)), "receiver": "reinforce"},
        {"sender": "reinforce", "receiver": frozen(np.eye(4))},
    ],
    ids=range(5),
)
def test_the_built_in_networks_come_out_of_their_stack(roles, keep):
    torch = pytest.importorskip("torch")
    results = simulate(GAME, runs=3, max_games=300, hold=0, keep=keep, **roles, **ALONE)
    np.testing.assert_allclose(np.diag(cross_play(results, workers=1)), results.success)
    for agent in pickle.loads(pickle.dumps(results.agents(2))).values():
        if isinstance(inner := agent.unwrapped, torch.nn.Module):
            own = inner(torch.eye(4)).softmax(1).detach()
        else:
            own = inner.policy()
        np.testing.assert_allclose(agent.policy()[:, agent.labels], own, atol=1e-5)
    games = results.replay(2).history
    assert len(games) == results.columns["played"][2]
    assert games["sender_payoff"].mean() == pytest.approx(results.columns["earned"][2])


def test_the_example_of_a_whole_study(tmp_path, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    source = (ROOT / "examples/whole_study.py").read_text()
    assert len(source.splitlines()) < 40 and '"runs": 30' in source
    exec(source.replace('"runs": 30', '"runs": 2'), found := {"__name__": "__main__"})
    assert {each.name for each in tmp_path.glob("*.png")} == {
        "curves.png",
        "cross-play.png",
        "recovery.png",
    }
    assert found["study"]["Network"].success.mean() > 0.7
    assert (found["recovery"]["q-learning"].games > 1).any()


def test_kept_policies_follow_a_folder_to_a_higher_cap(tmp_path):
    plan = {"game": {"types": 3}, "learner": [{"agent": "roth-erev"}], "runs": 20, "seed": 0}
    first = sweep(plan | {"keep": True, "max_games": 500}, tmp_path, workers=1)[0]
    assert 0 < first.converged.sum() < 20
    sweep(plan | {"max_games": 2000}, tmp_path, workers=1)
    fresh = simulate(Game(3), "roth-erev", runs=20, max_games=2000, keep=True, **ALONE)
    assert_same_runs(load(tmp_path)[0], fresh)
