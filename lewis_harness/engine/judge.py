"""Follows the policies of Python agents, and holds their actions against them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from lewis_agents.runtime.agent import RuleAgent
from lewis_agents.runtime.compiler import Program
from lewis_agents.runtime.equations import ALL, ROW
from lewis_agents.runtime.structs import Struct
from lewis_agents.runtime.table import Table
from lewis_agents.runtime.table_making import empty_table
from lewis_env.checks import Floats, InputError, Ints
from lewis_env.games.script import Script
from lewis_env.protocol import ROW_SUM_TOLERANCE, check_policy
from lewis_harness.engine.agent_tables import agent_tables
from lewis_harness.engine.script_watcher import ScriptWatcher, script_watcher

NO_ACTION = -1
SOUND, MALFORMED, CONTRADICTED = range(3)
STAKES = (0.02, 0.3, 0.9)
GUESSES = 3
ALARM = 1e14  # an honest agent gets there with a chance below 1e-13 a game
LEAST_CHANCE = 1e-6  # so that no single action is proof
CONTRADICTION = (
    "the actions of {}, as {}, contradict its policy(), by which runs are measured. policy() must "
    "give the probabilities with which act() chooses now, exploration included. To judge its "
    'greedy choices, give criterion="greedy"'
)


class Player:
    """An agent in its place. `labels[action]` is what the game calls its action."""

    __slots__ = ("agent", "labels", "move", "name", "number", "read", "reports", "reveals", "shape")

    def __init__(
        self, agent: Any, name: str, move: int, number: int, rows: int, labels: list[int]
    ) -> None:
        self.agent, self.name, self.move, self.number = agent, name, move, number
        self.labels, self.shape = labels, (rows, len(labels))
        self.reveals = hasattr(agent, "reveal")
        # Only our own agents' word is taken for what a game changed, and for how they choose.
        self.reports = type(agent).__module__.startswith("lewis_agents.")
        self.read: Callable[[], Any] | None = getattr(agent, "policy", None)

    def checked(self, policy: object) -> Floats:
        name = f"{type(self.agent).__name__}.policy(), of {self.name},"
        return check_policy(policy, self.shape, name)


class Records(Struct):
    """Each agent's last policy, in its table, and the evidence that it does not play by it.

    The evidence is the wealth of some bets on the next action, at the odds that the policy gives,
    with a new unit of money in every game (Shiryaev and Roberts' statistic). They guess that the
    action is any at all, not the likeliest, or the last one for that observation. If the policy is
    true, no bet gains on average, whatever the agent learns.
    """

    watcher: ScriptWatcher
    inbox: Floats
    wealth: Floats  # by agent, guess and stake
    last_actions: Ints  # by agent and observation
    most_rows: int

    def contradicts(self, agent: int, row: int, action: int) -> bool:
        table = self.watcher.tables[agent]
        start, likeliest = row * table.width, 0
        for other in range(table.actions):
            if table.weights[start + other] > table.weights[start + likeliest]:
                likeliest = other
        odds = 1 / max(table.weights[start + action] * table.scales[row], LEAST_CHANCE)
        unlikely = max(1 - table.weights[start + likeliest] * table.scales[row], LEAST_CHANCE)
        last = agent * self.most_rows + row
        returns = (
            odds / table.actions,
            (action != likeliest) / unlikely,
            odds * (action == self.last_actions[last]),
        )
        self.last_actions[last] = action
        richest, bet = 0.0, agent * GUESSES * len(STAKES)
        for gain in returns:
            for stake in STAKES:
                self.wealth[bet] = (self.wealth[bet] + 1) * (1 - stake + stake * gain)
                richest = max(richest, self.wealth[bet])
                bet += 1
        return richest > ALARM

    def store(self, agent: int) -> bool:
        """Take the policy in the inbox. False if it is malformed."""
        table: Table = self.watcher.tables[agent]
        for row in range(table.observations):
            total, sound, new = 0.0, True, False
            for action in range(table.actions):
                weight, place = self.inbox[row * table.actions + action], row * table.width + action
                total, sound = total + weight, sound & (weight >= 0)
                new |= table.weights[place] != weight
                table.weights[place] = weight
            if not (sound and abs(total - 1) <= ROW_SUM_TOLERANCE):
                return False
            table.scales[row] = 1 / total
            if new:
                self.watcher.notice(agent, row, ROW)
        return True


def _take(records: Records, agent: int, row: int, action: int) -> int:
    if action != NO_ACTION and records.contradicts(agent, row, action):
        return CONTRADICTED
    return SOUND if records.store(agent) else MALFORMED


def _notice(records: Records, agent: int, row: int, change: int) -> None:
    records.watcher.notice(agent, row, change)


def _passed(records: Records) -> bool:
    return records.watcher.passed()


class Judge:
    """`passed()` says whether the policies read so far are above the bar, if there is one."""

    def __init__(self, script: Script, bar: float | None, greedy: bool) -> None:
        shapes = [(move.observations, move.actions) for move in script.moves]
        tables, self._blocks = agent_tables(
            [empty_table(*shape) for shape in shapes],
            script.members,
            lambda move: empty_table(*shapes[move]),
        )
        self._own_places = tables.places.copy()
        agents, most_rows = len(shapes) * script.members, max(rows for rows, _ in shapes)
        inbox = np.zeros(max(rows * actions for rows, actions in shapes))
        self._inboxes = [inbox[: rows * actions].reshape(rows, actions) for rows, actions in shapes]
        self._records = Records(
            script_watcher(script, tables, bar, greedy),
            inbox,
            np.zeros(agents * GUESSES * len(STAKES)),
            np.zeros(agents * most_rows, np.int64),
            most_rows,
        )
        self._program = program = Program(self._records, "the judge of policies")
        self._take = program.bind(_take)
        self._notice = program.bind(_notice)
        self.passed = program.bind(_passed) if bar is not None else bool

    def begin(self, players: Sequence[Player]) -> None:
        records, tables = self._records, self._records.watcher.tables
        records.wealth[:], records.last_actions[:] = 0, NO_ACTION
        tables.places[:] = self._own_places
        for player in players:
            labels = records.watcher.labels[player.move]
            labels.names[:] = player.labels
            if isinstance(agent := player.agent, RuleAgent):
                player.read = partial(agent.policy, audit=False)
                if agent.program.handle:  # its table is read where it lies
                    tables.places[player.number] = agent.program.handle.address, 0
                    player.read = None
            self.read(player, ALL)
            self._notice(player.number, 0, ALL)

    def read(self, player: Player, change: int, row: int = 0, action: int = NO_ACTION) -> None:
        """Take a player's new policy. `action` is what it chose in `row` by the last one."""
        if player.read is None:
            self._notice(player.number, row, change)
            return
        inbox, policy = self._inboxes[player.move], player.read()
        usual = policy.__class__ is np.ndarray and policy.dtype.kind == "f"
        inbox[...] = policy if usual and policy.shape == inbox.shape else player.checked(policy)
        found = self._take(player.number, row, NO_ACTION if player.reports else action)
        if found == CONTRADICTED:
            raise InputError(CONTRADICTION.format(type(player.agent).__name__, player.name))
        if found == MALFORMED:
            inbox[...] = player.checked(policy)
            self._take(player.number, row, NO_ACTION)
