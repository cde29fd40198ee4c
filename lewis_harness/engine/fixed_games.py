"""The judge by play: games that are the same for all runs, played greedily without learning.

`choose` holds a function for each move, which gives the greedy actions for an array of
observations, in the game's labels.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from lewis_env.checks import Floats, Ints
from lewis_env.envs.nature import Values
from lewis_env.envs.plan import plan_for
from lewis_env.games.meanings import Meanings
from lewis_env.games.script import TYPE, Among, Error, Script, Variable
from lewis_harness.jobs.judging import (
    MOST_HELD_OUT,
    MOST_TRAINED,
    SCORES,
    meanings_of,
    played_entries,
)

Choose = Sequence[Callable[[Ints], Ints]]
Dealt = dict[Variable, Ints]  # the meaning of each game, and its candidates
SPARE_WITNESSES = 8


class FixedGames:
    """The first `trained` of the `meanings` are trained ones, and the rest are held out.

    `weights` sums to 1 over either part. A *game* is a meaning with its candidates, if any; a
    meaning then has several, in proportion to its weight. `told[game]` is its meaning's place. The
    games of the trained meanings come first, and are the `cases` that judge a run.

    The first `evenly_drawn` meanings stand for the language, in which each meaning counts once.

    A held-out meaning stands among held-out ones, since among trained ones its novelty would give
    it away. Where they are too few for that, `tests_held_out` is False.
    """

    def __init__(self, script: Script) -> None:
        self.script, self._plan = script, plan_for(script)
        self._moves = {move.variable: number for number, move in enumerate(script.moves)}
        needed = [
            *self._moves,
            *self._revealed,
            *(v for each in script.success for v in each.variables),
        ]
        self._steps = script.steps[: max(needed) + 1]  # the rest are for payoffs
        self._all = meanings = meanings_of(script)
        rng = np.random.default_rng(0)
        trained, shares = self._trained(rng)
        self.evenly_drawn = min(len(trained), MOST_TRAINED)
        count = min(meanings.held_out_count, MOST_HELD_OUT)
        self._held_out_ranks = rng.choice(meanings.held_out_count, count, replace=False)
        held_out = meanings.held_out(self._held_out_ranks)
        self.trained, self.meanings = len(trained), np.vstack([trained, held_out])
        self.weights = np.r_[shares, np.ones(count) / max(count, 1)]
        self._surroundings = [step for step in script.steps if isinstance(step, Among)]
        shown = max((step.size for step in self._surroundings), default=1)
        self.tests_held_out = meanings.held_out_count >= shown
        sample = _repeated(shares, MOST_TRAINED)
        self.told, self.cases = np.arange(len(self.meanings)), self.trained
        if self._surroundings:
            others = self.trained + _repeated(self.weights[self.trained :], MOST_HELD_OUT)
            self.told, self.cases = np.r_[sample, others], len(sample)
        self._repeats = np.bincount(self.told)
        self.case_weights = (self.weights / self._repeats)[self.told[: self.cases]]
        self._dealt = self._deal(self.told)
        self._sample = self._deal(sample) if script.has_errors else {}
        self._sample_weights = (shares / np.bincount(sample))[sample]
        self._swapped = rng.choice(self.trained, self.cases, p=shares)

    def right(self, cases: Ints | slice, choose: Choose) -> NDArray[np.bool_]:
        return ~self.wrong(self.dealt(cases), choose)

    def wrong(self, dealt: Dealt, choose: Choose) -> NDArray[np.bool_]:
        return self._plan.success_many(self._play(dealt, choose, False)) == 0

    def dealt(self, games: Ints | slice) -> Dealt:
        return {variable: values[games] for variable, values in self._dealt.items()}

    def passes(self, wrong_weight: float | Floats, bar: float) -> bool | NDArray[np.bool_]:
        return 1 - wrong_weight > bar

    def play(self, games: Ints | slice, choose: Choose) -> Values:
        """The variables of these games, without errors."""
        return self._play(self.dealt(games), choose, False)

    def success(self, choose: Choose, errors: bool = False) -> float:
        """On trained meanings. With errors it is always a sample."""
        if errors and self._sample:
            values = self._play(self._sample, choose, True)
            return _mean(self._plan.success_many(values), self._sample_weights)
        return _mean(self.right(slice(self.cases), choose), self.case_weights)

    def by_meaning(self, scores: Floats) -> Floats:
        """The means of `scores[..., game]`."""
        return np.add.reduceat(scores, self.first_games, axis=-1) / self._repeats

    @property
    def first_games(self) -> Ints:
        """Of each meaning."""
        return self._repeats.cumsum() - self._repeats

    def snapshot(self, choose: Choose) -> Floats:
        """`SCORES`; then each meaning's score; then their messages; then what was named."""
        values, (_, message, answer) = self.play(slice(None), choose), self._revealed
        right = self.by_meaning(self._plan.success_many(values))
        messages, named = (values[each][self.first_games] for each in (message, answer))
        trained, shares = self.trained, self.weights[: self.trained]
        success = _mean(right[:trained], shares)
        scores = {
            "success": success,
            "held_out_success": right[trained:].mean() if self.tests_held_out else np.nan,
            "shuffled_success": self._shuffled(messages, named, choose),
            "success_with_errors": self.success(choose, True) if self._sample else success,
        }
        flat = np.r_[[scores[name] for name in SCORES], right, messages.ravel(), named.ravel()]
        return np.r_[flat, np.zeros(played_entries(self.script) - len(flat))]

    @property
    def _revealed(self) -> tuple[Variable, Variable, Variable]:
        assert self.script.revealed
        return self.script.revealed

    def _shuffled(self, messages: Ints, named: Ints, choose: Choose) -> float:
        """When the receiver gets the message for a meaning that is drawn on its own."""
        if self._surroundings:
            return self.success([lambda _: messages[self._swapped], *choose[1:]])
        return _mean(self._all.shares(named[: self.trained]), self.weights[: self.trained])

    def _trained(self, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """A sample takes one meaning from each of its equal slices of the prior.

        Where that favours some, an even sample goes before it, which weighs nothing of itself.
        """
        meanings = self._all
        if meanings.trained_count <= MOST_TRAINED:
            rows = meanings.trained(np.arange(meanings.trained_count))
            return rows, meanings.shares(rows)
        spread = (np.arange(MOST_TRAINED) + rng.random(MOST_TRAINED)) / MOST_TRAINED
        rows, counts = np.unique(meanings.draw(spread), axis=0, return_counts=True)
        order = rng.permutation(len(rows))  # so that the first ones are a sample too
        rows, shares = rows[order], counts[order] / MOST_TRAINED
        if meanings.uniform:
            return rows, shares
        even = meanings.trained(rng.choice(meanings.trained_count, MOST_TRAINED, replace=False))
        weights = dict.fromkeys(map(tuple, even.tolist()), 0.0)
        weights.update(zip(map(tuple, rows.tolist()), shares.tolist(), strict=True))
        return np.array(list(weights)), np.array(list(weights.values()))

    def _deal(self, told: Ints) -> Dealt:
        dealt, count = {TYPE: self.meanings[told]}, np.count_nonzero(told < self.trained)
        for step in self._surroundings:
            luck = _fixed_uniforms(len(told), step.number, 2 * step.size)
            parts = [self._all.among_others(dealt[TYPE][:count], luck[:count])]
            if count < len(told):
                parts.append(self._held_out_candidates(told[count:], luck[count:]))
            dealt[step.variable] = np.concatenate(parts).reshape(len(told), -1)
        return dealt

    def _held_out_candidates(self, told: Ints, luck: Floats) -> Ints:
        if not self.tests_held_out:
            return self._all.among_others(self.meanings[told], luck, trained=False)
        ranks = self._held_out_ranks[told - self.trained, None]
        shown = Meanings([self._all.held_out_count]).among_others(ranks, luck)
        return self._all.held_out(shown[..., 0])

    def _play(self, dealt: Dealt, choose: Choose, errors: bool) -> Values:
        values: Values = []
        for variable, step in enumerate(self._steps):
            if variable in dealt:
                values.append(dealt[variable])
            elif (move := self._moves.get(variable)) is not None:
                values.append(choose[move](self._plan.turns[move].observe(values)))
            elif step.__class__ is Error and not errors:
                values.append(values[step.source])
            else:
                uniforms = partial(_fixed_uniforms, len(dealt[TYPE]))
                values.append(self._plan.nature[variable].many(values, uniforms))
        return values


class Witnesses:
    """One run's verdicts. It first plays a few cases that were wrong, which mostly still are."""

    def __init__(self, games: FixedGames, bar: float) -> None:
        self._games, self._bar = games, bar
        self._heaviest_first = np.argsort(-games.case_weights, kind="stable")
        self._keep(self._heaviest_first)

    def above(self, choose: Choose) -> bool:
        games = self._games
        if self._dealt and not games.passes(
            self._weights @ games.wrong(self._dealt, choose), self._bar
        ):
            return False
        wrong = ~games.right(slice(games.cases), choose)
        above = bool(games.passes(games.case_weights @ wrong, self._bar))
        if above:
            self._dealt: Dealt = {}
        else:
            self._keep(self._heaviest_first[wrong[self._heaviest_first]])
        return above

    def _keep(self, wrong: Ints) -> None:
        """Twice as many as rule a convention out, so that some may come right."""
        weights = self._games.case_weights[wrong]
        count = weights.cumsum().searchsorted(2 * (1 - self._bar)) + SPARE_WITNESSES
        self._weights, few = weights[:count], count < self._games.cases / 2
        self._dealt = self._games.dealt(wrong[:count]) if few else {}


@lru_cache(maxsize=4)
def fixed_games(script: Script) -> FixedGames:
    return FixedGames(script)


def _repeated(weights: Floats, games: int) -> Ints:
    """Each place at least once, and so often that no game weighs more than 1 / `games`."""
    return np.arange(len(weights)).repeat(np.ceil(weights * games).astype(np.int64).clip(1))


def _fixed_uniforms(count: int, number: int, width: int = 0) -> Floats:
    return np.random.default_rng([1, number]).random((count, width) if width else count)


def _mean(scores: np.ndarray, weights: Floats) -> float:
    """So that it is exactly 1 if all are."""
    return float((weights * scores).sum() / weights.sum())
