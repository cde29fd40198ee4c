"""The compiled engine for any script."""

import numpy as np
from numpy.typing import NDArray

from lewis_agents.runtime.equations import ALL
from lewis_agents.runtime.sampling import mix, uniform
from lewis_agents.runtime.structs import Struct, StructList, aligned_zeros
from lewis_agents.runtime.table import Table
from lewis_env.checks import Floats, Ints
from lewis_env.games.chance import Link, Lotteries, draw_in_row, link
from lewis_env.games.script import (
    TYPE,
    Derive,
    Draw,
    Error,
    Factor,
    Move,
    Script,
    Step,
    Variable,
    identity,
)
from lewis_env.measures.exact import causes
from lewis_harness.engine.pair_world import arrive, lotteries_of
from lewis_harness.engine.renaming import Renaming, renaming
from lewis_harness.engine.run_loop import AGENTS, LABELS, NATURE, POLICIES, Outcomes, Plan, Recent
from lewis_harness.engine.script_watcher import ScriptWatcher, script_watcher
from lewis_harness.jobs.setting import Setting

DRAW, DERIVE, ERROR, MOVE = range(4)
NO_TYPE = -1


class Digits(Struct):
    """Some variables, read as the digits of one number."""

    count: int
    variables: Ints
    sizes: Ints

    def number(self, values: Ints) -> int:
        number = values[self.variables[0]] if self.count else 0
        for index in range(1, self.count):
            number = number * self.sizes[index] + values[self.variables[index]]
        return number


class Instruction(Struct):
    """A step of the script."""

    kind: int
    inputs: Digits
    number: int  # of its uniform number, or of its move
    chances: Lotteries
    derived: Ints
    passage: Link


class Lookup(Struct):
    """A factor of a term of a payoff."""

    inputs: Digits
    matches: bool
    table: Floats
    payoff: int
    ends_term: bool


class Phase(Struct):
    """One game's steps and payoffs. A run has several if a schedule changes its game."""

    instructions: StructList[Instruction]
    instruction_count: int
    lookups: StructList[Lookup]
    lookup_count: int
    payoff_count: int  # of the different ones; success is the first
    paid: Ints  # by move: which of them
    revealed: tuple[int, int, int]
    next_type: int  # its variable, or 0


class Player(Struct):
    responds: bool
    observation: int = 0
    action: int = 0


class Kind(Struct):
    """The agents of one learner in one move."""

    move: int
    blank: NDArray[np.uint64]  # a table's block before its first game
    renaming: Renaming


