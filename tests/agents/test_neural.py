"""The networks' choices and updates in plain games, against plain PyTorch, and their agents."""

import sys

import gymnasium
import numpy as np
import pytest
import torch
from torch import nn
from torch.distributions import Categorical
from torch.nn import functional

from lewis_agents import Gumbel, Reinforce, Supervised, check_agent, reinforce_supervised
from lewis_agents.neural.layouts import Layout
from lewis_agents.neural.softmax import chances_of
from lewis_agents.neural.stacks import Batch
from lewis_env import InputError, make_learner
from own_networks import deep
from support import agent_of, assert_share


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
    stack, modules = stack_and_modules(learner, 0)
    for run, actions in enumerate(stack.act(np.full((3, 20_000), 2))):
        chances = modules[run](torch.eye(5)[2]).softmax(0).detach().numpy()
        assert_share(np.bincount(actions), len(actions), chances)


def test_the_contract():
    check_agent(make_learner(reinforce_supervised, hidden=4, batch_size=4), games=12)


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


def test_an_agent_refuses_numbers_that_are_not_of_its_game():
    agent, good = agent_of(Supervised(batch_size=1)), np.array([0])
    for bad in (np.array([-1]), np.array([99])):
        with pytest.raises(InputError, match="observations"):
            agent.act_batch(bad)
        agent.learn_batch(good, good, np.ones(1))
        with pytest.raises(InputError, match="type"):
            agent.reveal(bad, good, good)
