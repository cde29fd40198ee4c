"""One run played again, to see how it went."""

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lewis_env import outcomes
from lewis_env.checks import Floats, InputError, Ints, whole_number
from lewis_env.games.building import make_game
from lewis_env.games.pair import Game
from lewis_env.games.script import Scripted
from lewis_env.measures import exact
from lewis_env.measures.dialects import Dialects, dialects
from lewis_env.outcomes import Outcome
from lewis_harness.engine.playing import by_move, playing
from lewis_harness.engine.run_loop import Outcomes
from lewis_harness.jobs.changes import spaced_games
from lewis_harness.jobs.identity import OWN_GAME
from lewis_harness.jobs.learners import lineup
from lewis_harness.jobs.options import MAX_CHECKPOINTS, MAX_RUNS, MAX_SEED, Options
from lewis_harness.jobs.requests import single_setting
from lewis_harness.jobs.setting import MAX_BYTES, Setting
from lewis_harness.results import continuity
from lewis_harness.results.measures import Columns

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Replay:
    """`policies[move][frame, member, observation, action]` after `frames[frame]` games.

    `games` and `converged` are the run's results, and `success` its rate at each frame.
    """

    def __init__(self, setting: Setting, run: int, frames: int, played: int | None = None) -> None:
        self.setting, self.run = setting, whole_number("run", run, 0, MAX_RUNS)
        most = MAX_BYTES // (32 * setting.policy_size)
        frames = whole_number("frames", frames, 2, max(2, min(most, MAX_CHECKPOINTS)))
        if played is None:  # frames are spaced over the whole run, so its length must be known
            played = _play(setting, self.run, None).played.item()
        self._halfway = (setting.options.counts_from + played) / 2
        late = np.linspace(self._halfway, played, 5)  # these tell whether it still moves
        spaced = np.r_[0, spaced_games(frames, played, setting.options.schedule), late]
        self.frames: Ints = np.unique(spaced.round()).astype(np.int64)
        found = _play(setting, self.run, self.frames)
        self.games, self.converged = found.games.item(), found.converged.item()
        self._earned = found.earned
        self.policies = by_move(setting.game.script, found.policies[0, :-1])
        self.success: Floats = np.empty(len(self.frames))
        for phase, part in setting.timeline.by_phase(self.frames):
            script = setting.timeline.games[phase].script
            self.success[part] = exact.success_rate(script, [each[part] for each in self.policies])

    @cached_property
    def outcome(self) -> Outcome:
        """How a run of two players ended, judged from its last policies and its second half."""
        game = self._basic_game
        if game is None:
            raise InputError("outcome names the end of a run of the two-player Game only")
        late = self.frames >= int(self._halfway)
        senders, receivers = (policy[late, 0] for policy in self.policies)
        return outcomes.classify_run(game, senders, receivers, self.converged)

    def dialects(self, frame: int = -1) -> Dialects:
        policies = [policy[frame] for policy in self.policies]
        game, theta = self.setting.in_force(self.frames[frame])
        return dialects(game.script, policies, theta)

    def draw(self, frame: int = -1) -> "Figure":
        """The policies; for a population, the graph coloured by convention."""
        from lewis_harness.diagrams import policies

        title = (
            f"{self.setting.lineup.label}, run {self.run}: "
            f"success {self.success[frame]:.3f} after {self.frames[frame]:,} games"
        )
        shown = [policy[frame] for policy in self.policies]
        game, theta = self.setting.in_force(self.frames[frame])
        return policies(game, shown, title, theta)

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

    def __repr__(self) -> str:
        setting = self.setting
        result = "a convention after" if self.converged else "no convention in"
        result = "no threshold," if setting.threshold is None else result
        ending = f"success {self.success[-1]:.4f}"
        if self._basic_game is not None:
            ending = str(self.outcome)
        elif setting.game.script.members > 1 and setting.threshold is not None:
            ending += f"; dialect regions of {self.dialects().sizes.tolist()} nodes"
        since = f" from game {start:,}" if (start := setting.options.counts_from) else ""
        return (
            f"{setting.lineup.label}, seed {setting.options.seed}, run {self.run}: "
            f"{result} {self.games:,} games{since}.\nAfter {self.frames[-1]:,} games: {ending}."
        )

    @property
    def _basic_game(self) -> Game | None:
        """The game, or the one that it wraps, if one sender and one receiver play just that."""
        game = self.setting.last_game
        basic = getattr(game, "game", game)
        is_pair = game.script.revealed is not None and game.script.members == 1
        return basic if is_pair and isinstance(basic, Game) else None

    def _measures(self) -> Columns:
        return {
            "games": np.array([self.games]),
            "success": self.success[-1:],
            "earned": self._earned,
        }


def replay(
    game: Scripted, agent: Any = None, *, seed: int, run: int, frames: int = 40, **keywords: Any
) -> Replay:
    """Run number `run` of `simulate` with this seed and these keywords, played on its own."""
    seed = whole_number("seed", seed, 0, MAX_SEED)
    return Replay(single_setting(game, agent, 1, keywords | {"seed": seed}), run, frames)


def replay_of(
    about: dict[str, Any],
    options: Options,
    columns: Columns,
    setting: Setting | None,
    run: int,
    frames: int,
) -> Replay:
    """One of the runs that gave `columns`. Without their `setting`, it is made from `about`."""
    run = whole_number("run", run, 0, len(columns["games"]) - 1)
    saved = {name: values[run : run + 1] for name, values in columns.items()}
    try:
        if setting is None:
            continuity.check_engine(about["engine_version"])
        played = setting or _rebuilt(about, options)
        play: Callable[[], Replay] = partial(Replay, played, run, frames, saved["played"].item())
        found = play() if setting else continuity.play_unless_edited(played, about["code"], play)
        continuity.check_same_run(run, saved, found._measures(), lambda: play()._measures())
    except continuity.Changed as change:
        raise InputError(f"the runs of {about['learner']} cannot be replayed: {change}") from None
    return found


def _rebuilt(about: dict[str, Any], options: Options) -> Setting:
    own_game = OWN_GAME in about["code"]["values"]
    if own_game or not about["specs"]:
        cause = (
            "the game is your own" if own_game else f"{about['learner']} was not given as a spec"
        )
        raise InputError(
            f"{cause}, so saved results cannot make it again. Use "
            f"lewis_harness.replay(game, learner, seed={options.seed}, run=…) with the same options"
        )
    players = lineup(None, about["learner"], **about["specs"])
    return Setting(make_game(**about["game_keywords"]), players, options, 1)


def _play(setting: Setting, run: int, checkpoints: Ints | None) -> Outcomes:
    def play(halt: Ints) -> Outcomes:
        with playing(setting, 1, halt, checkpoints) as (found, advance):
            advance(run, 1)
        return found

    return continuity.interruptibly(setting, play)
