"""The compiled form of any wiring or population."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lewis_agents.runtime.marks import out_of_line
from lewis_agents.runtime.records import Handle, like
from lewis_agents.runtime.rule import ALL, NOTHING, Rule
from lewis_agents.runtime.sampling import mix, uniform
from lewis_agents.runtime.table import new_table
from lewis_env.checks import Floats, InputError, Ints
from lewis_env.games import chance as play
from lewis_env.games.wiring import ROLES, Wiring
from lewis_harness.engine.conduct import (
    AGENTS,
    LABELS,
    NATURE,
    POLICIES,
    Clocks,
    Outcomes,
    Plan,
    deal_labels,
    new_clocks,
)
from lewis_harness.engine.wiring_watcher import (
    ACTIONS,
    EVERY_ROW,
    RECEIVES,
    WiringWatcher,
    wiring_watcher,
)

SENDER, RELAY, RECEIVER = range(3)
# Columns of `Crowd.seats`.
ROLE, ADDRESS, MEMBER_BYTES, BLANK_START = range(4)


class Crowd(NamedTuple):
    """The tables of all agents. Each role has its own rule, and so its own compiled type."""

    sender: Any
    relay: Any
    receiver: Any
    seats: Ints

    def ask(self, seat: int, member: int, task: Any, details: Any) -> int:
        """Call `task(table, details)` with one agent's table."""
        role, address = self.seats[seat, ROLE], self.seats[seat, ADDRESS]
        shift = member * self.seats[seat, MEMBER_BYTES]
        if role == SENDER:
            return task(like(self.sender, address, shift), details)
        if role == RELAY:
            return task(like(self.relay, address, shift), details)
        return task(like(self.receiver, address, shift), details)


@out_of_line
def _restart(table: Any, details: Any) -> int:
    table.restart(details[0], details[1])
    return 0


@out_of_line
def _act(table: Any, observation: int) -> int:
    return table.act(observation)


@out_of_line
def _learn(table: Any, details: Any) -> int:
    observation, action, payoff, true_type, signal, response = details
    changed = table.learn(observation, action, payoff)
    return max(changed, table.watch(observation, true_type, signal, response))


@out_of_line
def _export(table: Any, details: Any) -> int:
    return table.export(details[0], details[1], details[2])


@out_of_line
def _show(table: Any, details: Any) -> int:
    watcher, seat, member, only = details
    rows = range(len(table.stamps)) if only == EVERY_ROW else range(only, only + 1)
    for row in rows:
        table.freshen(row)
        watcher.take_row(seat, member, row, table.row(row), 1.0)
    return 0


