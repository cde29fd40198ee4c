"""Follows a pair's success rate exactly, at nearly no cost for each game.

It sums the *loss* against giving every type its best response. Mostly one type, the witness,
loses so much that no convention is possible; then only that type is watched. Otherwise all are,
and a changed row is counted again in O(N).
"""

from typing import Any, NamedTuple

import numpy as np

from lewis_agents.runtime.marks import out_of_line
from lewis_agents.runtime.rule import ALL
from lewis_env.checks import Floats, Ints
from lewis_env.games.pair import Game

EVERY_TYPE = -1
SURVEY_EVERY = 8  # changes for each type: looks for a witness again, and drops rounding errors


class PairWatcher(NamedTuple):
    sender: Any
    receiver: Any
    prior: Floats
    rarest_first: Ints
    standard: bool
    payoffs: Floats
    best: Floats
    allowance: float  # a convention loses less than this
    labels: Ints
    inverse: Ints
    terms: Floats  # the loss by [type, signal], for the watched types
    loss: Floats
    witness: Ints
    patience: Ints

    def notice(self, seen: int, sender_change: int, heard: int, receiver_change: int) -> None:
        witness = self.witness[0]
        if witness == EVERY_TYPE:
            self.recount_rows(seen, sender_change, heard, receiver_change)
            return
        if max(sender_change, receiver_change) == ALL or (sender_change != 0) & (seen == witness):
            self.loss[0] = self.recount_type(witness)
        else:
            self.loss[0] += self.recount(witness, heard)
        if self.loss[0] < self.allowance:
            self.survey()

    @out_of_line
    def survey(self) -> None:
        """Find a witness. The rarest type makes the best: it is the last to be learned."""
        total = 0.0
        for candidate in self.rarest_first:
            loss = self.recount_type(candidate)
            if loss >= self.allowance:
                self.witness[0], self.loss[0] = candidate, loss
                return
            total += loss
        self.witness[0], self.loss[0] = EVERY_TYPE, total
        self.patience[0] = SURVEY_EVERY * len(self.prior)

    @out_of_line
    def recount_rows(self, seen: int, sender_change: int, heard: int, receiver_change: int) -> None:
        self.patience[0] -= 1
        if max(sender_change, receiver_change) == ALL or self.patience[0] == 0:
            self.survey()
            return
        loss = self.loss[0]
        if sender_change:
            for signal in range(self.terms.shape[1]):
                loss -= self.terms[seen, signal]
            loss += self.recount_type(seen)
        if receiver_change:
            for true_type in range(len(self.prior)):
                loss += self.recount(true_type, heard)
        self.loss[0] = loss

    @out_of_line
    def recount_type(self, true_type: int) -> float:
        sender, receiver = self.sender, self.receiver
        sender.freshen(true_type)
        shares, signals = sender.shares[true_type], self.terms.shape[1]
        if receiver.epoch[0] > 1:
            for signal in range(signals):
                if shares[signal] > 0:
                    receiver.freshen(signal)
        loss, terms, goal = 0.0, self.terms[true_type], self.goal(true_type)
        for signal in range(signals):
            terms[signal] = term = self.term(true_type, goal, signal)
            loss += term
        return loss

    def recount(self, true_type: int, signal: int) -> float:
        """Work out one term again, and return by how much it grew."""
        term = self.term(true_type, self.goal(true_type), signal)
        growth = term - self.terms[true_type, signal]
        self.terms[true_type, signal] = term
        return growth

    def goal(self, true_type: int) -> tuple[float, float, int]:
        """A type's share, its best payoff, and the action that the standard payoffs reward."""
        action = self.inverse[true_type] if self.standard else 0
        return self.prior[true_type], self.best[true_type], action

    def term(self, true_type: int, goal: tuple[float, float, int], signal: int) -> float:
        share, best, action = goal
        if self.standard:
            worth = self.receiver.shares[signal, action]
        else:
            worth = self.expected_payoff(true_type, signal)
        return share * self.sender.shares[true_type, signal] * (best - worth)

    @out_of_line
    def expected_payoff(self, true_type: int, signal: int) -> float:
        shares, worth = self.receiver.shares[signal], 0.0
        for action in range(len(self.labels)):
            worth += shares[action] * self.payoffs[true_type, self.labels[action]]
        return worth


def best_payoffs(game: Game) -> Floats:
    return np.ones(game.types) if game.standard_payoffs else game.common_payoffs.max(axis=1)


def pair_watcher(game: Game, sender: Any, receiver: Any, bar: float) -> PairWatcher:
    best, rarest_first = best_payoffs(game), np.argsort(game.prior, kind="stable")
    best.flags.writeable = rarest_first.flags.writeable = False  # so that lanes share them
    return PairWatcher(
        sender,
        receiver,
        game.prior,
        rarest_first,
        game.standard_payoffs,
        game.common_payoffs,
        best,
        allowance=float(game.prior @ best) - bar,
        labels=np.arange(game.responses),
        inverse=np.arange(game.responses),
        terms=np.zeros((game.types, game.signals)),
        loss=np.zeros(1),
        witness=np.zeros(1, np.int64),
        patience=np.zeros(1, np.int64),
    )
