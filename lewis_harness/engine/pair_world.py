"""The compiled two-player game.

A game is one long chain of steps that each wait for the last. So several runs are played side
by side, a step at a time, and the processor overlaps them.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lewis_agents.runtime.records import Handle, aligned_zeros, moved
from lewis_agents.runtime.rule import Rule
from lewis_agents.runtime.sampling import mix, uniform
from lewis_agents.runtime.table import new_table
from lewis_env.checks import Floats, Ints
from lewis_env.games import chance as play
from lewis_env.games.chance import Link
from lewis_env.games.pair import Game
from lewis_harness.engine.conduct import (
    AGENTS,
    LABELS,
    NATURE,
    POLICIES,
    Clocks,
    Outcomes,
    Plan,
    deal_labels,
    new_clocks,
)
from lewis_harness.engine.pair_watcher import pair_watcher

MOST_LANES = 16
CACHE_BYTES = 1 << 22
# Each of these is the start of a stretch with an entry for every lane. In `keys` and `numbers`:
TYPE, SENDER, RECEIVER, SENDER_PAYOFF, RECEIVER_PAYOFF = range(0, 5 * MOST_LANES, MOST_LANES)
# In `symbols`, after TYPE:
SEEN, SIGNAL, HEARD, ACTION, RESPONSE = range(MOST_LANES, 6 * MOST_LANES, MOST_LANES)
SENDER_CHANGE, RECEIVER_CHANGE, SORTED, CHANGED, SHIFTS = range(
    6 * MOST_LANES, 11 * MOST_LANES, MOST_LANES
)


class PairWorld(NamedTuple):
    plan: Plan
    outcomes: Outcomes
    clocks: Clocks
    chance: play.Chance
    sender_payoffs: Floats
    receiver_payoffs: Floats
    signal_labels: Ints
    blank_sender: NDArray[np.uint64]
    blank_receiver: NDArray[np.uint64]
    first_pair: Any  # a `PairWatcher`, with its two tables
    stride: int
    keys: NDArray[np.uint64]
    numbers: Floats
    symbols: Ints

    def pair(self, lane: int) -> Any:
        return moved(self.first_pair, lane * self.stride)

    def begin(self, lane: int, run: int) -> None:
        key, keys, pair = self.plan.key(run), self.keys, self.pair(lane)
        deal_labels(pair.labels, pair.inverse, self.plan.relabel, mix(key, LABELS))
        pair.sender.restart(self.blank_sender, mix(key, AGENTS))
        pair.receiver.restart(self.blank_receiver, mix(key, AGENTS + 1))
        keys[TYPE + lane] = mix(key, NATURE)
        keys[SENDER + lane] = pair.sender.draws.key[0]
        keys[RECEIVER + lane] = pair.receiver.draws.key[0]
        if self.plan.criterion == POLICIES:
            pair.survey()

    def play(self, lanes: Ints) -> None:
        chance, numbers, symbols = self.chance, self.numbers, self.symbols
        self.draw_numbers()
        for lane in lanes:
            symbols[TYPE + lane] = true_type = play.draw(chance.types, numbers[TYPE + lane])
            symbols[SEEN + lane] = self.arrive(chance.type_link, 0, lane, true_type)
        for lane in lanes:
            signal = self.pair(lane).sender.choose(symbols[SEEN + lane], numbers[SENDER + lane])
            symbols[SIGNAL + lane] = signal
            symbols[HEARD + lane] = self.arrive(chance.signal_link, 1, lane, signal)
        for lane in lanes:
            pair, true_type = self.pair(lane), symbols[TYPE + lane]
            action = pair.receiver.choose(symbols[HEARD + lane], numbers[RECEIVER + lane])
            response = self.arrive(chance.response_link, 2, lane, pair.labels[action])
            symbols[ACTION + lane], symbols[RESPONSE + lane] = action, response
            numbers[SENDER_PAYOFF + lane] = self.sender_payoffs[true_type, response]
            numbers[RECEIVER_PAYOFF + lane] = self.receiver_payoffs[true_type, response]
        self.refresh(self.teach_all(lanes))

    def teach_all(self, lanes: Ints) -> Ints:
        """Returns the lanes in which a policy changed."""
        numbers, symbols = self.numbers, self.symbols
        # Rules branch on the payoff, and the processor guesses a streak right.
        paid, unpaid = SORTED, SORTED + len(lanes) - 1
        for lane in lanes:
            symbols[paid] = symbols[unpaid] = lane
            success = numbers[SENDER_PAYOFF + lane] > 0
            paid, unpaid = paid + success, unpaid - (not success)
        count = 0
        for lane in symbols[SORTED : SORTED + len(lanes)]:
            symbols[CHANGED + count] = lane
            count += self.teach(lane)
        return symbols[CHANGED : CHANGED + count]

    def refresh(self, changed: Ints) -> None:
        symbols = self.symbols
        for lane in changed:
            if symbols[SENDER_CHANGE + lane]:
                self.pair(lane).sender.weigh(symbols[SEEN + lane])
            if symbols[RECEIVER_CHANGE + lane]:
                self.pair(lane).receiver.weigh(symbols[HEARD + lane])
        for lane in changed:
            self.pair(lane).sender.settle(symbols[SEEN + lane])
            self.pair(lane).receiver.settle(symbols[HEARD + lane])
        for lane in changed[: len(changed) * (self.plan.criterion == POLICIES)]:
            seen, sender_change = symbols[SEEN + lane], symbols[SENDER_CHANGE + lane]
            heard, receiver_change = symbols[HEARD + lane], symbols[RECEIVER_CHANGE + lane]
            self.pair(lane).notice(seen, sender_change, heard, receiver_change)

    def draw_numbers(self) -> None:
        """For every lane, used or not, since that takes only a few vector instructions."""
        keys, numbers, games, chance = self.keys, self.numbers, self.clocks.game, self.chance
        for lane in range(len(games)):
            numbers[TYPE + lane] = uniform(keys[TYPE + lane], play.DRAWS * games[lane])
            numbers[SENDER + lane] = uniform(keys[SENDER + lane], games[lane])
            numbers[RECEIVER + lane] = uniform(keys[RECEIVER + lane], games[lane])
        self.draw_shifts(chance.type_link, 0)
        self.draw_shifts(chance.signal_link, 1)
        self.draw_shifts(chance.response_link, 2)

    def draw_shifts(self, link: Link, place: int) -> None:
        keys, games = self.keys, self.clocks.game
        for lane in range(len(games) if link.rate > 0 else 0):
            u = uniform(keys[TYPE + lane], play.DRAWS * games[lane] + 1 + place)
            self.symbols[SHIFTS + place * MOST_LANES + lane] = play.error_shift(link, u)

    def arrive(self, link: Link, place: int, lane: int, intended: int) -> int:
        if link.rate == 0:
            return intended
        shift = self.symbols[SHIFTS + place * MOST_LANES + lane]
        return play.shifted(intended, shift, link.symbols)

    def teach(self, lane: int) -> bool:
        pair, numbers, symbols = self.pair(lane), self.numbers, self.symbols
        true_type, response = symbols[TYPE + lane], symbols[RESPONSE + lane]
        seen, signal, heard = symbols[SEEN + lane], symbols[SIGNAL + lane], symbols[HEARD + lane]
        sender, receiver, action = pair.sender, pair.receiver, symbols[ACTION + lane]
        sender_change = sender.learn(seen, signal, numbers[SENDER_PAYOFF + lane])
        receiver_change = receiver.learn(heard, action, numbers[RECEIVER_PAYOFF + lane])
        sender_change = max(sender_change, sender.watch(seen, true_type, signal, response))
        own_type = pair.inverse[true_type] if pair.standard else true_type
        watched = receiver.watch(heard, own_type, signal, pair.inverse[response])
        receiver_change = max(receiver_change, watched)
        symbols[SENDER_CHANGE + lane], symbols[RECEIVER_CHANGE + lane] = (
            sender_change,
            receiver_change,
        )
        return sender_change | receiver_change != 0

    def payoff(self, lane: int) -> float:
        return (self.numbers[SENDER_PAYOFF + lane] + self.numbers[RECEIVER_PAYOFF + lane]) / 2

    def passed(self, lane: int) -> bool:
        return self.pair(lane).loss[0] < self.first_pair.allowance

    def photograph(self, lane: int, policies: Floats) -> None:
        pair = self.pair(lane)
        start = pair.sender.export(policies, 0, self.signal_labels)
        pair.receiver.export(policies, start, pair.labels)


def pair_world(
    game: Game, rules: list[Rule], plan: Plan, outcomes: Outcomes, lanes: int
) -> PairWorld:
    sender = new_table(rules[0], game.types, game.signals)
    receiver = new_table(rules[1], game.signals, game.responses)
    size = sender.block.nbytes + receiver.block.nbytes + 8 * plan.window
    lanes = max(1, min(lanes, MOST_LANES, len(outcomes.games), CACHE_BYTES // size))
    pairs = Handle(pair_watcher(game, sender, receiver, plan.bar), copies=lanes)
    return PairWorld(
        plan,
        outcomes,
        new_clocks(lanes, plan),
        game.chance,
        game.sender_payoffs,
        game.receiver_payoffs,
        np.arange(game.signals),
        sender.block,
        receiver.block,
        pairs,
        pairs.stride,
        aligned_zeros(SENDER_PAYOFF, np.uint64),
        aligned_zeros(RECEIVER_PAYOFF + MOST_LANES),
        aligned_zeros(SHIFTS + 3 * MOST_LANES, np.int64),
    )
