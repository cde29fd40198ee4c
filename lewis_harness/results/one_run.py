"""One run played again, to see how it went."""

import html
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lewis_env import outcomes
from lewis_env.checks import Floats, InputError, Ints, whole_number
from lewis_env.games.pair import Game
from lewis_env.measures import long_run
from lewis_env.measures.dialects import Dialects, dialects
from lewis_env.outcomes import Outcome
from lewis_harness.engine.playing import by_move, playing
from lewis_harness.engine.recording import Recording
from lewis_harness.engine.run_loop import Outcomes
from lewis_harness.jobs.changes import spaced_games
from lewis_harness.jobs.labels import describe_game
from lewis_harness.jobs.options import MAX_CHECKPOINTS, MAX_RUNS
from lewis_harness.jobs.setting import MAX_BYTES, Setting
from lewis_harness.reports.formats import Table
from lewis_harness.results import continuity, history
from lewis_harness.results.kinds import over_time
from lewis_harness.results.measures import Columns, has_regions

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class Replay:
    """`policies[move][frame, member, observation, action]` after `frames[frame]` games.

    `games` and `converged` are the run's results, and `success` its rate at each frame.
    `earned` is the mean payoff since the frame before. It is all that is known of agents without
    `policy()`, whose `policies` and `success` are NaN.
    """

    _judged_from = "policy()"

    def __init__(self, setting: Setting, run: int, frames: int, played: int | None = None) -> None:
        self.setting, self.run = setting, whole_number("run", run, 0, MAX_RUNS)
        most = MAX_BYTES // (32 * setting.snapshot_size)
        frames = whole_number("frames", frames, 2, max(2, min(most, MAX_CHECKPOINTS)))
        if played is None:  # frames are spaced over the whole run, so its length must be known
            played = play_run(setting, self.run, None).played.item()
        self._halfway = (setting.options.counts_from + played) / 2
        late = np.linspace(self._halfway, played, 5)  # these tell whether it still moves
        spaced = np.r_[0, spaced_games(frames, played, setting.options.schedule), late]
        self.frames: Ints = np.unique(spaced.round()).astype(np.int64)
        found = play_run(setting, self.run, self.frames)
        self.games, self.converged = found.games.item(), found.converged.item()
        self._entries = found.policies[0, :-1]  # by frame
        self._snapshots = over_time(setting, found, range(self.run, self.run + 1), self.frames)
        self.success: Floats = np.hstack([each.success[0] for each in self._snapshots])
        self.earned: Floats = np.r_[np.nan, np.diff(found.earned_by[:-1]) / np.diff(self.frames)]
        self._measures = _totals(found) | {"success": self.success[-1:]}
        self._has_policies = not np.isnan(self.success).any()

    @cached_property
    def policies(self) -> list[Floats]:
        """For each move, `[frame, member, observation, action]` in the game's labels."""
        return by_move(self.setting.game.script, self._entries)

    @cached_property
    def history(self) -> "pd.DataFrame":
        """A row for each game, in the game's labels. The run is played once more to list them."""
        setting, games = self.setting, int(self.frames[-1])
        history.check_length(setting.game.script, games)
        self._play_into(recording := Recording(games))
        return history.table(recording, setting.game.script)

    @cached_property
    def outcome(self) -> Outcome:
        """How a run of two players ended, judged from its last policies and its second half."""
        game = self._basic_game
        if game is None:
            raise InputError(
                "outcome names the end of a run of the two-player Game only, without transitions"
            )
        self._require_policies("outcome")
        late = self.frames >= int(self._halfway)
        senders, receivers = (policy[late, 0] for policy in self.policies)
        return outcomes.classify_run(game, senders, receivers, self.converged)

    def dialects(self, frame: int = -1) -> Dialects:
        """The regions of a population that share a convention, at an index of `frames`."""
        self._require_policies("dialects")
        policies = [policy[frame] for policy in self.policies]
        game, theta = self.setting.in_force(self.frames[frame])
        return dialects(game.script, policies, theta)

    def draw(self, frame: int = -1) -> "Figure":
        """The policies, or a population's graph by convention. Without any, what was earned."""
        from lewis_harness.diagrams import earnings

        name, games = f"{self.setting.lineup.label}, run {self.run}", self.frames[frame]
        if not self._has_policies:
            return earnings(self.frames, self.earned, games, f"{name}: after {games:,} games")
        title = f"{name}: success {self.success[frame]:.3f} after {games:,} games"
        return self._figure(frame, title)

    def animate(self, path: str | Path) -> Path:
        """Write the frames as a GIF."""
        from PIL import Image

        from lewis_harness.drawing import checked_path

        def picture(frame: int) -> Any:
            surface: Any = self.draw(frame).canvas
            surface.draw()
            return Image.fromarray(np.asarray(surface.buffer_rgba())).convert("RGB")

        path, count = checked_path("animation", path, (".gif",)), len(self.frames)
        pauses = [200] * (count - 1) + [2000]
        others = map(picture, range(1, count))
        picture(0).save(path, save_all=True, append_images=others, duration=pauses, loop=0)
        return path

    def tables(self, whole: bool = False) -> list[Table]:
        """What the run ended with, where that is a table. Long ones are cut unless `whole`."""
        return []

    def write_page(self, path: str | Path) -> Path:
        """Write how the run ended, with its tables and figure, as one HTML file."""
        from lewis_harness.drawing import checked_path
        from lewis_harness.reports.pages import Page

        path, page = checked_path("page", path, (".html",)), Page(describe_game(self.setting.game))
        page.paragraph(self.story)
        for table in self.tables(whole=True):
            page.table(table)
        page.figure(self.draw(), "the run's end")
        path.write_text(page.html(), encoding="utf-8")
        return path

    def __repr__(self) -> str:
        return "\n\n".join([self.story, *(table.text() for table in self.tables())])

    @property
    def story(self) -> str:
        """How the run went, in two lines."""
        setting = self.setting
        result = "a convention after" if self.converged else "no convention in"
        result = "no threshold," if setting.threshold is None else result
        if self._has_policies:
            ending = self._ending()
        else:
            last = self.frames[-1] - self.frames[-2]
            ending = f"earned {self.earned[-1]:.4f} a game in the last {last:,}"
        since = f" from game {start:,}" if (start := setting.options.counts_from) else ""
        return (
            f"{setting.lineup.label}, seed {setting.options.seed}, run {self.run}: "
            f"{result} {self.games:,} games{since}.\nAfter {self.frames[-1]:,} games: {ending}."
        )

    def _repr_html_(self) -> str | None:
        story = f'<p class="tex2jax_ignore mathjax_ignore">{html.escape(self.story)}</p>'
        tables = "".join(table.html() for table in self.tables())
        return story + tables if tables else None

    def _play_into(self, recording: Recording) -> None:
        def play(recording: Recording | None = None) -> Columns:
            return _totals(play_run(self.setting, self.run, None, recording))

        with refusing_changes(self.setting.lineup.label):
            continuity.check_same_run(self.run, self._measures, play(recording), play)

    def _figure(self, frame: int, title: str) -> "Figure":
        from lewis_harness.diagrams import policies

        game, theta = self.setting.in_force(self.frames[frame])
        title += self._beside_success(frame)
        return policies(game, [policy[frame] for policy in self.policies], title, theta)

    def _ending(self) -> str:
        if self._basic_game is not None:
            return str(self.outcome)
        ending = f"success {self.success[-1]:.4f}{self._beside_success(-1)}"
        if has_regions(self.setting):
            ending += f"; dialect regions of {self.dialects().sizes.tolist()} nodes"
        return ending

    @property
    def _basic_game(self) -> Game | None:
        """The game, or the one that it wraps, if one sender and one receiver play just that."""
        game = self.setting.last_game
        basic = getattr(game, "game", game)
        script = game.script
        is_pair = script.revealed is not None and script.members == 1 and not script.next_type
        return basic if is_pair and isinstance(basic, Game) else None

    def _beside_success(self, frame: int) -> str:
        script = self.setting.timeline.game_after(self.frames[frame]).script
        if script.next_type is None:
            return ""
        success = long_run.success(script, [policy[frame] for policy in self.policies])
        return f"; {success:.3f} in the long run"

    def _require_policies(self, name: str) -> None:
        if not self._has_policies:
            source = self._judged_from
            raise InputError(f"{name} is judged from {source}, which an agent of this run lacks")


def play_run(
    setting: Setting, run: int, checkpoints: Ints | None, recording: Recording | None = None
) -> Outcomes:
    def play(halt: Ints) -> Outcomes:
        with playing(setting, 1, halt, checkpoints, recording) as (found, advance):
            advance(run, 1)
        return found

    return continuity.interruptibly(setting, play)


@contextmanager
def refusing_changes(learner: str) -> Iterator[None]:
    try:
        yield
    except continuity.Changed as change:
        raise InputError(f"the runs of {learner} cannot be replayed: {change}") from None


def _totals(found: Outcomes) -> Columns:
    return {"games": found.games, "played": found.played, "earned": found.earned}
