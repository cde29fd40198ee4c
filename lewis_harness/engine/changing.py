"""When a schedule's changes come, and who begins anew: written once, for every engine."""

from typing import Protocol, TypeVar, cast

import numpy as np

from lewis_agents.runtime.equations import Random
from lewis_agents.runtime.sampling import Stream, mix
from lewis_agents.runtime.structs import Struct, StructList, aligned_zeros
from lewis_env.checks import Floats, Ints
from lewis_harness.engine.run_loop import AGENTS, Outcomes, Plan, Recent, World, stream
from lewis_harness.jobs.changes import Timeline

NEVER = 2**62
W = TypeVar("W", bound=World)


class Changeable(World, Protocol):
    """A world that judges by the last phase's game. Each event ends with `enter`."""

    def renew(self, agent: int, stream: int, game: int) -> None:
        """Put a new agent, with that stream of the run, in place `move * members + member`."""

    def enter(self, phase: int, games: int) -> None:
        """The next `games` are of that phase's game. None beyond them may be played ahead."""


class Renewal(Struct):
    """A `Reset`, and when it is next due."""

    first: int
    period: int
    moves: Ints
    move_count: int
    members: int
    due: int = 0


class Changing(Struct):
    """A `World` that stops another at each event of a schedule.

    The stream after the first agents' draws who leaves, and each newcomer takes the next one.
    """

    plan: Plan
    outcomes: Outcomes
    recent: Recent
    world: Changeable
    starts: Ints  # of the phases, and then `NEVER`
    renewals: StructList[Renewal]
    renewal_count: int
    agents: int
    members: int
    order: Ints  # of the members; those who leave are shuffled to the front
    draws: Random
    phase: int = 0
    next_event: int = 0
    last_stream: int = 0

    def begin(self, run: int) -> None:
        self.phase, self.next_event, self.last_stream = 0, 0, AGENTS + self.agents
        self.seed(run)
        for member in range(self.members):
            self.order[member] = member
        for index in range(self.renewal_count):
            renewal = self.renewals[index]
            renewal.due = renewal.first
        self.world.begin(run)

    def seed(self, run: int) -> None:
        self.draws.key[0] = mix(self.plan.key(run), self.last_stream)  # type: ignore[attr-defined]

    def play(self, game: int, count: int, slot: int, until_above: bool) -> tuple[int, int]:
        if game == self.next_event:
            self.change(game)
        counts = game >= self.plan.counts_from
        count = min(count, self.next_event - game)
        played, above = self.world.play(game, count, slot, until_above and counts)
        if counts:
            return played, above
        for index in range(slot, slot + played):
            self.recent.successes[index] = 0.0
        return played, 0

    def change(self, game: int) -> None:
        if game == self.starts[self.phase + 1]:
            self.phase += 1
        self.next_event = self.starts[self.phase + 1]
        for index in range(self.renewal_count):
            renewal = self.renewals[index]
            if renewal.due == game:
                self.renew(renewal, game)
                renewal.due = game + renewal.period if renewal.period else NEVER
            self.next_event = min(self.next_event, renewal.due)
        self.world.enter(self.phase, self.next_event - game)

    def renew(self, renewal: Renewal, game: int) -> None:
        order = self.order
        for place in range(renewal.members):
            other = place + int(self.draws.random() * (self.members - place))
            order[place], order[other] = order[other], order[place]
            for index in range(renewal.move_count):
                self.last_stream += 1
                agent = renewal.moves[index] * self.members + order[place]
                self.world.renew(agent, self.last_stream, game)

    def snapshot(self, policies: Floats, start: int) -> None:
        self.world.snapshot(policies, start)


class _InPython(Changing):
    def seed(self, run: int) -> None:
        self.draws = stream(self.plan.seed, run, self.last_stream)


def changing(world: W, timeline: Timeline) -> W | Changing:
    """`world` under the schedule, if there is one. It is compiled if `world` is."""
    if len(timeline.games) == 1 and not timeline.resets:
        return world
    script = timeline.games[0].script
    renewals = [
        Renewal(first, period, np.array(moves), len(moves), members)
        for first, period, moves, members in timeline.resets
    ] or [Renewal(NEVER, 0, np.zeros(1, np.int64), 0, 0)]
    return (Changing if isinstance(world, Struct) else _InPython)(
        world.plan,
        world.outcomes,
        world.recent,
        cast(Changeable, world),
        np.array([*timeline.starts, NEVER]),
        StructList.of(renewals),
        len(renewals),
        len(script.moves) * script.members,
        script.members,
        aligned_zeros(script.members, np.int64),
        Stream(aligned_zeros(1, np.uint64)),
    )
