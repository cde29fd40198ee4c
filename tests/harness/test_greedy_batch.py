"""When `greedy_batch` may stand for an agent's play."""

import itertools

import numpy as np
import pytest

from lewis_agents import ContractError, check_agent
from lewis_env import Game, InputError
from message_agents import (
    MILLION,
    POINTING,
    SMALL,
    Blind,
    Echo,
    InBatches,
    OneByOne,
    WithPolicy,
    simulate,
)
from support import assert_same_runs


class Drawing(OneByOne):
    def greedy_batch(self, observations):
        self.rng.random()
        return super().greedy_batch(observations)


class DrawingGlobally(OneByOne):
    def greedy_batch(self, observations):
        np.random.random()
        return super().greedy_batch(observations)


class Decaying(OneByOne):
    def greedy_batch(self, observations):
        self.epsilon *= 0.99999
        return super().greedy_batch(observations)


class Switching(InBatches):
    def greedy_batch(self, observations):
        self.epsilon = 0
        return self.actions(self.best(observations))


class Stuck(OneByOne):
    def greedy_batch(self, observations):
        return 0 * super().greedy_batch(observations)


@pytest.mark.parametrize("game", [SMALL, Game(3)])
@pytest.mark.parametrize(
    ("agent", "message"),
    [
        (Drawing, "draws random numbers"),
        (DrawingGlobally, "draws random numbers"),
        (Decaying, "changes self.epsilon"),
        (Switching, "changes self.epsilon"),
        (Stuck, "contradicts its play"),
    ],
)
def test_a_greedy_batch_that_cannot_stand_for_play_is_refused(game, agent, message):
    with pytest.raises(InputError, match=f"{agent.__name__}.greedy_batch.*{message}"):
        simulate(game, agent)


@pytest.mark.parametrize("picklings_a_tick", [1, 3, 4, 5])
def test_a_pickle_that_holds_the_time_is_no_change(picklings_a_tick):
    clock = itertools.count()

    class Stamped:
        def __reduce__(self):
            return int, (next(clock) // picklings_a_tick,)

    class Saving(OneByOne):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.archive = Stamped()

    assert_same_runs(simulate(SMALL, Saving, runs=5), simulate(SMALL, OneByOne, runs=5))


def test_check_agent_takes_a_game():
    for learner in (OneByOne, InBatches, WithPolicy, "win-stay-lose-inaction"):
        check_agent(learner, POINTING, games=20)
    for agent, message in [(Decaying, "self.epsilon"), (Blind, "policy"), (Stuck, "contradicts")]:
        with pytest.raises(ContractError, match=message):
            check_agent(agent, SMALL, games=250 if agent is Stuck else 20)


def test_so_it_is_where_no_observation_comes_twice():
    class Stale(Echo):
        def act(self, observation):
            return Echo.greedy_batch(self, observation)

        def greedy_batch(self, observations):
            return observations

    with pytest.raises(InputError, match="100% of the last games succeeded, and 0% do"):
        simulate(MILLION, Stale)


def test_a_cache_is_no_change():
    class Caching(OneByOne):
        code = None

        def learn(self, *game):
            super().learn(*game)
            self.code = None

        def greedy_batch(self, observations):
            if self.code is None:
                self.code = self.values.argmax(axis=1)
            return self.actions(self.code[self.row(observations)])

    assert_same_runs(simulate(SMALL, Caching), simulate(SMALL, OneByOne))


def test_greedy_batch_serves_a_plain_game_as_the_greedy_policy_does():
    results = simulate(Game(3), OneByOne, runs=4)
    assert results.criterion == "greedy" and results.converged.all()
    expected = simulate(Game(3), WithPolicy, runs=4, criterion="greedy")
    np.testing.assert_array_equal(results.games, expected.games)


class Aimless(OneByOne):
    """Learns the right greedy actions, and never uses them."""

    epsilon = 1


class AimlessInBatches(InBatches):
    epsilon = 1


class AimlessEcho(Echo):
    def __init__(self, observation_space, action_space, rng):
        super().__init__(observation_space, action_space, rng)
        self.draw = lambda: rng.integers(action_space.nvec)

    def act(self, observation):
        return self.draw()


@pytest.mark.parametrize(
    ("game", "roles", "culprit"),
    [
        (Game(2), {"agent": Aimless}, "Aimless.*sender_0"),
        (SMALL, {"sender": OneByOne, "receiver": Aimless}, "Aimless.*receiver_0"),
        (SMALL, {"sender": InBatches, "receiver": AimlessInBatches}, "InBatches.*receiver_0"),
        (POINTING, {"sender": InBatches, "receiver": AimlessInBatches}, "InBatches.*receiver_0"),
        (MILLION, {"sender": Echo, "receiver": AimlessEcho}, "AimlessEcho.*receiver_0"),
    ],
)
def test_random_play_is_not_credited_with_its_greedy_actions(game, roles, culprit, monkeypatch):
    monkeypatch.setattr("lewis_harness.engine.env_world.PATIENCE", 500)
    with pytest.raises(InputError, match=f"{culprit}.*no more often than random play"):
        simulate(game, **roles, runs=10)


class Warming:
    """Explores nearly always until long after its greedy actions are right."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.games, self.epsilon = 0, 0.999

    def learn(self, *game):
        super().learn(*game)
        self.games += 1
        self.epsilon = 0.999 if self.games < 1500 else 0.8


def test_an_agent_that_still_explores_is_judged_as_its_policy_would_be():
    class Greedy(Warming, OneByOne):
        pass

    class Tabled(Warming, WithPolicy):
        pass

    results = simulate(Game(2), Greedy, runs=6, max_games=300, keep=True)
    expected = simulate(Game(2), Tabled, runs=6, max_games=300, criterion="greedy")
    np.testing.assert_array_equal(results.games, expected.games)
    run = results.converged.argmax()
    assert (
        results.converged[run] and results.agents(run).sender.unwrapped.games == results.games[run]
    )
