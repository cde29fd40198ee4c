"""Follows the policies of Python agents, and holds their actions against them."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from lewis_agents.runtime.agent import RuleAgent
from lewis_agents.runtime.compiler import Program
from lewis_agents.runtime.equations import ALL, ROW
from lewis_agents.runtime.structs import Struct
from lewis_agents.runtime.table import NO_ACTION, Table
from lewis_agents.runtime.table_making import empty_table
from lewis_env.checks import Floats, InputError, Ints
from lewis_env.games.script import Scripted
from lewis_env.games.tabular import as_tables
from lewis_env.measures import exact
from lewis_env.protocol import ROW_SUM_TOLERANCE
from lewis_harness.engine.agent_tables import agent_tables
from lewis_harness.engine.players import Player
from lewis_harness.engine.playing import by_move
from lewis_harness.engine.script_watcher import ScriptWatcher, script_watcher

SOUND, MALFORMED, CONTRADICTED = range(3)
STAKES = (0.02, 0.3, 0.9)
GUESSES = 3
ALARM = 1e14  # an honest agent gets there with a chance below 1e-13 a game
LEAST_CHANCE = 1e-6  # so that no single action is proof
MOST_BETS = 1024  # games of a batch
CONTRADICTION = (
    "the actions of {}, as {}, contradict its policy(), by which runs are measured. policy() must "
    "give the probabilities with which {}() chooses now, exploration included. To judge its "
    'greedy choices, give criterion="greedy"'
)


class Records(Struct):
    """Each agent's last policy, in its table, and the evidence that it does not play by it.

    The evidence is the wealth of some bets on the next action, at the odds that the policy gives,
    with a new unit of money in every game (Shiryaev and Roberts' statistic). They guess that the
    action is any at all, not the likeliest, or the last one for that observation. If the policy is
    true, no bet gains on average, whatever the agent learns.

    A batch is one bet, spread over its games, since an agent may explore for all of them at once.
    """

    watcher: ScriptWatcher
    inbox: Floats
    rows: Ints  # of the games to bet on
    actions: Ints
    wealth: Floats  # by agent, guess and stake
    last_actions: Ints  # by agent and observation
    most_rows: int

    def contradicts(self, agent: int, games: int) -> bool:
        table, lasts = self.watcher.tables[agent], agent * self.most_rows
        on_any = on_unlikely = on_last = 0.0
        for game in range(games):
            row, action = self.rows[game], self.actions[game]
            start, likeliest = row * table.width, 0
            for other in range(table.actions):
                if table.weights[start + other] > table.weights[start + likeliest]:
                    likeliest = other
            odds = 1 / max(table.weights[start + action] * table.scales[row], LEAST_CHANCE)
            unlikely = max(1 - table.weights[start + likeliest] * table.scales[row], LEAST_CHANCE)
            on_any += odds / table.actions
            on_unlikely += (action != likeliest) / unlikely
            on_last += odds * (action == self.last_actions[lasts + row])
        for game in range(games):
            self.last_actions[lasts + self.rows[game]] = self.actions[game]
        richest, bet = 0.0, agent * GUESSES * len(STAKES)
        for gain in (on_any, on_unlikely, on_last):
            for stake in STAKES:
                self.wealth[bet] = (self.wealth[bet] + 1) * (1 - stake + stake * gain / games)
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


def _take(records: Records, agent: int, games: int, row: int, action: int) -> int:
    """The first of the games to bet on is passed, which is faster than writing to an array."""
    records.rows[0], records.actions[0] = row, action
    if games and records.contradicts(agent, games):
        return CONTRADICTED
    return SOUND if records.store(agent) else MALFORMED


def _notice(records: Records, agent: int, row: int, change: int) -> None:
    records.watcher.notice(agent, row, change)


def _passed(records: Records) -> bool:
    return records.watcher.passed()


class Judge:
    """After `decide()`, `above` says whether the policies read so far pass the bar, if any."""

    def __init__(self, game: Scripted, kinds: Ints, bar: float | None, greedy: bool) -> None:
        script = self._script = game.script
        shapes = [(move.observations, move.actions) for move in script.moves]
        moves = np.arange(len(shapes)).repeat(script.members)
        tables, self._blocks = agent_tables(
            [empty_table(*shape) for shape in shapes],
            moves,
            lambda move: empty_table(*shapes[move]),
        )
        self._own_places = tables.places.copy()
        agents, most_rows = len(shapes) * script.members, max(rows for rows, _ in shapes)
        inbox = np.zeros(max(rows * actions for rows, actions in shapes))
        self._inboxes = [inbox[: rows * actions].reshape(rows, actions) for rows, actions in shapes]
        self._records = Records(
            script_watcher(game, tables, kinds, bar, greedy),
            inbox,
            np.zeros(MOST_BETS, np.int64),
            np.zeros(MOST_BETS, np.int64),
            np.zeros(agents * GUESSES * len(STAKES)),
            np.zeros(agents * most_rows, np.int64),
            most_rows,
        )
        self._program = program = Program(self._records, "the judge of policies")
        self._take = program.bind(_take)
        self._notice = program.bind(_notice)
        self._passed = program.bind(_passed) if bar is not None else bool
        self._readers: list[Callable[[], Any] | None] = [None] * agents
        self.above = self.follows_play = False

    def admit(self, player: Player) -> None:
        """Follow a new agent, in place of any before it."""
        records, tables, number = self._records, self._records.watcher.tables, player.number
        records.wealth.reshape(len(tables.places), -1)[number] = 0
        records.last_actions.reshape(len(tables.places), -1)[number] = NO_ACTION
        tables.places[number] = self._own_places[number]
        watcher, self._readers[number] = records.watcher, player.read
        watcher.views_of(number).names[:], watcher.labels_of(number).names[:] = player.numbered
        if isinstance(agent := player.agent, RuleAgent):
            self._readers[number] = partial(agent.policy, audit=False)
            if agent.program.handle:  # its table is read where it lies
                tables.places[number] = agent.program.handle.address, 0
                self._readers[number] = None
        self.read(player, ALL)
        self._notice(number, 0, ALL)

    def enter(self, phase: int) -> None:
        """Policies are the same under any phase's game."""

    def note(self, games: int, won: float) -> None:
        """They are held against actions, and not against successes."""

    def snapshot(self, players: Iterable[Player], entries: Floats) -> None:
        """All policies, in the game's labels."""
        start = 0
        for player in players:
            stop, (rows, actions) = start + math.prod(player.shape), player.numbered
            policy = player.checked(player.read()) if player.read else np.nan
            entries[start:stop].reshape(player.shape)[rows[:, None], actions] = policy
            start = stop

    def success(self, snapshot: Floats) -> float:
        return float(exact.success_rate(as_tables(self._script), by_move(self._script, snapshot)))

    def decide(self) -> None:
        self.above = self._passed()

    def read(self, player: Player, change: int, row: Any = 0, action: Any = NO_ACTION) -> None:
        """Take a player's new policy. `action` is what it chose in `row` by the last one."""
        if player.structured and row.__class__ is not int:
            row, action = map(int, player.numbers(row, action))
        if (read := self._readers[player.number]) is None:
            self._notice(player.number, row, change)
            return
        doubted = not (player.trusted or player.greedy)  # greedy choices have a watch of their own
        games = 1 if doubted and action != NO_ACTION else 0
        if player.batched and doubted and player.actor.changed:
            rows, actions = player.actor.last_batch
            if player.structured:
                rows, actions = player.numbers(rows, actions)
            games, row, action = min(len(rows), MOST_BETS), rows.item(0), actions.item(0)
            self._records.rows[:games] = rows[:games]
            self._records.actions[:games] = actions[:games]
        inbox, policy = self._inboxes[player.move], read()
        usual = policy.__class__ is np.ndarray and policy.dtype.kind == "f"
        inbox[...] = policy if usual and policy.shape == inbox.shape else player.checked(policy)
        found = self._take(player.number, games, row, action)
        if found == CONTRADICTED:
            method = "act_batch" if player.batched else "act"
            raise InputError(CONTRADICTION.format(type(player.agent).__name__, player.name, method))
        if found == MALFORMED:
            inbox[...] = player.checked(policy)
            self._take(player.number, 0, row, NO_ACTION)
