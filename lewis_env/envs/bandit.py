"""The multi-armed Bernoulli bandit."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from lewis_env.checks import finite_array, refusal, symbol
from lewis_env.envs.encoding import OrderError, checked_render_mode, checked_rounds


class BanditEnv(gymnasium.Env[Any, Any]):
    """Arm a pays 1 with chance `probabilities[a]`, else 0. The observation is always 0.

    `info["regret"]` is what the pull lost, in expectation, against the best arm. An episode is
    one pull and terminated, or `rounds` pulls and truncated.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 2}  # noqa: RUF012

    def __init__(
        self,
        probabilities: ArrayLike = (0.2, 0.4, 0.8, 0.6),
        rounds: int = 1,
        render_mode: str | None = None,
    ) -> None:
        allowed = "a chance from 0 to 1 for each arm"
        chances = finite_array("probabilities", probabilities, 1, allowed)
        if chances.min() < 0 or chances.max() > 1:
            raise refusal("probabilities", allowed, probabilities)
        self.probabilities = chances.tolist()
        self.rounds = checked_rounds(rounds)
        self.render_mode = checked_render_mode(render_mode)
        self.observation_space = spaces.Discrete(1)
        self.action_space = spaces.Discrete(len(chances))
        self._best = float(chances.max())
        self._pulls_left = 0
        self._last: tuple[int, float] | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._pulls_left, self._last = self.rounds, None
        return np.int64(0), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self._pulls_left:
            raise OrderError("no episode is under way: call reset()")
        arm = symbol("action", action, len(self.probabilities))
        reward = float(self.np_random.random() < self.probabilities[arm])
        self._pulls_left -= 1
        self._last = arm, reward
        single = self.rounds == 1
        info = {"regret": self._best - self.probabilities[arm]}
        return np.int64(0), reward, single, not (single or self._pulls_left), info

    def render(self) -> Any:
        if self.render_mode != "ansi":
            return None
        return "arm {} paid {:g}".format(*self._last) if self._last else "no arm pulled yet"
