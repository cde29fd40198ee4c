"""Native Gymnasium vector forms of the sender and receiver views."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from lewis_env.checks import Floats, Ints, one_of, refusal, whole_number
from lewis_env.envs.batch import MAX_COPIES, BatchedGame, checked_actions
from lewis_env.envs.encoding import Encoding, OrderError, checked_rounds, own_stream
from lewis_env.envs.partners import Partner
from lewis_env.games.building import two_player_game
from lewis_env.games.pair import Game

EVERY = slice(None)


class RoleVectorEnv(VectorEnv[Any, Any, Any]):
    """`num_envs` copies of a view, with independent draws and one partner for all.

    The arguments are those of the view, without `render_mode`, and Gymnasium's `autoreset_mode`.
    """

    sends: bool

    def __init__(
        self,
        num_envs: int = 1,
        game: Game | None = None,
        *,
        partner: Any = None,
        rounds: int = 1,
        one_hot: bool = False,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: None = None,
        **keywords: Any,
    ) -> None:
        if render_mode is not None:
            raise refusal("render_mode", 'None; render with vectorization_mode="sync"', render_mode)
        self.game = game = two_player_game(game, keywords)
        self.num_envs = count = whole_number("num_envs", num_envs, 1, MAX_COPIES)
        self.rounds = checked_rounds(rounds)
        if not isinstance(autoreset_mode, AutoresetMode):
            modes = {name: mode for mode in AutoresetMode for name in (mode.value, mode.name)}
            autoreset_mode = modes[one_of("autoreset_mode", autoreset_mode, modes)]
        self.autoreset_mode = autoreset_mode
        self.metadata = {"autoreset_mode": autoreset_mode, "render_modes": []}
        self._encoding = Encoding(game.types if self.sends else game.signals, one_hot)
        self._actions = game.signals if self.sends else game.responses
        self.single_observation_space = self._encoding.space()
        self.single_action_space = spaces.Discrete(self._actions)
        self.observation_space = batch_space(self.single_observation_space, count)
        self.action_space = batch_space(self.single_action_space, count)
        self._partner = Partner(partner, game, "receiver" if self.sends else "sender")
        self._batch = BatchedGame(game, count)
        self._types, self._seen, self._sent, self._heard = np.zeros((4, count), np.int64)
        self._observed = self._seen if self.sends else self._heard
        self._games_left = np.zeros(count, np.int64)
        self._started = False
        self._source: Any = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        mask = (options or {}).get("reset_mask")
        if mask is not None:
            if not self._started:
                raise OrderError("the first reset() must reset every copy")
            if np.shape(mask) != (self.num_envs,) or np.asarray(mask).dtype != bool:
                raise refusal("reset_mask", f"{self.num_envs} booleans", mask)
        super().reset(seed=seed)
        if self._source is not self.np_random:
            self._source = self.np_random
            self._batch.rng = own_stream(self._source)
        if mask is None:
            self._partner.reset(seed, self.np_random, first=not self._started)
        self._started = True
        self._restart(EVERY if mask is None else np.asarray(mask))
        return self._encoding.many(self._observed), {}

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        if not self._started:
            raise OrderError("call reset() first")
        actions = checked_actions("actions", actions, self.num_envs, self._actions)
        playing = self._games_left > 0
        count = int(np.count_nonzero(playing))
        if count < self.num_envs and self.autoreset_mode is AutoresetMode.DISABLED:
            raise OrderError('an episode is over: call reset(options={"reset_mask": …})')
        rewards = np.zeros(self.num_envs)
        if count:
            which = self._selection(playing, count)
            rewards[which] = self._play(which, actions[which])
            self._games_left[which] -= 1
        over = playing & (self._games_left == 0)
        if self.rounds > 1:
            self._deal(self._selection(self._games_left > 0))
        infos: dict[str, Any] = {}
        if count < self.num_envs:
            self._restart(self._selection(~playing, self.num_envs - count))
        if self.autoreset_mode is AutoresetMode.SAME_STEP and (
            ended := int(np.count_nonzero(over))
        ):
            infos = self._final_infos(over, ended)
            self._restart(self._selection(over, ended))
        never = np.zeros(self.num_envs, bool)
        terminated, truncated = (over, never) if self.rounds == 1 else (never, over)
        return self._encoding.many(self._observed), rewards, terminated, truncated, infos

    def partner_policy(self) -> Floats:
        return self._partner.policy()

    def close_extras(self, **kwargs: Any) -> None:
        self._partner.close()

    def _selection(self, mask: np.ndarray, count: int | None = None) -> Any:
        """Copies nearly always move together, and a slice is much faster than a mask."""
        count = int(np.count_nonzero(mask)) if count is None else count
        return EVERY if count == self.num_envs else mask

    def _restart(self, which: Any) -> None:
        self._games_left[which] = self.rounds
        self._deal(which)

    def _deal(self, which: Any) -> None:
        batch, chance = self._batch, self.game.chance
        self._types[which] = types = batch.draw_types(len(self._types[which]))
        self._seen[which] = seen = batch.transmit(chance.type_link, types)
        if not self.sends:
            self._sent[which] = sent = self._partner_actions(seen)
            self._heard[which] = batch.transmit(chance.signal_link, sent)

    def _play(self, which: Any, actions: Ints) -> Floats:
        game, batch, partner = self.game, self._batch, self._partner
        types = self._types[which]
        if self.sends:
            heard = batch.transmit(game.chance.signal_link, actions)
            if partner.learns:
                return np.array(list(map(self._answer, types, actions, heard)))
            actions = partner.agent.act_batch(heard)
        made = batch.transmit(game.chance.response_link, actions)
        if partner.learns:
            games = np.array([types, self._seen[which], self._sent[which], made]).T.tolist()
            for true_type, seen, sent, response in games:
                payoff = game.sender_payoffs.item(true_type, response)
                partner.learn(seen, sent, payoff, (true_type, sent, response))
        payoffs = game.sender_payoffs if self.sends else game.receiver_payoffs
        return payoffs.take(types * game.responses + made)

    def _answer(self, true_type: int, sent: int, heard: int) -> float:
        """One game of a learning receiver, which learns before it hears the next signal."""
        game, response = self.game, self._partner.act(int(heard))
        made = self._batch.transmit(game.chance.response_link, np.array([response])).item()
        payoff = game.receiver_payoffs.item(true_type, made)
        self._partner.learn(int(heard), response, payoff, (int(true_type), int(sent), made))
        return game.sender_payoffs.item(true_type, made)

    def _partner_actions(self, observations: Ints) -> Ints:
        if self._partner.learns:
            return np.array(list(map(self._partner.act, observations.tolist())), np.int64)
        return self._partner.agent.act_batch(observations)

    def _final_infos(self, over: np.ndarray, ended: int) -> dict[str, Any]:
        last = self._encoding.many(self._observed)
        final = np.fromiter(last, object) if self._encoding.one_hot else last.astype(object)
        if ended < self.num_envs:
            final[~over] = None
        return {
            "final_obs": final,
            "_final_obs": over.copy(),
            "final_info": {},
            "_final_info": over.copy(),
        }


class SenderVectorEnv(RoleVectorEnv):
    sends = True


class ReceiverVectorEnv(RoleVectorEnv):
    sends = False
