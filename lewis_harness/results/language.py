"""The languages of a game of messages: their measures, and why one may have no value."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lewis_env.checks import Floats, Ints, one_of
from lewis_env.games.tabular import as_tables
from lewis_env.measures import exact
from lewis_env.measures import languages as of_many
from lewis_env.measures.pair import greedy
from lewis_harness.engine.languages import Languages, languages
from lewis_harness.jobs.judging import MOST_TRAINED, meanings_of
from lewis_harness.results.snapshots import Snapshot

UNDEFINED = {
    "held_out_success": "too few meanings are held out to be each other's distractors",
    "topographic_similarity": "all messages, or all meanings, are equally far apart",
    "positional_disentanglement": "no position varies",
    "bag_of_symbols_disentanglement": "all messages have the same symbols as often",
    "message_entropy": "the sample of meanings is too small for so many messages",
}
UNREAD = "an agent has neither greedy_batch() nor a policy() that can be read"
NOT_NEW = "a frozen agent was trained on meanings that this game holds out"
MOST_UNSEEN = 0.02


class Language(NamedTuple):
    """The greedy message for each meaning, as `lewis_env.compositionality` takes them.

    Attributes:
        meanings: `[row, attribute]`, in order.
        messages: `[row, position]`. With a variable length, 0 fills a message from its end on.
    """

    meanings: Ints
    messages: Ints


class LanguageSnapshot(Snapshot):
    """Of a game of messages. A language is measured on trained meanings."""

    @cached_property
    def languages(self) -> Languages:
        return languages(self.setting, self.entries, self.runs.start)

    @cached_property
    def success(self) -> Floats:
        return self.languages.success

    @property
    def success_with_errors(self) -> Floats:
        return self.languages.success_with_errors

    def greedy_success(self, chosen: NDArray[np.bool_]) -> Floats:
        if self.setting.options.criterion != "policy":  # then success is greedy too
            return self.success[chosen]
        policies = [greedy(policy[chosen]) for policy in self.policies]
        return exact.success_rate(as_tables(self.setting.game.script), policies)

    def structure(self, measure: Callable[[Ints, Ints], Floats]) -> Floats:
        """`measure(meanings, messages)`, in which each meaning counts once."""
        games, messages = self.languages.games, self._distinct[0]
        rows = slice(games.evenly_drawn)
        return self._of_each(measure(games.meanings[rows], messages[:, rows]))

    def usage(self, measure: Callable[[Ints, Floats], Floats]) -> Floats:
        """`measure(messages, weights)`, in which each meaning counts by its prior."""
        games = self.languages.games
        return self._of_each(measure(self._distinct[0], games.weights[: games.trained]))

    @property
    def perfect_disentanglement(self) -> Floats:
        """Of a symbol for each value. Attributes correlate in any part of the meanings."""
        games = self.languages.games
        meanings = games.meanings[: games.evenly_drawn]
        return of_many.positional_disentanglement(meanings, meanings[None] + 1).repeat(self.count)

    @property
    def entropy(self) -> Floats:
        """A sample tells it only if its messages repeat; else it gives just its own size."""
        bits = self.usage(of_many.entropy)
        if meanings_of(self.setting.game.script).trained_count <= MOST_TRAINED:
            return bits
        return np.where(self.usage(_seen_once) <= MOST_UNSEEN, bits, np.nan)

    @cached_property
    def _distinct(self) -> tuple[Ints, Ints]:
        """The languages that differ, and which one each snapshot has. Most outlast a checkpoint."""
        messages = self.languages.messages[..., : self.languages.games.trained, :]
        each = np.ascontiguousarray(messages).reshape(-1, *messages.shape[-2:])
        places: dict[bytes, int] = {}
        which = np.array([places.setdefault(one.tobytes(), len(places)) for one in each])
        distinct = each[np.unique(which, return_index=True)[1]]
        return of_many.as_spoken(distinct, self.setting.game.script.end), which

    def _of_each(self, values: Floats) -> Floats:
        known = self.languages.known
        return np.where(known, values[self._distinct[1]].reshape(known.shape), np.nan)


def _seen_once(messages: Ints, weights: Floats) -> Floats:
    """The share of the sample whose message is in it once, which estimates what it misses."""
    return (of_many.frequencies(messages, weights) * MOST_TRAINED < 1.5) @ weights


def listed(found: Languages, meanings: str) -> Ints:
    """The places of the `trained`, the `held-out` or `all` meanings, in the meanings' order."""
    order = np.lexsort(found.games.meanings.T[::-1])
    order = order[(order < found.games.evenly_drawn) | (order >= found.games.trained)]
    trained = order < found.games.trained
    parts = {"trained": order[trained], "held-out": order[~trained], "all": order}
    return parts[one_of("meanings", meanings, parts)]


def undefined(
    columns: Mapping[str, np.ndarray], knows_held_out: bool
) -> dict[str, int | str | None]:
    """For each measure that may have no value: how many runs have one, and why others lack it."""
    if "message_entropy" not in columns:
        return {}
    unread = np.isnan(columns["message_length"])
    structural = {
        "all messages are the same": columns["message_entropy"] == 0,
        "the meanings have one attribute": np.isnan(columns["positional_disentanglement"]),
    }
    found: dict[str, int | str | None] = {}
    for name, own in (
        UNDEFINED | ({"held_out_success": NOT_NEW} if knows_held_out else {})
    ).items():
        if name not in columns:
            continue
        lacking, causes = np.isnan(columns[name]), []
        found[f"{name}_runs"] = int((~lacking).sum())
        shared = {} if name in ("held_out_success", "message_entropy") else structural
        for cause, holds in ({UNREAD: unread} | shared | {own: lacking}).items():
            if (lacking & holds).any():
                causes.append(cause)
            lacking = lacking & ~holds
        found[f"{name}_undefined"] = ", or ".join(causes) or None
    return found
