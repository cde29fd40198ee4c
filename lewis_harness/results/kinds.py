"""Which kind of snapshot the world of a setting writes."""

from lewis_env.checks import Ints
from lewis_harness.engine.run_loop import Outcomes
from lewis_harness.jobs.guessing import GuessingSetting
from lewis_harness.jobs.setting import Setting
from lewis_harness.results.guessing import GuessingSnapshot
from lewis_harness.results.language import LanguageSnapshot
from lewis_harness.results.snapshots import Snapshot


def snapshot_type(setting: Setting) -> type[Snapshot]:
    if isinstance(setting, GuessingSetting):
        return GuessingSnapshot
    return LanguageSnapshot if setting.game.script.structured else Snapshot


def has_policies(setting: Setting) -> bool:
    return snapshot_type(setting) is Snapshot


def has_language(setting: Setting) -> bool:
    return snapshot_type(setting) is LanguageSnapshot


def over_time(setting: Setting, outcomes: Outcomes, runs: range, games: Ints) -> list[Snapshot]:
    """After these `games`, which are the checkpoints: one for each phase of the schedule."""
    kind, phases = snapshot_type(setting), setting.timeline.by_phase(games)
    return [kind(setting.in_phase(phase), outcomes, runs, moments) for phase, moments in phases]
