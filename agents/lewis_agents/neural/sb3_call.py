"""What the one endless `model.learn()` call is given: its keywords, logger, env and callback."""

import copy
import inspect
import sys
from typing import Any

import numpy as np
from greenlet import getcurrent
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import HumanOutputFormat, Logger
from stable_baselines3.common.utils import configure_logger
from stable_baselines3.common.vec_env import VecEnv

from lewis_env.checks import InputError, Ints, whole_number
from lewis_env.protocol import Space

ENDLESS = 2**40  # the length of the learn() call; the caller decides when a run ends


def logger_for(model: Any, name: str) -> Logger:
    """The library's own choice of logger, which would leave a temporary folder if it had none."""
    if model.tensorboard_log is None:
        return Logger(None, [HumanOutputFormat(sys.stdout)] if model.verbose else [])
    try:
        return configure_logger(model.verbose, str(model.tensorboard_log), name)
    except ImportError:
        raise InputError("tensorboard_log needs TensorBoard: pip install tensorboard") from None


def keywords_for(algorithm: Any, settings: dict[str, Any]) -> dict[str, Any]:
    """The algorithm's keywords, with schedules restated for the endless call."""
    keywords = copy.deepcopy(settings)
    del keywords["policy"], keywords["n_envs"]
    share = whole_number("schedule_games", keywords.pop("schedule_games"), 1, ENDLESS) / ENDLESS
    known = inspect.signature(algorithm).parameters
    effective = {key: parameter.default for key, parameter in known.items()} | keywords
    if "exploration_fraction" in known:
        keywords["exploration_fraction"] = effective["exploration_fraction"] * share
    for key in ("learning_rate", "clip_range", "clip_range_vf"):
        if callable(schedule := keywords.get(key)):
            keywords[key] = lambda left, at=schedule: at(max(0.0, 1 - (1 - left) / share))
    return {"device": "cpu", **keywords}


class Handover(VecEnv):
    """Every step ends an episode, so the observations that it returns play no part in learning.

    They can therefore be filled in after the model has trained, and before it acts on them. In a
    feedback loop it `goes_on` instead, and a step returns only when the next ones are known.
    """

    def __init__(self, copies: int, observations: Space, actions: Space, logs: bool):
        super().__init__(copies, copy.deepcopy(observations), copy.deepcopy(actions))
        self.observations = np.zeros((copies, *(observations.shape or ())), np.int64)
        self.rewards = np.zeros(copies, np.float32)
        self._logs, self.goes_on = logs, False

    def reset(self) -> Ints:
        return self.observations

    def step_async(self, actions: Ints) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        getcurrent().parent.switch(self._actions)
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        if self._logs:  # as the library's Monitor gives them
            infos = [{"episode": {"r": reward, "l": 1}} for reward in self.rewards.tolist()]
        return self.observations, self.rewards, np.full(self.num_envs, not self.goes_on), infos

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        if attr_name not in ("render_mode", "action_masks"):
            raise AttributeError(attr_name)
        return [None] * self.num_envs

    def env_method(self, method_name: str, *args: Any, **kwargs: Any) -> list[Any]:
        if method_name != "action_masks":
            raise AttributeError(method_name)
        space = self.action_space
        choices = space.nvec.sum() if isinstance(space, spaces.MultiDiscrete) else space.n
        return [np.ones(choices, bool)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        raise AttributeError(attr_name)

    def close(self) -> None:
        """Nothing is held open."""


class WaitBeforeRollout(BaseCallback):
    def _on_rollout_start(self) -> None:
        getcurrent().parent.switch()

    def _on_step(self) -> bool:
        return True
