"""A `BatchAgent` around one unmodified `model.learn()` call.

The call runs in a greenlet and is given an environment whose `step` hands control back to the
caller. So two models learn at the same time with no thread, and errors and Ctrl-C simply
propagate.
"""

import copy
import inspect
import random
import sys
from array import array
from typing import Any

import numpy as np
import torch
from greenlet import getcurrent, greenlet
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import HumanOutputFormat, Logger
from stable_baselines3.common.utils import configure_logger
from stable_baselines3.common.vec_env import VecEnv

from lewis_agents.neural.torch_state import OwnGenerators, TorchSettings
from lewis_env.checks import Floats, InputError, Ints, symbol, whole_number
from lewis_env.envs.order import OrderError

ENDLESS = 2**40  # the length of the learn() call; the caller decides when a run ends
LOGGING_KEYS = ("tensorboard_log", "verbose", "stats_window_size")
# These work alike in training and in evaluation.
MODELESS = (torch.nn.Linear, torch.nn.Tanh, torch.nn.ReLU, torch.nn.Flatten, torch.nn.Sequential)


class ModelAgent:
    """`model` is the Stable-Baselines3 model. It draws from generators of its own."""

    def __init__(
        self,
        algorithm: Any,
        settings: dict[str, Any],
        observation_space: spaces.Discrete,
        action_space: spaces.Discrete,
        rng: np.random.Generator,
    ) -> None:
        self.batch_size: int = settings["n_envs"]
        self._recipe = algorithm, settings, observation_space, action_space, copy.deepcopy(rng)
        self._observed, self._paid = array("i"), array("f")
        logs = any(settings.get(key) for key in LOGGING_KEYS)
        self._env = _Handover(self.batch_size, observation_space, action_space, logs)
        self._rows = torch.arange(int(observation_space.n))
        self._own_generators = OwnGenerators(int(rng.integers(2**63)))
        self._policy: Floats | None = None
        self._acted = self._rewarded = 0  # games of this batch
        self._steps = 0
        self._promised = np.zeros(self.batch_size, np.int64)
        self._foreseen: dict[int, Ints] = {}
        keywords = _keywords(algorithm, settings)
        outside = random.getstate(), np.random.get_state(legacy=False)
        try:
            with self._own_generators:
                seed = int(rng.integers(2**32))
                self.model = model = algorithm(settings["policy"], self._env, seed=seed, **keywords)
        except (TypeError, ValueError, AssertionError) as error:
            raise InputError(f"{algorithm.__name__} refuses its settings: {error}") from error
        finally:
            random.setstate(outside[0])
            np.random.set_state(outside[1])
        if not (hasattr(model, "exploration_rate") or hasattr(model.policy, "get_distribution")):
            raise InputError(f"{algorithm.__name__} has no policy that can be read exactly")
        model.set_logger(_logger(model, f"{algorithm.__name__}_{seed}"))
        self._has_modes = not all(
            type(part) in MODELESS or type(part).__module__.startswith("stable_baselines3.")
            for part in model.policy.modules()
        )
        off_policy = hasattr(model, "train_freq")
        self._rollout = model.train_freq.frequency if off_policy else model.n_steps
        callback = _WaitBeforeRollout()
        quiet = {} if logs else {"log_interval": None}
        self._learning = greenlet(lambda: model.learn(ENDLESS, callback, **quiet))
        self._resume()

    def act(self, observation: int) -> int:
        index = symbol("observation", observation, len(self._rows))
        return self.act_batch(np.array([index])).item()

    def learn(self, observation: int, action: int, reward: float) -> None:
        self.learn_batch(np.array([observation]), np.array([action]), np.array([reward]))

    def act_batch(self, observations: Ints) -> Ints:
        start = self._acted
        if start + len(observations) > self.batch_size:
            raise OrderError(
                f"a Stable-Baselines3 agent must learn from its {self.batch_size} games, which is "
                "n_envs, before it acts in more"
            )
        self._acted = stop = start + len(observations)
        self._env.observations[start:stop] = observations
        self._observed.extend(self._env.observations[start:stop].tolist())
        if stop < self.batch_size:
            for game, observation in enumerate(observations.tolist(), start):
                self._promised[game] = self._foresee(observation)[game]
            return self._promised[start:stop].copy()
        actions = self._resume()
        if start and (actions[:start] != self._promised[:start]).any():
            raise InputError(
                f"{type(self.model).__name__} does not act as its predict() does, so it cannot "
                "play a batch in parts. Give n_envs=1, or a partner with batches of the same size"
            )
        return actions[start:]

    def learn_batch(self, observations: Ints, actions: Ints, rewards: Floats) -> None:
        """It takes a batch in parts too."""
        stop = self._rewarded + len(rewards)
        if stop > self._acted:
            raise OrderError("a Stable-Baselines3 agent learns from the action it just chose")
        self._rewarded = stop
        self._paid.frombytes(rewards.astype(np.float32).tobytes())
        if stop < self.batch_size:
            return
        self._env.rewards = np.array(self._paid[-self.batch_size :], np.float32)
        self._env.observations = np.zeros(self.batch_size, np.int64)
        self._acted = self._rewarded = 0
        self._foreseen.clear()
        self._steps += 1
        if self._steps % self._rollout == 0:
            self._resume()  # it trains, and then waits for the next observations
            self._policy = None

    def policy(self) -> Floats:
        """The exact probabilities, as of the model's last update."""
        if self._policy is None:
            with TorchSettings(), torch.no_grad():
                if self._has_modes:  # switching takes longer than reading the policy
                    self.model.policy.set_training_mode(False)
                self._policy = self._read_policy()
        return self._policy.copy()

    def close(self) -> None:
        if self._learning:
            self._learning.parent = getcurrent()
            self._learning.throw()
            self.model.logger.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """A call that is under way cannot be copied, so a copy plays the same games again."""
        history = self._observed, self._paid, self._learning.dead
        self._policy = None
        return _played_again, (self._recipe, *history, self.policy())

    def _foresee(self, observation: int) -> Ints:
        """What the model is about to choose in each game of this batch, if it sees `observation`.

        The library acts for a whole batch at once. Its random numbers for one game do not depend
        on what it sees in the others, so they are drawn here, and put back.
        """
        if observation not in self._foreseen:
            model, size = self.model, self.batch_size
            played = self._steps * size
            if hasattr(model, "exploration_rate") and self._steps % self._rollout:
                # Within a rollout it waits in its last step, and has yet to do this itself.
                model.exploration_rate = model.exploration_schedule(1 - played / ENDLESS)
            explorer = model.action_space.np_random.bit_generator
            state = explorer.state
            with copy.deepcopy(self._own_generators):
                if played < getattr(model, "learning_starts", 0):
                    actions = np.array([model.action_space.sample() for _ in range(size)])
                else:
                    actions = model.predict(np.full(size, observation), deterministic=False)[0]
            explorer.state = state
            self._foreseen[observation] = actions
        return self._foreseen[observation]

    def _read_policy(self) -> Floats:
        model, rows = self.model, self._rows.to(self.model.device)
        actions = int(self._env.action_space.n)
        if hasattr(model, "exploration_rate"):
            epsilon = 1 if model.num_timesteps < model.learning_starts else model.exploration_rate
            best = model.policy._predict(rows, deterministic=True).cpu().numpy()
            return epsilon / actions + (1 - epsilon) * np.eye(actions)[best]
        memory: tuple[Any, ...] = ()
        if hasattr(model.policy, "lstm_hidden_state_shape"):  # every game starts an episode
            layers, _, width = model.policy.lstm_hidden_state_shape
            blank = torch.zeros(layers, len(rows), width, device=model.device)
            memory = (blank, blank), torch.ones(len(rows), device=model.device)
        distribution = model.policy.get_distribution(rows, *memory)
        distribution = distribution[0] if memory else distribution
        policy = distribution.distribution.probs.double().cpu().numpy()
        return policy / policy.sum(axis=1, keepdims=True)

    def _resume(self) -> Any:
        if self._learning.dead:
            raise OrderError("this agent is closed")
        self._learning.parent = getcurrent()
        with self._own_generators:
            return self._learning.switch()


