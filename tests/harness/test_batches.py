"""Agents that learn in batches."""

from functools import partial

import gymnasium
import numpy as np
import pytest

from lewis_agents import ContractError, check_agent, frozen
from lewis_env import BatchedGame, Game, InputError, Population, chain, team
from lewis_harness import compare, simulate
from support import WinStay, assert_mean, assert_same_runs, assert_share


class Urns:
    """Roth and Erev's urns, filled after each batch. It keeps a diary of what it was asked."""

    def __init__(self, observation_space, action_space, rng, batch_size=16, made=None):
        self.weights = np.ones((observation_space.n, action_space.n))
        self.rng, self.batch_size = rng, batch_size
        self.acted, self.learned, self.calls = [], [], []
        if made is not None:
            made().append(self)

    def rows(self):
        return self.weights / self.weights.sum(axis=1, keepdims=True)

    def choose(self, observations):
        bounds = self.rows().cumsum(axis=1)[observations, :-1]
        return (bounds <= self.rng.random((len(observations), 1))).sum(axis=1)

    def act_batch(self, observations):
        actions = self.choose(observations)
        self.acted += zip(observations.tolist(), actions.tolist(), strict=True)
        self.calls.append("act")
        return actions

    def learn_batch(self, observations, actions, rewards):
        assert len(observations) == len(actions) == len(rewards) == self.batch_size
        self.learned += zip(observations.tolist(), actions.tolist(), rewards.tolist(), strict=True)
        self.calls.append("learn")
        self.weights = 0.8 * self.weights + 1e-9
        np.add.at(self.weights, (observations, actions), rewards)

    def policy(self):
        self.calls.append("policy")
        return self.rows()


def urns(size, made=None, kind=Urns):
    return partial(kind, batch_size=size, made=None if made is None else lambda: made)


def play(game=None, **keywords):
    return simulate(game or Game(3), **{"runs": 1, "seed": 0, "workers": 1, "hold": 0} | keywords)


@pytest.mark.parametrize(
    "partner", [urns(12), urns(5), urns(64), urns(1), WinStay, "q-learning", frozen(np.eye(3))]
)
@pytest.mark.parametrize("role", ["sender", "receiver"])
def test_an_agent_learns_from_exactly_its_own_games_against_any_partner(role, partner):
    made = []
    results = play(agent=partner, max_games=245, checkpoints=[7, 245], **{role: urns(12, made)})
    agent = made[-1]
    assert len(agent.learned) == 240 and [game[:2] for game in agent.learned] == agent.acted[:240]
    before_reads = [agent.calls[i - 1] for i, call in enumerate(agent.calls) if call == "policy"]
    assert agent.calls[0] == "policy" and before_reads[1:] == ["learn"] * 20
    paid = sum(game[2] for game in agent.learned)
    assert paid <= round(results.columns["earned"][0] * 245) <= paid + 5


@pytest.mark.parametrize(
    "game",
    [chain(Game(2), relays=1), team(Game(4), features=[2, 2]), Population(Game(2), nodes=3)],
)
def test_batches_learn_other_games(game):
    made = []
    results = play(game, agent=urns(16, made), runs=3, max_games=6000)
    assert results.converged.sum() >= 2
    for agent in made:
        assert [game[:2] for game in agent.learned] == agent.acted[: len(agent.learned)]


def test_runs_are_as_long_as_in_a_loop_by_hand():
    game, rng, lengths = Game(2, error=0.05), np.random.default_rng(1), []
    for _ in range(150):
        batch, space = BatchedGame(game, 16, rng), gymnasium.spaces.Discrete(2)
        sender, receiver, games = Urns(space, space, rng), Urns(space, space, rng), 0
        while np.trace(sender.rows() @ receiver.rows()) / 2 <= 0.75 and games < 1600:
            heard = batch.send(signals := sender.act_batch(types := batch.deal()))
            payoffs, _ = batch.respond(responses := receiver.act_batch(heard))
            sender.learn_batch(types, signals, payoffs)
            receiver.learn_batch(heard, responses, payoffs)
            games += 16
        lengths.append(games)
    results = play(game, agent=Urns, runs=150, max_games=1600)
    assert results.threshold == 0.75 and not (results.games % 16).any()
    assert_mean(results.games, np.mean(lengths), np.std(lengths) / 150**0.5)


