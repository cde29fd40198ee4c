"""What Python asks of a single table, each compiled once for all rules."""

import numpy as np

from lewis_agents.runtime.portable import call
from lewis_agents.runtime.table import Table


class Alarm(Exception):
    """The table's alarm is set. `table_making.fault_of` tells the cause."""


def begin(table: Table, key: int) -> int:
    table.restart(table.block, np.uint64(key))
    return _unless_alarmed(table, 0)


def act(table: Table, observation: int) -> int:
    return _unless_alarmed(table, table.choose(observation, table.draws.random()))


def learn(table: Table, observation: int, action: int, payoff: float) -> int:
    table.freshen(observation)
    return _unless_alarmed(table, table.learn(observation, action, payoff))


def watch(table: Table, observation: int, true_type: int, signal: int, response: int) -> int:
    return _unless_alarmed(table, table.watch(observation, true_type, signal, response))


def freshen(table: Table, rows: int, audit: bool) -> int:
    """The first `rows` rows."""
    for row in range(rows):
        if audit and table.audited:
            call(table.audit, table, row)
        table.freshen(row)
    return _unless_alarmed(table, 0)


def _unless_alarmed(table: Table, result: int) -> int:
    if table.alarm[0]:
        raise Alarm
    return result
