"""`check_agent`: the contract that every learner must keep."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from gymnasium import spaces

from lewis_agents.runtime.global_generators import kept_globals, seed_globals
from lewis_agents.runtime.pickling import pickled_copy
from lewis_agents.runtime.rule import Rule
from lewis_agents.runtime.vetting import vet
from lewis_env.checks import Floats, InputError, symbol
from lewis_env.protocol import check_policy, for_role
from lewis_env.specs import make_learner

SIZE = 3
CANDIDATE_PAYOFFS = ((0, 1), (0,), (1,), (0.25, 0.7), (0, 1e-300), (0, 1e9), (-1e9, -1, 0, 3))
SIGMAS = 5.5  # a sound agent fails a statistical check about once in a million calls


class ContractError(AssertionError):
    """A learner breaks the contract. The message says how."""


def check_agent(learner: Any, *, games: int = 200, pickles: bool = True, seed: int = 0) -> None:
    """Raise `ContractError` unless `learner` (or its spec) keeps the contract, in both roles.

    Rows stay probabilities under any payoffs that it accepts; `act` samples what `policy()`
    says; a seed replays; an agent that is pickled mid-run goes on the same (skipped with
    `pickles=False`); and no action is favoured for its label.
    """
    learner = make_learner(learner)
    sender, receiver = for_role(learner, "sender"), for_role(learner, "receiver")
    for side in [sender] if sender is receiver else [sender, receiver]:
        try:
            if isinstance(side, Rule):
                vet(side, SIZE, SIZE)
            with kept_globals():
                _check_rows(side, games, seed)
                _check_sampling(side, games, seed)
                _check_replay(side, games, seed, pickles)
                _check_labels(side, games, seed)
        except InputError as error:
            raise ContractError(str(error)) from error


@contextmanager
def _agent(learner: Any, *seed: int, shape: tuple[int, int] = (SIZE, SIZE)) -> Iterator[Any]:
    """Seeded as in a run of `simulate`, the global generators included."""
    sequence = np.random.SeedSequence(seed)
    seed_globals(int(sequence.spawn(1)[0].generate_state(1)[0]))
    agent = learner(*map(spaces.Discrete, shape), np.random.default_rng(sequence))
    try:
        yield agent
    finally:
        if hasattr(agent, "close"):
            agent.close()


def _policy(agent: Any, shape: tuple[int, int] = (SIZE, SIZE)) -> Floats:
    if not hasattr(agent, "policy"):
        raise ContractError("the agent has no policy() method")
    return check_policy(agent.policy(), shape, "policy()")


def _play(agent: Any, observation: int, payoffs: Any, whole_game: Any = None) -> int:
    action = symbol("act()'s result", agent.act(observation), len(payoffs))
    agent.learn(observation, action, float(payoffs[action]))
    if hasattr(agent, "reveal") and whole_game:
        agent.reveal(*whole_game)
    return action


def _script(games: int, *seed: int) -> list[tuple[int, Any, list[int]]]:
    """For each game: the observation, each action's payoff, and what `reveal` is told."""
    rng = np.random.default_rng(seed)
    symbols = rng.integers(SIZE, size=(games, 4)).tolist()
    return [(first, rng.random(SIZE) < 0.4, rest) for first, *rest in symbols]


def _check_rows(learner: Any, games: int, seed: int) -> None:
    low, high = getattr(learner, "payoff_range", (0, 1))
    rng = np.random.default_rng(seed)
    for shape in ((SIZE, SIZE), (2, 9)):
        for payoffs in (p for p in CANDIDATE_PAYOFFS if low <= min(p) and max(p) <= high):
            with _under(payoffs), _agent(learner, seed, shape=shape) as agent:
                for _ in range(games):
                    observation, *whole_game = rng.integers(shape[0], size=4).tolist()
                    _play(agent, observation, rng.choice(payoffs, shape[1]), whole_game)
                    _policy(agent, shape)


@contextmanager
def _under(payoffs: tuple[float, ...]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        hint = "" if payoffs == (0, 1) else ". If it cannot take them, narrow its payoff_range"
        raise InputError(f"under payoffs {payoffs}: {error}{hint}") from error


def _check_sampling(learner: Any, games: int, seed: int) -> None:
    """Count actions against their stated chances, by label and by rank in the row."""
    surplus, variance = np.zeros((2, 2, SIZE))
    for run in range(10):
        with _agent(learner, seed, run) as agent:
            for game in _script(games, seed, run):
                row = _policy(agent)[game[0]]
                action = _play(agent, *game)
                if row[action] == 0:
                    raise ContractError("act() chose an action to which policy() gives no chance")
                for view, order in enumerate((np.arange(SIZE), np.argsort(row))):
                    surplus[view] += (order == action) - row[order]
                    variance[view] += row[order] * (1 - row[order])
    if (np.abs(surplus) > SIGMAS * np.sqrt(variance) + SIGMAS).any():
        raise ContractError("act() does not sample the probabilities that policy() gives")


def _check_replay(learner: Any, games: int, seed: int, pickles: bool) -> None:
    script = _script(games, seed)

    def trace(agent: Any, part: list[Any]) -> list[Any]:
        return [(_play(agent, *game), _policy(agent).tolist()) for game in part]

    def whole_run() -> list[Any]:
        with _agent(learner, seed) as agent:
            return trace(agent, script)

    def rest_of_run(agent: Any) -> list[Any]:
        seed_globals(seed % 2**32)
        return trace(agent, script[5:])

    if whole_run() != whole_run():
        raise ContractError("one seed gave two runs; draw only from the generator passed in")
    if pickles:
        with _agent(learner, seed) as agent:
            trace(agent, script[:5])
            try:
                copy = pickled_copy(agent)
            except (TypeError, pickle.PicklingError) as error:
                raise ContractError(f"the agent cannot be pickled: {error}") from error
            if rest_of_run(copy) != rest_of_run(agent):
                raise ContractError("a pickled copy does not go on as the original does")


def _check_labels(learner: Any, games: int, seed: int) -> None:
    """Under payoffs that favour no label, each observation must lead to each action alike."""
    runs = max(games // 2, 30)
    counts = np.zeros((runs, 2, SIZE, SIZE))
    for run in range(runs):
        with _agent(learner, seed, run) as agent:
            for number, game in enumerate(_script(24, seed, run)):
                counts[run, int(number >= 4), game[0], _play(agent, *game)] += 1
    bias = counts - counts.mean(axis=-1, keepdims=True)
    if (np.abs(bias.sum(axis=0)) > SIGMAS * np.sqrt((bias**2).sum(axis=0)) + 1e-9).any():
        raise ContractError("an action is favoured for its label; break ties at random")
