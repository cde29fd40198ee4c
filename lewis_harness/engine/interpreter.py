"""The compiled engine for any script."""

import numpy as np
from numpy.typing import NDArray

from lewis_agents.runtime.equations import ALL
from lewis_agents.runtime.sampling import mix, uniform
from lewis_agents.runtime.structs import Struct, StructList, aligned_zeros
from lewis_agents.runtime.table import Table
from lewis_env.checks import Floats, Ints
from lewis_env.games.chance import Link, Lottery, draw, link, lottery
from lewis_env.games.script import Derive, Draw, Error, Factor, Payoff, Script, Step, Variable
from lewis_harness.engine.pair_world import arrive
from lewis_harness.engine.run_loop import AGENTS, LABELS, NATURE, POLICIES, Outcomes, Plan, Recent
from lewis_harness.engine.script_watcher import ScriptWatcher, script_watcher

DRAW, DERIVE, ERROR, MOVE = range(4)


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
    first_lottery: int
    derived: Ints
    passage: Link


class Lookup(Struct):
    """A factor of a term of a payoff."""

    inputs: Digits
    matches: bool
    table: Floats
    payoff: int
    ends_term: bool


class Player(Struct):
    responds: bool
    payoff: int
    blank: NDArray[np.uint64]
    observation: int = 0
    action: int = 0


class Interpreter(Struct):
    plan: Plan
    outcomes: Outcomes
    recent: Recent
    watcher: ScriptWatcher
    instructions: StructList[Instruction]
    instruction_count: int
    lotteries: StructList[Lottery]
    lookups: StructList[Lookup]
    lookup_count: int
    players: StructList[Player]  # by move
    numbers: int  # that a game takes
    meeting_count: int
    revealed: tuple[int, int, int]
    type_is_a_response: bool  # and so has a name among a responder's own labels
    nature: NDArray[np.uint64]
    values: Ints  # by variable
    payoffs: Floats  # the different ones, success first
    payoff_count: int
    log: Ints  # for each of the first `logged` games: its values, and then its meeting
    logged: int

    def begin(self, run: int) -> None:
        key, watcher = self.plan.key(run), self.watcher
        self.nature[0], labels_key = mix(key, NATURE), mix(key, LABELS)
        for move in range(watcher.moves):
            if self.plan.relabel[move]:
                watcher.labels[move].deal(labels_key)
                labels_key = mix(labels_key, 0)
            for agent in range(move * watcher.members, (move + 1) * watcher.members):
                watcher.tables[agent].restart(self.players[move].blank, mix(key, AGENTS + agent))
                watcher.notice(agent, 0, ALL)

    def play(self, game: int, count: int, slot: int, until_above: bool) -> tuple[int, int]:
        watcher, payoffs = self.watcher, self.payoffs
        played = above = 0
        while played < count:
            first, meeting = self.numbers * (game + played), 0
            if self.meeting_count > 1:
                u = uniform(self.nature[0], first + self.numbers - 1)
                meeting = int(u * self.meeting_count) * watcher.moves
            self.take_steps(first, meeting)
            if game + played < self.logged:
                self.write_down(game + played, meeting)
            self.pay()
            self.teach(meeting)
            ends = payoffs[self.players[0].payoff] + payoffs[self.players[watcher.moves - 1].payoff]
            self.recent.successes[slot + played] = payoffs[0]
            self.recent.payoffs[slot + played] = ends / 2
            played += 1
            if self.plan.criterion == POLICIES and watcher.passed():
                above += 1
                if until_above:
                    break
        return played, above

    def take_steps(self, first: int, meeting: int) -> None:
        watcher, values, key = self.watcher, self.values, self.nature[0]
        for variable in range(self.instruction_count):
            step = self.instructions[variable]
            given = step.inputs.number(values)
            if step.kind == MOVE:
                table = watcher.tables[watcher.meetings[meeting + step.number]]
                player, action = (
                    self.players[step.number],
                    table.choose(given, table.draws.random()),
                )
                player.observation, player.action = given, action
                values[variable] = watcher.labels[step.number].names[action]
            elif step.kind == ERROR:
                values[variable] = arrive(step.passage, given, key, first + step.number)
            elif step.kind == DRAW:
                chances = self.lotteries[step.first_lottery + given]
                values[variable] = draw(chances, uniform(key, first + step.number))
            else:
                values[variable] = step.derived[given]

    def write_down(self, game: int, meeting: int) -> None:
        start = game * (self.instruction_count + 1)
        for variable in range(self.instruction_count):
            self.log[start + variable] = self.values[variable]
        self.log[start + self.instruction_count] = meeting // self.watcher.moves

    def pay(self) -> None:
        values, product = self.values, 1.0
        for index in range(self.payoff_count):
            self.payoffs[index] = 0.0
        for index in range(self.lookup_count):
            factor = self.lookups[index]
            if factor.matches:
                product *= values[factor.inputs.variables[0]] == values[factor.inputs.variables[1]]
            else:
                product *= factor.table[factor.inputs.number(values)]
            if factor.ends_term:
                self.payoffs[factor.payoff] += product
                product = 1.0

    def teach(self, meeting: int) -> None:
        watcher, values = self.watcher, self.values
        for move in range(watcher.moves):
            agent, player = watcher.meetings[meeting + move], self.players[move]
            table, payoff = watcher.tables[agent], self.payoffs[player.payoff]
            change = table.learn(
                player.observation, player.action, payoff + self.plan.payoff_offset
            )
            if table.watches:
                true_type, signal = values[self.revealed[0]], values[self.revealed[1]]
                response, own = values[self.revealed[2]], watcher.labels[move].actions
                if player.responds:
                    response = own[response]
                    true_type = own[true_type] if self.type_is_a_response else true_type
                change = max(change, table.watch(player.observation, true_type, signal, response))
            if change:
                watcher.notice(agent, player.observation, change)

    def snapshot(self, policies: Floats, start: int) -> None:
        watcher = self.watcher
        for move in range(watcher.moves):
            for agent in range(move * watcher.members, (move + 1) * watcher.members):
                start = watcher.tables[agent].export(policies, start, watcher.labels[move].names)


