"""A table for every agent of a script, all of one kind in one array."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from lewis_agents.runtime.portable import compiles
from lewis_agents.runtime.structs import StructList, aligned_zeros
from lewis_agents.runtime.table import Table
from lewis_env.checks import Ints


def agent_tables(
    examples: Sequence[Table], kinds: Ints, another: Callable[[int], Table]
) -> tuple[StructList[Table], list[NDArray[np.uint64]]]:
    """Agent i gets a copy of `examples[kinds[i]]`; where nothing is compiled, `another(kinds[i])`.

    Returns the tables by agent, and each kind's blocks `[copy, word]`, which must be kept alive.
    """
    tables, blocks, start = StructList(examples[0], len(kinds)), [], 0
    for table, count in zip(examples, np.bincount(kinds).tolist(), strict=True):
        copies = aligned_zeros(count * table.size, np.uint64).reshape(count, table.size)
        copies[:] = table.block
        blocks.append(copies)
        if compiles():
            tables.put_copies(start, table, table.block, copies)
        start += count
    if compiles():
        tables.places[np.argsort(kinds, kind="stable")] = tables.places.copy()
    else:
        for agent, kind in enumerate(kinds.tolist()):
            tables[agent] = another(kind)
    return tables, blocks
