"""One run of a game of messages played again, to read its language."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from lewis_env.checks import Floats, InputError, flag, whole_number
from lewis_env.games.script import Among
from lewis_env.measures.dialects import Dialects
from lewis_harness.engine.languages import Languages, languages
from lewis_harness.jobs.judging import meanings_of
from lewis_harness.jobs.setting import Setting
from lewis_harness.reports.formats import Table
from lewis_harness.reports.language_tables import Listing, language_table
from lewis_harness.results.language import UNREAD, Language, listed
from lewis_harness.results.one_run import Replay

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SHOWN_ROWS = 30


class LanguageReplay(Replay):
    """A `Replay` of a game of messages. It shows itself with its last language as a table."""

    def language(self, frame: int = -1, meanings: str = "trained") -> Language:
        """The two arrays at a frame, as in `Results.language`."""
        return language_of(self._at(frame), meanings)

    def table(self, frame: int = -1, rows: int | None = None, grid: bool = True) -> Table:
        """Each meaning's greedy message, and whether the receiver understands it.

        Args:
            frame: An index of `frames`.
            rows: At most so many, evenly spread. By default all.
            grid: Put the last attribute's values across, where all meanings are listed and equally
                likely. Else each has a row, which also says what the receiver took it for.
        """
        rows = None if rows is None else whole_number("rows", rows, 1, 10**9)
        listing = self._listing(frame)
        caption = f"The language after {self.frames[frame]:,} games"
        return language_table(listing, caption, rows, flag("grid", grid))

    def tables(self, whole: bool = False) -> list[Table]:
        """Its last language, unless an agent cannot be read."""
        return [self.table(rows=None if whole else SHOWN_ROWS)] if self._has_policies else []

    @cached_property
    def policies(self) -> list[Floats]:
        """As in `Replay`; agents that are judged by play have none."""
        if self.setting.by_play:
            raise InputError("these agents are judged by play, and not by policies. See language()")
        return super().policies

    def dialects(self, frame: int = -1) -> Dialects:
        """Refused: a game of messages has no population."""
        raise InputError("dialects are those of a population. See language() and table()")

    def _figure(self, frame: int, title: str) -> "Figure":
        from lewis_harness.diagrams import language

        found = self._listing(frame)
        return language(
            found.meanings, found.messages, found.right, found.held_out, found.end, title
        )

    def _ending(self) -> str:
        last = self._at(-1)
        rates = {"on held-out meanings": last.held_out_success}
        rates["with shuffled messages"] = last.shuffled_success
        others = [f"{rate[0]:.4f} {name}" for name, rate in rates.items() if not np.isnan(rate[0])]
        return ", ".join([f"success {self.success[-1]:.4f}", *others])

    def _at(self, frame: int) -> Languages:
        return languages(self._setting_at(frame), self._entries[frame][None], self.run)

    def _setting_at(self, frame: int) -> Setting:
        count = len(self.frames)
        games = self.frames[whole_number("frame", frame, -count, count - 1)]
        return self.setting.in_phase(int(self.setting.timeline.phase_after(games)))

    def _listing(self, frame: int) -> Listing:
        found, script = self._at(frame), self._setting_at(frame).game.script
        rows, meanings = listed(found, "all"), meanings_of(script)
        pointing = any(isinstance(step, Among) for step in script.steps)
        return Listing(
            *language_of(found, "all"),
            None if pointing else found.named[0, rows],
            found.right[0, rows],
            found.games.weights[rows],
            rows >= found.games.trained,
            meanings.attributes,
            script.end,
            meanings.trained_count + meanings.held_out_count,
        )


def language_of(found: Languages, meanings: str) -> Language:
    """Of one run at one moment."""
    if not found.known.all():
        raise InputError(f"there is no language, since {UNREAD}. A replay's history has the games")
    rows = listed(found, meanings)
    if not len(rows):
        raise InputError("meanings is held-out, but the game holds none out")
    return Language(found.games.meanings[rows], found.messages[0, rows])