def type_is_a_response(script: Script) -> bool:
    """Whether the revealed response succeeds by equalling the revealed type."""
    return script.revealed is not None and any(
        factor.table is None and factor.variables == script.revealed[::2]
        for factor in script.success
    )


def interpreter(
    script: Script,
    tables: StructList[Table],
    blanks: list[NDArray[np.uint64]],
    plan: Plan,
    outcomes: Outcomes,
    recent: Recent,
    greedy: bool,
    logged: int = 0,
) -> Interpreter:
    lotteries: list[Lottery] = []
    instructions = [_instruction(script, step, lotteries) for step in script.steps]
    payoffs = {
        _identity(each): each for each in [(script.success,), *(m.payoff for m in script.moves)]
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
    players = [
        Player(move.response is not None, list(payoffs).index(_identity(move.payoff)), blank)
        for move, blank in zip(script.moves, blanks, strict=True)
    ]
    return Interpreter(
        plan,
        outcomes,
        recent,
        script_watcher(script, tables, plan.bar if plan.criterion == POLICIES else None, greedy),
        StructList.of(instructions),
        len(instructions),
        StructList.of(lotteries),
        StructList.of(lookups),
        len(lookups),
        StructList.of(players),
        script.numbers_per_game,
        len(script.meetings),
        script.revealed or (0, 0, 0),
        type_is_a_response(script),
        aligned_zeros(1, np.uint64),
        aligned_zeros(len(script.steps), np.int64),
        aligned_zeros(len(payoffs)),
        len(payoffs),
        np.zeros(logged * (len(script.steps) + 1), np.int64),
        logged,
    )


def _instruction(script: Script, step: Step, lotteries: list[Lottery]) -> Instruction:
    size, first, nothing = script.sizes[step.variable], len(lotteries), np.zeros(1, np.int64)
    passage = link(float(step.rate) if isinstance(step, Error) else 0.0, size)
    if isinstance(step, Draw):
        lotteries += map(lottery, step.chances.reshape(-1, size))
        return Instruction(DRAW, _digits(script, step.given), step.number, first, nothing, passage)
    if isinstance(step, Derive):
        return Instruction(DERIVE, _digits(script, (step.source,)), 0, 0, step.values, passage)
    if isinstance(step, Error):
        return Instruction(ERROR, _digits(script, (step.source,)), step.number, 0, nothing, passage)
    number = [move.variable for move in script.moves].index(step.variable)
    return Instruction(MOVE, _digits(script, step.sees), number, 0, nothing, passage)


def _digits(script: Script, variables: tuple[Variable, ...]) -> Digits:
    numbers = np.array(variables, np.int64)
    return Digits(len(numbers), numbers, np.array(script.sizes)[numbers])


def _identity(payoff: Payoff) -> tuple[object, ...]:
    """Payoffs that several players share are worked out once."""
    return tuple(tuple((each.variables, id(each.table)) for each in term) for term in payoff)
