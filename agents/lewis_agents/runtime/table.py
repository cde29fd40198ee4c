"""An agent's rows of probabilities, kept ready to draw from. Agents and the engine both use it."""

import math
import sys
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from lewis_agents.runtime.equations import ALL, ROW
from lewis_agents.runtime.portable import call
from lewis_agents.runtime.sampling import Stream
from lewis_agents.runtime.structs import Struct
from lewis_env.checks import Floats, Ints

GROUP = 4  # rows are padded with zeros to whole groups, which are summed and searched at once
AUDIT_EVERY = 16  # games of a user's rule
TINY = sys.float_info.min
NO_ACTION = -1
RAISED, BAD_ROW, UNREPORTED = 1, 2, 3  # alarms
Function = Callable[..., int]


class Table(Struct):
    """A row's weights begin at `row * width`, and hold if its stamp is the current epoch.

    A change of all rows starts a new epoch, and each is worked out again when it is needed.
    A fault sets `alarm[0]`. What is played after that is safe, and must be thrown away.
    """

    shape = ("size", "watches", "randomizes", "audited", "observations", "actions", "width")

    block: NDArray[np.uint64]  # the memory of the arrays below but `alarm`, and of the rule's state
    size: int  # of the block
    binding: object
    update: Function  # these four are the rule's, in `binding`
    refresh: Function  # the same, for calls that are too rare to be inlined
    reveal: Function
    randomize: Function
    settle: Function  # and these are below
    audit: Function
    audit_some: Function
    watches: bool
    randomizes: bool
    audited: bool
    observations: int
    actions: int
    width: int
    alarm: Ints
    draws: Stream  # for choosing actions; the rule's own stream is the block's first word
    epoch: Ints  # and after it the number of games
    stamps: Ints
    scales: Floats  # by row: 1 over its total weight
    weights: Floats
    sums: Floats  # running, by row
    out: Floats

    def restart(self, blank: NDArray[np.uint64], key: np.uint64) -> None:
        block = self.block
        for index in range(self.size):
            block[index] = blank[index]
        if not self.randomizes and self.stamps[0] != self.epoch[0]:
            for row in range(self.observations):
                call(self.refresh, self.binding, self, row, NO_ACTION, 0.0)
            for index in range(self.size):
                blank[index] = block[index]  # so that later runs begin with their rows ready
        block[0], self.draws.key[0] = key, ~key
        if self.randomizes:
            call(self.randomize, self.binding, self, 0, 0, 0.0)

    def freshen(self, row: int) -> None:
        if self.stamps[row] != self.epoch[0]:
            call(self.refresh, self.binding, self, row, NO_ACTION, 0.0)

    def choose(self, row: int, u: float) -> int:
        """The first action whose running sum is above u, with no branch that depends on u."""
        self.freshen(row)
        sums, start, groups = self.sums, row * self.width, self.width >> 2
        limit, found = u * sums[start + self.width - 1], start
        while groups > 8:
            step = GROUP * (groups >> 2)
            end = found + step - 1
            passed = int(sums[end] <= limit) + (sums[end + step] <= limit)
            found += step * (passed + (sums[end + 2 * step] <= limit))
            groups -= 3 * (groups >> 2)
        end = found + GROUP * (groups - 1) - 1
        first = found
        while end > first:
            found += GROUP * (sums[end] <= limit)
            end -= GROUP
        found += int(sums[found] <= limit) + (sums[found + 1] <= limit) + (sums[found + 2] <= limit)
        return min(found - start, self.actions - 1)

    def learn(self, row: int, action: int, payoff: float) -> int:
        """Update after `choose`, and return what changed."""
        return call(self.update, self.binding, self, row, action, payoff)

    def watch(self, row: int, true_type: int, signal: int, response: int) -> int:
        changed = call(self.reveal, self.binding, self, true_type, signal, 1.0 * response)
        self.epoch[0] += changed == ALL
        self.stamps[row] -= changed == ROW
        return changed

    def export(self, policy: Floats, start: int, labels: Ints) -> int:
        """Write the policy from `start` on, its actions renamed by `labels`. Returns its end."""
        for row in range(self.observations):
            self.export_row(policy, start + row * self.actions, row, labels)
        return start + self.observations * self.actions

    def export_row(self, policy: Floats, start: int, row: int, labels: Ints) -> None:
        if self.audited:
            call(self.audit, self, row)
        self.freshen(row)
        weights, first = self.weights, row * self.width
        total = self.sums[first + self.width - 1]
        for action in range(self.actions):
            policy[start + labels[action]] = weights[first + action] / total


def settle(table: Table, row: int) -> int:
    """Sum a row's new weights. Each group waits for one addition of the group before."""
    weights, sums, start, total = table.weights, table.sums, row * table.width, 0.0
    index, end = start, start + table.width
    while index < end:
        one = weights[index]
        two = one + weights[index + 1]
        three = two + weights[index + 2]
        sums[index], sums[index + 1], sums[index + 2] = total + one, total + two, total + three
        total += three + weights[index + 3]
        sums[index + 3] = total
        index += GROUP
    if table.audited:
        for action in range(table.actions):
            table.out[action] = 0.0
            if weights[start + action] < 0:
                total = math.nan
    if not TINY <= total <= 1e300:  # no weight at all means all actions alike
        if not total < TINY:
            table.alarm[0] = table.alarm[0] or BAD_ROW
        total, index = 0.0, start
        while index < end:
            weights[index] = index < start + table.actions
            total = sums[index] = total + weights[index]
            index += 1
    table.scales[row], table.stamps[row] = 1 / total, table.epoch[0]
    return ROW


def audit(table: Table, row: int) -> int:
    """Catch a user's rule that changed a row without saying so."""
    if table.stamps[row] == table.epoch[0]:
        before = _checksum(table, row)
        call(table.refresh, table.binding, table, row, NO_ACTION, 0.0)
        if abs(_checksum(table, row) - before) > 1e-6:
            table.alarm[0] = table.alarm[0] or UNREPORTED
    return 0


def audit_some(table: Table) -> int:
    games = table.epoch[1] = table.epoch[1] + 1
    if games % AUDIT_EVERY == 0:
        call(table.audit, table, games // AUDIT_EVERY % table.observations)
    return 0


def _checksum(table: Table, row: int) -> float:
    """Tells rows apart, with no copy."""
    total = 0.0
    for action in range(table.actions):
        total += table.weights[row * table.width + action] * math.sqrt(action + 1)
    return total * table.scales[row]
