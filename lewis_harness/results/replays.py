"""Plays runs of results again, and makes sure that they go as they did."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol, TypeVar

from lewis_env.checks import InputError, whole_number
from lewis_env.games.building import make_game
from lewis_env.games.script import Scripted
from lewis_harness.engine.languages import Judging, languages
from lewis_harness.engine.recording import Recording
from lewis_harness.engine.run_loop import Outcomes
from lewis_harness.jobs.changes import Timeline
from lewis_harness.jobs.guessing import GuessingSetting
from lewis_harness.jobs.identity import OWN_GAME
from lewis_harness.jobs.learners import lineup
from lewis_harness.jobs.options import MAX_SEED, Options
from lewis_harness.jobs.requests import make_setting, single_setting
from lewis_harness.jobs.setting import Setting
from lewis_harness.results import continuity
from lewis_harness.results.guessing_replay import GuessingReplay
from lewis_harness.results.kinds import has_language
from lewis_harness.results.language import Language
from lewis_harness.results.language_replay import LanguageReplay, language_of
from lewis_harness.results.measures import Columns, measure
from lewis_harness.results.one_run import Replay, play_run, refusing_changes

Played = TypeVar("Played")


class Runs(Protocol):
    """What a replay needs of one setting's results. Saved ones have no `setting`."""

    description: dict[str, Any]
    options: Options
    columns: Columns
    setting: Setting | None

    @property
    def game(self) -> Scripted: ...

    @property
    def timeline(self) -> Timeline: ...


def replay(
    game: Scripted, agent: Any = None, *, seed: int, run: int, frames: int = 40, **keywords: Any
) -> Replay:
    """Run number `run` of `simulate` with this seed and these keywords, played on its own."""
    seed = whole_number("seed", seed, 0, MAX_SEED)
    return _replayed(single_setting(game, agent, 1, keywords | {"seed": seed}), run, frames)


def replay_of(results: Runs, run: int, frames: int) -> Replay:
    run = checked_run(results, run)
    play = partial(_replayed, run=run, frames=frames, played=results.columns["played"][run].item())
    return played_again(results, range(run, run + 1), play, lambda found: found._measures)


def run_again(results: Runs, run: int) -> tuple[Outcomes, Recording]:
    """One of the runs, with its agents."""

    def play(setting: Setting) -> tuple[Outcomes, Recording, Columns]:
        found = play_run(setting, run, None, recording := Recording())
        return found, recording, measure(setting, found, range(run, run + 1))

    return played_again(results, range(run, run + 1), play, lambda found: found[2])[:2]


def last_language(results: Runs, run: int, meanings: str) -> Language:
    if not results.description.get("language"):
        label = results.description["game"]
        raise InputError(f"language is of a game of messages, and {label} is none. See agents(run)")
    run = checked_run(results, run)
    kept = results.columns.get("policies")
    entries = run_again(results, run)[0].policies[0, -1] if kept is None else kept[run]
    game, about = games_of(results)[-1], results.description["language"]
    judged = Judging(game, results.options, about["by_play"], about.get("knows_held_out", False))
    return language_of(languages(judged, entries[None], run), meanings)


def played_again(
    results: Runs,
    runs: range,
    play: Callable[[Setting], Played],
    measures: Callable[[Played], Columns],
) -> Played:
    """`play(setting)`, refused unless its `measures` are the ones that these runs had."""
    about, setting = results.description, results.setting
    saved = {name: values[runs.start : runs.stop] for name, values in results.columns.items()}
    with refusing_changes(about["learner"]):
        if setting:
            found = play(setting)
        else:
            continuity.check_engine(about["engine_version"])
            setting = _rebuilt(about, results.options)
            found = continuity.play_unless_edited(setting, about["code"], partial(play, setting))
        now = measures(found)

        def once_more(row: int) -> Columns:
            return _row(measures(play(setting)), row)

        for row, run in enumerate(runs):
            before, after = _row(saved, row), _row(now, row)
            continuity.check_same_run(run, before, after, partial(once_more, row))
    return found


def checked_run(results: Runs, run: int) -> int:
    return whole_number("run", run, 0, len(results.columns["games"]) - 1)


def game_of(results: Runs) -> Scripted:
    """A folder holds the keywords of a user's own game, and not what they mean."""
    saved_code = results.description.get("code", {}).get("values", ())
    if OWN_GAME in saved_code and not results.setting and "game" not in vars(results):
        raise InputError(
            "the game is your own, so saved results cannot make it again. Set results.game to it"
        )
    return results.game


def games_of(results: Runs) -> tuple[Scripted, ...]:
    """That of each phase of the schedule."""
    game_of(results)  # refuses one that cannot be made again
    return results.timeline.games


def _replayed(setting: Setting, run: int, frames: int, played: int | None = None) -> Replay:
    if isinstance(setting, GuessingSetting):
        return GuessingReplay(setting, run, frames, played)
    kind = LanguageReplay if has_language(setting) else Replay
    return kind(setting, run, frames, played)


def _row(columns: Columns, row: int) -> Columns:
    return {name: values[row : row + 1] for name, values in columns.items()}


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
    players = lineup(label=about["learner"], **about["specs"])
    return make_setting(make_game(**about["game_keywords"]), players, options, 1)
