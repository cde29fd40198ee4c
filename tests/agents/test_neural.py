"""The built-in PyTorch learners, stacked and alone."""

import subprocess
import sys

import gymnasium
import numpy as np
import pytest
import torch
from torch import nn
from torch.distributions import Categorical
from torch.nn import functional

from lewis_agents import Gumbel, Pair, Reinforce, Supervised, check_agent, reinforce_supervised
from lewis_agents.neural import baselines
from lewis_agents.neural.layouts import Layout
from lewis_agents.neural.softmax import chances_of
from lewis_agents.neural.stacks import Batch
from lewis_agents.neural.torch_state import training
from lewis_env import Game, InputError, Population, Wiring, make_learner
from lewis_harness import compare, simulate
from lewis_harness.results.chunks import play_chunk
from support import DIAMOND, ROOT, SIGMAS, agent_of, assert_same_runs, assert_share

NOISY = Game(prior=[1, 2, 3], signals=4, error=0.05)
EVENTS = [{"at": 50, "prior": [3, 1, 1]}, {"every": 70, "reset": "receiver"}]
THREE = [Reinforce(), reinforce_supervised, Gumbel()]


def play(game, learner=None, **keywords):
    usual = {"runs": 3, "seed": 0, "workers": 1, "max_games": 300, "hold": 50}
    return simulate(game, learner, **usual | keywords)


def deep(observations, actions):
    layers = nn.Linear(observations.n, 8), nn.LayerNorm(8), nn.Dropout(), nn.Linear(8, actions.n)
    layers[0].bias.requires_grad = False
    return nn.Sequential(*layers)


class Branching(nn.Linear):
    """`vmap` cannot follow a branch on a tensor's value."""

    def __init__(self, observations, actions):
        super().__init__(observations.n, actions.n)

    def forward(self, rows):
        return super().forward(rows) if self.bias.sum() > -1e9 else rows


class Scaled(Branching):
    """A stack would give every run the scale of the first."""

    def __init__(self, observations, actions):
        super().__init__(observations, actions)
        self.scale = 1 + np.random.random()

    def forward(self, rows):
        return nn.Linear.forward(self, rows) * self.scale


class Masked(Branching):
    def forward(self, rows):
        last = torch.arange(self.out_features) == self.out_features - 1
        return nn.Linear.forward(self, rows).masked_fill(last, -torch.inf)


def stack_and_modules(learner, seed, shape=(5, 4), runs=3):
    """Each run's module is also returned as a copy, to be trained on its own."""
    layout = Layout(*map(gymnasium.spaces.Discrete, shape))
    stacked, alone = (
        [learner.module(layout, np.random.default_rng([seed, run])) for run in range(runs)]
        for _ in range(2)
    )
    generators = [np.random.default_rng([seed, run, 1]) for run in range(runs)]
    return learner.stack(stacked, layout, generators), alone


def assert_same_policies(stack, modules):
    for run, module in enumerate(modules):
        found = chances_of(stack.policy.table.odds[run])
        expected = module(torch.eye(len(found))).softmax(1).detach()
        np.testing.assert_allclose(found, expected, atol=2e-5)


@pytest.mark.parametrize(
    "learner",
    [
        Reinforce(batch_size=16),
        Reinforce(batch_size=4, hidden=0),
        Reinforce(batch_size=16, network=deep),
        Supervised(batch_size=16),
        Supervised(batch_size=4),
    ],
)
def test_updates_are_those_of_the_textbook_loss(learner):
    stack, modules = stack_and_modules(learner, 0)
    optimisers = [torch.optim.Adam(module.parameters(), learner.rate) for module in modules]
    rng, baselines = np.random.default_rng(0), None
    for _ in range(5):
        observations, actions, types = rng.integers(4, size=(3, 3, learner.batch_size))
        rewards = rng.normal(size=actions.shape)
        stack.learn(Batch(observations, actions, rewards, types))
        baselines = rewards.mean(1) if baselines is None else baselines
        for run, (module, optimiser) in enumerate(zip(modules, optimisers, strict=True)):
            logits = module(torch.eye(5)[observations[run]])
            loss = functional.cross_entropy(logits, torch.tensor(types[run]))
            if isinstance(learner, Reinforce):
                policy, gains = Categorical(logits=logits), rewards[run] - baselines[run]
                gains = torch.tensor(gains) * policy.log_prob(torch.tensor(actions[run]))
                loss = -(gains + learner.entropy_with(4) * policy.entropy()).mean()
            assert stack.losses[run] == pytest.approx(loss.item(), abs=1e-4)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        baselines = 0.9 * baselines + 0.1 * rewards.mean(1)
    assert_same_policies(stack, modules)


