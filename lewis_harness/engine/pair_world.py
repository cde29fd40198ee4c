"""The fast path for the basic pair. A test holds it to the interpreter, run for run."""

import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from lewis_agents.runtime.compiler import Program
from lewis_agents.runtime.portable import call
from lewis_agents.runtime.sampling import mix, uniform
from lewis_agents.runtime.structs import Known, Struct
from lewis_agents.runtime.table import Table
from lewis_env.checks import Floats
from lewis_env.games.chance import (
    Link,
    Lotteries,
    Lottery,
    draw,
    draw_in_row,
    link,
    lotteries,
    lottery,
    transmit,
)
from lewis_env.games.script import TYPE, Draw, Error, Script, Variable
from lewis_env.measures.exact import once_per_script
from lewis_harness.engine.pair_watcher import PairWatcher, pair_watcher
from lewis_harness.engine.run_loop import (
    AGENTS,
    LABELS,
    NATURE,
    POLICIES,
    Labels,
    Outcomes,
    Plan,
    Recent,
    own_labels,
    play_runs,
)
from lewis_harness.engine.specializing import specializations

NUMBERS = 4  # that a game takes: for the type, and for an error on it, the signal and the response


class PairWorld(Struct):
    plan: Plan
    outcomes: Outcomes
    recent: Recent
    watcher: PairWatcher
    types: Lottery
    links: tuple[Link, Link, Link]
    sender_payoffs: Floats  # by type and response, unless success is a match
    receiver_payoffs: Floats
    signal_labels: Labels
    blank_sender: NDArray[np.uint64]
    blank_receiver: NDArray[np.uint64]
    nature: NDArray[np.uint64]
    feeds_back: Known  # then a game takes one more number, for the next type
    transitions: Lotteries  # by type and response
    carried: int = 0

    def begin(self, run: int) -> None:
        key, watcher = self.plan.key(run), self.watcher
        if self.plan.relabel[1]:
            watcher.labels.deal(mix(key, LABELS))
        watcher.sender.restart(self.blank_sender, mix(key, AGENTS))
        watcher.receiver.restart(self.blank_receiver, mix(key, AGENTS + 1))
        self.nature[0] = mix(key, NATURE)
        if self.plan.criterion == POLICIES:
            watcher.first = 0
            call(watcher.survey, watcher)

    def play(self, game: int, count: int, slot: int, until_above: bool) -> tuple[int, int]:
        watcher, recent, offset = self.watcher, self.recent, self.plan.payoff_offset
        sender, receiver, labels = watcher.sender, watcher.receiver, watcher.labels
        nature, watching = self.nature[0], self.plan.criterion == POLICIES
        sender_key, receiver_key = sender.draws.key[0], receiver.draws.key[0]
        type_link, signal_link, response_link = self.links
        numbers = NUMBERS + 1 if self.feeds_back else NUMBERS
        next_type = draw(self.types, uniform(nature, numbers * game))
        if self.feeds_back and game > 0:
            next_type = self.carried
        next_send, next_act = uniform(sender_key, game), uniform(receiver_key, game)
        played = above = 0
        while played < count:
            number, true_type, sender_u, receiver_u = game + played, next_type, next_send, next_act
            # Drawn a game ahead, these are ready when the processor has guessed a payoff wrong.
            next_type = draw(self.types, uniform(nature, numbers * (number + 1)))
            next_send, next_act = uniform(sender_key, number + 1), uniform(receiver_key, number + 1)
            seen = arrive(type_link, true_type, nature, numbers * number + 1)
            signal = sender.choose(seen, sender_u)
            heard = arrive(signal_link, signal, nature, numbers * number + 2)
            action = receiver.choose(heard, receiver_u)
            response = arrive(response_link, labels.names[action], nature, numbers * number + 3)
            if self.feeds_back:
                u = uniform(nature, numbers * number + NUMBERS)
                row = true_type * receiver.actions + response
                self.carried = next_type = draw_in_row(self.transitions, row, u)
            success = sender_payoff = receiver_payoff = 1.0 * (response == true_type)
            if not watcher.matches:
                cell = true_type * receiver.actions + response
                success, sender_payoff = watcher.successes[cell], self.sender_payoffs[cell]
                receiver_payoff = self.receiver_payoffs[cell]
            recent.successes[slot + played] = success
            recent.payoffs[slot + played] = (sender_payoff + receiver_payoff) / 2
            sender_change = sender.learn(seen, signal, sender_payoff + offset)
            receiver_change = receiver.learn(heard, action, receiver_payoff + offset)
            if sender.watches:
                sender_change = max(sender_change, sender.watch(seen, true_type, signal, response))
            if receiver.watches:
                own_type = labels.actions[true_type] if watcher.matches else true_type
                watched = receiver.watch(heard, own_type, signal, labels.actions[response])
                receiver_change = max(receiver_change, watched)
            played += 1
            if watching and sender_change | receiver_change:
                watcher.notice(seen, sender_change, heard, receiver_change)
            if watcher.above:
                above += 1
                if until_above:
                    break
        return played, above

    def snapshot(self, policies: Floats, start: int) -> None:
        start = self.watcher.sender.export(policies, start, self.signal_labels.names)
        self.watcher.receiver.export(policies, start, self.watcher.labels.names)


