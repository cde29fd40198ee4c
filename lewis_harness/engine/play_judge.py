"""Judges Python agents by their greedy play in the fixed games."""

from collections.abc import Sequence

import numpy as np

from lewis_env.checks import Floats, InputError
from lewis_env.games.script import Script
from lewis_harness.engine.fixed_games import Choose, Witnesses, fixed_games
from lewis_harness.engine.players import Player
from lewis_harness.jobs.judging import SCORES

STRETCH = 256  # games, whose success is held against the greedy one
STRIKES = 3  # stretches in a row
LEAST_GAP, ERROR_RATIO = 0.15, 5  # play this much better, with so many times fewer failures
BEHIND_PLAY = (
    "greedy_batch() of {} contradicts its play: {:.0%} of the last games succeeded, and {:.0%} do "
    "with its greedy actions. It must give the action that the agent is likeliest to choose now"
)


class PlayJudge:
    """After `decide()`, `above` says whether the fixed games pass the bar, if there is one."""

    def __init__(self, phases: Sequence[Script], bar: float | None) -> None:
        self._phases, self._bar = phases, bar
        self._players: dict[int, Player] = {}
        self._witnesses = None if bar is None else Witnesses(fixed_games(phases[-1]), bar)
        self.above = self._changed = self.follows_play = False

    def admit(self, player: Player) -> None:
        """Follow a new agent, in place of any before it."""
        self._players[player.number], self._changed = player, True
        self._choose: Choose = [each.choose for each in self._players.values()]
        self._known = all(each.can_be_judged for each in self._players.values())
        self._doubted = [type(p.agent).__name__ for p in self._players.values() if not p.trusted]
        self.follows_play = self._known and bool(self._doubted)

    def enter(self, phase: int) -> None:
        self._games = fixed_games(self._phases[phase])
        self._played, self._won, self._strikes = 0, 0.0, 0

    def read(self, player: Player, *_: object) -> None:
        """One of our own agents may say that a batch left its choices as they were."""
        self._changed |= not player.trusted or bool(getattr(player.agent, "changed", True))

    def decide(self) -> None:
        if self._witnesses and self._changed:
            self.above, self._changed = self._witnesses.above(self._choose), False

    def note(self, games: int, won: float) -> None:
        """Likeliest actions cannot fail in far more games than the agents themselves do."""
        self._played, self._won = self._played + games, self._won + won
        if self._played < STRETCH:
            return
        played, self._played, self._won = self._won / self._played, 0, 0.0
        greedy = self._games.success(self._choose) if played > 1 - 1 / ERROR_RATIO else 1.0
        behind = played - greedy > LEAST_GAP and 1 - greedy > ERROR_RATIO * (1 - played)
        self._strikes = self._strikes + 1 if behind else 0
        if self._strikes == STRIKES:
            names = " or ".join(dict.fromkeys(self._doubted))
            raise InputError(BEHIND_PLAY.format(names, played, greedy))

    def success(self, snapshot: Floats) -> float:
        return snapshot.item(SCORES.index("success"))

    def snapshot(self, players: object, entries: Floats) -> None:
        entries[:] = self._games.snapshot(self._choose) if self._known else np.nan