def _played_again(
    recipe: tuple[Any, Any, spaces.Discrete, spaces.Discrete, np.random.Generator],
    observed: "array[int]",
    paid: "array[float]",
    closed: bool,
    policy: Floats,
) -> ModelAgent:
    agent = ModelAgent(*recipe[:4], copy.deepcopy(recipe[4]))
    for start in range(0, len(observed), agent.batch_size):
        batch = slice(start, start + agent.batch_size)
        observations = np.array(observed[batch])
        agent.learn_batch(observations, agent.act_batch(observations), np.array(paid[batch]))
    if closed:
        agent.close()
    if not np.allclose(agent.policy(), policy, rtol=0, atol=1e-4):
        agent.close()
        raise InputError(
            "this Stable-Baselines3 agent cannot be copied: its games lead to another policy, so "
            "its model was changed from outside, or trained on another machine. Use model.save()"
        )
    return agent


def _logger(model: Any, name: str) -> Logger:
    """The library's own choice of logger, which would leave a temporary folder if it had none."""
    if model.tensorboard_log is None:
        return Logger(None, [HumanOutputFormat(sys.stdout)] if model.verbose else [])
    try:
        return configure_logger(model.verbose, str(model.tensorboard_log), name)
    except ImportError:
        raise InputError("tensorboard_log needs TensorBoard: pip install tensorboard") from None


def _keywords(algorithm: Any, settings: dict[str, Any]) -> dict[str, Any]:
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


class _Handover(VecEnv):
    """Every step ends an episode, so the observations that it returns play no part in learning.

    They can therefore be filled in after the model has trained, and before it acts on them.
    """

    def __init__(
        self, copies: int, observations: spaces.Discrete, actions: spaces.Discrete, logs: bool
    ):
        super().__init__(copies, copy.deepcopy(observations), copy.deepcopy(actions))
        self.observations = np.zeros(copies, np.int64)
        self.rewards = np.zeros(copies, np.float32)
        self._logs = logs

    def reset(self) -> Ints:
        return self.observations

    def step_async(self, actions: Ints) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        getcurrent().parent.switch(self._actions)
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        if self._logs:  # as the library's Monitor gives them
            infos = [{"episode": {"r": reward, "l": 1}} for reward in self.rewards.tolist()]
        return self.observations, self.rewards, np.ones(self.num_envs, bool), infos

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        if attr_name not in ("render_mode", "action_masks"):
            raise AttributeError(attr_name)
        return [None] * self.num_envs

    def env_method(self, method_name: str, *args: Any, **kwargs: Any) -> list[Any]:
        if method_name != "action_masks":
            raise AttributeError(method_name)
        return [np.ones(self.action_space.n, bool)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        raise AttributeError(attr_name)

    def close(self) -> None:
        """Nothing is held open."""


class _WaitBeforeRollout(BaseCallback):
    def _on_rollout_start(self) -> None:
        getcurrent().parent.switch()

    def _on_step(self) -> bool:
        return True
