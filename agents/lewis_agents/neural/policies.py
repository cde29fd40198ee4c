"""What stacked networks choose, and the gradient of their choices: for plain games, and for rows.

Observations, actions and uniform numbers are `[run, game, part]`. Chances are `[action, run, …]`,
since sums over a short last axis are slow.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lewis_agents.neural import loops
from lewis_agents.neural.layers import Sloped
from lewis_agents.neural.layouts import as_rows
from lewis_agents.neural.networks import Networks, one_hot
from lewis_env.checks import Floats, Ints

MOST_ENTRIES = 1 << 21  # of the inputs and logits of one greedy pass
# From the logits of some parts, each game's row of them, and which parts they are, to actions.
Pick = Callable[[Tensor, Ints, slice], Ints]


class Loss(NamedTuple):
    """Less the games' mean of weight · log π(target) + bonus · H(π)."""

    graph: Tensor  # a number with the gradient of the runs' sum
    by_run: Floats
    entropies: Floats


class TablePolicy:
    """`table[action, run, observation]` changes only in `refresh`, to a new array."""

    def __init__(self, networks: Networks, batch_size: int) -> None:
        self._networks, self._runs = networks, np.arange(networks.runs)[:, None]
        (self._observations,) = networks.layout.reads
        self._by_observation = self._observations <= batch_size
        self._unknown = np.full(networks.runs, np.nan)
        self.refresh()

    def refresh(self) -> None:
        """After each step of the networks."""
        with torch.set_grad_enabled(self._by_observation):
            self._log_table = self._log_softmax(None)
        chances = np.exp(self._log_table.detach().numpy()).astype(np.float64)
        self.table: Floats = chances / chances.sum(axis=0)
        self._cumulative = self.table[:-1].cumsum(axis=0).reshape(-1, chances[0].size)

    def draw(self, observations: Ints, uniforms: Floats) -> Ints:
        below = self._cumulative.take(self._runs * self._observations + observations[..., 0], 1)
        return (below <= uniforms[..., 0]).sum(axis=0)[..., None]

    def race(self, observations: Ints, waits: Floats) -> Ints:
        """The largest of chance over wait, for `waits[action, run, part, game]`."""
        chances = self.table[:, self._runs, observations[..., 0]]
        return (chances / waits[:, :, 0]).argmax(axis=0)[..., None]

    def loss(self, observations: Ints, targets: Ints, weights: Floats, bonus: Floats) -> Loss:
        """As ∇H = -Σ π log π ∇ log π, the gradient is that of a weighted sum of log π.

        Its weights are added up here: each operation that autograd follows costs ten times as much.
        """
        log_policy, rows = self._log_policy(observations)
        logs = np.maximum(log_policy.detach().numpy(), loops.LEAST_LOG)
        cells, games = self._runs * logs.shape[2] + rows, targets.shape[1]
        places = targets[..., 0] * logs[0].size + cells
        sums = np.bincount(places.ravel(), weights.ravel(), logs.size).reshape(logs.shape)
        visits = np.bincount(cells.ravel(), minlength=logs[0].size).reshape(logs[0].shape)
        bonuses = -bonus[:, None] * visits * (np.exp(logs) * logs)
        losses = (sums * logs + bonuses).sum(axis=0).sum(axis=1) / -games
        slopes = torch.from_numpy((sums + bonuses) / -games).to(log_policy.dtype)
        return Loss((slopes * log_policy).sum(), losses, self._unknown)

    def log_chances(self, observations: Ints, actions: Ints) -> Tensor:
        """`[action, run, part, game]`, with their gradient."""
        log_policy, rows = self._log_policy(observations)
        places = torch.tensor(rows).expand(len(log_policy), *actions.shape[:2])
        return log_policy.gather(2, places)[:, :, None]

    def log_chances_for(self, inputs: Tensor, observations: Ints) -> Tensor:
        """The same for inputs that need not be one-hot."""
        return self._log_softmax(inputs)[:, :, None]

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_log_table": None}  # autograd's graph cannot be copied

    def _log_policy(self, observations: Ints) -> tuple[Tensor, Ints]:
        """A row is an observation or, if there are more of them than games in a batch, a game."""
        if not self._by_observation:
            inputs = one_hot(observations, [self._observations], self._networks.dtype)
            return self._log_softmax(inputs), np.arange(observations.shape[1])
        if self._log_table is None:
            self.refresh()
        return self._log_table, observations[..., 0]

    def _log_softmax(self, inputs: Tensor | None) -> Tensor:
        return self._networks.logits(inputs).permute(2, 0, 1).log_softmax(0)


class Pass(NamedTuple):
    """Some games, put through the networks."""

    observations: Ints
    actions: Ints
    logits: Tensor  # [run, row, logit]
    rows: Ints  # [run, game]