@pytest.mark.parametrize("partner", [urns(10), "q-learning"])
@pytest.mark.parametrize("options", [{}, {"criterion": "window", "window": 25, "threshold": 0.8}])
def test_a_run_depends_on_neither_the_cap_nor_checkpoints(partner, options):
    runs = partial(play, Game(2), sender=urns(16), receiver=partner, runs=4, hold=37, **options)
    plain = runs(max_games=2000)
    other = runs(max_games=int(plain.games.max()), checkpoints=[1, 7, 16, 33])
    assert plain.converged.all()
    for name in ("games", "converged", "held", "success", "earned"):
        np.testing.assert_array_equal(plain.columns[name], other.columns[name])
    assert not runs(max_games=int(plain.games.min()) - 1).converged.any()


def test_runs_do_not_depend_on_workers():
    assert_same_runs(*(play(agent=Urns, runs=4, max_games=500, workers=n) for n in (1, 2)))


class Fickle(Urns):
    """Perfect after its odd updates, and random after the even ones."""

    def rows(self):
        return np.eye(2) if self.calls.count("learn") % 2 else np.full((2, 2), 0.5)


def test_a_convention_is_held_from_one_update_to_the_next():
    results = play(Game(2), agent=urns(10, kind=Fickle), hold=25, relabel=False, window=7)
    assert results.games[0] == 10  # above θ after the games 10 to 19, and 30 to 35
    assert results.held[0] == (9 + 6) / 25


class Watching(Urns):
    def reveal(self, types, signals, responses):
        rewards = [game[2] for game in self.learned[-self.batch_size :]]
        assert (types == responses).tolist() == rewards and len(signals) == self.batch_size
        self.calls.append("reveal")


@pytest.mark.parametrize("sender", [urns(6), "roth-erev"])
def test_reveal_gets_a_batch_in_the_agents_labels(sender):
    made = []
    play(Game(5), sender=sender, receiver=urns(8, made, Watching), max_games=40, threshold=0.99)
    assert made[-1].calls.count("reveal") == 5


def spoiled(**methods):
    return type("Spoiled", (Urns,), methods)


def diverging(self):
    return self.rows() * (np.nan if self.learned else 1)


FAULTS = [
    (spoiled(choose=lambda self, rows: rows[:, None] * 0), r"act_batch.*shape.*not \(\d+, 1\)"),
    (spoiled(act_batch=lambda self, rows: np.zeros(40, int)), r"act_batch.*not \(40,\)"),
    (spoiled(choose=lambda self, rows: rows * 0.0), r"act_batch.*integers from 0 to 2"),
    (spoiled(choose=lambda self, rows: rows * 0 - 1), r"act_batch.*integers from 0 to 2"),
    (spoiled(act_batch=lambda self, rows: None), r"act_batch.*not None"),
    (spoiled(act_batch=None), r"no act_batch\(\) method"),
    (spoiled(learn_batch=None), r"no learn_batch\(\) method"),
    (spoiled(policy=diverging), r"policy\(\).*nan.*diverged"),
    (urns(0), "batch_size must be a whole number"),
]


@pytest.mark.parametrize(("learner", "cause"), FAULTS)
def test_a_fault_is_named(learner, cause):
    for partner in (Urns, WinStay):
        with pytest.raises(InputError, match=cause):
            play(sender=learner, receiver=partner, max_games=100)
    with pytest.raises(ContractError, match=cause):
        check_agent(learner)


def test_a_wrong_shape_is_found_before_any_learner_plays():
    made = []
    with pytest.raises(InputError, match="shape"):
        compare(Game(3), [urns(8, made), FAULTS[0][0], urns(4, made)], runs=1, workers=1)
    assert made and not any(agent.learned for agent in made)