def arrive(passage: Link, intended: int, key: np.uint64, number: int) -> int:
    """Errors are rare, and without any no number is drawn."""
    if passage.rate > 0:
        u = uniform(key, number)
        if u < passage.rate:
            return transmit(passage, intended, u)
    return intended


@once_per_script
def lotteries_of(script: Script, variable: Variable | None) -> Lotteries:
    """Those of the step that draws a variable. For None, a stand-in of the same form."""
    if variable is None:
        return lotteries(np.ones(1))
    step = script.steps[variable]
    step = step.played() if isinstance(step, Error) else step
    assert isinstance(step, Draw)
    return lotteries(step.chances)


def is_basic_pair(script: Script) -> bool:
    """Whether it is the basic game, with payoffs and any next type by type and response alone."""
    feedback = [] if script.next_type is None else [script.steps[script.next_type]]
    if len(script.moves) != 2 or script.members > 1 or script.numbers != NUMBERS + len(feedback):
        return False
    sender, receiver = script.moves
    errors = {step.number: step for step in script.steps if isinstance(step, Error)}
    seen, heard, made = (
        errors[number].variable if number in errors and errors[number].source == source else source
        for number, source in enumerate((TYPE, sender.variable, receiver.variable), start=1)
    )
    if any(step.chances is not None for step in errors.values()):
        return False
    basic = {TYPE, seen, sender.variable, heard, receiver.variable, made}
    terms = [script.success, *sender.payoff, *receiver.payoff]
    return (
        len(script.steps) - len(feedback) == len(basic)
        and all(
            isinstance(step, Draw) and (step.given, step.number) == ((TYPE, made), NUMBERS)
            for step in feedback
        )
        and (sender.sees, sender.response) == ((seen,), None)
        and (receiver.sees, receiver.response) == ((heard,), made)
        and script.revealed == (TYPE, sender.variable, made)
        and len(sender.payoff) == len(receiver.payoff) == 1
        and all([factor.variables for factor in term] == [(TYPE, made)] for term in terms)
        and len({term[0].table is None for term in terms}) == 1
        and (terms[0][0].table is not None or receiver.actions == script.sizes[TYPE])
    )


def pair_engine(
    script: Script,
    tables: list[Table],
    blanks: list[NDArray[np.uint64]],
    plan: Plan,
    outcomes: Outcomes,
    recent: Recent,
) -> tuple[PairWorld, Callable[[int, int], None]]:
    """The world, and `play_runs` bound to it."""

    def make(exact: bool) -> tuple[PairWorld, Callable[..., None]]:
        world = _pair_world(script, tables, blanks, plan, outcomes, recent, exact)
        name = "these rules and sizes" if exact else "the engine"
        return world, Program(world, name, exact=exact).bind_long(play_runs)

    kinds = [(t.observations, t.actions, getattr(t.binding, "form", None)) for t in tables]
    specialization = specializations[*kinds, script.success[0].table is None, not script.next_type]
    world, play = specialization.build(make)

    def timed(first: int, budget: int) -> None:
        began = time.thread_time()  # waiting for a busy processor makes no job long
        play(first, budget)
        specialization.seconds += time.thread_time() - began

    return world, timed


def _pair_world(
    script: Script,
    tables: list[Table],
    blanks: list[NDArray[np.uint64]],
    plan: Plan,
    outcomes: Outcomes,
    recent: Recent,
    exact: bool,
) -> PairWorld:
    sender, receiver = script.moves
    rates = {step.number: step.rate for step in script.steps if isinstance(step, Error)}
    sizes = sender.observations, sender.actions, receiver.actions
    first, second, third = (link(rates.get(n, 0.0), size) for n, size in enumerate(sizes, start=1))
    own_payoffs = (move.payoff[0][0].table for move in script.moves)
    sender_payoffs, receiver_payoffs = (np.zeros(1) if t is None else t for t in own_payoffs)
    return PairWorld(
        plan,
        outcomes,
        recent,
        pair_watcher(script, tables[0], tables[1], own_labels(receiver.actions), plan.bar, exact),
        lottery(script.prior),
        (first, second, third),
        sender_payoffs,
        receiver_payoffs,
        own_labels(sender.actions),
        blanks[0],
        blanks[1],
        np.zeros(1, np.uint64),
        Known(script.next_type is not None),
        lotteries_of(script, script.next_type),
    )