@pytest.mark.parametrize(("straight_through", "batch_size"), [(False, 16), (True, 16), (False, 4)])
def test_gumbel_trains_through_the_error_that_happened(straight_through, batch_size):
    learner = Gumbel(batch_size=batch_size, temperature=0.7, straight_through=straight_through)
    senders, sender_modules = stack_and_modules(learner, 0)
    receivers, receiver_modules = stack_and_modules(learner, 1, (4, 5))
    pairs = [nn.ModuleList(each) for each in zip(sender_modules, receiver_modules, strict=True)]
    optimisers = [torch.optim.Adam(pair.parameters(), learner.rate) for pair in pairs]
    rng = np.random.default_rng(0)
    for _ in range(4):
        seen, types, shifts = rng.integers(4, size=(3, 3, batch_size))
        sent = senders.act(seen)
        noise, heard = torch.tensor(senders.noise[0][:, :, 0]).float(), (sent + shifts) % 4
        senders.learn_with(receivers, Batch(seen, sent, None), Batch(heard, None, None, types))
        for run, ((sender, receiver), optimiser) in enumerate(zip(pairs, optimisers, strict=True)):
            logits = sender(torch.eye(5)[seen[run]])
            signals = ((logits + noise[:, run].T) / 0.7).softmax(1)
            assert signals.argmax(1).tolist() == sent[run].tolist()
            if straight_through:
                signals = torch.eye(4)[sent[run]] + signals - signals.detach()
            arrived = torch.stack(list(map(torch.roll, signals, shifts[run].tolist())))
            loss = functional.cross_entropy(receiver(arrived), torch.tensor(types[run]))
            optimiser.zero_grad()
            (
                loss - learner.entropy_with(4) * Categorical(logits=logits).entropy().mean()
            ).backward()
            optimiser.step()
    assert_same_policies(senders, sender_modules)
    assert_same_policies(receivers, receiver_modules)


@pytest.mark.parametrize("learner", [Reinforce(hidden=0), Gumbel(hidden=0)])
def test_actions_are_drawn_from_the_policy(learner):
    stack, _ = stack_and_modules(learner, 0)
    for run, actions in enumerate(stack.act(np.full((3, 20_000), 2))):
        assert_share(
            np.bincount(actions), len(actions), chances_of(stack.policy.table.odds[run, 2])
        )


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


def test_workers_change_no_run():
    assert_same_runs(*(play(NOISY, Reinforce(), runs=70, workers=count) for count in (1, 2)))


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


def test_the_contract():
    check_agent(make_learner(reinforce_supervised, hidden=4, batch_size=4), games=12)


def test_single_agents_take_any_partner_and_game():
    assert play(Game(2), sender=Reinforce(), receiver="q-learning", max_games=3000).converged.all()
    assert play(
        Game(2), sender="roth-erev-robust", receiver=Supervised(), max_games=3000
    ).converged.all()
    assert len(play(Population(Game(2), nodes=3), reinforce_supervised, runs=1)) == 1


def test_a_views_partner_learns():
    env = gymnasium.make("lewis/Sender-v0", types=2, partner="reinforce-supervised")
    observation, _ = env.reset(seed=0)
    rewards = []
    for _ in range(1000):
        observation, reward, terminated, truncated, _ = env.step(1 - int(observation))
        if terminated or truncated:
            observation, _ = env.reset()
        rewards.append(reward)
    assert np.mean(rewards[-200:]) > 0.9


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


def test_an_agent_learns_whatever_its_caller_has_set_and_leaves_that_alone():
    state = torch.get_rng_state()
    with torch.inference_mode():
        agent = agent_of(Reinforce(rate=0.1))
        for _ in range(20):
            actions = agent.act_batch(observations := np.arange(32) % 2)
            agent.learn_batch(observations, actions, 1.0 * (actions == observations))
    assert agent.policy().argmax(axis=1).tolist() == [0, 1]
    assert torch.equal(torch.get_rng_state(), state)
    assert sys.float_info.min / 2 > 0


def test_divergence_names_the_first_run_and_the_cause():
    for engine in ("auto", "env"):
        with pytest.raises(InputError, match="diverged") as caught:
            play(Game(payoffs=np.eye(2) * 1e60), Reinforce(), hold=0, engine=engine)
        assert "run 0" in caught.value.__notes__[0]


class Mixing(Branching):
    def forward(self, rows):
        return super().forward(rows - rows.mean(0))


@pytest.mark.parametrize(
    ("game", "learners", "message"),
    [
        (Game(2), {"sender": Gumbel(), "receiver": Reinforce()}, "no other partner"),
        (Game(2), {"sender": Gumbel(), "receiver": Gumbel(rate=1)}, "no other partner"),
        (Population(Game(2), nodes=3), {"agent": Gumbel()}, "no other partner"),
        (Game(payoffs=[[0, 1], [1, 0]]), {"agent": Gumbel()}, "name the type"),
        (Game(payoffs=[[0, 1], [1, 0]]), {"agent": reinforce_supervised}, "name the type"),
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


@pytest.mark.parametrize(
    "keys",
    [
        {"hidden": -1},
        {"batch_size": 0},
        {"rate": float("nan")},
        {"temperature": 0},
        {"straight_through": "no"},
        {"network": "lstm"},
        {"hidden": 0, "network": "gru"},
        {"weight_decay": 50},
        {"network": nn.Linear(2, 2)},
        {"hidden": 5, "network": deep},
    ],
)
def test_bad_parameters(keys):
    with pytest.raises(InputError, match=next(iter(keys))):
        make_learner(Gumbel, **keys)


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
