"""When a run has reached a convention, and when it ends: one loop for every engine.

A *world* plays one run in each of its *lanes*. It has a `plan`, `outcomes` and `clocks`, and the
methods `begin(lane, run)`, `play(lanes)` (one game in each), `payoff(lane)`, `passed(lane)` and
`photograph(lane, policies)`.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lewis_agents.runtime.marks import out_of_line
from lewis_agents.runtime.records import aligned_zeros
from lewis_agents.runtime.sampling import mix, uniform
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
    window: int
    stop: Ints  # set to 1 by another thread to end the work

    def key(self, run: int) -> Any:
        return mix(mix(self.seed, 0), run)


class Outcomes(NamedTuple):
    """One row for each run. `policies[run, checkpoint]` is flat; the last one is the run's end."""

    games: Ints
    converged: NDArray[np.bool_]
    held: Ints
    played: Ints
    earned: Floats  # the players' mean payoff in a game, over the run
    earned_lately: Floats  # and over its last `window` games
    policies: Floats
    finished: Ints  # how many rows are complete


class Clocks(NamedTuple):
    """How far each lane's run is. These are arrays in compiled code, and else lists."""

    order: Any  # the lanes, those in use first
    row: Any
    game: Any
    pause: Any  # the game after which it is photographed next
    taken: Any  # photographs
    reached: Any  # the game that brought a convention, or 0
    held: Any
    total: Any  # of the payoffs that the criterion counts
    earned: Any
    recent: Any  # the window's payoffs, lane after lane


def new_clocks(lanes: int, plan: Plan) -> Clocks:
    order, row, game, pause, taken, reached, held = aligned_zeros(7 * lanes, np.int64).reshape(
        7, lanes
    )
    order[:] = range(lanes)
    totals, recent = aligned_zeros(lanes), aligned_zeros(lanes * plan.window)
    return Clocks(order, row, game, pause, taken, reached, held, totals, totals.copy(), recent)


def play_runs(world: Any, first: int, budget: int) -> None:
    """Fill further rows with the runs `first + row`. None starts after `budget` games."""
    plan, outcomes, clocks = world.plan, world.outcomes, world.clocks
    order, games, pauses, reached = clocks.order, clocks.game, clocks.pause, clocks.reached
    row, used, by_policies, stop = (
        int(outcomes.finished[0]),
        0,
        plan.criterion == POLICIES,
        plan.stop,
    )
    lanes, rows = len(order), len(outcomes.games)
    while True:
        if not used:
            outcomes.finished[0] = row
        while used < lanes and row < rows and budget > 0:
            _begin(world, order[used], first + row, row)
            used, row = used + 1, row + 1
        if not used or stop[0]:
            return
        world.play(order[:used])
        budget -= used
        place = used
        while place:
            place -= 1
            lane = order[place]
            games[lane] = game = games[lane] + 1
            paid = _paid_enough(world, lane)
            above = world.passed(lane) if by_policies else paid
            if not above | (game == pauses[lane]):
                continue
            if above and reached[lane]:
                clocks.held[lane] += game <= reached[lane] + plan.hold
            elif above:
                reached[lane] = game
                pauses[lane] = _next_pause(plan, clocks, lane)
            if game == pauses[lane] and _ends_at_pause(world, lane):
                used -= 1
                order[place], order[used] = order[used], lane


def _begin(world: Any, lane: int, run: int, row: int) -> None:
    clocks = world.clocks
    clocks.row[lane], clocks.total[lane], clocks.earned[lane] = row, 0.0, 0.0
    clocks.game[lane] = clocks.taken[lane] = clocks.reached[lane] = clocks.held[lane] = 0
    clocks.pause[lane] = _next_pause(world.plan, clocks, lane)
    world.begin(lane, run)
    if clocks.pause[lane] == 0:
        _ends_at_pause(world, lane)


def _paid_enough(world: Any, lane: int) -> bool:
    plan, clocks, payoff = world.plan, world.clocks, world.payoff(lane)
    game = clocks.game[lane]
    slot = lane * plan.window + (game - 1) % plan.window
    clocks.earned[lane] += payoff
    if plan.criterion == WINDOW:
        clocks.total[lane] += payoff - (clocks.recent[slot] if game > plan.window else 0.0)
        clocks.recent[slot] = payoff
        return game >= plan.window and clocks.total[lane] > plan.bar * plan.window
    clocks.recent[slot] = payoff
    clocks.total[lane] += payoff
    last = plan.criterion == CUMULATIVE and game == plan.max_games
    return last and clocks.total[lane] > plan.bar * game


def _next_pause(plan: Plan, clocks: Clocks, lane: int) -> int:
    if clocks.taken[lane] < len(plan.checkpoints):
        return plan.checkpoints[clocks.taken[lane]]
    end = clocks.reached[lane] + plan.hold if clocks.reached[lane] else plan.max_games
    return max(end, clocks.game[lane])


@out_of_line
def _ends_at_pause(world: Any, lane: int) -> bool:
    plan, outcomes, clocks = world.plan, world.outcomes, world.clocks
    row, game, reached = clocks.row[lane], clocks.game[lane], clocks.reached[lane]
    while clocks.pause[lane] == game:
        world.photograph(lane, outcomes.policies[row, clocks.taken[lane]])
        if clocks.taken[lane] == len(plan.checkpoints):
            outcomes.games[row] = reached if reached else plan.max_games
            outcomes.converged[row], outcomes.held[row] = reached > 0, clocks.held[lane]
            outcomes.played[row], lately = game, 0.0
            for slot in range(min(game, plan.window)):
                lately += clocks.recent[lane * plan.window + slot]
            outcomes.earned[row] = clocks.earned[lane] / game
            outcomes.earned_lately[row] = lately / min(game, plan.window)
            return True
        clocks.taken[lane] += 1
        clocks.pause[lane] = _next_pause(plan, clocks, lane)
    return False


def deal_labels(labels: Ints, inverse: Ints, relabel: bool, key: Any) -> None:
    """`labels[action]` is the game's response that a receiver's action stands for in this run."""
    labels[0] = 0
    for action in range(1, len(labels)):
        other = int(uniform(key, action) * (action + 1)) if relabel else action
        labels[action] = labels[other]
        labels[other] = action
    for action in range(len(labels)):
        inverse[labels[action]] = action
