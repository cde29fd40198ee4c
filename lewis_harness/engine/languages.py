"""What the snapshots of a game of messages say, whichever engine played it.

Arrays begin with the snapshots' axes `[run, ...]`. `messages` and `named` then have a row for each
of `games.meanings`, and `right` the share of its games that succeed. Where an agent cannot be
read, `known` is False and the scores are NaN.
"""

import math
from functools import cached_property, partial
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from lewis_agents.runtime.greedy import likeliest
from lewis_agents.runtime.sampling import mix
from lewis_env.checks import Floats, Ints
from lewis_env.envs.plan import plan_for
from lewis_env.games.message import MessageGame, cut
from lewis_env.games.rows import all_rows, number_of, rows_of
from lewis_env.games.script import TYPE, Scripted
from lewis_env.games.tabular import as_tables
from lewis_env.measures import exact
from lewis_env.measures.pair import greedy
from lewis_harness.engine.fixed_games import fixed_games
from lewis_harness.engine.playing import by_move
from lewis_harness.engine.running_accuracy import worths
from lewis_harness.jobs.judging import SCORES
from lewis_harness.jobs.options import Options
from lewis_harness.jobs.setting import Setting


class Judging(NamedTuple):
    """All that is read of a setting, which saved results know without their learners."""

    game: Scripted
    options: Options
    by_play: bool
    knows_held_out: bool


class PlayedLanguages:
    """Of snapshots that `FixedGames.snapshot` wrote."""

    def __init__(self, setting: Setting | Judging, snapshots: Floats) -> None:
        script, batch = setting.game.script, snapshots.shape[:-1]
        self.games = fixed_games(script)
        count, (_, message, answer) = len(self.games.meanings), script.revealed or (0, 0, 0)
        sizes = [1, len(script.parts[message]), len(script.parts[answer])]
        ends = len(SCORES) + count * np.cumsum([0, *sizes])
        scores, self.right, *rows, _ = np.split(snapshots, ends, axis=-1)
        self._rows = [each.reshape(*batch, count, -1) for each in rows]
        self.success, self.held_out_success, self.shuffled_success, self.success_with_errors = (
            np.moveaxis(scores, -1, 0)
        )
        if setting.knows_held_out:
            self.held_out_success = np.full(batch, np.nan)
        self.known: NDArray[np.bool_] = ~np.isnan(self.success)

    @cached_property
    def messages(self) -> Ints:
        return np.nan_to_num(self._rows[0]).astype(np.int64)

    @cached_property
    def named(self) -> Ints:
        return np.nan_to_num(self._rows[1]).astype(np.int64)


