"""What stacked networks choose, and the gradient of their choices.

Observations, actions and uniform numbers are `[run, game, part]`. Call all within `training()`.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lewis_agents.neural import loops
from lewis_agents.neural.layouts import as_rows
from lewis_agents.neural.networks import Evaluation, Networks
from lewis_agents.neural.softmax import Softmax
from lewis_env.checks import Floats, Ints

MOST_ENTRIES = 1 << 21  # of the inputs and logits of one greedy pass
# From the chances of some parts, each game's row of them, and which parts they are, to actions.
Pick = Callable[[Softmax, Ints, slice], Ints]


class Loss(NamedTuple):
    """Less the games' mean of weight · log π(target) + bonus · H(π)."""

    gradients: Sequence[loops.Singles]
    by_run: Floats
    entropies: Floats


class Pass(NamedTuple):
    """Some games, put through the networks."""

    observations: Ints
    actions: Ints
    evaluation: Evaluation
    chances: Softmax
    rows: Ints  # of the chances, [run, game]
    cells: Tensor | None = None  # if it points: the logits that make up each candidate's


class Policy:
    """Each distinct observation of a batch goes through a network once."""

    def __init__(self, networks: Networks, batch_size: int = 0) -> None:
        self._networks, self._layout, self._batch_size = networks, networks.layout, batch_size
        self.refresh()

    def refresh(self) -> None:
        """After each step of the networks."""
        self._played: Pass | None = None  # a whole batch, which learning need not compute again

    def draw(self, observations: Ints, uniforms: Floats) -> Ints:
        return self._choose(
            observations, lambda chances, rows, parts: chances.draw(rows, uniforms[..., parts])
        )

    def race(self, observations: Ints, noise: Floats) -> Ints:
        """The largest of logit plus `noise[action, run, part, game]`."""

        def pick(chances: Softmax, rows: Ints, parts: slice) -> Ints:
            by_game = _by_part(chances.logits, rows, self._layout.choices[parts]).numpy()
            return (by_game + noise[:, :, parts].transpose(1, 3, 2, 0)).argmax(axis=3)

        return self._choose(observations, pick)

    def greedy(self, observations: Ints) -> Ints:
        """Shaped as actions are. It leaves nothing behind."""

        def pick(chances: Softmax, rows: Ints, parts: slice) -> Ints:
            return chances.likeliest(rows)

        layout, observations = self._layout, as_rows(observations)
        width = sum(layout.reads) + sum(layout.writes) + observations.shape[2]
        step = max(1, MOST_ENTRIES // (len(observations) * width))
        with torch.no_grad():
            pieces = [
                self._pass(observations[:, start : start + step], pick).actions
                for start in range(0, observations.shape[1], step)
            ]
        none = np.empty((len(observations), 0, len(layout.choices)), np.int64)
        return layout.as_actions(np.concatenate([none, *pieces], axis=1))

    def loss(self, observations: Ints, targets: Ints, weights: Floats, bonus: Floats) -> Loss:
        """Of the parts up to an end symbol, and it. Those after it reach nobody."""
        _, _, evaluation, chances, rows, cells = self._again(observations, targets)
        slopes, losses, entropies = chances.loss(rows, targets, weights, bonus, self._layout.end)
        if cells is not None:
            by_logit = slopes.new_zeros(evaluation.logits.shape)
            by_cell = slopes[..., None].expand(cells.shape).flatten(1)
            by_logit.flatten(1).scatter_add_(1, cells.flatten(1), by_cell)
            slopes = by_logit
        return Loss(evaluation.gradients(slopes), losses, entropies)

    def log_chances(self, observations: Ints, actions: Ints) -> tuple[Tensor, Tensor, Evaluation]:
        """`[action, run, part, game]`; the logits, at which autograd stops; and their source."""
        played = self._again(observations, actions)
        logits = played.chances.logits.detach().requires_grad_()
        return self._log_softmax(logits, played.rows), logits, played.evaluation

    def log_chances_for(self, inputs: Tensor, observations: Ints) -> Tensor:
        """For inputs that need not be one-hot. Autograd follows them, and the parameters."""
        logits, rows = self._networks.logits(inputs), _each(observations)
        if self._layout.candidates:
            logits = _scores(logits, self._cells(rows, observations))
        return self._log_softmax(logits, rows)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_played": None}  # autograd's graph cannot be copied

    def _choose(self, observations: Ints, pick: Pick) -> Ints:
        whole = observations.shape[1] == self._batch_size
        with torch.set_grad_enabled(whole):
            played = self._pass(observations.copy(), pick)
        self._played = played if whole else None
        return played.actions.copy()

    def _again(self, observations: Ints, actions: Ints) -> Pass:
        last, in_turn = self._played, self._networks.writes_in_turn
        same = last and np.array_equal(last.observations, observations)
        if last and same and (not in_turn or np.array_equal(last.actions, actions)):
            return last
        return self._pass(observations, lambda chances, rows, parts: actions[..., parts])

    def _pass(self, observations: Ints, pick: Pick) -> Pass:
        if self._networks.writes_in_turn:
            return self._pass_in_turn(observations, pick)
        distinct, rows = _distinct(observations, len(self._layout.reads))
        evaluation, cells = self._networks.evaluate(distinct), None
        logits = evaluation.logits
        if self._layout.candidates:
            cells, rows = self._cells(rows, observations), _each(observations)
            logits = _scores(logits, cells)
        chances = Softmax(logits, self._layout.choices)
        actions = pick(chances, rows, slice(None))
        return Pass(observations, actions, evaluation, chances, rows, cells)

    def _pass_in_turn(self, observations: Ints, pick: Pick) -> Pass:
        rows, sizes, written = _each(observations), self._layout.choices, []

        def write(position: int, logits: Tensor) -> Ints:
            part = slice(position, position + 1)
            written.append(pick(Softmax(logits, sizes[part]), rows, part)[..., 0])
            return written[-1]

        evaluation = self._networks.evaluate(observations, write)
        chances = Softmax(evaluation.logits, sizes)
        return Pass(observations, np.stack(written, axis=2), evaluation, chances, rows)

    def _cells(self, rows: Ints, observations: Ints) -> Tensor:
        """`[run, game, candidate, attribute]`: where a run's logits have that value's."""
        writes = self._layout.writes
        places = self._layout.shown(observations) + loops.starts_of(writes)[:-1]
        return torch.from_numpy(places + sum(writes) * rows[..., None, None])

    def _log_softmax(self, logits: Tensor, rows: Ints) -> Tensor:
        return _by_part(logits, rows, self._layout.choices).permute(3, 0, 2, 1).log_softmax(0)


class TablePolicy(Policy):
    """Of a plain game. `table` has a row for each observation, and only `refresh` replaces it."""

    def __init__(self, networks: Networks, batch_size: int) -> None:
        (count,) = networks.layout.reads
        self._every = np.tile(np.arange(count)[:, None], (networks.runs, 1, 1))
        self._learns_by_table = count <= batch_size  # or else by the rows that a batch has
        super().__init__(networks, batch_size)

    def refresh(self) -> None:
        super().refresh()
        with torch.set_grad_enabled(self._learns_by_table):
            evaluation = self._networks.evaluate(self._every)
        self.table = Softmax(evaluation.logits, self._layout.choices)
        self._evaluation = evaluation if self._learns_by_table else None

    def __getstate__(self) -> dict[str, object]:
        return super().__getstate__() | {"_evaluation": None}

    def _choose(self, observations: Ints, pick: Pick) -> Ints:
        return pick(self.table, observations[..., 0], slice(None))

    def _again(self, observations: Ints, actions: Ints) -> Pass:
        if self._learns_by_table and not self._evaluation:  # it is a copy
            self.refresh()
        if not self._evaluation:
            return super()._again(observations, actions)
        return Pass(observations, actions, self._evaluation, self.table, observations[..., 0])


def _distinct(observations: Ints, parts: int) -> tuple[Ints, Ints]:
    """Each run's different beginnings, filled up to the same number, and each game's among them."""
    runs, games, _ = observations.shape
    distinct, rows = np.zeros((runs, games, parts), np.int64), np.empty((runs, games), np.int64)
    slots = np.empty(4 << games.bit_length(), np.int64)
    most = loops.find_distinct(loops.dense(observations), distinct, rows, slots)
    return distinct[:, :most], rows


def _each(observations: Ints) -> Ints:
    """A row for each game."""
    return np.arange(observations.shape[1])[None].repeat(len(observations), axis=0)


def _scores(logits: Tensor, cells: Tensor) -> Tensor:
    """A candidate gets the sum of its values' logits, wherever it stands."""
    return logits.flatten(1).gather(1, cells.flatten(1)).view(cells.shape).sum(3)


def _by_part(logits: Tensor, rows: Ints, sizes: tuple[int, ...]) -> Tensor:
    """`[run, game, part, action]`. Beyond a smaller part's actions the logit is -inf."""
    if min(sizes) < (most := max(sizes)):
        pad, parts = torch.nn.functional.pad, logits.split(list(sizes), dim=2)
        logits = torch.cat([pad(x, (0, most - x.shape[2]), value=-math.inf) for x in parts], dim=2)
    places = torch.from_numpy(rows + logits.shape[1] * np.arange(len(rows))[:, None])
    return logits.flatten(0, 1).index_select(0, places.flatten()).view(*rows.shape, -1, most)
