"""Follows exactly whether every cast of a wiring or population is above the threshold.

An agent that changes is only marked. Its casts are worked out again once they could be all that
still fail, so a game costs the same on any size of sparse graph.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from lewis_agents.runtime.marks import out_of_line
from lewis_env.checks import Floats, Ints
from lewis_env.games.wiring import Wiring
from lewis_env.measures.thresholds import MARGIN
from lewis_harness.engine.pair_watcher import best_payoffs

CLEAN, EVERY_ROW = -2, -1
# Columns of `WiringWatcher.seats`.
OBSERVATIONS, ACTIONS, POLICY_START, STATE_START, STATES, RECEIVES = range(6)
MARKED, THEIR_CASTS, RECOUNTS, FAILING = range(4)  # the counts in `WiringWatcher.tally`


class WiringWatcher(NamedTuple):
    """Agent number `seat * members + member` has its policy, in its own labels, in `policies`."""

    members: int
    seats: Ints
    greedy: bool
    policies: Floats
    labels: Ints  # [seat, action]
    inverse: Ints
    # The game. A state is a combination of the signals that later seats have yet to hear.
    prior: Floats
    standard: bool
    payoffs: Floats
    best: Floats
    features: Ints  # [seat, type]
    heard: Ints  # by state: what the seat observes, or −1 for a sender
    successors: Ints  # by state: the next state, before the seat's own signal is added
    chances: Floats  # two rows of scratch
    witness: Ints
    # The casts, and for each agent a stretch of `memberships` that lists its own.
    casts: Ints
    stretches: Ints
    memberships: Ints
    failing: Ints  # 1 for a cast that is not above the threshold
    counted_in: Ints  # the number of the recount in which a cast was last worked out
    allowance: float  # a convention loses less than this
    marks: Ints  # by agent: CLEAN, EVERY_ROW or the one changed row
    marked: Ints
    tally: Ints

    def mark(self, agent: int, row: int) -> None:
        if self.marks[agent] == CLEAN:
            self.marked[self.tally[MARKED]] = agent
            self.tally[MARKED] += 1
            self.tally[THEIR_CASTS] += self.stretches[agent + 1] - self.stretches[agent]
        elif self.marks[agent] != row:
            row = EVERY_ROW
        self.marks[agent] = row

    def mark_everyone(self) -> None:
        for agent in range(len(self.marks)):
            self.mark(agent, EVERY_ROW)

    def passed(self, source: Any) -> bool:
        """`source.copy_policy(agent, row)` must bring a marked agent's `policies` up to date."""
        if self.tally[MARKED] and self.tally[FAILING] <= self.tally[THEIR_CASTS]:
            self.recount(source)
        return self.tally[FAILING] == 0

    @out_of_line
    def recount(self, source: Any) -> None:
        self.tally[RECOUNTS] += 1
        marked = self.marked[: self.tally[MARKED]]
        for agent in marked:
            source.copy_policy(agent, self.marks[agent])
            self.marks[agent] = CLEAN
        for agent in marked:
            for cast in self.memberships[self.stretches[agent] : self.stretches[agent + 1]]:
                if self.counted_in[cast] != self.tally[RECOUNTS]:
                    fails = int(self.cast_loss(cast) >= self.allowance)
                    self.tally[FAILING] += fails - self.failing[cast]
                    self.failing[cast], self.counted_in[cast] = fails, self.tally[RECOUNTS]
        self.tally[MARKED] = self.tally[THEIR_CASTS] = 0

    def take_row(self, seat: int, member: int, row: int, weights: Floats, scale: float) -> bool:
        """Store one row of a policy, made greedy if that is the criterion. True if it is new."""
        start = self.row_start(seat, member, row)
        cutoff = 0.0
        if self.greedy:
            for weight in weights:
                cutoff = max(cutoff, weight * (1 - MARGIN))
            ties = 0
            for weight in weights:
                ties += weight >= cutoff
            scale = 1 / ties
        new = False
        for action in range(len(weights)):
            share = (weights[action] >= cutoff if self.greedy else weights[action]) * scale
            new |= self.policies[start + action] != share
            self.policies[start + action] = share
        return new

    def row_start(self, seat: int, member: int, row: int) -> int:
        shape = self.seats[seat]
        return shape[POLICY_START] + (member * shape[OBSERVATIONS] + row) * shape[ACTIONS]

    def cast_loss(self, cast: int) -> float:
        """It stops early, at a part of the loss, once that part rules out a convention."""
        loss, true_type = 0.0, self.witness[0]
        for _ in range(len(self.prior)):
            loss += self.prior[true_type] * (self.best[true_type] - self.worth(cast, true_type))
            if loss >= self.allowance:
                self.witness[0] = true_type
                break
            true_type = true_type + 1 if true_type + 1 < len(self.prior) else 0
        return loss

    def worth(self, cast: int, true_type: int) -> float:
        """The expected payoff of a type: carry the chances of the states from seat to seat."""
        now, later = self.chances[0], self.chances[1]
        now[0] = 1.0
        for seat in range(len(self.seats)):
            shape, feature = self.seats[seat], self.features[seat, true_type]
            following = self.seats[seat + 1, STATES] if seat + 1 < len(self.seats) else 1
            for state in range(following):
                later[state] = 0.0
            for state in range(shape[STATES]):
                if now[state] == 0:
                    continue
                heard = self.heard[shape[STATE_START] + state]
                successor = self.successors[shape[STATE_START] + state]
                start = self.row_start(
                    seat, self.casts[cast, seat], feature if heard < 0 else heard
                )
                if not shape[RECEIVES]:
                    for signal in range(shape[ACTIONS]):
                        later[successor + signal] += now[state] * self.policies[start + signal]
                elif self.standard:
                    right = self.policies[start + self.inverse[seat, feature]]
                    later[successor] += now[state] * right
                else:
                    for action in range(shape[ACTIONS]):
                        payoff = self.payoffs[true_type, self.labels[seat, action]]
                        later[successor] += now[state] * self.policies[start + action] * payoff
            now, later = later, now
        return now[0]


