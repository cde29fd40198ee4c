"""The part of the contract that needs no policy table, checked in the spaces of a given game."""

import pickle
from collections.abc import Callable
from typing import Any

import numpy as np

from lewis_agents.runtime.global_generators import seed_globals
from lewis_agents.runtime.greedy import AuditedGreedy, GreedyWatch
from lewis_agents.runtime.pickling import pickled_copy
from lewis_env.checks import InputError, Ints
from lewis_env.envs.actions import action_size, checked_actions
from lewis_env.envs.batcher import Batcher, learns_in_batches
from lewis_env.envs.referee import Referee
from lewis_env.games.script import Script
from lewis_env.protocol import check_policy, make_agent, read_metrics, require_methods

TURNS_BEFORE_COPY = 5


def check_in_game(
    learner: Any, script: Script, move: int, turns: int, seed: int, pickles: bool
) -> None:
    """A turn is a game or a batch, against partners that play at random."""

    def run(copied: bool, asked: bool) -> list[Any]:
        seed_globals(seed % 2**32)
        rng = np.random.default_rng([seed, 1])
        agent = make_agent(learner, script, script.moves[move], rng)
        try:
            first = _play(agent, script, move, TURNS_BEFORE_COPY, seed, rng if asked else None)
            playing = checked_copy(agent) if copied else agent
            return first + _play(playing, script, move, turns, seed + 1, rng if asked else None)
        finally:
            if hasattr(agent, "close"):
                agent.close()

    usual = run(copied=False, asked=False)
    if run(copied=False, asked=False) != usual:
        raise InputError("one seed gave two runs; draw only from the generator passed in")
    if run(copied=False, asked=True) != usual:
        raise InputError(
            "the agent plays otherwise if it is asked for its policy or greedy actions"
        )
    if pickles and run(copied=True, asked=False) != usual:
        raise InputError("a pickled copy does not go on as the original does")


def checked_copy(agent: Any) -> Any:
    try:
        return pickled_copy(agent)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(f"the agent cannot be pickled: {error}") from error


def _play(
    agent: Any, script: Script, move: int, turns: int, seed: int, own: np.random.Generator | None
) -> list[Any]:
    """Its actions. Given its `own` generator, it is also read as a judge would read it."""
    step, referee, rng = script.moves[move], Referee(script), np.random.default_rng(seed)
    size, batched, name = action_size(step), learns_in_batches(agent), step.name
    actor: Any = Batcher(agent, size, name) if batched else agent
    require_methods(actor, "act", "learn")
    referee.use(rng)

    def act_once(seen: Ints) -> Ints:
        return checked_actions("what act() returns", [actor.act(_only(seen))], 1, size)

    act: Callable[[Ints], Ints] = actor.act_many if batched else act_once
    if own and hasattr(agent, "greedy_batch"):
        greedy = AuditedGreedy(agent, size, name, own)
        act = GreedyWatch(greedy, greedy.name).around(act, many=True)
    elif own:
        require_methods(agent, "policy")
    actions = []
    for _ in range(turns):
        batch = referee.deal_many(count := actor.room if batched else 1)
        for number, other in enumerate(script.moves):
            if number == move:
                seen = referee.observe_many(batch, move)
                chosen = mine = act(seen)
            else:
                parts = action_size(other)
                chosen = rng.integers(parts, size=(count, *np.shape(parts)))
            batch = referee.move_many(batch, chosen)
        game = [seen, mine, referee.pay_many(batch, move)]
        _tell(actor, "learn", game)
        if hasattr(agent, "reveal") and script.revealed:
            _tell(actor, "reveal", [batch[variable] for variable in script.revealed])
        if own and not hasattr(agent, "greedy_batch"):
            check_policy(agent.policy(), (step.observations, step.actions), "policy()")
        actions.append(mine.tolist())
    if hasattr(agent, "metrics"):
        read_metrics(agent)
    return actions


def _tell(actor: Any, method: str, columns: list[np.ndarray]) -> None:
    if not isinstance(actor, Batcher):
        getattr(actor, method)(*map(_only, columns))
    elif method == "learn":
        actor.learn_many(*columns)
    else:
        actor.reveal_many(columns)


def _only(column: np.ndarray) -> Any:
    return column.item() if column.ndim == 1 else column[0].copy()
