"""A rule's state with its rows of probabilities kept ready. Agents and the engine both use it."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lewis_agents.native.compiler import out_of_line
from lewis_agents.native.sampling import LANES, Stream, pick
from lewis_agents.rows import TINY
from lewis_agents.rule import ALL, NOTHING, ROW, Move, Rule
from lewis_env.checks import Floats, InputError, Ints, refusal

BAD_ROW = "a rule's probabilities() must return one finite number, not negative, for each action"


class Table(NamedTuple):
    """`weights[row] * scale[row]` are a row's probabilities, as of the epoch in `stamps[row]`.

    An update of all rows only starts a new epoch: a row is worked out again when it is needed.
    """

    rule: Any
    state: Any
    rng: Any
    epoch: Ints
    stamps: Ints
    totals: Floats
    scale: Floats
    weights: Floats
    sums: Floats
    block: NDArray[np.uint64]  # the memory of all the arrays above; the stream's key is first

    def restart(self, blank: NDArray[np.uint64], key: Any) -> None:
        block = self.block
        for index in range(len(block)):
            block[index] = blank[index]
        block[0] = key
        self.rule.randomize(self.state, self.rng)

    def act(self, observation: int) -> int:
        self.freshen(observation)
        limit = self.rng.random() * self.totals[observation]
        return pick(self.sums[observation], limit)

    def learn(self, observation: int, action: int, payoff: float) -> int:
        """Update after `act`, and return what changed."""
        probability = self.weights[observation, action] / self.totals[observation]
        move = Move(observation, action, payoff, probability, self.rng)
        changed = _as_change(self.rule.update(self.state, move))
        if changed == ROW:
            self.refresh(observation)
        elif changed != NOTHING:
            self.epoch[0] += 1
            return ALL
        return changed

    def watch(self, observation: int, true_type: int, signal: int, response: int) -> int:
        changed = _as_change(self.rule.reveal(self.state, true_type, signal, response))
        if changed == NOTHING:
            return NOTHING
        if changed == ROW:
            refresh_row(self, observation)
            return ROW
        self.epoch[0] += 1
        return ALL

    def export(self, flat: Floats, start: int, labels: Ints) -> int:
        """Write the policy from `start` on, its actions renamed by `labels` if there are any."""
        rows, actions = self.weights.shape
        for row in range(rows):
            self.freshen(row)
            for action in range(actions):
                column = labels[action] if len(labels) else action
                flat[start + column] = self.weights[row, action] * self.scale[row]
            start += actions
        return start

    def freshen(self, row: int) -> None:
        if self.stamps[row] != self.epoch[0]:
            refresh_row(self, row)

    def refresh(self, row: int) -> None:
        weights, sums = self.weights[row], self.sums[row]
        given = self.rule.probabilities(self.state, row, weights)
        if len(given) != len(weights):
            raise InputError(BAD_ROW)
        total = lowest = 0.0
        for action in range(len(weights)):
            weight = given[action]
            total += weight
            lowest = min(lowest, weight)
            weights[action], sums[action] = weight, total
        if not (lowest >= 0 and 4 * TINY <= total < math.inf):
            total = _rescue(weights, sums, lowest, total)
        self.totals[row], self.scale[row], self.stamps[row] = total, 1 / total, self.epoch[0]


@out_of_line
def refresh_row(table: Table, row: int) -> None:
    table.refresh(row)


@out_of_line
def _rescue(weights: Floats, sums: Floats, lowest: float, total: float) -> float:
    """Scale up weights so small that a draw would lose digits. If all are 0, all are alike."""
    if not (lowest >= 0 and total < math.inf):
        raise InputError(BAD_ROW)
    running = 0.0
    for action in range(len(weights)):
        weights[action] = weights[action] / total if total > 0 else 1.0
        running += weights[action]
        sums[action] = running
    return running


def _as_change(answer: Any) -> int:
    return ALL if answer is None else int(answer)


def new_table(rule: Rule, observations: int, actions: int, members: int = 1) -> tuple[Table, Any]:
    """A blank table, and memory `[member, word]` of which it takes up the first row."""
    state = rule.start(observations, actions)
    parts = state if isinstance(state, tuple) else (state,)
    if not all(isinstance(part, np.ndarray) and part.dtype.kind in "biuf" for part in parts):
        name = f"the result of {type(rule).__name__}.start()"
        raise refusal(name, "a NumPy array of numbers, or a tuple of them", state)
    sums = np.full((observations, -(-actions // LANES) * LANES), np.inf)
    rows = np.zeros(observations, np.int64), np.ones(observations), np.ones(observations)
    weights = np.zeros((observations, actions))
    arrays = [np.zeros(1, np.uint64), np.ones(1, np.int64), *rows, weights, *parts, sums]
    offsets = [0]
    for array in arrays:
        offsets.append(offsets[-1] + -(-array.nbytes // 8))
    # Rows of sums start on a cache line.
    offsets[-2] += -offsets[-2] % LANES
    memory = _aligned(members, offsets[-2] + sums.size)
    key, epoch, stamps, totals, scale, weights, *copies, sums = _placed(memory[0], arrays, offsets)
    if not isinstance(state, tuple):
        state = copies[0]
    else:
        state = state._make(copies) if hasattr(state, "_make") else tuple(copies)
    table = Table(rule, state, Stream(key), epoch, stamps, totals, scale, weights, sums, memory[0])
    return table, memory


def _aligned(members: int, words: int) -> NDArray[np.uint64]:
    spare = np.zeros(members * words + LANES, np.uint64)
    start = -(spare.ctypes.data // 8) % LANES
    return spare[start : start + members * words].reshape(members, words)


def _placed(block: Any, arrays: list[Any], offsets: list[int]) -> Iterator[Any]:
    for array, offset in zip(arrays, offsets, strict=False):
        view: Any = np.ndarray(array.shape, array.dtype, block, 8 * offset)
        view[...] = array
        yield view
