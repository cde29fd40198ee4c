"""A rule's state with its rows of probabilities kept ready. Agents and the engine both use it."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lewis_agents.rules.rows import TINY
from lewis_agents.runtime.lanes import as_row, normalise, padded, pick, sums_width
from lewis_agents.runtime.marks import out_of_line
from lewis_agents.runtime.records import Known, aligned_zeros
from lewis_agents.runtime.rule import ALL, NOTHING, ROW, Move, Rule
from lewis_agents.runtime.sampling import Stream
from lewis_env.checks import Floats, InputError, Ints, refusal

BAD_ROW = "a rule's probabilities() must return one finite number, not negative, for each action"
UNREPORTED = (
    "a row's probabilities changed, but the rule's update() did not say so. Return ROW if only the "
    "played row can change, and else ALL. probabilities() must depend on the state alone"
)


class Table(NamedTuple):
    """`shares[row]` are a row's probabilities, as of the epoch in `stamps[row]`.

    An update lowers one stamp or starts a new epoch: a row is worked out again when it is needed.
    Rows of `shares`, and of their running `sums`, are padded to whole vectors.
    """

    rule: Any
    randomizes: bool
    watches: Known
    reports_changes: Known
    audited: Known  # a user's rule
    state: Any
    frozen: Any  # the same arrays, read-only
    rng: Any  # for the rule
    draws: Any  # for choosing actions
    epoch: Ints
    stamps: Ints
    out: Floats  # one entry for each action
    shares: Floats
    sums: Floats
    block: NDArray[np.uint64]  # the memory of all the arrays above; the streams' keys are first

    def restart(self, blank: NDArray[np.uint64], key: Any) -> None:
        block = self.block
        for index in range(len(block)):
            block[index] = blank[index]
        block[0], block[1] = key, ~key
        self.rule.randomize(self.state, self.rng)
        if self.stamps[0] != self.epoch[0]:
            for row in range(len(self.stamps)):
                refresh_row(self, row)
            for index in range(0 if self.randomizes else len(block)):
                blank[index] = block[index]  # so that later runs start with their rows ready

    def act(self, observation: int) -> int:
        return self.choose(observation, self.draws.random())

    def choose(self, observation: int, u: float) -> int:
        self.freshen(observation)
        return pick(self.sums[observation], self.shares.shape[1], u)

    def learn(self, observation: int, action: int, payoff: float) -> int:
        """Update after `act`, and return what changed."""
        move = Move(observation, action, payoff, self.shares[observation, action], self.rng)
        return self.outdate(observation, self.rule.update(self.state, move))

    def watch(self, observation: int, true_type: int, signal: int, response: int) -> int:
        if not self.watches:
            return NOTHING
        return self.outdate(observation, self.rule.reveal(self.state, true_type, signal, response))

    def outdate(self, row: int, answer: Any) -> int:
        changed = ALL if answer is None else int(answer)
        if (changed != NOTHING) & (changed != ROW) | (not self.reports_changes):
            self.epoch[0] += 1
            return ALL
        self.stamps[row] -= changed
        return changed

    def export(self, flat: Floats, start: int, labels: Ints) -> int:
        """Write the policy from `start` on, its actions renamed by `labels`."""
        actions = len(self.out)
        for row in range(len(self.stamps)):
            self.confirm(row)
            for action in range(actions):
                flat[start + labels[action]] = self.shares[row, action]
            start += actions
        return start

    def confirm(self, row: int) -> None:
        """Freshen a row, and catch a user's rule that changed it without saying so."""
        if self.audited and self.stamps[row] == self.epoch[0]:
            _audit(self, row)
        self.freshen(row)

    def freshen(self, row: int) -> None:
        if self.stamps[row] != self.epoch[0]:
            refresh_row(self, row)

    def row(self, row: int) -> Floats:
        return self.shares[row, : len(self.out)]

    def weigh(self, row: int) -> None:
        """The first half of a refresh. Weights that were just written to `out` are slow to read."""
        for action in range(len(self.out) if self.audited else 0):
            self.out[action] = 0.0
        weights = as_row(self.rule.probabilities(self.frozen, row, self.out))
        if len(weights) != len(self.out):
            raise InputError(BAD_ROW)
        if weights.ctypes.data != self.out.ctypes.data:
            self.store(row, weights)

    def settle(self, row: int) -> None:
        if self.stamps[row] != self.epoch[0]:
            self.store(row, self.out)

    def store(self, row: int, weights: Floats) -> None:
        total = normalise(weights, self.shares[row], self.sums[row])
        if not (total >= TINY) & (total <= 1e300):
            _make_uniform(self, row, total)
        self.stamps[row] = self.epoch[0]


@out_of_line
def refresh_row(table: Table, row: int) -> None:
    table.weigh(row)
    table.settle(row)


@out_of_line
def _audit(table: Table, row: int) -> None:
    shares, difference = table.row(row), 0.0
    for action in range(len(shares)):
        difference += shares[action] * math.sqrt(action + 1)  # tells rows apart, with no copy
    table.stamps[row] -= 1
    refresh_row(table, row)
    for action in range(len(shares)):
        difference -= shares[action] * math.sqrt(action + 1)
    if abs(difference) > 1e-6:
        raise InputError(UNREPORTED)


@out_of_line
def _make_uniform(table: Table, row: int, total: float) -> None:
    if not total < TINY:
        raise InputError(BAD_ROW)
    out = table.out
    for action in range(len(out)):
        out[action] = 1.0
    normalise(out, table.shares[row], table.sums[row])


def new_table(rule: Rule, observations: int, actions: int) -> Table:
    state = rule.start(observations, actions)
    parts = state if isinstance(state, tuple) else (state,)
    if not all(isinstance(part, np.ndarray) and part.dtype.kind in "biuf" for part in parts):
        name = f"the result of {type(rule).__name__}.start()"
        raise refusal(name, "a NumPy array of numbers, or a tuple of them", state)
    keys, counters = (
        np.zeros((2, 1), np.uint64),
        [np.ones(1, np.int64), np.zeros(observations, np.int64)],
    )
    arrays = [
        keys,
        *counters,
        *parts,
        np.zeros(actions),
        np.zeros((observations, padded(actions))),
        np.full((observations, sums_width(actions)), np.inf),
    ]
    offsets = [0]
    for array in arrays:
        end = offsets[-1] + -(-array.nbytes // 8)
        offsets.append(end if len(offsets) < 3 else padded(end))  # rows start on a cache line
    block = aligned_zeros(offsets[-1], np.uint64)
    keys, epoch, stamps, *copies, out, shares, sums = _placed(block, arrays, offsets)
    frozen = [copy.view() for copy in copies]
    for view in frozen:
        view.flags.writeable = False
    randomizes = type(rule).randomize is not Rule.randomize
    flags = Known(rule.watches), Known(rule.reports_changes), Known(not rule.built_in)
    states = _shaped_like(state, copies), _shaped_like(state, frozen)
    streams = Stream(keys[0]), Stream(keys[1])
    return Table(
        rule, randomizes, *flags, *states, *streams, epoch, stamps, out, shares, sums, block
    )


def _shaped_like(state: Any, arrays: list[Any]) -> Any:
    if not isinstance(state, tuple):
        return arrays[0]
    return state._make(arrays) if hasattr(state, "_make") else tuple(arrays)


def _placed(block: Any, arrays: list[Any], offsets: list[int]) -> Iterator[Any]:
    for array, offset in zip(arrays, offsets, strict=False):
        view: Any = np.ndarray(array.shape, array.dtype, block, 8 * offset)
        view[...] = array
        yield view
