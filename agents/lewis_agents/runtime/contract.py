"""`check_agent`: the contract that every learner must keep."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from gymnasium import spaces

from lewis_agents.runtime.game_contract import check_in_game, checked_copy
from lewis_agents.runtime.global_generators import kept_globals, seed_globals
from lewis_agents.runtime.rule import Rule
from lewis_agents.runtime.vetting import vet
from lewis_env.checks import Floats, InputError, Ints, refusal, symbol, whole_number
from lewis_env.envs.batcher import Batcher, learns_in_batches
from lewis_env.games.guessing import GuessingGame
from lewis_env.games.script import Scripted
from lewis_env.protocol import check_policy, for_role, read_metrics, require_methods
from lewis_env.specs import make_learner

SIZE = 3
CANDIDATE_PAYOFFS = ((0, 1), (0,), (1,), (0.25, 0.7), (0, 1e-300), (0, 1e9), (-1e9, -1, 0, 3))
USUAL_PAYOFFS = (0, 0, 0, 1, 1)
SIGMAS = 5.5  # a sound agent fails a statistical check about once in a million calls


class ContractError(AssertionError):
    """A learner breaks the contract. The message says how."""


def check_agent(
    learner: Any,
    game: Scripted | None = None,
    *,
    games: int = 200,
    pickles: bool = True,
    seed: int = 0,
) -> None:
    """Raise `ContractError` unless `learner` (or its spec) keeps the contract, in both roles.

    Rows stay probabilities under any payoffs that it accepts; `act` samples what `policy()`
    says; a seed replays; an agent that is pickled mid-run goes on the same (skipped with
    `pickles=False`); and no action is favoured for its label. An agent that learns in batches
    plays `games` batches, whole or in parts, and its policy must not change within one.

    An agent that takes rows, or has `greedy_batch` in place of `policy()`, needs a `game`. It then
    makes each move of that against random partners. Its actions must be valid, a seed must replay,
    so must a pickled agent, and `greedy_batch` must agree with its play and leave that as it is.
    """
    learner, games = make_learner(learner), whole_number("games", games, 1, 10**6)
    if not isinstance(game, Scripted | None):
        raise refusal("game", "a game of lewis_env, such as a MessageGame", game)
    if isinstance(game, GuessingGame):
        raise InputError(
            "check_agent has no contract for the guessing game; simulate checks its agents"
        )
    try:
        with kept_globals():
            if game is None:
                _check_tables(learner, games, seed, pickles)
                return
            for number, move in enumerate(game.script.moves):
                side = for_role(learner, move.role)
                check_in_game(side, game.script, number, games, seed, pickles)
    except InputError as error:
        raise ContractError(str(error)) from error


def _check_tables(learner: Any, games: int, seed: int, pickles: bool) -> None:
    sender, receiver = for_role(learner, "sender"), for_role(learner, "receiver")
    for side in [sender] if sender is receiver else [sender, receiver]:
        if isinstance(side, Rule):
            vet(side, SIZE, SIZE)
        _check_rows(side, games, seed)
        _check_sampling(side, games, seed)
        _check_replay(side, games, seed, pickles)
        _check_labels(side, games, seed)


@contextmanager
def _agent(learner: Any, *seed: int, shape: tuple[int, int] = (SIZE, SIZE)) -> Iterator[Any]:
    """Seeded as in a run of `simulate`, the global generators included."""
    sequence = np.random.SeedSequence(seed)
    seed_globals(int(sequence.spawn(1)[0].generate_state(1)[0]))
    try:
        agent = learner(*map(spaces.Discrete, shape), np.random.default_rng(sequence))
    except AttributeError as error:
        if error.name != "nvec":
            raise
        raise ContractError("the agent takes rows, so give check_agent a MessageGame") from error
    try:
        yield agent
    finally:
        if hasattr(agent, "close"):
            agent.close()


def _policy(agent: Any, shape: tuple[int, int] = (SIZE, SIZE)) -> Floats:
    if not hasattr(agent, "policy"):
        raise ContractError("the agent has no policy() method; for greedy_batch(), give a game")
    return check_policy(agent.policy(), shape, "policy()")


def _play(
    agent: Any,
    rng: np.random.Generator,
    shape: tuple[int, int] = (SIZE, SIZE),
    payoffs: Sequence[float] = USUAL_PAYOFFS,
    must_match: bool = False,
) -> Floats:
    """One game or one batch, with payoffs drawn at random.

    Returns the share of its games by observation and action. With `must_match`, only the action
    that equals the observation is paid.
    """
    shares = np.zeros(shape)
    if learns_in_batches(agent):
        batcher = Batcher(agent, shape[1], "a player")
        observations, *whole_games = rng.integers(shape[0], size=(4, batcher.room))
        actions = _act_in_batch(batcher, observations, shape, in_parts=rng.random() < 0.25)
        rewards = rng.choice(np.array(payoffs, np.float64), len(actions))
        if must_match:
            rewards[actions != observations] = 0
        batcher.learn_many(observations, actions, rewards)
        if hasattr(agent, "reveal"):
            batcher.reveal_many(np.array(whole_games))
        np.add.at(shares, (observations, actions), 1 / len(actions))
        return shares
    require_methods(agent, "act", "learn")
    observation, *whole_game = (int(number * shape[0]) for number in rng.random(4).tolist())
    action = symbol("act()'s result", agent.act(observation), shape[1])
    reward = float(payoffs[int(rng.random() * len(payoffs))])
    agent.learn(observation, action, 0.0 if must_match and action != observation else reward)
    if hasattr(agent, "reveal"):
        agent.reveal(*whole_game)
    shares[observation, action] = 1
    return shares


def _act_in_batch(
    batcher: Batcher, observations: Ints, shape: tuple[int, int], in_parts: bool
) -> Ints:
    if not in_parts:
        return batcher.act_many(observations)
    before, parts = _policy(batcher.agent, shape), np.split(observations, [1, 3])
    actions = np.concatenate([batcher.act_many(part) for part in parts if len(part)])
    if not np.allclose(before, _policy(batcher.agent, shape)):
        raise ContractError("policy() changed within a batch; it may change only in learn_batch()")
    return actions


def _check_rows(learner: Any, games: int, seed: int) -> None:
    low, high = getattr(learner, "payoff_range", (0, 1))
    rng = np.random.default_rng(seed)
    for shape in ((SIZE, SIZE), (2, 9)):
        for payoffs in (p for p in CANDIDATE_PAYOFFS if low <= min(p) and max(p) <= high):
            with _under(payoffs), _agent(learner, seed, shape=shape) as agent:
                for _ in range(games):
                    _play(agent, rng, shape, payoffs)
                    _policy(agent, shape)
                if hasattr(agent, "metrics"):
                    read_metrics(agent)


@contextmanager
def _under(payoffs: tuple[float, ...]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        hint = "" if payoffs == (0, 1) else ". If it cannot take them, narrow its payoff_range"
        raise InputError(f"under payoffs {payoffs}: {error}{hint}") from error


def _check_sampling(learner: Any, games: int, seed: int) -> None:
    """Count actions against their stated chances, by label and by rank in the row.

    A batch counts as one game, since an agent may explore for all of it at once.
    """
    totals = np.zeros((2, 2, SIZE))
    for run in range(10):
        with _agent(learner, seed, run) as agent:
            act = "act_batch()" if learns_in_batches(agent) else "act()"
            rng = np.random.default_rng([seed, run, 1])
            turns = [
                (_policy(agent), _play(agent, rng, must_match=run % 2 == 1)) for _ in range(games)
            ]
        policies, shares = np.array(turns).swapaxes(0, 1)
        if shares[policies == 0].any():
            raise ContractError(f"{act} chose an action to which policy() gives no chance")
        expected = shares.sum(axis=-1, keepdims=True) * policies
        by_label = np.array([shares - expected, expected * (1 - policies)])
        by_rank = np.take_along_axis(by_label, policies.argsort()[None], axis=-1)
        totals += np.stack([by_label, by_rank], axis=1).sum(axis=(2, 3))
    surplus, variance = totals
    if (np.abs(surplus) > SIGMAS * np.sqrt(variance) + SIGMAS).any():
        raise ContractError(f"{act} does not sample the probabilities that policy() gives")


def _check_replay(learner: Any, games: int, seed: int, pickles: bool) -> None:
    def trace(agent: Any, length: int) -> list[Any]:
        rng = np.random.default_rng([seed, length])
        return [(_play(agent, rng).tolist(), _policy(agent).tolist()) for _ in range(length)]

    def whole_run() -> list[Any]:
        with _agent(learner, seed) as agent:
            return trace(agent, games)

    def rest_of_run(agent: Any) -> list[Any]:
        seed_globals(seed % 2**32)
        return trace(agent, games)

    if whole_run() != whole_run():
        raise ContractError("one seed gave two runs; draw only from the generator passed in")
    if pickles:
        with _agent(learner, seed) as agent:
            trace(agent, 5)
            if rest_of_run(checked_copy(agent)) != rest_of_run(agent):
                raise ContractError("a pickled copy does not go on as the original does")


def _check_labels(learner: Any, games: int, seed: int) -> None:
    """Under payoffs that favour no label, each observation must lead to each action alike."""
    runs = max(games // 2, 30)
    counts = np.zeros((runs, 2, SIZE, SIZE))
    for run in range(runs):
        with _agent(learner, seed, run) as agent:
            rng = np.random.default_rng([seed, run, 1])
            for number in range(24):
                counts[run, int(number >= 4)] += _play(agent, rng)
    bias = counts - counts.mean(axis=-1, keepdims=True)
    if (np.abs(bias.sum(axis=0)) > SIGMAS * np.sqrt((bias**2).sum(axis=0)) + 1e-9).any():
        raise ContractError("an action is favoured for its label; break ties at random")
