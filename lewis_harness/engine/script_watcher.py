"""Knows exactly whether every meeting of a script's agents is above the threshold.

An agent that changes is only marked. Its meetings are worked out again once they could be all
that still fail, so a game costs the same on any size of sparse graph. Even then a meeting is
left alone until its policies have moved so far that they could have crossed the threshold.

Some rules change all their rows in every game. So large tables are first read in part, to show that
a few types lose too much, for as long as that has cost less than reading them whole.
"""

import numpy as np

from lewis_agents.runtime.equations import ALL, ROW
from lewis_agents.runtime.structs import Struct, StructList, aligned_zeros
from lewis_agents.runtime.table import GROUP, Table
from lewis_env.checks import Floats, Ints
from lewis_env.games.script import Script, Scripted
from lewis_env.games.tabular import as_tables
from lewis_env.measures.optimum import success_limits
from lewis_env.measures.thresholds import MARGIN
from lewis_harness.engine.run_loop import Labels, own_labels
from lewis_harness.engine.running_accuracy import RunningAccuracy, running_accuracy
from lewis_harness.engine.stages import NO_MOVE, Stage, best_by_type, stages

CLEAN, EVERY_ROW = -2, -1
LEAST_READ_IN_PART = 512  # entries of all policies
ROUNDING = 1e-12  # of the greatest success: more than a sum over all types can be off by


