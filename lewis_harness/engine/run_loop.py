"""When a run has reached a convention, and when it ends: one loop for every engine."""

from dataclasses import replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from lewis_agents.runtime.sampling import mix, uniform
from lewis_agents.runtime.structs import Struct
from lewis_env.checks import Floats, Ints

NO_CRITERION, POLICIES, WINDOW, CUMULATIVE = range(4)
NATURE, LABELS, AGENTS = range(3)  # a run's streams; each agent has its own from AGENTS on
MOST_AT_ONCE = 256  # games between two looks at `Plan.stop`


class Plan(Struct):
    seed: int
    max_games: int
    counts_from: int  # a schedule's last `at`; the world reports no success before it
    to_the_cap: bool  # every run ends at `max_games`, even within its hold
    hold: int
    criterion: int
    bar: float  # the threshold plus the margin
    relabel: NDArray[np.bool_]  # by kind of agent, of which the first are those of the moves
    payoff_offset: float
    checkpoints: Ints
    checkpoint_count: int
    window: int
    alarm: Ints  # of the tables
    stop: Ints  # set to 1 by another thread to end the work

    def key(self, run: int) -> np.uint64:
        return mix(mix(self.seed, 0), run)


class Outcomes(Struct):
    """A row for each run, of which `finished[0]` are complete."""

    games: Ints
    converged: NDArray[np.bool_]
    held: Ints
    played: Ints
    earned: Floats  # the mean payoff of the first and the last player in a game, over the run
    earned_lately: Floats  # and over its last `window` games
    earned_by: Floats  # and its sum up to each snapshot, by run
    snapshots: Floats
    finished: Ints
    rows: int
    entries: int  # of all agents' policies at one time

    @property
    def policies(self) -> Floats:
        """`[run, checkpoint, entry]`; the last checkpoint is the run's end."""
        return self.snapshots.reshape(self.rows, -1, self.entries)


class Recent(Struct):
    """The last `window` games, in a ring: what each paid, and how far each was a success."""

    payoffs: Floats
    successes: Floats  # one longer, and ending in 0

    def paid(self, start: int, stop: int) -> float:
        return _total(self.payoffs, start, stop)


def as_lists(plan: Plan) -> tuple[Plan, Recent]:
    """For a world that plays in Python, which reads lists faster than arrays."""
    lists: Any = {"checkpoints": plan.checkpoints.tolist(), "alarm": [0]}
    payoffs: Any = [0.0] * plan.window
    return replace(plan, **lists), Recent(payoffs, payoffs + payoffs[:1])


def stream(seed: int, run: int, index: int) -> np.random.Generator:
    """One of a run's streams, for a world that plays in Python."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(run, index)))


class World(Protocol):
    """Plays one run at a time."""

    plan: Plan
    recent: Recent

    @property
    def outcomes(self) -> Outcomes: ...

    def begin(self, run: int) -> None: ...

    def play(self, game: int, count: int, slot: int, until_above: bool) -> tuple[int, int]:
        """Play `count` games after game number `game`, and note them in `recent` from `slot` on.

        Returns how many were played, and after how many the policies were above the bar. With
        `until_above`, the first of those is the last game.
        """

    def snapshot(self, policies: Floats, start: int) -> None:
        """Write all agents' policies, in the game's labels, from flat entry `start` on."""


def play_runs(world: World, first: int, budget: int) -> None:
    """Fill further rows with the runs `first + row`. None starts after `budget` games."""
    plan, outcomes, recent = world.plan, world.outcomes, world.recent
    criterion, window, last = plan.criterion, plan.window, plan.checkpoint_count
    since = plan.counts_from
    while outcomes.finished[0] < outcomes.rows and budget > 0:
        row = outcomes.finished[0]
        world.begin(first + row)
        game = slot = taken = reached = held = 0
        earned = succeeded = in_ring = 0.0  # of the rings that were filled, and of this one
        while taken <= last:
            end = reached + plan.hold if reached else plan.max_games
            finish = plan.max_games if plan.to_the_cap else max(end, game)
            pause = plan.checkpoints[taken] if taken < last else finish
            if game == pause:
                place = row * (last + 1) + taken
                outcomes.earned_by[place] = earned + recent.paid(0, slot)
                world.snapshot(outcomes.snapshots, place * outcomes.entries)
                taken += 1
                continue
            if plan.stop[0] or plan.alarm[0]:
                return
            holding, count = reached > 0 and game < end, 1
            if criterion != WINDOW:
                count = (min(pause, end) if holding else pause) - game
                count = min(min(count, window - slot), MOST_AT_ONCE)
            count, above = world.play(game, count, slot, not reached)
            game, slot = game + count, slot + count
            if criterion == WINDOW:
                in_ring += recent.successes[slot - 1]
                in_window = in_ring + recent.successes[slot]
                above = int(game - since >= window and in_window > plan.bar * window)
            elif criterion == CUMULATIVE and (slot == window or game == plan.max_games):
                succeeded += _total(recent.successes, 0, slot)
                above = int(game == plan.max_games and succeeded > plan.bar * (game - since))
            if holding:
                held += above
            elif above and not reached:
                reached = game
            if slot == window:
                earned += recent.paid(0, window)
                slot, in_ring = 0, 0.0
                if criterion == WINDOW:
                    # Each entry becomes the sum from it on, so that no payoff is ever subtracted.
                    for index in range(window - 1, 0, -1):
                        recent.successes[index] += recent.successes[index + 1]
        if plan.alarm[0]:
            return
        outcomes.earned[row] = outcomes.earned_by[row * (last + 1) + last] / game
        latest = recent.paid(0, slot) + recent.paid(slot, min(game, window))
        outcomes.earned_lately[row] = latest / min(game, window)
        outcomes.games[row] = (reached if reached else plan.max_games) - since
        outcomes.converged[row], outcomes.held[row], outcomes.played[row] = reached > 0, held, game
        outcomes.finished[0] = row + 1
        budget -= game


def _total(values: Floats, start: int, stop: int) -> float:
    """In fours, since each addition waits for the one before."""
    total = 0.0
    while start + 4 <= stop:
        total += (values[start] + values[start + 1]) + (values[start + 2] + values[start + 3])
        start += 4
    while start < stop:
        total += values[start]
        start += 1
    return total


class Labels(Struct):
    """`names[action]` is what the game calls a player's action in this run."""

    shape = ("count",)

    count: int
    names: Ints
    actions: Ints  # the inverse

    def deal(self, key: np.uint64) -> None:
        shuffle(self.names, 0, self.count, key)
        for action in range(self.count):
            self.actions[self.names[action]] = action


def shuffle(names: Ints, start: int, count: int, key: np.uint64) -> None:
    """Write the numbers below `count` in random order, from `start` on."""
    names[start] = 0
    for name in range(1, count):
        other = start + int(uniform(key, start + name) * (name + 1))
        names[start + name] = names[other]
        names[other] = name


def own_labels(count: int) -> Labels:
    return Labels(count, np.arange(count), np.arange(count))
