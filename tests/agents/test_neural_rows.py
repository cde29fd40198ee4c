"""The networks' choices and gradients on rows, against plain PyTorch on one module at a time."""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from torch import nn
from torch.distributions import Categorical
from torch.nn import functional

from lewis_agents import Gumbel, Reinforce, Supervised
from lewis_agents.neural.layouts import layout_of
from lewis_agents.neural.modules import Writer
from lewis_agents.neural.policies import _distinct
from lewis_agents.neural.stacks import Batch
from lewis_env import InputError, MessageGame
from lewis_env.games.rows import all_rows, number_of
from lewis_env.protocol import make_agent
from support import assert_share

RUNS, GAMES = 2, 24
NAMING = MessageGame([2, 5], 3, 3, variable_length=True)
POINTING = NAMING.replace(distractors=2)


def own(observations, actions):
    inputs, outputs = int(observations.nvec.sum()), int(actions.nvec.sum())
    return nn.Sequential(nn.Linear(inputs, 7), nn.ELU(), nn.Linear(7, outputs)).double()


def stack_of(learner, game, move):
    """With copies of its modules. Its `steps` collects the gradients that it steps by."""
    layout = layout_of(game.script, game.script.moves[move])
    rngs = [np.random.default_rng([move, run]) for run in range(RUNS)]
    modules = [learner.module(layout, rng) for rng in rngs]
    copies, stack = copy.deepcopy(modules), learner.stack(modules, layout, rngs)
    stack.steps, step = [], stack.networks.step
    stack.networks.step = lambda gradients: (stack.steps.append(gradients), step(gradients))
    return stack, copies


def observations_in(game, move, rng):
    """And the meanings. Candidates differ, and one of them is the meaning."""
    every = all_rows(game.attributes)
    shown = every[rng.random((RUNS, GAMES, len(every))).argsort()[..., :3]]
    places = rng.integers(3, size=(RUNS, GAMES))
    meanings = np.take_along_axis(shown, places[..., None, None], 2)[:, :, 0]
    messages = rng.integers(3, size=(RUNS, GAMES, 3))
    if game.distractors:
        return np.dstack([messages, shown.reshape(RUNS, GAMES, -1)]), meanings, places
    return messages if move else meanings, meanings, meanings


def joined(rows, sizes):
    parts = [functional.one_hot(torch.tensor(rows[:, at]), size) for at, size in enumerate(sizes)]
    return torch.cat(parts, dim=1).float()


def choices(module, game, move, observations, actions, inputs=None):
    """A distribution for each part of the action."""
    inputs = joined(observations, (3, 3, 3) if move else (2, 5)) if inputs is None else inputs
    inputs = inputs.to(next(module.parameters()).dtype)
    logits = module(inputs, torch.tensor(actions)) if isinstance(module, Writer) else module(inputs)
    if move and game.distractors:
        shown = [joined(each, (2, 5)) for each in np.hsplit(observations[:, 3:], 3)]
        return [Categorical(logits=torch.stack([(logits * x).sum(1) for x in shown], dim=1))]
    return [Categorical(logits=part) for part in logits.split([2, 5] if move else 3, dim=1)]


def counts(messages):
    return torch.tensor([[0 not in row[:at] for at in range(3)] for row in messages.tolist()])


def assert_gradients(stack, run, loss, module):
    assert stack.losses[run] == pytest.approx(loss.item(), abs=1e-5)
    expected = torch.autograd.grad(loss, module.parameters(), retain_graph=True)
    for found, wanted in zip(stack.steps[0], expected, strict=True):
        np.testing.assert_allclose(found[run], wanted, atol=2e-6)


@pytest.mark.parametrize("network", ["mlp", "gru", own])
@pytest.mark.parametrize(
    ("kind", "game", "move"),
    [
        (Reinforce, NAMING, 0),
        *[(k, g, 1) for k in (Reinforce, Supervised) for g in (NAMING, POINTING)],
    ],
)
def test_gradients_are_those_of_the_textbook_loss(network, kind, game, move):
    bonus = 0.3 if kind is Reinforce else 0
    learner = kind(batch_size=GAMES, network=network, **{"entropy": bonus} if bonus else {})
    (stack, modules), rng = stack_of(learner, game, move), np.random.default_rng(0)
    observations, meanings, right = observations_in(game, move, rng)
    actions, rewards = stack.act(observations), rng.normal(size=(RUNS, GAMES))
    stack.learn(Batch(observations, actions, rewards, meanings))
    for run, module in enumerate(modules):
        targets = torch.tensor((actions if bonus else right)[run]).view(GAMES, -1)
        weights = torch.tensor(rewards[run] - rewards[run].mean()) if bonus else 1
        parts = choices(module, game, move, observations[run], actions[run])
        gains = [
            weights * p.log_prob(targets[:, i]) + bonus * p.entropy() for i, p in enumerate(parts)
        ]
        gains = torch.stack(gains, dim=1) * (1 if move else counts(actions[run]))
        assert_gradients(stack, run, -gains.sum(1).mean(), module)