def policy_starts(wiring: Wiring) -> list[int]:
    """Where each seat's policies begin in a flat array, and where the last one's end."""
    starts = [0]
    for seat in wiring.seats:
        starts.append(starts[-1] + wiring.members * seat.observations * seat.actions)
    return starts


def wiring_watcher(wiring: Wiring, bar: float, greedy: bool) -> WiringWatcher:
    game, casts, starts = wiring.game, wiring.casts, policy_starts(wiring)
    heard, successors = zip(*(_states(wiring, i) for i in range(len(wiring.seats))), strict=True)
    state_starts = np.cumsum([0, *map(len, heard)])
    seats = [
        (s.observations, s.actions, starts[i], state_starts[i], len(heard[i]), s.role == "receiver")
        for i, s in enumerate(wiring.seats)
    ]
    agents = len(seats) * wiring.members
    cast_agents = (casts + wiring.members * np.arange(len(seats))).ravel()
    labels = np.tile(np.arange(max(seat.actions for seat in wiring.seats)), (len(seats), 1))
    best = best_payoffs(game)
    return WiringWatcher(
        wiring.members,
        np.array(seats, np.int64),
        greedy,
        np.zeros(starts[-1]),
        labels,
        labels.copy(),
        game.prior,
        game.standard_payoffs,
        game.common_payoffs,
        best,
        np.array([seat.feature for seat in wiring.seats], np.int64),
        np.concatenate(heard),
        np.concatenate(successors),
        chances=np.zeros((2, max(map(len, heard)))),
        witness=np.zeros(1, np.int64),
        casts=casts,
        stretches=np.append(0, np.bincount(cast_agents, minlength=agents).cumsum()),
        memberships=np.argsort(cast_agents, kind="stable") // len(seats),
        failing=np.zeros(len(casts), np.int64),
        counted_in=np.zeros(len(casts), np.int64),
        allowance=float(game.prior @ best) - bar,
        marks=np.full(agents, CLEAN),
        marked=np.zeros(agents, np.int64),
        tally=np.zeros(4, np.int64),
    )


def _states(wiring: Wiring, index: int) -> tuple[Ints, Ints]:
    """For each state before a seat: its observation, and the next state if its signal is 0."""
    seats, pending = wiring.seats, wiring.pending(index)
    sizes = [seats[speaker].actions for speaker in pending]
    states = np.arange(math.prod(sizes))
    signals = dict(zip(pending, np.unravel_index(states, sizes) if sizes else (), strict=True))

    def number(speakers: Any) -> Ints:
        value = np.zeros_like(states)
        for speaker in speakers:
            value = value * seats[speaker].actions + signals.get(speaker, 0)
        return value

    heard = number(seats[index].hears) if seats[index].hears else np.full_like(states, -1)
    return heard, number(wiring.pending(index + 1))