class TabledLanguages:
    """Of policy tables. Scores share tied actions out, and on trained meanings are exact.

    In what is listed by meaning, each run breaks its ties by a chance of its own.
    """

    def __init__(self, setting: Setting | Judging, snapshots: Floats, first_run: int) -> None:
        self._game, self._knows_held_out = setting.game, setting.knows_held_out
        self._script, self._tables = setting.game.script, as_tables(setting.game.script)
        self.games, self._batch = fixed_games(self._script), snapshots.shape[:-1]
        self.known: NDArray[np.bool_] = np.asarray(~np.isnan(snapshots).any(axis=-1))
        readable = snapshots if self.known.all() else np.nan_to_num(snapshots, nan=1.0)
        self._policies = by_move(self._script, readable)
        if setting.options.criterion != "policy":
            self._policies = list(map(greedy, self._policies))
        runs = first_run + np.indices(self._batch)[0].ravel()
        self._keys = np.asarray(mix(setting.options.seed or 0, runs))

    @cached_property
    def success(self) -> Floats:
        return self._with_sender(self._policies[0])

    @cached_property
    def success_with_errors(self) -> Floats:
        return self._exact(self._policies, True) if self._script.has_errors else self.success

    @cached_property
    def shuffled_success(self) -> Floats:
        sender = self._policies[0]
        any_meaning = (self._tables.prior @ sender)[..., None, :]
        return self._with_sender(np.broadcast_to(any_meaning, sender.shape))

    @cached_property
    def held_out_success(self) -> Floats:
        if self._knows_held_out or not self.games.tests_held_out:
            return np.full(self._batch, np.nan)
        (sender, receiver), parts = self._policies, self._script.moves[0].action_parts
        meanings, *shown = self.games.dealt(slice(self.games.cases, None)).values()
        sizes, sent = self._script.parts[TYPE], all_rows(parts)
        heard = number_of(sent if self._script.end is None else cut(sent), parts)
        rows, told = heard[None], number_of(meanings, sizes)
        right = told
        for candidates in shown:  # a receiver's row is the message, and then these
            numbers = number_of(candidates.reshape(len(told), -1, len(sizes)), sizes)
            crowds = (math.prod(sizes),) * numbers.shape[1]
            rows = rows * math.prod(crowds) + number_of(numbers, crowds)[:, None]
            right = (numbers == told[:, None]).argmax(axis=1)
        by_message = sender[..., 0, told, :] * receiver[..., 0, :, :][..., rows, right[:, None]]
        return np.where(self.known, _total(by_message) / len(told), np.nan)

    @cached_property
    def right(self) -> Floats:
        scores = plan_for(self._script).success_many(self._play(np.arange(len(self.games.told))))
        right = self.games.by_meaning(scores.reshape(*self._batch, -1))
        return np.where(self.known[..., None], right, np.nan)

    @property
    def messages(self) -> Ints:
        return self._listed[1]

    @property
    def named(self) -> Ints:
        return self._listed[2]

    @cached_property
    def _listed(self) -> list[Ints]:
        values, count = self._play(self.games.first_games), len(self.games.meanings)
        return [values[v].reshape(*self._batch, count, -1) for v in self._script.revealed or ()]

    @cached_property
    def _worths(self) -> Floats | None:
        """The general evaluator takes as many times as long as there are meanings."""
        game = self._game
        points = isinstance(game, MessageGame) and game.distractors
        return worths(cast(MessageGame, game), self._policies[1]) if points else None

    def _with_sender(self, sender: Floats) -> Floats:
        if self._worths is None:
            return self._exact([sender, *self._policies[1:]])
        success = _total((sender * self._worths)[..., 0, :, :] * self._tables.prior[:, None])
        return np.where(self.known, success.clip(max=1), np.nan)

    def _exact(self, policies: list[Floats], errors: bool = False) -> Floats:
        return np.where(self.known, exact.success_rate(self._tables, policies, errors), np.nan)

    def _play(self, games: Ints) -> list[Ints]:
        """These games for one snapshot after another."""
        snapshots = np.arange(len(self._keys)).repeat(len(games))

        def choose(number: int, observations: Ints) -> Ints:
            move, policy = self._script.moves[number], self._policies[number]
            rows = number_of(observations, move.observation_parts)
            keys = np.asarray(mix(self._keys, np.array([number])))  # type: ignore[arg-type]
            asked = policy.reshape(-1, *policy.shape[-2:])[snapshots, rows]
            actions = likeliest(asked, keys[snapshots], rows)
            return rows_of(actions, move.action_parts) if move.action_parts else actions

        moves = [partial(choose, number) for number in range(len(self._policies))]
        return self.games.play(np.tile(games, len(self._keys)), moves)


def _total(terms: Floats) -> Floats:
    """Over the last two axes, in an order that does not depend on how many runs come at once."""
    return np.ascontiguousarray(terms).reshape(*terms.shape[:-2], -1).sum(axis=-1)


Languages = PlayedLanguages | TabledLanguages


def languages(setting: Setting | Judging, snapshots: Floats, first_run: int = 0) -> Languages:
    """`snapshots` is `[run, ..., entry]`, taken while `setting.game` was in force."""
    if setting.by_play:
        return PlayedLanguages(setting, snapshots)
    return TabledLanguages(setting, snapshots, first_run)