class ScriptWatcher(Struct):
    """Agent number `move * members + member` is that member in that move."""

    tables: StructList[Table]  # by agent
    kinds: Ints  # by agent, as in a `Setting`
    labels: StructList[Labels]  # by kind
    views: StructList[Labels]  # the same for observations, of which candidates are relabelled
    moves: int
    members: int
    greedy: bool
    policies: Floats  # as they are judged, in the game's labels
    starts: Ints  # of each agent's policy
    # The game.
    types: int
    prior: Floats
    best: Floats
    allowance: float  # a convention loses less than this
    rounding: float
    sways: Floats  # by move and row: the most that a chance there, from 0 to 1, adds to success
    sway_starts: Ints  # by agent
    stages: StructList[Stage]
    stage_count: int
    chances: Floats  # of the states before a stage and after it
    most_states: int
    running: RunningAccuracy  # where it is kept, it stands in for the stages
    bar: float
    # The meetings. An agent's own are in `attended`, from its entry in `offsets` to the next.
    meetings: Ints  # the agents, move by move
    offsets: Ints
    attended: Ints
    fails: Ints  # 1 for a meeting that is not above the threshold
    leeways: Floats  # at least how far its success is from the threshold
    counted_in: Ints  # the number of the recount in which it was last worked out
    marks: Ints  # by agent: CLEAN, EVERY_ROW or the one changed row
    marked: Ints
    drifts: Floats  # by agent: at most what the rows copied since the last recount did to a meeting
    versions: Ints  # by agent: the number of its changes
    copied: Ints  # by agent and row: the version that `policies` holds
    row_starts: Ints  # by agent
    allowed_work: int  # for reading in part, in entries, after a change of all rows
    work_left: int = 0
    disproved: bool = False  # by reading in part, since the last change
    marked_count: int = 0
    marked_meetings: int = 0
    failing: int = 0
    recounts: int = 0
    witness: int = 0  # the type that last ruled a convention out

    def labels_of(self, agent: int) -> Labels:
        return self.labels[self.kinds[agent]]

    def views_of(self, agent: int) -> Labels:
        return self.views[self.kinds[agent]]

    def notice(self, agent: int, row: int, change: int) -> None:
        self.versions[agent] += 1
        self.disproved = False
        if change == ALL:
            self.work_left = self.allowed_work
        row = row if change == ROW else EVERY_ROW
        if self.marks[agent] == CLEAN:
            self.marked[self.marked_count] = agent
            self.marked_count += 1
            self.marked_meetings += self.offsets[agent + 1] - self.offsets[agent]
        elif self.marks[agent] != row:
            row = EVERY_ROW
        self.marks[agent] = row

    def passed(self) -> bool:
        if self.marked_count and self.failing <= self.marked_meetings and not self.disproved:
            if self.failing and self.work_left > 0:
                loss = self.least_loss() if self.running.kept else self.loss(0)
                self.disproved = loss >= self.allowance + self.rounding
            if not self.disproved:
                self.recount()
        return self.failing == 0

    def recount(self) -> None:
        self.recounts += 1
        changed = self.work_left = 0
        for index in range(self.marked_count):
            agent = self.marked[changed] = self.marked[index]
            only, self.marks[agent] = self.marks[agent], CLEAN
            end = self.tables[agent].observations if only == EVERY_ROW else only + 1
            for row in range(max(only, 0), end):
                self.read(agent, row)
            changed += self.drifts[agent] > 0
        for index in range(changed):
            agent = self.marked[index]
            for place in range(self.offsets[agent], self.offsets[agent + 1]):
                meeting = self.attended[place]
                if self.counted_in[meeting] != self.recounts:
                    self.leeways[meeting] -= self.drifts[agent]
                    if self.leeways[meeting] <= self.rounding:
                        self.work_out(meeting)
            self.drifts[agent] = 0.0
        self.marked_count = self.marked_meetings = 0

    def work_out(self, meeting: int) -> None:
        if self.running.kept:  # then every change is followed, so it needs no leeway
            excess = self.bar - self.running.accuracy
        else:
            excess = self.loss(meeting) - self.allowance
            self.leeways[meeting] = abs(excess)
        fails = int(excess >= 0)
        self.failing += fails - self.fails[meeting]
        self.fails[meeting], self.counted_in[meeting] = fails, self.recounts

    def read(self, agent: int, row: int) -> None:
        """Bring the copy of a row up to date, greedy if that is the criterion."""
        if self.copied[self.row_starts[agent] + row] == self.versions[agent]:
            return
        self.copied[self.row_starts[agent] + row] = self.versions[agent]
        table, names, kept = self.tables[agent], self.labels_of(agent).names, self.running.kept
        table.freshen(row)
        weights, source, seen = table.weights, row * table.width, self.views_of(agent).names[row]
        target = self.starts[agent] + seen * table.actions
        running = self.running
        first, shift, weight_of_row = running.locate(agent, seen) if kept else (0, 0, 0.0)
        scale, cutoff, moved = table.scales[row], 0.0, 0.0
        if self.greedy:
            cutoff, ties = _highest(weights, source, source + table.width) * (1 - MARGIN), 0
            for action in range(table.actions):
                ties += weights[source + action] >= cutoff
            scale = 1 / ties
        for action in range(table.actions):
            weight, place = weights[source + action], target + names[action]
            share = (1.0 * (weight >= cutoff) if self.greedy else weight) * scale
            change = share - self.policies[place]
            if kept and change != 0:
                running.add(first + names[action], shift, weight_of_row * change)
            moved += abs(change)
            self.policies[place] = share
        self.drifts[agent] += moved if kept else moved * self.sways[self.sway_starts[agent] + seen]
        self.work_left -= table.actions

    def least_loss(self) -> float:
        """In a game of messages, from the rows of a few meanings and their likeliest messages."""
        running, rows = self.running, self.running.rows_per_message
        running.begin_proof()
        while running.proved < self.allowance + self.rounding and self.work_left > 0:
            if running.tried == self.types:
                break
            self.read(0, running.suspects[running.tried])
            message = running.likeliest_message()
            for seen in range(message * rows, (message + 1) * rows):
                self.read(1, self.views_of(1).actions[seen])
            running.count_loss(message)
            self.work_left -= running.messages + rows
        return running.proved

    def loss(self, meeting: int) -> float:
        """Summed over all types, or until the allowance or the work left is used up."""
        loss, true_type, in_part = 0.0, self.witness, self.work_left > 0
        for _ in range(self.types):
            loss += self.prior[true_type] * (self.best[true_type] - self.worth(meeting, true_type))
            if loss >= self.allowance:
                self.witness = true_type
                break
            if in_part and self.work_left <= 0:
                break
            true_type = true_type + 1 if true_type + 1 < self.types else 0
        return loss

    def worth(self, meeting: int, true_type: int) -> float:
        """It reads the rows that it needs of any agent that is still marked."""
        chances, now, later, work = self.chances, 0, self.most_states, 0
        chances[now] = 1.0
        for index in range(self.stage_count):
            stage, agent, start, marked = self.stages[index], 0, 0, False
            entries, first, stride = stage.table, stage.by_type[true_type], stage.stride
            if stage.move != NO_MOVE:
                agent = self.meetings[meeting * self.moves + stage.move]
                entries, start = self.policies, self.starts[agent]
                marked = self.marks[agent] != CLEAN
            for state in range(stage.following):
                chances[later + state] = 0.0
            for state in range(stage.states):
                chance = chances[now + state]
                if chance != 0:
                    entry, successor = first + stage.by_state[state], stage.successors[state]
                    if marked:
                        seen = entry // self.tables[agent].actions
                        self.read(agent, self.views_of(agent).actions[seen])
                    for value in range(stage.values):
                        reached = later + successor + stride * value
                        chances[reached] += chance * entries[start + entry + value]
                    work += stage.values
            now, later, work = later, now, work + stage.states
        self.work_left -= work
        return chances[now]


