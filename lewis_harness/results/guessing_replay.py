"""One run of the guessing game played again, to read its lexicons."""

from functools import cached_property
from typing import TYPE_CHECKING, cast

import numpy as np

from lewis_env.checks import Floats, InputError, whole_number
from lewis_env.games.guessing import GuessingGame
from lewis_env.measures.dialects import Dialects, dialects_where
from lewis_env.measures.thresholds import bar
from lewis_harness.engine.recording import Recording
from lewis_harness.jobs.guessing import GuessingSetting, parts_of
from lewis_harness.reports.formats import Table
from lewis_harness.reports.lexicon_tables import lexicon_table
from lewis_harness.results.history import check_cells
from lewis_harness.results.one_run import Replay

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

SHOWN_ROWS = 30
OWN_COLUMNS = 7  # of a history, besides the context


class GuessingReplay(Replay):
    """A `Replay` of the guessing game. It shows itself with its last lexicon as a table.

    `scores[frame, member, object, word]` stands in place of policies, and
    `success_by_meeting[frame, meeting]` follows `game.script.meetings`.
    """

    _judged_from = "scores()"

    def __init__(
        self, setting: GuessingSetting, run: int, frames: int, played: int | None = None
    ) -> None:
        super().__init__(setting.for_replay(), run, frames, played)
        self._phases, self._script = setting.phases, setting.phases[0]
        self.success_by_meeting, self.scores = parts_of(self._script, self._entries)

    @cached_property
    def policies(self) -> list[Floats]:
        raise InputError("agents of the guessing game have no policies. See scores and table()")

    @cached_property
    def history(self) -> "pd.DataFrame":
        """A row for each game. `context` is a tuple, in the order in which it was shown."""
        import pandas as pd

        games, widest = int(self.frames[-1]), max(script.context for script in self._phases)
        check_cells(games, OWN_COLUMNS + widest)
        self._play_into(recording := Recording(games))
        names, phases = np.array(self._script.agents, object), []
        for _, (topic, context, word, _, guess), (speaker, hearer) in recording.batches():
            who = {"speaker": names[speaker], "hearer": names[hearer]}
            seen = {"context": list(map(tuple, context.tolist())), "topic": topic}
            done = {"word": word, "guess": guess, "success": (guess == topic).astype(np.float64)}
            phases.append(pd.DataFrame(who | seen | done))
        history = pd.concat(phases, ignore_index=True)
        history.insert(0, "game", history.index + 1)
        return history

    def table(self, frame: int = -1, rows: int | None = None) -> Table:
        """Each object's greedy words, who says them, and how well they are understood.

        Args:
            frame: An index of `frames`.
            rows: At most so many, of which the least understood come first. By default all.
        """
        self._require_policies("table")
        frame = self._frame(frame)
        rows = None if rows is None else whole_number("rows", rows, 1, 10**9)
        script = self._phases[self.setting.timeline.phase_after(self.frames[frame])]
        caption = f"The lexicon after {self.frames[frame]:,} games"
        return lexicon_table(script, self.scores[frame], caption, rows)

    def tables(self, whole: bool = False) -> list[Table]:
        return [self.table(rows=None if whole else SHOWN_ROWS)] if self._has_policies else []

    def dialects(self, frame: int = -1) -> Dialects:
        """Regions of agents whose greedy success passes θ on their edges, both ways."""
        self._require_policies("dialects")
        game, theta = self.setting.in_force(self.frames[self._frame(frame)])
        if theta is None:
            raise InputError("dialects need a threshold, and this game has none by default")
        passes = self.success_by_meeting[frame] > bar(game.script, theta)
        return dialects_where(game.script, passes, self.scores[frame].argmax(axis=-1))

    def _figure(self, frame: int, title: str) -> "Figure":
        from lewis_harness.diagrams import MOST_LEXICONS, coloured_network, lexicons

        game, theta = self.setting.in_force(self.frames[frame])
        if self._script.members <= MOST_LEXICONS or theta is None:
            return lexicons(self.scores[frame], self._script.agents, title)
        network = cast(GuessingGame, game).network
        return coloured_network(network, self.dialects(frame).conventions, title)

    def _beside_success(self, frame: int) -> str:
        return f", and {self.success_by_meeting[frame].min():.4f} on the worst edge"

    def _frame(self, frame: int) -> int:
        return whole_number("frame", frame, -len(self.frames), len(self.frames) - 1)
