"""Native Gymnasium vector forms of the sender and receiver views."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from lewis_env.checks import Floats, Ints, one_of, refusal, whole_number
from lewis_env.envs.actions import checked_actions, space_of
from lewis_env.envs.batch import MAX_COPIES
from lewis_env.envs.nature import Values
from lewis_env.envs.options import MAX_ROUNDS, GameOption, fixed
from lewis_env.envs.order import NOT_RESET, OrderError
from lewis_env.envs.roles import RECEIVER, SENDER, Role
from lewis_env.games.script import TYPE

EVERY = slice(None)
Copies = slice | np.ndarray  # `EVERY`, or a mask


@fixed("num_envs", "autoreset_mode", "max_episode_steps")
class RoleVectorEnv(Role, VectorEnv[Any, Any, Any]):
    """`num_envs` copies of a view, with independent draws and one partner for all.

    The arguments are those of the view, without `render_mode`, and Gymnasium's `autoreset_mode`
    and `max_episode_steps`. In a feedback loop each copy is a chain of its own.
    """

    autoreset_mode: AutoresetMode

    def __init__(
        self,
        num_envs: int = 1,
        game: GameOption = None,
        *,
        partner: Any = None,
        rounds: int | None = None,
        one_hot: bool = False,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        render_mode: None = None,
        **keywords: Any,
    ) -> None:
        if render_mode is not None:
            raise refusal("render_mode", 'None; render with vectorization_mode="sync"', render_mode)
        self._num_envs = count = whole_number("num_envs", num_envs, 1, MAX_COPIES)
        if not isinstance(autoreset_mode, AutoresetMode):
            modes = {name: mode for mode in AutoresetMode for name in (mode.value, mode.name)}
            autoreset_mode = modes[one_of("autoreset_mode", autoreset_mode, modes)]
        self._autoreset_mode, self._max_episode_steps = autoreset_mode, max_episode_steps
        limit = MAX_ROUNDS
        if max_episode_steps not in (None, -1):  # -1 is Gymnasium's word for no limit
            limit = whole_number("max_episode_steps", max_episode_steps, 1, MAX_ROUNDS)
        super().__init__(game, partner, rounds, one_hot, keywords)
        self._episode_games = min(self._rounds, limit)
        self._truncates = self._rounds > 1 or limit == 1
        self.metadata = {"autoreset_mode": autoreset_mode, "render_modes": []}
        self.single_observation_space = self._encoding.space()
        self.single_action_space = space_of(self._actions)
        self.observation_space = batch_space(self.single_observation_space, count)
        self.action_space = batch_space(self.single_action_space, count)
        self._batch: Values = []  # every copy's game, up to the caller's move
        self._games_left = np.zeros(count, np.int64)
        self._next_types = np.zeros(count, np.int64)  # in a feedback loop

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        mask = (options or {}).get("reset_mask")
        if mask is not None:
            if not self._started:
                raise OrderError("the first reset() must reset every copy")
            if np.shape(mask) != (self._num_envs,) or np.asarray(mask).dtype != bool:
                raise refusal("reset_mask", f"{self._num_envs} booleans", mask)
        super().reset(seed=seed)
        self._follow_generator(seed, with_partner=mask is None)
        which = np.ones(self._num_envs, bool) if mask is None else np.asarray(mask)
        self._restart(*self._select(which))
        return self._observations(), {}

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        if not self._started:
            raise OrderError(NOT_RESET)
        copies, mode = self._num_envs, self._autoreset_mode
        actions = checked_actions("actions", actions, copies, self._actions)
        playing = self._games_left > 0
        which, count = self._select(playing)
        if count < copies and mode is AutoresetMode.DISABLED:
            raise OrderError('an episode is over: call reset(options={"reset_mask": …})')
        rewards = np.zeros(copies)
        if count:
            batch = self._batch if which is EVERY else [values[which] for values in self._batch]
            rewards[which], next_types = self._play(batch, actions[which])
            if self._loops:
                self._next_types[which] = next_types
            self._games_left[which] -= 1
        over = playing & (self._games_left == 0)
        if self._episode_games > 1:
            self._go_on(self._games_left > 0)
        if self._shows_next:
            self._go_on(over, to_play=False)
        infos: dict[str, Any] = {}
        if count < copies:
            self._restart(~playing if count else EVERY, copies - count)
        if mode is AutoresetMode.SAME_STEP:
            which, ended = self._select(over)
            if ended:
                infos = self._final_infos(over, ended)
                self._restart(which, ended)
        terminated = over if self._rounds == 1 else np.zeros(copies, bool)
        truncated = over.copy() if self._truncates else np.zeros(copies, bool)
        return self._observations(), rewards, terminated, truncated, infos

    def close_extras(self, **kwargs: Any) -> None:
        self._other.close()

    def _select(self, mask: np.ndarray) -> tuple[Copies, int]:
        """Copies nearly always move together, and a slice is much faster than a mask."""
        count = int(np.count_nonzero(mask))
        return EVERY if count == self._num_envs else mask, count

    def _observations(self) -> np.ndarray:
        return self._encoding.many(self._referee.observe_many(self._batch, self.move))

    def _restart(self, which: Copies, count: int) -> None:
        self._games_left[which] = self._episode_games
        if self._loops:
            self._referee.restart()
        self._deal(which, count)

    def _go_on(self, mask: np.ndarray, to_play: bool = True) -> None:
        which, count = self._select(mask)
        self._deal(which, count, self._next_types[which].copy() if self._loops else None, to_play)

    def _deal(
        self, which: Copies, count: int, types: Ints | None = None, to_play: bool = True
    ) -> None:
        if not count:
            return
        referee, partner = self._referee, self._other
        batch = referee.deal_many(count, types)
        if self.move == RECEIVER:
            seen = referee.observe_many(batch, SENDER)
            signals = partner.act_many(seen) if to_play else partner.would_act(seen, referee.rng)
            batch = referee.move_many(batch, signals)
        if which is EVERY:
            self._batch = batch
        else:
            for values, dealt in zip(self._batch, batch, strict=True):
                values[which] = dealt

    def _play(self, batch: Values, actions: Ints) -> tuple[Floats, Ints]:
        """The caller's payoffs, and the next types of a feedback loop."""
        referee, partner = self._referee, self._other
        batch = referee.move_many(batch, actions)
        if self.move == RECEIVER:
            return self._settle(batch, SENDER)
        if partner.batched:
            parts = partner.batch_parts(len(actions))
            played = [self._answer_many([values[part] for values in batch]) for part in parts]
            paid, next_types = map(np.concatenate, zip(*played, strict=True))
        elif partner.learns:
            games = map(self._answer, referee.one_by_one(batch, RECEIVER))
            paid, next_types = map(np.array, zip(*games, strict=True))
        else:
            return self._answer_many(batch)
        return paid, next_types

    def _answer_many(self, batch: Values) -> tuple[Floats, Ints]:
        referee = self._referee
        responses = self._other.act_many(referee.observe_many(batch, RECEIVER))
        return self._settle(referee.move_many(batch, responses), RECEIVER)

    def _settle(self, batch: Values, partners_move: int) -> tuple[Floats, Ints]:
        referee = self._referee
        if self._other.learns:
            seen = referee.observe_many(batch, partners_move)
            self._other.learn_many(seen, referee.pay_many(batch, partners_move), batch)
        return referee.pay_many(batch, self.move), batch[referee.script.next_type or TYPE]

    def _answer(self, heard: Any) -> tuple[float, int | None]:
        """One game of a learning receiver, which learns before it hears the next signal."""
        referee, partner = self._referee, self._other
        paid = referee.move(partner.act(heard))
        assert paid is not None
        partner.learn(heard, paid[partner.name], referee.last_values)
        return paid[referee.players[SENDER]], referee.next_type

    def _final_infos(self, over: np.ndarray, ended: int) -> dict[str, Any]:
        last = self._observations()
        final = np.fromiter(last, object) if last.ndim > 1 else last.astype(object)
        if ended < self._num_envs:
            final[~over] = None
        return {
            "final_obs": final,
            "_final_obs": over.copy(),
            "final_info": {},
            "_final_info": over.copy(),
        }


class SenderVectorEnv(RoleVectorEnv):
    move = SENDER


class ReceiverVectorEnv(RoleVectorEnv):
    move = RECEIVER