@pytest.mark.parametrize(
    ("network", "game", "straight_through"),
    [("mlp", NAMING, False), ("gru", NAMING, True), ("gru", POINTING, False)],
)
def test_gumbel_trains_through_each_symbol_that_got_through(network, game, straight_through):
    keys = {"entropy": 0.3, "temperature": 0.7, "straight_through": straight_through}
    learner, rng = Gumbel(batch_size=GAMES, network=network, **keys), np.random.default_rng(0)
    (senders, writers), (receivers, readers) = (stack_of(learner, game, move) for move in (0, 1))
    heard, meanings, right = observations_in(game, 1, rng)
    sent, noise = senders.act(meanings), torch.tensor(senders.noise[0]).float()
    senders.learn_with(receivers, Batch(meanings, sent, None), Batch(heard, None, None, meanings))
    for run, (writer, reader) in enumerate(zip(writers, readers, strict=True)):
        parts, arrived = choices(writer, game, 0, meanings[run], sent[run]), []
        through = counts(sent[run]) & counts(heard[run])
        for at, part in enumerate(parts):
            relaxed = ((part.logits + noise[:, run, at].T) / 0.7).softmax(1)
            assert relaxed.argmax(1).tolist() == sent[run, :, at].tolist()
            shifts = (heard[run, :, at] - sent[run, :, at]).tolist()
            relaxed = torch.stack(list(map(torch.roll, relaxed, shifts)))
            discrete = torch.eye(3)[heard[run, :, at]]
            relaxed = discrete + relaxed - relaxed.detach() if straight_through else relaxed
            arrived.append(torch.where(through[:, at, None], relaxed, discrete))
        answers = choices(reader, game, 1, heard[run], None, torch.cat(arrived, dim=1))
        targets = torch.tensor(right[run]).view(GAMES, -1).T
        entropies = torch.stack([part.entropy() for part in parts], dim=1) * counts(sent[run])
        loss = -(sum(map(Categorical.log_prob, answers, targets)) + 0.3 * entropies.sum(1)).mean()
        assert_gradients(senders, run, loss, writer)
        assert_gradients(receivers, run, loss, reader)


def test_a_step_is_that_of_adamw():
    stack, (module, _) = stack_of(Supervised(batch_size=GAMES, weight_decay=2), NAMING, 1)
    messages, meanings, _ = observations_in(NAMING, 1, np.random.default_rng(0))
    stack.learn(Batch(messages, meanings, np.zeros((RUNS, GAMES)), meanings))
    steps = zip(module.parameters(), stack.steps[0], stack.networks.trained, strict=True)
    for before, (gradient, _), (after, _) in steps:
        expected = before * (1 - 0.02 * 2) - torch.tensor(0.02 * gradient / (abs(gradient) + 1e-8))
        np.testing.assert_allclose(after.detach(), expected.detach(), atol=1e-6)


@pytest.mark.parametrize("kind", [Reinforce, Gumbel])
@pytest.mark.parametrize(("network", "move"), [("gru", 0), ("mlp", 1)])
def test_rows_are_drawn_with_their_chances_and_greedy_ones_are_likeliest(kind, network, move):
    stack, modules = stack_of(kind(network=network), NAMING, move)
    sizes, seen = ((2, 5), [1, 2, 0]) if move else ((3, 3, 3), [1, 3])
    every, drawn = all_rows(sizes), stack.act(np.tile(seen, (RUNS, 8000, 1)))
    greedy = stack.policy.greedy(np.tile(seen, (RUNS, 1, 1)))
    for run, module in enumerate(modules):
        parts = choices(module, NAMING, move, np.tile(seen, (len(every), 1)), every)
        chances = sum(map(Categorical.log_prob, parts, torch.tensor(every.T))).exp().detach()
        found = np.bincount(number_of(drawn[run], sizes), minlength=len(every))
        assert_share(found, 8000, chances.numpy())
        parts = choices(module, NAMING, move, np.array([seen]), greedy[run])
        assert [part.logits.argmax().item() for part in parts] == greedy[run, 0].tolist()


@pytest.mark.parametrize("network", ["mlp", "gru", own])
def test_the_order_of_the_candidates_cannot_matter(network):
    script, rng = POINTING.script, np.random.default_rng(0)
    agent = make_agent(Reinforce(network=network), script, script.moves[1], rng)
    seen = observations_in(POINTING, 1, rng)[0][0]
    pointed = agent.greedy_batch(seen)
    assert len(set(pointed)) == 3
    turned = np.hstack([seen[:, :3], np.roll(seen[:, 3:], 2, axis=1)])
    assert agent.greedy_batch(turned).tolist() == ((pointed + 1) % 3).tolist()


def test_an_agent_refuses_rows_that_are_not_of_its_game():
    script = NAMING.script
    agent = make_agent(Reinforce(), script, script.moves[0], np.random.default_rng(0))
    with pytest.raises(InputError, match="observations"):
        agent.act_batch(np.array([[2, 0]]))
    with pytest.raises(InputError, match="actions"):
        agent.learn_batch(np.array([[1, 0]]), np.array([[0, 0, 9]]), np.ones(1))


@settings(derandomize=True, max_examples=40, deadline=None)
@given(arrays(np.int64, array_shapes(min_dims=3, max_dims=3), elements=st.sampled_from([0, 1, 64])))
def test_each_distinct_observation_has_one_row(observations):
    distinct, rows = _distinct(observations, observations.shape[2])
    assert (np.take_along_axis(distinct, rows[..., None], 1) == observations).all()
    assert distinct.shape[1] == max(len(np.unique(each, axis=0)) for each in observations)
