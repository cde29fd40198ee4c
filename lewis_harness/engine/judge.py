"""Reads the policies of Python agents into a compiled watcher."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lewis_agents.runtime.agent import RuleAgent
from lewis_agents.runtime.compiler import kernel
from lewis_agents.runtime.records import Handle, like
from lewis_agents.runtime.rule import ROW
from lewis_env.checks import Floats
from lewis_env.games.wiring import Wiring
from lewis_env.protocol import ROW_SUM_TOLERANCE, check_policy
from lewis_harness.engine.wiring_watcher import (
    ACTIONS,
    EVERY_ROW,
    OBSERVATIONS,
    WiringWatcher,
    wiring_watcher,
)


class _Rows(NamedTuple):
    values: Floats  # rows may be longer than the actions


class _Desk(NamedTuple):
    watcher: WiringWatcher
    example: _Rows

    def copy_policy(self, agent: int, row: int) -> None:
        """Nothing to do: `_take` has stored it."""


def _take(desk: _Desk, address: int, agent: int, only: int, must_sum_to_one: bool) -> bool:
    """Store a policy, or one row of it, from the `_Rows` at `address`. False if it is malformed."""
    watcher, given = desk.watcher, like(desk.example, address, 0).values
    seat, member = divmod(agent, watcher.members)
    actions = watcher.seats[seat, ACTIONS]
    rows = range(watcher.seats[seat, OBSERVATIONS]) if only == EVERY_ROW else range(only, only + 1)
    for row in rows:
        weights = given[row, :actions]
        total = lowest = 0.0
        for weight in weights:
            total, lowest = total + weight, min(lowest, weight)
        if must_sum_to_one and not (lowest >= 0 and abs(total - 1) <= ROW_SUM_TOLERANCE):
            return False
        if watcher.take_row(seat, member, row, weights, 1 / total):
            watcher.mark(agent, row)
    return True


def _passed(desk: _Desk, anew: bool) -> bool:
    if anew:
        desk.watcher.mark_everyone()
        desk.watcher.recount(desk)
    return desk.watcher.passed(desk)


class Judge:
    """`passed(anew)` says whether the policies read so far are above the threshold."""

    def __init__(self, wiring: Wiring, bar: float, greedy: bool) -> None:
        self.watcher = wiring_watcher(wiring, bar, greedy)
        self._inboxes = [np.zeros((seat.observations, seat.actions)) for seat in wiring.seats]
        self._inbox_handles = [Handle(_Rows(inbox)) for inbox in self._inboxes]
        self._handle = handle = Handle(_Desk(self.watcher, _Rows(self._inboxes[0])))
        take = kernel(_take, handle.form, "int64", "int64", "int64", "boolean")
        self._take = partial(take, handle.address)
        self.passed = partial(kernel(_passed, handle.form, "boolean"), handle.address)

    def read(self, player: "Player", change: int, row: int) -> None:
        if player.rows:  # a table rule's rows are read where they lie
            player.agent.rows()
            self._take(
                player.rows.address, player.number, row if change == ROW else EVERY_ROW, False
            )
            return
        inbox, address = self._inboxes[player.seat], self._inbox_handles[player.seat].address
        policy = player.agent.policy()
        usual = policy.__class__ is np.ndarray and policy.dtype.kind == "f"
        inbox[...] = policy if usual and policy.shape == inbox.shape else player.checked(policy)
        if not self._take(address, player.number, EVERY_ROW, True):
            inbox[...] = player.checked(policy)
            self._take(address, player.number, EVERY_ROW, False)


class Player:
    """An agent in its place. `labels[action]` is what the game calls its action."""

    __slots__ = ("agent", "labels", "name", "number", "reports", "reveals", "rows", "seat", "shape")

    def __init__(
        self, agent: Any, name: str, seat: int, number: int, rows: int, labels: list[int]
    ) -> None:
        self.agent, self.name, self.seat, self.number = agent, name, seat, number
        self.labels, self.shape = labels, (rows, len(labels))
        self.rows = Handle(_Rows(agent.rows())) if isinstance(agent, RuleAgent) else None
        self.reveals = hasattr(agent, "reveal")
        # Only our own agents' word is taken for what a game changed.
        self.reports = type(agent).__module__.startswith("lewis_agents.")

    def checked(self, policy: Any) -> Floats:
        name = f"{type(self.agent).__name__}.policy(), of {self.name},"
        return check_policy(policy, self.shape, name)
