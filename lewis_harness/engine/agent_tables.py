"""A table for every agent of a script, all of one move in one array."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from lewis_agents.runtime.portable import compiles
from lewis_agents.runtime.structs import StructList, aligned_zeros
from lewis_agents.runtime.table import Table


def agent_tables(
    by_move: Sequence[Table], members: int, another: Callable[[int], Table]
) -> tuple[StructList[Table], list[NDArray[np.uint64]]]:
    """The tables by agent, and each move's blocks `[member, word]`, which must be kept alive.

    Where nothing is compiled, `another(move)` makes each member's table.
    """
    tables, blocks = StructList(by_move[0], len(by_move) * members), []
    for move, table in enumerate(by_move):
        copies = aligned_zeros(members * table.size, np.uint64).reshape(members, table.size)
        copies[:] = table.block
        blocks.append(copies)
        if compiles():
            tables.put_copies(move * members, table, table.block, copies)
        else:
            for member in range(members):
                tables[move * members + member] = another(move)
    return tables, blocks
