"""The accuracy of two policy tables in a `MessageGame`, kept up to date entry by entry.

It is the sum, over meanings and messages, of how often the two go together times how often the
receiver then finds the meaning. Each entry of a policy adds to one such factor, so a change costs
the same however many sets of candidates there are.
"""

import numpy as np

from lewis_agents.runtime.structs import Struct, aligned_zeros
from lewis_env.checks import Floats, Ints
from lewis_env.games.message import MessageGame, cut
from lewis_env.games.rows import all_rows, number_of
from lewis_env.games.script import Among, Draw, Scripted
from lewis_env.games.tabular import as_tables


class RunningAccuracy(Struct):
    """The two factors of a meaning and a message lie side by side, the sender's first."""

    kept: bool  # False in any other game
    places: Ints  # by entry of the policies: its factor
    weights: Floats  # and what a probability of 1 adds to it
    factors: Floats
    accuracy: float = 0.0

    def add(self, entry: int, change: float) -> None:
        place, amount = self.places[entry], self.weights[entry] * change
        self.factors[place] += amount
        self.accuracy += amount * self.factors[place ^ 1]


def running_accuracy(game: Scripted | None) -> RunningAccuracy:
    """It starts from policies that are all 0."""
    if not isinstance(game, MessageGame):
        return RunningAccuracy(False, np.zeros(1, np.int64), np.zeros(1), np.zeros(1))
    tables, count = as_tables(game.script), game.meanings.count
    symbols = game.script.moves[0].action_parts
    sent = all_rows(symbols)
    heard, messages = number_of(cut(sent) if game.variable_length else sent, symbols), len(sent)
    found, chances = np.arange(count), np.ones(count)  # by what it is shown and what it chooses
    for step, table in zip(game.script.steps, tables.steps, strict=True):
        if isinstance(step, Among) and isinstance(table, Draw):
            shown = all_rows((count,) * step.size)
            found = shown.ravel()
            chances = table.chances[shown, np.arange(len(shown))[:, None]].ravel()
    sending = np.add.outer(np.arange(count) * messages, heard).ravel()
    receiving = np.add.outer(np.arange(messages), found * messages).ravel()
    return RunningAccuracy(
        True,
        np.r_[2 * sending, 2 * receiving + 1],
        np.r_[tables.prior.repeat(messages), np.tile(chances, messages)],
        aligned_zeros(2 * count * messages),
    )
