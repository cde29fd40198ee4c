"""One run played again, to see how it went."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lewis_env import outcomes
from lewis_env.checks import Floats, InputError, Ints, whole_number
from lewis_env.games.building import AnyGame
from lewis_env.measures import exact
from lewis_env.measures.dialects import Dialects, dialects
from lewis_env.outcomes import Outcome
from lewis_harness.engine.playing import by_seat, playing
from lewis_harness.engine.wiring_watcher import policy_starts
from lewis_harness.jobs.identity import learners_digest
from lewis_harness.jobs.learners import lineup
from lewis_harness.jobs.options import MAX_CHECKPOINTS, MAX_RUNS, MAX_SEED
from lewis_harness.jobs.requests import single_setting
from lewis_harness.jobs.scheduling import interruptible_threads
from lewis_harness.jobs.setting import MAX_BYTES, Setting

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from lewis_harness.results.runs import Results


class Replay:
    """`policies[seat][frame, member, observation, action]` after `frames[frame]` games.

    `games` and `converged` are the run's results, and `success` its rate at each frame.
    """

    def __init__(self, setting: Setting, run: int, frames: int, played: int | None = None) -> None:
        self.setting, self.run = setting, whole_number("run", run, 0, MAX_RUNS)
        most = MAX_BYTES // (32 * policy_starts(setting.wiring)[-1])
        frames = whole_number("frames", frames, 2, max(2, min(most, MAX_CHECKPOINTS)))
        if played is None:  # frames are spaced over the whole run, so its length must be known
            played = _play(setting, self.run, None).played.item()
        late = np.linspace(played / 2, played, 5)  # these tell whether it still moves
        spaced = np.r_[0, np.geomspace(1, played, frames), late]
        self.frames: Ints = np.unique(spaced.round()).astype(np.int64)
        found = _play(setting, self.run, self.frames)
        self.games, self.converged = found.games.item(), found.converged.item()
        self.policies = by_seat(setting.wiring, found.policies[0, :-1])
        self.success: Floats = exact.success_rate(setting.game.script, self.policies)

    @cached_property
    def outcome(self) -> Outcome:
        """How a run of two players ended, judged from its last policies and its second half."""
        wiring = self.setting.wiring
        if not wiring.is_pair or wiring.members > 1:
            raise InputError("outcome names the end of a run of two players only")
        late = self.frames >= self.frames[-1] // 2
        senders, receivers = (policy[late, 0] for policy in self.policies)
        return outcomes.classify_run(wiring.game, senders, receivers, self.converged)

    def dialects(self, frame: int = -1) -> Dialects:
        policies = [policy[frame] for policy in self.policies]
        return dialects(self.setting.game.script, policies, self.setting.threshold)

    def draw(self, frame: int = -1) -> "Figure":
        """The policies; for a population, the graph coloured by convention."""
        from lewis_harness.diagrams import policies

        title = (
            f"{self.setting.lineup.label}, run {self.run}: "
            f"success {self.success[frame]:.3f} after {self.frames[frame]:,} games"
        )
        shown = [policy[frame] for policy in self.policies]
        return policies(self.setting.wiring, shown, title, self.setting.threshold)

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
        setting, wiring = self.setting, self.setting.wiring
        result = "a convention after" if self.converged else "no convention in"
        result = "no threshold," if setting.threshold is None else result
        ending = f"success {self.success[-1]:.4f}"
        if wiring.is_pair and wiring.members == 1:
            ending = str(self.outcome)
        elif wiring.members > 1 and setting.threshold is not None:
            ending += f"; dialect regions of {self.dialects().sizes.tolist()} nodes"
        return (
            f"{setting.lineup.label}, seed {setting.options.seed}, run {self.run}: "
            f"{result} {self.games:,} games.\nAfter {self.frames[-1]:,} games: {ending}."
        )


def replay(
    game: AnyGame, agent: Any = None, *, seed: int, run: int, frames: int = 40, **keywords: Any
) -> Replay:
    """Run number `run` of `simulate` with this seed and these keywords, played on its own."""
    seed = whole_number("seed", seed, 0, MAX_SEED)
    return Replay(single_setting(game, agent, 1, keywords | {"seed": seed}), run, frames)


def replay_of(results: "Results", run: int, frames: int) -> Replay:
    run = whole_number("run", run, 0, len(results) - 1)
    played = int(results.columns["played"][run])
    found = Replay(results.setting or _rebuilt(results), run, frames, played)
    same_end = np.isclose(found.success[-1], results.success[run], rtol=0, atol=1e-9)
    if found.games != results.games[run] or not same_end:
        raise InputError(
            f"run {run} of {results.learner} did not go as it did before: the learner has changed, "
            "or draws random numbers that its seed does not fix"
        )
    return found


def _rebuilt(results: "Results") -> Setting:
    about = results.description
    if not about["specs"]:
        raise InputError(
            f"{results.learner} was not given as a spec, so saved results cannot make it again. "
            f"Use lewis_harness.replay(game, learner, seed={results.seed}, run=…)"
        )
    specs = {move.role: about["specs"][move.role] for move in results.game.script.moves}
    setting = Setting(results.game, lineup(None, about["learner"], **specs), results.options, 1)
    if learners_digest(setting.learners, {}) != about["code"]:
        raise InputError(f"{results.learner} has been edited since these results were saved")
    return setting


def _play(setting: Setting, run: int, checkpoints: Ints | None) -> Any:
    with (
        interruptible_threads(1) as (pool, halt),
        playing(setting, 1, halt, checkpoints) as (found, advance),
    ):
        if setting.engine == "env":
            advance(run, 1)
            return found
        work = pool.submit(advance, run, 1)
        try:
            work.result()
        finally:
            halt[0] = 1
            work.exception()  # the world must outlive the thread that plays in it
        return found