class WiringWorld(NamedTuple):
    plan: Plan
    outcomes: Outcomes
    clocks: Clocks
    paid: Floats
    types: play.Lottery
    draws: int
    links: Floats  # rows of `play.Link`, in the order of play
    sources: Ints  # by link: the speaking seat; for a type or a response, the link's own seat
    link_starts: Ints  # by seat
    sender_payoffs: Floats
    receiver_payoffs: Floats
    crowd: Crowd
    blanks: NDArray[np.uint64]
    watcher: WiringWatcher
    nature: NDArray[np.uint64]
    moves: Ints  # [seat]: observation, action

    def begin(self, lane: int, run: int) -> None:
        key, watcher = self.plan.key(run), self.watcher
        self.nature[0] = mix(key, NATURE)
        labels_key = mix(key, LABELS)
        for seat in range(len(self.moves)):
            if watcher.seats[seat, RECEIVES]:
                count = watcher.seats[seat, ACTIONS]
                labels, inverse = watcher.labels[seat, :count], watcher.inverse[seat, :count]
                deal_labels(labels, inverse, self.plan.relabel, labels_key)
                labels_key = mix(labels_key, 0)
            blank = self.blanks[self.crowd.seats[seat, BLANK_START] :]
            for member in range(watcher.members):
                own_key = mix(key, AGENTS + seat * watcher.members + member)
                self.crowd.ask(seat, member, _restart, (blank, own_key))
        if self.plan.criterion == POLICIES:
            watcher.mark_everyone()
            watcher.recount(self)

    def play(self, lanes: Ints) -> None:
        watcher, moves, key = self.watcher, self.moves, self.nature[0]
        first = self.draws * self.clocks.game[0]
        true_type = play.draw(self.types, uniform(key, first))
        cast = watcher.casts[int(uniform(key, first + self.draws - 1) * len(watcher.casts))]
        others = own = 1.0
        response = 0
        for seat in range(len(moves)):
            receives, feature = watcher.seats[seat, RECEIVES], watcher.features[seat, true_type]
            observation, last = 0, self.link_starts[seat + 1] - receives
            for link in range(self.link_starts[seat], last):
                source = feature if self.sources[link] == seat else moves[self.sources[link], 1]
                arrived = self.cross(link, source, key, first)
                observation = observation * int(self.links[link, 1]) + arrived
            action = self.crowd.ask(seat, cast[seat], _act, observation)
            moves[seat, 0], moves[seat, 1] = observation, action
            if receives:
                response = self.cross(last, watcher.labels[seat, action], key, first)
                if watcher.standard:
                    others = own = own * (response == feature)
                else:
                    others = self.sender_payoffs[true_type, response]
                    own = self.receiver_payoffs[true_type, response]
        for seat in range(len(moves)):
            payoff = own if watcher.seats[seat, RECEIVES] else others
            own_type = watcher.inverse[seat, true_type] if self.reveals() else true_type
            whole_game = own_type, moves[0, 1], watcher.inverse[seat, response]
            details = (moves[seat, 0], moves[seat, 1], payoff) + whole_game  # noqa: RUF005
            changed = self.crowd.ask(seat, cast[seat], _learn, details)
            if changed != NOTHING and self.plan.criterion == POLICIES:
                agent = seat * watcher.members + cast[seat]
                watcher.mark(agent, EVERY_ROW if changed == ALL else moves[seat, 0])
        self.paid[0] = (others + own) / 2

    def payoff(self, lane: int) -> float:
        return self.paid[0]

    def reveals(self) -> bool:
        """Whether a type has a response, and so a name in the receiver's own labels."""
        return self.watcher.standard and len(self.watcher.prior) <= self.watcher.inverse.shape[1]

    def cross(self, link: int, intended: int, key: Any, first: int) -> int:
        rate, symbols, gain = self.links[link, 0], self.links[link, 1], self.links[link, 2]
        u = uniform(key, first + 1 + link) if rate > 0 else 1.0
        if u < rate:
            return play.transmit(play.Link(rate, int(symbols), gain), intended, u)
        return intended

    def passed(self, lane: int) -> bool:
        return self.watcher.passed(self)

    def copy_policy(self, agent: int, row: int) -> None:
        seat, member = divmod(agent, self.watcher.members)
        self.crowd.ask(seat, member, _show, (self.watcher, seat, member, row))

    @out_of_line
    def photograph(self, lane: int, policies: Floats) -> None:
        start = 0
        for seat in range(len(self.moves)):
            for member in range(self.watcher.members):
                details = policies, start, self.watcher.labels[seat]
                start = self.crowd.ask(seat, member, _export, details)


def wiring_world(
    wiring: Wiring, rules: list[Rule], plan: Plan, outcomes: Outcomes, greedy: bool
) -> tuple[WiringWorld, list[Handle]]:
    """The world, and the seats' handles, which must live as long as it does."""
    handles, seats, sources = [], [], []
    blanks: list[NDArray[np.uint64]] = []
    examples: dict[str, Handle] = {}
    for index, (seat, rule) in enumerate(zip(wiring.seats, rules, strict=True)):
        table = new_table(rule, seat.observations, seat.actions)
        handles.append(handle := Handle(table, wiring.members))
        if examples.setdefault(seat.role, handle).form != handle.form:
            raise InputError(f"{type(rule).__name__}.start() must give the same kinds of arrays")
        seats.append(
            (
                ROLES.index(seat.role),
                handle.address,
                handle.stride,
                sum(blank.size for blank in blanks),
            )
        )
        blanks.append(table.block.copy())
        sources.append([*(seat.hears or [index]), *[index] * (seat.role == "receiver")])
    by_role = [examples.get(role, examples["sender"]) for role in ROLES]
    world = WiringWorld(
        plan,
        outcomes,
        new_clocks(1, plan),
        np.zeros(1),
        wiring.game.chance.types,
        wiring.draws,
        np.array(wiring.links(), np.float64),
        np.concatenate(sources),
        np.cumsum([0, *map(len, sources)]),
        wiring.game.sender_payoffs,
        wiring.game.receiver_payoffs,
        Crowd(by_role[SENDER], by_role[RELAY], by_role[RECEIVER], np.array(seats, np.int64)),
        np.concatenate(blanks),
        wiring_watcher(wiring, plan.bar, greedy),
        np.zeros(1, np.uint64),
        np.zeros((len(seats), 2), np.int64),
    )
    return world, handles
