"""Cross-play: the senders of each run with the receivers of every run."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

from lewis_env.checks import Floats, InputError, Ints, flag, refusal, whole_number
from lewis_env.envs.actions import action_size, observation_size
from lewis_env.games.guessing import GuessingScript
from lewis_env.games.script import Script, Scripted
from lewis_env.games.tabular import as_tables
from lewis_env.measures import exact, long_run
from lewis_env.measures.optimum import success_limits
from lewis_env.measures.pair import greedy
from lewis_env.protocol import side_of
from lewis_harness.engine.fixed_games import fixed_games
from lewis_harness.engine.playing import by_move
from lewis_harness.experiments import run_settings
from lewis_harness.jobs.labels import describe_game
from lewis_harness.jobs.setting import Setting, check_kept_size, script_of
from lewis_harness.results.guessing import crossed
from lewis_harness.results.kept_agents import MOST_RUNS as MOST_KEPT
from lewis_harness.results.replays import game_of, played_again
from lewis_harness.results.runs import Results
from lewis_harness.results.trained import TrainedAgent, judged_by_play

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_RUNS = 5000
_played_again: WeakKeyDictionary[Results, Results] = WeakKeyDictionary()


class CrossPlay(np.ndarray):
    """The success rate by `[sender's run, receiver's run]`: an array that can draw itself."""

    _title: str | None = None
    _limits = (0.0, 1.0)

    def plot(self, ax: "Axes | None" = None) -> "Figure":
        """The heat map."""
        from lewis_harness.diagrams import heat_map

        if self._title is None:
            raise InputError("plot draws the matrix as cross_play gave it, and this is another")
        return heat_map(np.asarray(self), self._title, self._limits, ax)

    def __getitem__(self, index: Any) -> Any:
        return np.asarray(self)[index]

    def __array_wrap__(self, array: np.ndarray, *_: Any, **__: Any) -> Any:
        return np.asarray(array)[()]  # what is computed from it is a plain array or number

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def cross_play(
    results: Results,
    receivers: Results | None = None,
    *,
    game: Scripted | None = None,
    in_the_long_run: bool = False,
    runs: int | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> CrossPlay:
    """The exact success rate of each run's last sender with each run's last receiver.

    Errors count where the game has them. Relays go with the senders of their run, and a dialogue's
    asker with its receiver. Runs whose policies were not kept are played again, once. In a
    `MessageGame` it is the accuracy, taken as it was for the runs themselves. In a
    `GuessingGame` it is the greedy success of one run's speakers with their neighbours in another.

    Args:
        results: The runs that give the senders, and by default the receivers too.
        receivers: Other runs, such as another learner's, that give the receivers.
        game: The game in which they meet, such as `game.replace(error=0.1)`; by default the one
            that their runs ended in.
        in_the_long_run: In a feedback loop, give the long-run success and not that by the prior.
        runs: Take only so many of the first runs.
        workers: As in `simulate`, as is `progress`.
    """
    sides = [results, results if receivers is None else receivers]
    for name, side in zip(("results", "receivers"), sides, strict=True):
        if not isinstance(side, Results):
            raise refusal(name, 'the Results of one setting, such as study["q-learning"]', side)
    shapes = [_shapes(game_of(side).script) for side in sides]
    if game is None:
        game, other = (side.timeline.games[-1] for side in sides)
        if game.keywords() != other.keywords():
            raise InputError("game is missing: the senders and receivers learned different games")
    script = script_of(game)
    by_play = any(map(judged_by_play, sides))
    limit = MOST_KEPT if by_play else MAX_RUNS
    most = limit if runs is None else whole_number("runs", runs, 1, limit)
    for side, own in zip(sides, shapes, strict=True):
        if own != _shapes(script):
            raise InputError(
                f"game has {_shapes(script)}, but the runs of {side.learner} have {own} "
                "(observations × actions)"
            )
        if runs is None and len(side) > most:
            raise InputError(f"cross-play takes at most {most:,} runs; give runs to take the first")
    counts = [min(most, len(side)) for side in sides]
    kept = [_with_kept(*each, workers, progress) for each in zip(sides, counts, strict=True)]
    if flag("in_the_long_run", in_the_long_run) and script.structured:
        raise InputError("in_the_long_run is for feedback loops, and this game is none")
    if isinstance(script, GuessingScript):
        snapshots = [
            side.columns["policies"][:count] for side, count in zip(kept, counts, strict=True)
        ]
        matrix = crossed(script, snapshots).view(CrossPlay)
    elif by_play:
        matrix = _played(script, kept, counts).view(CrossPlay)
    else:
        success = long_run.success if in_the_long_run else exact.success_rate
        matrix = _computed(script, kept, counts, success).view(CrossPlay)
    names = " → ".join(dict.fromkeys(side.learner for side in sides))
    matrix._title = (
        f"{'long-run ' if in_the_long_run else ''}cross-play of {names}; {describe_game(game)}"
    )
    matrix._limits = success_limits(script)
    return matrix


def _computed(
    script: Script, sides: list[Results], counts: list[int], success: Callable[..., Floats]
) -> Floats:
    def policies(side: Results, count: int) -> list[Floats]:
        tables = by_move(script, side.columns["policies"][:count])
        greedily = script.structured and side.criterion != "policy"
        return list(map(greedy, tables)) if greedily else tables

    (sending, receiving), matrix = map(policies, sides, counts), np.empty(counts)
    for run in range(len(matrix)):
        met = [
            others if side_of(move.role) == "receiver" or move.response is not None else ours[run]
            for move, ours, others in zip(script.moves, sending, receiving, strict=True)
        ]
        matrix[run] = success(as_tables(script), met, errors=True)
    return matrix


def _greedy(agent: object) -> Callable[[Ints], Ints]:
    assert isinstance(agent, TrainedAgent)
    return agent.greedy_batch


def _played(script: Script, sides: list[Results], counts: list[int]) -> Floats:
    games, matrix = fixed_games(script), np.empty(counts)
    receivers = [_greedy(sides[1].agents(run).receiver) for run in range(counts[1])]
    for run in range(counts[0]):
        sender = _asked_once(_greedy(sides[0].agents(run).sender))
        matrix[run] = [games.success([sender, each], errors=True) for each in receivers]
    return matrix


def _asked_once(sender: Callable[[Ints], Ints]) -> Callable[[Ints], Ints]:
    """It sees the same meanings, whoever listens."""
    said: list[Ints] = []

    def say(meanings: Ints) -> Ints:
        if not said:
            said.append(sender(meanings))
        return said[0]

    return say


def _shapes(script: Script) -> str:
    if isinstance(script, GuessingScript):
        nodes = f"{script.members:,} nodes, {len(script.meetings):,} meetings"
        return f"{nodes} and scores of {script.objects} × {script.words}"
    moves = ", ".join(
        f"{move.role} {observation_size(move)} × {action_size(move)}" for move in script.moves
    )
    return moves if script.members == 1 else f"{script.members:,} nodes with {moves}"


def _with_kept(results: Results, runs: int, workers: int | None, progress: bool) -> Results:
    """These results, or their first `runs` played again with `keep`."""
    if np.isnan(results.success[:runs]).any():
        raise InputError(f"cross-play is computed from policy(), which {results.learner} lacks")

    def play(setting: Setting) -> Results:
        keeping = replace(setting, options=replace(setting.options, keep=True), runs=runs)
        check_kept_size([keeping])
        return run_settings([keeping], workers, progress=progress)[0]

    agents = results.setting.kept_agents if results.setting else {}
    has_agents = all(run in agents for run in range(runs))
    if has_agents if judged_by_play(results) else "policies" in results.columns:
        return results
    if len(_played_again.get(results, ())) < runs:
        _played_again[results] = played_again(
            results, range(runs), play, lambda found: found.columns
        )
    return _played_again[results]
