"""The compiled two-player game."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lewis_agents.native.records import Handle
from lewis_agents.native.sampling import mix, uniform
from lewis_agents.rule import Rule
from lewis_agents.table import new_table
from lewis_env import play
from lewis_env.checks import Floats
from lewis_env.game import Game
from lewis_harness.engine.conduct import (
    AGENTS,
    LABELS,
    NATURE,
    POLICIES,
    Outcomes,
    Plan,
    arrive,
    deal_labels,
)
from lewis_harness.engine.pair_watcher import PairWatcher, pair_watcher


class PairWorld(NamedTuple):
    plan: Plan
    outcomes: Outcomes
    chance: play.Chance
    sender_payoffs: Floats
    receiver_payoffs: Floats
    sender: Any
    receiver: Any
    blank_sender: NDArray[np.uint64]
    blank_receiver: NDArray[np.uint64]
    watcher: PairWatcher
    nature: NDArray[np.uint64]

    def begin(self, run: int) -> None:
        key, watcher = self.plan.key(run), self.watcher
        self.nature[0] = mix(key, NATURE)
        deal_labels(watcher.labels, watcher.inverse, self.plan.relabel, mix(key, LABELS))
        self.sender.restart(self.blank_sender, mix(key, AGENTS))
        self.receiver.restart(self.blank_receiver, mix(key, AGENTS + 1))
        if self.plan.criterion == POLICIES:
            watcher.survey()

    def play(self, game: int) -> float:
        chance, sender, receiver, watcher = self.chance, self.sender, self.receiver, self.watcher
        key, first = self.nature[0], play.DRAWS * game
        true_type = play.draw(chance.types, uniform(key, first))
        seen = arrive(chance.type_link, true_type, key, first + 1)
        signal = sender.act(seen)
        heard = arrive(chance.signal_link, signal, key, first + 2)
        action = receiver.act(heard)
        response = arrive(chance.response_link, watcher.labels[action], key, first + 3)
        sender_payoff = self.sender_payoffs[true_type, response]
        receiver_payoff = self.receiver_payoffs[true_type, response]

        sender_change = sender.learn(seen, signal, sender_payoff)
        receiver_change = receiver.learn(heard, action, receiver_payoff)
        sender_change = max(sender_change, sender.watch(seen, true_type, signal, response))
        own_type = watcher.inverse[true_type] if watcher.standard else true_type
        watched = receiver.watch(heard, own_type, signal, watcher.inverse[response])
        receiver_change = max(receiver_change, watched)
        if sender_change | receiver_change and self.plan.criterion == POLICIES:
            watcher.notice(seen, sender_change, heard, receiver_change)
        return (sender_payoff + receiver_payoff) / 2

    def passed(self) -> bool:
        return self.watcher.loss[0] < self.watcher.allowance

    def photograph(self, policies: Floats) -> None:
        start = self.sender.export(policies, 0, self.watcher.labels[:0])
        self.receiver.export(policies, start, self.watcher.labels)


def pair_world(game: Game, rules: list[Rule], plan: Plan, outcomes: Outcomes) -> PairWorld:
    sender, _ = new_table(rules[0], game.types, game.signals)
    receiver, _ = new_table(rules[1], game.signals, game.responses)
    handles = Handle(sender), Handle(receiver)
    return PairWorld(
        plan,
        outcomes,
        game.chance,
        game.sender_payoffs,
        game.receiver_payoffs,
        *handles,
        sender.block.copy(),
        receiver.block.copy(),
        pair_watcher(game, *handles, plan.bar),
        np.zeros(1, np.uint64),
    )
