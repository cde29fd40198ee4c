"""The accuracy of two policy tables in a `MessageGame`, kept up to date entry by entry.

It is the sum, over meanings and messages, of how often the two go together times how often the
receiver then finds the meaning. Each entry of a policy adds to one such factor, so a change costs
the same however many sets of candidates there are.

While only some rows are up to date, they can still prove that a few meanings lose too much.
"""

import numpy as np

from lewis_agents.runtime.structs import Struct, aligned_zeros
from lewis_env.checks import Floats, Ints
from lewis_env.games.message import MessageGame, cut
from lewis_env.games.rows import all_rows, number_of
from lewis_env.games.script import TYPE, Among, Draw, Script, Scripted
from lewis_env.games.tabular import as_tables
from lewis_env.measures.exact import once_per_script


class RunningAccuracy(Struct):
    """The two factors of a meaning and a message lie side by side, the sender's first."""

    kept: bool  # False in any other game
    prior: Floats
    places: Ints  # of factors: by message sent, and then by the receiver's entries for one message
    weights: Floats  # and what a probability of 1 there adds to its factor
    answers: int  # the receiver's actions
    factors: Floats
    messages: int
    rows_per_message: int  # of the receiver's policy: one for each set of candidates
    suspects: Ints  # the meanings, with those first that lost most when they were last tried
    claims: Floats  # by message: the greatest of its sender's factors among the meanings tried
    accuracy: float = 0.0
    # A proof that the first `tried` suspects lose at least `proved`.
    tried: int = 0
    proved: float = 0.0
    misheard: float = 0.0  # on their likeliest messages
    pooled: float = 0.0  # whatever the receiver does, since a message gets one answer
    usual_loss: float = 0.0  # of a suspect in the proof before
    kept_suspects: int = 0

    def locate(self, move: int, row: int) -> tuple[int, int, float]:
        """For `add`: a row's first entry, what it adds to their places, and its share of games."""
        if move == 0:
            return 0, 2 * row * self.messages, self.prior[row]
        message, shown = row // self.rows_per_message, row % self.rows_per_message
        return self.messages + shown * self.answers, 2 * message + 1, 1.0

    def add(self, entry: int, shift: int, change: float) -> None:
        place, amount = shift + self.places[entry], self.weights[entry] * change
        self.factors[place] += amount
        self.accuracy += amount * self.factors[place ^ 1]

    def begin_proof(self) -> None:
        self.usual_loss = self.misheard / max(self.tried, 1)
        self.tried = self.kept_suspects = 0
        self.proved = self.misheard = self.pooled = 0.0
        for message in range(self.messages):
            self.claims[message] = 0.0

    def likeliest_message(self) -> int:
        """Of the next suspect, whose sender's row must be up to date."""
        start, likeliest, most = 2 * self.suspects[self.tried] * self.messages, 0, 0.0
        for message in range(self.messages):
            share = self.factors[start + 2 * message]
            if share > 0:
                self.pooled += min(share, self.claims[message])
                self.claims[message] = max(share, self.claims[message])
                if share > most:
                    likeliest, most = message, share
        return likeliest

    def count_loss(self, message: int) -> None:
        """Of the next suspect on a message whose receiver's rows are up to date."""
        meaning = self.suspects[self.tried]
        place = 2 * (meaning * self.messages + message)
        loss = self.factors[place] * (1 - self.factors[place + 1])
        if loss >= self.usual_loss:
            self.suspects[self.tried] = self.suspects[self.kept_suspects]
            self.suspects[self.kept_suspects] = meaning
            self.kept_suspects += 1
        self.misheard += loss
        self.tried += 1
        # Candidates can tell meanings apart that share a message.
        self.proved = max(self.misheard, self.pooled if self.rows_per_message == 1 else 0.0)


def running_accuracy(game: Scripted | None) -> RunningAccuracy:
    """It starts from policies that are all 0."""
    if not isinstance(game, MessageGame):
        whole, real = np.zeros(1, np.int64), np.zeros(1)
        return RunningAccuracy(False, real, whole, real, 0, real, 0, 0, whole, real)
    heard, found, chances = _meanings_found(game.script)
    prior, messages = as_tables(game.script).prior, len(heard)
    receiver = game.script.moves[1]
    return RunningAccuracy(
        True,
        prior,
        2 * np.r_[heard, found * messages],
        np.r_[np.ones(messages), chances],
        receiver.actions,
        aligned_zeros(2 * len(prior) * messages),
        messages,
        receiver.observations // messages,
        np.arange(len(prior)),
        aligned_zeros(messages),
    )


def worths(game: MessageGame, receiver: Floats) -> Floats:
    """`[..., meaning, message]`: how often a receiver's policy then finds the meaning."""
    (heard, found, chances), batch = _meanings_found(game.script), receiver.shape[:-2]
    order = found.argsort(kind="stable")  # every meaning stands there equally often
    entries = receiver.reshape(*batch, len(heard), -1).take(order, axis=-1)
    entries *= chances[order]
    by_message = entries.reshape(*batch, len(heard), game.meanings.count, -1).sum(axis=-1)
    return by_message[..., heard, :].swapaxes(-1, -2)


@once_per_script
def _meanings_found(script: Script) -> tuple[Ints, Ints, Floats]:
    """What is heard of each message. Then, for all that a receiver can be shown with a message
    and choose: the meaning that it finds so, and the chance that this meaning is shown so."""
    symbols, count = script.moves[0].action_parts, script.sizes[TYPE]
    sent = all_rows(symbols)
    heard = number_of(sent if script.end is None else cut(sent), symbols)
    for step, table in zip(script.steps, as_tables(script).steps, strict=True):
        if isinstance(step, Among) and isinstance(table, Draw):
            shown = all_rows((count,) * step.size)
            chances = table.chances[shown, np.arange(len(shown))[:, None]]
            return heard, shown.ravel(), chances.ravel()
    return heard, np.arange(count), np.ones(count)
