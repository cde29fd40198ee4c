"""The built-in feed-forward network of many runs at once, with its gradient by hand.

Its inputs are one-hot, so the first layer only adds up a few columns of its weights.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from lewis_agents.neural.loops import ONE, Singles, tanh
from lewis_agents.runtime.compiler import over_arrays
from lewis_env.checks import Ints


class Perceptron:
    """An `Evaluation` of the inputs whose ones are at `places[run, row]`."""

    def __init__(self, parameters: Sequence[Singles], places: Ints) -> None:
        weight, bias, *output = parameters
        self._places, self._columns = places, _transposed(weight)
        self._units = np.empty((*places.shape[:2], bias.shape[1]), np.float32)
        _add_columns(self._columns, bias, places, bool(output), self._units)
        self.logits, self._output = torch.from_numpy(self._units), output
        if output:
            weight, bias = map(torch.from_numpy, (_transposed(output[0]), output[1][:, None]))
            self.logits = torch.baddbmm(bias, self.logits, weight)

    def gradients(self, slopes: Tensor) -> list[Singles]:
        by_output = []
        if self._output:
            by_weight = torch.from_numpy(self._units.swapaxes(1, 2)).bmm(slopes)
            by_output = [by_weight.numpy().swapaxes(1, 2), slopes.sum(1).numpy()]
            slopes = slopes.bmm(torch.from_numpy(np.ascontiguousarray(self._output[0])))
        by_column = np.zeros(self._columns.shape, np.float32)
        known = np.ascontiguousarray(slopes.numpy()), self._units, self._places, bool(by_output)
        _spread_columns(*known, by_column)
        # Each row has added its slopes to one column for each part.
        by_bias = torch.from_numpy(by_column).sum(1).numpy() / self._places.shape[2]
        return [by_column.swapaxes(1, 2), by_bias, *by_output]


def _transposed(matrices: Singles) -> Singles:
    return np.ascontiguousarray(matrices.swapaxes(1, 2))


@over_arrays
def _add_columns(
    columns: Singles, bias: Singles, places: Ints, squashed: bool, units: Singles
) -> None:
    runs, rows, count = units.shape
    for run in range(runs):
        for row in range(rows):
            place = places[run, row, 0]
            for unit in range(count):
                units[run, row, unit] = bias[run, unit] + columns[run, place, unit]
            for part in range(1, places.shape[2]):
                place = places[run, row, part]
                for unit in range(count):
                    units[run, row, unit] += columns[run, place, unit]
        if squashed:
            sums = units[run].reshape(-1)
            for entry in range(len(sums)):
                sums[entry] = tanh(sums[entry])


@over_arrays
def _spread_columns(
    slopes: Singles, units: Singles, places: Ints, squashed: bool, by_column: Singles
) -> None:
    """If the units were `squashed`, it overwrites `slopes`."""
    runs, rows, count = units.shape
    for run in range(runs):
        if squashed:
            by_sum, values = slopes[run].reshape(-1), units[run].reshape(-1)
            for entry in range(len(values)):
                by_sum[entry] *= ONE - values[entry] * values[entry]
        for row in range(rows):
            for part in range(places.shape[2]):
                place = places[run, row, part]
                for unit in range(count):
                    by_column[run, place, unit] += slopes[run, row, unit]