class Interpreter(Struct):
    plan: Plan
    outcomes: Outcomes
    recent: Recent
    watcher: ScriptWatcher
    phases: StructList[Phase]
    players: StructList[Player]  # by move
    kinds: StructList[Kind]
    kind_count: int
    numbers: int  # that a game takes
    meeting_count: int
    type_is_a_response: bool  # and so has a name among a responder's own labels
    keys: NDArray[np.uint64]  # nature's, and the run's
    values: Ints  # by variable
    variables: int  # the most of any phase
    payoffs: Floats
    log: Ints  # for each of the first `logged` games: its values, and then its meeting
    logged: int
    phase: int = 0
    carried: int = NO_TYPE  # by the last game into this one

    def begin(self, run: int) -> None:
        key, watcher = self.plan.key(run), self.watcher
        self.keys[0], self.keys[1], labels_key = mix(key, NATURE), key, mix(key, LABELS)
        self.carried = NO_TYPE
        for move in range(watcher.moves):
            dealt = False
            for kind in range(self.kind_count):
                if self.kinds[kind].move == move and self.plan.relabel[kind]:
                    names = self.kinds[kind].renaming
                    names.deal(labels_key, watcher.views[kind], watcher.labels[kind])
                    dealt = True
            if dealt:
                labels_key = mix(labels_key, 0)
        for agent in range(watcher.moves * watcher.members):
            self.renew(agent, AGENTS + agent, 0)

    def enter(self, phase: int, games: int) -> None:
        self.phase = phase

    def renew(self, agent: int, stream: int, game: int) -> None:
        blank = self.kinds[self.watcher.kinds[agent]].blank
        self.watcher.tables[agent].restart(blank, mix(self.keys[1], stream))
        self.watcher.notice(agent, 0, ALL)

    def play(self, game: int, count: int, slot: int, until_above: bool) -> tuple[int, int]:
        watcher, payoffs, phase = self.watcher, self.payoffs, self.phases[self.phase]
        judged = self.plan.criterion == POLICIES and game >= self.plan.counts_from
        played = above = 0
        while played < count:
            first, meeting = self.numbers * (game + played), 0
            if self.meeting_count > 1:
                u = uniform(self.keys[0], first + self.numbers - 1)
                meeting = int(u * self.meeting_count) * watcher.moves
            self.take_steps(phase, first, meeting)
            if game + played < self.logged:
                self.write_down(game + played, meeting)
            self.pay(phase)
            self.teach(phase, meeting)
            ends = payoffs[phase.paid[0]] + payoffs[phase.paid[watcher.moves - 1]]
            self.recent.successes[slot + played] = payoffs[0]
            self.recent.payoffs[slot + played] = ends / 2
            played += 1
            if judged and watcher.passed():
                above += 1
                if until_above:
                    break
        return played, above

    def take_steps(self, phase: Phase, first: int, meeting: int) -> None:
        watcher, values, key = self.watcher, self.values, self.keys[0]
        goes_on = phase.next_type > 0 and self.carried != NO_TYPE
        values[TYPE] = self.carried
        for variable in range(TYPE + goes_on, phase.instruction_count):
            step = phase.instructions[variable]
            given = step.inputs.number(values)
            if step.kind == MOVE:
                agent = watcher.meetings[meeting + step.number]
                table, player = watcher.tables[agent], self.players[step.number]
                given = watcher.views_of(agent).actions[given]
                action = table.choose(given, table.draws.random())
                player.observation, player.action = given, action
                values[variable] = watcher.labels_of(agent).names[action]
            elif step.kind == ERROR:
                values[variable] = arrive(step.passage, given, key, first + step.number)
            elif step.kind == DRAW:
                u = uniform(key, first + step.number)
                values[variable] = draw_in_row(step.chances, given, u)
            else:
                values[variable] = step.derived[given]
        self.carried = values[phase.next_type] if phase.next_type else NO_TYPE

    def write_down(self, game: int, meeting: int) -> None:
        start = game * (self.variables + 1)
        for variable in range(self.variables):
            self.log[start + variable] = self.values[variable]
        self.log[start + self.variables] = meeting // self.watcher.moves

    def pay(self, phase: Phase) -> None:
        values, product = self.values, 1.0
        for index in range(phase.payoff_count):
            self.payoffs[index] = 0.0
        for index in range(phase.lookup_count):
            factor = phase.lookups[index]
            if factor.matches:
                product *= values[factor.inputs.variables[0]] == values[factor.inputs.variables[1]]
            else:
                product *= factor.table[factor.inputs.number(values)]
            if factor.ends_term:
                self.payoffs[factor.payoff] += product
                product = 1.0

    def teach(self, phase: Phase, meeting: int) -> None:
        watcher, values = self.watcher, self.values
        for move in range(watcher.moves):
            agent, player = watcher.meetings[meeting + move], self.players[move]
            table, payoff = watcher.tables[agent], self.payoffs[phase.paid[move]]
            change = table.learn(
                player.observation, player.action, payoff + self.plan.payoff_offset
            )
            if table.watches:
                true_type, signal = values[phase.revealed[0]], values[phase.revealed[1]]
                response, own = values[phase.revealed[2]], watcher.labels_of(agent).actions
                if player.responds:
                    response = own[response]
                    true_type = own[true_type] if self.type_is_a_response else true_type
                change = max(change, table.watch(player.observation, true_type, signal, response))
            if change:
                watcher.notice(agent, player.observation, change)

    def snapshot(self, policies: Floats, start: int) -> None:
        watcher = self.watcher
        for agent in range(watcher.moves * watcher.members):
            table, rows = watcher.tables[agent], watcher.views_of(agent).names
            for row in range(table.observations):
                place = start + rows[row] * table.actions
                table.export_row(policies, place, row, watcher.labels_of(agent).names)
            start += table.observations * table.actions


