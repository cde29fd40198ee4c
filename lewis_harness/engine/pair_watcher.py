"""Knows exactly whether a pair is above the threshold, at nearly no cost for each game.

The *loss* is how far the success rate falls short of giving every type its best response. Mostly
one or two rows prove that it is too large, and only those are watched. Otherwise it is summed over
as few types as lose too much together, or over all, and a changed row is counted again in O(N).
Under a lenient threshold no single type is a proof. A change of all rows would then cost O(N²), so
it is first met with a proof from several.
"""

import numpy as np

from lewis_agents.runtime.compiler import NO_ADDRESS, link
from lewis_agents.runtime.equations import ALL
from lewis_agents.runtime.portable import call
from lewis_agents.runtime.structs import Struct, aligned_zeros
from lewis_agents.runtime.table import Function, Table
from lewis_env.checks import Floats, Ints
from lewis_env.games.script import Script
from lewis_harness.engine.run_loop import Labels
from lewis_harness.engine.stages import best_by_type

NO_SIGNAL, SUMMING, SEVERAL_ROWS = -1, -2, -3
SURVEY_EVERY = 8  # changes for each type: looks for a short proof again, and drops rounding errors


class PairWatcher(Struct):
    shape = ("types", "matches")

    sender: Table
    receiver: Table
    labels: Labels
    types: int
    prior: Floats
    rarest_first: Ints  # the rarest type makes the best witness: it is the last to be learned
    places: Ints  # of each type in that order
    matches: bool  # whether a success is a response that equals the type
    successes: Floats  # if not, by type and response
    best: Floats
    allowance: float  # a convention loses less than this
    crowded_out: float  # what it costs at least if one type takes two signals
    terms: Floats  # the loss by type and signal, for the types that are summed
    lenient: bool  # whether the allowance is more than any one type can lose
    claims: Floats  # by signal: the most games in which one type of a proof sends it
    survey: Function
    rule_out: Function
    recount_rows: Function
    above: bool = False
    witness: int = 0  # the type whose row, with that of `signal`, is the proof
    signal: int = NO_SIGNAL
    first: int = 0  # the witness's place; while `SUMMING`, the places up to `end` are summed
    end: int = 0
    loss: float = 0.0
    patience: int = 0

    def notice(self, seen: int, sender_change: int, heard: int, receiver_change: int) -> None:
        everything = max(sender_change, receiver_change) == ALL
        touched = (seen == self.witness) & (sender_change != 0) | (self.signal == SEVERAL_ROWS)
        if self.signal == SUMMING and not everything:
            call(self.recount_rows, self, seen, sender_change, heard, receiver_change)
        elif everything & self.lenient & (not self.above):
            call(self.rule_out, self)
        elif everything | touched | (heard == self.signal) & (receiver_change != 0):
            call(self.survey, self)

    def recount_type(self, true_type: int) -> float:
        sender, loss = self.sender, 0.0
        sender.freshen(true_type)
        for signal in range(sender.actions):
            term = 0.0
            if sender.weights[true_type * sender.width + signal] > 0:
                self.receiver.freshen(signal)
                term = self.term(true_type, signal)
            self.terms[true_type * sender.actions + signal] = term
            loss += term
        return loss

    def term(self, true_type: int, signal: int) -> float:
        sender, receiver = self.sender, self.receiver
        start, scale = signal * receiver.width, receiver.scales[signal]
        if self.matches:
            worth = receiver.weights[start + self.labels.actions[true_type]] * scale
        else:
            worth, row = 0.0, true_type * receiver.actions
            for action in range(receiver.actions):
                success = self.successes[row + self.labels.names[action]]
                worth += receiver.weights[start + action] * scale * success
        chance = sender.weights[true_type * sender.width + signal] * sender.scales[true_type]
        return self.prior[true_type] * chance * (self.best[true_type] - worth)


