"""Sums of products of tensors, planned once and then computed for many batches.

An array has an axis for each of its variables, and the batch last (of length 1 in a constant).
Arithmetic is elementwise, or one matrix product for each entry of the batch. So a result is the
same to the last bit in a batch of any size and in any memory layout, which `np.einsum` and
`np.sum` do not promise.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from operator import itemgetter, methodcaller
from typing import NamedTuple

import numpy as np

from lewis_env.checks import Floats, InputError, Ints
from lewis_env.games.script import Variable

Variables = tuple[Variable, ...]
Inputs = dict[int, Floats]
Compute = Callable[[Inputs], Floats]

MATRIX_PRODUCT = 200  # multiplications from which matmul is faster than elementwise arithmetic
MAX_ENTRIES = 1 << 29


class Tensor(NamedTuple):
    """`compute(inputs)` gives its array. `entries` is of the largest array on the way, per run."""

    variables: Variables
    compute: Compute
    inputs: frozenset[int] = frozenset()
    entries: int = 1


class Link(NamedTuple):
    """A table `[new, old]` that is never written out, since it is cheap to apply.

    `apply(array, axis)` multiplies by it and sums over `old`, whose axis becomes that of `new`.
    Without it the two variables are equal. With `values` in its place, `old` is `values[new]`.
    """

    new: Variable
    old: Variable
    apply: Callable[[Floats, int], Floats] | None
    values: Ints | None = None


def constant(variables: Variables, table: Floats) -> Tensor:
    array = table[..., None]
    return Tensor(variables, lambda inputs: array)


def total(array: Floats, axis: int = 0) -> Floats:
    """The sum along an axis, which is kept, by adding one half to the other."""
    if axis:
        return total(array.swapaxes(0, axis)).swapaxes(0, axis)
    while half := len(array) // 2:
        folded = array[:half] + array[half : 2 * half]
        if len(array) % 2:
            folded[:1] += array[-1:]
        array = folded
    return array


def contract(
    sizes: Sequence[int], tensors: Sequence[Tensor], links: Sequence[Link], kept: Variables
) -> Tensor:
    """The product of the tensors and links, summed over all variables that are not kept."""
    return _Planner(sizes, tensors, links).result(kept)


class _Planner:
    """Variable elimination: the variable with the smallest product around it goes first."""

    def __init__(
        self, sizes: Sequence[int], tensors: Sequence[Tensor], links: Sequence[Link]
    ) -> None:
        self.sizes, self.links = sizes, list(links)
        self.tensors = [self._diagonal(tensor) for tensor in tensors]

    def result(self, kept: Variables) -> Tensor:
        while True:
            left = {v for tensor in self.tensors for v in tensor.variables}
            left |= {v for link in self.links for v in (link.new, link.old)}
            if ready := [v for v in sorted(left - set(kept)) if self._can_go(v)]:
                self._eliminate(min(ready, key=self._cost), kept)
            elif self.links:  # what is left of them forms a loop, or joins kept variables
                link = self.links.pop()
                table = np.eye(self.sizes[link.old])
                table = link.apply(table, 0) if link.apply else table
                table = table if link.values is None else table[link.values]
                self.tensors.append(self._diagonal(constant((link.new, link.old), table)))
            else:
                ones = [self._ones((v,)) for v in kept if v not in left]
                return self._aligned(self._product(self.tensors + ones), kept)

    def _can_go(self, variable: Variable) -> bool:
        links = self._links_at(variable)
        return len(links) <= 1 and all(
            link.values is None or link.old == variable for link in links
        )

    def _cost(self, variable: Variable) -> tuple[int, int, int]:
        around = [tensor for tensor in self.tensors if variable in tensor.variables]
        entries = self._size(_union(around))
        return entries, len(around), sum(bool(tensor.inputs) for tensor in around)

    def _links_at(self, variable: Variable) -> list[Link]:
        return [link for link in self.links if variable in (link.new, link.old)]

    def _eliminate(self, variable: Variable, kept: Variables) -> None:
        around = [tensor for tensor in self.tensors if variable in tensor.variables]
        around = sorted(around, key=self._weight) or [self._ones((variable,))]
        self.tensors = [tensor for tensor in self.tensors if variable not in tensor.variables]
        if links := self._links_at(variable):
            self.links.remove(links[0])
            self.tensors.append(self._through(self._product(around), variable, links[0]))
            return
        needed = {*kept, *_union(self.tensors)}
        summed = tuple(v for v in _union(around) if v not in needed and not self._links_at(v))
        self.tensors.append(self._summed(around, summed))

    def _through(self, tensor: Tensor, variable: Variable, link: Link) -> Tensor:
        if link.values is not None:
            return self._looked_up(tensor, link)
        other = link.new if variable == link.old else link.old
        axis = tensor.variables.index(variable)
        renamed = tuple(other if v == variable else v for v in tensor.variables)
        if apply := link.apply:
            tensor = self._map(lambda array: apply(array, axis), renamed, tensor)
        return self._diagonal(tensor._replace(variables=renamed))

    def _looked_up(self, tensor: Tensor, link: Link) -> Tensor:
        """All that follow from `link.new` go at once, so that no array has both it and them."""
        lookups = [each for each in [link, *self.links] if each.values is not None]
        known = {each.old: each.values for each in lookups if each.new == link.new}
        known[link.new] = np.arange(self.sizes[link.new])
        rest = _without(tensor.variables, tuple(known))
        going = _without(tensor.variables, rest)
        read = itemgetter(tuple(known[variable] for variable in going))
        return self._map(read, (link.new, *rest), self._aligned(tensor, going + rest))

    def _summed(self, tensors: list[Tensor], summed: Variables) -> Tensor:
        first, second = self._product(tensors[:-1]), tensors[-1]
        shared = tuple(v for v in first.variables if v in second.variables)
        rows, columns = (_without(each.variables, shared) for each in (first, second))
        large = self._size(rows + summed + columns) >= MATRIX_PRODUCT
        # A constant table is worth it even for one column, as a feedback loop's transitions are.
        if rows and (columns or not first.inputs) and large and set(summed) <= set(shared):
            stack = _without(shared, summed)
            shape = [self.sizes[v] for v in stack + rows + columns]
            return self._map(
                lambda left, right: np.moveaxis(left @ right, 0, -1).reshape(*shape, -1),
                stack + rows + columns,
                self._matrices(first, stack, rows, summed),
                self._matrices(second, stack, summed, columns),
            )
        rest = _without(_union(tensors), summed)

        def add_up(array: Floats) -> Floats:
            for _ in summed:
                array = total(array)[0]
            return array

        return self._map(add_up, rest, self._aligned(self._product(tensors), summed + rest))

    def _matrices(self, tensor: Tensor, *groups: Variables) -> Tensor:
        """Batch first and contiguous, with an axis for each group, as matmul takes them."""
        order, shape = sum(groups, ()), [self._size(group) for group in groups]
        return self._map(
            lambda array: np.ascontiguousarray(np.moveaxis(array, -1, 0)).reshape(-1, *shape),
            order,
            self._aligned(tensor, order),
        )

    def _product(self, tensors: list[Tensor]) -> Tensor:
        def times(first: Tensor, second: Tensor) -> Tensor:
            both = _union([second, first])
            return self._map(np.multiply, both, *(self._aligned(t, both) for t in (first, second)))

        return reduce(times, sorted(tensors, key=self._weight)) if tensors else self._ones(())

    def _aligned(self, tensor: Tensor, variables: Variables) -> Tensor:
        """A view with these axes, of length 1 for a variable that the tensor does not have."""
        own = tensor.variables
        if own == variables:
            return tensor
        order = (*(own.index(v) for v in variables if v in own), len(own))
        if len(own) == len(variables):
            return self._map(methodcaller("transpose", order), variables, tensor)
        spread = tuple(slice(None) if v in own else None for v in variables)
        return self._map(lambda array: array.transpose(order)[spread], variables, tensor)

    def _diagonal(self, tensor: Tensor) -> Tensor:
        """A view with one axis for a variable that has several."""
        distinct = _union([tensor])
        if distinct == tensor.variables:
            return tensor
        axes, kept = [distinct.index(v) for v in tensor.variables], range(len(distinct))
        return self._map(
            lambda array: np.einsum(array, [*axes, ...], [*kept, ...]), distinct, tensor
        )

    def _map(self, function: Callable[..., Floats], variables: Variables, *of: Tensor) -> Tensor:
        entries = self._size(variables)
        if entries > MAX_ENTRIES:
            raise InputError(
                f"game is too large to measure exactly: that takes a table of {entries:,} entries, "
                f"and the limit is {MAX_ENTRIES:,}"
            )
        compute = _composed(function, *(tensor.compute for tensor in of))
        if needs := frozenset().union(*(tensor.inputs for tensor in of)):
            return Tensor(variables, compute, needs, max(entries, *(each.entries for each in of)))
        array = compute({})
        return Tensor(variables, lambda inputs: array)

    def _ones(self, variables: Variables) -> Tensor:
        return constant(variables, np.ones([self.sizes[v] for v in variables]))

    def _weight(self, tensor: Tensor) -> tuple[bool, int]:
        """Constants come first in a product, so that they are multiplied while planning."""
        return bool(tensor.inputs), self._size(tensor.variables)

    def _size(self, variables: Variables) -> int:
        return math.prod(self.sizes[v] for v in variables)


def _composed(
    function: Callable[..., Floats], first: Compute, second: Compute | None = None
) -> Compute:
    if second is None:
        return lambda inputs: function(first(inputs))
    return lambda inputs: function(first(inputs), second(inputs))


def _union(tensors: Sequence[Tensor]) -> Variables:
    return tuple(dict.fromkeys(v for tensor in tensors for v in tensor.variables))


def _without(variables: Variables, dropped: Variables) -> Variables:
    return tuple(v for v in variables if v not in dropped)
