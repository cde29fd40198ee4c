"""What the single and the vector view of one role share."""

from typing import Any

import numpy as np

from lewis_env.checks import Floats, InputError
from lewis_env.envs.actions import action_size, observation_size
from lewis_env.envs.observations import Encoding
from lewis_env.envs.options import GameOption, checked_pair, episode_rounds, fixed
from lewis_env.envs.partners import Partner
from lewis_env.envs.referee import Referee
from lewis_env.envs.registration import PlainSpec
from lewis_env.envs.seeding import own_stream
from lewis_env.games.script import Scripted

SENDER, RECEIVER = 0, 1


@fixed("game", "partner", "rounds", "one_hot", "referee")
class Role(PlainSpec):
    """The caller makes one `move` of a two-player game, and a partner the other."""

    move: int
    game: Scripted
    rounds: int
    one_hot: bool
    referee: Referee
    np_random: np.random.Generator
    _np_random_seed: int | None

    def __init__(
        self,
        game: GameOption,
        partner: Any,
        rounds: int | None,
        one_hot: bool,
        keywords: dict[str, Any],
    ) -> None:
        self._game = checked_pair(game, keywords)
        script = self._game.script
        self._rounds = episode_rounds(rounds, script)
        self._one_hot, self._partner = one_hot, partner
        self._referee, own = Referee(script), script.moves[self.move]
        self._encoding, self._actions = Encoding(observation_size(own), one_hot), action_size(own)
        self._other = Partner(partner, self._game, SENDER if self.move == RECEIVER else RECEIVER)
        self._loops = script.next_type is not None
        self._shows_next = self._loops and self._rounds > 1  # with a truncation, to bootstrap from
        if self._shows_next and self.move == RECEIVER and not hasattr(self._other.agent, "policy"):
            raise InputError(
                "partner must have a policy() in a feedback loop: the signal that ends an episode "
                "is drawn from it, since that game is never played"
            )
        self._started = self._seeded = False
        self._source: np.random.Generator | None = None

    def partner_policy(self) -> Floats:
        """The partner's policy now. As `partner=` it makes another env speak the same code."""
        return self._other.policy()

    def __getstate__(self) -> dict[str, Any]:
        """An unseeded copy seeds itself at its next reset, so that copies deal other games."""
        unseeded = {"_np_random": None, "_np_random_seed": None}
        return vars(self) if self._seeded or not self._started else vars(self) | unseeded

    def _follow_generator(self, seed: int | None, with_partner: bool = True) -> None:
        """Call it after Gymnasium's own `reset`, which may have replaced `np_random`."""
        assigned = self._np_random_seed == -1  # Gymnasium's mark for a generator of the caller's
        self._seeded = self._seeded or seed is not None or assigned
        replaced = self._source is not self.np_random
        if replaced:
            self._source = self.np_random
            self._referee.use(own_stream(self._source))
        anew = seed is not None or not self._started
        if with_partner and (anew or (replaced and not self._other.learns)):
            self._other.restart(seed, self.np_random)
        self._started = True
