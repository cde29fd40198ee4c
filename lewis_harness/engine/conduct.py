"""When a run has reached a convention, and when it ends: one loop for every engine.

A *world* has a `plan`, an `outcomes` record, and the methods `begin(run)`, `play(game)` (which
returns the payoff), `passed()` and `photograph(policies)`.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lewis_agents.native.sampling import mix, uniform
from lewis_env import play
from lewis_env.checks import Floats, Ints

NO_CRITERION, POLICIES, WINDOW, CUMULATIVE = range(4)
NATURE, LABELS, AGENTS = range(3)  # a run's streams; each agent has its own from AGENTS on


class Plan(NamedTuple):
    seed: int
    max_games: int
    hold: int
    criterion: int
    bar: float  # the threshold plus the margin
    relabel: bool
    checkpoints: Ints
    recent: Floats  # the window's payoffs
    stop: Ints  # set to 1 by another thread to end the work

    def key(self, run: int) -> Any:
        return mix(mix(self.seed, 0), run)


class Outcomes(NamedTuple):
    """One row for each run. `policies[run, checkpoint]` is flat; the last one is the run's end."""

    games: Ints
    converged: NDArray[np.bool_]
    held: Ints
    played: Ints
    policies: Floats
    finished: Ints  # how many rows are complete


def play_runs(world: Any, first: int, budget: int) -> None:
    """Fill further rows with the runs `first + row`, until `budget` games have been played."""
    outcomes = world.outcomes
    for row in range(outcomes.finished[0], len(outcomes.games)):
        world.begin(first + row)
        if not conduct(world, row):
            return
        outcomes.finished[0] = row + 1
        budget -= outcomes.played[row]
        if budget <= 0:
            return


def conduct(world: Any, row: int) -> bool:
    """Play one run. Returns False if it was stopped."""
    plan, outcomes = world.plan, world.outcomes
    criterion, checkpoints, recent, stop = plan.criterion, plan.checkpoints, plan.recent, plan.stop
    game = reached = held = taken = 0
    total, end = 0.0, plan.max_games
    pause = checkpoints[0] if len(checkpoints) else end
    while True:
        while game < pause:
            payoff = world.play(game)
            game += 1
            if criterion == POLICIES:
                above = world.passed()
            elif criterion == WINDOW:
                slot = game % len(recent)
                total += payoff - (recent[slot] if game > len(recent) else 0.0)
                recent[slot] = payoff
                above = game >= len(recent) and total > plan.bar * len(recent)
            else:
                total += payoff
                above = criterion == CUMULATIVE and game == end and total > plan.bar * game
            if above and reached:
                held += game <= reached + plan.hold
            elif above:
                reached, end = game, game + plan.hold
                if taken < len(checkpoints):
                    end = max(end, checkpoints[-1])
                else:
                    pause = end
            if stop[0]:
                return False
        world.photograph(outcomes.policies[row, taken])
        if taken == len(checkpoints):
            break
        taken += 1
        pause = checkpoints[taken] if taken < len(checkpoints) else end
    outcomes.games[row] = reached if reached else plan.max_games
    outcomes.converged[row], outcomes.held[row], outcomes.played[row] = reached > 0, held, game
    return True


def arrive(passage: play.Link, intended: int, key: Any, index: int) -> int:
    """`play.transmit` with draw number `index`; the common case of no error is kept short."""
    if passage.rate > 0:
        u = uniform(key, index)
        if u < passage.rate:
            return play.transmit(passage, intended, u)
    return intended


def deal_labels(labels: Ints, inverse: Ints, relabel: bool, key: Any) -> None:
    """`labels[action]` is the game's response that a receiver's action stands for in this run."""
    labels[0] = 0
    for action in range(1, len(labels)):
        other = int(uniform(key, action) * (action + 1)) if relabel else action
        labels[action] = labels[other]
        labels[other] = action
    for action in range(len(labels)):
        inverse[labels[action]] = action