def type_is_a_response(*phases: Script) -> bool:
    """Whether the revealed response succeeds by equalling the revealed type.

    One phase is enough, so that a type has one name for an agent throughout a run.
    """
    return any(script.type_is_a_response for script in phases)


def interpreter(
    setting: Setting,
    tables: StructList[Table],
    blanks: list[NDArray[np.uint64]],
    plan: Plan,
    outcomes: Outcomes,
    recent: Recent,
    greedy: bool,
    logged: int,
) -> Interpreter:
    """`blanks` holds one for each kind of agent. The last phase is the one that is judged."""
    scripts, played = setting.scripts, setting.game.script
    script, phases = scripts[-1], list(map(_phase, scripts))
    variables = max(len(each.steps) for each in scripts)
    renamings = [renaming(played, played.moves[move]) for move in setting.moves]
    bar = plan.bar if plan.criterion == POLICIES else None
    return Interpreter(
        plan,
        outcomes,
        recent,
        script_watcher(setting.last_game, tables, setting.kinds, bar, greedy),
        StructList.of(phases),
        StructList.of([Player(move.response is not None) for move in script.moves]),
        StructList.of(list(map(Kind, setting.moves, blanks, renamings))),
        len(blanks),
        max(each.numbers_per_game for each in scripts),
        len(script.meetings),
        type_is_a_response(*scripts),
        aligned_zeros(2, np.uint64),
        aligned_zeros(variables, np.int64),
        variables,
        aligned_zeros(max(phase.payoff_count for phase in phases)),
        np.zeros(logged * (variables + 1), np.int64),
        logged,
    )


def _phase(script: Script) -> Phase:
    instructions = [_instruction(script, step) for step in script.steps]
    payoffs = {
        identity(each): each for each in [(script.success,), *(m.payoff for m in script.moves)]
    }
    lookups = [
        Lookup(
            _digits(script, factor.variables),
            factor.table is None,
            np.zeros(1) if factor.table is None else np.asarray(factor.table, np.float64),
            number,
            place == len(term),
        )
        for number, payoff in enumerate(payoffs.values())
        for term in (term or (Factor((), np.ones(())),) for term in payoff)
        for place, factor in enumerate(term, start=1)
    ]
    return Phase(
        StructList.of(instructions),
        len(instructions),
        StructList.of(lookups),
        len(lookups),
        len(payoffs),
        np.array([list(payoffs).index(identity(move.payoff)) for move in script.moves]),
        script.revealed or (0, 0, 0),
        script.next_type or 0,
    )


def _instruction(script: Script, step: Step) -> Instruction:
    step = step.played() if isinstance(step, Error) else step
    if isinstance(step, Move):
        kind, number = MOVE, [move.variable for move in script.moves].index(step.variable)
    elif isinstance(step, Derive):
        kind, number = DERIVE, 0
    else:
        assert isinstance(step, Draw | Error)
        kind, number = DRAW if isinstance(step, Draw) else ERROR, step.number
    return Instruction(
        kind,
        _digits(script, causes(step)),
        number,
        lotteries_of(script, step.variable if kind == DRAW else None),
        step.values.ravel() if isinstance(step, Derive) else np.zeros(1, np.int64),
        link(float(step.rate) if isinstance(step, Error) else 0.0, script.sizes[step.variable]),
    )


def _digits(script: Script, variables: tuple[Variable, ...]) -> Digits:
    numbers = np.array(variables, np.int64)
    return Digits(len(numbers), numbers, np.array(script.sizes)[numbers])