def survey(watcher: PairWatcher) -> int:
    sender, place = watcher.sender, watcher.first
    watcher.above = False
    for _ in range(watcher.types):
        true_type = watcher.rarest_first[place]
        sender.freshen(true_type)
        start, signal, most = true_type * sender.width, 0, 0.0
        for other in range(sender.actions):
            if sender.weights[start + other] > most:
                signal, most = other, sender.weights[start + other]
        share, chance = watcher.prior[true_type], most * sender.scales[true_type]
        watcher.witness, watcher.first, watcher.signal = true_type, place, NO_SIGNAL
        # With one signal for it, a type loses what it sends on the others.
        if min(share * (1 - chance), watcher.crowded_out) >= watcher.allowance:
            return 0
        watcher.receiver.freshen(signal)
        if watcher.term(true_type, signal) >= watcher.allowance:
            watcher.signal = signal
            return 0
        place = place + 1 if place + 1 < watcher.types else 0
    watcher.signal, watcher.patience = SUMMING, SURVEY_EVERY * watcher.types
    watcher.first, watcher.end, watcher.loss = 0, 0, 0.0
    while watcher.end < watcher.types and watcher.loss < watcher.allowance:
        loss = watcher.recount_type(watcher.rarest_first[watcher.end])
        if loss >= watcher.allowance:
            watcher.first, watcher.loss = watcher.end, 0.0
        watcher.end += 1
        watcher.loss += loss
    watcher.above = watcher.loss < watcher.allowance
    return 0


def rule_out(watcher: PairWatcher) -> int:
    """Look for types that lose too much together, on their likeliest signals or by sharing any."""
    sender, claims, place = watcher.sender, watcher.claims, watcher.first
    misheard = pooled = 0.0
    for signal in range(sender.actions):
        claims[signal] = 0.0
    for _ in range(watcher.types):
        true_type = watcher.rarest_first[place]
        sender.freshen(true_type)
        scale, likeliest, most = watcher.prior[true_type] * sender.scales[true_type], 0, 0.0
        for signal in range(sender.actions):
            share = sender.weights[true_type * sender.width + signal] * scale
            pooled += min(share, claims[signal])
            claims[signal] = max(share, claims[signal])
            if share > most:
                likeliest, most = signal, share
        watcher.receiver.freshen(likeliest)
        misheard += watcher.term(true_type, likeliest)
        if max(misheard, pooled if watcher.matches else 0.0) >= watcher.allowance:
            watcher.signal = SEVERAL_ROWS
            return 0
        place = place + 1 if place + 1 < watcher.types else 0
    return call(watcher.survey, watcher)


def recount_rows(
    watcher: PairWatcher, seen: int, sender_change: int, heard: int, receiver_change: int
) -> int:
    loss, signals, terms = watcher.loss, watcher.sender.actions, watcher.terms
    if sender_change and watcher.first <= watcher.places[seen] < watcher.end:
        for signal in range(signals):
            loss -= terms[seen * signals + signal]
        loss += watcher.recount_type(seen)
    if receiver_change:
        watcher.receiver.freshen(heard)
        for place in range(watcher.first, watcher.end):
            true_type = watcher.rarest_first[place]
            term = watcher.term(true_type, heard)
            loss += term - terms[true_type * signals + heard]
            terms[true_type * signals + heard] = term
    watcher.loss, watcher.above = loss, loss < watcher.allowance
    watcher.patience -= 1
    if watcher.patience == 0 or (watcher.above and watcher.end - watcher.first < watcher.types):
        call(watcher.survey, watcher)
    return 0


def pair_watcher(
    script: Script, sender: Table, receiver: Table, labels: Labels, bar: float, exact: bool
) -> PairWatcher:
    prior, best, table = script.prior, best_by_type(script), script.success[0].table
    rarest_first, occurring = np.argsort(prior, kind="stable"), prior[prior > 0]
    no_spare_signal = table is None and sender.actions <= len(occurring)
    allowance = float(prior @ best) - bar
    watcher = PairWatcher(
        sender,
        receiver,
        labels,
        len(prior),
        prior,
        rarest_first,
        np.argsort(rarest_first),
        table is None,
        np.zeros(1) if table is None else table,
        best,
        allowance=allowance,
        crowded_out=float(occurring.min()) if no_spare_signal else 0.0,
        terms=aligned_zeros(len(prior) * sender.actions),
        lenient=bool(allowance > prior.max() * (1 if table is None else np.ptp(table))),
        claims=aligned_zeros(sender.actions),
        survey=NO_ADDRESS,
        rule_out=NO_ADDRESS,
        recount_rows=NO_ADDRESS,
    )
    link(watcher, survey, rule_out, recount_rows, name="the engine", exact=exact)
    return watcher
