"""The multi-armed Bernoulli bandit."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from lewis_env.checks import finite_array, refusal, symbol
from lewis_env.envs.options import checked_render_mode, checked_rounds, fixed
from lewis_env.envs.order import NO_EPISODE, OrderError
from lewis_env.envs.registration import PlainSpec


@fixed("rounds")
class BanditEnv(PlainSpec, gymnasium.Env[Any, Any]):
    """Arm a pays 1 with chance `probabilities[a]`, else 0. The observation is always 0.

    `info["regret"]` is what the pull lost, in expectation, against the best arm. An episode is
    one pull and terminated, or `rounds` pulls and truncated. Assigning `probabilities` changes the
    arms' chances from the next pull on.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 2}  # noqa: RUF012
    rounds: int

    def __init__(
        self,
        probabilities: ArrayLike = (0.2, 0.4, 0.8, 0.6),
        rounds: int = 1,
        render_mode: str | None = None,
    ) -> None:
        self._chances: tuple[float, ...] = ()
        self.probabilities = probabilities
        self._rounds = checked_rounds(rounds)
        self.render_mode = checked_render_mode(render_mode, ["ansi"])
        self.observation_space = spaces.Discrete(1)
        self.action_space = spaces.Discrete(len(self._chances))
        self._pulls_left = 0
        self._last: tuple[int, float] | None = None

    @property
    def probabilities(self) -> tuple[float, ...]:
        return self._chances

    @probabilities.setter
    def probabilities(self, probabilities: ArrayLike) -> None:
        allowed = "a chance from 0 to 1 for each arm"
        chances = finite_array("probabilities", probabilities, 1, allowed)
        if chances.min() < 0 or chances.max() > 1 or len(self._chances) not in (0, len(chances)):
            raise refusal("probabilities", allowed, probabilities)
        self._chances, self._best = tuple(chances.tolist()), float(chances.max())

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._pulls_left, self._last = self._rounds, None
        return np.int64(0), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self._pulls_left:
            raise OrderError(NO_EPISODE)
        arm = symbol("action", action, len(self._chances))
        reward = float(self.np_random.random() < self._chances[arm])
        self._pulls_left -= 1
        self._last = arm, reward
        single = self._rounds == 1
        info = {"regret": self._best - self._chances[arm]}
        return np.int64(0), reward, single, not (single or self._pulls_left), info

    def render(self) -> Any:
        if checked_render_mode(self.render_mode, ["ansi"]) is None:
            return None
        return "arm {} paid {:g}".format(*self._last) if self._last else "no arm pulled yet"