class AllAtOnce(Urns):
    """ε-greedy, and tosses one coin for a whole batch, as Stable-Baselines3's DQN does."""

    real = stated = 0.1
    exploring = True

    def rows(self):
        best = self.weights == self.weights.max(axis=1, keepdims=True)
        return best / best.sum(axis=1, keepdims=True)

    def choose(self, observations):
        if len(self.acted) % self.batch_size == 0:
            self.exploring = self.rng.random() < self.real
        if self.exploring:
            return self.rng.integers(self.weights.shape[1], size=len(observations))
        return super().choose(observations)

    def policy(self):
        return (1 - self.stated) * self.rows() + self.stated / self.weights.shape[1]


@pytest.mark.parametrize(("partner", "games"), [(urns(256), 60_000), ("q-learning", 5000)])
def test_exploring_for_a_whole_batch_is_no_contradiction(partner, games):
    play(sender=urns(256, kind=AllAtOnce), receiver=partner, max_games=games, threshold=0.999)


@pytest.mark.parametrize("partner", [Urns, "q-learning"])
@pytest.mark.parametrize(("real", "stated"), [(0.2, 0), (0.5, 0.02), (0, 0.6)])
def test_a_run_stops_whose_batches_contradict_its_policy(partner, real, stated):
    learner = type("Wrong", (AllAtOnce,), {"real": real, "stated": stated})
    with pytest.raises(InputError, match=r"contradict its policy.*act_batch"):
        play(sender=learner, receiver=partner, max_games=4000, hold=4000)


@pytest.mark.parametrize("learner", [Urns, urns(300), urns(64, kind=AllAtOnce)])
def test_check_agent_passes_sound_batches(learner):
    check_agent(learner, games=60)


class Drifting(Urns):
    def act_batch(self, observations):
        self.weights[:, self.rng.integers(3)] *= 1.01
        return super().act_batch(observations)


@pytest.mark.parametrize(
    ("learner", "cause"),
    [
        (spoiled(choose=lambda self, rows: self.rng.integers(3, size=len(rows))), "not sample"),
        (spoiled(choose=lambda self, rows: Urns.choose(self, rows[::-1])), "not sample"),
        (Drifting, "only in learn_batch"),
        (spoiled(act_batch=lambda self, rows: self.choose(rows).squeeze()), "must be 1 integers"),
    ],
)
def test_check_agent_finds_faults_in_batches(learner, cause):
    with pytest.raises(ContractError, match=cause):
        check_agent(learner)


@pytest.mark.parametrize("role", ["Sender", "Receiver"])
@pytest.mark.parametrize("copies", [None, 4, 7, 50])
def test_a_batched_agent_is_a_partner_in_the_views(role, copies):
    made, paid = [], []
    keywords = {"types": 3, "partner": urns(12, made, Watching), "rounds": 10_000}
    name = f"lewis/{role}-v0"
    env = (
        gymnasium.make_vec(name, copies, **keywords) if copies else gymnasium.make(name, **keywords)
    )
    observation, _ = env.reset(seed=0)
    for _ in range(1400 // (copies or 1)):
        observation, reward, *_ = env.step(observation)
        paid += np.ravel(reward).tolist()
    agent = made[-1]
    assert [game[2] for game in agent.learned] == paid[:1392]
    assert [game[:2] for game in agent.learned] == agent.acted[:1392]
    assert np.trace(env.unwrapped.partner_policy()) > 2.9


def test_views_that_share_an_agent_fill_one_batch():
    space = gymnasium.spaces.Discrete(2)
    agent = Urns(space, space, np.random.default_rng(0), batch_size=6)
    envs = [gymnasium.make("lewis/Sender-v0", partner=agent, types=2, rounds=9) for _ in range(3)]
    for env in envs:
        env.reset(seed=0), env.step(0), env.step(1)
    assert len(agent.learned) == 6


def test_a_frozen_partner_plays_whole_batches_by_its_policy():
    made, policy = [], np.array([[0.7, 0.3], [0.7, 0.3]])
    play(Game(2), sender=frozen(policy), receiver=urns(100, made), max_games=2000)
    assert made[-1].calls.count("act") == 20
    assert_share(sum(heard for heard, _ in made[-1].acted), 2000, 0.3)