class RowPolicy:
    """It has no table. Each distinct observation of a batch goes through a network once.

    Call it within `training()`.
    """

    def __init__(self, networks: Networks, batch_size: int = 0) -> None:
        self._networks, self._layout, self._batch_size = networks, networks.layout, batch_size
        self._starts = np.cumsum([0, *self._layout.choices])
        self.refresh()

    def refresh(self) -> None:
        self._played: Pass | None = None  # a whole batch, which learning need not compute again
        self._odds: tuple[Tensor, loops.Singles, loops.Singles] | None = None

    def draw(self, observations: Ints, uniforms: Floats) -> Ints:
        def pick(logits: Tensor, rows: Ints, parts: slice) -> Ints:
            numbers, starts = uniforms[..., parts].copy(), self._starts_of(parts)
            actions = np.empty(numbers.shape, np.int64)
            loops.draw(self._odds_of(logits, starts)[1], starts, rows, numbers, actions)
            return actions

        return self._choose(observations, pick)

    def race(self, observations: Ints, waits: Floats) -> Ints:
        def pick(logits: Tensor, rows: Ints, parts: slice) -> Ints:
            by_game = _by_part(logits.detach(), rows, self._layout.choices[parts]).numpy()
            return (by_game - np.log(waits[:, :, parts]).transpose(1, 3, 2, 0)).argmax(axis=3)

        return self._choose(observations, pick)

    def greedy(self, observations: Ints) -> Ints:
        """Shaped as actions are. It leaves nothing behind."""

        def pick(logits: Tensor, rows: Ints, parts: slice) -> Ints:
            return _by_part(logits, rows, self._layout.choices[parts]).numpy().argmax(axis=3)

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
        _, _, logits, rows = self._again(observations, targets)
        (lowered, odds), starts = self._odds_of(logits, self._starts), self._starts
        end, share = -1 if self._layout.end is None else self._layout.end, -1 / rows.shape[1]
        slopes, sums = np.zeros_like(odds), np.empty((len(rows), 2))
        visits = np.zeros((*odds.shape[:2], len(starts) - 1))
        loops.add_games(starts, rows, _dense(targets), share * weights, end, slopes, visits)
        loops.through_softmax(lowered, odds, starts, visits, share * bonus, slopes, sums)
        entropies = -share * sums[:, 1]
        graph = Sloped.apply(logits, torch.from_numpy(slopes).to(logits.dtype))
        return Loss(graph, sums[:, 0] - bonus * entropies, entropies)

    def log_chances(self, observations: Ints, actions: Ints) -> Tensor:
        return self._log_softmax(*self._again(observations, actions)[2:])

    def log_chances_for(self, inputs: Tensor, observations: Ints) -> Tensor:
        logits = self._networks.logits(inputs)
        return self._log_softmax(*self._scored(logits, _each(observations), observations))

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_played": None, "_odds": None}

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
        return self._pass(observations, lambda logits, rows, parts: actions[..., parts])

    def _pass(self, observations: Ints, pick: Pick) -> Pass:
        networks, reads = self._networks, self._layout.reads
        if not networks.writes_in_turn:
            distinct, rows = _distinct(observations, len(reads))
            logits = networks.logits(one_hot(distinct, reads, networks.dtype))
            logits, rows = self._scored(logits, rows, observations)
            return Pass(observations, pick(logits, rows, slice(None)), logits, rows)
        rows, written = _each(observations), []

        def write(position: int, logits: Tensor) -> Ints:
            written.append(pick(logits, rows, slice(position, position + 1))[..., 0])
            return written[-1]

        logits = networks.logits(one_hot(observations, reads, networks.dtype), write)
        return Pass(observations, np.stack(written, axis=2), logits, rows)

    def _scored(self, logits: Tensor, rows: Ints, observations: Ints) -> tuple[Tensor, Ints]:
        """To point, it gives a candidate the sum of its values' logits, wherever it stands."""
        layout = self._layout
        if not layout.candidates:
            return logits, rows
        places = layout.shown(observations) + np.cumsum([0, *layout.writes[:-1]])
        cells = torch.from_numpy(places + logits.shape[2] * rows[..., None, None])
        values = logits.flatten(1).gather(1, cells.flatten(1)).view(cells.shape)
        return values.sum(3), _each(observations)

    def _starts_of(self, parts: slice) -> Ints:
        return self._starts if parts == slice(None) else np.array([0, *self._layout.choices[parts]])

    def _odds_of(self, logits: Tensor, starts: Ints) -> tuple[loops.Singles, loops.Singles]:
        """The logits less their part's largest, and the exponentials of those."""
        if self._odds is None or self._odds[0] is not logits:
            singles = logits.detach().float().contiguous().numpy()
            lowered = np.empty_like(singles)
            loops.lower(singles, starts, lowered)
            self._odds = logits, lowered, torch.from_numpy(lowered).exp().numpy()
        return self._odds[1:]

    def _log_softmax(self, logits: Tensor, rows: Ints) -> Tensor:
        return _by_part(logits, rows, self._layout.choices).permute(3, 0, 2, 1).log_softmax(0)


def _distinct(observations: Ints, parts: int) -> tuple[Ints, Ints]:
    """Each run's different beginnings, filled up to the same number, and each game's among them."""
    runs, games, _ = observations.shape
    distinct, rows = np.zeros((runs, games, parts), np.int64), np.empty((runs, games), np.int64)
    slots = np.empty(4 << games.bit_length(), np.int64)
    return distinct[:, : loops.find_distinct(_dense(observations), distinct, rows, slots)], rows


def _each(observations: Ints) -> Ints:
    """A row for each game."""
    return np.arange(observations.shape[1])[None].repeat(len(observations), axis=0)


def _dense(values: Ints) -> Ints:
    """As the loops were compiled for."""
    return np.require(values, np.int64, ["C", "W"])


def _by_part(logits: Tensor, rows: Ints, sizes: tuple[int, ...]) -> Tensor:
    """`[run, game, part, action]`. Beyond a smaller part's actions the logit is -inf."""
    if min(sizes) < (most := max(sizes)):
        pad, parts = torch.nn.functional.pad, logits.split(list(sizes), dim=2)
        logits = torch.cat([pad(x, (0, most - x.shape[2]), value=-math.inf) for x in parts], dim=2)
    places = torch.from_numpy(rows + logits.shape[1] * np.arange(len(rows))[:, None])
    return logits.flatten(0, 1).index_select(0, places.flatten()).view(*rows.shape, -1, most)