def _highest(weights: Floats, start: int, stop: int) -> float:
    """Of a row with its padding. In fours, since each comparison waits for the one before."""
    best = 0.0
    for index in range(start, stop, GROUP):
        first = max(weights[index], weights[index + 1])
        best = max(best, max(first, max(weights[index + 2], weights[index + 3])))
    return best


def _reach(script: Script, chain: list[Stage]) -> list[Floats]:
    """For each move and row, at most the share of the games in which it is read."""
    shares = [np.ones(move.observations) for move in script.moves]
    for stage in (stage for stage in chain if stage.move != NO_MOVE):
        actions = script.moves[stage.move].actions
        firsts, classes = np.unique(stage.by_type // actions, return_inverse=True)
        rows = firsts + np.unique(stage.by_state // actions)[:, None]
        shares[stage.move][rows] = np.bincount(classes, script.prior)
    return shares


def policy_starts(script: Script) -> list[int]:
    """Where each move's policies begin in a flat array, and where the last one's end."""
    sizes = [script.members * move.observations * move.actions for move in script.moves]
    return np.cumsum([0, *sizes]).tolist()


def script_watcher(
    game: Scripted, tables: StructList[Table], kinds: Ints, bar: float | None, greedy: bool
) -> ScriptWatcher:
    """Without a `bar` it only holds the tables, labels and meetings."""
    script, running = as_tables(game.script), running_accuracy(None if bar is None else game)
    moves, members, best = len(script.moves), script.members, best_by_type(script)
    meetings = (script.meetings + members * np.arange(moves)).ravel()
    sizes = np.repeat([move.observations * move.actions for move in script.moves], members)
    made = [script.moves[first // members] for first in np.unique(kinds, return_index=True)[1]]
    chain = [] if bar is None or running.kept else stages(script)
    most_states = max((stage.following for stage in chain), default=1)
    greatest = max(map(abs, success_limits(script)))
    rows = np.array([move.observations for move in script.moves])
    none = np.zeros(1, np.int64)
    blank = Stage(NO_MOVE, np.zeros(1), none, none, 0, 0, none, 0, 0)
    return ScriptWatcher(
        tables,
        kinds,
        StructList.of([own_labels(move.actions) for move in made]),
        StructList.of([own_labels(move.observations) for move in made]),
        moves,
        members,
        greedy,
        aligned_zeros(sizes.sum()),
        sizes.cumsum() - sizes,
        len(best),
        script.prior,
        best,
        float(script.prior @ best) - (bar or 0),
        ROUNDING * greatest,
        greatest * np.concatenate(_reach(script, chain)),
        (rows.cumsum() - rows).repeat(members),
        StructList.of(chain or [blank]),
        len(chain),
        aligned_zeros(2 * most_states),
        most_states,
        running,
        bar or 0.0,
        meetings,
        offsets=np.append(0, np.bincount(meetings, minlength=moves * members).cumsum()),
        attended=np.argsort(meetings, kind="stable") // moves,
        fails=aligned_zeros(len(script.meetings), np.int64),
        leeways=aligned_zeros(len(script.meetings)),
        counted_in=aligned_zeros(len(script.meetings), np.int64),
        marks=np.full(moves * members, CLEAN),
        marked=aligned_zeros(moves * members, np.int64),
        drifts=aligned_zeros(moves * members),
        versions=aligned_zeros(moves * members, np.int64),
        copied=aligned_zeros(members * rows.sum(), np.int64),
        row_starts=rows.repeat(members).cumsum() - rows.repeat(members),
        allowed_work=int(sizes.sum()) if members == 1 and sizes.sum() >= LEAST_READ_IN_PART else 0,
    )
